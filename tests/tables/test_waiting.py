"""A gate on a table for 1 March 2026, in each mode. Its last hour is due at 01:00 on the 2nd."""

import asyncio
import json
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import pairwise
from pathlib import Path

import pytest

from airflow_business_calendar import Due, Feed, PartitionCheckError, PartitionCompletenessSensor, Table
from airflow_business_calendar.feeds.wait import PollResult, WaitState
from airflow_business_calendar.hooks.store import StoreAccess, StoreHook
from airflow_business_calendar.triggers.completeness import CompletenessTrigger
from demo.processes import free_port
from tests.contexts import context_of
from tests.sensors.driver import MODES, run
from tests.sensors.gate import Recorder, night

ORDERS = Feed("orders", Table("orders", "at_time"), conn_id="warehouse")
STORED_FEED = Feed(
    "orders",
    Table("orders", "at_time", time_format="%Y%m%d%H", where="shard = 0"),
    require={"region": ["us"]},
    min_rows=2,
    conn_id="warehouse",
)
SAMPLE = Path(__file__).with_name("wait_v3.json")


@pytest.fixture(params=MODES)
def mode(request):
    return MODES[request.param]


def rows(*hours):
    return [f"2026-03-01 {hour:02}:30:00" for hour in hours]


def wait(mode, start, events=(), feed=ORDERS, **arguments):
    gate = partial(PartitionCompletenessSensor, task_id="gate", feed=feed, day="2026-03-01", **mode, **arguments)
    result = run(gate, context_of("0 0 * * *", night("00:00")), start if "T" in start else night(start), events)
    return result, (result.state, f"{result.ended:%H:%M}")


def arrivals(warehouse, *times, hour=23):
    return [(night(each), partial(warehouse.insert, rows(hour))) for each in times]


def test_a_load_half_way_through_its_last_hour_is_waited_for(in_sqlite, mode, queries):
    in_sqlite.create(times=rows(*range(24)))
    _, ending = wait(mode, "00:00", arrivals(in_sqlite, "00:04", "00:13"))
    assert ending == ("success", "00:25")
    assert [f"{at:%H:%M}" for at, _ in queries] == ["00:00", "00:05", "00:10", "00:15", "00:20", "00:25"]


def test_polls_are_five_minutes_apart_around_the_deadline_too(in_sqlite, mode, queries):
    in_sqlite.create(times=rows(*range(23)))
    result, _ = wait(mode, "00:33")
    assert str(result.error).endswith("missing 2026-03-01 23:00 to 2026-03-02 00:00 UTC")
    assert min(later - earlier for (earlier, _), (later, _) in pairwise(queries)) == timedelta(minutes=5)


def test_poke_interval_is_obeyed_also_from_default_args(in_sqlite, queries):
    in_sqlite.create(times=rows(*range(24)))
    assert wait({}, "00:00", default_args={"poke_interval": 60})[1] == ("success", "00:10")
    assert len(queries) == 11


def test_rows_that_come_just_before_they_are_due_get_their_time_to_settle(in_sqlite, mode):
    in_sqlite.create(times=rows(*range(23)))
    assert wait(mode, "00:40", arrivals(in_sqlite, "00:58"))[1] == ("success", "01:10")


def test_a_load_that_never_ends_fails_the_gate(in_sqlite, mode):
    in_sqlite.create(times=rows(*range(24)))
    result, ending = wait(mode, "00:50", arrivals(in_sqlite, "00:52", "00:59", "01:04", "01:09", "01:14"))
    assert ending == ("failed", "01:10")
    assert "orders may still be loading" in str(result.error)


def test_a_late_start_still_watches_but_a_backfill_needs_only_rows(in_sqlite, mode):
    in_sqlite.create(times=rows(*range(24)))
    assert wait(mode, "09:00")[1] == ("success", "09:10")
    assert wait(mode, "2026-03-03T01:00:00+00:00")[1] == ("success", "01:00")


def test_a_gap_is_told_once_and_its_late_rows_have_to_settle(in_sqlite, mode):
    in_sqlite.create(times=rows(*range(23)))
    notifier, late = Recorder(), arrivals(in_sqlite, "01:32", "01:38")
    _, ending = wait(mode, "00:45", late, notifier=notifier, keep_waiting=timedelta(hours=2))
    assert ending == ("success", "01:50")
    assert (notifier.told[0], notifier.told[-1]) == (("01:00", [23]), ("01:50", []))


def test_a_lull_within_the_last_hour_does_not_end_it(in_sqlite, mode):
    in_sqlite.create(times=rows(*range(24)))
    feed = ORDERS.replace(due=Due("07:00", calendar_days=1))
    assert wait(mode, "2026-03-01T23:35:00+00:00", feed=feed)[1] == ("success", "00:10")


def test_more_partitions_than_a_trigger_remembers_still_settle(in_sqlite):
    in_sqlite.create()
    values = ", ".join(f"('{at}', 'us', {shard})" for at in rows(*range(24)) for shard in range(16))
    in_sqlite.sql(f"INSERT INTO orders VALUES {values}")
    feed = ORDERS.replace(require={"shard": range(16)})
    assert wait(MODES["deferred"], "01:30", feed=feed)[1] == ("success", "01:45")


def test_a_rescheduled_gate_keeps_its_worker_only_while_counts_settle(in_sqlite):
    in_sqlite.create(times=rows(*range(23)))
    starts = []

    def gate():
        starts.append(f"{datetime.now(UTC):%H:%M}")
        return PartitionCompletenessSensor(task_id="gate", feed=ORDERS, day="2026-03-01", mode="reschedule")

    result = run(gate, context_of("0 0 * * *", night("00:00")), night("00:00"), arrivals(in_sqlite, "00:08"))
    assert (starts, result.state, f"{result.ended:%H:%M}") == (["00:00", "00:05", "00:10"], "success", "00:20")


def test_a_database_that_is_down_is_waited_out(in_postgres, postgres, connect, mode):
    in_postgres.create(times=rows(*range(24)))
    at_port = partial(connect, conn_type="postgres", host="127.0.0.1", login="airflow", schema=postgres.name)
    at_port(port=free_port())
    assert wait(mode, "00:00", [(night("00:12"), partial(at_port, port=postgres.port))])[1] == ("success", "00:25")


def test_a_missing_table_fails_at_once(in_sqlite, mode):
    result, ending = wait(mode, "00:00")
    assert (ending, type(result.error)) == (("failed", "00:00"), PartitionCheckError)
    assert str(result.error) == "could not check orders: OperationalError: no such table: orders."


def test_a_slow_query_leaves_the_triggerers_loop_free(in_postgres):
    in_postgres.create(times=rows(*range(24)))
    slow = ORDERS.replace(key_pattern=Table("orders", "at_time", where="(SELECT true FROM pg_sleep(0.5))"))
    first = wait(MODES["deferred"], "00:00", feed=slow.replace(settle=timedelta(minutes=1)))[0].deferrals[0]

    async def ticks_during_the_query():
        event, ticks = asyncio.ensure_future(anext(CompletenessTrigger(**first.trigger.serialize()[1]).run())), 0
        while not event.done():
            ticks += await asyncio.sleep(0.01, result=1)
        return event.result().payload["verdict"], ticks

    verdict, ticks = asyncio.run(ticks_during_the_query())
    assert (verdict, ticks > 15) == ("complete", True)


def test_a_task_renders_the_connection_and_not_the_table():
    table = Table("orders", "at_time", where="note = '{{ 1 + 1 }}'")
    gate = PartitionCompletenessSensor(task_id="gate", feed=ORDERS.replace(key_pattern=table, conn_id="db{{ 1 + 1 }}"))
    gate.render_template_fields({})
    assert (gate.feed.key_pattern.where, gate.feed.conn_id) == ("note = '{{ 1 + 1 }}'", "db2")


def test_a_stored_wait_goes_on_with_its_counts(in_sqlite):
    """The sample is frozen. It saw two rows in each of two hours at 00:00."""
    stored = json.loads(SAMPLE.read_text())
    state, store = WaitState.from_json(stored["watch"]), StoreHook(StoreAccess.from_json(stored["access"]))
    assert state.feed == STORED_FEED
    in_sqlite.create("TEXT", ["2026030122", "2026030123"] * 2)
    assert state.poll(store, datetime.fromisoformat(night("00:05"))) is PollResult.WAIT
    assert state.poll(store, datetime.fromisoformat(night("00:10"))) is PollResult.COMPLETE
