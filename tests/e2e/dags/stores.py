"""Deferred gates on an SFTP server, whose connection only Airflow's database holds."""

from datetime import timedelta

from airflow.sdk import DAG

from airflow_business_calendar import Feed, PartitionCompletenessSensor

with DAG("gates_on_sftp"):
    for name in ("positions", "trades"):
        PartitionCompletenessSensor(
            task_id=name,
            feed=Feed(
                name,
                f"sftp://vendor/out/{name}_%Y%m%dT%H.csv",
                conn_id="vendor",
                buffer=timedelta(hours=3),
                settle=timedelta(0),
            ),
            start="{{ dag_run.conf.start }}",
            end="{{ dag_run.conf.end }}",
            deferrable=True,
            poke_interval=2,
        )
