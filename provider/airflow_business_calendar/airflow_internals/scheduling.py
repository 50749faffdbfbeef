"""Where Airflow's timetables, deadlines and ``ExternalTaskSensor`` offer no public way to do what is needed."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from contextvars import ContextVar
from datetime import datetime, timedelta, timezone
from functools import cache, wraps
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import pendulum
from airflow.timetables.base import DagRunInfo, Timetable

from airflow_business_calendar.clock import to_utc, zone_name
from airflow_business_calendar.schedule import Schedule
from airflow_business_calendar.schedule.last_run import (
    FARTHEST_MOVE_OF_A_TIME,
    MOST_RUNS_RECALLED,
    LastRun,
    RunRecord,
    cron_schedule,
)
from airflow_business_calendar.schedule.next_run import NewDag
from airflow_business_calendar.stored.timetable import business_date_in

if TYPE_CHECKING:
    from airflow.models.dag import DagModel
    from sqlalchemy.orm import Session

AUTOMATED_RUNS = ("scheduled", "backfill")
"""The run types that a timetable plans."""

scheduled_dag: ContextVar[DagModel | None] = ContextVar("scheduled_dag", default=None)
"""The DAG whose next run Airflow is working out. See :func:`patch_next_run_calculation`."""

_ASSET_WRAPPERS = ("AssetOrTimeSchedule", "AssetAndTimeSchedule")
_CRON_TIMETABLES = ("CronTriggerTimetable", "MultipleCronTriggerTimetable", "CronDataIntervalTimetable")
_METHODS_OF_AIRFLOW_3_2 = ("run_info_from_dag_run", "next_dagrun_info_v2")
_MOST_VERSIONS_KEPT = 2 * (MOST_RUNS_RECALLED + 1)

_schedules: dict[str, dict[str, Schedule | None]] = {}
"""For each DAG, those of the versions that were read last, by hash. A stored DAG can be megabytes."""


def patch_asset_wrappers(timetable_class: type) -> None:
    """Make Airflow's asset wrappers forward the methods of Airflow 3.2 to a ``timetable_class``, and to no other.

    They forward only the older methods, and offer no hook. Without the newer ones, a manual run on a coming run's
    logical date makes the scheduler skip runs, or circle over the same dates for ever.
    """
    module = sys.modules.get("airflow.timetables.assets")  # If it is not loaded, nothing is being wrapped.
    for wrapper in filter(None, (getattr(module, name, None) for name in _ASSET_WRAPPERS)):
        for method in _METHODS_OF_AIRFLOW_3_2:
            if method not in vars(wrapper) and hasattr(wrapper, method):
                setattr(wrapper, method, _forwarding(getattr(wrapper, method), timetable_class))


def _forwarding(inherited: Any, timetable_class: type) -> Any:
    def forward(wrapper: Any, **arguments: Any) -> Any:
        if isinstance(wrapper.timetable, timetable_class):
            return getattr(wrapper.timetable, inherited.__name__)(**arguments)
        return inherited(wrapper, **arguments)

    return forward


def core_timetable(timetable: Any) -> Timetable:
    """The scheduler's form of a DAG's timetable. From Airflow 3.2, a DAG file holds only a description of it."""
    if not hasattr(timetable, "next_dagrun_info"):
        from airflow.serialization.encoders import coerce_to_core_timetable

        timetable = coerce_to_core_timetable(timetable)
    return cast("Timetable", timetable)


def run_info(start: datetime, end: datetime, run_at: datetime) -> DagRunInfo:
    """A run in Airflow's form, whose own constructor takes other arguments from one release to the next."""
    if start == end == run_at:
        return DagRunInfo.exact(to_pendulum(run_at))
    return DagRunInfo.interval(to_pendulum(start), to_pendulum(end))._replace(run_after=to_pendulum(run_at))


def patch_next_run_calculation() -> None:
    """Keep the DAG's row in ``scheduled_dag`` while Airflow works out its next run. Nothing else changes.

    A timetable is told neither which DAG it serves, nor whether that is paused, nor what schedule it had before.
    """
    model = getattr(sys.modules.get("airflow.models.dag"), "DagModel", None)  # If it is not loaded, nothing schedules.
    calculate = getattr(model, "calculate_dagrun_date_fields", None)
    if model is None or calculate is None or hasattr(calculate, "keeps_scheduled_dag"):
        return

    @wraps(calculate)
    def calculate_for(row: DagModel, *arguments: Any, **keywords: Any) -> Any:
        token = scheduled_dag.set(row)
        try:
            return calculate(row, *arguments, **keywords)
        finally:
            scheduled_dag.reset(token)

    vars(calculate_for)["keeps_scheduled_dag"] = True
    model.calculate_dagrun_date_fields = calculate_for


def new_dag(row: DagModel) -> NewDag | None:
    """None if the DAG is being stored for the first time."""
    from airflow.models.dag_version import DagVersion
    from sqlalchemy import select

    versions = select(DagVersion.created_at).where(DagVersion.dag_id == row.dag_id)
    awaited = None if row.is_paused else row.next_dagrun
    for (deployed_at,) in _rows(row, versions.order_by(DagVersion.version_number).limit(1)):
        return NewDag(to_utc(deployed_at), awaited and to_utc(awaited))
    return None


def run_record(row: DagModel, logical_date: datetime) -> RunRecord | None:
    """What the database knows of the DAG's run with this logical date, if there is one. It takes one query."""
    for run in _rows(row, _queries().run, at=logical_date, since=logical_date - FARTHEST_MOVE_OF_A_TIME):
        record = _record(row, run)
        return record._replace(made_until=record.business_date and business_date_in(run.made_until or ""))
    return None


def _record(row: DagModel, run: Any) -> RunRecord:
    def logical_dates_from(instant: datetime) -> set[datetime]:
        return {to_utc(each) for (each,) in _rows(row, _queries().logical_dates, since=instant)}

    def runs_before(since: datetime) -> Iterator[LastRun]:
        for each in _rows(row, _queries().runs_before, at=run.logical_date, since=since):
            times = (each.logical_date, each.data_interval_end or each.logical_date, each.run_after)
            yield LastRun._make([*map(to_utc, times), _record(row, each)])

    schedules = (_stored_schedule(row, each) for each in dict.fromkeys([run.on_record, run.in_force]) if each)
    return RunRecord(business_date_in(run.run_id), list(filter(None, schedules)), logical_dates_from, None, runs_before)


class _Queries(NamedTuple):
    run: Any
    runs_before: Any
    logical_dates: Any


@cache
def _queries() -> _Queries:
    """Built once, since that takes several times as long as running them."""
    from airflow.models.dag_version import DagVersion
    from airflow.models.dagrun import DagRun
    from airflow.models.serialized_dag import SerializedDagModel
    from sqlalchemy import bindparam, func, select
    from sqlalchemy.orm import aliased

    at, since = (bindparam(name, type_=DagRun.logical_date.type) for name in ("at", "since"))
    dag_id: Any = bindparam("dag_id")
    hashes = select(SerializedDagModel.dag_hash).join(DagVersion).where(DagVersion.dag_id == dag_id).limit(1)
    # The version on record with the run, which a clear can change, and the one that the DAG had when the run was due.
    on_record = hashes.where(DagVersion.id == DagRun.created_dag_version_id)
    in_force = hashes.where(DagVersion.created_at <= DagRun.run_after).order_by(DagVersion.version_number.desc())
    runs = select(
        *(DagRun.run_id, DagRun.logical_date, DagRun.data_interval_end, DagRun.run_after),
        on_record.scalar_subquery().label("on_record"),
        in_force.scalar_subquery().label("in_force"),
    ).where(DagRun.dag_id == dag_id)
    other = aliased(DagRun)
    made_until = select(func.max(other.run_id)).where(  # An id starts with its business date.
        other.dag_id == dag_id,
        other.run_type == "scheduled",
        other.id > DagRun.id,
        other.logical_date.between(since, at),
    )
    earlier = runs.where(DagRun.run_type == "scheduled", DagRun.logical_date >= since, DagRun.logical_date < at)
    return _Queries(
        run=runs.add_columns(made_until.scalar_subquery().label("made_until")).where(DagRun.logical_date == at),
        runs_before=earlier.order_by(DagRun.logical_date.desc()).limit(MOST_RUNS_RECALLED),
        logical_dates=select(DagRun.logical_date).where(DagRun.dag_id == dag_id, DagRun.logical_date >= since),
    )


def _stored_schedule(row: DagModel, dag_hash: str) -> Schedule | None:
    from airflow.models.serialized_dag import SerializedDagModel
    from sqlalchemy import select

    known = _schedules.setdefault(row.dag_id, {})
    if dag_hash not in known:
        if len(known) >= _MOST_VERSIONS_KEPT:
            del known[next(iter(known))]
        rows = _rows(row, select(SerializedDagModel).filter_by(dag_id=row.dag_id, dag_hash=dag_hash).limit(1))
        known[dag_hash] = None
        with suppress(Exception):  # Its calendar may be gone. That must not stop the DAG.
            known[dag_hash] = schedule_in(rows[0][0].data["dag"]["timetable"])
    return known[dag_hash]


def schedule_in(stored: dict[str, Any]) -> Schedule | None:
    """The schedule of a stored timetable, if that is ours or cron."""
    name, fields = stored["__type"].rpartition(".")[2], stored["__var"]
    if name in _ASSET_WRAPPERS:
        return schedule_in(fields["timetable"])
    if name == "CalendarTimetable":
        return Schedule.from_payload(fields)
    return cron_schedule(crons_in(fields), zone_in(fields) or "UTC") if name in _CRON_TIMETABLES else None


def crons_in(stored: dict[str, Any]) -> tuple[str, ...]:
    """The expressions that one of Airflow's timetables stores."""
    return tuple(stored.get("expressions") or filter(None, [stored.get("expression")]))


def zone_in(stored: dict[str, Any]) -> str | None:
    """The zone of one of Airflow's timetables, which stores a name, or a fixed offset in seconds."""
    zone = stored.get("timezone")
    return zone_name(timezone(timedelta(seconds=zone))) if isinstance(zone, int) else zone


def _rows(row: DagModel, statement: Any, **values: Any) -> Sequence[Any]:
    """Asks in the scheduler's own session: a second one would commit in the middle of its transaction."""
    from sqlalchemy.orm import object_session

    return (
        session.execute(statement, {"dag_id": row.dag_id, **values}).all() if (session := object_session(row)) else []
    )


def to_pendulum(at: datetime) -> pendulum.DateTime:
    """A UTC instant in Airflow's type. ``pendulum.instance`` would take as long as finding the next run does."""
    return pendulum.DateTime(at.year, at.month, at.day, at.hour, at.minute, at.second, at.microsecond, pendulum.UTC)


def stored_run(session: Session, dag_id: str, run_id: str) -> tuple[Any, Any]:
    """A DAG and its run, from the database. Before Airflow 3.4, a deadline reference is given only their ids."""
    from airflow.models.dagrun import DagRun
    from airflow.models.serialized_dag import SerializedDagModel
    from sqlalchemy import select

    dag_run = session.scalars(select(DagRun).where(DagRun.dag_id == dag_id, DagRun.run_id == run_id)).one()
    return dag_run.dag or SerializedDagModel.get_dag(dag_id, session=session), dag_run


def wait_for_nothing(sensor: Any) -> None:
    """Make a running ``ExternalTaskSensor`` succeed on an empty list of logical dates.

    It waits until it counts as many runs as it has dates, but Airflow takes no dates to mean every run of the DAG. So
    it is pointed at a DAG that has none. Skipping the sensor would skip the tasks after it too.
    """
    sensor.external_dag_id = "business_calendar.no_upstream_run"
    sensor.external_task_ids = sensor.external_task_group_id = None
