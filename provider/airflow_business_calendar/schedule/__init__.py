"""At what instant a run starts, and what it covers."""

from airflow_business_calendar.schedule.last_run import LastRun
from airflow_business_calendar.schedule.next_run import Restriction, next_run
from airflow_business_calendar.schedule.schedule import PlannedRun, Schedule

__all__ = ["LastRun", "PlannedRun", "Restriction", "Schedule", "next_run"]
