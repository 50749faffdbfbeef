"""What Slack is told by callbacks and through a webhook. ``test_incidents.py`` has a bot as ``notifier=``."""

from importlib.metadata import version

import pytest

from airflow_business_calendar.alerts import read_incidents

pytestmark = pytest.mark.e2e

DAG_FILES = ["alerts.py"]


def deliver(stage, bucket, hours):
    for hour in hours:
        stage.s3.put(bucket, f"2026-03-01T{hour:02}.json")


@pytest.mark.parametrize("name", ["by-task-callback", "by-dag-callback", "webhook"])
def test_an_incident_is_one_alert_and_one_all_clear(stage, name):
    if name == "by-dag-callback" and version("apache-airflow").startswith("3.0."):
        pytest.skip("a DAG's callback can read the gate's report only from Airflow 3.1")
    api = stage.api

    def wait_for_messages(count):
        # A callback runs after the state that causes it is stored.
        api.wait_for(f"message {count} in #{name}", lambda: len(stage.messages(f"#{name}")) >= count)
        return stage.messages(f"#{name}")

    stage.s3.create_bucket(name)
    deliver(stage, name, set(range(24)) - {13, 14})
    api.unpause(name)
    run = api.trigger(name)
    assert api.wait_for_run(run)["state"] == "failed"
    [alert] = wait_for_messages(1)
    for fact in (f"s3://{name}/", "2026-03-01", "22 of 24", "13:00-15:00", f"{stage.airflow.url}/dags/{name}/runs/"):
        assert fact in alert.plain()

    deliver(stage, name, {13, 14})
    api.clear(run)
    assert api.wait_for_run(run)["state"] == "success"
    _, all_clear = wait_for_messages(2)
    assert "complete" in all_clear.plain().lower()
    assert all_clear.thread_ts == (None if name == "webhook" else alert.ts)

    def is_resolved():
        return [it.is_open for it in read_incidents(api.variables()) if f"s3://{name}/" in it.feeds[0].source] == [
            False
        ]

    api.wait_for("the incident to be stored as resolved", is_resolved)


@pytest.mark.parametrize(("name", "cause"), [("no-such-bucket", "bucket"), ("mistyped-connection", "aws_defualt")])
def test_a_check_that_cannot_run_fails_in_spite_of_soft_fail_and_is_no_gap(stage, name, cause):
    stage.api.unpause(name)
    run = stage.api.wait_for_run(stage.api.trigger(name))
    assert stage.api.task_states(run) == {"gate": "failed"}
    assert cause in stage.api.xcom(run, "gate", "completeness")["error"].lower()
    [message] = stage.messages(f"#{name}")
    assert "could not check" in message.plain().lower()
    assert "of 24" not in message.plain()
