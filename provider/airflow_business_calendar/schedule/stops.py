"""Finds out that a DAG will never run, or will soon stop. Airflow itself says nothing in either case."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterable
from datetime import date, datetime, timedelta
from typing import NamedTuple

from airflow_business_calendar.calendars import Calendar, CalendarRangeError
from airflow_business_calendar.calendars.calendar import how_to_extend
from airflow_business_calendar.clock import DAY, local_date, start_of_day
from airflow_business_calendar.schedule.next_run import Restriction
from airflow_business_calendar.schedule.schedule import Schedule

WARNING_PERIOD = timedelta(days=90)

# A DAG that fails to parse starts no task, so the last run that is known gets this long to do its work.
_TIME_FOR_LAST_RUN = DAY
_MINUTE = timedelta(minutes=1)
_LONGEST_DOUBT_DAYS = 3 * 3660  # how far into the data a rule's offsets can carry the unknown days before it


class Problem(NamedTuple):
    """Something that is wrong with a DAG, and the way out."""

    code: str
    """As ``business-calendar check`` reports it."""
    message: str
    """What will happen, with real times."""
    fix: str

    def __str__(self) -> str:
        return f"{self.message} {self.fix}"


def check_next_run(schedule: Schedule, now: datetime) -> None:
    """Raise :class:`CalendarRangeError` if the next run is unknown, and the calendar's first unknown day has come."""
    if error := _unknown_next_run(schedule, now):
        ended = _ended_before(error.day, schedule.days.calendars)
        if ended is None or ended[1] < local_date(now, schedule.clock.zone):
            raise error


def coming_stop(schedule: Schedule, now: datetime) -> Problem | None:
    """Notice that :func:`check_next_run` will begin to fail, from 90 days before the last run that is known.

    For a rule that runs twice a year, that is months before the data ends.
    """

    def is_unknown_after(minutes: int) -> bool:
        return _unknown_next_run(schedule, now + minutes * _MINUTE) is not None

    horizon = WARNING_PERIOD + _TIME_FOR_LAST_RUN
    error = _unknown_next_run(schedule, now + horizon)
    ended = error and _ended_before(error.day, schedule.days.calendars)
    if not ended:
        return None
    calendar, last_day = ended
    minutes_left = bisect_left(range(horizon // _MINUTE), True, key=is_unknown_after)
    day = max(local_date(now + minutes_left * _MINUTE, schedule.clock.zone), last_day + DAY)
    return Problem(
        "calendar-ends",
        f"the calendar {calendar.label} has no data after {last_day}, so later runs are unknown. From {day} on, the "
        "DAG fails to parse, and Airflow stops every DAG in the same file.",
        how_to_extend(calendar, last_day + DAY),
    )


def _unknown_next_run(schedule: Schedule, now: datetime) -> CalendarRangeError | None:
    return _range_error(schedule.next_run_time, now - _TIME_FOR_LAST_RUN)


def starts_before_data(schedule: Schedule, restriction: Restriction) -> Problem | None:
    """With catchup, a start date so early that the first run depends on days before the calendar's data."""
    earliest, zone = restriction.earliest, schedule.clock.zone
    if earliest is None or not restriction.catchup or (error := _range_error(schedule.first_from, earliest)) is None:
        return None
    begins_later = [
        (first, each) for each in schedule.days.calendars if (first := each.first_day) and error.day < first
    ]
    if not begins_later:
        return None
    first_day, calendar = max(begins_later, key=lambda pair: pair[0])
    # The first days may not do either: a run at hour 25 needs the day before, and an offset needs more.
    days = (first_day + n * DAY for n in range(_LONGEST_DOUBT_DAYS))
    usable = next((day for day in days if not _range_error(schedule.first_from, start_of_day(day, zone))), first_day)
    return Problem(
        "starts-before-data",
        f"the calendar {calendar.label} has no data before {first_day}, but with catchup the first run from start_date "
        f"{earliest.astimezone(zone).isoformat()} depends on {error.day}. Airflow would make no run at all.",
        f"Set start_date to {start_of_day(usable, zone).astimezone(zone).isoformat()} or later, or turn catchup off.",
    )


def never_runs(schedule: Schedule, restriction: Restriction) -> Problem | None:
    """Dates between which the schedule plans no run."""
    earliest, latest, *_ = restriction
    if not earliest or _range_error(schedule.first_from, earliest, latest) or schedule.first_from(earliest, latest):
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
    calendar, last_day = ended
    advice = how_to_extend(calendar, last_day + DAY)
    return f"the calendar {calendar.label} has no data after {last_day}, so {consequence}. {advice}"


def _ended_before(day: date, calendars: Iterable[Calendar]) -> tuple[Calendar, date] | None:
    """The calendar that ends first, with its last day, if that is before ``day``."""
    ended = [(calendar, last) for calendar in calendars if (last := calendar.last_day) and last < day]
    return min(ended, key=lambda pair: pair[1], default=None)


def _range_error(look_up: Callable[..., object], *instants: datetime | None) -> CalendarRangeError | None:
    try:
        look_up(*instants)
    except CalendarRangeError as error:
        return error
    return None
