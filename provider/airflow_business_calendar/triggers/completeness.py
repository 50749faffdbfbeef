"""The deferred wait for a window's partitions. Airflow stores this class's path and its arguments: neither can move."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from typing import Any
from weakref import WeakValueDictionary

from airflow.triggers.base import BaseTrigger, TriggerEvent
from asgiref.sync import sync_to_async

from airflow_business_calendar.hooks.store import StoreAccess, StoreHook
from airflow_business_calendar.partitions import PartitionCheckError
from airflow_business_calendar.partitions.wait import PollResult, WaitState
from airflow_business_calendar.stores import Location

# Parsing a listing takes CPU, and each busy thread is one more that the event loop queues behind for the GIL.
_THREADS_FOR_A_STORE = 4

# Each store has threads of its own, so that one that hangs holds up no other. They end with its last wait.
_store_threads: WeakValueDictionary[tuple[str | None, ...], ThreadPoolExecutor] = WeakValueDictionary()
_json_thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="completeness-json")


class CompletenessTrigger(BaseTrigger):
    """Polls a store until there is something to decide or to notify. ``PartitionCompletenessSensor`` defers to it.

    It owns the deadline, because a deferral that times out loses its payload.

    :param watch: The state of the wait, from ``WaitState.to_json``.
    :param access: How to reach the store, from ``StoreAccess.to_json``.
    """

    def __init__(self, watch: dict[str, Any], access: dict[str, Any]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.watch = watch
        self.access = access

    def serialize(self) -> tuple[str, dict[str, Any]]:
        return f"{__name__}.CompletenessTrigger", {"watch": self.watch, "access": self.access}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        loop = asyncio.get_running_loop()
        state = await loop.run_in_executor(_json_thread, WaitState.from_json, self.watch)
        try:
            result = await self._wait(state)
        except PartitionCheckError as error:
            yield TriggerEvent(error.to_json())
        else:
            yield TriggerEvent(await loop.run_in_executor(_json_thread, state.to_event, result))

    async def _wait(self, state: WaitState) -> PollResult:
        store = StoreHook(StoreAccess.from_json(self.access))
        threads = _threads_for(store.access.conn_id, state.location)

        def poll() -> PollResult:
            return state.poll(store, datetime.now(UTC))

        while True:
            await asyncio.sleep(state.seconds_to_next_poll(datetime.now(UTC)))
            # Not run_in_executor. A poll may ask Airflow for a connection, and only sync_to_async leads that request
            # back to this loop. From a plain thread it takes Airflow 3.0's triggerer down.
            polling = sync_to_async(poll, thread_sensitive=False, executor=threads)()
            # So does a request that is cancelled before its answer has been read, as when someone clears the task.
            result = await asyncio.shield(polling)
            if result is not PollResult.WAIT:
                return result
            self.log.info("%s", state.status)


def _threads_for(conn_id: str | None, location: Location) -> ThreadPoolExecutor:
    # A disk has no bucket. Its first folders, as in /mnt/vendor, tell one mount from another.
    place = [location.bucket] if location.bucket else location.path.split("/")[:2]
    threads = ThreadPoolExecutor(_THREADS_FOR_A_STORE, thread_name_prefix="completeness")
    return _store_threads.setdefault((conn_id, location.scheme, *place), threads)
