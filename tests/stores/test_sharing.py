"""Deferred gates on one feed share their listings, and each still ends as it would alone."""

import asyncio
import threading
from datetime import UTC, datetime, timedelta

import pytest

from airflow_business_calendar import Feed
from airflow_business_calendar.feeds.wait import WaitState
from tests.feeds.support import PATTERN, FakeS3, at, hours, key
from tests.stores.many_waits import deferred_trigger, event_of, run_from, served_in_process

pytestmark = pytest.mark.slow

FEED = Feed("events", PATTERN, settle=timedelta(0))
"""Its last hour can be there from 24:00, and is due at 25:00."""


@pytest.fixture
def bucket():
    bucket = FakeS3(map(key, range(23)))
    with served_in_process(bucket):
        yield bucket


async def until(instant):
    await asyncio.sleep((instant - datetime.now(UTC)).total_seconds())


async def gate(feed=FEED, start=None, **arguments):
    """The verdict, its time and the missing hours."""
    await until(start or at(24))
    event = await event_of(deferred_trigger(feed, **arguments))
    missing = WaitState.from_json(event["watch"]).report.missing if "watch" in event else None
    return event.get("verdict", "could not check"), datetime.now(UTC).replace(microsecond=0), missing


async def later(instant, action):
    await until(instant)
    action()


def together(*coroutines):
    async def gather():
        return await asyncio.gather(*coroutines, return_exceptions=True)

    return run_from(at(24), gather())


@pytest.mark.parametrize(
    "options", [{}, {"settle": None}, {"settle": timedelta(minutes=5)}, {"min_volume": 0.5}], ids=str
)
def test_twenty_gates_that_start_at_odd_times_cost_what_one_does(options):
    def requests_in_the_triggerer(gates):
        bucket, feed = FakeS3(map(key, range(23))), FEED.replace(**options)
        waits = [gate(feed, at(24, 0, 7 * n)) for n in range(gates)]
        arrival = later(at(24, 40, 1), lambda: bucket.put(key(23), last_modified=at(24, 40)))
        with served_in_process(bucket):
            ends = together(*waits, arrival, later(at(24, 4), bucket.requests.clear))[:gates]
        assert {(verdict, missing) for verdict, _, missing in ends} == {("complete", ())}
        return len(bucket.requests)

    assert requests_in_the_triggerer(20) <= requests_in_the_triggerer(1) + 1


@pytest.mark.parametrize(
    "changes", [{"conn_id": "other"}, {"min_bytes": 1}, {"store_options": {"region_name": "eu-west-1"}}], ids=str
)
def test_gates_that_differ_share_nothing(bucket, changes):
    other = FEED.replace(**changes)
    together(gate())
    alone = len(bucket.requests)
    together(gate(), gate(other))
    assert len(bucket.requests) == 3 * alone


def test_a_file_that_comes_just_before_the_deadline_counts_for_every_gate(bucket):
    arrival = later(at(24, 59, 59), lambda: bucket.put(key(23)))
    ends = together(gate(), gate(start=at(24, 0, 45)), gate(poke_interval=3600), arrival)
    assert ends[:3] == [("complete", at(25), ())] * 3


def test_each_gate_keeps_its_own_end(bucket):
    ends = together(gate(timeout=timedelta(minutes=10)), gate(), gate(keep_waiting=timedelta(hours=1)))
    assert ends == [("timed_out", at(24, 10), ()), ("incomplete", at(25), hours(23)), ("alert", at(25), hours(23))]


def test_a_gate_that_has_only_just_left_its_worker_is_not_sent_back_at_once(bucket):
    arrival = later(at(24, 0, 58), lambda: bucket.put(key(23)))
    first, second, _ = together(gate(), gate(start=at(24, 0, 55)), arrival)
    assert (first[:2], second[:2]) == (("complete", at(24, 1)), ("complete", at(24, 1, 55)))


def test_an_error_that_ends_one_gate_is_ridden_out_by_another(bucket, monkeypatch):
    def deny(**request):
        raise PermissionError("denied")

    def restore():
        monkeypatch.delattr(bucket, "list_objects_v2")
        bucket.put(key(23))

    outage = later(at(24, 0, 30), lambda: monkeypatch.setattr(bucket, "list_objects_v2", deny))
    strict, patient, *_ = together(gate(), gate(silent_fail=True), outage, later(at(24, 4, 30), restore))
    assert (strict[:2], patient[:2]) == (("could not check", at(24, 1)), ("complete", at(24, 5)))


def test_a_bug_in_one_gate_harms_no_other(bucket, monkeypatch):
    decide = WaitState._result

    def buggy(state, report, now):
        if state.policy.timeout and now > at(24, 0, 30):
            raise AttributeError("mistyped")
        return decide(state, report, now)

    monkeypatch.setattr(WaitState, "_result", buggy)
    broken, sound = together(gate(timeout=timedelta(days=1)), gate())
    assert (type(broken), sound) == (AttributeError, ("incomplete", at(25), hours(23)))


def test_cancelling_the_gate_that_called_a_round_harms_no_other(bucket, monkeypatch):
    async def cancel_during_the_listing():
        loop, list_objects, cancelled = asyncio.get_running_loop(), bucket.list_objects_v2, threading.Event()
        caller, other = asyncio.ensure_future(gate()), asyncio.ensure_future(gate(start=at(24, 0, 10)))
        caller.add_done_callback(lambda _: cancelled.set())

        def slow_listing(**request):
            loop.call_soon_threadsafe(caller.cancel)
            assert cancelled.wait(60)
            return list_objects(**request)

        await until(at(24, 0, 30))
        bucket.put(key(23))
        monkeypatch.setattr(bucket, "list_objects_v2", slow_listing)
        return await other, caller.cancelled()

    assert run_from(at(24), cancel_during_the_listing()) == (("complete", at(24, 1), ()), True)


def test_the_simulated_clock_runs_a_timer_that_it_has_jumped_exactly_to():
    async def sleep_until_now():
        loop = asyncio.get_running_loop()
        loop.call_at(loop.time(), (woken := asyncio.Event()).set)
        for _ in range(3):
            await asyncio.sleep(0)
        return woken.is_set()

    assert run_from(at(24), sleep_until_now())
