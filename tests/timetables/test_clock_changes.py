from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from airflow.timetables.trigger import CronTriggerTimetable
from hypothesis import given, settings
from hypothesis import strategies as st

from airflow_business_calendar import CalendarTimetable, market_close
from tests.timetables.scheduler import catch_up, intervals, run_live, run_times, utc

BERLIN = "Europe/Berlin"


@pytest.fixture(params=["catchup", "no catchup"])
def runs(request):
    if request.param == "catchup":
        return lambda timetable, earliest, count: catch_up(timetable, earliest, count=count)
    return run_live


@pytest.mark.parametrize("times", [{"hour": 2}, {"cron": "0 2 * * *"}])
def test_a_skipped_time_runs_once_and_moves_no_other_day(runs, times):
    timetable = CalendarTimetable("ALL", timezone="Europe/Amsterdam", **times)
    assert run_times(runs(timetable, "2019-03-30T01:00", 3), "Europe/Amsterdam") == [
        "2019-03-30 02:00",
        "2019-03-31 03:00",
        "2019-04-01 02:00",
    ]


def test_a_repeated_time_runs_once_on_the_second_pass(runs):
    timetable = CalendarTimetable("ALL", hour=2, minute=30, timezone=BERLIN)
    assert run_times(runs(timetable, "2026-10-24T12:00", 2)) == ["2026-10-25 01:30", "2026-10-26 01:30"]


@pytest.mark.parametrize("times", [{"cron": "@hourly"}, {"at": [f"{hour}:00" for hour in range(24)]}])
@pytest.mark.parametrize("day", ["2026-03-29", "2026-10-25"])
def test_an_hourly_schedule_runs_every_real_hour(runs, times, day):
    timetable = CalendarTimetable("ALL", timezone=BERLIN, **times)
    assert run_times(runs(timetable, day, 4)) == [f"{day} 0{hour}:00" for hour in range(4)]


def test_a_cadence_counts_from_its_anchor_and_cron_from_the_clock(runs):
    start = "2026-11-01T01:30"
    contiguous = {"calendar_id": "ALL", "data_interval": "since_previous_run"}
    cadence = runs(CalendarTimetable(every=timedelta(hours=6), anchor=utc(start), **contiguous), start, 1)
    cron = runs(CalendarTimetable(cron="0 */6 * * *", **contiguous), start, 1)
    assert intervals(cadence) == [("2026-11-01 01:30", "2026-11-01 07:30")]
    assert intervals(cron) == [("2026-11-01 06:00", "2026-11-01 12:00")]
    assert run_times(cron) == ["2026-11-01 12:00"]


def test_an_uneven_cron_step_is_not_a_cadence(runs):
    start, end = "2026-11-01", utc("2026-11-08")
    cron = CalendarTimetable("ALL", cron="0 */5 * * *")
    cadence = CalendarTimetable("ALL", every=timedelta(hours=5), anchor=utc(start), data_interval="since_previous_run")
    assert sum(run.run_after < end for run in runs(cron, start, 40)) == 35
    assert sum(run.run_after < end for run in runs(cadence, start, 40)) == 33


@pytest.mark.parametrize(("midnight", "hours"), [("2026-03-29T00:00+01:00", 5), ("2026-10-25T00:00+02:00", 7)])
def test_a_window_holds_the_real_hours(runs, midnight, hours):
    timetable = CalendarTimetable("ALL", cron="0 */6 * * *", timezone=BERLIN, data_interval="since_previous_run")
    start, end = runs(timetable, midnight, 1)[0].data_interval
    assert (start, end) == (utc(midnight), utc(midnight) + timedelta(hours=hours))


def test_a_cadence_ignores_the_wall_clock(runs):
    timetable = CalendarTimetable("ALL", every=timedelta(days=1), anchor=utc("2026-03-28T08:00"), timezone=BERLIN)
    assert run_times(runs(timetable, "2026-03-28", 2), BERLIN) == ["2026-03-28 09:00", "2026-03-29 10:00"]


def test_after_an_early_close(runs):
    timetable = CalendarTimetable("exchange:NYSE", at=[market_close(timedelta(minutes=15))])
    assert run_times(runs(timetable, "2025-07-03", 1)) == ["2025-07-03 17:15"]


# Each zone's changes, as UTC dates. Havana and Santiago change at midnight, Nuuk just before it, Lord Howe by half an
# hour, and Troll by two hours.
CHANGES = [
    (zone, datetime.fromisoformat(day).replace(tzinfo=UTC))
    for zone, days in {
        "Europe/Amsterdam": "2019-03-31 2019-10-27",
        "Europe/Dublin": "2025-03-30 2025-10-26",
        "America/New_York": "2025-03-09 2025-11-02",
        "America/St_Johns": "2025-03-09 2025-11-02",
        "America/Havana": "2025-03-09 2025-11-02",
        "America/Santiago": "2025-04-06 2025-09-07",
        "America/Nuuk": "2025-03-30 2025-10-26",
        "Africa/Cairo": "2025-04-24 2025-10-30",
        "Asia/Tehran": "2021-03-21 2021-09-21",
        "Australia/Lord_Howe": "2025-04-05 2025-10-04",
        "Pacific/Chatham": "2025-04-05 2025-09-27",
        "Antarctica/Troll": "2025-03-30 2025-10-26",
        "Asia/Kolkata": "2025-03-30",
    }.items()
    for day in days.split()
]


@settings(max_examples=250)
@given(
    change=st.sampled_from(CHANGES),
    minutes=st.sampled_from(["0", "15", "45", "0,30", "10,50"]),
    hours=st.sampled_from(["*", "0", "1", "2", "3", "23", "*/2", "1-3", "0,23"]),
)
@pytest.mark.slow
def test_agrees_with_airflows_cron_except_where_that_loses_a_run(change, minutes, hours):
    (zone, day), cron = change, f"{minutes} {hours} * * *"
    span = day - timedelta(days=3), day + timedelta(days=3)
    ours = {run.run_after for run in catch_up(CalendarTimetable("ALL", cron=cron, timezone=zone), *span)}
    theirs = {run.run_after for run in catch_up(CronTriggerTimetable(cron, timezone=zone), *span)}

    def on_the_clock(instant):
        return str(instant.astimezone(ZoneInfo(zone)).minute) in minutes.split(",")

    def offset(instant):
        return instant.astimezone(ZoneInfo(zone)).utcoffset()

    # Across a half-hour change Airflow's hourly cron steps in elapsed time, to a minute that nobody asked for.
    assert {instant for instant in theirs - ours if on_the_clock(instant)} == set()
    for lost in ours - theirs:
        assert offset(lost - timedelta(hours=2)) != offset(lost + timedelta(hours=2))
    if zone != "Australia/Lord_Howe" and "," not in minutes and hours != "1-3":
        assert ours == theirs
