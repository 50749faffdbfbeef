"""The engine against numpy and against the slow reference, on random calendars, base days and rules."""

import json
from dataclasses import replace
from datetime import date

import numpy as np
from hypothesis import given, settings

from airflow_business_calendar import (
    CalendarRangeError,
    ScheduleRule,
    get_calendar,
    nth_business_day,
    nth_business_day_from_end,
    resolve_rules,
    verbose_rule,
)
from airflow_business_calendar.rules import Period, period_for, select_days
from airflow_business_calendar.rules.rule import rules_from_payload
from tests.rules import reference
from tests.rules.generate import randoms, some_base_day, some_calendar, some_day, some_rule, some_rules
from tests.rules.support import DAY, PlainCalendar, every_day, random_calendar, rules_to_payload

FIRST, LAST = date(2025, 11, 1), date(2027, 2, 28)
ROLLS = {
    "next": "following",
    "previous": "preceding",
    "modified_next": "modifiedfollowing",
    "modified_previous": "modifiedpreceding",
}


def numpy_case(rng):
    calendar = random_calendar(rng.random(), rng.choice([(5, 6), (4, 5), (6,)]), longest=6)
    weekmask = [weekday not in calendar.weekend for weekday in range(7)]
    return calendar, np.busdaycalendar(weekmask, sorted(calendar.holidays))


@settings(max_examples=200)
@given(randoms)
def test_substitution_and_offset_agree_with_numpy(rng):
    calendar, busdays = numpy_case(rng)
    anchor, substitution, offset = some_day(rng), rng.choice(list(ROLLS)), rng.randint(-300, 300)
    period = period_for(anchor, some_base_day(rng))
    kind, day = rng.choice([("relative", (anchor - period.start).days + 1), ("absolute", anchor.day)])
    if kind == "absolute":
        period = Period(anchor.year, anchor.month, period.base_day)
    rule = ScheduleRule(**verbose_rule(kind=kind, day=day, substitution=substitution, offset=offset))

    expected = np.busday_offset(anchor, offset, roll=ROLLS[substitution], busdaycal=busdays).item()

    assert rule.resolve(period, calendar) == expected
    assert rule.matches(expected, calendar, period.base_day)


@settings(max_examples=100)
@given(randoms)
def test_an_offset_from_an_unmoved_anchor_agrees_with_numpy(rng):
    calendar, busdays = numpy_case(rng)
    anchor, offset = some_day(rng), rng.choice([-1, 1]) * rng.randint(1, 100)
    rule = ScheduleRule(**verbose_rule(kind="absolute", day=anchor.day, offset=offset))

    expected = np.busday_offset(anchor, offset, roll="preceding" if offset > 0 else "following", busdaycal=busdays)

    assert rule.resolve(period_for(anchor), calendar) == expected.item()


@settings(max_examples=100)
@given(randoms)
def test_working_day_counts_agree_with_numpy(rng):
    calendar, busdays = numpy_case(rng)
    period, n = period_for(some_day(rng), some_base_day(rng)), rng.randint(0, 4)

    from_start = np.busday_offset(period.start, n, roll="following", busdaycal=busdays).item()
    from_end = np.busday_offset(period.end, -n, roll="preceding", busdaycal=busdays).item()

    assert ScheduleRule(**nth_business_day(n + 1)).resolve(period, calendar) == from_start
    assert ScheduleRule(**nth_business_day_from_end(n)).resolve(period, calendar) == from_end


@settings(max_examples=300)
@given(randoms)
def test_resolve_agrees_with_the_reference(rng):
    rule, calendar, base_day = some_rule(rng), some_calendar(rng), some_base_day(rng)
    expected = reference.dates_by_period(rule, calendar, base_day, FIRST, LAST)

    for start in rng.sample(sorted(expected), min(len(expected), 16)):
        assert rule.resolve(rule.period_for(start, base_day), calendar) == expected[start], (rule, base_day, start)
        assert expected[start] is None or rule.matches(expected[start], calendar, base_day)


@settings(max_examples=250)
@given(randoms)
def test_every_way_to_ask_agrees_with_the_reference(rng):
    rules, calendar, base_day = some_rules(rng), some_calendar(rng), some_base_day(rng)
    expected = reference.selected(rules, calendar, base_day, FIRST, LAST)
    selected = select_days(calendar, rules, base_day)

    assert selected.between(FIRST, LAST) == sorted(expected), (rules, base_day)
    for day in [*rng.sample(every_day(FIRST, LAST), 4), *list(expected)[:2]]:
        later, earlier = [each for each in expected if each >= day], [each for each in expected if each <= day]
        assert selected.first_on_or_after(day, LAST) == min(later, default=None)
        assert selected.last_on_or_before(day, FIRST) == max(earlier, default=None)
        assert (day in selected) == selected.explain(day).selected == (day in expected)
        assert resolve_rules(rules, day, calendar, base_day) == expected.get(day)
        assert len(rules) > 1 or rules[0].matches(day, calendar, base_day) == (day in expected)


@settings(max_examples=60)
@given(randoms)
def test_a_search_from_decades_away_finds_the_same_first_and_last_day(rng):
    rule = some_rule(rng, valid_from=date(2026, 1, 1), valid_until=date(2026, 12, 31), interval=1)
    calendar, base_day = some_calendar(rng), some_base_day(rng)
    expected = reference.selected([rule], calendar, base_day, date(2025, 1, 1), date(2027, 12, 31))
    selected = select_days(calendar, [rule], base_day)

    assert selected.first_on_or_after(date(1900, 1, 1)) == min(expected, default=None)
    assert selected.last_on_or_before(date(2200, 1, 1)) == max(expected, default=None)


@settings(max_examples=40)
@given(randoms)
def test_a_real_calendar_gives_what_its_is_working_day_implies(rng):
    rules, base_day = some_rules(rng), some_base_day(rng)
    # The reference looks at whole periods, some of them past China's last announced year.
    calendar = rng.choice([*map(get_calendar, ["JP", "US", "IL"]), get_calendar("CN", beyond_data="forecast")])

    expected = reference.selected(rules, calendar, base_day, FIRST, LAST)

    assert select_days(calendar, rules, base_day).between(FIRST, LAST) == sorted(expected)


@settings(max_examples=300)
@given(randoms)
def test_near_the_edge_of_the_data_every_answer_is_the_true_one(rng):
    rules, base_day, edge = some_rules(rng), some_base_day(rng), date(2026, 1, 1) + rng.randrange(365) * DAY
    step = rng.choice([1, -1])
    # The unknown side has one closure of up to 14 days, as the documented assumption allows, and may have Sundays off.
    weekend, gap = rng.choice([(), (6,)]), rng.choice([1, 1, rng.randint(1, 30)])
    closure = {edge + step * (gap + n) * DAY for n in range(rng.randint(0, 14 - 2 * len(weekend)))}
    known = {day for day in some_calendar(rng).holidays if (day - edge).days * step <= 0}
    truth = PlainCalendar(weekend, frozenset(known | closure))
    selected = select_days(replace(truth, **{"last" if step > 0 else "first": edge}), rules, base_day)
    expected = reference.selected(rules, truth, base_day, edge - 60 * DAY, edge + 60 * DAY)

    for day in every_day(edge - 60 * DAY, edge + 60 * DAY):
        try:
            answer = day in selected
        except CalendarRangeError:
            continue
        assert answer == (day in expected), (rules, base_day, edge, step, day)


@settings(max_examples=100)
@given(randoms)
def test_rules_survive_storage(rng):
    rules = some_rules(rng)

    restored = rules_from_payload(json.loads(json.dumps(rules_to_payload(rules))))

    assert list(restored) == [rule.settled() for rule in rules]
    assert hash(select_days("NONE", restored)) == hash(select_days("NONE", rules))
