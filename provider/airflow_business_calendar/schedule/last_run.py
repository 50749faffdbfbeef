"""What Airflow knows of a DAG's last runs, and which schedule made each."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from itertools import chain
from typing import NamedTuple

from airflow_business_calendar.calendars import Calendar, CalendarRangeError
from airflow_business_calendar.clock import DAY, days_from
from airflow_business_calendar.rules import select_days
from airflow_business_calendar.rules.vocabulary import Frequency
from airflow_business_calendar.schedule.cron import CronTimes
from airflow_business_calendar.schedule.rhythm import MOST_TIMES_IN_A_DAY
from airflow_business_calendar.schedule.schedule import INTERVAL_MODES, PlannedRun, Schedule
from airflow_business_calendar.schedule.times import BusinessClock

NUDGE = timedelta(seconds=1)
"""How much later a run's logical date is when an earlier schedule's run has taken the planned one."""

FARTHEST_MOVE_OF_A_TIME = 4 * DAY  # from hour=-47 to hour=47

MOST_RUNS_RECALLED = 64
"""How many runs before the last can show that a day or a period has had its share."""

_MONTH_AND_A_WEEK = 38 * DAY  # Holidays may move a run out of its period.
_LONGER_PERIODS = {Frequency.QUARTERLY: 99 * DAY, Frequency.YEARLY: 373 * DAY}
_DAYS_A_CLOSURE_REACHES = 31
_LONGEST_WITHDRAWN_CLOSURE = 3  # working days


class RunRecord(NamedTuple):
    """What Airflow's database knows of a run."""

    business_date: date | None
    """Only a ``CalendarTimetable``'s scheduled runs record one."""
    schedules: Sequence[Schedule]
    """Those that may have made it, the likeliest first. Only a ``CalendarTimetable``'s and cron's are known."""
    logical_dates_from: Callable[[datetime], Collection[datetime]]
    """Looks up those of all the DAG's runs, from an instant on."""
    made_until: date | None = None
    """The latest business date of the runs that were made after it, and that an edit had moved to before it."""
    runs_before: Callable[[datetime], Iterable[LastRun]] = lambda _since: ()
    """Looks up at most ``MOST_RUNS_RECALLED`` scheduled runs before it, the latest first, back to a logical date."""


class LastRun(NamedTuple):
    """What Airflow tells a timetable of the run before: its interval and, from 3.2, when it was due."""

    start: datetime
    end: datetime
    run_at: datetime | None = None
    record: RunRecord | None = None


def cron_schedule(expressions: Sequence[str], timezone: str) -> Schedule | None:
    """The run times of one of Airflow's cron timetables. None unless each expression has five fields."""
    if not expressions or any(len(each.split()) != 5 for each in expressions):
        return None
    return Schedule(select_days("ALL"), CronTimes(expressions, BusinessClock(timezone)), INTERVAL_MODES["instant"])


def was_edited(last: LastRun, schedule: Schedule) -> bool:
    """Whether another schedule made ``last``, or has made a recent run that this one does not plan."""
    if last.record is None:
        return False
    recent = recent_runs(last, schedule)
    return _was_edited_since(last, schedule) or any(not _as_planned(run, schedule) for run in recent)


def last_before_edit(last: LastRun, schedule: Schedule) -> LastRun | None:
    """The latest run that another schedule made, if it is ``last`` or may be of the same day or period."""
    return next((run for run in chain([last], recent_runs(last, schedule)) if _was_edited_since(run, schedule)), None)


def recent_runs(last: LastRun, schedule: Schedule) -> Iterator[LastRun]:
    """The runs before ``last`` that may be of a day or a period in which ``schedule`` has several, the latest first."""
    if last.record is None:
        return
    day, rules = last.record.business_date or schedule.clock.day_at(last.end), schedule.days.rules or ()
    times = []
    for each in days_from(day - _MONTH_AND_A_WEEK, day):
        with suppress(CalendarRangeError):
            times.append(schedule.times.count_on(each) if each in schedule.days else 0)
    most_times, runs_most_days = max(times, default=0), 2 * times.count(0) < len(times)
    if most_times > MOST_TIMES_IN_A_DAY:
        return
    if len(rules) > 1 or not runs_most_days:
        longest = max([_MONTH_AND_A_WEEK, *filter(None, (_LONGER_PERIODS.get(rule.frequency) for rule in rules))])
        yield from last.record.runs_before(last.start - longest - (last.end - last.start))
    elif most_times > 1:
        yield from last.record.runs_before(last.start - FARTHEST_MOVE_OF_A_TIME)


def _was_edited_since(last: LastRun, schedule: Schedule) -> bool:
    """Whether another schedule made ``last``, even if this one plans a run just like it."""
    if last.record is None:
        return False
    payload = schedule.to_payload()
    for old in last.record.schedules:
        if (is_same := old.to_payload() == payload) or _as_planned(last, old):
            return not is_same or last.record.made_until is not None
    return False


def maker_of(last: LastRun) -> tuple[Schedule | None, PlannedRun | None]:
    """The schedule that made ``last``, and that run as it was planned, if they can be told."""
    day, schedules, *_ = last.record or (None, ())
    before_an_upgrade = (each for schedule in schedules if day for each in _with_other_closures(schedule, day))
    for schedule in chain(schedules, before_an_upgrade):
        if run := _as_planned(last, schedule):
            return schedule, run
    return None, None


def _as_planned(last: LastRun, schedule: Schedule) -> PlannedRun | None:
    """The run of ``schedule`` that ``last`` is. It is found by its end, since an edit may have moved its start."""
    day = last.record and last.record.business_date
    with suppress(Exception):  # The edit may be what mends an old schedule, as when a library has dropped its id.
        run = schedule.first_ending_from(last.end - NUDGE)
        if run and run.end <= last.end and day in (None, run.business_date):
            return run
    return None


def _with_other_closures(schedule: Schedule, ran_for: date) -> Iterator[Schedule]:
    """What ``schedule`` may have been before an upgrade of the holiday data, which Airflow does not store."""
    with suppress(ValueError):  # Its calendar has ended, or is gone.
        if schedule.days.rules and (moved_to := schedule.days.first_on_or_after(ran_for)):
            yield from map(schedule.on_calendar, _one_closure_away(schedule.days.calendar, moved_to))


def _one_closure_away(calendar: Calendar, day: date) -> Iterator[Calendar]:
    """``calendar`` with one holiday of the month before ``day`` open, or with a few working days up to it closed."""
    days = [each for n in range(_DAYS_A_CLOSURE_REACHES) if (each := day - n * DAY) >= (calendar.first_day or date.min)]
    working_days = [each for each in days if calendar.is_working_day(each)]
    for each in days:
        if each not in working_days and not calendar.is_weekend(each):
            yield calendar.with_dates(include_dates=[each])
    for count in range(1, _LONGEST_WITHDRAWN_CLOSURE + 1):
        yield calendar.with_dates(exclude_dates=working_days[:count])
