"""A running Airflow is upgraded from each release to the working tree. `make test-upgrade` runs this.

It replaces the package in the environment that runs it, so nothing here imports the package.
"""

import json
import os
import subprocess
import sys
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path

import pytest

from demo.airflow_api import AirflowApi
from demo.airflow_stack import AirflowStack
from demo.s3_server import S3Server
from demo.slack_server import SlackServer

RELEASES = {"0.1.0": "4909121", "0.2.0": "ac8b968"}
CHECKOUT = Path(__file__).parents[2]
DAGS = Path(__file__).with_name("dags")
MINUTE, HOUR = timedelta(minutes=1), timedelta(hours=1)
TIME_TO_UPGRADE = timedelta(minutes=3)
"""Ample time for a gate to begin its wait, and for Airflow to be stopped, upgraded and started again."""

RUNS_OF_STORED_DAGS = """
import json, pendulum
from airflow.models.serialized_dag import SerializedDagModel

span = pendulum.datetime(2026, 1, 15), pendulum.datetime(2026, 5, 15)
dags = SerializedDagModel.read_all_dags()
print(json.dumps({
    name: [f"{run.run_after:%m-%d %H:%M}" for run in dags[name].iter_dagrun_infos_between(*span)]
    for name in dags.keys() & {"month_end", "payday"}
}))
"""


@dataclass
class Scene:
    release: str
    api: AirflowApi
    s3: S3Server
    slack: SlackServer
    first_minute: datetime
    runs: dict = field(default_factory=dict)
    deadline: datetime | None = None
    stopped_at: datetime | None = None
    stored_runs: dict = field(default_factory=dict)

    def deliver(self, bucket, hours):
        for hour in hours:
            self.s3.put(bucket, f"2026-03-01T{hour:02}.json", last_modified=datetime(2026, 3, 2, tzinfo=UTC))

    def messages(self, channel):
        return [message for message in self.slack.messages if message.channel == channel]


def install(source):
    options = ["--quiet", "--python", sys.executable, "--no-deps", "--reinstall"]
    subprocess.run([os.environ["UV"], "pip", "install", *options, str(source)], check=True)


def install_release(commit, folder):
    archive = subprocess.run(["git", "archive", commit], cwd=CHECKOUT, capture_output=True, check=True).stdout
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    install(folder)
    where = python("import airflow_business_calendar as package; print(package.__file__)")
    assert Path(where).is_relative_to(sys.prefix), "PYTHONPATH hides the release"


def python(code, **env):
    """The last line that the code prints."""
    done = subprocess.run([sys.executable, "-c", code], env=os.environ | env, stdout=subprocess.PIPE, check=True)
    return done.stdout.decode().splitlines()[-1]


def leave_work_unfinished(scene):
    api = scene.api
    for dag_id in api.dag_ids():
        api.unpause(dag_id)
    for dag_id in ("open_incident", "stored_report"):
        bucket = dag_id.replace("_", "-")
        scene.s3.create_bucket(bucket)
        scene.deliver(bucket, set(range(24)) - {13, 14})
        scene.runs[dag_id] = api.trigger(dag_id)
    assert api.wait_for_run(scene.runs["open_incident"])["state"] == "failed"
    assert api.wait_for_task(scene.runs["stored_report"], "gate", "success") == "success"
    _, february = api.wait_for("February's close", lambda: len(runs := api.runs("month_end")) == 2 and runs)
    assert api.wait_for_task(february, "close", "up_for_reschedule") == "up_for_reschedule"

    now = datetime.now(UTC).replace(microsecond=0)
    window_end, scene.deadline = now.replace(minute=0, second=0), now + TIME_TO_UPGRADE
    api.set_variable("buffer_seconds", str(int((scene.deadline - window_end).total_seconds())))
    scene.s3.create_bucket("mid-wait")
    scene.s3.put("mid-wait", f"{window_end - 2 * HOUR:%Y-%m-%dT%H}.json", last_modified=window_end - HOUR)
    window = {"start": (window_end - 2 * HOUR).isoformat(), "end": window_end.isoformat()}
    scene.runs["mid_wait"] = api.trigger("mid_wait", conf=window)
    assert api.wait_for_task(scene.runs["mid_wait"], "gate", "deferred") == "deferred"
    # A wait that began anew after the upgrade would take this buffer, and not end while the test runs.
    api.request("PATCH", "variables/buffer_seconds", json={"key": "buffer_seconds", "value": "86400"})


@pytest.fixture(scope="module", params=RELEASES)
def scene(request, tmp_path_factory):
    release = request.param
    install_release(RELEASES[release], tmp_path_factory.mktemp("release"))
    # Each file is named for the first release that can parse it.
    dag_files = [DAGS / f"since_{each.replace('.', '_')}.py" for each in RELEASES if each <= release]
    first_minute = datetime.now(UTC).replace(second=0, microsecond=0) - 2 * MINUTE
    with (
        S3Server() as s3,
        SlackServer() as slack,
        AirflowStack(
            dag_files,
            connections={"aws_default": s3.connection, "slack": slack.bot_connection},
            env={"FIRST_MINUTE": first_minute.isoformat()},
            keep_logs_in=CHECKOUT / "build" / "upgrade-logs" / release,
        ) as airflow,
    ):
        assert airflow.api.import_errors() == {}
        scene = Scene(release, airflow.api, s3, slack, first_minute)
        leave_work_unfinished(scene)
        with airflow.stopped():
            scene.stopped_at = datetime.now(UTC)
            install(CHECKOUT)
            # Now, before the DAG processor has had a chance to store them anew.
            scene.stored_runs = json.loads(python(RUNS_OF_STORED_DAGS, AIRFLOW_HOME=str(airflow.home)))
        assert scene.stopped_at < scene.deadline
        airflow.api.set_variable("upgraded", "yes")
        yield scene


def test_a_stored_timetable_keeps_its_runs(scene):
    # In UTC: 01:00 in Tokyo after each month's last workday, and 09:00 in New York on the 25th or the Friday before.
    expected = {"month_end": ["01-30 16:00", "02-27 16:00", "03-31 16:00", "04-30 16:00"]}
    if scene.release != "0.1.0":
        expected["payday"] = ["01-23 14:00", "02-25 14:00", "03-25 13:00", "04-24 13:00"]
    assert scene.stored_runs == expected


def test_the_old_message_gets_its_all_clear_in_its_thread(scene):
    [alert] = scene.messages("#incident")
    scene.deliver("open-incident", {13, 14})
    scene.api.clear(scene.runs["open_incident"])
    assert scene.api.wait_for_run(scene.runs["open_incident"])["state"] == "success"
    _, all_clear = scene.messages("#incident")
    assert all_clear.thread_ts == alert.ts
    assert "complete" in all_clear.plain().lower()


def test_a_stored_report_opens_whole(scene):
    run = scene.runs["stored_report"]
    assert scene.api.wait_for_run(run)["state"] == "success"
    stored = scene.api.xcom(run, "gate", "completeness")
    assert stored["missing"] == ["2026-03-01T13:00:00+00:00", "2026-03-01T14:00:00+00:00"]
    reopened = scene.api.xcom(run, "reopen")
    del stored["version"]  # It is written again in today's format, which has every field of the old ones.
    assert {name: reopened.get(name) for name in stored} == stored


def test_a_catchup_goes_on_where_it_was(scene):
    days = [scene.api.xcom(run, "close") for run in scene.api.wait_for_runs("month_end", 4)]
    assert days == ["2026-01-30", "2026-02-27", "2026-03-31", "2026-04-30"]


def test_the_deferred_gate_ends_at_its_first_deadline(scene):
    run = scene.runs["mid_wait"]
    assert scene.api.wait_for_run(run)["state"] == "failed"
    assert scene.api.xcom(run, "gate", "completeness")["deadline"] == scene.deadline.isoformat()
    task = scene.api.task(run, "gate")
    assert task["try_number"] == 1
    assert datetime.fromisoformat(task["end_date"]) >= scene.deadline
    [alert] = scene.messages("#mid-wait")
    assert "1 of 2" in alert.plain()


def test_no_run_is_lost_or_repeated(scene):
    minutes_to_cover = (scene.stopped_at - scene.first_minute) // MINUTE + 2
    runs = scene.api.wait_for_runs("every_minute", minutes_to_cover)
    intervals = [[datetime.fromisoformat(run[f"data_interval_{edge}"]) for edge in ("start", "end")] for run in runs]
    minutes = [scene.first_minute + n * MINUTE for n in range(len(runs) + 1)]
    assert intervals == [list(pair) for pair in pairwise(minutes)]
    assert {run["state"] for run in runs} == {"success"}
    assert scene.api.import_errors() == {}
