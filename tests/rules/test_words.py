"""``describe`` and ``explain``."""

import pytest

from airflow_business_calendar import (
    RetailPeriods,
    nth_business_day,
    nth_business_day_from_end,
    on_dates,
    simple_rule,
    verbose_rule,
)
from airflow_business_calendar.rules import select_days
from tests.rules.support import PlainCalendar, d, dates, monthly

DESCRIPTIONS = {
    "every working day": None,
    "the last working day of each month": ["当月末営業日"],
    "the 2nd-to-last working day of each month": ["business_day_before_month_end"],
    "the last working day of the month before each month": ["last_business_day_of_previous_month"],
    "the first working day after each closure": ["next_business_day"],
    "day 25 of each month (if closed, the previous working day)": [simple_rule(day=25, shift="prev")],
    "day 1 of each month (if closed, the previous working day), unless that is in an earlier month": [
        simple_rule(day=1, shift="prev")
    ],
    "day 15 of each month, then 2 working days earlier": [monthly(15, offset=-2)],
    "the last Friday of each month, in March and June (if it is a working day)": [
        verbose_rule(weekday="fri", day=-1, months=[6, 3])
    ],
    "every 2nd Friday, from 2026-01-02 (if closed, the next working day, within 3 calendar days)": [
        verbose_rule(
            weekday="fri", frequency="weekly", interval=2, valid_from="2026-01-02", substitution="next", grace_days=3
        )
    ],
    "the 11th working day of each year from 1 April": [nth_business_day(11, frequency="yearly", year_start=4)],
    "the 21st-to-last working day of each month (where there is one)": [nth_business_day_from_end(20)],
    "the first working day of each 4-5-4 retail period": [nth_business_day(1, periods=RetailPeriods())],
    "2026-01-31 and every quarter after it (or the last day, if there is none)": [
        verbose_rule(registered_on="2026-01-31", frequency="quarterly", substitution="run_anyway")
    ],
    "2026-01-05, 2026-01-06, 2026-01-07 and 2 more": [on_dates(dates("01-05 01-06 01-07 01-08 01-09"))],
    "every working day; except the last working day of each month": [
        "every_business_day",
        nth_business_day_from_end(0, exclude=True),
    ],
}


@pytest.mark.parametrize(("text", "rules"), DESCRIPTIONS.items(), ids=DESCRIPTIONS)
def test_a_list_is_described(text, rules):
    assert select_days("JP", rules).describe() == text


def test_the_base_day_is_described():
    assert select_days("JP", ["当月末営業日"], 26).describe() == "the last working day of each month from the 26th"


def test_every_stage_says_what_it_did():
    explanation = select_days("JP", [monthly(15, "previous", offset=-2)]).explain(d("08-12"))
    assert explanation.selected
    assert explanation.reason.startswith("rule 1 yields Wed 2026-08-12")
    assert explanation.steps[1:] == (
        "anchor: day 15 of 2026-08-01 to 2026-08-31 is Sat 2026-08-15",
        "roll: Sat 2026-08-15 is closed (Saturday); the previous working day is Fri 2026-08-14",
        "offset: 2 working days earlier is Wed 2026-08-12",
    )


NOT_SELECTED = [
    (None, "08-11", "is closed (Mountain Day)"),
    (["every_business_day"], "08-11", "is closed (Mountain Day)"),
    ([monthly(15, "previous")], "08-15", "the rule yields Fri 2026-08-14 instead"),
    ([monthly(15)], "08-15", "is closed (Saturday), so it is skipped"),
    ([simple_rule(day=1, shift="prev")], "07-31", "scope='period' drops Fri 2026-07-31"),
    ([monthly(3, "next", grace_days=3)], "05-07", "no next working day within grace_days=3"),
    ([monthly(1, offset=1, offset_grace_days=5)], "05-07", "further than offset_grace_days=5"),
    ([monthly(31, if_missing="skip")], "04-30", "does not exist"),
    ([monthly(15, valid_until="2026-01-31")], "06-15", "after valid_until, 2026-01-31"),
    ([monthly(15, months=[1])], "06-15", "not in months=[1]"),
    ([monthly(15, interval=2, valid_from="2026-01-01")], "06-15", "skips the period 2026-06-01 to 2026-06-30"),
    ([on_dates(dates("06-01"))], "06-02", "is not listed"),
    (["every_business_day", nth_business_day(1, exclude=True)], "06-01", "rule 2 excludes Mon 2026-06-01"),
]


@pytest.mark.parametrize(("rules", "day", "reason"), NOT_SELECTED, ids=[row[2] for row in NOT_SELECTED])
def test_the_reason_names_the_stage_that_lost_the_day(rules, day, reason):
    explanation = select_days("JP", rules).explain(d(day))
    assert not explanation.selected
    assert reason in explanation.reason


@pytest.mark.parametrize(
    ("rule", "day", "step"),
    [
        (monthly(31, "modified_next"), "10-30", "is in another month, so it takes the previous, Fri 2026-10-30"),
        (monthly(31), "04-30", "does not exist, so it is the last day that counts, Thu 2026-04-30"),
        (monthly(15, "run_anyway"), "08-15", "Sat 2026-08-15 is closed; it stands all the same"),
        (nth_business_day(1, offset=-1), "12-31", "it depends on days beyond the calendar's data"),
    ],
)
def test_the_unusual_steps_are_told(rule, day, step):
    explanation = select_days(PlainCalendar(last=d("12-31")), [rule]).explain(d(day))
    assert explanation.selected
    assert step in "\n".join(explanation.steps)
