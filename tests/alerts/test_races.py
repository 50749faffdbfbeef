"""Runs that finish together, interleaved in seeded orders on a simulated clock."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from airflow_business_calendar.alerts import records
from tests.alerts.support import FRIDAY, MONDAY, SATURDAY, SUNDAY, DictStore, ListChannel, alerter, check_error, report

WEEKEND_OUTAGE = report(FRIDAY, 3, missing=[23, 30, 31, 50])
SEEDS = range(15)


class Simulation:
    """Lets one thread run at a time: the one whose own clock is furthest behind."""

    def __init__(self, seed, monkeypatch):
        self.random = random.Random(seed)
        self.store, self.channel = DictStore(), ListChannel()
        self._clocks = {}
        self._changed = threading.Condition()
        self._local = threading.local()
        monkeypatch.setattr(records, "sleep", self.sleep)

    def sleep(self, seconds):
        me = self._local.index
        with self._changed:
            self._clocks[me] += seconds
            self._changed.notify_all()
            assert self._changed.wait_for(lambda: min(self._clocks, key=self._clocks.get) == me, timeout=30)

    def run(self, *outcomes, store_seconds=0.3, slack_seconds=3):
        def one(index):
            self._local.index = index
            try:
                self.sleep(0)
                it = alerter(Slow(self.store, self, store_seconds), Slow(self.channel, self, slack_seconds))
                (it.on_check_error if isinstance(outcomes[index], Exception) else it.on_report)(outcomes[index])
            finally:
                with self._changed:
                    del self._clocks[index]
                    self._changed.notify_all()

        self._clocks = {index: self.random.uniform(0, store_seconds) for index in range(len(outcomes))}
        with ThreadPoolExecutor(len(outcomes)) as pool:
            list(pool.map(one, range(len(outcomes))))


class Slow:
    def __init__(self, target, simulation, longest):
        self._target, self._simulation, self._longest = target, simulation, longest

    def __getattr__(self, name):
        self._simulation.sleep(self._simulation.random.uniform(0, self._longest))
        return getattr(self._target, name)


@pytest.fixture(params=SEEDS)
def simulation(request, monkeypatch):
    return Simulation(request.param, monkeypatch)


def test_three_recovery_runs_clear_a_mondays_incident_with_one_all_clear(simulation):
    simulation.run(WEEKEND_OUTAGE)
    simulation.run(report(FRIDAY), report(SATURDAY), report(SUNDAY))
    alert, all_clear = simulation.channel
    assert alert.text == all_clear.text == "Now complete for 2026-03-06 to 2026-03-08: 72 of 72 hours (etl / gate)"
    assert all_clear.thread_ts == alert.ts
    assert simulation.store == {}


def test_a_store_too_slow_for_turns_may_double_the_all_clear_but_never_loses_it(simulation):
    simulation.run(WEEKEND_OUTAGE)
    simulation.run(report(FRIDAY), report(SATURDAY), report(SUNDAY), store_seconds=60)
    _, *replies = simulation.channel
    assert replies
    assert all("72 of 72" in reply.text for reply in replies)


def test_one_callback_in_two_processes_posts_once(simulation):
    for count, outcome in enumerate([check_error(), WEEKEND_OUTAGE, report(FRIDAY, 3)], start=1):
        simulation.run(outcome, outcome)
        assert len(simulation.channel) == count
    assert simulation.store == {}


def test_runs_of_a_catchup_keep_each_others_incidents(simulation):
    days = (FRIDAY, SATURDAY, SUNDAY, MONDAY)
    simulation.run(*(report(day, missing=[1]) for day in days))
    simulation.run(*(report(day) for day in days))
    assert sorted(message.thread_ts or "" for message in simulation.channel) == ["", "", "", "", "0", "1", "2", "3"]
    assert simulation.store == {}
