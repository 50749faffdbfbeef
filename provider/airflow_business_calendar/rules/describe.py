# TRANSITION: import from rules.wording
from airflow_business_calendar.rules.wording import describe_rule

__all__ = ["describe_rule"]
