"""A wait's JSON outlives releases in a trigger. The samples are frozen: add new ones, and never edit these."""

import json
import random
from datetime import timedelta
from pathlib import Path

import pytest

from airflow_business_calendar import Due, Feed, Manifest, Window
from airflow_business_calendar.feeds.poll import unchecked_report
from airflow_business_calendar.feeds.stores.s3 import S3Store
from airflow_business_calendar.feeds.wait import PollingPolicy, PollResult, WaitState
from tests.feeds.support import MARKER, PATTERN, FakeS3, at

MINUTE = timedelta(minutes=1)
HOURLY = Feed(
    None,
    PATTERN,
    marker_pattern=f"s3://markers/{MARKER}",
    timezone="Asia/Tokyo",
    key_timezone="+05:30",
    hour_label="end",
    arrival_delay=MINUTE,
    buffer=2 * MINUTE,
    settle=timedelta(seconds=0.5),
    min_bytes=4,
    optional_hours=[5, 6],
    allow_missing=7,
)
SHARDS = Feed(
    "orders",
    "s3://dumps/%Y%m%d/{shard:02}",
    every="day",
    require={"shard": range(4)},
    due=Due("01:00", business_days=1),
    settle=10 * MINUTE,
    min_volume=0.5,
    volume_calendar="US",
    track_changes=True,
)


def shards():
    """Shard 0 is whole, 1 is small, 2 was written at 00:55 and 3 is absent. Each usually has 100 bytes."""
    client = FakeS3()
    for name in (f"202602{day}/{shard:02}" for day in ("08", "15", "22") for shard in range(4)):
        client.put(name, 100)
    client.put("20260301/00", 100, at(23))
    client.put("20260301/01", 10, at(23))
    client.put("20260301/02", 100, at(24, 55))
    return client


def polled(feed, client, now, window=None):
    policy = PollingPolicy(started_at=now, interval=MINUTE, longest_interval=MINUTE, keep_waiting=60 * MINUTE)
    report = unchecked_report(feed, window or Window(at(0), at(24)), now)
    wait = WaitState(feed=feed, policy=policy, report=report, next_poll=now)
    wait.poll(S3Store(client), now)
    return wait


@pytest.mark.parametrize("feed", [HOURLY, SHARDS], ids=["hourly", "shards"])
def test_a_wait_keeps_everything_through_json(feed):
    wait = polled(feed, shards(), at(25, 30))
    argument, event = json.loads(json.dumps([wait.to_json(), wait.to_event(PollResult.ALERT)], sort_keys=True))
    in_trigger, (back_in_task, _) = WaitState.from_json(argument), WaitState.from_event(event)
    for again in (in_trigger, back_in_task):
        assert (again.feed, again.policy, again.memory) == (feed, wait.policy, wait.memory)
        assert again.alerted == wait.alerted is not None
    assert back_in_task.report == wait.report
    for each in (wait, in_trigger):
        each.poll(S3Store(shards()), at(26, 30))
    assert in_trigger.report == wait.report


def test_a_wait_keeps_the_calendar_days_of_its_due_time():
    wait = polled(SHARDS.replace(due=Due("01:00", calendar_days=3)), shards(), at(25, 30))
    assert WaitState.from_json(json.loads(json.dumps(wait.to_json()))).feed.due == Due("01:00", calendar_days=3)


def frozen(name):
    return WaitState.from_json(json.loads(Path(__file__).with_name(name).read_text()))


def test_the_frozen_wait_of_version_3_opens_whole():
    wait, again = polled(SHARDS, shards(), at(25)), frozen("wait_v3.json")
    assert (again.feed, again.policy, again.report, again.memory) == (SHARDS, wait.policy, wait.report, wait.memory)


LISTED = Feed(
    "stock",
    "s3://dumps/out/",
    every="day",
    expected_on="ALL",
    due=Due("07:00"),
    dated_by="modified",
    manifest=Manifest("list.json", "files"),
    min_files=2,
    list_files=True,
)


def test_the_frozen_wait_for_a_manifest_opens_whole():
    again = frozen("wait_v3_manifest.json")
    assert (again.feed, again.report) == (LISTED, polled(LISTED, FakeS3(), at(6)).report)


def test_a_wait_that_0_2_stored_ends_by_its_stored_options():
    """It has no marker and no settle, so an empty file beside a staging file counts at once."""
    stored = json.loads(Path(__file__).parents[1].joinpath("sensors", "trigger_v1.json").read_text())
    wait, client = WaitState.from_json(stored["kwargs"]["watch"]), FakeS3()
    for hour in range(24):
        client.put(f"2026-03-01_{hour}#0.gz", 0, at(26, 4))
        client.put(f"2026-03-01_{hour}#1.gz.tmp", 1, at(26, 4))
    assert wait.poll(S3Store(client), at(26, 5)) is PollResult.COMPLETE


def test_ten_days_of_a_thousand_tracked_shards_fit_a_triggers_arguments():
    feed = Feed("f", "s3://b/%Y%m%d/{shard}-*", every="day", require={"shard": range(1000)}, track_changes=True)
    chance, now = random.Random(1), at(240, 30)
    written = {
        f"202603{day:02}/{shard}-{chance.getrandbits(64):x}": shard for day in range(1, 11) for shard in range(1000)
    }
    client = FakeS3(written)
    for name, shard in written.items():
        client.put(name, chance.getrandbits(30), now - chance.random() * (9 if shard % 2 else 900) * MINUTE)
    wait = polled(feed, client, now, Window(at(0), at(240)))
    stored = wait.to_json()
    assert len(json.dumps(stored)) < 32_000  # MySQL holds 64 kB, and encryption adds a third.

    again = WaitState.from_json(stored)
    results = [again.poll(S3Store(client), now + minutes * MINUTE) for minutes in (1, 11)]
    assert (results, again.report.changed_since(wait.report)) == ([PollResult.WAIT, PollResult.COMPLETE], ())


def test_the_frozen_wait_of_version_2_carries_on():
    wait = frozen("wait_v2.json")
    assert [each.reason for each in wait.report.partitions] == [
        None,
        "far below its usual volume",
        "files still changing",
        "no files",
    ]
    # The store has no history left, so the usual volume can only come from the sample.
    client = FakeS3()
    for shard, size in enumerate([100, 10, 100]):
        client.put(f"20260301/{shard:02}", size, at(23))
    assert wait.poll(S3Store(client), at(25, 5)) is PollResult.ALERT
    assert [each.state for each in wait.report.partitions] == ["present", "missing", "present", "missing"]
    assert wait.report.feed == "orders"


def test_a_later_format_is_refused():
    with pytest.raises(ValueError, match="has format version 4, and this release reads up to 3"):
        WaitState.from_json({"version": 4})
