"""Which calendars describe the same market, and where one of them is known to be wrong.

A test fails when a release of a library makes a correction needless. ``suspect_days`` reports what none settles.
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
    """An exchange follows a twin, on the days where the two differ."""

    #: The first of its names in ``pandas_market_calendars``.
    exchange: str
    #: Only for holidays with one of these in their name, on whichever side is closed. Empty means all.
    holidays: tuple[str, ...] = ()
    first_year: int = MINYEAR
    last_year: int = MAXYEAR
    #: Whether it takes the twin's hours too: an exchange's sessions, or a market's half days.
    hours: bool = False
    #: The id of another calendar of the same market, or of its country. Left out, the one of its name in ``holidays``.
    follows: str = ""

    def covers(self, holiday: str) -> bool:
        return not self.holidays or any(name in holiday for name in self.holidays)


# Each comment is the source that shows the twin to be right. QuantLib is 1.44, and holidays is 0.111.
CORRECTIONS = (
    # CME's holiday calendar, by https://github.com/rsheftel/pandas_market_calendars/issues/335.
    Correction("CMEGlobex_Grains", holidays=("Juneteenth",), follows="exchange:CME_Agriculture"),
    Correction("CMEGlobex_Livestock", holidays=("Juneteenth",), follows="exchange:CME_Agriculture"),
    # QuantLib's calendar of the same exchange, or of its country.
    Correction("EUREX", follows="exchange:XEUR"),
    Correction("EUREX_PrePost", follows="exchange:XEUR"),
    Correction("TASE", first_year=2024, last_year=2024, follows="exchange:XTAE"),
    Correction("XBKK", first_year=2024, last_year=2024),
    Correction("XJSE", first_year=2019, hours=True),
    Correction("XKLS", first_year=2024, last_year=2025),
    Correction("XKLS", holidays=("Eid al-Fitr (additional holiday)",), first_year=2026, last_year=2026),
    Correction("XMEX", first_year=2024, last_year=2024),
    Correction("XPHS", first_year=2024, last_year=2024),
    Correction("XPHS", holidays=("All Souls",), first_year=2026, last_year=2026),
    # QuantLib's NYSE. The library's own notes on IEX say that its holidays are NYSE's.
    Correction("IEX", hours=True, follows="exchange:NYSE"),
    # holidays has the same half days and typhoon closures for XHKG.
    Correction("HKEX", first_year=2014, hours=True, follows="exchange:XHKG"),
    # holidays gives the half days with their closing times.
    Correction("SIFMAUS", first_year=2025, last_year=2025, hours=True, follows="financial:XSIF"),
    Correction("XBOG", first_year=2025, last_year=2025, hours=True),
    Correction("XSES", first_year=2024, hours=True),
    # Colombia's Law 2578 of 2026, by https://github.com/commenthol/date-holidays/issues/625.
    Correction("XBOG", holidays=("Chiquinquirá",), first_year=2026),
    # QuantLib's Merval, and the law on movable holidays, by https://github.com/azuyalabs/yasumi/pull/367.
    Correction("XBUE", holidays=("Güemes", "Guemes", "Year-end")),
    # The library's own HKEX also closes the Monday when the day after the festival is a Sunday.
    Correction("XHKG", holidays=("Second Day following Mid-Autumn",)),
    # https://github.com/gerrymanoim/exchange_calendars/pull/583 and https://github.com/lballabio/QuantLib/pull/2685.
    Correction("XKRX", holidays=("Constitution Day",), first_year=2026),
    # The government's office calendar, by data/2027.json in https://github.com/ruyut/TaiwanCalendar.
    Correction("XTAI", holidays=("Adjusted Holiday",), first_year=2027, last_year=2027),
    # An Estonian public holiday, which the library closes in Riga and Vilnius, the other Nasdaq Baltic markets.
    # It follows the country, as the market's data in holidays begins only in 2021.
    Correction("XTAL", holidays=("Christmas Day",), follows="country:EE"),
)


def correction_of(exchange: str, year: int) -> Correction | None:
    """The row that applies to an exchange in a year, if any."""
    rows = (row for row in CORRECTIONS if row.exchange == exchange and row.first_year <= year <= row.last_year)
    return next(rows, None)
