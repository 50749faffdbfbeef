"""Weeks, two-digit years and month names, and a feed that is written in YAML."""

from datetime import date, timedelta

import pytest
import yaml

from airflow_business_calendar import CompletenessReport, Due, Feed, Table
from tests.feeds.support import MUCH_LATER, FakeS3, utc

WEEKLY = Feed("sales", "s3://exports/%G-W%V.csv", every="week")


@pytest.mark.parametrize(
    ("day", "name", "monday"),
    [
        ("2026-03-08", "2026-W10", "2026-03-02"),
        ("2025-12-29", "2026-W01", "2025-12-29"),
        ("2027-01-03", "2026-W53", "2026-12-28"),
    ],
)
def test_a_week_is_named_as_iso_8601_has_it(day, name, monday):
    report = WEEKLY.check(day=day, client=FakeS3([f"{name}.csv"]), now=MUCH_LATER)
    assert report.present == (utc(monday),)
    assert CompletenessReport.from_json(report.to_json()) == report
    assert str(WEEKLY.check(day=day, client=FakeS3(), now=MUCH_LATER)).endswith(f"in sales; missing {name}")


def test_a_week_follows_the_feeds_clock_and_is_due_after_its_sunday():
    feed = WEEKLY.replace(timezone="Europe/Berlin", expected_on="TARGET", due=Due("09:00", business_days=1))
    (week,) = feed.check(day="2026-03-25", client=FakeS3(), now=MUCH_LATER).partitions
    assert (week.start, week.end) == (utc("2026-03-22T23:00"), utc("2026-03-29T22:00"))
    assert week.due_at == utc("2026-03-30T07:00")


def test_days_may_share_a_weeks_marker():
    feed = Feed("sales", "s3://exports/%Y-%m-%d.csv", every="day", marker_pattern="%G-W%V.done")
    bucket = FakeS3(["2026-03-08.csv", "2026-03-09.csv", "2026-W10.done"])
    report = feed.check(start="2026-03-08T00:00Z", end="2026-03-10T00:00Z", client=bucket, now=utc("2026-03-12"))
    assert [each.state for each in report.partitions] == ["present", "pending"]


@pytest.mark.parametrize(
    ("pattern", "every", "message"),
    [
        ("%Y-W%V.csv", "week", r"has no ISO year \(%G\)"),
        ("%Y-%m-%d.csv", "week", "has %d, but partitions are whole weeks.*every='day'"),
        ("%Y/%G-W%V.csv", "week", "a week can lie in two"),
        ("%G-W%V.csv", "day", "every='week'"),
        ("%G-%m-%d.csv", "day", r"has no year \(%Y\)"),
    ],
)
def test_a_pattern_that_mixes_weeks_and_dates_is_refused(pattern, every, message):
    with pytest.raises(ValueError, match=message):
        Feed("sales", f"s3://exports/{pattern}", every=every)


@pytest.mark.parametrize("month", ["Mar", "MAR", "mar", "mAr"])
@pytest.mark.parametrize(
    ("pattern", "name"),
    [
        ("cm%d%b%y.csv", "cm09{}26.csv"),
        ("%Y/%b/%-d/", "2026/{}/9/a.csv"),
        ("*_%-d%b%Y.csv", "x_9{}2026.csv"),
        ("%Y/%b/%d%b.csv", "2026/{}/09MAR.csv"),
    ],
)
def test_a_months_name_may_be_in_any_case(tmp_path, pattern, name, month):
    path = tmp_path / name.format(month)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("1")
    for root, client in ((f"file://{tmp_path}", None), ("s3://exports", FakeS3([name.format(month)]))):
        feed = Feed("prices", f"{root}/{pattern}", every="day", settle="0")
        report = feed.check(start="2026-02-09T00:00Z", end="2026-04-10T00:00Z", client=client, now=MUCH_LATER)
        assert report.present == (utc("2026-03-09"),)


def test_a_months_name_is_not_found_inside_a_word():
    feed = Feed("prices", "s3://exports/%Y/*%b*", every="month")
    assert not feed.check(day="2026-03-01", client=FakeS3(["2026/summary.csv"]), now=MUCH_LATER).complete


@pytest.mark.parametrize(
    ("pattern", "name", "day"),
    [
        ("*%y%m%d*", "sales_260309.csv", "2026-03-09"),
        ("*%y%m%d*", "order_12603094.csv", None),
        ("*%y%m%d*", "order_26030912.csv", None),
        ("*%y%m%d*", "order_9260310_260309.csv", "2026-03-09"),
        ("*%y%m%d*", "sales_20110305.csv", None),  # not 3 November 2020
        ("*%y%m%d.csv", "order_7260309.csv", None),
        ("*%d-%m-%y*", "2026-03-27.csv", None),  # not 26 March 2027
        ("%d%m%y*", "09032026.csv", None),  # not in 2020
        ("%d%m%y*", "090320.csv", "2020-03-09"),
        ("%d%b%y*", "09Mar2026.csv", None),
        ("%y%j*", "2026030.csv", None),
        ("%y%m%d*", "201103051200.csv", None),
        ("%y%m%d*", "2603091.csv", None),
        ("*_%y%m%d*", "sales_260309235959.csv", "2026-03-09"),
        ("*%Y%m%d*", "events_1772026031234.csv", None),  # Unix time in milliseconds
        ("*%Y%m%d*", "events_1772026031234_20260225.csv", "2026-02-25"),
        ("*%Y%m%d*", "events_20260312010101123.csv", "2026-03-12"),
        ("*%Y%m%d.csv", "shop1220260309.csv", "2026-03-09"),
        ("%Y%m/*%d.csv", "202603/0912.csv", None),
    ],
)
def test_a_date_is_not_read_from_a_part_of_another_number(pattern, name, day):
    feed, bucket = Feed("sales", f"s3://exports/{pattern}", every="day"), FakeS3([name])
    windows = [("2020-03-01", "2020-12-01"), ("2026-02-01", "2027-04-01")]
    reports = [feed.check(start=utc(start), end=utc(end), client=bucket, now=MUCH_LATER) for start, end in windows]
    assert [f"{start:%F}" for report in reports for start in report.present] == ([day] if day else [])


def test_a_feed_can_be_written_in_yaml():
    hourly, daily = yaml.safe_load("""
        - {name: a, key_pattern: "s3://b/%s", every: 15m, arrival_delay: 1h48m, buffer: 2d, settle: 30s}
        - name: b
          key_pattern: s3://b/%y%m%d
          every: day
          starts: 2026-03-09
          due: {at: "07:00", business_days: 1}
    """)
    durations = {"arrival_delay": timedelta(minutes=108), "buffer": timedelta(days=2), "settle": timedelta(seconds=30)}
    assert Feed(**hourly) == Feed("a", "s3://b/%s", every=timedelta(minutes=15), **durations)
    assert Feed(**daily) == Feed("b", "s3://b/%y%m%d", every="day", starts=date(2026, 3, 9), due=Due("07:00", 1))
    assert Feed(**hourly | {"settle": 0}).settle == timedelta(0)
    assert Feed(**daily | {"due": "18:30"}).due == Due("18:30")
    table = Feed("c", {"name": "orders", "time_column": "at"}, conn_id="warehouse")
    assert table.key_pattern == Table("orders", "at")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"buffer": "90"}, "buffer: '90' is not a duration. Give units"),
        ({"every": "7m"}, "every is '7m'"),
        ({"due": {"time": "07:00"}}, "Give a Due"),
        ({"due": {"time": "18:30"}}, "its arguments: at, business_days"),
        ({"require": {"country": [False]}}, "In YAML, put text such as 'NO' in quotes"),
        ({"due": 1110}, "Give a Due"),  # YAML's reading of 18:30 without quotes
    ],
)
def test_text_that_is_not_clear_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        Feed("a", "s3://b/%s", **options)
