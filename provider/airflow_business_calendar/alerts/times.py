# TRANSITION: import these from airflow_business_calendar.time_wording.
from airflow_business_calendar.time_wording import describe_duration, describe_instant, describe_range, describe_window

__all__ = ["describe_duration", "describe_instant", "describe_range", "describe_window"]
