"""A table's check against the plain GROUP BY that answers it, on PostgreSQL."""

import os
import time
from unittest import mock

from airflow.providers.postgres.hooks.postgres import PostgresHook

from airflow_business_calendar import Feed, Table
from demo.postgres_server import postgres_server
from tests.benchmarks.measure import Row, best_seconds

GROUP_BY = """
    SELECT DATE_TRUNC('hour', created_at), COUNT(*) FROM orders
    WHERE created_at >= '2026-03-09' AND created_at < '2026-03-10' GROUP BY 1
"""


def table(rows=1_000_000):
    with postgres_server() as database:
        database.sql(f"""
            CREATE TABLE orders AS SELECT TIMESTAMP '2026-03-09' + INTERVAL '1 day' * n / {rows} AS created_at
            FROM generate_series(0, {rows - 1}) AS n;
            VACUUM ANALYZE orders
        """)
        feed = Feed("orders", Table("orders", "created_at"), conn_id="warehouse", min_rows=rows // 25)

        def check():
            assert feed.check(day="2026-03-09").complete

        def group_by():
            assert len(PostgresHook("warehouse").get_records(GROUP_BY)) == 24

        with mock.patch.dict(os.environ, AIRFLOW_CONN_WAREHOUSE=f"postgres://{database.address}"):
            ours, plain = best_seconds(check, group_by, clock=time.perf_counter)
    yield Row(f"a table's day of {rows:,} rows, on PostgreSQL", ours * 1e3, plain * 1e3, "ms", 1.5, "against GROUP BY")


BENCHMARKS = [table]
