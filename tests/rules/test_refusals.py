"""Arguments that are ambiguous, or would be ignored, are refused where they are written."""

import itertools
import re
from dataclasses import FrozenInstanceError
from datetime import datetime

import numpy as np
import pytest

from airflow_business_calendar import (
    PRESET_LOOKUP,
    RetailPeriods,
    ScheduleRule,
    build_rules,
    business_days_before,
    nth_business_day,
    nth_business_day_from_end,
    on_dates,
    simple_rule,
    verbose_rule,
)
from airflow_business_calendar.rules import select_days
from tests.rules.support import d

BAD_ARGUMENTS = [
    ({"day": 25, "substitution": "previous"}, "needs a kind"),
    ({"start_day": "month_end", "substitution": "next"}, "needs a kind"),
    ({"kind": "business"}, "'absolute', 'relative', 'operating'"),
    ({"start_day": "day", "weekday": "fri"}, 'weekday="fri" has no effect'),
    ({"start_day": "month_end", "weekday": "fri"}, "day=-1 for the last"),
    ({"start_day": "weekday"}, "needs weekday="),
    ({"weekday": 4}, "weekday is 4"),
    ({"weekday": "fri", "day": 0}, "day is 0"),
    ({"weekday": "fri", "day": 6}, "to 5"),
    ({"weekday": "fri", "day": 2, "frequency": "weekly"}, "to 1"),
    ({"day": 0}, "from 1 to 31"),
    ({"day": -1}, "use start_day='month_end'"),
    ({"kind": "absolute", "day": 32, "frequency": "yearly"}, "from 1 to 31"),
    ({"day": 8, "frequency": "weekly"}, "from 1 to 7"),
    ({"day": True}, "day is True"),
    ({"day": 5.0}, "day is 5.0"),
    ({"day": "5"}, "day is '5'"),
    ({"day": 5, "frequency": "daily"}, "day=5 has no effect in this daily rule"),
    ({"kind": "absolute", "frequency": "weekly"}, "kind='relative'"),
    ({"kind": "absolute", "periods": RetailPeriods()}, "kind='relative'"),
    ({"kind": "absolute", "start_day": "month_end", "frequency": "quarterly"}, "has several"),
    ({"kind": "registered"}, "needs registered_on="),
    ({"kind": "absolute", "registered_on": "2026-01-15"}, "or use kind='registered'"),
    ({"registered_on": "2026-01-15", "day": 3}, "day=3 has no effect"),
    ({"registered_on": "2026-01-15", "interval": 2, "valid_from": "2026-02-01"}, "could count from"),
    ({"year_start": 4, "frequency": "weekly"}, "year_start=4 has no effect"),
    ({"year_start": 4, "frequency": "yearly", "periods": RetailPeriods()}, "year_end_month="),
    ({"week_start": "sun"}, 'week_start="sun" has no effect'),
    ({"periods": "4-5-4"}, "Give a RetailPeriods"),
    ({"periods": RetailPeriods(), "frequency": "weekly"}, "for retail weeks"),
    ({"interval": 2}, "Add valid_from="),
    ({"interval": 0}, "interval is 0"),
    ({"months": []}, "months is empty"),
    ({"months": 3}, "not a list"),
    ({"months": "3,6"}, "not a list"),
    ({"months": [0]}, "from 1 to 12"),
    ({"kind": "absolute", "grace_days": 3}, "grace_days=3 has no effect"),
    ({"day": 15, "count": "calendar"}, "count='calendar' is the unit of offset="),
    ({"kind": "absolute", "substitution": "next", "grace_days": 32}, "from 0 to 31"),
    ({"offset_grace_days": 3}, "give an offset in working days"),
    ({"offset": 2, "count": "calendar", "offset_grace_days": 3}, "give an offset in working days"),
    ({"offset": 10**9}, "from -3660 to 3660"),
    ({"valid_from": "2026-02-01", "valid_until": "2026-01-31"}, "is after valid_until"),
    ({"valid_from": "01/02/2026"}, "YYYY-MM-DD"),
    ({"valid_from": datetime(2026, 1, 1, 9)}, "has a time of day"),
    ({"valid_until": "9999-12-31"}, "1000 to 9000"),
    ({"if_missing": "drop"}, "'last', 'skip'"),
    ({"exclude": "no"}, "True or False"),
    ({"dates": ["2026-01-01"]}, "on_dates"),
]


@pytest.mark.parametrize("make", [ScheduleRule, verbose_rule])
@pytest.mark.parametrize(("arguments", "message"), BAD_ARGUMENTS, ids=[str(row[0]) for row in BAD_ARGUMENTS])
def test_a_rule_refuses(make, arguments, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        make(**arguments)


BAD_CALLS = [
    (lambda: nth_business_day(0), "the first working day is 1"),
    (lambda: nth_business_day_from_end(-1), "the last working day is 0"),
    (lambda: nth_business_day(3, kind="absolute"), "sets kind itself"),
    (lambda: nth_business_day(25, substitution="previous"), "never closed"),
    (lambda: nth_business_day(3, frequncy="weekly"), "Did you mean 'frequency'?"),
    (lambda: nth_business_day_from_end(21, if_missing="last"), "no effect on a count from the end"),
    (lambda: verbose_rule(weekday="fri", day=-5, if_missing="last"), "if_missing='last' has no effect"),
    (lambda: simple_rule(day="last"), "'L' for the last day"),
    (lambda: simple_rule(day=1, shift="back"), "'prev'"),
    (lambda: simple_rule(period="fortnightly"), "period is 'fortnightly'"),
    (lambda: simple_rule(day=1, offset=2), "sets offset itself"),
    (lambda: simple_rule(period="weekly", frequency="yearly"), "sets frequency itself"),
    (lambda: on_dates("2026-04-03"), "not a list"),
    (lambda: on_dates(None), "not a list"),
    (lambda: on_dates(["2026-02-30"]), "which is not a date"),
    (lambda: on_dates(itertools.repeat("2026-04-03")), "more than 100,000"),
    (lambda: business_days_before(nth_business_day(1), -2), "gives the direction"),
    (lambda: build_rules("every_business_day"), "rules=[...]"),
    (lambda: build_rules(nth_business_day(1)), "rules=[...]"),
    (lambda: build_rules(ScheduleRule()), "rules=[...]"),
    (lambda: build_rules({"every_business_day"}), "has no order"),
    (lambda: build_rules([d("04-03")]), "on_dates"),
    (lambda: build_rules(itertools.repeat("every_business_day")), "more than 1,000"),
    (lambda: build_rules(["last_buisness_day_of_month"]), "Did you mean 'last_business_day_of_month'?"),
    (lambda: select_days(object()), "is_working_day"),
    (lambda: select_days("JP", base_day=True), "base_day is True"),
    (lambda: datetime(2026, 6, 1, 9) in select_days("JP"), "has a time of day"),
    (lambda: ScheduleRule().resolve(d("06-01"), "JP"), "period_for(day)"),
]


@pytest.mark.parametrize(("call", "message"), BAD_CALLS, ids=[message for _, message in BAD_CALLS])
def test_a_call_is_refused(call, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        call()


def test_an_unknown_preset_lists_every_spelling():
    with pytest.raises(ValueError, match="unknown preset 'payday'") as refusal:
        build_rules(["payday"])
    assert all(spelling in str(refusal.value) for spelling in PRESET_LOOKUP)


def test_a_numpy_integer_becomes_a_plain_one():
    assert type(ScheduleRule(day=np.int64(5)).day) is int


def test_a_rule_cannot_be_changed():
    with pytest.raises(FrozenInstanceError):
        ScheduleRule().day = 2
