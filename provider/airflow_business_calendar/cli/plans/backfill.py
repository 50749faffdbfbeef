# TRANSITION
from airflow_business_calendar.analysis.backfill import backfill_command

__all__ = ["backfill_command"]
