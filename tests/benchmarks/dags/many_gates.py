"""Hundreds of deferred gates, all waiting for the last hour of one day."""

import os
from datetime import timedelta

from airflow.sdk import DAG

from airflow_business_calendar import PartitionCompletenessSensor

GATES = int(os.environ["GATES"])

with DAG("many_gates", max_active_tasks=GATES):
    PartitionCompletenessSensor.partial(
        task_id="gate",
        key_pattern="s3://exports/events/%Y-%m-%d/%H/",
        start="{{ dag_run.conf.start }}",
        end="{{ dag_run.conf.end }}",
        buffer=timedelta(days=1),
        deferrable=True,
        poke_interval=30,
    ).expand(min_bytes=[1] * GATES)
