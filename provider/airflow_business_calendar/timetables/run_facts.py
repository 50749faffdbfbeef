"""Reads from a task's context the facts of its run, and asks ``schedule.which_day`` what that run is for."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import date, datetime, timedelta, tzinfo
from functools import partial
from itertools import chain, islice, takewhile
from typing import TYPE_CHECKING, Any, NamedTuple

import pendulum
from airflow.timetables.base import DataInterval, TimeRestriction, Timetable
from airflow.timetables.trigger import DeltaTriggerTimetable
from dateutil.relativedelta import relativedelta, weekday

from airflow_business_calendar.airflow_internals.scheduling import AUTOMATED_RUNS, core_timetable, zone_in
from airflow_business_calendar.clock import DAY, TICK, Interval, Window, as_instant, to_utc, zone_name
from airflow_business_calendar.schedule import which_day
from airflow_business_calendar.schedule.which_day import Cadence, RunFacts, RunPartition, WindowAt
from airflow_business_calendar.stored.timetable import business_date_in
from airflow_business_calendar.timetables.calendar import calendar_timetable_in

if TYPE_CHECKING:
    from airflow_business_calendar.feeds import Feed


_NEXT_RUN_KEY = "next_planned_run"
_MOST_RUNS_READ = 50
_LONGEST_PARTITION = 8 * 366 * DAY  # from one 29 February to the next

LOOKBACKS = [timedelta(minutes=4**n) for n in range(14)]
"""How far back to ask a timetable, which only looks forward, for its earlier runs: from a minute to over a century."""


def business_date_in_context(context: Any, timezone: str | tzinfo | None, feed: Feed | None = None) -> date:
    """The business date of the run. Of the context, only ``dag`` and ``dag_run`` are required."""
    run, dag = run_in(context), context["dag"]
    if timetable := calendar_timetable_in(dag.timetable):
        zone = zone_name(timezone or (feed.timezone if feed else timetable.timezone))
        return which_day.business_date_of(run, timetable.schedule, zone, window_rule(cadence_of(dag), zone, feed))
    return which_day.plain_business_date(
        _with_inferred_interval(run, dag.timetable), zone_name(timezone or dag.timezone)
    )


def window_in_context(context: Any, timezone: str | tzinfo | None, feed: Feed | None = None) -> Window:
    """The window of the run: for a gate on ``feed``, or else for a task that follows no gate."""
    run, dag = run_in(context), context["dag"]
    zone = zone_name(timezone or (run.event_windows[-1].timezone if run.event_windows else schedule_zone(dag)))
    window_at = window_rule(cadence_of(dag), zone, feed)
    if timetable := calendar_timetable_in(dag.timetable):
        window = which_day.window_of(run, timetable.schedule, zone, window_at)
    else:
        window = which_day.window_of(_with_inferred_interval(run, dag.timetable), None, zone, window_at)
    return window if run.conf_window(zone) else _checkable(window, feed)


class RecordedEnd(NamedTuple):
    """The XCom in which a task leaves the end of its window, and how to read the end from it."""

    key: str
    read: Callable[[Any], datetime | None]


def window_without_gate(context: Any, timezone: str | tzinfo | None) -> Window:
    """The window of a task that follows no gate. With no report to say where it ended, the task leaves that in XCom."""
    ti: Any = context.get("ti")
    if getattr(ti, "state", None) != "running":  # A DAG's callback has no XComs.
        return own_window(context, timezone)
    zone = f".{zone_name(timezone)}" if timezone else ""
    key = re.sub(r"[^\w.-]", ".", f"data_window_end{zone}")  # Airflow 3.0 puts it into a URL as it is.
    window = own_window(context, timezone, recorded=RecordedEnd(key, lambda stored: as_instant(stored, key)))
    ti.xcom_push(key, window.end.isoformat())
    return window


def record_next_run(context: Any) -> None:
    """Leave the time of the DAG's next run in XCom. If a later run finds another time planned, there was an edit."""
    run = context["dag_run"]
    if run.run_type == "scheduled" and (next_run := cadence_of(context["dag"]).after(to_utc(run.run_after))):
        context["ti"].xcom_push(_NEXT_RUN_KEY, next_run.isoformat())


def own_window(
    context: Any, timezone: str | tzinfo | None, feed: Feed | None = None, recorded: RecordedEnd | None = None
) -> Window:
    """The window as seen from within the run. It goes on from the run before, so that no time is left out.

    A gate does so only after an edit of the schedule. The runs that it has missed are owed, each with its own window.
    """
    from airflow_business_calendar.airflow_internals.supervisor import own_xcom  # Only a task needs it.

    window, dag, run = window_in_context(context, timezone, feed), context["dag"], run_in(context)
    cadence, timetable = cadence_of(dag), calendar_timetable_in(dag.timetable)
    if (earlier := _scheduled_run_before(context, run, cadence)) is None:
        return window
    last, ended_at, was_next = _dates_of(earlier), None, None
    if recorded and (stored := own_xcom(context["ti"], earlier.run_id, recorded.key)):
        ended_at = recorded.read(stored)
        has_runs_between = feed and cadence.before(run.instant) != last.run_after
        if has_runs_between and (stored := own_xcom(context["ti"], earlier.run_id, _NEXT_RUN_KEY)):
            was_next = as_instant(stored, _NEXT_RUN_KEY)
    schedule, window_at = timetable.schedule if timetable else None, window_rule(cadence, window.timezone, feed)
    start = which_day.end_before_edit(last, ended_at, was_next, cadence, schedule, window_at)
    if start is None and feed is None:
        start = min(window.start, window_at(last.run_after).end)
    return _checkable(replace(window, start=start), feed) if start and start < window.end else window


def _scheduled_run_before(context: Any, run: RunFacts, cadence: Cadence) -> Any:
    """None unless this run's window follows from its planned time, and nothing else has come between the two."""
    from airflow_business_calendar.airflow_internals.supervisor import runs_before  # Only a task needs it.

    dag, names_its_time = context["dag"], run.interval or run.conf or (run.event_windows and not run.scheduled_for)
    if context["dag_run"].run_type != "scheduled" or names_its_time or not cadence.is_planned(run.instant):
        return None
    for earlier in islice(runs_before(dag.dag_id, run.instant), _MOST_RUNS_READ):
        if earlier.run_type == "scheduled":
            return None if dag.start_date and earlier.logical_date < dag.start_date else earlier
        if cadence.is_planned(to_utc(earlier.logical_date)):  # Someone has made a planned run by hand.
            break
    return None


def _checkable(window: Window, feed: Feed | None) -> Window:
    if feed is None:
        return window
    from airflow_business_calendar.feeds import spec_of  # The scheduler and the plugin need no feeds.

    return spec_of(feed).checkable(window)


def window_rule(cadence: Cadence, timezone: str, feed: Feed | None) -> WindowAt:
    if feed is None:
        return partial(cadence.window_at, timezone=timezone)
    from airflow_business_calendar.feeds.gate_window import run_window  # The scheduler and the plugin need no feeds.

    return partial(run_window, cadence, feed=feed)


def schedule_zone(dag: Any) -> str:
    """The zone of a DAG's timetable, if that has one, and else the DAG's."""
    if calendar_timetable := calendar_timetable_in(dag.timetable):
        return calendar_timetable.timezone
    timetable = _timed_timetable(dag)
    stored = timetable.serialize() if timetable and type(timetable).__module__.startswith("airflow.") else {}
    return zone_in(stored) or zone_name(dag.timezone)


def cadence_of(dag: Any) -> Cadence:
    """When the DAG's timetable plans its runs. It has none if the timetable cannot name them."""
    if calendar_timetable := calendar_timetable_in(dag.timetable):
        return Cadence.of(calendar_timetable.schedule)
    timetable = _timed_timetable(dag)
    if timetable is None:
        return Cadence(schedule_zone(dag))
    if isinstance(timetable, DeltaTriggerTimetable):
        delta = delta_of(timetable)
        return Cadence("UTC", lambda instant: instant - delta, lambda instant: instant + delta)
    return Cadence(schedule_zone(dag), partial(_run_before, timetable), partial(_run_after, timetable))


def _timed_timetable(dag: Any) -> Timetable | None:
    timetable = getattr(dag.timetable, "timetable", dag.timetable)
    is_timed = timetable.can_be_scheduled and not getattr(timetable, "partitioned", False)
    return core_timetable(timetable) if is_timed else None


def delta_of(timetable: Timetable) -> timedelta | relativedelta:
    """Airflow stores seconds, or the fields of a ``relativedelta``."""
    stored = timetable.serialize()["delta"]
    if not isinstance(stored, dict):
        return timedelta(seconds=stored)
    return relativedelta(**stored | {"weekday": stored.get("weekday") and weekday(*stored["weekday"])})


def _run_after(timetable: Timetable, instant: datetime) -> datetime | None:
    return next((run_at for run_at in _runs_from(timetable, instant - TICK) if run_at > instant), None)


def _run_before(timetable: Timetable, instant: datetime) -> datetime | None:
    for lookback in LOOKBACKS:
        runs = _runs_from(timetable, instant - lookback - TICK)
        if earlier := list(takewhile(lambda run_at: run_at < instant, runs)):
            return earlier[-1]
    return None


def _runs_from(timetable: Timetable, earliest: datetime) -> Iterator[datetime]:
    """The run times as the scheduler would find them. ``earliest`` is a time that no timetable plans."""
    restriction = TimeRestriction(pendulum.instance(earliest), None, catchup=True)
    last = None
    while info := timetable.next_dagrun_info(last_automated_data_interval=last, restriction=restriction):
        interval = info.data_interval
        # One that starts wherever it is asked to, as "@once" does, has no times of its own.
        if interval is None or interval.start == earliest or (last and interval <= last):
            return
        yield to_utc(info.run_after)
        last = interval


def run_in(context: Any) -> RunFacts:
    dag_run = context.get("dag_run")
    if dag_run is None:
        raise ValueError("this context has no dag_run to take a date from. Call this in a task or in a template.")
    which_day.refuse_misspelt_keys(key for key in dag_run.conf or {} if key not in context["dag"].params)
    partition, event_windows = _partition(dag_run, context["dag"].timetable), _event_windows(context)
    return replace(_dates_of(dag_run), conf=dag_run.conf or {}, partition=partition, event_windows=event_windows)


def _dates_of(dag_run: Any) -> RunFacts:
    logical_date = dag_run.logical_date and to_utc(dag_run.logical_date)
    interval = _interval(dag_run.data_interval_start, dag_run.data_interval_end)
    return RunFacts(
        run_after=to_utc(dag_run.run_after),
        logical_date=logical_date,
        # `airflow dags trigger --logical-date` stores an interval that has nothing to do with that date.
        interval=interval if interval and interval[0] == logical_date else None,
        automated=dag_run.run_type in AUTOMATED_RUNS,
        scheduled_for=business_date_in(dag_run.run_id) if dag_run.run_type == "scheduled" else None,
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


def _interval(start: datetime | None, end: datetime | None) -> Interval | None:
    return (to_utc(start), to_utc(end)) if start and end and start < end else None
