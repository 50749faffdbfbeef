"""Tasks that finish together, interleaved in seeded orders on a simulated clock."""

import random
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import timedelta
from types import SimpleNamespace

import pytest

from airflow_business_calendar.alerts import alerter, shared_record
from airflow_business_calendar.clock import Window
from tests.alerts.support import (
    FRIDAY,
    MONDAY,
    NOW,
    SATURDAY,
    SOURCE,
    SUNDAY,
    TASK,
    DictStore,
    ListChannel,
    at,
    check_error,
    notify,
    open_incidents,
    report,
)

WEEKEND_OUTAGE = report(FRIDAY, 3, missing=[23, 30, 31, 50])
RECOVERED = [report(day, checked_at=NOW) for day in (FRIDAY, SATURDAY, SUNDAY)]


def one_hour(day, **states):
    return report(window=Window(at(day, 0), at(day, 1)), checked_at=NOW, **states)


class Killed(BaseException):
    pass


class Simulation:
    """Lets one thread run at a time: the one whose own clock is furthest behind."""

    def __init__(self, seed, monkeypatch):
        self.random = random.Random(seed)
        self.variables, self.channel = DictStore(), ListChannel()
        self.stalls = {}
        """For a task's index and a kind of call, the seconds that the next such call takes to reach the store."""
        self._local = threading.local()
        monkeypatch.setattr(shared_record, "sleep", self.sleep)
        monkeypatch.setattr(shared_record, "monotonic", lambda: self._clocks[self._local.index])
        monkeypatch.setattr(shared_record, "random", self.random)
        monkeypatch.setattr(alerter, "in_background", self._start_delivery)
        monkeypatch.setattr(alerter, "wait", self._await_delivery)

    def run(self, outcomes, *, store_seconds=0.05, channel_seconds=0.5, kill_after=None, is_steady=False):
        """Each outcome comes from a task of its own. Returns how long each took.

        The first task that is about to send is killed after ``kill_after`` more calls.
        """
        self._clocks = {index: self.random.uniform(0, store_seconds) for index in range(len(outcomes))}
        self._turns = [threading.Semaphore(0) for _ in outcomes]
        self.victim, self._calls_left = None, kill_after
        self.was_killed_before_recording, self.is_steady, self._channel_seconds = False, is_steady, channel_seconds

        run_id = f"run_{len(self.channel)}"

        def one(index):
            self._local.index = index
            assert self._turns[index].acquire(timeout=120)
            try:
                variables = Slow(self.variables, self, store_seconds)
                notify(variables, self.channel, outcomes[index], TASK._replace(task_id=f"gate_{index}", run_id=run_id))
            except Killed:
                self.was_killed_before_recording = bool(self.channel)
            finally:
                took = self._clocks.pop(index)
                self._pass_on()
            return took

        self._pass_on()
        with ThreadPoolExecutor(len(outcomes)) as pool:
            return list(pool.map(one, range(len(outcomes))))

    def sleep(self, seconds):
        self._clocks[self._local.index] += seconds
        self._pass_on()
        assert self._turns[self._local.index].acquire(timeout=120)

    def _start_delivery(self, call):
        if self._calls_left is not None and self.victim is None:
            self.victim = self._local.index
        self.before_call()
        answer = Future()
        answer.set_result(call())
        self._local.seconds_left = self.random.uniform(0, self._channel_seconds)
        return answer

    def _await_delivery(self, answers, timeout):
        self.sleep(min(timeout, self._local.seconds_left))
        self._local.seconds_left -= timeout
        return SimpleNamespace(done=self._local.seconds_left <= 0)

    def stall_before(self, name):
        return self.stalls.pop((self._local.index, name), 0)

    def before_call(self):
        if self.victim == self._local.index:
            self._calls_left -= 1
            if self._calls_left < 0:
                raise Killed

    def _pass_on(self):
        if self._clocks:
            self._turns[min(self._clocks, key=self._clocks.get)].release()


class Slow:
    def __init__(self, target, simulation, longest):
        self._target, self._simulation, self._longest = target, simulation, longest

    def __getattr__(self, name):
        if name not in ("get", "set", "delete"):
            return getattr(self._target, name)

        def call(*arguments):
            simulation = self._simulation
            simulation.before_call()
            seconds = self._longest if simulation.is_steady else simulation.random.uniform(0, self._longest)
            simulation.sleep(seconds / 2 + simulation.stall_before(name))
            answer = getattr(self._target, name)(*arguments)
            simulation.sleep(seconds / 2)
            return answer

        return call


@pytest.fixture(params=range(3))
def simulation(request, monkeypatch):
    return Simulation(request.param, monkeypatch)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_thirty_writers_lose_nothing_and_wait_under_ten_seconds_though_the_holder_is_killed(seed, monkeypatch):
    simulation = Simulation(seed, monkeypatch)
    days = [FRIDAY - timedelta(number % 10) for number in range(30)]
    took = simulation.run([one_hour(day, missing=[0]) for day in days], kill_after=seed)

    assert simulation.victim is not None
    assert max(took) < 10
    [incident] = open_incidents(simulation.variables)
    assert set(incident.days) == set(days)
    survivors = {f"gate_{index}" for index in range(30) if index != simulation.victim}
    assert {run.task.task_id for run in incident.runs} >= survivors
    assert simulation.channel[-1].days == incident.days
    # Killed between a delivery and its record, a holder leaves no sign that it has pinged.
    assert 1 <= sum(event.pings for event in simulation.channel) <= 1 + simulation.was_killed_before_recording


@pytest.mark.slow
def test_thirty_writers_open_one_incident_and_resolve_it_once(simulation):
    took = simulation.run([one_hour(FRIDAY, missing=[0])] * 30)
    assert len(open_incidents(simulation.variables)[0].runs) == 30
    took += simulation.run([report(FRIDAY, checked_at=NOW + timedelta(1))] * 30)
    assert [kind for kind in simulation.channel.kinds if kind != "updated"] == ["opened", "resolved"]
    assert max(took) < 10
    assert '"lock": "' not in "".join(simulation.variables.values())


@pytest.mark.parametrize("seed", range(8))
def test_ten_gates_are_done_in_under_ten_seconds_though_each_call_takes_three_tenths(seed, monkeypatch):
    simulation = Simulation(seed, monkeypatch)
    took = simulation.run([one_hour(FRIDAY, missing=[0])] * 10, store_seconds=0.3, is_steady=True)
    assert (len(open_incidents(simulation.variables)[0].runs), simulation.channel.kinds.count("opened")) == (10, 1)
    assert "Held up: 10 tasks" in simulation.channel[-1].status.plain()
    assert max(took) < 9.5


def test_twenty_feeds_that_break_together_have_one_ping_each(simulation):
    took = simulation.run([one_hour(FRIDAY, missing=[0], source=f"s3://feed-{n}/%Y%m%d%H") for n in range(20)])
    assert simulation.channel.kinds == ["opened"] * 20
    assert [incident.pinged_at for incident in open_incidents(simulation.variables)] == [NOW] * 20
    assert max(took) < 10


def test_three_recovery_runs_clear_a_mondays_incident_with_one_all_clear(simulation):
    simulation.run([WEEKEND_OUTAGE])
    simulation.run(RECOVERED)
    assert simulation.channel.kinds.count("resolved") == 1
    assert simulation.channel[-1].news.title == "Now complete for 2026-03-06 to 2026-03-08: 72 of 72 hours"


def test_a_store_too_slow_for_the_lock_still_alerts(simulation):
    simulation.run([WEEKEND_OUTAGE] * 3, store_seconds=4)
    assert 1 <= simulation.channel.kinds.count("opened") <= 2


def assert_one_ping_and_that_its_message_turns_green(simulation):
    simulation.run([report(FRIDAY, missing=[0], checked_at=NOW)])
    simulation.run([report(FRIDAY, checked_at=NOW + timedelta(1))])
    events = [event for event in simulation.channel if event.feed == SOURCE]
    assert [event.kind for event in events if event.kind != "updated"] == ["opened", "resolved"]
    assert events[-1].message.message_id == str(simulation.channel.index(events[0]) + 1)


@pytest.mark.parametrize("source", [SOURCE, "s3://other/%Y%m%d%H"])
@pytest.mark.parametrize("reads_after", [0, 0.3], ids=["before the incident", "while it is locked"])
@pytest.mark.parametrize("writes_after", [1.1, 1.5, 5, 40])
def test_a_write_that_stalls_does_not_erase_a_message(simulation, source, reads_after, writes_after):
    simulation.stalls = {(1, "get"): reads_after, (1, "set"): writes_after}
    simulation.run([one_hour(FRIDAY, missing=[0]), one_hour(FRIDAY, missing=[0], source=source)])
    assert_one_ping_and_that_its_message_turns_green(simulation)


def test_a_sender_that_has_waited_half_a_minute_still_sees_its_message_stored(simulation):
    simulation.stalls = {(0, "get"): 31, (1, "get"): 31.1, (1, "set"): 0.8}
    simulation.run([one_hour(FRIDAY, missing=[0]), one_hour(FRIDAY, missing=[0], source="s3://other/%Y%m%d%H")])
    assert [bool(incident.pinged_at) for incident in open_incidents(simulation.variables)] == [True, True]
    assert_one_ping_and_that_its_message_turns_green(simulation)


def test_a_channel_that_never_answers_in_time_gets_at_most_two_alerts(simulation):
    simulation.run([WEEKEND_OUTAGE] * 10, channel_seconds=60)
    assert 1 <= simulation.channel.kinds.count("opened") <= 2
    assert len(open_incidents(simulation.variables)[0].runs) == 10


def test_gaps_and_failed_checks_that_race_stay_apart(simulation):
    error = check_error(MONDAY)
    error.checked_at = NOW
    simulation.run([error, WEEKEND_OUTAGE] * 2)
    assert sorted(kind for kind in simulation.channel.kinds if kind != "updated") == ["opened", "opened"]
