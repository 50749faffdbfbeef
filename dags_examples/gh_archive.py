"""Load each day of a GH Archive mirror (https://www.gharchive.org), which has one file an hour.

Each run is for day D and starts at 02:00 on D+1. The archive has real gaps, such as two hours of 2018-10-22.
"""

from datetime import UTC, datetime, timedelta

from airflow.sdk import DAG, task

from airflow_business_calendar import CalendarTimetable, MissingHoursSlackNotifier, PartitionCompletenessSensor

with DAG(
    dag_id="gh_archive",
    schedule=CalendarTimetable("ALL", hour=26, data_interval="business_day"),
    start_date=datetime(2015, 1, 1, tzinfo=UTC),
):
    gate = PartitionCompletenessSensor(
        task_id="wait_for_archive",
        key_pattern="s3://my-gh-archive/%Y-%m-%d-%-H.json.gz",
        arrival_delay=timedelta(minutes=10),
        buffer=timedelta(hours=3),
        notifier=MissingHoursSlackNotifier(slack_conn_id="slack", channel="#github"),
        deferrable=True,
    )

    @task
    def load(report):
        print(f"Loading {len(report['present'])} files")
        return report["window"]["days"]

    load(gate.output["completeness"])
