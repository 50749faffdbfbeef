"""The Airflow side of ``feeds.run_history``: how a task looks up a gate's other runs, and what it records for that."""

from __future__ import annotations

import json
import logging
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, cached_property, partial
from itertools import takewhile
from types import SimpleNamespace
from typing import Any

import pendulum
from airflow.timetables.base import TimeRestriction
from airflow.timetables.interval import DeltaDataIntervalTimetable
from airflow.timetables.trigger import DeltaTriggerTimetable

from airflow_business_calendar.airflow_internals.scheduling import core_timetable
from airflow_business_calendar.airflow_internals.supervisor import AirflowVariables, runs_before
from airflow_business_calendar.alerts.shared_record import SharedRecord
from airflow_business_calendar.clock import DAY, TICK, Window, to_utc
from airflow_business_calendar.feeds import spec_of
from airflow_business_calendar.feeds.ledger import Finding, TaskRef, without
from airflow_business_calendar.feeds.report import CheckOutcome, outcome_from_json
from airflow_business_calendar.feeds.run_history import (
    MOST_MISSED_IN_A_ROW,
    RUNS_PER_REQUEST,
    PastRun,
    Slot,
    feed_id_at,
    missed_runs,
)
from airflow_business_calendar.notifications.base import with_gate_settings
from airflow_business_calendar.operators.partition_check import BasePartitionOperator
from airflow_business_calendar.safe_text import safe_text
from airflow_business_calendar.stored.codec import Format
from airflow_business_calendar.stored.incidents import digest
from airflow_business_calendar.stored.report import WAITING_XCOM_KEY, XCOM_KEY
from airflow_business_calendar.timetables.run_facts import LOOKBACKS, delta_of

_CONF_XCOM_KEY = "completeness_conf"
_UNHEARD_XCOM_KEY = "completeness_unheard"
_CONF_NOT_INHERITED = ("data_day", "data_window", "business_date", "accept_missing", "recover")
# Airflow's client gives up on a DAG's whole history at about 35,000 runs. Recording starts well before listing ends.
_MOST_RUNS_LISTED, _RUNS_RECORDED_FROM, _MOST_RUNS_RECORDED = 5000, 2500, 2000

RUN_IDS = Format("record of a gate's unplanned runs")
PROMISE = Format("promise of recovery")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunIds:
    """The latest unplanned runs of a DAG with too many to list. Recovery starts the record, and gates add to it."""

    run_ids: tuple[str, ...] = ()
    is_started: bool = False
    """Keeps a record with no runs from being deleted as empty, since gates add only to one that exists."""


@dataclass(frozen=True)
class RecoveryPromise:
    """Each run of recovery renews it, so it lapses when that stops, or the monitor no longer names the DAG."""

    days: int
    expires_at: datetime


class AirflowGateRuns:
    """The runs of a gate whose templates are not rendered. ``context`` is that of the task that asks."""

    def __init__(self, gate: Any, context: Any, map_index: int = -1) -> None:
        self.gate, self.dag_id, self.task_id, self.map_index = gate, gate.dag_id, gate.task_id, map_index
        params = {**gate.dag.params.dump(), **gate.params.dump()}
        self.context: Any = {**context, "dag": gate.dag, "task": gate, "params": params}
        self._ti, self._gate_id = context["ti"], (gate.dag_id, gate.task_id, map_index)
        self.outcome = cache(self._read_outcome)

    def slots_until(self, instant: datetime) -> Iterator[Slot]:
        return slots_until(self.gate.dag, instant)

    def scheduled_before(self, logical_date: datetime) -> Iterator[datetime]:
        return scheduled_before(self.dag_id, logical_date)

    def planned_window(self, slot: Slot) -> Window | None:
        window = self.gate.planned_window(self.context_with(**scheduled_run(slot)))
        if slot.follows and (earlier := self.planned_window(slot.follows)):
            window = next(iter(without(window, [earlier])), None)
        return window if window and spec_of(self.gate.feed).partitions(window) else None

    def states_at(self, logical_dates: Sequence[datetime]) -> dict[str, str | None]:
        return _states(self._ti, self._gate_id, logical_dates=list(logical_dates))

    def other_states(self) -> dict[str, str | None]:
        if self._run_count <= _MOST_RUNS_LISTED:
            return _states(self._ti, self._gate_id)
        record = _record_of(self.gate)
        run_ids = record.read().run_ids
        if record.is_detached:
            raise RuntimeError(
                f"the runs of {self.dag_id} that were started by hand are unknown, as a Variable failed."
            )
        return self.states_of(run_ids)

    def states_of(self, run_ids: Sequence[str]) -> dict[str, str | None]:
        return _states_by_id(self._ti, self._gate_id, run_ids)

    def conf(self, run_id: str) -> dict[str, Any]:
        return dict(self._pull(run_id, _CONF_XCOM_KEY) or {})

    def context_with(self, **changes: Any) -> Any:
        """The gate's context in another run."""
        params = {**self.context["params"], **changes["dag_run"].conf}
        return {**self.context, "params": params, "triggering_asset_events": {}, **changes}

    def record_run_ids(self, run_ids: Collection[str]) -> None:
        """Keep a record of unplanned runs from now on, with these, if the DAG will soon have too many to list."""
        if self._run_count > _RUNS_RECORDED_FROM:
            _record_of(self.gate).update(lambda record: _with_run_ids(record, run_ids))

    @cached_property
    def _run_count(self) -> int:
        return int(self._ti.get_dr_count(dag_id=self.dag_id))

    def _read_outcome(self, run_id: str) -> CheckOutcome | None:
        stored = self._pull(run_id, XCOM_KEY) or self._pull(run_id, WAITING_XCOM_KEY)
        try:
            return outcome_from_json(stored) if stored else None
        except (ValueError, TypeError) as error:
            log.warning("The report of %s cannot be read, so it goes by its planned window: %s", run_id, error)
            return None

    def _pull(self, run_id: str, key: str) -> Any:
        instance = {"map_indexes": self.map_index} if self.map_index >= 0 else {}
        return self._ti.xcom_pull(dag_id=self.dag_id, task_ids=self.task_id, run_id=run_id, key=key, **instance)


class GateLookups:
    """What a running gate looks up for its notifiers. Each answer is fetched once, however many they are."""

    def __init__(self, gate: BasePartitionOperator, context: Any) -> None:
        self._gate, self._context = gate, context
        self.check = cache(partial(gate.check, context))

    def task_states(self, tasks: Collection[TaskRef]) -> dict[TaskRef, str | None]:
        run_ids = defaultdict(list)
        for task in tasks:
            run_ids[task.gate].append(task.run_id)
        return {
            TaskRef(dag_id, task_id, run_id, index): state
            for (dag_id, task_id, index), ids in run_ids.items()
            for run_id, state in _states_by_id(self._context["ti"], (dag_id, task_id, index), ids).items()
        }

    def missed_runs(self, own: Finding, known: Collection[TaskRef]) -> list[Finding]:
        dag_run = self._context.get("dag_run")
        if getattr(dag_run, "run_type", None) != "scheduled" or not own.run.task or own.run.task.map_index >= 0:
            return []
        found = missed_runs(self._runs, own, to_utc(dag_run.run_after), known, self._was_unheard)
        return [with_gate_settings(finding, self._gate) for finding in found]

    def leave_to_next_run(self) -> None:
        self._context["ti"].xcom_push(_UNHEARD_XCOM_KEY, True)

    def _was_unheard(self, run: PastRun) -> bool:
        """Whether its alerts were lost, or it has not got as far as its notifiers."""
        pull = partial(self._context["ti"].xcom_pull, task_ids=self._gate.task_id, run_id=run.run_id)
        return bool(pull(key=_UNHEARD_XCOM_KEY)) or not (run.task_state == "success" or pull(key=XCOM_KEY))

    def feed_id_at(self, instant: datetime) -> str | None:
        return feed_id_at(self._runs, instant)

    @cached_property
    def _runs(self) -> AirflowGateRuns:
        return AirflowGateRuns(self._context["dag"].get_task(self._gate.task_id), self._context)


def scheduled_before(dag_id: str, logical_date: datetime) -> Iterator[datetime]:
    """The logical dates of a DAG's scheduled runs before this one, the latest first."""
    return (to_utc(run.logical_date) for run in runs_before(dag_id, logical_date) if run.run_type == "scheduled")


def slots_until(dag: Any, instant: datetime) -> Iterator[Slot]:
    """The runs that a DAG's timetable plans up to ``instant``, the latest first."""
    timetable = getattr(dag.timetable, "timetable", dag.timetable)
    if not timetable.can_be_scheduled or getattr(timetable, "partitioned", False):
        return
    timetable, given = core_timetable(timetable), None
    if isinstance(timetable, DeltaTriggerTimetable | DeltaDataIntervalTimetable):
        yield from _counted_slots(dag, instant, delta_of(timetable))
        return
    for earliest in (pendulum.instance(instant - lookback - TICK) for lookback in LOOKBACKS[:-2]):
        restriction = TimeRestriction(max(earliest, dag.start_date or earliest), dag.end_date, catchup=True)
        slots: list[Slot] = []
        last = None
        while info := timetable.next_dagrun_info(last_automated_data_interval=last, restriction=restriction):
            last, run_at = info.data_interval, to_utc(info.run_after)
            if last is None or last.start == earliest:
                return  # One that starts wherever it is asked to, as "@once" does, has no times of its own.
            if run_at > instant or (given and run_at >= given):
                break
            slots.append(Slot(run_at, to_utc(last.start), to_utc(last.end)))
        yield from reversed(slots)
        given = slots[0].run_at if slots else given
        if dag.start_date and earliest <= dag.start_date:
            return


def _counted_slots(dag: Any, instant: datetime, delta: Any) -> Iterator[Slot]:
    """A ``timedelta`` counts anew after each delay. These are its runs, and those that fit between and after."""
    later: Slot | None = None
    end = min(instant, dag.end_date or instant)
    for run in runs_before(dag.dag_id, instant + TICK):
        if run.run_type != "scheduled" or run.run_after > instant:
            continue
        made = Slot(to_utc(run.run_after), to_utc(run.logical_date), to_utc(run.data_interval_end))
        if later is None:
            following = (_moved(made, delta * number) for number in range(1, MOST_MISSED_IN_A_ROW))
            yield from reversed(list(takewhile(lambda slot: slot.run_at <= end, following)))
        while later and later.run_at - delta > made.run_at:
            later = _moved(later, -delta)
            yield later._replace(follows=made) if later.run_at - delta < made.run_at else later
        yield made
        later = made


def scheduled_run(slot: Slot) -> dict[str, Any]:
    """The dates of a scheduled run's context. Variables, connections and XComs would need a database."""
    start, end, run_after = map(pendulum.instance, (slot.logical_date, slot.interval_end, slot.run_at))
    dates = {"logical_date": start, "data_interval_start": start, "data_interval_end": end}
    run = SimpleNamespace(**dates, run_after=run_after, run_type="scheduled", run_id="scheduled", conf={})
    stamps = {"ds": start.to_date_string(), "ds_nodash": f"{start:%Y%m%d}", "ts": start.isoformat()}
    return {"dag_run": run, **dates, **stamps}


def record_unplanned_run(gate: BasePartitionOperator, context: Any) -> None:
    """Record the conf and the id of a run that was not planned, since recovery cannot get them from Airflow."""
    dag_run = context.get("dag_run")
    if not hasattr(dag_run, "run_type") or (dag_run.run_type == "scheduled" and not _needs_recording(gate, context)):
        return
    if conf := {key: value for key, value in (dag_run.conf or {}).items() if key not in _CONF_NOT_INHERITED}:
        context["ti"].xcom_push(_CONF_XCOM_KEY, conf)
    if AirflowVariables().get(_key_of(gate)):
        _record_of(gate).update(lambda record: _with_run_ids(record, [dag_run.run_id]))


def _needs_recording(gate: BasePartitionOperator, context: Any) -> bool:
    """Whether the gate has recovery, and its timetable cannot say when this scheduled run was planned."""
    if not getattr(gate, "recovery_days", None):
        return False
    return not any(AirflowGateRuns(gate, context).slots_until(to_utc(context["dag_run"].run_after)))


def promise_recovery(gate: BasePartitionOperator, days: int, now: datetime) -> None:
    """Let a gate know that it is recovered, so that its messages do not advise a clear."""
    AirflowVariables().set(f"{_key_of(gate)}-recovered", json.dumps(PROMISE.dump(RecoveryPromise(days, now + DAY))))


def promised_recovery_days(gate: BasePartitionOperator) -> int | None:
    try:
        stored = AirflowVariables().get(f"{_key_of(gate)}-recovered")
        promise = PROMISE.load(json.loads(stored), RecoveryPromise) if stored else None
    except Exception as error:
        log.warning("Could not read whether this gate is recovered: %s", safe_text(repr(error)))
        return None
    return promise.days if promise and datetime.now(UTC) < promise.expires_at else None


def _moved(slot: Slot, delta: Any) -> Slot:
    return Slot(slot.run_at + delta, slot.logical_date + delta, slot.interval_end + delta)


def _states_by_id(ti: Any, gate_id: tuple[str, str, int], run_ids: Sequence[str]) -> dict[str, str | None]:
    batches = (list(run_ids[at : at + RUNS_PER_REQUEST]) for at in range(0, len(run_ids), RUNS_PER_REQUEST))
    return {run_id: state for some in batches for run_id, state in _states(ti, gate_id, run_ids=some).items()}


def _states(ti: Any, gate_id: tuple[str, str, int], **which_runs: Any) -> dict[str, str | None]:
    """One task instance's state by run id. A mapped task has its plain id until it is expanded."""
    dag_id, task_id, map_index = gate_id
    states = ti.get_task_states(dag_id=dag_id, task_ids=[task_id], **which_runs)
    names = (task_id, f"{task_id}_{map_index}")
    return {run_id: of_run[name] for run_id, of_run in states.items() for name in names if name in of_run}


def _key_of(gate: BasePartitionOperator) -> str:
    return f"business-calendar-runs-{digest(gate.dag_id, gate.task_id)}"


def _record_of(gate: BasePartitionOperator) -> SharedRecord[RunIds]:
    return SharedRecord(AirflowVariables(), _key_of(gate), RUN_IDS, RunIds())


def _with_run_ids(record: RunIds, run_ids: Collection[str]) -> RunIds:
    return RunIds(tuple(dict.fromkeys([*record.run_ids, *run_ids]))[-_MOST_RUNS_RECORDED:], is_started=True)
