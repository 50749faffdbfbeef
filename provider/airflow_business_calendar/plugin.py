"""Registers the timetable and the macros. Every Airflow component imports this module, so it stays light."""

from airflow.plugins_manager import AirflowPlugin


class BusinessCalendarPlugin(AirflowPlugin):
    name = "business_calendar"
