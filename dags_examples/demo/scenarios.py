"""What the demo shows. The scheduler creates every run; a scenario supplies the files and reads back what happened."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from importlib.metadata import version
from threading import Event, Thread

from demo.airflow_api import Run
from demo.feed_scenarios import hourly_dag, manifest, three_regions, vendor_file, warehouse_table
from demo.monitor_scenario import monitor
from demo.stage import DAY, MONDAY, PAYMENT_DAGS, RECENT, Stage
from demo.story import Outcome, Story


def late_export(stage: Stage) -> Story:
    """An export's last hour is late, but within its buffer"""
    api, day = stage.api, (stage.last_night - timedelta(days=1)).date()

    def deliver(hours: Iterable[int]) -> None:
        for hour in hours:
            stage.put_settled("my-exports", f"123456/123456_{day}_{hour}#0.json.gz")

    stage.s3.create_bucket("my-exports")
    deliver(range(23))
    api.unpause("daily_etl")
    run = api.wait_for("the run of daily_etl", lambda: api.runs("daily_etl"))[0]
    state = api.wait_for_task(run, "wait_for_export", "deferred")
    yield Outcome(f"Hour 23 of {day} is not there yet, so the gate waits", state, "deferred")

    deliver([23])
    yield Outcome(
        "The file lands, and the day is loaded", _loaded(stage, api.wait_for_runs("daily_etl", 1)), [[str(day)]]
    )
    yield Outcome("Slack stays silent", stage.messages("#data"), [])


def late_writer(stage: Stage) -> Story:
    """A late Spark job is still adding files to the day's last hour"""
    api, day, gate = stage.api, (stage.last_night - timedelta(days=1)).date(), "wait_for_events"
    written: list[datetime] = []
    has_finished = Event()

    def write() -> None:
        while not has_finished.wait(2 if written else 0):
            stage.s3.put("my-events", f"dt={day}/hour=23/part-{len(written) + 1}.gz")
            written.append(datetime.now(UTC))

    stage.s3.create_bucket("my-events")
    for hour in range(24):
        stage.put_settled("my-events", f"dt={day}/hour={hour:02}/part-0.gz")
    writer = Thread(target=write)  # A wait for Airflow's API may take longer than the folder needs to settle.
    writer.start()
    try:
        api.unpause("spark_events")
        run = api.wait_for("the run of spark_events", lambda: api.runs("spark_events"))[0]
        api.wait_for("the gate's first poll", lambda: api.task(run, gate)["state"] in ("deferred", "success", "failed"))
        time.sleep(30)
        state = api.task(run, gate)["state"]
    finally:
        has_finished.set()
        writer.join()
    yield Outcome("Every hour has files, but more keep coming, so the gate waits", state, "deferred")

    loaded = _loaded(stage, api.wait_for_runs("spark_events", 1))
    quiet = datetime.fromisoformat(api.xcom(run, gate, "completeness")["checked_at"]) - written[-1]
    yield Outcome("The day is loaded once the folder is quiet", (loaded, quiet.seconds >= 18), ([[str(day)]], True))


def real_outage(stage: Stage) -> Story:
    """GH Archive's outage of 22 October 2018, as if it had been this week"""
    stage.s3.create_bucket("my-gh-archive")
    for hour in range(2, 24):
        stage.s3.put("my-gh-archive", f"{RECENT:%F}-{hour}.json.gz")
    stage.api.unpause("gh_archive")

    states = [stage.api.task_states(run) for run in stage.api.wait_for_runs("gh_archive", 1)]
    expected = [{"wait_for_archive": "failed", "load": "upstream_failed"}]
    yield Outcome("Hours 0 and 1 never arrive: the gate fails and nothing is loaded", states, expected)
    messages, facts = stage.messages("#github"), [f"{RECENT:%F}", "22 of 24", "00:00-02:00"]
    told = [[fact for fact in facts if fact in message.plain()] for message in messages]
    yield Outcome("Slack gets exactly one message, with the count and the gap", told, [facts])
    yield from messages


def shared_outage(stage: Stage) -> Story:
    """Four DAGs meet one outage, on two workers if this is a cluster"""
    api, gate = stage.api, "wait_for_payments"

    def deliver(hours: Iterable[int]) -> None:
        for hour in hours:
            stage.put_settled("my-payments", f"{RECENT:%Y/%m/%d}/{hour:02}/part-0.json")

    stage.s3.create_bucket("my-payments")
    deliver(range(22))
    for dag_id in PAYMENT_DAGS:
        api.unpause(dag_id)
    runs = [api.wait_for_runs(dag_id, 1)[0] for dag_id in PAYMENT_DAGS]
    tasks = [api.task(run, gate) for run in runs]
    endings = sorted((task["queue"], task["state"]) for task in tasks)
    yield Outcome("Each gate fails, two on each worker's queue", endings, [(f"worker-{n}", "failed") for n in "1122"])
    messages = stage.messages("#payments")
    listed = [[dag_id for dag_id in PAYMENT_DAGS if dag_id in message.plain()] for message in messages]
    yield Outcome("Slack gets one message, which lists all four", listed, [list(PAYMENT_DAGS)])
    yield Outcome("It pinged when it was posted", [message.as_posted().pings() for message in messages], [{"!here"}])
    yield from messages

    deliver([22, 23])
    for run in runs[:2]:
        api.clear(run)
    states = [api.wait_for_run(run)["state"] for run in runs[:2]]
    threads = [reply.thread_ts for reply in stage.messages("#payments")[len(messages) :]]
    expected = ["success", "success"], [message.ts for message in messages]
    yield Outcome(
        "The files arrive, a gate on each worker passes, and there is one all-clear", (states, threads), expected
    )


def silver_week(stage: Stage) -> Story:
    """Japan is closed from 19 to 23 September 2026"""
    api = stage.api
    api.unpause("japan_working_days")
    api.unpause("skip_closed_days")

    days = [api.xcom(run, "send_orders") for run in api.wait_for_runs("japan_working_days", 2)]
    yield Outcome("The scheduler runs the 18th and the 24th, and nothing between", days, ["2026-09-18", "2026-09-24"])
    states = [api.task_states(run) for run in api.wait_for_runs("skip_closed_days", 2)]
    expected = [dict.fromkeys(("banks_open", "send_transfers"), state) for state in ("skipped", "success")]
    yield Outcome("A daily DAG's WorkingDaySensor skips on the 23rd and passes on the 24th", states, expected)


def recovery(stage: Stage) -> Story:
    """Two outages, one over a weekend, and their recovery"""
    api = stage.api
    friday, saturday, sunday, monday, tuesday = (f"{MONDAY + n * DAY:%F}" for n in range(-3, 2))
    all_hours = {(day, hour) for day in (friday, saturday, sunday, monday, tuesday) for hour in range(24)}
    lost = {(saturday, 22), (saturday, 23), *((sunday, hour) for hour in range(6)), (tuesday, 13), (tuesday, 14)}

    def deliver(hours: Iterable[tuple[str, int]]) -> None:
        for day, hour in hours:
            stage.put_settled("my-orders", f"dt={day}/hour={hour:02}/part-00000.parquet")

    stage.s3.create_bucket("my-orders")
    deliver(all_hours - lost)
    api.unpause("orders_etl")
    loaded = _loaded(stage, api.wait_for_runs("orders_etl", 3))
    yield Outcome("Monday's and Wednesday's gates fail; Tuesday's run loads Monday", loaded, [None, [monday], None])
    alerts = stage.messages("#orders")
    gaps = [["86 of 96" in alert.plain(), "13:00-15:00" in alert.plain()] for alert in alerts]
    yield Outcome("Both outages are met within an hour, so they share one message", gaps, [[True, True]])
    yield from alerts

    deliver(lost)
    api.unpause("orders_etl_recovery")
    checks = [run["state"] for run in api.wait_for_runs("orders_etl_recovery", 2)]
    yield Outcome("The files arrive, and the recovery DAG runs twice", checks, ["success", "success"])
    runs = [run for run in api.wait_for_runs("orders_etl", 3) if run["run_type"] != "scheduled"]
    recovered = sorted(zip([run["dag_run_id"] for run in runs], _loaded(stage, runs), strict=True))
    expected = [(f"recovery__{day}", [day]) for day in (friday, saturday, sunday, tuesday)]
    yield Outcome("Friday, Saturday, Sunday and Tuesday get one run each, which loads that day", recovered, expected)
    yield Outcome("Those runs have no logical date", {run["logical_date"] for run in runs}, {None})
    replies = stage.messages("#orders")[len(alerts) :]
    threads = sorted(reply.thread_ts or "no thread" for reply in replies)
    yield Outcome("The alert's thread gets one all-clear", threads, [alert.ts for alert in alerts])
    yield from replies


def both_pages(stage: Stage) -> Story:
    """Airflow serves a DAG's calendar tab and the Feeds page"""
    tab, feeds = stage.api.page("dags/japan_working_days?day=2026-09-22"), stage.api.page("feeds")
    yield Outcome("The tab says that 22 September 2026 has no run", "2026-09-22 does not run" in tab, True)
    yield Outcome("The Feeds page is there", "<h1>Feeds</h1>" in feeds, True)
    yield Outcome("Both carry their styles", ["color-scheme" in page for page in (tab, feeds)], [True, True])


def _loaded(stage: Stage, runs: list[Run]) -> list[list[str] | None]:
    """The days that each run loaded, or None where it failed."""
    return [stage.api.xcom(run, "load") if run["state"] == "success" else None for run in runs]


_HAS_PAGES = not version("apache-airflow-core").startswith("3.0.")

SCENARIOS: tuple[Callable[[Stage], Story], ...] = (
    late_export,
    late_writer,
    real_outage,
    shared_outage,
    silver_week,
    vendor_file,
    three_regions,
    hourly_dag,
    manifest,
    warehouse_table,
    recovery,
    monitor,
    *([both_pages] if _HAS_PAGES else []),
)
