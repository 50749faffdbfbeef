"""Load yesterday's web logs once all three regions have all 24 hours.

To load a day whose gap will never be filled, trigger it from the UI: pick the day, and turn on "Accept missing data".
"""

from datetime import UTC, datetime, timedelta

from airflow.sdk import DAG, Param, task

from airflow_business_calendar import CalendarTimetable, Feed, MissingHoursSlackNotifier, PartitionCompletenessSensor

web_logs = Feed(
    "web_logs",
    "s3://my-logs/region={region}/dt=%Y-%m-%d/hour=%H/",
    require={"region": ["us", "eu", "ap"]},
    arrival_delay=timedelta(minutes=30),
    starts="2026-03-09",
)

with DAG(
    dag_id="regional_logs",
    schedule=CalendarTimetable("ALL", hour=1),
    start_date=datetime(2026, 1, 1, tzinfo=UTC),
    params={
        "data_day": Param(None, type=["null", "string"], format="date", title="Day to load"),
        "accept_missing": Param(False, type="boolean", title="Accept missing data"),
    },
):
    gate = PartitionCompletenessSensor(
        task_id="wait_for_logs",
        feed=web_logs,
        notifier=MissingHoursSlackNotifier(slack_conn_id="slack", channel="#web-logs"),
        deferrable=True,
    )

    @task
    def load(report):
        print(report["summary"])
        return report["window"]["days"]

    load(gate.output["completeness"])
