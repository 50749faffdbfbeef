"""Calendars of the same market against each other, and the corrections against their sources."""

import sys
from datetime import UTC, date, datetime, timedelta

import holidays
import pandas_market_calendars
import pytest
import QuantLib as ql

from airflow_business_calendar.calendars import get_calendar
from airflow_business_calendar.calendars.corrections import CORRECTIONS, MISSING_CLOSURES, SAME_MARKET
from airflow_business_calendar.calendars.exchanges import Exchange, twins_of
from airflow_business_calendar.calendars.public_holidays import market_codes, market_named
from airflow_business_calendar.calendars.suspect_days import disputed_days
from tests.calendars.quantlib import NYSE, differences

pytestmark = pytest.mark.slow

# Every day from 2024 to 2027 that no source settled.
UNSETTLED = {
    "ASEX|XATH": "2027-12-31",
    "NSE|XNSE": "2024-11-01 2025-10-21",
    "XIDX": "2025-08-18",
    "CME_Agriculture|CMEGlobex_Grains|CMEGlobex_Livestock": "2025-01-09",
    "CME_Equity|CME Globex Equity": "2024-03-29 2025-01-09 2025-04-18 2026-04-03 2027-03-26",
    "CME_Rate|CME Globex Fixed Income": "2024-03-29 2025-01-09 2025-04-18 2027-03-26",
    "CMES": "2024-03-29 2024-07-04 2024-11-28 2025-01-09 2025-04-18 2025-07-04 2025-11-27 "
    "2026-04-03 2026-11-26 2027-03-26 2027-07-05 2027-11-25",
    "XKAR": "2025-06-06 2025-09-05",
    "XSAU": "2024-04-14 2024-04-15 2024-06-13 2024-06-23 2025-02-23 2025-03-27 2025-06-04 2025-06-10",
    "XBKK": "2026-10-16 2026-12-16",
    "XBUE": "2026-11-09 2026-11-10 2027-11-22",
    "XCME": "2024-07-04 2024-11-28 2025-07-04 2025-11-27 2026-11-26 2027-07-05 2027-11-25",
    "XDFM": "2024-04-08 2024-04-09 2024-06-19 2025-06-26 2025-06-27 2025-09-04 2025-09-05 2025-12-01 2025-12-03 "
    "2026-03-02 2026-03-03 2026-06-15 2026-06-16 2026-08-25 2026-08-28",
    "XKLS": "2026-06-02 2027-03-09 2027-03-11 2027-06-08 2027-08-16",
    "XPHS": "2027-03-09 2027-03-10 2027-05-17 2027-11-02",
    "XTAI": "2027-02-02 2027-02-03",
}
UNSETTLED_BY_CODE = {code: days.split() for codes, days in UNSETTLED.items() for code in codes.split("|")}
START, END = date(2024, 1, 1), date(2027, 12, 31)


def sources_with_a_twin():
    markets = [market_named(code) for code in market_codes()]
    exchanges = [Exchange(code) for group in SAME_MARKET for code in group]
    exchanges += [Exchange(market.main_code) for market in markets]
    installed = [each for each in exchanges if each.code in pandas_market_calendars.get_calendar_names()]
    return {(each.kind, each.main_code): each for each in [*markets, *installed] if twins_of(each)}


def test_calendars_of_one_market_agree_but_for_the_unsettled_days():
    sources = sources_with_a_twin()
    assert len(sources) >= 110
    for kind, code in sources:
        found = disputed_days(get_calendar(f"{kind}:{code}"), START, END)
        assert [str(each.day) for each in found] == UNSETTLED_BY_CODE.get(code, []), (kind, code)


def test_one_market_has_one_last_day():
    for (kind, code), source in sources_with_a_twin().items():
        last_days = {get_calendar(f"{twin.kind}:{twin.main_code}").last_day for twin in twins_of(source)}
        assert last_days == {get_calendar(f"{kind}:{code}").last_day}, (kind, code)


def test_an_exchange_closes_early_on_the_half_days_of_its_twin():
    unsettled = set()
    for (kind, code), market in sources_with_a_twin().items():
        if kind != "financial" or "half_day" not in market.supported_categories:
            continue
        half_days = holidays.financial_holidays(code, years=range(START.year, END.year + 1), categories="half_day")
        for twin in (twin for twin in twins_of(market) if twin.kind == "exchange"):
            exchange = get_calendar(twin.id)
            for day in filter(exchange.is_working_day, half_days):
                weeks_before = (exchange.session(day - timedelta(weeks=n)) for n in (1, 2, 3))
                longest = max(each.close - each.open for each in weeks_before if each)
                if exchange.session(day).close - exchange.session(day).open >= longest:
                    unsettled.add((twin.main_code, str(day)))
    assert unsettled == {("CMES", "2024-07-03"), ("CMES", "2025-07-03")}


@pytest.mark.parametrize("market", MISSING_CLOSURES)
def test_an_added_closure_is_still_missing_and_the_exchange_has_it(market):
    for day in MISSING_CLOSURES[market]:
        assert day not in holidays.financial_holidays(market)
        assert not get_calendar(f"exchange:{market}").is_working_day(day)
        assert get_calendar(market).why_closed(day) == MISSING_CLOSURES[market][day]


@pytest.mark.parametrize("calendar_id", ["NSE", "BSE", "exchange:NSE"])
def test_indias_special_closures_of_2024(calendar_id):
    assert not any(map(get_calendar(calendar_id).is_working_day, ["2024-01-22", "2024-05-20", "2024-11-20"]))


def test_athens_refuses_the_years_for_which_holidays_has_another_markets_days():
    assert "2025-03-25" not in holidays.financial_holidays("XATH")
    assert not get_calendar("exchange:ASEX").is_working_day("2025-03-25")
    assert get_calendar("XATH").first_day == date(2026, 1, 1)


def test_every_code_in_the_table_of_markets_is_a_main_one():
    assert {code for group in SAME_MARKET for code in group} <= {code for _, code in sources_with_a_twin()}


def test_osaka_is_not_compared_with_oslo():
    assert {twin.timezone for twin in twins_of(Exchange("OSE"))} == {"Europe/Oslo"}


@pytest.mark.parametrize("correction", CORRECTIONS, ids=lambda correction: correction.exchange)
def test_a_correction_is_still_needed(correction):
    """If this fails, the library has been mended: delete the row, or that part of it, and raise the lower bound."""
    exchange = Exchange(correction.exchange)
    assert exchange.main_code == correction.exchange
    years = range(max(2024, correction.first_year), min(2029, correction.last_year) + 1)
    years = [year for year in years if year in exchange.extent().years]
    changed = {day: name for year in years for day, name in exchange.corrected_days(year).items()}
    assert changed or correction.hours
    changed_names = [changed[day] or exchange.library_names(day.year)[day] for day in changed]
    assert [each for each in correction.holidays if not any(each in name for name in changed_names)] == []
    if correction.hours:
        library = pandas_market_calendars.get_calendar(correction.exchange)
        closes = library.schedule(f"{years[0]}-01-01", f"{years[0]}-12-31")["market_close"]
        assert any(session.close != close for day, close in closes.items() if (session := exchange.session(day.date())))


@pytest.mark.parametrize(
    ("calendar_id", "theirs"),
    [
        ("EUREX", ql.Germany(ql.Germany.Eurex)),
        ("exchange:EUREX_Extended", ql.Germany(ql.Germany.Eurex)),
        ("exchange:Investors_Exchange", NYSE),
        ("exchange:XJSE", ql.SouthAfrica()),
    ],
)
def test_a_calendar_that_follows_its_twin_is_as_quantlib_has_it(calendar_id, theirs):
    assert differences(get_calendar(calendar_id), theirs, 2020, 2030) == []


@pytest.mark.parametrize(
    ("name", "day", "why_closed"),
    [
        ("EUREX", "2026-12-24", "Christmas Eve"),
        ("EUREX", "2026-12-28", None),
        ("EUREX", "2026-12-31", "New Year's Eve"),
        ("IEX", "2027-01-01", "New Year"),
        ("IEX", "2026-09-07", "Labor Day"),
        ("XKRX", "2026-07-17", "Constitution Day"),
        ("XKRX", "2027-07-19", "Constitution Day"),
        ("XKRX", "2025-07-17", None),
        ("XBOG", "2027-07-12", "Chiquinquirá"),
        ("XBUE", "2026-12-31", "Year-end"),
        ("XBUE", "2027-06-17", None),
        ("XBUE", "2027-06-21", "Güemes"),
        ("XBKK", "2024-01-02", None),
        ("XMEX", "2024-10-01", "Change of Federal Government"),
        ("XPHS", "2024-07-24", "Typhoon"),
        ("XKLS", "2024-03-27", None),
        ("XKLS", "2024-03-28", "Nuzul"),
        ("XKLS", "2026-03-20", "Eid al-Fitr"),
        ("XPHS", "2026-11-02", "All Souls"),
        ("XTAI", "2027-04-06", "Children's Day"),
        ("XTAI", "2027-12-24", "Constitution Day"),
        ("XTAL", "2020-12-25", "Christmas Day"),
        ("XTAL", "2026-12-25", "Christmas Day"),
        ("HKEX", "2024-09-06", "Exchange holiday"),
        ("XHKG", "2029-09-24", "Mid-Autumn"),
        ("CMEGlobex_Oilseeds", "2027-06-18", "Juneteenth"),
        ("CMEGlobex_Lean_Hog", "2027-06-18", "Juneteenth"),
    ],
)
def test_a_corrected_day_has_its_reason_and_its_session(name, day, why_closed):
    calendar = get_calendar(f"exchange:{name}")
    if why_closed:
        assert why_closed in calendar.why_closed(day)
        assert calendar.session(day) is None
    else:
        assert (calendar.why_closed(day), calendar.holiday_name(day)) == (None, None)
        assert calendar.session(day).close.date() == date.fromisoformat(day)


@pytest.mark.parametrize(
    ("name", "market", "close"), [("HKEX", "XHKG", 4), ("XSES", "XSES", 4), ("XJSE", "XJSE", 10), ("IEX", "XNYS", 18)]
)
def test_christmas_eve_is_a_half_day(name, market, close):
    assert date(2026, 12, 24) in holidays.financial_holidays(market, categories="half_day")
    assert get_calendar(f"exchange:{name}").session("2026-12-24").close == datetime(2026, 12, 24, close, tzinfo=UTC)


def test_a_disputed_day_names_both_answers():
    for calendar_id in ("TWSE", "exchange:XTAI"):
        (found,) = disputed_days(get_calendar(calendar_id), date(2027, 2, 3), date(2027, 3, 31))
        assert (found.day, found.open_on) == (date(2027, 2, 3), "exchange:XTAI")
        assert not get_calendar(found.closed_on).is_working_day(found.day)
        assert found.reason.startswith("No Trading")


@pytest.mark.parametrize(
    ("calendar", "days"),
    [
        (lambda: get_calendar("XTAI & FED"), [2, 3]),
        (lambda: get_calendar("XTAI").inverted(), [2, 3]),
        (lambda: get_calendar("XTAI | FED"), []),
        (lambda: get_calendar("XTAI", exclude_dates="2027-02-02"), [3]),
        (lambda: get_calendar("exchange:XTAI", include_dates="2027-02-03"), [2]),
        (lambda: get_calendar("XTAI", weekend=["wed"]), [2]),
        (lambda: get_calendar("TW"), []),
    ],
)
def test_a_day_is_disputed_only_if_the_other_answer_would_matter(calendar, days):
    assert [each.day.day for each in disputed_days(calendar(), date(2027, 2, 1), date(2027, 2, 28))] == days


def test_nothing_is_disputed_beyond_either_sides_data():
    year = get_calendar("exchange:XSHG").last_day.year + 1
    assert disputed_days(get_calendar("XSHG"), date(year, 1, 1), date(year, 12, 31)) == []


def test_a_day_that_is_unknown_anyway_is_not_disputed():
    """Athens has no data for 2024, when Riyadh's calendars disagree."""
    assert disputed_days(get_calendar("XSAU & XATH") | get_calendar("XATH"), START, date(2024, 12, 31)) == []


def test_without_the_extra_there_is_no_exchange_to_compare_with(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas_market_calendars", None)
    assert disputed_days(get_calendar("XTAI"), START, END) == []
