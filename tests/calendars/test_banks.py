"""Bank days against QuantLib, from 2019 to the end of their data."""

from datetime import date

import pytest
import QuantLib as ql

from airflow_business_calendar.calendars import UnknownCalendarError, get_calendar, public_holidays
from airflow_business_calendar.calendars.search import describe_calendars
from tests.calendars.quantlib import FED, differences


def since_2019(calendar_id, theirs):
    ours = get_calendar(calendar_id)
    assert ours.last_day.year >= 2099
    return differences(ours, theirs, 2019, ours.last_day.year)


@pytest.mark.parametrize(
    ("calendar_id", "theirs"),
    [
        ("USNY", FED),
        ("SOFR", ql.UnitedStates(ql.UnitedStates.SOFR)),
        ("GBLO", ql.UnitedKingdom(ql.UnitedKingdom.Settlement)),
        ("EUTA", ql.TARGET()),
        ("TARGET", ql.TARGET()),
        ("TARGET2", ql.TARGET()),
        ("JPTO", ql.Japan()),
        ("CHZU", ql.Switzerland()),
        ("SIC", ql.Switzerland()),
        ("CATO", ql.Canada(ql.Canada.Settlement)),
        ("NOOS", ql.Norway()),
        ("DKCO", ql.Denmark()),
        ("SEST", ql.Sweden()),
        ("BRBD", ql.Brazil(ql.Brazil.Settlement)),
        ("ANBIMA", ql.Brazil(ql.Brazil.Settlement)),
    ],
)
def test_every_day_is_as_quantlib_has_it(calendar_id, theirs):
    assert since_2019(calendar_id, theirs) == []


def test_sydney_keeps_the_two_mondays_declared_for_anzac_day():
    """New South Wales declared them in 2026. See https://github.com/OpenGamma/Strata/pull/2775."""
    mondays = [date(2026, 4, 27), date(2027, 4, 26)]
    assert set(since_2019("AUSY", ql.Australia(ql.Australia.Settlement))) <= set(mondays)
    assert not any(map(get_calendar("AUSY").is_working_day, mondays))


def test_the_bond_market_differs_only_where_quantlib_forecasts_a_good_friday():
    """QuantLib opens a Good Friday on which jobs figures are due: https://github.com/lballabio/QuantLib/pull/2004."""
    bonds = get_calendar("USGS")
    for day in since_2019("USGS", ql.UnitedStates(ql.UnitedStates.GovernmentBond)):
        assert (bonds.why_closed(day), day.month) == ("Good Friday", 4)
        assert day.day <= 7
        assert day.year >= 2034
    assert bonds.is_working_day(date(2026, 4, 3))


def test_hong_kong_differs_only_on_days_that_quantlib_leaves_out():
    """QuantLib lists the lunar holidays to 2026, and lacks four days in lieu that the exchange also kept."""
    ours, exchange = get_calendar("HKHK"), get_calendar("exchange:XHKG")
    days = since_2019("HKHK", ql.HongKong())
    assert not any(map(ours.is_working_day, days))
    assert {str(day) for day in days if day.year <= 2026} <= {"2019-05-13", "2021-04-06", "2021-12-27", "2022-12-27"}
    assert not any(exchange.is_working_day(day) for day in days if day.year <= 2028)
    assert ours.working_days_in_year(2027) == exchange.working_days_in_year(2027)
    assert ours.working_days_in_year(2028) == exchange.working_days_in_year(2028)


def test_singapore_differs_only_where_quantlib_has_no_notice():
    """The Ministry of Manpower has Hari Raya Puasa on Saturday 2026-03-21: https://github.com/nager/Nager.Date/pull/1057.

    Polling day in 2020 was a public holiday, which exchange_calendars closes too. QuantLib's lists end with 2027.
    """
    singapore = get_calendar("SGSI")
    assert differences(singapore, ql.Singapore(), 2019, 2027) == [date(2020, 7, 10), date(2026, 3, 20)]
    for calendar in (singapore, get_calendar("exchange:XSES")):
        assert (calendar.is_working_day("2020-07-10"), calendar.is_working_day("2026-03-20")) == (False, True)


def test_beijing_works_on_make_up_days_as_quantlib_has_them():
    """QuantLib's lists end with 2026."""
    assert differences(get_calendar("CNBE"), ql.China(ql.China.IB), 2019, 2026) == []
    assert get_calendar("CNBE").last_day == get_calendar("CN").last_day


@pytest.mark.parametrize(
    ("country", "centre", "day", "banks_open"),
    [
        ("US", "USNY", "2026-07-03", True),
        ("GB", "GBLO", "2026-04-06", False),
        ("DE", "EUTA", "2026-05-14", True),
        ("JP", "JPTO", "2026-12-31", False),
        ("CH-ZH", "CHZU", "2026-01-02", False),
        ("CA-ON", "CATO", "2026-11-11", False),
        ("HK", "HKHK", "2026-04-03", False),
        ("NO", "NOOS", "2026-12-24", False),
        ("DK", "DKCO", "2026-05-15", False),
        ("SE", "SEST", "2026-06-19", False),
        ("BR", "BRBD", "2026-02-17", False),
        ("AU-NSW", "AUSY", "2026-08-03", False),
    ],
)
def test_a_countrys_days_are_not_its_banks(country, centre, day, banks_open):
    assert get_calendar(centre).is_working_day(day) is banks_open
    assert get_calendar(country).is_working_day(day) is not banks_open


@pytest.mark.parametrize("calendar_id", sorted(public_holidays.BANK_IDS))
def test_every_year_of_the_data_has_its_holidays(calendar_id):
    calendar = get_calendar(f"financial:{calendar_id.lower()}")
    assert calendar.label == calendar_id
    assert all(240 <= len(calendar.working_days_in_year(year)) <= 259 for year in range(calendar.first_day.year, 2019))


def test_a_holiday_that_the_library_renamed_is_an_error(monkeypatch):
    monkeypatch.setattr(
        public_holidays, "named_holidays", lambda code, year, category: {date(year, 2, 1): "Shrovetide"}
    )
    with pytest.raises(UnknownCalendarError, match="no 'Carnival' for BR in 2150"):
        public_holidays.BankDays("BRBD").year(2150, ())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "calendar_id"),
    [
        ("target", "TARGET"),
        ("Target2", "EUTA"),
        ("sepa", "EUTA"),
        ("euro", "EUTA"),
        ("hong kong bank", "HKHK"),
        ("UK bank holidays", "GBLO"),
        ("us banks", "USNY"),
        ("new york bank", "USNY"),
        ("us government bond", "USGS"),
        ("japan bank", "JPTO"),
        ("swiss bank", "CHZU"),
        ("zürich", "CHZU"),
        ("bank canada", "CATO"),
        ("anbima", "BRBD"),
        ("sydney bank", "AUSY"),
        ("norway bank", "NOOS"),
        ("danish banks", "DKCO"),
        ("sweden payroll", "SEST"),
        ("singapore bank", "SGSI"),
        ("china bank", "CNBE"),
        ("sofr", "SOFR"),
    ],
)
def test_the_words_that_people_type_find_them(words, calendar_id):
    found = [each.id for each in describe_calendars(words, year=2026)]
    assert calendar_id in found
    assert len(found) <= 20
