"""Worked examples, with dates read off a wall calendar. The year is 2026 unless written out."""

import pytest

from airflow_business_calendar import (
    BUSINESS_DAY_RULES,
    PRESET_ALIASES,
    PRESET_LOOKUP,
    Kind,
    RetailPeriods,
    ScheduleRule,
    StartDay,
    Substitution,
    Weekday,
    build_rules,
    business_days_after,
    business_days_before,
    calendar_days_after,
    calendar_days_before,
    get_calendar,
    nth_business_day,
    nth_business_day_from_end,
    on_dates,
    resolve_rules,
    simple_rule,
    verbose_rule,
)
from airflow_business_calendar.rules import period_for, select_days
from tests.rules.support import d, dates, monthly


def period_end(**more):
    return verbose_rule(kind="relative", start_day="month_end", day=0, substitution="run_anyway", **more)


RETAIL = RetailPeriods("4-5-4")

# The rule, its calendar, the base day, and for each period "a day in it > its date".
RESOLVED = {
    "5th working day": (nth_business_day(5), "NONE", 1, "09-01>09-07"),
    "4th working day past a holiday": (nth_business_day(4), "US", 1, "2025-01-01>2025-01-07 2025-07-01>2025-07-07"),
    "last working day, base day": (nth_business_day_from_end(0), "JP", 26, "08-26>09-25"),
    "10th working day, base day": (nth_business_day(10), "JP", 26, "08-26>09-08"),
    "absolute month end, base day": (monthly(0, start_day=StartDay.MONTH_END), "JP", 26, "08-26>08-31"),
    "first Monday of the period": (verbose_rule(kind=Kind.RELATIVE, weekday=Weekday.MON), "JP", 26, "08-26>08-31"),
    "first Monday of the month": (monthly(1, weekday="mon"), "JP", 26, "08-26>08-03"),
    "first open Monday": (verbose_rule(kind="operating", weekday="Monday"), "US", 1, "09-01>09-14"),
    "first closed Monday": (verbose_rule(kind="closed", weekday="mon"), "US", 1, "01-01>01-19"),
    "last Friday": (verbose_rule(weekday="fri", day=-1), "NONE", 1, "2023-03-01>2023-03-31 2023-04-01>2023-04-28"),
    "1st, next, +4": (simple_rule(day=1, shift="next", relative=4), "JP", 1, "09-01>09-07"),
    "1st, next, +40": (simple_rule(day=1, shift="next", relative=40), "JP", 1, "01-01>03-04"),
    "1st, next, -3 is out of scope": (simple_rule(day=1, shift="next", relative=-3), "JP", 1, "01-01> 05-01> 09-01>"),
    "L, prev, -2": (simple_rule(day="L", shift="prev", relative=-2), "JP", 1, "09-01>09-28"),
    "L, prev, +1": (simple_rule(day="L", shift="prev", relative=1), "JP", 1, "09-01>10-01"),
    "L, next": (simple_rule(day="L", shift="next"), "JP", 1, "10-01>11-02"),
    "L, base day": (simple_rule(day="L"), "JP", 26, "08-26>09-25"),
    "L with a weekday": (simple_rule(day="L", weekday="fri"), "JP", 1, "09-01>09-25"),
    "simple weekday ignores the base day": (simple_rule(weekday="mon"), "JP", 26, "08-26>08-03"),
    "simple weekly": (simple_rule("weekly", weekday="wed", shift="later"), "JP", 1, "09-21>09-24"),
    "simple skips before it moves": (simple_rule(day=15, relative=2), "JP", 1, "08-01>"),
    "offset from a closed anchor": (monthly(15, offset=2), "JP", 1, "08-01>08-18"),
    "offset from its substitute": (monthly(15, "next", offset=2), "JP", 1, "08-01>08-19"),
    "15th, previous, -2": (
        monthly(15, "previous", offset=-2),
        "NONE",
        1,
        "2025-08-01>2025-08-13 2025-11-01>2025-11-12 2025-12-01>2025-12-11",
    ),
    "grace too short": (monthly(3, "next", grace_days=3), "JP", 1, "05-01>"),
    "grace just enough": (monthly(3, "next", grace_days=4), "JP", 1, "05-01>05-07"),
    "offset grace too short": (monthly(1, offset=1, offset_grace_days=5), "JP", 1, "05-01>"),
    "offset grace just enough": (monthly(1, offset=1, offset_grace_days=6), "JP", 1, "05-01>05-07"),
    "calendar offset may land closed": (monthly(13, offset=2, count="calendar"), "JP", 1, "08-01>08-15"),
    "modified next": (monthly(31, Substitution.MODIFIED_NEXT), "JP", 1, "10-01>10-30"),
    "modified previous": (monthly(1, "modified_previous"), "JP", 1, "08-01>08-03"),
    "31 April": (monthly(31), "JP", 1, "04-01>04-30"),
    "31 April skipped": (monthly(31, if_missing="skip"), "JP", 1, "04-01>"),
    "a missing fifth Friday": (verbose_rule(weekday="fri", day=5), "JP", 1, "09-01>09-30 10-01>10-30"),
    "a missing 23rd working day": (nth_business_day(23), "NONE", 1, "02-01>02-27"),
    "a backward overshoot": (nth_business_day_from_end(22), "NONE", 1, "02-01> 07-01>07-01"),
    "third closed day": (verbose_rule(kind="closed", day=3), "JP", 1, "08-01>08-08"),
    "valid_until bounds the anchor": (monthly(15, "next", valid_until="2026-08-15"), "JP", 1, "08-01>08-17 09-01>"),
    "valid_from bounds the anchor": (monthly(15, "next", valid_from="2026-08-16"), "JP", 1, "08-01> 09-01>09-15"),
    "months keep the anchor": (monthly(31, "next", months=[10]), "JP", 1, "10-01>11-02 11-01>"),
    "month_offset": (nth_business_day(1, month_offset=2), "JP", 1, "09-01>11-02"),
    "weekly": (nth_business_day(1, frequency="weekly"), "JP", 1, "09-21>09-24"),
    "week_start": (nth_business_day(1, frequency="weekly", week_start="sun"), "IL", 1, "2025-06-10>2025-06-08"),
    "fiscal year": (nth_business_day_from_end(0, frequency="yearly", year_start=4), "JP", 1, "2023-04-01>2024-03-29"),
    "53-week retail year": (period_end(frequency="yearly", periods=RETAIL), "JP", 1, "2023-06-01>2024-02-03"),
    "registered": (verbose_rule(registered_on="2026-03-31"), "ALL", 1, "02-01> 03-01>03-31 04-01>04-30 05-01>05-31"),
    "business_days_before": (business_days_before("last_business_day_of_month", 2), "JP", 1, "09-01>09-28"),
    "business_days_after adds up": (business_days_after(monthly(15, offset=1), 1), "JP", 1, "08-01>08-18"),
    "calendar_days_before": (calendar_days_before(nth_business_day(1), 2), "JP", 1, "08-01>08-01"),
    "calendar_days_after": (calendar_days_after(ScheduleRule(day=1), 5), "JP", 1, "08-01>08-08"),
}


@pytest.mark.parametrize(("item", "calendar_id", "base_day", "periods"), RESOLVED.values(), ids=RESOLVED)
def test_a_period_gives_its_date(item, calendar_id, base_day, periods):
    [rule], calendar = build_rules([item]), get_calendar(calendar_id)
    for pair in periods.split():
        inside, expected = (d(text) or None for text in pair.split(">"))
        assert rule.resolve(rule.period_for(inside, base_day), calendar) == expected
        # A business month holds several weeks, so it cannot stand for one.
        assert rule.base.frequency == "weekly" or rule.resolve(period_for(inside, base_day), calendar) == expected
        assert expected is None or rule.matches(expected, calendar, base_day)
        assert expected is None or expected in select_days(calendar, [item], base_day)


# On JP, the period from Sun 04-26 to Mon 05-25. Its holidays are Wed 04-29 and Sun 05-03 to Wed 05-06.
ANCHORS = {
    # day 3, 1 back from the end, the 2nd Wednesday, the last Wednesday
    "absolute": "04-03 04-29 04-08 04-29",
    "relative": "04-28 05-24 05-06 05-20",
    "operating": "04-30 05-22 05-20 05-20",
    "closed": "05-02 05-23 05-06 05-06",
}


@pytest.mark.parametrize(("kind", "expected"), ANCHORS.items(), ids=ANCHORS)
def test_every_kind_by_every_start_day(kind, expected):
    wednesday = {"start_day": "weekday", "weekday": "wed"}
    anchors = [{"day": 3}, {"start_day": "month_end", "day": 1}, wednesday | {"day": 2}, wednesday | {"day": -1}]
    rules = [ScheduleRule(kind=kind, substitution="run_anyway", **anchor) for anchor in anchors]
    assert [rule.resolve(period_for(d("04-26"), 26), "JP") for rule in rules] == dates(expected)


# The rules, their calendar, and all the days that they select from the first shown to the last.
RUNS = {
    "every second Friday": (
        [verbose_rule(weekday="fri", frequency="weekly", interval=2, valid_from="2026-01-02", substitution="previous")],
        "US",
        "06-05 06-18 07-02 07-17 07-31",
    ),
    "quarter ends": (
        [nth_business_day_from_end(0, frequency="quarterly")],
        "NYSE",
        "2024-03-28 2024-06-28 2024-09-30 2024-12-31",
    ),
    "retail period ends": (
        [period_end(periods=RETAIL)],
        "ALL",
        "2023-10-28 2023-11-25 2023-12-30 2024-02-03 2024-03-02 2024-04-06 2024-05-04",
    ),
    "4-4-5": ([period_end(periods=RetailPeriods("4-4-5"))], "ALL", "01-31 02-28 03-28 05-02"),
    "5-4-4": ([period_end(periods=RetailPeriods("5-4-4"))], "ALL", "01-31 03-07 04-04 05-02"),
    "years to the last Saturday of September": (
        [period_end(frequency="yearly", periods=RetailPeriods(year_end_month=9, nearest=False))],
        "ALL",
        "2022-09-24 2023-09-30 2024-09-28",
    ),
    "registered fortnightly": (
        [verbose_rule(registered_on="2026-09-09", frequency="weekly", interval=2, substitution="next")],
        "JP",
        "09-09 09-24 10-07",
    ),
    "a daily interval counts calendar days": (
        [verbose_rule(frequency="daily", interval=3, valid_from="2026-06-01")],
        "JP",
        "06-01 06-04 06-10 06-16 06-19",
    ),
    "listed dates are literal": ([on_dates(["2026-08-15", d("08-11"), "2026-08-15"])], "JP", "08-11 08-15"),
    "listed dates can be moved": ([on_dates(dates("08-11 08-15"), substitution="next")], "JP", "08-12 08-17"),
    "two rules, one date": ([monthly(1, "next"), nth_business_day(1)], "JP", "08-03 09-01"),
    "two periods, one date": (
        [verbose_rule(weekday="wed", frequency="weekly", substitution="next")],
        get_calendar("NONE", exclude_dates=dates("06-10 06-11 06-12 06-15 06-16")),
        "06-03 06-17 06-24",
    ),
    "a later rule puts a date back": (
        ["every_business_day", on_dates(dates("06-02 06-03"), exclude=True), on_dates(dates("06-03"))],
        "JP",
        "06-01 06-03 06-04",
    ),
    "every_business_day": (["every_business_day"], "JP", "09-17 09-18 09-24 09-25"),
    "first_business_day_of_month": (["first_business_day_of_month"], "JP", "08-03 09-01 10-01 11-02"),
    "last_business_day_of_month": (["last_business_day_of_month"], "JP", "09-30 10-30 11-30"),
    "business_day_before_month_end": (["business_day_before_month_end"], "JP", "09-29 10-29 11-27"),
    "last_business_day_of_previous_month": (["last_business_day_of_previous_month"], "JP", "09-30 10-30"),
    "next_business_day": (["next_business_day"], "JP", "08-10 08-12 08-17"),
    "previous_business_day": (["previous_business_day"], "JP", "08-07 08-10 08-14"),
}


@pytest.mark.parametrize(("rules", "calendar_id", "expected"), RUNS.values(), ids=RUNS)
def test_a_list_selects_exactly_these_days(rules, calendar_id, expected):
    days, selected = dates(expected), select_days(calendar_id, rules)
    selected.validate(d("01-01"))
    assert selected.between(days[0], days[-1]) == days


def test_the_previous_months_preset_resolves_into_the_previous_month():
    [rule] = build_rules(["前月末営業日"])
    assert rule.resolve(period_for(d("11-10")), "JP") == d("10-30")


@pytest.mark.parametrize(("english", "japanese"), PRESET_ALIASES.items())
def test_both_spellings_of_a_preset_are_one_rule(english, japanese):
    assert build_rules([english]) == build_rules([japanese]) == [ScheduleRule(**BUSINESS_DAY_RULES[japanese])]
    assert PRESET_LOOKUP[english] == PRESET_LOOKUP[japanese] == japanese


def test_the_last_rule_that_yields_a_day_decides_it():
    daily, first, exclusion = build_rules(["毎営業日", nth_business_day(1), nth_business_day(2, exclude=True)])
    decided = [resolve_rules([daily, first, exclusion], day, "JP") for day in dates("09-01 09-02 09-03 09-05")]
    assert decided == [first, None, daily, None]
    assert exclusion.matches(d("09-02"), "JP")
    assert resolve_rules([], d("09-01"), "JP") is None


def test_given_a_month_a_rule_of_another_frequency_answers_for_its_own_periods():
    august = period_for(d("08-20"))
    assert ScheduleRule(frequency="daily").resolve(august, "JP") == d("08-03")
    assert ScheduleRule(frequency="weekly", day=2).resolve(august, "JP") == d("08-04")
    assert ScheduleRule(frequency="quarterly").resolve(august, "JP") == d("07-01")


def test_builders_hold_members_and_leave_room_for_more_arguments():
    built = verbose_rule(kind="Absolute", weekday="friday", substitution="next")
    assert [type(built[name]) for name in ("kind", "weekday", "substitution")] == [Kind, Weekday, Substitution]
    assert ScheduleRule(**nth_business_day(2), frequency="weekly") == ScheduleRule(day=2, frequency="weekly")
