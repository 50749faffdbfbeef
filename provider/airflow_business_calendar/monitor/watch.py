"""One look at a feed: what has come due, what its gates' latest runs owe, and what the monitor remembers of it."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import islice, takewhile
from typing import NamedTuple, Protocol

from airflow_business_calendar.alerts import Lookups, Observation
from airflow_business_calendar.calendars import CalendarRangeError
from airflow_business_calendar.clock import DAY, Window, merged
from airflow_business_calendar.feeds import CompletenessReport, Feed, PartitionCheckError, spec_of
from airflow_business_calendar.feeds.ledger import (
    FeedRef,
    Finding,
    GateRun,
    GateState,
    Ledger,
    TaskRef,
    without,
)
from airflow_business_calendar.feeds.poll import check_recent_past
from airflow_business_calendar.feeds.report import CheckOutcome
from airflow_business_calendar.feeds.run_history import GateRuns, PastRun, Slot, past_runs, planned_runs
from airflow_business_calendar.feeds.spec import one_of_each_period
from airflow_business_calendar.monitor.notices import TIME_TO_MAKE_A_RUN
from airflow_business_calendar.stored.codec import Format, Instant
from airflow_business_calendar.stored.incidents import digest
from airflow_business_calendar.tools.feed_status import recent_window

MONITOR_DAG_ID = "business_calendar_monitor"
MEMORY = Format("memory of the monitor")

_LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)
_MOST_RUNS_AHEAD = 100


class WatchedGate(GateRuns, Protocol):
    """What the monitor asks about a gate, beside its runs."""

    @property
    def listeners(self) -> Mapping[str, Callable[[Observation, Lookups], object]]:
        """How to tell each of its notifiers, under a name that is the same for equal ones."""

    def slots_after(self, instant: datetime) -> Iterator[Slot] | None:
        """The planned runs after ``instant``. None if its DAG has no fixed times."""

    def finding(self, run: PastRun, feed: FeedRef, now: datetime) -> Finding:
        """A run as the gate itself would tell of it."""

    def check(self, window: Window) -> CompletenessReport: ...

    def task_states(self, tasks: Collection[TaskRef]) -> Mapping[TaskRef, str | None]: ...


@dataclass(frozen=True)
class WatchedFeed:
    """What one look at a feed leaves for the next look, and for the pages."""

    ledger: Ledger
    """The latest delivery, the open gaps, and the runs that were found owed. Its own checks are runs with no task."""
    data_until: Instant
    """Every period that has ended by then has been judged."""
    runs_from: Instant
    """The first planned run that needs another look."""
    looked_at: Instant
    dag_ids: tuple[str, ...] = ()
    next_due_at: Instant | None = None


class UnwatchedFeed(NamedTuple):
    title: str
    dag_id: str
    problem: str


@dataclass(frozen=True, kw_only=True)
class MonitorMemory:
    """What one run leaves in a Variable. Files are named relative to the monitor's ``path``."""

    first_run: Instant
    last_run: Instant
    feeds: dict[str, WatchedFeed] = field(default_factory=dict)
    """Each under the name of one of its gates, which outlasts an edit of the feed."""
    unwatched: tuple[UnwatchedFeed, ...] = ()
    imported_at: dict[str, Instant] = field(default_factory=dict)
    """When each file that has had a DAG last imported. One that was broken at the first run may have had one."""
    stuck: dict[str, str] = field(default_factory=dict)
    """The files that hung or ended the process, with what happened."""
    said: tuple[tuple[str, str], ...] = ()
    """The notices that were sent, for as long as their causes last."""

    @property
    def watched(self) -> list[WatchedFeed]:
        """The feeds that the last run looked at."""
        return [feed for feed in self.feeds.values() if feed.looked_at == self.last_run]


def memory_key(dag_id: str) -> str:
    return f"business-calendar-monitor-{digest(dag_id)}"


def read_memory(text: str) -> MonitorMemory:
    return MEMORY.load(json.loads(text), MonitorMemory)


class FeedWatch:
    """A look at one feed, through all of its gates. It is also the ``Lookups`` of their notifiers."""

    def __init__(
        self,
        feed: Feed,
        ref: FeedRef,
        gates: Sequence[WatchedGate],
        now: datetime,
        days: int,
        with_recovery: Callable[[GateRun], GateRun] = lambda run: run,
    ) -> None:
        self._feed, self._ref, self._gates, self._now = feed, ref, gates, now
        self._oldest, self._with_recovery = now - timedelta(days), with_recovery
        self._history = cache(self._read_history)
        self._owed: list[Finding] = []
        self._reports_of: dict[Window, CompletenessReport] = {}
        self._outage: PartitionCheckError | None = None
        self.task_states = gates[0].task_states

    def look(self, memory: WatchedFeed | None) -> WatchedFeed:
        """Tell what is new since ``memory``, which may be of the feed before an edit. Without one, start a day back."""
        if memory is None:
            first = recent_window(self._feed, self._now)
            start = first.start if first else self._now
            memory = WatchedFeed(Ledger(self._ref), start, start, self._now)
        since = max(memory.runs_from, self._oldest)
        runs = [(gate, *it) for gate in self._gates for it in planned_runs(gate, since, self._now, with_overdue=True)]
        known = {run.task for run in memory.ledger.runs}
        settled = ((gate, run) for gate, slot, run in runs if run.is_owed and not self._may_change(slot, run))
        findings = (gate.finding(run, self._ref, self._now) for gate, run in settled)
        owed = [it for it in findings if it.run.task not in known]
        # A gate that has yet to look may wait for the very task that makes its data.
        begun = [run for _, slot, run in runs if run.outcome or not self._may_change(slot, run)]
        due = self._due(max(memory.data_until, self._oldest), begun)

        news, data_until = [], due.end if due else memory.data_until
        try:
            news = list(map(self._seen, self._reports(due, [run for _, _, run in runs]))) if due else []
            pending = (it.start for seen in news for it in Ledger(self._ref, seen.finding.periods).pending)
            data_until = min(pending, default=data_until)
            to_tell = news
        except PartitionCheckError as error:
            news, data_until = [self._seen(error)], memory.data_until
            # A gate would try again at once. The monitor does so in its next run.
            to_tell = news if memory.ledger.failed_checks or not error.transient else []
        self._tell(to_tell, owed, memory.ledger.feed)

        unfinished = (
            slot.run_at
            for _, slot, run in runs
            if self._may_change(slot, run) or (run.window and run.window.end > data_until)
        )
        ledger = self._next_ledger(memory.ledger, [seen.finding for seen in news], owed)
        runs_from, dag_ids = min(unfinished, default=self._now), tuple(sorted({it.dag_id for it in self._gates}))
        return WatchedFeed(ledger, data_until, runs_from, self._now, dag_ids, self._next_due_at())

    def remind(self) -> None:
        """Keep the feed's open incidents up to date, and look for no new gap."""
        self._tell([], [], self._ref)

    def check(self, window: Window) -> CompletenessReport:
        """Each window is listed once, and a store that does not answer is not asked again."""
        if window not in self._reports_of:
            if self._outage:
                raise self._outage
            try:
                self._reports_of[window] = self._gates[0].check(window)
            except PartitionCheckError as error:
                self._outage = error if error.transient else None
                raise
        return self._reports_of[window]

    def missed_runs(self, own: Finding, known: Collection[TaskRef]) -> list[Finding]:  # noqa: ARG002
        return [finding for finding in self._owed if finding.run.task not in known]

    def leave_to_next_run(self) -> None:
        """Not needed: without Variables, the monitor's memory stays as it was."""

    def feed_id_at(self, instant: datetime) -> None:
        """Not needed: the monitor's observations say which feed they replace."""

    def _next_due_at(self) -> datetime | None:
        with suppress(CalendarRangeError):
            for reach in (2 * DAY, 45 * DAY):
                window = Window(self._now - reach, self._now + reach, self._feed.timezone)
                times = map(spec_of(self._feed).due_at, one_of_each_period(self._feed, window))
                if due_at := next((time for time in times if time > self._now), None):
                    return due_at
        return None

    def _may_change(self, slot: Slot, run: PastRun) -> bool:
        return run.state is GateState.WAITING or (not run.was_made and self._now < slot.run_at + TIME_TO_MAKE_A_RUN)

    def _due(self, since: datetime, begun: Sequence[PastRun]) -> Window | None:
        """The periods that have come due. If the feed does not say when that is, only those of the ``begun`` runs."""
        spec, zone = spec_of(self._feed), self._feed.timezone
        ends = (run.window.end for run in begun if run.window)
        until = self._now if spec.states_due_time else max(ends, default=since)
        periods = one_of_each_period(self._feed, Window(since, until, zone)) if since < until else ()
        due = list(takewhile(lambda period: spec.due_at(period) <= self._now, periods))
        return Window(due[0].start, due[-1].end, zone) if due else None

    def _reports(self, due: Window, runs: Sequence[PastRun]) -> Iterator[CompletenessReport]:
        """Reports on the parts of ``due`` that some run has yet to load."""
        wanted = [run.window for run in runs if run.window and run.state not in (GateState.PASSED, None)]
        wanted += (window for gate in self._gates for window in self._windows_ahead(gate, due))
        wanted = [replace(it, end=min(it.end, due.end)) for it in wanted if it.start < due.end and due.start < it.end]
        for new in merged(replace(it, start=max(it.start, due.start)) for it in wanted):
            report = check_recent_past(self.check, self._feed, new)
            if not report.count("missing"):
                yield report
                continue
            # allow_missing counts for a run's window. And a run may have accepted the gap, or moved its files away.
            windows = [it for it in dict.fromkeys(wanted) if it.start < new.end and new.start < it.end]
            ledger = self._history(new.start)
            passed = [run.window for run in ledger.runs if run.window and run.state is GateState.PASSED]
            for window in windows if self._feed.allow_missing and report.window == new else [report.window]:
                yield from map(self.check, without(window, passed))

    def _windows_ahead(self, gate: WatchedGate, due: Window) -> Iterator[Window]:
        slots = gate.slots_after(self._now)
        if slots is None:
            yield from (Window.of_days(day, day, due.timezone) for day in due.days)
            return
        with suppress(CalendarRangeError):
            windows = filter(None, map(gate.planned_window, islice(slots, _MOST_RUNS_AHEAD)))
            yield from takewhile(lambda window: window.start < due.end, windows)

    def _read_history(self, since: datetime) -> Ledger:
        """The gates' runs, also those by hand. It takes many requests, so it is read only to confirm a problem."""
        runs = ((gate, run) for gate in self._gates for run in past_runs(gate, since, self._now) if run.state)
        findings = (gate.finding(run, self._ref, self._now) for gate, run in runs)
        return Ledger(self._ref).add(it for it in findings if it.feed.source == self._ref.source)

    def _seen(self, outcome: CheckOutcome) -> Observation:
        return Observation.of(outcome, Finding.of(outcome, now=self._now))

    def _tell(self, news: Sequence[Observation], owed: Sequence[Finding], before: FeedRef) -> None:
        """With no news, a finding of nothing makes each notifier recheck, remind and close its incidents."""
        no_time = Window(_LONG_AGO, _LONG_AGO, self._feed.timezone)
        nothing = GateRun(task=None, window=no_time, state=GateState.PASSED, checked_at=self._now, deadline=self._now)
        starts = [it.run.window.start for it in owed if it.run.window]
        # This leaves out the runs that were never made: a notice tells of those, for all DAGs at once.
        still_owed = {it.run.task for it in self._history(min(starts)).owed} if starts else set()
        listeners = {name: tell for gate in self._gates for name, tell in gate.listeners.items()}
        for name, tell in listeners.items():
            own = {(gate.dag_id, gate.task_id) for gate in self._gates if name in gate.listeners}
            self._owed = [it for it in owed if it.run.task in still_owed and it.run.task and it.run.task[:2] in own]
            for seen in news or [Observation(Finding(self._ref, nothing))]:
                tell(replace(seen, replaces=before, with_recovery=self._with_recovery), self)

    def _next_ledger(self, before: Ledger, news: Sequence[Finding], owed: Sequence[Finding]) -> Ledger:
        """What is worth keeping of ``before``, with its gaps checked again, and the news."""
        gaps = [Window(it.start, it.end, self._feed.timezone) for it in before.gaps if it.due_at > self._oldest]
        checks = {run.window.start: run for run in before.runs if run.deadline and run.window}
        with_gaps = [run for run in checks.values() if run.window and [*without(run.window, gaps)] != [run.window]]
        kept = [Finding(before.feed, run, (*before.periods_in(run.window),)) for run in with_gaps]
        with suppress(PartitionCheckError):
            windows = [run.window for run in with_gaps if run.window] if self._feed.allow_missing else merged(gaps)
            kept = [self._seen(self.check(window)).finding for window in windows]
        if not any(it.periods for it in (*kept, *news)):
            kept = [Finding(before.feed, run, (*before.periods_in(run.window),)) for run in [*checks.values()][-1:]]
        runs = [run for run in (*before.runs, *(it.run for it in owed)) if run.task and run.checked_at > self._oldest]
        runs = [replace(self._with_recovery(run), deadline=None, error=None) for run in runs]
        ref = next((it.feed for it in (*news, *kept) if it.is_report and it.feed.is_same(self._ref)), self._ref)
        return Ledger(ref, runs=tuple(runs)).add([*kept, *news])
