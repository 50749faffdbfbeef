"""Manifests, undated files and weeks, in each way to wait."""

import json
from datetime import datetime
from functools import partial

import pytest

from airflow_business_calendar import (
    Due,
    Feed,
    Manifest,
    PartitionCheckError,
    PartitionCheckOperator,
    PartitionCompletenessSensor,
)
from tests.contexts import context_of
from tests.sensors.driver import run
from tests.sensors.gate import BUCKET, night

pytestmark = pytest.mark.slow

STOCK = Feed("stock", f"s3://{BUCKET}/%Y-%m-%d/", every="day", buffer="3h", manifest=Manifest("list.json", "files"))
RATES = Feed(
    "rates", f"s3://{BUCKET}/rates.csv", every="day", dated_by="modified", expected_on="NONE", due=Due("02:30")
)
LIST = json.dumps({"files": [{"key": "a.csv", "size": 1}, {"key": "b.csv", "size": 2}]}).encode()


def put(gate, time, key, body=b"x"):
    return night(time), partial(gate.s3.put, BUCKET, key, body, datetime.fromisoformat(night(time)))


def wait(gate, mode, feed, events, context=None):
    """The run starts on Monday 2 March at 01:00."""
    options = {"task_id": "gate", "feed": feed, "notifier": gate.notifier, "poke_interval": 300, **mode}
    context = context or context_of("0 1 * * *", night("01:00"))
    result = run(partial(PartitionCompletenessSensor, **options), context, night("01:00"), events)
    return (result.state, f"{result.ended:%H:%M}"), result.xcom["completeness"]


def test_a_gate_passes_as_soon_as_the_last_listed_file_is_whole(gate, mode):
    events = [
        put(gate, "01:02", "2026-03-01/list.json", LIST[:20]),
        put(gate, "01:22", "2026-03-01/list.json", LIST),
        put(gate, "01:32", "2026-03-01/a.csv"),
        put(gate, "01:33", "2026-03-01/b.csv"),
        put(gate, "01:51", "2026-03-01/b.csv", b"xx"),
    ]
    ending, report = wait(gate, mode, STOCK.replace(list_files=True), events)
    assert ending == ("success", "01:52")  # polls are 5 minutes apart from 01:12, when the list was malformed
    assert report["files"] == [f"s3://{BUCKET}/2026-03-01/{name}.csv" for name in "ab"]


def test_a_listed_file_that_never_comes_is_named(gate, mode):
    events = [put(gate, "01:02", "2026-03-01/list.json", LIST), put(gate, "01:03", "2026-03-01/a.csv")]
    ending, report = wait(gate, mode, STOCK, events)
    assert ending == ("failed", "03:00")
    assert "b.csv (absent)" in report["advice"][0]


def test_a_manifest_that_stays_malformed_is_could_not_check(gate, mode):
    ending, record = wait(gate, mode, STOCK, [put(gate, "01:02", "2026-03-01/list.json", LIST[:20])])
    assert ending == ("failed", "03:15")
    assert "list.json cannot be used" in record["error"]


def test_a_run_checks_only_the_latest_delivery_of_an_overwritten_file(gate, mode):
    gate.s3.put(BUCKET, "rates.csv", last_modified=datetime.fromisoformat("2026-02-27T02:00Z"))
    weekly_run = context_of("0 1 * * 1", night("01:00"))
    ending, report = wait(gate, mode, RATES, [put(gate, "02:12", "rates.csv")], weekly_run)
    assert ending == ("success", "02:15")
    assert report["expected"] == ["2026-03-02T00:00:00+00:00"]


def test_mondays_run_waits_for_all_of_last_weeks_files(gate, mode):
    feed = Feed("sales", f"s3://{BUCKET}/%G-W%V/", every="week", buffer="3h", min_files=2, settle="0")
    ending, _ = wait(gate, mode, feed, [put(gate, "01:02", "2026-W09/a"), put(gate, "01:42", "2026-W09/b")])
    assert ending == ("success", "01:45")


def test_a_run_gets_the_files_of_every_poll_and_never_more_than_the_limit(gate, mode, monkeypatch):
    feed = Feed("sales", f"s3://{BUCKET}/%d%b%y_%H.csv", every="12h", buffer="3h", list_files=True)
    events = [put(gate, "01:02", "01Mar26_00.csv"), put(gate, "01:42", "01MAR26_12.csv")]
    ending, report = wait(gate, mode, feed, events)
    assert ending == ("success", "01:45")
    assert report["files"] == [f"s3://{BUCKET}/01Mar26_00.csv", f"s3://{BUCKET}/01MAR26_12.csv"]

    monkeypatch.setattr("airflow_business_calendar.feeds.poll.MAX_LISTED_FILES", 1)
    ending, record = wait(gate, mode, feed, [])
    assert (ending, "list_files has a limit of 1" in record["error"]) == (("failed", "01:00"), True)
    with pytest.raises(PartitionCheckError, match="list_files has a limit of 1"):
        PartitionCheckOperator(task_id="check", feed=feed, day="2026-03-01").execute({})


def test_a_manifests_pattern_is_templated():
    feed = STOCK.replace(manifest=Manifest("{{ params.name }}.json", "files"))
    sensor = PartitionCompletenessSensor(task_id="gate", feed=feed)
    sensor.render_template_fields({"params": {"name": "list"}})
    assert sensor.feed == STOCK
