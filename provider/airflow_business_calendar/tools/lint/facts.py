"""What the checks get to see of a DAG. ``loading`` reads the facts from the real DAG."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from airflow_business_calendar.clock import Window
from airflow_business_calendar.feeds import Feed
from airflow_business_calendar.rules import SelectedDays
from airflow_business_calendar.schedule import PlannedRun
from airflow_business_calendar.tools.plans import Plan

TIMETABLE = "the timetable"


class Gate(NamedTuple):
    """A task that checks a feed. The feed's patterns may still be templates."""

    task_id: str
    feed: Feed
    waits: bool
    """True for the sensor, False for the operator that checks once."""
    window_by: Literal["day", "instants", "run"]
    """Whether the task has ``day``, has ``start`` and ``end``, or takes its run's window."""
    window_of: Callable[[PlannedRun], Window] | None
    """The window that it checks in a run. None if only a real run can tell."""


class Load(NamedTuple):
    """A task that follows several gates, or calls ``data_window``."""

    task_id: str
    asks_in: str | None
    """The zone in which it calls ``data_window``: UTC if it names none. None if no call is seen."""
    window_of: Callable[[PlannedRun], Window]
    """What that call gives it in a run."""
    disagreement_in: Callable[[PlannedRun], str | None]
    """How the gates that decide its window differ in a run, if they do."""


@dataclass(frozen=True)
class DagFacts:
    """One DAG, without anything of Airflow's."""

    plan: Plan
    now: datetime
    naive_dates: Mapping[str, datetime]
    """Under the names of their places, such as "start_date in default_args"."""
    default_timezone: str
    selections: Mapping[str, SelectedDays]
    """The calendars and rules in use, under the names of their users, such as ``TIMETABLE`` or "the task 'wait'"."""
    gates: Sequence[Gate]
    loads: Sequence[Load]

    @property
    def since(self) -> datetime:
        """Where the runs that are still to come begin."""
        return max(self.now, self.plan.dag.start_date or self.now)
