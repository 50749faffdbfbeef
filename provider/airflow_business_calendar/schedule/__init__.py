"""At what instant a run starts, and what it covers."""

from airflow_business_calendar.schedule.arguments import build_schedule
from airflow_business_calendar.schedule.next_run import LastRun, Restriction, next_run
from airflow_business_calendar.schedule.schedule import PlannedRun, Schedule
from airflow_business_calendar.schedule.times import market_close, market_open

__all__ = [
    "LastRun",
    "PlannedRun",
    "Restriction",
    "Schedule",
    "build_schedule",
    "market_close",
    "market_open",
    "next_run",
]
