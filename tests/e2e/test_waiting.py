"""Sensors that really wait, in each mode, and the branch operator."""

from datetime import UTC, datetime, timedelta

import pytest

pytestmark = pytest.mark.e2e

DAG_FILES = ["waiting.py"]

HOUR = timedelta(hours=1)
WAITING_STATE = {"poke": "running", "reschedule": "up_for_reschedule", "deferred": "deferred"}
TIME_TO_START = timedelta(seconds=75)
"""Ample time for a task that is first in line to begin its wait."""


def start_gate(stage, dag_id, window_end):
    """Start a gate on two hours, of which only the first has come."""
    bucket, start = dag_id.replace("_", "-"), window_end - 2 * HOUR
    stage.s3.create_bucket(bucket)
    stage.s3.put(bucket, key_of(start))
    stage.api.unpause(dag_id)
    return stage.api.trigger(dag_id, conf={"start": start.isoformat(), "end": window_end.isoformat()})


def key_of(hour):
    return f"{hour:%Y-%m-%dT%H}.json"


def this_hour():
    return datetime.now(UTC).replace(minute=0, second=0, microsecond=0)


def end_of(stage, run, task_id):
    return datetime.fromisoformat(stage.api.task(run, task_id)["end_date"])


@pytest.mark.parametrize("mode", WAITING_STATE)
def test_the_working_day_sensor_waits_until_its_time(stage, mode):
    api, dag_id = stage.api, f"working_day_{mode}"
    opens_at = (datetime.now(UTC) + TIME_TO_START + timedelta(minutes=1)).replace(second=0, microsecond=0)
    api.set_variable(f"opens_at_{mode}", f"{opens_at:%H:%M}")
    api.unpause(dag_id)
    run = api.trigger(dag_id, conf={"day": str(opens_at.date())})

    assert api.wait_for_task(run, "wait", WAITING_STATE[mode]) == WAITING_STATE[mode]
    assert api.wait_for_run(run)["state"] == "success"
    assert end_of(stage, run, "wait") >= opens_at
    assert api.xcom(run, "wait") == str(opens_at.date())


@pytest.mark.parametrize("mode", WAITING_STATE)
def test_the_gate_waits_for_a_pending_hour(stage, mode):
    api, end = stage.api, this_hour()
    run = start_gate(stage, f"gate_{mode}", end)
    assert api.wait_for_task(run, "gate", WAITING_STATE[mode]) == WAITING_STATE[mode]
    api.wait_for("the first check", lambda: "1 of 2 hours" in api.log(run, "gate"))

    stage.s3.put(f"gate-{mode}", key_of(end - HOUR))
    assert api.wait_for_run(run)["state"] == "success"
    report = api.xcom(run, "gate", "completeness")
    assert report["complete"]
    assert report["present"] == [(end - 2 * HOUR).isoformat(), (end - HOUR).isoformat()]
    assert report["deadline"] == (end + 3 * HOUR).isoformat()


def test_killing_the_triggerer_neither_moves_the_deadline_nor_repeats_the_alert(stage):
    # The buffer is over an hour, so a wait that began anew would not end while this test runs.
    api, end = stage.api, this_hour() - HOUR
    deadline = datetime.now(UTC).replace(microsecond=0) + TIME_TO_START + timedelta(seconds=30)
    api.set_variable("crash_buffer_seconds", str(int((deadline - end).total_seconds())))
    run = start_gate(stage, "triggerer_crash", end)

    def triggerer():
        return (api.task(run, "gate")["trigger"] or {}).get("triggerer_id")

    assert api.wait_for_task(run, "gate", "deferred") == "deferred"
    first_triggerer = api.wait_for("a triggerer to take the wait", triggerer)
    stage.airflow.crash_triggerer()
    api.wait_for("the wait to leave the dead triggerer", lambda: triggerer() != first_triggerer)

    assert api.wait_for_run(run)["state"] == "failed"
    report = api.xcom(run, "gate", "completeness")
    assert (report["deadline"], report["missing"]) == (deadline.isoformat(), [(end - HOUR).isoformat()])
    assert end_of(stage, run, "gate") >= deadline
    [alert] = stage.messages("#triggerer-crash")
    assert "1 of 2" in alert.plain()


def test_a_gate_that_keeps_waiting_edits_its_alert_as_hours_arrive(stage):
    api, end = stage.api, this_hour()
    stage.s3.create_bucket("keep-waiting")
    api.unpause("keep_waiting")
    run = api.trigger("keep_waiting", conf={"start": (end - 2 * HOUR).isoformat(), "end": end.isoformat()})
    [alert] = api.wait_for("the alert", lambda: stage.messages("#keep-waiting"))
    assert "0 of 2" in alert.plain()

    stage.s3.put("keep-waiting", key_of(end - 2 * HOUR))
    api.wait_for("the edit", lambda: "1 of 2" in stage.messages("#keep-waiting")[0].plain())
    stage.s3.put("keep-waiting", key_of(end - HOUR))
    assert api.wait_for_run(run)["state"] == "success"
    assert api.xcom(run, "gate", "completeness")["complete"]
    _, all_clear = stage.messages("#keep-waiting")
    assert all_clear.thread_ts == alert.ts


def test_soft_fail_does_not_hide_a_bucket_that_vanishes_during_a_deferred_wait(stage):
    end = this_hour()
    run = start_gate(stage, "bucket_vanishes", end)
    assert stage.api.wait_for_task(run, "gate", "deferred") == "deferred"
    stage.s3.client.delete_object(Bucket="bucket-vanishes", Key=key_of(end - 2 * HOUR))
    stage.s3.client.delete_bucket(Bucket="bucket-vanishes")

    assert stage.api.task_states(stage.api.wait_for_run(run)) == {"gate": "failed"}
    [message] = stage.messages("#bucket-vanishes")
    assert "could not check" in message.plain().lower()


def test_the_branch_follows_the_business_date_and_not_ds(stage):
    stage.api.unpause("branch")
    equinox, thursday = map(stage.api.task_states, stage.api.wait_for_runs("branch", 2))
    assert equinox == {"is_open": "success", "open": "skipped", "closed": "success"}
    assert thursday == {"is_open": "success", "open": "success", "closed": "skipped"}
