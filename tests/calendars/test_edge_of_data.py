"""Each test finds the edge for itself, so that newer data moves it and breaks nothing."""

import pickle
from datetime import UTC, date, datetime, time, timedelta

import holidays
import pytest

from airflow_business_calendar.calendars import CalendarRangeError, get_calendar

DAY = timedelta(days=1)


@pytest.fixture(params=["LK", "exchange:XSHG"])
def calendar(request):
    return get_calendar(request.param)


def closed_weekdays(calendar, year):
    return (calendar.inverted() & get_calendar("NONE")).working_days_in_year(year)


def test_the_error_names_the_last_day_and_the_ways_out(calendar):
    with pytest.raises(CalendarRangeError, match=f"last known day is {calendar.last_day}. Upgrade.*years=") as error:
        calendar.holiday_name(calendar.last_day + DAY)
    assert pickle.loads(pickle.dumps(error.value)).day == calendar.last_day + DAY


def test_arithmetic_looks_no_further_than_it_must(calendar):
    *_, before_last, last = calendar.working_days_in_year(calendar.last_day.year)
    assert calendar.next_working_day(before_last) == last
    assert calendar.previous_working_day(calendar.last_day + DAY) == last
    with pytest.raises(CalendarRangeError) as error:
        calendar.add_working_days(before_last, 2)
    assert error.value.day == calendar.last_day + DAY
    with pytest.raises(CalendarRangeError):
        calendar.working_days(last, calendar.last_day + DAY)


def test_the_start_of_the_data():
    germany = get_calendar("DE")
    assert germany.next_working_day(germany.first_day - DAY) > germany.first_day
    with pytest.raises(CalendarRangeError, match="first known day") as error:
        germany.previous_working_day(germany.first_day + DAY)
    assert error.value.day == germany.first_day - DAY


def test_a_users_own_dates_are_known(calendar):
    first, second, third = (calendar.last_day + n * DAY for n in (1, 2, 3))
    extended = calendar.with_dates(exclude_dates=[first], include_dates=[second])
    assert extended.why_closed(first) == "excluded date"
    assert extended.next_working_day(calendar.last_day) == second
    with pytest.raises(CalendarRangeError) as error:
        extended.next_working_day(second)
    assert error.value.day == third


def test_a_joint_calendar_answers_when_one_member_decides(calendar):
    weekdays = get_calendar("NONE")
    monday = date.fromisocalendar(calendar.last_day.year + 1, 10, 1)
    assert (calendar & weekdays).last_day == calendar.last_day
    assert (calendar & weekdays).why_closed(monday - DAY) == "Sunday (NONE)"
    assert (calendar | weekdays).is_working_day(monday)
    with pytest.raises(CalendarRangeError, match=calendar.label):
        (weekdays & calendar).is_working_day(monday)
    with pytest.raises(CalendarRangeError):
        calendar.inverted().is_working_day(monday)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("calendar_id", "weekend"), [("IN", {5, 6}), ("SA", {4, 5}), ("exchange:XSAU", {4, 5}), ("exchange:SSE", {5, 6})]
)
def test_weekdays_beyond_the_data_keep_the_calendars_weekend(calendar_id, weekend):
    strict, lenient = get_calendar(calendar_id), get_calendar(calendar_id, beyond_data="weekdays")
    year = strict.last_day.year
    assert lenient.last_day is None
    assert lenient.working_days_in_year(year) == strict.working_days_in_year(year)
    every_day = get_calendar("ALL").working_days_in_year(year + 1)
    assert lenient.working_days_in_year(year + 1) == tuple(day for day in every_day if day.weekday() not in weekend)


def test_sessions_beyond_the_data():
    monday = date.fromisocalendar(get_calendar("exchange:XSHG").last_day.year + 1, 10, 1)
    with pytest.raises(CalendarRangeError):
        get_calendar("exchange:XSHG").session(monday)
    lenient = get_calendar("exchange:XSHG", beyond_data="weekdays")
    assert lenient.session(monday).close == datetime.combine(monday, time(7), UTC)
    assert lenient.session(monday - DAY) is None


@pytest.mark.parametrize("name", ["XSHG", "SSE", "XSES", "BSE", "NSE", "XIDX"])
def test_a_listed_exchange_ends_with_its_list(name):
    calendar = get_calendar(f"exchange:{name}")
    assert 2026 <= calendar.last_day.year < 2050
    assert len(closed_weekdays(calendar, calendar.last_day.year)) >= 5


def test_tokyo_ends_while_it_still_has_its_equinoxes():
    tokyo = get_calendar("exchange:XTKS")
    assert tokyo.first_day <= date(1997, 1, 1)
    assert [day for day in closed_weekdays(tokyo, tokyo.last_day.year) if day.month == 3]


def test_seoul_reaches_its_declared_bound():
    assert get_calendar("exchange:XKRX").last_day >= date(2050, 12, 31)


@pytest.mark.parametrize(
    ("code", "holiday"), [("IN", "Diwali"), ("NSE", "Diwali"), ("MU", "Diwali"), ("NZ", "Matariki")]
)
def test_a_country_ends_with_its_table_of_movable_holidays(code, holiday):
    assert getattr(holidays, code)(years=get_calendar(code).last_day.year, language="en_US").get_named(holiday)


@pytest.mark.parametrize("calendar_id", ["NONE", "ALL", "exchange:24/7", "exchange:FOREX"])
def test_a_calendar_without_holidays_has_no_edge(calendar_id):
    assert (get_calendar(calendar_id).first_day, get_calendar(calendar_id).last_day) == (None, None)
