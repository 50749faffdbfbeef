"""One suite over every id in both libraries."""

import json
from datetime import date, timedelta
from functools import cache
from importlib.resources import files
from unittest.mock import patch
from zoneinfo import ZoneInfo

import holidays
import pandas_market_calendars
import pytest
from pandas.tseries.holiday import Holiday

from airflow_business_calendar import available_country_calendars, available_exchange_calendars
from airflow_business_calendar.calendars import CalendarRangeError, calendar_from_payload, get_calendar
from airflow_business_calendar.calendars.exchanges import Exchange

DAY = timedelta(days=1)
HOLIDAYS_IDS, EXCHANGE_IDS = available_country_calendars(), available_exchange_calendars()
# As the manual lists them.
ANNOUNCED_YEARLY = "AR AZ BY CN HU ID IN KG KZ LV MM PH RU SG TH TW UZ VN"
ZONE_TABLE = [
    line.split("\t") for line in files("tzdata").joinpath("zoneinfo/zone.tab").read_text("utf-8").splitlines()
]
THEIR_ZONES = {row[2] for row in ZONE_TABLE if row[0] in ANNOUNCED_YEARLY.split()}

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*are discontinued", "ignore::DeprecationWarning")]


@pytest.fixture(scope="module", autouse=True)
def each_holiday_rule_expanded_once():
    """Exchanges and their aliases share pandas' rules, and each would expand them again for three centuries."""
    dates = cache(Holiday.dates)
    with patch.object(Holiday, "dates", lambda *arguments, **options: dates(*arguments, **options).copy()):
        yield


@cache
def library_exchange(calendar_class):
    """Aliases share a class, and its first answer is slow."""
    return calendar_class()


def library_working_days(calendar_id, days):
    if calendar_id in EXCHANGE_IDS:
        market = pandas_market_calendars.get_calendar(calendar_id.removeprefix("exchange:"))
        trading = set(library_exchange(type(market)).valid_days(days[0], days[-1]).date)
        # test_holiday_data.py checks the corrections.
        return sorted(trading ^ set(Exchange(market.aliases[0]).corrected_days(days[0].year)))
    code, _, subdivision = calendar_id.partition("-")
    # Neighbouring years are loaded too: a year compiled alone must not miss what they move into it.
    entity = getattr(holidays, code)(years=range(days[0].year - 1, days[0].year + 2), subdiv=subdivision or None)
    # holidays opens Taiwan's exchange on the country's make-up Saturdays.
    is_market = code in holidays.list_supported_financial()
    return [day for day in days if entity.is_working_day(day) and not (is_market and entity.is_weekend(day))]


def test_the_lists_have_every_id():
    countries = holidays.list_supported_countries(include_aliases=False)
    subdivisions = {f"{code}-{each}" for code in countries for each in countries[code]}
    assert set(HOLIDAYS_IDS) == {*countries, *subdivisions, *holidays.list_supported_financial()}
    assert set(EXCHANGE_IDS) == {f"exchange:{name}" for name in pandas_market_calendars.get_calendar_names()}


@pytest.mark.parametrize("calendar_id", HOLIDAYS_IDS + EXCHANGE_IDS)
def test_calendar(calendar_id):
    calendar = get_calendar(calendar_id)
    year = max(2025, (calendar.first_day or date.min).year)
    days = [date(year, 1, 1) + n * DAY for n in range(365)]

    assert calendar.working_days(days[0], days[-1]) == library_working_days(calendar_id, days)
    assert calendar_from_payload(json.loads(json.dumps(calendar.to_payload()))) == calendar
    assert get_calendar(f" {calendar_id.swapcase()} ") == calendar
    assert get_calendar(calendar.label) == calendar
    assert calendar.timezone is None or ZoneInfo(calendar.timezone)
    if calendar.timezone in THEIR_ZONES:
        assert get_calendar(calendar_id, beyond_data="weekdays").is_assumed(date(2034, 6, 1))

    for edge, step in [(calendar.first_day, -DAY), (calendar.last_day, DAY)]:
        if edge is not None:
            assert (calendar.why_closed(edge) is None) == calendar.is_working_day(edge)
            with pytest.raises(CalendarRangeError, match=str(edge)):
                calendar.is_working_day(edge + step)

    assert calendar.has_sessions == (calendar_id in EXCHANGE_IDS)
    if calendar.has_sessions:
        sessions = {day: session for day in days if (session := calendar.session(day))}
        assert list(sessions) == calendar.working_days(days[0], days[-1])
        assert all(session.open < session.close <= session.open + 2 * DAY for session in sessions.values())
