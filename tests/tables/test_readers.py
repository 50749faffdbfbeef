"""Alerts, recovery, the command line and the pages, for a table."""

from types import SimpleNamespace

import pytest
import time_machine

from airflow_business_calendar import Feed, MissingHoursError, PartitionCompletenessSensor, Table
from airflow_business_calendar.tools.pages import DagInfo, health_of_feeds
from tests.cli.conftest import cli, dag_file  # noqa: F401
from tests.monitor.test_recovery import FRIDAY, NOW, Platform
from tests.notifications.conftest import airflow, server, slack, waits  # noqa: F401
from tests.notifications.support import bot
from tests.ui.reports import task

ORDERS = Feed("orders", Table("orders", "at_time"), conn_id="warehouse", min_rows=2)
DAG_FILE = """
    orders = Feed("orders", Table("orders", "at_time"), conn_id="{{ 'ware' ~ 'house' }}", min_rows=2)
    with DAG("etl", schedule=CalendarTimetable("ALL", hour=2), start_date=datetime(2026, 1, 1, tzinfo=UTC)):
        PartitionCompletenessSensor(task_id="gate", feed=orders, deferrable=True) >> BaseOperator(task_id="load")
"""


def rows(*hours):
    return [f"{FRIDAY} {hour:02}:30:00" for hour in hours]


@pytest.fixture
def gap(in_sqlite):
    """On Friday, 13:00 has no rows and 14:00 has one."""
    in_sqlite.create(times=rows(*range(13), *range(15, 24)) * 2 + rows(14))
    with time_machine.travel(NOW, tick=False):
        yield in_sqlite


def test_the_alert_speaks_of_rows_and_turns_green(gap, slack, airflow):  # noqa: F811
    gate = PartitionCompletenessSensor(task_id="gate", feed=ORDERS, day=FRIDAY, notifier=bot())
    ti = SimpleNamespace(dag_id="etl", task_id="gate", run_id="run_1", map_index=-1, xcom_push=lambda *_, **__: None)
    with pytest.raises(MissingHoursError):
        gate.execute({"ti": ti})
    alert = slack.messages[0].plain()
    assert ("13:00-14:00" in alert, "orders has fewer rows than min_rows" in alert) == (True, True)
    assert "file" not in alert.lower()
    gap.insert(rows(13, 13, 14))
    assert gate.execute({"ti": ti})["complete"]
    assert (slack.messages[1].thread_ts, airflow.open_incidents) == (slack.messages[0].ts, [])


def test_recovery_loads_the_day_once_its_rows_are_there(gap, tmp_path):
    platform = Platform(tmp_path)
    platform.feed = ORDERS
    platform.run("scheduled__2026-03-07", FRIDAY)
    assert platform.plan() == []
    gap.insert(rows(13, 13, 14))
    assert platform.plan() == ["recovery__2026-03-06"]


def test_status_check_and_observe(gap, cli, dag_file):  # noqa: F811
    path = dag_file(DAG_FILE)
    [feed] = cli(f"status {path} --day {FRIDAY} --json").json["feeds"]
    assert (feed["source"], feed["state"]) == ("orders", "missing")
    assert feed["report"]["missing"] == ["2026-03-06T13:00:00+00:00", "2026-03-06T14:00:00+00:00"]
    assert cli(f"check {path}").status == 0
    assert "is a table" in cli(f"observe {path}").refusal


def test_status_does_not_call_the_newest_hour_late_for_being_seen_once(gap, cli, dag_file):  # noqa: F811
    gap.insert([*rows(13, 13, 14), *["2026-03-07 00:30:00", "2026-03-07 01:30:00"] * 2])
    assert cli(f"status {dag_file(DAG_FILE)} --now 2026-03-07T02:30Z", fits=False).status == 0


def test_the_pages_speak_of_rows(gap):
    (feed,), _ = health_of_feeds([task("load", "failed", ORDERS.check(day=FRIDAY))], {"load": DagInfo()}, NOW)
    assert (feed.status, feed.gap_size) == ("missing", "2 hours")
    assert [reason for _, reason in feed.absent("UTC")] == ["too few rows", "no rows"]  # the newest first
