"""Placeholders, and the report on a feed that has them."""

import json
from datetime import timedelta

import pytest

from airflow_business_calendar import CompletenessReport, Feed
from airflow_business_calendar.feeds.partition import describe_values
from tests.feeds.support import DAY, MUCH_LATER, FakeS3, at, hours

REGIONS = {"region": ["us", "eu"]}


def found(pattern, require, *keys):
    feed = Feed("f", f"s3://b/%Y%m%d/{pattern}", every="day", require=require)
    report = feed.check(day=DAY, client=FakeS3(f"20260301/{key}" for key in keys), now=MUCH_LATER)
    return [tuple(each.values.values()) for each in report.partitions if each.state == "present"]


@pytest.mark.parametrize(
    ("pattern", "values", "key", "matched"),
    [
        ("{n}*", [1, 2], "10.gz", None),
        ("{n}*", [1, 10], "10.gz", 10),
        ("{n}*", [1, 10], "1.gz", 1),
        ("*{n}.gz", [1, 2], "part-21.gz", None),
        ("*{n}.gz", [1, 21], "part21.gz", 21),
        ("{n}/", [1], "10/a", None),
        ("{n}*", ["us"], "usa.gz", None),
        ("{n}-*", ["us", "us-east"], "us-east-1.gz", "us-east"),
        ("{n:03}", range(20), "007", 7),
        ("{n:03}", range(20), "7", None),
        ("{n:03}", ["1"], "001", "1"),
        ("{n}", ["a.b", "*", "%H"], "axb", None),
        ("{n}", ["a.b", "*", "%H"], "%H", "%H"),
        ("{n}/*_{n}.gz", ["a", "b"], "a/x_b.gz", None),
        ("{n}/*_{n}.gz", ["a", "b"], "b/x_b.gz", "b"),
        ("{other}/{}/{n}", ["a"], "{other}/{}/a", "a"),
    ],
)
def test_the_value_that_a_key_belongs_to(pattern, values, key, matched):
    assert found(pattern, {"n": values}, key) == ([] if matched is None else [(matched,)])


def test_every_combination_is_expected():
    assert found("{tier}/{region}", {**REGIONS, "tier": [1, 2]}, "1/us", "2/eu", "3/us") == [("us", 1), ("eu", 2)]


def two_hours(*keys, now=MUCH_LATER, **options):
    feed = Feed("logs", "s3://b/%Y%m%d/%H/{region}/", require=REGIONS, **options)
    return feed.check(start=at(0), end=at(2), client=FakeS3(f"20260301/{key}" for key in keys), now=now)


def test_allow_missing_counts_combinations():
    assert two_hours("00/us/a", "00/eu/a", allow_missing=1).missing == hours(1)
    assert not two_hours("00/us/a", "00/eu/a", allow_missing=1).complete
    assert two_hours("00/us/a", "00/eu/a", allow_missing=2).complete


def test_a_tolerated_gap_does_not_hide_a_pending_combination_of_the_same_hour():
    client = FakeS3()
    client.put("20260301/00/us/a", last_modified=at(2))
    options = {"require": REGIONS, "settle": timedelta(minutes=10), "allow_missing": 1}
    report = Feed("f", "s3://b/%Y%m%d/%H/{region}/", **options).check(start=at(0), end=at(1), client=client, now=at(2))
    assert [each.state for each in report.partitions] == ["pending", "missing"]
    assert (report.missing, report.complete) == (hours(0), False)


def test_one_marker_for_all_regions_needs_each_regions_data():
    report = two_hours("00/_SUCCESS", "00/us/a", "01/us/a", "01/eu/a", marker_pattern="%Y%m%d/%H/_SUCCESS")
    assert [each.reason for each in report.partitions] == [None, "a marker but no data", "no marker", "no marker"]


def test_a_marker_for_each_region_can_say_finished_and_empty():
    report = two_hours("00/us/_SUCCESS", "00/eu/a", marker_pattern="%Y%m%d/%H/{region}/_SUCCESS", min_bytes=0)
    assert [each.state for each in report.partitions] == ["present", "missing", "missing", "missing"]


def test_the_report_survives_a_database_that_sorts_its_keys():
    feed = Feed("f", "s3://b/%Y%m%d/{zone}/{a}", every="day", require={"zone": ["x", "y"], "a": [1, 2, 3]})
    report = feed.check(day=DAY, client=FakeS3(["20260301/x/2"]), now=MUCH_LATER)
    assert CompletenessReport.from_json(json.loads(json.dumps(report.to_json(), sort_keys=True))) == report


@pytest.mark.parametrize(
    ("combinations", "text"),
    [
        ([{"shard": n} for n in (3, 4, 5, 40)], "shard=3-5, 40"),
        ([{"shard": n} for n in range(0, 100, 2)], "shard=0, 2, 4, 6, 8, 10 and 44 more"),
        ([{"region": "us", "tier": 1}, {"region": "eu", "tier": 1}], "region=us, eu tier=1"),
        ([{"region": "us", "tier": 1}, {"region": "eu", "tier": 2}], "region=us tier=1, region=eu tier=2"),
    ],
)
def test_values_in_words(combinations, text):
    assert describe_values(combinations) == text


@pytest.mark.parametrize("path", ["region={}/{}/", "{1}/region={0}/"])
@pytest.mark.parametrize(
    ("days", "options", "absent"),
    [
        (["us eu", "us"], {}, "region=eu/"),
        (["us eu"] * 5 + ["us"] * 10, {}, "region=eu/"),
        (["us eu", "", "us"], {}, "region=eu/"),
        (["us eu", "us"], {"min_files": 1}, None),
        (["us", "us eu"], {}, None),
        (["us eu", "us", "us eu", "us", "us eu", "us"], {}, None),
        (["a1", "b2", "c3"], {}, None),
        ((["us eu"] * 9 + ["us"]) * 3, {}, "region=eu/"),
        ((["us eu"] * 6 + ["us"]) * 5, {}, None),
    ],
    ids=["absent", "for ten days", "after a gap", "any will do", "new", "now and then", "ids", "third gap", "Sundays"],
)
def test_under_a_wildcard_each_marked_folder_that_comes_regularly_is_needed(path, days, options, absent):
    feed = Feed("f", "s3://b/" + path.format("*", "%Y%m%d"), every="day", marker_pattern="_SUCCESS", **options)
    client = FakeS3(
        path.format(region, f"{DAY - timedelta(days=age):%Y%m%d}") + name
        for age, regions in enumerate(reversed(days))
        for region in regions.split()
        for name in ("part-0", "_SUCCESS")
    )
    [day] = feed.check(day=DAY, client=client, now=MUCH_LATER).partitions
    assert (day.reason, day.file) == (absent and "a part absent", absent)


def test_an_hour_needs_the_folders_that_its_time_of_day_has_had():
    feed = Feed("f", "s3://b/%Y%m%d%H/region=*/", marker_pattern="_SUCCESS")
    client = FakeS3(
        f"{at(hour):%Y%m%d%H}/region={region}/{name}"
        for hour in range(-72, 24)
        for region in ["us", "eu"][: 1 + (8 <= hour % 24 < 20 and hour != 13)]
        for name in ("part-0", "_SUCCESS")
    )
    assert feed.check(day=DAY, client=client, now=MUCH_LATER).missing == (at(13),)


def dated(days, **options):
    """The reason and the file of the last of some dated folders. A name that ends with ! is of an empty file."""
    client = FakeS3()
    for age, names in enumerate(reversed(days)):
        day = DAY - timedelta(days=age)
        for name in names.split():
            key = f"{day:%Y/%m/%d}/{day.strftime(name.rstrip('!'))}"
            client.put(key, size=0 if name.endswith("!") else 9)
    [last] = (
        Feed("f", "s3://b/%Y/%m/%d/", every="day", **options).check(day=DAY, client=client, now=MUCH_LATER).partitions
    )
    return last.reason and (last.reason, last.file.replace("2026/03/01/", ""))


SHARDS = [f"p-{n}-of-3.csv" for n in range(3)]


@pytest.mark.parametrize(
    ("days", "options", "expected"),
    [
        (["a.csv b.csv"] * 5 + ["a.csv"], {}, ("a part absent", "b.csv")),
        (["a.csv b.csv"] * 20 + ["a.csv"] * 10, {}, ("a part absent", "b.csv")),
        (["a_%Y%m%d.csv b_%Y%m%d.csv"] * 5 + ["a_%Y%m%d.csv"], {}, ("a part absent", "b_*.csv")),
        (["a/part-0 b/part-0"] * 5 + ["a/part-0 a/part-1"], {}, ("a part absent", "b/part-*")),
        (
            ["a.csv a.done b.csv b.done"] * 5 + ["a.csv a.done"],
            {"marker_pattern": "*.done"},
            ("a part absent", "b.csv"),
        ),
        (
            ["a.csv b.csv _SUCCESS!"] * 5 + ["a.csv _SUCCESS!"],
            {"marker_pattern": "_SUCCESS"},
            ("a part absent", "b.csv"),
        ),
        (["a.csv b.csv"] * 5 + ["a.csv b.csv!"], {}, ("a part empty", "b.csv")),
        ([" ".join(SHARDS[:2])], {}, ("a part absent", "one of p-*-of-3.csv")),
        ([" ".join(SHARDS) + "!"], {}, None),
        (["a.csv b.csv"] * 5 + ["a.csv"], {"min_files": 1}, None),
        (["a.csv b.csv"] * 5 + ["a.csv b.csv!"], {"min_bytes": 0}, None),
        (["a.csv b.csv"] * 4 + ["a.csv"], {}, None),
        (["a.csv rejects.csv!"] * 9, {}, None),
        (["a.csv b.csv"] * 9 + ["a.csv b.csv.gz"] * 2, {}, None),
        (["a_%Y_%B_%d.csv"] * 20, {}, None),
        (["part-0 part-1 part-2"] * 9 + ["part-0 part-1!"], {}, None),
        ((["a.csv b.csv"] * 5 + ["a.csv"] * 2) * 4, {}, None),
        ((["a.csv b.csv"] * 5 + ["a.csv"] * 2) * 5 + ["a.csv"], {}, ("a part absent", "b.csv")),
        ((["a b c"] * 5 + ["a b"] * 2) * 5 + ["b c"], {}, ("a part absent", "a")),
        (["a_%a_%Y%m%d b_%a_%Y%m%d"] * 9 + ["a_%a_%Y%m%d"], {}, ("a part absent", "b_*_*")),
        ([" ".join(f"s{n}_%Y%m%d" for n in range(20) if n != day % 20) for day in range(40)], {}, None),
    ],
)
def test_a_dated_folder_needs_data_under_each_regular_name(days, options, expected):
    assert dated(days, **options) == expected


def test_crowded_earlier_folders_are_not_listed_in_full_for_a_day_that_has_just_begun():
    crowded = (
        f"{DAY - timedelta(days=age):%Y%m%d}/{name}-{n}" for age in range(1, 31) for name in "ab" for n in range(500)
    )
    client = FakeS3([*crowded, f"{DAY:%Y%m%d}/a-0"])
    Feed("f", "s3://b/%Y%m%d/", every="day").check(day=DAY, client=client, now=MUCH_LATER)
    assert len(client.requests) < 10
