"""Which incident a gap or a failed check belongs to, and when an incident is resolved.

Adding the same observation twice changes nothing the second time. Tasks rely on that to tell whether another has
already done their work.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from airflow_business_calendar.alerts.incident import (
    Delivery,
    Incident,
    Waiter,
    WorkingCheck,
    covers,
    incident_key,
    outermost,
)
from airflow_business_calendar.alerts.observation import Observation
from airflow_business_calendar.alerts.periods import Period, State
from airflow_business_calendar.clock import Window, get_zone, local_date

JOIN_WITHIN = timedelta(hours=1)

_MAX_REASONS = 5


def add_observation(incidents: Sequence[Incident], seen: Observation, now: datetime) -> list[Incident]:
    """The incidents of one source and destination, oldest first, once they know what a task has ``seen``."""
    before = {incident.key: incident for incident in incidents}
    after = [*incidents, *(incident for incident in seen.inherited if incident.key not in before)]
    if seen.is_failed_check:
        after = _add_failed_check(after, seen)
    else:
        new_gaps = _new_gaps(after, seen)
        after = [_follow_gaps(incident, seen) for incident in _end_failed_checks(after, seen)]
        after = _add_gaps(after, seen, new_gaps)
    return [
        incident if incident == before.get(incident.key) else replace(incident, updated_at=now) for incident in after
    ]


# Joining


def _may_join(incident: Incident, seen: Observation) -> bool:
    """Whether the task may wait on this incident, given that it has met the same gap or failure."""
    if not incident.is_open or incident.feed_ref.id != seen.feed.id or incident.source != seen.feed.source:
        return False
    if incident.is_failed_check != seen.is_failed_check:
        return False
    return incident.backfill in (None, seen.backfill) or _has_met(incident, seen)


def _takes_news(incident: Incident, seen: Observation) -> bool:
    """Whether a gap or a failure that nobody has heard of may go into this incident, with no ping of its own."""
    if not _may_join(incident, seen) or incident.backfill != seen.backfill:
        return False
    if incident.backfill or incident.pinged_at is None:
        return True
    return abs(seen.checked_at - incident.pinged_at) <= JOIN_WITHIN


def _has_met(incident: Incident, seen: Observation) -> bool:
    return any(waiter.task.instance == seen.task.instance for waiter in incident.waiters)


def _joined(incident: Incident, seen: Observation) -> Incident:
    """The incident with the task among those that wait, and its recipients among those to notify."""
    deliveries = dict.fromkeys(seen.recipients, Delivery()) | dict(incident.deliveries)
    waiters = {(waiter.task.instance, waiter.window): waiter for waiter in incident.waiters}
    if (seen.task.instance, seen.window) not in waiters or seen.checked_at >= incident.checked_at:
        waiters[seen.task.instance, seen.window] = Waiter(seen.task, seen.window)
    checked_at = max(incident.checked_at, seen.checked_at)
    return replace(
        incident, waiters=tuple(waiters.values()), deliveries=deliveries, checked_at=checked_at, report=seen.report
    )


def _with_news(
    incidents: Sequence[Incident], seen: Observation, add_news: Callable[[Incident, Observation], Incident]
) -> list[Incident]:
    """Put news into the latest incident that takes it, or else into a new one."""
    if taker := next((incident for incident in reversed(incidents) if _takes_news(incident, seen)), None):
        return [add_news(incident, seen) if incident is taker else incident for incident in incidents]
    opened = Incident(
        key=incident_key(seen.id),
        feed_ref=seen.feed,
        backfill=seen.backfill,
        opened_at=seen.checked_at,
        checked_at=seen.checked_at,
        updated_at=seen.checked_at,
        is_failed_check=seen.is_failed_check,
    )
    return [*incidents, add_news(opened, seen)]


def _changing(waiters: Iterable[Waiter], applies: Callable[[Waiter], bool], **changes: Any) -> tuple[Waiter, ...]:
    return tuple(replace(waiter, **changes) if applies(waiter) else waiter for waiter in waiters)


# Gaps


def _new_gaps(incidents: Sequence[Incident], seen: Observation) -> list[Period]:
    """The task's gaps that are in no incident on which it may wait."""
    if not seen.has_gap:
        return []
    gaps = {period.start: period for period in seen.periods if period.is_gap}
    for incident in incidents:
        if incident.feed_id != seen.feed.id:
            continue
        may_join, has_met = _may_join(incident, seen), _has_met(incident, seen)
        for known in incident.periods:
            if gap := gaps.get(known.start):
                is_outdated, is_same = known.checked_at > gap.checked_at, not gap.lacks_more_than(known)
                was_filled_since = is_outdated and not known.is_gap
                was_accepted = known.state is State.ACCEPTED and has_met and is_same
                is_listed = known.is_gap and may_join and (is_same or is_outdated)
                if was_filled_since or was_accepted or is_listed:
                    del gaps[known.start]
    return list(gaps.values())


def _add_gaps(incidents: Sequence[Incident], seen: Observation, new_gaps: Sequence[Period]) -> list[Incident]:
    if not (seen.has_gap and seen.recipients):
        return list(incidents)
    gap_starts = {period.start for period in seen.periods if period.is_gap}
    new_starts = {period.start for period in new_gaps}

    def shares_a_gap(incident: Incident) -> bool:
        return _may_join(incident, seen) and any(it.is_gap and it.start in gap_starts for it in incident.periods)

    def add_window(incident: Incident, seen: Observation) -> Incident:
        periods = {period.start: period for period in incident.periods}
        for period in seen.periods:
            if period.start in new_starts or period.start not in periods:
                periods[period.start] = period
        return replace(
            _joined(incident, seen),
            windows=outermost([*incident.windows, *filter(None, [seen.window])]),
            periods=tuple(periods[start] for start in sorted(periods)),
            nearby_keys=seen.nearby_keys,
            warnings=seen.warnings,
        )

    joined = [_joined(incident, seen) if shares_a_gap(incident) else incident for incident in incidents]
    return _with_news(joined, seen, add_window) if new_gaps else joined


def _follow_gaps(incident: Incident, seen: Observation) -> Incident:
    """The incident with what a check, of any window, found out about its periods."""
    if incident.is_failed_check or not incident.is_open:
        return incident
    if incident.feed_id == seen.feed.id and incident.source == seen.feed.source:
        followed = replace(incident, periods=_latest_periods(incident, seen))
    elif _is_changed_gate(incident, seen):
        followed = _without_changed_gate(incident, seen)
    else:
        return incident
    awaited = [period for period in followed.periods if period.is_awaited]

    def has_its_data(waiter: Waiter) -> bool:
        is_still_short = any(waiter.window and period.overlaps(waiter.window) for period in awaited)
        return seen.has_passed and waiter.task.gate == seen.task.gate and not is_still_short

    followed = replace(
        followed, is_open=bool(awaited), waiters=_changing(followed.waiters, has_its_data, has_passed=True)
    )
    if followed.periods == incident.periods:
        return followed
    return replace(followed, checked_at=max(incident.checked_at, seen.checked_at), report=seen.report)


def _latest_periods(incident: Incident, seen: Observation) -> tuple[Period, ...]:
    found = {period.start: period for period in seen.periods}

    def latest(known: Period) -> Period:
        period = _latest(known, found.get(known.start), seen)
        is_newly_tolerated = known.is_awaited and period.state is State.TOLERATED and known.start in found
        return known if is_newly_tolerated and _saw_too_little(incident, seen, known) else period

    return tuple(map(latest, incident.periods))


def _saw_too_little(incident: Incident, seen: Observation, period: Period) -> bool:
    """Whether a task waits for more of the period's day than this check saw.

    ``allow_missing`` counts in each window, so the gates of an hourly DAG can tolerate a whole outage, hour by hour.
    """
    if seen.window is None:
        return True
    timezone = seen.window.timezone
    date = local_date(max(period.start, seen.window.start), get_zone(timezone))
    day = Window.of_days(date, date, timezone)
    awaited = [waiter.window for waiter in incident.waiting if waiter.window and period.overlaps(waiter.window)]
    return any(
        max(window.start, day.start) < seen.window.start or seen.window.end < min(window.end, day.end)
        for window in awaited
    )


def _latest(known: Period, found: Period | None, seen: Observation) -> Period:
    if known.checked_at > seen.checked_at:
        return known
    if found is None:
        is_no_longer_expected = known.is_awaited and seen.window and known.overlaps(seen.window)
        return replace(known, state=State.TOLERATED, checked_at=seen.checked_at) if is_no_longer_expected else known
    if found.state is State.PRESENT:
        return found
    # A gap in what had arrived is news, and a gate with a later deadline does not make a gap pending again.
    if not known.is_awaited or (known.is_gap and found.state is State.PENDING):
        return known
    return found


def _is_changed_gate(incident: Incident, seen: Observation) -> bool:
    """Whether a task that waits on the incident has run again, with another pattern or other options."""
    for waiter in incident.waiting:
        if waiter.task.instance == seen.task.instance and seen.checked_at >= incident.checked_at:
            if waiter.task.try_number is None or seen.task.try_number is None:
                return incident.source == seen.feed.source
            return seen.task.try_number > waiter.task.try_number
    return False


def _without_changed_gate(incident: Incident, seen: Observation) -> Incident:
    """Close what that task alone waited for. A gate that has become lenient must not clear a strict one's gap."""
    waiters = _changing(incident.waiters, lambda waiter: waiter.task.instance == seen.task.instance, has_passed=True)
    still_wanted = [waiter.window for waiter in waiters if waiter.window and not waiter.has_passed]
    passed_with = seen.periods if seen.has_passed and incident.source == seen.feed.source else ()
    found = {period.start: period for period in passed_with}

    def closed(period: Period) -> Period:
        if not period.is_awaited or any(map(period.overlaps, still_wanted)):
            return period
        return found.get(period.start) or replace(period, state=State.ABANDONED, checked_at=seen.checked_at)

    return replace(incident, waiters=waiters, periods=tuple(map(closed, incident.periods)))


# Failed checks


def _add_failed_check(incidents: Sequence[Incident], seen: Observation) -> list[Incident]:
    def is_replay(incident: Incident) -> bool:
        is_older = seen.failed_at is not None and seen.failed_at < incident.checked_at
        return incident.is_failed_check and is_older and _has_met(incident, seen)

    def is_same_check(incident: Incident) -> bool:
        has_window = any(waiter.window == seen.window for waiter in incident.waiters)
        # Two runs that never knew their windows may be about different days.
        return _may_join(incident, seen) and has_window and (seen.window is not None or _has_met(incident, seen))

    if not seen.recipients:
        return list(incidents)
    if same := next(filter(is_same_check, incidents), None):
        return [_with_failure(incident, seen) if incident is same else incident for incident in incidents]
    return list(incidents) if any(map(is_replay, incidents)) else _with_news(incidents, seen, _with_failure)


def _with_failure(incident: Incident, seen: Observation) -> Incident:
    reasons = tuple(dict.fromkeys([*incident.reasons, str(seen.reason)]))[:_MAX_REASONS]
    failed_at = max(filter(None, [incident.failed_at, seen.failed_at]), default=None)
    return replace(_joined(incident, seen), reasons=reasons, failed_at=failed_at)


def _end_failed_checks(incidents: Sequence[Incident], seen: Observation) -> list[Incident]:
    """Resolve each "could not check" that this report disproves. One of them announces it, and speaks for all."""
    # A report with nothing decided, as on a closed day, may not have asked the store at all.
    if all(period.state is State.PENDING for period in seen.periods):
        return list(incidents)
    after = [_after_working_check(incident, seen) for incident in incidents]
    ended = [new for old, new in zip(incidents, after, strict=True) if old.is_open and not new.is_open]
    if not ended:
        return after
    speaker = ended[-1]
    waiters = tuple(waiter for incident in ended for waiter in incident.waiters)
    # Beside an alert about a gap, "works again" would read as its all-clear.
    has_nothing_to_add = seen.has_gap and not any(is_unchecked(waiter, speaker) for waiter in waiters)
    speaking = replace(speaker, waiters=waiters, ends_quietly=has_nothing_to_add)
    return [speaking if incident is speaker else incident for incident in after]


def _after_working_check(incident: Incident, seen: Observation) -> Incident:
    if not (incident.is_failed_check and incident.is_open and seen.window):
        return incident
    if incident.failed_at and incident.failed_at > seen.checked_at:
        return incident
    window, is_same_source = seen.window, incident.source == seen.feed.source

    def is_this_gate(waiter: Waiter) -> bool:
        return waiter.task.gate == seen.task.gate and (is_same_source or waiter.task.run_id == seen.task.run_id)

    def is_checked_now(waiter: Waiter) -> bool:
        is_same_data = covers(window, waiter.window) if waiter.window else waiter.task.run_id == seen.task.run_id
        return is_this_gate(waiter) and is_same_data

    waiters = _changing(incident.waiters, is_checked_now, has_passed=True)
    if not (is_same_source and incident.feed_id in (None, seen.feed.id)):
        # The fix is often a corrected pattern or connection id, which makes it another feed.
        waiters = _changing(waiters, is_this_gate, has_other_feed=True)
        if not all(waiter.has_other_feed for waiter in waiters):
            return replace(incident, waiters=waiters)
    expected = len(seen.periods) * seen.feed.combinations
    present = expected - sum(period.absent for period in seen.periods)
    return replace(
        incident,
        is_open=False,
        feed_ref=seen.feed,
        waiters=waiters,
        checked_at=seen.checked_at,
        working_check=WorkingCheck(window=window, present=present, expected=expected, complete=seen.has_passed),
        report=seen.report,
        ends_quietly=True,
    )


def is_unchecked(waiter: Waiter, incident: Incident) -> bool:
    """Whether the data of a task that could not check is still unknown, now that a check has worked."""
    check = incident.working_check
    return not (waiter.has_passed or (check and waiter.window and covers(check.window, waiter.window)))
