"""Which hours are expected: zones, clock changes, ranges and the source's own calendar."""

from datetime import date, timedelta

import pendulum
import pytest

from airflow_business_calendar import CalendarRangeError, get_calendar
from airflow_business_calendar.clock import Window, merged
from tests.feeds.support import FakeS3, at, check, hours, key, utc

BERLIN = {"timezone": "Europe/Berlin", "key_timezone": "Europe/Berlin"}


def named(day, numbers):
    return [f"events/{day}/{hour:02}/part-0" for hour in numbers]


@pytest.mark.parametrize(
    ("zone", "key_zone", "day", "first", "count"),
    [
        ("Europe/Berlin", "Europe/Berlin", "2026-03-29", "2026-03-28 23:00", 23),
        ("Europe/Berlin", "UTC", "2026-03-29", "2026-03-28 23:00", 23),
        ("Europe/Berlin", "Europe/Berlin", "2026-10-25", "2026-10-24 22:00", 25),
        ("Europe/Berlin", "UTC", "2026-10-25", "2026-10-24 22:00", 25),
        ("UTC", "Europe/Berlin", "2026-10-25", "2026-10-25 00:00", 24),
        ("America/Santiago", "America/Santiago", "2026-09-06", "2026-09-06 04:00", 23),  # it has no midnight
        ("America/Havana", "America/Havana", "2025-11-02", "2025-11-02 04:00", 25),  # it has two
        ("Asia/Kolkata", "Asia/Kolkata", "2026-03-01", "2026-02-28 18:30", 24),
        ("Asia/Kolkata", "UTC", "2026-03-01", "2026-02-28 18:00", 25),
        ("UTC", "Asia/Kathmandu", "2026-03-01", "2026-02-28 23:15", 25),
    ],
)
def test_the_real_hours_of_a_day(zone, key_zone, day, first, count):
    report = check(FakeS3(), day=day, timezone=zone, key_timezone=key_zone)
    assert report.expected == tuple(utc(first) + timedelta(hours=n) for n in range(count))
    assert report.deadline == utc(first) + timedelta(hours=count + 1)
    assert list(report.days) == [date.fromisoformat(day)]


def test_the_skipped_spring_hour_is_no_gap():
    assert check(FakeS3(named("2026-03-29", [0, 1, *range(3, 24)])), day="2026-03-29", **BERLIN).complete


def test_one_name_serves_both_autumn_hours():
    assert len(check(FakeS3(named("2026-10-25", range(24))), day="2026-10-25", **BERLIN).present) == 25
    report = check(FakeS3(named("2026-10-25", [0, 1, *range(3, 24)])), day="2026-10-25", **BERLIN)
    assert report.missing == (utc("2026-10-25 00:00"), utc("2026-10-25 01:00"))


def test_the_second_autumn_hour_does_not_count_before_it_is_over():
    report = check(FakeS3(named("2026-10-25", range(3))), day="2026-10-25", now=utc("2026-10-25 01:30"), **BERLIN)
    assert (report.present[-1], report.pending[0]) == (utc("2026-10-25 00:00"), utc("2026-10-25 01:00"))


@pytest.mark.parametrize(("pattern", "name"), [("%Y%m%dT%H%z", "20261025T02+0100"), ("%s", "1792890000")])
def test_an_offset_or_epoch_tells_the_autumn_hours_apart(pattern, name):
    report = check(FakeS3([name]), pattern, bucket_name="exports", day="2026-10-25", **BERLIN)
    assert report.present == (utc("2026-10-25 01:00"),)


def test_a_clock_change_of_half_an_hour():
    zone = "Australia/Lord_Howe"
    options = {"day": "2026-10-04", "timezone": zone, "key_timezone": zone}
    assert check(FakeS3(named("2026-10-04", range(24))), **options).complete
    assert merged(Window(it.start, it.end) for it in check(FakeS3(), **options).partitions) == (
        Window(utc("2026-10-03 13:30"), utc("2026-10-04 13:00")),
    )


def test_a_tokyo_day_of_utc_keys():
    client = FakeS3(named("2026-02-28", range(15, 24)) + named("2026-03-01", range(14)))
    assert check(client, timezone="Asia/Tokyo", key_timezone="UTC").missing == hours(14)


def test_a_utc_day_of_kolkata_keys():
    client = FakeS3(named("2026-03-01", range(5, 24)) + named("2026-03-02", range(5)))
    assert check(client, key_timezone="Asia/Kolkata").missing == (at(23, 30),)


def test_an_hour_across_midnight_is_a_gap_in_both_days():
    client = FakeS3(key(hour) for hour in range(-6, 43) if hour != 18)
    report = check(client, start=at(-6, 30), end=at(42, 30), timezone="Asia/Kolkata", key_timezone="UTC")
    assert [part.missing for part in report.days.values()] == [hours(18), hours(18)]


@pytest.mark.parametrize(
    ("start", "end", "expected"),
    [
        (at(5), at(6), [5]),
        (at(5, 59), at(6, 1), [5, 6]),
        ("2026-03-01T14:00+09:00", "2026-03-01 07:00:00+00:00", [5, 6]),
        (pendulum.datetime(2026, 3, 1, 6, tz="Europe/Berlin"), pendulum.datetime(2026, 3, 1, 6), [5]),
        (at(-24), at(48), range(-24, 48)),
    ],
)
def test_a_range_takes_the_hours_that_it_overlaps(start, end, expected):
    assert check(FakeS3(), start=start, end=end).expected == hours(*expected)


@pytest.mark.parametrize("nothing", ["", " ", "None", None])
def test_a_template_that_renders_empty_is_not_given(nothing):
    assert check(FakeS3(), day=nothing, start=at(5), end=at(6)).expected == hours(5)
    assert len(check(FakeS3(), day="2026-03-01", start=nothing, end=nothing).expected) == 24


@pytest.mark.slow
def test_five_years_are_the_limit():
    client, start = FakeS3(), utc("2020-01-01")
    assert len(check(client, start=start, end=utc("2025-01-01"), now=start).pending) == 1827 * 24
    for end in (utc("2025-01-02"), utc("9999-01-01")):
        with pytest.raises(ValueError, match="longer than the limit of 5 years"):
            check(client, start=start, end=end)
    assert client.requests == []


def test_no_hour_is_expected_on_the_sources_closed_day():
    client = FakeS3()
    report = check(client, day="2026-07-03", timezone="America/New_York", key_timezone="UTC", expected_on="NYSE")
    assert (report.expected, report.complete, client.requests) == ((), True, [])


@pytest.mark.parametrize("calendar", ["JP", get_calendar("JP")], ids=["id", "value"])
def test_the_sources_days_are_read_in_its_calendars_zone(calendar):
    # Monday begins in Tokyo at 15:00 UTC on Sunday.
    assert check(FakeS3(), expected_on=calendar).expected == hours(*range(15, 24))


def test_a_calendar_across_zones_is_read_in_the_days_zone():
    both = get_calendar("JP") & get_calendar("US")
    assert check(FakeS3(), expected_on=both).expected == ()
    assert check(FakeS3(), day="2026-03-02", expected_on=both).expected == hours(*range(24, 48))


@pytest.mark.parametrize(("base_day", "day"), [(1, date(2026, 3, 31)), (21, date(2026, 3, 20))])
def test_rules_pick_the_sources_days(base_day, day):
    rules = ["last_business_day_of_month"]
    report = check(FakeS3(), start=at(0), end=utc("2026-04-01"), expected_on="NONE", rules=rules, base_day=base_day)
    assert {found: len(part.missing) for found, part in report.days.items() if not part.complete} == {day: 24}


def test_the_sources_calendar_does_not_guess():
    with pytest.raises(CalendarRangeError):
        check(FakeS3(), day="2150-03-02", expected_on="JP")
