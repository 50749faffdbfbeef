"""What runs after a schedule is edited, with the DAG parsed again before each step of the scheduler."""

import json
from datetime import date, timedelta

import pytest
import time_machine
from airflow.timetables.trigger import CronTriggerTimetable

from airflow_business_calendar import (
    CalendarTimetable,
    business_days_after,
    business_days_before,
    nth_business_day,
    nth_business_day_from_end,
    on_dates,
    simple_rule,
)
from tests.timetables.scheduler import READS_RUNS_BACK, Scheduler, intervals, run_times, utc

pytestmark = pytest.mark.parametrize("v2", sorted({False, READS_RUNS_BACK}))


def cron(expression):
    return CronTriggerTimetable(expression, timezone="UTC")


def runs_after_edit(before, after, edited_at, v2, count=2, catchup=True, days_before=5):
    edited_at = utc(edited_at)
    deployed_at = edited_at - timedelta(days=days_before)
    with time_machine.travel(deployed_at.timestamp(), tick=False) as clock:
        scheduler = Scheduler(before, deployed_at, catchup=catchup, v2=v2)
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
        ({"hour": 1}, {"hour": 25}, "2026-12-08T12:00", 9),
        ({"hour": 25}, {"hour": 1}, "2026-12-08T12:00", 8),
        ({"hour": -15}, {"hour": 33}, "2026-12-08T12:00", 10),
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
        (["09:00", "15:00"], ["09:00", "21:00"], "15:01", "09 09:00"),
        (["09:00", "15:00", "15:30"], ["09:00", "15:30"], "15:01", "08 15:30"),
        (["09:00", "15:00"], ["08:00", "09:00"], "10:00", "08 08:00"),
    ],
    ids=["later", "the first later", "earlier", "added", "removed", "much later", "a close one removed", "overtaken"],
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


def monthly(*days, mode="instant", closed=(), **times):
    rules = [simple_rule(day=day, shift="prev") if isinstance(day, int) else day for day in days]
    return CalendarTimetable("FED", rules=rules, exclude_dates=closed, data_interval=mode, timezone="UTC", **times)


def days_after_edit(before, after, edited_on, v2, count=2, catchup=False):
    runs = runs_after_edit(before, after, f"2026-{edited_on}T12:00", v2, count, catchup, days_before=100)
    return [f"{day:%m-%d}" for day in business_dates(runs)]


@pytest.mark.parametrize("mode", ["instant", "business_day", "since_previous_run", "previous_period", "period_to_date"])
@pytest.mark.parametrize(
    ("old", "new", "then"),
    [(13, 20, ["04-20", "05-20"]), (20, 13, ["03-13", "04-13"]), (20, 27, ["03-27", "04-27"])],
    ids=["later, once it has run", "earlier, into the past", "later, before it has run"],
)
def test_a_month_gets_one_payday_wherever_that_moves(old, new, then, mode, v2):
    assert days_after_edit(monthly(old, mode=mode), monthly(new, mode=mode), "03-15", v2) == then


@pytest.mark.parametrize(
    ("before", "after", "then"),
    [
        (monthly(13), monthly(13, hour=25), ["04-13", "05-13"]),
        (monthly(13), monthly(13, 27), ["03-27", "04-13"]),
        (monthly(13, 27), monthly(18, 30), ["03-30", "04-17"]),
        (monthly(13, 27), monthly(27), ["03-27", "04-27"]),
        (monthly(13, at=["09:00", "11:00"]), monthly(20, at=["09:00", "11:00"]), ["04-20", "04-20"]),
        (cron("0 9 13 * *"), monthly(20), ["04-20", "05-20"]),
        (cron("0 9 * * FRI"), monthly(20), ["03-20", "04-20"]),
        (monthly(25, on_dates(["2026-03-13"])), monthly(25), ["03-25", "04-24"]),
    ],
    ids=["time", "one more", "both", "one fewer", "two times", "cron", "was weekly", "an extra run"],
)
def test_other_edits_in_a_month_that_has_had_a_run(before, after, then, v2):
    assert days_after_edit(before, after, "03-15", v2) == then


@pytest.mark.parametrize("catchup", [True, False])
@pytest.mark.parametrize("mode", ["instant", "business_day", "since_previous_run"])
@pytest.mark.parametrize(
    ("old", "new", "then"),
    [
        ((13, 25), (25, 27), ["03-25", "04-24", "04-27"]),
        ((13, 18, 25), (18, 25, 27), ["03-18", "03-25", "04-17"]),
        ((13, 25), (25, 27, 30), ["03-25", "03-30", "04-24"]),
        ((13, 25), (13, 25, 27), ["03-25", "03-27", "04-13"]),
    ],
    ids=["past one", "past two", "and one more", "only one more"],
)
def test_a_run_that_was_made_and_moves_past_another_is_not_made_again(old, new, then, mode, catchup, v2):
    before, after = monthly(*old, mode=mode), monthly(*new, mode=mode)
    assert days_after_edit(before, after, "03-15", v2, count=3, catchup=catchup) == then


FRIDAYS = simple_rule("weekly", weekday="fri", shift="prev")
EARLY = (on_dates(["2026-04-23"], exclude=True), on_dates(["2026-04-14"]))
LATE = (on_dates(["2026-04-13"], exclude=True), on_dates(["2026-04-21"]))


YEAR_END = nth_business_day_from_end(0, frequency="yearly")


def quarterly(n):
    return nth_business_day(n, frequency="quarterly")


@pytest.mark.parametrize("catchup", [True, False])
@pytest.mark.parametrize(
    ("old", "new", "then"),
    [
        ((FRIDAYS, 13), (FRIDAYS, 22), ["04-24", "05-01", "05-08"]),
        ((FRIDAYS, 13), (FRIDAYS, 28), ["04-24", "05-01", "05-08"]),
        ((FRIDAYS, 22), (FRIDAYS, 13), ["04-13", "04-24", "05-01"]),
        ((13, quarterly(5)), (13, quarterly(35)), ["05-13", "06-12", "07-13"]),
        ((15, 23), (15, 23, *EARLY), ["04-14", "05-15", "05-22"]),
        ((13, 23), (13, 23, *LATE), ["04-23", "05-13", "05-22"]),
        ((17, FRIDAYS), (22, FRIDAYS), ["04-24", "05-01", "05-08"]),
        ((13, 23), (23, on_dates(["2026-04-21"])), ["04-21", "04-23", "05-22"]),
        (
            (15, YEAR_END, on_dates(["2026-03-10"])),
            (15, YEAR_END, on_dates(["2026-05-05"])),
            ["05-05", "05-15", "06-15"],
        ),
        ((6, 20, 23), (6, 8, 13), ["04-08", "04-13", "05-06"]),
        ((6, 7, 8, 10, 13, 23), (7, 8, 10, 13, 23, 28), ["04-23", "05-07", "05-08"]),
    ],
)
def test_each_period_keeps_its_number_of_runs_beside_other_rules(old, new, then, catchup, v2):
    assert days_after_edit(monthly(*old), monthly(*new), "04-18", v2, count=3, catchup=catchup) == then


def test_a_day_that_another_rule_needs_is_not_left_out(v2):
    after = monthly("every_business_day", 15)
    assert days_after_edit(monthly(13), after, "04-13", v2, count=3) == ["04-14", "04-15", "04-16"]


def test_two_runs_of_a_day_that_move_into_the_past_are_both_made(v2):
    before, after = (
        CalendarTimetable("ALL", at=["06:00", *times]) for times in (["15:00", "18:00"], ["08:00", "09:00"])
    )
    runs = runs_after_edit(before, after, "2026-12-08T12:00", v2, count=3, catchup=False)
    assert run_times(runs) == ["2026-12-08 08:00", "2026-12-08 09:00", "2026-12-09 06:00"]


def test_a_run_that_moves_past_another_of_its_day_is_covered_by_the_next_interval(v2):
    before, after = (
        CalendarTimetable("ALL", at=times, data_interval="since_previous_run")
        for times in (["09:00", "15:00"], ["15:00", "21:00"])
    )
    assert intervals(runs_after_edit(before, after, "2026-12-08T10:00", v2, count=3)) == [
        ("2026-12-08 09:00", "2026-12-08 15:00"),
        ("2026-12-08 15:00", "2026-12-09 15:00"),
        ("2026-12-09 15:00", "2026-12-09 21:00"),
    ]


def test_removing_an_early_payday_that_has_run_does_not_pay_again(v2):
    early = monthly(25, on_dates(["2026-03-25"], exclude=True), on_dates(["2026-03-13"]))
    assert days_after_edit(early, monthly(25), "03-15", v2) == ["04-24", "05-22"]


def test_a_week_gets_one_run_when_its_day_moves(v2):
    thursdays = CalendarTimetable("FED", cron="0 9 * * THU")
    assert days_after_edit(cron("0 9 * * MON"), thursdays, "03-17", v2) == [
        "03-26",
        "04-02",
    ]


@pytest.mark.parametrize("catchup", [True, False])
@pytest.mark.parametrize("mode", ["instant", "business_day"])
@pytest.mark.parametrize(("edited_on", "then"), [("12-23", ["12-22", "12-24"]), ("12-24", ["12-22", "01-22"])])
def test_a_run_that_a_closure_moves_into_the_past_is_made_at_once(edited_on, then, mode, catchup, v2):
    rules = [nth_business_day_from_end(n) for n in (3, 4, 5)]
    before, after = monthly(*rules, mode=mode), monthly(*rules, mode=mode, closed=["2026-12-29"])
    assert days_after_edit(before, after, edited_on, v2, catchup=catchup) == then


@pytest.mark.parametrize(("closed", "reopened"), [(["2026-12-24"], []), ([], ["2026-12-24"])])
def test_new_holiday_data_does_not_pay_twice_though_the_stored_timetable_is_the_same(closed, reopened, v2):
    rules = [simple_rule(day=24, shift="next" if closed else "prev")]
    before, after = monthly(*rules, closed=reopened), monthly(*rules, closed=closed)
    with time_machine.travel("2026-12-01"):
        scheduler = Scheduler(before, "2026-12-01", v2=v2)
        scheduler.step()
        before.schedule = after.schedule  # The version on record now gives the new days too.
        scheduler.deploy(after)
        assert business_dates([scheduler.step()])[0].month == 1


@pytest.mark.parametrize("last_edit", [20, 27])
def test_taking_back_an_edit_whose_run_started_at_once_does_not_pay_twice(last_edit, v2):
    with time_machine.travel("2026-02-01", tick=False) as clock:
        scheduler = Scheduler(monthly(20), "2026-02-01", v2=v2)
        scheduler.step()
        clock.move_to("2026-03-16")
        scheduler.deploy(monthly(13))
        assert business_dates([scheduler.step()]) == [date(2026, 3, 13)]
        scheduler.deploy(monthly(last_edit))
        assert business_dates([scheduler.step()]) == [date(2026, 4, last_edit)]


@pytest.mark.parametrize("mode", ["instant", "period_to_date"])
def test_a_month_that_now_ends_on_the_25th_is_still_closed(mode, v2):
    before, after = (monthly(nth_business_day_from_end(0), mode=mode, base_day=day) for day in (1, 26))
    assert days_after_edit(before, after, "03-16", v2) == ["03-25", "04-24"]


DAYS, SINCE = {"data_interval": "business_day"}, {"data_interval": "since_previous_run"}
PAYDAY = {"rules": ["last_business_day_of_month"]}


@pytest.mark.parametrize(
    ("same", "old", "new", "then"),
    [
        (PAYDAY, "previous_period", "instant", date(2026, 10, 30)),
        (PAYDAY, "previous_period", "period_to_date", date(2026, 10, 30)),
        ({}, "days_since_previous_run", "instant", date(2026, 10, 1)),
        ({}, "days_since_previous_run", "business_day", date(2026, 10, 1)),
        ({"hour": 27}, "business_day", "instant", date(2026, 10, 1)),
    ],
    ids=str,
)
def test_another_interval_mode_runs_each_date_once(same, old, new, then, v2):
    before, after = (CalendarTimetable("JP", **same, data_interval=mode) for mode in (old, new))
    runs = runs_after_edit(before, after, "2026-09-30T20:00", v2, count=1, days_before=70)
    assert business_dates(runs) == [then]


@pytest.mark.parametrize(
    ("before", "after", "then"),
    [
        (cron("0 9 * * *"), SINCE, ("12-08 00:00", "12-09 09:00")),
        (cron("0 9 * * *"), SINCE | {"timezone": "America/Halifax", "hour": 5}, ("12-08 00:00", "12-09 09:00")),
        (cron("0 9,11 * * *"), SINCE, ("12-08 11:00", "12-09 09:00")),
        ({}, DAYS, ("12-08 00:00", "12-10 00:00")),
        (SINCE, DAYS, ("12-08 09:00", "12-10 00:00")),
        (
            DAYS,
            DAYS | {"timezone": "Asia/Tokyo"},
            ("12-09 00:00", "12-09 15:00"),
        ),
        (
            DAYS,
            DAYS | {"timezone": "America/New_York"},
            ("12-09 00:00", "12-10 05:00"),
        ),
    ],
)
def test_the_first_interval_after_an_edit_starts_where_the_data_so_far_ends(before, after, then, v2):
    before = CalendarTimetable("ALL", **before) if isinstance(before, dict) else before
    ((start, end),) = intervals(runs_after_edit(before, CalendarTimetable("ALL", **after), "2026-12-08T12:00", v2, 1))
    assert (start[5:], end[5:]) == then


@pytest.mark.parametrize(("old", "new"), [(1, 21), (21, 1), (1, 10), (10, 1)])
def test_another_base_day_leaves_no_day_out_and_covers_none_twice(old, new, v2):
    before, after = (monthly(nth_business_day(2), mode="previous_period", base_day=day) for day in (old, new))
    first, second = runs_after_edit(before, after, "2026-12-28T12:00", v2, days_before=100)
    assert first.data_interval.start == utc(f"2026-12-{old:02}")
    assert second.data_interval.start == first.data_interval.end


def test_a_daily_dag_that_turns_to_monthly_totals_gets_the_whole_month(v2):
    daily, totals = CalendarTimetable("ALL", data_interval="business_day"), monthly(5, mode="previous_period")
    runs = runs_after_edit(daily, totals, "2026-12-08T12:00", v2, days_before=20)
    assert intervals(runs) == [("2026-12-01 00:00", "2027-01-01 00:00"), ("2027-01-01 00:00", "2027-02-01 00:00")]


def test_an_old_schedule_whose_calendar_is_gone_does_not_stop_the_dag(v2):
    with time_machine.travel("2026-03-15"):
        scheduler = Scheduler(before := CalendarTimetable("JP", rules=[nth_business_day(1)]), "2026-03-01", v2=v2)
        scheduler.step()
        stored = json.loads(json.dumps(before.serialize()).replace('"JP"', '"ZZ"').replace(":JP", ":ZZ"))
        before.schedule = CalendarTimetable.deserialize(stored).schedule
        with pytest.raises(ValueError, match="ZZ"):
            before.is_working_day(date(2026, 3, 2))
        scheduler.deploy(monthly(nth_business_day(1), hour=0))
        assert business_dates([scheduler.step()]) == [date(2026, 4, 1)]


def test_a_date_that_the_schedule_before_last_has_run_does_not_run_again(v2):
    with time_machine.travel("2026-02-01", tick=False) as clock:
        scheduler = Scheduler(CalendarTimetable("ALL", hour=6), "2026-02-01", v2=v2)
        for until, hour in (("02-06T01:00", -24), ("02-06T02:00", 33), ("02-10T12:00", 33)):
            while scheduler.step_until(utc(f"2026-{until}"), clock):
                pass
            clock.move_to(utc(f"2026-{until}").timestamp())
            scheduler.deploy(CalendarTimetable("ALL", hour=hour))
    assert sorted(day.day for day in business_dates(scheduler.runs.values())) == list(range(1, 10))


def on_fed(*rules):
    return CalendarTimetable("FED", rules=list(rules))


def after_month_end(days, **options):
    return business_days_after(nth_business_day_from_end(0, **options), days)


@pytest.mark.parametrize(
    ("before", "after", "edited_on", "then"),
    [
        (on_fed(nth_business_day(3)), on_fed(after_month_end(2)), "01-20", "02-02"),
        (on_fed(nth_business_day(1)), on_fed(after_month_end(3)), "01-05", "02-03"),
        (on_fed(after_month_end(2)), on_fed(nth_business_day(2)), "01-20", "02-02"),
        (on_fed(after_month_end(2)), on_fed(nth_business_day(4)), "01-06", "02-04"),
        (cron("0 9 5 * *"), on_fed(after_month_end(3)), "01-20", "02-03"),
        (cron("0 9 5 1,4,7,10 *"), on_fed(after_month_end(5, frequency="quarterly")), "01-20", "04-07"),
        (cron("0 9 28 * *"), on_fed(business_days_before(simple_rule(day=1), 3)), "01-10", "01-27"),
        (on_fed(nth_business_day_from_end(0)), on_fed(after_month_end(2)), "01-02", "02-02"),
        (on_fed(business_days_before(simple_rule(day=1), 2)), on_fed(after_month_end(2)), "01-20", "02-02"),
        (on_fed(business_days_before(simple_rule(day=1), 2)), on_fed(after_month_end(2)), "01-29", "03-02"),
        (on_fed(after_month_end(2)), on_fed(business_days_before(simple_rule(day=1), 2)), "01-20", "01-28"),
        (on_fed(after_month_end(1)), on_fed(after_month_end(3)), "01-05", "02-03"),
    ],
)
def test_a_run_that_is_counted_from_another_month_stands_for_the_run_nearest_to_it(before, after, edited_on, then, v2):
    runs = runs_after_edit(before, after, f"2027-{edited_on}T00:00", v2, count=1, catchup=False, days_before=70)
    assert business_dates(runs) == [date.fromisoformat(f"2027-{then}")]


def test_it_still_does_after_another_rule_has_run(v2):
    before, after = (on_fed(rule, nth_business_day_from_end(0)) for rule in (nth_business_day(3), after_month_end(2)))
    runs = runs_after_edit(before, after, "2027-01-20", v2, count=3, catchup=False, days_before=70)
    assert business_dates(runs) == [date(2027, 1, 29), date(2027, 2, 2), date(2027, 2, 26)]


@pytest.mark.parametrize(
    ("old", "new", "then"),
    [
        (["2026-12-04"], ["2026-12-18"], date(2026, 12, 18)),
        (["2026-11-04", "2026-12-04", "2027-01-04"], ["2026-11-18", "2026-12-18", "2027-01-19"], date(2026, 12, 24)),
    ],
    ids=["a one-off", "one in each month"],
)
def test_a_new_listed_date_beside_a_rule_is_run_unless_the_list_has_a_rhythm(old, new, then, v2):
    before, after = (on_fed(simple_rule(day=25, shift="prev"), on_dates(dates)) for dates in (old, new))
    assert business_dates(runs_after_edit(before, after, "2026-12-10T12:00", v2, count=1, days_before=20)) == [then]
