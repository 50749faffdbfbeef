"""One year of a calendar, as sets of days. A set is an integer whose bit 0 is 1 January."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from datetime import date
from functools import lru_cache
from typing import NamedTuple

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


class YearTable(NamedTuple):
    """The days known to be open and those known to be closed. A day in neither set lies outside the data."""

    open: int
    closed: int


@lru_cache(maxsize=256)
def days_of(year: int) -> tuple[date, ...]:
    """Every day of the year. All calendars share these objects, so a table of dates costs only its pointers."""
    return tuple(map(date.fromordinal, range(date(year, 1, 1).toordinal(), date(year, 12, 31).toordinal() + 1)))


def position(day: date) -> int:
    """The bit that stands for ``day`` in its year."""
    return day.toordinal() - date(day.year, 1, 1).toordinal()


def to_bits(days: Iterable[date], year: int) -> int:
    """The set of those ``days`` that are in ``year``."""
    new_year = date(year, 1, 1).toordinal()
    return sum({1 << day.toordinal() - new_year for day in days if day.year == year})


def to_days(bits: int, year: int) -> tuple[date, ...]:
    """The days in a set, in order."""
    return tuple(day for day, bit in zip(days_of(year), reversed(f"{bits:b}"), strict=False) if bit == "1")


def walk(bits: int, year: int, step: int) -> Iterator[date]:
    """The days in a set, one at a time: from the first if ``step`` is 1, from the last if it is -1."""
    days = days_of(year)
    while bits:
        nearest = (bits & -bits if step > 0 else bits).bit_length() - 1
        yield days[nearest]
        bits ^= 1 << nearest


def has(bits: int, day: date) -> bool:
    """Whether a set for the year of ``day`` holds it."""
    return bool(bits >> position(day) & 1)


def span(first: date, last: date) -> int:
    """The set of days from ``first`` to ``last``, inclusive, which are in one year."""
    return (2 << position(last)) - (1 << position(first))


def whole_year(year: int) -> int:
    """The set of all days of the year."""
    return span(date(year, 1, 1), date(year, 12, 31))


def on_weekdays(weekdays: Collection[int], year: int) -> int:
    """The set of days that fall on ``weekdays``, where Monday is 0."""
    return to_bits((day for day in days_of(year) if day.weekday() in weekdays), year)
