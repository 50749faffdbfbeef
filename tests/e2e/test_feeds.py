"""Feeds on a running Airflow. The demo's scenarios cover the daily file, the regions and an accepted gap."""

import shutil
from datetime import UTC, datetime, timedelta

import pytest

from airflow_business_calendar.version_compat import AIRFLOW_V_3_3_PLUS
from tests.stores.stand_ins import give_up_on_stand_in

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


@pytest.mark.skipif(not AIRFLOW_V_3_3_PLUS, reason="the form is found by the ids that it has in Airflow 3.3")
def test_a_gap_is_accepted_in_the_trigger_form(stage):
    if not (chromium := shutil.which("chromium")):
        give_up_on_stand_in("chromium is not on the PATH")
    from playwright.sync_api import sync_playwright

    stage.s3.create_bucket("accepted-in-the-form")
    stage.api.unpause("accepted_in_the_form")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        page = browser.new_page(viewport={"width": 1440, "height": 1200})
        page.set_default_timeout(120_000)
        page.goto(f"{stage.airflow.url}/auth/token/login")
        page.get_by_role("link", name="Dags", exact=True).first.wait_for()
        page.goto(f"{stage.airflow.url}/dags/accepted_in_the_form")
        page.get_by_test_id("trigger-dag-button").first.click()
        form = page.get_by_role("dialog")
        form.locator("input[name=element_data_day]").fill("2026-03-09")
        form.locator("label:has(input[name=element_accept_missing])").click()
        form.get_by_test_id("trigger-dag-submit").click()
        [run] = stage.api.wait_for_runs("accepted_in_the_form", 1)

    report = stage.api.xcom(run, "gate", "completeness")
    assert (run["state"], report["window"]["days"]) == ("success", ["2026-03-09"])
    assert (report["accepted"], report["complete"]) == (True, False)
