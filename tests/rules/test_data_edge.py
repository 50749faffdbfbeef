"""At the edge of a calendar's data, what can be known is given, and the rest is an error."""

from datetime import date

import pytest

from airflow_business_calendar import (
    CalendarRangeError,
    build_rules,
    business_days_after,
    business_days_before,
    get_calendar,
    nth_business_day,
    nth_business_day_from_end,
    on_dates,
    resolve_rules,
    simple_rule,
)
from airflow_business_calendar.rules import period_for, select_days
from tests.rules.support import PlainCalendar, d, dates, every_day, monthly

# Monday to Friday in 2026, closed on 1 January, and nothing known of any other year.
ONLY_2026 = PlainCalendar(holidays=frozenset(dates("01-01")), first=d("01-01"), last=d("12-31"))
SHANGHAI = get_calendar("exchange:XSHG")
LAST_YEAR = SHANGHAI.last_day.year


KNOWN_DECEMBERS = {
    "last working day": (nth_business_day_from_end(0), "12-31"),
    "first working day": (nth_business_day(1), "12-01"),
    "5th working day": (nth_business_day(5), "12-07"),
    "23rd working day": (nth_business_day(23), "12-31"),
    "previous month's last": ("last_business_day_of_previous_month", "12-31"),
    "25th or previous": (monthly(25, "previous"), "12-25"),
    "15th or previous": (monthly(15, "previous"), "12-15"),
    "1st or previous, within scope": (simple_rule(day=1, shift="prev", scope="period"), "12-01"),
    "1st, modified previous": (monthly(1, "modified_previous"), "12-01"),
    "5th or previous, within 4 days": (monthly(5, "previous", grace_days=4), "12-04"),
    "5 before the last working day": (business_days_before(nth_business_day_from_end(0), 5), "12-24"),
    "the day before January's first": (business_days_before(nth_business_day(1), 1), "12-31"),
    "1st or next, then 3 back": (monthly(1, "next", offset=-3), "12-29"),
    "quarter end": (nth_business_day_from_end(0, frequency="quarterly"), "12-31"),
    "year end": (nth_business_day_from_end(0, frequency="yearly"), "12-31"),
    "first of a week that runs past the edge": (nth_business_day(1, frequency="weekly"), "12-07 12-14 12-21 12-28"),
    "after each closure": ("next_business_day", "12-07 12-14 12-21 12-28"),
}


@pytest.mark.parametrize(("rule", "expected"), KNOWN_DECEMBERS.values(), ids=KNOWN_DECEMBERS)
def test_the_last_month_is_known_although_the_next_is_not(rule, expected):
    selected, days = select_days(ONLY_2026, [rule]), dates(expected)
    selected.validate(d("12-25"))
    assert selected.between(d("12-01"), d("12-31")) == days
    assert selected.first_on_or_after(d("12-01")) == days[0]
    assert selected.last_on_or_before(d("12-31")) == days[-1]
    assert selected.rules[0].matches(days[-1], ONLY_2026)
    with pytest.raises(CalendarRangeError):
        selected.first_on_or_after(d("2027-01-01"))


@pytest.mark.parametrize("rule", [rule for rule, _ in KNOWN_DECEMBERS.values()], ids=KNOWN_DECEMBERS)
def test_shanghais_last_december_is_known(rule):
    december = d(f"{LAST_YEAR}-12-01"), d(f"{LAST_YEAR}-12-31")
    extended = get_calendar("exchange:XSHG", beyond_data="weekdays")
    selected = select_days(SHANGHAI, [rule])
    selected.validate(december[1])
    assert selected.between(*december) == select_days(extended, [rule]).between(*december) != []


# The rule, the base day, the last run that is known, and the first day in doubt.
IN_DOUBT = {
    "1st or previous": (monthly(1, "previous"), 1, "12-01", "12-31"),
    "before each closure": ("previous_business_day", 1, "12-25", "12-31"),
    "last of a week that runs past the edge": (nth_business_day_from_end(0, frequency="weekly"), 1, "12-25", "12-31"),
    "last of a month that closes on the 4th": (nth_business_day_from_end(0), 5, "12-04", "12-31"),
    "3 working days before the 5th": (monthly(5, None, offset=-3), 1, "12-02", "12-29"),
}


@pytest.mark.parametrize(("item", "base_day", "known", "doubtful"), IN_DOUBT.values(), ids=IN_DOUBT)
def test_a_day_that_depends_on_unknown_days_is_not_guessed(item, base_day, known, doubtful):
    selected, [rule], day = select_days(ONLY_2026, [item], base_day), build_rules([item]), d(doubtful)
    assert selected.last_on_or_before(day.replace(day=day.day - 1)) == d(known)
    assert selected.first_on_or_after(d("12-26"), until=day.replace(day=day.day - 1)) is None
    for ask in (
        lambda: day in selected,
        lambda: selected.first_on_or_after(d("12-26")),
        lambda: selected.last_on_or_before(day),
        lambda: selected.between(d("12-01"), day),
        lambda: selected.explain(day),
        lambda: rule.matches(day, ONLY_2026, base_day),
        lambda: resolve_rules([rule], day, ONLY_2026, base_day),
    ):
        with pytest.raises(CalendarRangeError) as refusal:
            ask()
        assert refusal.value.day == d("2027-01-01")


def test_resolve_refuses_an_unknown_period():
    [rule] = build_rules([nth_business_day(1)])
    with pytest.raises(CalendarRangeError):
        rule.resolve(period_for(d("2027-01-01")), ONLY_2026)


def test_a_closed_last_day_is_never_in_doubt_for_a_rule_that_needs_an_open_one():
    calendar = PlainCalendar(holidays=frozenset(dates("12-31")), last=d("12-31"))
    assert d("12-31") not in select_days(calendar, [monthly(1, "previous")])
    assert select_days(calendar, ["previous_business_day"]).between(d("12-28"), d("12-31")) == [d("12-30")]
    assert select_days(calendar, [monthly(31, "modified_next")]).first_on_or_after(d("12-01")) == d("12-30")


def test_a_sure_rule_settles_what_another_leaves_in_doubt():
    assert d("12-31") in select_days(ONLY_2026, [monthly(1, "previous"), "last_business_day_of_month"])
    assert d("12-31") not in select_days(ONLY_2026, [monthly(1, "previous"), on_dates(dates("12-31"), exclude=True)])


def test_an_exclusion_in_doubt_puts_the_day_in_doubt():
    selected = select_days(ONLY_2026, ["every_business_day", monthly(1, "previous", exclude=True)])
    assert d("12-30") in selected
    with pytest.raises(CalendarRangeError):
        selected.first_on_or_after(d("12-31"))


def test_a_rule_that_needs_no_calendar_runs_beyond_the_data():
    assert select_days(ONLY_2026, [monthly(15, "run_anyway")]).first_on_or_after(d("12-16")) == d("2027-01-15")


def test_a_list_that_expires_with_the_data_just_ends():
    selected = select_days(ONLY_2026, [monthly(1, "previous", valid_until="2026-12-31")])
    assert selected.first_on_or_after(d("12-02")) is None


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (nth_business_day(1), "01-02"),
        (nth_business_day_from_end(0), "01-30"),
        (monthly(15, "next"), "01-15"),
        (business_days_after(nth_business_day_from_end(0), 2), "01-05"),
        ("next_business_day", "01-02"),
    ],
)
def test_the_first_month_is_known_although_the_previous_is_not(rule, expected):
    assert select_days(ONLY_2026, [rule]).first_on_or_after(d("01-01")) == d(expected)


def test_a_run_that_may_spill_in_from_before_the_data_is_not_guessed():
    selected = select_days(ONLY_2026, [monthly(31, "next")])
    assert selected.first_on_or_after(d("01-03")) == d("02-02")
    with pytest.raises(CalendarRangeError) as refusal:
        selected.first_on_or_after(d("01-01"))
    assert refusal.value.day == d("2025-12-31")


def test_a_sparse_calendar_is_not_assumed_to_open_every_fortnight():
    holidays_only = get_calendar("exchange:XSHG", weekend=[]).inverted() & get_calendar("NONE")
    selected = select_days(holidays_only, [monthly(25, "previous", valid_from=f"{LAST_YEAR + 1}-01-01")])
    with pytest.raises(CalendarRangeError):
        selected.first_on_or_after(d(f"{LAST_YEAR}-01-01"), until=d(f"{LAST_YEAR}-12-31"))


def answer_for(selected, day):
    try:
        if day not in selected:
            return selected.last_on_or_before(day), selected.first_on_or_after(day)
        return selected.anchor_of(day), selected.origin_of(day), selected.times_on(day)
    except CalendarRangeError:
        return "unknown"


@pytest.mark.parametrize(
    "calendar",
    [PlainCalendar(first=d("03-14"), last=d("2027-01-05")), SHANGHAI, SHANGHAI | get_calendar("NONE")],
    ids=["data ends within a month", "data ends with a year", "only the weekends are unknown"],
)
def test_no_rules_answer_as_the_rule_of_every_working_day_does(calendar):
    without_rules, with_rule = select_days(calendar), select_days(calendar, ["every_business_day"])
    days = every_day(d("2025-12-01"), date(LAST_YEAR + 1, 2, 1))
    answers = [answer_for(without_rules, day) for day in days]
    assert answers == [answer_for(with_rule, day) for day in days]
    assert 0 < answers.count("unknown") < len(days)
