"""Gates with recovery DAGs that the tests start themselves."""

from airflow.sdk import DAG

from airflow_business_calendar import Feed, MissingHoursSlackNotifier, PartitionCompletenessSensor, recovery_dag

FEEDS = [
    Feed("tokyo", "s3://recovered-tokyo/%Y-%m-%dT%H.json", timezone="Asia/Tokyo", key_timezone="Asia/Tokyo"),
    Feed("daily", "s3://recovered-daily/%Y-%m-%d.csv", every="day", track_changes=True),
]

for feed in FEEDS:
    with DAG(f"recovered-{feed.name}"):
        slack = MissingHoursSlackNotifier(slack_conn_id="slack", channel=f"#recovered-{feed.name}")
        gate = PartitionCompletenessSensor(task_id="gate", feed=feed, notifier=slack)
    recovery_dag(gate, schedule=None)
