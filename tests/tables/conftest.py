"""An empty table ``orders`` in each real database, behind the connection ``warehouse``."""

import json
import sqlite3
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime

import pytest

from airflow_business_calendar.hooks import store


@dataclass
class Warehouse:
    kind: str
    sql: Callable[[str], object]

    def create(self, column_type="TIMESTAMP", times=()):
        self.sql(f"CREATE TABLE orders (at_time {column_type}, region TEXT DEFAULT 'us', shard INTEGER DEFAULT 0)")
        self.insert(times)

    def insert(self, times):
        if rows := ", ".join(f"({time!r})" for time in times):
            self.sql(f"INSERT INTO orders (at_time) VALUES {rows}")


@pytest.fixture
def connect(monkeypatch):
    def connect(**fields):
        monkeypatch.setenv("AIRFLOW_CONN_WAREHOUSE", json.dumps(fields))

    return connect


@pytest.fixture(scope="session")
def _one_database(_postgres_server):
    return _postgres_server.another()


@pytest.fixture
def postgres(_one_database):
    """Emptied, as a new database for each test would take a second to make and delete."""
    _one_database.sql("SET client_min_messages = warning; DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    return _one_database


@pytest.fixture
def in_postgres(postgres, connect):
    # The session's own zone must change no answer.
    postgres.sql(f"ALTER DATABASE {postgres.name} SET timezone = 'Asia/Kathmandu'")
    connect(conn_type="postgres", host="127.0.0.1", port=postgres.port, login="airflow", schema=postgres.name)
    return Warehouse("postgres", postgres.sql)


@pytest.fixture
def in_sqlite(tmp_path, connect):
    def sql(text):
        with closing(sqlite3.connect(tmp_path / "shop.db")) as session:
            session.executescript(text)

    connect(conn_type="sqlite", host=str(tmp_path / "shop.db"))
    return Warehouse("sqlite", sql)


@pytest.fixture
def in_duckdb(tmp_path, connect):
    pytest.importorskip("airflow.providers.duckdb", reason="the oldest Airflow's constraints leave this provider out")
    import duckdb

    def sql(text):
        with duckdb.connect(tmp_path / "shop.duckdb") as session:
            session.execute(text)

    connect(conn_type="duckdb", host=str(tmp_path / "shop.duckdb"))
    return Warehouse("duckdb", sql)


@pytest.fixture(params=["postgres", "sqlite", "duckdb"])
def warehouse(request):
    return request.getfixturevalue(f"in_{request.param}")


@pytest.fixture
def queries(monkeypatch):
    """When each query was sent, and what it asked."""
    sent, count_rows = [], store.count_rows

    def spy(connection, question, options):
        sent.append((datetime.now(UTC), question))
        return count_rows(connection, question, options)

    monkeypatch.setattr(store, "count_rows", spy)
    return sent
