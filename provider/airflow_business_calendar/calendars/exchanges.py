"""Exchanges and their sessions, from ``pandas_market_calendars``. Nothing else imports pandas."""

from __future__ import annotations

import sys
import warnings
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from datetime import MAXYEAR, MINYEAR, date, datetime
from functools import lru_cache
from threading import RLock
from types import ModuleType
from typing import Any, NamedTuple, cast

from airflow_business_calendar.calendars.cache import on_disk
from airflow_business_calendar.calendars.corrections import Correction, correction_of, same_market
from airflow_business_calendar.calendars.public_holidays import Country, Market, market_codes, market_named
from airflow_business_calendar.calendars.source import (
    CalendarSource,
    ExchangeCalendarError,
    Extent,
    F,
    Session,
    SourceYear,
    UnknownCalendarError,
    days_of,
    on_weekdays,
    remembered,
)
from airflow_business_calendar.calendars.zones import EXCHANGE_ZONES
from airflow_business_calendar.clock import get_zone, to_instant
from airflow_business_calendar.wording import WEEKDAYS

_MODULE = "pandas_market_calendars"
INSTALL_HINT = "Install the 'exchanges' extra on every Airflow component, or `pip install pandas-market-calendars`."

# The library's calendars, and the pandas holiday rules that they share, keep caches without a lock.
_LOCK = RLock()

# The library copies these from exchange_calendars, but loses Seoul's late opens and all of Santiago's closing times.
_TIMES_FROM_ORIGINAL = frozenset({"XKRX", "XSGO"})

# These have rules for their fixed holidays but a list of dates for the movable ones, so they run out with the list.
# The number is the fewest listed dates that a complete year has.
_FEWEST_LISTED = {
    "AIXK": 1,
    "BSE": 5,
    "SSE": 4,
    "XBKK": 3,
    "XHKG": 5,
    "XIDX": 5,
    "XIST": 5,
    "XKAR": 6,
    "XKLS": 5,
    "XPHS": 3,
    "XTAI": 5,
    "XTKS": 2,
}

# New Zealand's list is of Matariki, which was no holiday before the list begins.
_ENDS_WITH_LIST = frozenset({"XNZE"})

# These have no twin in holidays, and are provisional for as long as their country's yearly decree is not out.
_COUNTRIES_WITH_DECREES = {"AIXK": "KZ", "XMOS": "RU", "XRIS": "LV"}


def _cached(method: F) -> F:
    """Keep results in memory and on disk. A program's own calendar stays off the disk, as no version describes it."""
    stored = on_disk(method)
    return cast("F", remembered(lambda exchange, *args: (stored if exchange.is_built_in else method)(exchange, *args)))


class _Facts(NamedTuple):
    """What the library says of an exchange, whatever the year."""

    name: str
    full_name: str
    main_code: str
    zone: str
    weekend: tuple[int, ...]


class Exchange(CalendarSource):
    """An exchange, under the library's own spelling of its name.

    Its *reference* is the same market in ``holidays``. The exchange ends when that does, and takes its days in the
    years that the library lacks. Its *hours* are sessions in local time, which stay right when a zone's rules change.
    """

    kind = "exchange"

    @property
    def name(self) -> str:
        return self._facts().full_name

    @property
    def timezone(self) -> str:
        return EXCHANGE_ZONES.get(self._facts().name, self._facts().zone)

    @property
    def main_code(self) -> str:
        """The first of the library's names for it, which all its aliases share."""
        return self._facts().main_code

    @property
    def is_built_in(self) -> bool:
        """Whether it is the library's own. A program may register its own class, even under a built-in name."""
        return _MODULE not in sys.modules or type(_market(self.code)).__module__.startswith(f"{_MODULE}.")

    def usual_weekend(self, _year: int) -> tuple[int, ...]:
        return self._facts().weekend

    @_cached
    def extent(self) -> Extent:
        own, reference = self._library_extent(), self._reference()
        if self.is_built_in and (country := _COUNTRIES_WITH_DECREES.get(self.main_code)):
            return own._replace(last_final=Country(country).extent().last_final)
        return reference.extent()._replace(first=own.first) if reference and own != Extent() else own

    @_cached
    def year(self, year: int, _categories: tuple[str, ...] = ()) -> SourceYear:
        if successor := self._successor(year):
            return successor.year(year)
        days, changes = self._library_year(year), self.corrected_days(year)
        return days._replace(holidays=days.holidays.difference(changes).union(filter(changes.get, changes)))

    @_cached
    def holiday_names(self, year: int, _categories: tuple[str, ...] = ()) -> dict[date, str]:
        if successor := self._successor(year):
            return successor.holiday_names(year)
        return {day: name for day, name in (self.library_names(year) | self.corrected_days(year)).items() if name}

    @_cached
    def estimated_days(self, year: int, _categories: tuple[str, ...] = ()) -> set[date]:
        """The library marks no estimates, so they are the reference's."""
        reference = self._reference()
        return reference.estimated_days(year) if reference and year in reference.extent().forecast_years else set()

    def session(self, day: date, *, assume_regular_hours: bool = False) -> Session | None:
        """A day's session. With ``assume_regular_hours``, every day but the weekend has one, holiday or not."""
        hours = (self._regular_hours if assume_regular_hours else self._hours)(day.year).get(day)
        return hours and Session(*(to_instant(each, get_zone(self._facts().zone)) for each in hours))

    @remembered
    def corrected_days(self, year: int) -> dict[date, str | None]:
        """The days that a correction changes: each with its holiday if it closes, or None if it opens."""
        correction = self._correction(year)
        if correction is None or year not in (twin := _twin(correction)).extent().years:
            return {}
        ours, theirs = self._library_year(year), twin.year(year)
        changes: dict[date, str | None] = {}
        for day in (ours.closed ^ theirs.closed) - ours.weekend - theirs.weekend:
            closes = day in theirs.closed
            holiday = (twin.holiday_names if closes else self.library_names)(year)[day]
            if correction.covers(holiday):
                changes[day] = holiday if closes else None
        return changes

    @remembered
    def library_names(self, year: int) -> dict[date, str]:
        """The names of the holidays before any correction."""
        closures = self._library_year(year).holidays
        with _LOCK:
            rules = _market(self.code).regular_holidays
            named = rules.holidays(date(year, 1, 1), date(year, 12, 31), return_name=True) if rules and closures else {}
        names = {stamp.date(): name for stamp, name in named.items()}
        return {day: names.get(day, "Exchange holiday") for day in closures}

    @_cached
    def _facts(self) -> _Facts:
        market = _market(self.code)
        weekend = tuple(n for n, name in enumerate(WEEKDAYS) if name[:3] not in market.weekmask)
        main_code = getattr(market, "aliases", [self.code])[0]
        return _Facts(market.name, market.full_name, main_code, str(market.tz), weekend)

    @remembered
    def _reference(self) -> Market | Exchange | None:
        """The twin that decides where a market ends: the one in ``holidays``, or else the last in ``SAME_MARKET``."""
        last_listed = same_market(self.main_code)[-1]
        twins = twins_of(self) if self.is_built_in else []
        return next((twin for twin in twins if isinstance(twin, Market) or twin.main_code == last_listed), None)

    def _successor(self, year: int) -> Market | Exchange | None:
        """The reference, if ``year`` lies past the library's own data."""
        return self._reference() if year > self._library_extent().last else None

    def _correction(self, year: int) -> Correction | None:
        """A program's own calendar is never corrected: following the twin would undo the closures that it added."""
        return correction_of(self.main_code, year) if self.is_built_in else None

    @_cached
    def _library_extent(self) -> Extent:
        """The years that the library has holidays for. It answers for other years too, but takes them as all open."""
        with _LOCK:
            firsts, lasts = zip((MINYEAR, MAXYEAR), *_known_year_ranges(_market(self.code)), strict=True)
        return Extent(max(firsts), min(lasts), min(lasts))

    @remembered
    def _library_year(self, year: int) -> SourceYear:
        market = _market(self.code)
        with _LOCK:
            shut = frozenset(days_of(year)).difference(market.valid_days(date(year, 1, 1), date(year, 12, 31)).date)
            closures = market.holidays().holidays
        start, stop = (bisect_left(closures, each, key=lambda day: day.item().year) for each in (year, year + 1))
        holidays = shut.intersection(day.item() for day in closures[start:stop])
        # The weekmask is today's. A day that is shut without being a holiday was the weekend of its time.
        return SourceYear(shut - (holidays - on_weekdays(self.usual_weekend(year), year)), holidays)

    @_cached
    def _hours(self, year: int) -> dict[date, Session]:
        listed, closed = {} if self._successor(year) else self._library_hours(year), self.year(year).closed
        trading = (day for day in days_of(year) if day not in closed)
        hours = {day: each for day in trading if (each := listed.get(day) or self._regular_hours(year).get(day))}
        correction = self._correction(year)
        twin = _twin(correction) if correction and correction.hours else None
        if isinstance(twin, Exchange) and year in twin.extent().years:
            return {day: twin._hours(year).get(day, each) for day, each in hours.items()}
        return _with_half_days(hours, twin, year)

    def _library_hours(self, year: int) -> dict[date, Session]:
        with _LOCK:
            if self.code in _TIMES_FROM_ORIGINAL:
                schedule = self._original_schedule().loc[str(year)]
                return self._on_the_wall_clock(schedule["open"], schedule["close"])
            schedule = _market(self.code).schedule(date(year, 1, 1), date(year, 12, 31))
        return self._on_the_wall_clock(schedule["market_open"], schedule["market_close"])

    @remembered
    def _original_schedule(self) -> Any:
        """All years at once, since one year takes nearly as long."""
        import exchange_calendars

        extent = self._library_extent()
        return exchange_calendars.get_calendar(self.code, f"{extent.first}-01-01", f"{extent.last}-12-31").schedule

    @_cached
    def _regular_hours(self, year: int) -> dict[date, Session]:
        """The hours of every day but the weekend, with the reference's half days."""
        import pandas

        market, weekend = _market(self.code), self.usual_weekend(year)
        if "market_close" not in market.regular_market_times:
            raise ValueError(f"{self.id} has no regular hours to assume for {year}. Schedule by the clock instead.")
        days = pandas.DatetimeIndex([day for day in days_of(year) if day.weekday() not in weekend])
        with _LOCK:
            opens, closes = market.days_at_time(days, "market_open"), market.days_at_time(days, "market_close")
        return _with_half_days(self._on_the_wall_clock(opens, closes), self._reference(), year)

    def _on_the_wall_clock(self, opens: Any, closes: Any) -> dict[date, Session]:
        zone = _market(self.code).tz
        return {
            day: Session(*(stamp.tz_convert(zone).tz_localize(None).to_pydatetime() for stamp in stamps))
            for day, *stamps in zip(opens.index.date, opens, closes, strict=True)
        }


def exchange_names() -> list[str]:
    """The library's names, which are case-sensitive."""
    # Once it is imported, a program may have added calendars of its own.
    return list(_library().get_calendar_names()) if _MODULE in sys.modules else _built_in_names()


@on_disk
def _built_in_names() -> list[str]:
    return list(_library().get_calendar_names())


def has_exchanges() -> bool:
    """Whether the ``exchanges`` extra is installed."""
    try:
        return bool(exchange_names())
    except ExchangeCalendarError:
        return False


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
            f"the installed pandas_market_calendars has no calendar {code!r}. "
            "Install the same release of it on every Airflow component."
        )
    with _LOCK, warnings.catch_warnings():
        # The warning is about lunch breaks, which a session does not show.
        warnings.filterwarnings("ignore", message=".*are discontinued")
        return _library().get_calendar(code)


def twins_of(source: CalendarSource) -> list[Market | Exchange]:
    """The other installed calendars of the same market, with those in ``holidays`` first."""
    if not isinstance(source, Market | Exchange):
        return []
    codes = sorted(same_market(source.main_code))
    installed = exchange_names() if has_exchanges() else []
    candidates: list[Market | Exchange] = [market_named(code) for code in codes if code in market_codes()]
    candidates += [Exchange(code) for code in codes if code in installed]
    # A code may be another market's alias in the other library: OSE is Oslo in one and Osaka in the other.
    distinct = {(each.kind, each.main_code): each for each in candidates if each.main_code in codes}
    return [each for key, each in distinct.items() if key != (source.kind, source.main_code)]


def _twin(correction: Correction) -> CalendarSource:
    kind, _, code = (correction.follows or f"{Market.kind}:{correction.exchange}").partition(":")
    return next(each(code) for each in (Exchange, Market, Country) if each.kind == kind)


def _with_half_days(hours: dict[date, Session], twin: CalendarSource | None, year: int) -> dict[date, Session]:
    closes = twin.early_closes(year) if isinstance(twin, Market) and year in twin.extent().forecast_years else {}
    half_days = closes.keys() & hours.keys()
    return hours | {day: Session(hours[day].open, datetime.combine(day, closes[day])) for day in half_days}


def _known_year_ranges(market: Any) -> Iterator[tuple[int, int]]:
    """Each first and last year that the data is known to be confined to."""
    import pandas

    rules = market.regular_holidays
    listed = Counter(pandas.Timestamp(day).year for day in market.adhoc_holidays)
    if rules is not None:
        yield rules.start_date.year, rules.end_date.year
    if listed and (rules is None or market.name in _FEWEST_LISTED):
        yield _longest_run([year for year, count in listed.items() if count >= _FEWEST_LISTED.get(market.name, 1)])
    if market.name in _ENDS_WITH_LIST:
        yield MINYEAR, max(listed)
    if hasattr(type(market), "ec"):
        yield from _declared_limits(market.name)


def _longest_run(years: list[int]) -> tuple[int, int]:
    known = set(years)
    firsts = sorted(year for year in known if year - 1 not in known)
    lasts = sorted(year for year in known if year + 1 not in known)
    return max(zip(firsts, lasts, strict=True), key=lambda run: run[1] - run[0])


def _declared_limits(name: str) -> Iterator[tuple[int, int]]:
    """What exchange_calendars says of a calendar that was copied from it. Its class knows; an instance is slow."""
    from exchange_calendars import ExchangeCalendar

    for original in _subclasses(ExchangeCalendar):
        if original.__name__ == f"{name}ExchangeCalendar":
            if first := original.bound_min():
                yield first.year, MAXYEAR
            if last := original.bound_max():
                yield MINYEAR, last.year if last.month == 12 else last.year - 1


def _subclasses(parent: Any) -> Iterator[Any]:
    for child in parent.__subclasses__():
        yield child
        yield from _subclasses(child)
