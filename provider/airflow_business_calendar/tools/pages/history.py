"""Reads what gates and the monitor have left in XCom into ledgers. A damaged report is set aside, not raised."""

from __future__ import annotations

import json
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import MAXYEAR, MINYEAR, UTC, datetime
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from msgspec import DecodeError
from msgspec.json import Decoder

from airflow_business_calendar.clock import Window, get_zone
from airflow_business_calendar.feeds import CompletenessReport, PartitionCheckError
from airflow_business_calendar.feeds.ledger import (
    DataState,
    FeedRef,
    Finding,
    GateRun,
    GateState,
    Ledger,
    PeriodEntry,
    TaskRef,
    gate_state,
    ledgers_of,
)
from airflow_business_calendar.feeds.run_history import RECOVERY_PREFIX
from airflow_business_calendar.stored.codec import Format, Instant, unpack
from airflow_business_calendar.stored.report import REPORT, StoredReport

MONITOR_DAG_ID, MONITOR_XCOM_KEY = "business_calendar_monitor", "monitor"
MONITOR_RECORD = Format("record of the monitor")

_DAMAGE = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)
_MOST_DAYS_IN_A_WINDOW = 40_000
_MOST_REMEMBERED = 40_000
_PAUSED = "Its DAG is paused. Unpause it."

_findings: dict[object, Finding | None] = {}


@dataclass(frozen=True)
class WatchedFeed:
    ledger: Ledger
    """What the monitor knows of the feed. Its own checks are runs with no task."""
    dag_ids: tuple[str, ...]
    next_due_at: Instant | None = None
    problem: str | None = None
    """Why it cannot watch the feed."""


@dataclass(frozen=True)
class MonitorRecord:
    """What each run of the monitor leaves for the pages."""

    ran_at: Instant
    feeds: tuple[WatchedFeed, ...] = ()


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

    def outcome(self) -> CompletenessReport | PartitionCheckError | None:
        try:
            return CompletenessReport.from_json(xcom_value(self.report)) if self.report else None
        except PartitionCheckError as error:
            return error


def xcom_value(text: str) -> Any:
    value = json.loads(text)
    return json.loads(value) if isinstance(value, str) else value  # Some of Airflow's ways to store it encode twice.


def read_ledgers(
    tasks: Iterable[GateTask], other_ledgers: Iterable[Ledger], paused: Collection[str]
) -> tuple[list[Ledger], list[TaskRef]]:
    """A ledger for each feed, and the tasks whose reports cannot be read.

    :param other_ledgers: Those of incidents and of the monitor, which know of later checks and of runs that never ran.
    :param paused: The ids of the DAGs in which no gate can go on.
    """
    found: dict[TaskRef, Finding] = {}
    silent, unreadable = [], []
    for task in tasks:
        if task.report is None:
            silent.append(task)
            continue
        try:
            finding = _finding_of(task)
        except _DAMAGE:
            unreadable.append(task.ref)
            continue
        if finding:
            found[task.ref] = finding

    # A task that left no report, such as one that was cleared or marked, is about its gate's feed.
    in_order = sorted(found.items(), key=lambda item: item[1].run.checked_at) if silent else []
    feed_of = {task.gate: finding.feed for task, finding in in_order}
    for task in silent:
        if (feed := feed_of.get(task.ref.gate)) and (state := gate_state(task.state, None)):
            run = GateRun(task=task.ref, window=None, state=state, checked_at=task.updated_at)
            found[task.ref] = Finding(feed, run)

    others = [finding for ledger in other_ledgers for finding in _add_to(found, ledger)]
    recoveries = [it.run for ref, it in found.items() if ref.run_id.startswith(RECOVERY_PREFIX)]
    for ref, finding in found.items():
        run = finding.run
        if ref.dag_id in paused and run.state is GateState.WAITING:
            found[ref] = replace(finding, run=replace(run, state=GateState.HELD_BACK, note=_PAUSED))
        elif run.window is None and run.state.is_owed and not run.error:
            found[ref] = replace(finding, run=replace(run, window=_recovered_window(run, recoveries)))
    return ledgers_of(_aligned([*found.values(), *others])), unreadable


def _recovered_window(run: GateRun, recoveries: Iterable[GateRun]) -> Window | None:
    """The window of a run that left no report, if recovery has since taken up the last one to end before it."""
    for later in recoveries:
        window = later.window if later.task and run.task and later.task.gate == run.task.gate else None
        if window and window.end <= run.checked_at < min(later.checked_at, window.end + (window.end - window.start)):
            return window
    return None


def _finding_of(task: GateTask) -> Finding | None:
    """The pages refresh each minute, and nearly every task is then as it was."""
    key = task[:6], hash(task.report), task.has_returned, task.has_conf
    if len(_findings) > _MOST_REMEMBERED:
        _findings.clear()
    return _findings.get(key) or _findings.setdefault(key, _skim(task) or _read(task))


def _read(task: GateTask) -> Finding | None:
    outcome = task.outcome()
    if outcome is None or (state := gate_state(task.state, outcome)) is None:
        return None
    is_marked = task.state == "success" and not task.has_returned
    finding = Finding.of(outcome, task.ref, state, now=task.updated_at, marked_successful=is_marked)
    run = replace(finding.run, has_fixed_feed=task.map_index < 0 and not task.has_conf)
    _check(run.window, run.checked_at)
    return replace(finding, run=replace(run, error=None) if is_marked else run)


def _check(window: Window | None, checked_at: datetime) -> None:
    """Whatever is wrong with a report must show here, and not halfway through a page."""
    if not (checked_at.tzinfo and MINYEAR < checked_at.year < MAXYEAR):
        raise ValueError("not every zone can show this time")
    if window and not (window.start.tzinfo and 0 <= (window.end - window.start).days < _MOST_DAYS_IN_A_WINDOW):
        raise ValueError("no gate checks such a window")
    get_zone(window.timezone if window else UTC)


def _add_to(found: dict[TaskRef, Finding], ledger: Ledger) -> Iterator[Finding]:
    """What another ledger adds. Airflow's database has the last word on a task's state."""
    for run in ledger.runs:
        if run.task and (own := found.get(run.task)):
            known = {"window": own.run.window or run.window, "recovered_until": run.recovered_until, "note": run.note}
            found[run.task] = replace(own, run=replace(own.run, **known))  # type: ignore[arg-type]
        is_news = run.task is None or (run.state is GateState.NEVER_RAN and run.task not in found)
        if is_news or run.deadline:
            yield Finding(ledger.feed, run if is_news else replace(run, task=None), (*ledger.periods_in(run.window),))


# Nearly every report is complete. Read in full, hour by hour, those of 300 DAGs would take seconds.


@dataclass(frozen=True, kw_only=True)
class _VersionedReport(StoredReport):
    version: int


_decode = Decoder(_VersionedReport).decode


def _skim(task: GateTask) -> Finding | None:
    """The finding of a gate that passed with nothing absent, in which a stretch of like periods is one entry."""
    with suppress(DecodeError, *_DAMAGE):
        report = _decode(task.report or "")
        if task.state == "success" and report.version == REPORT.version and (stretches := _stretches(report.periods)):
            window, checked_at = report.window, report.checked_at
            _check(window, checked_at)
            every = report.every if isinstance(report.every, str) else "interval"
            feed = FeedRef(
                id=report.feed_id,
                name=report.feed,
                source=report.source,
                marker=report.marker,
                every=every,
                allow_missing=report.allow_missing,
            )
            run = GateRun(
                task=task.ref,
                window=window,
                state=GateState.PASSED,
                checked_at=checked_at,
                deadline=report.deadline,
                has_fixed_feed=task.map_index < 0 and not task.has_conf,
            )
            return Finding(feed, run, tuple(PeriodEntry(*stretch, checked_at) for stretch in stretches))
    return None


def _stretches(packed: str) -> Sequence[tuple[datetime, datetime, datetime, DataState]]:
    """The start, the end, the last due time and the state of each. There is none if anything is absent."""
    steps, rows = unpack(packed)
    if {row[0] for row in rows} != {"present"}:
        return ()
    times = list(accumulate(steps))
    starts, ends, dues, width = times[::3], times[1::3], times[2::3], 3 * len(rows) // len(times)
    late = {at // width for at, row in enumerate(rows) if row[2] and ends[at // width] + row[2] > dues[at // width]}
    breaks = [at for at in range(1, len(starts)) if starts[at] != ends[at - 1] or (at in late) != (at - 1 in late)]
    instant, states = partial(datetime.fromtimestamp, tz=UTC), (DataState.ON_TIME, DataState.ARRIVED_LATE)
    return [
        (instant(starts[first]), instant(ends[after - 1]), instant(dues[after - 1]), states[first in late])
        for first, after in pairwise([0, *breaks, len(starts)])
    ]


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
