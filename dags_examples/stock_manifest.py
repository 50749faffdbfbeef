"""Load exactly the files that a vendor's manifest lists, each in a task of its own, once all of them are there."""

from datetime import UTC, datetime

from airflow.sdk import DAG, task

from airflow_business_calendar import (
    CalendarTimetable,
    Feed,
    Manifest,
    MissingHoursSlackNotifier,
    PartitionCompletenessSensor,
)

stock = Feed(
    "stock",
    "s3://my-stock/%Y-%m-%d/",
    every="day",
    manifest=Manifest("manifest.json", files="files[].{key: name, size: bytes}"),
    list_files=True,
)

with DAG(
    dag_id="stock_manifest", schedule=CalendarTimetable("ALL", hour=2), start_date=datetime(2026, 1, 1, tzinfo=UTC)
):
    gate = PartitionCompletenessSensor(
        task_id="wait_for_stock",
        feed=stock,
        notifier=MissingHoursSlackNotifier(slack_conn_id="slack", channel="#stock"),
        deferrable=True,
    )

    @task
    def checked_files(report):
        """Airflow maps over a task's return value, but not over a key of its XCom."""
        return report["files"]

    @task
    def load(url):
        print(f"Loading {url}")
        return url

    load.expand(url=checked_files(gate.output["completeness"]))
