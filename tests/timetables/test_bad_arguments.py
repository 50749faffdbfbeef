from datetime import UTC, datetime, time, timedelta

import pytest

from airflow_business_calendar import CalendarTimetable, get_calendar, market_close, market_open, simple_rule

ANCHOR = datetime(2026, 1, 1, tzinfo=UTC)
HOURLY = timedelta(hours=1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"calendar_id": "DE-BAY"}, "DE-BY"),
        ({"rules": ["last_busines_day"]}, "last_business_day_of_month"),
        ({"timezone": "Tokio"}, "Asia/Tokyo"),
        ({"calendar_id": get_calendar("JP") & get_calendar("US")}, "timezone="),
        ({"hour": 48}, "-47 to 47"),
        ({"hour": -48}, "-47 to 47"),
        ({"hour": 9.5}, "whole number"),
        ({"hour": True}, "whole number"),
        ({"minute": 60}, "0 to 59"),
        ({"hour": 9, "at": ["10:00"]}, "Keep one"),
        ({"hour": 0, "cron": "@daily"}, "Keep one"),
        ({"minute": 0, "every": HOURLY, "anchor": ANCHOR}, "Keep one"),
        ({"at": []}, "at least one"),
        ({"at": ["9am"]}, "HH:MM"),
        ({"at": [9]}, "HH:MM"),
        ({"at": ["-0:30"]}, "HH:MM"),
        ({"at": ["48:00"]}, "-47 to 47"),
        ({"at": [time(9, tzinfo=UTC)]}, "timezone="),
        ({"hour": 25, "base_time": "08:00"}, "0..23"),
        ({"base_time": "24:00"}, "23:59"),
        ({"calendar_id": None, "cron": "@hourly"}, "'ALL'"),
        ({"calendar_id": None, "every": HOURLY, "anchor": ANCHOR}, "'ALL'"),
        ({"rules": ["run_at(nth_business_day(1), market_close())"]}, "exchange:NYSE"),
        ({"rules": ["run_at(nth_business_day(1), '25:00')"], "base_time": "08:00"}, "0..23"),
        ({"calendar_id": "exchange:NYSE", "rules": ["run_at(each_holiday(), market_close())"]}, "has none"),
        ({"at": 1080}, "in YAML put it in quotes"),
        ({"cron": []}, "from 1 to 100"),
        ({"cron": ["@daily"] * 101}, "from 1 to 100"),
        ({"cron": ["@daily", "0 9 * *"]}, "five fields"),
        ({"cron": "0 9 * *"}, "five fields"),
        ({"cron": "0 25 * * *"}, "cannot run"),
        ({"cron": "0 0 30 2 *"}, "cannot run"),
        ({"cron": "R 9 * * *"}, "each process"),
        ({"cron": "0 9 * * SAT", "calendar_id": "NONE"}, "never runs"),
        ({"every": timedelta(days=7), "anchor": ANCHOR + timedelta(days=2), "calendar_id": "NONE"}, "never runs"),
        ({"every": HOURLY}, "go together"),
        ({"anchor": ANCHOR}, "go together"),
        ({"every": 3600, "anchor": ANCHOR}, "timedelta"),
        ({"every": timedelta(), "anchor": ANCHOR}, "one second"),
        ({"every": HOURLY, "anchor": datetime(2026, 1, 1)}, "naive"),
        ({"every": HOURLY, "anchor": ANCHOR.replace(microsecond=7)}, "fixed instant"),
        ({"run_on": "holidays"}, "'closed'"),
        ({"base_day": 32}, "base_day"),
        ({"exclude_dates": ["03/04/2026"]}, "YYYY-MM-DD"),
        ({"data_interval": "daily"}, "'business_day'"),
        ({"calendar_id": "NYSE", "at": [market_close()]}, "exchange:NYSE"),
        ({"data_interval": "session"}, "exchange:NYSE"),
        ({"calendar_id": "exchange:NYSE", "at": [market_open()], "run_on": "closed"}, "none"),
        ({"calendar_id": "exchange:NYSE", "at": [market_open()], "rules": [simple_rule(shift="anyway")]}, "has none"),
        ({"hour": -1, "data_interval": "business_day"}, "hold it"),
        ({"calendar_id": "exchange:NYSE", "hour": 9, "data_interval": "session"}, "hold it"),
        ({"at": ["09:00", "17:00"], "data_interval": "business_day"}, "same logical date"),
        ({"cron": "@hourly", "data_interval": "days_since_previous_run"}, "same logical date"),
        ({"data_interval": "previous_period"}, "same logical date"),
        ({"data_interval": "period_to_date"}, "same logical date"),
        ({"rules": [simple_rule(day="L", shift="next")], "data_interval": "previous_period"}, "same logical date"),
        ({"rules": [simple_rule(shift="prev", scope="free")], "data_interval": "period_to_date"}, "hold it"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, dict) else value,
)
def test_refused_when_the_dag_is_parsed(arguments, message):
    with pytest.raises(ValueError, match=message):
        CalendarTimetable(**{"calendar_id": "JP", **arguments})


@pytest.mark.parametrize("offset", [15, timedelta(days=3), timedelta(milliseconds=1)])
def test_bad_market_offsets(offset):
    with pytest.raises(ValueError, match="offset"):
        market_close(offset)


def test_a_scope_that_drops_paydays_is_refused():
    with pytest.raises(ValueError, match="free"):
        CalendarTimetable("JP", rules=[simple_rule(day=1, shift="prev")])
