"""Usual volume, and the record of files that shows a rewrite."""

from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from airflow_business_calendar import Feed
from airflow_business_calendar.feeds.poll import Memory, unchecked_report
from tests.feeds.support import DAY, MUCH_LATER, FakeS3, at, poll_again, utc

SALES = Feed("sales", "s3://b/%Y%m%d.csv", every="day", min_volume=0.5)


def weeks(*sizes, last=DAY):
    """A file for `last`, and one for the same weekday of each week before it. None is a week without."""
    client = FakeS3()
    for back, size in enumerate(sizes):
        if size is not None:
            client.put(f"{last - timedelta(weeks=back):%Y%m%d}.csv", size)
    return client


@pytest.mark.parametrize(
    ("sizes", "usual", "complete"),
    [
        ((50, 100, 100, 100), 100, True),
        ((49, 100, 100, 100), 100, False),
        ((49, 1, 80, 100, 100, 120, 9000), 100, False),
        ((49, None, 100, None, 100, None, 100), 100, False),
        ((1, 100, 100, None, None, None, None, 100), None, True),
    ],
    ids=["at the share", "under it", "outliers", "absent weeks", "the seventh week is too old"],
)
def test_the_median_of_six_weeks(sizes, usual, complete):
    report = SALES.check(day=DAY, client=weeks(*sizes), now=MUCH_LATER)
    assert (report.partitions[0].usual_bytes, report.complete) == (usual, complete)
    assert ("volume of 1 of 1 days was not checked" in str(report)) == (usual is None)


def test_a_holiday_passes_if_closed_days_have_no_files_to_compare_with():
    memorial_day = date(2026, 5, 25)
    client = weeks(1, 100, 100, 100, last=memorial_day)
    report = SALES.replace(volume_calendar="US").check(day=memorial_day, client=client, now=MUCH_LATER)
    assert (report.complete, len(report.warnings)) == (True, 1)


def test_each_region_has_its_own_usual():
    feed = SALES.replace(key_pattern="s3://b/{region}/%Y%m%d.csv", require={"region": ["big", "small"]})
    client = FakeS3()
    for back in range(4):
        client.put(f"big/{DAY - timedelta(weeks=back):%Y%m%d}.csv", 1000 if back else 10)
        client.put(f"small/{DAY - timedelta(weeks=back):%Y%m%d}.csv", 10)
    assert [each.state for each in feed.check(day=DAY, client=client).partitions] == ["missing", "present"]


def test_the_same_hour_is_the_same_on_the_local_clock_across_a_clock_change():
    client, berlin = FakeS3(), ZoneInfo("Europe/Berlin")
    for hour in range(45 * 24):
        start = utc("2026-02-15") + timedelta(hours=hour)
        client.put(f"{start:%Y%m%d%H}", 1000 if start.astimezone(berlin).hour == 8 else 10)
    feed = Feed("f", "s3://b/%Y%m%d%H", timezone="Europe/Berlin", key_timezone="UTC", min_volume=0.5)
    assert feed.check(day="2026-03-30", client=client).complete


def test_a_wait_reads_the_history_once_and_sees_the_file_grow():
    client, memory = weeks(10, 100, 100, 100), Memory()
    window = SALES.check(day=DAY, client=FakeS3()).window
    report = poll_again(client, SALES, unchecked_report(SALES, window, at(24)), at(24), memory)
    assert (report.partitions[0].state, report.partitions[0].reason) == ("pending", "far below its usual volume")

    client.requests.clear()
    client.put("20260301.csv", 60)
    assert poll_again(client, SALES, report, at(24, 5), memory).complete
    assert [request["Prefix"] for request in client.requests] == ["20260301.csv"]


TRACKED = Feed("f", "s3://b/%Y%m%d%H", timezone="Asia/Tokyo", key_timezone="UTC", track_changes=True)


def test_changes_are_days_of_the_feed_that_both_reports_cover():
    earlier = TRACKED.check(day="2026-03-02", client=FakeS3(["2026030115"]))
    later = TRACKED.check(start=at(0), end=at(96), client=FakeS3(["2026030100", "2026030300"]))
    assert later.changed_since(earlier) == (date(2026, 3, 2),)


def test_a_time_with_microseconds_is_no_change_after_json():
    client = FakeS3()
    client.put("2026030100", 1, datetime.fromisoformat("2026-03-01T01:00:00.123457+00:00"))
    report = TRACKED.check(day=DAY, client=client)
    assert report.changed_since(report.to_json()) == ()


@pytest.mark.parametrize(
    ("change", "message"), [({"track_changes": False}, "track_changes=True"), ({"key_pattern": "s3://c/%s"}, "is of")]
)
def test_changes_are_not_guessed(change, message):
    earlier = TRACKED.replace(**change).check(day=DAY, client=FakeS3())
    with pytest.raises(ValueError, match=message):
        TRACKED.check(day=DAY, client=FakeS3()).changed_since(earlier)
