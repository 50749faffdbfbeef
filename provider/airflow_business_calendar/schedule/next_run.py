"""Which run the scheduler makes next, given the last run, the DAG's dates and catchup.

If this schedule made the last run, the answer is the next one that it plans. Otherwise see ``edits``.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

from airflow_business_calendar.calendars import CalendarRangeError
from airflow_business_calendar.clock import TICK
from airflow_business_calendar.schedule.edits import first_run_after_edit, was_moved_into_the_past
from airflow_business_calendar.schedule.last_run import NUDGE, LastRun, last_before_edit, was_edited
from airflow_business_calendar.schedule.schedule import PlannedRun, Schedule

_JUST_PASSED = timedelta(minutes=5)


class NewDag(NamedTuple):
    """What Airflow's database knows of a DAG that the scheduler has yet to run."""

    deployed_at: datetime
    awaited: datetime | None
    """The logical date of the next run on record. It is None while the DAG is paused."""


class Restriction(NamedTuple):
    """A DAG's or a backfill's bounds on the logical date, and whether missed runs are made."""

    earliest: datetime | None = None
    latest: datetime | None = None
    catchup: bool = True
    resumes_from_existing_run: bool = True
    """Whether a scheduler that finds a logical date taken goes on from the run that took it, as from Airflow 3.2."""
    new_dag: Callable[[], NewDag | None] = lambda: None
    """Looks up a DAG that has no last run."""


def next_run(schedule: Schedule, last: LastRun | None, restriction: Restriction, now: datetime) -> PlannedRun | None:
    """The run that the scheduler is to make after ``last``."""
    if last is None:
        return _run_of_new_dag(schedule, restriction, now)
    try:
        return _run_after(schedule, last, restriction, now)
    except CalendarRangeError:
        # A last run from before the calendar's data is no obstacle if the DAG starts afresh after it anyway.
        afresh = _first_run(schedule, restriction, now)
        if afresh is None or afresh.start <= last.start:
            raise
        return afresh


def _run_of_new_dag(schedule: Schedule, restriction: Restriction, now: datetime) -> PlannedRun | None:
    """Without catchup, a past run is made only if the DAG was on at its time, or the ``start_date`` asks for it.

    Any other was most likely made by whatever did this work before the DAG.
    """
    earliest, latest, catchup, _, new_dag = restriction
    run = _first_run(schedule, restriction, now)
    if run is None or run.run_at >= now or (earliest and catchup):
        return run
    deployed_at, awaited = new_dag() or (now, None)
    if awaited and awaited <= run.start:  # The scheduler was down.
        return run._replace(start=max(awaited, earliest or awaited)) if schedule.interval_mode.contiguous else run
    with suppress(CalendarRangeError):  # A start_date before the calendar's data names no run.
        if now - run.run_at <= _JUST_PASSED or (earliest and run == schedule.first_from(earliest, latest)):
            return run
    try:
        coming = next(schedule.runs_after(now, latest), None)
    except CalendarRangeError:
        if latest is None or latest > now:
            raise
        return None  # The DAG has ended, so the calendar need not know what comes after.
    # An edit may have moved the awaited run into the past.
    was_moved = awaited and coming and awaited - run.start < coming.start - awaited
    return run if was_moved and deployed_at <= run.run_at else coming


def _first_run(schedule: Schedule, restriction: Restriction, now: datetime) -> PlannedRun | None:
    earliest, latest, catchup, *_ = restriction
    if earliest is not None and catchup:
        return schedule.first_from(earliest, latest)
    try:
        due = schedule.due_at(now)
        if earliest is None:
            run = due or next(schedule.runs_after(now), None)
            return run if run and (latest is None or run.start <= latest) else None
        return schedule.first_from(max(earliest, due.start) if due else earliest, latest)
    except CalendarRangeError:
        # The latest missed run may lie before the calendar's data. Without catchup, the DAG can do without it.
        return _first_coming_run(schedule, restriction, now)


def _first_coming_run(schedule: Schedule, restriction: Restriction, now: datetime) -> PlannedRun | None:
    earliest, latest, *_ = restriction
    with suppress(CalendarRangeError):  # The first one's interval may start before the data too.
        coming = schedule.runs_after(now, latest)
        return _first_starting_from(coming, earliest) if earliest else next(coming, None)
    return schedule.first_from(max(earliest or now, now), latest)


def _run_after(schedule: Schedule, last: LastRun, restriction: Restriction, now: datetime) -> PlannedRun | None:
    earliest, latest, catchup, resumes_from_existing_run, _ = restriction
    # No later run has a logical date before this one, so the calendar need not know what comes after.
    reached = last.end if schedule.interval_mode.contiguous else last.start
    if latest is not None and reached > latest:
        return None
    later_runs = _runs_after_planned(schedule, last, latest)
    if later_runs is None or was_edited(last, schedule):
        run = first_run_after_edit(schedule, last, earliest, latest)
    else:
        # Airflow makes one run for each logical date, and would ask again for ever if it were offered the same one.
        run = _first_starting_from(later_runs, last.start + TICK)
    if run is None:
        return None
    if earliest is not None and run.start < earliest:
        return _first_run(schedule, restriction, now)

    due = None if catchup or run.run_at >= now else schedule.due_at(now)
    if due is None or due.run_at <= run.run_at:
        return run
    if latest is not None and due.start > latest:
        return None
    if not schedule.interval_mode.contiguous:
        is_owed = was_moved_into_the_past(run, due, schedule, last_before_edit(last, schedule) or last, now)
        return run if is_owed or due.start <= last.start else due
    # One run covers all that is passed over, so that the intervals leave no hole. But `run` may have been made already,
    # as by hand. Before 3.2, the scheduler would then go on from the end of what it is offered, and lose the rest.
    may_be_lost = later_runs is not None and last.run_at is None
    if due.start == run.end and (may_be_lost or run.start < last.start):
        return run
    return due._replace(start=run.start + NUDGE if may_be_lost and not resumes_from_existing_run else run.start)


def _runs_after_planned(schedule: Schedule, last: LastRun, latest: datetime | None) -> Iterator[PlannedRun] | None:
    """The runs that follow ``last``, or None if it is not one of this schedule's."""
    earliest_run_time = max(last.start, last.end - schedule.interval_mode.lead)
    runs = schedule.runs_after(earliest_run_time - TICK, latest)
    planned = _first_starting_from(runs, last.start)
    return runs if planned and planned.start == last.start and planned.end == last.end else None


def _first_starting_from(runs: Iterator[PlannedRun], logical_date: datetime) -> PlannedRun | None:
    for run in runs:
        if run.start >= logical_date:
            return run
    return None
