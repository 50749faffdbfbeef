"""Finds, from a task's or a callback's context, which gates ran and what they found."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

from airflow_business_calendar.alerts import TaskRef
from airflow_business_calendar.feeds import CompletenessReport, PartitionCheckError
from airflow_business_calendar.version_compat import AIRFLOW_V_3_1_PLUS, XCom, conf

Outcome = CompletenessReport | PartitionCheckError

_XCOM_KEY = "completeness"
_CLOCK_SKEW = timedelta(minutes=1)

log = logging.getLogger(__name__)


def running_task(context: Mapping[str, Any]) -> TaskRef:
    ti = context["ti"]
    return _task(ti.dag_id, ti.task_id, ti.run_id, ti.map_index)._replace(try_number=getattr(ti, "try_number", None))


def callback_outcomes(context: Mapping[str, Any]) -> Iterator[tuple[TaskRef, Outcome]]:
    """The outcome of the task that called back, or of each gate in the DAG that did."""
    if _is_dag_callback(context):
        yield from _dag_outcomes(context["dag"], context["run_id"], context.get("dag_run"))
    elif outcome := _raised(context.get("exception")) or _pushed(context):
        yield running_task(context), outcome


def backfill_of(context: Mapping[str, Any], task: TaskRef) -> str | None:
    """A name that all runs of one backfill share, or None for any other run.

    A task is not told its backfill's id. But a DAG has one backfill at a time, which creates all its runs at its
    start. So the DAG's number of backfill runs stays the same during a backfill, and differs in the next.
    """
    if getattr(context.get("dag_run"), "run_type", None) != "backfill":
        return None
    if not _is_dag_callback(context):
        try:
            run_ids = context["ti"].get_task_states(dag_id=task.dag_id, task_ids=[task.task_id])
            return f"{task.dag_id} {sum(run_id.startswith('backfill__') for run_id in run_ids)}"
        except Exception as error:
            log.warning("Could not count the DAG's runs, so this backfill may ping twice: %r", error)
    return task.dag_id


def _is_dag_callback(context: Mapping[str, Any]) -> bool:
    # Only a DAG's callback has a reason. Its "ti", if any, is just the run's last task.
    return "reason" in context


def _raised(error: object) -> Outcome | None:
    if isinstance(error, PartitionCheckError):
        return error
    report = getattr(error, "report", None)
    return report if isinstance(report, CompletenessReport) else None


def _pushed(context: Mapping[str, Any]) -> Outcome | None:
    ti = context["ti"]
    if not _is_gate(context["task"]):
        return None
    # The DAG processor calls back for a task that was killed, and on Airflow 3.0 reading an XCom there hangs.
    if not (AIRFLOW_V_3_1_PLUS or context.get("exception") or ti.state in ("success", "skipped")):
        return None
    stored = ti.xcom_pull(task_ids=ti.task_id, key=_XCOM_KEY, map_indexes=ti.map_index)
    return _from_json(stored) if stored else None


def _dag_outcomes(dag: Any, run_id: str, dag_run: Any) -> Iterator[tuple[TaskRef, Outcome]]:
    if not AIRFLOW_V_3_1_PLUS:
        log.warning(
            "No alert is sent: a DAG's callback cannot read XComs before Airflow 3.1. "
            "Give the notifier to the sensor as notifier= instead."
        )
        return
    for task in filter(_is_gate, dag.tasks):
        for map_index, stored in _stored_reports(task, run_id):
            if (outcome := _from_json(stored)) and not _is_from_before_a_clear(stored, dag_run):
                yield _task(dag.dag_id, task.task_id, run_id, map_index), outcome


def _is_from_before_a_clear(stored: Mapping[str, Any], dag_run: Any) -> bool:
    """Clearing a finished run starts it anew. What its other gates had found was sent then, and may be over by now."""
    if not (dag_run and dag_run.clear_number and dag_run.start_date and "checked_at" in stored):
        return False
    return bool(datetime.fromisoformat(stored["checked_at"]) < dag_run.start_date - _CLOCK_SKEW)


def _stored_reports(task: Any, run_id: str) -> Iterator[tuple[int, Any]]:
    """Each map index of the task that left a report, with that report. An unmapped task has index -1."""
    where = {"key": _XCOM_KEY, "dag_id": task.dag_id, "task_id": task.task_id, "run_id": run_id}
    # get_all says how many there are, but not which index each belongs to.
    count = len(XCom.get_all(**where) or ())
    indexes = range(-1, conf.getint("core", "max_map_length", fallback=1024))
    return islice(((index, stored) for index in indexes if (stored := XCom.get_one(**where, map_index=index))), count)


def _is_gate(task: Any) -> bool:
    # By name, because the sensor's module lies in a layer above this one.
    return any(cls.__name__ == "PartitionCompletenessSensor" for cls in task.operator_class.__mro__)


def _from_json(stored: Mapping[str, Any]) -> Outcome | None:
    try:
        return CompletenessReport.from_json(stored)
    except PartitionCheckError as error:
        return error
    except Exception:
        log.exception("A gate's report cannot be read, so no alert is sent about it")
        return None


def _task(dag_id: str, task_id: str, run_id: str, map_index: int | None) -> TaskRef:
    base_url = conf.get("api", "base_url", fallback=None) or "http://localhost:8080"
    return TaskRef(dag_id, task_id, run_id, -1 if map_index is None else map_index, base_url)
