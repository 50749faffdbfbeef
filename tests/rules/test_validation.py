"""What parsing a DAG refuses, lets through and warns of."""

import re

import pytest

from airflow_business_calendar import (
    ScheduleRule,
    get_calendar,
    nth_business_day,
    nth_business_day_from_end,
    on_dates,
    simple_rule,
    verbose_rule,
)
from airflow_business_calendar.rules import RuleError, select_days
from tests.rules.support import CountingCalendar, PlainCalendar, d, dates, no_working_day

TODAY = d("12-25")

NEVER_RUN = {
    "always out of scope": ([simple_rule(day=1, shift="next", relative=-3, scope="period")], "scope='period' drops"),
    "30 February": ([verbose_rule(kind="absolute", day=30, months=[2], if_missing="skip")], "never run"),
    "a closed day, skipped": ([ScheduleRule(kind="closed")], "so it is skipped"),
    "Saturdays, skipped": ([verbose_rule(weekday="sat", frequency="weekly")], "is closed (Saturday)"),
    "a month that the period misses": ([nth_business_day(1, frequency="yearly", months=[6])], "not in months=[6]"),
    "valid between two anchors": (
        [simple_rule(day=15, shift="next", valid_from="2026-06-16", valid_until="2026-06-30")],
        "before valid_from",
    ),
    "24th working day": ([nth_business_day(24)], "no period has the 24th working day"),
    "24th among others": (["every_business_day", nth_business_day(24)], "no period has the 24th working day"),
    "22nd in February": ([nth_business_day(22, months=[2])], "no period has the 22nd working day"),
    "6th of a week": ([nth_business_day_from_end(5, frequency="weekly")], "no period has the 6th-to-last"),
    "only an exclusion": ([nth_business_day(1, exclude=True)], "the rules before it"),
    "an exclusion first": ([nth_business_day(1, exclude=True), "every_business_day"], "Put it after them"),
    "everything excluded": ([nth_business_day(1), no_working_day()], "exclusions remove every date"),
    "no dates": ([on_dates([])], "the list of dates is empty"),
}


@pytest.mark.parametrize("calendar_id", ["JP", "exchange:XSHG"])
@pytest.mark.parametrize(("rules", "reason"), NEVER_RUN.values(), ids=NEVER_RUN)
def test_a_list_that_never_runs_is_refused_with_the_reason(calendar_id, rules, reason):
    with pytest.raises(ValueError, match=re.escape(reason)):
        select_days(calendar_id, rules).validate(TODAY)


def test_a_calendar_that_never_opens_is_refused():
    with pytest.raises(ValueError, match="no working day"):
        select_days(get_calendar("ALL").inverted()).validate(TODAY)


# The rules, and a day that they select.
MAY_RUN = {
    "expired": ([nth_business_day(1, valid_until="1980-06-30")], "1980-06-02"),
    "not yet begun": ([nth_business_day(1, valid_from="2080-06-01")], "2080-06-03"),
    "past dates": ([on_dates(["1960-01-04"])], "1960-01-04"),
    "distant dates": ([on_dates(["2500-01-04"])], "2500-01-04"),
    "a rare day": ([verbose_rule(weekday="mon", day=5, months=[2], if_missing="skip")], "2044-02-29"),
    "23rd working day": ([nth_business_day(23)], "2026-12-31"),
    "excluded since long ago": (["every_business_day", no_working_day(valid_from="1970-01-01")], "1969-12-31"),
    "excluded for long": (["every_business_day", no_working_day(valid_until="2079-12-31")], "2080-01-02"),
    "an empty exclusion": (["every_business_day", on_dates([], exclude=True)], "2026-06-01"),
    "every 50th year": ([nth_business_day(1, frequency="yearly", interval=50, valid_from="1990-01-01")], "2040-01-02"),
}


@pytest.mark.parametrize(("rules", "day"), MAY_RUN.values(), ids=MAY_RUN)
def test_a_list_that_runs_at_some_time_is_accepted(rules, day):
    selected = select_days("NONE", rules)
    selected.validate(TODAY)
    assert d(day) in selected


def test_a_list_that_begins_beyond_the_data_is_left_to_the_range_check():
    calendar = PlainCalendar(last=d("12-31"))
    assert select_days(calendar, [nth_business_day(3, valid_from="2028-01-01")]).validate(TODAY) is None


def test_an_ordinary_rule_is_proved_from_a_few_months():
    calendar = CountingCalendar()
    select_days(calendar, ["last_business_day_of_month"]).validate(TODAY)
    assert calendar.questions < 100


@pytest.mark.parametrize(
    "rule",
    [
        nth_business_day(1, months=[2, 5, 8, 11]),
        nth_business_day(1, interval=3, valid_from="2026-01-01", month_offset=1),
    ],
    ids=["months", "month_offset"],
)
def test_the_second_month_of_each_quarter(rule):
    selected = select_days("NONE", [rule])
    selected.validate(TODAY)
    assert selected.between(d("01-01"), d("12-31")) == dates("02-02 05-01 08-03 11-02")


def test_a_month_offset_between_quarters_passes_the_checks():
    rule = nth_business_day(1, frequency="quarterly", interval=2, valid_from="2026-01-01", month_offset=1)
    selected = select_days("NONE", [rule])
    selected.validate(TODAY)
    assert selected.between(d("01-01"), d("12-31")) == dates("04-01 10-01")


@pytest.mark.parametrize(
    "arguments",
    [
        {"month_offset": 1, "frequency": "quarterly"},
        {"month_offset": 3, "frequency": "yearly"},
        {"month_offset": 1, "frequency": "weekly"},
        {"month_offset": -1, "months": [3]},
        {"month_offset": 1, "registered_on": "2026-01-15"},
        {"month_offset": 2, "interval": 2, "valid_from": "2026-01-01"},
    ],
    ids=str,
)
def test_a_month_offset_that_changes_no_run_is_refused(arguments):
    with pytest.raises(RuleError, match=f"month_offset={arguments['month_offset']} changes no run"):
        select_days("JP", [arguments]).validate(TODAY)


@pytest.mark.parametrize("anchor", [{"day": 5}, {"weekday": "mon"}], ids=str)
def test_a_substitution_for_a_working_day_is_warned_about(anchor):
    with pytest.warns(UserWarning, match="substitution='next' never applies"):
        select_days("US", [{"kind": "operating", "substitution": "next", **anchor}]).validate(TODAY)


@pytest.mark.parametrize(
    ("builder", "arguments", "period"),
    [
        # January 2027 has 21 weekdays, two of them the Fed's holidays.
        (nth_business_day_from_end, {"n": 19}, "2027-01-01 to 2027-01-31"),
        (nth_business_day_from_end, {"n": 4, "frequency": "weekly"}, "2026-12-21 to 2026-12-27"),
        (simple_rule, {"weekday": "fri", "day": -5, "shift": "next"}, "2026-12-01 to 2026-12-31"),
    ],
)
def test_a_count_from_the_end_that_some_period_is_too_short_for_is_refused(builder, arguments, period):
    with pytest.raises(RuleError, match=f'(?s)no run from {period}.*if_missing="skip"'):
        select_days("FED", [builder(**arguments)]).validate(TODAY)
    select_days("FED", [builder(**arguments, if_missing="skip")]).validate(TODAY)


def test_a_count_from_the_end_that_every_period_reaches_needs_nothing():
    selected = select_days("FED", [nth_business_day_from_end(17)])
    selected.validate(TODAY)
    assert d("02-03") in selected


# In the Fed's calendar, Monday 19 January 2026 is Martin Luther King Jr. Day.
MISSING_WEEKDAYS = {
    "open Monday": (verbose_rule, {"frequency": "weekly", "kind": "operating", "weekday": "mon"}, "01-23"),
    "4th open Monday": (verbose_rule, {"kind": "operating", "weekday": "mon", "day": 4}, "01-30"),
    "closed Monday": (verbose_rule, {"kind": "closed", "weekday": "mon"}, "03-29"),
    "5th Friday": (simple_rule, {"weekday": "fri", "day": 5, "shift": "skip"}, "03-31"),
    "without a builder": (dict, {"weekday": "fri", "day": 5}, "03-31"),
}


@pytest.mark.parametrize(("builder", "arguments", "day"), MISSING_WEEKDAYS.values(), ids=MISSING_WEEKDAYS)
def test_a_weekday_that_falls_back_on_another_day_is_refused_but_keeps_its_dates(builder, arguments, day):
    for rule in (builder(**arguments), ScheduleRule(**builder(**arguments))):
        selected = select_days("FED", [rule])
        with pytest.raises(RuleError, match=r"(?s)not every period has.*if_missing=.skip.*if_missing=.last"):
            selected.validate(d(day))
        assert d(day) in selected
        assert "day, if there is none)" in selected.describe()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("if_missing", ["last", "skip"])
@pytest.mark.parametrize(("builder", "arguments", "day"), MISSING_WEEKDAYS.values(), ids=MISSING_WEEKDAYS)
def test_a_chosen_fallback_gives_no_warning(builder, arguments, day, if_missing):
    selected = select_days("FED", [ScheduleRule(**builder(**arguments, if_missing=if_missing))])
    selected.validate(d(day))
    assert (d(day) in selected) == (if_missing == "last")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("rule", "fallback"),
    [
        (simple_rule(day=31, shift="prev"), "(or the last day, if there is none)"),
        (nth_business_day(21), "(or the last working day, if there is none)"),
        (verbose_rule(kind="operating", weekday="fri"), "(or the last working day, if there is none)"),
    ],
)
def test_a_harmless_fallback_is_only_described(rule, fallback):
    selected = select_days("FED", [rule])
    selected.validate(TODAY)
    assert fallback in selected.describe()


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("every_nth_business_day(10, '1900-01-01')", "counts from 1900-01-01, and the calendar's data starts"),
        ("rrule('FREQ=MONTHLY;BYDAY=MO,1MO,3FR', '2026-01-01')", "a recurrence each"),
        ("business_days_after(simple_rule(day=15), 0, calendar='JPTO')", "Use roll"),
        ("between('12-15', '01-05', exclude=true)", "as in True"),
    ],
)
def test_what_cannot_do_as_it_says_is_refused(rule, message):
    with pytest.raises(ValueError, match=message):
        select_days("USNY", [rule]).validate(TODAY)
