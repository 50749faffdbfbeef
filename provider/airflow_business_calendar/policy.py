"""The cluster policy that keeps a DAG from stopping in silence. Unlike a timetable, it sees the DAG's dates.

Airflow loads this module while it is itself being imported, so nothing else is imported at the top.
"""

import sys
from typing import Any

from airflow.policies import hookimpl


@hookimpl(trylast=True)  # A deployment's own policy may change the dates.
def dag_policy(dag: Any) -> None:
    # No DAG has a calendar timetable unless its file has imported one.
    if "airflow_business_calendar.timetables.calendar" in sys.modules:
        from airflow_business_calendar.timetables.dag_checks import check_dag

        check_dag(dag)
