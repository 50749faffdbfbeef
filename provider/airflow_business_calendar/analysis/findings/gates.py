"""Whether a DAG and its completeness gates fit the times at which the data comes."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

from airflow_business_calendar.analysis.dag import DagFacts, Gate
from airflow_business_calendar.analysis.findings.finding import Finding
from airflow_business_calendar.analysis.words import clock, moment, span
from airflow_business_calendar.calendars import CalendarRangeError
from airflow_business_calendar.clock import HOUR
from airflow_business_calendar.partitions.hours import expected_hours
from airflow_business_calendar.schedule import PlannedRun

_LONG_AFTER = timedelta(hours=4)
# A year, in steps that fall on every weekday and at every time of day.
_SAMPLE = [n * timedelta(days=8, hours=5) for n in range(45)]


class _Wait(NamedTuple):
    """A run, and when the data of its slowest gate is there."""

    run_at: datetime
    task_id: str
    hour_end: datetime
    usual: datetime
    deadline: datetime


def partial_loads(facts: DagFacts) -> Iterator[Finding]:
    for gate in facts.gates:
        if gate.several_files and not (gate.spec.arrival_delay or gate.spec.settle or gate.has_marker):
            yield Finding(
                "may-load-partial",
                f"The pattern of {gate.task_id!r} can match several files an hour, and the gate passes as soon as an "
                "hour has ended and has one. Files that come after that are not loaded.",
                "Give it a marker_pattern, settle or arrival_delay. `business-calendar observe` measures the delay.",
            )


def run_times(facts: DagFacts) -> Iterator[Finding]:
    gates = [gate for gate in facts.gates if gate.window_of]
    waits = list(_waits(facts, gates)) if gates else []
    early = [wait for wait in waits if wait.run_at < wait.usual]
    late = [wait for wait in waits if wait.run_at > wait.deadline + _LONG_AFTER]
    zone, timezone = facts.plan.zone, facts.plan.timezone
    # A whole summer of early runs counts, but not the one short night of a clock change.
    if early and len(early) >= len(waits) / 4:
        run_at, task_id, hour_end, usual, deadline = early[0]
        yield Finding(
            "runs-before-data",
            f"The run of {moment(run_at, zone)} ({timezone}) starts {span(usual - run_at)} before its data. The last "
            f"hour for {task_id!r} ends at {_near(hour_end, run_at, facts)} and usually arrives at "
            f"{_near(usual, run_at, facts)}, so the run can only wait.",
            f"Start between {_near(usual, run_at, facts)} and the deadline, {_near(deadline, run_at, facts)}.",
        )
    # A Monday's run is long after Friday's data, and that is no fault of its time.
    if len(late) > len(waits) / 2:
        run_at, task_id, _, usual, deadline = late[0]
        yield Finding(
            "runs-long-after-data",
            f"The run of {moment(run_at, zone)} ({timezone}) starts {span(run_at - deadline)} after the deadline of "
            f"{task_id!r}, {_near(deadline, run_at, facts)}. Both the load and any alert come that much too late.",
            f"Start between {_near(usual, run_at, facts)} and {_near(deadline, run_at, facts)}.",
        )


def _near(instant: datetime, run_at: datetime, facts: DagFacts) -> str:
    zone = facts.plan.zone
    same_day = instant.astimezone(zone).date() == run_at.astimezone(zone).date()
    return clock(instant, zone) if same_day else moment(instant, zone)


def _waits(facts: DagFacts, gates: list[Gate]) -> Iterator[_Wait]:
    seen = set()
    with suppress(CalendarRangeError):  # calendar-ends reports that
        for offset in _SAMPLE:
            run = next(facts.plan.after(facts.since + offset), None)
            if run is None or run in seen:
                continue
            seen.add(run)
            if waits := [wait for gate in gates if (wait := _wait(gate, run))]:
                slowest = max(waits, key=lambda wait: wait.usual)
                yield slowest._replace(deadline=max(wait.deadline for wait in waits))


def _wait(gate: Gate, run: PlannedRun) -> _Wait | None:
    assert gate.window_of is not None
    hours = expected_hours(gate.spec, gate.window_of(run))
    if not hours:
        return None
    usual = hours[-1] + HOUR + gate.spec.arrival_delay
    return _Wait(run.run_at, gate.task_id, hours[-1] + HOUR, usual, usual + gate.spec.buffer)
