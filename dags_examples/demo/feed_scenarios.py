"""The demo's scenarios for feeds that are not plain hours."""

from __future__ import annotations

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

from demo.stage import Stage
from demo.story import Outcome, Story


def vendor_file(stage: Stage) -> Story:
    """A vendor's daily file, around Martin Luther King Day"""
    api = stage.api
    stage.s3.create_bucket("my-vendor")
    stage.s3.put("my-vendor", "out/positions_20260116.csv")
    api.unpause("vendor_positions")
    tuesday, wednesday = api.wait_for_runs("vendor_positions", 2)

    loaded = api.xcom(tuesday, "load")
    yield Outcome("Tuesday's run loads Friday's file, and expects none for the long weekend", loaded, ["2026-01-16"])
    deadline = api.xcom(tuesday, "wait_for_positions", "completeness")["deadline"]
    yield Outcome("That file was not due before Tuesday at 07:00 in New York", deadline, "2026-01-20T12:00:00+00:00")
    yield Outcome("Tuesday's file never arrives, so Wednesday's run fails", wednesday["state"], "failed")
    messages, facts = stage.messages("#positions"), ["positions", "2026-01-20", "07:00"]
    named = [[fact for fact in facts if fact in message.plain()] for message in messages]
    yield Outcome("Slack gets one message, with the day and its due time", named, [facts])
    yield from messages


def hourly_dag(stage: Stage) -> Story:
    """An hourly DAG, whose source stops at 14:00"""
    api, since = stage.api, datetime(2026, 3, 9, tzinfo=UTC)
    stage.s3.create_bucket("my-clicks")
    for hour in (since + timedelta(hours=n) for n in range(24 + 14)):
        stage.s3.put("my-clicks", f"{hour:%Y/%m/%d/%H}.json.gz", last_modified=hour + timedelta(minutes=70))
    api.unpause("hourly_clicks")
    at_14_20, at_15_20 = api.wait_for_runs("hourly_clicks", 2)

    one_hour = "2026-03-10T13:00:00+00:00/2026-03-10T14:00:00+00:00"
    yield Outcome("The run at 14:20 checks and loads 13:00 to 14:00", api.xcom(at_14_20, "load"), one_hour)
    ending = at_15_20["state"], api.xcom(at_15_20, "wait_for_clicks", "completeness")["missing"]
    expected = "failed", ["2026-03-10T14:00:00+00:00"]
    yield Outcome("The run at 15:20 lacks its own hour and fails, though all of yesterday is there", ending, expected)
    alerts = stage.messages("#clicks")
    yield Outcome("One message in Slack names that hour", ["14:00" in alert.plain() for alert in alerts], [True])
    yield from alerts


def warehouse_table(stage: Stage) -> Story:
    """A warehouse table, whose load skips an hour"""
    api, monday = stage.api, datetime(2026, 3, 9, 4, tzinfo=UTC)  # midnight in New York
    # All that Tuesday has from 13:00 to 14:00 is a test order.
    rows = [(f"{monday + timedelta(hours=n):%F %H:30:00}", "test" if n == 24 + 13 else "paid") for n in range(48)]
    with closing(sqlite3.connect(stage.warehouse)) as database, database:
        database.execute("CREATE TABLE orders (created_at TIMESTAMP, status TEXT)")
        database.executemany("INSERT INTO orders VALUES (?, ?)", rows)
    api.unpause("warehouse_orders")
    tuesday, wednesday = api.wait_for_runs("warehouse_orders", 2)

    whole = "24 of 24 hours present for 2026-03-09 in warehouse_orders"
    yield Outcome("Tuesday's run finds rows for each of Monday's hours", api.xcom(tuesday, "report_on"), whole)
    ending = wednesday["state"], api.xcom(wednesday, "wait_for_orders", "completeness")["missing"]
    yield Outcome("Wednesday's run lacks an hour, and fails", ending, ("failed", ["2026-03-10T17:00:00+00:00"]))
    alerts = stage.messages("#warehouse")
    yield Outcome("One message in Slack names it", ["17:00-18:00 UTC" in alert.plain() for alert in alerts], [True])
    yield from alerts


def manifest(stage: Stage) -> Story:
    """A delivery with a manifest, of which one file is absent and one cut short"""
    api, names = stage.api, ["east.csv", "north.csv", "west.csv"]
    stage.s3.create_bucket("my-stock")
    listed = json.dumps({"files": [{"name": name, "bytes": 4} for name in names]}).encode()
    for day in ("2026-03-09", "2026-03-10"):
        stage.s3.put("my-stock", f"{day}/manifest.json", listed)
    for key in (*(f"2026-03-09/{name}" for name in [*names, "old.csv"]), "2026-03-10/east.csv"):
        stage.s3.put("my-stock", key, b"1234")
    stage.s3.put("my-stock", "2026-03-10/north.csv", b"12")
    api.unpause("stock_manifest")
    whole, partial = api.wait_for_runs("stock_manifest", 2)

    ending = whole["state"], api.xcom(whole, "checked_files")
    expected = "success", [f"s3://my-stock/2026-03-09/{name}" for name in names]
    yield Outcome("The first run loads the three listed files, and not a stray one beside them", ending, expected)
    yield Outcome("The second run is held back", partial["state"], "failed")
    messages, facts = stage.messages("#stock"), ["west.csv (absent)", "north.csv (2 bytes, not 4)"]
    named = [[fact for fact in facts if fact in message.plain()] for message in messages]
    yield Outcome("One message in Slack names both files", named, [facts])
    yield from messages


def three_regions(stage: Stage) -> Story:
    """One of three regions loses two hours for good"""
    api, lost = stage.api, {("ap", 13), ("ap", 14)}
    stage.s3.create_bucket("my-logs")
    for region, hour in {(region, hour) for region in ("us", "eu", "ap") for hour in range(24)} - lost:
        stage.put_settled("my-logs", f"region={region}/dt=2026-03-09/hour={hour:02}/part-0.gz")
    api.unpause("regional_logs")
    too_early, first_day = api.wait_for_runs("regional_logs", 2)

    ending = too_early["state"], api.task_states(too_early)["load"]
    yield Outcome("The run for a day before the feed starts passes, and loads nothing", ending, ("success", "skipped"))
    summary = api.xcom(first_day, "wait_for_logs", "completeness")["summary"]
    expected = (
        "70 of 72 partitions present for 2026-03-09 in web_logs; missing region=ap: 2026-03-09 13:00 to 15:00 UTC"
    )
    yield Outcome("The next gate fails, and names the region", (first_day["state"], summary), ("failed", expected))
    alerts = stage.messages("#web-logs")
    yield Outcome("So does the one message in Slack", ["region=ap" in alert.plain() for alert in alerts], [True])
    yield from alerts

    run = api.wait_for_run(api.trigger("regional_logs", conf={"data_day": "2026-03-09", "accept_missing": True}))
    yield Outcome("A run that is triggered with accept_missing loads that day", api.xcom(run, "load"), ["2026-03-09"])
    report = api.xcom(run, "wait_for_logs", "completeness")
    yield Outcome("Its report keeps the gap", (report["accepted"], len(report["missing"])), (True, 2))
    replies = stage.messages("#web-logs")[len(alerts) :]
    yield Outcome("The alert is closed as accepted", ["accepted" in each.plain().lower() for each in replies], [True])
    yield from replies
