"""A world with a monitor, which holds it to its promise after each run: nothing owed or overdue is untold."""

from dataclasses import dataclass, field
from datetime import timedelta

from airflow_business_calendar.alerts import read_incidents
from airflow_business_calendar.clock import DAY, HOUR
from airflow_business_calendar.monitor import notices
from airflow_business_calendar.monitor.watch import FeedWatch
from airflow_business_calendar.notifications.base import with_gate_settings
from tests.simulation.world import ALL_DAYS, FIRST_DAY, MINUTE, Dag, World

EVERY = 3 * HOUR  # in place of 15 minutes, which would make each history twelve times as costly


@dataclass
class Gate:
    """A DAG of the world, with what the monitor asks beside its runs."""

    dag: Dag
    stops_told: set = field(default_factory=set)

    def __getattr__(self, name):
        return getattr(self.dag, name)

    @property
    def listeners(self):
        return {"slack": self.world.tell}

    def slots_after(self, instant):
        return (slot for slot in self.windows if slot.run_at > instant)

    def finding(self, run, feed, now):
        return with_gate_settings(run.finding(feed, now), self.gate)

    def check(self, window):
        return self.dag.check({}, window)

    def task_states(self, tasks):
        runs = {task: self.world.dags[task.dag_id].runs.get(task.run_id) for task in tasks}
        return {task: run.state for task, run in runs.items() if run}

    def count_runs(self, logical_dates):
        return len(self.states_at(logical_dates))


class MonitoredWorld(World):
    def __init__(self, seed):
        super().__init__(seed)
        self._gates, self._memory = [Gate(dag) for dag in self.dags.values()], None
        self._first_look = self._last_look = FIRST_DAY + DAY + 2 * HOUR + 50 * MINUTE
        for number in range((ALL_DAYS - 1) * DAY // EVERY + 1):
            self.at(self._first_look + number * EVERY, self._look)

    def _look(self):
        if self.is_faulty("variables"):
            return  # Its run fails, as it cannot read its memory.
        gates = [gate for gate in self._gates if gate.runs]
        watch = FeedWatch(self.source.feed, gates[0].feed({}), gates, self.now, 14)
        self._memory = watch.look(self._memory)
        for gate in gates:
            runs = notices.recent_runs(gate, self.now, self.now - 14 * DAY, self._last_look)
            found = notices.missed_run(gate.dag_id, runs, self._first_look, self.now)
            gate.stops_told.update(notice.since for notice in found)
            self._each_missed_run_is_told(gate)
        self._last_look = self.now
        if not (self.is_faulty("store") or self.is_faulty("slack")):
            self._each_overdue_period_is_told()
            told = {run.task for it in read_incidents(self.variables) if it.pinged_at for run in it.runs}
            for gate in gates:
                self._each_owed_run_is_told(gate, told)

    def _each_overdue_period_is_told(self):
        told = {gap.start for incident, _ in self.slack.shown for gap in incident.ledger.gaps}
        accepted = {period for dag in self.dags.values() for _, lacked in dag.loads for period in lacked}
        due = (it for it in self.source.outage_of if it + self.source.step + 30 * MINUTE <= self.now)
        untold = {it for it in due if self.source.arrives(it) > self.now} - told - accepted
        assert not untold, f"at {self.now}, nobody has been told that {min(untold)} is overdue"

    def _each_owed_run_is_told(self, gate, told):
        for run in gate.runs.values():
            others = (it.window for it in gate.runs.values() if it is not run)
            is_taken_up = any(it.start < run.window.end and run.window.start < it.end for it in others)
            if run.slot and run.state in ("failed", "upstream_failed") and not is_taken_up:
                assert (gate.dag_id, gate.task_id, run.run_id, -1) in told, f"at {self.now}, {run.run_id} is untold"

    def _each_missed_run_is_told(self, gate):
        is_told, made = False, {run.slot for run in gate.runs.values()}  # A backfill may have made it since.
        for slot in (it for it in gate.windows if it.run_at + timedelta(minutes=30) <= self.now):
            has_resumed = f"scheduled__{slot.run_at.isoformat()}" in gate.runs
            is_told = not has_resumed and (is_told or slot.run_at in gate.stops_told)
            assert slot in made or is_told, f"at {self.now}, {slot} is untold"
