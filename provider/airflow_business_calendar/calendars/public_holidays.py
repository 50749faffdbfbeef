"""Countries, subdivisions and markets, from the ``holidays`` library."""

from __future__ import annotations

import inspect
import re
import warnings
from datetime import MAXYEAR, date, time
from functools import lru_cache
from typing import TYPE_CHECKING, Any, ClassVar, TypedDict

from airflow_business_calendar.calendars.corrections import MISSING_CLOSURES
from airflow_business_calendar.calendars.source import (
    SATURDAY,
    CalendarSource,
    SourceYear,
    UnknownCalendarError,
    days_of,
    has,
    to_bits,
)
from airflow_business_calendar.calendars.zones import country_zone, market_zone

if TYPE_CHECKING:
    from holidays import HolidayBase

PUBLIC = "public"
HALF_DAY = "half_day"

# These take some holidays from a table that covers fewer years than the library claims for them, and outside it
# lose those holidays. Each has its table's years in holidays 0.111, and a holiday that shows whether it has grown.
_SHORT_TABLES = {
    "BT": (2007, 2035, "Dassain"),
    "FJ": (2016, 2035, "Diwali"),
    "GY": (2001, 2035, "Diwali"),
    "IN": (2001, 2035, "Diwali"),
    "MU": (2001, 2035, "Diwali"),
    "NP": (2010, 2032, "Tamu Lhochhar"),
    "NZ": (1894, 2052, "Matariki"),
    "SR": (2001, 2035, "Holi"),
    "XBOM": (2001, 2035, "Diwali"),
    "XNSE": (2001, 2035, "Diwali"),
    "XNZE": (1894, 2052, "Matariki"),
}

# Before Athens joined Euronext's calendar, holidays gives it Euronext's days in place of Greece's.
_FIRST_SOUND_YEAR = {"ENX-XATH": 2026}

# These announce their holidays a year at a time. Each maps to the calendar whose data shows how far that has come.
_ENDS_WITH_ANNOUNCEMENTS = {
    "CN": "CN",
    "XBOM": "XNSE",
    "XIDX": "ID",
    "XNSE": "XNSE",
    "XSES": "SG",
    "XSHE": "CN",
    "XSHG": "CN",
}
# So do these, but the law fixes most of their days. Their later years are answered, and marked as assumed.
_PROVISIONAL_AFTER_ANNOUNCEMENTS = {
    **{code: code for code in ("BY", "HU", "ID", "IN", "PH", "RU", "SG", "TH", "TW", "UZ", "VN")},
    "XBKK": "TH",
    "XBUD": "HU",
    "XPHS": "PH",
    "XSTC": "VN",
    "XTAI": "TW",
}
# Their decrees add days off, and swap none with a weekend day.
_DECREES_ADD_DAYS = ("PH", "TH", "TW")
# Every supported release of holidays has the announcements up to this year.
_ANNOUNCED_AT_LEAST = 2026

_CLOSING_TIME = re.compile(r"close at (\d\d?):(\d\d) ?(p?)")


class _Entity(CalendarSource):
    """Anything in ``holidays``. The code is the library's own, then any subdivision after a hyphen."""

    __slots__ = ()

    @property
    def name(self) -> str:
        code, _, subdivision = self.code.partition("-")
        name = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", entity_facts(code)["class_name"])
        name = re.sub(r" (And|Of|The|De|Y)(?= )", lambda word: word[0].lower(), name)
        return f"{name}, {subdivision_name(code, subdivision)}" if subdivision else name

    @property
    def years(self) -> range:
        years, evidence = self.forecast_years, _ENDS_WITH_ANNOUNCEMENTS.get(self.code.partition("-")[0])
        return range(years.start, min(_last_announced_year(evidence) + 1, years.stop)) if evidence else years

    @property
    def forecast_years(self) -> range:
        return _calculated_years(self.code)

    @property
    def last_final_year(self) -> int:
        evidence = _PROVISIONAL_AFTER_ANNOUNCEMENTS.get(self.code.partition("-")[0])
        return _last_announced_year(evidence) if evidence else MAXYEAR

    @property
    def supported_categories(self) -> tuple[str, ...]:
        return tuple(entity_facts(self.code.partition("-")[0])["categories"])

    def usual_weekend(self, year: int) -> tuple[int, ...]:
        year = min(max(year, self.years[0]), self.years[-1])
        weekend = _year(self.code, year, ()).weekend
        return tuple(sorted(day.weekday() for day in days_of(year)[-7:] if has(weekend, day)))

    def year(self, year: int, categories: tuple[str, ...]) -> SourceYear:
        return _year(self.code, year, tuple(category for category in categories if category != HALF_DAY))

    def holiday_names(self, year: int, categories: tuple[str, ...]) -> dict[date, str]:
        names: dict[date, str] = {}
        for category in (*categories, PUBLIC):
            names |= named_holidays(self.code, year, category)
        return names


class Country(_Entity):
    """A country or one of its subdivisions."""

    __slots__ = ()
    kind: ClassVar[str] = "country"

    @property
    def timezone(self) -> str | None:
        return country_zone(self.code)

    def categories_implied_by(self, weekend: tuple[int, ...]) -> tuple[str, ...]:
        # Hong Kong's public holidays are the legal minimum of a six-day week. Offices, which close on Saturdays, keep
        # the longer list of general holidays.
        is_hong_kong_office = self.code == "HK" and SATURDAY in weekend
        return ("optional",) if is_hong_kong_office else ()


class Market(_Entity):
    """A market or a payment system. It has days but no times."""

    __slots__ = ()
    kind: ClassVar[str] = "financial"

    @property
    def timezone(self) -> str | None:
        return market_zone(self.code)

    @property
    def main_code(self) -> str:
        """The one code that all its aliases share, such as ``XNYS`` or ``XOSL``."""
        return self.code.rpartition("-")[2]

    def year(self, year: int, categories: tuple[str, ...]) -> SourceYear:
        # No market trades on its country's make-up days, though holidays opens Taiwan's on them.
        return super().year(year, categories)._replace(make_up=0)

    def early_closes(self, year: int) -> dict[date, time]:
        """The half days whose names give a closing time, with that time on the market's clock."""
        names = named_holidays(self.code, year, HALF_DAY) if HALF_DAY in self.supported_categories else {}
        return {
            day: time(int(match[1]) % 12 + 12 if match[3] else int(match[1]), int(match[2]))
            for day, name in names.items()
            if (match := _CLOSING_TIME.search(name))
        }


def entity_named(code: str) -> Country | Market:
    """The country or the market that has this code in ``holidays``."""
    return Market(code) if code in market_codes() else Country(code)


def market_named(alias: str) -> Market:
    """The market for one of ``market_codes()``."""
    code = market_codes()[alias]
    # Euronext's markets are its subdivisions, and each has a code of its own.
    return Market(f"{code}-{alias}" if alias in entity_facts(code)["subdivisions"] else code)


@lru_cache(maxsize=1)
def country_codes() -> dict[str, str]:
    """Each spelling of a country's code, with its two-letter code."""
    # The library's list_supported_* functions import every country; its registry imports none.
    from holidays.registry import COUNTRIES

    return {alias: codes[0] for _, *codes in COUNTRIES.values() for alias in codes if alias.isupper()}


@lru_cache(maxsize=1)
def market_codes() -> dict[str, str]:
    """Each spelling of a market's code, with its main one."""
    from holidays.registry import FINANCIAL

    return {alias: codes[0] for _, *codes in FINANCIAL.values() for alias in codes if alias.isupper()}


class EntityFacts(TypedDict):
    """What the library says of a country or a market, whatever the year."""

    class_name: str
    categories: list[str]
    #: Each subdivision's code, with the longest of its aliases, which is its name.
    subdivisions: dict[str, str]
    #: Each alias of a subdivision, with its code.
    subdivision_aliases: dict[str, str]


@lru_cache(maxsize=512)
def entity_facts(code: str) -> EntityFacts:
    entity = _entity_class(code)
    aliases = entity.get_subdivision_aliases()
    return EntityFacts(
        class_name=next(cls.__name__ for cls in entity.__mro__ if cls.__name__ != code),
        categories=list(entity.supported_categories),
        subdivisions={each: max(aliases.get(each, []), key=len, default=each) for each in entity.subdivisions},
        subdivision_aliases=dict(entity.subdivisions_aliases),
    )


@lru_cache(maxsize=512)
def _entity_class(code: str) -> type[HolidayBase]:
    """The library's class for a country or market code. Only its own module is imported."""
    import holidays

    if code not in country_codes() and code not in market_codes():
        raise _dropped(code)
    entity: type[HolidayBase] = getattr(holidays, code).get_entity()
    return entity


def _dropped(code: str) -> UnknownCalendarError:
    return UnknownCalendarError(
        f"the installed holidays has no calendar {code!r}. Install the same release of it on every Airflow component."
    )


def subdivision_name(code: str, subdivision: str) -> str:
    return entity_facts(code)["subdivisions"].get(subdivision, subdivision)


def _load(full_code: str, year: int, category: str = PUBLIC, **options: Any) -> HolidayBase:
    """A new instance for one year: a shared one fills itself in as it is read, which is not thread-safe."""
    code, _, subdivision = full_code.partition("-")
    entity = _entity_class(code)
    if subdivision and subdivision not in (*entity.subdivisions, *entity.subdivisions_aliases):
        raise _dropped(full_code)
    return entity(
        years=year,
        expand=False,
        # Asked for two categories at once, the library invents a day in lieu for a holiday that is in both.
        categories=(category,),
        # Left to itself, the library names holidays in the language of the machine's locale.
        language="en_US" if "en_US" in entity.supported_languages else entity.default_language,
        subdiv=subdivision or None,
        **_estimate_options(code),
        **options,
    )


@lru_cache(maxsize=512)
def _estimate_options(code: str) -> dict[str, Any]:
    """Some countries, Saudi Arabia among them, mark their estimated dates only on request."""
    return {name: True for name in inspect.signature(_entity_class(code)).parameters if name.endswith("show_estimated")}


@lru_cache(maxsize=512)
def _calculated_years(full_code: str) -> range:
    """The years for which the library has, or can calculate, all of a country's or a market's holidays."""
    code = full_code.partition("-")[0]
    entity = _entity_class(code)
    first, last = _FIRST_SOUND_YEAR.get(full_code, entity.start_year), entity.end_year
    if code in _SHORT_TABLES:
        table_start, last, holiday = _SHORT_TABLES[code]
        first = max(first, table_start)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", message="Requested Holidays are available only")
            while any(re.search(rf"\b{holiday}\b", name) for name in _load(code, last + 1).values()):
                last += 1
    return range(first, last + 1)


@lru_cache(maxsize=32)
def _last_announced_year(code: str) -> int:
    """Read from the library's data, so that an upgrade moves it.

    Where a decree adds days off, or swaps them with weekend days, it is the last year that has such a day. Elsewhere
    it is the last year before any holiday's date is an estimate.
    """
    entity = _load(code, _ANNOUNCED_AT_LEAST)
    decreed = [year for year in getattr(entity, "special_public_holidays", ()) if year > _ANNOUNCED_AT_LEAST]
    if code in _DECREES_ADD_DAYS:
        return max(decreed, default=_ANNOUNCED_AT_LEAST)
    if entity.has_substituted_holidays:
        swapped = [year for year in decreed if _load(code, year).get_named("substituted")]
        return max(swapped, default=_ANNOUNCED_AT_LEAST)
    # An exchange drops the holidays that fall on a weekend, as all of India's estimated ones do in 2028.
    keep_weekends: dict[str, Any] = {"observed_rule": {}} if code in market_codes() else {}
    later = range(_ANNOUNCED_AT_LEAST + 1, _calculated_years(code).stop)
    estimated = (year for year in later if _load(code, year, **keep_weekends).get_named("estimated"))
    return next(estimated, later.stop) - 1


@lru_cache(maxsize=8192)
def _year(code: str, year: int, categories: tuple[str, ...]) -> SourceYear:
    public = _load(code, year)
    weekend = [day for day in days_of(year) if public.is_weekend(day)]
    holidays = to_bits([*public, *MISSING_CLOSURES.get(code, ())], year)
    added = to_bits((day for each in categories for day in named_holidays(code, year, each)), year) & ~holidays
    make_up = to_bits(filter(public.is_working_day, weekend), year)
    return SourceYear(to_bits(weekend, year), holidays | added, make_up & ~added)


@lru_cache(maxsize=1024)
def named_holidays(code: str, year: int, category: str) -> dict[date, str]:
    """One category's holidays in a year, with their English names."""
    missing = MISSING_CLOSURES.get(code, {}) if category == PUBLIC else {}
    return {day: name for day, name in missing.items() if day.year == year} | dict(_load(code, year, category))
