"""Lets ``ExternalTaskSensor`` find the matching run of a DAG on another calendar."""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any, Literal

import pendulum

from airflow_business_calendar.airflow_internals.scheduling import wait_for_nothing
from airflow_business_calendar.clock import DAY
from airflow_business_calendar.macros import business_date
from airflow_business_calendar.timetables.calendar import CalendarTimetable, calendar_timetable_in
from airflow_business_calendar.validation import as_choice


def upstream_run(
    timetable: CalendarTimetable, match: Literal["latest", "previous", "same"] = "latest"
) -> Callable[..., datetime | list[datetime]]:
    """An ``execution_date_fn`` that finds the upstream DAG's run by business date.

    :param timetable: The upstream DAG's timetable.
    :param match: ``"latest"`` is its latest run for this run's business date or an earlier one, and ``"previous"`` its
        latest for an earlier one. ``"same"`` is its run for this date; if it plans none, the sensor succeeds at once.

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
    match = as_choice(match, ("latest", "previous", "same"), "match")

    def upstream_logical_date(_logical_date: datetime, **context: Any) -> datetime | list[datetime]:
        day = business_date(context) - (DAY if match == "previous" else timedelta())
        if match == "same" and not upstream.schedule.runs_on(day):
            wait_for_nothing(context["ti"].task)
            return []
        found = upstream.schedule.last_day_on_or_before(day)
        if found is None or not (runs := upstream.schedule.runs_on(found)):
            raise ValueError(
                f"the upstream schedule ({upstream.summary}) has no run for {day} or earlier. Start this DAG later."
            )
        return pendulum.instance(runs[-1].start)

    return upstream_logical_date
