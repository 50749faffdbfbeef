"""A calendar as a value. Every answer about days comes from its table of the year."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from datetime import MAXYEAR, MINYEAR, date
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, runtime_checkable

from airflow_business_calendar.calendars.errors import CalendarRangeError
from airflow_business_calendar.calendars.source import PlainWeek, Session
from airflow_business_calendar.calendars.table import YearTable, has, position, span, to_days, walk, whole_year
from airflow_business_calendar.clock import as_date

if TYPE_CHECKING:
    from airflow_business_calendar.calendars.sourced import SourcedCalendar

Dates: TypeAlias = Iterable[date | str] | date | str | None

PAYLOAD_VERSION = 1
MAX_DATES = 100_000
MAX_CLOSED_YEARS = 100


@runtime_checkable
class WorkingDayCalendar(Protocol):
    """All that the rule engine needs of a calendar."""

    def is_working_day(self, day: date, /) -> bool:
        """Whether ``day`` is open."""


class Calendar(ABC):
    """Which days are open. Get one from ``get_calendar``; it is immutable, hashable and safe across threads.

    Every method raises ``CalendarRangeError`` if its answer depends on a day outside the data, and only then.
    """

    __slots__ = ()

    def is_working_day(self, day: date) -> bool:
        """Whether ``day`` is open."""
        day = _as_day(day)
        table, bit = year_table(self, day.year), 1 << position(day)
        if not (table.open | table.closed) & bit:
            raise self._outside_data(day)
        return bool(table.open & bit)

    def next_working_day(self, day: date) -> date:
        """The first working day strictly after ``day``."""
        return self.add_working_days(day, 1)

    def previous_working_day(self, day: date) -> date:
        """The last working day strictly before ``day``."""
        return self.add_working_days(day, -1)

    def add_working_days(self, day: date, n: int) -> date:
        """The ``n``th working day after ``day``, or before it if negative. ``day`` counts as 0, open or closed."""
        day = _as_day(day)
        if isinstance(n, bool) or not hasattr(n, "__index__"):
            raise ValueError(f"n is {n!r}. Give a whole number of working days.")
        return self._count_from(day, abs(n), 1 if n > 0 else -1) if n else day

    def working_days(self, start: date, end: date) -> list[date]:
        """The working days from ``start`` to ``end``, inclusive."""
        start, end = as_date(start, "start"), as_date(end, "end")
        days: list[date] = []
        for year in range(start.year, end.year + 1) if start <= end else ():
            table = year_table(self, year)
            wanted = span(max(start, date(year, 1, 1)), min(end, date(year, 12, 31)))
            if unknown := wanted & ~(table.open | table.closed):
                raise self._outside_data(to_days(unknown, year)[0])
            days += to_days(wanted & table.open, year)
        return days

    def working_days_in_year(self, year: int) -> tuple[date, ...]:
        """A year's working days, in order. Equal calendars share the result."""
        return _working_days_in_year(self, year)

    def holiday_name(self, day: date) -> str | None:
        """The English name of the holiday on ``day``, if it has one. It may fall on a weekend or an included date."""
        day = _as_day(day)
        self.is_working_day(day)
        names = (part.name_in_source(day) for part in self._parts)
        return "; ".join(dict.fromkeys(filter(None, names))) or None

    def why_closed(self, day: date) -> str | None:
        """A few words, such as "Saturday", "Mountain Day" or "excluded date"; None for a working day."""
        day = _as_day(day)
        return None if self.is_working_day(day) else self._why_closed(day)

    def is_estimated(self, day: date) -> bool:
        """Whether ``day`` has a holiday whose date is a forecast, as for one that waits on a sighting of the moon."""
        return self._is_estimated(_as_day(day))

    @property
    @abstractmethod
    def label(self) -> str:
        """A short name, such as ``JP`` or ``NYSE & XLON``."""

    @property
    def timezone(self) -> str | None:
        """The IANA name of the calendar's zone, or None where no one zone is evident."""
        zones = {part.source.timezone for part in self._parts if not isinstance(part.source, PlainWeek)} or {"UTC"}
        return zones.pop() if len(zones) == 1 else None

    @property
    def first_day(self) -> date | None:
        """The first day that all the calendar's sources have data for, or None if there is no such limit."""
        return max((date(years[0], 1, 1) for part in self._parts if (years := part.binding_years)), default=None)

    @property
    def last_day(self) -> date | None:
        """The last day that all the calendar's sources have data for, or None if there is no such limit."""
        return min((date(years[-1], 12, 31) for part in self._parts if (years := part.binding_years)), default=None)

    @property
    def has_sessions(self) -> bool:
        """Whether the calendar follows exactly one exchange, and so has opening and closing times."""
        return len({part.source for part in self._exchanges}) == 1

    def session(self, day: date) -> Session | None:
        """The exchange's session for ``day``, or None. Dates and weekends of your own do not add or remove one."""
        if not self.has_sessions:
            raise ValueError(
                f"the calendar {self.label} has no opening and closing times. "
                "They need exactly one exchange id, such as 'exchange:NYSE'."
            )
        return self._exchanges[0].session_in_source(_as_day(day))

    def __and__(self, other: Calendar) -> Calendar:
        """Open when both are."""
        from airflow_business_calendar.calendars.derived import BothOpen

        return BothOpen.of(self, other) if isinstance(other, Calendar) else NotImplemented

    def __or__(self, other: Calendar) -> Calendar:
        """Open when either is."""
        from airflow_business_calendar.calendars.derived import EitherOpen

        return EitherOpen.of(self, other) if isinstance(other, Calendar) else NotImplemented

    def inverted(self) -> Calendar:
        """Open exactly when this one is closed."""
        from airflow_business_calendar.calendars.derived import Inverted

        return self.base if isinstance(self, Inverted) else Inverted(self)

    def with_dates(self, exclude_dates: Dates = (), include_dates: Dates = ()) -> Calendar:
        """This calendar with some days closed and others opened. A day in both lists is open."""
        from airflow_business_calendar.calendars.derived import WithDates

        excluded, included = _as_days(exclude_dates, "exclude_dates"), _as_days(include_dates, "include_dates")
        return WithDates(self, excluded - included, included) if excluded or included else self

    def to_payload(self) -> dict[str, Any]:
        """The definition as JSON values, for ``calendar_from_payload``. It holds no holiday data."""
        return {"version": PAYLOAD_VERSION, **self._definition()}

    def __repr__(self) -> str:
        return f"<Calendar {self.label}>"

    @property
    @abstractmethod
    def _parts(self) -> tuple[SourcedCalendar, ...]:
        """The single-source calendars that this one is made of."""

    @property
    @abstractmethod
    def _exchanges(self) -> tuple[SourcedCalendar, ...]:
        """Those parts whose sessions fall on this calendar's working days."""

    @abstractmethod
    def _compile(self, year: int) -> YearTable: ...

    @abstractmethod
    def _why_closed(self, day: date, /) -> str: ...

    @abstractmethod
    def _is_estimated(self, day: date) -> bool: ...

    @abstractmethod
    def _definition(self) -> dict[str, Any]: ...

    def _outside_data(self, day: date) -> CalendarRangeError:
        return next(part for part in self._parts if not part.knows(day.year)).range_error(day)

    def _count_from(self, day: date, count: int, step: int) -> date:
        """Count over the days not known to be closed, so that an unknown day matters only before the answer."""
        bit = 1 << position(day)
        ahead = -2 * bit if step > 0 else bit - 1
        last_open_year = day.year
        for year in range(day.year, MAXYEAR + 1) if step > 0 else range(day.year, MINYEAR - 1, -1):
            table = year_table(self, year)
            candidates = whole_year(year) & ahead & ~table.closed
            for candidate in walk(candidates, year, step):
                if not has(table.open, candidate):
                    raise self._outside_data(candidate)
                if (count := count - 1) == 0:
                    return candidate
                last_open_year = year
            if abs(year - last_open_year) >= MAX_CLOSED_YEARS:
                break
            ahead = -1
        raise ValueError(
            f"the calendar {self.label} runs out of working days {'after' if step > 0 else 'before'} {day}. "
            "Check the count, and that the calendar is ever open."
        )


@lru_cache(maxsize=16384)
def year_table(calendar: Calendar, year: int) -> YearTable:
    """A calendar's year, compiled once for all equal calendars in the process."""
    return calendar._compile(year)


@lru_cache(maxsize=4096)
def _working_days_in_year(calendar: Calendar, year: int) -> tuple[date, ...]:
    return tuple(calendar.working_days(date(year, 1, 1), date(year, 12, 31)))


def _as_day(day: object) -> date:
    return day if type(day) is date else as_date(day, "day")


def _as_days(values: Dates, argument: str) -> frozenset[date]:
    if values is None:
        return frozenset()
    if isinstance(values, str | date):
        values = [values]
    if not isinstance(values, Iterable):
        raise ValueError(f"{argument} is {values!r}. Give a list of dates, or read_dates(path) for a file.")
    days = set()
    for count, value in enumerate(values, 1):
        if count > MAX_DATES:
            raise ValueError(f"{argument} has more than {MAX_DATES:,} dates. Give only the years that you schedule.")
        days.add(as_date(value, f"a value in {argument}"))
    return frozenset(days)
