"""From DAG files to the plan of each DAG in them."""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from airflow_business_calendar.tools.loading.dag_files import muted, read_dag_files
from airflow_business_calendar.tools.plans.saved import PlanSet, installed_libraries


def load_plans(
    paths: list[Path], now: datetime, *, verbose: bool, on_file: Callable[[int], None]
) -> tuple[PlanSet, dict[str, Path]]:
    """The plans, and each DAG's file. A file that fails is among the errors, and the others are still read."""
    with muted(verbose):  # Airflow may print as it is imported.
        from airflow_business_calendar.tools.loading.timetables import plan_of

    found, files = PlanSet({}, [], installed_libraries()), {}
    for file in read_dag_files(paths, verbose=verbose):
        problems = list(file.duplicates.values())
        if file.error:
            problems.append(f"It fails to import: {file.error}")
        for dag in file.dags:
            if dag.dag_id in found.plans:
                continue
            try:
                with muted(verbose):
                    found.plans[dag.dag_id], files[dag.dag_id] = plan_of(dag, now), file.path
            except ValueError as error:
                problems.append(str(error))
        found.errors.extend({"file": str(file.path), "message": problem} for problem in problems)
        on_file(1)
    return found, files
