"""A gate that is mapped over feeds, a deferred gate that runs out of time, and a gap to accept in the trigger form."""

from datetime import timedelta

from airflow.sdk import DAG, Param

from airflow_business_calendar import Feed, PartitionCompletenessSensor

SHARDS = Feed(
    "shards",
    "s3://{{ dag_run.conf.bucket }}/%Y%m%d/{shard:02}",
    every="day",
    require={"shard": range(12)},
    buffer=timedelta(days=2),
    track_changes=True,
)
TOTALS = Feed("totals", "s3://mapped-feeds/%Y%m%d.csv", every="day")

with DAG("mapped_feeds", default_args={"buffer": timedelta(hours=5), "aws_conn_id": "aws_default"}):
    gate = PartitionCompletenessSensor.partial(task_id="gate", deferrable=True, poke_interval=2)
    gate.expand(feed=[SHARDS, TOTALS])

with DAG("deferred_timeout"):
    PartitionCompletenessSensor(
        task_id="gate",
        feed=SHARDS,
        deferrable=True,
        execution_timeout=timedelta(seconds=60),
        soft_fail=True,
    )

with DAG(
    "accepted_in_the_form",
    params={
        "data_day": Param(None, type=["null", "string"], format="date", title="Day to load"),
        "accept_missing": Param(False, type="boolean", title="Accept missing data"),
    },
):
    PartitionCompletenessSensor(task_id="gate", feed=Feed("sales", "s3://accepted-in-the-form/%Y%m%d", every="day"))
