"""The recipes of docs/feeds.md and its reference, as printed there."""

import json
import os
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from airflow_business_calendar import CompletenessReport, Feed
from tests.feeds.support import LONG_AGO, MUCH_LATER, FakeS3, utc
from tests.feeds.test_manifests import SHA256, Bucket
from tests.test_docs import ROOT, samples

pytest.importorskip("asyncssh", reason="the first recipe's store needs the sftp extra")

HOURS = range(24)


@pytest.fixture(scope="module")
def page():
    namespace = {}
    for sample in samples(ROOT / "docs" / "feeds.md") + samples(ROOT / "docs" / "reference" / "feeds.md"):
        exec(sample, namespace)
    return namespace


def check(feed, client, now=MUCH_LATER, **window):
    report = feed.check(client=client, now=now, **window)
    assert CompletenessReport.from_json(json.loads(json.dumps(report.to_json()))) == report
    return report


def gaps(report):
    return [(each.start, each.values, each.reason) for each in report.partitions if each.state == "missing"]


INVENTORY, COSTS, VENUE = "inventory/photos/daily/", "cur/main/20260301-20260401/", "venue/2026-03-01/part_"
EXPORTED, METADATA = (f"cur/main/{folder}/BILLING_PERIOD=2026-03/" for folder in ("data", "metadata"))


@pytest.mark.parametrize(
    ("recipe", "manifest", "content", "data", "others"),
    [
        ("delivery", "out/20260301/SHA256SUMS", f"{SHA256}  a.csv\n", "out/20260301/a.csv", []),
        (
            "inventory",
            f"{INVENTORY}2026-03-01T01-00Z/manifest.json",
            {"fileFormat": "CSV", "files": [{"key": f"{INVENTORY}data/93.csv.gz", "size": 1, "MD5checksum": "f1"}]},
            f"{INVENTORY}data/93.csv.gz",
            [f"{INVENTORY}2026-03-01T01-00Z/manifest.checksum", f"{INVENTORY}data/12.csv.gz"],
        ),
        (
            "costs",
            f"{METADATA}main-Manifest.json",
            {"executionId": "new", "dataFiles": [f"s3://reports/{EXPORTED}new/main-00001.snappy.parquet"]},
            f"{EXPORTED}new/main-00001.snappy.parquet",
            [f"{EXPORTED}old/main-00001.snappy.parquet", f"{METADATA}old/main-Manifest.json"],
        ),
        (
            "legacy_costs",
            f"{COSTS}main-Manifest.json",
            {"assemblyId": "new", "reportKeys": [f"{COSTS}new/main-1.csv.gz"]},
            f"{COSTS}new/main-1.csv.gz",
            [f"{COSTS}old/main-1.csv.gz", f"{COSTS}old/main-Manifest.json", f"{COSTS}new/main-Manifest.json"],
        ),
        (
            "unload",
            f"{VENUE}manifest",
            {"entries": [{"url": f"s3://exports/{VENUE}0000_part_00", "meta": {"content_length": 1}}]},
            f"{VENUE}0000_part_00",
            [f"{VENUE}0001_part_00"],
        ),
    ],
)
def test_a_manifests_recipe_waits_for_the_listed_file_and_no_other(page, recipe, manifest, content, data, others):
    feed, bucket = page[recipe].replace(list_files=True), Bucket(others)
    bucket.write(manifest, content if isinstance(content, str) else json.dumps(content))
    assert [reason for *_, reason in gaps(check(feed, bucket, day="2026-03-01"))] == ["listed files absent"]
    bucket.put(data, last_modified=utc("2026-03-01 05:00"))
    assert [url.split("/", 3)[3] for url in check(feed, bucket, day="2026-03-01").files] == [data]


@pytest.fixture
def positions(page, tmp_path):
    return page["positions"].replace(key_pattern=f"file://{tmp_path}/positions_%Y%m%d.csv", conn_id=None)


def test_fridays_file_is_pending_over_a_long_weekend(positions):
    # The Fed is closed on Monday 19 January 2026, and 07:00 in New York is 12:00 UTC.
    states = {
        now: check(positions, None, utc(now), day="2026-01-16").partitions[0].state
        for now in ("2026-01-17 12:00", "2026-01-19 12:00", "2026-01-20 11:59", "2026-01-20 12:00")
    }
    assert list(states.values()) == ["pending", "pending", "pending", "missing"]


def test_no_file_is_expected_for_a_holiday_and_a_file_counts_a_minute_after_it_is_written(positions, tmp_path):
    (tmp_path / "positions_20260116.csv").write_text("x")
    os.utime(tmp_path / "positions_20260116.csv", (utc("2026-01-16 21:59").timestamp(),) * 2)
    report = check(
        positions, None, utc("2026-01-16 22:00"), start="2026-01-16T00:00-05:00", end="2026-01-20T00:00-05:00"
    )
    assert (report.complete, report.expected) == (True, (utc("2026-01-16 05:00"),))
    assert str(check(positions, None, day="2026-01-20")).startswith(
        "0 of 1 days present for 2026-01-20 in positions; missing Tue 2026-01-20"
    )


def test_one_regions_missing_hour_is_a_gap_that_names_the_region(page):
    keys = {f"region={region}/dt=2026-03-09/hour={hour:02}/a.gz" for region in ("us", "eu", "ap") for hour in HOURS}
    assert check(page["web_logs"], FakeS3(keys), day="2026-03-09").complete

    lost = {f"region=ap/dt=2026-03-09/hour={hour}/a.gz" for hour in (13, 14)}
    report = check(page["web_logs"], FakeS3(keys - lost), day="2026-03-09")
    assert (report.complete, len(report.expected), len(report.present), len(report.partitions)) == (False, 24, 22, 72)
    assert gaps(report) == [(utc(f"2026-03-09 {hour}:00"), {"region": "ap"}, "no files") for hour in (13, 14)]
    assert str(report).endswith("missing region=ap: 2026-03-09 13:00 to 15:00 UTC")


@pytest.mark.parametrize(
    ("day", "midnight", "count"), [("2026-03-29", "2026-03-28 23:00", 92), ("2026-10-25", "2026-10-24 22:00", 100)]
)
def test_quarter_hours_on_the_days_of_a_clock_change(page, day, midnight, count):
    starts = [utc(midnight) + timedelta(minutes=15 * n) for n in range(count)]
    keys = [f"{start.astimezone(ZoneInfo('Europe/Berlin')):%Y-%m-%d/%H%M%z}.csv" for start in starts]
    report = check(page["readings"], FakeS3(keys[:13] + keys[14:]), day=day)
    assert (report.expected, report.missing) == (tuple(starts), (starts[13],))
    assert str(report).startswith(f"{count - 1} of {count} quarter-hours present")


def test_a_thousand_shards(page):
    client = FakeS3(f"orders/2026-03-09/part-{shard:03}.avro" for shard in range(1000) if shard not in (7, 8, 9, 999))
    report = check(page["orders"], client, day="2026-03-09")
    assert [values["shard"] for _, values, _ in gaps(report)] == [7, 8, 9, 999]
    assert str(report).endswith("missing shard=7-9, 999: Mon 2026-03-09")


@pytest.mark.parametrize(
    ("days", "due_on"),
    [({"calendar_days": 5}, 5), ({"calendar_days": 4, "business_days": 1}, 6), ({"business_days": 5}, 7)],
)
def test_a_statement_that_is_due_on_a_date_or_a_working_day(page, days, due_on):
    statement = page["statement"].replace(expected_on="USNY", due=page["Due"]("09:00", **days))
    assert check(statement, FakeS3(), day="2026-03-31").deadline == utc(f"2026-04-{due_on:02} 13:00")


def test_a_marker_in_each_folder_of_a_disk(page, tmp_path):
    logs = page["app_logs"]
    logs = logs.replace(key_pattern=logs.key_pattern.replace("/data", str(tmp_path)))
    for region in ("us", "eu", "ap"):
        for hour in range(24):
            (folder := tmp_path / f"logs/region={region}/dt=2026-03-09/hour={hour:02}").mkdir(parents=True)
            (folder / "part-0").write_text("x")
            if (region, hour) != ("eu", 13):
                (folder / "_SUCCESS").touch()
    gaps = [(each.values["region"], each.start.hour) for each in logs.check(day="2026-03-09").partitions if each.reason]
    assert gaps == [("eu", 13)]


def test_one_file_a_month(page):
    client = FakeS3(["statement_2026-01.pdf"])
    report = check(
        page["statement"], client, utc("2026-03-03 08:59"), start="2026-01-31T00:00Z", end="2026-03-01T00:00Z"
    )
    assert (report.present, report.pending) == ((utc("2026-01-01"),), (utc("2026-02-01"),))
    assert report.deadline == utc("2026-03-05 09:00")
    assert "missing 2026-02" in str(check(page["statement"], client, day="2026-02-28"))


def test_one_marker_for_a_day_of_hours(page):
    client = FakeS3(f"events/dt=2026-03-09/hour={hour:02}/a" for hour in HOURS if hour != 5)
    assert len(check(page["events"], client, utc("2026-03-10 00:59"), day="2026-03-09").pending) == 24
    assert {reason for _, _, reason in gaps(check(page["events"], client, day="2026-03-09"))} == {
        "no marker",
        "no files",
    }

    client.put("events/dt=2026-03-09/_SUCCESS")
    assert gaps(check(page["events"], client, day="2026-03-09")) == [
        (utc("2026-03-09 05:00"), {}, "a marker but no data")
    ]
    client.put("events/dt=2026-03-09/hour=05/a")
    assert check(page["events"], client, utc("2026-03-10 00:00"), day="2026-03-09").complete


@pytest.fixture
def trips():
    """April and May 2026: 1,000 bytes an hour, but 100 on weekends and on Memorial Day."""
    client = FakeS3()
    for hour in range(61 * 24):
        start = datetime(2026, 4, 1) + timedelta(hours=hour)
        is_quiet = start.weekday() >= 5 or start.date() == date(2026, 5, 25)
        client.put(f"trips/{start:%Y/%m/%d/%H}.parquet", 100 if is_quiet else 1000)
    return client


def test_an_hour_at_a_tenth_of_its_usual_size_does_not_count(page, trips):
    trips.put("trips/2026/05/26/09.parquet", 100)
    report = check(page["trips"], trips, day="2026-05-26")
    assert gaps(report) == [(utc("2026-05-26 09:00"), {}, "far below its usual volume")]
    assert (report.partitions[9].stats.size, report.partitions[9].usual_bytes) == (100, 1000)


@pytest.mark.parametrize("day", ["2026-05-24", "2026-05-25"], ids=["Sunday", "Memorial Day"])
def test_a_quiet_sunday_or_holiday_raises_no_alarm(page, trips, day):
    report = check(page["trips"], trips, day=day)
    assert (report.complete, report.warnings) == (True, ())


def test_a_holiday_is_still_held_to_the_closed_days_usual(page, trips):
    assert len(check(page["trips"].replace(volume_calendar=None), trips, day="2026-05-25").missing) == 24
    trips.put("trips/2026/05/25/09.parquet", 24)
    assert check(page["trips"], trips, day="2026-05-25").missing == (utc("2026-05-25 09:00"),)


@pytest.mark.parametrize(
    "rewrite",
    [("a.parquet", 11, LONG_AGO), ("a.parquet", 10, utc("2026-04-01")), ("b.parquet", 0, LONG_AGO)],
    ids=["bytes", "time", "files"],
)
def test_a_day_that_was_rewritten_after_its_load_is_seen(rewrite):
    ledger = Feed("ledger", "s3://exports/ledger/%Y-%m-%d/*.parquet", every="day", track_changes=True)
    client, window = FakeS3(), {"start": "2026-03-09T00:00Z", "end": "2026-03-12T00:00Z"}
    for day in ("09", "10", "11"):
        client.put(f"ledger/2026-03-{day}/a.parquet", 10)
    at_load = check(ledger, client, **window).to_json()
    assert check(ledger, client, **window).changed_since(at_load) == ()

    name, size, modified = rewrite
    client.put(f"ledger/2026-03-10/{name}", size, modified)
    assert check(ledger, client, **window).changed_since(at_load) == (date(2026, 3, 10),)


def test_a_backfill_that_reaches_back_before_the_source_began_passes(page):
    client = FakeS3(f"signups/2026/03/09/{hour:02}.json.gz" for hour in HOURS)
    report = check(page["signups"], client, start="2026-03-01T00:00Z", end="2026-03-10T00:00Z")
    assert (report.complete, len(report.present)) == (True, 24)
