# TRANSITION
from typing import Any

from airflow_business_calendar.loading.dag_files import DagFile, muted, read_dag_files
from airflow_business_calendar.loading.dag_files import load_dag as one_dag

__all__ = ["DagFile", "muted", "one_dag", "plan_of", "read_dag_files"]


def plan_of(dag: Any, now: Any) -> Any:
    from airflow_business_calendar.loading import timetables

    return timetables.plan_of(dag, now)
