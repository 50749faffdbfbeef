"""Which time a gate checks, and that its load gets the same."""

import random
from datetime import date, timedelta
from itertools import pairwise
from types import SimpleNamespace
from unittest import mock

import pendulum
import pytest
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, Param
from airflow.sdk.exceptions import AirflowRuntimeError, ErrorType
from airflow.sdk.execution_time import comms, task_runner
from airflow.timetables.events import EventsTimetable
from airflow.timetables.trigger import MultipleCronTriggerTimetable
from dateutil.relativedelta import relativedelta

from airflow_business_calendar import (
    BranchWorkingDayOperator,
    CalendarTimetable,
    Due,
    Feed,
    PartitionCheckError,
    PartitionCheckOperator,
    PartitionCompletenessSensor,
    business_date,
    data_window,
    market_close,
    nth_business_day,
    nth_business_day_from_end,
    roll,
    simple_rule,
)
from airflow_business_calendar.airflow_internals import supervisor
from airflow_business_calendar.feeds import spec_of
from airflow_business_calendar.tools.loading.timetables import plan_of
from tests.contexts import context_of, planned_windows
from tests.sensors.driver import run
from tests.timetables.scheduler import utc

BERLIN = {"start_date": pendulum.datetime(2026, 1, 1, tz="Europe/Berlin")}


def feed(every="hour", root="/in", **options):
    keys = {"day": "%Y%m%d", "week": "%G%V", "month": "%Y%m", timedelta(minutes=15): "%Y%m%d%H%M"}.get(
        every, "%Y%m%d%H"
    )
    if every not in ("day", "week", "month"):
        options.setdefault("key_timezone", "UTC")
    return Feed("sales", f"file://{root}/{keys}.csv", every=every, **options)


def gate(task_id, source, **arguments):
    return PartitionCompletenessSensor(task_id=task_id, feed=source, **arguments)


def load_after(context, *gates):
    """The context of a task that follows these gates, each a feed or the arguments of one."""
    with context["dag"]:
        load = EmptyOperator(task_id="load")
        for number, each in enumerate(gates):
            gate(f"gate_{number}", **(each if isinstance(each, dict) else {"source": each})) >> load
    return context | {"task": load}


def span(window):
    return f"{window.start:%m-%d %H:%M} to {window.end:%m-%d %H:%M}"


def days(window):
    return [f"{day:%m-%d}" for day in window.days]


EVENING = feed("day", due=Due("18:30"))
STATEMENT = feed("month", due=Due("09:00", calendar_days=5))
QUARTERS = feed(timedelta(minutes=15))
TWO_CRONS = MultipleCronTriggerTimetable("0 6 * * *", "0 18 * * *", timezone="UTC")
EVENTS = EventsTimetable([utc("2026-12-03T02:00"), utc("2026-12-07T02:00")])


# 7 December 2026 is a Monday.
@pytest.mark.parametrize(
    ("schedule", "source", "run_at", "expected"),
    [
        ("20 * * * *", feed(), "12-07T15:20", "12-07 14:00 to 12-07 15:00"),
        ("20 * * * *", QUARTERS, "12-07T15:20", "12-07 14:15 to 12-07 15:15"),
        ("*/15 * * * *", feed(), "12-07T15:30", "12-07 14:00 to 12-07 15:00"),
        ("0 9-17 * * 1-5", feed(), "12-07T09:00", "12-04 17:00 to 12-07 09:00"),
        (TWO_CRONS, feed(), "12-07T06:00", "12-06 18:00 to 12-07 06:00"),
        (timedelta(hours=6), feed(), "12-07T15:20", "12-07 09:00 to 12-07 15:00"),
        (timedelta(days=3), feed(), "12-07T15:20", "12-04 00:00 to 12-07 00:00"),
        (relativedelta(months=1), feed(), "12-07T15:20", "11-07 00:00 to 12-07 00:00"),
        ("0 2 * * 1-5", feed(), "12-07T02:00", "12-04 00:00 to 12-07 00:00"),
        (EVENTS, feed(), "12-07T02:00", "12-03 00:00 to 12-07 00:00"),
        ("@once", feed(), "12-07T02:00", "12-06 00:00 to 12-07 00:00"),
        ("@hourly", feed("day"), "12-07T15:00", "12-06 00:00 to 12-07 00:00"),
        ("0 18 * * *", EVENING, "12-07T18:00", "12-07 00:00 to 12-08 00:00"),
        ("0 20 * * 1-5", EVENING, "12-07T20:00", "12-05 00:00 to 12-08 00:00"),
        ("0 7 * * *", EVENING, "12-07T07:00", "12-06 00:00 to 12-07 00:00"),
        ("0 15 * * *", EVENING, "12-07T15:00", "12-06 00:00 to 12-07 00:00"),
        ("@hourly", EVENING, "12-07T18:00", "12-06 00:00 to 12-07 00:00"),
        ("@hourly", EVENING, "12-07T19:00", "12-07 00:00 to 12-08 00:00"),
        ("0 9 5 * *", STATEMENT, "12-05T09:00", "11-01 00:00 to 12-01 00:00"),
        (
            CalendarTimetable("FED", hour=21),
            feed("day", expected_on="FED"),
            "12-11T02:00",
            "12-09 05:00 to 12-10 05:00",
        ),
    ],
)
def test_the_gate_its_load_and_the_plan_have_the_window_of_the_run(schedule, source, run_at, expected):
    context = load_after(context_of(schedule, f"2026-{run_at}"), source)
    assert span(context["dag"].get_task("gate_0").planned_window(context)) == expected
    assert span(data_window(context)) == expected


@pytest.mark.parametrize(
    ("schedule", "source", "run_at", "expected"),
    [
        ("20 * * * *", feed(), "12-07T15:37", "12-07 14:00 to 12-07 15:00"),
        ("0 2 * * 1-5", feed(), "12-07T11:00", "12-06 00:00 to 12-07 00:00"),
        ("0 7 * * *", EVENING, "12-07T17:00", "12-06 00:00 to 12-07 00:00"),
        ("0 18 * * *", EVENING, "12-07T18:10", "12-07 00:00 to 12-08 00:00"),
        (None, EVENING, "12-07T19:00", "12-07 00:00 to 12-08 00:00"),
        (None, feed(), "12-07T19:00", "12-06 00:00 to 12-07 00:00"),
    ],
)
def test_a_run_by_hand(schedule, source, run_at, expected):
    assert span(data_window(load_after(context_of(schedule, run_after=f"2026-{run_at}"), source))) == expected


@pytest.mark.parametrize("schedule", ["0 1 * * *", CalendarTimetable("ALL", hour=1, timezone="Europe/Berlin")])
@pytest.mark.parametrize("first", [date(2026, 3, 26), date(2026, 10, 22)])
def test_a_daily_run_in_berlin_checks_each_day_of_a_utc_feed_once(schedule, first):
    with DAG("daily", schedule=schedule, **BERLIN):
        wait = gate("wait", feed())
    since = utc(f"{first}T12:00")
    checked = [window.days for _, window in planned_windows(wait, since, since + timedelta(days=6))]
    assert checked == [(first + timedelta(days=n),) for n in range(6)]


def checked_in(zone, source, run_at, **run):
    context = context_of("0 2 * * *", f"2026-{run_at}", start_date=pendulum.datetime(2026, 1, 1, tz=zone), **run)
    return days(gate("wait", source).check(context).window)


@pytest.mark.parametrize("every", ["day", "hour"])
def test_a_feed_with_no_zone_is_refused_where_the_schedules_zone_means_another_day(tmp_path, every):
    """02:00 on 8 December in Tokyo is still the 7th in UTC."""
    choices = "checks 2026-12-07 .* schedule's days, and 2026-12-06 by UTC's.* timezone='Asia/Tokyo' or timezone='UTC'"
    with pytest.raises(PartitionCheckError, match=choices):
        checked_in("Asia/Tokyo", feed(every, tmp_path), "12-07T17:00")


@pytest.mark.parametrize(
    ("zone", "options", "run_at", "run", "expected"),
    [
        ("Asia/Tokyo", {"timezone": "Asia/Tokyo"}, "12-07T17:00", {}, ["12-07"]),
        ("Asia/Tokyo", {"timezone": "UTC"}, "12-07T17:00", {}, ["12-06"]),
        ("Asia/Tokyo", {}, "12-07T17:00", {"conf": {"data_day": "2026-12-03"}}, ["12-03"]),
        ("Asia/Tokyo", {}, "12-06T17:00", {"interval": ("2026-12-06T17:00", "2026-12-07T17:00")}, ["12-06", "12-07"]),
        ("Europe/Berlin", {}, "12-08T01:00", {}, ["12-07"]),
        ("America/New_York", {}, "12-08T07:00", {}, ["12-07"]),
    ],
)
@pytest.mark.parametrize("every", ["day", "hour"])
def test_a_feed_is_checked_where_its_days_are_clear(tmp_path, every, zone, options, run_at, run, expected):
    assert checked_in(zone, feed(every, tmp_path, **options), run_at, **run) == expected


def first_days_checked(timetable, source, since, until):
    with DAG("close", schedule=timetable, start_date=utc(since), catchup=True):
        windows = [window for _, window in planned_windows(gate("gate", source), utc(since), utc(until))]
    assert all(earlier.end == later.start for earlier, later in pairwise(windows))
    return [f"{window.days[0]:%m-%d}" for window in windows]


@pytest.mark.parametrize("calendar", ["USNY", "JPTO"])
@pytest.mark.parametrize(
    ("hour", "due"), [(18, Due("18:00")), (25, Due("18:00")), (25, None), (25, Due("02:00", calendar_days=1))]
)
def test_a_month_end_run_that_a_weekend_brings_forward_waits_for_its_own_month(calendar, hour, due):
    month_end = CalendarTimetable(calendar, rules=["last_business_day_of_month"], hour=hour)
    source = feed("month", expected_on=calendar, due=due)
    months = first_days_checked(month_end, source, "2026-09-15", "2027-04-15")
    assert months == ["09-01", "10-01", "11-01", "12-01", "01-01", "02-01", "03-01"]


@pytest.mark.parametrize(
    ("rule", "first_month"),
    [(roll(simple_rule(day="L"), "next"), 1), (simple_rule(day=28, shift="next", scope="free"), 0)],
    ids=["the last day, rolled", "the 28th, rolled"],
)
def test_runs_on_either_side_of_a_months_end_check_one_month_each(rule, first_month):
    source = feed("month", expected_on="USNY", due=Due("07:00", business_days=1))
    months = first_days_checked(CalendarTimetable("USNY", rules=[rule], hour=18), source, "2026-01-15", "2027-12-15")
    assert months == [f"{(first_month + n - 1) % 12 + 1:02}-01" for n in range(23)]


def test_a_weekly_run_that_a_holiday_moves_to_monday_keeps_its_week():
    fridays = CalendarTimetable("USNY", rules=[simple_rule("weekly", weekday="fri", shift="next", scope="free")])
    source = feed("week", expected_on="USNY", due=Due("09:00", calendar_days=2))
    assert first_days_checked(fridays, source, "2026-06-10", "2026-06-30") == ["06-01", "06-08", "06-15"]


def test_a_monthly_run_checks_the_weeks_that_have_ended_whatever_its_weekday():
    with DAG("report", schedule="0 9 7 * *", start_date=utc("2026-01-01"), catchup=True):
        runs = planned_windows(gate("gate", feed("week")), utc("2026-01-01"), utc("2027-12-31"))
    assert [window.end.date() for _, window in runs] == [
        day - timedelta(days=day.weekday()) for day in (date(2026 + n // 12, n % 12 + 1, 7) for n in range(24))
    ]


def test_a_weekly_file_that_is_due_on_its_own_day_belongs_to_the_run_on_its_last_working_day():
    week_end = CalendarTimetable("USNY", rules=[nth_business_day_from_end(0, frequency="weekly")], hour=20)
    source = feed("week", expected_on="USNY", due=Due("20:00"))
    assert first_days_checked(week_end, source, "2026-06-10", "2026-06-30") == ["06-08", "06-15", "06-22"]


def test_a_monthly_feed_with_no_zone_is_refused_under_intervals_of_local_months(tmp_path):
    report = CalendarTimetable("EUTA", rules=[nth_business_day(2)], data_interval="previous_period")
    february = ("2026-01-31T23:00", "2026-02-28T23:00")
    context = context_of(report, february[0], run_after="2026-03-03T08:00", interval=february)
    with pytest.raises(PartitionCheckError, match="the feed has no timezone"):
        gate("wait", feed("month", tmp_path)).check(context)


def test_a_run_after_an_early_close_waits_for_its_own_days_file():
    after_the_bell = CalendarTimetable("exchange:XNYS", at=[market_close(timedelta(minutes=15))])
    prices = feed("day", expected_on="NYSE", due=Due("18:30"))
    assert first_days_checked(after_the_bell, prices, "2026-12-22", "2026-12-29") == [
        "12-22",
        "12-23",
        "12-24",
        "12-25",
    ]


def test_so_does_the_last_of_a_days_runs():
    twice = CalendarTimetable("exchange:XNYS", at=["09:30", market_close(timedelta(minutes=15))])
    prices = feed("day", expected_on="NYSE", due=Due("18:30"))
    with DAG("twice", schedule=twice, start_date=utc("2026-01-01"), catchup=True):
        runs = planned_windows(gate("gate", prices), utc("2026-12-23"), utc("2026-12-25"))
    assert [days(window) for _, window in runs] == [["12-22"], ["12-23"], ["12-23"], ["12-24"]]


def test_an_hourly_run_needs_no_zone(tmp_path):
    context = context_of("20 * * * *", "2026-12-07T15:20", start_date=pendulum.datetime(2026, 1, 1, tz="Asia/Tokyo"))
    assert span(gate("wait", feed("hour", tmp_path)).check(context).window) == "12-07 14:00 to 12-07 15:00"


ZONES = ["UTC", "Europe/Berlin", "America/New_York", "Australia/Lord_Howe", "America/Santiago", "Asia/Kolkata"]
CLOCK_CHANGES = ["2026-03-08", "2026-03-29", "2026-04-05", "2026-09-06", "2026-10-04", "2026-10-25", "2026-11-01"]


def random_schedule(rng, zone):
    hour, minute = rng.choice([0, 1, 2, 3, 17, 23]), rng.choice([0, 30])
    cron = f"{minute} {rng.choice([hour, hour, '*/5', f'{hour},12'])} * * {rng.choice(['*', '1-5', '0'])}"
    step = timedelta(hours=rng.choice([5, 18, 24, 72]))
    return rng.choice(
        [
            cron,
            step,
            CalendarTimetable("ALL", cron=cron, timezone=zone),
            CalendarTimetable("US", hour=hour + rng.choice([0, 24]), minute=minute, timezone=zone),
            CalendarTimetable("ALL", every=step, anchor=utc(f"2026-01-01T{hour:02}:00"), timezone=zone),
        ]
    )


@pytest.mark.parametrize("seed", range(80))
def test_runs_leave_no_hole_and_the_load_and_the_plan_have_the_gates_window(seed):
    rng = random.Random(seed)
    zone = rng.choice(ZONES)
    every = rng.choice([timedelta(minutes=15), "hour", timedelta(hours=6), "day", "day", "month"])
    due = Due(rng.choice(["02:30", "18:30"])) if every == "day" and rng.random() < 0.5 else None
    source = feed(every, timezone=rng.choice(ZONES), due=due)
    schedule, start_date = random_schedule(rng, zone), pendulum.datetime(2026, 1, 1, tz=zone)
    change = utc(rng.choice(CLOCK_CHANGES))
    dag = load_after(context_of(schedule, "2026-01-01", start_date=start_date), source)["dag"]

    planned = list(planned_windows(dag.get_task("gate_0"), change - timedelta(days=7), change + timedelta(days=8)))
    assert len(planned) > 1
    for (_, earlier), (_, later) in pairwise(planned):
        is_the_latest_again = later.end <= earlier.end
        assert later.start == earlier.end or is_the_latest_again
    for each, window in rng.sample(planned, 2):
        # Whole periods, which have ended or are about to: by summer time, or by being due on their own day.
        assert window.end - each.run_at <= timedelta(hours=27 if due else 2)
        if every in ("day", "month"):
            partitions = spec_of(source).partitions(window)
            assert (partitions[0].start, partitions[-1].end) == (window.start, window.end)
        if every != "month":  # which does not count before a daily load
            context = context_of(schedule, each.run_at.isoformat(), start_date=start_date)
            assert data_window(load_after(context, source)) == window == plan_of(dag, each.run_at).describe(each).window


def monday(schedule="0 19 * * *", **run):
    return context_of(schedule, "2026-12-07T19:00", **run)


class Reports:
    """Stands in for the task instance of a load."""

    dag_id, task = "example", None

    def __init__(self, **by_task):
        self.by_task = by_task

    def xcom_pull(self, task_ids, key, default, map_indexes):
        return self.by_task.get(task_ids, {}).get(key, default)


def test_the_gates_report_decides_and_a_gate_without_one_has_its_planned_window(tmp_path):
    context = load_after(monday(), feed("day", tmp_path))
    before_an_edit = feed("day", tmp_path).check(day="2026-11-30").to_json()
    assert days(data_window(context | {"ti": Reports(gate_0={"completeness": before_an_edit})})) == ["11-30"]
    assert days(data_window(context | {"ti": Reports()})) == ["12-06"]


def test_a_zone_after_a_gate_only_says_how_the_days_are_told():
    window = data_window(load_after(monday(), feed()), "Asia/Tokyo")
    assert (span(window), days(window)) == ("12-06 00:00 to 12-07 00:00", ["12-06", "12-07"])


def test_a_context_without_its_task_sees_no_gate():
    assert days(data_window({**load_after(monday(), EVENING), "task": None}, "UTC")) == ["12-06"]


def test_with_no_gate_the_days_are_the_schedules():
    timetable = CalendarTimetable("JPTO", hour=27, data_interval="business_day")
    assert days(data_window(context_of(timetable, "2026-12-29T15:00", run_type="backfill"))) == ["12-30"]
    assert days(data_window(context_of("30 0 * * 1-5", "2026-12-06T23:30", **BERLIN))) == ["12-04", "12-05", "12-06"]


TWICE = CalendarTimetable("GBLO", at=["09:00", "16:30"])
TWICE_ON_MONDAYS = MultipleCronTriggerTimetable("0 6 * * *", "0 18 * * 1", timezone="UTC")


@pytest.mark.parametrize(
    ("schedule", "run_at", "expected"),
    [
        (TWICE, "12-07T09:00", "12-04 16:30 to 12-07 09:00"),
        (TWICE, "12-07T16:30", "12-07 09:00 to 12-07 16:30"),
        ("20 * * * *", "12-07T15:20", "12-07 14:20 to 12-07 15:20"),
        (timedelta(hours=6), "12-07T15:20", "12-07 09:20 to 12-07 15:20"),
        (TWICE_ON_MONDAYS, "12-07T06:00", "12-06 00:00 to 12-07 06:00"),
        (TWICE_ON_MONDAYS, "12-08T06:00", "12-07 18:00 to 12-08 00:00"),
        (
            CalendarTimetable("ALL", every=timedelta(hours=2), anchor=utc("2026-12-07T08:00")),
            "12-07T08:00",
            "12-07 06:00 to 12-07 08:00",
        ),
    ],
)
def test_with_no_gate_several_runs_a_day_each_cover_the_time_since_the_last(schedule, run_at, expected):
    context = context_of(schedule, f"2026-{run_at}")
    assert span(data_window(context)) == expected


def test_with_no_gate_a_run_by_hand_repeats_the_latest_of_the_days_runs():
    assert span(data_window(context_of(TWICE, run_after="2026-12-07T17:45"))) == "12-07 09:00 to 12-07 16:30"


def test_a_gates_own_day_reaches_its_load():
    context = load_after(monday(), {"source": feed(), "day": "{{ params.day }}", "params": {"day": "2026-11-03"}})
    assert days(data_window(context)) == ["11-03"]


@pytest.mark.parametrize(
    ("schedule", "gates", "expected"),
    [
        ("0 19 * * *", [STATEMENT, EVENING], "12-07 00:00 to 12-08 00:00"),
        ("0 19 * * *", [STATEMENT], "12-06 00:00 to 12-07 00:00"),
        ("0 19 7 * *", [STATEMENT], "11-01 00:00 to 12-01 00:00"),
        ("@hourly", [feed("day"), feed()], "12-07 18:00 to 12-07 19:00"),
        ("0 19 * * *", [feed(), feed("day", timezone="Europe/Berlin")], "12-06 00:00 to 12-07 00:00"),
    ],
)
def test_the_finest_gate_that_counts_decides(schedule, gates, expected):
    assert span(data_window(load_after(monday(schedule), *gates))) == expected


def test_the_nearest_gate_decides_and_a_check_is_no_gate():
    context = load_after(monday(), EVENING)
    with context["dag"] as dag:
        gate("earlier", feed("day")) >> dag.get_task("gate_0")
        PartitionCheckOperator(task_id="audit", feed=feed(), day="2026-01-01") >> context["task"]
    assert days(data_window(context)) == ["12-07"]


def test_equally_fine_gates_that_disagree_are_an_error():
    with pytest.raises(ValueError, match=r"'gate_0' checks 2026-12-06.*'gate_1' checks 2026-12-07.*report"):
        data_window(load_after(monday(), feed("day"), EVENING))


@pytest.mark.parametrize(
    ("other", "trigger_rule", "state"),
    [("ALL", "all_success", "success"), ("NONE", "all_success", "skipped"), ("ALL", "none_failed", "skipped")],
)
def test_a_gate_that_expects_nothing_skips_unless_that_loses_another_gates_load(tmp_path, other, trigger_rule, state):
    sunday = "2026-12-06T02:00"
    gates = (feed("day", tmp_path, expected_on=calendar) for calendar in ("FED", other))
    context = load_after(context_of("0 2 * * *", "2026-12-06T07:00"), *gates)
    context["task"].trigger_rule = trigger_rule
    bank = context["dag"].get_task("gate_0")
    result = run(lambda: bank, context | {"task": bank}, sunday)
    assert (result.state, result.xcom["completeness"]["expected"]) == (state, [])


@pytest.mark.parametrize("key", ["business-date", "businessDate", "Data_Day", "data_date", "business_day"])
def test_a_misspelt_key_in_conf_is_an_error_unless_the_dag_declares_it(key):
    for function in (business_date, data_window):
        with pytest.raises(ValueError, match=f"{key}.*business_date.*params"):
            function(monday(conf={key: "2026-12-15"}))
    assert days(data_window(monday(conf={key: "2026-12-15"}, params={key: Param("")}))) == ["12-06"]


def test_conf_can_name_an_hour():
    hourly = CalendarTimetable("ALL", cron="0 * * * *")
    context = load_after(monday(hourly, conf={"data_window": "2026-12-01T23:00Z/2026-12-02T00:00Z"}), feed())
    assert (span(data_window(context)), business_date(context)) == ("12-01 23:00 to 12-02 00:00", date(2026, 12, 2))
    with pytest.raises(ValueError, match="START/END"):
        data_window(monday(conf={"data_window": "2026-12-01"}))


def test_a_branch_after_a_gate_asks_about_the_same_date_as_the_load():
    context = monday(CalendarTimetable("ALL", hour=19), conf={"data_day": "2026-11-30"})
    with context["dag"]:
        branch = gate("wait", EVENING) >> BranchWorkingDayOperator(
            task_id="branch",
            rules=["last_business_day_of_month"],
            follow_task_ids_if_true="close",
            follow_task_ids_if_false="post",
        )
    assert branch.choose_branch(context | {"task": branch}) == "close"


def test_a_day_in_conf_has_the_business_date_of_the_run_that_would_load_it():
    context = monday(CalendarTimetable("ALL", hour=19), conf={"data_day": "2026-12-01"})
    assert (business_date(context), business_date(load_after(context, EVENING))) == (
        date(2026, 12, 2),
        date(2026, 12, 1),
    )


def earlier_run(at, run_type="scheduled", business_date=None):
    at = utc(f"2026-{at}")
    run_id = f"{run_type}__{business_date}__{at}" if business_date else f"{run_type}__{at}"
    dates = dict.fromkeys(["logical_date", "run_after", "data_interval_start", "data_interval_end"], at)
    return SimpleNamespace(run_type=run_type, run_id=run_id, **dates)


@pytest.fixture
def history(monkeypatch):
    """The DAG's earlier runs, as Airflow tells a task of them."""
    runs = []

    def send(msg):
        earlier = (run for run in runs if run.logical_date < msg.logical_date)
        return SimpleNamespace(dag_run=max(earlier, key=lambda run: run.logical_date, default=None))

    monkeypatch.setattr(task_runner, "SUPERVISOR_COMMS", SimpleNamespace(send=send), raising=False)
    return runs


THURSDAYS, NEXT_MORNING = "0 2 * * THU", CalendarTimetable("ALL", hour=25)


@pytest.mark.parametrize(
    ("schedule", "run_at", "earlier", "start"),
    [
        (THURSDAYS, "12-10T02:00", [earlier_run("12-07T02:00")], "12-07 00:00"),
        (THURSDAYS, "12-10T02:00", [earlier_run("11-30T02:00")], "11-30 00:00"),
        (THURSDAYS, "12-10T02:00", [earlier_run("12-07T02:00"), earlier_run("12-08T11:11", "manual")], "12-07 00:00"),
        (THURSDAYS, "12-10T02:00", [earlier_run("11-30T02:00"), earlier_run("12-03T02:00", "backfill")], "12-03 00:00"),
        ("0 9,17 * * *", "12-10T09:00", [earlier_run("12-09T15:00")], "12-09 15:00"),
        (NEXT_MORNING, "12-10T01:00", [earlier_run("12-08T01:00", business_date="2026-12-08")], "12-08 00:00"),
    ],
    ids=["nearer", "further", "past a trial", "backfilled", "times", "another date"],
)
def test_the_first_window_after_an_edit_starts_where_the_last_one_ended(
    history, tmp_path, schedule, run_at, earlier, start
):
    history += earlier
    context = context_of(schedule, f"2026-{run_at}")
    ti = SimpleNamespace(task_id="gate", map_index=-1, xcom_pull=lambda **_: None)
    assert span(data_window(context)).startswith(start)
    assert span(gate("gate", feed(root=tmp_path)).check(context | {"ti": ti}).window).startswith(start)


@pytest.mark.parametrize(
    ("schedule", "run_at", "earlier", "of_the_task", "of_the_gate"),
    [
        (THURSDAYS, "12-10T02:00", earlier_run("11-26T02:00"), "11-26", "12-03"),
        (NEXT_MORNING, "12-10T01:00", earlier_run("12-08T01:00", business_date="2026-12-07"), "12-08", "12-09"),
    ],
)
def test_a_task_covers_the_runs_that_were_missed_but_a_gate_leaves_them_owed(
    history, tmp_path, schedule, run_at, earlier, of_the_task, of_the_gate
):
    history.append(earlier)
    context = context_of(schedule, f"2026-{run_at}")
    ti = SimpleNamespace(task_id="gate", map_index=-1, xcom_pull=lambda **_: None)
    assert span(data_window(context)) == f"{of_the_task} 00:00 to 12-10 00:00"
    report = gate("gate", feed(root=tmp_path)).check(context | {"ti": ti})
    assert span(report.window) == f"{of_the_gate} 00:00 to 12-10 00:00"


@pytest.mark.parametrize(
    ("schedule", "run_at", "ended_at", "expected"),
    [
        ("@hourly", "12-08T12:00", "12-08T00:00", "12-08 00:00 to 12-08 12:00"),
        ("0 9 * * *", "12-09T09:00", "12-08T09:00", "12-08 09:00 to 12-09 00:00"),
    ],
    ids=["was daily", "was hourly"],
)
def test_a_gate_goes_on_from_its_last_report(history, tmp_path, schedule, run_at, ended_at, expected):
    history.append(earlier_run("12-08T09:00"))
    source = feed(root=tmp_path)
    report = source.check(start="2026-12-07T00:00Z", end=f"2026-{ended_at}Z").to_json()
    ti = SimpleNamespace(task_id="gate", map_index=-1, xcom_pull=lambda key, **_: {"completeness": report}.get(key))
    context = context_of(schedule, f"2026-{run_at}") | {"ti": ti}
    assert span(gate("gate", source).check(context).window) == expected


@pytest.mark.parametrize(
    ("schedule", "run_at", "expected"),
    [
        ("0 9,17 * * *", "12-08T17:00", "12-08 00:00 to 12-08 17:00"),
        (CalendarTimetable("ALL", hour=4, timezone="America/New_York"), "12-09T09:00", "12-08 00:00 to 12-09 05:00"),
    ],
    ids=["a second daily run", "another zone"],
)
def test_a_task_without_a_gate_goes_on_from_its_last_window(history, schedule, run_at, expected):
    xcoms = {}
    ti = SimpleNamespace(task_id="load", map_index=-1, state="running", xcom_push=xcoms.__setitem__)
    ti.xcom_pull = lambda key, **_: xcoms.get(key)
    assert span(data_window(context_of("0 9 * * *", "2026-12-08T09:00") | {"ti": ti})) == "12-07 00:00 to 12-08 00:00"
    history.append(earlier_run("12-08T09:00"))
    assert span(data_window(context_of(schedule, f"2026-{run_at}") | {"ti": ti})) == expected


@pytest.mark.parametrize(
    ("has_gate", "before", "start"),
    [
        (True, "0 9 * * 1", "12-07"),
        (True, "0 9 * * *", "12-09"),
        (False, "0 9 * * 1", "12-07"),
        (False, "0 9 * * *", "12-07"),
    ],
)
def test_runs_that_only_a_new_schedule_plans_were_not_missed(history, tmp_path, has_gate, before, start):
    xcoms, source = {}, feed(root=tmp_path)
    ti = SimpleNamespace(task_id="load", map_index=-1, state="running")

    def window_in(schedule, run_at):
        ti.xcom_push = lambda key, value: xcoms.setdefault(run_at, {}).update({key: value})
        ti.xcom_pull = lambda key, **_: xcoms["12-07T09:00"].get(key)
        context = context_of(schedule, f"2026-{run_at}") | {"ti": ti}
        if not has_gate:
            return data_window(context)
        report = gate("load", source).check(context)
        ti.xcom_push("completeness", report.to_json())
        return report.window

    window_in(before, "12-07T09:00")
    history.append(earlier_run("12-07T09:00"))
    assert span(window_in("0 9 * * *", "12-10T09:00")) == f"{start} 00:00 to 12-10 00:00"


def test_the_key_of_a_windows_end_can_stand_in_a_url():
    xcoms = {}
    ti = SimpleNamespace(state="running", xcom_push=xcoms.__setitem__)
    data_window(monday() | {"ti": ti}, "Asia/Tokyo")
    assert xcoms["data_window_end.Asia.Tokyo"] == "2026-12-07T15:00:00+00:00"


def test_a_scheduled_run_that_has_its_window_from_events_keeps_it(history):
    history.append(earlier_run("12-07T02:00"))
    event = {"feed": "sales", "window": {"start": "2026-12-09T00:00Z", "end": "2026-12-10T00:00Z", "timezone": "UTC"}}
    assert days(data_window(context_of(THURSDAYS, "2026-12-10T02:00", events=[event]))) == ["12-09"]


@pytest.mark.parametrize("before", ["12-08T09:00", "12-07T21:00"], ids=["edited", "missed"])
def test_a_task_without_a_gate_covers_a_run_that_was_left_out(history, before):
    history += [earlier_run(before), earlier_run("12-08T15:00")]
    context = context_of(CalendarTimetable("ALL", at=["15:00", "21:00"]), "2026-12-09T15:00")
    assert span(data_window(context)) == "12-08 15:00 to 12-09 15:00"


def api_error(status_code):
    return comms.ErrorResponse(error=ErrorType.API_SERVER_ERROR, detail={"status_code": status_code})


def test_no_window_is_guessed_while_airflows_api_fails(monkeypatch):
    monkeypatch.setattr(task_runner, "SUPERVISOR_COMMS", SimpleNamespace(send=lambda _: api_error(500)), raising=False)
    with pytest.raises(AirflowRuntimeError):
        data_window(context_of(THURSDAYS, "2026-12-10T02:00"))


@pytest.mark.parametrize(
    ("answers", "start"),
    [
        ({"success": earlier_run("12-07T02:00"), "failed": earlier_run("11-30T02:00")}, "12-07"),
        ({"success": api_error(500), "failed": earlier_run("11-30T02:00")}, "12-03"),
    ],
    ids=["queued", "marked while queued"],
)
def test_a_run_that_an_older_airflow_cannot_tell_of_is_passed_over(monkeypatch, answers, start):
    def send(msg):
        answer = answers.get(msg.state) if msg.state else api_error(500)
        return answer if isinstance(answer, comms.ErrorResponse) else SimpleNamespace(dag_run=answer)

    monkeypatch.setattr(supervisor, "AIRFLOW_V_3_2_PLUS", False)
    monkeypatch.setattr(task_runner, "SUPERVISOR_COMMS", SimpleNamespace(send=send), raising=False)
    assert span(data_window(context_of(THURSDAYS, "2026-12-10T02:00"))) == f"{start} 00:00 to 12-10 00:00"


def test_only_a_refusal_to_tell_of_the_last_window_is_taken_for_none(history):
    def window_after(status_code):
        pull = mock.Mock(side_effect=AirflowRuntimeError(api_error(status_code)))
        ti = SimpleNamespace(task_id="load", map_index=-1, state="running", xcom_push=mock.Mock(), xcom_pull=pull)
        return span(data_window(context_of(THURSDAYS, "2026-12-10T02:00") | {"ti": ti}))

    history.append(earlier_run("12-07T02:00"))
    assert window_after(400) == "12-07 00:00 to 12-10 00:00"
    with pytest.raises(AirflowRuntimeError):
        window_after(503)


def test_a_later_start_date_starts_afresh(history):
    history.append(earlier_run("11-30T02:00"))
    context = context_of(THURSDAYS, "2026-12-10T02:00", start_date=utc("2026-12-01"))
    assert span(data_window(context)) == "12-03 00:00 to 12-10 00:00"
