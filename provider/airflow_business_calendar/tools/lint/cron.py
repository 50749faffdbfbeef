"""``uneven-step``: cron starts counting afresh in each hour, day, week, month or year."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from airflow_business_calendar.rules.vocabulary import WEEKDAY_NAMES
from airflow_business_calendar.rules.wording import MONTH_NAMES, ordinal
from airflow_business_calendar.time_wording import counted
from airflow_business_calendar.tools.lint.facts import DagFacts
from airflow_business_calendar.tools.lint.finding import Finding

_STEP = re.compile(r"(?:\*|(\d+)(?:-(\d+))?)/(\d+)")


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


def uneven_steps(facts: DagFacts) -> Iterator[Finding]:
    from croniter import croniter

    for cron in facts.plan.crons:
        expanded = croniter.expand(cron)[0]
        for field, text in zip(_FIELDS, cron.split(), strict=False):
            step, ticks = _ticks(field, text)
            if not ticks or not _runs_on_into_the_next(field, expanded):
                continue
            gap = len(field.values) - ticks[-1] + ticks[0]
            if gap != step:
                last = _name(field, ticks[-1], expanded[0])
                effect = f"after {last} the next run is {counted(gap, field.unit)} later, not {step}"
                yield Finding("uneven-step", f"With {cron!r}, {effect}.", _fix(field, step))


def _ticks(field: _Field, text: str) -> tuple[int, Sequence[int]]:
    """A step and its values, if it is meant to go round the whole field. ``9-17/4`` is not."""
    if not (match := _STEP.fullmatch(text)):
        return 0, ()
    values, step = field.values, int(match[3])
    first, last = int(match[1] or values[0]), int(match[2] or values[-1])
    if first >= values[0] + step or last < values[-1]:
        return 0, ()
    return step, range(first, values.stop, step)


def _runs_on_into_the_next(field: _Field, expanded: Sequence[Sequence[object]]) -> bool:
    """``*/7 3 * * *`` stops at 03:56 for the day, so it has no short step."""
    for outer in {_MINUTE: (1,), _HOUR: (2, 4), _DAY: (3,)}.get(field, ()):
        values = expanded[outer]
        if "*" not in values and not any(isinstance(value, int) and value + 1 in values for value in values):
            return False
    return True


def _name(field: _Field, value: int, minutes: Sequence[object]) -> str:
    if field is _MINUTE:
        return f"minute {value}"
    if field is _HOUR:
        return f"{value:02}:{minutes[0]:02}" if len(minutes) == 1 and minutes != ["*"] else f"hour {value}"
    if field is _DAY:
        return f"the {ordinal(value)} of a 31-day month"
    return MONTH_NAMES[value - 1] if field is _MONTH else WEEKDAY_NAMES[value - 1]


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
