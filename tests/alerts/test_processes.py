"""Real processes that alert at the same moment, on a folder that has no more atomic operations than Variables."""

import json
import multiprocessing
import os
import signal
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import pytest

from airflow_business_calendar.alerts import MessageRef
from tests.alerts.support import FRIDAY, NOW, TASK, ListChannel, notify, open_incidents, report

pytestmark = pytest.mark.slow

RACES = 20
RACES_AT_ONCE = 5
WRITERS = 6


@pytest.fixture
def waits():
    """In place of the simulated clock."""


@dataclass
class FolderStore:
    folder: Path

    def get(self, key):
        with suppress(FileNotFoundError):
            return (self.folder / f"{key}.json").read_text()

    def set(self, key, value):
        draft = self.folder / f"{os.getpid()}.draft"
        draft.write_text(value)
        draft.replace(self.folder / f"{key}.json")

    def delete(self, key):
        (self.folder / f"{key}.json").unlink(missing_ok=True)


@dataclass
class FatalStore(FolderStore):
    """Kills the first process that gets the lock, at its ``fatal_write``-th write after that."""

    fatal_write: int
    writes_left: int | None = None

    def set(self, key, value):
        super().set(key, value)
        if self.writes_left is None and key.endswith("-lock") and json.loads(value)["renewals"] > 1:
            with suppress(FileExistsError):
                (self.folder / "victim").touch(exist_ok=False)
                self.writes_left = self.fatal_write
        if self.writes_left == 0:
            os.kill(os.getpid(), signal.SIGKILL)
        if self.writes_left:
            self.writes_left -= 1


class FileChannel(ListChannel):
    def __init__(self, folder, seconds=0.05):
        self.file, self.seconds = folder / "events", seconds

    def deliver(self, event, recipient, message):
        with self.file.open("a") as file:
            file.write(json.dumps({"pings": event.pings, "days": list(map(str, event.days))}) + "\n")
        time.sleep(self.seconds)
        return message or MessageRef("C1", "1")

    def events(self):
        return [json.loads(line) for line in self.file.read_text().splitlines()]


def start_writers(store, channel):
    """Each has a gap on a day of its own."""
    context = multiprocessing.get_context("fork")
    start_at = time.monotonic() + 1

    def write(number):
        found = report(FRIDAY - timedelta(number), missing=[1], checked_at=NOW)
        time.sleep(max(start_at - time.monotonic(), 0))
        notify(store, channel, found, TASK._replace(task_id=f"gate_{number}"))

    writers = [context.Process(target=write, args=[number], daemon=True) for number in range(WRITERS)]
    for writer in writers:
        writer.start()
    return writers


def exit_codes(writers):
    for writer in writers:
        writer.join(60)
    return sorted(writer.exitcode for writer in writers)


def assert_one_ping_for_every_gap(store, channel):
    days = sorted(str(FRIDAY - timedelta(number)) for number in range(WRITERS))
    [incident] = open_incidents({path.stem: path.read_text() for path in store.folder.glob("*.json")})
    assert list(map(str, incident.days)) == channel.events()[-1]["days"] == days
    assert sum(event["pings"] for event in channel.events()) == 1


@pytest.mark.parametrize("batch", range(RACES // RACES_AT_ONCE))
def test_nothing_is_lost_when_the_holder_of_the_lock_is_killed(tmp_path_factory, batch):
    races = []
    # The holder's writes: it renews the lock, records the gaps, renews it, counts a copy, and records the delivery.
    for fatal_write in range(RACES_AT_ONCE):
        folder = tmp_path_factory.mktemp(f"race-{batch}")
        store, channel = FatalStore(folder, fatal_write), FileChannel(folder)
        races.append((store, channel, start_writers(store, channel)))
    for store, channel, writers in races:
        assert exit_codes(writers) == [-signal.SIGKILL] + [0] * (WRITERS - 1)
        assert_one_ping_for_every_gap(store, channel)


def test_a_slow_delivery_is_not_taken_for_a_killed_one(tmp_path):
    store, channel = FolderStore(tmp_path), FileChannel(tmp_path, seconds=5.5)
    assert exit_codes(start_writers(store, channel)) == [0] * WRITERS
    assert_one_ping_for_every_gap(store, channel)
