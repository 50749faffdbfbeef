"""Finds out that a DAG will never run, or will soon stop. Airflow itself says nothing in either case."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable
from datetime import date, datetime, timedelta
from typing import NamedTuple

from airflow_business_calendar.calendars import Calendar, CalendarRangeError
from airflow_business_calendar.clock import DAY, local_date, start_of_day
from airflow_business_calendar.schedule.next_run import Restriction
from airflow_business_calendar.schedule.schedule import Schedule

WARNING_PERIOD = timedelta(days=90)

# A DAG that fails to parse starts no task, so the last run that is known gets this long to do its work.
_TIME_FOR_LAST_RUN = DAY
_MINUTE = timedelta(minutes=1)
_LONGEST_DOUBT_DAYS = 3 * 3660  # how far into the data a rule's offsets can carry the unknown days before it
_GET_MORE_DATA = (
    "Upgrade holidays, pandas_market_calendars and exchange_calendars, or use "
    "get_calendar(..., beyond_data='weekdays', exclude_dates=[...]) and list the closures yourself."
)


class Problem(NamedTuple):
    """Why a DAG will not run, and the way out."""

    code: str
    """As ``business-calendar check`` reports it."""
    message: str
    fix: str
    day: date | None = None
    """The first day of the calendar's data, or the day on which parsing begins to fail."""

    def __str__(self) -> str:
        return f"{self.message} {self.fix}"


def check_next_run(schedule: Schedule, now: datetime) -> None:
    """Raise :class:`CalendarRangeError` if the calendar's data does not reach to the next run."""
    schedule.run_times.first_after(now - _TIME_FOR_LAST_RUN)


def coming_stop(schedule: Schedule, now: datetime) -> Problem | None:
    """Notice that :func:`check_next_run` will begin to fail, from 90 days before the last run that is known.

    For a rule that runs twice a year, that is months before the data ends.
    """

    def error_after(minutes: int) -> CalendarRangeError | None:
        try:
            check_next_run(schedule, now + minutes * _MINUTE)
        except CalendarRangeError as error:
            return error
        return None

    horizon = (WARNING_PERIOD + _TIME_FOR_LAST_RUN) // _MINUTE
    error = error_after(horizon)
    ended = error and _ended_before(error.day, schedule.days.calendars)
    if not ended:
        return None
    minutes_left = bisect_left(range(horizon), True, key=lambda minutes: error_after(minutes) is not None)
    day = local_date(now + minutes_left * _MINUTE, schedule.clock.zone)
    when = f"From {day} on, the next run is unknown" if minutes_left else "The next run is unknown"
    return Problem(
        "calendar-ends",
        f"the calendar {ended.label} has no data after {ended.last_day}. {when}, so the DAG fails to parse, "
        "and Airflow stops every DAG in the same file.",
        _GET_MORE_DATA,
        day,
    )


def starts_before_data(schedule: Schedule, restriction: Restriction) -> Problem | None:
    """With catchup, a start date so early that the first run depends on days before the calendar's data."""
    earliest, zone = restriction.earliest, schedule.clock.zone
    if earliest is None or not restriction.catchup or (error := _error_from(schedule, earliest)) is None:
        return None
    begins_later = [
        (first, each) for each in schedule.days.calendars if (first := each.first_day) and error.day < first
    ]
    if not begins_later:
        return None
    first_day, calendar = max(begins_later, key=lambda pair: pair[0])
    # The first days may not do either: a run at hour 25 needs the day before, and an offset needs more.
    days = (first_day + n * DAY for n in range(_LONGEST_DOUBT_DAYS))
    usable = next((day for day in days if _error_from(schedule, start_of_day(day, zone)) is None), first_day)
    return Problem(
        "starts-before-data",
        f"the calendar {calendar.label} has no data before {first_day}, but with catchup the first run from start_date "
        f"{earliest.astimezone(zone).isoformat()} depends on {error.day}. Airflow would make no run at all.",
        f"Set start_date to {start_of_day(usable, zone).astimezone(zone).isoformat()} or later, or turn catchup off.",
        first_day,
    )


def never_runs(schedule: Schedule, restriction: Restriction) -> Problem | None:
    """Dates between which the schedule plans no run."""
    earliest, latest, _ = restriction
    if earliest is None or _error_from(schedule, earliest, latest) or schedule.first_from(earliest, latest):
        return None
    dates = f"from start_date {earliest.isoformat()} " + (f"to end_date {latest.isoformat()}" if latest else "on")
    return Problem(
        "never-runs",
        f"the schedule has no run with a logical date {dates}, so the DAG never runs by itself.",
        "Widen those dates, or those of the rules. For a DAG that is only triggered by hand, give schedule=None.",
    )


def data_end_warning(calendars: Iterable[Calendar], today: date, consequence: str) -> str | None:
    """For what asks about single days: notice from 90 days before a calendar's data ends."""
    ended = _ended_before(today + WARNING_PERIOD + DAY, calendars)
    if ended is None:
        return None
    return f"the calendar {ended.label} has no data after {ended.last_day}, so {consequence}. {_GET_MORE_DATA}"


def _ended_before(day: date, calendars: Iterable[Calendar]) -> Calendar | None:
    return next((calendar for calendar in calendars if calendar.last_day and calendar.last_day < day), None)


def _error_from(schedule: Schedule, earliest: datetime, latest: datetime | None = None) -> CalendarRangeError | None:
    try:
        schedule.first_from(earliest, latest)
    except CalendarRangeError as error:
        return error
    return None
