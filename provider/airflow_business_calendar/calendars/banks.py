"""Bank days: when a financial centre settles payments. A country's public holidays are not its banks'."""

from __future__ import annotations

from datetime import date
from functools import lru_cache
from typing import ClassVar, NamedTuple

from airflow_business_calendar.calendars.public_holidays import PUBLIC, Country, Market, entity_named, named_holidays
from airflow_business_calendar.calendars.source import (
    SATURDAY_AND_SUNDAY,
    CalendarSource,
    SourceYear,
    UnknownCalendarError,
    on_weekdays,
    to_bits,
)
from airflow_business_calendar.clock import DAY

# TARGET's first year. In earlier decades some of these centres worked on Saturdays, which holidays does not record.
FIRST_YEAR = 1999


class Holidays(NamedTuple):
    """One category of a country or market in ``holidays``: all of it, or ``only`` the holidays with these names."""

    code: str
    category: str = PUBLIC
    only: tuple[str, ...] = ()
    #: Whether the banks close on the day after each, rather than on the holiday itself.
    day_after: bool = False


class Centre(NamedTuple):
    """A place that settles from Monday to Friday, but for some holidays. It works on its country's make-up days."""

    name: str
    timezone: str
    closed_on: list[Holidays]
    first_year: int = FIRST_YEAR


# By FpML's codes for business centres. USNY and USGS are not here, since holidays has them as markets.
CENTRES = {
    "AUSY": Centre("Sydney banks", "Australia/Sydney", [Holidays("AU-NSW"), Holidays("AU-NSW", "bank")]),
    "BRBD": Centre(
        "Brazil's banks (ANBIMA)",
        "America/Sao_Paulo",
        [Holidays("BR"), Holidays("BR", "optional", only=("Carnival", "Corpus Christi"))],
    ),
    "CATO": Centre(
        "Toronto banks",
        "America/Toronto",
        [Holidays("CA", "government"), Holidays("CA-ON"), Holidays("CA-ON", "optional", only=("Civic Holiday",))],
    ),
    # 2 January is no holiday in the canton of Zurich, but its banks keep it.
    "CHZU": Centre("Zurich banks (SIC)", "Europe/Zurich", [Holidays("CH-ZH"), Holidays("CH-BE", only=("Berchtold",))]),
    "CNBE": Centre("Beijing banks", "Asia/Shanghai", [Holidays("CN")], first_year=2001),
    # The Friday after Ascension has been a bank holiday since 2009. Banks work on 1 May.
    "DKCO": Centre(
        "Copenhagen banks",
        "Europe/Copenhagen",
        [
            Holidays("DK"),
            Holidays("DK", "optional", only=("Constitution Day", "Christmas Eve", "New Year's Eve")),
            Holidays("DK", only=("Ascension",), day_after=True),
        ],
        first_year=2009,
    ),
    "EUTA": Centre("Euro payments (TARGET)", "Europe/Berlin", [Holidays("XECB")]),
    "GBLO": Centre("London banks", "Europe/London", [Holidays("GB-ENG")]),
    # Hong Kong's "public" holidays are the statutory ones. Banks keep the longer list of general holidays.
    "HKHK": Centre("Hong Kong banks", "Asia/Hong_Kong", [Holidays("HK", "optional")]),
    "JPTO": Centre("Tokyo banks", "Asia/Tokyo", [Holidays("JP"), Holidays("JP", "bank")]),
    # Norges Bank has not settled on Christmas Eve since 2002. holidays lists that day for Denmark, but not for Norway.
    "NOOS": Centre(
        "Oslo banks",
        "Europe/Oslo",
        [Holidays("NO"), Holidays("DK", "optional", only=("Christmas Eve",))],
        first_year=2002,
    ),
    "SEST": Centre("Stockholm banks", "Europe/Stockholm", [Holidays("SE"), Holidays("SE", "de_facto")]),
    "SGSI": Centre("Singapore banks", "Asia/Singapore", [Holidays("SG")]),
    # No rate is published for Good Friday, even in a year when the bond market opens that morning.
    "SOFR": Centre("SOFR fixing days", "America/New_York", [Holidays("XSIF"), Holidays("XNYS", only=("Good Friday",))]),
}

#: Each id, with the code of its centre.
BANK_IDS = {**{code: code for code in CENTRES}, "ANBIMA": "BRBD", "SIC": "CHZU", "TARGET": "EUTA", "TARGET2": "EUTA"}


class BankDays(CalendarSource):
    """One of ``CENTRES``."""

    __slots__ = ()
    kind: ClassVar[str] = "bank"

    @property
    def name(self) -> str:
        return CENTRES[self.code].name

    @property
    def timezone(self) -> str:
        return CENTRES[self.code].timezone

    @property
    def years(self) -> range:
        return range(CENTRES[self.code].first_year, min(each.years.stop for each in self._parts))

    @property
    def forecast_years(self) -> range:
        return range(CENTRES[self.code].first_year, min(each.forecast_years.stop for each in self._parts))

    @property
    def last_final_year(self) -> int:
        return min(each.last_final_year for each in self._parts)

    @property
    def _parts(self) -> list[Country | Market]:
        return [entity_named(holidays.code) for holidays in CENTRES[self.code].closed_on]

    def usual_weekend(self, _year: int) -> tuple[int, ...]:
        return SATURDAY_AND_SUNDAY

    def year(self, year: int, _categories: tuple[str, ...]) -> SourceYear:
        holidays, make_up = to_bits(_holidays(self.code, year), year), self._parts[0].year(year, ()).make_up
        return SourceYear(on_weekdays(SATURDAY_AND_SUNDAY, year), holidays, make_up)

    def holiday_names(self, year: int, _categories: tuple[str, ...]) -> dict[date, str]:
        return _holidays(self.code, year)


@lru_cache(maxsize=1024)
def _holidays(code: str, year: int) -> dict[date, str]:
    names: dict[date, str] = {}
    for holidays in CENTRES[code].closed_on:
        names = _selected(holidays, year) | names
    return names


def _selected(holidays: Holidays, year: int) -> dict[date, str]:
    names = named_holidays(holidays.code, year, holidays.category)
    if not holidays.only:
        return names
    selected: dict[date, str] = {}
    for wanted in holidays.only:
        found = {day: name for day, name in names.items() if wanted in name}
        # A release that renames the holiday must not open the banks on it.
        if not found:
            raise UnknownCalendarError(
                f"the installed holidays has no {wanted!r} for {holidays.code} in {year}, and bank days are built from "
                "it. Upgrade airflow-provider-business-calendar, or install holidays 0.111."
            )
        selected |= found
    return {day + DAY: f"Day after {name}" for day, name in selected.items()} if holidays.day_after else selected
