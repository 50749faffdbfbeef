"""Why a day is selected or not, in English, step by step. Nothing here runs unless someone asks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from airflow_business_calendar.rules.engine import Engine, Trace
from airflow_business_calendar.rules.periods import Span
from airflow_business_calendar.rules.steps import Roll
from airflow_business_calendar.wording import dated


@dataclass(frozen=True, slots=True)
class Explanation:
    """Whether a day is selected, the reason in one sentence, and what each rule's anchor and steps did."""

    selected: bool
    reason: str
    steps: tuple[str, ...]


def describe_rules(engines: Sequence[Engine]) -> str:
    """A noun phrase for the whole list."""
    first, *others = engines
    later = "".join(f"; {'except' if engine.exclude else 'and'} {engine.description}" for engine in others)
    return f"{'no day, except ' if first.exclude else ''}{first.description}{later}"


def explain_rules(engines: Sequence[Engine], day: date, *, selected: bool) -> Explanation:
    """Each rule's account of ``day``, and which of them decided."""
    lines: list[str] = []
    reason, added = f"no rule yields {dated(day)}", False
    for number, engine in enumerate(engines, start=1):
        trace = _most_relevant_trace(engine, day)
        story = narrate(engine, trace) if trace else [("anchor", f"{dated(day)} is not listed")]
        result = trace and trace.result
        lines.append(f"rule {number}{' (exclusion)' if engine.exclude else ''}: {engine.description}")
        lines += [f"{name}: {sentence}" for name, sentence in story]
        if result and result.known == day and (added or not engine.exclude):
            added = not engine.exclude
            reason = f"rule {number} {'yields' if added else 'excludes'} {dated(day)}: {engine.description}"
            if added and engine.calendar.is_open(day) is False:
                lines.append(f"result: {engine.calendar.describe(day)}; it stands all the same")
        elif len(engines) == 1:
            reason += f"; the rule yields {result} instead" if result else f"; {story[-1][1]}"
    return Explanation(selected, reason, tuple(lines))


def narrate(engine: Engine, trace: Trace) -> list[tuple[str, str]]:
    """The name of the anchor and of each step, with what it did, up to the one that gave the date or found none."""
    anchor, (start, end) = engine.anchor, trace.period
    if not engine.is_on_interval(trace.number):
        period = dated(start) if start == end else f"the period {start} to {end}"
        return [("anchor", f"interval={anchor.interval}, counted from {anchor.origin}, skips {period}")]
    story = [("anchor", anchor.narrate(trace.period, trace.named, engine.calendar))]
    if trace.named and not trace.path:
        story.append(("anchor", anchor.why_not_kept(trace.named)))
    for step, calendar, before, after in engine.steps_taken(trace):
        if sentence := step.narrate(before, after, calendar):
            story.append((step.name, sentence))
    return story


def why_moved(engine: Engine, trace: Trace) -> str | None:
    """Which closed days made a period's date move, if any did."""
    reasons = [
        f"{calendar.describe(before.known)}{step.on_calendar}, so it moves to {after}"
        for step, calendar, before, after in engine.steps_taken(trace)
        if isinstance(step, Roll) and after and before.known and before.known != after.known
    ]
    return "; ".join(reasons) or None


def _most_relevant_trace(engine: Engine, day: date) -> Trace | None:
    """Best is the period that yields ``day``; then the one that carried it furthest; then the one that holds it."""
    anchored = list(engine.traces_anchored_in(Span(day, day)))
    visits = [
        (position, trace)
        for trace in (*anchored, *engine.traces_reaching(Span(day, day)))
        for position, each in enumerate((trace.named, *trace.path))
        if each and each.known == day
    ]
    if visits:
        return max(visits, key=lambda visit: visit[0])[1]
    return next((trace for trace in anchored if trace.period.contains(day)), None)
