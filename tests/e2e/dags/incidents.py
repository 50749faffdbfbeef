"""Many gates on one feed, a backfill, and a gate with outlets."""

from datetime import UTC, datetime

from airflow.sdk import DAG, Asset, task

from airflow_business_calendar import (
    MissingHoursSlackNotifier,
    PartitionCompletenessSensor,
    business_date,
    data_window,
)
from airflow_business_calendar.version_compat import AIRFLOW_V_3_3_PLUS


def gate(task_id, bucket, channel=None, **options):
    slack = channel and MissingHoursSlackNotifier(slack_conn_id="slack", channel=channel, mention="@here")
    PartitionCompletenessSensor(
        task_id=task_id, key_pattern=f"s3://{bucket}/%Y-%m-%dT%H.json", notifier=slack, **options
    )


for number in range(10):
    with DAG(f"team-{number}"):
        for name in "abc":
            gate(name, "shared", "#team", aws_conn_id="revocable")

with DAG("second-feed"):
    gate("gate", "second-feed", "#team")

with DAG(
    "three-weeks",
    schedule="@daily",
    start_date=datetime(2026, 1, 1, tzinfo=UTC),
    end_date=datetime(2026, 1, 21, tzinfo=UTC),
):
    gate("gate", "backfilled", "#backfilled", day="{{ ds }}")

with DAG("beside-the-backfill"):
    gate("gate", "backfilled", "#backfilled")


@task
def look(triggering_asset_events):
    complete = [event.extra["complete"] for events in triggering_asset_events.values() for event in events]
    return {"window": str(data_window()), "business_date": str(business_date()), "complete": complete}


with DAG("with-outlet"):
    gate("gate", "with-outlet", on_missing="continue", outlets=[Asset("checked")])

with DAG("after-outlet", schedule=[Asset("checked")]):
    look()

if AIRFLOW_V_3_3_PLUS:
    from airflow.sdk import PartitionedAssetTimetable

    with DAG("with-keys"):
        three_days = {"start": "2026-03-01T00:00Z", "end": "2026-03-04T00:00Z"}
        gate("gate", "with-keys", **three_days, on_missing="continue", outlets=[Asset("keyed")], partition_keys=True)

    with DAG("after-keys", schedule=PartitionedAssetTimetable(assets=Asset("keyed"))):
        look()
