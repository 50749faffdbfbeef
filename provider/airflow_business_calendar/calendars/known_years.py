"""Where one id's data ends: the years that its source has, those given as ``years=``, and ``beyond_data``."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import lru_cache

from airflow_business_calendar.calendars.definitions import Definition, by_year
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
from airflow_business_calendar.wording import WEEKDAYS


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

    def sources(self) -> list[FromSource]:
        return [self]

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
        own, start, stop = by_year(self.own_holidays), years.start, years.stop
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
        return by_year(self.own_holidays).get(year, {})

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
