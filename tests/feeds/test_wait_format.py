"""A wait's JSON outlives releases in a trigger. The sample is frozen: add new ones, and never edit it."""

import json
from datetime import timedelta
from pathlib import Path

import pytest

from airflow_business_calendar import Due, Feed, Window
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


def polled(feed, client, now):
    policy = PollingPolicy(started_at=now, interval=MINUTE, longest_interval=MINUTE, keep_waiting=60 * MINUTE)
    wait = WaitState(feed=feed, policy=policy, report=unchecked_report(feed, Window(at(0), at(24)), now), next_poll=now)
    wait.poll(S3Store(client), now)
    return wait


@pytest.mark.parametrize(("feed", "version"), [(HOURLY, 1), (SHARDS, 2)], ids=["hourly", "shards"])
def test_a_wait_keeps_everything_through_json(feed, version):
    wait = polled(feed, shards(), at(25, 30))
    stored = json.loads(json.dumps(wait.to_json(), sort_keys=True))
    again = WaitState.from_json(stored)
    assert stored["version"] == version
    assert (again.feed, again.policy, again.report) == (feed.replace(name=None), wait.policy, wait.report)
    assert again.alerted == wait.alerted != ()
    assert again.memory.usual_bytes == wait.memory.usual_bytes


def test_a_wait_keeps_the_calendar_days_of_its_due_time():
    wait = polled(SHARDS.replace(due=Due("01:00", calendar_days=3)), shards(), at(25, 30))
    assert WaitState.from_json(json.loads(json.dumps(wait.to_json()))).feed.due == Due("01:00", calendar_days=3)


def test_the_frozen_wait_carries_on():
    wait = WaitState.from_json(json.loads(Path(__file__).with_name("wait_v2.json").read_text()))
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
    with pytest.raises(ValueError, match="has format version 3, and this release reads up to 2"):
        WaitState.from_json({"version": 3})
