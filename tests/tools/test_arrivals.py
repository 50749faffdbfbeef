"""The statistics behind ``observe``, on histories whose right answer is known."""

import random
from datetime import date, timedelta

import pytest

from airflow_business_calendar.cli.commands.observe import history_to_json
from airflow_business_calendar.clock import Window
from airflow_business_calendar.feeds import spec_of
from airflow_business_calendar.feeds.checks import Evidence
from airflow_business_calendar.feeds.keyword_form import hourly_feed
from airflow_business_calendar.feeds.partition import PartitionStats
from airflow_business_calendar.tools.observe import ArrivalHistory
from tests.cli.export import HOUR, LAG, PATTERN, at, hours, steady

MINUTE = timedelta(minutes=1)


def observe(landed, days=14, now=None, **options):
    """``landed`` gives each hour's time, or the times of its files."""
    feed = hourly_feed(PATTERN, **options)
    window = Window.of_days(date(2026, 3, 1), date(2026, 3, days), feed.timezone)

    def files(times):
        each = times if isinstance(times, tuple) else (times,)
        return PartitionStats(len(each), len(each), each[0], each[-1]) if times else PartitionStats()

    evidence = {each: Evidence(files(landed.get(each.start))) for each in spec_of(feed).partitions(window)}
    return history_to_json(ArrivalHistory(feed, window, now or at(days + 1, 9), evidence))


def advice(seen):
    return tuple(seen["recommended"][name] for name in ("arrival_delay_minutes", "buffer_minutes", "run_at_utc"))


def outage(first, last, over):
    return {hour: max(over, hour + HOUR + LAG) for hour in hours() if first <= hour <= last}


def test_percentiles():
    landed = {hour: hour + HOUR + n * MINUTE for n, hour in enumerate(hours(5)[:100], start=1)}
    assert observe(landed, 5)["lag"] == {"hours": 100, "median_minutes": 50, "p95_minutes": 95, "worst_minutes": 100}


@pytest.mark.parametrize("days", [3, 7, 14])
@pytest.mark.parametrize(
    "trouble",
    [
        {},
        {at(1, 23): at(3, 20)},
        {at(1, 5): at(2, 1), at(2, 23): at(3, 23)},
        outage(at(1, 18), at(2, 8), at(2, 12)),
        outage(at(2, 0), at(2, 23), at(3, 16)),
    ],
    ids=["nothing", "rewrite", "two rewrites", "outage overnight", "outage of a day"],
)
def test_a_rewrite_or_an_outage_does_not_drag_the_advice(days, trouble):
    seen = observe(steady(days) | trouble, days)
    assert advice(seen) == (108, 72, "03:00")
    assert seen["recommended"]["false_alarms"] == 0


def test_nor_do_many_rewrites_or_an_outage_of_days():
    rewritten = {at(day, day): at(day + 2) for day in range(1, 13)}
    assert advice(observe(steady() | rewritten)) == (108, 72, "03:00")
    assert advice(observe(steady() | outage(at(4), at(7, 23), at(8, 5)))) == (108, 72, "03:00")


@pytest.mark.parametrize("seed", range(10))
def test_jitter_leaves_the_run_near_three(seed):
    chance = random.Random(seed)
    landed = {hour: time + chance.uniform(-10, 10) * MINUTE for hour, time in steady().items()}
    delay, _, run_at = advice(observe(landed | outage(at(5), at(5, 9), at(5, 20))))
    assert (114 <= delay <= 118, run_at) == (True, "03:00")


def test_lateness_that_keeps_coming_back_widens_the_buffer():
    slow = {at(day, 23): at(day + 1, 5) for day in range(1, 14, 3)}
    seen = observe(steady() | slow | outage(at(8), at(8, 9), at(9, 20)))
    assert advice(seen) == (108, 207, "05:15")
    assert seen["recommended"]["false_alarms"] == 0


def test_lateness_too_rare_for_the_buffer_counts_as_a_false_alarm():
    slow = {at(day, 5): at(day, 10) for day in range(1, 15)[::3]} | {at(2, 23): at(3, 6)}
    assert observe(steady() | slow)["recommended"]["replay"]["false_alarms"] == [date(2026, 3, 2)]


def slower(days, by=3 * HOUR, of_day=range(24)):
    return {hour: time + by for hour, time in steady().items() if hour.day in days and hour.hour in of_day}


@pytest.mark.parametrize(
    ("trouble", "run_at", "words"),
    [
        (slower(range(10, 15)), "06:00", "since 2026-03-10"),
        (slower(range(10, 15)) | {at(12, 7): None, at(14, 7): None}, "06:00", "since 2026-03-10"),
        (slower(range(10, 15)) | {at(11, 4): at(15, 8)}, "06:00", "since 2026-03-10"),
        (slower([2, 9]), "06:00", "Mondays"),
        (slower([2, 9], of_day=[23]), "05:15", "Mondays"),
        (slower([2, 9]) | outage(at(5), at(5, 9), at(6, 20)), "06:00", "Mondays"),
    ],
    ids=["lasting", "lasting, with gaps", "lasting, with a rewrite", "weekly", "one hour a week", "weekly and outage"],
)
def test_the_advice_covers_a_lasting_or_weekly_slowdown(trouble, run_at, words):
    """A slow day is in at 04:48. Where that is the delay, the buffer is an hour; else it is 15 minutes."""
    seen = observe(steady() | trouble)
    assert (seen["recommended"]["run_at_utc"], seen["recommended"]["false_alarms"]) == (run_at, 0)
    assert len(seen["recommended"]["replay"]["unusually_late"]) <= 1
    assert words in seen["warnings"][0]


@pytest.mark.parametrize(
    ("trouble", "words"),
    [
        (slower(range(4, 8)), "96 of the 336 hours are set aside"),
        (slower([14], of_day=range(18, 24)), "may not be over"),
        (outage(at(14, 10), at(14, 23), at(15, 8)), "may not be over"),
        (outage(at(2), at(2, 9), at(2, 20)), None),
        (outage(at(2), at(2, 9), at(2, 20)) | slower([9], HOUR, [5]), None),
    ],
    ids=["a large share", "the latest hours", "the latest outage", "one outage", "unlike trouble a week apart"],
)
def test_it_warns_when_what_is_set_aside_may_be_no_outage(trouble, words):
    seen = observe(steady() | trouble)
    assert advice(seen) == (108, 72, "03:00")
    assert [words in warning for warning in seen["warnings"]] == [True] * bool(words)


def test_a_source_that_sends_each_day_at_once():
    landed = {hour: hour.replace(hour=0) + timedelta(hours=27) for hour in hours()}
    assert advice(observe(landed)) == (180, 60, "04:00")


def test_files_that_come_during_their_hour():
    assert advice(observe(steady(lag=-5 * MINUTE))) == (0, 60, "01:00")


def test_the_replay_tells_the_kinds_of_day_apart():
    landed = steady() | outage(at(4, 20), at(4, 23), at(5, 9)) | {at(8, 3): (at(8, 5), at(10))}
    del landed[at(2, 7)]
    assert observe(landed)["recommended"]["replay"] == {
        "days": 14,
        "false_alarms": [],
        "gaps": [date(2026, 3, 2)],
        "unusually_late": [date(2026, 3, 4)],
        "files_after_deadline": [date(2026, 3, 8)],
        "partial_if_started_early": [],
    }
    assert observe(landed, allow_missing=1)["recommended"]["replay"]["gaps"] == []
    assert observe(landed, optional_hours=[7])["gaps"] == []


def test_hours_that_are_not_due_yet_are_no_gaps():
    now = at(15, 0, 30)
    seen = observe({hour: time for hour, time in steady().items() if time <= now}, now=now)
    assert (seen["gaps"], seen["recommended"]["replay"]["days"]) == ([], 13)


def test_nor_are_the_days_before_the_source_began():
    seen = observe({hour: time for hour, time in steady().items() if hour >= at(9, 15)})
    assert (seen["gaps"], advice(seen)) == ([], (108, 72, "03:00"))


@pytest.mark.parametrize(
    ("landed", "words"),
    [({}, "too little history"), (steady(2), "too little history"), (dict.fromkeys(hours(), at(15)), "as a copy")],
)
def test_no_advice(landed, words):
    seen = observe(landed)
    assert seen["recommended"] is None
    assert words in seen["no_advice"]


@pytest.mark.parametrize(
    ("timezone", "lag", "local", "utc"),
    [
        ("Asia/Tokyo", 108, "03:00", "18:00"),
        ("Asia/Kolkata", 108, "03:30", "22:00"),
        ("Europe/Berlin", 75, "03:00", "02:00"),  # not 02:15, which a clock change skips
    ],
)
def test_a_local_day(timezone, lag, local, utc):
    seen = observe(steady(lag=lag * MINUTE), 13, timezone=timezone, key_timezone="UTC")["recommended"]
    assert (seen["run_at_local"], seen["run_at_utc"]) == (local, utc)
