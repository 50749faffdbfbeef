"""Leaves healthy, late and broken feeds for the pages in Airflow's UI. `make demo-ui` calls it."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta
from pathlib import Path

from demo.stage import Stage

DAG_FILE = Path(__file__).with_name("page_dags.py")
GATE_STATES = {
    "sales_report": "success",
    "stock_report": "success",
    "risk_report": "success",
    "fx_revaluation": "deferred",
    "click_rollup": "failed",
    "price_import": "failed",
}

_DAYS = 13  # that each gate checks


def fill_pages(stage: Stage) -> dict[str, str]:
    """Run the gates, and return what there is to see with its address."""
    today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    _upload(stage, today)
    for dag_id in GATE_STATES:
        stage.api.trigger(dag_id)
        stage.api.unpause(dag_id)
    for dag_id, state in GATE_STATES.items():
        for _ in range(2):  # The scheduler may add a run of its own while the first one is under way.
            for run in stage.api.runs(dag_id):
                if (reached := stage.api.wait_for_task(run, "wait", state)) != state:
                    raise RuntimeError(f"the gate of {dag_id} is {reached}, and should be {state}")
    tab = f"{stage.airflow.url}/dags/click_rollup/plugin/business-calendar"
    return {
        "Healthy, late and broken feeds": f"{stage.airflow.url}/plugin/business-calendar-feeds",
        "A schedule with Japan's holidays, and a gate's heat map": tab,
    }


def _upload(stage: Stage, today: datetime) -> None:
    """Everything, but for yesterday's exchange rates and three hours of one region's clicks. Some stock was late."""
    stage.s3.create_bucket("pages")
    outage = {today - timedelta(days=2, hours=-hour) for hour in (13, 14, 15)}
    for days_ago in range(1, _DAYS + 1):
        day = today - timedelta(days=days_ago)
        for feed in ("sales", "stock", "positions", *(["fx_rates"] if days_ago > 1 else [])):
            delay = timedelta(hours=26 if feed == "stock" and days_ago % 4 == 3 else 20)
            stage.s3.put("pages", f"{feed}/{day:%Y-%m-%d}.csv", last_modified=day + delay)
        for hour in (day + timedelta(hours=number) for number in range(24)):
            for region in ["us"] if hour in outage else ["us", "ap"]:
                stage.s3.put("pages", f"{region}/{hour:%Y-%m-%d/%H}/part-0.gz", last_modified=hour + timedelta(hours=1))
