"""The periods that get no run from a rule. Parsing refuses those that were not chosen, and ``check`` lists the rest."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import date
from functools import lru_cache
from typing import NamedTuple

from airflow_business_calendar.rules.anchors import Anchor, EveryDay
from airflow_business_calendar.rules.builders import Recurrence
from airflow_business_calendar.rules.engine import Engine, build_table
from airflow_business_calendar.rules.periods import Span
from airflow_business_calendar.rules.rule import ScheduleRule
from airflow_business_calendar.rules.steps import Filter, NotInEarlierMonth, SkipClosed, Step
from airflow_business_calendar.rules.working_days import Candidates
from airflow_business_calendar.wording import dated

_REMEDIES: dict[type[Step], str] = {
    SkipClosed: 'To move a closed day, give shift="prev" or "next", or in verbose_rule a substitution.',
    NotInEarlierMonth: 'Give the rule scope="free".',
    Recurrence: "Count from the end, as in BYMONTHDAY=-1, or use simple_rule, which falls back on the last day.",
}


class LostRun(NamedTuple):
    """A period that a rule has, and that surely gets no run from it."""

    period: Span
    day: date | None  # The date that is dropped. None if the period has no such day.
    step: Step | None  # The step that drops it.

    def __str__(self) -> str:
        return dated(self.day) if self.day else f"{self.period.start} to {self.period.end}"

    def is_chosen_by(self, rule: ScheduleRule) -> bool:
        """Whether the rule says in so many words that such a period has no run."""
        if self.day is None:
            return rule.if_missing == "skip"
        return rule.substitution == "skip" or not isinstance(self.step, SkipClosed)

    @property
    def remedy(self) -> str:
        if self.step is None:
            return "Name a day that every period has."
        return _REMEDIES.get(type(self.step), "Let the date move further, with more grace days or another roll.")


def lost_runs(engine: Engine, engines: Sequence[Engine], anchors: Span) -> Iterator[LostRun]:
    """The runs that ``engine`` loses for the anchors in a span, and that no other of ``engines`` makes up for."""
    for lost in own_losses(engine, anchors):
        if not (lost.day and _is_made_up_for(lost.day, engine, engines)):
            yield lost
    yield from short_months(engine, engines, anchors)


def short_months(engine: Engine, engines: Sequence[Engine], anchors: Span) -> Iterator[LostRun]:
    """The months that lack the day of a recurrence, and whose last day no other rule names."""
    for step in engine.steps:
        for month in step.short_months(anchors) if isinstance(step, Recurrence) else ():
            last_day = Span(month.end, month.end)
            traces = (trace for each in engines if not each.exclude for trace in each.traces_anchored_in(last_day))
            if not any(trace.result and trace.path[0].known == month.end for trace in traces):
                yield LostRun(month, None, step)


@lru_cache(maxsize=1024)  # Many DAGs of a file share a rule.
def own_losses(engine: Engine, anchors: Span) -> list[LostRun]:
    """The periods in which one rule finds no day, or drops it. Those that it is not meant to run in are no loss."""
    anchor, losses = engine.anchor, []
    for number, period, named, path, result in engine.traces_anchored_in(anchors):
        if path and not result:
            step, day = engine.steps[len(path) - 1], path[-1].known
            picks_days = isinstance(step, Filter) and names_every_day(anchor)
            if day and not picks_days and anchors.contains(path[0].days[0]):
                losses.append(LostRun(period, day, step))
        elif not named and not isinstance(anchor, EveryDay) and anchor.is_on_interval(number):
            is_in_span = max(anchors.start, anchor.origin or date.min) <= period.end and period.start <= anchors.end
            if is_in_span and anchor.keep(Candidates((period.start, period.end))):
                losses.append(LostRun(period, None, None))
    return losses


def names_every_day(anchor: Anchor) -> bool:
    """Whether a rule starts from every day, and not from one day of each period or from a list of dates."""
    return isinstance(anchor, EveryDay) and anchor.dates is None


def _is_made_up_for(day: date, engine: Engine, engines: Sequence[Engine]) -> bool:
    """Whether the list selects ``day`` all the same.

    A ``run_at`` rule only changes times, so its closed day is no loss either if the working days around it run.
    """
    if len(engines) == 1 and not isinstance(engine.anchor, EveryDay):
        return False
    if selects(engines, day):
        return True
    if not engine.times or engine.calendar.is_open(day):
        return False
    return all(selects(engines, engine.calendar.walk(day, way).near) for way in (-1, 1))


def selects(engines: Sequence[Engine], day: date) -> bool:
    """Whether the list selects ``day``, or may do so where the data ends."""
    return bool(build_table(engines, Span(day, day)).days)
