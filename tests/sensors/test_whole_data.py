"""With no options, each mode holds back partial data and raises no false alarm."""

from datetime import datetime, timedelta
from functools import partial

import pytest

from airflow_business_calendar.feeds.wait import WaitState
from airflow_business_calendar.sensors import completeness
from tests.sensors.gate import BUCKET, night

pytestmark = pytest.mark.slow


def put(gate, name, dated, body=b"x"):
    gate.s3.put(BUCKET, f"2026-03-01_{name}", body, datetime.fromisoformat(night(dated)))


def ending(gate, mode, start, events=()):
    result = gate.run(mode, start, events, settle=None)
    return result.state, f"{result.ended:%H:%M}"


@pytest.fixture(autouse=True)
def all_but_the_last_hour(gate):
    for hour in range(23):
        put(gate, f"{hour}#0.gz", "00:48")


def test_a_last_hour_that_came_at_its_usual_time_is_loaded_at_once(gate, mode):
    put(gate, "23#0.gz", "01:48")
    assert ending(gate, mode, "02:00") == ("success", "02:00")


def test_a_late_writer_is_waited_out(gate, mode):
    times = [f"02:{minute}" for minute in range(10, 38, 3)]
    events = [(night(time), partial(put, gate, f"23#{time}.gz", time)) for time in times]
    assert ending(gate, mode, "02:00", events) == ("success", "02:47")
    assert gate.notifier.told == [("02:47", [])]


@pytest.mark.parametrize(("start", "first", "end"), [("02:00", 5, "02:45"), ("01:30", 20, "02:48")])
def test_a_late_copy_that_keeps_old_times_is_waited_out(gate, mode, start, first, end):
    """The last file comes at 02:35. Polls are five minutes apart, from the start or else from 01:38."""
    times = [f"02:{minute:02}" for minute in range(first, 36, 5)]
    events = [(night(time), partial(put, gate, f"23#{time}.gz", "00:05")) for time in times]
    assert ending(gate, mode, start, events) == ("success", end)


def test_data_that_came_early_is_loaded_at_its_usual_time(gate, mode):
    put(gate, "23#0.gz", "00:05")
    assert ending(gate, mode, "01:00") == ("success", "01:48")


def test_an_empty_file_is_a_gap(gate, mode):
    put(gate, "23#0.gz", "01:48", b"")
    assert ending(gate, mode, "02:50") == ("failed", "03:00")


def test_a_gate_that_is_cleared_gives_fresh_files_time_to_settle(gate, mode):
    put(gate, "23#0.gz", "08:58")
    assert ending(gate, mode, "09:00") == ("success", "09:08")


def test_a_server_whose_clock_is_ahead_passes_once_two_listings_agree(gate, mode):
    put(gate, "23#0.gz", "09:48")
    assert ending(gate, mode, "02:00") == ("success", "02:10")


@pytest.mark.parametrize(("others", "last"), [("00:48", "10:59"), ("08:00", "10:59"), ("00:48", "03:01")])
def test_a_server_whose_clock_is_ahead_may_deliver_in_the_last_poll_interval(gate, mode, monkeypatch, others, last):
    """No poll is quite on time, least of all a rescheduled one."""
    sleep_exactly = WaitState.seconds_to_next_poll
    monkeypatch.setattr(WaitState, "seconds_to_next_poll", lambda *arguments: sleep_exactly(*arguments) + 1)
    monkeypatch.setattr(completeness, "safe_resume_time", lambda instant: instant + timedelta(seconds=20))
    put(gate, "22#0.gz", others)
    events = [(night("02:59"), partial(put, gate, "23#0.gz", last))]
    assert ending(gate, mode, "02:42", events) == ("success", "03:10")
    assert gate.notifier.told == [("03:10", [])]


def test_a_server_whose_clock_is_ahead_has_only_its_real_gap_while_the_gate_keeps_waiting(gate, mode):
    put(gate, "22#0.gz", "08:00")
    result = gate.run(mode, "02:45", settle=None, keep_waiting=timedelta(minutes=30))
    assert (result.state, f"{result.ended:%H:%M}") == ("failed", "03:30")
    assert {tuple(missing) for _, missing in gate.notifier.told} == {(23,)}
