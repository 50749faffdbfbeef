"""A real, throwaway PostgreSQL on loopback. It trusts every local client, so any password will do."""

from __future__ import annotations

import os
import pwd
import secrets
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from demo.processes import Processes, free_port

HOST, USER = "127.0.0.1", "airflow"


@dataclass(frozen=True)
class Database:
    port: int
    name: str = "postgres"

    @property
    def address(self) -> str:
        """What follows ``postgres://`` in an Airflow connection, or ``postgresql+psycopg2://`` in SQLAlchemy."""
        return f"{USER}:dummy@{HOST}:{self.port}/{self.name}"

    def sql(self, statements: str) -> str:
        """Run SQL through psql, and return a line for each row, with ``|`` between its values."""
        options = ["--no-psqlrc", "--quiet", "--tuples-only", "--no-align", "--set", "ON_ERROR_STOP=1"]
        command = [postgres_programs() / "psql", *options, f"postgresql://{self.address}"]
        return subprocess.run(command, input=statements, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()

    def another(self) -> Database:
        """A new, empty database on the same server."""
        name = f"db_{secrets.token_hex(4)}"
        self.sql(f"CREATE DATABASE {name}")
        return Database(self.port, name)


@contextmanager
def postgres_server() -> Iterator[Database]:
    """A server for the length of the ``with`` block."""
    with tempfile.TemporaryDirectory(prefix="business-calendar-postgres-") as folder:
        processes = Processes(Path(folder))
        try:
            yield start_postgres(processes, Path(folder))
        finally:
            processes.stop()


def start_postgres(processes: Processes, home: Path) -> Database:
    """Start a server among ``processes``, with its files under ``home``, and wait until it answers."""
    programs, data, port = postgres_programs(), home / "postgres", free_port()
    data.mkdir()
    options = {"cwd": data, "env": {"LC_ALL": "C"}, **_unprivileged_owner(data)}
    initdb = [programs / "initdb", "-D", data, "-U", USER, "--auth=trust", "--encoding=UTF8", "--no-sync"]
    processes.run("initdb", initdb, **options)
    listening = ["-h", HOST, "-p", str(port)]
    processes.start("postgres", [programs / "postgres", "-D", data, *listening, "-k", "", "-F"], **options)
    while subprocess.run([programs / "pg_isready", "--quiet", *listening, "-U", USER], check=False).returncode:
        processes.check()
        time.sleep(0.1)
    return Database(port)


def postgres_programs() -> Path:
    """The folder with the server's programs, which Debian and Ubuntu keep off the PATH."""
    folders = [*os.get_exec_path(), *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]
    if initdb := shutil.which("initdb", path=os.pathsep.join(folders)):
        return Path(initdb).resolve().parent
    raise FileNotFoundError("PostgreSQL is missing. Install the package postgresql from your system or conda-forge.")


def _unprivileged_owner(folder: Path) -> dict[str, Any]:
    """PostgreSQL refuses to run as root, so root hands it, and its folder, to ``nobody``."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    os.chown(folder, nobody.pw_uid, nobody.pw_gid)
    folder.parent.chmod(0o711)
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
