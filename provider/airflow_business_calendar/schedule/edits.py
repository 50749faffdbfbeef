"""Where to go on after a run that this schedule does not plan, because the DAG had another schedule then.

Airflow never says what that schedule was, so everything here is a guess, and none of it applies to a schedule that
nobody edited.
"""

from __future__ import annotations

from collections.abc import Iterator
from datetime import date, datetime, timedelta
from itertools import chain
from typing import NamedTuple

from airflow_business_calendar.clock import DAY, local_date
from airflow_business_calendar.schedule.schedule import PlannedRun, Schedule

NUDGE = timedelta(seconds=1)
"""How much later an interval starts when the last run has taken its logical date."""

_DAYS_FROM_INTERVAL_END = range(-3, 3)  # where a run's business date can lie, with hours from -47 to 47


class LastRun(NamedTuple):
    """What Airflow tells a timetable of the run before: its interval and, from 3.2, when it was due."""

    start: datetime
    end: datetime
    run_at: datetime | None = None


def first_run_after_edit(schedule: Schedule, last: LastRun, latest: datetime | None) -> PlannedRun | None:
    """The first run that neither repeats ``last`` nor leaves a gap after it."""
    contiguous = schedule.interval_mode.contiguous
    # A contiguous run's logical date is the end of the last one, whatever its planned start.
    run = next(_new_runs(schedule, last, None if contiguous else latest), None)
    return run and run._replace(start=_start_after(schedule, last, run))


def _new_runs(schedule: Schedule, last: LastRun, latest: datetime | None) -> Iterator[PlannedRun]:
    """The planned runs that ``last`` has not done the work of."""
    runs = schedule.runs_after(max(last.start, last.end - schedule.interval_mode.lead), latest)
    # A run made by hand has a run time too, but not one of the schedule's.
    if (ran_at := last.run_at) and schedule.times.includes(ran_at):
        runs = (run for run in runs if run.run_at > ran_at)
    if last.start < last.end:
        runs = (run for run in runs if _covers_new_time(schedule, run, last))

    first = next(runs, None)
    if first and not (_was_moved_later(schedule, first, last) or _was_moved_by_closure(schedule, first, last)):
        runs = chain([first], runs)
    return (run for run in runs if run.end > last.end)


def _covers_new_time(schedule: Schedule, run: PlannedRun, last: LastRun) -> bool:
    if schedule.interval_mode.contiguous:
        return run.end > last.end
    middle = run.start + (run.end - run.start) / 2
    return run.start > last.start and middle > last.end


def _start_after(schedule: Schedule, last: LastRun, run: PlannedRun) -> datetime:
    """The logical date of the first run after ``last``."""
    mode = schedule.interval_mode
    if not mode.contiguous:
        start = run.start
    elif last.start == last.end and not mode.ends_at_run:
        # A run without an interval has handled the whole days before its own, and nothing of that day.
        start = schedule.clock.start_of(schedule.clock.day_at(last.end))
    else:
        start = last.end
    # Logical dates are unique. An earlier one than the last is in order: Airflow finds that it exists, and moves on.
    return min(start + NUDGE, run.end) if start == last.start else start


def _was_moved_later(schedule: Schedule, run: PlannedRun, last: LastRun) -> bool:
    """Whether ``last`` was this very run, before an edit moved its time: 09:00 to 10:00, say."""
    mode = schedule.interval_mode
    if last.start == last.end:
        ran_at = last.start
    elif mode.contiguous and mode.ends_at_run:
        ran_at = last.run_at or last.end
    else:
        return False  # The intervals have told already.

    zone = schedule.clock.zone
    ran_on = local_date(ran_at, zone)
    is_for_a_later_day = run.business_date > ran_on and local_date(run.run_at, zone) > ran_on
    if is_for_a_later_day or run.run_at < ran_at or schedule.times.includes(ran_at):
        return False
    before = schedule.run_times.last_at_or_before(ran_at)
    if len(schedule.times.on(run.business_date).offsets) == 1:
        return before is None or local_date(before.at, zone) < ran_on
    # With several runs a day, the last run's time may as well have been removed. Only a short move is believed.
    neighbours = schedule.run_times.on(run.business_date)
    gap = run.run_at - before.at if before and before in neighbours else neighbours[1].at - neighbours[0].at
    return run.run_at - ran_at <= gap / 10


def _was_moved_by_closure(schedule: Schedule, run: PlannedRun, last: LastRun) -> bool:
    """Whether a rule plans ``run`` only because the day of ``last`` was closed after it had run."""
    if not schedule.days.rules:
        return False
    for day in _closed_days_near(schedule, last.end):
        as_it_was = schedule.with_day_open(day)
        planned_last = any((each.start, each.end) == (last.start, last.end) for each in as_it_was.runs_on(day))
        if planned_last and run.business_date not in as_it_was.days:
            return True
    return False


def _closed_days_near(schedule: Schedule, instant: datetime) -> list[date]:
    """Weekends are left out: a run on one was more likely a daily cron's."""
    calendar, day = schedule.days.calendar, schedule.clock.day_at(instant)
    first, last = calendar.first_day or date.min, calendar.last_day or date.max
    known = [near for n in _DAYS_FROM_INTERVAL_END if first <= (near := day + n * DAY) <= last]
    return [near for near in known if not calendar.is_working_day(near) and not calendar.is_weekend(near)]
