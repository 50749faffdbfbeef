"""Seeded chains of edits, with the DAG parsed again at random between the scheduler's steps."""

import random
import warnings
from collections import Counter
from datetime import date, timedelta
from itertools import pairwise

import pytest
import time_machine

from airflow_business_calendar import CalendarTimetable, nth_business_day, nth_business_day_from_end, simple_rule
from tests.timetables.scheduler import READS_RUNS_BACK, Scheduler, utc

pytestmark = pytest.mark.slow

SEEDS = [*range(20), 35, 53, 91, 100, 104, 202]
ZONES = ["UTC", "UTC", "Asia/Tokyo", "America/New_York"]
CONTIGUOUS = ["since_previous_run", "days_since_previous_run"]
MODES = ["instant", "instant", "business_day", *CONTIGUOUS]


def daily(rng, mode):
    hour = rng.choice([1, 9, 10, 23, 25, 33, *([-1, -15] if mode == "instant" else [])])
    return CalendarTimetable("ALL", hour=hour, timezone=rng.choice(ZONES), data_interval=mode)


def monthly(rng, mode):
    day = rng.randint(5, 27)
    rule = rng.choice([simple_rule(day=day, shift="prev"), nth_business_day(day // 2), nth_business_day_from_end(0)])
    closed = [date(2026, rng.randint(3, 6), rng.randint(8, 28)) for _ in range(6)]
    return CalendarTimetable("NONE", hour=rng.choice([9, 25]), rules=[rule], exclude_dates=closed, data_interval=mode)


def twice_a_month(rng, mode):
    rules = [nth_business_day(n) for n in rng.sample([3, 7, 11, 15, 19], 2)]
    return CalendarTimetable("NONE", rules=rules, data_interval=mode)


def anything(rng, _mode):
    mode = rng.choice(MODES)
    several = {"at": rng.sample(["03:00", "09:00", "15:00", "27:30", "33:30"], 2)}, {"cron": "0 */4 * * *"}
    if mode in ("instant", "since_previous_run") and rng.random() < 0.4:
        return CalendarTimetable("ALL", data_interval=mode, **rng.choice(several))
    return daily(rng, mode) if rng.random() < 0.7 else monthly(rng, rng.choice([mode, "previous_period"]))


def runs_through_edits(rng, make, mode, days):
    """The runs of a DAG that is edited twice, about so many days apart."""
    now = utc("2026-02-01T00:07")
    with time_machine.travel(now.timestamp(), tick=False) as clock, warnings.catch_warnings(action="ignore"):
        scheduler = Scheduler(
            make(rng, mode), now, catchup=rng.random() < 0.5, v2=rng.random() < 0.5 and READS_RUNS_BACK
        )
        for edit in range(3):
            is_quick_correction = edit == 1 and rng.random() < 0.3
            until = now + timedelta(hours=1 if is_quick_correction else rng.randrange(24 * days, 48 * days))
            while scheduler.step_until(until, clock):
                if rng.random() < 0.5:
                    scheduler.parse()
            clock.move_to((now := until).timestamp())
            scheduler.deploy(make(rng, mode))
    return list(scheduler.runs.values())


def business_date(run):
    return date.fromisoformat(run.run_id.split("__")[1])


@pytest.mark.parametrize("seed", SEEDS)
def test_each_business_date_runs_once(seed):
    rng = random.Random(seed)
    days = sorted(map(business_date, runs_through_edits(rng, daily, "instant", 5)))
    assert [(later - day).days for day, later in pairwise(days)] == [1] * (len(days) - 1)


@pytest.mark.parametrize("seed", SEEDS)
def test_each_month_runs_once(seed):
    rng = random.Random(seed)
    runs = runs_through_edits(rng, monthly, rng.choice([*MODES, "previous_period", "period_to_date"]), 35)
    months = Counter(business_date(run).month for run in runs)
    assert [months[month] for month in range(min(months), max(months) + 1)] == [1] * len(months)


@pytest.mark.parametrize("seed", SEEDS)
def test_each_month_of_two_runs_has_two(seed):
    rng = random.Random(seed)
    mode = rng.choice(["instant", "business_day"])  # Under a since mode, a run with no new time to cover is not made.
    months = Counter(business_date(run).month for run in runs_through_edits(rng, twice_a_month, mode, 35))
    assert [months[month] for month in range(3, max(months))] == [2] * (max(months) - 3)


@pytest.mark.parametrize("seed", SEEDS)
def test_intervals_leave_no_hole_and_do_not_overlap(seed):
    rng = random.Random(seed)
    runs = runs_through_edits(rng, daily, rng.choice(["business_day", *CONTIGUOUS]), 5)
    for run, following in pairwise(sorted(run.data_interval for run in runs)):
        assert following.start.replace(second=0) == run.end


@pytest.mark.parametrize("seed", SEEDS)
def test_no_edit_stalls_the_scheduler_or_repeats_a_run_id(seed):
    runs = runs_through_edits(random.Random(seed), anything, None, 4)
    assert len({run.run_id for run in runs}) == len(runs)
