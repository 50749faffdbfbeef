"""BusinessDeadline in Airflow's DeadlineAlert. April 2026 closes on the 30th, and Japan is closed from 2 to 6 May."""

import sqlite3
from contextlib import closing
from datetime import datetime, timedelta

import pytest

from airflow_business_calendar.version_compat import AIRFLOW_V_3_2_PLUS

pytestmark = [pytest.mark.e2e, pytest.mark.skipif(not AIRFLOW_V_3_2_PLUS, reason="needs Airflow 3.2")]

DAG_FILES = ["deadlines.py"] if AIRFLOW_V_3_2_PLUS else []
SECOND_WORKING_DAY_AT_NINE = datetime(2026, 5, 7, 0, 0)  # in UTC, as the database holds it


def deadlines(stage, dag_id):
    """Each of the DAG's deadlines: its time, whether it was missed, and what its callback returned."""
    query = """
        SELECT deadline_time, missed, callback.output FROM deadline
        JOIN dag_run ON dag_run.id = dagrun_id JOIN callback ON callback.id = callback_id WHERE dag_run.dag_id = ?
    """
    with closing(sqlite3.connect(stage.airflow.home / "airflow.db", timeout=120)) as database:
        rows = database.execute(query, [dag_id]).fetchall()
    return [(datetime.fromisoformat(time), bool(missed), output) for time, missed, output in rows]


def test_a_close_that_has_not_finished_in_time_alerts(stage):
    stage.api.unpause("close_late")
    stage.api.wait_for("the alert", lambda: any(output for *_, output in deadlines(stage, "close_late")))
    assert deadlines(stage, "close_late") == [(SECOND_WORKING_DAY_AT_NINE, True, "alerted")]


def test_one_that_finishes_in_time_does_not(stage):
    stage.api.unpause("close_on_time")
    pending = stage.api.wait_for("the deadline", lambda: deadlines(stage, "close_on_time"))
    assert pending == [(SECOND_WORKING_DAY_AT_NINE + timedelta(days=36_500), False, None)]

    stage.api.set_variable("books_closed", "yes")
    [run] = stage.api.wait_for_runs("close_on_time", 1)
    assert run["state"] == "success"
    assert deadlines(stage, "close_on_time") == []


def test_a_backfill_has_no_deadline(stage):
    stage.airflow.backfill("close_backfilled", "2026-04-20T00:00:00Z", "2026-05-10T00:00:00Z")
    stage.api.unpause("close_backfilled")
    [run] = stage.api.wait_for_runs("close_backfilled", 1)
    assert run["run_type"] == "backfill"
    assert deadlines(stage, "close_backfilled") == []
