"""The one account of a feed: which of its data is there, and which of its runs are owed.

A ``Finding`` is the result of one check. A ``Ledger`` is a pure fold of a feed's findings. Alerts, recovery, ``status``
and the pages all read it, and use the words of ``DataState`` and ``GateState``.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from enum import StrEnum
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from airflow_business_calendar.clock import Window, merged
from airflow_business_calendar.feeds.partition import PartitionStatus, describe_values
from airflow_business_calendar.feeds.report import CompletenessReport, PartitionCheckError
from airflow_business_calendar.stored.report import StoredReport


class DataState(StrEnum):
    """Is the data there? The worst comes first."""

    COULD_NOT_CHECK = "could not check"
    MISSING = "missing"
    PENDING = "pending"
    ACCEPTED = "accepted"
    ARRIVED_LATE = "arrived late"
    ON_TIME = "on time"

    @property
    def is_present(self) -> bool:
        return self in (DataState.ARRIVED_LATE, DataState.ON_TIME)


class GateState(StrEnum):
    """Did it get through? The worst comes first."""

    HELD_BACK = "held back"
    NEVER_RAN = "never ran"
    WAITING = "waiting"
    PASSED = "passed"

    @property
    def is_owed(self) -> bool:
        return self in (GateState.HELD_BACK, GateState.NEVER_RAN)


def worst(states: Iterable[DataState]) -> DataState:
    return min(states, key=list(DataState).index, default=DataState.ON_TIME)


def gate_state(task_state: str | None, outcome: CompletenessReport | PartitionCheckError | None) -> GateState | None:
    """What Airflow's state of a gate means, given what it left in XCom. None if it was skipped with nothing to load."""
    match task_state:
        case "success":
            return GateState.PASSED
        case "failed":
            return GateState.HELD_BACK
        case "upstream_failed":
            return GateState.NEVER_RAN
        case "skipped" | "removed":
            had_a_load = isinstance(outcome, PartitionCheckError) or (outcome and outcome.expected)
            return GateState.HELD_BACK if had_a_load else None
    return GateState.WAITING


class TaskRef(NamedTuple):
    """A task instance of a gate."""

    dag_id: str
    task_id: str
    run_id: str
    map_index: int = -1

    @property
    def gate(self) -> tuple[str, str, int]:
        """The gate itself, without the run."""
        return self.dag_id, self.task_id, self.map_index


@dataclass(frozen=True, kw_only=True)
class FeedRef:
    """Enough of a feed to recognise it and to name it in a message."""

    id: str | None = None
    """``FeedSpec.identity``. None if the check failed before that was known, or an earlier release stored it."""
    name: str | None = None
    source: str
    marker: str | None = None
    every: str = "hour"
    """The name of its period, or ``interval`` for a part of a day that is not an hour."""
    unit: str = "hours"
    combinations: int = 1
    allow_missing: int = 0

    @classmethod
    def of(cls, outcome: CompletenessReport | PartitionCheckError) -> FeedRef:
        if isinstance(outcome, PartitionCheckError):
            return cls(id=outcome.feed_id, name=outcome.feed, source=outcome.source)
        combinations = len(outcome.partitions) // len(outcome.expected) if outcome.expected else 1
        return replace(cls.named_in(outcome), unit=outcome.unit, combinations=combinations)

    @classmethod
    def named_in(cls, report: CompletenessReport | StoredReport) -> FeedRef:
        """Without ``unit`` and ``combinations``, by which an alert counts partitions."""
        return cls(
            id=report.feed_id,
            name=report.feed,
            source=report.source,
            marker=report.marker,
            every=report.every if isinstance(report.every, str) else "interval",
            allow_missing=report.allow_missing,
        )

    @property
    def title(self) -> str:
        return self.name or self.source

    def is_same(self, other: FeedRef) -> bool:
        """Whether both are one feed. Without an id, the patterns decide."""
        if self.source != other.source or (self.id and other.id):
            return (self.source, self.id) == (other.source, other.id)
        return self.marker == other.marker or None in (self.marker, other.marker)


@dataclass(frozen=True, slots=True)
class PeriodEntry:
    """An hour, day or month of a feed: the partitions that share a start, one for each combination of dimensions."""

    start: datetime
    end: datetime
    due_at: datetime
    state: DataState
    checked_at: datetime = field(compare=False)
    absent: int = 0
    """How many of its partitions are not present."""
    values: str = ""
    """Which ones, as in ``region=ap``. Empty for a feed without dimensions."""
    reason: str = ""
    """Why they do not count."""


@dataclass(frozen=True, kw_only=True)
class GateRun:
    """A gate in one run of its DAG."""

    task: TaskRef | None
    """None for a check that was made outside any gate."""
    window: Window | None
    """None if it ended before it knew its window."""
    state: GateState
    checked_at: datetime = field(compare=False)
    deadline: datetime | None = field(default=None, compare=False)
    """When nothing can be pending any longer. None if it left no report."""
    error: str | None = None
    """Why it could not check."""
    feed_id: str | None = None
    has_fixed_feed: bool = False
    """Its gate is neither templated nor mapped, so another ``feed_id`` in a later run means an edit, not a tenant."""
    recovered_until: datetime | None = None
    """Until when recovery will load its window. None if the gate has no recovery."""
    note: str | None = None
    """Why recovery has given it up, and what to do."""

    @property
    def gate(self) -> tuple[str, str, int] | None:
        return self.task.gate if self.task else None

    def overlaps(self, window: Window | None) -> bool:
        return self.window is not None and window is not None and _overlap(self.window, window)


@dataclass(frozen=True)
class Finding:
    """The result of one check. A run that left no report, such as one that never ran, has no periods."""

    feed: FeedRef
    run: GateRun
    periods: tuple[PeriodEntry, ...] = ()

    @classmethod
    def of(
        cls,
        outcome: CompletenessReport | PartitionCheckError,
        task: TaskRef | None = None,
        state: GateState | None = None,
        *,
        now: datetime,
        marked_successful: bool = False,
    ) -> Finding:
        """The finding of a report, or of a check that could not run.

        :param state: Left out, it is what a gate with no options does with that outcome.
        :param now: The time of a failed check that has none of its own.
        :param marked_successful: Someone has marked the task successful, which accepts its gap.
        """
        feed = FeedRef.of(outcome)
        run = GateRun(
            task=task,
            window=outcome.window,
            state=state or GateState.HELD_BACK,
            checked_at=outcome.checked_at or now,
            feed_id=feed.id,
        )
        if isinstance(outcome, PartitionCheckError):
            return cls(feed, replace(run, error=outcome.reason))
        accepted = outcome.accepted or marked_successful
        if state is None and (accepted or not outcome.has_gap):
            state = GateState.PASSED if accepted or outcome.complete else GateState.WAITING
        by_start = groupby(outcome.partitions, key=lambda partition: partition.start)
        periods = tuple(_period(list(partitions), outcome.checked_at, accepted) for _, partitions in by_start)
        return cls(feed, replace(run, state=state or run.state, deadline=outcome.deadline), periods)

    @property
    def is_report(self) -> bool:
        return self.run.deadline is not None

    @cached_property
    def ledger(self) -> Ledger:
        """What it shows by itself."""
        return Ledger(self.feed, self.periods, (self.run,))


class OwedRun(NamedTuple):
    run: GateRun
    windows: tuple[Window, ...]
    """What no other run has let through, or is waiting for. Empty if the run's window is unknown."""


@dataclass(frozen=True)
class Ledger:
    """All that is known of one feed. ``periods`` are in time order, and ``runs`` in the order of their first check."""

    feed: FeedRef
    periods: tuple[PeriodEntry, ...] = ()
    runs: tuple[GateRun, ...] = ()

    def add(self, findings: Iterable[Finding]) -> Ledger:
        """The ledger with these findings. What was checked last counts, and adding one again changes nothing."""
        periods = {period.start: period for period in self.periods}
        runs = {run.task or run.window: run for run in self.runs}
        for finding in sorted(findings, key=lambda finding: finding.run.checked_at):
            run = finding.run
            known = runs.get(run.task or run.window)
            if known is None or known.checked_at <= run.checked_at:
                # A run that ends without a report keeps the one that it had left.
                if known and known.deadline and not run.deadline:
                    run = replace(known, state=run.state, note=run.note, checked_at=run.checked_at)
                runs[run.task or run.window] = run
            for period in self._no_longer_expected(finding, periods):
                del periods[period.start]
            for period in finding.periods:
                periods[period.start] = _latest(periods.get(period.start), period)
        return Ledger(self.feed, tuple(periods[start] for start in sorted(periods)), tuple(runs.values()))

    def as_of(self, now: datetime) -> Ledger:
        """The ledger at ``now``: what a gate last saw as pending is missing once that gate's deadline is past."""
        overdue = {
            period.start
            for run in self.runs
            if run.deadline and run.deadline <= now
            for period in self.periods_in(run.window)
            if period.state is DataState.PENDING and period.due_at <= now
        }
        periods = (
            replace(it, state=DataState.MISSING, reason="not there at the last check") if it.start in overdue else it
            for it in self.periods
        )
        return replace(self, periods=tuple(periods))

    def periods_in(self, window: Window | None) -> Sequence[PeriodEntry]:
        if window is None:
            return ()
        first = bisect_right(self.periods, window.start, key=lambda period: period.end)
        return self.periods[first : bisect_left(self.periods, window.end, key=lambda period: period.start)]

    @cached_property
    def gaps(self) -> tuple[PeriodEntry, ...]:
        """The missing periods of each window that lacks more than ``allow_missing``. Any others are tolerated."""
        if not any(period.state is DataState.MISSING for period in self.periods):
            return ()
        gaps: dict[datetime, PeriodEntry] = {}
        passed = self._windows_by_gate(GateState.PASSED)
        for run in filter(lambda run: run.deadline, self.runs):
            missing = [period for period in self.periods_in(run.window) if period.state is DataState.MISSING]
            if sum(period.absent for period in missing) <= self.feed.allow_missing:
                continue
            # Where the same gate has since passed a part of the window, that part's own tolerance counts.
            parts = self._parts_owed(run, passed) if run.state.is_owed else None
            gaps |= {it.start: it for it in missing if parts is None or any(_overlap(it, part) for part in parts)}
        return tuple(gaps[start] for start in sorted(gaps))

    @cached_property
    def pending(self) -> tuple[PeriodEntry, ...]:
        return tuple(period for period in self.periods if period.state is DataState.PENDING)

    @cached_property
    def owed(self) -> tuple[OwedRun, ...]:
        """The runs that were held back or never ran, less the time that another run of their gate passed or awaits."""
        taken = self._windows_by_gate(GateState.PASSED, GateState.WAITING)
        owed = []
        for run in self.runs:
            if run.task and run.state.is_owed and ((parts := self._parts_owed(run, taken)) or run.window is None):
                owed.append(OwedRun(run, parts))
                taken[run.task.gate] += parts  # A failed rerun of the same window is not owed a second time.
        return tuple(owed)

    @property
    def waiting(self) -> tuple[GateRun, ...]:
        return tuple(run for run in self.runs if run.task and run.state is GateState.WAITING)

    @property
    def failed_checks(self) -> tuple[GateRun, ...]:
        """The checks that could not run, since the last one that could."""
        worked_at = max((run.checked_at for run in self.runs if run.deadline), default=None)
        return tuple(run for run in self.runs if run.error and (worked_at is None or run.checked_at > worked_at))

    @property
    def unchecked(self) -> tuple[Window, ...]:
        """The time that a check failed on, and that no report covers."""
        reported = [run.window for run in self.runs if run.deadline and run.window]
        return merged(part for run in self.runs if run.error and run.window for part in without(run.window, reported))

    @property
    def state(self) -> DataState:
        """The feed's overall state: an open gap first, then a failed check, a pending period, and the latest one."""
        if self.gaps:
            return DataState.MISSING
        if self.failed_checks:
            return DataState.COULD_NOT_CHECK
        return DataState.PENDING if self.pending else worst(map(self.state_of, self.periods[-1:]))

    def state_of(self, period: PeriodEntry) -> DataState:
        """A period's state, where a gap that ``allow_missing`` tolerates counts as accepted."""
        is_tolerated = period.state is DataState.MISSING and period.start not in self._gap_starts
        return DataState.ACCEPTED if is_tolerated else period.state

    @cached_property
    def _gap_starts(self) -> set[datetime]:
        return {period.start for period in self.gaps}

    def _windows_by_gate(self, *states: GateState) -> dict[object, list[Window]]:
        windows: dict[object, list[Window]] = defaultdict(list)
        for run in self.runs:
            if run.task and run.window and run.state in states:
                windows[run.task.gate].append(run.window)
        return defaultdict(list, {gate: list(merged(each)) for gate, each in windows.items()})

    def _parts_owed(self, run: GateRun, taken: dict[object, list[Window]]) -> tuple[Window, ...]:
        parts = without(run.window, taken[run.gate]) if run.window else ()
        return tuple(part for part in parts if run.deadline is None or self.periods_in(part))

    @staticmethod
    def _no_longer_expected(finding: Finding, known: dict[datetime, PeriodEntry]) -> list[PeriodEntry]:
        """The known periods that a report leaves out, as after an edit of the feed's calendar."""
        run, found = finding.run, {period.start for period in finding.periods}
        # While it waits, a rescheduled gate reports only its last period.
        if not (finding.is_report and run.window) or any(it.state is DataState.PENDING for it in finding.periods):
            return []
        if sum((it.end - it.start for it in finding.periods), timedelta(0)) >= run.window.end - run.window.start:
            return []
        inside = (it for it in known.values() if _overlap(it, run.window))
        return [it for it in inside if it.start not in found and it.checked_at <= run.checked_at]


def ledgers_of(findings: Iterable[Finding]) -> list[Ledger]:
    """A ledger for each feed. A gate whose fixed feed was edited takes its earlier runs along to the new one."""
    in_order = sorted(findings, key=lambda finding: finding.run.checked_at)
    latest_feed = {it.run.gate: it.feed for it in in_order if it.run.task and it.run.has_fixed_feed and it.feed.id}
    id_of_source = {it.feed.source: it.feed.id for it in in_order if it.feed.id}
    by_feed: dict[object, list[Finding]] = defaultdict(list)
    for finding in in_order:
        feed = latest_feed.get(finding.run.gate, finding.feed) if finding.run.has_fixed_feed else finding.feed
        by_feed[feed.source, feed.id or id_of_source.get(feed.source)].append(finding)
    return [
        Ledger(next((it for it in reversed(group) if it.is_report), group[-1]).feed).add(group)
        for group in by_feed.values()
    ]


def without(window: Window, others: Iterable[Window]) -> Iterator[Window]:
    """The parts of a window that none of the others covers."""
    start = window.start
    for other in merged(other for other in others if _overlap(other, window)):
        if start < other.start:
            yield Window(start, other.start, window.timezone)
        start = other.end
    if start < window.end:
        yield Window(start, window.end, window.timezone)


def _overlap(one: Window | PeriodEntry, other: Window) -> bool:
    return one.start < other.end and other.start < one.end


def _period(partitions: Sequence[PartitionStatus], checked_at: datetime, accepted: bool) -> PeriodEntry:
    first = partitions[0]
    absent = [partition for partition in partitions if partition.state != "present"]
    if not absent:
        is_late = any(it.arrived_at and it.arrived_at > it.due_at for it in partitions)
        state = DataState.ARRIVED_LATE if is_late else DataState.ON_TIME
        return PeriodEntry(first.start, first.end, first.due_at, state, checked_at)
    missing = [partition for partition in absent if partition.state == "missing"]
    state = DataState.ACCEPTED if accepted else DataState.MISSING if missing else DataState.PENDING
    values = describe_values([partition.values for partition in missing or absent if partition.values])
    reason = ", ".join(dict.fromkeys(str(partition.reason) for partition in missing or absent))
    return PeriodEntry(first.start, first.end, first.due_at, state, checked_at, len(absent), values, reason)


def _latest(known: PeriodEntry | None, found: PeriodEntry) -> PeriodEntry:
    if known is None:
        return found
    if known.checked_at > found.checked_at:
        return known
    if found.state is DataState.ON_TIME and known.state not in (DataState.ON_TIME, DataState.PENDING):
        return replace(found, state=DataState.ARRIVED_LATE)  # A copy can keep its files' old times.
    # A gate with a later deadline does not make a gap pending again, and an accepted gap stays so until it grows.
    is_still_missing = known.state is DataState.MISSING and found.state is DataState.PENDING
    is_still_accepted = known.state is DataState.ACCEPTED and 0 < found.absent <= known.absent
    return known if is_still_missing or is_still_accepted else found
