"""With no options, each mode holds back partial data and raises no false alarm."""

from datetime import datetime
from functools import partial

import pytest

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


def test_an_empty_file_is_a_gap(gate, mode):
    put(gate, "23#0.gz", "01:48", b"")
    assert ending(gate, mode, "02:50") == ("failed", "03:00")


def test_a_gate_that_is_cleared_gives_fresh_files_time_to_settle(gate, mode):
    put(gate, "23#0.gz", "08:58")
    assert ending(gate, mode, "09:00") == ("success", "09:08")


def test_a_server_whose_clock_is_ahead_passes_once_two_listings_agree(gate, mode):
    put(gate, "23#0.gz", "09:48")
    assert ending(gate, mode, "02:00") == ("success", "02:10")
