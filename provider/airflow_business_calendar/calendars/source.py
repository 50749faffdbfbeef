"""What a calendar needs from whoever supplies its data: each year as sets of days, and errors for what is missing.

A set of days is an integer whose bit 0 is 1 January.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from datetime import MAXYEAR, date, datetime
from functools import lru_cache
from typing import ClassVar, NamedTuple

from airflow_business_calendar.clock import days_from

NO_CALENDAR = "NONE"
EVERY_DAY = "ALL"
SATURDAY = 5
SATURDAY_AND_SUNDAY = (5, 6)


class YearTable(NamedTuple):
    """The days known to be open and those known to be closed. A day in neither set lies outside the data."""

    open: int
    closed: int


@lru_cache(maxsize=256)
def days_of(year: int) -> tuple[date, ...]:
    """Every day of the year. All calendars share these objects, so a table of dates costs only its pointers."""
    return tuple(days_from(date(year, 1, 1), date(year, 12, 31)))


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


class UnknownCalendarError(ValueError):
    """No calendar has this id. The message names the nearest ones.

    >>> try:
    ...     get_calendar("Japan")
    ... except UnknownCalendarError as error:
    ...     print(error)
    no calendar 'Japan'. Did you mean 'JP' (Japan)? ...
    """


class ExchangeCalendarError(ValueError):
    """An exchange calendar was asked for, and the ``exchanges`` extra is not installed.

    >>> try:
    ...     calendar = get_calendar("exchange:NYSE")
    ... except ExchangeCalendarError:
    ...     calendar = get_calendar("NYSE")  # the same days, without the hours
    """


class CalendarRangeError(ValueError):
    """The answer depends on ``day``, for which the calendar has no data.

    >>> try:
    ...     get_calendar("ECB").is_working_day(date(1990, 1, 2))
    ... except CalendarRangeError as error:
    ...     print(error.day)
    1990-01-02
    """

    def __init__(self, message: str, day: date) -> None:
        super().__init__(message)
        self.day = day

    def __reduce__(self) -> tuple[type[CalendarRangeError], tuple[str, date]]:
        return type(self), (str(self), self.day)


class Session(NamedTuple):
    """When an exchange opens and closes for one trading day, in UTC. It may open on the evening before."""

    open: datetime
    close: datetime


class SourceYear(NamedTuple):
    """A source's facts about one year, as sets of days."""

    weekend: int
    holidays: int = 0
    #: Days that are worked although they fall on the weekend.
    make_up: int = 0

    @property
    def closed(self) -> int:
        return (self.weekend | self.holidays) & ~self.make_up


@dataclass(frozen=True, slots=True)
class CalendarSource(ABC):
    """Names a body of data. Making one loads nothing; the data is read on first use and shared by the process."""

    kind: ClassVar[str]
    code: str

    @property
    def id(self) -> str:
        """The id that names this source and no other."""
        return f"{self.kind}:{self.code}"

    @property
    @abstractmethod
    def name(self) -> str:
        """The name in words."""

    @property
    @abstractmethod
    def timezone(self) -> str | None:
        """The IANA zone, or None where no one zone is evident."""

    @property
    @abstractmethod
    def years(self) -> range | None:
        """The years that have data, or None if all do."""

    @property
    def forecast_years(self) -> range | None:
        """``years``, and any later ones that the library can calculate before they are announced."""
        return self.years

    @property
    def last_final_year(self) -> int:
        """In later ``years`` the holidays are answered, but are provisional: a yearly decree may still change them."""
        return MAXYEAR

    @property
    def supported_categories(self) -> tuple[str, ...]:
        """The kinds of holiday that it can tell apart."""
        return ()

    def categories_implied_by(self, _weekend: tuple[int, ...], /) -> tuple[str, ...]:
        """The kinds of holiday that everyone with this weekend keeps, beside the public ones."""
        return ()

    def has_data(self, year: int) -> bool:
        """Whether ``year`` is one of ``years``."""
        years = self.years
        return years is None or year in years

    @abstractmethod
    def usual_weekend(self, year: int, /) -> tuple[int, ...]:
        """The weekend at the end of ``year``, or of the nearest year that has data. Monday is 0."""

    @abstractmethod
    def year(self, year: int, categories: tuple[str, ...], /) -> SourceYear:
        """The facts about one of ``forecast_years``."""

    @abstractmethod
    def holiday_names(self, year: int, categories: tuple[str, ...], /) -> dict[date, str]:
        """The English names of a year's holidays."""

    def estimated_days(self, year: int, categories: tuple[str, ...]) -> set[date]:
        """The holidays whose date the library marks as an estimate."""
        return {day for day, name in self.holiday_names(year, categories).items() if "estimated" in name}


class PlainWeek(CalendarSource):
    """``NONE`` and ``ALL``: a week without holidays."""

    __slots__ = ()
    kind: ClassVar[str] = "plain"

    @property
    def name(self) -> str:
        return "Monday to Friday" if self.code == NO_CALENDAR else "Every day"

    @property
    def timezone(self) -> str:
        return "UTC"

    @property
    def years(self) -> None:
        return None

    def usual_weekend(self, _year: int) -> tuple[int, ...]:
        return SATURDAY_AND_SUNDAY if self.code == NO_CALENDAR else ()

    def year(self, year: int, _categories: tuple[str, ...]) -> SourceYear:
        return SourceYear(weekend=on_weekdays(self.usual_weekend(year), year))

    def holiday_names(self, _year: int, _categories: tuple[str, ...]) -> dict[date, str]:
        return {}
