"""A DAG and its gates as the monitor sees them from its own task: their runs, their stores and their notifiers."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import wait
from dataclasses import replace
from datetime import datetime
from functools import cached_property, partial
from typing import Any

from airflow_business_calendar.alerts import Lookups, Observation
from airflow_business_calendar.alerts.alerter import in_background
from airflow_business_calendar.calendars import Calendar
from airflow_business_calendar.clock import Window
from airflow_business_calendar.feeds import CompletenessReport, PartitionCheckError, spec_of
from airflow_business_calendar.feeds.ledger import FeedRef, Finding, TaskRef
from airflow_business_calendar.feeds.run_history import PastRun, Slot
from airflow_business_calendar.monitor.notices import Audience
from airflow_business_calendar.notifications.base import GateNotifier, with_gate_settings
from airflow_business_calendar.operators.gates import checks_a_feed, instances_of
from airflow_business_calendar.operators.run_history import AirflowGateRuns, GateLookups
from airflow_business_calendar.timetables.calendar import calendar_timetable_in
from airflow_business_calendar.tools.loading.feeds import rendered_outside_a_run
from airflow_business_calendar.tools.loading.timetables import plan_of

STORE_SECONDS = 120


class MonitoredDag:
    """``fallback`` has the monitor's own notifiers."""

    def __init__(self, dag: Any, context: Any, fallback: Sequence[Any]) -> None:
        self.dag, self.dag_id, self.fallback = dag, dag.dag_id, fallback
        self.context: Any = {**context, "dag": dag, "params": dag.params.dump()}
        self.gate_tasks = [task for task in dag.tasks if checks_a_feed(task) and task.operator_class.holds_back]
        self._timetable = calendar_timetable_in(dag.timetable)
        self.is_watched = bool(dag.tasks and (self.gate_tasks or self._timetable))

    @property
    def has_run_times(self) -> bool:
        return not (
            (self.plan.caveat and not self.plan.counts_from_start) or getattr(self.dag.timetable, "partitioned", False)
        )

    @cached_property
    def plan(self) -> Any:
        return plan_of(self.dag, self.context["dag_run"].run_after)

    @property
    def calendars(self) -> list[Calendar]:
        own = self._timetable.schedule.days.calendars if self._timetable else ()
        return [*own, *(it for task in self.dag.tasks for it in getattr(task, "calendars_in_use", ()))]

    @cached_property
    def audience(self) -> list[Audience]:
        notifiers, context = self.notifiers_of(*self.gate_tasks), self.context
        return [Audience(it.address(context), it.after, partial(it.announce, context)) for it in notifiers]

    def notifiers_of(self, *gates: Any) -> list[GateNotifier]:
        """Those that the gates have as ``notifier=`` or as a callback, and the DAG's. With none, the monitor's."""
        arguments = [getattr(gate, "partial_kwargs", vars(gate)) for gate in gates]
        given = [it.get(name) for it in arguments for name in ("notifiers", "notifier", "on_failure_callback")]
        lists = (it if isinstance(it, list | tuple) else [it] for it in [*given, self.dag.on_failure_callback])
        own = [it for each in lists for it in each if isinstance(it, GateNotifier)]
        return own or [it for it in self.fallback if isinstance(it, GateNotifier)]

    def slots_until(self, instant: datetime) -> Iterator[Slot]:
        runs = AirflowGateRuns(self.dag.tasks[0], self.context)
        return runs.slots_until(instant) if self.has_run_times else iter(())

    def count_runs(self, logical_dates: list[datetime] | None = None) -> int:
        return int(self.context["ti"].get_dr_count(dag_id=self.dag_id, logical_dates=logical_dates))

    def gates_of(self, task: Any) -> list[MonitoredGate]:
        """The gate, or those that a mapped one expands to. Raises if only a run knows their feeds."""
        instances = instances_of(task)
        if instances is None or task.get_closest_mapped_task_group():
            raise ValueError("the gate is mapped over another task's output, or in a task group.")
        gates = []
        for index, gate in enumerate(instances.values()):
            rendered = rendered_outside_a_run(gate) if spec_of(gate.feed).is_templated else gate
            gates.append(MonitoredGate(self, gate, rendered, -1 if gate is task else index))
        return gates


class MonitoredGate(AirflowGateRuns):
    def __init__(self, dag: MonitoredDag, gate: Any, rendered: Any, map_index: int = -1) -> None:
        self.context: Any = {**dag.context, "task": gate, "params": {**dag.context["params"], **gate.params.dump()}}
        super().__init__(gate, self.context, map_index)
        self.dag, self.rendered, self.notifiers = dag, rendered, dag.notifiers_of(gate)
        self.name = f"{self.dag_id} / {self.task_id}" + (f" [{map_index}]" if map_index >= 0 else "")

    @cached_property
    def ref(self) -> FeedRef:
        ref: FeedRef = self.rendered.feed_ref()
        return ref

    @cached_property
    def listeners(self) -> dict[str, Callable[[Observation, Lookups], object]]:
        return {f"{it!r} {it.address(self.context)}": partial(it.tell, self.context) for it in self.notifiers}

    def slots_until(self, instant: datetime) -> Iterator[Slot]:
        return self.dag.slots_until(instant)

    def slots_after(self, instant: datetime) -> Iterator[Slot] | None:
        runs = (Slot(run.run_at, run.start, run.end) for run in self.dag.plan.after(instant))
        # A timedelta counts from whenever the DAG was unpaused.
        return runs if self.dag.has_run_times and not self.dag.plan.counts_from_start else None

    def other_states(self) -> dict[str, str | None]:
        """Without the scheduled runs, if their slots find them."""
        states = super().other_states().items()
        return {name: it for name, it in states if not (self.dag.has_run_times and name.startswith("scheduled__"))}

    def finding(self, run: PastRun, feed: FeedRef, now: datetime) -> Finding:
        finding = run.finding(feed, now)
        task = TaskRef(self.dag_id, self.task_id, run.run_id, self.map_index)
        return with_gate_settings(replace(finding, run=replace(finding.run, task=task)), self.gate)

    def check(self, window: Window) -> CompletenessReport:
        answer = in_background(partial(self.rendered.check, self.context, window))
        if not wait([answer], STORE_SECONDS).done:
            error = PartitionCheckError(self.ref.source, window, f"no answer within {STORE_SECONDS} seconds.", True)
            error.feed, error.feed_id, error.conn_id = self.ref.name, self.ref.id, self.rendered.access.conn_id
            raise error
        report: CompletenessReport = answer.result()
        return report

    def task_states(self, tasks: Collection[TaskRef]) -> dict[TaskRef, str | None]:
        return GateLookups(self.gate, self.context).task_states(tasks)
