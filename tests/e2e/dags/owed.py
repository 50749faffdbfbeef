"""Gates whose loads come to be owed: by an outage, by a pause, and on one side of a DAG."""

from datetime import UTC, datetime, timedelta

from airflow.sdk import DAG, task

from airflow_business_calendar import (
    Feed,
    MissingHoursSlackNotifier,
    PartitionCompletenessSensor,
    data_window,
    recovery_dag,
)

MINUTE = timedelta(minutes=1)


def each_minute(name):
    return Feed(name, f"s3://{name}/%Y%m%d%H%M.csv", every=MINUTE, buffer=timedelta(0))


def slack(channel, **options):
    return MissingHoursSlackNotifier(slack_conn_id="slack", channel=channel, mention="@here", **options)


@task
def load():
    return [str(day) for day in data_window().days]


with DAG("owed-patient"):
    PartitionCompletenessSensor(
        task_id="gate",
        feed=each_minute("owed"),
        notifier=[slack("#owed", remind_every=MINUTE), slack("#owed-escalated", after=MINUTE)],
        keep_waiting=15 * MINUTE,
        poke_interval=3,
        deferrable=True,
    )

with DAG("owed-strict"):
    PartitionCompletenessSensor(task_id="gate", feed=each_minute("owed"), notifier=slack("#owed"), poke_interval=3)

for name, schedule in {"paused-cron": "@daily", "paused-timedelta": timedelta(days=1)}.items():
    with DAG(name, schedule=schedule, start_date=datetime(2026, 1, 1, tzinfo=UTC)):
        feed = Feed(name, f"s3://{name}/%Y-%m-%d.csv", every="day")
        gate = PartitionCompletenessSensor(task_id="gate", feed=feed, notifier=slack(f"#{name}"))
        gate >> load()
    recovery_dag(gate, schedule=None)

with DAG("owed-sides") as sides:
    for side in ("left", "right"):
        feed = Feed(side, f"s3://owed-sides/{side}/%Y-%m-%d.csv", every="day")
        PartitionCompletenessSensor(task_id=side, feed=feed) >> load.override(task_id=f"load_{side}")()
recovery_dag(sides.get_task("left"), schedule=None)
