# TRANSITION: import from rules.wording
from airflow_business_calendar.rules.wording import MONTH_NAMES, dated, listed, ordinal

__all__ = ["MONTH_NAMES", "dated", "listed", "ordinal"]
