"""``Due``: a time of day, some working days after a date. A feed's ``due=`` and a run's deadline both use it."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from airflow_business_calendar.calendars import Calendar
from airflow_business_calendar.clock import get_zone, to_instant
from airflow_business_calendar.times_of_day import clock_text, parse_clock
from airflow_business_calendar.validation import as_int

_MOST_DAYS = 366


@dataclass(frozen=True, init=False)
class Due:
    """When a day's data is due: at a time of day, some working days after that day.

    :param at: The time of day, such as ``"07:00"``. ``"25:00"`` is 01:00 the next morning.
    :param business_days: How many working days later. 0 is the day itself, open or closed.
    :param calendar_days: How many days later, open or closed. They are counted before the working days.

    Friday's file, before a Monday holiday, is due on Tuesday:

    >>> positions = Feed(
    ...     "positions", "s3://vendor/%Y%m%d.csv", every="day", expected_on="FED", due=Due("07:00", business_days=1)
    ... )
    >>> print(positions.due.instant(date(2026, 1, 16), positions.expected_on, positions.timezone))
    2026-01-20 12:00:00+00:00

    March's statement is due on the 5th of April:

    >>> print(Due("09:00", calendar_days=5).instant(date(2026, 3, 31), None, "UTC"))
    2026-04-05 09:00:00+00:00
    """

    at: str
    business_days: int
    calendar_days: int

    def __init__(self, at: str | time, business_days: int = 0, calendar_days: int = 0) -> None:
        for name, days in (("business_days", business_days), ("calendar_days", calendar_days)):
            object.__setattr__(self, name, as_int(days, name, 0, _MOST_DAYS))
        object.__setattr__(self, "at", clock_text(parse_clock(at, "the due time")))

    def instant(self, day: date, calendar: Calendar | None, timezone: str) -> datetime:
        """The instant, in UTC, at which the data of ``day`` is due.

        :param day: The day that the data is for.
        :param calendar: Whose working days are counted. With None, every day counts.
        :param timezone: The zone of the time of day.

        >>> print(Due("09:00", business_days=2).instant(date(2026, 3, 6), get_calendar("NONE"), "Asia/Tokyo"))
        2026-03-10 00:00:00+00:00
        """
        day += timedelta(days=self.calendar_days)
        if calendar is None:
            due_day = day + timedelta(days=self.business_days)
        else:
            due_day = calendar.add_working_days(day, self.business_days)
        since_midnight = timedelta(seconds=parse_clock(self.at, "the due time"))
        return to_instant(datetime.combine(due_day, time.min) + since_midnight, get_zone(timezone))
