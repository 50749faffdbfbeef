"""Why a day is selected or not."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import date

from airflow_business_calendar.rules.describe import describe_rule
from airflow_business_calendar.rules.engine import Engine, Trace
from airflow_business_calendar.rules.narration import closed, narrate
from airflow_business_calendar.rules.periods import Span
from airflow_business_calendar.rules.selection import Selection
from airflow_business_calendar.rules.words import dated


@dataclass(frozen=True, slots=True)
class Explanation:
    """Whether a day is selected, the reason in one sentence, and what each rule's stages did."""

    selected: bool
    reason: str
    steps: tuple[str, ...]


def explain_working_day(selection: Selection, day: date, *, selected: bool) -> Explanation:
    """The explanation where there are no rules."""
    reason = f"{dated(day)} is {'a working day' if selected else closed(day, selection.calendar.calendar)}"
    return Explanation(selected, reason, (f"calendar: {reason}", "rules: none, so every working day is selected"))


def explain_rules(selection: Selection, day: date, base_day: int, *, selected: bool) -> Explanation:
    """Each rule's account of ``day``, and which of them decided."""
    steps: list[str] = []
    reason, added = f"no rule yields {dated(day)}", False
    for number, engine in enumerate(selection.engines, start=1):
        rule, name = engine.rule, f"rule {number}"
        description = describe_rule(rule, base_day)
        trace, hit = _telling_trace(engine, day)
        story = narrate(rule, trace, selection.calendar) if trace else [f"anchor: {dated(day)} is not listed"]
        steps += [f"{name}{' (exclusion)' * rule.exclude}: {description}", *story]
        if hit and not rule.exclude:
            reason, added = f"{name} yields {dated(day)}: {description}", True
        elif hit and added:
            reason, added = f"{name} excludes {dated(day)}: {description}", False
        elif len(selection.engines) == 1:
            reason += f"; {story[-1].partition(': ')[2] if not (trace and trace.result) else _instead(trace)}"
    return Explanation(selected, reason, tuple(steps))


def _instead(trace: Trace) -> str:
    day = trace.result and trace.result.known
    return f"its period's run is {dated(day) if day else 'on another day'}"


def _telling_trace(engine: Engine, day: date) -> tuple[Trace | None, bool]:
    """The trace that says most about ``day``, and whether it yields that day."""
    span = Span(day, day)
    anchored = list(engine.traces_anchored_in(span))
    traces = anchored + list(engine.traces_reaching(span))
    # Best is the period that yields the day; then one that passed through it; then the one that holds it.
    for stage in ("result", "moved", "settled", "named"):
        for trace in traces:
            if (outcome := getattr(trace, stage)) and outcome.known == day:
                return trace, stage == "result"
    return next((trace for trace in anchored if trace.period.contains(day)), None), False
