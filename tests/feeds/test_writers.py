"""A seeded simulation of real writers. Each knows when its data is really whole, and the wait is held to that."""

import os
import random
from datetime import timedelta
from itertools import count
from posixpath import normpath

import pytest

from airflow_business_calendar import Feed, Window
from airflow_business_calendar.feeds.poll import unchecked_report
from airflow_business_calendar.feeds.stores import File
from airflow_business_calendar.feeds.wait import PollingPolicy, PollResult, WaitState
from tests.feeds.support import at

CASES = int(os.environ.get("WRITER_CASES", "400"))
SECOND, MINUTE, HOUR = timedelta(seconds=1), timedelta(minutes=1), timedelta(hours=1)
TABLE, FOLDER = "out/", "hour=2026030100/"


class Writer:
    """Records each change to a folder, and is a store that shows the folder as it is at `now`."""

    def __init__(self, rng):
        self.rng, self.changes, self.now = rng, [], None
        self.clock = at(1) + rng.choice([-20, 0, 5, 70]) * MINUTE  # The last is late.
        self.attempts = count()
        self.age_of_original, self.parts_of_original = rng.randint(0, 48) * HOUR, rng.randint(2, 6)

    def pause(self, longest):
        self.clock += self.rng.randint(1, longest // SECOND) * SECOND

    def put(self, name, size=9, modified=None):
        """A name that starts with ../ lies at the table's root."""
        self.changes.append((self.clock, name, File(normpath(TABLE + FOLDER + name), size, modified or self.clock)))

    def delete(self, name):
        self.changes.append((self.clock, name, None))

    def folder(self, instant):
        files = {name: file for time, name, file in self.changes if time <= instant}
        return {name: file for name, file in files.items() if file}

    def clear(self):
        for name in self.folder(self.clock):
            self.delete(name)

    def files(self, root, prefixes, limit=None):
        return (file for file in self.folder(self.now).values() if file.key.startswith(tuple(prefixes)))


# Each writer yields wherever a crash would leave a sign. docs/reference/feeds.md#what-no-listing-can-show has the rest.


def spark(out, marker):
    """Tasks write to _temporary, however slowly. The commit moves each file, with its old time, and then marks."""
    out.clear()
    attempt = next(out.attempts)
    names = [f"part-{n}-{attempt}.gz" for n in range(out.rng.randint(1, 4))]
    written = {}
    for name in names:
        out.put(f"_temporary/0/{name}")
        written[name] = out.clock
        yield
        out.pause(15 * MINUTE)
    for name in names:
        yield
        out.put(name, modified=written[name])
        out.delete(f"_temporary/0/{name}")
        out.pause(MINUTE)
    if marker:
        yield
        out.put("_SUCCESS", 0)


def spark_partition_by(out, _marker):
    """Files are staged at the table's root, and each task commits its own, however long the slowest takes."""
    out.clear()
    attempt, staging = next(out.attempts), out.rng.choice(["_temporary/0/_temporary/attempt", ".spark-staging-7f"])
    names = [f"part-{n}-{attempt}.gz" for n in range(out.rng.randint(1, 4))]
    for name in names:
        out.put(f"../{staging}/{FOLDER}{name}")
    for name in names:
        yield
        out.pause(30 * MINUTE)
        out.put(name)
        out.delete(f"../{staging}/{FOLDER}{name}")


def firehose(out, _marker):
    """Whole objects, at most a buffer interval of 5 minutes apart. It is a service, and does not crash halfway."""
    for n in range(out.rng.randint(1, 9)):
        out.pause(5 * MINUTE)
        out.put(f"stream-{n}.gz")
    yield from ()


def sftp_upload(out, marker):
    """One file grows, under its own name or a temporary one."""
    name = out.rng.choice(["data.csv", "data.csv.filepart"])
    out.clear()
    for size in range(out.rng.randint(2, 30)):
        out.pause(55 * SECOND)
        out.put(name, size)
        if marker or name != "data.csv" or not size:
            yield
    out.clear()
    out.put("data.csv", 99)
    if marker:
        out.pause(MINUTE)
        out.put("_SUCCESS", 0)


def copy_with_old_times(out, marker):
    """rsync -a: each file is hidden until it is whole, and then has the original's time. The marker sorts first."""
    original = at(0) - out.age_of_original
    if marker:
        out.put("_SUCCESS", 0, original + MINUTE)
    for name in (f"part-{n}.gz" for n in range(out.parts_of_original)):
        if name not in out.folder(out.clock):
            out.put(hidden := f".{name}.Xk3b9Q")
            yield
            out.pause(8 * MINUTE)
            out.delete(hidden)
            out.put(name, modified=original)


def copy_with_marker_first(out, _marker):
    """aws s3 sync: objects get the time of their copy, and _SUCCESS sorts first."""
    out.put("_SUCCESS", 0)
    yield
    for n in range(out.rng.randint(1, 6)):
        out.pause(8 * MINUTE)
        out.put(f"part-{n}.gz")


WRITERS = {
    spark: ("s3://b", ["", "part-*.gz"], [False, True]),
    spark_partition_by: ("s3://b", ["", "part-*.gz"], [False]),
    firehose: ("s3://b", ["", "*.gz"], [False]),
    sftp_upload: ("file://", ["data.csv"], [False, True]),
    copy_with_old_times: ("file://", ["", "part-*"], [False, True]),
    copy_with_marker_first: ("s3://b", [""], [True]),
}


def write(writer, out, marker):
    """Let it finish, crash, or crash and be retried. Gives the time when the data is whole, or None."""
    fate = out.rng.choice(["finishes", "crashes", "is retried"])
    if fate != "finishes":
        crash_at = out.rng.randrange(8)
        if not any(step == crash_at for step, _ in enumerate(writer(out, marker))):
            return out.changes[-1][0]
        if fate == "crashes":
            return None
        out.pause(30 * MINUTE)
    for _ in writer(out, marker):
        pass
    return out.changes[-1][0]


@pytest.mark.slow
@pytest.mark.parametrize("writer", WRITERS, ids=lambda writer: writer.__name__)
def test_the_wait_passes_only_once_the_data_is_whole_and_then_soon(writer):
    store, patterns, markers = WRITERS[writer]
    endings = set()
    for seed in range(CASES):
        rng = random.Random(seed)
        out, marker, pattern = Writer(rng), rng.choice(markers), rng.choice(patterns)
        whole_at = write(writer, out, marker)
        delay = rng.choice([0, 20]) * MINUTE
        feed = Feed(
            "f",
            f"{store}/{TABLE}hour=%Y%m%d%H/{pattern}",
            marker_pattern="_SUCCESS" if marker else None,
            arrival_delay=delay,
            buffer=5 * HOUR,
        )
        start, interval = at(1) + rng.randint(-30, 90) * MINUTE, rng.choice([1, 2, 5]) * MINUTE
        policy = PollingPolicy(started_at=start, interval=interval, longest_interval=interval if whole_at else HOUR)
        report = unchecked_report(feed, Window(at(0), at(1)), start)
        wait, result = WaitState(feed=feed, policy=policy, report=report, next_poll=start), PollResult.WAIT
        while result is PollResult.WAIT:
            out.now = wait.next_poll
            result = wait.poll(out, out.now)

        endings.add(result)
        assert result is (PollResult.COMPLETE if whole_at else PollResult.INCOMPLETE), seed
        if whole_at:
            settle = MINUTE if pattern == "data.csv" and not marker else 10 * MINUTE
            assert whole_at <= out.now <= max(start, at(1) + delay, max(whole_at, at(1)) + settle + interval), seed
    assert PollResult.COMPLETE in endings
    assert PollResult.INCOMPLETE in endings or writer is firehose
