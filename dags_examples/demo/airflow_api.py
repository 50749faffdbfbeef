"""The few calls of Airflow's REST API that the demo and the end-to-end tests need."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, TypeVar
from urllib.parse import quote

import httpx

T = TypeVar("T")
Run = dict[str, Any]
"""A DAG run as the API returns it."""

PATIENCE = 600
"""Seconds to wait for any one thing. Generous, since only a real fault should ever use it up."""

_FINISHED = ("success", "failed")


class AirflowApi:
    """A client that many threads can share. ``check_alive`` raises once there is no point in waiting."""

    def __init__(self, url: str, check_alive: Callable[[], None]) -> None:
        self._check_alive = check_alive
        self._turn_to_poll = threading.Lock()
        # On SQLite, two writes at once deadlock the server: one blocks the event loop that the other needs to commit.
        self._turn_to_write = threading.Lock()
        # No keep-alive: a busy server closes idle connections just as they are reused.
        limits = httpx.Limits(max_keepalive_connections=0, max_connections=4)
        self._http = httpx.Client(base_url=url, timeout=PATIENCE, limits=limits, trust_env=False)

    def close(self) -> None:
        self._http.close()

    def log_in(self) -> bool:
        """Fetch a token. False while the server is not listening yet."""
        try:
            token = self._http.get("/auth/token").raise_for_status().json()["access_token"]
        except httpx.TransportError:
            return False
        self._http.headers["Authorization"] = f"Bearer {token}"
        return True

    def request(self, method: str, path: str, **options: Any) -> Any:
        with nullcontext() if method == "GET" else self._turn_to_write:
            response = self._http.request(method, f"/api/v2/{path}", headers={"Accept": "application/json"}, **options)
        if response.is_error:
            raise RuntimeError(f"{method} {path} gave {response.status_code}: {response.text}")
        return response.json()

    def page(self, path: str) -> str:
        """The HTML of one of the provider's pages."""
        return self._http.get(f"/business-calendar/{path}").raise_for_status().text

    def all_of(self, collection: str) -> list[dict[str, Any]]:
        """Every item of a collection such as ``"dags"``, which the API serves in pages."""
        items: list[dict[str, Any]] = []
        while True:
            page = self.request("GET", collection, params={"limit": 100, "offset": len(items)})
            items += page[collection]
            if not page[collection] or len(items) >= page["total_entries"]:
                return items

    def wait_for(self, what: str, probe: Callable[[], T | None]) -> T:
        """Call ``probe`` until it returns something true, and return that."""
        give_up = time.monotonic() + PATIENCE
        while not (result := probe()):
            self._check_alive()
            if time.monotonic() > give_up:
                raise TimeoutError(f"waited {PATIENCE} s for {what}")
            # Waiters take turns, so that forty of them load the server no more than one does.
            with self._turn_to_poll:
                time.sleep(0.25)
        return result

    def dag_ids(self) -> set[str]:
        return {dag["dag_id"] for dag in self.all_of("dags")}

    def import_errors(self) -> dict[str, str]:
        errors = self.request("GET", "importErrors")["import_errors"]
        return {error["filename"]: error["stack_trace"] for error in errors}

    def variables(self) -> dict[str, str]:
        return {item["key"]: item["value"] for item in self.all_of("variables")}

    def set_variable(self, key: str, value: str) -> None:
        self.request("POST", "variables", json={"key": key, "value": value})

    def unpause(self, dag_id: str) -> None:
        self.request("PATCH", f"dags/{dag_id}", json={"is_paused": False})

    def trigger(
        self, dag_id: str, *, logical_date: str | None = None, conf: dict[str, Any] | None = None, **fields: Any
    ) -> Run:
        """Create a manual run. It starts once the DAG is unpaused."""
        body = {"logical_date": logical_date, "conf": conf or {}, **fields}
        run: Run = self.request("POST", f"dags/{dag_id}/dagRuns", json=body)
        return run

    def clear(self, run: Run) -> None:
        self.request("POST", f"{_path(run)}/clear", json={"dry_run": False})

    def runs(self, dag_id: str) -> list[Run]:
        """A DAG's runs, earliest first."""
        runs = self.request("GET", f"dags/{dag_id}/dagRuns", params={"limit": 100})["dag_runs"]
        return sorted(runs, key=lambda run: (run["logical_date"] or run["run_after"], run["dag_run_id"]))

    def wait_for_runs(self, dag_id: str, count: int) -> list[Run]:
        """All of a DAG's runs, once there are at least ``count`` and each has finished."""

        def finished_runs() -> list[Run] | None:
            runs = self.runs(dag_id)
            return runs if len(runs) >= count and all(run["state"] in _FINISHED for run in runs) else None

        return self.wait_for(f"{count} finished run(s) of {dag_id}", finished_runs)

    def wait_for_run(self, run: Run) -> Run:
        """The run, once it has finished."""

        def finished_run() -> Run | None:
            latest = self.request("GET", _path(run))
            return latest if latest["state"] in _FINISHED else None

        return self.wait_for(f"{_path(run)} to finish", finished_run)

    def task(self, run: Run, task_id: str) -> dict[str, Any]:
        task: dict[str, Any] = self.request("GET", f"{_path(run)}/taskInstances/{task_id}")
        return task

    def task_states(self, run: Run) -> dict[str, str | None]:
        tasks = self.request("GET", f"{_path(run)}/taskInstances")["task_instances"]
        return {task["task_id"]: task["state"] for task in tasks}

    def wait_for_task(self, run: Run, task_id: str, state: str) -> str:
        """Wait until the task is in ``state`` or has ended, and return the state that it is in."""

        def reached() -> str | None:
            current: str | None = self.task(run, task_id)["state"]
            return current if current in (state, *_FINISHED, "skipped", "upstream_failed") else None

        return self.wait_for(f"{task_id} of {_path(run)} to be {state}", reached)

    def xcom(self, run: Run, task_id: str, key: str = "return_value") -> Any:
        path = f"{_path(run)}/taskInstances/{task_id}/xcomEntries/{key}"
        return self.request("GET", path, params={"deserialize": True, "stringify": False})["value"]

    def log(self, run: Run, task_id: str) -> str:
        """The log of the task's latest try, with the message of each exception in it."""
        path = f"{_path(run)}/taskInstances/{task_id}/logs/{self.task(run, task_id)['try_number']}"
        lines = []
        for entry in self.request("GET", path, params={"full_content": True})["content"]:
            lines.append(entry["event"])
            lines += [f"{error['exc_type']}: {error['exc_value']}" for error in entry.get("error_detail") or ()]
        return "\n".join(lines)


def _path(run: Run) -> str:
    return f"dags/{run['dag_id']}/dagRuns/{quote(run['dag_run_id'], safe='')}"
