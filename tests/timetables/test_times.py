from datetime import UTC, date, datetime, time, timedelta

import pytest

from airflow_business_calendar import CalendarTimetable, get_calendar, market_close, market_open, on_dates
from tests.timetables.scheduler import catch_up, intervals, run_times, utc

TOKYO, NEW_YORK = "Asia/Tokyo", "America/New_York"


def dated(timetable, earliest, count):
    """Each run's local time, with its business date."""
    runs = catch_up(timetable, earliest, count=count)
    days = [timetable.business_date(run.run_after).isoformat() for run in runs]
    return list(zip(run_times(runs, timetable.timezone), days, strict=True))


def test_the_default_is_nine_utc_on_weekdays():
    assert run_times(catch_up(CalendarTimetable(), "2026-09-18", count=2)) == ["2026-09-18 09:00", "2026-09-21 09:00"]


def test_no_run_in_silver_week():
    runs = catch_up(CalendarTimetable("JP"), "2026-09-18T00:00+09:00", "2026-09-25T00:00+09:00")
    assert run_times(runs, TOKYO) == ["2026-09-18 09:00", "2026-09-24 09:00"]


@pytest.mark.parametrize(
    ("arguments", "run_at"),
    [
        ({"hour": 25}, "2026-10-31 01:00"),
        ({"hour": 47, "minute": 59}, "2026-10-31 23:59"),
        ({"hour": -1, "minute": 30}, "2026-10-29 23:30"),
        ({"hour": -47}, "2026-10-28 01:00"),
        ({"minute": 15}, "2026-10-30 09:15"),
        ({"hour": 1, "base_time": "08:00"}, "2026-10-31 01:00"),
        ({"hour": 8, "base_time": time(8)}, "2026-10-30 08:00"),
        ({"at": "25:30"}, "2026-10-31 01:30"),
        ({"at": [time(7, 5)]}, "2026-10-30 07:05"),
        ({"cron": "0 3 * * *", "base_time": "08:00"}, "2026-10-31 03:00"),
    ],
)
def test_only_the_business_date_needs_to_be_open(arguments, run_at):
    timetable = CalendarTimetable("JP", rules=["last_business_day_of_month"], **arguments)
    assert dated(timetable, "2026-10-10", 1) == [(run_at, "2026-10-30")]


def test_times_of_neighbouring_days_interleave():
    assert dated(CalendarTimetable("NONE", at=["09:00", "34:00"]), "2026-09-17", 5) == [
        ("2026-09-17 09:00", "2026-09-17"),
        ("2026-09-17 10:00", "2026-09-16"),
        ("2026-09-18 09:00", "2026-09-18"),
        ("2026-09-18 10:00", "2026-09-17"),
        ("2026-09-19 10:00", "2026-09-18"),
    ]


def test_planned_runs_that_coincide_merge_under_the_earlier_date():
    assert dated(CalendarTimetable("NONE", at=["01:00", "25:00", "01:00"]), "2026-09-18", 3) == [
        ("2026-09-18 01:00", "2026-09-17"),
        ("2026-09-19 01:00", "2026-09-18"),
        ("2026-09-21 01:00", "2026-09-21"),
    ]


@pytest.mark.parametrize(
    ("cron", "expected"),
    [
        ("0 */12 * * *", ["2026-09-18 12:00", "2026-09-24 00:00", "2026-09-24 12:00"]),
        ("@monthly", ["2026-10-01 00:00", "2026-12-01 00:00", "2027-02-01 00:00"]),
        ("30 6 * * MON", ["2026-09-28 06:30", "2026-10-05 06:30", "2026-10-19 06:30"]),
        ("0 6 * * FRI#4", ["2026-09-25 06:00", "2026-10-23 06:00", "2026-11-27 06:00"]),
        ("0 6 L * *", ["2026-09-30 06:00", "2026-11-30 06:00", "2026-12-31 06:00"]),
        ("0 6 30 * 5", ["2026-09-25 06:00", "2026-09-30 06:00", "2026-10-02 06:00"]),
        (["0 6 30 * *", "0 6 * * 5"], ["2026-09-25 06:00", "2026-09-30 06:00", "2026-10-02 06:00"]),
    ],
)
def test_cron_on_selected_days(cron, expected):
    timetable = CalendarTimetable("JP", cron=cron, rules=["every_business_day"])
    assert run_times(catch_up(timetable, "2026-09-18T07:00+09:00", count=3), TOKYO) == expected


def test_cron_day_fields_read_the_wall_date_after_the_roll_over():
    timetable = CalendarTimetable("NONE", cron="0 2,20 * * SAT", base_time="06:00")
    assert dated(timetable, "2026-09-14", 2) == [("2026-09-19 02:00", "2026-09-18"), ("2026-09-26 02:00", "2026-09-25")]


def test_a_cadence_keeps_its_phase_across_closed_days_and_starts_at_its_anchor():
    timetable = CalendarTimetable("NONE", every=timedelta(hours=10), anchor=datetime(2026, 9, 18, 5, tzinfo=UTC))
    assert run_times(catch_up(timetable, "2026-01-01", count=3)) == [
        "2026-09-18 05:00",
        "2026-09-18 15:00",
        "2026-09-21 03:00",
    ]


@pytest.mark.parametrize(
    ("calendar", "at", "earliest", "expected"),
    [
        pytest.param(
            "exchange:NYSE",
            market_close(timedelta(minutes=15)),
            "2025-07-02",
            ["2025-07-02 20:15", "2025-07-03 17:15", "2025-07-07 20:15"],
            id="early close",
        ),
        pytest.param(
            "exchange:XKRX",
            market_open(),
            "2019-11-13",
            ["2019-11-13 00:00", "2019-11-14 01:00", "2019-11-15 00:00"],
            id="late open on the day of the college entrance exam",
        ),
        pytest.param(
            "exchange:NYSE",
            ["13:00", market_open(-timedelta(minutes=30)), market_close()],
            "2025-07-03",
            ["2025-07-03 13:00", "2025-07-03 17:00", "2025-07-07 13:00"],
            id="with a clock time that meets the early close",
        ),
    ],
)
def test_market_times(calendar, at, earliest, expected):
    assert run_times(catch_up(CalendarTimetable(calendar, at=at), earliest, count=3)) == expected


def test_a_market_that_opens_the_evening_before():
    timetable = CalendarTimetable("exchange:CME_Equity", at=market_open())
    assert dated(timetable, "2026-03-14", 1) == [("2026-03-15 17:00", "2026-03-16")]


def test_dates_apply_before_the_calendar_is_inverted():
    timetable = CalendarTimetable("NONE", exclude_dates=["2026-09-18"], include_dates=["2026-09-19"], run_on="closed")
    assert run_times(catch_up(timetable, "2026-09-14", count=2)) == ["2026-09-18 09:00", "2026-09-20 09:00"]


def test_an_expired_rule_list_ends_the_schedule():
    timetable = CalendarTimetable("NONE", rules=[on_dates([date(2020, 3, 2)])])
    assert run_times(catch_up(timetable, "2020-01-01")) == ["2020-03-02 09:00"]


@pytest.mark.parametrize(
    ("arguments", "earliest", "run_at", "interval"),
    [
        ({"hour": 27, "data_interval": "business_day"}, "09-18", "09-19 03:00", ("09-18 00:00", "09-19 00:00")),
        (
            {"hour": 7, "base_time": "08:00", "data_interval": "business_day"},
            "09-18",
            "09-19 07:00",
            ("09-18 08:00", "09-19 08:00"),
        ),
        ({"data_interval": "since_previous_run"}, "09-18", "09-24 09:00", ("09-18 09:00", "09-24 09:00")),
        ({"data_interval": "days_since_previous_run"}, "09-18", "09-24 09:00", ("09-18 00:00", "09-24 00:00")),
        (
            {"rules": ["first_business_day_of_month"], "base_day": 26, "data_interval": "previous_period"},
            "08-01",
            "09-28 09:00",
            ("08-26 00:00", "09-26 00:00"),
        ),
        (
            {"rules": ["last_business_day_of_month"], "data_interval": "period_to_date"},
            "09-01",
            "09-30 09:00",
            ("09-01 00:00", "09-30 09:00"),
        ),
        (
            {"rules": [{"start_day": "month_end", "day": 0, "offset": 2}], "data_interval": "period_to_date"},
            "09-01",
            "10-02 09:00",
            ("09-01 00:00", "10-01 00:00"),
        ),
    ],
)
def test_data_intervals(arguments, earliest, run_at, interval):
    runs = catch_up(CalendarTimetable("JP", **arguments), f"2026-{earliest}T00:00+09:00", count=1)
    assert run_times(runs, TOKYO) == [f"2026-{run_at}"]
    assert intervals(runs, TOKYO) == [tuple(f"2026-{edge}" for edge in interval)]


def test_the_session_as_interval():
    timetable = CalendarTimetable("exchange:NYSE", hour=18, data_interval="session")
    assert intervals(catch_up(timetable, "2025-07-03", count=1), NEW_YORK) == [("2025-07-03 09:30", "2025-07-03 13:00")]


@pytest.mark.parametrize(
    ("mode", "first"),
    [
        ("since_previous_run", ("2026-03-01 09:00", "2026-03-02 09:00")),
        ("days_since_previous_run", ("2026-03-01 00:00", "2026-03-02 00:00")),
    ],
)
def test_the_very_first_run_of_a_rule_covers_one_day(mode, first):
    timetable = CalendarTimetable("NONE", rules=[on_dates(["2026-03-02", "2026-04-01"])], data_interval=mode)
    assert intervals(catch_up(timetable, "2026-01-01"))[0] == first


@pytest.mark.parametrize(
    ("calendar", "zone"),
    [("JP", TOKYO), ("US", NEW_YORK), ("US-CA", "America/Los_Angeles"), ("DE-BY", "Europe/Berlin"), ("ALL", "UTC")],
)
def test_the_zone_is_the_calendars_own(calendar, zone):
    assert CalendarTimetable(calendar).serialize()["timezone"] == zone


def test_a_joint_calendar_with_a_zone():
    timetable = CalendarTimetable(get_calendar("JP") & get_calendar("US"), timezone="UTC")
    assert catch_up(timetable, "2026-09-05", count=1)[0].run_after == utc("2026-09-08T09:00")


@pytest.mark.parametrize(
    ("arguments", "description"),
    [
        ({}, "At 09:00 (Asia/Tokyo) on every working day, calendar JP."),
        (
            {"hour": 27, "data_interval": "business_day"},
            "At 03:00 the next day (Asia/Tokyo) on every working day, calendar JP. Each run covers its business date.",
        ),
        ({"cron": "0 */6 * * *"}, "Every 6 hours (Asia/Tokyo) on every working day, calendar JP."),
        (
            {"every": timedelta(minutes=90), "anchor": utc("2026-01-01"), "base_time": "08:00"},
            "Every 1 hour 30 minutes from 2026-01-01 09:00 (Asia/Tokyo) on every working day, calendar JP. "
            "The business date rolls over at 08:00.",
        ),
    ],
)
def test_the_description_is_plain_english(arguments, description):
    timetable = CalendarTimetable("JP", **arguments)
    assert timetable.description == description
    assert description.startswith(timetable.summary)


def test_several_cron_expressions_make_one_schedule():
    timetable = CalendarTimetable("JP", cron=["30 17 * * FRI", "0 9 * * *", "0 9 * * FRI"])
    assert run_times(catch_up(timetable, "2026-09-17", count=4), "Asia/Tokyo") == [
        "2026-09-17 09:00",
        "2026-09-18 09:00",
        "2026-09-18 17:30",
        "2026-09-24 09:00",
    ]
    assert "at 17:30, only on Friday" in timetable.summary


def test_a_rules_own_time_replaces_the_timetables():
    rules = ["every_business_day", "run_at('last_business_day_of_month', '22:00')"]
    timetable = CalendarTimetable("JP", hour=18, rules=rules)
    runs = catch_up(timetable, "2026-09-29", count=3)
    assert run_times(runs, "Asia/Tokyo") == ["2026-09-29 18:00", "2026-09-30 22:00", "2026-10-01 18:00"]
    assert timetable.summary.startswith("At 18:00 (Asia/Tokyo)")
    assert "the last working day of each month at 22:00" in timetable.summary


def test_where_every_rule_has_its_own_time_the_default_is_not_shown():
    timetable = CalendarTimetable("exchange:NYSE", rules=["run_at(nth_business_day(3), market_close())"])
    assert run_times(catch_up(timetable, "2025-07-01", count=1), "America/New_York") == ["2025-07-03 13:00"]
    assert "09:00" not in timetable.summary
