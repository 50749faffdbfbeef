# TRANSITION: import from rules.stages
from airflow_business_calendar.rules.stages import reach_of

__all__ = ["reach_of"]
