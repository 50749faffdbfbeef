"""What is known of one DAG, as plain values. ``loading`` reads these facts, and ``lint`` judges them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta, tzinfo
from functools import cached_property
from itertools import islice
from typing import Literal, NamedTuple

from airflow_business_calendar.calendars import Calendar, CalendarRangeError
from airflow_business_calendar.clock import Window, local_date
from airflow_business_calendar.feeds import Feed, spec_of
from airflow_business_calendar.feeds.spec import one_of_each_period
from airflow_business_calendar.rules import SelectedDays
from airflow_business_calendar.schedule import PlannedRun
from airflow_business_calendar.tools.plans import Plan
from airflow_business_calendar.wording import clock, moment

TIMETABLE = "the timetable"

WindowBy = Literal["day", "instants", "run"]

_ALL_YEAR = [n * timedelta(days=8, hours=5) for n in range(45)]  # on every weekday, and at every time of day


class Gate(NamedTuple):
    """A task that checks a feed. The feed's patterns may still be templates."""

    task_id: str
    feed: Feed
    waits: bool
    """True for the sensor, False for the operator that checks once."""
    window_by: WindowBy
    """Whether the task has ``day``, has ``start`` and ``end``, or takes its run's window."""
    window_of: Callable[[PlannedRun], Window] | None
    """The window that it checks in a run. None if only a real run can tell."""


class Load(NamedTuple):
    """A task that follows several gates, or calls ``data_window``."""

    task_id: str
    zone_asked: str | None
    """The zone in which it calls ``data_window``: UTC if it names none. None if no call is seen."""
    window_of: Callable[[PlannedRun], Window]
    """What that call gives it in a run."""
    disagreement_in: Callable[[PlannedRun], str | None]
    """How the gates that decide its window differ in a run, if they do."""


class GateWait(NamedTuple):
    """A run, and when the data of one of its gates is there."""

    run_at: datetime
    gate: Gate
    period_end: datetime
    usual: datetime | None
    """None for a feed with ``due``, which does not say when its data usually comes."""
    deadline: datetime

    @classmethod
    def of(cls, gate: Gate, run: PlannedRun, window: Window) -> GateWait | None:
        """None if the gate expects nothing."""
        if not (periods := one_of_each_period(gate.feed, window)):
            return None
        due_at = spec_of(gate.feed).due_at(periods[-1])
        return cls(run.run_at, gate, periods[-1].end, None if gate.feed.due else due_at - gate.feed.buffer, due_at)

    def time_of(self, instant: datetime, zone: tzinfo) -> str:
        """With its date only if that is not the run's."""
        return (clock if local_date(instant, zone) == local_date(self.run_at, zone) else moment)(instant, zone)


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

    @property
    def calendars(self) -> dict[Calendar, str]:
        """Each calendar in use, a rule's own among them, as "FED, in the timetable"."""
        names: dict[Calendar, str] = {}
        for user, days in self.selections.items():
            for calendar in days.calendars:
                names.setdefault(calendar, f"{calendar.label}, in {user}")
        return names

    @cached_property
    def waits(self) -> list[GateWait]:
        """For runs all through the year, the wait of the slowest gate."""
        gates = [(gate, gate.window_of) for gate in self.gates if gate.waits and gate.window_of]
        slowest = []
        with suppress(CalendarRangeError):
            for run in self.runs_at(_ALL_YEAR) if gates else ():
                if waits := [wait for gate, window_of in gates if (wait := GateWait.of(gate, run, window_of(run)))]:
                    deadline = max(wait.deadline for wait in waits)
                    slowest.append(max(waits, key=lambda wait: wait.usual or wait.deadline)._replace(deadline=deadline))
        return slowest

    def days_ahead(self, first: datetime, length: timedelta) -> tuple[date, date]:
        """The first and the last day of so much time, cut short at ``end_date``."""
        last = min(first + length, self.plan.dag.end_date or first + length)
        return local_date(first, self.plan.zone), local_date(last, self.plan.zone)

    def runs_at(self, offsets: list[timedelta]) -> list[PlannedRun]:
        """The first run after each of these times from now, as far as the calendar knows them."""
        runs: set[PlannedRun] = set()
        with suppress(CalendarRangeError):
            for offset in offsets:
                runs.update(islice(self.plan.after(self.since + offset), 1))
        return sorted(runs)

    def when(self, instant: datetime) -> str:
        return moment(instant, self.plan.zone)
