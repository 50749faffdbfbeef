"""A task's line to its supervisor, where the public API will not do."""

from __future__ import annotations

from functools import cache, wraps
from threading import RLock
from typing import Any

from airflow.sdk.exceptions import AirflowRuntimeError, ErrorType
from airflow.sdk.execution_time import comms, task_runner

from airflow_business_calendar.version_compat import AIRFLOW_V_3_2_PLUS, AIRFLOW_V_3_3_PLUS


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


def _ask(request: Any) -> Any:
    answer = task_runner.SUPERVISOR_COMMS.send(request)
    if isinstance(answer, comms.ErrorResponse):
        raise AirflowRuntimeError(answer)
    return answer
