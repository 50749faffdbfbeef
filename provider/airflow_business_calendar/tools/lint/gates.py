"""What a DAG's gates can get wrong: when they start, which days they check, and what they take for complete."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import islice
from typing import NamedTuple

from airflow_business_calendar.calendars import CalendarRangeError
from airflow_business_calendar.clock import DAY, YEAR, Window, clock_changes, get_zone
from airflow_business_calendar.feeds import Feed, spec_of
from airflow_business_calendar.feeds.periods import plural_of
from airflow_business_calendar.feeds.spec import one_of_each_period, step_of
from airflow_business_calendar.schedule import PlannedRun
from airflow_business_calendar.schedule.stops import Problem
from airflow_business_calendar.schedule.which_day import Cadence, planned_window
from airflow_business_calendar.tools.lint.facts import DagFacts, Gate
from airflow_business_calendar.wording import clock, moment, span

_LONG_AFTER = timedelta(hours=4)
# A year, in steps that fall on every weekday and at every time of day.
_SAMPLE = [n * timedelta(days=8, hours=5) for n in range(45)]
# Each day of one week, and the other season.
_SHORT_SAMPLE = [n * DAY for n in (*range(7), 182)]

_TEMPLATE = re.compile(r"\{\{.*?\}\}|\{%.*?%\}", re.DOTALL)
_NAMED_WILDCARD = re.compile(r"([A-Za-z]\w*)=[^/=%*]*\*(?!\*)")
_FOLDER_ABOVE_THE_DATE = re.compile(r"[^%]*?/\*/.*%", re.DOTALL)


class _Wait(NamedTuple):
    """A run, and when the data of its slowest gate is there."""

    run_at: datetime
    gate: Gate
    period_end: datetime
    usual: datetime | None
    """None for a feed with ``due``, which does not say when its data usually comes."""
    deadline: datetime


def partial_loads(facts: DagFacts) -> Iterator[Problem]:
    for gate in facts.gates:
        feed = gate.feed
        pattern = _TEMPLATE.sub("x", feed.key_pattern).rstrip() if isinstance(feed.key_pattern, str) else ""
        several_files = "*" in pattern or pattern.endswith("/")
        is_guarded = feed.settle != timedelta(0) or feed.arrival_delay or feed.marker_pattern or feed.manifest
        if gate.waits and several_files and not is_guarded:
            period = _period(feed)
            each = "an hour" if period == "hour" else f"for one {period}"
            yield Problem(
                "may-load-partial",
                f"The pattern of {gate.task_id!r} can match several files {each}, and the gate passes as soon as the "
                f"{period} has ended and has one. Files that come after that are not loaded.",
                "Leave out settle=timedelta(0), or give it a marker_pattern or an arrival_delay.",
            )


def wildcard_dimensions(facts: DagFacts) -> Iterator[Problem]:
    for gate in facts.gates:
        texts = (gate.feed.key_pattern, gate.feed.marker_pattern)
        patterns = [_TEMPLATE.sub("x", text) for text in texts if isinstance(text, str)]
        if named := next(filter(None, map(_NAMED_WILDCARD.search, patterns)), None):
            name, wildcard = named[1], named[0]
        elif any(map(_FOLDER_ABOVE_THE_DATE.match, patterns)):
            name, wildcard = "folder", "/*/ above the date"
        else:
            continue
        yield Problem(
            "any-not-all",
            f"The pattern of {gate.task_id!r} has {wildcard}, so any one {name} is enough for the gate to pass, "
            "though all the others may be missing.",
            f"Write {{{name}}} for the value, and list the values on a Feed: require={{{name!r}: [...]}}. If any one "
            f"is enough, give --ignore any-not-all:{facts.plan.dag.dag_id}.",
        )


def default_zones(facts: DagFacts) -> Iterator[Problem]:
    plan = facts.plan
    in_utc_by_default = [
        gate for gate in facts.gates if spec_of(gate.feed).expected.timezone_is_default and gate.feed.timezone == "UTC"
    ]
    run = next(plan.after(facts.since), None) if in_utc_by_default else None
    if run is None:
        return
    is_off_utc = bool(run.run_at.astimezone(plan.zone).utcoffset())
    if not is_off_utc and next(clock_changes(plan.zone, run.run_at, run.run_at + YEAR), None) is None:
        return
    for gate in in_utc_by_default:
        if not _goes_by_days(gate, run):
            continue
        message = (
            f"{gate.task_id!r} has no timezone, so its days are those of UTC, but the schedule is in {plan.timezone}."
        )
        if gate.window_of:
            window = gate.window_of(run)
            message += (
                f" The run of {moment(run.run_at, plan.zone)} checks {moment(window.start, plan.zone)} to "
                f"{moment(window.end, plan.zone)} there."
            )
        keys = ", with key_timezone for the zone of its keys" if step_of(gate.feed) else ""
        fix = (
            f"Give it timezone={plan.timezone!r}{keys}. If the source's days are those of UTC, say so: timezone='UTC'."
        )
        yield Problem("gate-zone-differs", message, fix)


def _goes_by_days(gate: Gate, run: PlannedRun) -> bool:
    """Whether the feed's zone changes what is expected. Hours between two given instants are the same in any zone."""
    feed = gate.feed
    has_whole_days = gate.window_by == "day" or (gate.window_by == "run" and run.start == run.end)
    calendar_has_no_zone = feed.expected_on is not None and feed.expected_on.timezone in (None, "UTC")
    return has_whole_days or step_of(feed) is None or calendar_has_no_zone or bool(feed.optional_hours)


def disagreements(facts: DagFacts) -> Iterator[Problem]:
    runs = _runs_at(facts, _SHORT_SAMPLE) if facts.loads else []
    told = set()
    for load in facts.loads:
        with suppress(Exception):  # A gate's template may need a real run, which is reported as unchecked.
            run, difference = next(((run, text) for run in runs if (text := load.disagreement_in(run))), (None, None))
            if run and difference not in told:
                told.add(difference)
                yield Problem(
                    "gates-disagree",
                    f"In the run of {moment(run.run_at, facts.plan.zone)}, {difference}. So data_window() fails in "
                    f"{load.task_id!r}, which follows both.",
                    "Give the gates the same day=. Or take each feed's days from its gate's report, and give "
                    f"--ignore gates-disagree:{facts.plan.dag.dag_id}.",
                )


def changed_windows(facts: DagFacts) -> Iterator[Problem]:
    """The gates and tasks that 0.2.0 gave another window."""
    tasks: list[tuple[str, str, Callable[[PlannedRun], Window]]] = [
        *(
            (gate.task_id, gate.feed.timezone, gate.window_of)
            for gate in facts.gates
            if gate.window_of and gate.window_by == "run"
        ),
        *((load.task_id, load.asks_in, load.window_of) for load in facts.loads if load.asks_in),
    ]
    runs, zone = _runs_at(facts, _SHORT_SAMPLE) if tasks else [], facts.plan.zone
    for task_id, timezone, window_of in tasks:
        with suppress(Exception):  # The gates disagree or need a real run, and either is reported.
            for run in runs:
                old, new = _window_in_0_2(facts, run, timezone), window_of(run)
                if (old.start, old.end, old.days) != (new.start, new.end, new.days):
                    yield Problem(
                        "window-changed",
                        f"In the run of {moment(run.run_at, zone)}, the window of {task_id!r} is {_bounds(new)}. "
                        f"Under 0.2.0 it was {_bounds(old)}.",
                        "The changelog says how to keep the old one. --ignore window-changed hides this.",
                    )
                    break


def _window_in_0_2(facts: DagFacts, run: PlannedRun, timezone: str) -> Window:
    """Whole days, whatever the feed. They reached back to the previous run only under a ``CalendarTimetable``."""
    cadence = facts.plan.cadence if facts.plan.has_calendar else Cadence(timezone)
    return planned_window(run, timezone, lambda run_at: cadence.days_ended(run_at, timezone))


def _bounds(window: Window) -> str:
    zone = get_zone(window.timezone)
    return f"{moment(window.start, zone)} to {moment(window.end, zone)} ({window.timezone})"


def _runs_at(facts: DagFacts, offsets: list[timedelta]) -> list[PlannedRun]:
    """The first run after each of these times from now, as far as the calendar knows them."""
    runs: set[PlannedRun] = set()
    with suppress(CalendarRangeError):  # calendar-ends reports that
        for offset in offsets:
            runs.update(islice(facts.plan.after(facts.since + offset), 1))
    return sorted(runs)


def run_times(facts: DagFacts) -> Iterator[Problem]:
    gates = [gate for gate in facts.gates if gate.waits and gate.window_of]
    waits = list(_waits(facts, gates)) if gates else []
    early = [wait for wait in waits if wait.usual and wait.run_at < wait.usual]
    late = [wait for wait in waits if wait.run_at > wait.deadline + _LONG_AFTER]
    zone, timezone = facts.plan.zone, facts.plan.timezone
    # A whole summer of early runs counts, but not the one short night of a clock change.
    if early and len(early) >= len(waits) / 4:
        run_at, gate, period_end, usual, deadline = early[0]
        assert usual is not None
        yield Problem(
            "runs-before-data",
            f"The run of {moment(run_at, zone)} ({timezone}) starts {span(usual - run_at)} before its data. The last "
            f"{_period(gate.feed)} for {gate.task_id!r} ends at {_near(period_end, run_at, facts)} and usually "
            f"arrives at {_near(usual, run_at, facts)}, so the run can only wait.",
            f"Start between {_near(usual, run_at, facts)} and the deadline, {_near(deadline, run_at, facts)}.",
        )
    # A Monday's run is long after Friday's data, and that is no fault of its time.
    if len(late) > len(waits) / 2:
        run_at, gate, _, usual, deadline = late[0]
        from_when = f"between {_near(usual, run_at, facts)} and" if usual else "by"
        yield Problem(
            "runs-long-after-data",
            f"The run of {moment(run_at, zone)} ({timezone}) starts {span(run_at - deadline)} after the deadline of "
            f"{gate.task_id!r}, {_near(deadline, run_at, facts)}. Both the load and any alert come that much too late.",
            f"Start {from_when} {_near(deadline, run_at, facts)}.",
        )


def _period(feed: Feed) -> str:
    return plural_of(feed.every).removesuffix("s")


def _near(instant: datetime, run_at: datetime, facts: DagFacts) -> str:
    zone = facts.plan.zone
    same_day = instant.astimezone(zone).date() == run_at.astimezone(zone).date()
    return clock(instant, zone) if same_day else moment(instant, zone)


def _waits(facts: DagFacts, gates: list[Gate]) -> Iterator[_Wait]:
    with suppress(CalendarRangeError):  # calendar-ends reports that
        for run in _runs_at(facts, _SAMPLE):
            if waits := [wait for gate in gates if (wait := _wait(gate, run))]:
                slowest = max(waits, key=lambda wait: wait.usual or wait.deadline)
                yield slowest._replace(deadline=max(wait.deadline for wait in waits))


def _wait(gate: Gate, run: PlannedRun) -> _Wait | None:
    assert gate.window_of is not None
    feed = gate.feed
    periods = one_of_each_period(feed, gate.window_of(run))
    if not periods:
        return None
    deadline = spec_of(feed).due_at(periods[-1])
    return _Wait(run.run_at, gate, periods[-1].end, None if feed.due else deadline - feed.buffer, deadline)
