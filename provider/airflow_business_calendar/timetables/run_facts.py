"""Reads from a task's context what the resolver needs to know about the run."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

import pendulum
from airflow.timetables.base import TimeRestriction

from airflow_business_calendar.clock import to_utc
from airflow_business_calendar.schedule.run_id import business_date_in
from airflow_business_calendar.schedule.which_day import RunFacts

if TYPE_CHECKING:
    from datetime import datetime

    from airflow.timetables.base import DataInterval, Timetable

    from airflow_business_calendar.schedule.intervals import Interval


def run_in(context: Any) -> RunFacts:
    dag_run = context.get("dag_run")
    if dag_run is None:
        raise ValueError("this context has no dag_run to take a date from. Call this in a task or in a template.")
    logical_date = dag_run.logical_date and to_utc(dag_run.logical_date)
    interval = _interval(dag_run.data_interval_start, dag_run.data_interval_end)
    return RunFacts(
        run_after=to_utc(dag_run.run_after),
        logical_date=logical_date,
        # `airflow dags trigger --logical-date` stores an interval that has nothing to do with that date.
        interval=interval if interval and interval[0] == logical_date else None,
        conf=dag_run.conf or {},
        automated=dag_run.run_type in ("scheduled", "backfill"),
        scheduled_for=business_date_in(dag_run.run_id) if dag_run.run_type == "scheduled" else None,
    )


def with_inferred_interval(run: RunFacts, timetable: Any) -> RunFacts:
    """Under another timetable: the interval that holds a manual run's logical date, or else the latest one due."""
    if run.interval or run.automated or not timetable.can_be_scheduled:
        return run
    timetable = core_timetable(getattr(timetable, "timetable", timetable))
    instant = pendulum.instance(run.instant)
    if run.logical_date is None:
        return replace(run, interval=_interval(*timetable.infer_manual_data_interval(run_after=instant)))

    first = _first_interval(timetable, instant)
    if first is None:
        return run
    # A trigger timetable bounds the interval's end, not its start, and its intervals can overlap.
    starting_here = _first_interval(timetable, instant + (first.end - first.start))
    for candidate in (starting_here, first, timetable.infer_manual_data_interval(run_after=first.start)):
        if candidate and candidate.start <= instant < candidate.end:
            return replace(run, interval=_interval(*candidate))
    return run


def _first_interval(timetable: Timetable, earliest: pendulum.DateTime) -> DataInterval | None:
    restriction = TimeRestriction(earliest=earliest, latest=None, catchup=True)
    info = timetable.next_dagrun_info(last_automated_data_interval=None, restriction=restriction)
    return info and info.data_interval


def core_timetable(timetable: Any) -> Timetable:
    """The scheduler's form of a DAG's timetable. From Airflow 3.2, a DAG file holds only a description of it."""
    if not hasattr(timetable, "next_dagrun_info"):
        from airflow.serialization.encoders import coerce_to_core_timetable

        timetable = coerce_to_core_timetable(timetable)
    return cast("Timetable", timetable)


def _interval(start: datetime | None, end: datetime | None) -> Interval | None:
    return (to_utc(start), to_utc(end)) if start and end and start < end else None
