"""Finds, from a task's or a callback's context, which gates ran and what they found."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any

from airflow_business_calendar.airflow_internals.names import XCom
from airflow_business_calendar.alerts import Lookups, Observation
from airflow_business_calendar.feeds import CompletenessReport, PartitionCheckError
from airflow_business_calendar.feeds.ledger import Finding, GateState, TaskRef
from airflow_business_calendar.stored.incidents import digest
from airflow_business_calendar.stored.report import XCOM_KEY
from airflow_business_calendar.version_compat import AIRFLOW_V_3_1_PLUS, conf

CheckOutcome = CompletenessReport | PartitionCheckError

_CLOCK_SKEW = timedelta(minutes=1)

log = logging.getLogger(__name__)


def running_task(context: Mapping[str, Any]) -> TaskRef:
    ti = context["ti"]
    return TaskRef(ti.dag_id, ti.task_id, ti.run_id, -1 if ti.map_index is None else ti.map_index)


def observe(
    context: Mapping[str, Any], task: TaskRef, outcome: CheckOutcome, state: GateState | None = None, gate: Any = None
) -> Observation:
    """What a task's outcome means for alerts. ``gate`` is its operator, which knows of its feed and its recovery."""
    if isinstance(outcome, CompletenessReport) and not outcome.feed_id:
        # A report from outside a gate has no feed id, so make one from what it says of its feed.
        identity = digest(outcome.source, outcome.marker, outcome.allow_missing, outcome.window.timezone)
        outcome = replace(outcome, feed_id=identity)
    is_backfill = getattr(context.get("dag_run"), "run_type", None) == "backfill"
    finding = Finding.of(outcome, task, state, now=datetime.now(UTC))
    return Observation.of(outcome, with_gate_settings(finding, gate), backfill=task.dag_id if is_backfill else None)


def with_gate_settings(finding: Finding, gate: Any) -> Finding:
    """The finding with its gate's recovery time and ``has_fixed_feed``. An unexpanded mapped operator has neither."""
    run = finding.run
    days = None if run.state is GateState.PASSED else getattr(gate, "recovery_days", None)
    until = run.window.end + timedelta(days) if run.window and days else None
    is_fixed = getattr(gate, "has_fixed_feed", False) and bool(run.task and run.task.map_index < 0)
    return replace(finding, run=replace(run, recovered_until=until, has_fixed_feed=is_fixed))


def callback_observations(context: Mapping[str, Any]) -> Iterator[tuple[Observation, Lookups | None]]:
    """What the task that called back has found, or each gate in the DAG that did."""

    def ended(task: TaskRef, outcome: CheckOutcome, gate: Any) -> Observation:
        on_missing = getattr(gate, "partial_kwargs", vars(gate)).get("on_missing")
        has_passed = isinstance(outcome, CompletenessReport) and (
            outcome.complete or outcome.accepted or (on_missing == "continue" and not outcome.pending)
        )
        return observe(context, task, outcome, GateState.PASSED if has_passed else GateState.HELD_BACK, gate)

    # Only a DAG's callback has a reason. Its "ti", if any, is just the run's last task.
    if "reason" in context:
        for task, outcome in _dag_outcomes(context["dag"], context["run_id"], context.get("dag_run")):
            yield ended(task, outcome, context["dag"].get_task(task.task_id)), None
    elif own := _raised(context.get("exception")) or _pushed(context):
        gate = context["task"]
        yield ended(running_task(context), own, gate), gate.lookups(context) if hasattr(gate, "lookups") else None


def _raised(error: object) -> CheckOutcome | None:
    if isinstance(error, PartitionCheckError):
        return error
    report = getattr(error, "report", None)
    return report if isinstance(report, CompletenessReport) else None


def _pushed(context: Mapping[str, Any]) -> CheckOutcome | None:
    ti = context["ti"]
    if not _is_gate(context["task"]):
        return None
    # The DAG processor calls back for a task that was killed, and on Airflow 3.0 reading an XCom there hangs.
    if not (AIRFLOW_V_3_1_PLUS or context.get("exception") or ti.state in ("success", "skipped")):
        return None
    stored = ti.xcom_pull(task_ids=ti.task_id, key=XCOM_KEY, map_indexes=ti.map_index)
    return _from_json(stored) if stored else None


def _dag_outcomes(dag: Any, run_id: str, dag_run: Any) -> Iterator[tuple[TaskRef, CheckOutcome]]:
    if not AIRFLOW_V_3_1_PLUS:
        log.warning(
            "No alert is sent: a DAG's callback cannot read XComs before Airflow 3.1. "
            "Give the notifier to the sensor as notifier= instead."
        )
        return
    for task in filter(_is_gate, dag.tasks):
        for map_index, stored in _stored_reports(task, run_id):
            if (outcome := _from_json(stored)) and not _is_from_before_a_clear(outcome, dag_run):
                yield TaskRef(dag.dag_id, task.task_id, run_id, map_index), outcome


def _is_from_before_a_clear(outcome: CheckOutcome, dag_run: Any) -> bool:
    """Clearing a finished run starts it anew. What its other gates had found was sent then, and may be over by now."""
    if not (dag_run and dag_run.clear_number and dag_run.start_date and outcome.checked_at):
        return False
    return bool(outcome.checked_at < dag_run.start_date - _CLOCK_SKEW)


def _stored_reports(task: Any, run_id: str) -> Iterator[tuple[int, Any]]:
    """Each map index of the task that left a report, with that report. An unmapped task has index -1."""
    where = {"key": XCOM_KEY, "dag_id": task.dag_id, "task_id": task.task_id, "run_id": run_id}
    # get_all says how many there are, but not which index each belongs to.
    count = len(XCom.get_all(**where) or ())
    indexes = range(-1, conf.getint("core", "max_map_length", fallback=1024))
    return islice(((index, stored) for index in indexes if (stored := XCom.get_one(**where, map_index=index))), count)


def _is_gate(task: Any) -> bool:
    return getattr(task.operator_class, "holds_back", False) is True


def _from_json(stored: Mapping[str, Any]) -> CheckOutcome | None:
    try:
        return CompletenessReport.from_json(stored)
    except PartitionCheckError as error:
        return error
    except Exception:
        log.exception("A gate's report cannot be read, so no alert is sent about it")
        return None
