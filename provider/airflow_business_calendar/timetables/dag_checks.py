"""Checks a parsed DAG against its calendar timetable, and tells the owner in Airflow's UI."""

from __future__ import annotations

import warnings
from datetime import UTC, datetime
from typing import Any

from airflow_business_calendar.clock import to_utc
from airflow_business_calendar.schedule import Restriction
from airflow_business_calendar.schedule.stops import Problem, coming_stop, never_runs, starts_before_data
from airflow_business_calendar.timetables.calendar import calendar_timetable_in, is_parsing_for_a_task


def check_dag(dag: Any) -> None:
    """Raise what makes an import error, and show any lesser problem on the DAG's page.

    A provider cannot add to the warnings in Airflow's UI, and Python's warnings reach only the DAG processor's log.
    """
    timetable = calendar_timetable_in(dag.timetable)
    if timetable is None or is_parsing_for_a_task():
        return
    if timetable is not dag.timetable:
        timetable.validate()  # AssetOrTimeSchedule does not validate what it wraps.

    schedule, restriction = timetable.schedule, restriction_of(dag)
    if problem := starts_before_data(schedule, restriction):
        raise ValueError(f"the DAG {dag.dag_id!r} cannot start: {problem}")
    if problem := never_runs(schedule, restriction):
        warnings.warn(f"in the DAG {dag.dag_id!r}, {problem}", stacklevel=2)
        _show(problem, dag)
    if problem := coming_stop(schedule, datetime.now(UTC)):
        _show(problem, dag)  # The timetable has given the warning.


def _show(problem: Problem, dag: Any) -> None:
    """The tag finds the DAG in Airflow's list, and the description says what is wrong and what to do."""
    if problem.code not in dag.tags:
        dag.tags.add(problem.code)
        dag.description = f"Warning: {problem} {dag.description or ''}".rstrip()


def restriction_of(dag: Any) -> Restriction:
    """The dates that the scheduler will pass to the timetable. The tasks' own dates can widen the DAG's."""
    starts = [each.start_date for each in (dag, *dag.tasks) if each.start_date]
    ends = [each.end_date for each in (dag, *dag.tasks) if each.end_date]
    every_task_ends = all(task.end_date for task in dag.tasks)
    earliest = min(starts, default=None)
    latest = max(ends, default=None) if every_task_ends else dag.end_date
    return Restriction(earliest and to_utc(earliest), latest and to_utc(latest), dag.catchup)
