"""The installed package, the demo's scenarios and the other examples on a running Airflow."""

import pytest

from demo.scenarios import SCENARIOS
from demo.story import Outcome

pytestmark = pytest.mark.e2e

DATES = {
    "month_end_close": ("2026-07-01T12:00+09:00", "2026-08-15T00:00+09:00"),
    "after_market_close": ("2025-07-03T00:00Z", "2025-07-06T00:00Z"),
    "tokyo_positions": ("2026-09-18T00:00+09:00", "2026-09-24T23:59+09:00"),
    "new_york_risk": ("2026-09-23T00:00-04:00", "2026-09-24T23:59-04:00"),
}


def test_airflow_lists_the_provider(stage):
    assert "airflow-provider-business-calendar" in stage.airflow.cli("providers", "list", "--output", "plain")


def test_every_dag_is_stored_and_its_schedule_is_shown(stage):
    assert stage.api.import_errors() == {}
    assert "Asia/Tokyo" in stage.api.request("GET", "dags/japan_working_days")["timetable_summary"]


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.__name__)
def test_demo(stage, scenario):
    outcomes = [event for event in scenario(stage) if isinstance(event, Outcome)]
    assert outcomes
    assert {o.claim: o.actual for o in outcomes} == {o.claim: o.expected for o in outcomes}


def test_july_is_closed_in_the_first_hours_of_august(stage):
    stage.api.unpause("month_end_close")
    [run] = stage.api.wait_for_runs("month_end_close", 1)
    assert run["run_after"] == "2026-07-31T16:00:00Z"  # Saturday 1 August, 01:00 in Tokyo
    assert stage.api.xcom(run, "close_books") == {"from": "2026-07-01", "to": "2026-07-31", "posted": "2026-07-31"}


def test_the_report_follows_an_early_close(stage):
    stage.api.unpause("after_market_close")
    [run] = stage.api.wait_for_runs("after_market_close", 1)
    assert run["run_after"] == "2025-07-03T17:15:00Z"
    assert stage.api.xcom(run, "report_trades") == "2025-07-03T13:30:00+00:00/2025-07-03T17:00:00+00:00"


def test_new_york_waits_for_tokyos_last_run_before_a_japanese_holiday(stage):
    api = stage.api
    api.unpause("tokyo_positions")
    api.wait_for_runs("tokyo_positions", 2)
    api.unpause("new_york_risk")
    on_the_23rd, on_the_24th = api.wait_for_runs("new_york_risk", 2)
    assert (on_the_23rd["state"], on_the_24th["state"]) == ("success", "success")
    assert "2026-09-18T09:00:00" in api.log(on_the_23rd, "wait_for_tokyo")
    assert "2026-09-24T09:00:00" in api.log(on_the_24th, "wait_for_tokyo")
