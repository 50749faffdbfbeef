"""The calendar of one country, market or exchange, with the user's options."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import date
from typing import Any

from airflow_business_calendar.calendars.calendar import Calendar
from airflow_business_calendar.calendars.errors import CalendarRangeError
from airflow_business_calendar.calendars.exchanges import Exchange
from airflow_business_calendar.calendars.source import Session, Source, SourceYear
from airflow_business_calendar.calendars.table import WEEKDAYS, YearTable, has, on_weekdays, whole_year


@dataclass(frozen=True, slots=True, repr=False)
class SourcedCalendar(Calendar):
    """A source and how to read it."""

    source: Source
    #: What the user calls it: ``TSE`` where the source is ``financial:XJPX``.
    alias: str
    #: Weekday numbers in place of the source's weekend and its make-up days; Monday is 0.
    weekend: tuple[int, ...] | None = None
    categories: tuple[str, ...] = ()
    beyond_data: str = "error"

    @property
    def label(self) -> str:
        return self.alias

    @property
    def binding_years(self) -> range | None:
        """The years outside which it refuses to answer, if there are any."""
        return self.source.years if self.beyond_data == "error" else None

    def knows(self, year: int) -> bool:
        """Whether it answers for ``year``."""
        return self.beyond_data != "error" or self.source.has_data(year)

    def name_in_source(self, day: date) -> str | None:
        """The source's name for the holiday on ``day``; None outside its data."""
        if not self.source.has_data(day.year):
            return None
        return self.source.holiday_names(day.year, self.categories).get(day)

    def session_in_source(self, day: date) -> Session | None:
        """The session on ``day``, for a source that is an exchange."""
        assert isinstance(self.source, Exchange)
        if not self.knows(day.year):
            raise self.range_error(day)
        return self.source.sessions(day.year).get(day)

    def range_error(self, day: date) -> CalendarRangeError:
        """The error for a day outside the data."""
        library = "pandas_market_calendars and exchange_calendars" if self._exchanges else "holidays"
        if self.last_day and day > self.last_day:
            cause = f"its last known day is {self.last_day}. Upgrade {library} for newer data"
        else:
            cause = f"its first known day is {self.first_day}. Start later"
        return CalendarRangeError(
            f"the calendar {self.label} has no data for {day}: {cause}, or use "
            f"get_calendar({self.label!r}, beyond_data='weekdays') and give the closures as exclude_dates.",
            day,
        )

    @property
    def _parts(self) -> tuple[SourcedCalendar, ...]:
        return (self,)

    @property
    def _exchanges(self) -> tuple[SourcedCalendar, ...]:
        return (self,) if isinstance(self.source, Exchange) else ()

    def _facts(self, year: int) -> SourceYear:
        if self.source.has_data(year):
            facts = self.source.year(year, self.categories)
        else:
            facts = SourceYear(on_weekdays(self.source.usual_weekend(year), year))
        return facts if self.weekend is None else SourceYear(on_weekdays(self.weekend, year), facts.holidays)

    def _compile(self, year: int) -> YearTable:
        if not self.knows(year):
            return YearTable(open=0, closed=0)
        facts = self._facts(year)
        closed = (facts.weekend | facts.holidays) & ~facts.make_up
        return YearTable(open=whole_year(year) & ~closed, closed=closed)

    def _why_closed(self, day: date) -> str:
        is_holiday = has(self._facts(day.year).holidays, day)
        return (is_holiday and self.name_in_source(day)) or WEEKDAYS[day.weekday()]

    def _is_estimated(self, day: date) -> bool:
        return not self._exchanges and "estimated" in (self.name_in_source(day) or "")

    def _definition(self) -> dict[str, Any]:
        definition: dict[str, Any] = {"source": self.source.id, "label": self.alias}
        if self.weekend is not None:
            definition["weekend"] = list(self.weekend)
        if self.categories:
            definition["categories"] = list(self.categories)
        if self.beyond_data != "error":
            definition["beyond_data"] = self.beyond_data
        return definition
