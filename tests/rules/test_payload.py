import json

from airflow_business_calendar import RetailPeriods, ScheduleRule, nth_business_day, on_dates, simple_rule, verbose_rule
from airflow_business_calendar.rules import select_days
from airflow_business_calendar.rules.rule import rules_from_payload
from tests.rules.support import d, rules_to_payload

# As the first release stores them. Never edit this text: every later release has to read it.
STORED = """[
  {},
  {"start_day": "month_end", "day": 0, "month_offset": -1},
  {"kind": "absolute", "day": 25, "substitution": "previous", "offset": -2, "scope": "period"},
  {"kind": "relative", "start_day": "weekday", "weekday": "fri", "substitution": "next", "grace_days": 3,
   "frequency": "weekly", "week_start": "sun", "interval": 2, "valid_from": "2026-01-02", "valid_until": "2030-01-01"},
  {"day": 3, "if_missing": "skip", "offset": 2, "offset_grace_days": 5, "frequency": "yearly", "year_start": 4},
  {"offset": 1, "count": "calendar",
   "periods": {"pattern": "4-4-5", "year_end_month": 12, "year_end_weekday": "sun", "nearest": false},
   "months": [3, 9]},
  {"kind": "registered", "registered_on": "2026-01-31"},
  {"kind": "absolute", "dates": ["2026-04-03", "2026-05-01"], "substitution": "run_anyway", "frequency": "daily",
   "exclude": true}
]"""
RULES = [
    "first_business_day_of_month",
    "前月末営業日",
    simple_rule(day=25, shift="prev", relative=-2),
    verbose_rule(
        weekday="fri",
        substitution="next",
        grace_days=3,
        frequency="weekly",
        week_start="sun",
        interval=2,
        valid_from="2026-01-02",
        valid_until="2030-01-01",
    ),
    nth_business_day(3, if_missing="skip", offset=2, offset_grace_days=5, frequency="yearly", year_start=4),
    ScheduleRule(
        offset=1,
        count="calendar",
        months={9, 3},
        periods=RetailPeriods("4-4-5", year_end_month=12, year_end_weekday="sun", nearest=False),
    ),
    verbose_rule(registered_on="2026-01-31"),
    on_dates({"2026-05-01", "2026-04-03"}, exclude=True),
]


def test_the_stored_form_is_read():
    assert select_days("JP", rules_from_payload(json.loads(STORED))) == select_days("JP", RULES)


def test_the_stored_form_is_written_in_plain_types_and_a_fixed_order():
    assert repr(rules_to_payload(RULES)) == repr(json.loads(STORED))


def test_a_stored_rule_that_would_now_be_refused_is_still_read():
    [rule] = rules_from_payload([{"kind": "absolute", "day": 15, "grace_days": 3}])
    assert (rule.day, rule.grace_days) == (15, 3)


def test_a_stored_rule_that_would_now_be_refused_still_runs_and_is_explained():
    rules = rules_from_payload([{"grace_days": 3}])
    assert select_days("JP", rules).explain(d("04-01")).selected


def test_no_rules_are_an_empty_list():
    assert rules_from_payload([]) == rules_from_payload(None) == ()
