"""What run times can get wrong: cron expressions that mislead, and clock changes."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from airflow_business_calendar.clock import DAY, TICK, YEAR, ClockChange, clock_changes, to_instant
from airflow_business_calendar.schedule.stops import Problem
from airflow_business_calendar.tools.lint.facts import DagFacts
from airflow_business_calendar.tools.plans import CalendarPlan, Plan
from airflow_business_calendar.wording import MONTH_NAMES, WEEKDAYS, clock, counted, dated, moment, ordinal

_STEP = re.compile(r"(?:\*|(\d+)(?:-(\d+))?)/(\d+)")
_WEEKS_OF_A_MONTH = [list(range(first, first + 7)) for first in (1, 8, 15, 22)]


class _Field(NamedTuple):
    unit: str
    values: range


_MINUTE, _HOUR, _DAY, _MONTH, _WEEKDAY = _FIELDS = (
    _Field("minute", range(60)),
    _Field("hour", range(24)),
    _Field("day", range(1, 32)),
    _Field("month", range(1, 13)),
    _Field("day", range(7)),
)


def uneven_steps(facts: DagFacts) -> Iterator[Problem]:
    from croniter import croniter

    for cron in facts.plan.crons:
        expanded = croniter.expand(cron)[0]
        for field, text in zip(_FIELDS, cron.split(), strict=False):
            step, ticks = _step_and_values(field, text)
            if not ticks or not _wraps_around(field, expanded):
                continue
            gap = len(field.values) - ticks[-1] + ticks[0]
            if gap != step:
                last = _describe_value(field, ticks[-1], expanded[0])
                effect = f"after {last} the next run is {counted(gap, field.unit)} later, not {step}"
                yield Problem("uneven-step", f"With {cron!r}, {effect}.", _fix(field, step))


def both_day_fields(facts: DagFacts) -> Iterator[Problem]:
    """With a day of the month and a weekday, cron runs when either matches. Most people expect both."""
    from croniter import croniter

    for cron in facts.plan.crons:
        _, _, days, _, weekdays, *_ = croniter.expand(cron)[0]
        if "*" in days or "*" in weekdays:
            continue
        minute, hour, day, month, weekday, *seconds = cron.split()
        on_days, on_weekdays = (
            " ".join([minute, hour, d, month, w, *seconds]) for d, w in ((day, "*"), ("*", weekday))
        )
        if len(weekdays) == 1 and days in _WEEKS_OF_A_MONTH:
            week = _WEEKS_OF_A_MONTH.index(days) + 1
            meant = " ".join([minute, hour, "*", month, f"{weekdays[0]}#{week}", *seconds])
            fix = f"For the {ordinal(week)} {WEEKDAYS[weekdays[0] - 1]} of the month, write {meant!r}."
        else:
            fix = f"For days that match both, use CalendarTimetable with cron={on_weekdays!r} and a rule for the days."
        yield Problem(
            "either-day-field",
            f"{cron!r} runs when the day of the month matches ({day}), and also whenever the weekday does ({weekday}).",
            f"{fix} If either is meant, give a list: {[on_days, on_weekdays]}.",
        )


def _step_and_values(field: _Field, text: str) -> tuple[int, Sequence[int]]:
    """A step and its values, if it is meant to go round the whole field. ``9-17/4`` is not."""
    if not (match := _STEP.fullmatch(text)):
        return 0, ()
    values, step = field.values, int(match[3])
    first, last = int(match[1] or values[0]), int(match[2] or values[-1])
    if first >= values[0] + step or last < values[-1]:
        return 0, ()
    return step, range(first, values.stop, step)


def _wraps_around(field: _Field, expanded: Sequence[Sequence[object]]) -> bool:
    """Whether the field's first value directly follows its last. ``*/7 3 * * *`` stops at 03:56, so it does not."""
    for outer in {_MINUTE: (1,), _HOUR: (2, 4), _DAY: (3,)}.get(field, ()):
        values = expanded[outer]
        if "*" not in values and not any(isinstance(value, int) and value + 1 in values for value in values):
            return False
    return True


def _describe_value(field: _Field, value: int, minutes: Sequence[object]) -> str:
    if field is _MINUTE:
        return f"minute {value}"
    if field is _HOUR:
        return f"{value:02}:{minutes[0]:02}" if len(minutes) == 1 and minutes != ["*"] else f"hour {value}"
    if field is _DAY:
        return f"the {ordinal(value)} of a 31-day month"
    return MONTH_NAMES[value - 1] if field is _MONTH else WEEKDAYS[value - 1]


def _fix(field: _Field, step: int) -> str:
    if field is _MONTH:
        even = f"a rule with interval={step} and valid_from="
    else:
        even = f"CalendarTimetable('ALL', every=timedelta({field.unit}s={step}), anchor=...)"
    size = len(field.values)
    divisors = [str(n) for n in range(2, size + 1) if size % n == 0]
    if field in (_DAY, _WEEKDAY):
        return f"Use {even} for an even cadence, or list the days."
    return f"Use {even} for an even cadence, or a step that divides {size}: {', '.join(divisors)}."


_SECOND = timedelta(seconds=1)


def skipped_or_repeated_times(facts: DagFacts) -> Iterator[Problem]:
    plan = facts.plan
    hits = [(change, wall) for change in _coming_changes(facts) if (wall := _run_time_within(plan, change))]
    if not hits:
        return
    effects = []
    for change, wall in hits[:2]:
        if change.skips:
            effect = f"does not exist, so that run starts at {clock(to_instant(wall, plan.zone), plan.zone)}"
        else:
            effect = "comes twice, and the run waits for the second"
        effects.append(f"On {dated(wall.date())}, {clock(wall)} in {plan.timezone} {effect}.")
    first, end = hits[0][0].walls
    fix = f"Run outside {first:%H:%M}-{end:%H:%M}, or schedule in UTC."
    yield Problem("clock-change", " ".join(effects), fix)


def drift(facts: DagFacts) -> Iterator[Problem]:
    plan = facts.plan
    step = _step_on_the_clock(plan)
    for change in _coming_changes(facts) if step else ():
        before, after = plan.until(change.at - TICK, 1), next(plan.after(change.at - TICK), None)
        if step and before and after and (change.after - change.before) % step:
            expected = clock(after.run_at + (before[0].run_at.astimezone(plan.zone).utcoffset() or timedelta()))
            yield Problem(
                "clock-change",
                f"A fixed step counts elapsed time, so it drifts off the clock in {plan.timezone}: after the change on "
                f"{dated(change.before.date())}, the run of {expected} starts at {moment(after.run_at, plan.zone)}.",
                "Use a clock time: cron, or CalendarTimetable with hour=, at= or cron=. "
                "If elapsed time is what you want, schedule in UTC.",
            )
            return


def _coming_changes(facts: DagFacts) -> Iterator[ClockChange]:
    until = facts.since + YEAR
    return clock_changes(facts.plan.zone, facts.since, min(until, facts.plan.dag.end_date or until))


def _step_on_the_clock(plan: Plan) -> timedelta | None:
    """The step of a schedule that looks as if it kept its times of day. Every 5 hours never did."""
    if isinstance(plan, CalendarPlan):
        # every= is the explicit choice of elapsed time, but whole days of it still read as "daily at nine".
        step = plan.schedule.times.step
        return DAY if step and not step % DAY else None
    if plan.delta is None:
        return DAY if plan.counts_from_start else None
    return plan.delta if not plan.delta % DAY or not DAY % plan.delta else None


def _run_time_within(plan: Plan, change: ClockChange) -> datetime | None:
    """The first naive run time that the change skips or repeats. A schedule that runs every hour takes no harm."""
    first, end = change.walls
    if not isinstance(plan, CalendarPlan):
        return _cron_time_within(plan.crons, first, end)
    run_times = plan.schedule.on_wall_clock()
    if run_times is None:
        return None
    start, stop = first.replace(tzinfo=UTC), end.replace(tzinfo=UTC)
    _, last_day = run_times.times.days_around(stop.timestamp())
    run_time = run_times.first_after(start - TICK, last_day)
    return run_time.at.replace(tzinfo=None) if run_time and run_time.at < stop else None


def _cron_time_within(crons: Iterable[str], first: datetime, end: datetime) -> datetime | None:
    from croniter import croniter

    walls: list[datetime] = []
    for cron in crons:
        hours = croniter.expand(cron)[0][1]
        if "*" not in hours and len(hours) < 24:
            walls.append(croniter(cron, first - _SECOND).get_next(datetime))
    return min((wall for wall in walls if wall < end), default=None)
