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

from airflow_business_calendar.alerts.incident import MessageRef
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
    """Kills the first process that makes its ``fatal_call``-th read."""

    fatal_call: int
    calls: int = 0

    def get(self, key):
        self.calls += 1
        if self.calls == self.fatal_call:
            die_if_first(self.folder)
        return super().get(key)


def die_if_first(folder):
    with suppress(FileExistsError):
        (folder / "victim").touch(exist_ok=False)
        os.kill(os.getpid(), signal.SIGKILL)


class FileChannel(ListChannel):
    def __init__(self, folder, seconds=0.05, is_fatal=False):
        self.file, self.seconds, self.is_fatal = folder / "events", seconds, is_fatal

    def deliver(self, event, recipient):
        if self.is_fatal:
            die_if_first(self.file.parent)
        with self.file.open("a") as file:
            file.write(json.dumps({"pings": event.pings, "days": list(map(str, event.days))}) + "\n")
        time.sleep(self.seconds)
        return event.message or MessageRef("C1", "1")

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


def assert_one_ping_for_every_gap(store, channel, writers):
    """A task that is killed before its news is safe may lose that news, and no other."""
    days = {str(FRIDAY - timedelta(number)) for number, writer in enumerate(writers) if writer.exitcode == 0}
    [incident] = open_incidents({path.stem: path.read_text() for path in store.folder.glob("*.json")})
    assert list(map(str, incident.days)) == channel.events()[-1]["days"]
    assert set(map(str, incident.days)) >= days
    assert sum(event["pings"] for event in channel.events()) == 1
    return incident


@pytest.mark.parametrize("batch", range(RACES // RACES_AT_ONCE))
def test_nothing_is_lost_when_the_holder_of_the_lock_or_another_writer_is_killed(tmp_path_factory, batch):
    races = []
    for fatal_call in (None, None, None, 2, 3):
        folder = tmp_path_factory.mktemp(f"race-{batch}")
        store, channel = FatalStore(folder, fatal_call), FileChannel(folder, is_fatal=fatal_call is None)
        races.append((store, channel, start_writers(store, channel)))
    for store, channel, writers in races:
        assert exit_codes(writers) == [-signal.SIGKILL] + [0] * (WRITERS - 1)
        incident = assert_one_ping_for_every_gap(store, channel, writers)
        assert len(incident.days) == WRITERS or not channel.is_fatal


def test_a_slow_delivery_is_not_taken_for_a_killed_one(tmp_path):
    store, channel = FolderStore(tmp_path), FileChannel(tmp_path, seconds=5.5)
    writers = start_writers(store, channel)
    assert exit_codes(writers) == [0] * WRITERS
    assert_one_ping_for_every_gap(store, channel, writers)
