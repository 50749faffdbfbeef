"""The cluster policy that keeps a DAG from stopping in silence. Unlike a timetable, it sees the DAG's dates.

Airflow loads this module while it is itself being imported, so nothing else is imported at the top.
"""

from typing import Any

from airflow.policies import hookimpl


@hookimpl(trylast=True)  # A deployment's own policy may change the dates.
def dag_policy(dag: Any) -> None:
    from airflow_business_calendar.deadlines import check_deadlines
    from airflow_business_calendar.operators.day_operator import check_late_tasks
    from airflow_business_calendar.timetables.calendar import check_dag

    check_late_tasks(dag)
    check_dag(dag)
    check_deadlines(dag)
