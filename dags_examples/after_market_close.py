"""Report on each NYSE session 15 minutes after its close, also when it closes early.

Needs the `exchanges` extra.
"""

from datetime import timedelta

import pendulum
from airflow.sdk import DAG, task

from airflow_business_calendar import CalendarTimetable, data_window, market_close

with DAG(
    dag_id="after_market_close",
    schedule=CalendarTimetable("exchange:NYSE", at=[market_close(timedelta(minutes=15))], data_interval="session"),
    start_date=pendulum.datetime(2025, 1, 1, tz="America/New_York"),
):

    @task
    def report_trades(**context):
        session = data_window(context)
        print(f"Reporting the trades from {session.start} to {session.end}")
        return str(session)

    report_trades()
