"""Load yesterday's Amplitude export once all 24 hours are in S3, and tell Slack only about a real gap.

The last hour usually lands at 01:48 UTC. The run starts at 02:00 and waits for stragglers until 03:00.
"""

from datetime import UTC, datetime, timedelta

from airflow.sdk import DAG, task

from airflow_business_calendar import CalendarTimetable, MissingHoursSlackNotifier, PartitionCompletenessSensor

with DAG(
    dag_id="daily_etl",
    schedule=CalendarTimetable("ALL", hour=2),
    start_date=datetime(2026, 1, 1, tzinfo=UTC),
):
    gate = PartitionCompletenessSensor(
        task_id="wait_for_export",
        key_pattern="s3://my-exports/123456/123456_%Y-%m-%d_%-H#*",
        arrival_delay=timedelta(hours=1, minutes=48),
        buffer=timedelta(hours=1, minutes=12),
        notifier=MissingHoursSlackNotifier(slack_conn_id="slack", channel="#data"),
        deferrable=True,
    )

    @task
    def load(report):
        # The window comes from the gate, so what is loaded is exactly what was checked.
        window = report["window"]
        print(f"Loading events from {window['start']} to {window['end']}")
        return window["days"]

    load(gate.output["completeness"])
