"""What a feed lacks and which runs are owed, from reports and task states."""

from dataclasses import replace
from datetime import timedelta
from itertools import groupby

import pytest

from airflow_business_calendar.clock import HOUR, Window
from airflow_business_calendar.feeds.ledger import Finding, GateRun, GateState, TaskRef, gate_state, ledgers_of, worst
from tests.alerts.support import FRIDAY, MONDAY, NOW, SATURDAY, SUNDAY, at, check_error, closed_day, report


def found(outcome, run_id="run", dag_id="etl", state=None, **options):
    return Finding.of(outcome, TaskRef(dag_id, "gate", run_id), state, now=NOW, **options)


def ledger_of(*findings):
    [ledger] = ledgers_of(findings)
    return ledger


def days(ledger):
    by_day = groupby(ledger.periods, key=lambda period: period.start.date())
    return {day: worst(map(ledger.state_of, periods)) for day, periods in by_day}


def owed(ledger):
    return [(run.task.dag_id, [day for window in windows for day in window.days]) for run, windows in ledger.owed]


def test_a_dag_stays_owed_when_the_data_has_come_and_another_has_passed():
    ledger = ledger_of(found(report(missing=[3])), found(report(checked_at=NOW), dag_id="other"))
    assert (ledger.gaps, days(ledger), owed(ledger)) == ((), {FRIDAY: "arrived late"}, [("etl", [FRIDAY])])


def test_a_weekend_is_owed_once_and_only_for_the_days_that_no_run_has_let_through():
    ledger = ledger_of(
        found(report(FRIDAY, 3, missing=[50])),
        found(report(SATURDAY, checked_at=NOW), "recovery"),
        found(report(SUNDAY, missing=[2], checked_at=NOW), "rerun"),
    )
    assert owed(ledger) == [("etl", [FRIDAY, SUNDAY])]
    assert days(ledger) == {FRIDAY: "on time", SATURDAY: "on time", SUNDAY: "missing"}


def test_two_tenants_are_two_feeds_and_an_edited_gate_keeps_its_runs():
    both = [found(report(missing=[3], feed_id="eu")), found(report(feed_id="us", checked_at=NOW), "later")]
    assert [(it.feed.id, it.state, len(it.owed)) for it in ledgers_of(both)] == [
        ("eu", "missing", 1),
        ("us", "on time", 0),
    ]
    assert ledger_of(*(replace(it, run=replace(it.run, has_fixed_feed=True)) for it in both)).owed == ()


def test_marking_a_gate_successful_accepts_its_gap_and_continuing_does_not():
    gap = report(missing=[3])
    assert days(ledger_of(found(gap, marked_successful=True))) == {FRIDAY: "accepted"}
    continued = ledger_of(found(gap, state=GateState.PASSED))
    assert (continued.state, continued.owed) == ("missing", ())


def test_a_failed_check_hides_no_gap():
    ledger = ledger_of(found(report(missing=[3])), found(check_error(MONDAY), "mistyped"))
    assert (ledger.state, [run.error for run in ledger.failed_checks]) == ("missing", ["access denied"])
    assert (days(ledger), [window.days for window in ledger.unchecked]) == ({FRIDAY: "missing"}, [(MONDAY,)])


def test_tolerance_counts_in_each_window():
    hours = [Window(at(FRIDAY, hour), at(FRIDAY, hour + 1)) for hour in (3, 4)]
    hourly = [found(report(window=it, missing=[0], allow_missing=1), str(it), "hourly") for it in hours]
    assert ledger_of(*hourly).gaps == ()
    assert len(ledger_of(*hourly, found(report(missing=[3, 4], allow_missing=1))).gaps) == 2


def test_what_a_waiting_gate_last_saw_pending_is_missing_after_its_deadline():
    ledger = ledger_of(found(report(pending=[23])))
    states = [ledger.as_of(now).state for now in (at(SATURDAY, 0), NOW + timedelta(40))]
    assert (states, ledger.owed, len(ledger.waiting)) == (["pending", "missing"], (), 1)


def test_a_day_that_is_closed_afterwards_is_neither_a_gap_nor_owed():
    ledger = ledger_of(found(report(missing=range(24))), Finding.of(closed_day(), now=NOW))
    assert (ledger.gaps, ledger.owed) == ((), ())


def test_a_run_that_was_never_made_is_owed():
    passed = found(report(SATURDAY))
    task, window = TaskRef("etl", "gate", "planned"), Window.of_days(FRIDAY, FRIDAY)
    never_ran = GateRun(task=task, window=window, state=GateState.NEVER_RAN, checked_at=NOW)
    assert owed(ledger_of(passed, Finding(passed.feed, never_ran))) == [("etl", [FRIDAY])]


def test_the_order_of_findings_does_not_matter():
    older, newer = found(report(missing=[1, 2])), found(report(missing=[2], checked_at=NOW + HOUR))
    assert ledger_of(newer).add([older]) == ledger_of(newer).add([newer]) == ledger_of(newer)


@pytest.mark.parametrize(
    ("task_state", "outcome", "state"),
    [
        ("success", report(), "passed"),
        ("failed", report(pending=[23]), "held back"),
        ("skipped", report(missing=[1]), "held back"),
        ("skipped", check_error(), "held back"),
        ("skipped", closed_day(), None),
        ("skipped", None, None),
        ("upstream_failed", None, "never ran"),
        ("deferred", report(missing=[1]), "waiting"),
        (None, None, "waiting"),
    ],
)
def test_task_states(task_state, outcome, state):
    assert gate_state(task_state, outcome) == state
