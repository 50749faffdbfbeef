"""Load each hour's clicks twenty minutes after that hour has ended."""

from datetime import UTC, datetime, timedelta

from airflow.sdk import DAG, task

from airflow_business_calendar import Feed, MissingHoursSlackNotifier, PartitionCompletenessSensor, data_window

clicks = Feed("clicks", "s3://my-clicks/%Y/%m/%d/%H.json.gz", arrival_delay=timedelta(minutes=15))

with DAG(dag_id="hourly_clicks", schedule="20 * * * *", start_date=datetime(2026, 1, 1, tzinfo=UTC)):
    gate = PartitionCompletenessSensor(
        task_id="wait_for_clicks",
        feed=clicks,
        notifier=MissingHoursSlackNotifier(slack_conn_id="slack", channel="#clicks"),
        deferrable=True,
    )

    @task
    def load():
        window = data_window()  # the hour that the gate checked
        print(f"Loading the clicks from {window.start} to {window.end}")
        return str(window)

    gate >> load()
