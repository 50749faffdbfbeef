"""A table in a real PostgreSQL, which a real triggerer polls."""

from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pytest

from airflow_business_calendar.version_compat import AIRFLOW_V_3_1_PLUS
from demo.postgres_server import postgres_server

pytestmark = pytest.mark.e2e

DAG_FILES = ["tables.py"]
databases = []


@contextmanager
def stand_ins():
    with postgres_server() as database:
        databases.append(database)
        yield {"AIRFLOW_CONN_PAYMENTS_DATABASE": f"postgres://{database.address}"}


def test_a_deferred_gate_waits_for_a_tables_last_hour(stage):
    api, database, day = stage.api, databases[-1], datetime.now(UTC).date() - timedelta(days=1)
    database.sql(f"""
        CREATE SCHEMA shop;
        CREATE TABLE shop.payments AS SELECT TIMESTAMPTZ '{day} 00:30Z' + n * INTERVAL '1 hour' AS paid_at, 'ok' AS note
        FROM generate_series(0, 22) AS n
    """)
    api.unpause("deferred_table")
    run = api.trigger("deferred_table", conf={"data_day": str(day)})
    assert api.wait_for_task(run, "gate", "deferred") == "deferred"
    api.wait_for("a poll in the triggerer", lambda: "23 of 24 hours present" in api.log(run, "gate") or None)

    database.sql(f"INSERT INTO shop.payments VALUES ('{day} 23:30Z', 'ok')")
    assert api.wait_for_run(run)["state"] == "success"
    assert api.xcom(run, "gate", "completeness")["summary"] == f"24 of 24 hours present for {day} in table_payments"
    if AIRFLOW_V_3_1_PLUS:
        page = api.page("feeds")
        assert ("table_payments" in page, "shop.payments" in page) == (True, True)
