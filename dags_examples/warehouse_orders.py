"""Report on each working day's orders once all 24 of its hours are in the warehouse."""

from datetime import UTC, datetime

from airflow.sdk import DAG, task

from airflow_business_calendar import (
    CalendarTimetable,
    Feed,
    MissingHoursSlackNotifier,
    PartitionCompletenessSensor,
    Table,
)

orders = Feed(
    "warehouse_orders",
    Table("orders", time_column="created_at", where="status <> 'test'"),
    conn_id="warehouse",
    expected_on="FED",
    key_timezone="UTC",  # created_at has no zone, and is in UTC. The days are the Fed's, in New York.
)

with DAG(
    dag_id="warehouse_orders",
    schedule=CalendarTimetable("FED", hour=2),
    start_date=datetime(2026, 1, 1, tzinfo=UTC),
):
    gate = PartitionCompletenessSensor(
        task_id="wait_for_orders",
        feed=orders,
        notifier=MissingHoursSlackNotifier(slack_conn_id="slack", channel="#warehouse"),
        deferrable=True,
    )

    @task
    def report_on(found):
        return found["summary"]

    report_on(gate.output["completeness"])
