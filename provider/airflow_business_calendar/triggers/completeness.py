"""The deferred wait for a window's hours. Airflow stores this class's path and its arguments: neither can move."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import partial
from typing import Any, TypeVar

from airflow.triggers.base import BaseTrigger, TriggerEvent

from airflow_business_calendar.hooks.s3 import S3Access, renew_clients
from airflow_business_calendar.partitions import Lister, PartitionCheckError
from airflow_business_calendar.partitions.listing import as_check_error
from airflow_business_calendar.partitions.watch import Verdict, Watch

T = TypeVar("T")

# Parsing a listing takes CPU, and each busy thread is one more that the event loop queues behind for the GIL.
_THREADS = ThreadPoolExecutor(max_workers=4, thread_name_prefix="completeness")


class CompletenessTrigger(BaseTrigger):
    """Looks at S3 until there is something to decide or to tell.

    It owns the deadline, because a deferral that times out loses its payload.

    :param watch: The state of the wait, from ``Watch.to_json``.
    :param access: The fields of an ``S3Access``.
    """

    def __init__(self, watch: dict[str, Any], access: dict[str, Any]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.watch = watch
        self.access = access

    def serialize(self) -> tuple[str, dict[str, Any]]:
        return f"{__name__}.CompletenessTrigger", {"watch": self.watch, "access": self.access}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        watch = await _in_thread(Watch.from_json, self.watch)
        try:
            verdict = await self._wait(watch)
        except PartitionCheckError as error:
            yield TriggerEvent(error.to_json())
        else:
            yield TriggerEvent({"verdict": verdict.value, "watch": await _in_thread(watch.to_json)})

    async def _wait(self, watch: Watch) -> Verdict:
        access = S3Access(**self.access)
        with as_check_error(watch.report.source, watch.report.window):
            connect = partial(access.lister, await access.afetch_connection())
        while True:
            await asyncio.sleep(watch.seconds_to_next_look(datetime.now(UTC)))
            verdict = await _in_thread(_look, watch, connect)
            if verdict is not Verdict.WAIT:
                return verdict
            self.log.info("%s", watch.status)


def _look(watch: Watch, connect: Callable[[], Lister]) -> Verdict:
    try:
        return watch.look(connect, datetime.now(UTC))
    except PartitionCheckError as error:
        if error.transient:
            raise
    # A shared client keeps the credentials that it found on the machine, or their absence, for a triggerer's life.
    renew_clients()
    return watch.look(connect, datetime.now(UTC))


async def _in_thread(function: Callable[..., T], *arguments: Any) -> T:
    return await asyncio.get_running_loop().run_in_executor(_THREADS, function, *arguments)
