"""A monitor of this file alone. Its DAGs come from a factory that asks Airflow which of them to build."""

from datetime import timedelta

from airflow.sdk import DAG, Variable, get_parsing_context

from airflow_business_calendar import Feed, MissingHoursSlackNotifier, PartitionCompletenessSensor, monitor_dag

MINUTE = timedelta(minutes=1)
BUCKET = Variable.get("monitored_bucket", default="monitored")


def slack(channel, **timing):
    return MissingHoursSlackNotifier(slack_conn_id="slack", channel=channel, mention="@here", **timing)


if get_parsing_context().dag_id in (None, "monitored"):
    with DAG("monitored"):
        PartitionCompletenessSensor.partial(
            task_id="gate", notifier=[slack("#monitored", remind_every=MINUTE), slack("#monitored-late", after=MINUTE)]
        ).expand(feed=[Feed(name, f"s3://{BUCKET}/{name}/%Y%m%d.csv", every="day", buffer="0s") for name in "ab"])
        tenant = Feed("tenant", "s3://monitored/{{ dag_run.conf.tenant }}/%Y%m%d.csv", every="day", buffer="0s")
        PartitionCompletenessSensor(task_id="of_a_tenant", feed=tenant)

monitor_dag("monitored.py", notifier=[], dag_id="monitored-monitor", schedule=None)
