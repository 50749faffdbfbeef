"""One seeded history: a source, three kinds of DAG, people who do as they are told, and what goes wrong.

The gate is the real sensor, deferrable, with the real notifier. Only Airflow, the store, Slack's server and the clock
are stand-ins. The source knows when its data is really whole.
"""

import heapq
import random
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import count, pairwise
from types import SimpleNamespace

import time_machine
from airflow.sdk import DAG

from airflow_business_calendar import Feed, MissingHoursSlackNotifier, PartitionCheckError, PartitionCompletenessSensor
from airflow_business_calendar.alerts import Observation
from airflow_business_calendar.clock import DAY, HOUR, Window
from airflow_business_calendar.feeds import CompletenessReport
from airflow_business_calendar.feeds.run_history import Slot
from airflow_business_calendar.feeds.stores import File, StoreError
from airflow_business_calendar.feeds.wait import PollResult, WaitState
from airflow_business_calendar.monitor.recovery import plan_recovery
from airflow_business_calendar.stored.report import WAITING_XCOM_KEY, XCOM_KEY
from airflow_business_calendar.version_compat import AirflowFailException, TaskDeferred
from tests.simulation.stand_ins import Slack, Variables, stand_ins

FIRST_DAY = datetime(2026, 2, 20, tzinfo=UTC)
MINUTE = timedelta(minutes=1)
NEVER = datetime.max.replace(tzinfo=UTC)
FAULTY_DAYS, ALL_DAYS = 11, 15
LAST_DAY = FIRST_DAY + (ALL_DAYS - 1) * DAY
FORMATS = {"hour": "%Y%m%d%H", "day": "%Y%m%d"}
FEEDS = {it: Feed(it, f"s3://{it}/{FORMATS[it]}.csv", every=it, buffer=30 * MINUTE) for it in FORMATS}
NOTIFIER = MissingHoursSlackNotifier(slack_conn_id="slack", channel="#data", mention="@here")


@cache
def gate_of(dag_id, feed, keep_waiting, recovery_days):
    with DAG(dag_id):
        gate = PartitionCompletenessSensor(
            task_id="gate",
            feed=feed,
            notifier=NOTIFIER,
            keep_waiting=keep_waiting,
            deferrable=True,
            poke_interval=4 * HOUR,
        )
    gate.recovery_days = recovery_days
    return gate


@cache
def feed_ref_of(feed):
    return gate_of("any", feed, None, None).feed_ref()


@cache
def periods_of(window, step):
    return tuple(window.start + n * step for n in range((window.end - window.start) // step))


@cache
def period_of(key, every):
    return datetime.strptime(key.removesuffix(".csv") + "Z", FORMATS[every] + "%z")


class Source:
    """A feed's files. An outage delays its periods, or loses them. A late file may first appear empty."""

    def __init__(self, world, every):
        self.world, self.step = world, {"hour": HOUR, "day": DAY}[every]
        self.feed = FEEDS[every]
        self.every, self.whole_at, self.empty_at, self.outage_of = every, {}, {}, {}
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
        return periods_of(window, self.step)

    def lacks(self, window):
        return [period for period in self.periods(window) if self.arrives(period) > self.world.now]

    def files(self, root, prefixes, limit=None):
        now = self.world.now
        if self.world.is_faulty("store"):
            raise StoreError("access denied")
        for key in prefixes if limit is None else ():
            period = period_of(key, self.every)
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
    is_marked: bool = False
    retries: int = 0
    loaded_at: datetime | None = None
    xcoms: dict = field(default_factory=dict)
    _outcome: object = None

    def xcom_push(self, key, value):
        self.xcoms[key], self._outcome = value, None

    @property
    def stored(self):
        return self.xcoms.get(XCOM_KEY) or self.xcoms.get(WAITING_XCOM_KEY)

    @property
    def outcome(self):
        try:
            self._outcome = self.stored and (self._outcome or CompletenessReport.from_json(self.stored))
        except PartitionCheckError as error:
            self._outcome = error
        return self._outcome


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

    task_id, has_fixed_feed, is_weekly, other_gates = "gate", True, False, 0

    def slots_until(self, instant):
        return (slot for slot in reversed(self.windows) if slot.run_at <= instant)

    def scheduled_before(self, logical_date):
        slots = (run.slot for run in reversed(self.runs.values()) if run.run_id.startswith("scheduled__"))
        return (slot.logical_date for slot in slots if slot.logical_date < logical_date)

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

    @property
    def gate(self):
        return gate_of(self.dag_id, self.source.feed, self.keep_waiting, self.recovery_days)

    def feed(self, conf):
        return feed_ref_of(self.source.feed)

    def check(self, conf, window):
        return self.gate.check({}, window)

    def gates_checked_again(self):
        return []

    def repeated_task(self, run_ids):
        return None

    def start(self, run):
        """Make a run, or clear one."""
        self.runs[run.run_id], run.state, run.xcoms = run, None, {}
        self.world.at(self.world.now + MINUTE, self._execute, run)

    def _execute(self, run, event=None):
        """What a worker does with a task, or with one that its trigger has handed back."""
        world, gate = self.world, self.gate
        run.state, run.xcoms = "running", run.xcoms if event else {}
        if not event and self._is_killed(run):
            return
        gate.start, gate.end = run.window.start, run.window.end
        try:
            gate.execute_complete(self._context(run), event) if event else gate.execute(self._context(run))
        except TaskDeferred as deferral:
            run.state, wait = "deferred", WaitState.from_json(deferral.trigger.watch)
            world.at(wait.next_poll, self._trigger, run, wait)
        except AirflowFailException:
            run.state = "failed"
        except PartitionCheckError:
            run.state, run.retries = "up_for_retry" if run.retries else "failed", max(run.retries - 1, 0)
            if run.state == "up_for_retry":
                world.at(world.now + HOUR, self._execute, run)
        else:
            run.state = "success"
            self.load(run)

    def _trigger(self, run, wait):
        if self._is_killed(run):
            return
        try:
            result = wait.poll(self.source, self.world.now)
        except PartitionCheckError as error:
            self._execute(run, error.to_json())
        else:
            if result is PollResult.WAIT:
                self.world.at(wait.next_poll, self._trigger, run, wait)
            else:
                self._execute(run, wait.to_event(result))

    def _context(self, run):
        ids = {"dag_id": self.dag_id, "task_id": self.task_id, "run_id": run.run_id, "map_index": -1}
        ti = SimpleNamespace(**ids, xcom_push=run.xcom_push, xcom_pull=self._xcom_pull)
        ti.get_task_states = self.world.get_task_states
        dag_run = SimpleNamespace(
            run_id=run.run_id,
            run_type=run.run_id.split("__")[0].replace("recovery", "manual"),
            run_after=run.slot and run.slot.run_at,
            conf={"accept_missing": run.accepts},
        )
        return {"ti": ti, "task": self.gate, "dag": self.gate.dag, "dag_run": dag_run}

    def _xcom_pull(self, task_ids, run_id, key):
        return self.runs[run_id].xcoms.get(key)

    def load(self, run):
        run.loaded_at = self.world.now
        self.loads.append((run, self.source.lacks(run.window)))

    def _is_killed(self, run):
        if is_killed := self._may_be_stopped(run) and self.world.happens("kill"):
            run.state = "failed"
        return is_killed

    def _may_be_stopped(self, run):
        """Only a monitor could tell of a run that no scheduled one follows."""
        return run.run_id.startswith("scheduled__") and run.slot != next(reversed(self.windows))

    def schedule(self, slot):
        run = Run(f"scheduled__{slot.run_at.isoformat()}", self.windows[slot], slot, retries=self.world.retries)
        if self._may_be_stopped(run) and self.runs and self.world.is_faulty(f"pause {self.dag_id}"):
            return
        if self._may_be_stopped(run) and self.world.happens("upstream failure"):
            self.runs[run.run_id] = run
            run.state = "upstream_failed"
        else:
            self.start(run)

    def recover(self):
        plan = plan_recovery(self, self.world.now, self.recovery_days)
        for finding in plan.given_up:
            self.world.tell(Observation(finding), None)
        for run_id, conf in plan.runs.items():
            day = conf.get("data_day") and datetime.fromisoformat(conf["data_day"] + "T00:00Z")
            bounds = (day, day + DAY) if day else map(datetime.fromisoformat, conf["data_window"].split("/"))
            self.start(Run(run_id, Window(*bounds)))


class World:
    def __init__(self, seed):
        self.random = chance = random.Random(seed)
        self.now, self._events, self._order = FIRST_DAY, [], count()
        self.airflow, self.slack, self.dags = Variables(self), Slack(self), {}
        self.variables = self.airflow.variables
        self.retries = chance.choice([0, 1])
        self.happened, self._done = set(), set()
        self.odds = {name: chance.choice([0, 0, 0.1]) for name in ("kill", "upstream failure", "lost answer")}
        self.source = source = Source(self, chance.choice(["hour", "day", "day"]))

        def stretch(hours):
            start = FIRST_DAY + chance.randrange(24, (FAULTY_DAYS - 3) * 24) * HOUR
            return start, start + chance.choice(hours) * HOUR

        self.faults = {name: stretch([3, 26, 60]) for name in ("store", "slack", "variables") if chance.random() < 0.25}
        days = [Window(FIRST_DAY + n * DAY, FIRST_DAY + (n + 1) * DAY) for n in range(ALL_DAYS)]
        self._add_dag("daily", days, 2 * HOUR)
        if source.step == HOUR:
            # It runs from just before the first outage, and seldom for days, since each run costs as much as a day's.
            first = min(source.outage_of, default=FIRST_DAY + DAY) - 2 * HOUR
            hours = [Window(first + n * HOUR, first + (n + 1) * HOUR) for n in range(chance.choice([7, 7, 7, 54]))]
            self._add_dag("hourly", hours, 20 * MINUTE)
            self.faults["pause hourly"] = first + 3 * HOUR, first + chance.choice([3, 3, 5]) * HOUR
        else:
            firsts = (FIRST_DAY.replace(month=month, day=1) for month in (1, 2, 3))
            self._add_dag("monthly", [Window(*month) for month in pairwise(firsts)], 3 * HOUR)
        if chance.random() < 0.3:
            self.faults["pause daily"] = stretch([24, 70])
        # The hourly DAG stops, so it would never learn of a later edit.
        if chance.random() < 0.3 and source.step == DAY:
            self.at(stretch([0])[0], self._edit_the_feed)

    def _add_dag(self, dag_id, windows, delay):
        # What can be neither sent nor stored is left to the DAG's next run, so there has to be one.
        if self.faults.keys() >= {"slack", "variables"} and windows[-1].end < LAST_DAY - DAY:
            windows = [*windows, Window(LAST_DAY - self.source.step, LAST_DAY)]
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
        with stand_ins(self), time_machine.travel(0, tick=False) as clock:
            while self._events:
                self.now, _, action, arguments = heapq.heappop(self._events)
                clock.move_to(self.now.timestamp())
                action(*arguments)
        return self

    def is_faulty(self, name, instant=None):
        start, end = self.faults.get(name, (NEVER, NEVER))
        if is_faulty := start <= (instant or self.now) < end:
            self.happened.add(name)
        return is_faulty

    def happens(self, name):
        if FIRST_DAY <= self.now < FIRST_DAY + FAULTY_DAYS * DAY and self.random.random() < self.odds[name]:
            self.happened.add(name)
            return True
        return False

    def tell(self, seen, lookups):
        NOTIFIER.tell({}, seen, lookups)

    def get_task_states(self, dag_id, task_ids, run_ids):
        runs = self.dags[dag_id].runs
        return {run_id: dict.fromkeys(task_ids, runs[run_id].state) for run_id in run_ids if run_id in runs}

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
