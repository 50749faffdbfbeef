"""The guide's gates check the windows that it says they do."""

from datetime import date, timedelta
from functools import cache

import pytest
from airflow.sdk import DAG

from airflow_business_calendar import CalendarTimetable, PartitionCompletenessSensor
from tests.contexts import planned_windows
from tests.feeds.support import FakeS3, utc
from tests.test_docs import ROOT, samples


@cache
def page(name):
    """What a page's samples define, and each of its DAGs under its id."""
    names, enter = {}, DAG.__enter__
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(DAG, "__enter__", lambda dag: names.setdefault(dag.dag_id, enter(dag)))
        for sample in samples(ROOT / "docs" / name):
            exec(sample, names)
    return names


def gate_on(feed, schedule):
    return PartitionCompletenessSensor(task_id="wait", feed=feed, dag=DAG("guide", schedule=schedule))


def window_at(gate, run_at):
    [(_, window)] = planned_windows(gate, utc(run_at) - timedelta(minutes=1), utc(run_at))
    return window


@pytest.mark.parametrize(
    ("dag_id", "task_id", "run_at", "start", "end"),
    [
        ("daily_clicks", "wait", "2026-03-09 02:00", "2026-03-06 00:00", "2026-03-09 00:00"),
        ("hourly_clicks", "wait", "2026-03-09 15:20", "2026-03-09 14:00", "2026-03-09 15:00"),
        ("revenue", "wait_for_clicks", "2026-03-10 02:00", "2026-03-09 00:00", "2026-03-10 00:00"),
        ("revenue", "wait_for_orders", "2026-03-10 02:00", "2026-03-09 00:00", "2026-03-10 00:00"),
        ("revenue", "wait_for_fx", "2026-03-10 02:00", "2026-02-01 00:00", "2026-03-01 00:00"),
    ],
)
def test_the_gates_windows(dag_id, task_id, run_at, start, end):
    window = window_at(page("gate.md")[dag_id].get_task(task_id), run_at)
    assert (window.start, window.end) == (utc(start), utc(end))


@pytest.mark.parametrize(("hour", "run_at", "day"), [(18, "2026-03-09 22:00", 9), (7, "2026-03-09 11:00", 6)])
def test_a_same_day_file_on_a_monday(hour, run_at, day):
    prices = page("feeds.md")["prices"]
    window = window_at(gate_on(prices, CalendarTimetable("NYSE", hour=hour)), run_at)
    report = prices.check(start=window.start, end=window.end, client=FakeS3([f"prices_202603{day:02}.csv"]))
    assert (report.complete, len(report.present)) == (True, 1)


def test_a_weekly_file_is_due_on_tuesday():
    timesheets = page("feeds.md")["timesheets"]
    assert date(2026, 3, 8).isocalendar() == (2026, 10, 7)
    report = timesheets.check(day="2026-03-08", client=FakeS3(["hours_2026-W10.csv"]))
    assert (report.present, report.deadline) == ((utc("2026-03-02"),), utc("2026-03-10 09:00"))


def test_fridays_file_comes_on_thursday_before_a_holiday():
    week = {"start": "2026-06-29T00:00-04:00", "end": "2026-07-06T00:00-04:00"}  # 3 July is closed
    report = page("feeds.md")["stock"].check(**week, client=FakeS3(["stock_20260702.csv"]))
    assert (report.complete, report.expected) == (True, (utc("2026-07-02 04:00"),))


def test_the_gate_that_replaces_a_key_sensor_waits_for_yesterdays_file_until_six():
    orders = page("migration.md")["orders"]
    window = window_at(gate_on(orders, "@daily"), "2026-03-10 00:00")
    report = orders.check(start=window.start, end=window.end, client=FakeS3(["orders_2026-03-09.csv"]))
    assert (report.complete, report.deadline) == (True, utc("2026-03-10 06:00"))
