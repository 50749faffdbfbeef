"""Airflow's real API server alone, on a database with DAGs and reports, under a pinned clock."""

import json
import os
import sqlite3
import sys
import uuid
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from time import monotonic, sleep

import httpx

from airflow_business_calendar import CompletenessReport, Window
from demo.processes import Processes, free_port
from tests.feeds.support import hourly_partitions

NOW = datetime(2099, 11, 5, 12, tzinfo=UTC)
"""Eight weeks before the data of Japan's calendar ends."""
HOUR = timedelta(hours=1)

_LOCAL_SETTINGS = f"""
import os

import time_machine
from sqlalchemy import event
from sqlalchemy.engine import Engine

time_machine.travel({NOW.timestamp()}).start()

@event.listens_for(Engine, "before_cursor_execute")
def count_query(*_):
    with open(os.environ["QUERY_TALLY"], "a") as tally:
        tally.write(".")
"""


class Server:
    def __init__(self, home, dag_code, env=()):
        self._home, self._port = home, free_port()
        self.url = f"http://127.0.0.1:{self._port}"
        for folder in ("dags", "config", "logs"):
            (home / folder).mkdir()
        (home / "dags" / "dags.py").write_text(dag_code)
        (home / "config" / "airflow_local_settings.py").write_text(_LOCAL_SETTINGS)
        (home / "passwords.json").write_text('{"viewer": "dummy"}')
        self._processes = Processes(home / "logs")
        self._env = {
            **os.environ,
            "AIRFLOW_HOME": str(home),
            "AIRFLOW__API__BASE_URL": self.url,
            "AIRFLOW__API_AUTH__JWT_SECRET": "dummy" * 13,
            "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "300",
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": "viewer:viewer",
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(home / "passwords.json"),
            "QUERY_TALLY": str(home / "queries"),
            **dict(env),
        }
        self.airflow("db", "migrate")
        self.airflow("dags", "reserialize")

    def airflow(self, *arguments):
        self._processes.run(arguments[0], [sys.executable, "-m", "airflow", *arguments], env=self._env)

    def python(self, code):
        self._processes.run("python", [sys.executable, "-c", code], env=self._env)

    @contextmanager
    def running(self):
        command = ["api-server", "--apps", "core", "--host", "127.0.0.1", "--port", str(self._port), "--workers", "1"]
        self._processes.start("api-server", [sys.executable, "-m", "airflow", *command], env=self._env)
        try:
            give_up = monotonic() + 300
            while not self._is_up():
                self._processes.check()
                assert monotonic() < give_up, self._processes.log("api-server")
                sleep(0.25)
            yield self
        finally:
            self._processes.stop()

    def token(self, user="viewer"):
        answer = self.request("POST", "/auth/token", json={"username": user, "password": "dummy"})
        return answer.raise_for_status().json()["access_token"]

    def request(self, method, path, **options):
        return httpx.request(method, self.url + path, timeout=300, trust_env=False, **options)

    def page(self, path, token):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return self.request("GET", f"/business-calendar/{path}", headers=headers)

    def queries_for(self, path, token):
        tally = self._home / "queries"
        before = tally.stat().st_size
        self.page(path, token).raise_for_status()
        return tally.stat().st_size - before

    @contextmanager
    def database(self):
        with closing(sqlite3.connect(self._home / "airflow.db", timeout=120)) as database, database:
            yield database

    def store(self, reports):
        """Each of `reports` is a DAG's id, its gate's state, the time, the XCom's text and perhaps its key."""
        with self.database() as database:
            for dag_id, state, at, text, *key in reports:
                run_id, stamp = f"manual__{at.isoformat()}", f"{at:%Y-%m-%d %H:%M:%S.%f}"
                run = {"dag_id": dag_id, "run_id": run_id}
                times = {"run_after": stamp, "start_date": stamp}
                number = _insert(
                    database,
                    "dag_run",
                    **run,
                    **times,
                    run_type="manual",
                    state="failed" if state == "failed" else "success",
                )
                task = {**run, "task_id": "wait", "map_index": -1}
                version = database.execute("SELECT id FROM dag_version WHERE dag_id = ?", [dag_id]).fetchone()[0]
                slots = {"pool": "default_pool", "pool_slots": 1, "try_number": 1, "dag_version_id": version}
                _insert(database, "task_instance", **task, **slots, id=uuid.uuid4().hex, state=state)
                key = key[0] if key else "completeness"
                _insert(database, "xcom", **task, dag_run_id=number, key=key, value=text, timestamp=stamp)

    def _is_up(self):
        try:
            return bool(self.request("GET", "/api/v2/version"))
        except httpx.TransportError:
            return False


def _insert(database, table, **row):
    columns = ", ".join(f'"{name}"' for name in row)
    return database.execute(
        f"INSERT INTO {table} ({columns}) VALUES ({', '.join('?' * len(row))})", [*row.values()]
    ).lastrowid


def hourly_report(feed, days_ago, missing=(), pending=(), checked_at=None, **fields):
    """The JSON of a day's report, which is made three hours after the day unless `checked_at` says otherwise."""
    day = NOW.date() - timedelta(days=days_ago)
    window = Window.of_days(day, day)
    hours = [window.start + number * HOUR for number in range(24)]
    defaults = {"source": f"s3://exports/{feed}/%Y/%m/%d/%H/", "feed": feed, "feed_id": f"id-{feed}"}
    due_after = fields.pop("due_after", HOUR)
    return CompletenessReport(
        window=window,
        checked_at=checked_at or window.end + 3 * HOUR,
        deadline=window.end + due_after,
        due_after=due_after,
        partitions=hourly_partitions(hours, missing, pending, due_after),
        **(defaults | fields),
    ).to_json()


def stored(dag_id, state, report, *key):
    return dag_id, state, datetime.fromisoformat(report["checked_at"]), json.dumps(report), *key
