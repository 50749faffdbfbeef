"""The dates and refusals that the manual shows outside its Python samples and its cookbook."""

import re
from pathlib import Path

import pytest
from airflow.timetables.base import DataInterval

import airflow_business_calendar as package
from airflow_business_calendar import CalendarTimetable, verbose_rule
from airflow_business_calendar.rules import RuleError, select_days
from tests.rules.support import d, dates, monthly
from tests.timetables.scheduler import next_run, run_times, utc

DOCS = Path(__file__).parents[2] / "docs"
DIFFERENCES = DOCS / "reference" / "airflow-timetables-calendar.md"
REFUSED = DIFFERENCES.read_text(encoding="utf-8").split("### Refused here")[1]


@pytest.mark.parametrize("written", re.findall(r"^\| `(\[.*?\])` \|", REFUSED, re.MULTILINE))
def test_what_the_migration_page_says_is_refused(written):
    with pytest.raises(RuleError):
        CalendarTimetable("JP", rules=eval(written, {name: getattr(package, name) for name in package.__all__}))


@pytest.mark.parametrize(("timezone", "expected"), [(None, "2026-09-01 13:00"), ("Asia/Tokyo", "2026-09-02 00:00")])
def test_the_run_that_follows_the_other_packages_last(timezone, expected):
    last = DataInterval.exact(utc("2026-09-01T00:00"))
    assert run_times([next_run(CalendarTimetable("US", timezone=timezone), last, "2026-01-01")]) == [expected]


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (monthly(15, interval=2, valid_from="2026-01-15"), "02-15 04-15"),
        (verbose_rule(registered_on="2026-01-15", interval=2), "01-15 03-15"),
    ],
)
def test_an_interval_under_a_base_day(rule, expected):
    assert select_days("ALL", [rule], 26).between(d("01-01"), d("04-30")) == dates(expected)
