"""Reads a DAG's tasks: its gates, and the calendars and rules that it uses."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from functools import partial
from itertools import product
from types import SimpleNamespace
from typing import Any

import pendulum
from airflow import settings
from airflow.sdk.execution_time import macros as airflow_macros

from airflow_business_calendar import macros
from airflow_business_calendar.calendars import Calendar, CalendarRangeError
from airflow_business_calendar.clock import Window, zone_name
from airflow_business_calendar.feeds import given_window
from airflow_business_calendar.operators.day_arguments import DayArguments
from airflow_business_calendar.operators.partition_base import BasePartitionOperator
from airflow_business_calendar.rules import SelectedDays
from airflow_business_calendar.schedule import PlannedRun
from airflow_business_calendar.sensors.completeness import PartitionCompletenessSensor
from airflow_business_calendar.tools.lint.facts import TIMETABLE, DagFacts, Gate
from airflow_business_calendar.tools.loading.timetables import plan_of
from airflow_business_calendar.tools.plans.plan import CalendarPlan


def facts_of(dag: Any, naive_dates: Mapping[str, datetime], now: datetime) -> tuple[DagFacts, list[str]]:
    """The DAG for the checks, and what about it they cannot judge."""
    plan = plan_of(dag, now)
    selections: dict[str, SelectedDays[Calendar]] = {}
    gates: list[Gate] = []
    facts = DagFacts(plan, now, naive_dates, zone_name(settings.TIMEZONE), selections, gates)
    if isinstance(plan, CalendarPlan):
        selections[TIMETABLE] = plan.schedule.days

    unchecked = []
    for task in dag.tasks:
        if not is_gate(task):
            if (days := _days_of(task, dag)) is not None:
                selections[f"the task {task.task_id!r}"] = days
            continue
        instances = instances_of(task)
        if instances is None:
            unchecked.append(f"the mapped gate {task.task_id!r}, as only a real run knows its arguments")
        for name, instance in (instances or {}).items():
            gate = _gate(name, instance, dag)
            if problem := _why_no_window(gate, facts):
                gate = gate._replace(window_of=None)
                if gate.waits:
                    unchecked.append(
                        f"the run time against {name!r}, whose window takes a real run to work out ({problem})"
                    )
            gates.append(gate)
            if gate.feed.delivery_days is not None:
                selections[f"the task {name!r}"] = gate.feed.delivery_days
    return facts, unchecked


def is_gate(task: Any) -> bool:
    """Whether a task, mapped or not, checks a feed."""
    return isinstance(task.operator_class, type) and issubclass(task.operator_class, BasePartitionOperator)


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


def context_outside_a_run(dag: Any, task: Any) -> dict[str, Any]:
    """What templates can use whichever the run is."""
    return {
        "dag": dag,
        "task": task,
        "params": {**dag.params.dump(), **task.params.dump()},
        "macros": SimpleNamespace(**{**vars(airflow_macros), "business_calendar": macros}),
    }


def _days_of(task: Any, dag: Any) -> SelectedDays[Calendar] | None:
    arguments = getattr(task, "__dict__", {}).values()
    return next((each.resolve(dag).selected for each in arguments if isinstance(each, DayArguments)), None)


def _gate(name: str, task: BasePartitionOperator, dag: Any) -> Gate:
    feed = task.feed
    return Gate(
        name,
        feed,
        waits=isinstance(task, PartitionCompletenessSensor),
        window_by="day" if task.day else "instants" if task.start else "run",
        window_of=partial(_window, task, dag, feed.timezone),
    )


def _why_no_window(gate: Gate, facts: DagFacts) -> str | None:
    """Try the gate's templates on the next run."""
    run = None
    with suppress(CalendarRangeError):
        run = next(facts.plan.after(facts.since), None)
    try:
        if run and gate.window_of:
            gate.window_of(run)
    except Exception as error:  # A user's template can raise anything.
        return str(error)
    return None


def _window(task: BasePartitionOperator, dag: Any, timezone: str, run: PlannedRun) -> Window:
    context = _context(dag, task, run)
    given = [task.day, task.start, task.end]
    if any(given):
        environment = dag.get_template_env()
        given = [environment.from_string(each).render(context) if isinstance(each, str) else each for each in given]
    return given_window(given[0], given[1], given[2], timezone) or macros.data_window(context, timezone)


def _context(dag: Any, task: Any, run: PlannedRun) -> dict[str, Any]:
    """The dates of a scheduled run's context. Variables, connections and XComs would need a database."""
    start, end, run_after = map(pendulum.instance, (run.start, run.end, run.run_at))
    dates = {"logical_date": start, "data_interval_start": start, "data_interval_end": end}
    return {
        **context_outside_a_run(dag, task),
        **dates,
        "dag_run": SimpleNamespace(**dates, run_after=run_after, run_type="scheduled", run_id="scheduled", conf={}),
        "ds": start.to_date_string(),
        "ds_nodash": f"{start:%Y%m%d}",
        "ts": start.isoformat(),
    }
