"""Four DAGs that wait for the same feed. An outage is one message in Slack, which lists them all."""

from datetime import UTC, datetime, timedelta

from airflow.sdk import DAG

from airflow_business_calendar import CalendarTimetable, Feed, MissingHoursSlackNotifier, PartitionCompletenessSensor

payments = Feed("payments", "s3://my-payments/%Y/%m/%d/%H/", arrival_delay=timedelta(minutes=20))
slack = MissingHoursSlackNotifier(slack_conn_id="slack", channel="#payments", mention="@here")

for team in ("billing", "fraud", "ledger", "tax"):
    with DAG(
        dag_id=f"payments_{team}",
        schedule=CalendarTimetable("ALL", hour=2),
        start_date=datetime(2026, 1, 1, tzinfo=UTC),
    ):
        PartitionCompletenessSensor(task_id="wait_for_payments", feed=payments, notifier=slack, deferrable=True)
