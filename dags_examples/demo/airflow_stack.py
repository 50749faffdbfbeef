"""A real, throwaway Airflow on loopback."""

from __future__ import annotations

import os
import secrets
import shutil
import sqlite3
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Self

from demo.airflow_api import AirflowApi
from demo.processes import Processes, free_port, interrupt_on_stop_signals, machine_lock

AIRFLOW = (sys.executable, "-m", "airflow")

_SETTINGS = {
    "AIRFLOW__API__ENABLE_XCOM_DESERIALIZE_SUPPORT": "True",  # else Airflow 3.0 serves XCom as text
    "AIRFLOW__API__HOST": "127.0.0.1",
    "AIRFLOW__API__WORKERS": "1",
    "AIRFLOW__API_AUTH__JWT_ISSUER": "airflow",  # Airflow 3.0 leaves it None, which PyJWT refuses
    "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
    "AIRFLOW__CORE__PARALLELISM": "3",
    "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS": "True",
    "AIRFLOW__CORE__HOSTNAME_CALLABLE": "loopback.address",  # the default asks DNS, and logs are fetched from that name
    "AIRFLOW__DAG_PROCESSOR__PARSING_PROCESSES": "1",
    "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "3600",  # the files never change
    "AIRFLOW__LOGGING__COLORED_CONSOLE_LOG": "False",
    "AIRFLOW__TRIGGERER__TRIGGERER_HEALTH_CHECK_THRESHOLD": "12",  # how soon a lost triggerer's work is taken over
    # A busy laptop must not look like a broken DAG or a dead server.
    "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "300",
    "AIRFLOW__DAG_PROCESSOR__DAG_FILE_PROCESSOR_TIMEOUT": "300",
    "AIRFLOW__WORKERS__EXECUTION_API_TIMEOUT": "60",
    "AWS_ACCESS_KEY_ID": "dummy",
    "AWS_SECRET_ACCESS_KEY": "dummy",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "AWS_ENDPOINT_URL": "http://127.0.0.1:9",  # a client that lost its endpoint fails here rather than reach AWS
    "DO_NOT_TRACK": "1",  # dag-factory, which the tests install, would report each DAG run to its makers
    "PYTHONUNBUFFERED": "1",
    "no_proxy": "*",
}


class AirflowStack:
    """An API server, scheduler, DAG processor and triggerer on SQLite, in a temporary folder.

    Entering returns once every DAG file is parsed; all DAGs start paused. Leaving, also by Ctrl-C or SIGTERM, ends
    every process and removes the folder. ``airflow standalone`` would not do: it listens on all interfaces.

    :param dag_files: the files to copy into the DAGs folder
    :param connections: connection ids with their JSON text
    :param local_settings: a file to serve as ``airflow_local_settings.py``
    :param env: further environment variables for every component
    :param keep_logs_in: a folder to replace with the components' and tasks' logs at the end
    """

    home: Path
    url: str
    api: AirflowApi

    def __init__(
        self,
        dag_files: Iterable[Path],
        *,
        connections: Mapping[str, str] | None = None,
        local_settings: Path | None = None,
        env: Mapping[str, str] | None = None,
        keep_logs_in: Path | None = None,
    ) -> None:
        self._dag_files = list(dag_files)
        self._local_settings = local_settings
        self._extra_env = {f"AIRFLOW_CONN_{name.upper()}": text for name, text in (connections or {}).items()}
        self._extra_env.update(env or {})
        self._keep_logs_in = keep_logs_in
        self._stopped = False
        self._turn_to_backfill = threading.Lock()

    def __enter__(self) -> Self:
        with ExitStack() as cleanup:
            cleanup.enter_context(interrupt_on_stop_signals())
            cleanup.enter_context(machine_lock())
            self.home = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="business-calendar-airflow-")))
            cleanup.callback(self._keep_logs)
            self._processes = Processes(self.home / "logs")
            cleanup.callback(self._processes.stop)
            self._configure()
            self.api = AirflowApi(self.url, self._check_alive)
            cleanup.callback(self.api.close)
            self._create_database()
            self._start_components()
            self.api.wait_for("the API server", self.api.log_in)
            self.api.wait_for("the DAG files to be parsed", self._all_parsed)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._stopped = True
        self._cleanup.close()

    def cli(self, *arguments: str) -> str:
        """Run an ``airflow`` command and return what it prints."""
        name = "-".join([*arguments[:2], secrets.token_hex(2)])
        return self._processes.run(name, [*AIRFLOW, *arguments], env=self._env, cwd=self.home)

    def log(self, component: str) -> str:
        """What a component, such as ``"scheduler"``, has printed so far."""
        return self._processes.log(component)

    def backfill(self, dag_id: str, first: str, last: str) -> None:
        """Create a backfill. On SQLite that fails halfway if another component writes, so the others are held still."""
        with self._turn_to_backfill, ExitStack() as held:
            with closing(sqlite3.connect(self.home / "airflow.db", timeout=120)) as database:
                database.execute("BEGIN IMMEDIATE")  # so that none is caught in the middle of a write
                held.enter_context(self._processes.suspended(but="api-server"))
            self.api.request("POST", "backfills", json={"dag_id": dag_id, "from_date": first, "to_date": last})

    def crash_triggerer(self) -> None:
        """Kill the triggerer with no chance to clean up, and start another."""
        self._processes.kill("triggerer")
        self._start("triggerer", "triggerer", "--skip-serve-logs")

    @contextmanager
    def stopped(self) -> Iterator[None]:
        """Stop every component, and start them again on the same database, as an upgrade does."""
        self._processes.stop()
        yield
        self._start_components()
        self.api.wait_for("the API server", self.api.log_in)

    def _configure(self) -> None:
        port, self._execution_port = free_port(), free_port()
        self.url = f"http://127.0.0.1:{port}"
        for folder in ("dags", "config", "logs"):
            (self.home / folder).mkdir()
        (self.home / "config" / "loopback.py").write_text("def address():\n    return '127.0.0.1'\n")
        for file in self._dag_files:
            shutil.copy(file, self.home / "dags")
        if self._local_settings:
            shutil.copy(self._local_settings, self.home / "config" / "airflow_local_settings.py")
        self._env = {
            **{name: value for name, value in os.environ.items() if not name.startswith(("AIRFLOW", "AWS_"))},
            **_SETTINGS,
            "AIRFLOW_HOME": str(self.home),
            "AIRFLOW__BUSINESS_CALENDAR__CACHE_FOLDER": str(self.home / "calendar-cache"),
            "AIRFLOW__API__PORT": str(port),
            "AIRFLOW__API__BASE_URL": self.url,
            "AIRFLOW__API_AUTH__JWT_SECRET": secrets.token_hex(32),
            "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"http://127.0.0.1:{self._execution_port}/execution/",
            **self._extra_env,
        }

    def _create_database(self) -> None:
        path = self.home / "airflow.db"
        # Without these two, a reader and a writer that meet fail with "database is locked".
        self._env["AIRFLOW__DATABASE__SQL_ALCHEMY_CONN"] = f"sqlite:///{path}?timeout=120"
        with closing(sqlite3.connect(path)) as database:
            database.execute("PRAGMA journal_mode=WAL")
        self.cli("db", "migrate")

    def _start_components(self) -> None:
        # Tasks get a server of their own, since on SQLite their writes could deadlock with those of the REST API.
        self._start("execution-api", "api-server", "--apps", "execution", "--port", str(self._execution_port))
        self._start("api-server", "api-server", "--apps", "core")
        self._start("dag-processor", "dag-processor")
        self._start("scheduler", "scheduler", "--skip-serve-logs")
        self._start("triggerer", "triggerer", "--skip-serve-logs")

    def _start(self, name: str, *arguments: str) -> None:
        self._processes.start(name, [*AIRFLOW, *arguments], env=self._env, cwd=self.home)

    def _all_parsed(self) -> bool:
        dags = self.api.all_of("dags")
        parsed = {Path(path).name for path in [*(dag["fileloc"] for dag in dags), *self.api.import_errors()]}
        return parsed >= {file.name for file in self._dag_files}

    def _keep_logs(self) -> None:
        if self._keep_logs_in:
            shutil.rmtree(self._keep_logs_in, ignore_errors=True)
            shutil.copytree(self.home / "logs", self._keep_logs_in, symlinks=True)

    def _check_alive(self) -> None:
        if self._stopped:
            raise RuntimeError("Airflow has been stopped")
        self._processes.check()
