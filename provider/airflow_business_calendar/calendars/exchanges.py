"""Exchanges and their sessions, from ``pandas_market_calendars``. Nothing else imports pandas."""

from __future__ import annotations

import sys
import warnings
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import MAXYEAR, MINYEAR, date, datetime, time
from functools import lru_cache
from threading import RLock
from types import ModuleType
from typing import Any, ClassVar, Concatenate, ParamSpec, TypedDict, TypeVar

from airflow_business_calendar.calendars.cache import on_disk
from airflow_business_calendar.calendars.corrections import Correction, correction_of
from airflow_business_calendar.calendars.day_sets import (
    WEEKDAYS,
    days_of,
    has,
    on_weekdays,
    to_bits,
    to_days,
    whole_year,
)
from airflow_business_calendar.calendars.errors import ExchangeCalendarError, UnknownCalendarError
from airflow_business_calendar.calendars.public_holidays import Country, Market
from airflow_business_calendar.calendars.source import Session, Source, SourceYear
from airflow_business_calendar.calendars.zones import exchange_zone
from airflow_business_calendar.clock import get_zone, to_utc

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


class Exchange(Source):
    """An exchange, under the library's own spelling of its name."""

    __slots__ = ()
    kind: ClassVar[str] = "exchange"

    @property
    def name(self) -> str:
        return _facts(self.code)["full_name"]

    @property
    def timezone(self) -> str:
        facts = _facts(self.code)
        return exchange_zone(facts["name"], facts["zone"])

    @property
    def years(self) -> range | None:
        return _years(self.code)

    @property
    def main_code(self) -> str:
        """The first of the library's names for it, which all its aliases share."""
        return _facts(self.code)["main_code"]

    def usual_weekend(self, _year: int) -> tuple[int, ...]:
        return tuple(_facts(self.code)["weekend"])

    def year(self, year: int, _categories: tuple[str, ...]) -> SourceYear:
        facts, changes = _library_year(self.code, year), corrected_days(self.code, year)
        closed = (day for day, holiday in changes.items() if holiday)
        return facts._replace(holidays=facts.holidays & ~to_bits(changes, year) | to_bits(closed, year))

    def holiday_names(self, year: int, _categories: tuple[str, ...]) -> dict[date, str]:
        names = {**_library_names(self.code, year), **corrected_days(self.code, year)}
        return {day: name for day, name in names.items() if name}

    def sessions(self, year: int) -> dict[date, Session]:
        """A year's sessions. Outside ``years``, the regular hours on every day but the weekend."""
        return _sessions(self.code, year) if self.has_data(year) else _regular_sessions(self.code, year)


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


def _on_disk_if_built_in(function: Callable[Concatenate[str, P], T]) -> Callable[Concatenate[str, P], T]:
    """``on_disk``, but not for a calendar that a program added: the library's version says nothing of its days."""
    cached = on_disk(function)

    def answer(code: str, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return (cached if _is_built_in(code) else function)(code, *args, **kwargs)

    return answer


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


class _Facts(TypedDict):
    """What the library says of an exchange, whatever the year."""

    name: str
    full_name: str
    main_code: str
    zone: str
    weekend: list[int]


@lru_cache(maxsize=256)
@_on_disk_if_built_in
def _facts(code: str) -> _Facts:
    market = _market(code)
    return _Facts(
        name=market.name,
        full_name=market.full_name,
        main_code=getattr(market, "aliases", [code])[0],
        zone=str(market.tz),
        weekend=[n for n, name in enumerate(WEEKDAYS) if name[:3] not in market.weekmask],
    )


@lru_cache(maxsize=256)
def _years(code: str) -> range | None:
    """The years that have closures. The library answers for any year, and past its data says "open"."""
    limits = _all_limits(code)
    if not limits:
        return None
    return range(max(first for first, _ in limits), min(last for _, last in limits) + 1)


@_on_disk_if_built_in
def _all_limits(code: str) -> list[list[int]]:
    with _LOCK:
        return [[first, last] for first, last in _limits(_market(code))]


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


@lru_cache(maxsize=8192)
def _library_year(code: str, year: int) -> SourceYear:
    return SourceYear(*_weekend_and_holidays(code, year))


@_on_disk_if_built_in
def _weekend_and_holidays(code: str, year: int) -> list[int]:
    market = _market(code)
    with _LOCK:
        trading = to_bits(market.valid_days(date(year, 1, 1), date(year, 12, 31)).date, year)
        closures = market.holidays().holidays
    start, stop = (bisect_left(closures, each, key=lambda day: day.item().year) for each in (year, year + 1))
    holidays = to_bits((day.item() for day in closures[start:stop]), year) & ~trading
    # The weekmask is today's. A day that is shut without being a holiday was the weekend of its time.
    weekend = (on_weekdays(Exchange(code).usual_weekend(year), year) | whole_year(year) & ~holidays) & ~trading
    return [weekend, holidays]


@lru_cache(maxsize=256)
def _library_names(code: str, year: int) -> dict[date, str]:
    return {date.fromisoformat(day): name for day, name in _closure_names(code, year).items()}


@_on_disk_if_built_in
def _closure_names(code: str, year: int) -> dict[str, str]:
    closures = to_days(_library_year(code, year).holidays, year)
    with _LOCK:
        rules = _market(code).regular_holidays
        named = rules.holidays(date(year, 1, 1), date(year, 12, 31), return_name=True) if rules and closures else {}
    names = {stamp.date(): name for stamp, name in named.items()}
    return {day.isoformat(): names.get(day, "Exchange holiday") for day in closures}


@lru_cache(maxsize=8192)
def corrected_days(code: str, year: int) -> dict[date, str | None]:
    """The days that a correction changes: each with its holiday if it closes, or None if it opens."""
    correction = _correction(code, year)
    if correction is None or not (twin := _twin(correction)).has_data(year):
        return {}
    ours, theirs = _library_year(code, year), twin.year(year, ())
    differing = (ours.closed ^ theirs.closed) & ~(ours.weekend | theirs.weekend)
    changes: dict[date, str | None] = {}
    for day in to_days(differing, year):
        closes = has(theirs.closed, day)
        holiday = twin.holiday_names(year, ())[day] if closes else _library_names(code, year)[day]
        if correction.covers(holiday):
            changes[day] = holiday if closes else None
    return changes


def _correction(code: str, year: int) -> Correction | None:
    """A program's own calendar is never corrected: following the twin would undo the closures that it added."""
    return correction_of(Exchange(code).main_code, year) if _is_built_in(code) else None


def _twin(correction: Correction) -> Source:
    kind, _, code = correction.twin.partition(":")
    sources: dict[str, type[Source]] = {each.kind: each for each in (Exchange, Market, Country)}
    return sources[kind](code)


@lru_cache(maxsize=128)
def _sessions(code: str, year: int) -> dict[date, Session]:
    sessions = _as_sessions(_library_hours(code, year, _utc_offsets(code, year)))
    for day, holiday in corrected_days(code, year).items():
        if holiday:
            sessions.pop(day, None)
        else:
            sessions[day] = _regular_sessions(code, year)[day]
    correction = _correction(code, year)
    if correction and correction.hours:
        twin = _twin(correction)
        assert isinstance(twin, Exchange)
        twin_sessions = twin.sessions(year) if twin.has_data(year) else {}
        return {day: twin_sessions.get(day, session) for day, session in sessions.items()}
    return sessions


@_on_disk_if_built_in
def _library_hours(code: str, year: int, _offsets: str) -> dict[str, list[str]]:
    with _LOCK:
        if code in _TIMES_FROM_ORIGINAL:
            schedule = _original_schedule(code).loc[str(year)]
            return _as_text(schedule["open"], schedule["close"])
        schedule = _market(code).schedule(date(year, 1, 1), date(year, 12, 31))
    return _as_text(schedule["market_open"], schedule["market_close"])


@lru_cache(maxsize=len(_TIMES_FROM_ORIGINAL))
def _original_schedule(code: str) -> Any:
    """All years at once, since one year takes nearly as long."""
    import exchange_calendars

    years = _years(code)
    assert years is not None
    return exchange_calendars.get_calendar(code, start=f"{years[0]}-01-01", end=f"{years[-1]}-12-31").schedule


@lru_cache(maxsize=32)
def _regular_sessions(code: str, year: int) -> dict[date, Session]:
    return _as_sessions(_regular_hours(code, year, _utc_offsets(code, year)))


@_on_disk_if_built_in
def _regular_hours(code: str, year: int, _offsets: str) -> dict[str, list[str]]:
    import pandas

    market, weekend = _market(code), Exchange(code).usual_weekend(year)
    if "market_close" not in market.regular_market_times:
        raise ValueError(f"exchange:{code} has no regular hours to assume for {year}. Schedule by the clock instead.")
    days = pandas.DatetimeIndex([day for day in days_of(year) if day.weekday() not in weekend])
    with _LOCK:
        return _as_text(market.days_at_time(days, "market_open"), market.days_at_time(days, "market_close"))


def _utc_offsets(code: str, year: int) -> str:
    """The zone's offset on each day. Hours are kept in UTC, so a new law on clock changes must give them a new key."""
    zone = get_zone(_facts(code)["zone"])
    return " ".join(str(zone.utcoffset(datetime.combine(day, time(12)))) for day in days_of(year))


def _as_text(opens: Any, closes: Any) -> dict[str, list[str]]:
    return {
        day.isoformat(): [to_utc(start).isoformat(), to_utc(end).isoformat()]
        for day, start, end in zip(opens.index.date, opens, closes, strict=True)
    }


def _as_sessions(hours: dict[str, list[str]]) -> dict[date, Session]:
    return {date.fromisoformat(day): Session(*map(datetime.fromisoformat, times)) for day, times in hours.items()}
