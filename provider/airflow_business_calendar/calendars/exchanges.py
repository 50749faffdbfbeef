"""Exchanges and their sessions, from ``pandas_market_calendars``. Nothing else imports pandas."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from itertools import groupby
from threading import RLock
from types import ModuleType
from typing import Any, ClassVar

from airflow_business_calendar.calendars.errors import ExchangeCalendarError, UnknownCalendarError
from airflow_business_calendar.calendars.source import Session, Source, SourceYear
from airflow_business_calendar.calendars.table import WEEKDAYS, days_of, on_weekdays, to_bits, to_days, whole_year
from airflow_business_calendar.calendars.zones import exchange_zone
from airflow_business_calendar.clock import to_utc

INSTALL_HINT = "Install the 'exchanges' extra on every Airflow component, or `pip install pandas-market-calendars`."

# The library's calendars, and the pandas holiday rules that they share, keep caches without a lock.
_LOCK = RLock()


@dataclass(frozen=True, slots=True)
class Exchange(Source):
    """An exchange, under the library's own spelling of its name."""

    kind: ClassVar[str] = "exchange"

    @property
    def name(self) -> str:
        return str(_market(self.code).full_name)

    @property
    def timezone(self) -> str:
        market = _market(self.code)
        return exchange_zone(market.name, str(market.tz))

    @property
    def years(self) -> range | None:
        return _years(self.code)

    def year(self, year: int, _categories: tuple[str, ...]) -> SourceYear:
        return _year(self.code, year)

    def holiday_names(self, year: int, _categories: tuple[str, ...]) -> dict[date, str]:
        return _names(self.code, year)

    def sessions(self, year: int) -> dict[date, Session]:
        """A year's sessions. Outside ``years``, the regular hours on every day but the weekend."""
        return _sessions(self.code, year)


def exchange_names() -> list[str]:
    """The library's names, which are case-sensitive."""
    return list(_library().get_calendar_names())


def _library() -> ModuleType:
    try:
        import pandas_market_calendars
    except ImportError as error:
        raise ExchangeCalendarError(f"exchange calendars need pandas_market_calendars. {INSTALL_HINT}") from error
    library: ModuleType = pandas_market_calendars
    return library


@lru_cache(maxsize=256)
def _market(code: str) -> Any:
    if code not in exchange_names():
        raise UnknownCalendarError(
            f"pandas_market_calendars {_library().__version__} has no calendar {code!r}. "
            "Install the same release of it on every Airflow component."
        )
    with _LOCK, warnings.catch_warnings():
        # The warning is about lunch breaks, which a session does not show.
        warnings.filterwarnings("ignore", message=".*are discontinued")
        return _library().get_calendar(code)


@lru_cache(maxsize=256)
def _years(code: str) -> range | None:
    with _LOCK:
        closures = _market(code).holidays().holidays
    years = sorted({day.item().year for day in closures})
    if not years:
        return None
    runs = ([year for _, year in run] for _, run in groupby(enumerate(years), lambda pair: pair[1] - pair[0]))
    longest = max(runs, key=len)
    return range(longest[0], longest[-1] + 1)


@lru_cache(maxsize=8192)
def _year(code: str, year: int) -> SourceYear:
    market, years = _market(code), _years(code)
    weekend = on_weekdays([n for n, name in enumerate(WEEKDAYS) if name[:3] not in market.weekmask], year)
    if years is None or year not in years:
        return SourceYear(weekend)
    with _LOCK:
        trading = to_bits(market.valid_days(date(year, 1, 1), date(year, 12, 31)).date, year)
    return SourceYear(weekend, holidays=whole_year(year) & ~trading & ~weekend, make_up=trading & weekend)


@lru_cache(maxsize=256)
def _names(code: str, year: int) -> dict[date, str]:
    closures = to_days(_year(code, year).holidays, year)
    with _LOCK:
        rules = _market(code).regular_holidays
        named = rules.holidays(date(year, 1, 1), date(year, 12, 31), return_name=True) if rules and closures else {}
    names = {stamp.date(): name for stamp, name in named.items()}
    return {day: names.get(day, "Exchange holiday") for day in closures}


@lru_cache(maxsize=128)
def _sessions(code: str, year: int) -> dict[date, Session]:
    with _LOCK:
        schedule = _market(code).schedule(days_of(year)[0], days_of(year)[-1])
    opens, closes = (map(to_utc, schedule[column]) for column in ("market_open", "market_close"))
    return dict(zip(schedule.index.date, map(Session, opens, closes), strict=True))
