"""At what instant a run starts, and what it covers."""

from airflow_business_calendar.schedule.arguments import build_schedule
from airflow_business_calendar.schedule.slots import Schedule, Slot
from airflow_business_calendar.schedule.time_of_day import market_close, market_open

__all__ = ["Schedule", "Slot", "build_schedule", "market_close", "market_open"]
