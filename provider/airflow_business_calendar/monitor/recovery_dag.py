"""The recovery DAG of a gate."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import product
from types import SimpleNamespace
from typing import Any

from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.sdk import DAG, BaseOperator, Context

from airflow_business_calendar.alerts import Observation
from airflow_business_calendar.clock import Window, to_utc
from airflow_business_calendar.feeds import CompletenessReport, PartitionCheckError
from airflow_business_calendar.feeds.ledger import FeedRef
from airflow_business_calendar.feeds.run_history import is_gate
from airflow_business_calendar.monitor.recovery import MAX_DAYS, Conf, plan_recovery
from airflow_business_calendar.notifications.base import GateNotifier
from airflow_business_calendar.operators.gates import gates_beside, instances_of, shares_a_load
from airflow_business_calendar.operators.run_history import AirflowGateRuns, promise_recovery
from airflow_business_calendar.sensors.completeness import PartitionCompletenessSensor
from airflow_business_calendar.validation import as_int

MOST_RUNS_STARTED = 1000
"""At once. Airflow maps a task over at most 1,024 items."""


def recovery_dag(gate: PartitionCompletenessSensor, days: int = 14, **dag_arguments: Any) -> DAG:
    """A DAG that loads, once, each window that a gate owes and that is complete now.

    Every hour it looks at the gate's recent runs. For each day or hour that was held back or never ran, it starts the
    gate's DAG. With ``track_changes``, it also loads again what was rewritten.

    :param gate: The sensor, in its DAG.
    :param days: How many days back to look.
    :param dag_arguments: Passed on to ``DAG``, such as ``schedule``, ``tags``, or another ``dag_id``.

    >>> with DAG("orders"):
    ...     gate = PartitionCompletenessSensor(task_id="wait", key_pattern="s3://orders/%Y-%m-%d/%H/")
    >>> recovery_dag(gate).dag_id
    'orders_recovery'
    """
    check_gate(gate)
    gate.recovery_days = days = as_int(days, "days", 1, MAX_DAYS)
    defaults: dict[str, Any] = {
        "dag_id": f"{gate.dag_id}_recovery",
        "description": f"Runs {gate.dag_id} for what {gate.task_id} held back, once its data is complete",
        "schedule": "0 * * * *",
        "start_date": gate.dag.start_date,
        "catchup": False,
        "max_active_runs": 1,
        "default_args": {"owner": gate.owner, "queue": gate.queue},
    }
    with DAG(**defaults | dag_arguments) as dag:
        start_runs(PlanRecoveryOperator(task_id="plan", gate=gate, days=days, executor_config=gate.executor_config))
    return dag


def start_runs(plan: BaseOperator) -> None:
    """Add the task that starts each recovery run which ``plan`` returns."""
    TriggerDagRunOperator.partial(
        task_id="recover",
        logical_date=None,  # The failed run holds that date, and no two runs may share one.
        skip_when_already_exists=True,
    ).expand_kwargs(plan.output)


class PlanRecoveryOperator(BaseOperator):
    """Returns the arguments of a ``TriggerDagRunOperator`` for each window to recover."""

    shallow_copy_attrs = ("gate",)

    def __init__(self, *, gate: PartitionCompletenessSensor, days: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.gate = gate
        self.days = days

    def execute(self, context: Context) -> list[dict[str, Any]]:
        runs = recover(self.gate, context, to_utc(context["dag_run"].run_after), self.days, self.gate.notifiers)
        self.log.info("Runs to start: %s", ", ".join(run["trigger_run_id"] for run in runs) or "none")
        return runs[:MOST_RUNS_STARTED]


def recover(
    gate: PartitionCompletenessSensor, context: Any, now: datetime, days: int, notifiers: Sequence[GateNotifier]
) -> list[dict[str, Any]]:
    """The runs to start for a gate, from any task. The notifiers hear of what it gives up on."""
    promise_recovery(gate, days, now)
    recovered = _RecoveredGate(gate, context)
    runs, given_up = plan_recovery(recovered, now, days)
    recovered.record_run_ids(runs)
    for notifier, finding in product(notifiers, given_up):
        notifier.tell(recovered.context, Observation(finding))
    return [{"trigger_dag_id": gate.dag_id, "trigger_run_id": run_id, "conf": conf} for run_id, conf in runs.items()]


class _RecoveredGate(AirflowGateRuns):
    def __init__(self, gate: Any, context: Any, map_index: int = -1) -> None:
        super().__init__(gate, context, map_index)
        self.has_fixed_feed, self.is_weekly = gate.has_fixed_feed, gate.feed.every == "week"
        self.other_gates = len(gates_beside(gate))
        self._sharing_a_load = [other for other in gates_beside(gate) if shares_a_load(gate, other)]
        self._rendered: dict[str, PartitionCompletenessSensor] = {}

    def feed(self, conf: Conf) -> FeedRef:
        return self._gate_with(conf).feed_ref()

    def check(self, conf: Conf, window: Window) -> CompletenessReport:
        return self._gate_with(conf).check(self.context, window)

    def window_in(self, conf: Conf) -> Window:
        with self._run_with(conf) as context:
            window: Window = self.gate.planned_window(context)
        return window

    def has_passed(self, run_id: str) -> bool:
        return self.states_of([run_id]).get(run_id) == "success"

    def gates_checked_again(self) -> list[_RecoveredGate] | None:
        found = []
        loads = [task for task in self.gate.get_flat_relatives(upstream=False) if not is_gate(task)]
        # A gate after one of this gate's loads may wait for the very data which that load makes.
        after_a_load = {task_id for load in loads for task_id in load.get_flat_relative_ids(upstream=False)}
        for task in self._sharing_a_load:
            if task.task_id not in after_a_load:
                if (instances := indexed_instances(task)) is None:
                    return None
                holding = {index: it for index, it in instances.items() if it.on_missing != "continue"}
                found += [_RecoveredGate(gate, self.context, index) for index, gate in holding.items()]
        return found

    def repeated_task(self, run_ids: Collection[str]) -> str | None:
        later = {it for other in self._sharing_a_load for it in other.get_flat_relative_ids(upstream=False)}
        # A task between two gates leads up to this one, and runs as any task before a gate does.
        own = {self.task_id, *(it for up in (True, False) for it in self.gate.get_flat_relative_ids(upstream=up))}
        for task_id in sorted(later - own - {other.task_id for other in gates_beside(self.gate)}):
            states = self._ti.get_task_states(dag_id=self.dag_id, task_ids=[task_id], run_ids=list(run_ids))
            if any("success" in of_run.values() for of_run in states.values()):
                return str(task_id)
        return None

    def _gate_with(self, conf: Conf) -> PartitionCompletenessSensor:
        """A copy of the gate, with its feed rendered as in a run with that conf."""
        if repr(conf) not in self._rendered:
            gate = self.gate.prepare_for_execution()
            gate.day = gate.start = gate.end = None
            with self._run_with(conf) as context:
                gate.render_template_fields(context, gate.dag.get_template_env())
            self._rendered[repr(conf)] = gate
        return self._rendered[repr(conf)]

    @contextmanager
    def _run_with(self, conf: Conf) -> Iterator[Any]:
        """The context of a recovery run. What a template raises in it becomes a ``PartitionCheckError``."""
        no_dates = dict.fromkeys(["logical_date", "data_interval_start", "data_interval_end"])
        run_after = self.context["dag_run"].run_after
        run = SimpleNamespace(**no_dates, run_after=run_after, run_type="manual", run_id="recovery", conf=dict(conf))
        try:
            yield self.context_with(dag_run=run)
        except Exception as error:
            raise PartitionCheckError(str(self.gate.key_pattern), None, repr(error)) from error


def indexed_instances(task: Any) -> dict[int, Any] | None:
    """A gate, or those that a mapped one expands to, by map index. None if only a run knows them."""
    instances = instances_of(task)
    if instances is None or task.get_closest_mapped_task_group():
        return None
    return {-1 if gate is task else index: gate for index, gate in enumerate(instances.values())}


def check_gate(gate: object) -> None:
    if not isinstance(gate, PartitionCompletenessSensor) or gate.get_closest_mapped_task_group() is not None:
        raise ValueError(
            f"gate is {gate!r}. Give one PartitionCompletenessSensor that is not mapped: a recovery run would "
            "load every feed of a mapped gate again."
        )
    if gate.get_dag() is None:
        raise ValueError(
            f"the gate {gate.task_id!r} is in no DAG, so there is nothing to run. Create it inside its DAG."
        )
    if gate.feed.every == "month":
        raise ValueError(
            f"the feed of {gate.task_id!r} is monthly, and recovery starts a run for each day. "
            "Give the gate keep_waiting=, or clear its run when the file has come."
        )
    for name in ("day", "start", "end"):
        value = getattr(gate, name)
        if value is not None and "data_day" not in str(value) and "data_window" not in str(value):
            raise ValueError(
                f"the gate {gate.task_id!r} has {name}={value!r}, so a recovery run would not check the day that it "
                "is for. Leave it out, or write it with macros.business_calendar.data_window()."
            )
