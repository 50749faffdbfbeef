"""New York's risk report waits for Tokyo's latest positions, though the two keep different holidays.

While Japan is closed from 21 to 23 September 2026, New York reports on Tokyo's run of the 18th.
"""

import pendulum
from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
from airflow.sdk import DAG, task

from airflow_business_calendar import CalendarTimetable, business_date, upstream_run

TOKYO_EVENING = CalendarTimetable("JPTO", hour=18)

with DAG(
    dag_id="tokyo_positions",
    schedule=TOKYO_EVENING,
    start_date=pendulum.datetime(2026, 1, 1, tz="Asia/Tokyo"),
):

    @task
    def publish_positions(**context):
        print(f"Publishing the positions of {business_date(context)}")

    publish_positions()

with DAG(
    dag_id="new_york_risk",
    schedule=CalendarTimetable("USNY", hour=7),
    start_date=pendulum.datetime(2026, 1, 5, tz="America/New_York"),
):
    wait_for_tokyo = ExternalTaskSensor(
        task_id="wait_for_tokyo",
        external_dag_id="tokyo_positions",
        external_task_id="publish_positions",
        execution_date_fn=upstream_run(TOKYO_EVENING),
        failed_states=["failed"],
        mode="reschedule",
    )

    @task
    def report_risk(**context):
        print(f"Reporting the risk of {business_date(context)}")

    wait_for_tokyo >> report_risk()
