"""Reminders, escalation and owed runs, by the real clock."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

pytestmark = pytest.mark.e2e

DAG_FILES = ["owed.py"]
MINUTE, DAY = timedelta(minutes=1), timedelta(days=1)


def this_minute():
    return datetime.now(UTC).replace(second=0, microsecond=0)


def window_from(start):
    return f"{start.isoformat()}/{(start + MINUTE).isoformat()}"


def pause_since(stage, dag_id, next_run):
    """The scheduler chose a paused DAG's next run before the pause. It makes that one late, and then the latest."""
    columns = [
        "next_dagrun",
        *(f"next_dagrun_{it}" for it in ("data_interval_start", "data_interval_end", "create_after")),
    ]
    changes = ", ".join(f"{column} = :time" for column in columns)
    with closing(sqlite3.connect(stage.airflow.home / "airflow.db", timeout=120)) as database, database:
        database.execute(f"UPDATE dag SET {changes} WHERE dag_id = :id", {"time": f"{next_run:%F %T.%f}", "id": dag_id})


def test_a_gap_is_reminded_of_and_escalated_and_its_all_clear_names_the_owed_run(stage):
    api, start = stage.api, this_minute() - MINUTE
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


@pytest.mark.parametrize("name", ["paused-cron", "paused-timedelta"])
def test_what_a_pause_left_out_is_told_and_loaded_once(stage, name):
    api, now = stage.api, datetime.now(UTC)
    stage.s3.create_bucket(name)
    for days in range(6):
        stage.s3.put(name, f"{now - days * DAY:%F}.csv")
    first = (now - 3 * DAY).replace(hour=0, minute=0, second=0, microsecond=0)
    pause_since(stage, name, first)
    api.unpause(name)
    _, latest = api.wait_for_runs(name, 2)
    today = datetime.fromisoformat(latest["run_after"]).date()
    missed = [str(first.date() + number * DAY) for number in range((today - first.date()).days - 1)]

    [notice] = stage.messages(f"#{name}")
    assert f"{name} / gate, never ran for {missed[0]} to {missed[-1]}. Recovery will load it" in notice.plain()

    api.unpause(f"{name}_recovery")
    for _ in range(2):
        assert api.wait_for_run(api.trigger(f"{name}_recovery"))["state"] == "success"
    recoveries = [run for run in api.wait_for_runs(name, 2) if run["dag_run_id"].startswith("recovery__")]
    assert sorted(api.xcom(run, "load") for run in recoveries) == [[day] for day in missed]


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
