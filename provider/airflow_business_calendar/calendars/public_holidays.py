"""Everything that comes from the ``holidays`` library: countries, their subdivisions, markets and bank days."""

from __future__ import annotations

import inspect
import re
import warnings
from datetime import MAXYEAR, date, time
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from airflow_business_calendar.calendars.corrections import MISSING_CLOSURES
from airflow_business_calendar.calendars.source import (
    SATURDAY_AND_SUNDAY,
    CalendarSource,
    Extent,
    SourceYear,
    UnknownCalendarError,
    days_of,
    on_weekdays,
    remembered,
)
from airflow_business_calendar.calendars.zones import MARKET_ZONES, country_zone
from airflow_business_calendar.clock import DAY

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

# These countries announce their holidays a year at a time. Their later years, and their markets', are provisional.
# A decree in the first group swaps working days with weekend days, and one in the second only adds days off.
_DECREES_SWAP_DAYS = ("AZ", "BY", "CN", "HU", "KG", "KZ", "LV", "MM", "RU", "UZ", "VN")
_DECREES_ADD_DAYS = ("AR", "PH", "TH", "TW")
_ANNOUNCED_YEARLY = (*_DECREES_SWAP_DAYS, *_DECREES_ADD_DAYS, "ID", "IN", "SG", "XNSE")
# For these, the library's calculation lacks so many closures that they end with the last announced year.
_ENDS_WITH_ANNOUNCEMENTS = ("CN", "XBOM", "XIDX", "XNSE", "XSES", "XSHE", "XSHG")
# Every supported release of holidays has the added days and the confirmed dates up to this year.
_ANNOUNCED_AT_LEAST = 2026

_CLOSING_TIME = re.compile(r"close at (\d\d?):(\d\d) ?(p?)")


class _Entity(CalendarSource):
    """Anything in ``holidays``. The code is the library's own, then any subdivision after a hyphen."""

    @property
    def name(self) -> str:
        code, _, subdivision = self.code.partition("-")
        name = next(each.__name__ for each in entity_class(code).__mro__ if each.__name__ != code)
        name = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
        name = re.sub(r" (And|Of|The|De|Y)(?= )", lambda word: word[0].lower(), name)
        aliases = [alias for alias, each in entity_class(code).subdivisions_aliases.items() if each == subdivision]
        return f"{name}, {max(aliases, key=len, default=subdivision)}" if subdivision else name

    @property
    def country(self) -> str:
        """The code of its country. Empty for a market that the library does not build on one."""
        entity = entity_class(self.code)
        return self.code[:2] if isinstance(self, Country) else getattr(entity.parent_entity, "country", "")

    @property
    def supported_categories(self) -> tuple[str, ...]:
        return entity_class(self.code).supported_categories

    @remembered
    def extent(self) -> Extent:
        code, years = self.code.partition("-")[0], _calculated_years(self.code)
        # India's two exchanges share one list of holidays, which is not the country's.
        announcer = "XNSE" if code in ("XBOM", "XNSE") else self.country
        last_final = _last_announced_year(announcer) if announcer in _ANNOUNCED_YEARLY else MAXYEAR
        last = min(last_final, years[-1]) if code in _ENDS_WITH_ANNOUNCEMENTS else years[-1]
        return Extent(years[0], last, years[-1], last_final)

    def usual_weekend(self, year: int) -> tuple[int, ...]:
        year = min(max(year, self.extent().first), self.extent().last)
        return tuple(sorted(day.weekday() for day in self.year(year).weekend.intersection(days_of(year)[-7:])))

    @remembered
    def year(self, year: int, categories: tuple[str, ...] = ()) -> SourceYear:
        public = _load(self.code, year)
        weekend = frozenset(filter(public.is_weekend, days_of(year)))
        holidays = frozenset(public)
        added = {day for each in set(categories) - {HALF_DAY} for day in named_holidays(self.code, year, each)}
        # No market trades on its country's make-up days, though holidays opens Taiwan's on them.
        make_up = frozenset(filter(public.is_working_day, weekend if isinstance(self, Country) else ()))
        return SourceYear(weekend, holidays | added, make_up - (added - holidays))

    def holiday_names(self, year: int, categories: tuple[str, ...] = ()) -> dict[date, str]:
        names: dict[date, str] = {}
        for category in (*categories, PUBLIC):
            names |= named_holidays(self.code, year, category)
        return names


class Country(_Entity):
    """A country or one of its subdivisions."""

    kind = "country"

    @property
    def timezone(self) -> str | None:
        return country_zone(self.code)


class Market(_Entity):
    """A market or a payment system. It has days but no times."""

    kind = "financial"

    @property
    def timezone(self) -> str | None:
        return MARKET_ZONES.get(self.code) or country_zone(self.country)

    @property
    def main_code(self) -> str:
        """The one code that all its aliases share, such as ``XNYS`` or ``XOSL``."""
        return self.code.rpartition("-")[2]

    def early_closes(self, year: int) -> dict[date, time]:
        """The half days whose names give a closing time, with that time on the market's clock."""
        names = named_holidays(self.code, year, HALF_DAY) if HALF_DAY in self.supported_categories else {}
        return {
            day: time(int(match[1]) % 12 + 12 if match[3] else int(match[1]), int(match[2]))
            for day, name in names.items()
            if (match := _CLOSING_TIME.search(name))
        }


class Holidays(NamedTuple):
    """One category of a country or market in ``holidays``: all of it, or ``only`` the holidays with these names."""

    code: str
    category: str = PUBLIC
    only: tuple[str, ...] = ()
    #: Whether the banks close on the day after each, rather than on the holiday itself.
    day_after: bool = False

    def names(self, year: int) -> dict[date, str]:
        names = named_holidays(self.code, year, self.category)
        # A release that renames a holiday must not open the banks on it.
        if absent := [wanted for wanted in self.only if not any(wanted in name for name in names.values())]:
            raise UnknownCalendarError(
                f"the installed holidays has no {absent[0]!r} for {self.code} in {year}, and bank days are built from "
                "it. Upgrade airflow-provider-business-calendar, or install holidays 0.111."
            )
        names = {day: name for day, name in names.items() if not self.only or any(each in name for each in self.only)}
        return {day + DAY: f"Day after {name}" for day, name in names.items()} if self.day_after else names


class Centre(NamedTuple):
    """A place that settles from Monday to Friday, but for some holidays."""

    name: str
    #: The first of these also gives its zone and its make-up days.
    closed_on: list[Holidays]
    #: TARGET's first year. In earlier decades some centres worked on Saturdays, which holidays does not record.
    first_year: int = 1999


# By FpML's codes for business centres. USNY and USGS are not here, since holidays has them as markets.
CENTRES = {
    "AUSY": Centre("Sydney banks", [Holidays("AU-NSW"), Holidays("AU-NSW", "bank")]),
    "BRBD": Centre(
        "Brazil's banks (ANBIMA)", [Holidays("BR"), Holidays("BR", "optional", only=("Carnival", "Corpus Christi"))]
    ),
    "CATO": Centre(
        "Toronto banks",
        [Holidays("CA-ON"), Holidays("CA", "government"), Holidays("CA-ON", "optional", only=("Civic Holiday",))],
    ),
    # 2 January is no holiday in the canton of Zurich, but its banks keep it.
    "CHZU": Centre("Zurich banks (SIC)", [Holidays("CH-ZH"), Holidays("CH-BE", only=("Berchtold",))]),
    "CNBE": Centre("Beijing banks", [Holidays("CN")], first_year=2001),
    # The Friday after Ascension has been a bank holiday since 2009. Banks work on 1 May.
    "DKCO": Centre(
        "Copenhagen banks",
        [
            Holidays("DK"),
            Holidays("DK", "optional", only=("Constitution Day", "Christmas Eve", "New Year's Eve")),
            Holidays("DK", only=("Ascension",), day_after=True),
        ],
        first_year=2009,
    ),
    "EUTA": Centre("Euro payments (TARGET)", [Holidays("XECB")]),
    "GBLO": Centre("London banks", [Holidays("GB-ENG")]),
    # Hong Kong's "public" holidays are the statutory ones. Banks keep the longer list of general holidays.
    "HKHK": Centre("Hong Kong banks", [Holidays("HK", "optional")]),
    "JPTO": Centre("Tokyo banks", [Holidays("JP"), Holidays("JP", "bank")]),
    # Norges Bank has not settled on Christmas Eve since 2002. holidays lists that day for Denmark, but not for Norway.
    "NOOS": Centre(
        "Oslo banks", [Holidays("NO"), Holidays("DK", "optional", only=("Christmas Eve",))], first_year=2002
    ),
    "SEST": Centre("Stockholm banks", [Holidays("SE"), Holidays("SE", "de_facto")]),
    "SGSI": Centre("Singapore banks", [Holidays("SG")]),
    # No rate is published for Good Friday, even in a year when the bond market opens that morning.
    "SOFR": Centre("SOFR fixing days", [Holidays("XSIF"), Holidays("XNYS", only=("Good Friday",))]),
}

#: Each id, with the code of its centre.
BANK_IDS = {**{code: code for code in CENTRES}, "ANBIMA": "BRBD", "SIC": "CHZU", "TARGET": "EUTA", "TARGET2": "EUTA"}


class BankDays(CalendarSource):
    """The days on which one of ``CENTRES`` settles payments. A country's public holidays are not its banks'."""

    kind = "bank"

    @property
    def name(self) -> str:
        return CENTRES[self.code].name

    @property
    def timezone(self) -> str | None:
        return self._parts()[0].timezone

    @remembered
    def extent(self) -> Extent:
        _, *last_years = zip(*(part.extent() for part in self._parts()), strict=True)
        return Extent(CENTRES[self.code].first_year, *map(min, last_years))

    def year(self, year: int, _categories: tuple[str, ...] = ()) -> SourceYear:
        make_up = self._parts()[0].year(year).make_up
        return SourceYear(on_weekdays(SATURDAY_AND_SUNDAY, year), frozenset(self.holiday_names(year)), make_up)

    @remembered
    def holiday_names(self, year: int, _categories: tuple[str, ...] = ()) -> dict[date, str]:
        return {day: name for each in reversed(CENTRES[self.code].closed_on) for day, name in each.names(year).items()}

    def _parts(self) -> list[Country | Market]:
        return [(Market if code in market_codes() else Country)(code) for code, *_ in CENTRES[self.code].closed_on]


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


@remembered
def entity_class(full_code: str) -> type[HolidayBase]:
    """The library's class for a country, a market or a subdivision of one. Only its own module is imported."""
    import holidays

    code, _, subdivision = full_code.partition("-")
    if code in country_codes() or code in market_codes():
        entity: type[HolidayBase] = getattr(holidays, code).get_entity()
        if subdivision in ("", *entity.subdivisions, *entity.subdivisions_aliases):
            return entity
    raise UnknownCalendarError(
        f"the installed holidays has no calendar {full_code!r}. "
        "Install the same release of it on every Airflow component."
    )


@remembered
def named_holidays(code: str, year: int, category: str) -> dict[date, str]:
    """One category's holidays in a year, with their English names."""
    return dict(_load(code, year, category))


def _load(code: str, year: int, category: str = PUBLIC, **options: Any) -> HolidayBase:
    """A new instance for one year: a shared one fills itself in as it is read, which is not thread-safe."""
    entity = entity_class(code)
    # Some countries, Saudi Arabia among them, mark their estimated dates only on request.
    options |= {name: True for name in inspect.signature(entity).parameters if name.endswith("show_estimated")}
    loaded = entity(
        years=year,
        expand=False,
        # Asked for two categories at once, the library invents a day in lieu for a holiday that is in both.
        categories=(category,),
        # Left to itself, the library names holidays in the language of the machine's locale.
        language="en_US" if "en_US" in entity.supported_languages else entity.default_language,
        subdiv=code.partition("-")[2] or None,
        **options,
    )
    if category == PUBLIC:
        loaded.update({day: name for day, name in MISSING_CLOSURES.get(code, {}).items() if day.year == year})
    return loaded


def _calculated_years(full_code: str) -> range:
    """The years for which the library has, or can calculate, all of a country's or a market's holidays."""
    code = full_code.partition("-")[0]
    entity = entity_class(full_code)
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
    """The last year whose holidays are announced. It is read from the library's data, so that an upgrade moves it.

    Where a decree adds days off, or swaps them with weekend days, it is the last year that has such a day. Elsewhere
    it is the last year before any holiday's date is an estimate.
    """
    decreed = getattr(_load(code, _ANNOUNCED_AT_LEAST), "special_public_holidays", {})
    if code in _DECREES_ADD_DAYS:
        return int(max([*decreed, _ANNOUNCED_AT_LEAST]))
    if code in _DECREES_SWAP_DAYS:
        swapped = (year for year in sorted(decreed, reverse=True) if _load(code, year).get_named("substituted"))
        return next(swapped, _ANNOUNCED_AT_LEAST)
    # An exchange drops the holidays that fall on a weekend, as all of India's estimated ones do in 2028.
    keep_weekends: dict[str, Any] = {"observed_rule": {}} if code in market_codes() else {}
    later = range(_ANNOUNCED_AT_LEAST + 1, _calculated_years(code).stop)
    estimated = (year for year in later if _load(code, year, **keep_weekends).get_named("estimated"))
    return next(estimated, later.stop) - 1
