"""Which days are open. ``holidays``, pandas and ``icalendar`` load only when first needed."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from datetime import date
from typing import Literal

from airflow_business_calendar.calendars.calendar import Calendar, Dates, calendar_from_payload
from airflow_business_calendar.calendars.company import configured_calendar
from airflow_business_calendar.calendars.files import read_dates
from airflow_business_calendar.calendars.ids import finished, id_options, join_ids
from airflow_business_calendar.calendars.source import CalendarRangeError, UnknownCalendarError
from airflow_business_calendar.expressions import evaluate

__all__ = [
    "Calendar",
    "CalendarRangeError",
    "UnknownCalendarError",
    "as_calendar",
    "calendar_from_payload",
    "get_calendar",
    "read_dates",
]


def get_calendar(
    calendar_id: str | Calendar,
    *,
    weekend: Iterable[str] | None = None,
    categories: Iterable[str] | None = None,
    exclude_dates: Dates = (),
    include_dates: Dates = (),
    years: Mapping[int, Dates] | None = None,
    beyond_data: Literal["error", "forecast", "weekdays"] = "error",
) -> Calendar:
    """The calendar of a country, of a centre's banks, of a market, of an exchange or of your company.

    :param calendar_id: An id in any letter case, such as ``JP``, ``US-CA``, ``GBLO``, ``NYSE``, ``exchange:XTKS`` or
        ``company:BANK``. ``NONE`` is Monday to Friday and ``ALL`` is every day. Text may join ids, as in
        ``"FED & ECB"``, and the options below then go to each.
    :param weekend: Weekday names, such as ``["fri", "sat"]``, in place of the calendar's weekend and make-up days.
    :param categories: Kinds of holiday to add to the public ones, such as ``["bank"]``.
    :param exclude_dates: Days to close, or a dict of each day to its reason.
    :param include_dates: Days to open, whatever else says.
    :param years: Each year with its whole list of holidays, in place of the library's. It moves ``last_day``.
    :param beyond_data: Outside the years that have data, ``"error"`` raises ``CalendarRangeError``, ``"forecast"``
        takes the library's calculation where it has one, and ``"weekdays"`` opens every day but the weekend.

    >>> treasury = get_calendar("FED & ECB", exclude_dates={"2026-12-28": "Year-end freeze"})
    >>> treasury.next_working_day(date(2026, 12, 24))
    datetime.date(2026, 12, 29)
    >>> treasury.why_closed(date(2026, 12, 28))
    'Year-end freeze'
    """
    options = id_options(weekend, categories, beyond_data, years)
    if isinstance(calendar_id, str) and "get_calendar(" in calendar_id:
        calendar_id = evaluate(calendar_id, {"get_calendar": get_calendar, "read_dates": read_dates, "date": date})
    if isinstance(calendar_id, Calendar):
        calendar = finished(calendar_id, options)
    elif isinstance(calendar_id, str):
        calendar = join_ids(calendar_id, options, configured_calendar)
    else:
        raise UnknownCalendarError(
            f"calendar_id is {calendar_id!r}. Give an id such as 'JP', or join several as in 'NYSE & XLON'. In YAML, "
            "put 'NO' in quotes. A class of your own cannot be stored with a DAG: give its days as exclude_dates."
        )
    return calendar.with_dates(exclude_dates, include_dates)


def as_calendar(calendar_id: str | Calendar) -> Calendar:
    """What a ``calendar_id=`` argument stands for."""
    return calendar_id if isinstance(calendar_id, Calendar) else get_calendar(calendar_id)
