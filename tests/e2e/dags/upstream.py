"""DAGs that wait for a DAG on another calendar."""

import pendulum
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
from airflow.sdk import DAG

from airflow_business_calendar import CalendarTimetable, upstream_run

NEW_YORK = CalendarTimetable("USNY", hour=18)
MONTH_END = CalendarTimetable("NONE", hour=8, rules=["last_business_day_of_month"])


def days(first, last):
    return {"start_date": pendulum.parse(first), "end_date": pendulum.parse(f"{last}T23:59"), "catchup": True}


def wait_for(dag_id, find, task_id="wait", **how):
    # Airflow fails a task that is rescheduled before its executor has reported, so the interval cannot be short.
    wait = ExternalTaskSensor(task_id=task_id, external_dag_id=dag_id, execution_date_fn=find, poke_interval=25, **how)
    wait >> EmptyOperator(task_id=f"after_{task_id}")


# New York's run of Friday 4 September 2026 is its last before Labor Day. The test makes that run.
with DAG("new_york_close", schedule=NEW_YORK, **days("2026-09-03", "2026-09-03")):
    EmptyOperator(task_id="close")
with DAG("tokyo_open", schedule=CalendarTimetable("JPTO", hour=9), **days("2026-09-08", "2026-09-08")):
    wait_for("new_york_close", upstream_run(NEW_YORK, match="previous"), deferrable=True)

with DAG("monthly_close", schedule=MONTH_END, **days("2026-08-01", "2026-08-31")):
    EmptyOperator(task_id="close")
with DAG("daily_after_close", schedule=CalendarTimetable("NONE", hour=9), **days("2026-09-29", "2026-09-30")):
    same = upstream_run(MONTH_END, match="same")
    wait_for("monthly_close", same, deferrable=True)
    wait_for("monthly_close", same, task_id="poke", external_task_id="close", mode="reschedule")
