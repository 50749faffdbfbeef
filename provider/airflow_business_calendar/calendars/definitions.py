"""What a calendar is made of: a tree whose leaves are sources, and whose nodes join, invert and edit them.

Each node makes its table of a year from its children's. A day is known whenever the known parts decide it.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import MINYEAR, date
from functools import lru_cache
from typing import ClassVar, TypeAlias

from airflow_business_calendar.calendars.exchanges import Exchange
from airflow_business_calendar.calendars.source import (
    ALL_YEARS,
    SATURDAY,
    CalendarRangeError,
    CalendarSource,
    PlainWeek,
    Session,
    SourceYear,
    days_of,
    on_weekdays,
    remembered,
)
from airflow_business_calendar.recurrence import days_in_year
from airflow_business_calendar.wording import WEEKDAYS

#: For each day of a year, whether it is open, or None if it lies outside the data.
YearTable: TypeAlias = tuple[bool | None, ...]


class Definition:
    """A node of the tree. Unless it says otherwise, it answers as its children do."""

    @property
    def children(self) -> tuple[Definition, ...]:
        """The definitions that this one is made from."""
        return ()

    def compile(self, _year: int, tables: Sequence[YearTable], /) -> YearTable:
        """The table of a year, from each child's."""
        return tables[0]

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

    def is_weekend(self, day: date, /) -> bool:
        return any(child.is_weekend(day) for child in self.children)

    def table(self, year: int, without: frozenset[FromSource] = frozenset()) -> YearTable:
        """The table of a year. The sources in ``without`` count as having no data, which shows what rests on them."""
        return _shared_table(self, year, without)

    def is_open(self, day: date, without: frozenset[FromSource] = frozenset()) -> bool | None:
        """The day's place in the table of its year."""
        return self.table(day.year, without)[day.toordinal() - date(day.year, 1, 1).toordinal()]

    def closes(self, day: date) -> bool:
        """Whether ``day`` is known to be closed."""
        return self.is_open(day) is False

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


@lru_cache(maxsize=8192)
def _shared_table(definition: Definition, year: int, without: frozenset[FromSource]) -> YearTable:
    """Compiled once for all equal definitions in the process."""
    if isinstance(definition, FromSource) and (definition in without or not definition.knows(year)):
        return (None,) * len(days_of(year))
    return definition.compile(year, [child.table(year, without) for child in definition.children])


@lru_cache(maxsize=64)
def _by_year(named_days: frozenset[tuple[date, str]]) -> dict[int, dict[date, str]]:
    years: dict[int, dict[date, str]] = {}
    for day, name in named_days:
        years.setdefault(day.year, {})[day] = name
    return years


@dataclass(frozen=True)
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
        # Hong Kong's public holidays are the legal minimum of a six-day week. Offices, which close on Saturdays, keep
        # the longer list of general holidays.
        is_hong_kong_office = self.source.id == "country:HK" and SATURDAY in (self.weekend or ())
        return (*self.categories, "optional") if is_hong_kong_office else self.categories

    @property
    def source_years(self) -> range:
        """The years whose holidays the source may give, which depends on ``beyond_data``."""
        extent = self.source.extent()
        return extent.forecast_years if self.beyond_data == "forecast" else extent.years

    @property
    def known_years(self) -> range:
        """The unbroken run of years for which it answers."""
        years = ALL_YEARS if self.beyond_data == "weekdays" else self.source_years
        start, stop = years.start, years.stop
        while self.own_year(start - 1):
            start -= 1
        while self.own_year(stop):
            stop += 1
        return range(start, stop)

    def own_year(self, year: int) -> dict[date, str]:
        """The holidays that the user gave for ``year``, if any."""
        return _by_year(self.own_holidays).get(year, {})

    def knows(self, year: int) -> bool:
        """Whether it answers for ``year``."""
        return year in self.known_years or bool(self.own_year(year))

    @remembered
    def year(self, year: int) -> SourceYear:
        """The source's year with the user's options. Outside the data it has only the user's holidays."""
        if year in self.source_years:
            days = self.source.year(year, self.all_categories)
        else:
            days = SourceYear(on_weekdays(self.source.usual_weekend(year), year))
        if own := frozenset(self.own_year(year)):
            days = SourceYear(days.weekend, own, days.make_up - own)
        return days if self.weekend is None else SourceYear(on_weekdays(self.weekend, year), days.holidays)

    def compile(self, year: int, _tables: Sequence[YearTable]) -> YearTable:
        closed = self.year(year).closed
        return tuple(day not in closed for day in days_of(year))

    def holiday_name(self, day: date) -> str | None:
        """The name of the holiday on ``day``; None outside the data."""
        if (own := self.own_year(day.year)) or day.year not in self.source_years:
            return own.get(day)
        return self.source.holiday_names(day.year, self.all_categories).get(day)

    def why_closed(self, day: date) -> str:
        is_holiday = day in self.year(day.year).holidays
        return (is_holiday and self.holiday_name(day)) or WEEKDAYS[day.weekday()]

    def is_estimated(self, day: date) -> bool:
        is_from_source = day.year in self.source_years and not self.own_year(day.year)
        return is_from_source and day in self.source.estimated_days(day.year, self.all_categories)

    def is_announced(self, year: int) -> bool:
        """Whether the holidays of ``year`` are final, or are the user's."""
        extent = self.source.extent()
        return (year in extent.years and year <= extent.last_final) or bool(self.own_year(year))

    def is_weekend(self, day: date) -> bool:
        return day in self.year(day.year).weekend

    def session(self, day: date) -> Session | None:
        """The session on ``day``, for a source that is an exchange."""
        assert isinstance(self.source, Exchange)
        if not self.knows(day.year):
            raise self.range_error(day)
        own = self.own_year(day.year)
        # The library has no session beyond its data, nor on a holiday that the user's list leaves out.
        is_unlisted = day.year not in self.source_years or (bool(own) and day in self.source.year(day.year).holidays)
        return None if day in own else self.source.session(day, assume_regular_hours=is_unlisted)

    def range_error(self, day: date) -> CalendarRangeError:
        """The error for a day outside the data."""
        years = self.known_years
        if day.year > years[-1]:
            cause = f"its last known day is {date(years[-1], 12, 31)}. {self.how_to_extend(day.year)}"
        else:
            cause = f"its first known day is {date(years[0], 1, 1)}. Start later, or {self._give_year(day.year)}."
        return CalendarRangeError(f"the calendar {self.label} has no data for {day}: {cause}", day)

    def how_to_extend(self, year: int) -> str:
        """The ways to get the holidays of a coming year."""
        libraries = "holidays, pandas_market_calendars and exchange_calendars" if self.exchanges else "holidays"
        advice = f"Upgrade {libraries}, or {self._give_year(year)}."
        if not self.knows(year) and year in self.source.extent().forecast_years:
            advice += " Until they are announced, beyond_data='forecast' takes the library's calculation."
        return advice

    def _give_year(self, year: int) -> str:
        return f"give all the year's holidays: get_calendar({self.label!r}, years={{{year}: read_dates('{year}.csv')}})"


@dataclass(frozen=True)
class Joint(Definition):
    """Two or more definitions, joined by one operator."""

    symbol: ClassVar[str]
    #: The answer with which one member decides a day, whatever the others say.
    decisive: ClassVar[bool]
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

    def compile(self, _year: int, tables: Sequence[YearTable]) -> YearTable:
        decisive, days = self.decisive, zip(*tables, strict=True)
        return tuple(decisive if decisive in answers else None if None in answers else not decisive for answers in days)

    def why_closed(self, day: date) -> str:
        reasons = {member: member.why_closed(day) for member in self.members if member.closes(day)}
        all_agree = len(reasons) == len(self.members) and len(set(reasons.values())) == 1
        if all_agree:
            return reasons[self.members[0]]
        return "; ".join(f"{reason} ({member.label})" for member, reason in reasons.items())


class BothOpen(Joint):
    """``a & b``."""

    symbol = "&"
    decisive = False


class EitherOpen(Joint):
    """``a | b``."""

    symbol = "|"
    decisive = True

    def is_weekend(self, day: date) -> bool:
        return all(member.is_weekend(day) for member in self.members)


@dataclass(frozen=True)
class Wrapper(Definition):
    """A definition that changes one other."""

    base: Definition

    @property
    def children(self) -> tuple[Definition]:
        return (self.base,)


class Inverted(Wrapper):
    """Open on the days that ``base`` is closed."""

    @property
    def label(self) -> str:
        return f"{_bracketed_label(self.base)} closed days"

    @property
    def exchanges(self) -> list[FromSource]:
        return []

    def compile(self, _year: int, tables: Sequence[YearTable]) -> YearTable:
        return tuple(None if is_open is None else not is_open for is_open in tables[0])

    def why_closed(self, _day: date) -> str:
        return f"a working day on {self.base.label}"

    def is_weekend(self, _day: date) -> bool:
        return False


@dataclass(frozen=True)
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
        days = zip(days_of(year), tables[0], strict=True)
        return tuple(day in self.included or (day not in self.excluded and is_open) for day, is_open in days)

    def why_closed(self, day: date) -> str:
        if reason := _by_year(self.reasons).get(day.year, {}).get(day):
            return reason
        return self.base.why_closed(day) if self.base.closes(day) else "excluded date"

    def is_estimated(self, day: date) -> bool:
        return day not in self.excluded and day not in self.included and self.base.is_estimated(day)


@dataclass(frozen=True)
class WithRecurrence(Wrapper):
    """``base``, closed on the days of an iCalendar recurrence rule that does not depend on when it starts."""

    rrule: str

    def compile(self, year: int, tables: Sequence[YearTable]) -> YearTable:
        closed = days_in_year(self.rrule, date(max(year - 1, MINYEAR), 1, 1), year)
        return tuple(day not in closed and is_open for day, is_open in zip(days_of(year), tables[0], strict=True))

    def why_closed(self, day: date) -> str:
        return self.base.why_closed(day) if self.base.closes(day) else "recurring closure"


@dataclass(frozen=True)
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


def _bracketed_label(definition: Definition) -> str:
    """A label, in brackets if it would otherwise bind wrongly inside a longer one."""
    label = definition.label
    return f"({label})" if " & " in label or " | " in label else label
