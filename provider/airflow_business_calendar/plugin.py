"""Registers the timetable, the macros and the pages. Every Airflow component imports this, so it stays light."""

from typing import Any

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
from airflow_business_calendar.ui import PREFIX, external_views
from airflow_business_calendar.version_compat import AIRFLOW_V_3_1_PLUS


async def _serve_pages(scope: Any, receive: Any, send: Any) -> None:
    """An ASGI app that imports the pages on its first request, so that only the API server pays for them."""
    from airflow_business_calendar.ui.app import app

    await app(scope, receive, send)


class BusinessCalendarPlugin(AirflowPlugin):
    name = "business_calendar"
    timetables = [CalendarTimetable]  # noqa: RUF012
    macros = [add_business_days, business_date, business_period, data_window, previous_business_day]  # noqa: RUF012
    deadline_references = [BusinessDeadline]  # noqa: RUF012

    if AIRFLOW_V_3_1_PLUS:  # Airflow 3.0 has no place for them in its UI, and refuses its own login cookie.
        fastapi_apps = [{"name": "Business calendar", "url_prefix": PREFIX, "app": _serve_pages}]
        external_views = external_views()
