"""Keep a plain daily schedule, and skip one part of the DAG on days when Japan's banks are closed."""

import pendulum
from airflow.sdk import DAG, task

from airflow_business_calendar import WorkingDaySensor

with DAG(
    dag_id="skip_closed_days",
    schedule="0 10 * * *",
    start_date=pendulum.datetime(2026, 1, 1, tz="Asia/Tokyo"),
):
    # if_closed="wait", the default, would hold the transfers until the banks open again.
    banks_open = WorkingDaySensor(
        task_id="banks_open",
        calendar_id="JPTO",
        if_closed="skip",
    )

    @task
    def send_transfers(value_date):
        print(f"Sending transfers dated {value_date}")
        return value_date

    send_transfers(banks_open.output)
