"""Steps: against a day-by-day reference, at the edge of the data, in words, in storage and from text."""

import json
import re
from dataclasses import replace
from datetime import date, time
from pathlib import Path

import pytest
from hypothesis import given, settings

from airflow_business_calendar import (
    CalendarRangeError,
    ScheduleRule,
    between,
    build_rules,
    business_days_after,
    business_days_before,
    calendar_days_after,
    calendar_days_before,
    each_holiday,
    every_nth_business_day,
    get_calendar,
    nth_business_day,
    on_dates,
    resolve_rules,
    roll,
    rrule,
    run_at,
    simple_rule,
    verbose_rule,
    weekday_after,
    weekday_before,
)
from airflow_business_calendar.rules import RuleError, SelectedDays, period_for, select_days
from airflow_business_calendar.rules.rule import rules_from_payload
from tests.rules import reference
from tests.rules.generate import randoms, some_calendar, some_rule
from tests.rules.support import DAY, PlainCalendar, d, dates, every_day, monthly, rules_to_payload

TODAY = d("12-26")
FIRST, LAST = date(2025, 11, 1), date(2027, 2, 28)
MARGIN = 200 * DAY
LAST_WORKING_DAY = "last_business_day_of_month"
ROLLS = ["previous", "next", "modified_previous", "modified_next", "nearest"]


def rolled(day, how, calendar):
    if calendar.is_working_day(day):
        return day
    after, before = reference.walk(day, 1, calendar), reference.walk(day, -1, calendar)
    choices = {
        "next": [after],
        "previous": [before],
        "modified_next": [each for each in (after, before) if each.month == day.month],
        "modified_previous": [each for each in (before, after) if each.month == day.month],
        "nearest": [after if after - day <= day - before else before],
    }
    return next(iter(choices[how]), None)


def to_weekday(day, weekday, step):
    return next(each for n in range(1, 8) if (each := day + n * step * DAY).weekday() == weekday)


def some_step(rng, calendar, others):
    """A function that wraps a rule, and one that does the same to a date."""
    other = rng.choice(others)
    on, n, how, weekday = other or calendar, rng.randint(1, 6), rng.choice(ROLLS), rng.randrange(7)
    name = reference.WEEKDAYS[weekday]
    return rng.choice(
        [
            (lambda rule: roll(rule, how, other), lambda day: rolled(day, how, on)),
            (lambda rule: roll(rule, how, other), lambda day: rolled(day, how, on)),
            (lambda rule: business_days_after(rule, n, other), lambda day: reference.walk(day, n, on)),
            (lambda rule: business_days_before(rule, n, other), lambda day: reference.walk(day, -n, on)),
            (lambda rule: calendar_days_after(rule, n), lambda day: day + n * DAY),
            (lambda rule: calendar_days_before(rule, n), lambda day: day - n * DAY),
            (lambda rule: weekday_after(rule, name), lambda day: to_weekday(day, weekday, 1)),
            (lambda rule: weekday_before(rule, name), lambda day: to_weekday(day, weekday, -1)),
        ]
    )


def some_start(rng, calendar):
    """A rule, and its dates from well before FIRST to well after LAST."""
    days = every_day(FIRST - MARGIN, LAST + MARGIN)
    working = [day for day in days if calendar.is_working_day(day)]
    n, starting = rng.randint(1, 30), rng.choice(days[:400])
    first = rng.choice(days)
    in_span = {f"{day:%m-%d}" for day in every_day(first.replace(year=2024), date(2025, 12, 31))[: rng.randint(1, 300)]}
    last = first.replace(year=2024) + (len(in_span) - 1) * DAY
    plain = some_rule(rng)
    match rng.randrange(7):
        case 0:
            holidays = [day for day in days if day in calendar.holidays and day.weekday() not in calendar.weekend]
            return each_holiday(), holidays
        case 1:
            return every_nth_business_day(n, starting), [day for day in working if day >= starting][::n]
        case 2:
            return between(f"{first:%m-%d}", f"{last:%m-%d}"), [day for day in working if f"{day:%m-%d}" in in_span]
        case 3:
            return rrule(f"FREQ=DAILY;INTERVAL={n}", starting), [day for day in days if day >= starting][::n]
    return plain, list(reference.selected([plain], calendar, 1, days[0], days[-1]))


def some_chain(rng, calendar, others):
    rule, days = some_start(rng, calendar)
    rule = run_at(rule, "09:00")
    for _ in range(rng.randint(0, 3)):
        wrap, move = some_step(rng, calendar, others)
        rule, days = wrap(rule), list(filter(None, map(move, days)))
    return rule, set(days)


@pytest.mark.slow
@settings(max_examples=150)
@given(randoms)
def test_steps_apply_in_the_order_written(rng):
    calendar = some_calendar(rng)
    rule, days = some_chain(rng, calendar, [None, None, get_calendar("JP"), get_calendar("IL")])
    [stored] = rules_from_payload(json.loads(json.dumps(rules_to_payload([rule]))))
    selected, expected = select_days(calendar, [stored]), sorted(day for day in days if FIRST <= day <= LAST)

    assert selected == select_days(calendar, [rule])
    assert selected.between(FIRST, LAST) == expected, rule
    for day in [*rng.sample(every_day(FIRST, LAST), 3), *expected[:2]]:
        assert selected.first_on_or_after(day, LAST) == min((each for each in expected if each >= day), default=None)
        assert rule.matches(day, calendar) == selected.explain(day).selected == (day in expected)
        assert selected.explain(day).reason.startswith("rule 1 yields") == (day in expected)
        assert (resolve_rules([rule], day, calendar) == rule) == (day in expected)
    for day in expected[:3]:
        anchor = selected.anchor_of(day)
        assert selected.last_day_reached_from(anchor, anchor) >= day


@pytest.mark.slow
@settings(max_examples=200)
@given(randoms)
def test_near_the_edge_of_the_data_no_step_guesses(rng):
    edge, step = date(2026, 1, 1) + rng.randrange(365) * DAY, rng.choice([1, -1])
    gap = rng.choice([1, 1, rng.randint(1, 30)])
    closure = {edge + step * (gap + n) * DAY for n in range(rng.randint(0, 12))}
    known = {day for day in some_calendar(rng).holidays if (day - edge).days * step <= 0}
    truth = PlainCalendar(rng.choice([(), (6,)]), frozenset(known | closure))
    rule, expected = some_chain(rng, truth, [None, None, get_calendar("NONE")])
    selected = select_days(replace(truth, **{"last" if step > 0 else "first": edge}), [rule])

    for day in every_day(edge - 45 * DAY, edge + 45 * DAY):
        try:
            answer = day in selected
        except CalendarRangeError:
            continue
        assert answer == (day in expected), (rule, edge, step, day)


def test_the_error_names_the_steps_own_calendar():
    shanghai = get_calendar("exchange:XSHG")
    year = shanghai.last_day.year
    selected = select_days("NONE", [roll(simple_rule(day=20), "next", calendar=shanghai)])
    assert selected.calendars == (get_calendar("NONE"), shanghai)
    assert selected.first_on_or_after(date(year, 12, 1)).month == 12
    with pytest.raises(CalendarRangeError, match="XSHG"):
        selected.first_on_or_after(date(year + 1, 1, 1))


def test_a_count_from_before_the_data_is_not_guessed():
    selected = select_days(PlainCalendar(first=d("01-01")), [every_nth_business_day(10, "2025-12-01")])
    with pytest.raises(CalendarRangeError):
        selected.first_on_or_after(d("06-01"))


def test_a_time_that_depends_on_unknown_days_is_not_guessed():
    rules = ["every_business_day", run_at(roll(simple_rule(day=1), "previous"), "22:00")]
    selected = select_days(PlainCalendar(last=d("12-31")), rules)
    assert (selected.times_on(d("12-01")), selected.times_on(d("12-30"))) == ((22 * 3600,), None)
    with pytest.raises(CalendarRangeError):
        selected.times_on(d("12-31"))


# In 2026 the Fed is closed on the 15th four times, and on the 1st five times.
RUNS_IN_2026 = {
    "the default skip": (roll(simple_rule(day=15), "next"), 12),
    "the default scope": (roll(simple_rule(day=1), "previous"), 12),
    "both, under an offset": (roll(business_days_before(simple_rule(day=1), 2), "next"), 12),
    "a chosen shift, and the default scope": (calendar_days_after(simple_rule(day=1, shift="prev"), 1), 12),
    "a chosen scope, and the default skip": (roll(simple_rule(day=15, scope="free"), "next"), 12),
    "another calendar": (business_days_after(simple_rule(day=15), 1, calendar="ECB"), 12),
    "as an object": (roll(ScheduleRule(**simple_rule(day=15)), "next"), 12),
    "verbose_rule": (roll(verbose_rule(kind="absolute", day=15), "next"), 12),
    "a copy": (roll({**simple_rule(day=15)}, "next"), 12),
    "a ScheduleRule": (roll(ScheduleRule(kind="absolute", day=15), "next"), 12),
    "the same calendar": (business_days_after(simple_rule(day=15), 2), 12),
    "around run_at": (roll(run_at(simple_rule(day=15), "10:00"), "next"), 12),
    "run_at alone": (run_at(monthly(15), "10:00"), 8),
    "a dict": (roll({"kind": "absolute", "day": 15}, "next"), 12),
    "a chosen skip": (weekday_after(simple_rule(day=15, shift="none"), "sat"), 8),
    "a chosen scope": (run_at(simple_rule(day=1, shift="prev", scope="period"), "10:00"), 7),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("rule", "runs"), RUNS_IN_2026.values(), ids=RUNS_IN_2026)
def test_under_a_step_only_what_was_asked_for_loses_a_run(rule, runs):
    selected = select_days("FED", [rule])
    selected.validate(TODAY)
    assert sum(bool(rule.resolve(period_for(date(2026, month, 1)), "FED")) for month in range(1, 13)) == runs


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (calendar_days_after(nth_business_day(1, offset=1), 4), "08-08"),
        (business_days_after(monthly(15, offset=-1), 1), "08-17"),
    ],
)
def test_offsets_follow_one_another(rule, expected):
    assert rule.resolve(period_for(d("08-01")), "NONE") == d(expected)


def test_a_tie_goes_forward():
    calendar = get_calendar("NONE", exclude_dates=["2026-07-15"])
    assert roll(simple_rule(day=15), "nearest").resolve(period_for(d("07-01")), calendar) == d("07-16")


@pytest.mark.parametrize("span", [("12-15", "01-05"), ("2026-12-15", d("2027-01-05"))], ids=["yearly", "once"])
def test_a_freeze_also_stops_a_run_on_a_closed_day(span):
    selected = select_days("FED", [weekday_after(LAST_WORKING_DAY, "sat"), between(*span, exclude=True)])
    assert selected.between(d("12-01"), d("2027-01-31")) == dates("12-05 2027-01-30")


def test_full_dates_give_a_span_once():
    selected = select_days("FED", [between("2026-12-24", "2026-12-28")])
    assert selected.between(d("2025-01-01"), d("2029-01-01")) == dates("12-24 12-28")


def test_a_rare_recurrence_is_found():
    selected = select_days("ALL", [rrule("RRULE:freq=yearly; interval=60", "2000-03-01")])
    selected.validate(TODAY)
    assert selected.first_on_or_after(TODAY) == d("2060-03-01")


@pytest.mark.parametrize("end", ["COUNT=2", "UNTIL=20200221T235959Z"])
def test_a_recurrence_that_has_ended_is_no_error(end):
    selected = select_days("ALL", [rrule(f"FREQ=MONTHLY;BYDAY=3FR;{end}", "2020-01-01")])
    selected.validate(TODAY)
    assert (selected.last_on_or_before(TODAY), selected.first_on_or_after(TODAY)) == (d("2020-02-21"), None)


VIX = roll(calendar_days_before(roll(simple_rule(weekday="fri", day=3), "previous"), 30), "previous")
WORDS = {
    "the 3rd Friday of each month (if closed, the previous working day), then 30 calendar days earlier "
    "(if closed, the previous working day)": VIX,
    "the last working day of each month, then 2 working days later on ECB": business_days_after(
        LAST_WORKING_DAY, 2, "ECB"
    ),
    "day 15 of each month (if closed on ECB, the nearest working day)": roll(monthly(15), "nearest", "ECB"),
    "the last working day of each month, then the Saturday after": weekday_after(LAST_WORKING_DAY, "sat"),
    "the last working day of each month at 09:00 and 22:00": run_at(LAST_WORKING_DAY, [time(22), "09:00"]),
    "day 15 of each month, then the Friday before, at 22:00": run_at(weekday_before(monthly(15), "fri"), "22:00"),
    "each holiday, then 1 working day earlier": business_days_before(each_holiday(), 1),
    "every 10th working day from 2026-01-02": every_nth_business_day(10, "2026-01-02"),
    "every working day from 15 December to 5 January": between("12-15", "1-5"),
    "the days of FREQ=MONTHLY;BYDAY=3FR from 2026-01-01": rrule("FREQ=MONTHLY;BYDAY=3FR", "2026-01-01"),
}


@pytest.mark.parametrize(("text", "rule"), WORDS.items(), ids=range(len(WORDS)))
def test_each_step_is_described(text, rule):
    assert select_days("FED", [rule]).describe() == text


def test_each_step_says_what_it_did():
    selected = select_days("NYSE", [run_at(VIX, "08:30")])
    assert selected.explain(d("05-19")).steps[1:] == (
        "anchor: the 3rd Friday of 2026-06-01 to 2026-06-30 is Fri 2026-06-19",
        "roll: Fri 2026-06-19 is closed (Juneteenth National Independence Day); "
        "the previous working day is Thu 2026-06-18",
        "offset: 30 calendar days earlier is Tue 2026-05-19",
        "roll: Tue 2026-05-19 is a working day, so it stands",
        "run_at: it runs at 08:30",
    )


@pytest.mark.parametrize(
    ("rule", "day", "reason"),
    [
        (roll(simple_rule(day=15), "next"), "08-15", "the rule yields Mon 2026-08-17 instead"),
        (each_holiday(), "08-15", "is a weekend day"),
        (each_holiday(), "08-14", "is a working day"),
        (every_nth_business_day(10, "2026-01-02"), "01-05", "is not among every 10th working day"),
        (between("12-15", "01-05"), "08-14", "is not among the days from 15 December to 5 January"),
        (rrule("FREQ=MONTHLY;BYDAY=3FR", "2026-01-01"), "08-14", "is not among the days of FREQ=MONTHLY"),
    ],
)
def test_the_reason_names_the_step_that_lost_the_day(rule, day, reason):
    assert reason in select_days("FED", [rule]).explain(d(day)).reason


@pytest.mark.parametrize(
    ("rule", "day", "period", "why_moved"),
    [
        (None, "08-17", None, None),
        (monthly(15, offset=1), "08-17", "08-01 08-31", None),
        (monthly(1, "previous"), "07-31", "08-01 08-31", "Sat 2026-08-01 is closed (Saturday), so it moves to Fri"),
        (roll(on_dates(["2026-08-15"]), "next", "ECB"), "08-17", None, "Sat 2026-08-15 is closed (Saturday) on ECB"),
    ],
)
def test_a_days_origin(rule, day, period, why_moved):
    selected = select_days("FED", rule and [rule])
    origin = selected.origin_of(d(day))
    assert (origin.rule, origin.period) == (selected.describe(), period and tuple(dates(period)))
    assert origin.why_moved is None if why_moved is None else origin.why_moved.startswith(why_moved)


# Never edit the sample: every later release has to read it.
STORED = json.loads(Path(__file__).with_name("rules_v2.json").read_text())
STORED_RULES = [
    run_at(roll(business_days_after(simple_rule(day="L"), 2, "NONE"), "nearest"), ["09:00", "25:30"]),
    weekday_before(calendar_days_after(each_holiday(), 3), "fri"),
    every_nth_business_day(10, "2026-01-02"),
    rrule("FREQ=MONTHLY;BYDAY=3FR", "2026-01-01"),
    between("12-15", "01-05", exclude=True),
]


def test_version_2_is_read_and_written():
    assert select_days("JP", rules_from_payload(STORED)) == select_days("JP", STORED_RULES)
    assert repr(rules_to_payload(STORED_RULES)) == repr(STORED)


def test_selected_days_are_stored_as_one_value():
    selected = select_days("JP", STORED_RULES, 26)
    assert SelectedDays.from_payload(json.loads(json.dumps(selected.to_payload()))) == selected


def test_a_later_version_is_refused():
    with pytest.raises(ValueError, match=r"format version 3.*same release"):
        rules_from_payload([{"version": 3}])


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        (" nth_business_day(3)\n", nth_business_day(3)),
        ("{'kind': 'absolute', 'day': 15}", ScheduleRule(kind="absolute", day=15)),
        ("roll(simple_rule(day=15), Substitution.NEXT, calendar='ECB')", roll(simple_rule(day=15), "next", "ECB")),
        ("weekday_after('nth_business_day(1)', 'sat')", weekday_after(nth_business_day(1), "sat")),
        ("on_dates([date(2026, 4, 3)])", on_dates(["2026-04-03"])),
    ],
)
def test_text_is_a_rule(text, rule):
    assert build_rules([text]) == build_rules(text) == build_rules(f"[{text}]") == build_rules([rule])


def many_steps(count):
    rule = LAST_WORKING_DAY
    for _ in range(count):
        rule = weekday_after(rule, "sat")


REFUSED = {
    "how is 'following'. Give one of 'previous'": lambda: roll(LAST_WORKING_DAY, "following"),
    "Narnia": lambda: roll(LAST_WORKING_DAY, "next", calendar="Narnia"),
    "weekday is 5": lambda: weekday_after(LAST_WORKING_DAY, 5),
    "over 20 steps": lambda: many_steps(21),
    "not a time": lambda: run_at(LAST_WORKING_DAY, "10pm"),
    "no effect on an exclusion": lambda: run_at(nth_business_day(1, exclude=True), "22:00"),
    "already has a run_at": lambda: run_at(run_at(LAST_WORKING_DAY, "21:00"), "22:00"),
    "n is 0": lambda: every_nth_business_day(0, "2026-01-02"),
    "Give the month first": lambda: between("15-12", "05-01"),
    "a year at one end only": lambda: between("2026-12-15", "01-05"),
    "Give the earlier date first": lambda: between("2026-12-15", "2026-01-05"),
    "exclude is 'no'": lambda: between("12-15", "01-05", "no"),
    "there is no __import__()": lambda: build_rules(["__import__('os')"]),
    "neither a plain value nor a call": lambda: build_rules(["nth_business_day(1).keys()"]),
    "nth_business_day(3'": lambda: build_rules(["nth_business_day(3"]),
    "is not a rule": lambda: build_rules(["date(2026, 4, 3)"]),
    "cannot read 'date(": lambda: build_rules([f"date({10**30}, 4, 3)"]),
    "the limit is 50 levels": lambda: build_rules(["roll(" * 60 + "'every_business_day'" + ", 'next')" * 60]),
    "too deeply nested": lambda: build_rules(["nth_business_day(" + "-" * 50_000 + "1)"]),
    "nested: the limit": lambda: build_rules(["(" * 1000 + ")" * 1000]),
    "100,000 characters": lambda: build_rules(["on_dates([" + "'2026-04-03'," * 10_000 + "])"]),
}


@pytest.mark.parametrize(("message", "call"), REFUSED.items(), ids=REFUSED)
def test_a_call_is_refused(message, call):
    with pytest.raises(ValueError, match=re.escape(message)):
        call()


BAD_RECURRENCES = {
    "BYDAY=3FR": "no FREQ",
    "FREQ=HOURLY": "FREQ must be DAILY",
    "FREQ=DAILY;BYHOUR=9": "run_at()",
    "DTSTART:20260101\nRRULE:FREQ=DAILY": "starting=",
    "FREQ=DAILY;INTERVAL=0": "INTERVAL must be",
    "FREQ=YEARLY;INTERVAL=500": "limit of 100 years",
    "FREQ=DAILY;COUNT=2;UNTIL=20270101": "not both",
    "FREQ=DAILY;UNTIL=20250101": "ends before it starts",
    "FREQ=WEEKLY;BYDAY=3FR": "needs FREQ=MONTHLY",
    "FREQ=MONTHLY;BYDAY=FR;BYDAY=MO": "BYDAY twice",
    "FREQ=MONTHLY;BYMONTHDAY=15,32": "cannot hold '32'",
    "FREQ=MONTHLY;BYDAY=FRI": "cannot hold 'FRI'",
    "FREQ=MONTHLY;BYDAY=1MO,9FR": "cannot hold '9FR'",
    "FREQ=MONTHLY;BYWEEKDAY=FR": "'BYWEEKDAY' is none of",
    "FREQ=DAILY;BYMONTH=2;BYMONTHDAY=30": "no day fits",
    "FREQ=WEEKLY;BYMONTH=2;BYMONTHDAY=30": "no day fits",
    "FREQ=DAILY;INTERVAL=7;BYDAY=MO": "no day fits",
}


@pytest.mark.parametrize(("text", "message"), BAD_RECURRENCES.items(), ids=range(len(BAD_RECURRENCES)))
def test_a_recurrence_is_refused(text, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        rrule(text, "2026-01-01")


def test_times_that_a_later_rule_always_overrules_are_refused():
    with pytest.raises(RuleError, match=r"never apply.*Put it after them"):
        select_days("FED", [run_at(LAST_WORKING_DAY, "22:00"), "every_business_day"]).validate(TODAY)


def test_a_step_that_never_gives_a_day_is_refused():
    with pytest.raises(RuleError, match="never run"):
        select_days("NONE", [each_holiday()]).validate(TODAY)


def test_a_roll_after_a_chosen_skip_warns():
    with pytest.warns(UserWarning, match=r"roll\(\) never applies"):
        select_days("FED", [roll(simple_rule(day=15, shift="none"), "next")]).validate(TODAY)
