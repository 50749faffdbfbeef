"""What runs after a schedule is edited, with the DAG parsed again before each step of the scheduler."""

from datetime import date, timedelta

import pytest
import time_machine
from airflow.timetables.trigger import CronTriggerTimetable

from airflow_business_calendar import CalendarTimetable, nth_business_day, nth_business_day_from_end, simple_rule
from tests.timetables.scheduler import READS_RUNS_BACK, Scheduler, intervals, run_times, utc

pytestmark = pytest.mark.parametrize("v2", sorted({False, READS_RUNS_BACK}))


def cron(expression):
    return CronTriggerTimetable(expression, timezone="UTC")


def runs_after_edit(before, after, edited_at, v2, count=2, catchup=True):
    edited_at = utc(edited_at)
    with time_machine.travel((edited_at - timedelta(days=5)).timestamp(), tick=False) as clock:
        scheduler = Scheduler(before, edited_at - timedelta(days=5), catchup=catchup, v2=v2)
        while scheduler.next.run_after <= edited_at:
            clock.move_to(scheduler.next.run_after.timestamp())
            scheduler.step()
        assert scheduler.runs
        clock.move_to(edited_at.timestamp())
        runs = []
        for _ in range(count):
            scheduler.deploy(after)
            runs.append(scheduler.step())
        return runs


def business_dates(runs):
    return [date.fromisoformat(run.run_id.split("__")[1]) for run in runs]


@pytest.mark.parametrize("mode", ["instant", "business_day", "since_previous_run", "days_since_previous_run"])
@pytest.mark.parametrize(
    ("rule", "ran_on", "then"),
    [
        (simple_rule(day=24, shift="next"), "2026-12-24", date(2027, 1, 25)),
        (simple_rule(day=5, shift="next"), "2026-12-07", date(2027, 1, 5)),
        (nth_business_day(3), "2026-12-03", date(2027, 1, 6)),
        (nth_business_day_from_end(0), "2026-12-31", date(2027, 1, 29)),
    ],
    ids=["the 24th", "the 5th, a Saturday", "third working day", "last working day"],
)
def test_closing_a_day_that_has_run_gives_its_month_no_second_run(rule, ran_on, then, mode, v2):
    before, after = (
        CalendarTimetable("FED", rules=[rule], exclude_dates=closed, data_interval=mode) for closed in ([], [ran_on])
    )
    with time_machine.travel(utc(f"{ran_on}T20:00").timestamp()):
        scheduler = Scheduler(before, "2026-09-01", v2=v2)
        while business_dates([scheduler.step()]) != [date.fromisoformat(ran_on)]:
            pass
        scheduler.deploy(after)
        assert business_dates([scheduler.step()]) == [then]


@pytest.mark.parametrize("mode", ["instant", "business_day", "since_previous_run", "days_since_previous_run"])
@pytest.mark.parametrize(
    ("rule", "closed_before", "closed_after", "ran_on", "then"),
    [
        (simple_rule(day=25, shift="prev"), ["2026-09-25"], [], "2026-09-24", date(2026, 10, 23)),
        (simple_rule(day=25, shift="prev"), ["2026-09-24", "2026-09-25"], [], "2026-09-23", date(2026, 10, 23)),
        (nth_business_day_from_end(0), ["2026-08-31"], [], "2026-08-28", date(2026, 9, 30)),
        (nth_business_day_from_end(3), ["2026-09-30"], [], "2026-09-24", date(2026, 10, 27)),
        (nth_business_day(10), [], ["2026-09-02"], "2026-09-15", date(2026, 10, 15)),
    ],
    ids=["payday reopened", "two days reopened", "over a weekend", "a later day reopened", "an earlier day closed"],
)
def test_a_closure_that_moves_a_run_which_was_made_gives_its_month_no_second_one(
    rule, closed_before, closed_after, ran_on, then, mode, v2
):
    before, after = (
        CalendarTimetable("FED", rules=[rule], exclude_dates=closed, data_interval=mode)
        for closed in (closed_before, closed_after)
    )
    with time_machine.travel(utc(f"{ran_on}T20:00").timestamp()):
        scheduler = Scheduler(before, "2026-06-01", v2=v2)
        while business_dates([scheduler.step()]) != [date.fromisoformat(ran_on)]:
            pass
        scheduler.deploy(after)
        assert business_dates([scheduler.step()]) == [then]


@pytest.mark.parametrize(
    ("before", "after", "edited_at", "then"),
    [
        ({"hour": 25}, {"hour": 23}, "2026-12-08T12:00", 8),
        ({"hour": 33}, {"hour": 2}, "2026-12-08T12:00", 8),
        ({"hour": 2}, {"hour": 33}, "2026-12-08T12:00", 9),
        ({"hour": 23}, {"hour": 25}, "2026-12-08T23:30", 9),
        ({"hour": -1}, {"hour": 9}, "2026-12-07T23:30", 9),
        ({"timezone": "Asia/Tokyo"}, {"timezone": "America/New_York"}, "2026-12-08T06:00", 9),
        ({"hour": 18, "timezone": "America/New_York"}, {"hour": 18, "timezone": "Asia/Tokyo"}, "2026-12-08T06:00", 8),
    ],
)
def test_a_time_that_moves_across_midnight_runs_each_business_date_once(before, after, edited_at, then, v2):
    runs = runs_after_edit(CalendarTimetable("ALL", **before), CalendarTimetable("ALL", **after), edited_at, v2)
    assert business_dates(runs) == [date(2026, 12, then), date(2026, 12, then + 1)]


def test_a_daily_dag_that_turns_monthly_in_the_middle_of_a_month_still_closes_it(v2):
    month_end = CalendarTimetable("NONE", rules=["last_business_day_of_month"])
    runs = runs_after_edit(CalendarTimetable("NONE"), month_end, "2026-12-24T12:00", v2)
    assert run_times(runs) == ["2026-12-31 09:00", "2027-01-29 09:00"]


@pytest.mark.parametrize("mode", ["instant", "business_day", "since_previous_run", "days_since_previous_run"])
@pytest.mark.parametrize("edited_on", ["2026-12-28", "2026-12-29", "2026-12-30"])
def test_a_daily_dag_that_turns_monthly_just_before_the_months_end_still_closes_it(edited_on, mode, v2):
    daily = CalendarTimetable("NONE", data_interval=mode)
    month_end = CalendarTimetable("NONE", rules=["last_business_day_of_month"], data_interval=mode)
    assert run_times(runs_after_edit(daily, month_end, f"{edited_on}T12:00", v2, count=1)) == ["2026-12-31 09:00"]


def test_a_daily_crons_run_on_a_saturday_is_not_taken_for_the_payday_that_moves_off_it(v2):
    payday = CalendarTimetable("NONE", rules=[simple_rule(day=5, shift="next")])
    runs = runs_after_edit(cron("0 9 * * *"), payday, "2026-12-05T12:00", v2)
    assert run_times(runs) == ["2026-12-07 09:00", "2027-01-05 09:00"]


@pytest.mark.parametrize("catchup", [True, False])
@pytest.mark.parametrize("expression", ["0 3 * * *", "0 2 * * *", "0 4 * * *"])
def test_from_cron_to_business_days_every_day_is_covered(expression, catchup, v2):
    after = CalendarTimetable("ALL", hour=27, data_interval="business_day")
    runs = runs_after_edit(cron(expression), after, "2026-12-08T12:00", v2, catchup=catchup)
    assert run_times(runs) == ["2026-12-09 03:00", "2026-12-10 03:00"]
    assert intervals(runs) == [("2026-12-08 00:00", "2026-12-09 00:00"), ("2026-12-09 00:00", "2026-12-10 00:00")]


@pytest.mark.parametrize("expression", ["@daily", "@hourly"])
def test_where_cron_has_taken_the_logical_date_the_run_starts_a_second_later(expression, v2):
    after = CalendarTimetable("ALL", hour=27, data_interval="business_day")
    first, second = runs_after_edit(cron(expression), after, "2026-12-08T00:30", v2)
    assert (first.logical_date, second.logical_date) == (utc("2026-12-08T00:00:01"), utc("2026-12-09"))


def test_from_a_monthly_cron_to_the_previous_period_no_month_is_lost(v2):
    after = CalendarTimetable("ALL", rules=[nth_business_day(2)], data_interval="previous_period")
    runs = runs_after_edit(cron("0 9 2 * *"), after, "2026-12-03", v2)
    assert run_times(runs) == ["2027-01-02 09:00", "2027-02-02 09:00"]


@pytest.mark.parametrize("expression", ["0 9 * * *", "0 8 * * *", "0 10 * * *"])
def test_from_cron_to_days_since_the_previous_run_the_morning_is_covered(expression, v2):
    after = CalendarTimetable("ALL", hour=9, data_interval="days_since_previous_run")
    runs = runs_after_edit(cron(expression), after, "2026-12-08T12:00", v2)
    assert intervals(runs) == [("2026-12-08 00:00", "2026-12-09 00:00"), ("2026-12-09 00:00", "2026-12-10 00:00")]


@pytest.mark.parametrize(
    ("old", "new", "edited_at", "then"),
    [
        (["09:00", "15:00"], ["09:00", "15:30"], "15:01", "09 09:00"),
        (["09:00", "15:00"], ["09:30", "15:00"], "09:01", "08 15:00"),
        (["09:00", "15:00"], ["09:00", "14:30"], "15:01", "09 09:00"),
        (["09:00", "15:00"], ["09:00", "15:00", "15:30"], "15:01", "08 15:30"),
        (["09:00", "14:00", "15:00"], ["09:00", "15:00"], "14:01", "08 15:00"),
    ],
    ids=["moved later", "the first moved later", "moved earlier", "one added", "one removed"],
)
def test_editing_one_of_several_times(old, new, edited_at, then, v2):
    before, after = CalendarTimetable("ALL", at=old), CalendarTimetable("ALL", at=new)
    assert run_times(runs_after_edit(before, after, f"2026-12-08T{edited_at}", v2, count=1)) == [f"2026-12-{then}"]


def test_without_catchup_the_first_interval_after_an_edit_reaches_back_to_the_last(v2):
    before = CalendarTimetable("ALL", hour=9, data_interval="since_previous_run")
    after = CalendarTimetable("ALL", cron="@hourly", data_interval="since_previous_run")
    runs = runs_after_edit(before, after, "2026-12-08T16:00", v2, catchup=False)
    assert intervals(runs) == [("2026-12-08 09:00", "2026-12-08 16:00"), ("2026-12-08 16:00", "2026-12-08 17:00")]


@pytest.mark.parametrize("catchup", [True, False])
def test_a_last_run_from_before_the_calendars_data_does_not_stop_the_dag(catchup, v2):
    scheduler = Scheduler(cron("0 9 * * *"), "1985-06-03", v2=v2)
    scheduler.step()
    scheduler.restriction = scheduler.restriction._replace(earliest=utc("2026-12-08"), catchup=catchup)
    with time_machine.travel("2026-12-08 12:00 +0000"):
        scheduler.deploy(CalendarTimetable("DE"))
        assert run_times([scheduler.step()]) == ["2026-12-08 08:00"]


def test_a_parse_just_as_the_second_run_after_an_edit_is_due_does_not_lose_it(v2):
    after = CalendarTimetable("ALL", hour=9, data_interval="days_since_previous_run")
    with time_machine.travel("2026-12-08 09:00 +0000", tick=False) as clock:
        scheduler = Scheduler(cron("0 9 * * *"), "2026-12-01", catchup=False, v2=v2)
        scheduler.step()
        runs = []
        for day in ("2026-12-09", "2026-12-10"):
            clock.move_to(f"{day} 09:00:01 +0000")
            scheduler.deploy(after)
            runs.append(scheduler.step())
    assert intervals(runs) == [("2026-12-08 00:00", "2026-12-09 00:00"), ("2026-12-09 00:00", "2026-12-10 00:00")]
