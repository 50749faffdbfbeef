"""Which calendars describe the same market, and where one of them is known to be wrong.

A test fails when a release of a library makes a correction needless. ``doubts`` reports what none of them settles.
"""

from __future__ import annotations

from datetime import MAXYEAR, MINYEAR, date
from typing import NamedTuple

# The same market under different codes. Equal codes in the two libraries need no row. A code in holidays is a
# market's main one, and a code in pandas_market_calendars the first of an exchange's names.
SAME_MARKET = (
    ("ASX", "XASX"),
    ("ASEX", "XATH"),
    ("BMF", "BVMF"),
    ("BSE", "XBOM"),
    ("CFE", "XCBF"),
    ("CMES", "XCME"),
    ("CME_Agriculture", "CMEGlobex_Grains", "CMEGlobex_Livestock"),
    ("CME_Equity", "CME Globex Equity", "CMES"),
    ("CME_Rate", "CME Globex Fixed Income"),
    ("EUREX", "EUREX_Bond", "EUREX_PrePost", "XEUR"),
    ("HKEX", "XHKG"),
    ("ICE", "IEPA"),
    ("IEX", "NYSE", "XNAS", "XNYS"),
    ("JPX", "XJPX", "XTKS"),
    ("LSE", "XLON"),
    ("NSE", "XNSE"),
    ("OSE", "XOSL"),
    ("SIFMAUS", "XSIF"),
    ("SIX", "XSWX"),
    ("SSE", "XSHE", "XSHG"),
    ("TASE", "XTAE"),
    ("TSX", "XTSE"),
    ("XETR", "XFRA"),
)


def same_market(code: str) -> list[str]:
    """All the codes of a market, in the order of ``SAME_MARKET``."""
    return list(dict.fromkeys(each for group in SAME_MARKET if code in group for each in group)) or [code]


_INDIA_2024 = {
    date(2024, 1, 22): "Special holiday",
    date(2024, 5, 20): "General election",
    date(2024, 11, 20): "Maharashtra assembly election",
}

#: Closures at short notice that a market in ``holidays`` lacks. Its twin in pandas_market_calendars lists each.
MISSING_CLOSURES = {
    "XBOM": _INDIA_2024,
    "XNSE": _INDIA_2024,
    "XTAI": dict.fromkeys([date(2024, 7, 24), date(2024, 7, 25), date(2024, 10, 2), date(2024, 10, 3)], "Typhoon"),
}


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
    #: Whether it takes the twin's hours too: an exchange's sessions, or a market's half days.
    hours: bool = False

    def covers(self, holiday: str) -> bool:
        return not self.holidays or any(name in holiday for name in self.holidays)


_CME_CALENDAR = "CME's holiday calendar, by https://github.com/rsheftel/pandas_market_calendars/issues/335"
_HALF_DAYS = "holidays 0.111 gives the half days with their closing times"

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
    Correction("SIFMAUS", "financial:XSIF", _HALF_DAYS, first_year=2025, last_year=2025, hours=True),
    Correction("TASE", "exchange:XTAE", "QuantLib 1.44, Israel(TASE)", first_year=2024, last_year=2024),
    Correction("XBKK", "financial:XBKK", "QuantLib 1.44, Thailand", first_year=2024, last_year=2024),
    Correction("XBOG", "financial:XBOG", _HALF_DAYS, first_year=2025, last_year=2025, hours=True),
    Correction(
        "XBOG",
        "financial:XBOG",
        "Colombia's Law 2578 of 2026, by https://github.com/commenthol/date-holidays/issues/625",
        holidays=("Chiquinquirá",),
        first_year=2026,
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
    Correction("XJSE", "financial:XJSE", "QuantLib 1.44, SouthAfrica", first_year=2019, hours=True),
    Correction("XKLS", "financial:XKLS", "QuantLib 1.44, Malaysia(KLSE)", first_year=2024, last_year=2025),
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
    Correction("XMEX", "financial:XMEX", "QuantLib 1.44, Mexico", first_year=2024, last_year=2024),
    Correction("XPHS", "financial:XPHS", "QuantLib 1.44, Philippines(PSE)", first_year=2024, last_year=2024),
    Correction(
        "XPHS",
        "financial:XPHS",
        "QuantLib 1.44, Philippines(PSE)",
        holidays=("All Souls",),
        first_year=2026,
        last_year=2026,
    ),
    Correction("XSES", "financial:XSES", _HALF_DAYS, first_year=2024, hours=True),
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


def correction_of(exchange: str, year: int) -> Correction | None:
    """The row that applies to an exchange in a year, if any."""
    rows = (row for row in CORRECTIONS if row.exchange == exchange and row.first_year <= year <= row.last_year)
    return next(rows, None)
