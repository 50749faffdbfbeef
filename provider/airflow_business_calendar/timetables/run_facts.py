"""Reads from a task's context the facts of its run, and asks ``schedule.which_day`` what that run is for."""

from __future__ import annotations

from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any, cast

import pendulum
from airflow.timetables.base import TimeRestriction

from airflow_business_calendar.clock import DAY, Window, as_instant, to_utc, zone_name
from airflow_business_calendar.schedule import which_day
from airflow_business_calendar.schedule.assets import RunPartition
from airflow_business_calendar.schedule.which_day import RunFacts
from airflow_business_calendar.stored.timetable import business_date_in
from airflow_business_calendar.timetables.calendar import AUTOMATED_RUNS, calendar_timetable_in

if TYPE_CHECKING:
    from datetime import date, datetime, tzinfo

    from airflow.timetables.base import DataInterval, Timetable

    from airflow_business_calendar.schedule.intervals import Interval


_LONGEST_PARTITION = 8 * 366 * DAY  # from one 29 February to the next


def business_date_in_context(context: Any, timezone: str | tzinfo | None) -> date:
    """The business date of the run. Of the context, only ``dag`` and ``dag_run`` are required."""
    run, dag = _run_in(context), context["dag"]
    if timetable := calendar_timetable_in(dag.timetable):
        return which_day.business_date_of(run, timetable.schedule, timezone or "UTC")
    return which_day.plain_business_date(_with_inferred_interval(run, dag.timetable), timezone or dag.timezone)


def window_in_context(context: Any, timezone: str | tzinfo) -> Window:
    """The data window of the run."""
    run, dag = _run_in(context), context["dag"]
    if timetable := calendar_timetable_in(dag.timetable):
        return which_day.window_of(run, timetable.schedule, timezone)
    return which_day.plain_window(_with_inferred_interval(run, dag.timetable), timezone)


def _run_in(context: Any) -> RunFacts:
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
        automated=dag_run.run_type in AUTOMATED_RUNS,
        scheduled_for=business_date_in(dag_run.run_id) if dag_run.run_type == "scheduled" else None,
        partition=_partition(dag_run, context["dag"].timetable),
        event_windows=_event_windows(context),
    )


def _partition(dag_run: Any, timetable: Any) -> RunPartition | None:
    key = getattr(dag_run, "partition_key", None)  # from Airflow 3.2
    if not key:
        return None
    start = getattr(dag_run, "partition_date", None)
    # By name, since the SDK and the scheduler each have a class of their own.
    if start is None or type(timetable).__name__ != "CronPartitionTimetable":
        return RunPartition(key, start and to_utc(start))
    # A cron timetable's key names an instant, and its partition lasts until the next one.
    # These bounds are read on the timetable's own clock, which is within a day of UTC.
    ticks = core_timetable(timetable).iter_partition_dagrun_infos(
        earliest=start - DAY, latest=start + _LONGEST_PARTITION
    )
    end = next((tick.partition_date for tick in ticks if tick.partition_date and tick.partition_date > start), None)
    return RunPartition(key, to_utc(start), end and to_utc(end))


def _event_windows(context: Any) -> list[Window]:
    """Events that no gate sent say nothing of a window, and are left out."""
    events = chain.from_iterable((context.get("triggering_asset_events") or {}).values())
    stored = [event.extra["window"] for event in events if {"feed", "window"} <= event.extra.keys()]
    try:
        return [
            Window(as_instant(each["start"], "start"), as_instant(each["end"], "end"), zone_name(each["timezone"]))
            for each in stored
        ]
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(
            f"the windows of this run's asset events cannot be read ({error!r}): {stored!r}. "
            'Each needs "start" and "end", as ISO instants, and "timezone".'
        ) from None


def _with_inferred_interval(run: RunFacts, timetable: Any) -> RunFacts:
    """Under another timetable: the interval that holds a manual run's logical date, or else the latest one due."""
    if run.interval or run.automated or run.partition or run.event_windows or not timetable.can_be_scheduled:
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
