"""The backfill command that makes exactly some runs."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from itertools import islice

from airflow_business_calendar.schedule import PlannedRun
from airflow_business_calendar.tools.plans.plan import Plan


def backfill_command(plan: Plan, runs: Sequence[PlannedRun]) -> list[str] | None:
    """The command in shell-quoted pieces, or None if no pair of dates gives these runs and no others."""
    if not runs:
        return None
    first, last = runs[0], runs[-1]
    # Most timetables bound the logical date, but Airflow's trigger timetables bound the run time. So try it out.
    for earliest, latest in ((first.start, last.start), (first.run_at, last.run_at)):
        if list(islice(plan.backfilled(earliest, latest), len(runs) + 1)) == list(runs):
            dag_id = plan.dag.dag_id or "DAG_ID"
            separator = "=" if dag_id.startswith("-") else " "
            pieces = [
                f"airflow backfill create --dag-id{separator}{shlex.quote(dag_id)}",
                shlex.join(["--from-date", earliest.isoformat(), "--to-date", latest.isoformat()]),
            ]
            if plan.dag.depends_on_past:  # Airflow refuses to backfill such a DAG without it.
                pieces.append("--reprocess-behavior failed")
            return pieces
    return None
