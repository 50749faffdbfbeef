"""What a calendar is made of: sources, and the ways to join, invert and edit them.

A definition is a tree. Each node makes its table of a year from its children's, and a day is known whenever the known
parts are enough to decide it.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import MINYEAR, date
from functools import lru_cache, reduce
from operator import and_, or_
from typing import ClassVar

from airflow_business_calendar.calendars.exchanges import Exchange
from airflow_business_calendar.calendars.source import (
    CalendarRangeError,
    CalendarSource,
    PlainWeek,
    Session,
    SourceYear,
    YearTable,
    has,
    on_weekdays,
    to_bits,
    whole_year,
)
from airflow_business_calendar.recurrence import days_in_year
from airflow_business_calendar.wording import WEEKDAYS


class Definition(ABC):
    """A node of the tree. Unless it says otherwise, it answers as its children do."""

    __slots__ = ()

    @property
    @abstractmethod
    def children(self) -> tuple[Definition, ...]:
        """The definitions that this one is made from."""

    @abstractmethod
    def compile(self, year: int, tables: Sequence[YearTable], /) -> YearTable:
        """The table of ``year``, from each child's."""

    @property
    def label(self) -> str:
        return self.children[0].label

    @property
    def zones(self) -> set[str | None]:
        """The zones of the places that it describes."""
        return {zone for child in self.children for zone in child.zones}

    @property
    def exchanges(self) -> list[FromSource]:
        """The sources whose sessions fall on its working days."""
        return [exchange for child in self.children for exchange in child.exchanges]

    def why_closed(self, day: date, /) -> str:
        """The reason for a day that it closes."""
        return self.children[0].why_closed(day)

    def is_estimated(self, day: date) -> bool:
        return any(child.is_estimated(day) for child in self.children)

    def is_assumed(self, day: date) -> bool:
        return any(child.is_assumed(day) for child in self.children)

    def is_weekend(self, day: date, /) -> bool:
        return any(child.is_weekend(day) for child in self.children)

    def closes(self, day: date) -> bool:
        """Whether ``day`` is known to be closed."""
        return has(year_table(self, day.year).closed, day)

    @property
    def depth(self) -> int:
        return 1 + max((child.depth for child in self.children), default=0)

    def nodes(self) -> Iterator[Definition]:
        """This definition and every one below it."""
        yield self
        for child in self.children:
            yield from child.nodes()

    def sources(self) -> list[FromSource]:
        return [node for node in self.nodes() if isinstance(node, FromSource)]


@lru_cache(maxsize=16384)
def year_table(definition: Definition, year: int) -> YearTable:
    """A definition's year, compiled once for all equal definitions in the process."""
    return definition.compile(year, [year_table(child, year) for child in definition.children])


@dataclass(frozen=True, slots=True)
class FromSource(Definition):
    """One country, market or exchange, with the user's options."""

    source: CalendarSource
    #: What the user calls it: ``TSE`` where the source is ``financial:XJPX``.
    alias: str
    #: Weekday numbers in place of the source's weekend and its make-up days; Monday is 0.
    weekend: tuple[int, ...] | None = None
    categories: tuple[str, ...] = ()
    beyond_data: str = "error"
    #: The user's holidays, each with its name. A year that has any takes them in place of the source's.
    own_holidays: frozenset[tuple[date, str]] = frozenset()

    @property
    def children(self) -> tuple[()]:
        return ()

    @property
    def label(self) -> str:
        return self.alias

    @property
    def zones(self) -> set[str | None]:
        return set() if isinstance(self.source, PlainWeek) else {self.source.timezone}

    @property
    def exchanges(self) -> list[FromSource]:
        return [self] if isinstance(self.source, Exchange) else []

    @property
    def all_categories(self) -> tuple[str, ...]:
        """The categories that the user gave, and any that go with the user's weekend."""
        return (*self.categories, *self.source.categories_implied_by(self.weekend or ()))

    @property
    def known_years(self) -> range | None:
        """The unbroken run of years for which it answers, or None if it answers for all."""
        years = self.source_years
        if years is None or self.beyond_data == "weekdays":
            return None
        own, start, stop = _by_year(self.own_holidays), years.start, years.stop
        while start - 1 in own:
            start -= 1
        while stop in own:
            stop += 1
        return range(start, stop)

    @property
    def source_years(self) -> range | None:
        """The years for which the source is asked."""
        return self.source.forecast_years if self.beyond_data == "forecast" else self.source.years

    def asks_source(self, year: int) -> bool:
        years = self.source_years
        return years is None or year in years

    def own_year(self, year: int) -> dict[date, str]:
        """The holidays that the user gave for ``year``, if any."""
        return _by_year(self.own_holidays).get(year, {})

    def knows(self, year: int) -> bool:
        """Whether it answers for ``year``."""
        return self.beyond_data == "weekdays" or self.asks_source(year) or bool(self.own_year(year))

    def compile(self, year: int, _tables: Sequence[YearTable]) -> YearTable:
        if not self.knows(year):
            return YearTable(open=0, closed=0)
        closed = source_year(self, year).closed
        return YearTable(open=whole_year(year) & ~closed, closed=closed)

    def holiday_name(self, day: date) -> str | None:
        """The name of the holiday on ``day``; None outside the data."""
        if (own := self.own_year(day.year)) or not self.asks_source(day.year):
            return own.get(day)
        return self.source.holiday_names(day.year, self.all_categories).get(day)

    def why_closed(self, day: date) -> str:
        is_holiday = has(source_year(self, day.year).holidays, day)
        return (is_holiday and self.holiday_name(day)) or WEEKDAYS[day.weekday()]

    def is_estimated(self, day: date) -> bool:
        is_from_source = self.asks_source(day.year) and not self.own_year(day.year)
        return is_from_source and day in self.source.estimated_days(day.year, self.all_categories)

    def is_assumed(self, day: date) -> bool:
        return not _is_announced(self.source, day.year) and not self.own_year(day.year)

    def is_weekend(self, day: date) -> bool:
        return has(source_year(self, day.year).weekend, day)

    def session(self, day: date) -> Session | None:
        """The session on ``day``, for a source that is an exchange."""
        assert isinstance(self.source, Exchange)
        if not self.knows(day.year):
            raise self.range_error(day)
        own = self.own_year(day.year)
        if day in own:
            return None
        if not self.asks_source(day.year):
            return self.source.regular_session(day)
        is_reopened = own and has(self.source.year(day.year, ()).holidays, day)
        return self.source.regular_session(day) if is_reopened else self.source.session(day)

    def range_error(self, day: date) -> CalendarRangeError:
        """The error for a day outside the data."""
        years = self.known_years
        assert years is not None
        if day.year > years[-1]:
            cause = f"its last known day is {date(years[-1], 12, 31)}. {self.how_to_extend(day.year)}"
        else:
            cause = f"its first known day is {date(years[0], 1, 1)}. Start later, or {self._give_year(day.year)}."
        return CalendarRangeError(f"the calendar {self.label} has no data for {day}: {cause}", day)

    def how_to_extend(self, year: int) -> str:
        """The ways to get the holidays of a coming year."""
        libraries = "holidays, pandas_market_calendars and exchange_calendars" if self.exchanges else "holidays"
        advice = f"Upgrade {libraries}, or {self._give_year(year)}."
        if not self.knows(year) and year in (self.source.forecast_years or ()):
            advice += " Until they are announced, beyond_data='forecast' takes the library's calculation."
        return advice

    def _give_year(self, year: int) -> str:
        return f"give all the year's holidays: get_calendar({self.label!r}, years={{{year}: read_dates('{year}.csv')}})"


@lru_cache(maxsize=4096)
def _is_announced(source: CalendarSource, year: int) -> bool:
    return source.has_data(year) and year <= source.last_final_year


@lru_cache(maxsize=64)
def _by_year(named_days: frozenset[tuple[date, str]]) -> dict[int, dict[date, str]]:
    years: dict[int, dict[date, str]] = {}
    for day, name in named_days:
        years.setdefault(day.year, {})[day] = name
    return years


@lru_cache(maxsize=4096)
def source_year(definition: FromSource, year: int) -> SourceYear:
    """A source's year with the user's options. Outside the data it has only the user's holidays."""
    source, weekend = definition.source, definition.weekend
    if definition.asks_source(year):
        facts = source.year(year, definition.all_categories)
    else:
        facts = SourceYear(on_weekdays(source.usual_weekend(year), year))
    if own := to_bits(definition.own_year(year), year):
        facts = SourceYear(facts.weekend, own, facts.make_up & ~own)
    return facts if weekend is None else SourceYear(on_weekdays(weekend, year), facts.holidays)


@dataclass(frozen=True, slots=True)
class Joint(Definition):
    """Two or more definitions, joined by one operator."""

    symbol: ClassVar[str]
    #: Whether one closed member decides a day. Otherwise one open member does.
    closed_decides: ClassVar[bool]
    members: tuple[Definition, ...]

    @classmethod
    def of(cls, *operands: Definition) -> Definition:
        """Join definitions, so that ``a & b & c`` has three members and ``a & a`` is ``a``."""
        members: list[Definition] = []
        for operand in operands:
            members += operand.members if isinstance(operand, cls) else [operand]
        distinct = tuple(dict.fromkeys(members))
        return cls(distinct) if len(distinct) > 1 else distinct[0]

    @property
    def children(self) -> tuple[Definition, ...]:
        return self.members

    @property
    def label(self) -> str:
        return f" {self.symbol} ".join(map(_bracketed_label, self.members))

    def why_closed(self, day: date) -> str:
        reasons = {member: member.why_closed(day) for member in self.members if member.closes(day)}
        all_agree = len(reasons) == len(self.members) and len(set(reasons.values())) == 1
        if all_agree:
            return reasons[self.members[0]]
        return "; ".join(f"{reason} ({member.label})" for member, reason in reasons.items())

    def is_assumed(self, day: date) -> bool:
        announced = [member for member in self.members if not member.is_assumed(day)]
        is_decided = any(member.closes(day) == self.closed_decides for member in announced)
        return len(announced) < len(self.members) and not is_decided


class BothOpen(Joint):
    """``a & b``."""

    __slots__ = ()
    symbol: ClassVar[str] = "&"
    closed_decides: ClassVar[bool] = True

    def compile(self, _year: int, tables: Sequence[YearTable]) -> YearTable:
        open_sets, closed_sets = zip(*tables, strict=True)
        return YearTable(open=reduce(and_, open_sets), closed=reduce(or_, closed_sets))


class EitherOpen(Joint):
    """``a | b``."""

    __slots__ = ()
    symbol: ClassVar[str] = "|"
    closed_decides: ClassVar[bool] = False

    def compile(self, _year: int, tables: Sequence[YearTable]) -> YearTable:
        open_sets, closed_sets = zip(*tables, strict=True)
        return YearTable(open=reduce(or_, open_sets), closed=reduce(and_, closed_sets))

    def is_weekend(self, day: date) -> bool:
        return all(member.is_weekend(day) for member in self.members)


@dataclass(frozen=True, slots=True)
class Wrapper(Definition):
    """A definition that changes one other."""

    base: Definition

    @property
    def children(self) -> tuple[Definition]:
        return (self.base,)


class Inverted(Wrapper):
    """Open on the days that ``base`` is closed."""

    __slots__ = ()

    @property
    def label(self) -> str:
        return f"{_bracketed_label(self.base)} closed days"

    @property
    def exchanges(self) -> list[FromSource]:
        return []

    def compile(self, _year: int, tables: Sequence[YearTable]) -> YearTable:
        (base,) = tables
        return YearTable(open=base.closed, closed=base.open)

    def why_closed(self, _day: date) -> str:
        return f"a working day on {self.base.label}"

    def is_weekend(self, _day: date) -> bool:
        return False


@dataclass(frozen=True, slots=True)
class WithDates(Wrapper):
    """``base`` with some days decided by the user. No day is in both sets."""

    excluded: frozenset[date]
    included: frozenset[date]
    #: Those of the excluded days that have a reason, each with it.
    reasons: frozenset[tuple[date, str]]

    @classmethod
    def of(cls, base: Definition, closures: Mapping[date, str | None], included: frozenset[date]) -> WithDates:
        """Put dates on top of ``base``. They merge with those that it has, so that edits in a loop do not nest."""
        excluded = frozenset(closures) - included
        reasons = {day: reason for day, reason in closures.items() if reason}
        if isinstance(base, WithDates):
            excluded, included = (base.excluded - included) | excluded, (base.included - excluded) | included
            reasons = dict(base.reasons) | reasons
            base = base.base
        return cls(base, excluded, included, frozenset(pair for pair in reasons.items() if pair[0] in excluded))

    def compile(self, year: int, tables: Sequence[YearTable]) -> YearTable:
        (base,) = tables
        excluded, included = to_bits(self.excluded, year), to_bits(self.included, year)
        return YearTable(open=base.open & ~excluded | included, closed=base.closed & ~included | excluded)

    def why_closed(self, day: date) -> str:
        if reason := _by_year(self.reasons).get(day.year, {}).get(day):
            return reason
        return self.base.why_closed(day) if self.base.closes(day) else "excluded date"

    def is_estimated(self, day: date) -> bool:
        return day not in self.excluded and day not in self.included and self.base.is_estimated(day)

    def is_assumed(self, day: date) -> bool:
        return day not in self.excluded and day not in self.included and self.base.is_assumed(day)


@dataclass(frozen=True, slots=True)
class WithRecurrence(Wrapper):
    """``base``, closed on the days of an iCalendar recurrence rule."""

    rrule: str
    #: The rule's first day. None for one that holds in every year.
    starting: date | None
    reason: str

    def days(self, year: int) -> frozenset[date]:
        return days_in_year(self.rrule, self.starting or date(max(year - 1, MINYEAR), 1, 1), year)

    def compile(self, year: int, tables: Sequence[YearTable]) -> YearTable:
        (base,), closed = tables, to_bits(self.days(year), year)
        return YearTable(open=base.open & ~closed, closed=base.closed | closed)

    def why_closed(self, day: date) -> str:
        return self.base.why_closed(day) if self.base.closes(day) else self.reason

    def is_assumed(self, day: date) -> bool:
        return day not in self.days(day.year) and self.base.is_assumed(day)


@dataclass(frozen=True, slots=True)
class Named(Wrapper):
    """``base`` under a company's own name, and in its zone if it gives one."""

    name: str
    timezone: str | None

    @property
    def label(self) -> str:
        return self.name

    @property
    def zones(self) -> set[str | None]:
        return {self.timezone} if self.timezone else self.base.zones

    def compile(self, _year: int, tables: Sequence[YearTable]) -> YearTable:
        return tables[0]


def _bracketed_label(definition: Definition) -> str:
    """A label, in brackets if it would otherwise bind wrongly inside a longer one."""
    label = definition.label
    return f"({label})" if " & " in label or " | " in label else label
