"""DAGs that give the two pages in Airflow's UI something to show. Each checks the last two weeks in one run."""

from datetime import timedelta

from airflow.sdk import DAG

from airflow_business_calendar import CalendarTimetable, Feed, MissingHoursSlackNotifier, PartitionCompletenessSensor

AT_ONCE = {"buffer": timedelta(0)}


def daily(name: str, bucket: str = "pages") -> Feed:
    return Feed(name, f"s3://{bucket}/{name}/%Y-%m-%d.csv", every="day", **AT_ONCE)


CLICKS = Feed("clicks", "s3://pages/{region}/%Y-%m-%d/%H/", require={"region": ["us", "ap"]}, **AT_ONCE)
SLACK = MissingHoursSlackNotifier(slack_conn_id="slack", channel="#pages")
FEEDS = {
    "click_rollup": ("web", CLICKS),
    "fx_revaluation": ("finance", daily("fx_rates")),
    "price_import": ("shop", daily("prices", bucket="no-such-bucket")),
    "sales_report": ("shop", daily("sales")),
    "stock_report": ("shop", daily("stock")),
    "risk_report": ("finance", daily("positions")),
}

for dag_id, (team, feed) in FEEDS.items():
    with DAG(dag_id, schedule=CalendarTimetable("JP", hour=10), default_args={"owner": team}):
        PartitionCompletenessSensor(
            task_id="wait",
            feed=feed,
            start="{{ macros.ds_add(dag_run.run_after | ds, -13) }}T00:00Z",
            end="{{ dag_run.run_after | ds }}T00:00Z",
            keep_waiting=timedelta(days=2 if feed.name == "fx_rates" else 0),
            deferrable=True,
            notifier=SLACK if feed is CLICKS else None,
        )
