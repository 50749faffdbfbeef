"""When a wait for a selected day is over."""

from __future__ import annotations

from datetime import UTC, date, datetime
from typing import NamedTuple

from airflow_business_calendar.calendars import Calendar
from airflow_business_calendar.clock import TimeOfDay, parse_times
from airflow_business_calendar.rules import SelectedDays
from airflow_business_calendar.schedule.arguments import times_of_day
from airflow_business_calendar.schedule.business_clock import BusinessClock
from airflow_business_calendar.schedule.time_of_day import TimesOfDay


class Opening(NamedTuple):
    day: date
    at: datetime


def opening_time(at: TimeOfDay | None, selected: SelectedDays[Calendar], clock: BusinessClock) -> TimesOfDay | None:
    return None if at is None else times_of_day(parse_times([at], "at="), clock, selected.calendar)


def first_opening(day: date, at: TimeOfDay | None, selected: SelectedDays[Calendar], clock: BusinessClock) -> Opening:
    """The first selected day on or after ``day``, and the instant at which it begins or reaches ``at``."""
    found = selected.first_on_or_after(day)
    if found is None:
        raise ValueError(f"the rules select no day on or after {day}, so the wait would never end. Extend the rules.")
    if (times := opening_time(at, selected, clock)) is None:
        return Opening(found, clock.start_of(found))
    base, offsets = times.on(found)
    if not offsets:
        raise ValueError(
            f"{selected.calendar.label} has no session on {found}, so there is no moment {times.describe()}. "
            "Select trading days only, or give a clock time."
        )
    return Opening(found, datetime.fromtimestamp(base + offsets[0], UTC))
