"""A task's line to its supervisor, and what a gate says when something else ends its wait."""

import threading
from datetime import timedelta
from types import SimpleNamespace

import pytest
import time_machine
from airflow.sdk.exceptions import AirflowRuntimeError, ErrorType
from airflow.sdk.execution_time import comms

from airflow_business_calendar import Feed, PartitionCompletenessSensor
from airflow_business_calendar.airflow_internals import supervisor
from airflow_business_calendar.version_compat import AirflowSensorTimeout, AirflowTaskTimeout
from tests.notifications.support import bot, titles


def test_a_failed_read_is_no_absent_variable(airflow):
    assert supervisor.AirflowVariables().get("key") is None
    airflow.send = lambda request: comms.ErrorResponse(error=ErrorType.API_SERVER_ERROR)
    with pytest.raises(AirflowRuntimeError):
        supervisor.AirflowVariables().get("key")


def test_before_airflow_3_2_threads_take_turns_on_the_socket(monkeypatch):
    steps, is_sending, may_answer = [], threading.Event(), threading.Event()

    def send(decoder, request):
        steps.append(f"{request} asks")
        is_sending.set()
        may_answer.wait()
        steps.append(f"{request} is answered")

    monkeypatch.setattr(comms.CommsDecoder, "send", send)
    monkeypatch.setattr(supervisor, "AIRFLOW_V_3_2_PLUS", False)
    supervisor.make_thread_safe.__wrapped__()
    threads = [threading.Thread(target=comms.CommsDecoder.send, args=[None, name]) for name in ("notifier", "task")]
    for thread in threads:
        thread.start()
        is_sending.wait()
    threads[1].join(0.1)
    may_answer.set()
    for thread in threads:
        thread.join()
    assert steps == ["notifier asks", "notifier is answered", "task asks", "task is answered"]


@pytest.fixture
def gate(tmp_path):
    def gate(**arguments):
        feed = Feed("sales", f"file://{tmp_path}/%Y%m%d.csv", every="day")
        return PartitionCompletenessSensor(task_id="gate", feed=feed, day="2026-03-06", notifier=bot(), **arguments)

    with time_machine.travel("2026-03-07T00:30Z"):
        yield gate


def context(**tries):
    ids = {"dag_id": "etl", "task_id": "gate", "run_id": "run_1", "map_index": -1}
    return {"ti": SimpleNamespace(**ids, **tries, xcom_push=lambda *_: None)}


def test_a_timeout_before_the_deadline_is_told(slack, gate):
    with pytest.raises(AirflowSensorTimeout):
        gate(timeout=0).execute(context())
    assert titles(slack) == ["🔴 Held back before the deadline for 2026-03-06 in sales: 0 of 1 day present"]


@pytest.mark.parametrize(("try_number", "expected"), [(1, []), (2, ["🟡 Not loaded: 2026-03-06 in sales"])])
def test_an_execution_timeout_is_told_at_the_last_try(slack, gate, try_number, expected):
    with pytest.raises(AirflowTaskTimeout):
        gate(execution_timeout=timedelta(minutes=5)).resume_execution(
            "__fail__", {"error": "Trigger timeout"}, context(try_number=try_number, max_tries=1)
        )
    assert titles(slack) == expected
