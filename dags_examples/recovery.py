"""A gated ETL on working days, and a second DAG that loads the days it missed once their files have come.

`orders_etl` checks every day since its previous run, so Monday's run covers Friday to Sunday.
`orders_recovery` starts one run of it for each day whose gate failed and that is complete now.
"""

from datetime import UTC, datetime, timedelta

from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.sdk import DAG, task

from airflow_business_calendar import (
    CalendarTimetable,
    MissingHoursSlackNotifier,
    PartitionCheckOperator,
    PartitionCompletenessSensor,
)

ETL, GATE = "orders_etl", "wait_for_orders"
ORDERS = {"key_pattern": "s3://my-orders/dt=%Y-%m-%d/hour=%H/", "arrival_delay": timedelta(minutes=30)}

with DAG(
    dag_id=ETL,
    schedule=CalendarTimetable("US", hour=1, timezone="UTC"),
    start_date=datetime(2026, 1, 1, tzinfo=UTC),
):
    gate = PartitionCompletenessSensor(
        task_id=GATE,
        **ORDERS,
        notifier=MissingHoursSlackNotifier(slack_conn_id="slack", channel="#orders"),
        deferrable=True,
    )

    @task
    def load(report):
        print(f"Loading the orders of {', '.join(report['window']['days'])}")
        return report["window"]["days"]

    load(gate.output["completeness"])

with DAG(
    dag_id="orders_recovery",
    schedule=CalendarTimetable("ALL", cron="0 */6 * * *"),
    start_date=datetime(2026, 1, 1, tzinfo=UTC),
    max_active_runs=1,
):
    last_two_weeks = PartitionCheckOperator(
        task_id="check_last_two_weeks",
        **ORDERS,
        start="{{ macros.business_calendar.data_window().end - macros.timedelta(days=14) }}",
        end="{{ macros.business_calendar.data_window().end }}",
    )

    @task
    def plan_runs(check, ti):
        gates = ti.get_task_states(dag_id=ETL, task_ids=[GATE])
        failed_days = set()
        for run_id, states in gates.items():
            if states[GATE] == "failed":
                report = ti.xcom_pull(dag_id=ETL, task_ids=GATE, run_id=run_id, key="completeness")
                # A gate that was killed, or given a malformed date, never came to know its window.
                if report and report["window"]:
                    failed_days.update(report["window"]["days"])
        # The run id is made from the day, so no day is recovered twice.
        return [
            {"trigger_run_id": f"recovery__{day}", "conf": {"data_day": day}}
            for day, status in check["days"].items()
            if status["complete"] and day in failed_days and f"recovery__{day}" not in gates
        ]

    TriggerDagRunOperator.partial(
        task_id="recover",
        trigger_dag_id=ETL,
        logical_date=None,  # the failed run holds that date, and no two runs may share one
        skip_when_already_exists=True,
    ).expand_kwargs(plan_runs(last_two_weeks.output))
