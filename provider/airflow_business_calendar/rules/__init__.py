"""Which days run: rules that name days on a calendar. ``docs/rules.md`` is the reference."""

from airflow_business_calendar.rules.builders import (
    business_days_after,
    business_days_before,
    calendar_days_after,
    calendar_days_before,
    nth_business_day,
    nth_business_day_from_end,
    on_dates,
    simple_rule,
    verbose_rule,
)
from airflow_business_calendar.rules.payload import rules_from_payload, rules_to_payload
from airflow_business_calendar.rules.periods import Period, RetailPeriods, period_for
from airflow_business_calendar.rules.presets import (
    BUSINESS_DAY_RULES,
    PRESET_ALIASES,
    PRESET_LOOKUP,
    RuleLike,
    build_rules,
)
from airflow_business_calendar.rules.rule import ScheduleRule
from airflow_business_calendar.rules.selected_days import SelectedDays, resolve_rules, select_days
from airflow_business_calendar.rules.validation import DroppedPeriod
from airflow_business_calendar.rules.vocabulary import (
    Count,
    DroppedPeriodWarning,
    Frequency,
    Kind,
    RuleError,
    Scope,
    StartDay,
    Substitution,
    Weekday,
)
from airflow_business_calendar.rules.wording import Explanation

__all__ = [
    "BUSINESS_DAY_RULES",
    "PRESET_ALIASES",
    "PRESET_LOOKUP",
    "Count",
    "DroppedPeriod",
    "DroppedPeriodWarning",
    "Explanation",
    "Frequency",
    "Kind",
    "Period",
    "RetailPeriods",
    "RuleError",
    "RuleLike",
    "ScheduleRule",
    "Scope",
    "SelectedDays",
    "StartDay",
    "Substitution",
    "Weekday",
    "build_rules",
    "business_days_after",
    "business_days_before",
    "calendar_days_after",
    "calendar_days_before",
    "nth_business_day",
    "nth_business_day_from_end",
    "on_dates",
    "period_for",
    "resolve_rules",
    "rules_from_payload",
    "rules_to_payload",
    "select_days",
    "simple_rule",
    "verbose_rule",
]
