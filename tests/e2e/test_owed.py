"""Reminders, escalation and owed runs, by the real clock. So these feeds deliver each minute."""

from datetime import UTC, datetime, timedelta

import pytest

pytestmark = pytest.mark.e2e

DAG_FILES = ["owed.py"]
MINUTE = timedelta(minutes=1)


def this_minute():
    return datetime.now(UTC).replace(second=0, microsecond=0)


def window_from(start):
    return f"{start.isoformat()}/{(start + MINUTE).isoformat()}"


def pause(api, dag_id):
    api.request("PATCH", f"dags/{dag_id}", json={"is_paused": True})


def test_a_gap_is_reminded_of_and_escalated_and_its_all_clear_names_the_owed_run(stage):
    api, start = stage.api, this_minute()
    stage.s3.create_bucket("owed")
    runs = {}
    for dag_id in ("owed-patient", "owed-strict"):
        api.unpause(dag_id)
        runs[dag_id] = api.trigger(dag_id, conf={"data_window": window_from(start)})
    assert api.wait_for_run(runs["owed-strict"])["state"] == "failed"

    alert, reminder, *_ = api.wait_for("a reminder", lambda: stage.messages("#owed")[1:] and stage.messages("#owed"))
    assert (reminder.thread_ts, reminder.pings(), reminder.text[:22]) == (alert.ts, {"!here"}, "Reminder: Missing data")
    [escalation] = api.wait_for("the escalation", lambda: stage.messages("#owed-escalated"))
    assert "Overdue: under a minute" not in escalation.as_posted().plain()

    stage.s3.put("owed", f"{start:%Y%m%d%H%M}.csv")
    assert api.wait_for_run(runs["owed-patient"])["state"] == "success"
    all_clear = stage.messages("#owed")[-1]
    assert (all_clear.thread_ts, all_clear.text[:12]) == (alert.ts, "Now complete")
    assert "Owed: 1 run in 1 DAG\n• owed-strict / gate, held back for" in all_clear.plain()
    assert stage.messages("#owed-escalated")[-1].thread_ts == escalation.ts


def test_what_a_pause_left_out_is_told_and_loaded_once(stage):
    api, name, now = stage.api, "owed-paused", this_minute()
    stage.s3.create_bucket(name)
    for minute in (now + number * MINUTE for number in range(-5, 40)):
        stage.s3.put(name, f"{minute:%Y%m%d%H%M}.csv")

    def scheduled():
        return sorted(datetime.fromisoformat(run["run_after"]) for run in api.runs(name) if run["logical_date"])

    api.unpause(name)
    api.wait_for_runs(name, 1)
    pause(api, name)
    before = scheduled()[-1]
    # The scheduler has already chosen the next run, and makes that one late. It leaves out the one after it.
    for minutes in (1, 2, 3):
        api.wait_for(
            f"minute {minutes} of the pause", lambda minutes=minutes: this_minute() >= before + minutes * MINUTE
        )
    api.unpause(name)
    notice, *_ = api.wait_for("the notice", lambda: stage.messages(f"#{name}"))
    assert "owed-paused / gate, never ran for" in notice.plain()
    assert "Recovery will load it" in notice.plain()

    made = scheduled()
    api.unpause(f"{name}_recovery")
    for _ in range(2):
        assert api.wait_for_run(api.trigger(f"{name}_recovery"))["state"] == "success"
    recoveries = [api.wait_for_run(run) for run in api.runs(name) if run["dag_run_id"].startswith("recovery__")]
    pause(api, name)
    loaded = sorted(api.xcom(run, "load") for run in recoveries)
    planned = [made[0] + number * MINUTE for number in range((made[-1] - made[0]) // MINUTE)]
    missed = [window_from(run_at - MINUTE) for run_at in planned if run_at not in made]
    assert missed
    assert [window for window in loaded if window < window_from(made[-1] - MINUTE)] == missed


def test_of_two_gates_with_a_load_each_only_the_recovered_side_loads(stage):
    api, name, day = stage.api, "owed-sides", str((datetime.now(UTC) - timedelta(3)).date())
    stage.s3.create_bucket(name)
    stage.s3.put(name, f"right/{day}.csv")
    for dag_id in (name, f"{name}_recovery"):
        api.unpause(dag_id)
    first = api.wait_for_run(api.trigger(name, conf={"data_day": day, "reason": "audit"}))
    assert (api.task_states(first)["left"], api.task_states(first)["load_right"]) == ("failed", "success")

    stage.s3.put(name, f"left/{day}.csv")
    assert api.wait_for_run(api.trigger(f"{name}_recovery"))["state"] == "success"
    [recovery] = (run for run in api.wait_for_runs(name, 2) if run["dag_run_id"] == f"recovery__{day}")
    assert api.task_states(recovery) == {
        "left": "success",
        "load_left": "success",
        "right": "skipped",
        "load_right": "skipped",
    }
    assert recovery["conf"]["reason"] == "audit"
