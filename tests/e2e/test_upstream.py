"""`upstream_run` in Airflow's own `ExternalTaskSensor`."""

import io
import json
import shlex

import pytest

from airflow_business_calendar.cli.main import run as business_calendar

pytestmark = pytest.mark.e2e

DAG_FILES = ["upstream.py"]


def started(stage, dag_id, count):
    stage.api.unpause(dag_id)
    return stage.api.wait_for(
        f"the runs of {dag_id}", lambda: runs if len(runs := stage.api.runs(dag_id)) == count else None
    )


def test_tokyo_waits_for_new_yorks_previous_day_and_the_command_of_explain_releases_it(stage):
    stage.api.unpause("new_york_close")
    stage.api.wait_for_runs("new_york_close", 1)
    [tokyo] = started(stage, "tokyo_open", 1)
    stage.api.wait_for_task(tokyo, "wait", "deferred")

    by_conf = stage.api.trigger("new_york_close", conf={"business_date": "2026-09-04"})
    assert stage.api.wait_for_run(by_conf)["state"] == "success"
    assert stage.api.task_states(tokyo)["wait"] == "deferred"

    out = io.StringIO()
    line = "explain 2026-09-04 --calendar USNY --hour 18 --dag-id new_york_close --json --now 2026-09-08T00:00Z"
    business_calendar(line.split(), out, io.StringIO())
    words = shlex.split(json.loads(out.getvalue())["run_again"])
    flags = dict(zip(words[3::2], words[4::2], strict=True))
    stage.airflow.backfill(flags["--dag-id"], flags["--from-date"], flags["--to-date"])
    assert stage.api.wait_for_run(tokyo)["state"] == "success"


def test_a_daily_job_waits_for_month_end_only_at_month_end(stage):
    stage.api.unpause("monthly_close")
    stage.api.wait_for_runs("monthly_close", 1)  # August's, which a sensor without dates would count.
    ordinary_day, month_end = started(stage, "daily_after_close", 2)
    stage.api.wait_for_run(ordinary_day)
    assert set(stage.api.task_states(ordinary_day).values()) == {"success"}

    stage.api.wait_for_task(month_end, "wait", "deferred")
    stage.api.wait_for_task(month_end, "poke", "up_for_reschedule")
    stage.airflow.backfill("monthly_close", "2026-09-30T00:00:00Z", "2026-09-30T23:00:00Z")
    assert stage.api.wait_for_run(month_end)["state"] == "success"
