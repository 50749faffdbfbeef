"""Airflow's real API server alone, on a database with DAGs and reports, under a pinned clock."""

import os
import sys
import uuid
from contextlib import contextmanager
from time import monotonic, sleep

import httpx
import sqlalchemy

from airflow_business_calendar.version_compat import AIRFLOW_V_3_4_PLUS
from demo.processes import Processes, free_port
from tests.ui.reports import NOW

XCOM = "xcom_v2" if AIRFLOW_V_3_4_PLUS else "xcom"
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
    def __init__(self, home, dag_code, env=(), postgres=None):
        self._home, self._port = home, free_port()
        self.url = f"http://127.0.0.1:{self._port}"
        for folder in ("dags", "config", "logs"):
            (home / folder).mkdir()
        (home / "dags" / "dags.py").write_text(dag_code)
        (home / "config" / "airflow_local_settings.py").write_text(_LOCAL_SETTINGS)
        (home / "passwords.json").write_text('{"viewer": "dummy", "admin": "dummy"}')
        url = f"postgresql+psycopg2://{postgres.address}" if postgres else f"sqlite:///{home}/airflow.db"
        self._engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
        self._processes = Processes(home / "logs")
        self._env = {
            **os.environ,
            "AIRFLOW_HOME": str(home),
            "AIRFLOW__API__BASE_URL": self.url,
            "AIRFLOW__API_AUTH__JWT_SECRET": "dummy" * 13,
            "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "300",
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": "viewer:viewer,admin:admin",
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(home / "passwords.json"),
            "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": url,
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
        # The server speaks plain HTTP, and loading the certificates takes longer than most requests.
        return httpx.request(method, self.url + path, timeout=300, trust_env=False, verify=False, **options)

    def page(self, path, token, zone="UTC"):
        headers = {"Cookie": f"business_calendar_zone={zone}"} | ({"Authorization": f"Bearer {token}"} if token else {})
        return self.request("GET", f"/business-calendar/{path}", headers=headers)

    def mute(self, key, token, **fields):
        headers = {"Authorization": f"Bearer {token}", "X-Requested-With": "business-calendar"}
        return self.request("POST", f"/business-calendar/mutes/{key}", headers=headers, json=fields)

    def queries_for(self, path, token):
        tally = self._home / "queries"
        before = tally.stat().st_size
        self.page(path, token).raise_for_status()
        return tally.stat().st_size - before

    def sql(self, statement, **values):
        with self._engine.begin() as database:
            result = database.execute(sqlalchemy.text(statement), values)
            return result.all() if result.returns_rows else None

    def store(self, tasks):
        """Each of `tasks` is a `GateTask`, and gets a run of its own. One that waits has no outcome yet."""
        versions = dict(self.sql("SELECT dag_id, id FROM dag_version"))
        [(last_run,)] = self.sql("SELECT coalesce(max(id), 0) FROM dag_run")
        tables = {"dag_run": [], "task_instance": [], XCOM: []}
        for number, task in enumerate(tasks, last_run + 1):
            run, stamp = {"dag_id": task.dag_id, "run_id": task.run_id}, f"{task.updated_at:%Y-%m-%d %H:%M:%S.%f}"
            state = task.state if task.state in ("success", "failed") else "running"
            details = {"run_type": "manual", "state": state, "conf": '{"region": "a"}' if task.has_conf else "{}"}
            tables["dag_run"].append(run | details | {"id": number, "run_after": stamp, "start_date": stamp})
            where = run | {"task_id": task.task_id, "map_index": task.map_index}
            slots = {"pool": "default_pool", "pool_slots": 1, "try_number": 1, "dag_version_id": versions[task.dag_id]}
            details = {"id": uuid.uuid4().hex, "state": task.state, "updated_at": stamp}
            instance = where | slots | details
            owner = where | {"dag_run_id": number}
            if AIRFLOW_V_3_4_PLUS:
                instance["region_index"] = instance.pop("map_index")
                owner = {"task_instance_id": instance["id"]}
            tables["task_instance"].append(instance)
            key = {"deferred": "completeness_so_far"}.get(task.state, "completeness")
            values = {key: task.report}
            values["return_value"] = "{}" if task.has_returned else None
            for key, value in values.items():
                if value:
                    own_id = {"id": uuid.uuid4().hex} if AIRFLOW_V_3_4_PLUS else {}
                    tables[XCOM].append(owner | own_id | {"key": key, "value": value, "timestamp": stamp})
        with self._engine.begin() as database:
            for name, rows in filter(lambda item: item[1], tables.items()):
                table = sqlalchemy.table(name, *map(sqlalchemy.column, rows[0]))
                database.execute(table.insert(), rows)

    def remove(self, tasks):
        of_run = "dag_id = :dag_id AND run_id = :run_id"
        of_xcom = f"task_instance_id IN (SELECT id FROM task_instance WHERE {of_run})" if AIRFLOW_V_3_4_PLUS else of_run
        for table, condition in ((XCOM, of_xcom), ("task_instance", of_run), ("dag_run", of_run)):
            for task in tasks:
                self.sql(f"DELETE FROM {table} WHERE {condition}", dag_id=task.dag_id, run_id=task.run_id)

    def _is_up(self):
        try:
            return bool(self.request("GET", "/api/v2/version"))
        except httpx.TransportError:
            return False
