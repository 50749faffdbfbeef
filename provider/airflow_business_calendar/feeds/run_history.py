"""A gate's past runs, with the planned ones that never ran, as far as a task can ask Airflow about them."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import islice
from typing import NamedTuple, Protocol

from airflow_business_calendar.clock import DAY, Window
from airflow_business_calendar.feeds.ledger import FeedRef, Finding, GateRun, GateState, Ledger, TaskRef, gate_state
from airflow_business_calendar.feeds.report import CompletenessReport, PartitionCheckError

RECOVERY_PREFIX = "recovery__"
RUNS_PER_REQUEST = 50

_UNMADE_PREFIX = "planned__"
_MOST_MISSED_IN_A_ROW = 2000
"""How many planned runs in a row may be missed, with the run before them still found."""
_DATED_ID = re.compile(r"(?:scheduled|manual|backfill|asset_triggered|recovery)__(\d{4}-\d\d-\d\d)")
# How far a run's window usually reaches beyond the date in its id.
_MARGIN = timedelta(days=7)


class Slot(NamedTuple):
    """A run that the timetable plans."""

    run_at: datetime
    logical_date: datetime
    interval_end: datetime
    follows: Slot | None = None
    """The run before it, where that is nearer than usual and so has had some of its window."""


class GateRuns(Protocol):
    """What Airflow knows of one gate that is not mapped. A state is that of its task in a run."""

    dag_id: str
    task_id: str

    def slots_until(self, instant: datetime) -> Iterator[Slot]:
        """The planned runs up to ``instant``, the latest first."""

    def planned_window(self, slot: Slot) -> Window | None:
        """What the gate checks in a planned run. None if its feed delivers nothing then."""

    def states_at(self, logical_dates: Sequence[datetime]) -> Mapping[str, str | None]:
        """The states by run id, in those runs that exist."""

    def other_states(self) -> Mapping[str, str | None]:
        """The states by run id, in at least every recent run that was not planned."""

    def outcome(self, run_id: str) -> CompletenessReport | PartitionCheckError | None:
        """The latest report or failed check that the gate left in XCom."""


class PastRun(NamedTuple):
    run_id: str
    state: GateState | None
    """None if the gate was skipped with nothing to load."""
    window: Window | None
    outcome: CompletenessReport | PartitionCheckError | None = None

    @property
    def was_made(self) -> bool:
        return not self.run_id.startswith(_UNMADE_PREFIX)

    def finding(self, runs: GateRuns, feed: FeedRef, now: datetime) -> Finding:
        """This run as a finding for the ledger. ``feed`` and ``now`` are for a run that left no outcome."""
        task = TaskRef(runs.dag_id, runs.task_id, self.run_id)
        if self.outcome:
            return Finding.of(self.outcome, task, self.state, now=now)
        state = self.state or GateState.PASSED
        return Finding(feed, GateRun(task=task, window=self.window, state=state, checked_at=now, feed_id=feed.id))


class _Planned(NamedTuple):
    slot: Slot
    run_id: str | None
    """None if the run was not made."""
    task_state: str | None = None

    @property
    def is_scheduled(self) -> bool:
        return self.run_id is not None and self.run_id.startswith("scheduled__")


def past_runs(runs: GateRuns, since: datetime, until: datetime) -> list[PastRun]:
    """Every run that may have checked the time from ``since`` on, and those that never ran, in no order.

    A planned run never ran only if the scheduler made one before it and one after it. Until then, it may yet.
    """
    planned: list[_Planned] = []
    missed: list[_Planned] = []
    has_later_run = False
    for each in _planned_runs(runs, until):
        is_old = each.slot.run_at < since - DAY
        if each.is_scheduled:
            planned += missed
            missed, has_later_run = [], True
        if is_old and not missed:
            break
        if not is_old and (each.run_id or has_later_run):
            (planned if each.run_id else missed).append(each)
    found = {run.run_id: run for run in (_past_run(runs, *each) for each in planned)}
    for run_id, task_state in runs.other_states().items():
        dated = _DATED_ID.match(run_id)
        if run_id not in found and not (dated and dated[1] < str((since - _MARGIN).date())):
            found[run_id] = _past_run(runs, None, run_id, task_state)
    return list(found.values())


def latest_runs(runs: GateRuns, since: datetime, until: datetime) -> list[tuple[Slot, PastRun]]:
    """What has become of each run that was planned from ``since`` on, and after the gate's first scheduled one."""
    planned: list[_Planned] = []
    missed: list[_Planned] = []
    for each in _planned_runs(runs, until):
        if each.is_scheduled:
            planned, missed = planned + missed, []
        if each.slot.run_at >= since:
            (planned if each.run_id else missed).append(each)
        elif not missed:
            break
    return [(each.slot, _past_run(runs, *each)) for each in planned]


def missed_runs(runs: GateRuns, own: Finding, run_at: datetime, known: Collection[TaskRef]) -> list[Finding]:
    """The owed runs just before a scheduled one, apart from the ``known``: they never ran, or were stopped.

    It takes one request to Airflow if the run before it passed.
    """
    known_ids = {task.run_id for task in known if task[:2] == (runs.dag_id, runs.task_id)}
    own_id, oldest = own.run.task and own.run.task.run_id, None
    for each in _planned_runs(runs, run_at):
        if each.run_id == own_id:
            continue
        if each.is_scheduled and (each.run_id in known_ids or each.task_state == "success"):
            break
        run = _past_run(runs, *each) if each.run_id else None
        if run is None or (run.state and run.state.is_owed):
            oldest = each.slot
        elif each.is_scheduled and (run.state or run.outcome):
            break  # That run reports the runs that were missed before it.
    if oldest is None:
        return []
    window = runs.planned_window(oldest)
    since = min(window.start, oldest.run_at) if window else oldest.run_at
    past = [run for run in past_runs(runs, since, run_at) if run.state and run.run_id != own_id]
    # Another tenant's run of a templated gate lets nothing of this feed through.
    findings = [run.finding(runs, own.feed, own.run.checked_at) for run in past]
    findings = [it for it in findings if own.run.has_fixed_feed or it.feed.source == own.feed.source]
    return [
        Finding(own.feed, replace(owed.run, window=rest, deadline=None, error=None, checked_at=own.run.checked_at))
        for owed in Ledger(own.feed).add([*findings, own]).owed
        if owed.windows and owed.run.task and owed.run.task.run_id not in known_ids
        for rest in [replace(owed.windows[0], end=owed.windows[-1].end)]
    ]


def feed_id_at(runs: GateRuns, instant: datetime) -> str | None:
    """The feed that the gate had last checked by then, in one of its recent planned runs."""
    outcomes = (runs.outcome(it.run_id) for it in islice(_planned_runs(runs, instant), RUNS_PER_REQUEST) if it.run_id)
    return next((it.feed_id for it in outcomes if it and it.feed_id and (it.checked_at or instant) <= instant), None)


def _planned_runs(runs: GateRuns, until: datetime) -> Iterator[_Planned]:
    """What became of each planned run, the latest first. Airflow is asked in batches of growing size."""
    slots, size, missed_in_a_row = runs.slots_until(until), 2, 0
    while missed_in_a_row < _MOST_MISSED_IN_A_ROW and (batch := list(islice(slots, size))):
        for each in _match_runs_to_slots(runs, batch):
            missed_in_a_row = 0 if each.run_id else missed_in_a_row + 1
            yield each
        size = min(4 * size, RUNS_PER_REQUEST)


def _match_runs_to_slots(runs: GateRuns, slots: Sequence[Slot]) -> Iterator[_Planned]:
    """Each slot with its run. Airflow's answer has no dates, so an ambiguous one is asked for again in halves."""
    states = runs.states_at([slot.logical_date for slot in slots])
    if not states:
        yield from (_Planned(slot, None) for slot in slots)
    elif len(slots) == 1 or (len(states) == len(slots) and all(it.startswith("scheduled__") for it in states)):
        # The scheduler's ids are in the order of their dates.
        yield from (_Planned(slot, *run) for slot, run in zip(slots, sorted(states.items())[::-1], strict=False))
    else:
        yield from _match_runs_to_slots(runs, slots[: len(slots) // 2])
        yield from _match_runs_to_slots(runs, slots[len(slots) // 2 :])


def _past_run(runs: GateRuns, slot: Slot | None, run_id: str | None, task_state: str | None) -> PastRun:
    outcome = runs.outcome(run_id) if run_id else None
    state = gate_state(task_state, outcome) if run_id else GateState.NEVER_RAN
    window = outcome.window if outcome else None
    if window is None and state and slot:
        window = runs.planned_window(slot)
        state = state if window or outcome else None
    if state is GateState.NEVER_RAN and not slot:
        state = None
    return PastRun(run_id or f"{_UNMADE_PREFIX}{slot and slot.run_at.isoformat()}", state, window, outcome)
