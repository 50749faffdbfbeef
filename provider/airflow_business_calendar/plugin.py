"""Registers the timetable and the macros. Every Airflow component imports this module, so it stays light."""

from airflow.plugins_manager import AirflowPlugin

from airflow_business_calendar.macros import business_date, business_period, data_window
from airflow_business_calendar.timetables.calendar import CalendarTimetable


class BusinessCalendarPlugin(AirflowPlugin):
    name = "business_calendar"
    timetables = [CalendarTimetable]  # noqa: RUF012
    macros = [business_date, business_period, data_window]  # noqa: RUF012
