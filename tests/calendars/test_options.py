from datetime import date, datetime
from itertools import repeat
from pathlib import Path

import holidays
import pytest
import QuantLib as ql

from airflow_business_calendar.calendars import calendar_from_payload, get_calendar
from tests.calendars.quantlib import differences


@pytest.mark.parametrize(
    ("calendar_id", "options", "day", "is_open"),
    [
        pytest.param("JP", {"weekend": ["fri", "sat"]}, "2026-08-07", False, id="new-weekend"),
        pytest.param("JP", {"weekend": ["Friday", "SAT"]}, "2026-08-09", True, id="old-weekend"),
        pytest.param("JP", {"weekend": []}, "2026-08-11", False, id="holiday-stays"),
        pytest.param("DE", {"weekend": "sun"}, "2026-10-03", False, id="holiday-on-the-old-weekend"),
        pytest.param("CN", {"weekend": ["sat", "sun"]}, "2025-09-28", False, id="make-up-day-goes"),
        pytest.param("exchange:NYSE", {"weekend": ["sun"]}, "2025-07-12", True, id="exchange-saturday"),
        pytest.param("exchange:XTAE", {"weekend": ["sat"]}, "2025-11-07", True, id="exchange-former-weekend"),
        pytest.param("JP", {}, "2025-12-31", True, id="no-category"),
        pytest.param("JP", {"categories": ["bank"]}, "2025-12-31", False, id="bank-holiday"),
        pytest.param("JP", {"categories": "Bank"}, "2025-08-11", False, id="public-holiday-stays"),
        pytest.param("HK", {"categories": ["optional"]}, "2028-10-03", True, id="no-day-in-lieu-is-invented"),
        pytest.param("NYSE", {"categories": ["half_day"]}, "2025-11-28", True, id="half-day"),
        pytest.param("JP", {"exclude_dates": ["2026-08-12"]}, "2026-08-12", False, id="excluded"),
        pytest.param("JP", {"exclude_dates": "2026-08-12"}, "2026-08-12", False, id="one-date"),
        pytest.param("JP", {"include_dates": [date(2026, 8, 11)]}, "2026-08-11", True, id="included"),
        pytest.param(
            "JP", {"exclude_dates": ["2026-08-12"], "include_dates": ["2026-08-12"]}, "2026-08-12", True, id="both"
        ),
    ],
)
def test_option(calendar_id, options, day, is_open):
    assert get_calendar(calendar_id, **options).is_working_day(day) is is_open


def test_hong_kongs_office_week_keeps_the_general_holidays():
    office = get_calendar("HK", weekend=["sat", "sun"])
    assert office.why_closed(date(2026, 4, 3)) == "Good Friday"
    assert differences(office, ql.HongKong(), 2023, 2026) == []
    assert office.is_working_day(date(2028, 10, 3))
    assert office == calendar_from_payload({"version": 1, "source": "country:HK", "label": "HK", "weekend": [5, 6]})


@pytest.mark.parametrize(("calendar_id", "weekend"), [("HK", None), ("HK", ["sun"]), ("HK & NONE", None)])
def test_good_friday_2026_is_no_statutory_holiday_in_hong_kong(calendar_id, weekend):
    assert get_calendar(calendar_id, weekend=weekend).is_working_day(date(2026, 4, 3))


def test_a_half_day_has_its_name():
    assert "Thanksgiving" in get_calendar("NYSE", categories=["half_day"]).holiday_name(date(2025, 11, 28))


@pytest.mark.slow
def test_a_category_closes_its_own_days_and_no_others():
    for code in [*holidays.list_supported_countries(False), *holidays.list_supported_financial(False)]:
        public = set(get_calendar(code).working_days_in_year(2026))
        for category in getattr(holidays, code).supported_categories:
            days = set(get_calendar(code, categories=[category]).working_days_in_year(2026))
            if category in ("public", "half_day"):
                assert days == public, (code, category)
            else:
                own_days = set(getattr(holidays, code)(years=2026, categories=category))
                make_up_days = {day for day in public if get_calendar(code).is_weekend(day)}
                assert days - make_up_days == public - own_days - make_up_days, (code, category)


def test_later_dates_apply_on_top():
    inner = get_calendar("JP", include_dates=["2026-08-11"])
    assert not get_calendar(inner, exclude_dates=["2026-08-11"]).is_working_day(date(2026, 8, 11))


@pytest.mark.parametrize(
    ("calendar_id", "options", "message"),
    [
        ("JP", {"weekend": ["fri", "sabbath"]}, "'sabbath', which is no weekday"),
        ("JP", {"weekend": [5, 6]}, "list of names"),
        ("JP", {"weekend": ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]}, "all seven"),
        ("JP", {"categories": ["banks"]}, "It has: bank, public"),
        ("NONE", {"categories": ["bank"]}, "It has none"),
        ("exchange:NYSE", {"categories": ["bank"]}, "It has none"),
        ("JP", {"beyond_data": "guess"}, "'error', 'forecast', 'weekdays'"),
        ("JP", {"exclude_dates": ["03/04/2026"]}, "exclude_dates.*YYYY-MM-DD"),
        ("JP", {"include_dates": [datetime(2026, 4, 3, 23)]}, "include_dates.*time of day"),
        ("JP", {"exclude_dates": Path("closures.csv")}, "read_dates"),
        ("JP", {"exclude_dates": repeat(date(2026, 4, 3))}, "more than 100,000"),
        (get_calendar("NONE"), {"weekend": ["sun"]}, "finished calendar"),
    ],
)
def test_bad_option(calendar_id, options, message):
    with pytest.raises(ValueError, match=message):
        get_calendar(calendar_id, **options)
