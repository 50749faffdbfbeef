"""The deferred wait for a window's partitions. Airflow stores this class's path and its arguments: neither can move."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from typing import Any

from airflow.triggers.base import BaseTrigger, TriggerEvent

from airflow_business_calendar.feeds import PartitionCheckError
from airflow_business_calendar.feeds.wait import PollResult, WaitState
from airflow_business_calendar.hooks.store import StoreAccess
from airflow_business_calendar.triggers import SHORTEST_ABSENCE
from airflow_business_calendar.triggers.poll_group import PollGroup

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
        group = PollGroup.of(state, StoreAccess.from_json(self.access))
        not_before = datetime.now(UTC) + SHORTEST_ABSENCE
        while True:
            result, status = await group.next_poll(state, not_before)
            if result is not PollResult.WAIT:
                return result
            self.log.info("%s", status)
