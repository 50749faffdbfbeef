"""Which day a run is for, from the functions and from their macros.

Unless a test says otherwise, the DAG runs at 08:00 in Tokyo, which is 23:00 UTC the day before, on Japanese working
days, and its months open on the 26th. Japan is closed from 19 to 23 September 2026. Windows are in Tokyo's time.
"""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import holidays
import pytest

pytestmark = pytest.mark.e2e

DAG_FILES = ["kinds_of_run.py"]
TOKYO, DAY = ZoneInfo("Asia/Tokyo"), timedelta(days=1)


def answers(business_date, window_start, window_end, period_start):
    bounds = (datetime.fromisoformat(text).replace(tzinfo=TOKYO) for text in (window_start, window_end))
    start, end = (bound.astimezone(UTC).isoformat() for bound in bounds)
    return [business_date, start, end, period_start]


def assert_answers(stage, run, expected):
    assert stage.api.wait_for_run(run)["state"] == "success", stage.api.log(run, "probe")
    seen = stage.api.xcom(run, "probe")
    assert seen["functions"] == expected
    assert seen["macros"] == expected


def only_run(stage, dag_id):
    stage.api.unpause(dag_id)
    [run] = stage.api.wait_for_runs(dag_id, 1)
    return run


def test_a_scheduled_run_and_the_same_run_cleared(stage):
    run = only_run(stage, "scheduled")
    expected = answers("2026-09-24", "2026-09-18", "2026-09-24", "2026-08-26")
    assert_answers(stage, run, expected)
    assert stage.api.xcom(run, "probe")["ds"] == "2026-09-23"
    assert run["dag_run_id"].startswith("scheduled__2026-09-24")

    stage.api.clear(run)
    assert_answers(stage, run, expected)
    assert stage.api.task(run, "probe")["try_number"] == 2


def test_a_dag_on_plain_cron(stage):
    run = only_run(stage, "plain_cron")
    assert_answers(stage, run, answers("2026-09-24", "2026-09-23", "2026-09-24", "2026-09-01"))


def test_a_backfill_across_the_start_of_a_business_month(stage):
    stage.airflow.backfill("backfilled", "2026-08-25T00:00:00+09:00", "2026-08-26T23:59:00+09:00")
    stage.api.unpause("backfilled")
    first, second = stage.api.wait_for_runs("backfilled", 2)
    assert (first["run_type"], second["run_type"]) == ("backfill", "backfill")
    assert_answers(stage, first, answers("2026-08-25", "2026-08-24", "2026-08-25", "2026-07-26"))
    assert_answers(stage, second, answers("2026-08-26", "2026-08-25", "2026-08-26", "2026-08-26"))


MANUAL_RUNS = {
    "logical date of Monday's run": (
        {"logical_date": "2026-09-14T08:00:00+09:00"},
        answers("2026-09-14", "2026-09-11", "2026-09-14", "2026-08-26"),
    ),
    "logical date of no run": (
        {"logical_date": "2026-09-20T01:00:00+09:00"},
        answers("2026-09-20", "2026-09-18", "2026-09-20", "2026-08-26"),
    ),
    "no logical date": (
        {"run_after": "2026-09-26T05:00:00+09:00"},
        answers("2026-09-26", "2026-09-25", "2026-09-26", "2026-09-26"),
    ),
    "business_date with a run": (
        {"conf": {"business_date": "2026-09-14"}},
        answers("2026-09-14", "2026-09-11", "2026-09-14", "2026-08-26"),
    ),
    "business_date without a run": (
        {"conf": {"business_date": "2026-09-21"}},
        answers("2026-09-21", "2026-09-21", "2026-09-22", "2026-08-26"),
    ),
    "data_day, which beats the logical date": (
        {"conf": {"data_day": "2026-09-20"}, "logical_date": "2026-06-01T08:00:00+09:00"},
        answers("2026-09-24", "2026-09-20", "2026-09-21", "2026-08-26"),
    ),
}


@pytest.mark.parametrize(("request_body", "expected"), MANUAL_RUNS.values(), ids=MANUAL_RUNS)
def test_a_manual_run(stage, request_body, expected):
    stage.api.unpause("manual")
    assert_answers(stage, stage.api.trigger("manual", **request_body), expected)


def test_a_manual_run_on_a_timetable_with_intervals_takes_the_latest_run_due(stage):
    stage.api.unpause("manual_with_intervals")
    run = stage.api.trigger("manual_with_intervals", run_after="2026-09-22T00:00:00Z")
    assert_answers(stage, run, answers("2026-09-18", "2026-09-18", "2026-09-19", "2026-09-01"))


def test_an_asset_triggered_run(stage):
    api = stage.api
    api.unpause("on_asset")
    [asset] = api.request("GET", "assets", params={"name_pattern": "prices"})["assets"]
    api.request("POST", "assets/events", json={"asset_id": asset["id"]})
    [run] = api.wait_for_runs("on_asset", 1)
    assert run["run_type"] == "asset_triggered"

    instant = datetime.fromisoformat(run["run_after"]).astimezone(TOKYO)
    today, last_planned = instant.date(), (instant - timedelta(hours=8)).date()
    while not holidays.country_holidays("JP").is_working_day(last_planned):
        last_planned -= DAY
    last_26th = (today - 25 * DAY).replace(day=26)
    assert_answers(stage, run, answers(*map(str, (today, min(last_planned, today - DAY), today, last_26th))))


def test_a_malformed_date_in_conf_fails_the_task_and_says_how_to_write_it(stage):
    stage.api.unpause("manual")
    run = stage.api.wait_for_run(stage.api.trigger("manual", conf={"business_date": "14/09/2026"}))
    assert run["state"] == "failed"
    assert "'14/09/2026', which is not a date. Write it as YYYY-MM-DD" in stage.api.log(run, "probe")


@pytest.mark.parametrize(
    "dag_id", ["coming_instant", "coming_interval", "coming_interval_by_cli", "coming_wrapped_by_cli"]
)
def test_a_manual_run_on_a_coming_runs_date_does_not_stall_the_schedule(stage, dag_id):
    if dag_id.endswith("by_cli"):
        stage.airflow.cli("dags", "trigger", dag_id, "--logical-date", "2026-03-03T09:00:00Z")
    else:
        stage.api.trigger(dag_id, logical_date="2026-03-03T09:00:00Z")
    stage.api.unpause(dag_id)
    assert [(run["logical_date"], run["run_type"]) for run in stage.api.wait_for_runs(dag_id, 3)] == [
        ("2026-03-02T09:00:00Z", "scheduled"),
        ("2026-03-03T09:00:00Z", "manual"),
        ("2026-03-04T09:00:00Z", "scheduled"),
    ]


def test_a_run_on_the_evening_before_its_date_is_made_on_every_working_day(stage):
    stage.api.unpause("evening_before")
    days = [run["dag_run_id"].split("__")[1] for run in stage.api.wait_for_runs("evening_before", 6)]
    assert days == [f"2026-03-{day:02}" for day in (3, 4, 5, 6, 9, 10)]


def test_a_run_that_a_gates_event_triggers_has_the_gates_window(stage):
    api = stage.api
    api.unpause("after_gate")
    [asset] = api.request("GET", "assets", params={"name_pattern": "checked_orders"})["assets"]
    window = {"start": "2026-09-13T15:00:00+00:00", "end": "2026-09-14T15:00:00+00:00", "timezone": "Asia/Tokyo"}
    api.request("POST", "assets/events", json={"asset_id": asset["id"], "extra": {"feed": "orders", "window": window}})
    [run] = api.wait_for_runs("after_gate", 1)
    assert_answers(stage, run, answers("2026-09-14", "2026-09-14", "2026-09-15", "2026-09-01"))


def test_a_dag_that_never_runs_is_tagged(stage):
    assert [tag["name"] for tag in stage.api.request("GET", "dags/weekend_only")["tags"]] == ["never-runs"]
