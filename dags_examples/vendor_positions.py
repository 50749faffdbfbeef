"""Load a vendor's daily file of positions. There is one for each Fed working day, due at 07:00 on the next one.

Each run starts at 06:00 in New York, and is for the days since the last one: after a long weekend, Friday.
"""

import pendulum
from airflow.sdk import DAG, task

from airflow_business_calendar import (
    CalendarTimetable,
    CompletenessReport,
    Due,
    Feed,
    MissingHoursSlackNotifier,
    PartitionCompletenessSensor,
)

positions = Feed(
    "positions",
    "s3://my-vendor/out/positions_%Y%m%d.csv",
    every="day",
    expected_on="FED",
    due=Due("07:00", business_days=1),
)

with DAG(
    dag_id="vendor_positions",
    schedule=CalendarTimetable("FED", hour=6, timezone="America/New_York"),
    start_date=pendulum.datetime(2026, 1, 1, tz="America/New_York"),
):
    gate = PartitionCompletenessSensor(
        task_id="wait_for_positions",
        feed=positions,
        notifier=MissingHoursSlackNotifier(slack_conn_id="slack", channel="#positions"),
        deferrable=True,
    )

    @task
    def load(report):
        days = [str(day) for day, part in CompletenessReport.from_json(report).days.items() if part.present]
        print(f"Loading the positions of {', '.join(days)}")
        return days

    load(gate.output["completeness"])
