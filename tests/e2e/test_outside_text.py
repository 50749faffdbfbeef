"""No secret, no silence and no lost load, in what a real Airflow stores and sends."""

import os
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

pytestmark = pytest.mark.e2e

PASSWORD = "dummy-pa55word-of-leaky"

DAG_FILES = ["outside_text.py"]
ENV = {"AIRFLOW_CONN_LEAKY": f"sftp://etl:{PASSWORD}@127.0.0.1"}


def run_of(api, dag_id, **conf):
    api.unpause(dag_id)
    return api.wait_for_run(api.trigger(dag_id, conf=conf))


def test_a_password_that_a_template_brings_in_reaches_neither_the_database_nor_slack(stage):
    run = run_of(stage.api, "leaky_gates")
    assert set(stage.api.task_states(run).values()) == {"failed"}
    messages = stage.messages("#leaks")
    assert messages
    assert all("holds a password" in message.plain() for message in messages)
    assert PASSWORD not in repr(stage.slack.messages)

    with closing(sqlite3.connect(stage.airflow.home / "airflow.db", timeout=120)) as database:
        tables = [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        contents = {name: repr(database.execute(f'SELECT * FROM "{name}"').fetchall()) for name in tables}
    assert sum(rows.count("holds a password") for name, rows in contents.items() if name.startswith("xcom")) == 3
    assert [name for name, rows in contents.items() if PASSWORD in rows] == []
    assert PASSWORD not in repr(stage.api.variables())  # They are stored encrypted.
    logs = (stage.airflow.home / "logs" / "dag_id=leaky_gates").rglob("*.log")
    assert {PASSWORD in log.read_text() for log in logs} == {False}


def test_a_name_in_latin_1_beside_a_gap_stops_neither_the_alert_nor_the_report(stage):
    with TemporaryDirectory() as folder:
        Path(folder, os.fsdecode(b"relev\xe9.csv")).write_text("1")
        run = run_of(stage.api, "latin_1", folder=folder)
    assert (run["state"], len(stage.messages("#latin-1"))) == ("failed", 1)
    assert stage.api.xcom(run, "wait", "completeness")["missing"] == ["2026-03-01T00:00:00+00:00"]


def test_a_load_has_the_day_of_its_mapped_gate_though_its_other_gate_expects_nothing(stage):
    stage.s3.create_bucket("several-gates")
    stage.s3.put("several-gates", "20260307.csv", last_modified=datetime(2026, 3, 8, tzinfo=UTC))
    assert stage.api.xcom(run_of(stage.api, "several_gates"), "loaded") == [["sales 2026-03-07"]]
