"""Validates a calendar timetable that ``AssetOrTimeSchedule`` wraps, which Airflow leaves undone.

Without this, such a DAG would stop in silence where its calendar's data ends. Airflow loads this module while it is
itself being imported, so nothing else is imported at the top.
"""

from typing import Any

from airflow.policies import hookimpl


@hookimpl
def dag_policy(dag: Any) -> None:
    if hasattr(dag.timetable, "timetable"):
        from airflow_business_calendar.timetables.calendar import calendar_timetable_in

        if timetable := calendar_timetable_in(dag.timetable):
            timetable.validate()
