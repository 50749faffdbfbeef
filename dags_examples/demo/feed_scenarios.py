"""The demo's scenarios for feeds that are not plain hours."""

from __future__ import annotations

import json
import sqlite3
from contextlib import closing
from datetime import UTC, timedelta
from zoneinfo import ZoneInfo

from demo.stage import DAY, MONDAY, RECENT, Stage
from demo.story import Outcome, Story

NEW_YORK = ZoneInfo("America/New_York")


def vendor_file(stage: Stage) -> Story:
    """A vendor's daily file, over a weekend"""
    api, friday = stage.api, MONDAY - 3 * DAY
    stage.s3.create_bucket("my-vendor")
    stage.s3.put("my-vendor", f"out/positions_{friday:%Y%m%d}.csv", last_modified=MONDAY)
    api.unpause("vendor_positions")
    monday, tuesday = api.wait_for_runs("vendor_positions", 2)

    loaded = api.xcom(monday, "load")
    yield Outcome("Monday's run loads Friday's file, and expects none for the weekend", loaded, [f"{friday:%F}"])
    deadline = api.xcom(monday, "wait_for_positions", "completeness")["deadline"]
    due = MONDAY.replace(hour=7, tzinfo=NEW_YORK).astimezone(UTC)
    yield Outcome("That file was not due before Monday at 07:00 in New York", deadline, due.isoformat())
    yield Outcome("Monday's file never arrives, so Tuesday's run fails", tuesday["state"], "failed")
    messages, facts = stage.messages("#positions"), ["positions", f"{MONDAY:%F}", "07:00"]
    named = [[fact for fact in facts if fact in message.plain()] for message in messages]
    yield Outcome("Slack gets one message, with the day and its due time", named, [facts])
    yield from messages


def hourly_dag(stage: Stage) -> Story:
    """An hourly DAG, whose source stops at 14:00"""
    api, since = stage.api, RECENT
    stage.s3.create_bucket("my-clicks")
    for hour in (since + timedelta(hours=n) for n in range(24 + 14)):
        stage.s3.put("my-clicks", f"{hour:%Y/%m/%d/%H}.json.gz", last_modified=hour + timedelta(minutes=70))
    api.unpause("hourly_clicks")
    at_14_20, at_15_20 = api.wait_for_runs("hourly_clicks", 2)

    one_hour = f"{since + DAY:%F}T13:00:00+00:00/{since + DAY:%F}T14:00:00+00:00"
    yield Outcome("The run at 14:20 checks and loads 13:00 to 14:00", api.xcom(at_14_20, "load"), one_hour)
    ending = at_15_20["state"], api.xcom(at_15_20, "wait_for_clicks", "completeness")["missing"]
    expected = "failed", [f"{since + DAY:%F}T14:00:00+00:00"]
    yield Outcome("The run at 15:20 lacks its own hour and fails, though the day before is whole", ending, expected)
    alerts = stage.messages("#clicks")
    yield Outcome("One message in Slack names that hour", ["14:00" in alert.plain() for alert in alerts], [True])
    yield from alerts


def warehouse_table(stage: Stage) -> Story:
    """A warehouse table, whose load skips an hour"""
    api, monday = stage.api, MONDAY.replace(tzinfo=NEW_YORK).astimezone(UTC)
    # All that Tuesday has from 13:00 to 14:00 is a test order.
    rows = [(f"{monday + timedelta(hours=n):%F %H:30:00}", "test" if n == 24 + 13 else "paid") for n in range(48)]
    with closing(sqlite3.connect(stage.warehouse)) as database, database:
        database.execute("CREATE TABLE orders (created_at TIMESTAMP, status TEXT)")
        database.executemany("INSERT INTO orders VALUES (?, ?)", rows)
    api.unpause("warehouse_orders")
    tuesday, wednesday = api.wait_for_runs("warehouse_orders", 2)

    whole = f"24 of 24 hours present for {MONDAY:%F} in warehouse_orders"
    yield Outcome("Tuesday's run finds rows for each of Monday's hours", api.xcom(tuesday, "report_on"), whole)
    ending = wednesday["state"], api.xcom(wednesday, "wait_for_orders", "completeness")["missing"]
    lost = monday + timedelta(hours=24 + 13)
    yield Outcome("Wednesday's run lacks an hour, and fails", ending, ("failed", [lost.isoformat()]))
    alerts = stage.messages("#warehouse")
    yield Outcome("One message in Slack names it", [f"{lost:%H}:00-" in alert.plain() for alert in alerts], [True])
    yield from alerts


def manifest(stage: Stage) -> Story:
    """A delivery with a manifest, of which one file is absent and one cut short"""
    api, names = stage.api, ["east.csv", "north.csv", "west.csv"]
    stage.s3.create_bucket("my-stock")
    listed = json.dumps({"files": [{"name": name, "bytes": 4} for name in names]}).encode()
    first, second = f"{RECENT - DAY:%F}", f"{RECENT:%F}"
    for day in (first, second):
        stage.s3.put("my-stock", f"{day}/manifest.json", listed)
    for key in (*(f"{first}/{name}" for name in [*names, "old.csv"]), f"{second}/east.csv"):
        stage.s3.put("my-stock", key, b"1234")
    stage.s3.put("my-stock", f"{second}/north.csv", b"12")
    api.unpause("stock_manifest")
    whole, partial = api.wait_for_runs("stock_manifest", 2)

    ending = whole["state"], api.xcom(whole, "checked_files")
    expected = "success", [f"s3://my-stock/{first}/{name}" for name in names]
    yield Outcome("The first run loads the three listed files, and not a stray one beside them", ending, expected)
    yield Outcome("The second run is held back", partial["state"], "failed")
    messages, facts = stage.messages("#stock"), ["west.csv (absent)", "north.csv (2 bytes, not 4)"]
    named = [[fact for fact in facts if fact in message.plain()] for message in messages]
    yield Outcome("One message in Slack names both files", named, [facts])
    yield from messages


def three_regions(stage: Stage) -> Story:
    """One of three regions loses two hours for good"""
    api, day, lost = stage.api, f"{RECENT:%F}", {("ap", 13), ("ap", 14)}
    stage.s3.create_bucket("my-logs")
    for region, hour in {(region, hour) for region in ("us", "eu", "ap") for hour in range(24)} - lost:
        stage.put_settled("my-logs", f"region={region}/dt={day}/hour={hour:02}/part-0.gz")
    api.unpause("regional_logs")
    [held_back] = api.wait_for_runs("regional_logs", 1)
    too_early = api.wait_for_run(api.trigger("regional_logs", conf={"data_day": "2026-03-08"}))

    ending = too_early["state"], api.task_states(too_early)["load"]
    yield Outcome("A run for a day before the feed starts passes, and loads nothing", ending, ("success", "skipped"))
    summary = api.xcom(held_back, "wait_for_logs", "completeness")["summary"]
    expected = f"70 of 72 partitions present for {day} in web_logs; missing region=ap: {day} 13:00 to 15:00 UTC"
    yield Outcome("The day's gate fails, and names the region", (held_back["state"], summary), ("failed", expected))
    alerts = stage.messages("#web-logs")
    yield Outcome("So does the one message in Slack", ["region=ap" in alert.plain() for alert in alerts], [True])
    yield from alerts

    run = api.wait_for_run(api.trigger("regional_logs", conf={"data_day": day, "accept_missing": True}))
    yield Outcome("A run that is triggered with accept_missing loads that day", api.xcom(run, "load"), [day])
    report = api.xcom(run, "wait_for_logs", "completeness")
    yield Outcome("Its report keeps the gap", (report["accepted"], len(report["missing"])), (True, 2))
    replies = stage.messages("#web-logs")[len(alerts) :]
    yield Outcome("The alert is closed as accepted", ["accepted" in each.plain().lower() for each in replies], [True])
    yield from replies
