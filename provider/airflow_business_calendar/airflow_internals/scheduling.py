"""Where Airflow's timetables, deadlines and ``ExternalTaskSensor`` offer no public way to do what is needed."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import datetime
from functools import wraps
from typing import TYPE_CHECKING, Any, cast

import pendulum
from airflow.timetables.base import DagRunInfo, DataInterval, TimeRestriction, Timetable

from airflow_business_calendar.clock import to_utc
from airflow_business_calendar.schedule.next_run import NewDag

if TYPE_CHECKING:
    from airflow.models.dag import DagModel
    from sqlalchemy.orm import Session

AUTOMATED_RUNS = ("scheduled", "backfill")
"""The run types that a timetable plans."""

scheduled_dag: ContextVar[DagModel | None] = ContextVar("scheduled_dag", default=None)
"""The DAG whose next run Airflow is working out. See :func:`patch_next_run_calculation`."""

_ASSET_WRAPPERS = ("AssetOrTimeSchedule", "AssetAndTimeSchedule")
_METHODS_OF_AIRFLOW_3_2 = ("run_info_from_dag_run", "next_dagrun_info_v2")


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
        with _scheduling(row):
            return calculate(row, *arguments, **keywords)

    vars(calculate_for)["keeps_scheduled_dag"] = True
    model.calculate_dagrun_date_fields = calculate_for


@contextmanager
def _scheduling(row: DagModel | None) -> Iterator[None]:
    token = scheduled_dag.set(row)
    try:
        yield
    finally:
        scheduled_dag.reset(token)


def new_dag(row: DagModel) -> NewDag | None:
    """None if the DAG is being stored for the first time."""
    from airflow.models.dag_version import DagVersion
    from sqlalchemy import select

    versions = select(DagVersion.created_at).where(DagVersion.dag_id == row.dag_id)
    deployed_at = _first(row, versions.order_by(DagVersion.version_number))
    awaited = None if row.is_paused else row.next_dagrun
    return NewDag(to_utc(deployed_at), awaited and to_utc(awaited)) if deployed_at else None


def run_id_at(row: DagModel, logical_date: datetime) -> str:
    """The id of the DAG's run with this logical date. It is empty if there is none."""
    from airflow.models.dagrun import DagRun
    from sqlalchemy import select

    run_ids = select(DagRun.run_id).where(DagRun.dag_id == row.dag_id, DagRun.logical_date == logical_date)
    return _first(row, run_ids) or ""


def next_run_time(row: DagModel, last: DataInterval, at: datetime) -> datetime | None:
    """When the DAG would run after ``last`` by the version that it had ``at`` that time, or else by its first."""
    from airflow.models.dag_version import DagVersion
    from airflow.serialization.serialized_objects import LazyDeserializedDAG
    from sqlalchemy import select

    versions = select(DagVersion).where(DagVersion.dag_id == row.dag_id)
    in_force = versions.where(DagVersion.created_at <= at).order_by(DagVersion.version_number.desc())
    version = _first(row, in_force) or _first(row, versions.order_by(DagVersion.version_number))
    with _scheduling(None), suppress(Exception):  # An old timetable's plugin may be gone.
        timetable = LazyDeserializedDAG(data=version.serialized_dag.data).timetable
        any_time = TimeRestriction(None, None, catchup=True)
        if info := timetable.next_dagrun_info(last_automated_data_interval=last, restriction=any_time):
            return to_utc(info.run_after)
    return None


def _first(row: DagModel, statement: Any) -> Any:
    """Asks in the scheduler's own session: a second one would commit in the middle of its transaction."""
    from sqlalchemy.orm import object_session

    return session.scalar(statement.limit(1)) if (session := object_session(row)) else None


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
