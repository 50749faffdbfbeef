"""Reads a DAG's tasks: its gates, and the calendars and rules that it uses."""

from __future__ import annotations

import inspect
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from types import SimpleNamespace
from typing import Any

from airflow import settings

from airflow_business_calendar import macros
from airflow_business_calendar.airflow_internals.names import airflow_macros
from airflow_business_calendar.clock import TICK, Window, zone_name
from airflow_business_calendar.feeds import spec_of
from airflow_business_calendar.feeds.run_history import Slot
from airflow_business_calendar.operators.day_operator import DayOperator
from airflow_business_calendar.operators.gates import (
    checks_a_feed,
    deciding_gates,
    disagreement,
    gates_before,
    instances_of,
)
from airflow_business_calendar.operators.partition_check import BasePartitionOperator
from airflow_business_calendar.operators.run_history import scheduled_run
from airflow_business_calendar.rules import SelectedDays
from airflow_business_calendar.schedule import PlannedRun
from airflow_business_calendar.tools.dag_facts import TIMETABLE, DagFacts, Gate, Load, WindowBy
from airflow_business_calendar.tools.feed_status import ALL_TIME
from airflow_business_calendar.tools.loading.timetables import plan_of
from airflow_business_calendar.tools.plans import CalendarPlan

_CALL_OF_DATA_WINDOW = re.compile(r"""\bdata_window\((?:[^()]*?["'](\w+/[\w/+-]+)["'])?""")


def facts_of(dag: Any, naive_dates: Mapping[str, datetime], now: datetime) -> tuple[DagFacts, list[str]]:
    """The DAG for the checks, and what about it they cannot judge."""
    plan = plan_of(dag, now)
    selections: dict[str, SelectedDays] = {}
    gates: list[Gate] = []
    facts = DagFacts(plan, now, naive_dates, zone_name(settings.TIMEZONE), selections, gates, _loads(dag))
    if isinstance(plan, CalendarPlan):
        selections[TIMETABLE] = plan.schedule.days

    unchecked = []
    for task in dag.tasks:
        if not checks_a_feed(task):
            if isinstance(task, DayOperator):
                selections[f"the task {task.task_id!r}"] = task.days_in(dag).selected
            continue
        instances = instances_of(task)
        if instances is None:
            unchecked.append(f"the mapped gate {task.task_id!r}, as only a real run knows its arguments")
        for name, instance in (instances or {}).items():
            window_by: WindowBy = "day" if instance.day else "instants" if instance.start else "run"
            gate = Gate(name, instance.feed, instance.holds_back, window_by, partial(_window, instance, dag))
            try:
                for run in facts.runs_at([timedelta()]):
                    _window(instance, dag, run)
            except Exception as error:  # A user's template can raise anything.
                gate = gate._replace(window_of=None)
                if gate.waits:
                    unchecked.append(f"the run time against {name!r}, whose window takes a real run ({error})")
            gates.append(gate)
            if (delivery_days := spec_of(gate.feed).delivery_days) is not None:
                selections[f"the task {name!r}"] = delivery_days
    return facts, unchecked


def span_of(gate: BasePartitionOperator, now: datetime) -> Window:
    """From the gate's first planned window to its last. An end that the DAG's file does not settle is left open."""
    span, dag = ALL_TIME, gate.dag
    # There may be no planned run, a calendar's data may end, and a user's template can raise anything.
    with suppress(Exception):
        if dag.start_date:
            first = next(plan_of(dag, now).after(dag.start_date - TICK))
            span = replace(span, start=_window(gate, dag, first).start)
    with suppress(Exception):
        if dag.end_date:
            [last] = plan_of(dag, now).until(ALL_TIME.end, 1)
            span = replace(span, end=_window(gate, dag, last).end)
    return span


def context_outside_a_run(dag: Any, task: Any) -> dict[str, Any]:
    """What templates can use whichever the run is."""
    return {
        "dag": dag,
        "task": task,
        "params": {**dag.params.dump(), **task.params.dump()},
        "macros": SimpleNamespace(**{**vars(airflow_macros), "business_calendar": macros}),
    }


def _loads(dag: Any) -> list[Load]:
    has_several_gates = sum(map(checks_a_feed, dag.tasks)) > 1
    loads = []
    for task in dag.tasks:
        call = _CALL_OF_DATA_WINDOW.search(_code_of(task))
        if call or (has_several_gates and not checks_a_feed(task) and len(gates_before(task)) > 1):
            loads.append(_load(task, dag, call))
    return loads


def _load(task: Any, dag: Any, call: re.Match[str] | None) -> Load:
    zone = call[1] if call else None
    return Load(
        task.task_id,
        zone_asked=(zone or "UTC") if call else None,
        window_of=lambda run: macros.data_window(_context(dag, task, run), zone),
        disagreement_in=lambda run: disagreement(deciding_gates(_context(dag, task, run))),
    )


def _code_of(task: Any) -> str:
    """The templates of a task, and the source of its own function."""
    arguments = getattr(task, "partial_kwargs", vars(task))
    code = [str(arguments.get(name)) for name in task.template_fields]
    with suppress(OSError, TypeError):
        code.append(inspect.getsource(arguments.get("python_callable")))
    return "\n".join(code)


def _window(task: BasePartitionOperator, dag: Any, run: PlannedRun) -> Window:
    return task.planned_window(_context(dag, task, run))


def _context(dag: Any, task: Any, run: PlannedRun) -> dict[str, Any]:
    return context_outside_a_run(dag, task) | scheduled_run(Slot(run.run_at, run.start, run.end))
