"""Days on which two calendars of the same market disagree, and no correction has settled which is right."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

from airflow_business_calendar.calendars.calendar import Calendar
from airflow_business_calendar.calendars.day_sets import YearTable, has, on_weekdays, to_days
from airflow_business_calendar.calendars.definitions import Definition, FromSource, year_table
from airflow_business_calendar.calendars.exchanges import Exchange, exchange_names, has_exchanges
from airflow_business_calendar.calendars.public_holidays import Market, market_codes, market_named
from airflow_business_calendar.calendars.source import Source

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


class DisputedDay(NamedTuple):
    """A day, and the id of a calendar for each answer."""

    day: date
    open_on: str
    closed_on: str
    #: Why ``closed_on`` is closed.
    reason: str


def disputed_days(calendar: Calendar, start: date, end: date) -> list[DisputedDay]:
    """The days from ``start`` to ``end`` on which another calendar of the same market would change the answer.

    A day that the user's own dates or another member decide is left out. Most pairs need the ``exchanges`` extra.

    >>> disputed_days(get_calendar("XATH"), date(2027, 12, 1), date(2027, 12, 31))
    [DisputedDay(day=datetime.date(2027, 12, 31), open_on='exchange:ASEX', closed_on='XATH', reason="New Year's Eve")]
    """
    found: dict[date, DisputedDay] = {}
    for member in dict.fromkeys(calendar.definition.sources()):
        for twin in twins_of(member.source):
            for year in range(start.year, end.year + 1):
                for dispute in _disputes(calendar.definition, member, twin, year):
                    found.setdefault(dispute.day, dispute)
    return [found[day] for day in sorted(found) if start <= day <= end]


def twins_of(source: Source) -> list[Market | Exchange]:
    """The other installed calendars of the same market."""
    if not isinstance(source, Market | Exchange):
        return []
    own_code = source.main_code
    codes = sorted({own_code}.union(*(group for group in SAME_MARKET if own_code in group)))
    installed_exchanges = exchange_names() if has_exchanges() else []
    candidates: list[Market | Exchange] = [market_named(code) for code in codes if code in market_codes()]
    candidates += [Exchange(code) for code in codes if code in installed_exchanges]
    # A code may be another market's alias in the other library: OSE is Oslo in one and Osaka in the other.
    of_this_market = [each for each in candidates if each.main_code in codes]
    distinct = {(each.kind, each.main_code): each for each in of_this_market}
    del distinct[source.kind, own_code]
    return list(distinct.values())


def _disputes(whole: Definition, member: FromSource, twin: Market | Exchange, year: int) -> Iterator[DisputedDay]:
    if not (member.source.has_data(year) and twin.has_data(year)):
        return
    ours = FromSource(member.source, member.label)
    theirs = FromSource(twin, twin.id if isinstance(twin, Exchange) else twin.main_code)
    our_table, their_table = year_table(ours, year), year_table(theirs, year)
    differing = our_table.open ^ their_table.open
    if member.weekend is not None:
        differing &= ~on_weekdays(member.weekend, year)

    table = year_table(member, year)
    if_they_are_right = YearTable(
        open=table.open & ~differing | their_table.open & differing,
        closed=table.closed & ~differing | their_table.closed & differing,
    )
    changed = year_table(whole, year).open ^ _table_with(whole, year, member, if_they_are_right).open
    for day in to_days(changed, year):
        opens, closes = (ours, theirs) if has(our_table.open, day) else (theirs, ours)
        yield DisputedDay(day, opens.label, closes.label, closes.why_closed(day))


def _table_with(definition: Definition, year: int, member: FromSource, table: YearTable) -> YearTable:
    """The year that ``definition`` would have if ``table`` were that of ``member``."""
    if definition == member:
        return table
    return definition.compile(year, [_table_with(child, year, member, table) for child in definition.children])
