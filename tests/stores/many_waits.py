"""Many real triggers on one event loop, whose clock jumps to the next timer whenever no thread is at work."""

import asyncio
import selectors
import time
from contextlib import contextmanager
from unittest.mock import patch

import pytest
import time_machine

from airflow_business_calendar import PartitionCompletenessSensor
from airflow_business_calendar.feeds.stores.s3 import S3Store
from airflow_business_calendar.hooks.store import _shared_store
from airflow_business_calendar.version_compat import TaskDeferred
from tests.feeds.support import DAY, LONG_AGO
from tests.sensors.driver import Result


def deferred_trigger(feed, **arguments):
    """The trigger that a gate on DAY hands over, after its first poll on the worker."""
    sensor = PartitionCompletenessSensor(task_id="gate", feed=feed, deferrable=True, **{"day": DAY, **arguments})
    with pytest.raises(TaskDeferred) as deferral:
        sensor.execute({"ti": Result()})
    return deferral.value.trigger


async def event_of(trigger):
    return (await anext(trigger.run())).payload


@contextmanager
def served_in_process(bucket):
    """Every S3 connection leads to this `FakeS3`, with no HTTP in between."""
    _shared_store.cache_clear()
    with (
        patch("airflow_business_calendar.hooks.store.open_connected", lambda *settings: S3Store(bucket)),
        patch.dict("os.environ", AIRFLOW_CONN_AWS_DEFAULT="aws://", AIRFLOW_CONN_OTHER="aws://other@"),
    ):
        yield
    _shared_store.cache_clear()


def run_from(start, coroutine):
    with time_machine.travel(start, tick=False) as clock, asyncio.Runner(loop_factory=lambda: _Loop(clock)) as runner:
        return runner.run(coroutine)


class _Loop(asyncio.SelectorEventLoop):
    def __init__(self, clock):
        self._jobs = 0
        loop = self

        class Selector(selectors.DefaultSelector):
            def select(self, timeout=None):
                if timeout and not loop._jobs:
                    clock.shift(timeout + 1e-6)
                    return super().select(0)
                return super().select(timeout)

        super().__init__(Selector())
        # asyncio runs the timers before `time() + resolution`. A nanosecond is lost in so large a float, and as this
        # clock stands still, the loop would spin for ever on a timer that is due exactly now.
        self._clock_resolution = 5e-7

    def time(self):
        return time.time() - LONG_AGO.timestamp()

    def run_in_executor(self, *job):
        self._jobs += 1
        future = super().run_in_executor(*job)
        future.add_done_callback(self._job_done)
        return future

    def _job_done(self, _future):
        self._jobs -= 1
