"""DAGs that are written against 0.1.0, and are in the middle of their work when it is upgraded."""

import os
from datetime import UTC, datetime, timedelta

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, PokeReturnValue, Variable, task

from airflow_business_calendar import (
    CalendarTimetable,
    CompletenessReport,
    MissingHoursSlackNotifier,
    PartitionCompletenessSensor,
    business_date,
    nth_business_day_from_end,
)


def is_upgraded():
    return Variable.get("upgraded", default=None) is not None


def slack(channel):
    return MissingHoursSlackNotifier(slack_conn_id="slack", channel=channel)


with DAG(
    "every_minute",
    schedule=CalendarTimetable("ALL", cron="* * * * *", timezone="UTC", data_interval="since_previous_run"),
    start_date=datetime.fromisoformat(os.environ["FIRST_MINUTE"]),
    catchup=True,
):
    EmptyOperator(task_id="tick")

with DAG(
    "month_end",
    schedule=CalendarTimetable("JP", rules=[nth_business_day_from_end(0)], hour=25),
    start_date=datetime(2026, 1, 15, tzinfo=UTC),
    end_date=datetime(2026, 5, 15, tzinfo=UTC),
    catchup=True,
    max_active_runs=1,
):

    @task.sensor(mode="reschedule", poke_interval=20)
    def close(**context):
        """Holds the catchup at February until the upgrade."""
        day = business_date(context)
        return PokeReturnValue(is_done=day.month < 2 or is_upgraded(), xcom_value=str(day))

    close()

with DAG("mid_wait"):
    PartitionCompletenessSensor(
        task_id="gate",
        key_pattern="s3://mid-wait/%Y-%m-%dT%H.json",
        start="{{ dag_run.conf.start }}",
        end="{{ dag_run.conf.end }}",
        buffer=timedelta(seconds=int(Variable.get("buffer_seconds", default=0))),
        notifier=slack("#mid-wait"),
        deferrable=True,
        poke_interval=5,
    )

with DAG("open_incident"):
    PartitionCompletenessSensor(
        task_id="gate", key_pattern="s3://open-incident/%Y-%m-%dT%H.json", day="2026-03-01", notifier=slack("#incident")
    )

with DAG("stored_report"):
    gate = PartitionCompletenessSensor(
        task_id="gate", key_pattern="s3://stored-report/%Y-%m-%dT%H.json", day="2026-03-01", allow_missing=2
    )

    @task.sensor(mode="reschedule", poke_interval=20)
    def reopen(stored):
        return PokeReturnValue(is_done=is_upgraded(), xcom_value=CompletenessReport.from_json(stored).to_json())

    reopen(gate.output["completeness"])
