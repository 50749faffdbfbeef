"""The names that ``lint/gates.py`` imports. They live in ``time_wording``."""

from airflow_business_calendar.time_wording import clock, moment, span

__all__ = ["clock", "moment", "span"]
