"""English for numbers, dates and lists. It does not depend on the locale."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import date

from airflow_business_calendar.rules.vocabulary import WEEKDAY_NAMES, Count

MONTH_NAMES = (
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
)


def ordinal(number: int) -> str:
    """``1st``, ``12th``, ``23rd``."""
    suffix = "th" if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number}{suffix}"


def rank(count: int) -> str:
    """``first`` for 1, ``3rd`` for 3, ``last`` for -1, ``2nd-to-last`` for -2."""
    return {1: "first", -1: "last"}.get(count) or ordinal(abs(count)) + ("-to-last" if count < 0 else "")


def distance(days: int, count: Count = Count.CALENDAR) -> str:
    """``2 working days``, ``1 calendar day``, whatever the sign."""
    return f"{abs(days)} {'working' if count is Count.OPERATING else 'calendar'} day{'s' * (abs(days) != 1)}"


def dated(day: date) -> str:
    """``Sat 2026-08-15``."""
    return f"{WEEKDAY_NAMES[day.weekday()][:3]} {day}"


def listed(items: Sequence[str], most: int = 12) -> str:
    """``a, b and c``, cut short after ``most`` items."""
    if len(items) > most:
        items = [*items[:most], f"{len(items) - most} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
