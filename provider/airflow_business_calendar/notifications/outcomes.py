"""Finds, from a callback's context, what the completeness gates found."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

from airflow.providers.common.compat.sdk import XCom, conf

from airflow_business_calendar.alerts import Gate
from airflow_business_calendar.partitions import CompletenessReport, PartitionCheckError
from airflow_business_calendar.version_compat import AIRFLOW_V_3_1_PLUS

Outcome = CompletenessReport | PartitionCheckError

_XCOM_KEY = "completeness"
_CLOCK_SKEW = timedelta(minutes=1)

log = logging.getLogger(__name__)


def running_gate(context: Mapping[str, Any]) -> Gate:
    ti = context["ti"]
    return _gate(ti.dag_id, ti.task_id, ti.run_id, ti.map_index)


def callback_outcomes(context: Mapping[str, Any]) -> Iterator[tuple[Gate, Outcome]]:
    """The outcome of the task that called back, or of each gate in the DAG that did."""
    # Only a DAG's callback has a reason. Its "ti", if any, is just the run's last task.
    if "reason" in context:
        yield from _dag_outcomes(context["dag"], context["run_id"], context.get("dag_run"))
    elif outcome := _raised(context.get("exception")) or _pushed(context):
        yield running_gate(context), outcome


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


def _dag_outcomes(dag: Any, run_id: str, dag_run: Any) -> Iterator[tuple[Gate, Outcome]]:
    if not AIRFLOW_V_3_1_PLUS:
        log.warning(
            "Nothing is sent to Slack: a DAG's callback cannot read XComs before Airflow 3.1. "
            "Give the notifier to the sensor as notifier= instead."
        )
        return
    for task in filter(_is_gate, dag.tasks):
        for map_index, stored in _stored_reports(task, run_id):
            if (outcome := _from_json(stored)) and not _is_from_before_a_clear(stored, dag_run):
                yield _gate(dag.dag_id, task.task_id, run_id, map_index), outcome


def _is_from_before_a_clear(stored: Mapping[str, Any], dag_run: Any) -> bool:
    """Clearing a finished run starts it anew. What its other gates had found was told then, and may be over by now."""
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
        log.exception("A gate's report cannot be read, so Slack is told nothing about it")
        return None


def _gate(dag_id: str, task_id: str, run_id: str, map_index: int | None) -> Gate:
    base_url = conf.get("api", "base_url", fallback=None) or "http://localhost:8080"
    return Gate(dag_id, task_id, run_id, -1 if map_index is None else map_index, base_url)
