"""A feed as a value: what it refuses, what it expects, and what makes two of them the same."""

import copy
import inspect
import pickle
import re
from datetime import date, timedelta

import pytest

from airflow_business_calendar import Due, Feed, Window, get_calendar
from airflow_business_calendar.feeds import spec_of
from airflow_business_calendar.feeds.feed import OPTIONS
from tests.feeds.support import DAY, MARKER, MUCH_LATER, PATTERN, FakeS3, at, check, utc

DAILY = {"key_pattern": "s3://b/%Y%m%d.csv", "every": "day"}
REGIONS = {"key_pattern": "s3://b/{region}/%Y%m%d%H", "require": {"region": ["us", "eu"]}}
MINUTE = timedelta(minutes=1)


def feed(**arguments):
    return Feed(**{"name": "events", "key_pattern": PATTERN, **arguments})


def periods(source, day):
    window = Window.of_days(date.fromisoformat(day), date.fromisoformat(day), source.timezone)
    return [(each.start, each.end) for each in spec_of(source).partitions(window)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"name": ""}, "name is ''. Give one line"),
        ({"name": PATTERN}, "Give the name first"),
        ({"key_pattern": "events/%Y%m%d%H"}, "names no store"),
        ({"every": "year"}, "Give 'hour', 'day', 'week', 'month'"),
        ({"every": 15}, "every is 15"),
        ({"every": 7 * MINUTE}, "divides a day"),
        ({"every": timedelta(seconds=30)}, "whole minutes"),
        ({"every": timedelta(0)}, "divides a day"),
        ({"key_pattern": "s3://b/%Y%m%d.csv"}, "they are those of a Feed with every='day'"),
        ({"key_pattern": "s3://b/%Y%m.csv", "every": "day"}, "has no day (%d), so it cannot tell one day from"),
        ({"key_pattern": "s3://b/%Y%m.csv", "every": "day"}, "every='month'"),
        ({"every": "day"}, "has %H, but partitions are whole days"),
        ({"every": "day"}, "every='hour'"),
        ({"every": 15 * MINUTE}, "has no minute (%M)"),
        ({"key_pattern": "s3://b/%Y%m%d%H%M"}, "every=timedelta(minutes=15)"),
        ({"key_pattern": "s3://b/%Y%j", "every": "month"}, "has %j, but partitions are whole months"),
        ({**DAILY, "marker_pattern": "%Y%m%d%H.done"}, "%Y%m%d%H.done' has %H"),
        ({"marker_pattern": "events/%Y/_SUCCESS"}, "has no month (%m)"),
        ({"marker_pattern": "file:///done/%Y%m%d%H"}, "is in another store than the data"),
        ({"require": ["us"]}, "Give each name its values"),
        ({"require": {"region": ["us"]}}, "has no {region}"),
        ({**REGIONS, "require": {"region": "us"}}, "require['region'] is 'us'. Give a list"),
        ({**REGIONS, "require": {"region": []}}, "is empty"),
        ({**REGIONS, "require": {"region": [1, "1"]}}, "has '1' 2 times"),
        ({**REGIONS, "require": {"region": [None]}}, "has None"),
        ({**REGIONS, "require": {"region": ["{{ params.region }}"]}}, "not templated"),
        ({**REGIONS, "require": {"region": range(10**12)}}, "limit of 100,000 combinations"),
        ({**REGIONS, "require": {"{region}": ["us"]}}, "Give a word without braces"),
        ({**REGIONS, "key_pattern": "s3://b/{region:>3}/%s"}, "pad it with zeros as in {shard:03}"),
        ({"key_pattern": "s3://b/{n:02}/%s", "require": {"n": ["1", "01"]}}, "spells two of its values alike"),
        ({"key_pattern": "s3://b/%s/{a}{b}", "require": {"a": [1, 11], "b": [1, 11]}}, "has {a}{b}, in which"),
        ({**DAILY, "due": 7}, "Give a Due"),
        ({**DAILY, "due": Due("07:00"), "buffer": timedelta(hours=1)}, "replaces arrival_delay and buffer"),
        ({"starts": "2026-03-02", "ends": "2026-03-01"}, "before starts"),
        ({"starts": "March"}, "starts is 'March'"),
        ({"min_volume": 25}, "Give a share between 0 and 1"),
        ({"min_volume": True}, "Give a share between 0 and 1"),
        ({"key_pattern": "s3://b/%Y%m", "every": "month", "min_volume": 0.5}, "Give min_bytes instead"),
        ({"volume_calendar": "US"}, "has no effect without min_volume"),
        ({**DAILY, "optional_hours": [0]}, "optional_hours is for periods within an hour"),
        ({**DAILY, "timezone": "Asia/Tokyo", "key_timezone": "UTC"}, "Leave key_timezone out"),
        ({"expected_on": "JP"}, "timezone is 'Asia/Tokyo', from expected_on"),
        ({"track_changes": "yes"}, "Give True or False"),
        ({"conn_id": 5}, "Give the id of an Airflow connection"),
        ({"store_options": "eu-west-1"}, "Give a dict"),
        (
            {"key_pattern": "{{ params.keys }}", "marker_pattern": "events/_SUCCESS"},
            "marker_pattern 'events/_SUCCESS' has no year",
        ),
        ({"key_pattern": "ftp://{{ params.host }}/%s"}, "ftp:// is not a store"),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, dict) else "",
)
def test_a_bad_feed_is_refused_with_the_way_out(arguments, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        feed(**arguments)


@pytest.mark.parametrize(("arguments", "message"), [(("7",), "HH:MM"), (("07:00", -1), "0 to 366")])
def test_a_bad_due_time(arguments, message):
    with pytest.raises(ValueError, match=message):
        Due(*arguments)


def test_the_keyword_form_refuses_an_unknown_option():
    with pytest.raises(TypeError, match="min_size"):
        check(FakeS3(), min_size=1)


@pytest.mark.parametrize("template", [{"key_pattern": "s3://b/{{ ds }}/%s"}, {"marker_pattern": "{{ params.name }}"}])
def test_a_template_is_never_listed_as_it_stands(template):
    with pytest.raises(ValueError, match="only a task can render"):
        feed(**template).check(day=DAY, client=FakeS3())


def test_a_feed_is_an_immutable_value():
    regions = ["us", "eu"]
    original = feed(**REGIONS | {"require": {"region": regions}}, optional_hours=iter([3]))
    regions.append("ap")
    assert original.replace() == pickle.loads(pickle.dumps(original)) == copy.deepcopy(original) == original
    assert len({original, original.replace(), original.replace(buffer=MINUTE)}) == 2
    assert (original.replace().require, original.replace().optional_hours) == ({"region": ("us", "eu")}, {3})
    with pytest.raises(AttributeError, match="replace"):
        original.buffer = MINUTE


@pytest.mark.parametrize(
    "change",
    [
        {"key_pattern": "s3://other/{region}/%Y%m%d%H"},
        {"marker_pattern": MARKER},
        {"conn_id": "other"},
        {"require": {"region": ["us"]}},
        {"allow_missing": 1},
        {"min_bytes": 1},
        {"min_volume": 0.5},
        {"settle": MINUTE},
        {"optional_hours": [3]},
        {"min_bytes": 0},
        {"hour_label": "end"},
        {"key_timezone": "Asia/Tokyo"},
    ],
    ids="-".join,
)
def test_what_decides_what_counts_is_part_of_the_identity(change):
    assert spec_of(feed(**REGIONS).replace(**change)).identity != spec_of(feed(**REGIONS)).identity


def test_a_name_patience_and_spelling_are_not():
    other = feed(
        name="other", key_pattern=" s3a://b/{region}/%Y%m%d%H", require={"region": {"eu", "us"}}, buffer=MINUTE
    )
    assert spec_of(other).identity == spec_of(feed(**REGIONS)).identity


@pytest.mark.parametrize("change", [{"expected_on": "NONE"}, {"starts": DAY}, {"volume_calendar": "US"}], ids="-".join)
def test_an_edit_of_its_days_makes_another_value_but_leaves_it_the_same_feed(change):
    original = feed(min_volume=0.5)
    assert original.replace(**change) != original
    assert spec_of(original.replace(**change)).identity == spec_of(original).identity


def test_each_argument_is_declared_so_that_no_deferred_gate_can_miss_one():
    assert set(inspect.signature(Feed).parameters) == set(OPTIONS)
    assert {name for name in dir(feed()) if not name.startswith("_")} == {*OPTIONS, "check", "replace"}


@pytest.mark.parametrize(
    ("arguments", "zone", "is_default"),
    [
        ({}, "UTC", True),
        ({"expected_on": "JP"}, "Asia/Tokyo", True),
        ({"expected_on": "NONE"}, "UTC", True),
        ({"expected_on": "JP", "timezone": "UTC"}, "UTC", False),
    ],
)
def test_the_zone(arguments, zone, is_default):
    daily = feed(**DAILY, **arguments)
    assert (daily.timezone, daily.key_timezone, spec_of(daily).timezone_is_default) == (zone, zone, is_default)


@pytest.mark.parametrize("calendar", ["NONE", get_calendar("NONE").with_dates(["2026-03-03"])], ids=["plain", "dates"])
def test_a_calendar_with_no_place_is_read_in_the_feeds_zone(calendar):
    client = FakeS3(f"events/2026-03-02/{hour:02}/a" for hour in range(9, 24))
    report = check(client, day="2026-03-02", timezone="Asia/Tokyo", key_timezone="Asia/Tokyo", expected_on=calendar)
    assert (len(report.present), len(report.missing)) == (15, 9)


def test_a_daily_key_names_the_calendars_date_in_any_zone():
    daily = feed(**DAILY, expected_on="JP", timezone="UTC")
    assert [len(periods(daily, f"2026-03-0{day}")) for day in (1, 2, 6, 7)] == [0, 1, 1, 0]


def test_long_periods_keep_their_times_of_day_when_the_clocks_change():
    berlin = {"key_pattern": "s3://b/%Y%m%d%H", "timezone": "Europe/Berlin", "key_timezone": "Europe/Berlin"}
    six_hourly = feed(**berlin, every=timedelta(hours=6))
    assert [(end - start).seconds // 3600 for start, end in periods(six_hourly, "2026-03-29")] == [5, 6, 6, 6]
    assert [(end - start).seconds // 3600 for start, end in periods(six_hourly, "2026-10-25")] == [7, 6, 6, 6]

    client = FakeS3(f"20260329{hour:02}" for hour in range(0, 24, 2))
    report = feed(**berlin, every=timedelta(hours=2)).check(day="2026-03-29", client=client, now=MUCH_LATER)
    assert str(report).startswith("12 of 12 2-hour periods present")


def test_an_hour_and_a_day_have_one_spelling():
    assert feed(every=timedelta(hours=1)) == feed()
    assert feed(**DAILY | {"every": timedelta(days=1)}) == feed(**DAILY)


def test_starts_and_ends_are_days_of_the_feed_and_both_included():
    tokyo = feed(timezone="Asia/Tokyo", key_timezone="UTC", starts="2026-03-02", ends="2026-03-03")
    expected = spec_of(tokyo).partitions(Window(at(-48), at(240)))
    assert (expected[0].start, expected[-1].end) == (utc("2026-03-01 15:00"), utc("2026-03-03 15:00"))
    monthly = feed(key_pattern="s3://b/%Y%m", every="month", starts="2026-03-20")
    assert [len(periods(monthly, day)) for day in ("2026-02-28", "2026-03-01")] == [0, 1]


@pytest.mark.parametrize(
    ("arguments", "due"),
    [
        ({"due": Due("18:00")}, "2026-03-06 18:00"),
        ({"due": Due("25:30")}, "2026-03-07 01:30"),
        ({"due": Due("07:00", 1)}, "2026-03-07 07:00"),
        ({"due": Due("07:00", 1), "expected_on": "FED"}, "2026-03-09 11:00"),  # New York's clocks change on the 8th
        ({"buffer": timedelta(hours=6)}, "2026-03-07 06:00"),
    ],
)
def test_when_fridays_file_is_due(arguments, due):
    assert feed(**DAILY, **arguments).check(day="2026-03-06", client=FakeS3()).deadline == utc(due)


def test_too_many_partitions_are_refused_before_the_store_is_asked():
    client, sharded = FakeS3(), feed(key_pattern="s3://b/%s/{shard}", require={"shard": range(1000)})
    with pytest.raises(ValueError, match="more than the limit of 250,000 partitions"):
        sharded.check(start=at(0), end=at(251), client=client)
    assert client.requests == []


@pytest.mark.parametrize(
    ("pattern", "marker"),
    [
        ("s3://b/%Y/%m/%d/%H/", "s3://b/%Y/%m/%d/%H/_SUCCESS"),
        ("s3://b/%Y/%m/%d/%H/**/*.gz", "s3://b/%Y/%m/%d/%H/_SUCCESS"),
        ("s3://b/region=*/%Y%m%d%H/", "s3://b/region=*/%Y%m%d%H/_SUCCESS"),
        ("s3://b/%Y/%m/%d/%H.gz", "s3://b/%Y/%m/%d/_SUCCESS"),
    ],
)
def test_a_marker_that_is_a_name_alone_lies_in_the_folder_of_the_data(pattern, marker):
    assert spec_of(feed(key_pattern=pattern, marker_pattern="_SUCCESS")).source.marker_text == marker


def test_a_name_alone_waits_for_a_templated_pattern():
    templated = feed(key_pattern="s3://{{ params.bucket }}/%Y%m%d%H/", marker_pattern="_SUCCESS")
    assert spec_of(templated.replace(key_pattern="s3://b/%Y%m%d%H/")).source.marker_text == "s3://b/%Y%m%d%H/_SUCCESS"


@pytest.mark.parametrize("pattern", ["s3://b/in/%Y%m%d%H.gz", "s3://b/**/%Y%m%d%H/"])
def test_a_name_alone_is_refused_if_the_folder_names_no_period(pattern):
    with pytest.raises(ValueError, match=r"marker_pattern .*_SUCCESS' has no year"):
        feed(key_pattern=pattern, marker_pattern="_SUCCESS")


def test_a_marker_on_a_disk_is_not_taken_as_relative_to_the_data():
    with pytest.raises(ValueError, match="from the root of the disk, as /logs/%Y%m%d%H/_SUCCESS"):
        feed(key_pattern="file:///data/logs/%Y%m%d%H/", marker_pattern="logs/%Y%m%d%H/_SUCCESS")
    elsewhere = feed(key_pattern="file:///data/logs/%Y%m%d%H/", marker_pattern="/done/%Y%m%d%H")
    assert spec_of(elsewhere).source.marker_text == "file:///done/%Y%m%d%H"


def test_the_instant_advised_for_a_bare_date_is_midnight_in_the_zone_of_the_feed():
    with pytest.raises(ValueError, match="such as '2026-01-14T00:00-05:00'"):
        feed(**DAILY, timezone="America/New_York").check(start="2026-01-14", end="2026-01-21")
