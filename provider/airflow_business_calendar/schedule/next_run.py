"""Which run the scheduler makes next, given the last run, the DAG's dates and catchup.

If the last run is one that the schedule plans, the answer is the next one that it plans. Only otherwise is
``edits`` asked.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

from airflow_business_calendar.calendars import CalendarRangeError
from airflow_business_calendar.clock import TICK
from airflow_business_calendar.schedule.edits import LastRun, first_run_after_edit
from airflow_business_calendar.schedule.schedule import PlannedRun, Schedule

_LEAST_GRACE = timedelta(minutes=5)


class Restriction(NamedTuple):
    """A DAG's or a backfill's bounds on the logical date, and whether missed runs are made."""

    earliest: datetime | None = None
    latest: datetime | None = None
    catchup: bool = True


def next_run(schedule: Schedule, last: LastRun | None, restriction: Restriction, now: datetime) -> PlannedRun | None:
    """The run that the scheduler is to make after ``last``."""
    if last is None:
        return _first_run(schedule, restriction, now)
    try:
        return _run_after(schedule, last, restriction, now)
    except CalendarRangeError:
        # A last run from before the calendar's data is no obstacle if the DAG starts afresh after it anyway.
        afresh = _first_run(schedule, restriction, now)
        if afresh is None or afresh.start <= last.start:
            raise
        return afresh


def _first_run(schedule: Schedule, restriction: Restriction, now: datetime) -> PlannedRun | None:
    earliest, latest, catchup = restriction
    if earliest is not None and catchup:
        return schedule.first_from(earliest, latest)
    try:
        if earliest is None:
            run = _first_run_without_start_date(schedule, now)
            return run if run and (latest is None or run.start <= latest) else None
        due = schedule.due_at(now)
        return schedule.first_from(max(earliest, due.start) if due else earliest, latest)
    except CalendarRangeError:
        # The latest missed run may lie before the calendar's data. Without catchup, the DAG can do without it.
        return _first_coming_run(schedule, restriction, now)


def _first_coming_run(schedule: Schedule, restriction: Restriction, now: datetime) -> PlannedRun | None:
    earliest, latest, _ = restriction
    with suppress(CalendarRangeError):  # The first one's interval may start before the data too.
        coming = schedule.runs_after(now, latest)
        return _first_from(coming, earliest) if earliest else next(coming, None)
    return schedule.first_from(max(earliest or now, now), latest)


def _first_run_without_start_date(schedule: Schedule, now: datetime) -> PlannedRun | None:
    """Airflow takes the last interval, or an instant that has only just passed."""
    due = schedule.due_at(now)
    if due and (schedule.has_intervals or now - due.run_at <= _LEAST_GRACE):
        return due
    coming = next(schedule.runs_after(now), None)
    has_just_passed = due and coming and now - due.run_at <= (coming.run_at - due.run_at) / 10
    return due if has_just_passed else coming


def _run_after(schedule: Schedule, last: LastRun, restriction: Restriction, now: datetime) -> PlannedRun | None:
    earliest, latest, catchup = restriction
    # No later run has a logical date before this one, so the calendar need not know what comes after.
    reached = last.end if schedule.interval_mode.contiguous else last.start
    if latest is not None and reached > latest:
        return None
    later_runs = _runs_after_planned(schedule, last, latest)
    was_edited = later_runs is None
    if later_runs is None:
        run = first_run_after_edit(schedule, last, latest)
    else:
        # Airflow makes one run for each logical date, and would ask again for ever if it were offered the same one.
        run = _first_from(later_runs, last.start + TICK)
    if run is None:
        return None
    if earliest is not None and run.start < earliest:
        return _first_run(schedule, restriction, now)

    due = None if catchup or run.run_at >= now else schedule.due_at(now)
    if due is None or due.run_at <= run.run_at:
        return run
    if latest is not None and due.start > latest:
        return None
    if not (was_edited and schedule.interval_mode.contiguous):
        return due
    # Airflow's "last run" is the one with the latest logical date, so `run` may have been made already. Before 3.2,
    # the scheduler would then go on from the end of the interval that it is offered, and never make `due`.
    if run.start < last.start and due.start == run.end:
        return run
    # The runs that are passed over here were never missed: the DAG had another schedule then.
    return due._replace(start=run.start)


def _runs_after_planned(schedule: Schedule, last: LastRun, latest: datetime | None) -> Iterator[PlannedRun] | None:
    """The runs that follow ``last``, or None if it is not one of this schedule's."""
    earliest_run_time = max(last.start, last.end - schedule.interval_mode.lead)
    runs = schedule.runs_after(earliest_run_time - TICK, latest)
    planned = _first_from(runs, last.start)
    if planned is None or planned.start != last.start or planned.end != last.end:
        return None
    # Under another interval mode, this interval went with another of the run times.
    if last.run_at and last.run_at != planned.run_at and schedule.times.includes(last.run_at):
        return None
    return runs


def _first_from(runs: Iterator[PlannedRun], logical_date: datetime) -> PlannedRun | None:
    for run in runs:
        if run.start >= logical_date:
            return run
    return None
