"""Where an exchange's data is known to be wrong, and the sound twin whose answer it takes instead.

A test fails when a release of a library makes a row needless. What no row settles, ``disputes`` reports.
"""

from __future__ import annotations

from datetime import MAXYEAR, MINYEAR
from typing import NamedTuple


class Correction(NamedTuple):
    """An exchange follows ``twin``, on the days where the two differ."""

    #: The first of its names in ``pandas_market_calendars``.
    exchange: str
    #: The id of another calendar of the same market, or of its country.
    twin: str
    #: Why the twin is right.
    source: str
    #: Only for holidays with one of these in their name, on whichever side is closed. Empty means all.
    holidays: tuple[str, ...] = ()
    first_year: int = MINYEAR
    last_year: int = MAXYEAR
    #: Whether it takes the twin's opening and closing times too.
    hours: bool = False

    def covers(self, holiday: str) -> bool:
        return not self.holidays or any(name in holiday for name in self.holidays)


_CME_CALENDAR = "CME's holiday calendar, by https://github.com/rsheftel/pandas_market_calendars/issues/335"

CORRECTIONS = (
    Correction("CMEGlobex_Grains", "exchange:CME_Agriculture", _CME_CALENDAR, holidays=("Juneteenth",)),
    Correction("CMEGlobex_Livestock", "exchange:CME_Agriculture", _CME_CALENDAR, holidays=("Juneteenth",)),
    Correction("EUREX", "exchange:XEUR", "QuantLib 1.44, Germany(Eurex)"),
    Correction("EUREX_PrePost", "exchange:XEUR", "QuantLib 1.44, Germany(Eurex)"),
    Correction(
        "HKEX",
        "exchange:XHKG",
        "holidays 0.111 has the same half days and typhoon closures for XHKG",
        first_year=2014,
        hours=True,
    ),
    Correction(
        "IEX",
        "exchange:NYSE",
        "QuantLib 1.44, UnitedStates(NYSE); the library's own notes on IEX say that its holidays are NYSE's",
        hours=True,
    ),
    Correction(
        "XBOG",
        "financial:XBOG",
        "Colombia's Law 2578 of 2026, by https://github.com/commenthol/date-holidays/issues/625",
        holidays=("Chiquinquirá",),
    ),
    Correction(
        "XBUE",
        "financial:XBUE",
        "QuantLib 1.44, Argentina(Merval); the law on movable holidays, by https://github.com/azuyalabs/yasumi/pull/367",
        holidays=("Güemes", "Guemes", "Year-end"),
    ),
    Correction(
        "XHKG",
        "financial:XHKG",
        "the library's own HKEX also closes the Monday when the day after the festival is a Sunday",
        holidays=("Second Day following Mid-Autumn",),
    ),
    Correction("XJSE", "financial:XJSE", "QuantLib 1.44, SouthAfrica", first_year=2019),
    Correction(
        "XKLS",
        "financial:XKLS",
        "QuantLib 1.44, Malaysia(KLSE)",
        holidays=("Eid al-Fitr (additional holiday)",),
        first_year=2026,
        last_year=2026,
    ),
    Correction(
        "XKRX",
        "financial:XKRX",
        "https://github.com/gerrymanoim/exchange_calendars/pull/583 and https://github.com/lballabio/QuantLib/pull/2685",
        holidays=("Constitution Day",),
        first_year=2026,
    ),
    Correction(
        "XPHS",
        "financial:XPHS",
        "QuantLib 1.44, Philippines(PSE)",
        holidays=("All Souls",),
        first_year=2026,
        last_year=2026,
    ),
    Correction(
        "XTAI",
        "financial:XTAI",
        "the government's office calendar, by data/2027.json in https://github.com/ruyut/TaiwanCalendar",
        holidays=("Adjusted Holiday",),
        first_year=2027,
        last_year=2027,
    ),
    Correction(
        "XTAL",
        # Not the market of that name in holidays, whose data begins only in 2021.
        "country:EE",
        "an Estonian public holiday, which the library closes in Riga and Vilnius, the other Nasdaq Baltic markets",
        holidays=("Christmas Day",),
    ),
)

_BY_EXCHANGE = {correction.exchange: correction for correction in CORRECTIONS}


def correction_of(exchange: str, year: int) -> Correction | None:
    """The row that applies to an exchange in a year, if any."""
    correction = _BY_EXCHANGE.get(exchange)
    return correction if correction and correction.first_year <= year <= correction.last_year else None
