"""A nightly load of hourly meter readings, and the monitor, which watches it and every other DAG of this folder.

The feed says when an hour is due. So an hour that is lost at 05:00 is told by 07:00, and not the next night. When it
has come, the monitor loads whatever the gate has held back.
"""

from datetime import UTC, datetime

from airflow.sdk import DAG, task

from airflow_business_calendar import (
    CalendarTimetable,
    Feed,
    MissingHoursSlackNotifier,
    PartitionCompletenessSensor,
    data_window,
    monitor_dag,
)

readings = Feed("readings", "s3://my-meters/%Y-%m-%d/%H.csv", arrival_delay="15m", buffer="30m")

with DAG(
    dag_id="meter_readings", schedule=CalendarTimetable("ALL", hour=2), start_date=datetime(2026, 1, 1, tzinfo=UTC)
):
    gate = PartitionCompletenessSensor(
        task_id="wait_for_readings",
        feed=readings,
        notifier=MissingHoursSlackNotifier(slack_conn_id="slack", channel="#meters", mention="@here"),
        deferrable=True,
    )

    @task
    def load():
        window = data_window()
        print(f"Loading the readings from {window.start} to {window.end}")
        return str(window)

    gate >> load()

monitor_dag(notifier=MissingHoursSlackNotifier(slack_conn_id="slack", channel="#on-call"), recover=["meter_readings"])
