"""The trigger by itself: what Airflow stores of it, and what it leaves to the event loop."""

import asyncio
import json
import threading
from datetime import timedelta
from functools import partial
from pathlib import Path
from pydoc import locate

import pytest
from asgiref.sync import async_to_sync

from airflow_business_calendar.feeds.wait import WaitState
from airflow_business_calendar.hooks.store import StoreHook
from airflow_business_calendar.version_compat import BaseHook
from tests.sensors.driver import MODES, Result, first_event, jumping_clock, run
from tests.sensors.gate import hours, night
from tests.stores.hanging import healthy_gate_beside

pytestmark = pytest.mark.slow

STORED = json.loads(Path(__file__).with_name("trigger_v1.json").read_text())


def stored_trigger(gate, start="02:00", /, **arguments):
    return gate.run(MODES["deferred"], start, **arguments).deferrals[0].trigger.serialize()


def test_version_1_arguments_carry_on_the_wait_after_a_restart(gate):
    gate.deliver_all_but(23)
    with jumping_clock(night("02:50")):
        event = first_event(STORED["classpath"], STORED["kwargs"])
    (ours, result), (theirs, stored_result) = map(WaitState.from_event, (event, STORED["event"]))
    assert (result, ours.feed, ours.policy, ours.next_poll) == (
        stored_result,
        theirs.feed,
        theirs.policy,
        theirs.next_poll,
    )
    assert (ours.report.present, ours.report.missing) == (theirs.report.present, theirs.report.missing)


def test_a_version_1_event_resumes_the_task(gate):
    task = Result()
    sensor = gate.sensor(on_missing="continue")
    report = sensor.resume_execution("execute_complete", {"event": STORED["event"]}, {"ti": task})
    assert (report["present"], report["missing"]) == (hours(*range(23)), hours(23))
    assert report["deadline"] == night("03:00")


def test_the_arguments_hold_no_secret_and_a_year_fits_a_mysql_text_column(gate):
    year = {"start": "2025-03-02T00:00Z", "end": night("00:00"), "poke_interval": 3600}
    text = json.dumps(stored_trigger(gate, **year))
    assert "dummy" not in text
    assert len(text) < 16_000


def test_listing_leaves_the_event_loop_free(gate, monkeypatch):
    path, arguments = stored_trigger(gate, poke_interval=timedelta(hours=1))
    listing, loop_ran, files = threading.Event(), threading.Event(), StoreHook.files

    def listing_that_needs_the_loop(*args, **kwargs):
        listing.set()
        assert loop_ran.wait(10)
        return files(*args, **kwargs)

    async def beside_a_neighbour():
        event = asyncio.ensure_future(anext(locate(path)(**arguments).run()))
        await asyncio.to_thread(listing.wait, 10)
        loop_ran.set()
        return (await event).payload

    monkeypatch.setattr(StoreHook, "files", listing_that_needs_the_loop)
    assert asyncio.run(beside_a_neighbour())["verdict"] == "incomplete"


def test_the_hours_of_a_half_hour_clock_change_survive_the_deferral(gate):
    zone = "Australia/Lord_Howe"
    day = {"day": "2026-10-04", "timezone": zone, "key_timezone": zone, "poke_interval": 3600}
    poked, deferred = (
        run(partial(gate.sensor, **MODES[mode], **day), {}, "2026-10-04T15:00") for mode in ("poke", "deferred")
    )
    assert deferred.deferrals
    assert deferred.xcom["completeness"]["expected"][2:4] == ["2026-10-03T15:30:00+00:00", "2026-10-03T16:00:00+00:00"]
    assert deferred.xcom == poked.xcom


def test_a_store_that_hangs_holds_up_no_gate_on_another():
    verdict, _ = healthy_gate_beside(hanging_gates=12)
    assert verdict == "complete"


def test_a_lookup_runs_on_the_triggerers_loop_and_is_not_cut_off_by_a_cancellation(gate, monkeypatch):
    """Up to Airflow 3.2, either would mix up the answers that the triggerer gets from its supervisor, and end it."""
    path, arguments = stored_trigger(gate, poke_interval=timedelta(hours=1))
    get_connection, answered_on = BaseHook.get_connection, []

    async def cancel_during_the_lookup():
        asked, answer = asyncio.Event(), asyncio.Event()

        async def ask_supervisor():
            asked.set()
            await answer.wait()
            answered_on.append(asyncio.get_running_loop())

        def look_up(conn_id):
            async_to_sync(ask_supervisor)()
            return get_connection(conn_id)

        monkeypatch.setattr(BaseHook, "get_connection", look_up)
        wait = asyncio.ensure_future(anext(locate(path)(**arguments).run()))
        await asked.wait()
        wait.cancel()
        await asyncio.wait([wait])
        answer.set()
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})
        assert answered_on == [asyncio.get_running_loop()]

    asyncio.run(cancel_during_the_lookup())
