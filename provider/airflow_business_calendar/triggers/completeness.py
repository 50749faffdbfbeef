"""The deferred wait for a window's partitions. Airflow stores the trigger's path and arguments: neither can move."""

from __future__ import annotations

import asyncio
import json
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context
from datetime import UTC, datetime
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary, WeakValueDictionary

from airflow.triggers.base import BaseTrigger, TriggerEvent
from asgiref.sync import sync_to_async

from airflow_business_calendar.feeds import PartitionCheckError, spec_of
from airflow_business_calendar.feeds.poll import SharedAnswers
from airflow_business_calendar.feeds.wait import PollResult, WaitState
from airflow_business_calendar.hooks.store import StoreAccess, StoreHook
from airflow_business_calendar.triggers import SHORTEST_ABSENCE

_json_thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="completeness-json")

# Parsing a listing takes CPU, and each busy thread is one more that the event loop queues behind for the GIL.
_THREADS_FOR_A_STORE = 4
_SECONDS_BETWEEN_ROUNDS = 0.02
_next_round_at: WeakKeyDictionary[asyncio.AbstractEventLoop, float] = WeakKeyDictionary()

# A group, and a store's threads, are freed when their last wait ends.
_groups: WeakValueDictionary[tuple[object, ...], PollGroup] = WeakValueDictionary()
_store_threads: WeakValueDictionary[tuple[str | None, ...], ThreadPoolExecutor] = WeakValueDictionary()

# An event loop does not keep its tasks alive.
_rounds_under_way: set[asyncio.Task[None]] = set()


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


class Polled(NamedTuple):
    result: PollResult
    status: str
    """The line for the log, worded off the event loop."""


class _Member(NamedTuple):
    state: WaitState
    not_before: datetime


class PollGroup:
    """The waits in a triggerer that are for the same window of one feed.

    When one is due, all of them poll, at one instant and with the same listings. They then stay in step, so twenty
    gates cost what one does. Nothing is kept between rounds: no gate decides on a listing older than its own poll.
    """

    def __init__(self, access: StoreAccess, place: tuple[str, ...]) -> None:
        self._store = StoreHook(access)
        # Each store has threads of its own, so that one that hangs holds up no other.
        threads = ThreadPoolExecutor(_THREADS_FOR_A_STORE, thread_name_prefix="completeness")
        self._threads = _store_threads.setdefault((access.conn_id, *place), threads)
        self._waiting: dict[asyncio.Future[Polled], _Member] = {}
        self._one_round_at_a_time = asyncio.Lock()

    @classmethod
    def of(cls, state: WaitState, access: StoreAccess) -> PollGroup:
        connection = json.dumps(access.to_json(), sort_keys=True)
        key = (asyncio.get_running_loop(), state.feed, state.report.window, connection)
        return _groups.setdefault(key, cls(access, spec_of(state.feed).source.place))

    async def next_poll(self, state: WaitState, not_before: datetime) -> Polled:
        """Poll when ``state`` is due, or with an earlier round of the group from ``not_before`` on."""
        polled: asyncio.Future[Polled] = asyncio.get_running_loop().create_future()
        self._waiting[polled] = _Member(state, not_before)
        alarm = asyncio.create_task(self._call_round(state.seconds_to_next_poll(datetime.now(UTC)), polled))
        try:
            return await polled
        finally:
            alarm.cancel()
            self._waiting.pop(polled, None)

    async def _call_round(self, seconds: float, due: asyncio.Future[Polled]) -> None:
        await asyncio.sleep(seconds)
        # A round belongs to no gate, and outlives one that is cancelled. Others wait for it, and on Airflow 3.0 a
        # connection lookup that is cut off before its answer has been read takes the triggerer down.
        task = asyncio.create_task(self._round(due), context=Context())
        _rounds_under_way.add(task)
        task.add_done_callback(_rounds_under_way.discard)

    async def _round(self, due: asyncio.Future[Polled]) -> None:
        async with self._one_round_at_a_time:
            if due not in self._waiting:
                return
            await _take_turn()
            now = datetime.now(UTC)
            joining = [polled for polled, wait in self._waiting.items() if polled is due or wait.not_before <= now]
            states = [self._waiting.pop(polled).state for polled in joining]
            # Not run_in_executor. A poll may ask Airflow for a connection, and only sync_to_async leads that request
            # back to this loop. From a plain thread it takes Airflow 3.0's triggerer down.
            poll_all = sync_to_async(self._poll_all, thread_sensitive=False, executor=self._threads)
            try:
                outcomes = await poll_all(states)
            except Exception as error:  # such as a thread that cannot start; nobody may be left waiting
                outcomes = [error] * len(states)
        for polled, outcome in zip(joining, outcomes, strict=True):
            if polled.cancelled():
                continue
            if isinstance(outcome, Exception):
                polled.set_exception(outcome)
            else:
                polled.set_result(outcome)

    def _poll_all(self, states: list[WaitState]) -> list[Polled | Exception]:
        now, shared = datetime.now(UTC), SharedAnswers()
        outcomes: list[Polled | Exception] = []
        for state in states:
            try:
                outcomes.append(Polled(state.poll(self._store, now, answers=shared), state.status))
            except Exception as error:
                outcomes.append(error)
        return outcomes


async def _take_turn() -> None:
    """Spread out rounds that are due at once. A limit on those under way would let stores that hang use it up."""
    loop = asyncio.get_running_loop()
    now = loop.time()
    starts_at = max(now, _next_round_at.get(loop, now))
    _next_round_at[loop] = starts_at + _SECONDS_BETWEEN_ROUNDS
    if starts_at > now:
        await asyncio.sleep(starts_at - now)
