import re
from datetime import UTC, datetime

import pytest

from tests.cli.export import HOUR, NOW, PATTERN, at, hours, key, steady, upload

pytestmark = pytest.mark.slow

STATUS = f"status '{PATTERN}'"


def cells(result, day):
    (row,) = [line for line in result.out.splitlines() if re.match(rf"\w\w\w {day}  ", line)]
    return row[16:64]


def test_present_pending_and_missing(cli, s3):
    upload(s3, {hour: time for hour, time in steady(1).items() if hour.hour < 20 and hour.hour != 1})
    flags = "--day 2026-03-01 --arrival-delay 1h48m --buffer 72m --now 2026-03-02T00:30Z"
    result = cli(f"{STATUS} {flags}")
    assert (result.status, cells(result, "2026-03-01").replace(" ", "")) == (1, "#X" + "#" * 18 + "X...")
    assert "The deadline is 2026-03-02 03:00 UTC" in result.text
    assert cli(f"{STATUS} {flags} --json").json["missing"] == [at(1, 1).isoformat(), at(1, 20).isoformat()]


def test_a_range_has_one_row_a_day(cli, s3):
    upload(s3, steady(3))
    result = cli(f"{STATUS} --from 2026-03-01 --to 2026-03-03 --now {NOW}")
    assert (result.status, result.out.count("24 of 24")) == (0, 3)
    assert "2 of 2 hours" in cli(f"{STATUS} --start 2026-03-01T23:00Z --end 2026-03-02T01:00Z --now {NOW}").out


@pytest.mark.parametrize(("day", "start"), [("2026-03-29", "X X   X "), ("2026-10-25", "X X XXX ")])
def test_columns_keep_to_the_wall_clock(cli, s3, day, start):
    flags = f"--day {day} --timezone Europe/Berlin --key-timezone UTC --now 2027-01-01T00:00Z"
    assert cells(cli(f"{STATUS} {flags}"), day) == start + "X " * 20


def test_a_day_that_is_half_an_hour_off_its_keys(cli, s3):
    result = cli(f"{STATUS} --day 2026-03-01 --timezone Asia/Kolkata --key-timezone UTC --now {NOW}")
    assert cells(result, "2026-03-01") == "XX" + "X " * 23


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        ("", 1),
        ("--optional-hours 23-0", 0),
        ("--allow-missing 2", 0),
        ("--allow-missing 2 --min-bytes 2", 1),
        ("--allow-missing 2 --settle 30d", 1),
        ("--allow-missing 2 --marker-pattern %Y%m%d%H.done", 1),
        ("--allow-missing 2 --hour-label end --requester-pays", 0),
        ("--expected-on NONE", 0),
        ("--expected-on ALL --rule 'nth_business_day(1)' --base-day 2", 0),
        ("--expected-on ALL --rule 'nth_business_day(1)'", 1),
    ],
)
def test_the_sensors_options(cli, s3, flags, status):
    upload(s3, {hour: time for hour, time in steady(1).items() if hour.hour not in (0, 23)})
    assert cli(f"{STATUS} --day 2026-03-01 --now {NOW} {flags}").status == status


def test_a_relative_pattern(cli, s3):
    for hour in hours(1):
        s3.put("exports", key(hour), last_modified=hour + HOUR)
    assert cli("status '123456/123456_%Y-%m-%d_%-H#*' --bucket-name exports --day 2026-03-01").status == 0


def test_keys_and_patterns_stay_text(cli, s3):
    s3.put("exports", "[bold]/[red]:smile:[/x]\u202e/a\nb", last_modified=datetime(2026, 3, 1, tzinfo=UTC))
    out = cli("status 's3://exports/[bold]/%Y%m%d%H' --day 2026-03-01").out
    assert "s3://exports/[bold]/%Y%m%d%H" in out
    assert "  [bold]/[red]:smile:[/x]\\u202e/a\\nb\n" in out


@pytest.mark.parametrize("command", ["status --day 2026-03-01", "observe"])
def test_what_keeps_a_listing_from_running(cli, s3, monkeypatch, command):
    assert "NoSuchBucket" in cli(f"{command} s3://nowhere/%Y%m%d%H --json").refusal
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    assert "credentials" in cli(f"{command} '{PATTERN}'").refusal
    monkeypatch.setenv("AWS_PROFILE", "nobody")
    assert "nobody" in cli(f"{command} '{PATTERN}'").refusal


def test_now_moves_only_the_clock(cli, s3):
    upload(s3, steady(1, 100 * HOUR))
    assert cli(f"{STATUS} --day 2026-03-01 --now 2026-03-02T02:00Z").status == 0
    assert "objects written after it still count" in cli("status --help", fits=False).text
