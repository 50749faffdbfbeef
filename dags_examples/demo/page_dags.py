"""DAGs that give the two pages in Airflow's UI something to show. Each checks the last two weeks in one run."""

from datetime import timedelta

from airflow.sdk import DAG

from airflow_business_calendar import CalendarTimetable, Feed, PartitionCompletenessSensor

AT_ONCE = {"buffer": timedelta(0), "settle": timedelta(0)}
FEEDS = {
    "sales_report": Feed("sales", "s3://pages/sales/%Y-%m-%d.csv", every="day", **AT_ONCE),
    "fx_revaluation": Feed("fx_rates", "s3://pages/fx/%Y-%m-%d.csv", every="day", **AT_ONCE),
    "click_rollup": Feed("clicks", "s3://pages/{region}/%Y-%m-%d/%H/", require={"region": ["us", "ap"]}, **AT_ONCE),
}

for dag_id, feed in FEEDS.items():
    with DAG(dag_id, schedule=CalendarTimetable("JP", hour=10)):
        PartitionCompletenessSensor(
            task_id="wait",
            feed=feed,
            start="{{ macros.ds_add(dag_run.run_after | ds, -13) }}T00:00Z",
            end="{{ dag_run.run_after | ds }}T00:00Z",
            keep_waiting=timedelta(days=2 if feed.name == "fx_rates" else 0),
            deferrable=True,
        )
