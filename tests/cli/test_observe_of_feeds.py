"""``observe`` on feeds of any period, and its trial of ``min_volume``."""

import random
import runpy
from datetime import date, datetime, time, timedelta

import pytest

from airflow_business_calendar.feeds import spec_of
from tests.cli.disk import FED_HOLIDAYS, NEW_YORK, fed_days, next_morning, put
from tests.cli.export import HOUR, NOW, at, hours

pytestmark = pytest.mark.slow

MINUTE = timedelta(minutes=1)
DAILY = "--every day --expected-on FED"


@pytest.fixture
def observe(cli, tmp_path):
    def observe(pattern, flags):
        return cli(f"observe file://{tmp_path}/{pattern} {flags} --now {NOW}", fits=False)

    return observe


def put_days(folder, landed, sizes=None):
    for day, modified in landed.items():
        put(folder, f"{day:%Y%m%d}", modified, (sizes or {}).get(day, 100))


def due(result):
    advised = result.json["recommended"]["due"]
    return advised["at"], advised["business_days"]


def same_day(at_time, later=0):
    days = fed_days(last=date(2026, 3, 13))
    return {day: datetime.combine(day + timedelta(days=later), at_time, NEW_YORK) for day in days}


@pytest.mark.parametrize(
    ("landed", "expected"),
    [
        (next_morning(), ("07:15", 1)),
        (next_morning() | {date(2026, 2, 24): at(2)}, ("07:15", 1)),
        (next_morning() | dict(list(next_morning(time(8)).items())[::2]), ("09:00", 1)),
        (same_day(time(17, 50)), ("19:00", 0)),
        (same_day(time(22, 50)), ("00:00", 1)),
        (same_day(time(4), later=1), ("05:00", 1)),
        (same_day(time(0, 20), later=1), ("03:00", 1)),
    ],
    ids=["next morning", "outage", "often slower", "evening", "near midnight", "Saturdays too", "clock changes"],
)
def test_a_daily_feed_gets_a_due_time_in_working_days(observe, tmp_path, landed, expected):
    """It is an hour after the usual arrival, on a quarter. The window has weekends, a holiday and a clock change."""
    put_days(tmp_path, landed)
    result = observe("%Y%m%d", f"{DAILY} --days 35 --json")
    assert due(result) == expected
    assert (result.json["recommended"]["false_alarms"], result.json["gaps"]) == (0, [])
    assert not any("set aside" in warning for warning in result.json["warnings"])


def test_it_speaks_of_days(observe, tmp_path):
    landed = next_morning()
    del landed[date(2026, 3, 6)]
    put_days(tmp_path, landed)
    text = observe("%Y%m%d", f"{DAILY} --due 06:00 --business-days 1").text
    assert "Fri 2026-02-27 Mon 2026-03-02 06:10 1 " in text
    assert "Gaps: Fri 2026-03-06" in text
    assert "Advice: due at 07:15 America/New_York, 1 working day later." in text
    assert "would have raised 17 false alarms in 18 days" in text
    assert "one period a day" in observe("%Y%m%d", f"{DAILY} --plot a.png").refusal


def test_a_folder_gets_the_settle_that_due_needs(observe, tmp_path):
    for day, modified in next_morning().items():
        put(tmp_path, f"{day:%Y%m%d}/a", modified - 12 * MINUTE)
        put(tmp_path, f"{day:%Y%m%d}/b", modified)
    recommended = observe("%Y%m%d/", f"{DAILY} --json").json["recommended"]
    assert (recommended["settle_minutes"], recommended["replay"]["partial_if_started_early"]) == (15, [])


def put_months(folder):
    """Each month's file comes at 10:00 on the third of the next, whatever the weekday."""
    for month in range(3, 13):
        third = date(2025 + month // 12, month % 12 + 1, 3)
        put(folder, f"2025{month:02}", datetime.combine(third, time(10), NEW_YORK))


def test_a_monthly_feed(observe, tmp_path):
    put_months(tmp_path)
    result = observe("%Y%m", "--every month --timezone America/New_York --json")
    assert (due(result), result.json["volume"]) == (("11:00", 3), None)
    assert "real gap: 2026-01 and 2026-02" in observe("%Y%m", "--every month --timezone America/New_York").text


def test_a_month_that_is_often_a_day_later_is_covered(observe, tmp_path):
    put_months(tmp_path)
    for month in (4, 7, 10):
        put(tmp_path, f"2025{month:02}", datetime(2025, month + 1, 4, 10, tzinfo=NEW_YORK))
    assert due(observe("%Y%m", "--every month --timezone America/New_York --json")) == ("11:00", 4)


def test_quarter_hours_and_regions(observe, tmp_path):
    for n in range(3 * 96):
        start = at(12) + n * HOUR / 4
        put(tmp_path, f"us/{start:%Y%m%d%H%M}", start + 20 * MINUTE)
        if start != at(13, 5, 30):
            put(tmp_path, f"ap/{start:%Y%m%d%H%M}", start + 55 * MINUTE)
    pattern, flags = "{r}/%Y%m%d%H%M", "--every 15m --require r=us,ap --days 3"
    text = observe(pattern, f"{flags} --plot {tmp_path}/a.png").text
    assert "a delay of 40 min, a buffer of 1 h 5 min, and a run at 01:45 UTC" in text
    assert "Gaps: r=ap: 2026-03-13 05:30" in text
    assert "all quarter-hours 288" in text
    assert observe(pattern, f"{flags} --allow-missing 1 --json").json["recommended"]["replay"]["gaps"] == []


def test_one_marker_for_a_day_does_not_stand_in_for_an_hour(observe, tmp_path):
    for hour in hours(14)[-96:]:
        put(tmp_path, f"{hour:%Y%m%d}/_SUCCESS", hour.replace(hour=0) + 26 * HOUR)
        if hour != at(12, 7):
            put(tmp_path, f"{hour:%Y%m%d/%H}", hour + HOUR)
    seen = observe("%Y%m%d/%H", f"--marker-pattern file://{tmp_path}/%Y%m%d/_SUCCESS --days 4 --json").json
    assert (seen["gaps"], seen["recommended"]["run_at_utc"]) == ([at(12, 7).isoformat()], "03:00")


def two_mornings_later():
    landed = next_morning(last=date(2026, 3, 13))
    return {day: landed[modified.date()] for day, modified in landed.items() if modified.date() in landed}


@pytest.mark.parametrize(
    ("landed", "run_day", "checks"),
    [
        (next_morning(), date(2026, 2, 17), date(2026, 2, 13)),
        (same_day(time(17)), date(2026, 2, 17), date(2026, 2, 17)),
        (two_mornings_later(), date(2026, 2, 17), date(2026, 2, 12)),
        (None, date(2026, 2, 3), date(2026, 1, 1)),
    ],
    ids=["next day", "same day", "two days later", "monthly"],
)
def test_the_code_to_paste_checks_each_partition_when_it_is_due(cli, observe, tmp_path, landed, run_day, checks):
    from airflow_business_calendar.tools.loading.tasks import facts_of

    if landed:
        put_days(tmp_path, landed)
        code = observe("%Y%m%d", f"{DAILY} --starts 2025-01-01 --json").json["code"]
    else:
        put_months(tmp_path)
        code = observe("%Y%m", "--every month --timezone America/New_York --json").json["code"]
    (path := tmp_path / "pasted.py").write_text(code.replace("schedule=schedule):", "schedule=schedule) as dag:"))
    facts, unchecked = facts_of(runpy.run_path(path)["dag"], {}, at(15))
    (gate,), (run,) = facts.gates, facts.plan.on_days(run_day, run_day)
    (partition,) = spec_of(gate.feed).partitions(gate.window_of(run))
    assert (partition.days(gate.feed.timezone)[0], spec_of(gate.feed).due_at(partition), unchecked) == (
        checks,
        run.run_at,
        [],
    )
    assert cli(f"check --now {NOW}", path).status == 0


def test_a_stores_secret_stays_out_of_the_code(cli, s3):
    for day, modified in next_morning().items():
        s3.put("exports", f"{day:%Y%m%d}", last_modified=modified)
    result = cli(f"observe s3://exports/%Y%m%d {DAILY} --store-option region_name=eu-west-1 --now {NOW}")
    assert ("eu-west-1" in result.out, "--store-option is left out" in result.out) == (False, True)


def every_day():
    days = [date(2026, 1, 1) + timedelta(days=n) for n in range(73)]
    return {day: datetime.combine(day, time(18), NEW_YORK) for day in days}


def weekly_rhythm():
    return {day: 100 if day.weekday() < 5 else 5 for day in every_day()}


def erratic():
    chance = random.Random(1)
    return {day: chance.choice([2, 80, 100, 120]) for day in every_day()}


@pytest.mark.parametrize(
    ("sizes", "flags", "recommended", "alarms"),
    [
        (weekly_rhythm(), "", 0.5, []),
        (weekly_rhythm() | {date(2026, 3, 4): 55}, "", 0.25, []),
        (weekly_rhythm() | {date(2026, 3, 4): 20}, "", 0.1, []),
        (weekly_rhythm() | {date(2026, 3, 4): 1}, "", 0.5, ["2026-03-04"]),
        (weekly_rhythm() | dict.fromkeys(FED_HOLIDAYS, 5), "", 0.5, ["2026-02-16"]),
        (weekly_rhythm() | dict.fromkeys(FED_HOLIDAYS, 5), "--volume-calendar FED", 0.5, []),
    ],
    ids=["quiet weekends", "only just enough", "a fifth", "one loss", "a holiday", "a known holiday"],
)
def test_min_volume_is_tried_on_the_past(cli, observe, tmp_path, sizes, flags, recommended, alarms):
    put_days(tmp_path, every_day(), sizes)
    volume = observe("%Y%m%d", f"--every day {flags} --json").json["volume"]
    assert (volume["recommended"], volume["false_alarms"], volume["days"]) == (recommended, len(alarms), 28)
    assert {"min_volume": recommended, "alarms": alarms} in volume["tried"]

    gate = f"status file://{tmp_path}/%Y%m%d --every day {flags} --min-volume {recommended} --now {NOW} --json"
    assert [start[:10] for start in cli(f"{gate} --from 2026-02-15 --to 2026-03-14").json["missing"]] == alarms


def test_a_source_that_is_too_uneven_for_any(observe, tmp_path):
    put_days(tmp_path, every_day(), erratic())
    text = observe("%Y%m%d", "--every day --min-volume 0.3").text
    assert "too uneven for any min_volume" in text
    assert "Your 0.3 would have raised" in text
    assert observe("%Y%m%d", "--every day --no-volume --json").json["volume"] is None
