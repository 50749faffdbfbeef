"""A DAG's gates as a whole: which of them decides a task's window, and which hold back the same load."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from itertools import product
from typing import Any, NamedTuple, TypeVar

from airflow.sdk import XComArg

from airflow_business_calendar.airflow_internals.names import MappedOperator
from airflow_business_calendar.clock import DAY, Window
from airflow_business_calendar.feeds import CompletenessReport, Feed, PartitionCheckError, spec_of
from airflow_business_calendar.feeds.gate_window import gate_period, is_whole_days
from airflow_business_calendar.feeds.periods import Every, length_of
from airflow_business_calendar.feeds.run_history import is_gate
from airflow_business_calendar.operators.partition_check import BasePartitionOperator
from airflow_business_calendar.schedule.which_day import Cadence
from airflow_business_calendar.stored.report import XCOM_KEY
from airflow_business_calendar.timetables.run_facts import cadence_of, run_in
from airflow_business_calendar.version_compat import XComNotFound
from airflow_business_calendar.wording import describe_window

_SKIPPED_WITH_AN_UPSTREAM_TASK = ("all_success", "none_skipped")


class GateWindow(NamedTuple):
    """What one gate checked in a run, or is to check."""

    task: Any
    every: Every
    window: Window


_Periodic = TypeVar("_Periodic", Feed, GateWindow)


def checks_a_feed(task: Any) -> bool:
    """Whether a task, mapped or not, is a gate or a ``PartitionCheckOperator``."""
    kind = getattr(task, "operator_class", None)  # A task that Airflow has stored has no class.
    return isinstance(kind, type) and issubclass(kind, BasePartitionOperator)


def instances_of(task: Any) -> dict[str, BasePartitionOperator] | None:
    """A gate by its id, or those that a mapped one expands to, as ``id[index]``. None if they come from XCom."""
    if isinstance(task, BasePartitionOperator):
        return {task.task_id: task}
    mapped_over = task.expand_input.value
    if isinstance(mapped_over, dict) and all(isinstance(each, list | tuple) for each in mapped_over.values()):
        mapped_over = [dict(zip(mapped_over, values, strict=True)) for values in product(*mapped_over.values())]
    if not isinstance(mapped_over, list | tuple) or not all(isinstance(each, dict) for each in mapped_over):
        return None
    return {f"{task.task_id}[{index}]": task.unmap(arguments) for index, arguments in enumerate(mapped_over)}


def gates_before(task: Any) -> list[Any]:
    """The gates that hold a task back, however far upstream, in the order of their ids."""
    return sorted(filter(is_gate, task.get_flat_relatives(upstream=True)), key=lambda gate: gate.task_id)


def gates_beside(gate: Any) -> list[Any]:
    """The other gates of a gate's DAG."""
    return [task for task in gate.dag.tasks if is_gate(task) and task.task_id != gate.task_id]


def shares_a_load(gate: Any, other: Any) -> bool:
    """Whether some task waits for both gates, or one gate for the other."""
    ours, theirs = ({each.task_id, *each.get_flat_relative_ids(upstream=False)} for each in (gate, other))
    return not ours.isdisjoint(theirs)


def window_of_gates(context: Any) -> Window | None:
    """The window that the gates before the context's task checked. None if it has no gate that counts."""
    found = deciding_gates(context)
    if difference := disagreement(found):
        raise ValueError(
            f"this task has no one window, since {difference}. Take each feed's days from its gate's report, "
            f"gate.output[{XCOM_KEY!r}], or give the gates the same day=."
        )
    return found[0].window if found else None


def deciding_gates(context: Any) -> list[GateWindow]:
    """Of the gates before the context's task, the nearest with the finest period."""
    gates = gates_before(context["dag"].get_task(context["task"].task_id)) if context.get("task") else []
    if not gates:
        return []
    cadence, run_at = cadence_of(context["dag"]), run_in(context).instant
    found = [each for gate in gates for each in _windows_of(gate, context)]
    finest = _finest(found, cadence, run_at)
    further = {gate.task_id for each in finest for gate in gates_before(each.task)}
    return [each for each in finest if each.task.task_id not in further]


def deciding_feed(gates: list[Any], cadence: Cadence, run_at: datetime) -> Feed | None:
    """The feed with the finest period, of those tasks that are gates and take their window from the run."""
    instances = [each for gate in filter(is_gate, gates) for each in (instances_of(gate) or {}).values()]
    feeds = [each.feed for each in instances if not (each.day or each.start)]
    return next(iter(_finest(feeds, cadence, run_at)), None)


def disagreement(found: list[GateWindow]) -> str | None:
    """How the gates differ, unless all have the same time, or the same dates, each in its own zone."""
    for other in found[1:]:
        ours, theirs = found[0].window, other.window
        has_same_dates = is_whole_days(ours) and is_whole_days(theirs) and ours.days == theirs.days
        if not has_same_dates and (ours.start, ours.end) != (theirs.start, theirs.end):
            return (
                f"the gate {found[0].task.task_id!r} checks {describe_window(ours)}, "
                f"but {other.task.task_id!r} checks {describe_window(theirs)}"
            )
    return None


def load_expects_other_data(context: Any) -> bool:
    """Whether skipping the context's gate would skip a task for which another gate expects something."""
    if "task" not in context:
        return False
    gate = context["dag"].get_task(context["task"].task_id)
    others = {other.task_id: other for task in _skipped_with(gate) for other in gates_before(task)}
    if not isinstance(gate, MappedOperator):
        others.pop(gate.task_id, None)
    return any(_expects_anything(other, context) for other in others.values())


def _finest(found: list[_Periodic], cadence: Cadence, run_at: datetime) -> list[_Periodic]:
    """Those with the finest period. One that spans several runs, as a month in a daily DAG, does not count."""
    lengths = [length_of(gate_period(cadence, run_at, each.every)) for each in found]
    counting = (it for it in lengths if it <= DAY or (cadence.usual_gap(run_at) or it) > it * 3 / 4)
    finest = min(counting, default=None)
    return [each for each, length in zip(found, lengths, strict=True) if length == finest]


def _windows_of(gate: Any, context: Any) -> list[GateWindow]:
    """What a gate's reports say. One that has left none, as when it was marked successful, has its planned window."""
    if reports := _reports_of(gate, context):
        return [GateWindow(gate, report.every, report.window) for report in reports]
    instances = (instances_of(gate) or {}).values()
    return [GateWindow(gate, each.feed.every, each.planned_window(context)) for each in instances]


def _reports_of(gate: Any, context: Any) -> list[CompletenessReport]:
    if "ti" in context:
        with suppress(XComNotFound, PartitionCheckError):
            stored = XComArg(gate, XCOM_KEY).resolve(context) or []
            return list(map(CompletenessReport.from_json, [stored] if isinstance(stored, Mapping) else stored))
    return []


def _skipped_with(gate: Any) -> Iterator[Any]:
    pending, seen = [gate], set()
    while pending:
        for task in pending.pop().downstream_list:
            if task.task_id not in seen and task.trigger_rule in _SKIPPED_WITH_AN_UPSTREAM_TASK:
                seen.add(task.task_id)
                pending.append(task)
                yield task


def _expects_anything(gate: Any, context: Any) -> bool:
    """True also where that cannot be told yet: a needless load is better than a lost one."""
    try:
        instances = instances_of(gate)
        return instances is None or any(
            spec_of(each.feed).partitions(each.planned_window(context)) for each in instances.values()
        )
    except Exception:  # Another task's template can raise anything.
        return True
