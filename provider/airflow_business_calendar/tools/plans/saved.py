"""A plan saved as JSON, to compare with later. Every later release must read every version written here."""

from __future__ import annotations

import json
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date, datetime
from functools import lru_cache
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple, Self

from airflow_business_calendar.calendars import CalendarRangeError
from airflow_business_calendar.clock import DAY, Window, as_instant, get_zone
from airflow_business_calendar.rules.periods import Span
from airflow_business_calendar.schedule import PlannedRun
from airflow_business_calendar.schedule.schedule import schedule_from_payload
from airflow_business_calendar.schedule.which_day import Cadence
from airflow_business_calendar.tools.plans.listing import Listing, UnknownDays, list_runs, reach_of_an_edit
from airflow_business_calendar.tools.plans.plan import CalendarPlan, DagDetails, ListedRun, Plan

VERSION = 1
MOST_BYTES = 1024**3

_FLAGS = ("catchup", "depends_on_past", "has_gate", "knows_last_run_time", "resumes_from_existing_run")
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
    versions = {}
    for name in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def heading_to_json(plans: PlanSet, first: date, last: date, now: datetime) -> dict[str, Any]:
    """All of a saved plan but its ``dags``."""
    return {
        "version": VERSION,
        "from": first.isoformat(),
        "to": last.isoformat(),
        "made_at": now.isoformat(),
        "libraries": plans.libraries,
        "errors": plans.errors,
    }


def listing_to_json(listing: Listing, first: date) -> dict[str, Any]:
    """One of ``dags``. It holds the runs just before ``first`` too, since they decide what an edit repeats."""
    plan, dag = listing.plan, listing.plan.dag
    earlier_from = first - reach_of_an_edit(plan)
    with suppress(CalendarRangeError):
        earlier_from = min([earlier_from, *map(plan.day_of, plan.up_to_day(first - DAY, 1))])
    earlier = list_runs(plan, earlier_from, first - DAY)
    return {
        "dag_id": dag.dag_id,
        "schedule": plan.summary,
        "timezone": plan.timezone,
        "caveat": plan.caveat,
        "start_date": dag.start_date and dag.start_date.isoformat(),
        "end_date": dag.end_date and dag.end_date.isoformat(),
        "catchup": dag.catchup,
        "depends_on_past": dag.depends_on_past,
        "has_gate": dag.has_gate,
        "knows_last_run_time": dag.knows_last_run_time,
        "resumes_from_existing_run": dag.resumes_from_existing_run,
        "timetable": plan.definition if plan.has_calendar else None,
        "unknown": [_unknown_to_json(days) for days in listing.unknown],
        "earlier_unknown": [_unknown_to_json(days) for days in earlier.unknown],
        "earlier_runs": [run_to_json(each) for each in earlier.runs],
        "runs": [run_to_json(each) for each in listing.runs],
    }


def run_to_json(listed: ListedRun) -> dict[str, Any]:
    """A run with the fields that ``preview --json`` gives it, and those of a listing."""
    run, window, period = listed.run, listed.window, listed.period
    utc = run.run_at.isoformat()
    return {
        "day": listed.day.isoformat(),
        "business_date": run.business_date.isoformat(),
        "local": run.run_at.astimezone(get_zone(window.timezone)).isoformat(),
        "utc": utc,
        "logical_date": utc if run.start == run.run_at else run.start.isoformat(),
        "interval": _span_to_json(run.start, run.end) if run.start < run.end else None,
        "window": _span_to_json(window.start, window.end),
        "rule": listed.rule,
        "period": period and _span_to_json(period.start, period.end),
        "why_moved": listed.why_moved,
    }


@lru_cache(maxsize=8192)  # DAGs share their windows
def _span_to_json(start: date, end: date) -> dict[str, str]:
    return {"start": start.isoformat(), "end": end.isoformat()}


def _unknown_to_json(days: UnknownDays) -> dict[str, str]:
    return {"from": days.first.isoformat(), "to": days.last.isoformat(), "cause": days.cause}


def read_saved_plan(path: Path) -> PlanSet:
    """The plans that ``plan --format json`` wrote to ``path``."""
    if path.stat().st_size > MOST_BYTES:
        raise ValueError(f"{path} is over the limit of 1 GiB for a saved plan. Save fewer DAGs or fewer days.")
    way_out = "Save one with `business-calendar plan PATH --format json`."
    try:
        saved = json.loads(path.read_bytes())
        if saved["version"] <= VERSION:
            days = Span(date.fromisoformat(saved["from"]), date.fromisoformat(saved["to"]))
            plans: dict[str, Plan] = {dag["dag_id"]: SavedPlan(dag, days) for dag in saved["dags"]}
            errors = [{"file": str(each["file"]), "message": str(each["message"])} for each in saved["errors"]]
            return PlanSet(plans, errors, dict(saved["libraries"]))
    except KeyError as error:
        raise ValueError(f"{path} is not a saved plan: it lacks the field {error}. {way_out}") from None
    except (ValueError, TypeError, RecursionError) as error:
        raise ValueError(f"{path} is not a saved plan ({error}). {way_out}") from None
    raise ValueError(
        f"{path} is a plan in format {saved['version']}, and this release reads up to {VERSION}. "
        "Upgrade airflow-provider-business-calendar."
    )


class SavedPlan(Plan):
    """The runs as they were listed, whatever the holiday libraries say today."""

    def __init__(self, saved: Mapping[str, Any], days: Span) -> None:
        start_date, end_date = (saved[name] and as_instant(saved[name], name) for name in ("start_date", "end_date"))
        flags = {name: bool(saved[name]) for name in _FLAGS}
        self.dag = DagDetails(str(saved["dag_id"]), start_date, end_date, **flags)
        self.timezone, self.summary, self.caveat = saved["timezone"], saved["schedule"], saved["caveat"]
        get_zone(self.timezone)
        self.cadence = Cadence(self.timezone)
        self._timetable = saved["timetable"]
        self.has_calendar = self._timetable is not None

        runs = sorted(_run_from_json(run, self.timezone) for run in [*saved["earlier_runs"], *saved["runs"]])
        self._listed = {each.run: each for each in runs}
        self._runs = list(self._listed)
        self._by_day = sorted(self._runs, key=self.day_of)
        self._days = Span(min([days.start - reach_of_an_edit(self), *(each.day for each in runs)]), days.end)
        self._unknown = [
            UnknownDays(date.fromisoformat(each["from"]), date.fromisoformat(each["to"]), each["cause"])
            for each in [*saved["earlier_unknown"], *saved["unknown"]]
        ]

    @property
    def has_periods(self) -> bool:
        return any(each.period for each in self._listed.values())

    def as_timetable(self) -> Plan:
        """The plan of the saved ``CalendarTimetable``, which can be asked, if it gives these very runs; else this."""
        if self.has_calendar:
            with suppress(ValueError, KeyError, TypeError):
                plan = CalendarPlan(schedule_from_payload(self._timetable), self.dag)
                if [each.run for each in list_runs(plan, *self._days).runs] == self._runs:
                    return plan
        return self

    def after(self, instant: datetime) -> Iterator[PlannedRun]:
        return iter(self._runs[bisect_right(self._runs, instant, key=_run_time) :])

    def until(self, instant: datetime, count: int) -> list[PlannedRun]:
        return self._runs[: bisect_right(self._runs, instant, key=_run_time)][-count:]

    def on_days(self, first: date, last: date) -> Iterator[PlannedRun]:
        if not (self._days.contains(first) and self._days.contains(last)):
            raise CalendarRangeError(f"the saved plan covers only {self._days.start} to {self._days.end}.", first)
        for unknown in self._unknown:
            if first <= unknown.last and unknown.first <= last:
                raise CalendarRangeError(unknown.cause, unknown.first)
        start, stop = (bisect_left(self._by_day, day, key=self.day_of) for day in (first, last + DAY))
        return iter(self._by_day[start:stop])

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
            plan._by_day = sorted(plan._runs, key=self.day_of)
        return plan


def _run_time(run: PlannedRun) -> datetime:
    return run.run_at


def _run_from_json(saved: Mapping[str, Any], timezone: str) -> ListedRun:
    start = as_instant(saved["logical_date"], "logical_date")
    end = as_instant(saved["interval"]["end"], "interval") if saved["interval"] else start
    run = PlannedRun(as_instant(saved["utc"], "utc"), date.fromisoformat(saved["business_date"]), start, end)
    window_start, window_end = (as_instant(saved["window"][edge], "window") for edge in ("start", "end"))
    period = saved["period"] and Span(*(date.fromisoformat(saved["period"][edge]) for edge in ("start", "end")))
    day, window = date.fromisoformat(saved["day"]), Window(window_start, window_end, timezone)
    return ListedRun(run, day, window, saved["rule"], period, saved["why_moved"])
