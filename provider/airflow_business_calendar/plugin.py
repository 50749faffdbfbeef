"""Registers the timetable and the macros. Every Airflow component imports this module, so it stays light."""

from airflow.plugins_manager import AirflowPlugin

from airflow_business_calendar.deadlines import BusinessDeadline
from airflow_business_calendar.macros import (
    add_business_days,
    business_date,
    business_period,
    data_window,
    previous_business_day,
)
from airflow_business_calendar.timetables.calendar import CalendarTimetable


class BusinessCalendarPlugin(AirflowPlugin):
    name = "business_calendar"
    timetables = [CalendarTimetable]  # noqa: RUF012
    macros = [add_business_days, business_date, business_period, data_window, previous_business_day]  # noqa: RUF012
    deadline_references = [BusinessDeadline]  # noqa: RUF012
