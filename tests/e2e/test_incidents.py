"""One outage is one alert, among tasks that really run at the same time; and a gate's asset events and metrics."""

import json
from contextlib import contextmanager
from datetime import date, datetime, timedelta
from itertools import combinations
from types import SimpleNamespace

import pytest

from airflow_business_calendar.version_compat import AIRFLOW_V_3_3_PLUS
from demo.s3_server import S3Server
from tests.notifications.stand_ins import statsd_listener
from tests.sensors.flaky_s3 import DENIED, FlakyS3

pytestmark = pytest.mark.e2e

DAG_FILES = ["incidents.py"]

servers = SimpleNamespace()


@contextmanager
def stand_ins():
    with S3Server() as s3, FlakyS3(s3.endpoint_url) as servers.s3, statsd_listener() as (servers.metrics, settings):
        yield {"AIRFLOW_CONN_REVOCABLE": servers.s3.connection, **settings}


def deliver(stage, bucket, day, without=()):
    for hour in set(range(24)) - set(without):
        stage.s3.put(bucket, f"{day}T{hour:02}.json")


def run_for(stage, dag_id, day):
    stage.api.unpause(dag_id)
    return stage.api.wait_for_run(stage.api.trigger(dag_id, conf={"data_day": day}))


def pings(stage, channel):
    return sum(bool(message.as_posted().pings()) for message in stage.messages(channel))


def move_pings_two_hours_back(stage, source):
    [(key, text)] = (it for it in stage.api.variables().items() if "-incidents-" in it[0] and source in it[1])
    record = json.loads(text)
    for incident in record["incidents"]:
        for told in incident["told"].values():
            told["pinged_at"] = (datetime.fromisoformat(told["pinged_at"]) - timedelta(hours=2)).isoformat()
    stage.api.request("PATCH", f"variables/{key}", json={"key": key, "value": json.dumps(record)})


def test_thirty_gates_in_ten_dags(stage):
    api, dag_ids = stage.api, [f"team-{number}" for number in range(10)]

    def run_all(day):
        runs = [api.trigger(dag_id, conf={"data_day": day}) for dag_id in dag_ids]
        for dag_id in dag_ids:
            api.unpause(dag_id)
        assert {api.wait_for_run(run)["state"] for run in runs} == {"failed"}
        return runs

    def rerun(run):
        api.clear(run)
        return api.wait_for_run(run)["state"]

    stage.s3.create_bucket("shared")
    deliver(stage, "shared", "2026-03-01")
    servers.s3.fail(DENIED)
    runs = run_all("2026-03-01")
    [denied] = stage.messages("#team")
    assert "Could not check 2026-03-01" in denied.text
    assert "30 tasks in 10 DAGs" in denied.plain()
    times = [(it["start_date"], it["end_date"]) for run in runs for it in [api.task(run, name) for name in "abc"]]
    assert any(max(one[0], other[0]) < min(one[1], other[1]) for one, other in combinations(times, 2))

    servers.s3.fail(None)
    assert rerun(runs[0]) == "success"
    _, works_again = stage.messages("#team")
    assert (works_again.thread_ts, pings(stage, "#team")) == (denied.ts, 1)

    deliver(stage, "shared", "2026-03-02", without=[13, 14])
    runs = run_all("2026-03-02")
    [outage] = stage.messages("#team")[2:]
    assert "2026-03-02: 22 of 24 hours" in outage.text
    assert "30 tasks in 10 DAGs" in outage.plain()
    assert pings(stage, "#team") == 2

    stage.s3.create_bucket("second-feed")
    run_for(stage, "second-feed", "2026-03-02")
    [second_feed] = stage.messages("#team")[3:]
    assert ("s3://second-feed/" in second_feed.plain(), pings(stage, "#team")) == (True, 3)

    move_pings_two_hours_back(stage, "s3://shared/")
    run_for(stage, "team-0", "2026-03-03")
    [next_day] = stage.messages("#team")[4:]
    assert ("2026-03-03: 0 of 24 hours" in next_day.text, pings(stage, "#team")) == (True, 4)

    deliver(stage, "shared", "2026-03-02")
    assert rerun(runs[0]) == "success"
    [all_clear] = stage.messages("#team")[5:]
    assert (all_clear.thread_ts, pings(stage, "#team")) == (outage.ts, 4)


def test_a_backfill_of_three_weeks_pings_once_and_a_live_run_pings_anew(stage):
    stage.s3.create_bucket("backfilled")
    for number in range(21):
        is_bad = number % 3 == 0
        deliver(stage, "backfilled", date(2026, 1, 1) + timedelta(number), without=[5] if is_bad else [])
    stage.airflow.backfill("three-weeks", "2026-01-01T00:00Z", "2026-01-21T00:00Z")
    stage.api.unpause("three-weeks")
    for count in (7, 14, 21):  # each step has a time limit of its own
        stage.api.wait_for(
            f"{count} runs of the backfill",
            lambda count=count: sum(run["end_date"] is not None for run in stage.api.runs("three-weeks")) >= count,
        )
    assert [run["state"] for run in stage.api.runs("three-weeks")].count("failed") == 7
    [message] = stage.messages("#backfilled")
    assert ("Missing data for 7 days" in message.plain(), pings(stage, "#backfilled")) == (True, 1)

    run_for(stage, "beside-the-backfill", "2026-01-01")
    assert len(stage.messages("#backfilled")) == pings(stage, "#backfilled") == 2


def test_a_downstream_dag_gets_the_gates_window_and_statsd_its_figures(stage):
    stage.s3.create_bucket("with-outlet")
    stage.api.unpause("after-outlet")
    assert run_for(stage, "with-outlet", "2026-03-01")["state"] == "success"
    [run] = stage.api.wait_for_runs("after-outlet", 1)
    assert stage.api.xcom(run, "look") == {
        "window": "2026-03-01T00:00:00+00:00/2026-03-02T00:00:00+00:00",
        "business_date": "2026-03-01",
        "complete": [False],
    }
    gauges = dict(line.removesuffix("|g").split(":") for line in servers.metrics if ".with-outlet." in line)
    assert gauges["airflow.business_calendar.missing_partitions.with-outlet.gate"] == "24"
    assert float(gauges["airflow.business_calendar.seconds_late.with-outlet.gate"]) > 23 * 3600


def test_each_complete_day_starts_a_partitioned_run(stage):
    if not AIRFLOW_V_3_3_PLUS:
        pytest.skip("partition keys start in Airflow 3.3")
    stage.s3.create_bucket("with-keys")
    for day, gaps in [("2026-03-01", []), ("2026-03-02", [5]), ("2026-03-03", [])]:
        deliver(stage, "with-keys", day, without=gaps)
    stage.api.unpause("after-keys")
    stage.api.unpause("with-keys")
    stage.api.trigger("with-keys")
    runs = stage.api.wait_for_runs("after-keys", 2)
    assert {run["partition_key"]: stage.api.xcom(run, "look")["window"] for run in runs} == {
        "2026-03-01": "2026-03-01T00:00:00+00:00/2026-03-02T00:00:00+00:00",
        "2026-03-03": "2026-03-03T00:00:00+00:00/2026-03-04T00:00:00+00:00",
    }
