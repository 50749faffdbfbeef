"""The recovery DAG of a gate."""

from __future__ import annotations

from datetime import date, timedelta
from functools import cache
from typing import TYPE_CHECKING, Any

from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.sdk import DAG

from airflow_business_calendar.clock import get_zone, local_date
from airflow_business_calendar.feeds import CompletenessReport, PartitionCheckError
from airflow_business_calendar.operators.partition_base import BasePartitionOperator
from airflow_business_calendar.recovery.plan import MAX_DAYS, GateRun, first_day_to_recover, plan_recovery, runs_to_read
from airflow_business_calendar.sensors.completeness import WAITING_XCOM_KEY, XCOM_KEY, PartitionCompletenessSensor

if TYPE_CHECKING:
    from airflow.sdk import Context


def recovery_dag(gate: PartitionCompletenessSensor, days: int = 14, **dag_arguments: Any) -> DAG:
    """A DAG that loads, once, each day whose gate failed and that is complete now.

    Every hour it looks at the gate's recent runs, and starts the gate's DAG with ``conf={"data_day": ...}`` for each
    such day, in the feed's own zone. With ``track_changes``, it also loads again a day that was rewritten.

    :param gate: The sensor, in its DAG.
    :param days: How many days back to look.
    :param dag_arguments: Passed on to ``DAG``, such as ``schedule``, ``tags``, or another ``dag_id``.

    >>> with DAG("orders"):
    ...     gate = PartitionCompletenessSensor(task_id="wait", key_pattern="s3://orders/%Y-%m-%d/%H/")
    >>> recovery_dag(gate).dag_id
    'orders_recovery'
    """
    _check_gate(gate)
    if type(days) is not int or not 1 <= days <= MAX_DAYS:
        raise ValueError(f"days is {days!r}. Give a whole number from 1 to {MAX_DAYS}.")
    defaults: dict[str, Any] = {
        "dag_id": f"{gate.dag_id}_recovery",
        "description": f"Runs {gate.dag_id} for each day that {gate.task_id} held back, once its data is complete",
        "schedule": "0 * * * *",
        "start_date": gate.dag.start_date,
        "catchup": False,
        "max_active_runs": 1,
        "default_args": {"owner": gate.owner, "queue": gate.queue},
        # The feed's templates may need these.
        "user_defined_macros": gate.dag.user_defined_macros,
        "user_defined_filters": gate.dag.user_defined_filters,
    }
    with DAG(**defaults | dag_arguments) as dag:
        plan = PlanRecoveryOperator(
            task_id="plan",
            gate_dag_id=gate.dag_id,
            gate_task_id=gate.task_id,
            days=days,
            params=gate.params,
            executor_config=gate.executor_config,
            **gate.source_arguments,
        )
        TriggerDagRunOperator.partial(
            task_id="recover",
            trigger_dag_id=gate.dag_id,
            logical_date=None,  # The failed run holds that date, and no two runs may share one.
            skip_when_already_exists=True,
        ).expand_kwargs(plan.output)
    return dag


class PlanRecoveryOperator(BasePartitionOperator):
    """Returns the arguments of a ``TriggerDagRunOperator`` for each day to recover."""

    def __init__(self, *, gate_dag_id: str, gate_task_id: str, days: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.gate_dag_id = gate_dag_id
        self.gate_task_id = gate_task_id
        self.days = days

    def execute(self, context: Context) -> list[dict[str, Any]]:
        timezone = self.feed.timezone
        today = local_date(context["dag_run"].run_after, get_zone(timezone))
        first_day, runs = self._history(context["ti"], today - timedelta(self.days))
        days = [first_day + timedelta(number) for number in range((today - first_day).days + 1)]
        recoveries = plan_recovery(runs, days, timezone, lambda window: self.check(context, window))
        self.log.info("Days to load: %s", ", ".join(str(recovery.day) for recovery in recoveries) or "none")
        return [{"trigger_run_id": run_id, "conf": {"data_day": day.isoformat()}} for day, run_id in recoveries]

    def _history(self, ti: Any, first_day: date) -> tuple[date, list[GateRun]]:
        """The first day to recover, and every run that may have checked it or a later one."""
        states = ti.get_task_states(dag_id=self.gate_dag_id, task_ids=[self.gate_task_id])

        @cache
        def read(run_id: str) -> GateRun:
            return self._gate_run(ti, run_id, states[run_id].get(self.gate_task_id))

        first_day = first_day_to_recover(map(read, runs_to_read(states, first_day)), first_day)
        return first_day, [read(run_id) for run_id in runs_to_read(states, first_day)]

    def _gate_run(self, ti: Any, run_id: str, state: str | None) -> GateRun:
        def pull(key: str) -> CompletenessReport | None:
            stored = ti.xcom_pull(dag_id=self.gate_dag_id, task_ids=self.gate_task_id, run_id=run_id, key=key)
            return CompletenessReport.from_json(stored) if stored else None

        try:
            report = pull(XCOM_KEY)
            # A gate that still waits, or was stopped while it did, has left only what it found at first.
            with_window = report or pull(WAITING_XCOM_KEY)
            run = GateRun(run_id, state, with_window.window if with_window else None, report)
        except PartitionCheckError as error:
            run = GateRun(run_id, state, error.window)
        if state in ("failed", "upstream_failed") and run.window is None:
            self.log.warning("The gate of %s ended before it knew its days. Clear that run by hand.", run_id)
        return run


def _check_gate(gate: object) -> None:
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
