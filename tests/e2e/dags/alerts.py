"""A gate on a day that is long over, with callbacks, with a webhook, and with checks that cannot run."""

from airflow.sdk import DAG

from airflow_business_calendar import MissingHoursSlackNotifier, PartitionCompletenessSensor


def gate(name, **options):
    PartitionCompletenessSensor(
        task_id="gate", key_pattern=f"s3://{name}/%Y-%m-%dT%H.json", day="2026-03-01", **options
    )


def bot(name):
    return MissingHoursSlackNotifier(slack_conn_id="slack", channel=f"#{name}")


def as_callbacks(notifier):
    return {"on_failure_callback": notifier, "on_success_callback": notifier}


with DAG("by-task-callback"):
    gate("by-task-callback", **as_callbacks(bot("by-task-callback")))

with DAG("by-dag-callback", **as_callbacks(bot("by-dag-callback"))):
    gate("by-dag-callback")

with DAG("webhook"):
    gate("webhook", notifier=MissingHoursSlackNotifier(slack_webhook_conn_id="hook"))

for name, connection in [
    ("no-such-bucket", "aws_default"),
    ("mistyped-connection", "aws_defualt"),
]:
    with DAG(name):
        gate(name, aws_conn_id=connection, soft_fail=True, notifier=bot(name))
