"""Feeds on a running Airflow. The demo's scenarios cover the daily file, the regions and an accepted gap."""

from datetime import UTC, datetime, timedelta

import pytest

pytestmark = pytest.mark.e2e

DAG_FILES = ["feeds.py"]


def start(stage, dag_id, keys):
    bucket, day = dag_id.replace("_", "-"), datetime.now(UTC).date() - timedelta(days=1)
    stage.s3.create_bucket(bucket)
    for key in keys:
        stage.s3.put(bucket, f"{day:%Y%m%d}{key}")
    stage.api.unpause(dag_id)
    return stage.api.trigger(dag_id, conf={"bucket": bucket, "data_day": str(day)}), day


def test_a_gate_is_mapped_over_feeds_and_waits_for_a_shard(stage):
    api = stage.api
    run, day = start(stage, "mapped_feeds", [".csv", *(f"/{shard:02}" for shard in range(11))])
    path = f"dags/mapped_feeds/dagRuns/{run['dag_run_id']}/taskInstances"

    def states():
        return {each["map_index"]: each["state"] for each in api.request("GET", path)["task_instances"]}

    api.wait_for("one gate to pass and one to wait", lambda: states() == {0: "deferred", 1: "success"})
    stage.s3.put("mapped-feeds", f"{day:%Y%m%d}/11")
    assert api.wait_for_run(run)["state"] == "success"
    report = api.request(
        "GET", f"{path}/gate/xcomEntries/completeness", params={"map_index": 0, "stringify": False, "deserialize": True}
    )
    assert report["value"]["summary"] == f"12 of 12 partitions present for {day} in shards"


def test_execution_timeout_ends_a_deferred_wait(stage):
    run, _ = start(stage, "deferred_timeout", [])
    assert stage.api.wait_for_task(run, "gate", "deferred") == "deferred"
    assert stage.api.task_states(stage.api.wait_for_run(run)) == {"gate": "failed"}
    assert "ran out while the task was deferred" in stage.api.log(run, "gate")
