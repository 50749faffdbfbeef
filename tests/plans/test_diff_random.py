"""Seeded pairs of schedules: what diff predicts, against really stepping the old timetable and then the new one."""

import random
import re
import warnings
from collections import Counter
from datetime import timedelta
from itertools import accumulate

import pendulum
import pytest
from airflow.sdk import DAG
from airflow.timetables.interval import CronDataIntervalTimetable
from airflow.timetables.trigger import CronTriggerTimetable

from airflow_business_calendar import CalendarTimetable, nth_business_day, nth_business_day_from_end, simple_rule
from airflow_business_calendar.tools.diff import compare
from airflow_business_calendar.tools.loading.timetables import plan_of
from airflow_business_calendar.tools.plans.saved import PlanSet
from tests.plans.scheduler import Scheduler, deploy

pytestmark = pytest.mark.slow

ZONE = "America/New_York"
MODES = ["instant", "since_previous_run", "business_day", "days_since_previous_run"]


def any_timetable(pick, now):
    kind = pick.choice(["daily", "daily", "twice", "monthly", "cron", "cron interval"])
    if kind.startswith("cron"):
        days = pick.choice(["* * *", "* * 1-5", f"{pick.randint(1, 28)} * *", "* * 3"])
        cron = f"0 {pick.choice(['2', '9', '9,15', '*/6'])} {days}"
        return (CronTriggerTimetable if kind == "cron" else CronDataIntervalTimetable)(cron, timezone=ZONE)
    if kind == "monthly":
        return monthly(pick, now)
    if kind == "twice":
        at = ["09:00", pick.choice(["15:00", "15:30", "18:00"])]
        return CalendarTimetable("FED", at=at, data_interval=pick.choice(MODES[:2]), exclude_dates=closures(pick, now))
    return daily(pick, now, pick.choice(MODES))


def closures(pick, now):
    return [now.date() + timedelta(days=pick.randint(-3, 5)) for _ in range(pick.randint(0, 2))]


def daily(pick, now, mode="instant"):
    return CalendarTimetable(
        "FED", hour=pick.choice([2, 9, 10, 17, 25, 33]), data_interval=mode, exclude_dates=closures(pick, now)
    )


def same_or_next_morning(pick, now):
    return CalendarTimetable("FED", hour=pick.choice([9, 33]), exclude_dates=closures(pick, now))


def monthly(pick, now):
    day = pick.randint(6, 24)
    rule = pick.choice([simple_rule(day=day, shift="next"), nth_business_day(day // 2), nth_business_day_from_end(4)])
    return CalendarTimetable("FED", rules=[rule], hour=pick.choice([9, 17]), exclude_dates=closures(pick, now))


def contiguous(pick, now):
    if pick.random() < 0.3:
        return CronDataIntervalTimetable(pick.choice(["0 9 * * *", "0 */6 * * *", "30 17 * * 1-5"]), timezone=ZONE)
    return daily(pick, now, pick.choice(["since_previous_run", "days_since_previous_run"]))


class Edit:
    def __init__(self, seed, make):
        pick = random.Random(seed)
        self.now = pendulum.datetime(2026, 1, 1, 0, 7, tz="UTC") + timedelta(hours=pick.randrange(365 * 24))
        self.start = self.now.in_timezone(ZONE).subtract(months=1).start_of("month")
        self.until = self.now + timedelta(days=45)
        with warnings.catch_warnings(action="ignore"):
            self.old, self.new = (self.dag(make(pick, self.now), pick.random() < 0.4) for _ in range(2))
        self.done, self.made = deploy(self.old, self.new, self.now, self.until)
        self.changes = self.predict(self.new, self.now)

    def dag(self, timetable, catchup, start_date=None):
        return DAG("edited", schedule=timetable, catchup=catchup, start_date=start_date or self.start)

    def predict(self, new, now):
        sides = (PlanSet({"edited": plan_of(dag, now)}, [], {}) for dag in (self.old, new))
        diff = compare(*sides, now, (self.until + timedelta(days=10)).date())
        assert diff.failures == []
        return {change.kind: change for change in diff.changes}

    def fixed(self, fix):
        """All runs, old and new, when the edit is deployed as `fix` says. None if it says to make runs by hand."""
        new, now = self.new, self.now
        if match := re.fullmatch(r'In the same edit, set the start_date .*parse\("(.*?)"\)\S*`(, and .*)?\.', fix):
            new = self.dag(new.timetable, new.catchup and not match[2], pendulum.parse(match[1]).in_timezone(ZONE))
        elif "catchup=True" in fix:
            new = self.dag(new.timetable, True)
        elif match := re.match(r"Deploy between \w+ (\S+ \S+) and", fix):
            now = pendulum.parse(match[1], tz=ZONE).add(minutes=5).in_timezone("UTC")
        else:
            return None
        done, made = deploy(self.old, new, now, self.until)
        return done + made


@pytest.mark.parametrize("seed", range(50))
def test_the_changes_turn_the_old_runs_into_the_real_ones(seed):
    edit = Edit(seed, any_timetable)
    left_alone = Scheduler()
    left_alone.run(edit.old, edit.start, edit.now)
    predicted = {run[:3] for run in left_alone.run(edit.old, edit.now, edit.until)}

    def runs(side, *kinds):
        found = [pair[side].run for kind in kinds if kind in edit.changes for pair in edit.changes[kind].runs]
        return {(run.run_at, run.start, run.end) for run in found if run.run_at <= edit.until}

    predicted -= runs(0, "removed", "lost", "moved")
    predicted |= runs(1, "added", "repeated", "moved")
    assert sorted(predicted) == [run[:3] for run in edit.made]


def months_with_other_than_one_run(runs):
    counts = Counter(run.business_date.year * 12 + run.business_date.month for run in runs)
    return {counts[month] for month in range(min(counts), max(counts) + 1)} - {1}


def repeated_dates(runs):
    return [day for day, count in Counter(run.business_date for run in runs).items() if count > 1]


def lost_dates(edit, runs):
    """The days that are open under both daily schedules and have no run."""
    ran = {run.business_date for run in runs}
    both = edit.old.timetable.calendar & edit.new.timetable.calendar
    return [day for day in both.working_days(min(ran), max(ran)) if day not in ran]


def gaps(runs):
    in_order = sorted(runs, key=lambda run: run.start)
    covered_until = accumulate((run.end for run in in_order), max)
    return [(end, run.start) for end, run in zip(covered_until, in_order[1:], strict=False) if end < run.start]


def monthly_cron(pick, _now):
    return CronTriggerTimetable(f"0 9 {pick.randint(1, 28)} * *", timezone=ZONE)


def test_under_cron_a_month_is_repeated_or_lost_exactly_when_diff_says_so_and_the_fix_prevents_it():
    seen = 0
    for seed in range(30):
        edit = Edit(seed, monthly_cron)
        counts = months_with_other_than_one_run(edit.done + edit.made)
        assert ("repeated" in edit.changes, "lost" in edit.changes) == (2 in counts, 0 in counts), seed
        for kind in {"repeated", "lost"} & set(edit.changes):
            seen += 1
            assert not months_with_other_than_one_run(edit.fixed(edit.changes[kind].fix)), seed
    assert seen > 3


def test_no_edit_of_a_monthly_calendar_timetable_repeats_or_loses_a_month():
    for seed in range(60):
        edit = Edit(seed, monthly)
        assert not months_with_other_than_one_run(edit.done + edit.made), seed
        assert not {"repeated", "lost"} & set(edit.changes), seed


def test_no_edit_of_a_daily_calendar_timetable_repeats_or_loses_a_business_date():
    for seed in range(50):
        edit = Edit(seed, daily if seed < 25 else same_or_next_morning)
        assert repeated_dates(edit.done + edit.made) + lost_dates(edit, edit.done + edit.made) == [], seed
        assert not {"repeated", "lost"} & set(edit.changes), seed


def test_a_chain_of_intervals_breaks_exactly_when_diff_says_so_and_the_fix_mends_it():
    seen = 0
    for seed in range(18, 44):
        edit = Edit(seed, contiguous)
        assert ("uncovered" in edit.changes) == bool(gaps(edit.done + edit.made)), seed
        if "uncovered" in edit.changes and (runs := edit.fixed(edit.changes["uncovered"].fix)):
            seen += 1
            assert not gaps(runs), seed
    assert seen > 0


@pytest.mark.parametrize("seed", range(5))
def test_a_schedule_that_stays_the_same_has_no_changes(seed):
    edit = Edit(seed, any_timetable)
    only_catchup_differs = edit.dag(edit.old.timetable, not edit.old.catchup)
    assert edit.predict(only_catchup_differs, edit.now) == {}
