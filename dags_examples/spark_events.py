"""Load yesterday's events once the Spark job that writes them has finished. It leaves no marker.

With no options, an hour counts once it has data, nothing is left in its _temporary folder, and ten minutes have passed
without a new file.
"""

from datetime import UTC, datetime, timedelta

from airflow.sdk import DAG, task

from airflow_business_calendar import CalendarTimetable, PartitionCompletenessSensor

with DAG(dag_id="spark_events", schedule=CalendarTimetable("ALL", hour=2), start_date=datetime(2026, 1, 1, tzinfo=UTC)):
    gate = PartitionCompletenessSensor(
        task_id="wait_for_events",
        key_pattern="s3://my-events/dt=%Y-%m-%d/hour=%H/",
        buffer=timedelta(hours=3),
        deferrable=True,
    )

    @task
    def load(report):
        return report["window"]["days"]

    load(gate.output["completeness"])
