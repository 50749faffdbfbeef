"""Rules as a DAG uses them: in the real timetable, and in the tasks that take ``rules=``."""

from datetime import date

import pytest
import time_machine
from airflow.timetables.base import DataInterval
from hypothesis import given, reject, settings

from airflow_business_calendar import (
    BranchWorkingDayOperator,
    CalendarTimetable,
    Feed,
    Weekday,
    WorkingDaySensor,
    get_calendar,
    resolve_rules,
    simple_rule,
)
from airflow_business_calendar.rules import RuleError
from airflow_business_calendar.rules.selected_days import noting_refusals
from tests.rules import reference
from tests.rules.generate import randoms, some_base_day, some_calendar, some_rules
from tests.rules.support import DAY, every_day
from tests.timetables.scheduler import catch_up, next_run, run_times, utc

# On Airflow 3.0, its own providers import names that it has deprecated.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:airflow.providers")

FIRST, LAST = date(2025, 11, 1), date(2027, 2, 28)


def random_case(rng):
    """A timetable as the scheduler reads it back, which runs at 09:00 UTC, and the reference's days for it."""
    rules, plain, base_day = some_rules(rng), some_calendar(rng), some_base_day(rng)
    calendar = get_calendar("ALL", weekend=[list(Weekday)[n] for n in plain.weekend], exclude_dates=plain.holidays)
    expected = sorted(reference.selected(rules, plain, base_day, FIRST, LAST))
    try:
        with time_machine.travel(utc("2026-06-01").timestamp()), noting_refusals() as noted:
            parsed = CalendarTimetable(calendar, rules=rules, base_day=base_day)
        # An earlier release may have stored these, so the scheduler must still run them.
        assert all("would pass over" in message or "has no such day" in message for _, message in noted)
    except RuleError as refusal:
        assert "no period has" in str(refusal) or not expected, (rules, base_day)  # noqa: PT017
        reject()
    return CalendarTimetable.deserialize(parsed.serialize()), expected


@settings(max_examples=40)
@given(randoms)
@pytest.mark.slow
def test_matches_resolve_and_the_runs_agree_from_any_start(rng):
    timetable, expected = random_case(rng)
    rules, calendar, base_day = timetable.rules, timetable.calendar, timetable.base_day
    days, end = every_day(FIRST, LAST), f"{LAST}T23:59"

    assert run_times(catch_up(timetable, FIRST, end)) == [f"{day} 09:00" for day in expected]
    for start in [*rng.sample(days, 10), *expected[:2], *(day + DAY for day in expected[:2])]:
        later = [f"{day} 09:00" for day in expected if day >= start]
        assert run_times(catch_up(timetable, start, end, count=2)) == later[:2]
        assert start > LAST or bool(resolve_rules(rules, start, calendar, base_day)) == (start in expected)
    if len(rules) == 1:
        [rule] = rules
        for day in [*expected[:15], *expected[-15:], *rng.sample(days, 30)]:
            assert rule.matches(day, calendar, base_day) == (day in expected)
        # These years hold every period that can move its date into the days compared.
        around = every_day(date(2022, 1, 1), date(2029, 12, 31))[:: 1 if rule.frequency == "daily" else 7]
        resolved = {rule.resolve(period, calendar) for period in {rule.period_for(day, base_day) for day in around}}
        assert sorted(resolved.intersection(days)) == expected


@settings(max_examples=60)
@given(randoms)
def test_without_catchup_the_latest_run_is_found_from_any_day(rng):
    timetable, expected = random_case(rng)
    long_ago = DataInterval.exact(utc(f"{FIRST}T09:00").subtract(years=1))

    for today in rng.sample(every_day(FIRST, LAST), 10):
        due = [day for day in expected if day <= today][-1:] or expected[:1]
        with time_machine.travel(utc(f"{today}T12:00").timestamp()):
            run = next_run(timetable, long_ago, earliest=FIRST, latest=f"{LAST}T23:59", catchup=False)
        assert ([run.run_after.date()] if run else []) == due


TAKE_RULES = {
    "timetable": lambda rules: CalendarTimetable("JP", rules=rules),
    "sensor": lambda rules: WorkingDaySensor(task_id="wait", calendar_id="JP", rules=rules),
    "feed": lambda rules: Feed("pay", "s3://bank/%Y%m%d.csv", every="day", expected_on="JP", rules=rules),
    "branch": lambda rules: BranchWorkingDayOperator(
        task_id="branch", calendar_id="JP", rules=rules, follow_task_ids_if_true="a", follow_task_ids_if_false="b"
    ),
}


@pytest.mark.parametrize("make", TAKE_RULES.values(), ids=TAKE_RULES)
@pytest.mark.parametrize("empty", [list, tuple, lambda: iter(())], ids=["list", "tuple", "iterator"])
def test_an_empty_list_does_not_mean_every_working_day(make, empty):
    with pytest.raises(RuleError, match=r"rules is empty.*rules=None"):
        make(empty())


@pytest.mark.parametrize("make", TAKE_RULES.values(), ids=TAKE_RULES)
def test_parsing_refuses_a_list_that_never_runs_or_would_lose_a_run(make):
    with pytest.raises(RuleError, match="never run"):
        make([simple_rule(day=1, shift="next", relative=-3, scope="period")])
    with pytest.raises(RuleError, match='scope="free"'):
        make([simple_rule(day=1, shift="prev")])
    with pytest.raises(RuleError, match='shift="prev"'):
        make([simple_rule(day=25)])


@pytest.mark.parametrize(
    ("rule", "times"),
    [
        ("simple_rule('weekly', weekday='mon', shift='next')", {"cron": "0 9 * * MON"}),
        ("roll(rrule('FREQ=WEEKLY;BYDAY=MO', '2026-01-01'), 'next')", {"cron": "0 9 * * MON"}),
        ("nth_business_day(1, frequency='weekly')", {"cron": "0 9 * * MON"}),
        ("nth_business_day(1, frequency='weekly')", {"every": 7 * DAY, "anchor": utc("2026-01-05T15:00")}),
        ("simple_rule(day=19, shift='next')", {"cron": "0 9 19 * *"}),
    ],
)
def test_times_that_miss_a_moved_run_are_refused(rule, times):
    """Monday 19 January 2026 is Martin Luther King Jr. Day."""
    lost = "Mon 2026-01-19 to Tue 2026-01-20"
    with time_machine.travel(utc("2026-01-10").timestamp()), pytest.raises(RuleError, match=lost):
        CalendarTimetable("USNY", rules=[rule], **times)


@pytest.mark.parametrize(
    ("rule", "cron", "first_runs"),
    [
        ("simple_rule('weekly', weekday='mon', shift='next')", "0 9 * * MON-FRI", ["01-12", "01-20"]),
        ("every_business_day", "0 9 * * MON", ["01-12", "01-26"]),
        ("last_business_day_of_month", "0 9 * 3,6,9,12 *", ["03-31", "06-30"]),
    ],
)
def test_a_cron_may_still_pick_among_a_rules_days(rule, cron, first_runs):
    timetable = CalendarTimetable("USNY", rules=[rule], cron=cron)
    runs = catch_up(timetable, date(2026, 1, 10), "2026-12-31", count=2)
    assert [f"{run.run_after:%m-%d}" for run in runs] == first_runs


@pytest.mark.parametrize(
    ("cron", "lost"), [("0 9 25 * *", "Sun 2027-04-25"), ("0 9 L * *", "Sun 2027-01-31"), ("0 9 * * 1#1", "2027-05-03")]
)
def test_a_cron_that_would_leave_a_month_without_a_run_needs_a_rule(cron, lost):
    with time_machine.travel(utc("2027-01-10").timestamp()):
        with pytest.raises(RuleError, match=lost):
            CalendarTimetable("GBLO", cron=cron)
        CalendarTimetable("GBLO", cron=cron, rules=["every_business_day"])
        CalendarTimetable("ALL", cron=cron)
        CalendarTimetable("GBLO", cron=[cron, "0 9 10-16 * *"])


def test_a_stored_timetable_that_is_refused_now_keeps_its_runs():
    """As 0.2.0 stored simple_rule("weekly", weekday="mon", shift="next") with a cron for Mondays."""
    rule = {"kind": "relative", "start_day": "weekday", "weekday": "mon", "substitution": "next", "scope": "period"}
    stored = {
        "version": 1,
        "calendar": {"version": 1, "source": "financial:XFED", "label": "FED"},
        "rules": [rule | {"frequency": "weekly"}],
        "base_day": 1,
        "timezone": "UTC",
        "base_time": "00:00",
        "cron": "0 9 * * MON",
        "data_interval": "instant",
    }
    runs = catch_up(CalendarTimetable.deserialize(stored), date(2026, 1, 10), "2026-01-31")
    assert run_times(runs) == ["2026-01-12 09:00", "2026-01-26 09:00"]
