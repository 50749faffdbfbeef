"""A calendar ends where its announcements end. Tests find that year themselves, or bring their own holidays."""

import json
import subprocess
import sys
from datetime import UTC, date, datetime, time
from pathlib import Path

import holidays
import pytest

from airflow_business_calendar import load_calendars
from airflow_business_calendar.calendars import CalendarRangeError, calendar_from_payload, get_calendar

PAYLOAD_V3 = json.loads(Path(__file__).with_name("payload_v3.json").read_text(encoding="utf-8"))
ENDING = ["NSE", "BSE", "exchange:NSE", "CN", "CNBE", "XSHG", "XSHE", "exchange:XSHG", "XSES", "exchange:XSES", "XIDX"]


def first_unknown_year(calendar_id):
    return get_calendar(calendar_id).last_day.year + 1


def weekday(year, week, day=1):
    return date.fromisocalendar(year, week, day)


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "calendars.yaml").write_text(text)
        return load_calendars(tmp_path / "calendars.yaml")["A"]

    return load


@pytest.mark.parametrize("calendar_id", ENDING)
def test_a_year_that_is_not_announced_is_refused_or_marked(calendar_id):
    year = first_unknown_year(calendar_id)
    assert 2027 <= year <= 2033
    with pytest.raises(CalendarRangeError, match=rf"years=\{{{year}: .*beyond_data='forecast'"):
        get_calendar(calendar_id).is_working_day(weekday(year, 10))
    for beyond_data in ("forecast", "weekdays"):
        calendar = get_calendar(calendar_id, beyond_data=beyond_data)
        assert (calendar.is_assumed(date(year - 1, 12, 31)), calendar.is_assumed(date(year, 1, 1))) == (False, True)


@pytest.mark.parametrize("calendar_id", ["NSE", "exchange:NSE"])
def test_a_forecast_is_the_librarys_calculation_and_ends_with_it(calendar_id):
    calendar = get_calendar(calendar_id, beyond_data="forecast")
    closed = (calendar.inverted() & get_calendar("NONE")).working_days_in_year(2034)
    assert closed == tuple(sorted(holidays.financial_holidays("XNSE", years=2034)))
    with pytest.raises(CalendarRangeError, match="years=") as error:
        calendar.next_working_day(calendar.last_day)
    assert "forecast" not in str(error.value)


@pytest.mark.parametrize("market", ["XSHG", "XSES", "XIDX", "XDFM"])
def test_an_exchange_goes_on_with_the_days_of_its_market(market):
    exchange = get_calendar(f"exchange:{market}")
    closed = holidays.financial_holidays(market, years=2027)
    weekdays = get_calendar("NONE").working_days_in_year(2027)
    assert exchange.working_days_in_year(2027) == tuple(day for day in weekdays if day not in closed)
    assert tuple(filter(exchange.session, weekdays)) == exchange.working_days_in_year(2027)


@pytest.mark.parametrize(
    ("name", "day", "close"),
    [("XSHG", "2027-01-04", 7), ("XSES", "2027-01-04", 9), ("XSES", "2026-12-31", 4), ("XSES", "2027-12-31", 4)],
)
def test_it_keeps_its_regular_hours_and_its_markets_half_days(name, day, close):
    assert get_calendar(f"exchange:{name}").session(day).close == datetime.fromisoformat(f"{day}T{close:02}:00Z")


def test_an_exchange_marks_the_estimates_of_its_market():
    eid = holidays.financial_holidays("XDFM", years=2040, language="en_US").get_named("estimated")
    assert eid
    assert all(map(get_calendar("exchange:XDFM").is_estimated, eid))


@pytest.mark.parametrize(
    "calendar_id",
    [
        "HU",
        "RU",
        "VN",
        "IN-MH",
        "SG",
        "SGSI",
        "XBUD",
        "exchange:XBUD",
        "TH",
        "TW",
        "PH",
        "XBKK",
        "XTAI",
        "exchange:XPHS",
        "AR",
        "exchange:XBUE",
    ],
)
def test_a_country_with_a_yearly_decree_marks_its_later_years(calendar_id):
    calendar = get_calendar(calendar_id)
    assert (calendar.is_assumed(date(2026, 6, 1)), calendar.is_assumed(date(2034, 6, 1))) == (False, True)


@pytest.mark.slow
def test_no_calendar_that_swaps_days_by_decree_is_sure_of_a_far_year():
    codes = [*holidays.list_supported_countries(False), *holidays.list_supported_financial(False)]
    swapping = [code for code in codes if getattr(holidays, code).get_entity()(years=2020).has_substituted_holidays]
    recent = [
        code
        for code in swapping
        if getattr(holidays, code)(years=range(2023, 2027), language="en_US").get_named("substituted")
    ]
    assert {"AZ", "HU", "KZ", "LV", "XBUD"} <= set(recent)
    assert [code for code in recent if not get_calendar(code).is_assumed(date(2034, 6, 1))] == []


def test_a_day_is_assumed_only_if_nothing_sure_decides_it():
    china, weekdays = get_calendar("CN", beyond_data="forecast"), get_calendar("NONE")
    monday, sunday = weekday(2060, 11), weekday(2060, 11, 7)
    assert [(china & weekdays).is_assumed(day) for day in (monday, sunday)] == [True, False]
    assert [(china | weekdays).is_assumed(day) for day in (monday, sunday)] == [False, True]
    assert not china.with_dates([monday]).is_assumed(monday)
    assert not get_calendar("DE").is_assumed(monday)


AFTER_AN_UPGRADE = """
from holidays.countries.china import ChinaStaticHolidays
from holidays.financial import national_stock_exchange_of_india as nse

class Confirmed(nse.NationalStockExchangeOfIndiaIslamicHolidays):
    ASHURA_DATES_CONFIRMED_YEARS = EID_AL_ADHA_DATES_CONFIRMED_YEARS = EID_AL_FITR_DATES_CONFIRMED_YEARS = (2001, INDIA)

nse.NationalStockExchangeOfIndiaIslamicHolidays = Confirmed
ChinaStaticHolidays.special_public_holidays[CHINA] = (10, 6, 10, 9)

from airflow_business_calendar import get_calendar
print(*(get_calendar(each).last_day.year for each in ("NSE", "BSE", "exchange:NSE", "CN", "CNBE", "exchange:SSE")))
"""


@pytest.mark.slow
def test_an_upgrade_moves_the_end_by_one_year_under_every_id(monkeypatch):
    """The library gets one more year, written as its releases write them. India's 2028 has no estimate on a weekday."""
    india, china = first_unknown_year("NSE"), first_unknown_year("CN")
    monkeypatch.setenv("AIRFLOW__BUSINESS_CALENDAR__CACHE_FOLDER", "off")
    script = f"INDIA, CHINA = {india}, {china}{AFTER_AN_UPGRADE}"
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert list(map(int, printed.split())) == [india] * 3 + [china] * 3


AFTER_OTHER_UPGRADES = """
import pandas
from holidays.countries.thailand import ThailandStaticHolidays
from pandas_market_calendars.calendars.bse import BSEExchangeCalendar as India

listed = India().adhoc_holidays + [pandas.Timestamp(INDIA, 3, day, tz="UTC") for day in range(1, 11)]
India.adhoc_holidays = property(lambda _: listed)
ThailandStaticHolidays.special_public_holidays[2040] = (1, 3, "Bridge")

from airflow_business_calendar import get_calendar
print(*(get_calendar(each).last_day.year for each in ("BSE", "exchange:BSE")))
print(*(get_calendar("XBKK").is_assumed(f"{year}-06-04") for year in (2040, 2041)))
"""


@pytest.mark.slow
def test_the_exchange_library_alone_moves_no_end_and_a_decree_confirms_its_year(monkeypatch):
    india = first_unknown_year("BSE")
    monkeypatch.setenv("AIRFLOW__BUSINESS_CALENDAR__CACHE_FOLDER", "off")
    script = f"INDIA = {india}{AFTER_OTHER_UPGRADES}"
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert printed.split() == [str(india - 1), str(india - 1), "False", "True"]


@pytest.mark.parametrize("calendar_id", ["NSE", "exchange:NSE"])
def test_a_given_year_is_known_and_the_next_is_not(calendar_id):
    year = first_unknown_year(calendar_id)
    holiday = weekday(year, 10)
    calendar = get_calendar(calendar_id, years={year: {holiday: "Holi"}})
    weekdays = get_calendar("NONE").working_days_in_year(year)

    assert calendar.working_days_in_year(year) == tuple(day for day in weekdays if day != holiday)
    assert (calendar.why_closed(holiday), calendar.is_assumed(holiday)) == ("Holi", False)
    assert calendar.last_day == date(year, 12, 31)
    with pytest.raises(CalendarRangeError, match=f"{year + 1}: "):
        calendar.next_working_day(calendar.last_day)


def test_a_given_year_replaces_the_librarys_holidays_and_sessions():
    nyse = get_calendar("exchange:NYSE", years={2025: ["2025-03-03"]})
    assert (nyse.why_closed("2025-03-03"), nyse.session("2025-03-03")) == ("Holiday", None)
    assert (nyse.holiday_name("2025-07-04"), nyse.session("2025-07-04").close.hour) == (None, 20)
    assert nyse.session("2025-07-03").close.hour == 17
    assert nyse.session("2025-07-05") is None
    assert not nyse.is_working_day("2024-07-04")


def test_a_given_year_beyond_the_data_has_regular_hours():
    year = first_unknown_year("NSE")
    nse, day = get_calendar("exchange:NSE", years={year: [weekday(year, 10)]}), weekday(year, 11)
    assert nse.session(day).close == datetime.combine(day, time(10), UTC)


def test_a_year_that_is_left_out_stays_unknown():
    year = first_unknown_year("NSE")
    calendar = get_calendar("NSE", years={year + 1: [weekday(year + 1, 10)]})
    assert calendar.last_day == date(year - 1, 12, 31)
    with pytest.raises(CalendarRangeError):
        calendar.is_working_day(weekday(year, 10))


@pytest.mark.parametrize(
    ("calendar_id", "years", "message"),
    [
        ("NSE", {2027: ["2027-01-26", "2026-03-03"]}, "2026-03-03 under 2027"),
        ("NSE", {2027: []}, "no holidays for 2027"),
        ("NSE", {27: ["2027-01-26"]}, "27, which is no year"),
        ("NSE", ["2027-01-26"], "not a dict"),
        ("NSE", {2027: "nse.csv"}, r"years\[2027\] is 'nse.csv'"),
        ("NSE & FED", {2027: ["2027-01-26"]}, "joins several"),
        (get_calendar("FED"), {2027: ["2027-01-26"]}, "finished calendar"),
    ],
)
def test_bad_years(calendar_id, years, message):
    with pytest.raises(ValueError, match=message):
        get_calendar(calendar_id, years=years)


def test_format_3_is_written_and_read(load, tmp_path):
    (tmp_path / "nse.csv").write_text("Date,Name\n2027-01-26,Republic Day\n")
    calendar = load(
        "A:\n  base: NSE\n  weekend: [sun]\n  beyond_data: forecast\n  years: {2027: {file: nse.csv}}\n"
        '  closed: {rrule: "FREQ=MONTHLY;BYDAY=2SA,4SA"}\n'
    )
    assert calendar.to_payload() == PAYLOAD_V3
    stored = calendar_from_payload(PAYLOAD_V3)
    assert stored == calendar
    reasons = [stored.why_closed(f"2027-01-{day}") for day in (9, 16, 26)]
    assert reasons == ["recurring closure", None, "Republic Day"]


@pytest.mark.parametrize("year", [1990, 2027, 2200])
def test_the_second_and_fourth_saturdays(load, year):
    calendar = load('A: {base: ALL, closed: {rrule: "FREQ=MONTHLY;BYDAY=2SA,4SA"}}')
    saturdays = [day for day in get_calendar("ALL").working_days_in_year(year) if day.weekday() == 5]
    expected = tuple(day for day in saturdays if 8 <= day.day <= 14 or 22 <= day.day <= 28)
    assert calendar.inverted().working_days_in_year(year) == expected


def test_open_makes_an_exception_to_a_recurrence(load):
    calendar = load('A: {base: ALL, closed: [{rrule: "FREQ=MONTHLY;BYDAY=1FR"}], open: [2027-01-01]}')
    assert calendar.inverted().working_days("2026-12-01", "2027-02-28") == [date(2026, 12, 4), date(2027, 2, 5)]


def test_every_other_friday_comes_from_an_icalendar_file_as_the_error_advises(load, tmp_path):
    event = "SUMMARY:Rest day\nDTSTART;VALUE=DATE:20261218\nRRULE:FREQ=WEEKLY;INTERVAL=2"
    (tmp_path / "days.ics").write_text(f"BEGIN:VCALENDAR\nBEGIN:VEVENT\n{event}\nEND:VEVENT\nEND:VCALENDAR")
    closed = load("A: {base: ALL, closed: [file: days.ics]}").inverted()
    assert closed.working_days("2026-01-01", "2027-01-14") == [date(2026, 12, 18), date(2027, 1, 1)]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("closed: {rrule: 'FREQ=WEEKLY;INTERVAL=2;BYDAY=SA'}", "depend on when it starts.*days.ics"),
        ("closed: {rrule: FREQ=MONTHLY}", "depend on when it starts.*days.ics"),
        ("closed: {rrule: 'FREQ=MONTHLY;BYDAY=6SA'}", "cannot hold '6SA'"),
        ("closed: {rrule: FREQ=MONTHLY;BYDAY=2SA,4SA}", "no key '4SA'"),
        ("open: {rrule: FREQ=WEEKLY;BYDAY=SA}", "only under closed"),
        ("years: {2027: [2026-01-26]}", "2026-01-26 under 2027"),
        ("years: {2027: }", "no holidays for 2027"),
        ("years: [2027]", "years is a list"),
    ],
)
def test_a_mistake_in_yaml_has_its_line(load, line, message):
    with pytest.raises(ValueError, match=f"line 3, calendar A: .*{message}"):
        load(f"A:\n  base: NSE\n  {line}\n")
