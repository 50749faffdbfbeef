"""DAGs on the company's calendar. Their tasks are empty, so the scheduler alone takes each run to its end."""

import os
from datetime import UTC, datetime

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG

from airflow_business_calendar import CalendarTimetable

os.environ["AIRFLOW__BUSINESS_CALENDAR__CALENDARS_FILE"] = f"{os.environ['COMPANY_FOLDER']}/calendars.yaml"

for dag_id, calendar_id in [("company_daily", "company:BANK"), ("company_joined", "company:BANK & NYSE")]:
    with DAG(dag_id, schedule=CalendarTimetable(calendar_id, hour=9), start_date=datetime(2026, 7, 1, tzinfo=UTC)):
        EmptyOperator(task_id="work")
