import os
import shutil
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta, timezone
from importlib import resources
from zoneinfo import ZoneInfo

import pendulum
import pytest

from airflow_business_calendar.clock import (
    Window,
    as_date,
    as_instant,
    get_zone,
    start_of_day,
    to_instant,
    to_utc,
    zone_name,
)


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


@pytest.mark.parametrize(
    ("zone", "way_out"),
    [("Tokyo", "mean 'Asia/Tokyo'"), ("Europe/Berln", "mean 'Europe/Berlin'"), ("", "an IANA name")],
)
def test_an_unknown_zone_gives_the_way_out(zone, way_out):
    with pytest.raises(ValueError, match=f"no time zone '{zone}'.*{way_out}"):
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


@pytest.mark.parametrize(("system_version", "hour"), [("2001a", 9), ("2999a", 0), (None, 9)])
def test_zones_come_from_the_newer_of_the_system_and_the_package(tmp_path, system_version, hour):
    """The system's Tokyo is replaced by Abidjan, which is on UTC."""
    (tmp_path / "Asia").mkdir()
    shutil.copy(resources.files("tzdata") / "zoneinfo/Africa/Abidjan", tmp_path / "Asia/Tokyo")
    if system_version:
        (tmp_path / "tzdata.zi").write_text(f"# version {system_version}\n")
    script = (
        "import copy, datetime, pickle; from airflow_business_calendar.clock import get_zone\n"
        "zone = pickle.loads(pickle.dumps(copy.deepcopy(get_zone('Asia/Tokyo'))))\n"
        "print(zone.key, datetime.datetime.fromtimestamp(0, zone).hour)"
    )
    env = {**os.environ, "PYTHONTZPATH": str(tmp_path)}
    assert subprocess.check_output([sys.executable, "-c", script], env=env, text=True) == f"Asia/Tokyo {hour}\n"


def test_british_columbia_stays_on_summer_time_where_the_package_says_so():
    if pytest.importorskip("tzdata").IANA_VERSION < "2026f":
        pytest.skip("this Airflow's constraints pin an earlier tzdata")
    assert to_instant(datetime(2027, 1, 5, 9), get_zone("America/Vancouver")) == datetime(2027, 1, 5, 16, tzinfo=UTC)
