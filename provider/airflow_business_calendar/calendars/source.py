"""What a calendar needs from whoever supplies its data: which years it has, their days, and errors for the others."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from datetime import MAXYEAR, MINYEAR, date, datetime
from functools import lru_cache
from typing import ClassVar, NamedTuple, TypeVar, cast

from airflow_business_calendar.clock import days_from

F = TypeVar("F", bound=Callable[..., object])

NO_CALENDAR = "NONE"
EVERY_DAY = "ALL"
SATURDAY = 5
SATURDAY_AND_SUNDAY = (5, 6)
ALL_YEARS = range(MINYEAR, MAXYEAR + 1)


def remembered(function: F) -> F:
    """Keep recent results for the whole process. On a method of a frozen dataclass, equal instances share them."""
    return cast("F", lru_cache(maxsize=2048)(function))


@lru_cache(maxsize=256)
def days_of(year: int) -> tuple[date, ...]:
    """Every day of the year. All calendars share these objects, so a table of dates costs only its pointers."""
    return tuple(days_from(date(year, 1, 1), date(year, 12, 31)))


@remembered
def on_weekdays(weekdays: tuple[int, ...], year: int) -> frozenset[date]:
    """The days that fall on ``weekdays``, where Monday is 0."""
    return frozenset(day for day in days_of(year) if day.weekday() in weekdays)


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


class Extent(NamedTuple):
    """The years that a source has."""

    first: int = MINYEAR
    last: int = MAXYEAR
    #: Up to this year, the library can calculate holidays that are not yet announced.
    last_forecast: int = MAXYEAR
    #: Later years are answered, but are provisional: a yearly decree may still change them.
    last_final: int = MAXYEAR

    @property
    def years(self) -> range:
        return range(self.first, self.last + 1)

    @property
    def forecast_years(self) -> range:
        return range(self.first, self.last_forecast + 1)


class SourceYear(NamedTuple):
    """A source's days in one year."""

    weekend: frozenset[date]
    holidays: frozenset[date] = frozenset()
    #: Days that are worked although they fall on the weekend.
    make_up: frozenset[date] = frozenset()

    @property
    def closed(self) -> frozenset[date]:
        return (self.weekend | self.holidays) - self.make_up


@dataclass(frozen=True)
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
    def supported_categories(self) -> tuple[str, ...]:
        """The kinds of holiday that it can tell apart."""
        return ()

    def extent(self) -> Extent:
        return Extent()

    def usual_weekend(self, _year: int, /) -> tuple[int, ...]:
        """The weekend at the end of a year, or of the nearest year that has data. Monday is 0."""
        return SATURDAY_AND_SUNDAY

    def year(self, year: int, _categories: tuple[str, ...] = (), /) -> SourceYear:
        """The days of a year that it has or can forecast."""
        return SourceYear(on_weekdays(self.usual_weekend(year), year))

    def holiday_names(self, _year: int, _categories: tuple[str, ...] = (), /) -> dict[date, str]:
        """The English names of a year's holidays."""
        return {}

    def estimated_days(self, year: int, categories: tuple[str, ...] = (), /) -> set[date]:
        """The holidays whose date the library marks as an estimate."""
        return {day for day, name in self.holiday_names(year, categories).items() if "estimated" in name}


class PlainWeek(CalendarSource):
    """``NONE`` and ``ALL``: a week without holidays."""

    kind = "plain"

    @property
    def name(self) -> str:
        return "Monday to Friday" if self.code == NO_CALENDAR else "Every day"

    @property
    def timezone(self) -> str:
        return "UTC"

    def usual_weekend(self, _year: int) -> tuple[int, ...]:
        return SATURDAY_AND_SUNDAY if self.code == NO_CALENDAR else ()
