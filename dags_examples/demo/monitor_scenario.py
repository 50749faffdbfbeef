"""The demo's scenario for the monitor."""

from __future__ import annotations

import shutil
from datetime import UTC, datetime, timedelta

from demo.stage import EXAMPLES, PAYOUT_DAGS, Stage
from demo.story import Outcome, Story

HOUR = timedelta(hours=1)


def monitor(stage: Stage) -> Story:
    """The monitor speaks before any gate has run for today, and notices what did not happen"""
    api, lost = stage.api, stage.last_night - 2 * HOUR
    window = f"{lost.isoformat()}/{(lost + HOUR).isoformat()}"

    def deliver(hour: datetime) -> None:
        stage.s3.put("my-meters", f"{hour:%Y-%m-%d/%H}.csv", last_modified=min(hour + HOUR, datetime.now(UTC)))

    def run_the_monitor() -> str:
        return str(api.wait_for_run(api.trigger("business_calendar_monitor"))["state"])

    stage.s3.create_bucket("my-meters")
    for number in range(-48, (datetime.now(UTC) - lost) // HOUR):
        if number:
            deliver(lost + number * HOUR)
    for file in (EXAMPLES / "monitor.py", PAYOUT_DAGS):
        shutil.copy(file, stage.watched)
    last_payout = datetime.now(UTC).replace(minute=0, second=0, microsecond=0) - 3 * HOUR
    for dag_id in ("payouts_china", "payouts_world"):
        api.trigger(dag_id, logical_date=last_payout.isoformat())
    api.unpause("meter_readings")
    api.wait_for_runs("meter_readings", 1)
    api.unpause("business_calendar_monitor")
    yield Outcome("Last night's load has passed, and the monitor runs", run_the_monitor(), "success")

    alerts = stage.messages("#meters")
    told = [(f"{lost:%Y-%m-%d}" in alert.text, "00:00-01:00" in alert.plain(), alert.pings()) for alert in alerts]
    yield Outcome("An hour is lost after midnight. It is told a night before its gate", told, [(True, True, {"!here"})])
    yield from alerts
    notices = sorted(stage.messages("#on-call"), key=lambda message: message.text)
    facts = ["not made", f"{last_payout + HOUR:%H:%M}", "CN has no data", "payouts_china", "payouts_world"]
    named = [[fact for fact in facts if fact in notice.plain().split("Next:")[0]] for notice in notices]
    expected = [[*facts[:2], *facts[3:]], facts[2:4]]
    yield Outcome("Two DAGs that have stopped share a message, and a calendar that ends has one", named, expected)
    yield from notices

    run = api.wait_for_run(api.trigger("meter_readings", conf={"data_window": window}))
    ending = run["state"], len(stage.messages("#meters"))
    yield Outcome("A gate meets that gap and fails, and nobody is pinged again", ending, ("failed", 1))
    advice = ["Do not clear the task" in alert.plain() for alert in stage.messages("#meters")]
    yield Outcome("The alert now says that recovery will load it", advice, [True])

    deliver(lost)
    (stage.watched / PAYOUT_DAGS.name).write_text("from airflow.sdk import DAG\nimport payout_rules\n")
    yield Outcome("The hour arrives, a DAG file breaks, and the monitor runs again", run_the_monitor(), "success")
    replies = stage.messages("#meters")[len(alerts) :]
    yield Outcome("The alert gets its all-clear", [it.thread_ts for it in replies], [alert.ts for alert in alerts])
    yield from replies
    runs = [run for run in api.wait_for_runs("meter_readings", 2) if run["dag_run_id"].startswith("recovery__")]
    yield Outcome("One run loads the hour that was held back", [api.xcom(run, "load") for run in runs], [window])
    later = stage.messages("#on-call")[len(notices) :]
    yield Outcome("The file is told of, and nothing else again", ["payout_rules" in it.plain() for it in later], [True])
    yield from later
