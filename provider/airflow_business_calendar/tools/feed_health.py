"""Which feeds are late or broken, by what their gates last reported. No store is asked."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from datetime import date, datetime
from typing import NamedTuple

from airflow_business_calendar.clock import DAY, Window, get_zone, local_date
from airflow_business_calendar.feeds import PartitionStatus
from airflow_business_calendar.feeds.wording import describe_partitions
from airflow_business_calendar.tools.gate_history import STATES, GateOutcome, GateTask, State, worst

RECENT_DAYS = 14
_ANY_GATE = object()  # for the reports of the first release, which have no feed_id

Period = tuple[datetime, datetime]


class FeedHealth(NamedTuple):
    title: str
    source: str
    timezone: str
    state: State
    since: datetime | None
    """When the first absent data was due, the checks began to fail, or the wait will end. None for a feed in order."""
    problem: str | None
    """What is absent, or why it could not be checked."""
    held_up: list[GateTask]
    """The tasks that have met the problem."""
    dag_ids: list[str]
    checked_at: datetime
    recent_days: list[tuple[date, State | None]]
    """Up to today. None for a day on which nothing was expected, or that no gate checked."""

    @property
    def needs_attention(self) -> bool:
        return self.state in ("could not check", "missing", "late")


class _Gap(NamedTuple):
    outcome: GateOutcome
    partition: PartitionStatus
    state: State


def health_of_feeds(outcomes: Sequence[GateOutcome], now: datetime) -> list[FeedHealth]:
    """Each feed, the worst first. ``outcomes`` has the newest first."""
    of_feed: dict[str, list[GateOutcome]] = defaultdict(list)
    for outcome in outcomes:
        of_feed[outcome.title].append(outcome)
    feeds = [_health(each, now) for each in of_feed.values()]
    return sorted(feeds, key=lambda feed: (STATES.index(feed.state), feed.since or now, feed.title))


def _health(outcomes: Sequence[GateOutcome], now: datetime) -> FeedHealth:
    newest = outcomes[0]
    timezone = next((each.window.timezone for each in outcomes if each.window), "UTC")
    gaps, unchecked = _open_problems(outcomes, now)
    failed_checks = _failed_checks(outcomes)
    open_gaps = [gap for gap in gaps if gap.state != "accepted"]

    state: State = "complete"
    since = problem = None
    held_up: list[GateOutcome] = []
    if failed_checks:
        state, since, problem = "could not check", failed_checks[-1].checked_at, failed_checks[0].error
        held_up = failed_checks
    elif open_gaps:
        state = worst(gap.state for gap in open_gaps)
        shown = [gap for gap in open_gaps if state == "waiting" or gap.state != "waiting"]
        deadlines = [gap.outcome.report.deadline for gap in shown if gap.outcome.report]
        since = min(deadlines if state == "waiting" else [gap.partition.due_at for gap in shown])
        problem = _describe(shown, timezone)
        periods = {gap.partition.start for gap in shown}
        held_up = [each for each in outcomes if any(partition.start in periods for partition in each.absent)]

    states = _states_of_days(outcomes, gaps, unchecked, timezone)
    today = local_date(now, get_zone(timezone))
    days = [today - n * DAY for n in reversed(range(RECENT_DAYS))]
    return FeedHealth(
        title=newest.title,
        source=newest.source,
        timezone=timezone,
        state=state,
        since=since,
        problem=problem,
        held_up=[each.task for each in held_up],
        dag_ids=sorted({each.task.dag_id for each in outcomes}),
        checked_at=newest.checked_at,
        recent_days=[(day, states.get(day)) for day in days],
    )


def _gates_of(outcome: GateOutcome) -> set[Hashable]:
    """The gates whose later report replaces this one: those of the very same feed, and the same task after an edit.

    Not every gate of that name will do, since a lenient one must not clear the gap that a strict one found.
    """
    task = outcome.task
    return {outcome.feed_id or _ANY_GATE, (task.dag_id, task.task_id, task.map_index)}


def _open_problems(outcomes: Sequence[GateOutcome], now: datetime) -> tuple[list[_Gap], list[GateOutcome]]:
    """The absent partitions, and the failed checks, that no later report has answered."""
    gaps: list[_Gap] = []
    unchecked: list[GateOutcome] = []
    if all(each.error is None and each.report is None for each in outcomes):
        return gaps, unchecked
    answered: dict[Hashable, list[Period]] = defaultdict(list)
    for outcome in outcomes:
        later = [period for gate in _gates_of(outcome) for period in answered[gate]]
        checked = outcome.checked
        if outcome.window is None or checked is None:
            continue
        if outcome.error is not None:
            if not _is_within(outcome.window.start, outcome.window.end, later):
                unchecked.append(outcome)
            continue
        for partition in outcome.absent:
            start, end = max(partition.start, outcome.window.start), min(partition.end, outcome.window.end)
            if not _is_within(start, end, later):
                gaps.append(_Gap(outcome, partition, outcome.state_of(partition, now)))
        for gate in {*_gates_of(outcome), _ANY_GATE}:
            answered[gate] = _with_window(answered[gate], checked)
    return gaps, unchecked


def _is_within(start: datetime, end: datetime, periods: Iterable[Period]) -> bool:
    return any(first <= start and end <= last for first, last in periods)


def _with_window(periods: Sequence[Period], window: Window) -> list[Period]:
    """``periods`` and ``window``, with those that touch it joined to it."""
    touching = [(first, last) for first, last in periods if first <= window.end and window.start <= last]
    edges = [window.start, window.end, *(edge for period in touching for edge in period)]
    return [*(period for period in periods if period not in touching), (min(edges), max(edges))]


def _failed_checks(outcomes: Sequence[GateOutcome]) -> list[GateOutcome]:
    """The checks that have failed since their gate, or another of the same feed, last got through."""
    working: set[Hashable] = set()
    failed = []
    for outcome in outcomes:
        if outcome.error is None:
            working.update(_gates_of(outcome), [_ANY_GATE])
        elif working.isdisjoint(_gates_of(outcome)):
            failed.append(outcome)
    return failed


def _describe(gaps: Sequence[_Gap], timezone: str) -> str:
    """Such as "region=ap: 2026-03-01 13:00 to 15:00 UTC (no files)"."""
    report = gaps[0].outcome.report
    of_reason: dict[str, dict[Hashable, PartitionStatus]] = defaultdict(dict)
    for gap in sorted(gaps, key=lambda gap: gap.partition.start):
        # A reason from before the deadline, "not due yet", no longer holds for a partition that is late.
        is_outdated = gap.state == "late" and gap.partition.state == "pending"
        reason = "not there at the last check" if is_outdated else str(gap.partition.reason)
        of_reason[reason][gap.partition.partition] = gap.partition
    every = report.every if report else "hour"
    return "; ".join(
        f"{describe_partitions(partitions.values(), every, timezone)} ({reason})"
        for reason, partitions in of_reason.items()
    )


def _states_of_days(
    outcomes: Sequence[GateOutcome], gaps: Sequence[_Gap], unchecked: Sequence[GateOutcome], timezone: str
) -> dict[date, State]:
    states: dict[date, State] = {day: "complete" for each in outcomes if each.error is None for day in each.days}
    for day, state in _problem_days(gaps, unchecked, timezone):
        states[day] = worst([state, states.get(day, state)])
    return states


def _problem_days(
    gaps: Sequence[_Gap], unchecked: Sequence[GateOutcome], timezone: str
) -> Iterator[tuple[date, State]]:
    for gap in gaps:
        for day in gap.partition.days(timezone):
            yield day, gap.state
    for outcome in unchecked:
        for day in outcome.days:
            yield day, "could not check"
