"""Whole runs of the monitor: real DAG files in a process of their own, feeds on a disk, and the Slack stand-in."""

import json
import sqlite3
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import time_machine
from airflow.sdk import DAG
from airflow.sdk.execution_time import comms

from airflow_business_calendar import (
    Feed,
    PartitionCompletenessSensor,
    get_calendar,
    monitor_dag,
    recovery_dag,
    version_compat,
)
from airflow_business_calendar.airflow_internals.dag_files import import_file
from airflow_business_calendar.feeds import spec_of
from airflow_business_calendar.hooks.store import StoreHook
from airflow_business_calendar.monitor.watch import read_memory
from airflow_business_calendar.notifications.base import observe, running_task
from airflow_business_calendar.stored.codec import FormatError
from tests.monitor.support import Deployment
from tests.notifications.conftest import airflow, server, slack, waits  # noqa: F401
from tests.notifications.support import as_a_gate, bot, pings, titles

# ruff: noqa: F811

ON_CALL = bot(channel="#on-call")
MONDAY, TUESDAY, WEDNESDAY = 9, 10, 11


def at(day, hour, minute=0):
    return datetime(2026, 3, day, hour, minute, tzinfo=UTC)


class Site(Deployment):
    def add_etl(self, name="etl", feed='buffer="30m"', notifier='slack("#data")', calendar="ALL", pattern="%d-%H"):
        """A nightly DAG that has run on Monday and Tuesday, and its hourly feed."""
        code = f"""
        with DAG("{name}", schedule=CalendarTimetable("{calendar}", hour=2, timezone="UTC")):
            feed = Feed("{name}", "file://{self.data}/{name}/%Y%m{pattern}", {feed})
            PartitionCompletenessSensor(task_id="gate", feed=feed, notifier={notifier})
        """
        self.write(name, code)
        for day in (MONDAY, TUESDAY):
            self.add_run(name, at(day, 2))
        (self.data / name).mkdir(exist_ok=True)

    def add_payroll(self, name="payroll", calendar="US", days=(MONDAY, TUESDAY)):
        schedule = f'CalendarTimetable("{calendar}", hour=9, timezone="UTC")'
        self.write(name, f'with DAG("{name}", schedule={schedule}):\n    BaseOperator(task_id="pay")')
        for day in days:
            self.add_run(name, at(day, 9))

    def hours(self, day, but=(), name="etl"):
        self.deliver(*(f"{name}/202603{day:02}-{hour:02}" for hour in range(24) if hour not in but))

    def report(self, day, now):
        feed = Feed("etl", f"file://{self.data}/etl/%Y%m%d-%H", buffer="30m")
        with DAG("etl"), time_machine.travel(now, tick=False):
            return PartitionCompletenessSensor(task_id="gate", feed=feed, day=f"2026-03-{day:02}").check({})

    def look(self, now, **arguments):
        with time_machine.travel(now):  # It ticks, since some versions also hold the clock of time limits.
            return self.monitor(**{"notifier": ON_CALL} | arguments)


@pytest.fixture(scope="module", autouse=True)
def loaded_once(tmp_path_factory):
    """What each run's process would otherwise import anew."""
    import airflow.providers.slack.hooks.slack  # noqa: F401

    (file := tmp_path_factory.mktemp("dags") / "first.py").write_text("from airflow.sdk import DAG")
    import_file(file)
    get_calendar("US").is_working_day(at(MONDAY, 0).date())


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.path", [*sys.path])
    # Python would miss an edit that keeps a file's size and comes within a second.
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    return Site(tmp_path)


def as_the_gate(site, report, run_at):
    site.add_run("etl", run_at, "failed", report)
    ti = SimpleNamespace(dag_id="etl", task_id="gate", run_id=f"scheduled__{run_at.isoformat()}", map_index=-1)
    with time_machine.travel(run_at, tick=False):
        as_a_gate(bot(mention="@here"), {"ti": ti}, report)


def test_a_gap_is_told_when_it_is_due_and_the_gate_that_meets_it_pings_nobody(site, slack):
    site.add_etl()
    site.hours(TUESDAY, but=[5])
    site.look(at(TUESDAY, 6, 15))
    assert slack.messages == []
    site.look(at(TUESDAY, 6, 30))
    assert all(words in slack.messages[0].plain() for words in ("05:00-06:00", "No run has been held back yet."))
    site.hours(WEDNESDAY)
    site.look(at(WEDNESDAY, 1, 45))
    as_the_gate(site, site.report(TUESDAY, at(WEDNESDAY, 2)), at(WEDNESDAY, 2))
    site.look(at(WEDNESDAY, 2, 0))
    assert "23 of 24 hours" in slack.messages[0].plain()
    assert pings(slack) == 1


def test_an_open_incident_is_reminded_of_escalated_and_closed(site, slack):
    site.add_etl(notifier='[slack("#data", remind_every="3h"), slack("#boss", after="2h")]')
    site.hours(TUESDAY, but=[5])
    heard = []
    for hour in (7, 8, 9, 10):
        site.look(at(TUESDAY, hour))
        heard.append([message.channel for message in slack.messages])
    assert heard == [["#data"], ["#data"], ["#data", "#boss"], ["#data", "#boss", "#data"]]
    assert [gap.start for gap in site.memory.watched[0].ledger.gaps] == [at(TUESDAY, 5)]
    site.hours(TUESDAY)
    site.look(at(TUESDAY, 10, 15))
    assert ["Now complete" in title for title in titles(slack)[3:]] == [True, True]
    [feed] = site.memory.watched
    assert (feed.ledger.gaps, feed.dag_ids, feed.next_due_at) == ((), ("etl",), at(TUESDAY, 10, 30))


@pytest.mark.parametrize("days", [5, 20])
def test_a_gap_under_an_hourly_dag_that_has_stopped_is_still_reminded_of(site, slack, days):
    code = f"""
    with DAG("etl", schedule=CalendarTimetable("ALL", cron="40 * * * *", timezone="UTC")):
        feed = Feed("etl", "file://{site.data}/etl/%Y%m%d-%H", buffer="30m")
        PartitionCompletenessSensor(task_id="gate", feed=feed, notifier=slack("#data"))
    """
    site.write("etl", code)
    for hour in range(54):
        site.add_run("etl", at(TUESDAY, 5, 40) - timedelta(hours=hour))
    for day in range(MONDAY, TUESDAY + 6):
        site.hours(day, but=[5] if day == TUESDAY else [])
    site.look(at(TUESDAY, 6, 35))
    assert pings(slack) == 1
    site.look(at(TUESDAY + days, 6, 35))
    assert "Reminder: Missing data" in titles(slack)[-1]
    # The monitor has been away all that time, and says nothing of what is older than its days.
    assert sum("A planned run was not made" in title for title in titles(slack)) == (days < 14)
    assert len(slack.messages) == 2 + (days < 14)
    site.hours(TUESDAY)
    site.look(at(TUESDAY + days, 6, 50))
    assert "Now complete" in titles(slack)[-1]


def test_it_lists_only_what_has_come_due_and_the_open_gaps(site, monkeypatch, tmp_path):
    listed, files = tmp_path / "listed", StoreHook.files

    def noting(self, root, prefixes, limit=None):
        with listed.open("a") as file:
            file.writelines(f"{prefix[-5:]}\n" for prefix in prefixes if limit is None)
        return files(self, root, prefixes, limit)

    monkeypatch.setattr(StoreHook, "files", noting)
    site.add_etl()
    site.hours(TUESDAY, but=[2])
    site.look(at(TUESDAY, 6))
    listed.write_text("")
    site.look(at(TUESDAY, 6, 15))
    assert listed.read_text().split() == ["10-02"]
    listed.write_text("")
    site.look(at(TUESDAY, 6, 30))
    assert listed.read_text().split() == ["10-05", "10-02"]


def test_a_feed_that_states_no_due_time_waits_for_its_gate(site, slack):
    site.add_etl(feed="")
    site.look(at(TUESDAY, 23))
    site.add_run("etl", at(WEDNESDAY, 2), state=None)  # The task before it is still making the data.
    site.look(at(WEDNESDAY, 4))
    assert slack.messages == []
    site.add_run("etl", at(WEDNESDAY, 2), state="upstream_failed")
    site.look(at(WEDNESDAY, 4, 15))
    assert "0 of 24 hours" in slack.messages[0].plain()
    assert pings(slack) == 1


@pytest.mark.parametrize(
    ("options", "is_stated"),
    [({}, False), ({"buffer": timedelta(hours=1)}, True), ({"arrival_delay": timedelta(0)}, True)],
)
def test_either_form_of_a_gate_may_state_a_due_time(options, is_stated):
    gate = PartitionCompletenessSensor(task_id="gate", key_pattern="s3://logs/%Y%m%d%H", **options)
    feeds = [gate.feed, gate.feed.replace(min_bytes=2), Feed("logs", "s3://logs/%Y%m%d%H", **options)]
    assert [spec_of(feed).states_due_time for feed in feeds] == [is_stated] * 3


def test_gaps_within_allow_missing_are_counted_for_the_runs_window(site, slack):
    site.add_etl(feed='buffer="30m", allow_missing=1')
    site.hours(TUESDAY, but=[3, 7])
    site.look(at(TUESDAY, 5))
    assert slack.messages == []
    site.look(at(TUESDAY, 9))
    assert "6 of 8 hours" in slack.messages[0].plain()


def test_it_is_quiet_about_closed_days_history_and_dags_that_never_ran(site, slack):
    site.add_etl("weekdays", feed='buffer="30m", expected_on="US", timezone="UTC"', calendar="US")
    site.runs["weekdays"] = {}
    site.add_run("weekdays", at(6, 2))
    site.hours(6, name="weekdays")
    site.hours(7, but=range(5, 24), name="weekdays")  # Friday ends at midnight in New York.
    site.add_etl("new")
    site.add_payroll("new_payroll", days=[])
    site.add_payroll("long_paused", days=[2])
    del site.runs["new"]
    site.look(at(8, 12))
    site.write("never_imported", "import nothing_of_the_kind")
    site.look(at(8, 12, 15))
    assert slack.messages == []
    assert [feed.dag_ids for feed in site.memory.watched] == [("weekdays",)]


def test_under_dags_test_which_has_no_bundle_it_reads_the_dags_folder(site, slack, monkeypatch):
    site.add_etl()
    site.hours(TUESDAY, but=[1])
    monkeypatch.setenv("AIRFLOW__CORE__DAGS_FOLDER", str(site.bundle_instance.path))
    del site.bundle_instance
    site.look(at(TUESDAY, 4))
    assert "01:00-02:00" in slack.messages[0].plain()


def test_an_accepted_gap_is_not_told(site, slack):
    site.add_etl()
    site.hours(MONDAY, but=[5])
    site.hours(TUESDAY)
    report = site.report(MONDAY, at(TUESDAY, 2))
    site.add_run("etl", at(TUESDAY, 2), "failed", report)
    site.add_run("etl", None, "success", report, run_id="manual__2026-03-10T03:00")
    site.look(at(TUESDAY, 4))
    assert slack.messages == []


def test_a_gate_with_no_notifier_is_spoken_for_and_a_killed_one_too(site, slack):
    site.add_etl(notifier=None)
    site.hours(MONDAY)
    site.hours(TUESDAY)
    site.add_run("etl", at(TUESDAY, 2), "failed")
    for minute in (15, 30):
        site.look(at(TUESDAY, 2, minute))
    [message] = slack.messages
    assert (message.channel, message.text[:22]) == ("#on-call", "Not loaded: 2026-03-09")


def test_a_corrected_pattern_closes_the_alert_before_any_gate_has_run(site, slack):
    site.add_etl(pattern="%d_%H")
    site.hours(TUESDAY)
    site.look(at(TUESDAY, 6))
    site.add_etl()
    site.look(at(TUESDAY, 6, 15))
    assert (pings(slack), ["Now complete" in title for title in titles(slack)]) == (1, [True, True])


def test_an_overwritten_file_is_judged_by_its_latest_delivery(site, slack):
    feed = f'Feed("rates", "file://{site.data}/rates.csv", every="day", dated_by="modified", due=Due("07:00"))'
    site.write("fx", f'with DAG("fx"):\n    PartitionCompletenessSensor(task_id="gate", feed={feed})')
    site.add_run("fx", None, "removed", run_id="manual__1")
    site.deliver("rates.csv", at=at(TUESDAY, 6))
    for now in (at(TUESDAY, 6, 30), at(TUESDAY, 7), at(WEDNESDAY, 6, 45)):
        site.look(now)
    assert slack.messages == []
    site.look(at(WEDNESDAY, 7))
    assert [message.text[:32] for message in slack.messages] == ["rates for Wed 2026-03-11 was due"]


def test_a_table_and_a_manifest_are_watched_through_one_mapped_gate(site, slack, monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_SHOP", json.dumps({"conn_type": "sqlite", "host": f"{site.data}/shop.db"}))
    database = sqlite3.connect(site.data / "shop.db", isolation_level=None)
    database.execute("CREATE TABLE orders (created_at TIMESTAMP)")
    site.deliver("20260309/list.txt")  # It lists a file named "data".
    code = f"""
    daily = dict(every="day", buffer="2h")
    orders = Feed("orders", Table("orders", "created_at"), conn_id="shop", **daily)
    stock = Feed("stock", "file://{site.data}/%Y%m%d/", manifest=Manifest("list.txt"), **daily)
    with DAG("shop", schedule="0 9 * * *"):
        PartitionCompletenessSensor.partial(task_id="gate", notifier=slack("#data")).expand(feed=[orders, stock])
    """
    site.write("shop", code)
    site.add_run("shop", at(MONDAY, 9))
    site.look(at(TUESDAY, 2))
    told = sorted(message.text.partition(" was due")[0] for message in slack.messages)
    assert told == ["orders for Mon 2026-03-09", "stock for Mon 2026-03-09"]
    assert any("data (absent)" in message.plain() for message in slack.messages)
    database.execute("INSERT INTO orders VALUES ('2026-03-09 12:00:00')")
    database.close()
    site.deliver("20260309/data")
    site.look(at(TUESDAY, 2, 15))
    assert ["Now complete" in title for title in titles(slack)] == [True] * 4


def test_a_week_with_too_few_files_is_told_and_the_limit_of_a_runs_files_is_not_the_monitors(site, slack, monkeypatch):
    monkeypatch.setattr("airflow_business_calendar.feeds.poll.MAX_LISTED_FILES", 1)
    feed = f'Feed("sales", "file://{site.data}/%G-W%V/", every="week", buffer="2h", min_files=2, list_files=True)'
    site.write("sales", f'with DAG("sales"):\n    PartitionCompletenessSensor(task_id="gate", feed={feed})')
    site.add_run("sales", None, "removed", run_id="manual__1")
    site.deliver("2026-W10/a")
    site.look(at(MONDAY, 2))
    [alert] = (message.plain() for message in slack.messages)
    assert ("2026-W10" in alert, "fewer non-empty files" in alert) == (True, True), alert
    site.deliver("2026-W10/b")
    site.look(at(MONDAY, 2, 15))
    assert ["Now complete" in title for title in titles(slack)] == [True] * 2


def test_dags_that_stop_together_share_one_message_and_a_later_stop_has_another(site, slack):
    site.add_payroll()
    site.add_payroll("pensions")
    site.look(at(WEDNESDAY, 9, 15))
    assert slack.messages == []
    for now in (at(WEDNESDAY, 9, 30), at(WEDNESDAY, 9, 45), at(12, 10)):
        site.look(now)
    [message] = slack.messages
    assert all(f"{name}, planned for 2026-03-11 09:00 UTC" in message.plain() for name in ("payroll", "pensions"))
    site.add_run("payroll", at(13, 9))
    for now in (at(13, 10), at(14, 10), at(15, 10)):  # the weekend
        site.look(now)
    assert len(slack.messages) == 1
    site.look(at(16, 10))
    assert "pensions" not in slack.messages[1].plain()


def test_a_notice_that_slack_refuses_is_sent_by_the_next_run(site, slack):
    site.add_payroll()
    slack.fail()
    site.look(at(WEDNESDAY, 9, 30))
    assert slack.messages == []
    site.look(at(WEDNESDAY, 9, 45))
    assert len(slack.messages) == 1


def test_a_calendar_is_told_of_once_in_its_last_30_days(site, slack):
    last_day = get_calendar("CN").last_day
    site.write("china", 'with DAG("china", schedule=CalendarTimetable("CN", hour=9)):\n    BaseOperator(task_id="a")')
    end, counts = datetime(last_day.year, 12, 31, 1, tzinfo=UTC), []
    for days in range(60):
        site.add_run("china", end - timedelta(days))
    for days in (31, 30, 29):
        site.look(end - timedelta(days))
        counts.append(len(slack.messages))
    assert counts == [0, 1, 1]
    assert f"years={{{last_day.year + 1}:" in slack.messages[0].plain()


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("import payroll_rules", "No module named 'payroll_rules'"),
        ("import os; os._exit(1)", "it ended the process"),
        ("from airflow.sdk import Variable\nwhile True: Variable.get('x', default=1)", "within 2 seconds"),
    ],
)
def test_a_file_that_breaks_is_told_of_once_and_hides_no_other_feed(site, slack, monkeypatch, code, cause):
    site.add_payroll("a_payroll")
    site.add_etl()
    site.hours(TUESDAY, but=[5])
    site.look(at(TUESDAY, 6))
    site.write("a_payroll", code)
    if "while" in code:
        monkeypatch.setenv("AIRFLOW__DAG_PROCESSOR__DAG_FILE_PROCESSOR_TIMEOUT", "2")
    for minute in (30, 45):
        site.look(at(TUESDAY, 6, minute))
    said = {message.channel: message.plain() for message in slack.messages}
    assert (len(slack.messages), cause in said["#on-call"], "05:00-06:00" in said["#data"]) == (2, True, True)
    site.add_payroll("a_payroll")
    for minute in (30, 45):
        site.look(at(WEDNESDAY, 9, minute))
    assert any("a_payroll, planned for" in message.plain() for message in slack.messages)


def test_files_that_were_broken_before_its_first_look_are_told_of_once(site, slack):
    for name in ("payroll", "pensions"):
        site.write(name, "import payroll_rules")
    for minute in (0, 15):
        site.look(at(TUESDAY, 6, minute))
    [message] = slack.messages
    assert all(f"{name}.py: ModuleNotFoundError" in message.plain() for name in ("payroll", "pensions"))


def test_a_timedelta_that_stops_is_told_of_and_one_that_drifts_is_not(site, slack, airflow, monkeypatch):
    def send(msg, otherwise=airflow.send):
        if not isinstance(msg, comms.GetPreviousDagRun):
            return otherwise(msg)
        earlier = (run.logical_date for run in site.runs["etl"].values() if run.logical_date < msg.logical_date)
        times = dict.fromkeys(["logical_date", "run_after", "data_interval_end"], time := max(earlier, default=None))
        return SimpleNamespace(dag_run=time and SimpleNamespace(run_type="scheduled", **times))

    monkeypatch.setattr(airflow, "send", send)
    gate = f'PartitionCompletenessSensor(task_id="gate", feed=Feed("etl", "file://{site.data}/etl/%Y%m%d-%H"))'
    site.write("etl", f'with DAG("etl", schedule=timedelta(days=1)):\n    {gate}')
    for day in (8, MONDAY, TUESDAY):
        site.hours(day)
    site.add_run("etl", at(MONDAY, 2))
    site.look(at(TUESDAY, 2, 5))
    site.add_run("etl", at(TUESDAY, 2, 10))
    for now in (at(TUESDAY, 3), at(WEDNESDAY, 2, 30)):
        site.look(now)
    assert slack.messages == []
    for minute in (45, 59):
        site.look(at(WEDNESDAY, 2, minute))
    [message] = slack.messages
    assert "etl, planned for 2026-03-11 02:10 UTC" in message.plain()


def test_a_hanging_store_and_a_failing_notifier_delay_no_other_feed(site, slack, monkeypatch):
    files = StoreHook.files

    def hanging(self, root, prefixes, limit=None):
        time.sleep(60 * ("a_silent" in f"{root}{prefixes}"))
        return files(self, root, prefixes, limit)

    monkeypatch.setattr(StoreHook, "files", hanging)
    monkeypatch.setattr("airflow_business_calendar.monitor.monitored.STORE_SECONDS", 1.5)
    site.add_etl("a_silent")
    site.add_etl("b_unheard", notifier='MissingHoursSlackNotifier(slack_conn_id="no_such", channel="#b")')
    site.add_etl()
    site.look(at(TUESDAY, 6))
    assert ["Missing data" in title and "in etl" in title for title in titles(slack)] == [True]
    site.look(at(TUESDAY, 6, 15))
    assert "no answer within 1.5 seconds" in slack.messages[1].plain()


def test_a_failed_check_of_a_gate_is_tried_again_though_nothing_is_due(site, slack):
    site.add_etl(feed="")
    site.data.rename(site.data.with_name("unmounted"))
    site.add_run("etl", at(TUESDAY, 2), "upstream_failed")
    site.look(at(TUESDAY, 3))
    assert "Could not check" in titles(slack)[0]
    site.data.mkdir()
    site.hours(MONDAY)
    site.look(at(TUESDAY, 3, 15))
    assert "The check works again" in titles(slack)[0]


def test_a_feed_that_needs_a_run_is_named_for_the_page(site):
    site.add_etl(pattern="%d-%H-{{ dag_run.conf.tenant }}")
    site.look(at(TUESDAY, 6))
    [feed] = site.memory.unwatched
    assert (feed.title, feed.dag_id, site.memory.watched) == ("etl", "etl", [])
    assert "'dag_run' is undefined" in feed.problem


def test_a_dag_whose_runs_cannot_be_read_is_named_for_the_page(site):
    site.add_payroll()
    site.get_dr_count = Mock(side_effect=TimeoutError)
    site.look(at(TUESDAY, 6))
    assert [(feed.dag_id, feed.problem[:20]) for feed in site.memory.unwatched] == [("payroll", "The last look failed")]


@pytest.mark.parametrize(("recover", "is_recovered"), [(["etl"], True), (True, True), ((), False), (["other"], False)])
def test_it_recovers_the_dags_that_it_is_given_and_their_gates_know(site, recover, is_recovered):
    site.add_etl()
    site.add_run("etl", at(TUESDAY, 2), "failed", site.report(MONDAY, at(TUESDAY, 2)))
    site.hours(MONDAY)
    run = {"trigger_dag_id": "etl", "trigger_run_id": "recovery__2026-03-09", "conf": {"data_day": "2026-03-09"}}
    assert site.look(at(TUESDAY, 2, 15), recover=recover, days=7) == [run] * is_recovered
    for now, days in {at(TUESDAY, 3): 7 if is_recovered else None, at(WEDNESDAY, 3): None}.items():
        with DAG("etl"), time_machine.travel(now):
            assert PartitionCompletenessSensor(task_id="gate", key_pattern="s3://a/%Y%m%d%H").recovery_days == days


def held_back_before_any_monitor_run(site):
    site.add_etl()
    site.hours(MONDAY, but=[5])
    as_the_gate(site, site.report(MONDAY, at(TUESDAY, 2)), at(TUESDAY, 2))


@pytest.mark.parametrize("recover", [True, ["etl"]])
def test_the_all_clear_of_its_first_run_advises_no_clear_of_what_that_run_recovers(site, slack, recover):
    held_back_before_any_monitor_run(site)
    site.hours(MONDAY)
    site.hours(TUESDAY)
    [run] = site.look(at(TUESDAY, 2, 15), recover=recover)
    assert run["trigger_run_id"] == "recovery__2026-03-09"
    advice = "held back for 2026-03-09. Recovery will load it, but not while its DAG is paused. Do not clear the task."
    assert [advice in message.plain() for message in slack.messages] == [True, True]


def test_an_alerts_advice_follows_recover_without_a_ping(site, slack):
    held_back_before_any_monitor_run(site)
    site.hours(TUESDAY)
    advice = []
    for now, recover in {at(TUESDAY, 2, 15): [], at(TUESDAY, 2, 30): True, at(WEDNESDAY, 2, 45): []}.items():
        site.add_run("etl", at(WEDNESDAY, 2))
        site.hours(WEDNESDAY)
        site.look(now, recover=recover)
        [run] = (run for run in site.memory.watched[0].ledger.runs if run.task)
        advice.append(("Do not clear" in slack.messages[0].plain(), run.recovered_until))
        if recover:
            assert (len(slack.messages), pings(slack)) == (1, 1)
    assert advice == [(False, None), (True, at(TUESDAY + 14, 0)), (False, None)]


def test_a_gates_all_clear_knows_of_recovery_that_began_after_the_alert(site, slack):
    held_back_before_any_monitor_run(site)
    site.hours(MONDAY)
    site.hours(TUESDAY)
    with DAG("etl"), time_machine.travel(at(WEDNESDAY, 2)):
        feed = Feed("etl", f"file://{site.data}/etl/%Y%m%d-%H", buffer="30m")
        recovery_dag(gate := PartitionCompletenessSensor(task_id="gate", feed=feed))
        context = {"ti": SimpleNamespace(dag_id="etl", task_id="gate", run_id="next", map_index=-1), "task": gate}
        lookups = SimpleNamespace(
            check=lambda window: gate.check({}, window), task_states=lambda tasks: {}, missed_runs=lambda own, known: []
        )
        seen = observe(context, running_task(context), site.report(TUESDAY, at(WEDNESDAY, 2)), None, gate)
        bot(mention="@here").tell(context, seen, lookups)
    assert "held back for 2026-03-09. Recovery will load it" in slack.messages[-1].plain()


def test_a_wrong_id_in_recover_is_told_once(site, slack):
    for minute in (0, 15):
        site.look(at(TUESDAY, 6, minute), recover=["ordres"])
    assert [message.text for message in slack.messages] == ["recover= names no DAG with a gate (ordres)"]


def test_each_run_that_ends_sends_a_heartbeat(site, airflow, monkeypatch):
    monkeypatch.setattr(version_compat, "Stats", stats := Mock(), raising=False)
    site.look(at(TUESDAY, 6))
    assert site.memory.last_run.replace(second=0, microsecond=0) == at(TUESDAY, 6)
    airflow.variables = dict.fromkeys(airflow.variables, '{"version": 99}')
    with pytest.raises(FormatError, match="format version 99"):
        site.look(at(TUESDAY, 6, 15))
    stats.incr.assert_called_once_with("business_calendar.monitor_heartbeat")


def test_the_first_format_of_its_variables_opens(airflow):
    airflow.variables = json.loads(Path(__file__).with_name("variables_v1.json").read_text())
    [stored] = (text for key, text in airflow.variables.items() if "-monitor-" in key)
    memory = read_memory(stored)
    assert [gap.start for gap in memory.feeds["etl / gate"].ledger.gaps] == [at(TUESDAY, 5)]
    assert (memory.stuck, [subject for subject, _ in memory.said]) == ({"old.py": "it ended the process"}, ["payroll"])
    with DAG("etl"), time_machine.travel(at(TUESDAY, 11)):
        assert PartitionCompletenessSensor(task_id="gate", key_pattern="s3://a/%Y%m%d%H").recovery_days == 14


@pytest.mark.parametrize(
    "arguments", [{"recover": "orders"}, {"recover": [1]}, {"days": 0}, {"notifier": print}, {"notifier": None}]
)
def test_a_bad_argument_is_refused_when_the_file_is_parsed(arguments):
    with pytest.raises(ValueError, match=f"{next(iter(arguments))} (is|has) .*Give"):
        monitor_dag(**arguments)


def test_a_path_that_the_worker_lacks_fails_the_run(site):
    with pytest.raises(ValueError, match=r"no DAG file or folder .*finance"):
        site.look(at(TUESDAY, 6), path="finance")
