"""Run at 08:00 Tokyo time on Japanese working days: never on a weekend or a national holiday."""

import pendulum
from airflow.sdk import DAG, task

from airflow_business_calendar import CalendarTimetable, business_date

with DAG(
    dag_id="japan_working_days",
    schedule=CalendarTimetable("JP", hour=8),
    start_date=pendulum.datetime(2026, 1, 1, tz="Asia/Tokyo"),
):

    @task
    def send_orders(**context):
        # Not `ds`: that is a UTC date, and at 08:00 in Tokyo it is still yesterday there.
        day = business_date(context)
        print(f"Sending the orders of {day}")
        return day.isoformat()

    send_orders()
