"""What the two pages make of the gates' reports."""

import json
from datetime import date, datetime, timedelta

import pytest

from airflow_business_calendar import Feed, PartitionCheckError, Window
from airflow_business_calendar.tools.feed_health import health_of_feeds
from airflow_business_calendar.tools.gate_heat_map import heat_maps
from airflow_business_calendar.tools.gate_history import GateTask, StoredReport, read_history
from tests.ui.server import HOUR, NOW, hourly_report

YESTERDAY = date(2099, 11, 4)


def left_by(report, dag_id="load", state="failed"):
    at = datetime.fromisoformat(report["checked_at"])
    return StoredReport(GateTask(dag_id, "wait", f"run at {at}", -1, state), at, json.dumps(report))


def health(*stored):
    history = read_history(stored, skim=True)
    assert history.unreadable == []
    (feed,) = health_of_feeds(history.outcomes, NOW)
    return feed


def failed_check(checked_at, days_ago=1):
    day = NOW.date() - timedelta(days=days_ago)
    error = PartitionCheckError("s3://exports/%H", Window.of_days(day, day), "denied")
    error.feed, error.feed_id, error.checked_at = "logs", "id-logs", checked_at
    return error.to_json()


GAP = left_by(hourly_report("logs", 1, missing=[5]))


def test_a_gap_stays_open_until_a_later_report_of_its_day_closes_it():
    another_day = left_by(hourly_report("logs", 2, checked_at=NOW), state="success")
    assert health(GAP, another_day).state == "missing"
    feed = health(GAP, left_by(hourly_report("logs", 1, checked_at=NOW), "recovery", "success"))
    assert (feed.state, feed.held_up, dict(feed.recent_days)[YESTERDAY]) == ("complete", [], "complete")


def test_a_lenient_gate_does_not_clear_a_strict_ones_gap():
    lenient = hourly_report("logs", 1, missing=[5], allow_missing=1, feed_id="lenient", checked_at=NOW)
    feed = health(GAP, left_by(lenient, "other", "success"))
    assert (feed.state, [task.dag_id for task in feed.held_up]) == ("missing", ["load"])


def test_a_report_of_the_first_release_is_answered_by_one_with_a_feed_id():
    old = hourly_report(None, 1, missing=[5], feed_id=None)
    new = hourly_report(None, 1, checked_at=NOW)
    assert health(left_by(old), left_by(new, "other", "success")).state == "complete"


def test_an_accepted_gap_needs_no_attention_but_shows_on_its_day():
    feed = health(GAP, left_by(hourly_report("logs", 1, missing=[5], accepted=True, checked_at=NOW), state="success"))
    assert (feed.needs_attention, dict(feed.recent_days)[YESTERDAY]) == (False, "accepted")


def test_data_is_late_once_it_is_overdue_and_a_gate_still_waits():
    def state(task_state, **report):
        return health(left_by(hourly_report("logs", 1, **report), state=task_state)).state

    assert state("deferred", pending=[23], due_after=13 * HOUR) == "waiting"
    assert state("deferred", pending=[23], due_after=11 * HOUR) == "late"
    assert state("up_for_reschedule", missing=[23]) == "late"
    assert state("failed", missing=[23]) == "missing"


def test_a_feed_is_not_late_before_the_gates_deadline():
    # Hour 21 was due at 11:00. It may have come since the first poll, and the gate says nothing until 13:00.
    first_poll = hourly_report("logs", 1, pending=[21, 22, 23], due_after=13 * HOUR)
    feed = health(left_by(first_poll, state="deferred"))
    assert (feed.state, feed.since) == ("waiting", NOW + HOUR)


def test_a_poll_of_the_last_hour_alone_does_not_clear_an_earlier_hours_gap():
    poll = hourly_report("logs", 1, pending=[23], due_after=13 * HOUR, checked_at=NOW)
    poll |= {"expected": poll["pending"], "present": []}
    feed = health(GAP, left_by(poll, "patient", "up_for_reschedule"))
    assert (feed.state, feed.problem) == ("missing", "2099-11-04 05:00 to 06:00 UTC (no files)")


def test_one_instance_of_a_mapped_gate_does_not_hide_anothers_problem():
    def mapped(stored, index):
        return stored._replace(task=stored.task._replace(map_index=index))

    sibling = mapped(left_by(hourly_report("logs", 1, feed_id="other region", checked_at=NOW), state="success"), 1)
    for stored, state in ((GAP, "missing"), (left_by(failed_check(NOW - HOUR)), "could not check")):
        assert health(mapped(stored, 0), sibling).state == state
        outcomes = read_history([mapped(stored, 0), sibling], skim=False).outcomes
        assert [each.by_day[YESTERDAY].state for each in heat_maps(outcomes, NOW.date(), NOW)] == [state, "complete"]


def test_failed_checks_count_from_the_first_and_end_with_one_that_gets_through():
    failures = [left_by(failed_check(NOW - hours * HOUR, days_ago)) for hours, days_ago in ((30, 2), (6, 1))]
    feed = health(*failures)
    assert (feed.state, feed.since, feed.problem) == ("could not check", NOW - 30 * HOUR, "denied")
    feed = health(*failures, left_by(hourly_report("logs", 1, checked_at=NOW), state="success"))
    assert feed.state == "complete"
    assert [state for _, state in feed.recent_days[-3:]] == ["could not check", "complete", None]


def test_a_tasks_outcome_replaces_what_it_found_on_its_first_poll():
    first_poll = left_by(hourly_report("logs", 1, pending=[23]), state="success")
    outcome = first_poll._replace(stored_at=NOW, text=json.dumps(hourly_report("logs", 1, checked_at=NOW)))
    assert len(read_history([outcome, first_poll], skim=True).outcomes) == 1
    assert health(outcome, first_poll).state == "complete"


@pytest.mark.parametrize(
    "damage",
    [
        {"version": 99},
        {"window": None},
        {"window": {"start": "2099-11-04T00:00", "end": "2099-11-05T00:00", "timezone": "UTC"}},
        {"window": {"start": "2099-11-04T00:00Z", "end": "2099-11-05T00:00Z", "timezone": "Mars"}},
        {"expected": ["2099-11-04T05:00"]},
        {"checked_at": 7},
        {"checked_at": "9999-12-31T23:00Z"},
        {"deadline": "2099-11-05T01:00"},
        {"days": []},
        {"allow_missing": "two"},
        {"missing": 1},
    ],
)
def test_a_damaged_report_is_set_aside(damage):
    texts = [json.dumps(json.loads(GAP.text) | damage), "null", "[]", '"s3://xcoms/1.json"']
    stored = [GAP._replace(task=GAP.task._replace(map_index=n), text=text) for n, text in enumerate(texts)]
    history = read_history([GAP, *stored], skim=True)
    assert (len(history.outcomes), len(history.unreadable)) == (1, 4)


def test_the_heat_map_is_in_the_feeds_own_zone_and_units(tmp_path):
    for region in ("us", "ap"):
        (tmp_path / f"{region}-2099-11-03.csv").write_text("x")
    (tmp_path / "us-2099-11-04.csv").write_text("x")
    pattern = f"file://{tmp_path}/{{region}}-%Y-%m-%d.csv"
    feed = Feed("sales", pattern, every="day", timezone="Asia/Tokyo", require={"region": ["us", "ap"]})
    daily = feed.check(start="2099-11-03T00:00+09:00", end="2099-11-05T00:00+09:00", now=NOW).to_json()
    assert health(left_by(daily)).problem == "region=ap: Wed 2099-11-04 (no files)"

    refilled = left_by(hourly_report("logs", 1, checked_at=NOW), state="success")
    outcomes = read_history([left_by(daily), GAP, refilled], skim=False).outcomes
    sales, logs = heat_maps(outcomes, NOW.date(), NOW)
    assert {day.day: cell.state for day, cell in sales.by_day.items()} == {3: "complete", 4: "missing"}
    assert sales.by_hour == {}
    assert (logs.by_hour[YESTERDAY, 5].state, logs.by_day[YESTERDAY].outcome.task) == ("complete", refilled.task)
