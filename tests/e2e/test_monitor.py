"""What the demo's scenario for the monitor leaves out: reminders, escalation, mapped gates and a DAG factory."""

import time
from datetime import UTC, datetime, timedelta

import pytest

from airflow_business_calendar.monitor.watch import memory_key, read_memory

pytestmark = pytest.mark.e2e

DAG_FILES = ["monitored.py"]


def test_with_no_gate_at_work_the_monitor_alerts_escalates_and_reminds(stage):
    api, yesterday = stage.api, datetime.now(UTC) - timedelta(1)
    stage.s3.create_bucket("monitored")
    for day in (yesterday, yesterday + timedelta(1)):
        stage.s3.put("monitored", f"a/{day:%Y%m%d}.csv")
    api.trigger("monitored")  # It stays paused.
    api.unpause("monitored-monitor")

    first = api.wait_for_run(api.trigger("monitored-monitor"))
    [alert] = stage.messages("#monitored")
    assert alert.text.startswith(f"b for {yesterday:%a %Y-%m-%d} was due")
    assert "Cannot watch tenant, in monitored" in api.log(first, "watch")
    memory = read_memory(api.variables()[memory_key("monitored-monitor")])
    assert sorted(feed.ledger.feed.name for feed in memory.watched) == ["a", "b"]
    assert [feed.title for feed in memory.unwatched] == ["tenant"]

    time.sleep(60)
    assert api.wait_for_run(api.trigger("monitored-monitor"))["state"] == "success"
    _, reminder = stage.messages("#monitored")
    assert (reminder.thread_ts, reminder.pings(), reminder.text[:11]) == (alert.ts, {"!here"}, "Reminder: b")
    assert [message.text[:5] for message in stage.messages("#monitored-late")] == ["b for"]
