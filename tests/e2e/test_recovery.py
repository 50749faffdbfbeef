"""From an outage to its recovery run and its all-clear. The demo's scenario has a weekend on a working-day DAG."""

from datetime import UTC, datetime, timedelta

import pytest

pytestmark = pytest.mark.e2e

DAG_FILES = ["recovered.py"]


def days_ago(days):
    # Recovery looks back from the time of its run.
    return str((datetime.now(UTC) - timedelta(days)).date())


def start(stage, name):
    stage.s3.create_bucket(name)
    stage.api.unpause(name)
    stage.api.unpause(f"{name}_recovery")


def run_for(stage, name, day):
    return stage.api.wait_for_run(stage.api.trigger(name, conf={"data_day": day}))


def recover(stage, name):
    """Run the recovery DAG, and give the id and state of every recovery run so far."""
    assert stage.api.wait_for_run(stage.api.trigger(f"{name}_recovery"))["state"] == "success"
    runs = stage.api.wait_for_runs(name, 1)
    return {run["dag_run_id"]: run["state"] for run in runs if run["dag_run_id"].startswith("recovery__")}


def test_a_tokyo_day_is_loaded_once_it_is_complete_in_tokyo(stage):
    name, day, next_day = "recovered-tokyo", days_ago(5), days_ago(4)
    start(stage, name)
    for key in [*(f"{day}T{hour:02}" for hour in range(9, 24)), *(f"{next_day}T{hour:02}" for hour in range(24))]:
        stage.s3.put(name, f"{key}.json")
    assert run_for(stage, name, day)["state"] == "failed"
    assert recover(stage, name) == {}

    for hour in range(9):
        stage.s3.put(name, f"{day}T{hour:02}.json")
    assert recover(stage, name) == {f"recovery__{day}": "success"}
    alert, all_clear = stage.messages(f"#{name}")
    assert all_clear.thread_ts == alert.ts
    assert f"Now complete for {day} (Asia/Tokyo) in tokyo: 24 of 24 hours" in all_clear.text


def test_a_daily_file_is_loaded_once_and_again_when_rewritten_but_not_after_a_clear(stage):
    name, late, cleared = "recovered-daily", days_ago(5), days_ago(4)
    start(stage, name)
    runs = [run_for(stage, name, day) for day in (late, cleared)]
    assert [run["state"] for run in runs] == ["failed", "failed"]
    for day in (late, cleared):
        stage.s3.put(name, f"{day}.csv")
    stage.api.clear(runs[1])
    assert stage.api.wait_for_run(runs[1])["state"] == "success"
    assert recover(stage, name) == {f"recovery__{late}": "success"}
    assert "Now complete" in stage.messages(f"#{name}")[-1].text

    stage.s3.put(name, f"{late}.csv", b"corrected")
    assert recover(stage, name) == {f"recovery__{late}": "success", f"recovery__{late}__2": "success"}
