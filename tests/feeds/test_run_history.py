"""Which earlier runs a scheduled gate finds to be owed."""

from datetime import timedelta

import pytest

from airflow_business_calendar.clock import DAY, Window
from airflow_business_calendar.feeds.ledger import Finding, TaskRef
from airflow_business_calendar.feeds.run_history import Slot, missed_runs
from tests.alerts.support import FRIDAY, NOW, at, report

MIDNIGHT = at(FRIDAY, 0)


class Runs:
    """A DAG that runs every so many days. ``states`` has a letter for each planned run, the latest last."""

    dag_id, task_id, unplanned = "etl", "gate", ()

    def __init__(self, states, days=1, recovered=()):
        names = {"s": "success", "f": "failed", "u": "upstream_failed", "b": "skipped", "r": "running"}
        self.days, self.questions = days, 0
        self.slots = [Slot(*[MIDNIGHT - n * days * DAY] * 3) for n in range(len(states))]
        self.states = {slot: names[it] for slot, it in zip(self.slots, states[::-1], strict=True) if it != "-"}
        self.recovered = {f"recovery__{day}": report(day) for day in recovered}

    def slots_until(self, instant):
        return iter(self.slots)

    def scheduled_before(self, logical_date):
        dates = [*(slot.logical_date for slot in self.states), *self.unplanned]
        return iter(sorted((each for each in dates if each < logical_date), reverse=True))

    def planned_window(self, slot):
        return Window(slot.run_at - self.days * DAY, slot.run_at)

    def states_at(self, dates):
        self.questions += 1
        return {f"scheduled__{it.run_at}": state for it, state in self.states.items() if it.logical_date in dates}

    def other_states(self):
        return dict.fromkeys(self.recovered, "success")

    def outcome(self, run_id):
        return self.recovered.get(run_id)

    def missed(self, known=(), unheard=()):
        task = TaskRef("etl", "gate", f"scheduled__{MIDNIGHT}")
        own = Finding.of(report(window=self.planned_window(self.slots[0])), task, now=NOW)
        silent = [f"scheduled__{self.slots[n].run_at}" for n in unheard]
        found = missed_runs(self, own, MIDNIGHT, known, lambda run: run.run_id in silent)
        return sorted(((MIDNIGHT - it.run.window.end).days, it.run.state) for it in found)


def test_a_healthy_run_asks_one_question():
    runs = Runs("ssssr")
    assert (runs.missed(), runs.questions) == ([], 1)


def test_a_run_whose_alerts_were_neither_sent_nor_stored_hides_no_missed_run_before_it():
    runs = Runs("s-ssr")
    assert [runs.missed(unheard=back) for back in ([1], [1, 2])] == [[], [(3, "never ran")]]


def test_a_pause_a_failed_upstream_task_and_a_killed_gate_are_owed_and_a_branch_is_not():
    assert Runs("s--ubfr").missed() == [(1, "held back"), (3, "never ran"), (4, "never ran"), (5, "never ran")]


def test_nothing_before_the_first_scheduled_run_is_owed():
    assert Runs("----r").missed() == []


def test_a_run_that_has_told_its_own_failure_ends_the_search():
    assert Runs("s-fr").missed([TaskRef("etl", "gate", f"scheduled__{MIDNIGHT - DAY}")]) == []


def test_a_monthly_run_whose_days_were_all_recovered_is_not_owed():
    days = [FRIDAY - timedelta(number) for number in range(31, 61)]
    assert (Runs("sfr", 30).missed(), Runs("sfr", 30, days).missed()) == ([(30, "held back")], [])


@pytest.mark.parametrize(("days_ago", "is_missed"), [([], True), ([8], False), ([8, 9], True)])
def test_a_run_that_was_made_before_an_edit_moved_it_is_not_missed(days_ago, is_missed):
    weekly = Runs("s-r", days=7)
    weekly.unplanned = [MIDNIGHT - n * DAY for n in days_ago]
    assert bool(weekly.missed()) == is_missed


def test_a_run_on_a_day_that_was_closed_afterwards_hides_no_missed_run():
    daily = Runs("s-r", days=2)
    daily.unplanned = [MIDNIGHT - 3 * DAY]
    assert daily.missed()
