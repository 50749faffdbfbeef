"""Countries, subdivisions and markets, from the ``holidays`` library."""

from __future__ import annotations

import inspect
import re
import warnings
from datetime import date
from functools import lru_cache
from typing import TYPE_CHECKING, Any, ClassVar

from airflow_business_calendar.calendars.day_sets import days_of, has, to_bits
from airflow_business_calendar.calendars.errors import UnknownCalendarError
from airflow_business_calendar.calendars.source import Source, SourceYear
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
        entity = entity_class(code)
        class_name = next(cls.__name__ for cls in entity.__mro__ if cls.__name__ != code)
        name = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", class_name)
        name = re.sub(r" (And|Of|The|De|Y)(?= )", lambda word: word[0].lower(), name)
        return f"{name}, {subdivision_name(code, subdivision)}" if subdivision else name

    @property
    def years(self) -> range:
        return years_with_data(self.code)

    @property
    def supported_categories(self) -> tuple[str, ...]:
        return entity_class(self.code.partition("-")[0]).supported_categories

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
    return Market(f"{code}-{alias}" if alias in entity_class(code).subdivisions else code)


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


@lru_cache(maxsize=512)
def entity_class(code: str) -> type[HolidayBase]:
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
    """The longest of a subdivision's aliases, which is its name."""
    aliases = entity_class(code).get_subdivision_aliases().get(subdivision, [])
    return str(max(aliases, key=len, default=subdivision))


def _load(full_code: str, year: int, category: str = PUBLIC) -> HolidayBase:
    """A new instance for one year: a shared one fills itself in as it is read, which is not thread-safe."""
    code, _, subdivision = full_code.partition("-")
    entity = entity_class(code)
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
    return {name: True for name in inspect.signature(entity_class(code)).parameters if name.endswith("show_estimated")}


@lru_cache(maxsize=512)
def years_with_data(full_code: str) -> range:
    """The years for which the library has all of a country's or a market's holidays."""
    code = full_code.partition("-")[0]
    entity = entity_class(code)
    if code not in _SHORT_TABLES:
        return range(entity.start_year, entity.end_year + 1)
    first, last, holiday = _SHORT_TABLES[code]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="Requested Holidays are available only")
        while any(re.search(rf"\b{holiday}\b", name) for name in _load(code, last + 1).values()):
            last += 1
    return range(max(first, entity.start_year), last + 1)


@lru_cache(maxsize=8192)
def _year(code: str, year: int, categories: tuple[str, ...]) -> SourceYear:
    public = _load(code, year)
    weekend = [day for day in days_of(year) if public.is_weekend(day)]
    holidays = to_bits(public, year)
    other_days = (day for category in categories for day in named_holidays(code, year, category))
    added = to_bits(other_days, year) & ~holidays
    make_up = to_bits(filter(public.is_working_day, weekend), year) & ~added
    return SourceYear(to_bits(weekend, year), holidays | added, make_up)


@lru_cache(maxsize=1024)
def named_holidays(code: str, year: int, category: str) -> dict[date, str]:
    """One category's holidays in a year, with their English names."""
    return dict(_load(code, year, category).items())
