"""Which incident a gap or a failed check belongs to, and when an incident is resolved.

Adding the same observation twice changes nothing the second time. Tasks rely on that to tell whether it is stored.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from itertools import pairwise

from airflow_business_calendar.alerts.incident import QUIET_AFTER_A_PING, Incident, Periods, kind_of_error
from airflow_business_calendar.clock import DAY, Window
from airflow_business_calendar.feeds import CompletenessReport, PartitionCheckError
from airflow_business_calendar.feeds.ledger import (
    DataState,
    FeedRef,
    Finding,
    GateRun,
    GateState,
    Ledger,
    PeriodEntry,
    without,
)
from airflow_business_calendar.stored.incidents import digest

_MAX_KEYS = 5


@dataclass(frozen=True)
class Observation:
    """A finding, with what alerts need beside it."""

    finding: Finding
    audience: Mapping[str, timedelta] = field(default_factory=dict)
    """Who must hear of it if it is bad news, each once the gap is so overdue. With nobody, it opens no incident."""
    backfill: str | None = None
    """The DAG, if the run is part of a backfill."""
    cause: str = ""
    """The connection or root by which a failed check is grouped."""
    advice: tuple[str, ...] = ()
    report: CompletenessReport | None = None
    """For a channel that passes it on. It is not stored."""
    replaces: FeedRef | None = None
    """The feed before an edit, whose incidents go on as this one's even if they have no run of its gate."""
    with_recovery: Callable[[GateRun], GateRun] | None = field(default=None, compare=False)
    """Brings a run's ``recovered_until`` up to date, since recovery may have begun or ended after it was held back."""

    @classmethod
    def of(
        cls, outcome: CompletenessReport | PartitionCheckError, finding: Finding, backfill: str | None = None
    ) -> Observation:
        """The observation of an outcome, and of the finding that was made of it."""
        if isinstance(outcome, PartitionCheckError):
            root = "/".join(outcome.source.split("/")[:3])
            return cls(finding, backfill=backfill, cause=outcome.conn_id or root)
        advice = (*outcome.advice, *outcome.warnings) if outcome.has_gap else ()
        if outcome.nearby_keys and not outcome.count("present"):
            advice += ("No key matches the pattern. Compare it with these nearby:", *outcome.nearby_keys[:_MAX_KEYS])
        return cls(finding, backfill=backfill, advice=advice, report=outcome)


def add_observation(incidents: Sequence[Incident], seen: Observation) -> list[Incident]:
    """The incidents of one destination, oldest first, once they know what a check has ``seen``."""
    incidents = [_after_edit(_renamed(incident, seen), seen.finding) for incident in incidents]
    incidents = [_with_recovery(incident, seen) for incident in incidents]
    if _was_filled_since(incidents, seen.finding):
        seen = replace(seen, finding=Finding(seen.finding.feed, replace(seen.finding.run, deadline=None)), advice=())
    home = _home_of(incidents, seen) if seen.audience else None
    if home and not any(incident is home for incident in incidents):
        incidents.append(home)
    return _without_repeats([_updated(incident, seen, joins=incident is home) for incident in incidents])


def _with_recovery(incident: Incident, seen: Observation) -> Incident:
    """The incident, with what the observer knows now of the recovery of the runs that it holds up."""
    if not (seen.with_recovery and incident.concerns(seen.finding)):
        return incident
    latest = {run.task: seen.with_recovery(run) for run in incident.held_up}
    runs = tuple(latest.get(run.task, run) for run in incident.runs)
    return incident if runs == incident.runs else replace(incident, runs=runs)


def _was_filled_since(incidents: Sequence[Incident], finding: Finding) -> bool:
    """Whether an owed run's report is first heard of after its gaps were filled. Then only the run itself is news."""
    run, own = finding.run, [it for it in incidents if _is_own(it, finding)]
    if not (run.task and run.state.is_owed and any(period.absent for period in finding.periods)):
        return False
    return not any(known.deadline for it in own if (known := it.known(run))) and not _unanswered_gaps(own, finding)


def _without_repeats(incidents: Sequence[Incident]) -> list[Incident]:
    """An alert that has not gone out joins an earlier one, once that shows every gap that it still has."""
    kept: list[Incident] = []
    for new in incidents:
        is_unsent = not any(told.pinged_at or told.has_stray_copy or told.lock for told in new.told.values())
        for index, old in enumerate(kept if is_unsent and new.is_open and not new.cause else ()):
            is_alike = old.is_open and old.is_about(new.feed) and old.backfill == new.backfill
            if is_alike and {it.start for it in new.awaited} <= {it.start for it in old.awaited}:
                findings = (Finding(new.feed, it, (*new.ledger.periods_in(it.window),)) for it in new.runs)
                both = old.ledger.add(findings)
                audience = {name: told.after for name, told in new.told.items()}
                kept[index] = replace(old, runs=both.runs, periods=Periods(both.periods)).with_audience(audience)
                break
        else:
            kept.append(new)
    return kept


# Which incident it joins


def _home_of(incidents: Sequence[Incident], seen: Observation) -> Incident | None:
    """The incident that bad news joins or opens. None for good news, and for what is known to be over."""
    finding, run = seen.finding, seen.finding.run
    # A live run must not hide in a backfill's incident, which people may be ignoring.
    latest_first = [it for it in reversed(incidents) if it.backfill in (None, seen.backfill) or it.known(run)]
    own = [it for it in latest_first if _is_own(it, finding)]

    works_again = any(it.cause and not it.is_open and run.checked_at < it.checked_at for it in own)
    cause = (seen.cause or finding.feed.source) if run.error and not works_again else None
    if cause:
        homes = [it for it in latest_first if it.is_open and _shares_cause(it, seen)]
    elif not finding.is_report:
        if not run.task or any(known.note == run.note for it in incidents if (known := it.known(run))):
            return None
        homes = _homes_of_an_owed_run(own, run)
    elif gaps := _unanswered_gaps(own, finding):
        homes = _homes_of_gaps(own, gaps, seen)
    else:
        return None
    return next(iter(homes), None) or Incident(
        # The prefix keeps a template that renders to native types from reading the digits as a number.
        key=f"gap-{digest(finding.feed.source, run.task, str(run.checked_at), [it.key for it in own])}",
        feeds=(finding.feed,),
        cause=cause,
        backfill=seen.backfill,
        opened_at=run.checked_at,
        checked_at=run.checked_at,
    )


def _homes_of_an_owed_run(own: Sequence[Incident], run: GateRun) -> list[Incident]:
    """The incidents that a run without a report can join: an unsent "Not loaded", or a new or related alert."""
    unsent = [it for it in own if not (it.is_open or it.cause or it.was_tried or it.periods.entries)]
    alerts = [it for it in own if it.is_open and not it.cause and not run.note]
    return unsent + [it for it in alerts if _has_just_pinged(it, run) or it.ledger.periods_in(run.window)]


def _homes_of_gaps(own: Sequence[Incident], gaps: Sequence[PeriodEntry], seen: Observation) -> list[Incident]:
    """The open alerts that a report's gaps may join, the best first."""
    run, alerts = seen.finding.run, [it for it in own if it.is_open and not it.cause]
    shown = {period.start for it in alerts for period in it.awaited}
    if new := [gap for gap in gaps if gap.start not in shown]:
        unchecked = [past.window for it in own for past in it.held_up if past.window and not past.deadline]
        same_outage = [it for it in alerts if _continues(it, new, unchecked, seen)]
        return same_outage or [it for it in alerts if not (it.backfill or seen.backfill) and _has_just_pinged(it, run)]
    starts = {gap.start for gap in gaps}
    sharing = (it for it in alerts if any(period.start in starts for period in it.awaited))
    return sorted(sharing, key=lambda it: it.known(run) is None)


def _unanswered_gaps(incidents: Sequence[Incident], finding: Finding) -> list[PeriodEntry]:
    """What a report lacks, without what a later check has found, or someone has accepted for this run."""
    run, alone = finding.run, finding.ledger
    lacking = (*alone.gaps, *alone.pending) if alone.gaps or run.state.is_owed else ()
    gaps = {period.start: period for period in lacking}
    for incident in incidents if gaps else ():
        for known in incident.ledger.periods_in(run.window):
            is_filled = known.checked_at > run.checked_at and known not in incident.awaited
            if is_filled or (known.state is DataState.ACCEPTED and incident.known(run)):
                gaps.pop(known.start, None)
    return list(gaps.values())


def _continues(incident: Incident, new_gaps: Sequence[PeriodEntry], unchecked: list[Window], seen: Observation) -> bool:
    """Whether new gaps are part of an open incident's outage: no good delivery lies between."""
    now = seen.finding.run.checked_at
    if incident.backfill != seen.backfill:
        return False
    if incident.backfill:
        return now - incident.checked_at <= DAY
    # Deliveries before its first gap are not kept, so an earlier gap joins only across time that no run has checked.
    first = incident.awaited[0].start
    between = (Window(gap.end, first) for gap in new_gaps if gap.end <= first)
    if any(not any(without(it, unchecked)) for it in between):
        return True
    marks = {it.start: "good" for it in (*incident.periods.entries, *seen.finding.periods) if it.state.is_present}
    marks |= {incident.delivered_at: "good"} if incident.delivered_at else {}
    marks |= {it.start: "old gap" for it in incident.awaited} | {it.start: "new gap" for it in new_gaps}
    return ("old gap", "new gap") in pairwise(marks[start] for start in sorted(marks))


def _shares_cause(incident: Incident, seen: Observation) -> bool:
    if incident.cause is None or incident.is_about(seen.finding.feed):
        return incident.cause is not None
    is_same_error = kind_of_error(seen.finding.run.error or "") in map(kind_of_error, incident.reasons)
    return incident.cause == seen.cause and (is_same_error or _has_just_pinged(incident, seen.finding.run))


def _has_just_pinged(incident: Incident, run: GateRun) -> bool:
    """Whether its ping is recent, or still to come."""
    return incident.pinged_at is None or run.checked_at - incident.pinged_at <= QUIET_AFTER_A_PING


# What that changes in an incident


def _updated(incident: Incident, seen: Observation, *, joins: bool) -> Incident:
    """The incident with what the check found out about it. One that the check ``joins`` takes all of that."""
    finding, run = seen.finding, seen.finding.run
    is_own = _is_own(incident, finding)
    takes_the_run = joins or (is_own and _settles_a_run(incident, run))
    if not (takes_the_run or (is_own and incident.is_open)):
        return incident
    if joins:
        feeds = incident.feeds if is_own else (*incident.feeds, finding.feed)
        incident = replace(incident, feeds=feeds).with_audience(seen.audience)
    ledger = incident.ledger.add([finding])
    updated = replace(incident, runs=ledger.runs) if takes_the_run else incident
    if incident.is_open and incident.cause is None:
        updated = replace(updated, periods=Periods(ledger.periods if joins else _followed(incident, ledger)))
    has_open_gap = incident.is_open and any(it.absent for it in ledger.periods_in(run.window))
    has_reported_here = any(it.deadline for it in incident.runs if it.task == run.task)
    if not (joins or has_open_gap or has_reported_here or incident.cause):
        # Its periods are not kept here. With a deadline it would count as a report, which says that none is expected.
        runs = (replace(it, deadline=None) if it.task == run.task else it for it in updated.runs)
        updated = replace(updated, runs=tuple(runs))
    if updated != incident:
        advice = seen.advice if joins or incident.known(run) else updated.advice
        updated = replace(updated, advice=advice, checked_at=max(incident.checked_at, run.checked_at))
    else:
        updated = incident  # It has its ledger worked out already.
    if not incident.is_open:
        return updated
    return _after_working_check(updated, finding) if incident.cause else _after_arrivals(updated, finding)


def _followed(incident: Incident, ledger: Ledger) -> list[PeriodEntry]:
    """The incident's own periods, as the ledger now has them. A gap in what had arrived is another outage."""
    latest = {period.start: period for period in ledger.periods}
    return [latest[it.start] if it.absent else it for it in incident.periods.entries if it.start in latest]


def _settles_a_run(incident: Incident, run: GateRun) -> bool:
    """Whether the run is one of the incident's, or takes over a window that its gate holds up there."""
    held_up = (it for it in incident.runs if it.gate == run.gate and it.state is not GateState.PASSED)
    takes_over = run.task and not run.state.is_owed and any(it.overlaps(run.window) for it in held_up)
    return bool(takes_over or incident.known(run))


def _after_arrivals(incident: Incident, finding: Finding) -> Incident:
    """Resolved, if nothing is awaited any more. Otherwise it notes the first good delivery after its gaps."""
    if not incident.awaited:
        return replace(incident, is_open=False)
    last_gap = incident.awaited[-1].start
    if incident.delivered_at and incident.delivered_at > last_gap:
        return incident
    good = next((it.start for it in finding.periods if it.state.is_present and it.start > last_gap), None)
    return replace(incident, delivered_at=good) if good else incident


def _after_working_check(incident: Incident, finding: Finding) -> Incident:
    """An incident of failed checks, resolved if a later check has worked."""
    # A report with nothing decided, as on a closed day, may not have asked the store at all.
    has_worked = any(period.state is not DataState.PENDING for period in finding.periods)
    if not has_worked or finding.run.checked_at < max(run.checked_at for run in incident.runs):
        return incident
    # Beside an alert about a gap, "works again" would read as its all-clear.
    ends_quietly = bool(finding.ledger.gaps) and not any(owed.run.error for owed in incident.ledger.owed)
    runs = (*incident.runs, replace(finding.run, task=None))  # Its window is checked, whoever could not check it.
    return replace(incident, is_open=False, runs=runs, ends_quietly=ends_quietly, checked_at=finding.run.checked_at)


# When a gate's feed is edited


def _renamed(incident: Incident, seen: Observation) -> Incident:
    """The incident, with the observation's feed in place of the one that this ``replaces``."""
    old, new = seen.replaces, seen.finding.feed
    if old is None or old.is_same(new) or not incident.is_about(old):
        return incident
    feeds = (
        replace(it, id=new.id, name=new.name, source=new.source) if it.is_same(old) else it for it in incident.feeds
    )
    return replace(incident, feeds=tuple(feeds))


def _after_edit(incident: Incident, finding: Finding) -> Incident:
    """The incident once a gate of it has run with another feed, as with a corrected pattern or connection."""
    feed, new = finding.feed, finding.run
    if feed.id is None or new.task is None:
        return incident
    if incident.is_about(feed):
        # An earlier release knew the feed by another id, or a failed check by none.
        learns_id = any(run.gate == new.gate for run in incident.runs)
        feeds = tuple(feed if learns_id and it.id is None and it.is_same(feed) else it for it in incident.feeds)
        return replace(incident, feeds=feeds) if feeds != incident.feeds else incident

    def is_edited(run: GateRun) -> bool:
        is_same_gate = run.gate == new.gate if new.has_fixed_feed else run.task == new.task
        return is_same_gate and run.feed_id != feed.id and run.checked_at <= new.checked_at

    if not any(map(is_edited, incident.runs)):
        return incident
    runs = tuple(replace(run, feed_id=feed.id) if is_edited(run) else run for run in incident.runs)
    old_ids = {None, *(it.id for it in incident.feeds)}
    is_still_used = any(it.feed_id in old_ids for it in runs if it.task and it.state is not GateState.PASSED)
    if edit_holds_for_all(incident, feed) or not is_still_used:
        return replace(incident, feeds=(feed,), runs=runs)
    remaining = replace(incident, runs=tuple(run for run in runs if run.task != new.task))
    return replace(remaining, is_open=incident.is_open and bool(incident.cause or remaining.awaited))


def edit_holds_for_all(incident: Incident, edited: FeedRef) -> bool:
    """Gates share a feed's definition, so an edit of its checks or connection holds for all of them.

    Another pattern, or more tolerance, holds only once they all have it: a lenient gate must clear no strict one's gap.
    """
    old = incident.feed
    return not incident.cause and old.source == edited.source and old.allow_missing >= edited.allow_missing


def _is_own(incident: Incident, finding: Finding) -> bool:
    """A gate that began to wait before an edit still has the old feed, and stays in the incident that it was in."""
    return incident.is_about(finding.feed) or (incident.is_open and incident.known(finding.run) is not None)
