"""A task's line to its supervisor, where the public API will not do."""

from __future__ import annotations

import os
import signal
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import cache, wraps
from http import HTTPStatus
from multiprocessing.connection import Connection, Pipe
from threading import RLock
from time import monotonic
from typing import Any, NoReturn, TypeVar

from airflow.sdk.exceptions import AirflowRuntimeError, ErrorType
from airflow.sdk.execution_time import comms, task_runner

from airflow_business_calendar.version_compat import AIRFLOW_V_3_2_PLUS, AIRFLOW_V_3_3_PLUS

T = TypeVar("T")


class AirflowVariables:
    """The Variables in Airflow's database, and no others.

    ``Variable.get`` reports a failed read as an absent key, may answer from a cache, and asks every secrets backend
    first. Shared state can bear none of these, so this sends the requests that ``Variable`` would send.
    """

    def get(self, key: str) -> str | None:
        try:
            value: str | None = _ask(comms.GetVariable(key=key)).value
        except AirflowRuntimeError as error:
            if error.error.error != ErrorType.VARIABLE_NOT_FOUND:
                raise
            return None
        return value

    def set(self, key: str, value: str) -> None:
        _ask(comms.PutVariable(key=key, value=value, description="Kept by completeness gates, for alerts or recovery."))

    def delete(self, key: str) -> None:
        _ask(comms.DeleteVariable(key=key))

    def keys(self, prefix: str) -> list[str] | None:
        """None before Airflow 3.3, which cannot list them."""
        if not AIRFLOW_V_3_3_PLUS:
            return None
        from airflow.sdk import Variable

        return list(Variable.keys(prefix=prefix))


def runs_before(dag_id: str, logical_date: datetime) -> Iterator[Any]:
    """A DAG's runs with an earlier logical date, the latest first. The public method gives only one."""
    if not hasattr(task_runner, "SUPERVISOR_COMMS"):  # No task is running, as in a user's test.
        return
    while run := _run_before(dag_id, logical_date):
        yield run
        logical_date = run.logical_date


def _run_before(dag_id: str, logical_date: datetime) -> Any:
    """Before Airflow 3.2, the API fails on a run that has not started. That one is passed over."""

    def latest(state: Any = None) -> Any:
        return _ask(comms.GetPreviousDagRun(dag_id=dag_id, logical_date=logical_date, state=state)).dag_run

    try:
        return latest()
    except AirflowRuntimeError:
        if AIRFLOW_V_3_2_PLUS:
            raise
    running = latest("running")  # That has started, so an error here is the API's own.
    with suppress(AirflowRuntimeError):  # Someone has marked a run that never started, and none behind it can be read.
        started = filter(None, [running, latest("success"), latest("failed")])
        return max(started, key=lambda run: run.logical_date, default=None)
    return None


def own_xcom(ti: Any, run_id: str, key: str) -> Any:
    """What this task left in another run. Airflow 3.4 refuses to tell a task in a loop, which gets None."""
    try:
        return ti.xcom_pull(task_ids=ti.task_id, run_id=run_id, key=key, map_indexes=ti.map_index)
    except AirflowRuntimeError as error:
        if (error.error.detail or {}).get("status_code") != HTTPStatus.BAD_REQUEST:
            raise
        return None


@cache
def make_thread_safe() -> None:
    """Before Airflow 3.2 the socket has no lock, so a thread that outlives its time limit would mix up the replies."""
    if AIRFLOW_V_3_2_PLUS:
        return
    send, lock = comms.CommsDecoder.send, RLock()

    @wraps(send)
    def send_in_turn(*arguments: Any, **keywords: Any) -> Any:
        with lock:
            return send(*arguments, **keywords)

    comms.CommsDecoder.send = send_in_turn  # type: ignore[method-assign]


def in_own_process(work: Callable[[], Iterator[T]], seconds_after: Callable[[T | None], float]) -> Iterator[T]:
    """What ``work`` yields in a copy of this process. Raises ``ChildProcessError`` if that dies, or a step is too slow.

    The copy asks the supervisor through this process, so it can be killed at any time without mixing up the replies.
    """
    ours, theirs = Pipe()
    if not (pid := os.fork()):  # Not multiprocessing, which refuses to start a process from one of Celery's.
        ours.close()
        _LineToParent(theirs).serve(work)
    theirs.close()
    try:
        began, step = monotonic(), None
        while (left := began + seconds_after(step) - monotonic()) > 0 and ours.poll(left):
            match ours.recv():
                case "request", request:
                    try:
                        ours.send((task_runner.SUPERVISOR_COMMS.send(request), None))
                    except AirflowRuntimeError as error:
                        ours.send((None, error.error))
                case "step", step:
                    yield step
                    began = monotonic()
                case _:
                    return
        raise ChildProcessError(f"it did not finish within {seconds_after(step):g} seconds")
    except (EOFError, ConnectionError):
        raise ChildProcessError("it ended the process") from None
    finally:
        ours.close()
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)


class _LineToParent:
    """Stands in for the supervisor's socket. Any thread may use it."""

    def __init__(self, connection: Connection) -> None:
        self._connection, self._lock = connection, RLock()

    def serve(self, work: Callable[[], Iterator[object]]) -> NoReturn:
        try:
            task_runner.SUPERVISOR_COMMS = self  # type: ignore[assignment]
            # The parent keeps the time, in place of Airflow's alarm for an import.
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM])
            # While a task runs, these tell a factory of DAGs to build that task's DAG alone.
            for name in ("_AIRFLOW_PARSING_CONTEXT_DAG_ID", "_AIRFLOW_PARSING_CONTEXT_TASK_ID"):
                os.environ.pop(name, None)
            for step in work():
                with self._lock:
                    self._connection.send(("step", step))
            with self._lock:
                self._connection.send(("end", None))
        except BaseException:
            traceback.print_exc()
            sys.stderr.flush()
        finally:
            os._exit(0)

    def send(self, msg: Any) -> Any:
        with self._lock:
            try:
                self._connection.send(("request", msg))
                answer, error = self._connection.recv()
            except (EOFError, ConnectionError):
                os._exit(1)  # The task was killed.
        if error:
            raise AirflowRuntimeError(error)
        return answer


def _ask(request: Any) -> Any:
    answer = task_runner.SUPERVISOR_COMMS.send(request)
    if isinstance(answer, comms.ErrorResponse):
        raise AirflowRuntimeError(answer)
    return answer
