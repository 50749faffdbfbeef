"""Lets ``ExternalTaskSensor`` find the matching run of a DAG on another calendar."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pendulum

from airflow_business_calendar.macros import business_date
from airflow_business_calendar.timetables.calendar import calendar_timetable_in

if TYPE_CHECKING:
    from collections.abc import Callable
    from datetime import datetime

    from airflow_business_calendar.timetables.calendar import CalendarTimetable


def upstream_run(timetable: CalendarTimetable) -> Callable[..., datetime]:
    """An ``execution_date_fn``: the upstream DAG's latest run for a business date at or before this run's.

    :param timetable: The upstream DAG's timetable.

    >>> from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
    >>> tokyo = CalendarTimetable("JPTO", hour=18)
    >>> with DAG("new_york_books", schedule=CalendarTimetable("USNY")):
    ...     tokyo_done = ExternalTaskSensor(
    ...         task_id="tokyo_done", external_dag_id="tokyo_books", execution_date_fn=upstream_run(tokyo)
    ...     )
    """
    upstream = calendar_timetable_in(timetable)
    if upstream is None:
        raise ValueError(
            f"upstream_run() got {timetable!r}, which has no business dates. Give the upstream DAG's CalendarTimetable."
        )

    def upstream_logical_date(_logical_date: datetime, **context: Any) -> datetime:
        day = business_date(context)
        found = upstream.schedule.run_times.last_day_on_or_before(day)
        if found is None or not (runs := upstream.schedule.runs_on(found)):
            raise ValueError(
                f"the upstream schedule ({upstream.summary}) has no run for {day} or earlier. Start this DAG later."
            )
        return pendulum.instance(runs[-1].start)

    return upstream_logical_date
