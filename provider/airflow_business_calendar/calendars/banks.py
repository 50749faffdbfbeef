"""Bank days: when a financial centre settles payments. A country's public holidays are not its banks'."""

from __future__ import annotations

from datetime import date
from functools import lru_cache
from typing import ClassVar, NamedTuple

from airflow_business_calendar.calendars.day_sets import on_weekdays, to_bits
from airflow_business_calendar.calendars.errors import UnknownCalendarError
from airflow_business_calendar.calendars.public_holidays import PUBLIC, named_holidays, years_with_data
from airflow_business_calendar.calendars.source import SATURDAY_AND_SUNDAY, Source, SourceYear

# TARGET's first year. In earlier decades some of these centres worked on Saturdays, which holidays does not record.
FIRST_YEAR = 1999


class Holidays(NamedTuple):
    """One category of a country or market in ``holidays``: all of it, or ``only`` the holidays with these names."""

    code: str
    category: str = PUBLIC
    only: tuple[str, ...] = ()


class Centre(NamedTuple):
    """A place that settles from Monday to Friday, but for some holidays."""

    name: str
    timezone: str
    closed_on: list[Holidays]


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
    "EUTA": Centre("Euro payments (TARGET)", "Europe/Berlin", [Holidays("XECB")]),
    "GBLO": Centre("London banks", "Europe/London", [Holidays("GB-ENG")]),
    # Hong Kong's "public" holidays are the statutory ones. Banks keep the longer list of general holidays.
    "HKHK": Centre("Hong Kong banks", "Asia/Hong_Kong", [Holidays("HK", "optional")]),
    "JPTO": Centre("Tokyo banks", "Asia/Tokyo", [Holidays("JP"), Holidays("JP", "bank")]),
    # No rate is published for Good Friday, even in a year when the bond market opens that morning.
    "SOFR": Centre("SOFR fixing days", "America/New_York", [Holidays("XSIF"), Holidays("XNYS", only=("Good Friday",))]),
}

#: Each id, with the code of its centre.
BANK_IDS = {**{code: code for code in CENTRES}, "ANBIMA": "BRBD", "SIC": "CHZU", "TARGET": "EUTA", "TARGET2": "EUTA"}


class BankDays(Source):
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
        return _years(self.code)

    def usual_weekend(self, _year: int) -> tuple[int, ...]:
        return SATURDAY_AND_SUNDAY

    def year(self, year: int, _categories: tuple[str, ...]) -> SourceYear:
        return SourceYear(on_weekdays(SATURDAY_AND_SUNDAY, year), to_bits(_holidays(self.code, year), year))

    def holiday_names(self, year: int, _categories: tuple[str, ...]) -> dict[date, str]:
        return _holidays(self.code, year)


@lru_cache(maxsize=len(CENTRES))
def _years(code: str) -> range:
    last_year = min(years_with_data(holidays.code)[-1] for holidays in CENTRES[code].closed_on)
    return range(FIRST_YEAR, last_year + 1)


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
    return selected
