"""What a rule leaves unsaid never costs a run: it is refused, with the choices, or a step answers it."""

import json
import random
import re
from datetime import date

import pytest

from airflow_business_calendar import (
    build_rules,
    business_days_after,
    get_calendar,
    nth_business_day,
    nth_business_day_from_end,
    on_dates,
    roll,
    rrule,
    run_at,
    simple_rule,
    verbose_rule,
)
from airflow_business_calendar.rules import RuleError, period_for, select_days
from airflow_business_calendar.rules.rule import rules_from_payload
from tests.rules.support import DAY, d, dates, every_day, monthly, rules_to_payload

TODAY = d("2027-01-01")


def accepted(calendar, *rules):
    selected = select_days(calendar, rules)
    selected.validate(TODAY)
    return selected


def refusal(calendar, *rules, today=TODAY):
    with pytest.raises(RuleError) as caught:
        select_days(calendar, rules).validate(today)
    return str(caught.value)


def choices_in(message):
    return re.findall(r"^    (.*)  # ", message, re.MULTILINE)


def runs_in_2027(selected):
    return selected.between(d("2027-01-01"), d("2027-12-31"))


def test_a_missing_shift_is_refused_with_the_first_lost_date_and_each_choice():
    message = refusal("USNY", simple_rule(day=25))
    assert message.startswith("simple_rule(day=25) would lose its run of Sun 2027-04-25")
    assert choices_in(message) == [f'simple_rule(day=25, shift="{how}")' for how in ("prev", "next", "anyway", "skip")]
    assert [len(runs_in_2027(accepted("USNY", code))) for code in choices_in(message)] == [12, 12, 12, 7]


def test_a_missing_scope_is_refused():
    message = refusal("USNY", simple_rule(day=3, shift="next", relative=-2))
    assert "Thu 2027-04-29" in message  # 3 May is a Monday.
    assert choices_in(message) == [
        f'simple_rule(day=3, shift="next", relative=-2, scope="{scope}")' for scope in ("free", "period")
    ]


def test_a_choice_has_the_scope_that_it_needs():
    assert choices_in(refusal("JP", simple_rule(day=1)))[:2] == [
        'simple_rule(day=1, shift="prev", scope="free")',
        'simple_rule(day=1, shift="next")',
    ]


def test_every_rule_at_fault_is_named_at_once():
    assert len(choices_in(refusal("USNY", simple_rule(day=15), simple_rule(day="L")))) == 8


@pytest.mark.parametrize("today", ["2001-01-01", "2027-06-01", "2090-01-01"])
def test_the_verdict_does_not_depend_on_today(today):
    assert "needs scope" in refusal("JP", simple_rule(day=5, shift="prev"), today=d(today))
    assert select_days("JP", [simple_rule(day=25, shift="prev")]).validate(d(today)) is None


@pytest.mark.parametrize(
    ("calendar", "rule"),
    [
        ("NONE", simple_rule("yearly", day=4, valid_from="2080-01-01")),
        ("NONE", simple_rule("yearly", day=4, valid_until="2001-01-01")),
        ("exchange:XBOM", simple_rule("yearly", day=5)),
    ],
    ids=["not yet begun", "expired", "the data ends first"],
)
def test_the_judged_years_follow_the_rule_and_the_data(calendar, rule):
    assert "needs shift" in refusal(calendar, rule)


@pytest.mark.parametrize(
    ("calendar", "rules"),
    [
        ("ALL", [simple_rule(day=25)]),
        ("NONE", [simple_rule(weekday="fri", day=3)]),
        ("NONE", [simple_rule(day=25, valid_from="2027-01-01", valid_until="2027-03-31")]),
        ("USNY", [simple_rule("daily")]),
        ("USNY", [monthly(25)]),
        ("USNY", ["every_business_day", simple_rule(day=25, exclude=True)]),
        ("USNY", ["every_business_day", simple_rule(day=1, shift="prev")]),
        ("SA", ["every_business_day", nth_business_day(1, frequency="weekly", exclude=True)]),
        ("SA", [verbose_rule(frequency="weekly", weekday="thu")]),
        ("ALL", [nth_business_day(1, frequency="weekly")]),
    ],
)
def test_what_loses_nothing_or_chose_to_is_accepted(calendar, rules):
    assert runs_in_2027(accepted(calendar, *rules))


def test_resolve_keeps_its_answers():
    closed, too_early = build_rules([simple_rule(day=15), simple_rule(day=1, shift="prev")])
    assert closed.resolve(period_for(d("08-01")), "JP") is None
    assert too_early.resolve(period_for(d("08-01")), "JP") is None


@pytest.mark.parametrize("calendar", [None, "USNY"])
def test_a_step_is_given_every_date(calendar):
    selected = accepted("USNY", business_days_after(simple_rule(day="L"), 17, calendar))
    assert len(selected.between(d("2027-01-10"), d("2035-01-10"))) == 96


@pytest.mark.parametrize("calendar", [None, "USNY"])
def test_a_step_counts_from_a_closed_day_as_from_any_other(calendar):
    """The 15th is a Saturday in May, a Sunday in August and a holiday in February. 18 January is a holiday too."""
    runs = runs_in_2027(accepted("USNY", business_days_after(simple_rule(day=15), 2, calendar)))
    assert [day.day for day in runs] == [20, 17, 17, 19, 18, 17, 19, 17, 17, 19, 17, 17]


@pytest.mark.parametrize(
    "friday", [simple_rule("weekly", weekday="fri"), verbose_rule(frequency="weekly", weekday="fri")]
)
def test_a_time_for_fridays_adds_no_run(friday):
    selected = accepted("USNY", "every_business_day", run_at(friday, "16:00"))
    assert selected.between(d("12-24"), d("2027-01-04")) == dates("12-24 12-28 12-29 12-30 12-31 2027-01-04")
    assert selected.times_on(d("12-18")) == (16 * 3600,)


def test_run_at_answers_nothing():
    assert "needs shift" in refusal("USNY", run_at(simple_rule(day=15), "22:00"))


def test_counting_a_week_needs_week_start_where_the_weekend_ends_on_saturday():
    message = refusal("SA", nth_business_day_from_end(0, frequency="weekly"))
    assert "Thu 2027-01-07" in message
    sunday, monday = choices_in(message)
    assert sunday == 'nth_business_day_from_end(0, frequency="weekly", week_start="sun")'
    assert accepted("SA", sunday).between(d("2027-01-04"), d("2027-01-15")) == dates("2027-01-07 2027-01-14")
    assert accepted("SA", monday).between(d("2027-01-04"), d("2027-01-15")) == dates("2027-01-10")


def test_excluding_a_day_whose_run_has_moved_is_refused():
    """Christmas Day 2027 is a Saturday, so December would be paid on the 17th and again on the 24th."""
    usual, early = simple_rule(day=25, shift="prev"), on_dates(["2027-12-17"])
    rules = [usual, on_dates(["2027-12-25"], exclude=True), early]
    assert 'exclude "2027-12-24"' in refusal("GBLO", *rules)
    assert select_days("GBLO", rules).validate(d("2028-01-01")) is None
    for excluded in (["2027-12-24"], ["2027-12-24", "2027-12-25"]):
        runs = runs_in_2027(accepted("GBLO", usual, on_dates(excluded, exclude=True), early))
        assert runs[-2:] == dates("2027-11-25 2027-12-17")


def test_an_exclusion_reaches_into_an_earlier_month():
    selected = accepted("USNY", "every_business_day", simple_rule(day=1, shift="prev", exclude=True))
    assert selected.between(d("2027-04-29"), d("2027-05-03")) == dates("2027-04-29 2027-05-03")


@pytest.mark.parametrize(
    ("calendar", "weekday", "since", "firsts"),
    [("USNY", "fri", "2027-01-02", "2027-01-08 2027-01-15"), ("KW", "thu", "2027-01-10", "2027-01-14 2027-01-21")],
)
def test_every_second_week_from_a_later_weekday_needs_its_first_day(calendar, weekday, since, firsts):
    rule = simple_rule("weekly", weekday=weekday, interval=2, valid_from=since, shift="next")
    choices = choices_in(refusal(calendar, rule))
    assert [runs_in_2027(accepted(calendar, code))[0] for code in choices] == dates(firsts)


@pytest.mark.parametrize(
    ("rule", "base_day", "firsts"),
    [
        (simple_rule(day=15, shift="anyway", interval=2, valid_from="2027-01-20"), 1, "2027-02-15 2027-03-15"),
        (simple_rule(day=15, shift="anyway", interval=2, valid_from="2027-01-15"), 26, "2027-01-15 2027-02-15"),
        (nth_business_day(1, interval=3, valid_from="2027-01-15"), 1, "2027-02-01 2027-04-01"),
    ],
)
def test_an_interval_that_passes_over_the_first_day_from_valid_from_is_refused(rule, base_day, firsts):
    with pytest.raises(RuleError, match=f"would pass over ... {firsts[:10]}") as caught:
        select_days("USNY", [rule], base_day).validate(TODAY)
    choices = [select_days("USNY", [code], base_day) for code in choices_in(str(caught.value))]
    assert [choice.validate(TODAY) for choice in choices] == [None, None]
    assert [runs_in_2027(choice)[0] for choice in choices] == dates(firsts)


@pytest.mark.parametrize(
    ("recurrence", "starting", "months"),
    [
        ("FREQ=MONTHLY;BYMONTHDAY=31", "01-01", [2, 4, 6, 9, 11]),
        ("FREQ=MONTHLY;BYMONTHDAY=-31", "01-01", [2, 4, 6, 9, 11]),
        ("FREQ=MONTHLY;BYMONTHDAY=29", "01-01", [2]),
        ("FREQ=MONTHLY;BYMONTHDAY=15,30", "01-01", [2]),
        ("FREQ=MONTHLY", "01-30", [2]),
        ("FREQ=MONTHLY;BYMONTHDAY=31;COUNT=4", "01-01", [2, 4, 6]),
        ("FREQ=MONTHLY;BYMONTHDAY=31;UNTIL=20260630", "03-01", [4, 6]),
        ("FREQ=MONTHLY;BYMONTHDAY=31;INTERVAL=2", "01-01", [9, 11]),
        ("FREQ=MONTHLY;BYDAY=5FR", "01-01", [2, 3, 4, 6, 8, 9, 11, 12]),
        ("FREQ=MONTHLY;BYDAY=FR;BYSETPOS=5", "01-01", [2, 3, 4, 6, 8, 9, 11, 12]),
        ("FREQ=YEARLY;BYMONTH=3,6,9,12;BYMONTHDAY=31", "01-01", [6, 9]),
        ("FREQ=YEARLY", "2024-02-29", [2]),
        ("FREQ=YEARLY;BYYEARDAY=366", "01-01", [12]),
        ("FREQ=YEARLY", "01-31", []),
        ("FREQ=MONTHLY;BYMONTHDAY=-1", "01-01", []),
        ("FREQ=MONTHLY;BYMONTHDAY=28,29,30,31;BYSETPOS=-1", "01-01", []),
        ("FREQ=MONTHLY;BYMONTHDAY=31;BYMONTH=1,7", "01-01", []),
        ("FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=3", "01-01", []),
        ("FREQ=MONTHLY;BYDAY=FR;BYMONTHDAY=13", "01-01", []),
        ("FREQ=WEEKLY;BYDAY=MO,FR;BYSETPOS=2", "01-01", []),
        ("FREQ=YEARLY;BYDAY=20MO", "01-01", []),
    ],
)
def test_a_recurrence_tells_of_the_months_that_lack_its_day(recurrence, starting, months):
    selected = accepted("USNY", roll(rrule(recurrence, d(starting), if_missing="skip" if months else None), "previous"))
    lost = [each for runs in selected.lost_runs(d("01-01"), d("12-31")).values() for each in runs]
    assert [each.period.start.month for each in lost] == months
    assert ("(skipping a month that has no such day)" in selected.describe()) == bool(months)


def test_another_rule_can_make_up_for_a_short_month():
    rules = [rrule(f"FREQ=MONTHLY;{days}", "2026-01-01") for days in ("BYMONTHDAY=30", "BYMONTH=2;BYMONTHDAY=-1")]
    assert accepted("USNY", *rules).lost_runs(d("01-01"), d("12-31")) == {}


@pytest.mark.parametrize("wrap", ["{}", "roll({}, 'previous')"])
def test_a_recurrence_that_skips_short_months_must_say_so(wrap):
    message = refusal("ALL", wrap.format("rrule('FREQ=MONTHLY;BYMONTHDAY=31', '2026-01-01')"))
    assert "no run from 2027-02-01 to 2027-02-28" in message
    assert "BYMONTHDAY=-1" in message
    [choice] = choices_in(message)
    assert [day.month for day in runs_in_2027(accepted("ALL", wrap.format(choice)))] == [1, 3, 5, 7, 8, 10, 12]


def test_a_recurrence_may_exclude_a_day_that_some_months_lack():
    selected = accepted("ALL", "every_business_day", rrule("FREQ=MONTHLY;BYMONTHDAY=31", "2026-01-01", exclude=True))
    assert len(runs_in_2027(selected)) == 365 - 7


def test_rules_are_not_blamed_long_after_the_data_has_ended():
    for rules in (None, [nth_business_day(3)]):
        assert select_days("JP", rules).validate(d("2200-01-01")) is None


# What releases 0.1.0 and 0.2.0 stored for rules that are refused or corrected now, with their runs in 2027.
@pytest.mark.parametrize(
    ("calendar", "stored", "runs"),
    [
        ("USNY", {"kind": "absolute", "day": 25, "scope": "period"}, 7),
        ("USNY", {"kind": "absolute", "day": 25, "offset": 2, "scope": "period"}, 7),
        ("NONE", {"kind": "absolute", "substitution": "previous", "scope": "period"}, 10),
        ("SA", {"start_day": "month_end", "day": 0, "frequency": "weekly", "valid_until": "2027-01-31"}, 5),
    ],
)
def test_a_stored_rule_keeps_the_dates_that_it_had(calendar, stored, runs):
    assert len(runs_in_2027(accepted(calendar, *rules_from_payload([stored])))) == runs


@pytest.mark.parametrize(
    ("rules", "lost"),
    [
        ([simple_rule(day=1, shift="prev", scope="period")], "2025-12-31 01-30 02-27 07-31 10-30"),
        ([monthly(15)], "02-15 03-15 08-15 11-15"),
        ([on_dates(["2026-08-15"], substitution="skip"), nth_business_day(1)], "08-15"),
        ([monthly(3, "next", grace_days=3)], "05-03"),
        ([monthly(15, months=[1, 2])], "02-15"),
        ([monthly(31, "run_anyway", if_missing="skip", months=[3, 4])], "04-01"),
        ([simple_rule(day=1, shift="prev", scope="free")], ""),
        (["every_business_day", monthly(15, exclude=True)], ""),
        (["every_nth_business_day(3, '2026-01-05')", "each_holiday()", "next_business_day"], ""),
    ],
)
def test_the_periods_without_a_run_are_listed(rules, lost):
    found = select_days("JP", rules).lost_runs(d("01-01"), d("12-31"))
    assert [each.day or each.period.start for runs in found.values() for each in runs] == dates(lost)


def some_start(rng):
    """A builder's call, as text, that does not choose to skip any period."""
    period, day = rng.choice(["weekly", "monthly", "monthly", "quarterly"]), rng.choice([1, 2, 3, 5, 7, "L"])
    day = rng.choice([day, 15, 25, 31]) if period == "monthly" else day
    shift, scope = rng.choice([None, None, "prev", "next", "anyway"]), rng.choice([None, None, "free"])
    moves = f"shift={shift!r}, relative={rng.choice([0, 0, 2, -2])}, scope={scope!r}"
    return rng.choice(
        [
            *[f"simple_rule({period!r}, day={day!r}, {moves})"] * 6,
            *[f"simple_rule({period!r}, weekday={rng.choice(['mon', 'fri', 'sat'])!r}, {moves})"] * 2,
            f"verbose_rule(kind='relative', day=5, frequency={period!r}, offset={rng.choice([-3, 3])})",
            f"verbose_rule(registered_on='2020-01-31', frequency={period!r}, substitution='modified_next')",
            f"nth_business_day({rng.randint(1, 4)}, frequency={period!r})",
            f"nth_business_day_from_end(0, frequency={period!r})",
            "'last_business_day_of_month'",
            "on_dates(['2027-05-01', '2027-12-25'])",
            "each_holiday()",
            "every_nth_business_day(7, '2026-01-05')",
            "between('03-01', '03-09')",
            "rrule('FREQ=MONTHLY;BYDAY=1SU', '2026-01-01')",
        ]
    )


STEPS = [
    "roll({}, 'next')",
    "roll({}, 'modified_previous', 'TARGET')",
    "roll({}, 'nearest')",
    "business_days_after({}, 2)",
    "business_days_before({}, 3, 'TARGET')",
    "calendar_days_after({}, 1)",
    "calendar_days_before({}, 9)",
    "weekday_after({}, 'sat')",
    "weekday_before({}, 'mon')",
    "run_at({}, '22:00')",
]


def wrapped(start, steps):
    for step in steps:
        start = step.format(start)
    return start


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(120))
def test_any_rule_is_refused_or_runs_in_every_period(seed):
    rng = random.Random(seed)
    calendar, start = get_calendar(rng.choice(["USNY", "GBLO", "SA"])), some_start(rng)
    steps = rng.sample(STEPS, rng.choice([0, 0, 1, 2]))
    others = rng.choice([[], [], ["nth_business_day(10)"], ["on_dates(['2001-01-01'])"]])
    while True:
        try:
            selected = accepted(calendar, *others, wrapped(start, steps).strip("'"))
            break
        except RuleError as error:  # Follow its advice, which must end in a rule that is accepted.
            assert choices_in(str(error))[0] != start  # noqa: PT017
            start = choices_in(str(error))[0]
    rule, span = selected.rules[-1], (date(2026, 6, 1), date(2028, 6, 1))
    runs = selected.between(*span)

    [base], inner = build_rules([start.strip("'")]), (span[0] + 120 * DAY, span[1] - 120 * DAY)
    # A rule that picks days has a period for each day that it picks.
    is_daily = rule.frequency == "daily"
    days = select_days(calendar, [base]).between(*inner) if is_daily else every_day(*inner)[::7]
    assert days
    for period in set(map(rule.period_for, days)):
        has_no_working_day = not is_daily and not calendar.working_days(period.start, period.end)
        assert rule.resolve(period, calendar) in runs or has_no_working_day, (start, steps, period)

    spellings = [
        rules_from_payload(json.loads(json.dumps(rules_to_payload([rule]))))[0],
        *([] if base.steps else [wrapped(repr(base), steps)]),
        *([wrapped(f"{{**{start}}}", steps)] if start.startswith(("simple", "verbose", "nth", "on_")) else []),
    ]
    for spelling in spellings:
        assert select_days(calendar, [*others, spelling]).between(*span) == runs, spelling
