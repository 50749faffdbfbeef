"""A gated ETL on working days, and its recovery DAG.

`orders_etl` checks every day since its previous run, so Monday's run covers Friday to Sunday.
`orders_etl_recovery` starts one run of it for each day whose gate failed and that is complete now.
"""

from datetime import UTC, datetime, timedelta

from airflow.sdk import DAG, task

from airflow_business_calendar import (
    CalendarTimetable,
    MissingHoursSlackNotifier,
    PartitionCompletenessSensor,
    recovery_dag,
)

with DAG(
    dag_id="orders_etl",
    schedule=CalendarTimetable("US", hour=1, timezone="UTC"),
    start_date=datetime(2026, 1, 1, tzinfo=UTC),
):
    gate = PartitionCompletenessSensor(
        task_id="wait_for_orders",
        key_pattern="s3://my-orders/dt=%Y-%m-%d/hour=%H/",
        arrival_delay=timedelta(minutes=30),
        notifier=MissingHoursSlackNotifier(slack_conn_id="slack", channel="#orders"),
        deferrable=True,
    )

    @task
    def load(report):
        print(f"Loading the orders of {', '.join(report['window']['days'])}")
        return report["window"]["days"]

    load(gate.output["completeness"])

recovery_dag(gate)
