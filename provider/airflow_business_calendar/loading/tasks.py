"""Reads a DAG's tasks: its gates, and the calendars and rules that it uses."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from functools import partial
from types import SimpleNamespace
from typing import Any

import pendulum
from airflow import settings
from airflow.sdk.execution_time import macros as airflow_macros

from airflow_business_calendar import macros
from airflow_business_calendar.analysis.dag import DagFacts, Gate
from airflow_business_calendar.analysis.plan import CalendarPlan
from airflow_business_calendar.calendars import Calendar, CalendarRangeError
from airflow_business_calendar.clock import Window, zone_name
from airflow_business_calendar.loading.timetables import plan_of
from airflow_business_calendar.operators.day_arguments import DayArguments
from airflow_business_calendar.operators.partition_base import BasePartitionOperator
from airflow_business_calendar.partitions import PartitionSpec
from airflow_business_calendar.partitions.hours import given_window
from airflow_business_calendar.partitions.pattern import can_match_several
from airflow_business_calendar.rules import SelectedDays
from airflow_business_calendar.schedule import PlannedRun
from airflow_business_calendar.sensors.completeness import PartitionCompletenessSensor


def facts_of(dag: Any, naive_dates: Mapping[str, datetime], now: datetime) -> tuple[DagFacts, list[str]]:
    """The DAG for the checks, and what about it they cannot judge."""
    plan = plan_of(dag, now)
    selections: dict[str, SelectedDays[Calendar]] = (
        {"the timetable": plan.schedule.days} if isinstance(plan, CalendarPlan) else {}
    )
    gates, unchecked = [], []
    for task in dag.tasks:
        if (days := _days_of(task, dag)) is not None:
            selections[f"the task {task.task_id!r}"] = days
        if isinstance(task, PartitionCompletenessSensor):
            gates.append(_gate(task, dag))
        elif isinstance(kind := task.operator_class, type) and issubclass(kind, PartitionCompletenessSensor):
            unchecked.append(f"the mapped gate {task.task_id!r}, as only a real run knows its arguments")
    facts = DagFacts(plan, now, naive_dates, zone_name(settings.TIMEZONE), selections, gates)

    run = None
    with suppress(CalendarRangeError):
        run = next(plan.after(facts.since), None) if gates else None
    for index, gate in enumerate(gates):
        try:
            if run and gate.window_of:
                gate.window_of(run)
        except Exception as error:
            gates[index] = gate._replace(window_of=None)
            unchecked.append(
                f"the run time against {gate.task_id!r}, whose window takes a real run to work out ({error})"
            )
    return facts, unchecked


def _days_of(task: Any, dag: Any) -> SelectedDays[Calendar] | None:
    if isinstance(task, BasePartitionOperator):
        return _spec(task).delivery_days
    arguments = (getattr(task, "__dict__", {})).values()
    return next((each.resolve(dag).selected for each in arguments if isinstance(each, DayArguments)), None)


def _spec(task: BasePartitionOperator) -> PartitionSpec:
    # The pattern may be a template, and has no bearing on when hours are due.
    return PartitionSpec.of("s3://bucket/%s", **task.options)


def _gate(task: PartitionCompletenessSensor, dag: Any) -> Gate:
    spec = _spec(task)
    several_files = isinstance(task.key_pattern, str) and can_match_several(task.key_pattern)
    return Gate(
        task.task_id, spec, several_files, bool(task.marker_pattern), partial(_window, task, dag, spec.timezone)
    )


def _window(task: PartitionCompletenessSensor, dag: Any, timezone: str, run: PlannedRun) -> Window:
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
        **dates,
        "dag": dag,
        "dag_run": SimpleNamespace(**dates, run_after=run_after, run_type="scheduled", run_id="scheduled", conf={}),
        "ds": start.to_date_string(),
        "ds_nodash": f"{start:%Y%m%d}",
        "ts": start.isoformat(),
        "params": {**dag.params.dump(), **task.params.dump()},
        "macros": SimpleNamespace(**{**vars(airflow_macros), "business_calendar": macros}),
    }
