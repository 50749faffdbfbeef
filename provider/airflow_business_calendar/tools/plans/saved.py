"""A plan saved as JSON, to compare with later."""

from __future__ import annotations

import json
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime
from functools import lru_cache
from importlib.metadata import distributions
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, Self

from airflow_business_calendar.calendars import CalendarRangeError
from airflow_business_calendar.clock import DAY, Window, zone_name
from airflow_business_calendar.rules.periods import Span
from airflow_business_calendar.schedule import PlannedRun, Schedule
from airflow_business_calendar.schedule.which_day import Cadence
from airflow_business_calendar.stored.saved_plan import SAVED_PLAN, StoredDagPlan, StoredPlan, StoredRun
from airflow_business_calendar.tools.plans import (
    NEARBY,
    BranchDay,
    CalendarPlan,
    DagDetails,
    ListedRun,
    Listing,
    Plan,
    list_runs,
)

MOST_BYTES = 1024**3

_SAVED_DETAILS = [name for name in DagDetails._fields if name != "branches"]  # Those are saved as their days.
_UNKNOWN_KEYS = ("from", "to", "cause")
_LIBRARIES = (
    "airflow-provider-business-calendar",
    "apache-airflow",
    "exchange-calendars",
    "holidays",
    "pandas-market-calendars",
    "tzdata",
)


class PlanSet(NamedTuple):
    """The plans of some DAG files, or of a saved plan."""

    plans: dict[str, Plan]
    """By DAG id."""
    errors: list[dict[str, str]]
    """What kept other DAGs from being read, each with a ``file`` and a ``message``."""
    libraries: dict[str, str]
    """The versions of the libraries that decide the runs."""


def installed_libraries() -> dict[str, str]:
    return {name: installed.version for name in _LIBRARIES for installed in islice(distributions(name=name), 1)}


def listing_to_json(listing: Listing, first: date, last: date) -> dict[str, Any]:
    """One of a saved plan's ``dags``. It also holds the runs before ``first``, which decide what an edit repeats."""
    plan = listing.plan
    earlier_from = first - plan.reach
    earlier = list_runs(plan, earlier_from, first - DAY)
    if not earlier.runs:
        with suppress(CalendarRangeError):
            earlier_from = min([earlier_from, *map(plan.day_of, plan.up_to_day(first - DAY, 1))])
        earlier = list_runs(plan, earlier_from, first - DAY)
    return {name: getattr(plan.dag, name) for name in _SAVED_DETAILS} | {
        "schedule": plan.summary,
        "timezone": plan.timezone,
        "caveat": plan.caveat,
        "timetable": plan.definition if plan.has_calendar else None,
        "crons": () if plan.has_calendar else plan.crons,
        "unknown": [dict(zip(_UNKNOWN_KEYS, days, strict=True)) for days in listing.unknown],
        "earlier_unknown": [dict(zip(_UNKNOWN_KEYS, days, strict=True)) for days in earlier.unknown],
        "earlier_runs": [listed_run_to_json(plan, each) for each in earlier.runs],
        "runs": [listed_run_to_json(plan, each) for each in listing.runs],
        "branch_days": [[task, day, period._asdict()] for task, day, period in plan.branch_days(earlier_from, last)],
    }


def run_to_json(plan: Plan, run: PlannedRun) -> dict[str, Any]:
    """The fields that a run has in the JSON of every command."""
    return {
        "business_date": _iso(run.business_date),
        "local": run.run_at.astimezone(plan.zone).isoformat(),
        "utc": _iso(run.run_at),
        "logical_date": _iso(run.start),
        "interval": {"start": _iso(run.start), "end": _iso(run.end)} if run.start < run.end else None,
        "assumed": plan.is_assumed(run.business_date),
    }


def listed_run_to_json(plan: Plan, listed: ListedRun) -> dict[str, Any]:
    return {
        "day": _iso(listed.day),
        **run_to_json(plan, listed.run),
        "window": {"start": _iso(listed.window.start), "end": _iso(listed.window.end)},
        "rule": listed.rule,
        "period": listed.period and listed.period._asdict(),
        "why_moved": listed.why_moved,
        "assumed": listed.is_assumed,
    }


@lru_cache(maxsize=4096)
def _iso(value: date) -> str:
    """A day, or an instant in UTC. Most come again, in the same run or in the next DAG."""
    return value.isoformat()


def read_saved_plan(path: Path) -> PlanSet:
    """The plans that ``plan --format json`` wrote to ``path``."""
    if path.stat().st_size > MOST_BYTES:
        raise ValueError(f"{path} is over the limit of 1 GiB for a saved plan. Save fewer DAGs or fewer days.")
    try:
        stored = SAVED_PLAN.load(json.loads(path.read_bytes()), StoredPlan)
        plans: dict[str, Plan] = {dag.dag_id: SavedPlan(dag, Span(stored.first, stored.last)) for dag in stored.dags}
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"{path} is not a saved plan that can be read ({error}). "
            "Save one with `business-calendar plan PATH --format json`."
        ) from None
    return PlanSet(plans, stored.errors, stored.libraries)


class SavedPlan(Plan):
    """The runs as they were listed, whatever the holiday libraries say today."""

    def __init__(self, saved: StoredDagPlan, days: Span) -> None:
        self.dag = DagDetails(**{name: getattr(saved, name) for name in _SAVED_DETAILS})
        self.timezone, self.summary, self.caveat = zone_name(saved.timezone), saved.schedule, saved.caveat
        self.has_calendar = saved.timetable is not None
        self.crons = saved.crons
        if saved.timetable:
            with suppress(ValueError, KeyError, TypeError):
                self.as_schedule = Schedule.from_payload(saved.timetable)
        self._branch_days = [BranchDay(task, day, Span(span.start, span.end)) for task, day, span in saved.branch_days]
        self.cadence = Cadence(self.timezone)

        runs = sorted(_listed_run(run, self.timezone) for run in [*saved.earlier_runs, *saved.runs])
        self._listed = {each.run: each for each in runs}
        self._runs = list(self._listed)
        self.has_periods = bool(self._branch_days) or any(each.period for each in runs)
        self._days = Span(min([days.start - self.reach, *(each.day for each in runs)]), days.end)
        self._unknown = [*saved.earlier_unknown, *saved.unknown]

    def branch_days(self, first: date, last: date) -> Iterator[BranchDay]:
        return (each for each in self._branch_days if first <= each.day <= last)

    def as_timetable(self) -> Plan:
        """The plan of the saved ``CalendarTimetable``, which can be asked, if it gives these very runs; else this."""
        if self.has_calendar and self.as_schedule:
            with suppress(ValueError):
                plan = CalendarPlan(self.as_schedule, self.dag)
                if [each.run for each in list_runs(plan, *self._days).runs] == self._runs:
                    return plan
        return self

    def after(self, instant: datetime) -> Iterator[PlannedRun]:
        return iter(self._runs[self._count_until(instant) :])

    def until(self, instant: datetime, count: int) -> list[PlannedRun]:
        return self._runs[: self._count_until(instant)][-count:]

    def on_days(self, first: date, last: date) -> Iterator[PlannedRun]:
        if not (self._days.contains(first) and self._days.contains(last)):
            raise CalendarRangeError(f"the saved plan covers only {self._days.start} to {self._days.end}.", first)
        for unknown in self._unknown:
            if first <= unknown.last and unknown.first <= last:
                raise CalendarRangeError(unknown.cause, unknown.first)
        near = self._runs[self._count_until(self._noon(first) - NEARBY) : self._count_until(self._noon(last) + NEARBY)]
        return (run for run in near if first <= self.day_of(run) <= last)

    def day_of(self, run: PlannedRun) -> date:
        return self._listed[run].day

    def backfilled(self, earliest: datetime, latest: datetime) -> Iterator[PlannedRun]:
        return (run for run in self._runs if earliest <= run.start <= latest)

    def describe(self, run: PlannedRun) -> ListedRun:
        return self._listed[run]

    def with_dag(self, dag: DagDetails) -> Self:
        plan = super().with_dag(dag)
        if dag.start_date and dag.start_date != self.dag.start_date:
            plan._runs = [run for run in self._runs if run.start >= dag.start_date]
        return plan

    def _count_until(self, instant: datetime) -> int:
        return bisect_right(self._runs, instant, key=lambda run: run.run_at)


def _listed_run(saved: StoredRun, timezone: str) -> ListedRun:
    end = saved.interval.end if saved.interval else saved.logical_date
    run = PlannedRun(saved.utc, saved.business_date, saved.logical_date, end)
    period = Span(saved.period.start, saved.period.end) if saved.period else None
    window = Window(saved.window.start, saved.window.end, timezone)
    return ListedRun(run, saved.day, window, saved.rule, period, saved.why_moved, saved.assumed)
