"""Other DAGs and their gates, as the monitor sees them from its own task."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import wait
from dataclasses import replace
from datetime import datetime
from functools import cached_property, partial
from typing import Any

from airflow_business_calendar.alerts import Lookups, Observation
from airflow_business_calendar.alerts.alerter import in_background
from airflow_business_calendar.clock import Window
from airflow_business_calendar.feeds import CompletenessReport, PartitionCheckError
from airflow_business_calendar.feeds.ledger import FeedRef, Finding, TaskRef
from airflow_business_calendar.feeds.run_history import PastRun, Slot, is_gate
from airflow_business_calendar.monitor import notices
from airflow_business_calendar.monitor.recovery_dag import indexed_instances
from airflow_business_calendar.notifications.base import GateNotifier, with_gate_settings
from airflow_business_calendar.operators.run_history import AirflowGateRuns, GateLookups, scheduled_before, slots_until
from airflow_business_calendar.timetables.calendar import calendar_timetable_in
from airflow_business_calendar.tools.loading.feeds import rendered_outside_a_run
from airflow_business_calendar.tools.loading.timetables import plan_of

STORE_SECONDS = 120


class MonitoredDag:
    """A DAG as the monitor sees it from its own task. ``fallback`` has the monitor's own notifiers."""

    def __init__(self, dag: Any, context: Any, fallback: Sequence[Any]) -> None:
        self.dag, self.dag_id, self.fallback = dag, dag.dag_id, fallback
        self.context: Any = {**context, "dag": dag, "params": dag.params.dump()}
        self.gate_tasks = list(filter(is_gate, dag.tasks))
        timetable = calendar_timetable_in(dag.timetable)
        self.is_watched = bool(self.gate_tasks or timetable)
        of_tasks = (calendar for task in dag.tasks for calendar in getattr(task, "calendars_in_use", ()))
        self.calendars = [*(timetable.schedule.days.calendars if timetable else ()), *of_tasks]

    @property
    def has_run_times(self) -> bool:
        is_partitioned = getattr(self.dag.timetable, "partitioned", False)
        return (self.plan.counts_from_start or not self.plan.caveat) and not is_partitioned

    @cached_property
    def plan(self) -> Any:
        return plan_of(self.dag, self.context["dag_run"].run_after)

    @cached_property
    def audience(self) -> list[notices.Audience]:
        return [
            notices.Audience(name, notifier.after, announce)
            for notifier in self.notifiers_of(*self.gate_tasks)
            for name, announce in notifier.announcers(self.context).items()
        ]

    def notifiers_of(self, *gates: Any) -> list[GateNotifier]:
        """Those that the gates have as ``notifier=`` or as a callback, and the DAG's. With none, the monitor's."""
        arguments = [getattr(gate, "partial_kwargs", vars(gate)) for gate in gates]
        given = [it.get(name) for it in arguments for name in ("notifiers", "notifier", "on_failure_callback")]
        lists = (it if isinstance(it, list | tuple) else [it] for it in [*given, self.dag.on_failure_callback])
        own = [it for each in lists for it in each if isinstance(it, GateNotifier)]
        return own or list(self.fallback)

    def slots_until(self, instant: datetime) -> Iterator[Slot]:
        return slots_until(self.dag, instant) if self.has_run_times else iter(())

    def scheduled_before(self, logical_date: datetime) -> Iterator[datetime]:
        return scheduled_before(self.dag_id, logical_date)

    def count_runs(self, logical_dates: list[datetime] | None = None) -> int:
        return int(self.context["ti"].get_dr_count(dag_id=self.dag_id, logical_dates=logical_dates))

    def gates_of(self, task: Any) -> list[MonitoredGate]:
        """The gate, or those that a mapped one expands to. Raises if only a run knows their feeds."""
        if (instances := indexed_instances(task)) is None:
            raise ValueError("the gate is mapped over another task's output, or in a task group.")
        return [MonitoredGate(self, gate, rendered_outside_a_run(gate), index) for index, gate in instances.items()]


class MonitoredGate(AirflowGateRuns):
    """A gate's runs, its store and its notifiers. ``rendered`` is the gate with its feed's templates rendered."""

    def __init__(self, dag: MonitoredDag, gate: Any, rendered: Any, map_index: int = -1) -> None:
        super().__init__(gate, dag.context, map_index)
        self.dag, self.rendered, self.notifiers = dag, rendered, dag.notifiers_of(gate)
        self.name = f"{self.dag_id} / {self.task_id}" + (f" [{map_index}]" if map_index >= 0 else "")
        self.ref: FeedRef = rendered.feed_ref()

    @cached_property
    def listeners(self) -> dict[str, Callable[[Observation, Lookups], object]]:
        return {f"{it!r} {[*it.announcers(self.context)]}": partial(it.tell, self.context) for it in self.notifiers}

    def slots_until(self, instant: datetime) -> Iterator[Slot]:
        return self.dag.slots_until(instant)

    def slots_after(self, instant: datetime) -> Iterator[Slot] | None:
        runs = (Slot(run.run_at, run.start, run.end) for run in self.dag.plan.after(instant))
        # A timedelta counts from whenever the DAG was unpaused.
        return runs if self.dag.has_run_times and not self.dag.plan.counts_from_start else None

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
