"""Which days run: rules that name days on a calendar. ``docs/reference/rules.md`` is the reference."""

from airflow_business_calendar.rules.periods import Period, period_for
from airflow_business_calendar.rules.rule import ScheduleRule
from airflow_business_calendar.rules.selected_days import SelectedDays, select_days
from airflow_business_calendar.rules.vocabulary import RuleError

__all__ = ["Period", "RuleError", "ScheduleRule", "SelectedDays", "period_for", "select_days"]
