"""Airflow as it is deployed beyond one machine, all on loopback."""

from __future__ import annotations

import os
import pwd
import shutil
import subprocess
from pathlib import Path
from typing import Any

from demo.airflow_stack import AIRFLOW, AirflowStack
from demo.processes import free_port

WORKERS = ("worker-1", "worker-2")


class ClusterStack(AirflowStack):
    """An :class:`AirflowStack` on PostgreSQL, Redis and ``CeleryExecutor``, with two schedulers and two workers."""

    def _create_database(self) -> None:
        broker = self._start_redis()
        database = self._start_postgres()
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
        port = free_port()
        command = [_program("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
        self._processes.start("redis", command, cwd=self.home)
        return f"127.0.0.1:{port}/0"

    def _start_postgres(self) -> str:
        programs, data, port = _program("initdb").resolve().parent, self.home / "postgres", str(free_port())
        data.mkdir()
        options = {"cwd": data, "env": {"LC_ALL": "C"}, **self._unprivileged_owner(data)}
        initdb = [programs / "initdb", "-D", data, "-U", "airflow", "--auth=trust", "--encoding=UTF8", "--no-sync"]
        self._processes.run("initdb", initdb, **options)
        server = [programs / "postgres", "-D", data, "-h", "127.0.0.1", "-p", port, "-k", "", "-F"]
        self._processes.start("postgres", server, **options)
        is_ready = [programs / "pg_isready", "--quiet", "-h", "127.0.0.1", "-p", port, "-U", "airflow"]
        self.api.wait_for("PostgreSQL", lambda: subprocess.run(is_ready, check=False).returncode == 0)
        return f"airflow@127.0.0.1:{port}/postgres"

    def _unprivileged_owner(self, folder: Path) -> dict[str, Any]:
        """PostgreSQL refuses to run as root, so root hands it, and its folder, to ``nobody``."""
        if os.geteuid() != 0:
            return {}
        nobody = pwd.getpwnam("nobody")
        os.chown(folder, nobody.pw_uid, nobody.pw_gid)
        self.home.chmod(0o711)
        return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def _program(name: str) -> Path:
    # Debian and Ubuntu keep PostgreSQL's server programs off the PATH.
    folders = [*os.get_exec_path(), *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]
    if found := shutil.which(name, path=os.pathsep.join(folders)):
        return Path(found)
    raise RuntimeError(
        f"{name} is not on the PATH. The cluster needs PostgreSQL and Redis: "
        "install the packages postgresql and redis-server from your system or from conda-forge."
    )
