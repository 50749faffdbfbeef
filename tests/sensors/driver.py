"""Runs a sensor to its end as a worker and a triggerer would, on a clock that jumps instead of sleeping."""

import asyncio
import json
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pydoc import locate
from unittest.mock import patch

import time_machine

from airflow_business_calendar.version_compat import (
    AirflowRescheduleException,
    AirflowSkipException,
    AirflowTaskTimeout,
    TaskDeferred,
)
from tests.timetables.scheduler import utc

MODES = {"poke": {"mode": "poke"}, "reschedule": {"mode": "reschedule"}, "deferred": {"deferrable": True}}


@dataclass
class Result:
    """How one try of a task ended. It stands in for the task instance too."""

    state: str = "running"
    value: object = None
    error: BaseException | None = None
    ended: datetime | None = None
    xcom: dict = field(default_factory=dict)
    deferrals: list = field(default_factory=list)
    first_reschedule: datetime | None = None

    dag_id, task_id, run_id, map_index = "etl", "gate", "run_1", -1

    def xcom_push(self, key, value):
        self.xcom[key] = json.loads(json.dumps(value))

    def get_first_reschedule_date(self, context):
        return self.first_reschedule


def run(make_sensor, context, start, events=()):
    """One try, from `start`. `events` are (time, function) pairs, each called when the clock reaches it.

    The sensor is made anew for each worker process, since Airflow keeps no attribute across them.
    """
    result = Result()
    context = {**context, "ti": result}
    with jumping_clock(start, events):
        resume = None
        while result.state == "running":
            began = datetime.now(UTC)
            try:
                sensor = make_sensor()
                result.value = sensor.resume_execution(*resume, context) if resume else sensor.execute(context)
                result.state = "success"
            except AirflowRescheduleException as reschedule:
                result.first_reschedule = result.first_reschedule or began
                result.xcom.clear()
                time.sleep((reschedule.reschedule_date - datetime.now(UTC)).total_seconds())
            except TaskDeferred as deferral:
                result.deferrals.append(deferral)
                resume = _fire(deferral)
            except (Exception, AirflowTaskTimeout) as error:
                result.state, result.error = "skipped" if isinstance(error, AirflowSkipException) else "failed", error
        result.ended = datetime.now(UTC)
    return result


def first_event(path, arguments):
    async def first():
        async for event in locate(path)(**arguments).run():
            return event.payload
        raise AssertionError("the trigger ended without an event")

    return asyncio.run(first())


def _fire(deferral):
    began = datetime.now(UTC)
    try:
        payload = first_event(*deferral.trigger.serialize())
    except Exception as error:
        return "__fail__", {"error": "Trigger failure", "traceback": [repr(error)]}
    if deferral.timeout and datetime.now(UTC) > began + deferral.timeout:
        return "__fail__", {"error": "Trigger timeout"}
    return deferral.method_name, {"event": payload}


@contextmanager
def jumping_clock(start, events=()):
    coming = sorted(((utc(at), action) for at, action in events), key=lambda event: event[0])
    with time_machine.travel(utc(start).timestamp(), tick=False) as clock:

        def sleep(seconds):
            until = datetime.now(UTC) + timedelta(seconds=seconds)
            while coming and coming[0][0] <= until:
                at, action = coming.pop(0)
                clock.move_to(at.timestamp())
                action()
            clock.move_to(until)

        async def async_sleep(seconds):
            sleep(seconds)

        with patch("time.sleep", sleep), patch("asyncio.sleep", async_sleep), patch("time.monotonic", time.time):
            yield
