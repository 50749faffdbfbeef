"""Exchanges and their sessions, from ``pandas_market_calendars``. Nothing else imports pandas."""

from __future__ import annotations

import sys
import warnings
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import MAXYEAR, MINYEAR, date, datetime
from functools import lru_cache
from threading import RLock
from types import ModuleType
from typing import Any, ClassVar, Concatenate, NamedTuple, ParamSpec, TypeVar, cast

from airflow_business_calendar.calendars.cache import on_disk
from airflow_business_calendar.calendars.corrections import Correction, correction_of, same_market
from airflow_business_calendar.calendars.public_holidays import Country, Market, market_codes, market_named
from airflow_business_calendar.calendars.source import (
    CalendarSource,
    ExchangeCalendarError,
    Session,
    SourceYear,
    UnknownCalendarError,
    days_of,
    has,
    on_weekdays,
    to_bits,
    to_days,
    whole_year,
)
from airflow_business_calendar.calendars.zones import exchange_zone
from airflow_business_calendar.clock import get_zone, to_instant
from airflow_business_calendar.wording import WEEKDAYS

P = ParamSpec("P")
T = TypeVar("T")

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


class Exchange(CalendarSource):
    """An exchange, under the library's own spelling of its name.

    It ends with its *reference*, the same market in ``holidays``, whose days it takes where the library has none.
    """

    __slots__ = ()
    kind: ClassVar[str] = "exchange"

    @property
    def name(self) -> str:
        return _facts(self.code).full_name

    @property
    def timezone(self) -> str:
        facts = _facts(self.code)
        return exchange_zone(facts.name, facts.zone)

    @property
    def years(self) -> range | None:
        extent = _extent(self.code)
        return range(extent.first, extent.last + 1) if extent else None

    @property
    def forecast_years(self) -> range | None:
        extent = _extent(self.code)
        return range(extent.first, extent.last_forecast + 1) if extent else None

    @property
    def last_final_year(self) -> int:
        extent = _extent(self.code)
        return extent.last_final if extent else MAXYEAR

    @property
    def main_code(self) -> str:
        """The first of the library's names for it, which all its aliases share."""
        return _facts(self.code).main_code

    def usual_weekend(self, _year: int) -> tuple[int, ...]:
        return _facts(self.code).weekend

    def year(self, year: int, _categories: tuple[str, ...]) -> SourceYear:
        return _year(self.code, year)

    def holiday_names(self, year: int, _categories: tuple[str, ...]) -> dict[date, str]:
        return _holiday_names(self.code, year)

    def estimated_days(self, year: int, _categories: tuple[str, ...]) -> set[date]:
        return _estimated_days(self.code, year)

    def session(self, day: date) -> Session | None:
        """The session on a day of ``forecast_years``."""
        return self._in_utc(_hours(self.code, day.year).get(day))

    def regular_session(self, day: date) -> Session | None:
        """The session that a day has if it is no holiday."""
        return self._in_utc(_regular_hours(self.code, day.year).get(day))

    def _in_utc(self, hours: _Hours | None) -> Session | None:
        zone = get_zone(_facts(self.code).zone)
        return hours and Session(to_instant(hours.open, zone), to_instant(hours.close, zone))


class _Hours(NamedTuple):
    """A session on the exchange's wall clock, which stays right when a zone's rules change."""

    open: datetime
    close: datetime


def exchange_names() -> list[str]:
    """The library's names, which are case-sensitive."""
    # Once it is imported, a program may have added calendars of its own.
    return list(_library().get_calendar_names()) if _MODULE in sys.modules else _built_in_names()


@on_disk
def _built_in_names() -> list[str]:
    return list(_library().get_calendar_names())


def _is_built_in(code: str) -> bool:
    """Whether a calendar is the library's own. A program may register its own class, even under a built-in name."""
    return _MODULE not in sys.modules or type(_market(code)).__module__.startswith(f"{_MODULE}.")


def _cached(function: Callable[Concatenate[str, P], T]) -> Callable[Concatenate[str, P], T]:
    """Keep results in memory and on disk. A program's own calendar stays off the disk, as no version describes it."""
    stored = on_disk(function)

    def answer(code: str, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return (stored if _is_built_in(code) else function)(code, *args, **kwargs)

    return cast("Callable[Concatenate[str, P], T]", lru_cache(maxsize=2048)(answer))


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


class _Facts(NamedTuple):
    """What the library says of an exchange, whatever the year."""

    name: str
    full_name: str
    main_code: str
    zone: str
    weekend: tuple[int, ...]


@_cached
def _facts(code: str) -> _Facts:
    market = _market(code)
    weekend = tuple(n for n, name in enumerate(WEEKDAYS) if name[:3] not in market.weekmask)
    return _Facts(market.name, market.full_name, getattr(market, "aliases", [code])[0], str(market.tz), weekend)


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


@lru_cache(maxsize=256)
def _reference(code: str) -> Market | Exchange | None:
    """The twin that decides where a market ends: the one in ``holidays``, or else the last in ``SAME_MARKET``."""
    exchange = Exchange(code)
    last_listed = same_market(exchange.main_code)[-1]
    twins = twins_of(exchange) if _is_built_in(code) else []
    return next((twin for twin in twins if isinstance(twin, Market) or twin.main_code == last_listed), None)


class _Extent(NamedTuple):
    """The years that an exchange has."""

    first: int
    last_in_library: int
    last: int
    last_forecast: int
    last_final: int


@_cached
def _extent(code: str) -> _Extent | None:
    """The library answers for any year, and past its data says "open". None if the exchange has no closures at all."""
    with _LOCK:
        limits = list(_limits(_market(code)))
    if not limits:
        return None
    first, last = max(first for first, _ in limits), min(last for _, last in limits)
    reference = _reference(code)
    if not (reference and reference.years and reference.forecast_years):
        return _Extent(first, last, last, last, MAXYEAR)
    return _Extent(first, last, reference.years[-1], reference.forecast_years[-1], reference.last_final_year)


def _successor(code: str, year: int) -> Market | Exchange | None:
    """The reference, if ``year`` lies past the library's own data."""
    extent = _extent(code)
    return _reference(code) if extent and year > extent.last_in_library else None


def _limits(market: Any) -> Iterator[tuple[int, int]]:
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


@_cached
def _year(code: str, year: int) -> SourceYear:
    if successor := _successor(code, year):
        return successor.year(year, ())
    facts, changes = _library_year(code, year), corrected_days(code, year)
    closed = (day for day, holiday in changes.items() if holiday)
    return facts._replace(holidays=facts.holidays & ~to_bits(changes, year) | to_bits(closed, year))


@_cached
def _holiday_names(code: str, year: int) -> dict[date, str]:
    if successor := _successor(code, year):
        return successor.holiday_names(year, ())
    return {day: name for day, name in (_library_names(code, year) | corrected_days(code, year)).items() if name}


@_cached
def _estimated_days(code: str, year: int) -> set[date]:
    """The library marks no estimates, so they are the reference's."""
    reference = _reference(code)
    return reference.estimated_days(year, ()) if reference and year in (reference.forecast_years or ()) else set()


@lru_cache(maxsize=2048)
def _library_year(code: str, year: int) -> SourceYear:
    market = _market(code)
    with _LOCK:
        trading = to_bits(market.valid_days(date(year, 1, 1), date(year, 12, 31)).date, year)
        closures = market.holidays().holidays
    start, stop = (bisect_left(closures, each, key=lambda day: day.item().year) for each in (year, year + 1))
    holidays = to_bits((day.item() for day in closures[start:stop]), year) & ~trading
    # The weekmask is today's. A day that is shut without being a holiday was the weekend of its time.
    weekend = (on_weekdays(Exchange(code).usual_weekend(year), year) | whole_year(year) & ~holidays) & ~trading
    return SourceYear(weekend, holidays)


def _library_names(code: str, year: int) -> dict[date, str]:
    closures = to_days(_library_year(code, year).holidays, year)
    with _LOCK:
        rules = _market(code).regular_holidays
        named = rules.holidays(date(year, 1, 1), date(year, 12, 31), return_name=True) if rules and closures else {}
    names = {stamp.date(): name for stamp, name in named.items()}
    return {day: names.get(day, "Exchange holiday") for day in closures}


@lru_cache(maxsize=2048)
def corrected_days(code: str, year: int) -> dict[date, str | None]:
    """The days that a correction changes: each with its holiday if it closes, or None if it opens."""
    correction = _correction(code, year)
    if correction is None or not (twin := _twin(correction)).has_data(year):
        return {}
    ours, theirs = _library_year(code, year), twin.year(year, ())
    differing = (ours.closed ^ theirs.closed) & ~(ours.weekend | theirs.weekend)
    own_names = _library_names(code, year) if differing else {}
    changes: dict[date, str | None] = {}
    for day in to_days(differing, year):
        closes = has(theirs.closed, day)
        holiday = twin.holiday_names(year, ())[day] if closes else own_names[day]
        if correction.covers(holiday):
            changes[day] = holiday if closes else None
    return changes


def _correction(code: str, year: int) -> Correction | None:
    """A program's own calendar is never corrected: following the twin would undo the closures that it added."""
    return correction_of(Exchange(code).main_code, year) if _is_built_in(code) else None


def _twin(correction: Correction) -> CalendarSource:
    kind, _, code = correction.twin.partition(":")
    sources: dict[str, type[CalendarSource]] = {each.kind: each for each in (Exchange, Market, Country)}
    return sources[kind](code)


@_cached
def _hours(code: str, year: int) -> dict[date, _Hours]:
    listed = {} if _successor(code, year) else _library_hours(code, year)
    trading_days = to_days(whole_year(year) & ~_year(code, year).closed, year)
    hours = {day: each for day in trading_days if (each := listed.get(day) or _regular_hours(code, year).get(day))}
    correction = _correction(code, year)
    twin = _twin(correction) if correction and correction.hours else None
    if isinstance(twin, Exchange) and twin.has_data(year):
        return {day: _hours(twin.code, year).get(day, each) for day, each in hours.items()}
    return _with_half_days(hours, twin, year)


def _library_hours(code: str, year: int) -> dict[date, _Hours]:
    with _LOCK:
        if code in _TIMES_FROM_ORIGINAL:
            schedule = _original_schedule(code).loc[str(year)]
            return _on_the_wall_clock(code, schedule["open"], schedule["close"])
        schedule = _market(code).schedule(date(year, 1, 1), date(year, 12, 31))
    return _on_the_wall_clock(code, schedule["market_open"], schedule["market_close"])


@lru_cache(maxsize=len(_TIMES_FROM_ORIGINAL))
def _original_schedule(code: str) -> Any:
    """All years at once, since one year takes nearly as long."""
    import exchange_calendars

    extent = _extent(code)
    assert extent is not None
    first, last = f"{extent.first}-01-01", f"{extent.last_in_library}-12-31"
    return exchange_calendars.get_calendar(code, start=first, end=last).schedule


@_cached
def _regular_hours(code: str, year: int) -> dict[date, _Hours]:
    """The hours of every day but the weekend, with the reference's half days."""
    import pandas

    market, weekend = _market(code), _facts(code).weekend
    if "market_close" not in market.regular_market_times:
        raise ValueError(f"exchange:{code} has no regular hours to assume for {year}. Schedule by the clock instead.")
    days = pandas.DatetimeIndex([day for day in days_of(year) if day.weekday() not in weekend])
    with _LOCK:
        opens, closes = market.days_at_time(days, "market_open"), market.days_at_time(days, "market_close")
    return _with_half_days(_on_the_wall_clock(code, opens, closes), _reference(code), year)


def _with_half_days(hours: dict[date, _Hours], twin: CalendarSource | None, year: int) -> dict[date, _Hours]:
    closes = twin.early_closes(year) if isinstance(twin, Market) and year in twin.forecast_years else {}
    half_days = closes.keys() & hours.keys()
    return hours | {day: _Hours(hours[day].open, datetime.combine(day, closes[day])) for day in half_days}


def _on_the_wall_clock(code: str, opens: Any, closes: Any) -> dict[date, _Hours]:
    zone = _market(code).tz
    return {
        day: _Hours(*(stamp.tz_convert(zone).tz_localize(None).to_pydatetime() for stamp in stamps))
        for day, *stamps in zip(opens.index.date, opens, closes, strict=True)
    }
