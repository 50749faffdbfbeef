"""``Calendar``: the questions that can be asked about days, and its stored form. Answers come from tables of a year."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from functools import lru_cache
from itertools import compress
from typing import Any, Protocol, TypeAlias, runtime_checkable

from airflow_business_calendar.calendars.definitions import (
    BothOpen,
    Definition,
    EitherOpen,
    FromSource,
    Inverted,
    Named,
    WithDates,
    WithRecurrence,
)
from airflow_business_calendar.calendars.exchanges import Exchange
from airflow_business_calendar.calendars.public_holidays import BankDays, Country, Market
from airflow_business_calendar.calendars.source import (
    ALL_YEARS,
    CalendarRangeError,
    CalendarSource,
    PlainWeek,
    Session,
    days_of,
)
from airflow_business_calendar.clock import DAY, as_date
from airflow_business_calendar.stored.calendar import StoredCalendar, dump_calendar, load_calendar
from airflow_business_calendar.stored.codec import FormatError
from airflow_business_calendar.validation import as_int

Dates: TypeAlias = Iterable[date | str] | date | str | None

MAX_DATES = 100_000
MAX_WORKING_DAYS = 1_000_000
MAX_CLOSED_DAYS = 36_525
MAX_REASON_LENGTH = 200
# A level takes up to two of the 100 that MySQL allows in the JSON of a stored DAG.
MAX_DEPTH = 32
MAX_SOURCES = 2_000

_SOURCES: dict[str, type[CalendarSource]] = {
    each.kind: each for each in (PlainWeek, Country, Market, BankDays, Exchange)
}


@runtime_checkable
class WorkingDayCalendar(Protocol):
    """All that a rule needs of a calendar. Any object with this method will do, but a DAG cannot store one.

    >>> class FourDayWeek:
    ...     def is_working_day(self, day):
    ...         return day.weekday() < 4
    >>> isinstance(FourDayWeek(), WorkingDayCalendar)
    True
    """

    def is_working_day(self, day: date, /) -> bool:
        """Whether ``day`` is open."""


@dataclass(frozen=True, repr=False)
class Calendar:
    """Which days are open. Get one from ``get_calendar``; it is immutable, hashable and safe across threads.

    Every method raises ``CalendarRangeError`` if its answer depends on a day outside the data, and only then.

    :param definition: What the calendar is made of. ``get_calendar`` builds it, and its form is internal.

    >>> both = get_calendar("NYSE") & get_calendar("XLON")
    >>> both.next_working_day(date(2026, 4, 2))
    datetime.date(2026, 4, 7)
    """

    definition: Definition

    def is_working_day(self, day: date) -> bool:
        """Whether a day is open.

        :param day: The day. A ``datetime`` is refused, since its date depends on the zone.

        >>> get_calendar("JP").is_working_day(date(2026, 8, 11))
        False
        """
        day = as_date(day, "day")
        if (is_open := self.definition.is_open(day)) is None:
            raise self._outside_data(day)
        return is_open

    def next_working_day(self, day: date) -> date:
        """The first working day strictly after a day.

        :param day: The day to start from, open or closed.

        >>> get_calendar("JP").next_working_day(date(2026, 9, 18))
        datetime.date(2026, 9, 24)
        """
        return self.add_working_days(day, 1)

    def previous_working_day(self, day: date) -> date:
        """The last working day strictly before a day.

        :param day: The day to start from, open or closed.

        >>> get_calendar("JP").previous_working_day(date(2026, 9, 24))
        datetime.date(2026, 9, 18)
        """
        return self.add_working_days(day, -1)

    def add_working_days(self, day: date, n: int) -> date:
        """The day that is so many working days later.

        :param day: The day to start from. It counts as 0, open or closed.
        :param n: How many working days; earlier if negative.

        >>> get_calendar("ECB").add_working_days(date(2026, 4, 2), 2)
        datetime.date(2026, 4, 8)
        """
        day = as_date(day, "day")
        for _ in range(abs(as_int(n, "n", -MAX_WORKING_DAYS, MAX_WORKING_DAYS))):
            day = self._adjacent_working_day(day, DAY if n > 0 else -DAY)
        return day

    def working_days(self, start: date, end: date) -> list[date]:
        """The working days of a span, in order.

        :param start: The first day to consider.
        :param end: The last day to consider.

        >>> get_calendar("ECB").working_days(date(2026, 4, 2), date(2026, 4, 7))
        [datetime.date(2026, 4, 2), datetime.date(2026, 4, 7)]
        """
        start, end = as_date(start, "start"), as_date(end, "end")
        found: list[date] = []
        for year in range(start.year, end.year + 1):
            wanted = slice(bisect_left(days_of(year), start), bisect_right(days_of(year), end))
            days, table = days_of(year)[wanted], self.definition.table(year)[wanted]
            if None in table:
                raise self._outside_data(days[table.index(None)])
            found += compress(days, table)
        return found

    def working_days_in_year(self, year: int) -> tuple[date, ...]:
        """A year's working days, in order. Equal calendars share the result.

        :param year: The year.

        >>> len(get_calendar("NYSE").working_days_in_year(2025))
        250
        """
        return _working_days_in_year(self, year)

    def holiday_name(self, day: date) -> str | None:
        """The English name of a day's holiday, if it has one. It may fall on a weekend or on an included date.

        :param day: The day.

        >>> get_calendar("JP").holiday_name(date(2026, 8, 11))
        'Mountain Day'
        """
        day = as_date(day, "day")
        self.is_working_day(day)
        names = (source.holiday_name(day) for source in self.definition.sources())
        return "; ".join(dict.fromkeys(filter(None, names))) or None

    def why_closed(self, day: date) -> str | None:
        """A few words, such as "Saturday", "Mountain Day" or a closure's reason; None for a working day.

        :param day: The day.

        >>> (get_calendar("NYSE") & get_calendar("XLON")).why_closed(date(2026, 4, 6))
        'Easter Monday (XLON)'
        """
        day = as_date(day, "day")
        return None if self.is_working_day(day) else self.definition.why_closed(day)

    def is_weekend(self, day: date) -> bool:
        """Whether a day falls on the weekly rest, even if it is worked. Beyond the data, the nearest weekend holds.

        The weekend of ``a & b`` is either's, that of ``a | b`` is what they share, and an inverted calendar has none.

        :param day: The day.

        >>> get_calendar("SA").is_weekend(date(2026, 4, 3))
        True
        """
        return self.definition.is_weekend(as_date(day, "day"))

    def is_estimated(self, day: date) -> bool:
        """Whether a day has a holiday whose date is a forecast, as for one that waits on a sighting of the moon.

        :param day: The day.

        >>> get_calendar("TR").is_estimated(date(2060, 1, 1))
        False
        """
        return self.definition.is_estimated(as_date(day, "day"))

    def is_assumed(self, day: date) -> bool:
        """Whether a day depends on a year whose announced holidays the calendar lacks, so that any answer is a guess.

        :param day: The day.

        >>> get_calendar("CN", beyond_data="forecast").is_assumed(date(2060, 3, 1))
        True
        """
        day = as_date(day, "day")
        unannounced = frozenset(source for source in self.definition.sources() if not source.is_announced(day.year))
        return self.definition.is_open(day, without=unannounced) is None

    @property
    def label(self) -> str:
        """A short name, such as ``JP`` or ``NYSE & XLON``."""
        return self.definition.label

    @property
    def timezone(self) -> str | None:
        """The IANA name of the calendar's zone, or None where no one zone is evident."""
        zones = self.definition.zones or {"UTC"}
        return zones.pop() if len(zones) == 1 else None

    @property
    def first_day(self) -> date | None:
        """The first day that all the calendar's sources have data for, or None if there is no such limit."""
        return max((date(years[0], 1, 1) for years in self._known_years()), default=None)

    @property
    def last_day(self) -> date | None:
        """The last day that all the calendar's sources have data for, or None if there is no such limit."""
        return min((date(years[-1], 12, 31) for years in self._known_years()), default=None)

    @property
    def has_sessions(self) -> bool:
        """Whether the calendar follows exactly one exchange, and so has opening and closing times."""
        return len({exchange.source for exchange in self.definition.exchanges}) == 1

    @property
    def is_inverted(self) -> bool:
        """Whether the calendar is another one's closed days, from ``inverted()``."""
        return isinstance(self.definition, Inverted)

    def session(self, day: date) -> Session | None:
        """When the exchange opens and closes, or None. Dates and weekends of your own do not add or remove a session.

        :param day: The trading day.

        >>> str(get_calendar("exchange:NYSE").session(date(2025, 7, 3)).close)
        '2025-07-03 17:00:00+00:00'
        """
        if not self.has_sessions:
            raise ValueError(
                f"the calendar {self.label} has no opening and closing times. "
                "They need exactly one exchange id, such as 'exchange:NYSE'."
            )
        return self.definition.exchanges[0].session(as_date(day, "day"))

    def __and__(self, other: Calendar) -> Calendar:
        """Open when both are."""
        if not isinstance(other, Calendar):
            return NotImplemented
        return checked_calendar(BothOpen.of(self.definition, other.definition))

    def __or__(self, other: Calendar) -> Calendar:
        """Open when either is."""
        if not isinstance(other, Calendar):
            return NotImplemented
        return checked_calendar(EitherOpen.of(self.definition, other.definition))

    def inverted(self) -> Calendar:
        """A calendar that is open exactly when this one is closed.

        >>> get_calendar("ECB").inverted().next_working_day(date(2026, 3, 30))
        datetime.date(2026, 4, 3)
        """
        definition = self.definition
        return checked_calendar(definition.base if isinstance(definition, Inverted) else Inverted(definition))

    def with_dates(self, exclude_dates: Dates = (), include_dates: Dates = ()) -> Calendar:
        """This calendar with some days closed and others opened.

        :param exclude_dates: Days to close, or a dict of each day to its reason.
        :param include_dates: Days to open, even if they are also excluded.

        >>> get_calendar("FED").with_dates(["2026-12-24"]).next_working_day(date(2026, 12, 23))
        datetime.date(2026, 12, 28)
        """
        closures, included = as_days(exclude_dates, "exclude_dates"), as_days(include_dates, "include_dates")
        if not closures and not included:
            return self
        return checked_calendar(WithDates.of(self.definition, closures, frozenset(included)))

    def to_payload(self) -> dict[str, Any]:
        """The definition as JSON values, which is what a DAG stores. It holds no holiday data.

        >>> get_calendar("jp").to_payload()
        {'version': 1, 'source': 'country:JP', 'label': 'JP'}
        """
        return dump_calendar(_record(self.definition))

    def __repr__(self) -> str:
        return f"<Calendar {self.label}>"

    def _known_years(self) -> list[range]:
        return [years for source in self.definition.sources() if (years := source.known_years) != ALL_YEARS]

    def _outside_data(self, day: date) -> CalendarRangeError:
        return next(source for source in self.definition.sources() if not source.knows(day.year)).range_error(day)

    def _adjacent_working_day(self, day: date, step: timedelta) -> date:
        with suppress(OverflowError):
            for distance in range(1, MAX_CLOSED_DAYS):
                if self.is_working_day(day + distance * step):
                    return day + distance * step
        raise ValueError(
            f"the calendar {self.label} runs out of working days {'after' if step == DAY else 'before'} {day}. "
            "Check the count, and that the calendar is ever open."
        )


def checked_calendar(definition: Definition) -> Calendar:
    """The calendar of a definition that was built from others, if it is within the limits."""
    if definition.depth > MAX_DEPTH:
        raise ValueError(
            f"this calendar is nested over the limit of {MAX_DEPTH} levels. "
            "Join its members in one step, as in a & b & c, and put your own dates on the result."
        )
    if len(definition.sources()) > MAX_SOURCES:
        raise ValueError(f"this calendar joins over the limit of {MAX_SOURCES:,} ids, repeats included. Join fewer.")
    return Calendar(definition)


def how_to_extend(calendar: Calendar, day: date) -> str:
    """The ways to get real data for a day that is unknown or assumed."""
    lacking = [source for source in calendar.definition.sources() if not source.is_announced(day.year)]
    return min(lacking, key=lambda source: source.knows(day.year)).how_to_extend(day.year)


def calendar_from_payload(payload: Mapping[str, Any]) -> Calendar:
    """The calendar whose ``to_payload()`` gave ``payload``, in this release or an earlier one. It loads no data."""
    return Calendar(_shared(_definition(load_calendar(payload))))


@lru_cache(maxsize=4096)
def _working_days_in_year(calendar: Calendar, year: int) -> tuple[date, ...]:
    return tuple(calendar.working_days(date(year, 1, 1), date(year, 12, 31)))


def as_days(values: Dates, argument: str) -> dict[date, str | None]:
    """Each day, with its reason if ``values`` is a dict that gives one."""
    if values is None:
        return {}
    if isinstance(values, str | date):
        values = [values]
    if not isinstance(values, Iterable):
        raise ValueError(f"{argument} is {values!r}. Give a list of dates, or read_dates(path) for a file.")
    reasons = values if isinstance(values, Mapping) else {}
    days: dict[date, str | None] = {}
    for count, value in enumerate(values, 1):
        if count > MAX_DATES:
            raise ValueError(f"{argument} has more than {MAX_DATES:,} dates. Give only the years that you schedule.")
        day = as_date(value, f"a value in {argument}")
        reason = reasons.get(value)
        days[day] = " ".join(reason[:MAX_REASON_LENGTH].split()) if isinstance(reason, str) else None
    return days


@lru_cache(maxsize=1024)
def _shared(definition: Definition) -> Definition:
    """The first equal definition, so that later cache lookups test identity rather than compare dates."""
    return definition


def _record(definition: Definition) -> StoredCalendar:
    match definition:
        case FromSource(source, alias, weekend, categories, beyond_data, holidays):
            return StoredCalendar(source.id, alias, weekend, categories, beyond_data, dict(sorted(holidays)))
        case BothOpen(members):
            return StoredCalendar(all_of=list(map(_record, members)))
        case EitherOpen(members):
            return StoredCalendar(any_of=list(map(_record, members)))
        case Inverted(base):
            return StoredCalendar(inverted=_record(base))
        case WithDates(base, excluded, included, reasons):
            return StoredCalendar(
                base=_record(base), exclude=sorted(excluded), include=sorted(included), reasons=dict(sorted(reasons))
            )
        case WithRecurrence(base, rrule):
            return StoredCalendar(rrule=rrule, on=_record(base))
    assert isinstance(definition, Named)
    return StoredCalendar(name=definition.name, timezone=definition.timezone, of=_record(definition.base))


def _definition(node: StoredCalendar) -> Definition:
    if node.source:
        kind, _, code = node.source.partition(":")
        holidays = frozenset(node.holidays.items())
        return FromSource(_SOURCES[kind](code), node.label, node.weekend, node.categories, node.beyond_data, holidays)
    if node.base:
        excluded, included = frozenset(node.exclude or ()), frozenset(node.include or ())
        return WithDates(_definition(node.base), excluded, included, frozenset(node.reasons.items()))
    if node.on:
        return WithRecurrence(_definition(node.on), node.rrule)
    if node.of:
        return Named(_definition(node.of), node.name, node.timezone or None)
    if node.inverted:
        return Inverted(_definition(node.inverted))
    if node.all_of or node.any_of:
        return (BothOpen if node.all_of else EitherOpen)(tuple(map(_definition, node.all_of or node.any_of)))
    raise FormatError("this calendar is damaged: it names no source. Parse its DAG again.")
