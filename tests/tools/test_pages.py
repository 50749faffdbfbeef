"""What the two pages make of the gates' tasks, of incidents and of the monitor's record."""

import json
import sys
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from airflow_business_calendar import Feed, Window
from airflow_business_calendar.alerts.wording import way_to_load
from airflow_business_calendar.feeds import Reason
from airflow_business_calendar.feeds.ledger import FeedRef, Finding, GateRun, GateState, Ledger, TaskRef, ledgers_of
from airflow_business_calendar.monitor.watch import MEMORY, read_memory
from airflow_business_calendar.tools.pages import DagInfo, health_of_feeds, latest_runs
from tests.ui.reports import HOUR, NOW, day_window, failed_check, hourly_report, task

TESTS = Path(__file__).parents[1]
YESTERDAY = date(2099, 11, 4)
DAGS = {"load": DagInfo(), "other": DagInfo(), "paused": DagInfo(is_paused=True)}
GAP = task("load", "failed", hourly_report("logs", 1, missing=[5]))
FILLED = hourly_report("logs", 1, checked_at=NOW)


def feeds(*tasks, **more):
    found, unreadable = health_of_feeds(tasks, DAGS, NOW, **more)
    assert unreadable == []
    return found


def health(*tasks, **more):
    (feed,) = feeds(*tasks, **more)
    return feed


def owed(feed):
    return [(each.run.task.dag_id, each.run.state) for each in feed.ledger.owed]


def states(feed, count=3):
    return [state for _, state, _ in feed.days(YESTERDAY, count)]


def test_a_reports_text_is_not_kept_in_memory():
    gate = task("load", "success", hourly_report("read once", 1))
    before = sys.getrefcount(gate), sys.getrefcount(gate.report)
    health(gate)
    after = sys.getrefcount(gate), sys.getrefcount(gate.report)
    assert after == before


def test_a_gap_stays_open_until_a_later_report_of_its_day_closes_it():
    assert health(GAP, task("load", "success", hourly_report("logs", 2, checked_at=NOW))).status == "missing"
    feed = health(GAP, task("load", "success", FILLED))
    assert (feed.needs_attention, owed(feed), states(feed, 1)) == (False, [], ["arrived late"])


def test_when_one_of_two_failed_dags_is_cleared_the_other_is_owed():
    feed = health(GAP._replace(dag_id="other"), task("load", "success", FILLED))
    assert (feed.status, feed.needs_attention, owed(feed)) == ("held back", True, [("other", "held back")])
    assert feed.run_for(day_window(1)).task.dag_id == "other"


def test_a_gap_that_one_dag_accepts_is_not_recovered_for_another_until_the_data_is_in():
    found = Finding.of(GAP.outcome(), GAP.ref, now=NOW)
    incident = Ledger(found.feed).add([replace(found, run=replace(found.run, recovered_until=NOW + HOUR))])
    feed = health(GAP, GAP._replace(dag_id="other", state="success", has_returned=False), incidents=[incident])
    assert way_to_load(*feed.ledger.owed, feed.ledger, NOW) == (
        "Its gap was accepted only for another run. "
        "When the data is in, recovery will load it, but not while its DAG is paused. Do not clear the task. "
        'To load it with its gap, trigger a run for it with "data_day" and "accept_missing".'
    )


def test_one_tenants_success_does_not_hide_anothers_gap():
    eu = task("load", "failed", hourly_report("sales", 1, missing=[5], source="s3://eu/%H", feed_id="eu"))
    us = task("load", "success", hourly_report("sales", 1, checked_at=NOW, source="s3://us/%H", feed_id="us"))
    tasks = [eu._replace(has_conf=True), us._replace(has_conf=True)]
    found = feeds(*tasks)
    assert [(it.ledger.feed.source, it.status) for it in found] == [
        ("s3://eu/%H", "missing"),
        ("s3://us/%H", "on time"),
    ]
    assert [run.state for run, _ in latest_runs(found, tasks)] == ["held back", "passed"]


def test_a_lenient_gate_does_not_clear_a_strict_ones_gap():
    lenient = hourly_report("logs", 1, missing=[5], allow_missing=1, feed_id="lenient", checked_at=NOW)
    strict, other = feeds(GAP, task("other", "success", lenient))
    assert (strict.status, owed(strict), states(other, 1)) == ("missing", [("load", "held back")], ["accepted"])


def test_one_instance_of_a_mapped_gate_does_not_hide_anothers_problem():
    sibling = task("load", "success", replace(FILLED, feed_id="other region"), map_index=1)
    for left, status in (
        (GAP, "missing"),
        (task("load", "failed", failed_check("logs", NOW - HOUR)), "could not check"),
    ):
        assert [feed.status for feed in feeds(left._replace(map_index=0), sibling)] == [status, "on time"]


def test_a_report_of_the_first_release_is_answered_by_one_with_a_feed_id():
    old = task("load", "failed", hourly_report("logs", 1, missing=[5], feed_id=None))
    assert health(old, task("other", "success", FILLED)).ledger.gaps == ()


def test_the_first_releases_frozen_report_is_read():
    feed = health(GAP._replace(report=(TESTS / "feeds" / "report_v1.json").read_text()))
    assert date(2026, 3, 1) in {period.start.date() for period in feed.ledger.periods}


def test_late_accepted_and_long_unchecked_are_each_what_they_are():
    late = task("load", "success", hourly_report("logs", 3, late=[0, 1, 2]))
    accepted = task("load", "success", hourly_report("logs", 2, missing=[5, 6, 7], accepted=True))
    feed = health(late, accepted, task("load", "success", FILLED))
    assert (feed.needs_attention, states(feed)) == (False, ["arrived late", "accepted", "on time"])
    assert feed.on_time_share == 66 / 72
    assert health(task("load", "success", hourly_report("logs", 42))).status == "not checked"


def test_marking_a_gate_successful_accepts_its_gap_and_going_on_without_the_data_does_not():
    assert states(health(GAP._replace(state="success")), 1) == ["accepted"]
    feed = health(GAP._replace(state="success", has_returned=True))
    assert (feed.status, owed(feed)) == ("missing", [])


def test_a_failed_check_that_is_marked_successful_is_over():
    assert feeds(task("load", "success", failed_check("logs", NOW), has_returned=False)) == []


def test_a_mistyped_date_does_not_hide_the_real_gap():
    feed = health(GAP, task("load", "failed", failed_check("logs", NOW, reason="no such date"), has_conf=True))
    assert (feed.status, [run.error for run in feed.ledger.failed_checks]) == ("missing", ["no such date"])


@pytest.mark.parametrize(
    ("dag_id", "task_state", "gate_state", "status"),
    [
        ("load", "deferred", "waiting", "pending"),
        ("load", "failed", "held back", "held back"),
        ("load", "skipped", "held back", "held back"),
        ("paused", "scheduled", "held back", "held back"),
    ],
)
def test_a_gate_that_has_stopped_waiting_has_its_real_state(dag_id, task_state, gate_state, status):
    feed = health(task(dag_id, task_state, hourly_report("logs", 1, pending=[23], due_after=13 * HOUR)))
    assert ([run.state for run in feed.ledger.runs], feed.status) == ([gate_state], status)
    assert feed.next_due_at == NOW + HOUR


def test_what_was_pending_is_missing_only_after_the_gates_deadline():
    # Hour 21 was due at 11:00. It may have come since the first poll, and the gate says nothing until 13:00.
    for hours, status in ((13, "pending"), (11, "missing")):
        report = hourly_report("logs", 1, pending=[21, 22, 23], due_after=hours * HOUR)
        assert health(task("load", "deferred", report)).status == status


def test_a_poll_of_the_last_hour_alone_does_not_clear_an_earlier_hours_gap():
    poll = hourly_report("logs", 1, pending=[23], due_after=13 * HOUR, checked_at=NOW)
    feed = health(GAP, task("other", "up_for_reschedule", replace(poll, partitions=poll.partitions[-1:])))
    assert feed.absent("UTC") == [("2099-11-04 05:00 to 06:00 UTC", "no files")]


def test_a_gate_that_left_no_report_is_owed():
    earlier = task("load", "success", hourly_report("logs", 2))
    for task_state, status in (("failed", "held back"), ("upstream_failed", "never ran")):
        feed = health(earlier, GAP._replace(state=task_state, report=None))
        assert (feed.status, feed.checked_at) == (status, earlier.updated_at)


def test_a_gate_that_left_no_report_is_owed_until_recovery_has_loaded_its_own_day():
    killed = task("load", "failed", hourly_report("logs", 50), report=None)
    for days_ago, runs in ((51, [("load", "held back")]), (50, []), (49, [("load", "held back")])):
        loaded = task("load", "success", hourly_report("logs", days_ago, checked_at=NOW), run_id="recovery__a_day")
        assert owed(health(killed, loaded)) == runs


def test_failed_checks_count_from_the_first_and_end_with_one_that_gets_through():
    times = {2: NOW - 30 * HOUR, 1: NOW - 6 * HOUR}
    failures = [task("load", "failed", failed_check("logs", at, day_window(ago))) for ago, at in times.items()]
    assert (health(*failures).status, health(*failures).since) == ("could not check", NOW - 30 * HOUR)
    feed = health(*failures, task("load", "success", FILLED))
    assert (feed.status, states(feed)) == ("held back", [None, "could not check", "on time"])


def test_the_newest_outage_comes_first_and_a_long_one_counts_from_its_start():
    whole = range(24)
    days = {"old": [(900, [1])], "long": [(3, whole), (2, whole), (1, whole)], "both": [(900, [1]), (1, [7])]}
    tasks = [
        task("load", "failed", hourly_report(name, days_ago, missing=hours), task_id=name)
        for name, gaps in days.items()
        for days_ago, hours in gaps
    ]
    found = feeds(task("other", "success", FILLED), *tasks)
    assert [feed.ledger.feed.title for feed in found] == ["both", "long", "old", "logs"]
    assert found[1].since == day_window(3).start + 2 * HOUR


def test_each_stretch_has_its_own_reason_in_the_chosen_zone():
    report = hourly_report("logs", 1, missing=[3, 10, 11])
    partitions = [replace(it, reason=Reason.TOO_SMALL) if it.start.hour == 3 else it for it in report.partitions]
    assert health(task("load", "failed", replace(report, partitions=tuple(partitions)))).absent("Asia/Tokyo") == [
        ("2099-11-04 19:00 to 21:00 Asia/Tokyo", "no files"),
        ("2099-11-04 12:00 to 13:00 Asia/Tokyo", "files too small"),
    ]


def test_gaps_are_told_and_counted_in_the_feeds_own_units_and_days(tmp_path):
    def checked(pattern, first, last, **options):
        feed = Feed("sales", f"file://{tmp_path}/{pattern}", timezone="Asia/Tokyo", settle=timedelta(0), **options)
        window = Window.of_days(first, last, "Asia/Tokyo")
        return health(task("load", "failed", feed.check(start=window.start, end=window.end, now=NOW)))

    for day in range(1, 20):
        for region in ["us"] if day % 2 == 0 else ["us", "ap"]:
            (tmp_path / f"{region}-209910{day:02}.csv").write_text("x")
    first, last = date(2099, 10, 1), date(2099, 10, 19)
    daily = checked("{region}-%Y%m%d.csv", first, last, every="day", require={"region": ["us", "ap"]})
    assert (daily.gap_size, len(daily.absent("UTC"))) == ("9 days", 9)
    assert daily.absent("America/Denver")[0] == ("region=ap: Sun 2099-10-18", "no files")
    assert [state for _, state, _ in daily.days(last, 2)] == ["missing", "on time"]
    monthly = checked("%Y-%m.csv", first, date(2099, 10, 31), every="month")
    assert (monthly.gap_size, monthly.absent("UTC")) == ("1 month", [("2099-10", "no files")])


def test_the_hour_that_a_clock_change_repeats_shows_its_worse_pass():
    report = hourly_report("logs", 11, missing=[0])  # 2099-10-25 00:00 UTC
    window = replace(report.window, timezone="Europe/Berlin")
    hours = health(task("load", "failed", replace(report, window=window))).hours(date(2099, 10, 25))
    assert (hours[2][0], hours[3][0]) == ("missing", "on time")


def incident(*findings):
    return Ledger(FeedRef.of(FILLED)).add(findings)


def test_a_gap_that_alerts_have_seen_filled_is_over_on_the_page_too():
    held_back = Finding.of(GAP.outcome(), GAP.ref, GateState.HELD_BACK, now=NOW)
    held_back = replace(held_back, run=replace(held_back.run, recovered_until=NOW + HOUR))
    feed = health(GAP, incidents=[incident(held_back, Finding.of(FILLED, now=NOW))])
    assert (feed.status, feed.ledger.gaps) == ("held back", ())
    assert feed.ledger.owed[0].run.recovered_until == NOW + HOUR


def test_airflow_has_the_last_word_on_a_task_that_an_incident_knows():
    known = incident(Finding.of(GAP.outcome(), GAP.ref, GateState.HELD_BACK, now=NOW))
    assert not health(task("load", "success", FILLED, run_id=GAP.run_id), incidents=[known]).needs_attention
    assert not health(GAP._replace(state="success", updated_at=NOW), incidents=[known]).needs_attention


def test_a_run_that_never_ran_is_owed_only_to_those_who_may_read_its_dag():
    def never_ran(dag_id):
        ref = TaskRef(dag_id, "wait", "planned")
        run = GateRun(task=ref, window=day_window(2), state=GateState.NEVER_RAN, checked_at=NOW)
        return Finding(FeedRef.of(FILLED), run)

    known = incident(never_ran("load"), never_ran("hidden"))
    feed = health(task("load", "success", FILLED), incidents=[known])
    assert (owed(feed), states(feed)) == ([("load", "never ran")], [None, "never ran", "on time"])
    assert feeds(incidents=[incident(never_ran("hidden"))]) == []


def test_the_monitors_frozen_memory_shows_a_gap_before_any_gate_has_run():
    monitor = read_memory((TESTS / "ui" / "monitor_v1.json").read_text())
    assert read_memory(json.dumps(MEMORY.dump(monitor))) == monitor
    (feed,), _ = health_of_feeds([], {"clicks": DagInfo()}, NOW, watched=monitor.watched)
    assert (feed.status, feed.since, feed.next_due_at) == ("missing", NOW - HOUR, NOW + HOUR)
    assert feeds(watched=monitor.watched) == []
    assert replace(monitor, last_run=NOW).watched == []


@pytest.mark.parametrize("state", ["failed", "success"])
@pytest.mark.parametrize(
    "damage",
    [
        {"version": 99},
        {"window": None},
        {"window": {"start": "2099-11-04T00:00", "end": "2099-11-05T00:00", "timezone": "UTC"}},
        {"window": {"start": "2099-11-04T00:00Z", "end": "2099-11-05T00:00Z", "timezone": "Mars"}},
        {"checked_at": 7},
        {"checked_at": "9999-12-31T23:00Z"},
        {"deadline": "2099-11-05T01:00"},
        {"periods": "cut off"},
        {"allow_missing": "two"},
    ],
)
def test_a_damaged_report_is_set_aside(damage, state):
    texts = [json.dumps(FILLED.to_json() | damage), "null", "[]", "{", '"s3://xcoms/1.json"']
    damaged = [GAP._replace(map_index=index, report=text, state=state) for index, text in enumerate(texts)]
    (feed,), unreadable = health_of_feeds([GAP, *damaged], DAGS, NOW)
    assert (feed.status, len(unreadable)) == ("missing", 5)


HOURS = st.sets(st.integers(0, 23), max_size=2)


@settings(max_examples=60)
@given(st.lists(st.tuples(st.integers(0, 23), st.integers(1, 24), HOURS, HOURS), min_size=1, max_size=5))
def test_skimming_gives_what_reading_every_hour_gives(checks):
    tasks, findings = [], []
    for number, (first, count, missing, late) in enumerate(checks):
        day = hourly_report("logs", 1, missing=missing, late=late, checked_at=NOW - (9 - number) * HOUR)
        hours = day.partitions[first : first + count]
        report = replace(day, partitions=hours, window=Window(hours[0].start, hours[-1].end))
        tasks.append(task("load", "success" if report.complete else "failed", report))
        findings.append(Finding.of(report, tasks[-1].ref, now=NOW))
    feed, (in_full,) = health(*tasks), ledgers_of(findings)
    assert {hour: state for hour, (state, _) in feed.hours(YESTERDAY).items()} == {
        period.start.hour: in_full.state_of(period) for period in in_full.periods
    }
    assert [each.windows for each in feed.ledger.owed] == [each.windows for each in in_full.owed]
