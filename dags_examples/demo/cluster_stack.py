"""Airflow as it is deployed beyond one machine, all on loopback."""

from __future__ import annotations

import shutil

from demo.airflow_stack import AIRFLOW, AirflowStack
from demo.postgres_server import start_postgres
from demo.processes import free_port

WORKERS = ("worker-1", "worker-2")


class ClusterStack(AirflowStack):
    """An :class:`AirflowStack` on PostgreSQL, Redis and ``CeleryExecutor``, with two schedulers and two workers."""

    def _create_database(self) -> None:
        broker = self._start_redis()
        database = start_postgres(self._processes, self.home).address
        self._env |= {
            "AIRFLOW__CORE__EXECUTOR": "CeleryExecutor",
            "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": f"postgresql+psycopg2://{database}",
            "AIRFLOW__CELERY__RESULT_BACKEND": f"db+postgresql+psycopg2://{database}",
            "AIRFLOW__CELERY__BROKER_URL": f"redis://{broker}",
            "AIRFLOW__CELERY__OPERATION_TIMEOUT": "60",
            "AIRFLOW__CELERY__SYNC_PARALLELISM": "1",
            "AIRFLOW__CELERY__WORKER_CONCURRENCY": "2",
        }
        self.cli("db", "migrate")

    def _start_components(self) -> None:
        super()._start_components()
        self._start("scheduler-2", "scheduler", "--skip-serve-logs")
        for name in WORKERS:
            self._start_worker(name)

    def _start_worker(self, name: str) -> None:
        """Each worker has a disk of its own, so that state kept there would be missed by the other."""
        disk = self.home / name
        for folder in ("dags", "config"):
            shutil.copytree(self.home / folder, disk / folder)
        env = self._env | {
            "AIRFLOW_HOME": str(disk),
            "AIRFLOW_CONFIG": str(self.home / "airflow.cfg"),
            "AIRFLOW__CORE__DAGS_FOLDER": str(disk / "dags"),
            "TMPDIR": str(disk),
        }
        command = [*AIRFLOW, "celery", "worker", "--skip-serve-logs", "--celery-hostname", name]
        command += ["--queues", f"default,{name}"]  # so that a scenario can send a task to this very worker
        self._processes.start(name, command, env=env, cwd=disk)

    def _start_redis(self) -> str:
        if not shutil.which("redis-server"):
            raise FileNotFoundError("Redis is missing. Install redis-server from your system or conda-forge.")
        port = free_port()
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
        self._processes.start("redis", command, cwd=self.home)
        return f"127.0.0.1:{port}/0"
