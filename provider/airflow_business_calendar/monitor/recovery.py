"""Plans the runs that load what a gate owes, each window once. Airflow is reached only through ``gate``."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import count
from typing import Any, NamedTuple, Protocol

from airflow_business_calendar.clock import DAY, HOUR, Window, get_zone
from airflow_business_calendar.feeds import CompletenessReport, PartitionCheckError
from airflow_business_calendar.feeds.gate_window import conf_key
from airflow_business_calendar.feeds.ledger import FeedRef, Finding, GateState, Ledger, OwedRun, without
from airflow_business_calendar.feeds.periods import periods_overlapping
from airflow_business_calendar.feeds.run_history import RECOVERY_PREFIX, GateRuns, PastRun, past_runs

MAX_DAYS = 366
MAX_TRIES = 3

log = logging.getLogger(__name__)

Conf = Mapping[str, Any]


class RecoveredGate(GateRuns, Protocol):
    """What recovery asks about a gate, beside its runs."""

    has_fixed_feed: bool
    is_weekly: bool
    other_gates: int

    def conf(self, run_id: str) -> Conf:
        """A run's conf, without the keys that name a window."""

    def feed(self, conf: Conf) -> FeedRef:
        """The feed that the gate checks in a run with this conf."""

    def check(self, conf: Conf, window: Window) -> CompletenessReport: ...

    def window_in(self, conf: Conf) -> Window:
        """What the gate checks in a recovery run with this conf."""

    def has_passed(self, run_id: str) -> bool: ...

    def gates_checked_again(self) -> Sequence[RecoveredGate] | None:
        """The other gates that can hold back its recovery run. None if only a run knows their feeds."""

    def repeated_task(self, run_ids: Collection[str]) -> str | None:
        """A task after another gate that has succeeded in one of these runs, and would run again in a recovery run."""


class RecoveryPlan(NamedTuple):
    runs: dict[str, Conf]
    """The conf of each run to start, by its id."""
    given_up: list[Finding]
    """The owed runs that somebody must see to, each with a ``note``."""


class _GiveUpError(Exception):
    """Its text tells people why, and what to do."""


def plan_recovery(gate: RecoveredGate, now: datetime, days: int) -> RecoveryPlan:
    """A run for each day or hour of the last ``days`` that is owed or has been rewritten, and is complete now."""
    since = now - timedelta(days)
    runs = past_runs(gate, since, now)
    # A monthly run is recovered whole, so whatever has loaded its first days counts too.
    starts = [it.window.start for it in runs if it.window and it.is_owed and it.window.end > since]
    if min(starts, default=since) < since:
        runs = past_runs(gate, max(min(starts), since - timedelta(MAX_DAYS)), now)
    planner = _Planner(gate, runs, since, now)
    for feed, own_runs in _by_feed(gate, runs).items():
        planner.add_owed(feed, own_runs)
        planner.add_rewritten(own_runs)
    return planner.plan


def _by_feed(gate: RecoveredGate, runs: Sequence[PastRun]) -> dict[FeedRef | None, list[PastRun]]:
    """The runs of each tenant. None has those whose feed their conf no longer gives."""
    by_feed: dict[FeedRef | None, list[PastRun]] = defaultdict(list)
    for run in runs:
        # A recovery run only ever settles what another run owes.
        if run.state and not (run.run_id.startswith(RECOVERY_PREFIX) and run.is_owed):
            try:
                feed = gate.feed({} if gate.has_fixed_feed else gate.conf(run.run_id))
            except PartitionCheckError:
                feed = None
            is_changed = feed and not gate.has_fixed_feed and run.outcome and run.outcome.source != feed.source
            by_feed[None if is_changed else feed].append(run)
    return by_feed


class _Planner:
    def __init__(self, gate: RecoveredGate, runs: Sequence[PastRun], since: datetime, now: datetime) -> None:
        self.plan = RecoveryPlan({}, [])
        self._gate, self._since, self._now = gate, since, now
        self._runs = {run.run_id: run for run in runs}
        self._others = gate.gates_checked_again()
        # All the gates of a load must cut a window alike, or each would start its own runs for the same data.
        self._by_week = any(it.is_weekly for it in (gate, *(self._others or ())))

    def add_owed(self, feed: FeedRef | None, runs: Sequence[PastRun]) -> None:
        known = feed or FeedRef(source=next((run.outcome.source for run in runs if run.outcome), "its feed"))
        for owed in Ledger(known).add(run.finding(known, self._now) for run in runs).owed:
            run = self._runs[owed.run.task.run_id] if owed.run.task else None
            if run is None or (run.window and run.window.end <= self._since):
                continue
            if run.window is None:
                if not run.outcome:  # One that could not check has said so itself.
                    self._give_up(owed, known, None, "Its gate ended before it knew its window. Clear the task.")
            elif feed is None:
                note = "Recovery cannot tell which feed this run checked. Clear the task."
                self._give_up(owed, known, run.window, note)
            elif notes := dict(self._recover(run, owed)):
                parts = list(notes)
                self._give_up(owed, known, replace(parts[0], end=parts[-1].end), notes[parts[0]])

    def add_rewritten(self, runs: Sequence[PastRun]) -> None:
        loads = [
            (run, run.outcome)
            for run in runs
            if run.state is GateState.PASSED
            and isinstance(run.outcome, CompletenessReport)
            and run.outcome.tracks_changes
        ]
        # Only a window's latest load counts, and none while a gate is checking it.
        taken = [run.window for run in runs if run.window and run.state is GateState.WAITING]
        for run, load in sorted(loads, key=lambda it: it[1].checked_at, reverse=True):
            parts = [part for window in without(load.window, taken) for part in self._parts(window)]
            taken.append(load.window)
            for part in (part for part in parts if part.end > self._since):
                try:
                    conf = self._gate.conf(run.run_id)
                    report = self._gate.check(conf, part)
                    is_comparable = report.tracks_changes and report.source == load.source
                    if is_comparable and report.complete and report.changed_since(load):
                        self._start(part, conf, run)
                except (PartitionCheckError, _GiveUpError) as error:
                    log.warning("%s is not loaded again if it was rewritten: %s", part, error)

    def _recover(self, run: PastRun, owed: OwedRun) -> Iterator[tuple[Window, str]]:
        """Start a run for each part that is complete. Yields the parts that it gives up on, with the reason."""
        conf = self._gate.conf(run.run_id)
        for part in (part for window in owed.windows for part in self._parts(window)):
            try:
                report = self._gate.check(conf, part)
                if not _may_load(self._gate, conf, report, run.window):
                    log.info("Not complete yet: %s", report)
                elif report.expected or self._others_expect_data({**conf, **_conf_of(part)}):
                    self._start(part, conf, run)
            except PartitionCheckError as error:
                log.warning("%s is left for the next time: %s", part, error)
                if not (error.transient or isinstance(run.outcome, PartitionCheckError)):
                    yield part, "Recovery cannot check it, and keeps trying. The cause is in its log."
            except _GiveUpError as reason:
                yield part, str(reason)

    def _start(self, part: Window, conf: Conf, original: PastRun) -> None:
        """Two plans made from the same history give the same id, so Airflow creates that run only once."""
        window = _conf_of(part)
        name = RECOVERY_PREFIX + window.get("data_day", f"{part.start.astimezone(UTC):%Y-%m-%dT%H:%M}")
        earlier = []
        for run_id in (name if number == 1 else f"{name}__{number}" for number in count(1)):
            if run_id in self._runs:
                earlier.append(self._runs[run_id])
            elif run_id not in self.plan.runs:
                break
        if any(run.state is GateState.WAITING for run in earlier):
            return
        # Each other gate's recovery may have made one run for the same day, in which this gate was skipped.
        if sum(run.state is not GateState.PASSED for run in earlier) >= MAX_TRIES + self._gate.other_gates:
            by_hand = f'Trigger a run for it with "{conf_key([part])}".'
            raise _GiveUpError(f"Recovery has given up: its runs did not get past the gate. {by_hand}")
        if task_id := self._gate.repeated_task([run.run_id for run in (original, *earlier)]):
            raise self._clear_instead(f"Recovery would repeat the task {task_id}.")
        only = {"recover": self._gate.task_id} if self._gate.other_gates else {}
        if self._passes_other_gates(conf := {**conf, **window, **only}, original):
            self.plan.runs[run_id] = conf

    def _passes_other_gates(self, conf: Conf, original: PastRun) -> bool:
        """False while another gate lacks its data. Gives up where waiting for that data would not help."""
        if self._others is None:
            raise self._clear_instead("Recovery cannot check a gate that is mapped over another task's output.")
        for other in self._others:
            window, held_back = other.window_in(conf), replace(original, gate=other).window
            if held_back and any(without(window, [held_back])):
                raise self._clear_instead(f"In a recovery run, {other.task_id} would check another window.")
            report = other.check(conf, window)
            if not _may_load(other, conf, report, held_back):
                if original.was_made and other.has_passed(original.run_id):
                    raise self._clear_instead(f"{other.task_id} has passed, but would hold back a recovery run.")
                log.info("It waits for %s: %s", other.task_id, report)
                return False
        return True

    def _others_expect_data(self, conf: Conf) -> bool:
        """A gate also holds back the other feeds' data of the days on which its own has none."""
        return any(other.check(conf, other.window_in(conf)).expected for other in self._others or ())

    def _parts(self, window: Window) -> list[Window]:
        """What is loaded by one run each: a window of up to a day whole, and a longer one by days or by weeks."""
        if not self._by_week and window.end - window.start <= DAY + HOUR:
            return [window]
        periods = periods_overlapping(window, "week" if self._by_week else "day", get_zone(window.timezone))
        return [Window(max(start, window.start), min(end, window.end), window.timezone) for start, end in periods]

    def _clear_instead(self, reason: str) -> _GiveUpError:
        return _GiveUpError(f"{reason} Clear the task {self._gate.task_id} instead.")

    def _give_up(self, owed: OwedRun, feed: FeedRef, window: Window | None, note: str) -> None:
        run = replace(owed.run, window=window, deadline=None, error=None, checked_at=self._now, note=note)
        log.warning("%s is owed. %s", window or run.task, note)
        self.plan.given_up.append(Finding(feed, run))


def _conf_of(part: Window) -> dict[str, str]:
    is_a_day = part == Window.of_days(part.days[0], part.days[0], part.timezone)
    return {"data_day": str(part.days[0])} if is_a_day else {"data_window": str(part)}


def _may_load(gate: RecoveredGate, conf: Conf, report: CompletenessReport, held_back: Window | None) -> bool:
    """``allow_missing`` counts for the window that was held back, and not anew for each of its days."""
    if report.complete and report.missing and held_back and held_back != report.window:
        return gate.check(conf, held_back).complete
    return report.complete
