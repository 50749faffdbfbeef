"""Countries, subdivisions and markets, from the ``holidays`` library."""

from __future__ import annotations

import inspect
import re
import warnings
from datetime import date
from functools import lru_cache
from typing import TYPE_CHECKING, Any, ClassVar, TypedDict

from airflow_business_calendar.calendars.cache import on_disk
from airflow_business_calendar.calendars.day_sets import days_of, has, to_bits
from airflow_business_calendar.calendars.errors import UnknownCalendarError
from airflow_business_calendar.calendars.source import SATURDAY, Source, SourceYear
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


class _Entity(Source):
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
        return years_with_data(self.code)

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


def market_named(alias: str) -> Market:
    """The market for one of ``market_codes()``."""
    code = market_codes()[alias]
    # Euronext's markets are its subdivisions, and each has a code of its own.
    return Market(f"{code}-{alias}" if alias in entity_facts(code)["subdivisions"] else code)


@lru_cache(maxsize=1)
@on_disk
def country_codes() -> dict[str, str]:
    """Each spelling of a country's code, with its two-letter code."""
    # The library's list_supported_* functions import every country; its registry imports none.
    from holidays.registry import COUNTRIES

    return {alias: codes[0] for _, *codes in COUNTRIES.values() for alias in codes if alias.isupper()}


@lru_cache(maxsize=1)
@on_disk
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
@on_disk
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


def _load(full_code: str, year: int, category: str = PUBLIC) -> HolidayBase:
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
    )


@lru_cache(maxsize=512)
def _estimate_options(code: str) -> dict[str, Any]:
    """Some countries, Saudi Arabia among them, mark their estimated dates only on request."""
    return {name: True for name in inspect.signature(_entity_class(code)).parameters if name.endswith("show_estimated")}


@lru_cache(maxsize=512)
def years_with_data(full_code: str) -> range:
    """The years for which the library has all of a country's or a market's holidays."""
    first, last = _first_and_last_year(full_code.partition("-")[0])
    return range(first, last + 1)


@on_disk
def _first_and_last_year(code: str) -> list[int]:
    entity = _entity_class(code)
    if code not in _SHORT_TABLES:
        return [entity.start_year, entity.end_year]
    first, last, holiday = _SHORT_TABLES[code]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="Requested Holidays are available only")
        while any(re.search(rf"\b{holiday}\b", name) for name in _load(code, last + 1).values()):
            last += 1
    return [max(first, entity.start_year), last]


@lru_cache(maxsize=8192)
def _year(code: str, year: int, categories: tuple[str, ...]) -> SourceYear:
    weekend, holidays, make_up = _public_year(code, year)
    other_days = (day for category in categories for day in named_holidays(code, year, category))
    added = to_bits(other_days, year) & ~holidays
    return SourceYear(weekend, holidays | added, make_up & ~added)


@on_disk
def _public_year(code: str, year: int) -> list[int]:
    """The sets of weekend days, public holidays and make-up days."""
    public = _load(code, year)
    weekend = [day for day in days_of(year) if public.is_weekend(day)]
    return [to_bits(weekend, year), to_bits(public, year), to_bits(filter(public.is_working_day, weekend), year)]


@lru_cache(maxsize=1024)
def named_holidays(code: str, year: int, category: str) -> dict[date, str]:
    """One category's holidays in a year, with their English names."""
    return {date.fromisoformat(day): name for day, name in _names(code, year, category).items()}


@on_disk
def _names(code: str, year: int, category: str) -> dict[str, str]:
    return {day.isoformat(): name for day, name in _load(code, year, category).items()}
