from datetime import UTC, date, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pendulum
import pytest

from airflow_business_calendar.clock import Window, as_date, as_instant, start_of_day, to_instant, to_utc, zone_name


@pytest.mark.parametrize(
    ("zone", "wall", "expected"),
    [
        pytest.param("Europe/Berlin", "2026-03-29 02:30", "2026-03-29 01:30Z", id="gap: later by the gap"),
        pytest.param("Europe/Berlin", "2026-10-25 02:30", "2026-10-25 01:30Z", id="fold: the second pass"),
        pytest.param("Australia/Lord_Howe", "2026-10-04 02:10", "2026-10-03 15:40Z", id="half-hour gap"),
        pytest.param("America/Santiago", "2026-09-06 00:00", "2026-09-06 04:00Z", id="no midnight"),
        pytest.param("Europe/Dublin", "2026-10-25 01:30", "2026-10-25 01:30Z", id="negative summer time"),
    ],
)
def test_wall_time_to_instant(zone, wall, expected):
    assert to_instant(datetime.fromisoformat(wall), ZoneInfo(zone)) == datetime.fromisoformat(expected)


def test_a_day_with_two_midnights_starts_at_the_first():
    assert start_of_day(date(2026, 11, 1), ZoneInfo("America/Havana")) == datetime(2026, 11, 1, 4, tzinfo=UTC)


@pytest.mark.parametrize(("fold", "hour"), [(0, 0), (1, 1)])
def test_pendulum_instants_keep_their_pass(fold, hour):
    instant = to_utc(pendulum.datetime(2026, 10, 25, 2, 30, tz="Europe/Berlin", fold=fold))
    assert type(instant) is datetime
    assert instant == datetime(2026, 10, 25, hour, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    ("zone", "name"),
    [
        (" Asia/Tokyo ", "Asia/Tokyo"),
        (ZoneInfo("Asia/Tokyo"), "Asia/Tokyo"),
        (pendulum.timezone("Asia/Tokyo"), "Asia/Tokyo"),
        (pendulum.UTC, "UTC"),
        (UTC, "UTC"),
        (pendulum.FixedTimezone(19800), "+05:30"),
        (timezone(-timedelta(hours=3, minutes=30)), "-03:30"),
    ],
)
def test_zone_names(zone, name):
    assert zone_name(zone) == name


@pytest.mark.parametrize(("zone", "hint"), [("Tokyo", "Asia/Tokyo"), ("Europe/Berln", "Europe/Berlin"), ("", "IANA")])
def test_an_unknown_zone_gives_the_way_out(zone, hint):
    with pytest.raises(ValueError, match=hint):
        zone_name(zone)


@pytest.mark.parametrize("value", ["03/04/2026", "2026-02-30", "20260403", 20260403, datetime(2026, 4, 3), None])
def test_what_is_not_plainly_a_date_is_refused(value):
    with pytest.raises(ValueError, match="day is"):
        as_date(value, "day")


@pytest.mark.parametrize("value", [datetime(2026, 4, 3), "2026-04-03T09:00", "2026-04-03"])
def test_naive_datetimes_are_refused(value):
    with pytest.raises(ValueError, match="naive"):
        as_instant(value, "start")


def test_a_window_counts_days_in_its_zone():
    window = Window.of_days(date(2026, 10, 24), date(2026, 10, 25), "Europe/Berlin")
    assert window.end - window.start == timedelta(hours=49)
    assert window.days == (date(2026, 10, 24), date(2026, 10, 25))
