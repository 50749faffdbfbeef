"""What a check costs, in requests, keys and memory."""

import json
import tracemalloc
from datetime import timedelta

import pytest

from airflow_business_calendar import CompletenessReport, Feed
from airflow_business_calendar.feeds.keyword_form import hourly_feed
from tests.feeds.support import (
    DAY,
    DIRECTORY_BUCKET,
    MARKER,
    MUCH_LATER,
    PATTERN,
    FakeS3,
    all_but,
    at,
    check,
    hours,
    key,
    poll_again,
)

SHAPES = {
    "events/%Y-%m-%d/%H/": "events/2026-03-01/{:02}/",
    "events/%Y-%m-%d/hour=%-H/": "events/2026-03-01/hour={}/",
    "1/1_%Y-%m-%d_%-H#*": "1/1_2026-03-01_{}#",
    "2/2_%Y-%m-%d_%-H*": "2/2_2026-03-01_{}#",
    "3/3_%Y-%m-%d_%-H*": "3/3_2026-03-01_{}_",
    "trail/%Y%m%dT%H*": "trail/20260301T{:02}",
}


STAGED_ABOVE = "events/%Y-%m-%d/hour=%-H/"  # One more page is read, to look for partitionBy's staging files.


def day_of(files, pattern="events/%Y-%m-%d/%H/", gaps=(), extra=()):
    names = [*extra, *(f"part-{n:05}" for n in range(files))]
    return FakeS3(start + name for start in map(SHAPES[pattern].format, all_but(*gaps)) for name in names)


@pytest.mark.parametrize("gaps", [(), (0, 1, 13, 23)])
@pytest.mark.parametrize("pattern", SHAPES)
def test_a_small_day_takes_one_request(pattern, gaps):
    client = day_of(41, pattern, gaps)
    assert check(client, pattern, bucket_name="exports").missing == hours(*gaps)
    assert len(client.requests) == 1 + (pattern == STAGED_ABOVE)


@pytest.mark.parametrize(
    ("options", "requests"),
    [
        ({"marker_pattern": MARKER}, 1),
        ({"settle": timedelta(minutes=5)}, 1),
        ({"marker_pattern": MARKER, "min_bytes": 2}, 1),
    ],
)
def test_a_small_day_with_options(options, requests):
    client = day_of(3, extra=["_SUCCESS"])
    assert check(client, **options).complete
    assert len(client.requests) == requests


def test_the_days_around_it_cost_nothing():
    client = FakeS3(key(hour, f"part-{n}") for hour in range(-48, 72) for n in range(30))
    assert check(client).complete
    assert (len(client.requests), client.keys_read) == (1, 720)


@pytest.mark.parametrize("gaps", [(), (1, 2, 13)])
@pytest.mark.parametrize("pattern", SHAPES)
def test_a_large_day_reads_each_key_once(pattern, gaps):
    client = day_of(250, pattern, gaps)
    assert check(client, pattern, bucket_name="exports").missing == hours(*gaps)
    more = pattern == STAGED_ABOVE
    assert (len(client.requests), client.keys_read) == (6 + more, 250 * (24 - len(gaps)) + 1000 * more)


@pytest.mark.parametrize(
    ("extra", "options"),
    [
        (["_SUCCESS"], {"marker_pattern": MARKER}),
        (["_SUCCESS"], {"marker_pattern": MARKER, "optional_hours": range(6)}),
        (["ready"], {"marker_pattern": "events/%Y-%m-%d/%H/ready"}),
        (["", "_SUCCESS", *(f"_temporary/{n}" for n in range(20))], {"marker_pattern": MARKER}),
        ([], {"min_bytes": 100}),
    ],
    ids=["marker first", "marker and optional hours", "marker last", "leftovers", "min_bytes"],
)
def test_a_large_day_with_more_to_tell_apart(extra, options):
    client = day_of(100, extra=extra)
    assert check(client, **options).complete
    assert len(client.requests) == 3


@pytest.mark.parametrize(("files", "requests"), [(41, 1), (100, 25)])
def test_a_directory_bucket_costs_the_same(files, requests):
    client = day_of(files, gaps=[13])
    assert check(client, "events/%Y-%m-%d/%H/", bucket_name=DIRECTORY_BUCKET).missing == hours(13)
    assert len(client.requests) == requests


@pytest.mark.slow
def test_a_year():
    client = FakeS3(key(hour) for hour in range(365 * 24) if hour != 5000)
    report = check(client, start=at(0), end=at(365 * 24))
    assert (report.missing, len(report.days), len(client.requests)) == (hours(5000), 365, 9)


def test_a_wait_asks_only_about_hours_that_can_have_changed():
    delay = timedelta(minutes=30)
    client, feed = day_of(3, gaps=[13]), hourly_feed(PATTERN, arrival_delay=delay)

    def asked_at(now):
        nonlocal report
        client.requests.clear()
        report = poll_again(client, feed, report, now)
        return [request["Prefix"] for request in client.requests]

    report = check(client, now=at(1, 19), arrival_delay=delay)
    assert client.requests == []
    assert len(asked_at(at(24))) == 1
    assert asked_at(at(24, 19)) == [key(13, "")]
    client.put(key(13))
    assert asked_at(at(24, 19)) == [key(13, "")]
    assert asked_at(at(24, 19)) == []
    assert asked_at(at(24, 30)) == [key(23, "")]
    assert report.complete


def test_a_wait_for_many_hours_skips_those_that_are_present():
    gaps = (0, 4, 8, 12, 16, 20)
    client = day_of(500, gaps=gaps)
    report = check(client)
    client.requests.clear()
    assert poll_again(client, hourly_feed(PATTERN), report, report.checked_at).missing == hours(*gaps)
    assert len(client.requests) <= len(gaps)


@pytest.mark.slow
def test_memory_does_not_grow_with_the_keys():
    def peak(files):
        client = day_of(files)
        tracemalloc.start()
        try:
            assert check(client).complete
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(1500) < 1.5 * peak(150)


SHARDS = Feed("f", "s3://b/%Y%m%d/part-{shard}.avro", every="day", require={"shard": range(1000)})


def test_the_largest_report_of_a_thousand_shards_is_under_100_kb():
    client, feed = FakeS3(), SHARDS.replace(track_changes=True, min_volume=0.5, settle=timedelta(hours=1))
    for week in range(4):
        for shard in range(1000):
            name, is_settling = f"{DAY - timedelta(weeks=week):%Y%m%d}/part-{shard}.avro", shard % 2
            client.put(name, 10**10 + shard, at(24 * is_settling) + timedelta(microseconds=123_457 + shard))
    report = feed.check(day=DAY, client=client, now=at(24, 30))
    assert (report.count("pending"), report.partitions[0].usual_bytes) == (1000, 10**10)
    assert len(json.dumps(report.to_json())) < 100_000


@pytest.mark.slow
def test_the_report_of_a_year_of_quarter_hours_is_small_and_opens_whole():
    feed = Feed("f", "s3://b/%Y%m%d%H%M.csv", every=timedelta(minutes=15))
    client = FakeS3(f"{at(0, 15 * n):%Y%m%d%H%M}.csv" for n in range(365 * 96) if n != 5)
    report = feed.check(start=at(0), end=at(365 * 24), client=client, now=MUCH_LATER)
    stored = report.to_json()
    assert len(json.dumps(stored)) < 250_000
    assert (stored["missing"], "present" in stored) == (["2026-03-01T01:15:00+00:00"], False)
    assert CompletenessReport.from_json(stored) == report
