"""Work that a branch does once a period, such as a month's close. An edit can lose or repeat it and move no run."""

from __future__ import annotations

import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date

from airflow_business_calendar.rules.periods import Span
from airflow_business_calendar.tools.diff.deployment import Deployment
from airflow_business_calendar.tools.plans import BranchDay
from airflow_business_calendar.wording import dated, listed


def harmed_branches(deployment: Deployment) -> Iterator[tuple[str, str, str]]:
    """The kind of harm, its message and its fix, for the first period in which each branch is lost or repeated."""
    old, new = _by_period(deployment.old_branch_days), _by_period(deployment.new_branch_days)
    done, planned, coming = (
        {each.run.business_date for each in runs} for runs in (deployment.done, deployment.old.runs, deployment.coming)
    )
    horizon = min(deployment.last_day, max(coming, default=date.min))
    reported = set()
    for task_id, period in filter(new.__contains__, old):
        old_days, new_days = old[task_id, period], new[task_id, period]
        if task_id in reported or min(new_days) > horizon:
            continue
        had, to_come = old_days & done, new_days & (coming - (old_days & done))
        subject = f"The work after the task {task_id!r}, for {period.start} to {period.end},"
        if len(had) + len(to_come) < min(len(old_days & planned), len(new_days)):
            day = max(new_days - had - to_come)
            why = "has had its run" if day in done else "gets no run"
            yield (
                "lost",
                f"{subject} would never run: its day is {dated(day)}, which {why}.",
                _make_up(deployment, task_id, day),
            )
        elif had and len(had) + len(to_come) > max(len(old_days), len(new_days)):
            again = dated(min(to_come))
            message = (
                f"{subject} ran for {listed([dated(day) for day in sorted(had)])}, and would run again for {again}."
            )
            # Once the old schedule has got past that day, the new one does not go back to it.
            safe = min((day for day in planned if day >= max(to_come)), default=max(to_come))
            yield "repeated", message, f"Deploy after the run for {dated(safe)}."
        else:
            continue
        reported.add(task_id)


def _by_period(branch_days: Sequence[BranchDay]) -> dict[tuple[str, Span], set[date]]:
    days = defaultdict(set)
    for task_id, day, period in branch_days:
        days[task_id, period].add(day)
    return days


def _make_up(deployment: Deployment, task_id: str, day: date) -> str:
    """Clearing keeps the run's logical date, by which other DAGs wait for it, and repeats no task before the branch."""
    run = next((each.run for each in reversed(deployment.done) if each.run.business_date == day), None)
    if run is None:
        return "Give the task the calendar of the DAG, and rules that select only days on which the DAG runs."
    instant = run.start.isoformat()
    flags = [f"--task-regex={task_id}", "--downstream", "--start-date", instant, "--end-date", instant]
    arguments = shlex.join([*flags, str(deployment.new.plan.dag.dag_id)])
    return (
        f"Once it is deployed, clear that task: `airflow tasks clear {arguments}` "
        "If the DAG's bundle keeps versions, clear it in Airflow's UI instead, and choose the latest version."
    )
