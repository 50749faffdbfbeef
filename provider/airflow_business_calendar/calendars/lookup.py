"""Keeps the import path that release 0.1.0 defined ``get_calendar`` under. The code is in ``get_calendar.py``."""

from airflow_business_calendar.calendars.get_calendar import as_calendar, get_calendar

__all__ = ["as_calendar", "get_calendar"]
