"""Both sensors in each mode, a wait that outlives its triggerer, and the branch operator.

A worker parses this file anew for each task, so a test can set the end of a wait in a Variable just before it begins.
"""

from datetime import timedelta

import pendulum
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, Variable

from airflow_business_calendar import (
    BranchWorkingDayOperator,
    CalendarTimetable,
    MissingHoursSlackNotifier,
    PartitionCompletenessSensor,
    WorkingDaySensor,
)

MODES = {"poke": {"mode": "poke"}, "reschedule": {"mode": "reschedule"}, "deferred": {"deferrable": True}}
WINDOW = {"start": "{{ dag_run.conf.start }}", "end": "{{ dag_run.conf.end }}"}
# These tasks must start before their wait is over, however many others are queued.
FIRST_IN_LINE = {"priority_weight": 100}


def variable(key, default):
    try:
        return Variable.get(key, default=default)
    except ImportError:  # in Airflow 3.0's `dags reserialize`, which another test runs
        return default


for mode, options in MODES.items():
    with DAG(f"working_day_{mode}", default_args=FIRST_IN_LINE):
        WorkingDaySensor(
            task_id="wait",
            calendar_id="ALL",
            day="{{ dag_run.conf.day }}",
            at=variable(f"opens_at_{mode}", "00:00"),
            poke_interval=25 if mode == "reschedule" else 2,
            **options,
        )

    with DAG(f"gate_{mode}"):
        PartitionCompletenessSensor(
            task_id="gate",
            key_pattern=f"s3://gate-{mode}/%Y-%m-%dT%H.json",
            **WINDOW,
            buffer=timedelta(hours=3),
            poke_interval=15 if mode == "reschedule" else 2,
            **options,
        )

with DAG("triggerer_crash", default_args=FIRST_IN_LINE):
    PartitionCompletenessSensor(
        task_id="gate",
        key_pattern="s3://triggerer-crash/%Y-%m-%dT%H.json",
        **WINDOW,
        buffer=timedelta(seconds=int(variable("crash_buffer_seconds", 0))),
        notifier=MissingHoursSlackNotifier(slack_conn_id="slack", channel="#triggerer-crash"),
        deferrable=True,
        poke_interval=5,
    )

with DAG("keep_waiting"):
    PartitionCompletenessSensor(
        task_id="gate",
        key_pattern="s3://keep-waiting/%Y-%m-%dT%H.json",
        **WINDOW,
        buffer=timedelta(0),
        keep_waiting=timedelta(hours=3),
        notifier=MissingHoursSlackNotifier(slack_conn_id="slack", channel="#keep-waiting"),
        deferrable=True,
        poke_interval=2,
    )

with DAG("bucket_vanishes"):
    PartitionCompletenessSensor(
        task_id="gate",
        key_pattern="s3://bucket-vanishes/%Y-%m-%dT%H.json",
        **WINDOW,
        buffer=timedelta(hours=3),
        notifier=MissingHoursSlackNotifier(slack_conn_id="slack", channel="#bucket-vanishes"),
        soft_fail=True,
        deferrable=True,
        poke_interval=2,
    )

with DAG(
    "branch",
    schedule=CalendarTimetable("ALL", hour=8, timezone="Asia/Tokyo"),
    start_date=pendulum.datetime(2026, 9, 23, tz="Asia/Tokyo"),
    end_date=pendulum.datetime(2026, 9, 25, tz="Asia/Tokyo"),
    catchup=True,
):
    BranchWorkingDayOperator(
        task_id="is_open", calendar_id="JP", follow_task_ids_if_true="open", follow_task_ids_if_false="closed"
    ) >> [EmptyOperator(task_id="open"), EmptyOperator(task_id="closed")]
