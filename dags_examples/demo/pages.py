"""Leaves a healthy feed, a late one and a broken one for the pages in Airflow's UI. `make demo-ui` calls it."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta
from pathlib import Path

from demo.stage import Stage

DAG_FILE = Path(__file__).with_name("page_dags.py")
DAG_IDS = ("sales_report", "fx_revaluation", "click_rollup")

_DAYS = 13  # that each gate checks


def fill_pages(stage: Stage) -> dict[str, str]:
    """Run the three gates, and return what there is to see with its address."""
    today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    _upload(stage, today)
    runs = {}
    for dag_id in DAG_IDS:
        runs[dag_id] = stage.api.trigger(dag_id)
        stage.api.unpause(dag_id)
    for dag_id, state in zip(DAG_IDS, ("success", "deferred", "failed"), strict=True):
        if (reached := stage.api.wait_for_task(runs[dag_id], "wait", state)) != state:
            raise RuntimeError(f"the gate of {dag_id} is {reached}, and should be {state}")
    tab = f"{stage.airflow.url}/dags/click_rollup/plugin/business-calendar"
    return {
        "A healthy feed, a late one and a broken one": f"{stage.airflow.url}/plugin/business-calendar-feeds",
        "A schedule with Japan's holidays, and a gate's heat map": tab,
    }


def _upload(stage: Stage, today: datetime) -> None:
    """Everything, but for yesterday's exchange rates and three hours of one region's clicks."""
    stage.s3.create_bucket("pages")
    outage = {today - timedelta(days=2, hours=-hour) for hour in (13, 14, 15)}
    for day in (today - timedelta(days=days_ago) for days_ago in range(1, _DAYS + 1)):
        stage.s3.put("pages", f"sales/{day:%Y-%m-%d}.csv")
        if day != today - timedelta(days=1):
            stage.s3.put("pages", f"fx/{day:%Y-%m-%d}.csv")
        for hour in (day + timedelta(hours=number) for number in range(24)):
            for region in ["us"] if hour in outage else ["us", "ap"]:
                stage.s3.put("pages", f"{region}/{hour:%Y-%m-%d/%H}/part-0.gz", last_modified=hour + timedelta(hours=1))
