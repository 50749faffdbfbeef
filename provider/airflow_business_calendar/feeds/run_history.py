"""A gate's past runs, with the planned ones that never ran, as far as a task can ask Airflow about them."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from itertools import islice, zip_longest
from typing import NamedTuple, Protocol, TypeVar

from airflow_business_calendar.clock import DAY, Window
from airflow_business_calendar.feeds.ledger import FeedRef, Finding, GateRun, GateState, Ledger, TaskRef, gate_state
from airflow_business_calendar.feeds.report import CheckOutcome

RECOVERY_PREFIX = "recovery__"
RUNS_PER_REQUEST = 50
MOST_MISSED_IN_A_ROW = 2000
"""A search for earlier runs gives up after so many planned ones in a row that were not made."""

_DATED_ID = re.compile(r"(?:scheduled|manual|backfill|asset_triggered|recovery)__(\d{4}-\d\d-\d\d)")
# How far a run's window usually reaches beyond the date in its id.
_MARGIN = timedelta(days=7)

T = TypeVar("T")


def is_gate(task: object) -> bool:
    """Whether a task, mapped or not, is a gate. One that Airflow has stored has no class, and never is."""
    return getattr(getattr(task, "operator_class", None), "holds_back", False) is True


class Slot(NamedTuple):
    """A run that the timetable plans."""

    run_at: datetime
    logical_date: datetime
    interval_end: datetime
    follows: Slot | None = None
    """Under a ``timedelta`` that has drifted: the run before it, which has already checked a part of its window."""


class GateRuns(Protocol):
    """What Airflow knows of one gate that is not mapped. A state is that of its task in a run."""

    dag_id: str
    task_id: str

    def slots_until(self, instant: datetime) -> Iterator[Slot]:
        """The planned runs up to ``instant``, the latest first."""

    def scheduled_before(self, logical_date: datetime) -> Iterator[datetime]:
        """The logical dates of the scheduled runs before this one, the latest first."""

    def planned_window(self, slot: Slot) -> Window | None:
        """What the gate checks in a planned run. None if its feed delivers nothing then."""

    def states_at(self, logical_dates: Sequence[datetime]) -> Mapping[str, str | None]:
        """The states by run id, in those runs that exist."""

    def other_states(self) -> Mapping[str, str | None]:
        """The states by run id, in at least every recent run that was not planned."""

    def outcome(self, run_id: str) -> CheckOutcome | None:
        """The latest report or failed check that the gate left in XCom."""


@dataclass
class PastRun:
    """A gate in one run. What only its report can say is asked for when it is first needed."""

    gate: GateRuns
    slot: Slot | None
    """None for a run that was not planned."""
    run_id: str
    task_state: str | None

    @property
    def was_made(self) -> bool:
        return not self.run_id.startswith("planned__")

    @property
    def is_scheduled(self) -> bool:
        return self.run_id.startswith("scheduled__")

    @cached_property
    def outcome(self) -> CheckOutcome | None:
        return self.gate.outcome(self.run_id) if self.was_made else None

    @cached_property
    def window(self) -> Window | None:
        if self.outcome and self.outcome.window:
            return self.outcome.window
        return self.gate.planned_window(self.slot) if self.slot and gate_state(self.task_state, self.outcome) else None

    @property
    def state(self) -> GateState | None:
        """None if the run had nothing to load."""
        state = gate_state(self.task_state, self.outcome)
        has_load = (self.window or self.outcome) if self.slot else state is not GateState.NEVER_RAN
        return state if has_load else None

    @property
    def is_owed(self) -> bool:
        return self.state is not None and self.state.is_owed

    def finding(self, feed: FeedRef, now: datetime) -> Finding:
        """This run as a finding for the ledger. ``feed`` and ``now`` are for a run that left no outcome."""
        task = TaskRef(self.gate.dag_id, self.gate.task_id, self.run_id)
        if self.outcome:
            return Finding.of(self.outcome, task, self.state, now=now)
        state = self.state or GateState.PASSED
        return Finding(feed, GateRun(task=task, window=self.window, state=state, checked_at=now, feed_id=feed.id))


def planned_runs(runs: GateRuns, since: datetime, until: datetime, *, with_overdue: bool) -> list[tuple[Slot, PastRun]]:
    """What has become of each run that was planned from ``since`` on, and after the gate's first scheduled one.

    :param with_overdue: Also those after the last scheduled run. The scheduler may yet make them.
    """
    found: list[tuple[Slot, PastRun]] = []
    missed: list[tuple[Slot, PastRun]] = []
    counts_as_missed = with_overdue
    for slot, run in _latest_first(runs, until):
        if run.is_scheduled:
            found, missed, counts_as_missed = found + missed, [], True
        if slot.run_at < since and not missed:
            break
        if slot.run_at >= since and (run.was_made or counts_as_missed):
            (found if run.was_made else missed).append((slot, run))
    return found


def past_runs(runs: GateRuns, since: datetime, until: datetime) -> list[PastRun]:
    """Every run that may have checked the time from ``since`` on, and those that never ran, in no order."""
    found = {run.run_id: run for _, run in planned_runs(runs, since - DAY, until, with_overdue=False)}
    for run_id, task_state in runs.other_states().items():
        dated = _DATED_ID.match(run_id)
        if not (dated and dated[1] < str((since - _MARGIN).date())):
            found.setdefault(run_id, PastRun(runs, None, run_id, task_state))
    return list(found.values())


def missed_runs(
    runs: GateRuns, own: Finding, run_at: datetime, known: Collection[TaskRef], was_unheard: Callable[[PastRun], bool]
) -> list[Finding]:
    """The owed runs just before a scheduled one, apart from the ``known``: they never ran, or were stopped.

    The search ends at a run whose own alerts covered the earlier ones, unless ``was_unheard`` says those were lost.
    """
    known_ids = {task.run_id for task in known if task[:2] == (runs.dag_id, runs.task_id)}
    own_id, oldest = own.run.task and own.run.task.run_id, None
    for slot, run in _latest_first(runs, run_at):
        if run.run_id == own_id:
            continue
        is_known = run.run_id in known_ids or run.task_state == "success"
        has_reported = run.is_scheduled and (is_known or (not run.is_owed and (run.state or run.outcome)))
        if has_reported and not was_unheard(run):
            break
        if not run.was_made or run.is_owed:
            oldest = slot
    if oldest is None:
        return []
    window = runs.planned_window(oldest)
    since = min(window.start, oldest.run_at) if window else oldest.run_at
    past = [run for run in past_runs(runs, since, run_at) if run.state and run.run_id != own_id]
    # Another tenant's run of a templated gate lets nothing of this feed through.
    findings = [run.finding(own.feed, own.run.checked_at) for run in past]
    findings = [it for it in findings if own.run.has_fixed_feed or it.feed.source == own.feed.source]
    return [
        Finding(own.feed, replace(owed.run, window=rest, deadline=None, error=None, checked_at=own.run.checked_at))
        for owed in Ledger(own.feed).add([*findings, own]).owed
        if owed.windows and owed.run.task and owed.run.task.run_id not in known_ids
        for rest in [replace(owed.windows[0], end=owed.windows[-1].end)]
    ]


def feed_id_at(runs: GateRuns, instant: datetime) -> str | None:
    """The feed that the gate had last checked by then, in one of its recent planned runs."""
    outcomes = (run.outcome for _, run in islice(_latest_first(runs, instant), RUNS_PER_REQUEST))
    return next((it.feed_id for it in outcomes if it and it.feed_id and (it.checked_at or instant) <= instant), None)


def made_runs(
    slots: Iterable[Slot],
    ask: Callable[[list[datetime]], Sequence[T] | None],
    scheduled_before: Callable[[datetime], Iterator[datetime]],
) -> Iterator[tuple[Slot, T | None]]:
    """Each slot with its run, or None. Airflow is asked in batches of growing size, and only as far as is needed.

    A slot is left out if its run was made before an edit moved it, as when payday is closed after it has run.

    :param ask: Gives the runs on some logical dates, in their order, or None if it cannot tell that order.
    """

    def matched(batch: Sequence[Slot]) -> Iterator[tuple[Slot, T | None]]:
        found = ask([slot.logical_date for slot in batch])
        if found is not None and len(found) in (0, len(batch)):
            yield from zip_longest(batch, found)
        else:  # Airflow's answers have no dates, so it is asked again in halves.
            yield from matched(batch[: len(batch) // 2])
            yield from matched(batch[len(batch) // 2 :])

    def was_moved(slot: Slot, before: Slot) -> bool:
        """Whether exactly one scheduled run lies between the two. A daily DAG's is on a day that was closed since."""
        if DAY <= slot.run_at - before.run_at < 7 * DAY:
            return False
        return list(islice(scheduled_before(slot.logical_date), 2))[1:] == [before.logical_date]

    slots, size = iter(slots), 2
    missed: list[Slot] = []  # in a row. The last of them waits for the slot before it.
    while len(missed) < MOST_MISSED_IN_A_ROW and (batch := list(islice(slots, size))):
        for slot, run in matched(batch):
            if missed and not (run and was_moved(missed[-1], slot)):
                yield missed[-1], None
            if run:
                missed.clear()
                yield slot, run
            else:
                missed.append(slot)
        size = min(4 * size, RUNS_PER_REQUEST)
    yield from ((slot, None) for slot in missed[-1:])


def _latest_first(runs: GateRuns, until: datetime) -> Iterator[tuple[Slot, PastRun]]:
    def ask(dates: list[datetime]) -> list[tuple[str, str | None]] | None:
        states = sorted(runs.states_at(dates).items(), reverse=True)
        # The scheduler's ids are in the order of their dates.
        is_in_order = len(dates) == 1 or all(run_id.startswith("scheduled__") for run_id, _ in states)
        return states[: len(dates)] if is_in_order else None

    for slot, made in made_runs(runs.slots_until(until), ask, runs.scheduled_before):
        # A run that was not made is like one that never reached its gate.
        yield slot, PastRun(runs, slot, *made or (f"planned__{slot.run_at.isoformat()}", "upstream_failed"))
