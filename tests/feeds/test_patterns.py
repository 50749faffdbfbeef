"""What a pattern matches, and what is refused."""

import re
from datetime import date, datetime, timedelta

import pytest

from airflow_business_calendar import UnknownCalendarError
from tests.feeds.support import PATTERN, FakeS3, at, check, hours, key


@pytest.mark.parametrize(
    ("pattern", "name", "hour"),
    [
        ("%Y/%j/%H", "2026/060/05", 5),
        ("%Y/%-m/%-d/%-H", "2026/3/1/5", 5),
        ("%Y/%-m/%-d/%-H", "2026/03/01/05", None),
        ("%Y%m%d%-H.gz", "202603011.gz", 1),
        ("t=%s/", "t=1772341200/x", 5),
        ("t=%s000/", "t=1772341200000/x", 5),
        ("t=%s/", "t=1772341201/x", None),
        ("%Y%m%d%H%z", "2026030105+0000", 5),
        ("%Y%m%d%H%z", "2026030105+0100", None),
        ("%Y%m%d_%-H*", "20260301_10.gz", 10),
        ("%Y%m%d_%-H*", "20260301_1.gz", 1),
        ("%Y%m%d_%-H*", "20260301_24.gz", None),
        ("%Y%m%d/*%-H.gz", "20260301/a21.gz", 21),
        ("%Y%m%d/*%-H.gz", "20260301/a31.gz", None),
        ("%Y%m%d/*%H*", "20260301/part-00-05.gz", None),
        ("%Y%m%d/*%H*", "20260301/part-0005.gz", None),
        ("%Y%m%d/*%H*", "20260301/part-05.gz", 5),
        ("%Y%m%d/*-%H*", "20260301/part-05-05.gz", 5),
        ("%Y%m%d/**/%H/", "20260301/00/05/a", None),
        ("*_%Y%m%d%H*", "a_2026030105_2026030106.gz", None),
        ("*%Y%m%d%H*", "a_20260301050000.gz", 5),
        ("%Y%m%d/*-%H.gz", "20260301/part-00-05.gz", 5),
        ("*_%Y%m%d%H*", "123401012003_2026030105.gz", 5),
        ("%Y%m%d%H", "2026030105.gz", None),
        ("%Y%m%d%H", "2026030105\n", None),
        ("%Y%m%d%H.gz", "2026030105xgz", None),
        ("%Y%m%d%H/*", "2026030105/a/b", None),
        ("%Y%m%d%H/**", "2026030105/a/b", 5),
        ("%Y%m%d%H/", "2026030105/a/b", 5),
        ("%Y%m%d%H/**/b", "2026030105/b", 5),
        ("%Y%m%d%H/**/b", "2026030105/ab", None),
        ("*/%Y%m%d%H/", "eu/2026030105/a", 5),
        ("%Y%m%d/%H/x-%d-%H", "20260301/05/x-01-05", 5),
        ("%Y%m%d/%H/x-%d-%H", "20260301/05/x-01-06", None),
        ("h=%Y-%m-%d %H%3A00%3A00/", "h=2026-03-01 05%3A00%3A00/a", 5),
        ("%Y%m%d%H[ab]?", "2026030105[ab]?", 5),
        ("%Y%m%d%H[ab]?", "2026030105ax", None),
        ("{{x}}/{%Y%m%d%H}", "{{x}}/{2026030105}", 5),
    ],
)
def test_the_hour_that_a_key_belongs_to(pattern, name, hour):
    assert check(FakeS3([name]), pattern, bucket_name="exports").present == (() if hour is None else hours(hour))


@pytest.mark.parametrize(
    "name",
    [
        "",
        "sub/",
        "sub_$folder$",
        "_SUCCESS",
        "sub/_SUCCESS",
        "._SUCCESS.crc",
        "_started_123",
        "_committed_123",
        "_part-0",
        "_metadata",
        "_success",
        "_temporary/0/part-0",
        ".spark-staging-1f/part-0",
        ".hive-staging_hive_1/part-0",
        "__magic/job-1/part-0.pending",
        "__magic_job-1/part-0.pending",
    ],
)
def test_what_is_never_data(name):
    assert check(FakeS3([key(5, name)])).present == ()


@pytest.mark.parametrize("name", ["_id=7/part-0", "not_temporary/a", "NO_SUCCESS", "a.crc.gz"])
def test_a_look_alike_is_data(name):
    assert check(FakeS3([key(5, name)])).present == hours(5)


@pytest.mark.parametrize("scheme", ["s3", "s3a", "s3n", "S3"])
def test_url_schemes(scheme):
    assert check(FakeS3(), f"{scheme}://exports/events/%Y-%m-%d/%H/", bucket_name="exports").source == PATTERN


def assert_refused(message, pattern=PATTERN, **arguments):
    client = FakeS3()
    with pytest.raises(ValueError, match=re.escape(message)):
        check(client, pattern, **arguments)
    assert client.requests == []


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        (None, "key_pattern is None, which is not text"),
        (
            "events/%Y%m%d%H",
            "names no S3 bucket. Write it like 's3://exports/events/%Y/%m/%d/%H/', or give bucket_name",
        ),
        ("gs://exports/%Y%m%d%H", "names no S3 bucket"),
        ("s3:///%Y%m%d%H", "'' is not a bucket name"),
        ("s3://logs-%Y/%m%d%H", "'logs-%Y' is not a bucket name"),
        ("s3://b/%Y/%m/%d/", "has no hour (%H or %-H), so it cannot tell one hour from another"),
        ("s3://b/%d/%H/", "has no year (%Y) and no month (%m)"),
        ("s3://b/%Y%M%d%H", "has %M, but partitions are whole hours. Write 00 for a fixed time, or * for any."),
        (
            "s3://b/%U%m%d%H",
            "has %U, which is none of %Y %m %d %H %M %j %-m %-d %-H %s %z %y %b %G %V. Write %% for a percent",
        ),
        ("s3://b/%Y%m%d%H%:z", "has %:z, which is none of"),
        ("s3://b/%Y%-m%-d%H", "has %-m%-d, in which 1 and 11 read the same as 11 and 1"),
        ("s3://b/%Y%m%d%H***", "has '***'. Use * within one path segment"),
        ("s3://b/%Y%m%d%H" + "*-" * 9, "over the limit of 1024 characters and 8 wildcards"),
        ("s3://b/%Y%m%d%H" + "x" * 1024, "over the limit of 1024 characters"),
        ("s3://b/%Y%m%d%H/_SUCCESS", "give a completion marker such as _SUCCESS as marker_pattern="),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_pattern(pattern, message):
    assert_refused(message, pattern)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"bucket_name": "other"}, "bucket_name is 'other', but key_pattern names 'exports'"),
        ({"marker_pattern": "events/_SUCCESS"}, "Write it like 's3://exports/events/%Y/%m/%d/%H/_SUCCESS'"),
        ({"marker_pattern": False}, "marker_pattern is False, which is not text"),
        ({"marker_pattern": PATTERN}, "matches the data files too"),
        ({"marker_pattern": "events/%Y-%m-%d/%H/*"}, "matches the data files too"),
        ({"marker_pattern": "events/%Y-%m-%d/%H_$folder$"}, "matches only folder markers or staging files"),
        ({"timezone": "Asia/Tokyo"}, "Add key_timezone='UTC' or key_timezone='Asia/Tokyo'."),
        ({"key_timezone": "Tokyo"}, "no time zone 'Tokyo'. Did you mean 'Asia/Tokyo'"),
        ({"hour_label": "middle"}, "hour_label is 'middle'. Give one of 'start', 'end'."),
        ({"arrival_delay": 90}, "arrival_delay is 90, which has no unit"),
        ({"buffer": timedelta(minutes=-1)}, "Give a duration from zero to 366 days."),
        ({"settle": timedelta.max}, "Give a duration from zero to 366 days."),
        ({"min_bytes": "1MB"}, "min_bytes is '1MB'. Give a whole number, 0 or more."),
        ({"allow_missing": True}, "allow_missing is True"),
        ({"allow_missing": -1}, "allow_missing is -1"),
        ({"optional_hours": [24]}, "optional_hours is [24]. Give a list of hours from 0 to 23"),
        ({"optional_hours": 3}, "optional_hours is 3"),
        ({"optional_hours": "3"}, "optional_hours is '3'"),
        ({"optional_hours": range(10**12)}, "optional_hours is range(0, 1000000000000)"),
        ({"rules": ["last_business_day_of_month"]}, "Name it with expected_on="),
        ({"base_day": 21}, "Name it with expected_on="),
        ({"day": None}, "there is no window to check"),
        ({"day": "1 March"}, "day is '1 March', which is not a date"),
        ({"day": at(0)}, "which has a time of day"),
        ({"day": "0226-03-01"}, "0226-03-01 is outside the years 1974 to 2999"),
        ({"day": date.max}, "outside the years"),
        ({"day": "2026-03-01", "start": at(0), "end": at(1)}, "but start or end is given too"),
        ({"start": at(0)}, "Give both, or day= alone."),
        ({"start": at(1), "end": at(1)}, "is empty. Give an end that is after the start."),
        ({"start": "2026-03-01", "end": "2026-03-02"}, "start is 2026-03-01, a bare date"),
        ({"start": datetime(2026, 3, 1), "end": at(1)}, "start is 2026-03-01T00:00:00, a naive datetime"),
        ({"now": datetime(2026, 3, 1)}, "now is 2026-03-01T00:00:00, a naive datetime"),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, dict) else "",
)
def test_a_bad_option(arguments, message):
    assert_refused(message, **arguments)


def test_an_unknown_calendar_or_option():
    with pytest.raises(UnknownCalendarError, match="DE-BY"):
        check(FakeS3(), expected_on="DE-BAY")
    with pytest.raises(TypeError, match="arival_delay"):
        check(FakeS3(), arival_delay=timedelta(hours=1))


@pytest.mark.parametrize("name", ["part-0.csv._COPYING_", "data.csv.filepart", "a.gz.PART", "a.tmp", "a.x1.partial"])
def test_a_file_that_is_being_uploaded_is_data_only_if_the_pattern_names_its_ending(name):
    client = FakeS3([key(5, name)])
    assert check(client).present == check(client, PATTERN + "*").present == ()
    assert check(client, f"{PATTERN}*.{name.rpartition('.')[2]}").present == hours(5)


def test_a_marker_that_is_being_uploaded_does_not_count():
    client = FakeS3([key(5), key(5, "done.json.tmp")])
    assert check(client, marker_pattern="events/%Y-%m-%d/%H/done*").present == ()
