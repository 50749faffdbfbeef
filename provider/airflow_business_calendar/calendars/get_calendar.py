"""``get_calendar``, and the checks on its options."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import date
from typing import Literal

from airflow_business_calendar.calendars.calendar import Calendar, Dates
from airflow_business_calendar.calendars.day_sets import WEEKDAYS
from airflow_business_calendar.calendars.definitions import FromSource
from airflow_business_calendar.calendars.errors import UnknownCalendarError
from airflow_business_calendar.calendars.files import read_dates
from airflow_business_calendar.calendars.ids import ResolvedId, resolve
from airflow_business_calendar.calendars.joining import join_ids
from airflow_business_calendar.calendars.public_holidays import PUBLIC
from airflow_business_calendar.expressions import evaluate


def get_calendar(
    calendar_id: str | Calendar,
    *,
    weekend: Iterable[str] | None = None,
    categories: Iterable[str] | None = None,
    exclude_dates: Dates = (),
    include_dates: Dates = (),
    beyond_data: Literal["error", "weekdays"] = "error",
) -> Calendar:
    """The calendar of a country (``JP``, ``US-CA``), a market (``NYSE``) or an exchange (``exchange:XTKS``).

    :param calendar_id: An id, in any letter case. ``NONE`` is Monday to Friday and ``ALL`` is every day.
    :param weekend: Weekday names, such as ``["fri", "sat"]``, in place of the calendar's weekend and make-up days.
    :param categories: Kinds of holiday to add to the public ones, such as ``["bank"]``.
    :param exclude_dates: Days to close.
    :param include_dates: Days to open, whatever else says.
    :param beyond_data: Outside the years that have data, ``"error"`` raises ``CalendarRangeError``, and
        ``"weekdays"`` opens every day but the weekend.

    >>> plant = get_calendar("DE-BY", exclude_dates=["2026-12-28"])
    >>> plant.next_working_day(date(2026, 12, 24))
    datetime.date(2026, 12, 29)
    """
    if beyond_data not in ("error", "weekdays"):
        raise ValueError(f"beyond_data is {beyond_data!r}. Use 'error' or 'weekdays'.")
    has_options = weekend is not None or categories is not None or beyond_data != "error"
    weekend_days, category_names = _weekend(weekend), _categories(categories)

    def calendar_of(one_id: str) -> Calendar:
        resolved = resolve(one_id)
        return Calendar(FromSource(*resolved, weekend_days, _supported(category_names, resolved), beyond_data))

    if isinstance(calendar_id, str) and "get_calendar(" in calendar_id:
        calendar_id = evaluate(calendar_id, {"get_calendar": get_calendar, "read_dates": read_dates, "date": date})
    if not isinstance(calendar_id, Calendar):
        return join_ids(_as_id(calendar_id), calendar_of).with_dates(exclude_dates, include_dates)
    if has_options:
        raise ValueError(
            f"weekend, categories and beyond_data apply to an id, and {calendar_id!r} is a finished calendar. "
            "Give them to the get_calendar() call that made it."
        )
    return calendar_id.with_dates(exclude_dates, include_dates)


def as_calendar(calendar_id: str | Calendar) -> Calendar:
    """What a ``calendar_id=`` argument stands for."""
    return calendar_id if isinstance(calendar_id, Calendar) else get_calendar(calendar_id)


def _as_id(value: object) -> str:
    if isinstance(value, str):
        return value
    if hasattr(value, "is_working_day"):
        raise UnknownCalendarError(
            f"a {type(value).__name__} cannot be stored with a DAG. "
            "Give its days to get_calendar() as exclude_dates and include_dates."
        )
    raise UnknownCalendarError(
        f"calendar_id is {value!r}. Give an id such as 'JP' or 'NONE', or a calendar such as "
        "get_calendar('NYSE') & get_calendar('XLON')."
    )


def _words(values: object, argument: str, example: str) -> list[str]:
    words = [values] if isinstance(values, str) or not isinstance(values, Iterable) else list(values)
    if not all(isinstance(word, str) for word in words):
        raise ValueError(f"{argument} is {values!r}. Give a list of names, such as {example}.")
    return [str(word).strip().lower() for word in words]


def _weekend(names: Iterable[str] | None) -> tuple[int, ...] | None:
    if names is None:
        return None
    # Numbers are refused: 5 is Saturday to Python, but Friday to cron and ISO.
    words = _words(names, "weekend", "['fri', 'sat']")
    numbers = {name[:size].lower(): n for n, name in enumerate(WEEKDAYS) for size in range(3, len(name) + 1)}
    for word in words:
        if word not in numbers:
            raise ValueError(f"weekend has {word!r}, which is no weekday. Give a list such as ['fri', 'sat'].")
    weekend = tuple(sorted({numbers[word] for word in words}))
    if len(weekend) == len(WEEKDAYS):
        raise ValueError("weekend has all seven days, so no day would be open. List only the days off.")
    return weekend


def _categories(names: Iterable[str] | None) -> set[str]:
    return set() if names is None else set(_words(names, "categories", "['bank']"))


def _supported(categories: set[str], resolved: ResolvedId) -> tuple[str, ...]:
    if not categories:
        return ()
    supported = resolved.source.supported_categories
    if unknown := sorted(categories.difference(supported)):
        way_out = f"It has: {', '.join(sorted(supported))}." if supported else "It has none: leave categories out."
        raise ValueError(f"the calendar {resolved.alias} has no holiday category {unknown[0]!r}. {way_out}")
    return tuple(sorted(categories - {PUBLIC}))
