"""When a wait for a selected day is over."""

from __future__ import annotations

from datetime import UTC, date, datetime
from typing import NamedTuple

from airflow_business_calendar.calendars import Calendar
from airflow_business_calendar.clock import ParsedTimes, describe_times
from airflow_business_calendar.rules import SelectedDays
from airflow_business_calendar.schedule.business_clock import BusinessClock
from airflow_business_calendar.schedule.time_of_day import TimesOfDay


class Opening(NamedTuple):
    """The day that is waited for, and the instant at which the wait ends."""

    day: date
    at: datetime


def first_opening(day: date, at: ParsedTimes | None, selected: SelectedDays[Calendar], clock: BusinessClock) -> Opening:
    """The first selected day on or after ``day``, at its rule's first ``run_at`` time, or ``at``, or its start."""
    found = selected.first_on_or_after(day)
    if found is None:
        raise ValueError(f"the rules select no day on or after {day}, so the wait would never end. Extend the rules.")
    times = selected.times_on(found) or at
    if times is None:
        return Opening(found, clock.start_of(found))
    base, offsets = TimesOfDay(times, clock, selected.calendar).on(found)
    if not offsets:
        raise ValueError(
            f"{selected.calendar.label} has no session on {found}, so there is no moment {describe_times(times)}. "
            "Select trading days only, or give a clock time."
        )
    return Opening(found, datetime.fromtimestamp(base + offsets[0], UTC))
