"""What the pages in Airflow's UI say of each feed, from what gates, alerts and the monitor have stored.

Every state is a ledger's. No store is asked, and a damaged report is set aside, not raised.
"""

from __future__ import annotations

import json
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import MAXYEAR, MINYEAR, UTC, date, datetime, timedelta
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from airflow_business_calendar.clock import DAY, HOUR, Window, get_zone, local_date, merged
from airflow_business_calendar.feeds import Partition
from airflow_business_calendar.feeds.ledger import (
    DataState,
    Finding,
    GateRun,
    GateState,
    Ledger,
    PeriodEntry,
    TaskRef,
    gate_state,
    ledgers_of,
    worst,
)
from airflow_business_calendar.feeds.partition import describe_partitions
from airflow_business_calendar.feeds.report import CheckOutcome, outcome_from_json
from airflow_business_calendar.feeds.run_history import RECOVERY_PREFIX
from airflow_business_calendar.tools.skim import skim_passed
from airflow_business_calendar.wording import counted

if TYPE_CHECKING:
    from airflow_business_calendar.monitor.watch import WatchedFeed

RECENT = timedelta(days=30)
NOT_CHECKED = "not checked"

_LONGEST_BETWEEN_CHECKS = timedelta(days=35)  # A monthly DAG's runs are never further apart.
_NEEDS_ATTENTION = (DataState.MISSING, DataState.COULD_NOT_CHECK, GateState.HELD_BACK, GateState.NEVER_RAN)
_DAMAGE = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)
_MOST_DAYS_IN_A_WINDOW = 40_000
_MOST_REMEMBERED = 40_000
_PAUSED = "Its DAG is paused. Unpause it."

_findings: dict[object, Finding | None] = {}


class GateTask(NamedTuple):
    """A task instance of a gate, as Airflow's database has it."""

    dag_id: str
    task_id: str
    run_id: str
    map_index: int
    state: str | None
    updated_at: datetime
    report: str | None
    """The JSON text of its outcome or, without one, of what it had found when it began to wait."""
    has_returned: bool = False
    """False for a success that someone marked."""
    has_conf: bool = False

    @property
    def ref(self) -> TaskRef:
        return TaskRef._make(self[:4])

    def outcome(self) -> CheckOutcome | None:
        if not self.report:
            return None
        value = json.loads(self.report)
        # Some of Airflow's ways to store an XCom encode it twice.
        return outcome_from_json(json.loads(value) if isinstance(value, str) else value)


class DagInfo(NamedTuple):
    is_paused: bool = False
    is_broken: bool = False
    """Its file no longer imports, or is gone."""
    next_run_at: datetime | None = None
    owners: str | None = None
    description: str | None = None
    schedule_in_words: str | None = None
    tags: Sequence[str] = ()


@dataclass(frozen=True)
class FeedHealth:
    ledger: Ledger
    dags: Mapping[str, DagInfo]
    """Those that check the feed."""
    watched: WatchedFeed | None
    now: datetime

    @cached_property
    def status(self) -> str:
        """The state of its data or, where that is in order, what else is wrong."""
        state, owed = self.ledger.state, {owed.run.state for owed in self.ledger.owed}
        if state in _NEEDS_ATTENTION:
            return state
        if owed:
            return min(owed, key=list(GateState).index)
        return state if self.now - self.checked_at < _LONGEST_BETWEEN_CHECKS else NOT_CHECKED

    @property
    def needs_attention(self) -> bool:
        return self.status in _NEEDS_ATTENTION

    @cached_property
    def checked_at(self) -> datetime:
        checks = [run for run in self.ledger.runs if run.deadline or run.error]
        return max(run.checked_at for run in checks or self.ledger.runs)

    @cached_property
    def since(self) -> datetime | None:
        """When its newest outage began. None if it needs no attention."""
        ledger, gaps = self.ledger, {gap.start for gap in self.ledger.gaps}
        befores = zip((None, *ledger.periods), ledger.periods if gaps else (), strict=False)
        starts = [it.due_at for before, it in befores if it.start in gaps and not (before and before.start in gaps)]
        starts += [run.checked_at for run in ledger.failed_checks[:1]]
        return max(starts or [owed.run.checked_at for owed in ledger.owed], default=None)

    @cached_property
    def timezone(self) -> str:
        """The zone of its days."""
        return next((run.window.timezone for run in reversed(self.ledger.runs) if run.window), "UTC")

    @property
    def today(self) -> date:
        return local_date(self.now, get_zone(self.timezone))

    @property
    def next_due_at(self) -> datetime | None:
        """Only a waiting gate and the monitor know it."""
        times = [period.due_at for period in self.ledger.pending] + [self.watched and self.watched.next_due_at]
        return min((time for time in times if time and time > self.now), default=None)

    @property
    def on_time_share(self) -> float | None:
        """Of the recent deliveries. It goes by their length, since an entry may hold many."""
        recent = self.ledger.periods_in(Window(self.now - RECENT, self.now))
        due = [(it.state, (it.end - it.start).total_seconds()) for it in recent if it.state is not DataState.PENDING]
        on_time = sum(seconds for state, seconds in due if state is DataState.ON_TIME)
        return on_time / sum(seconds for _, seconds in due) if due else None

    def absent(self, timezone: str, within: Window | None = None) -> list[tuple[str, str]]:
        """Each stretch of its gaps, or else of what is pending, the newest first: when, and why it does not count."""
        periods = self.ledger.periods_in(within) if within else self.ledger.gaps or self.ledger.pending
        groups: dict[tuple[str, str], list[Window]] = defaultdict(list)
        for period in filter(lambda period: period.absent, periods):
            groups[period.values, period.reason].append(Window(period.start, period.end))
        every, stretches = self.ledger.feed.every, []
        zone = timezone if self.has_hours else self.timezone
        for (values, reason), windows in groups.items():
            for span in merged(windows):
                text = describe_partitions([Partition(span.start, span.end)], every, zone)  # type: ignore[arg-type]
                stretches.append((span.start, f"{values}: {text}" if values else text, reason))
        return [(text, reason) for _, text, reason in sorted(stretches, reverse=True)]

    @property
    def gap_size(self) -> str:
        return counted(len(self.ledger.gaps), self.ledger.feed.every)

    @property
    def has_hours(self) -> bool:
        return self.ledger.feed.every in ("hour", "interval")

    def days(self, last: date, count: int, dag_id: str | None = None) -> list[tuple[date, str | None, GateRun | None]]:
        """The days up to ``last``, each with its state and the run to open for it."""
        days = _days_up_to(last, count, self.timezone)
        return [(day, self._state_in(window), self.run_for(window, dag_id)) for day, window in days]

    def _state_in(self, window: Window) -> str | None:
        for part, state in self._unreported:
            if part.start < window.end and window.start < part.end:
                return state
        states = set(map(self.ledger.state_of, self.ledger.periods_in(window)))
        return worst(states) if len(states) > 1 else next(iter(states), None)

    @cached_property
    def _unreported(self) -> list[tuple[Window, str]]:
        """The time that a check failed on, and then that which is owed without any check."""
        owed = (part for each in self.ledger.owed for part in each.windows if not self.ledger.periods_in(part))
        failed = [(part, DataState.COULD_NOT_CHECK) for part in self.ledger.unchecked]
        return [*failed, *((part, GateState.NEVER_RAN) for part in owed)]

    def run_for(self, window: Window, dag_id: str | None = None) -> GateRun | None:
        """A run that checked a part of this time: an owed one, or else the latest."""
        for start, end, run in self._runs_by_urgency:
            if start < window.end and window.start < end and run.task and dag_id in (None, run.task.dag_id):
                return run
        return None

    @cached_property
    def _runs_by_urgency(self) -> list[tuple[datetime, datetime, GateRun]]:
        runs = (*self.ledger.runs, *(owed.run for owed in self.ledger.owed))
        return [(run.window.start, run.window.end, run) for run in reversed(runs) if run.window]

    def hours(self, day: date) -> dict[int, tuple[DataState, Window]]:
        """The worst state in each hour of a day's clock. An hour that a clock change repeats has both passes."""
        whole, zone = Window.of_days(day, day, self.timezone), get_zone(self.timezone)
        hours: dict[int, tuple[DataState, Window]] = {}
        for number in range((whole.end - whole.start) // HOUR):
            start = whole.start + number * HOUR
            hour = start.astimezone(zone).hour
            window = Window(hours[hour][1].start if hour in hours else start, start + HOUR)
            if periods := self.ledger.periods_in(window):
                hours[hour] = worst(map(self.ledger.state_of, periods)), window
        return hours


@lru_cache(maxsize=100)
def _days_up_to(last: date, count: int, timezone: str) -> list[tuple[date, Window]]:
    return [(day, Window.of_days(day, day, timezone)) for day in (last - n * DAY for n in reversed(range(count)))]


def latest_runs(feeds: Iterable[FeedHealth], tasks: Iterable[GateTask]) -> list[tuple[GateRun, GateTask]]:
    """Of these tasks, the latest of each gate and feed, with the worst first."""
    task_of = {task.ref: task for task in tasks}
    latest = {
        (number, run.task.gate): (run, task_of[run.task])
        for number, feed in enumerate(feeds)
        for run in sorted(feed.ledger.runs, key=lambda run: run.checked_at)
        if run.task in task_of
    }
    newest_first = sorted(latest.values(), key=lambda pair: pair[0].checked_at, reverse=True)
    return sorted(newest_first, key=lambda pair: list(GateState).index(pair[0].state))


def health_of_feeds(
    tasks: Sequence[GateTask],
    dags: Mapping[str, DagInfo],
    now: datetime,
    incidents: Iterable[Ledger] = (),
    watched: Sequence[WatchedFeed] = (),
) -> tuple[list[FeedHealth], list[TaskRef]]:
    """The feeds of ``dags``, the newest outage first, and the tasks whose reports cannot be read."""
    others = [
        replace(ledger, runs=tuple(run for run in ledger.runs if run.task is None or run.task.dag_id in dags))
        for ledger in (*incidents, *(feed.ledger for feed in watched))
    ]
    ledgers, unreadable = _read_ledgers(tasks, others, {dag_id for dag_id, dag in dags.items() if dag.is_paused})
    feeds = []
    for ledger in ledgers:
        own = next((feed for feed in watched if feed.ledger.feed.is_same(ledger.feed)), None)
        dag_ids = {run.task.dag_id for run in ledger.runs if run.task}.union(own.dag_ids if own else ()) & dags.keys()
        if dag_ids and (ledger.periods or ledger.owed or ledger.failed_checks):
            own_dags = {dag_id: dags[dag_id] for dag_id in sorted(dag_ids)}
            feeds.append(FeedHealth(ledger.as_of(now) if ledger.pending else ledger, own_dags, own, now))
    feeds.sort(key=lambda feed: (feed.status == DataState.ON_TIME, feed.ledger.feed.title))
    return sorted(feeds, key=lambda feed: now - feed.since if feed.since else timedelta.max), unreadable


def _read_ledgers(
    tasks: Sequence[GateTask], other_ledgers: Iterable[Ledger], paused: Collection[str]
) -> tuple[list[Ledger], list[TaskRef]]:
    """A ledger for each feed, and the tasks whose reports cannot be read.

    :param other_ledgers: Those of incidents and of the monitor, which know of later checks and of runs that never ran.
    :param paused: The ids of the DAGs in which no gate can go on.
    """
    found: dict[TaskRef, Finding] = {}
    unreadable = []
    for task in tasks:
        try:
            if task.report is not None and (finding := _finding_of(task)):
                found[task.ref] = finding
        except _DAMAGE:
            unreadable.append(task.ref)

    # A task that left no report, such as one that was cleared or marked, is about its gate's feed.
    silent = [task for task in tasks if task.report is None]
    in_order = sorted(found.items(), key=lambda item: item[1].run.checked_at) if silent else []
    feed_of = {task.gate: finding.feed for task, finding in in_order}
    for task in silent:
        if (feed := feed_of.get(task.ref.gate)) and (state := gate_state(task.state, None)):
            run = GateRun(task=task.ref, window=None, state=state, checked_at=task.updated_at)
            found[task.ref] = Finding(feed, run)

    others = [finding for ledger in other_ledgers for finding in _merge_into(found, ledger)]
    recoveries = [it.run for ref, it in found.items() if ref.run_id.startswith(RECOVERY_PREFIX)]
    for ref, finding in found.items():
        run = finding.run
        if ref.dag_id in paused and run.state is GateState.WAITING:
            found[ref] = replace(finding, run=replace(run, state=GateState.HELD_BACK, note=_PAUSED))
        elif run.window is None and run.state.is_owed and not run.error:
            found[ref] = replace(finding, run=replace(run, window=_recovered_window(run, recoveries)))
    return ledgers_of(_aligned([*found.values(), *others])), unreadable


def _recovered_window(run: GateRun, recoveries: Iterable[GateRun]) -> Window | None:
    """The window of a run that left no report: that of a later recovery run, if it was the last to end before it."""
    for later in recoveries:
        window = later.window if later.task and run.task and later.task.gate == run.task.gate else None
        if window and window.end <= run.checked_at < min(later.checked_at, window.end + (window.end - window.start)):
            return window
    return None


def _finding_of(task: GateTask) -> Finding | None:
    """The pages refresh each minute, and nearly every task is then as it was. A report's text is too large to keep."""
    key = task._replace(report=None), hash(task.report)
    if len(_findings) > _MOST_REMEMBERED:
        _findings.clear()
    return _findings.get(key) or _findings.setdefault(key, _read(task))


def _read(task: GateTask) -> Finding | None:
    finding = skim_passed(task.report or "", task.ref) if task.state == "success" else None
    if finding := finding or _read_in_full(task):
        _require_plausible(finding.run.window, finding.run.checked_at)
        return replace(finding, run=replace(finding.run, has_fixed_feed=task.map_index < 0 and not task.has_conf))
    return None


def _read_in_full(task: GateTask) -> Finding | None:
    outcome = task.outcome()
    if outcome is None or (state := gate_state(task.state, outcome)) is None:
        return None
    is_marked = task.state == "success" and not task.has_returned
    finding = Finding.of(outcome, task.ref, state, now=task.updated_at, marked_successful=is_marked)
    return replace(finding, run=replace(finding.run, error=None)) if is_marked else finding


def _require_plausible(window: Window | None, checked_at: datetime) -> None:
    """Whatever is wrong with a report must show here, and not halfway through a page."""
    if not (checked_at.tzinfo and MINYEAR < checked_at.year < MAXYEAR):
        raise ValueError("not every zone can show this time")
    if window and not (window.start.tzinfo and 0 <= (window.end - window.start).days < _MOST_DAYS_IN_A_WINDOW):
        raise ValueError("no gate checks such a window")
    get_zone(window.timezone if window else UTC)


def _merge_into(found: dict[TaskRef, Finding], ledger: Ledger) -> Iterator[Finding]:
    """Add another ledger's details to ``found``, and yield its other findings. Tasks keep Airflow's states."""
    for run in ledger.runs:
        if run.task and (own := found.get(run.task)):
            known = {"window": own.run.window or run.window, "recovered_until": run.recovered_until, "note": run.note}
            found[run.task] = replace(own, run=replace(own.run, **known))  # type: ignore[arg-type]
        is_news = run.task is None or (run.state is GateState.NEVER_RAN and run.task not in found)
        if is_news or run.deadline:
            yield Finding(ledger.feed, run if is_news else replace(run, task=None), (*ledger.periods_in(run.window),))


def _aligned(findings: Sequence[Finding]) -> Iterator[Finding]:
    """The findings, with each stretch cut wherever another entry starts or ends, so that a ledger can match them."""
    of_source: dict[str, list[Finding]] = defaultdict(list)
    for finding in findings:
        of_source[finding.feed.source].append(finding)
    for group in of_source.values():
        edges = sorted({edge for finding in group for it in finding.periods for edge in (it.start, it.end)})
        following = dict(pairwise(edges))
        for finding in group:
            if all(following.get(period.start) == period.end for period in finding.periods):
                yield finding
            else:
                yield replace(finding, periods=tuple(part for it in finding.periods for part in _cut(it, edges)))


def _cut(period: PeriodEntry, edges: Sequence[datetime]) -> Sequence[PeriodEntry]:
    inner = edges[bisect_right(edges, period.start) : bisect_left(edges, period.end)]
    if period.absent:
        return [period]
    return [replace(period, start=start, end=end) for start, end in pairwise([period.start, *inner, period.end])]
