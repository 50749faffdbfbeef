"""Which run the scheduler takes next, given the last run, the DAG's dates and catchup."""

from __future__ import annotations

from datetime import datetime, timedelta
from typing import NamedTuple

from airflow_business_calendar.clock import local_date
from airflow_business_calendar.schedule.intervals import Interval
from airflow_business_calendar.schedule.schedule import PlannedRun, Schedule

_SECOND = timedelta(seconds=1)
_LEAST_GRACE = timedelta(minutes=5)


class LastRun(NamedTuple):
    """What Airflow tells a timetable of the run before: its interval and, from 3.2, when it was due."""

    start: datetime
    end: datetime
    run_at: datetime | None = None


class Restriction(NamedTuple):
    """A DAG's or a backfill's bounds on the logical date, and whether missed runs are made."""

    earliest: datetime | None = None
    latest: datetime | None = None
    catchup: bool = True


def next_slot(  # TRANSITION
    schedule: Schedule,
    *,
    last: Interval | None,
    earliest: datetime | None,
    latest: datetime | None,
    catchup: bool,
    now: datetime,
    last_run_at: datetime | None = None,
) -> PlannedRun | None:
    return next_run(schedule, last and LastRun(*last, last_run_at), Restriction(earliest, latest, catchup), now)


def next_run(schedule: Schedule, last: LastRun | None, restriction: Restriction, now: datetime) -> PlannedRun | None:
    """The run that the scheduler is to make after ``last``."""
    earliest, latest, catchup = restriction
    if last is not None:
        run = _run_after(schedule, last, latest)
        if run is None or ((earliest is None or run.start >= earliest) and (catchup or run.run_at >= now)):
            return run
    elif earliest is None:
        run = _first_run_of_new_dag(schedule, now)
        return run if run and (latest is None or run.start <= latest) else None
    else:
        run = None

    due = None if catchup else schedule.due_at(now)
    if run and (earliest is None or run.start >= earliest) and (due is None or due.run_at <= run.run_at):
        return run
    return schedule.first_from(max(filter(None, (earliest, due and due.start))), latest)


def _first_run_of_new_dag(schedule: Schedule, now: datetime) -> PlannedRun | None:
    """With no run and no start date, Airflow takes the last interval, or an instant that has only just passed."""
    due = schedule.due_at(now)
    if due and (schedule.has_intervals or now - due.run_at <= _LEAST_GRACE):
        return due
    coming = next(schedule.runs_after(now), None)
    return due if due and coming and now - due.run_at <= (coming.run_at - due.run_at) / 10 else coming


def _run_after(schedule: Schedule, last: LastRun, latest: datetime | None) -> PlannedRun | None:
    """The first run that does not repeat the last run, which may have been made under an earlier schedule."""
    start, end, run_at = last
    contiguous = schedule.interval_mode.contiguous
    if contiguous and latest is not None and end > latest:
        return None
    # Logical dates are unique, so after a run without an interval a chain resumes a second later.
    resume = max(end, start + _SECOND)
    may_have_moved = contiguous or start == end
    for run in schedule.runs_after(max(start, end - schedule.interval_mode.lead), None if contiguous else latest):
        # A run made by hand has a run time too, but not one of the schedule's.
        if run_at and run.run_at <= run_at and schedule.times.includes(run_at):
            continue
        if not (run.end > resume if contiguous else run.start > start and _middle(run) > end):
            continue
        if not (may_have_moved and _was_moved_later(schedule, run, end)):
            return run._replace(start=resume) if contiguous else run
        may_have_moved = False  # The last run stands for one planned run.
    return None


def _middle(run: PlannedRun) -> datetime:
    return run.start + (run.end - run.start) / 2


def _was_moved_later(schedule: Schedule, run: PlannedRun, ran_at: datetime) -> bool:
    """Whether the run at ``ran_at`` was this once-a-day run, before an edit moved it: 09:00 to 10:00, say."""
    ran_on = local_date(ran_at, schedule.clock.zone)
    if run.business_date > ran_on and local_date(run.run_at, schedule.clock.zone) > ran_on:
        return False
    if len(schedule.times.on(run.business_date).offsets) > 1:
        return False
    if schedule.times.includes(ran_at):
        return False
    before = schedule.run_times.last_at_or_before(ran_at)
    return before is None or local_date(before.at, schedule.clock.zone) < ran_on
