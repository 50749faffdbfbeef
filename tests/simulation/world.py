"""One seeded history: a source, three kinds of DAG, people who do as they are told, and what goes wrong.

Only Airflow, the store, Slack's server and the clock are stand-ins. The source knows when its data is really whole.
"""

import heapq
import random
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from itertools import count

from airflow_business_calendar import Feed, PartitionCheckError
from airflow_business_calendar.alerts import Alerter, Observation
from airflow_business_calendar.alerts.decision import PingPolicy
from airflow_business_calendar.clock import DAY, HOUR, Window
from airflow_business_calendar.feeds import check_window, spec_of
from airflow_business_calendar.feeds.ledger import FeedRef, Finding, GateState, TaskRef
from airflow_business_calendar.feeds.poll import unchecked_report
from airflow_business_calendar.feeds.run_history import Slot, missed_runs
from airflow_business_calendar.feeds.stores import File, StoreError
from airflow_business_calendar.feeds.wait import PollingPolicy, PollResult, WaitState
from airflow_business_calendar.monitor.recovery import plan_recovery
from airflow_business_calendar.notifications.observations import with_gate_settings
from tests.simulation.stand_ins import Slack, Variables

FIRST_DAY = datetime(2026, 2, 20, tzinfo=UTC)
MINUTE = timedelta(minutes=1)
NEVER = datetime.max.replace(tzinfo=UTC)
FAULTY_DAYS, ALL_DAYS = 11, 15


class Source:
    """A feed's files. An outage delays its periods, or loses them. A late file may first appear empty."""

    def __init__(self, world, every):
        self.world, self.step = world, {"hour": HOUR, "day": DAY}[every]
        self.format = {"hour": "%Y%m%d%H", "day": "%Y%m%d"}[every]
        self.feed = Feed(every, f"s3://{every}/{self.format}.csv", every=every, buffer=30 * MINUTE)
        self.whole_at, self.empty_at, self.outage_of, self._starts = {}, {}, {}, {}
        chance, free_from = world.random, FIRST_DAY + DAY
        for outage in range(chance.choice([0, 1, 1, 2, 2])):
            start = free_from + self.step * chance.randrange(4 * DAY // self.step)
            periods = [start + n * self.step for n in range(chance.choice([1, 2, 3, 30 if every == "hour" else 1]))]
            free_from = periods[-1] + 2 * self.step
            ends = periods[-1] + self.step + chance.choice([1, 5, 30, 80]) * HOUR + 7 * MINUTE
            is_lost, is_staggered = chance.random() < 0.2, chance.random() < 0.3
            for period in periods:
                # What arrives in the middle of a staggered outage is a good delivery, which splits it.
                self.outage_of[period] = period if is_staggered else outage
                self.whole_at[period] = NEVER if is_lost else ends + is_staggered * chance.randrange(20) * HOUR
                if chance.random() < 0.2:
                    self.empty_at[period] = period + self.step

    def arrives(self, period):
        return self.whole_at.get(period, period + self.step + 5 * MINUTE)

    def periods(self, window):
        return [window.start + n * self.step for n in range((window.end - window.start) // self.step)]

    def lacks(self, window):
        return [period for period in self.periods(window) if self.arrives(period) > self.world.now]

    def files(self, root, prefixes, limit=None):
        now = self.world.now
        if self.world.is_faulty("store"):
            raise StoreError("access denied")
        for key in prefixes if limit is None else ():
            if key not in self._starts:
                self._starts[key] = datetime.strptime(key.removesuffix(".csv") + "Z", self.format + "%z")
            period = self._starts[key]
            if self.arrives(period) <= now:
                yield File(key, 100, self.arrives(period))
            elif self.empty_at.get(period, NEVER) <= now:
                yield File(key, 0, self.empty_at[period])


@dataclass
class Run:
    run_id: str
    window: Window
    slot: Slot | None = None
    accepts: bool = False
    state: str | None = None
    outcome: object = None
    is_marked: bool = False
    retries: int = 0


@dataclass
class Dag:
    """A DAG of one gate and its load. It answers what the gate and recovery ask of Airflow."""

    world: "World"
    dag_id: str
    source: Source
    windows: dict
    """Of each planned run."""
    recovery_days: int | None
    keep_waiting: timedelta
    runs: dict = field(default_factory=dict)
    loads: list = field(default_factory=list)

    task_id, has_fixed_feed, other_gates = "gate", True, 0

    def slots_until(self, instant):
        return (slot for slot in reversed(self.windows) if slot.run_at <= instant)

    def planned_window(self, slot):
        return self.windows[slot]

    def states_at(self, logical_dates):
        return {it.run_id: it.state for it in self.runs.values() if it.slot and it.slot.logical_date in logical_dates}

    def other_states(self):
        return {run.run_id: run.state for run in self.runs.values()}

    def outcome(self, run_id):
        return self.runs[run_id].outcome

    def conf(self, run_id):
        return {}

    def feed(self, conf):
        spec = spec_of(self.source.feed)
        return FeedRef(id=spec.identity, name=self.source.feed.name, source=spec.source.text)

    def check(self, conf, window):
        report = check_window(self.source, self.source.feed, window, self.world.now)
        return replace(report, feed_id=spec_of(self.source.feed).identity)

    def repeated_task(self, run_ids):
        return None

    def start(self, run):
        """Make a run, or clear one."""
        self.runs[run.run_id], run.state, run.outcome = run, None, None
        self.world.at(self.world.now + MINUTE, self._begin, run)

    def _begin(self, run):
        now, feed = self.world.now, self.source.feed
        keep_waiting = timedelta(0) if run.accepts else self.keep_waiting
        policy = PollingPolicy(started_at=now, interval=4 * HOUR, longest_interval=4 * HOUR, keep_waiting=keep_waiting)
        report = replace(unchecked_report(feed, run.window, now), feed_id=spec_of(feed).identity)
        self._poll(run, WaitState(feed=feed, policy=policy, report=report, next_poll=now))

    def _poll(self, run, wait):
        world = self.world
        run.state = "running"
        if self._may_be_stopped(run) and world.happens("kill"):
            run.state = "failed"
            return
        try:
            result = wait.poll(self.source, world.now)
        except PartitionCheckError as error:
            error.checked_at, error.feed, error.feed_id = world.now, wait.feed.name, spec_of(wait.feed).identity
            run.outcome = error
            self._tell(run, GateState.HELD_BACK)
            run.state, run.retries = "up_for_retry" if run.retries else "failed", max(run.retries - 1, 0)
            if run.state == "up_for_retry":
                world.at(world.now + HOUR, self._begin, run)
            return
        run.outcome = replace(wait.report, accepted=True) if run.accepts and wait.report.has_gap else wait.report
        is_waiting = result in (PollResult.WAIT, PollResult.ALERT)
        has_passed = run.outcome.complete or run.outcome.accepted
        if result is not PollResult.WAIT:
            state = GateState.WAITING if is_waiting else GateState.PASSED if has_passed else GateState.HELD_BACK
            wait.remind_at = self._tell(run, state)
        run.state = "deferred" if is_waiting else "success" if has_passed else "failed"
        if is_waiting:
            world.at(wait.next_poll, self._poll, run, wait)
        elif has_passed:
            self.load(run)

    def load(self, run):
        self.loads.append((run, self.source.lacks(run.window)))

    def _may_be_stopped(self, run):
        """Only a monitor could tell of a run that no scheduled one follows."""
        return run.run_id.startswith("scheduled__") and run.slot != next(reversed(self.windows))

    def _tell(self, run, state):
        task = TaskRef(self.dag_id, self.task_id, run.run_id)
        finding = with_gate_settings(Finding.of(run.outcome, task, state, now=self.world.now), self)
        backfill = self.dag_id if run.run_id.startswith("backfill__") else None
        return self.world.tell(Observation.of(run.outcome, finding, backfill), _Lookups(self, run))

    def schedule(self, slot):
        run = Run(f"scheduled__{slot.run_at.isoformat()}", self.windows[slot], slot, retries=self.world.retries)
        if self._may_be_stopped(run) and self.runs and self.world.is_faulty(f"pause {self.dag_id}"):
            return
        if self._may_be_stopped(run) and self.world.happens("upstream failure"):
            self.runs[run.run_id] = replace(run, state="upstream_failed")
        else:
            self.start(run)

    def recover(self):
        plan = plan_recovery(self, self.world.now, self.recovery_days)
        for finding in plan.given_up:
            self.world.tell(Observation(finding), None)
        for run_id, conf in plan.runs:
            day = conf.get("data_day") and datetime.fromisoformat(conf["data_day"] + "T00:00Z")
            bounds = (day, day + DAY) if day else map(datetime.fromisoformat, conf["data_window"].split("/"))
            self.start(Run(run_id, Window(*bounds)))


@dataclass
class _Lookups:
    dag: Dag
    run: Run

    def check(self, window):
        return self.dag.check({}, window)

    def task_states(self, tasks):
        runs = {task: self.dag.world.dags[task.dag_id].runs.get(task.run_id) for task in tasks}
        return {task: run.state for task, run in runs.items() if run}

    def missed_runs(self, own, known):
        if not self.run.run_id.startswith("scheduled__"):
            return []
        return [with_gate_settings(it, self.dag) for it in missed_runs(self.dag, own, self.run.slot.run_at, known)]


class World:
    def __init__(self, seed):
        self.random = chance = random.Random(seed)
        self.now, self._events, self._order = FIRST_DAY, [], count()
        self.variables, self.slack, self.dags = Variables(self), Slack(self), {}
        self.retries = chance.choice([0, 1])
        self.happened, self._done = set(), set()
        self._odds = {name: chance.choice([0, 0, 0.1]) for name in ("kill", "upstream failure", "lost answer")}
        self.source = source = Source(self, chance.choice(["hour", "day", "day"]))

        def stretch(hours):
            start = FIRST_DAY + chance.randrange(24, (FAULTY_DAYS - 3) * 24) * HOUR
            return start, start + chance.choice(hours) * HOUR

        self._faults = {
            name: stretch([3, 26, 60]) for name in ("store", "slack", "variables") if chance.random() < 0.25
        }
        days = [Window(FIRST_DAY + n * DAY, FIRST_DAY + (n + 1) * DAY) for n in range(ALL_DAYS)]
        self._add_dag("daily", days, 2 * HOUR)
        if source.step == HOUR:
            # It runs from just before the first outage, and seldom for days, since each run costs as much as a day's.
            first = min(source.outage_of, default=FIRST_DAY + DAY) - 2 * HOUR
            hours = [Window(first + n * HOUR, first + (n + 1) * HOUR) for n in range(chance.choice([7, 7, 7, 54]))]
            self._add_dag("hourly", hours, 20 * MINUTE)
            self._faults["pause hourly"] = first + 3 * HOUR, first + chance.choice([3, 3, 5]) * HOUR
        else:
            self._add_dag("monthly", [Window(FIRST_DAY.replace(day=1), FIRST_DAY.replace(month=3, day=1))], 3 * HOUR)
        if chance.random() < 0.3:
            self._faults["pause daily"] = stretch([24, 70])
        # The hourly DAG stops, so it would never learn of a later edit.
        if chance.random() < 0.3 and source.step == DAY:
            self.at(stretch([0])[0], self._edit_the_feed)

    def _add_dag(self, dag_id, windows, delay):
        slots = {Slot(window.end + delay, window.end + delay, window.end + delay): window for window in windows}
        recovery_days, keep_waiting = self.random.choice([None, 14]), self.random.choice([0, 0, 6]) * HOUR
        self.dags[dag_id] = dag = Dag(self, dag_id, self.source, slots, recovery_days, keep_waiting)
        for slot in slots:
            self.at(slot.run_at, dag.schedule, slot)
        if recovery_days:
            for hours in (*self.random.sample(range(24, FAULTY_DAYS * 24), 2), ALL_DAYS * 24 - 6):
                self.at(FIRST_DAY + hours * HOUR + 40 * MINUTE, dag.recover)

    def at(self, instant, action, *arguments):
        heapq.heappush(self._events, (instant, next(self._order), action, arguments))

    def run(self):
        while self._events:
            self.now, _, action, arguments = heapq.heappop(self._events)
            action(*arguments)
        return self

    def is_faulty(self, name, instant=None):
        start, end = self._faults.get(name, (NEVER, NEVER))
        if is_faulty := start <= (instant or self.now) < end:
            self.happened.add(name)
        return is_faulty

    def happens(self, name):
        if self.now < FIRST_DAY + FAULTY_DAYS * DAY and self.random.random() < self._odds[name]:
            self.happened.add(name)
            return True
        return False

    def tell(self, seen, lookups):
        alerter = Alerter(variables=self.variables, channel=self.slack, policy=PingPolicy(remind_every=DAY))
        return alerter.notify(seen, self.now, lookups=lookups).next_at

    def _edit_the_feed(self):
        self.happened.add("edit")
        self.source.feed = self.source.feed.replace(min_bytes=2)

    def read(self, incident, text):
        """Someone reads a message, and some hours later may do as it says."""
        for owed in incident.ledger.owed:
            dag, task = self.dags[owed.run.task.dag_id], owed.run.task
            if task in self._done or self.now > FIRST_DAY + (ALL_DAYS - 2) * DAY or self.random.random() < 0.4:
                continue
            line = next(
                (it for it in text.splitlines() if it.startswith(f"• {dag.dag_id} / gate, {owed.run.state}")), ""
            )
            is_lost = any(self.source.arrives(it) == NEVER for it in self.source.periods(owed.run.window))
            if "Clear" in line or (is_lost and incident.is_open and not dag.recovery_days):
                self._done.add(task)
                self.at(self.now + self.random.choice([1, 9]) * HOUR, self._act, dag, owed.run, is_lost)

    def _act(self, dag, owed, is_lost):
        run = dag.runs.get(owed.task.run_id)
        if any(
            it.window.start < owed.window.end and owed.window.start < it.window.end
            for it in dag.runs.values()
            if it is not run
        ):
            return  # A colleague has seen to it.
        if run is None:
            for slot, window in dag.windows.items():
                if window == owed.window:
                    dag.start(Run(f"backfill__{slot.run_at.isoformat()}", window, slot))
        elif run.state not in ("failed", "upstream_failed"):
            return
        elif not is_lost:
            dag.start(run)
        elif self.random.random() < 0.5:
            run.state, run.is_marked = "success", True
            dag.load(run)
        else:
            dag.start(Run(f"manual__{self.now.isoformat()}_{len(dag.runs)}", run.window, accepts=True))
