"""Combines a list of rules into the table of the days that they select."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from airflow_business_calendar.rules.engine import Engine
from airflow_business_calendar.rules.periods import Span
from airflow_business_calendar.rules.reach import lands_on_working_days
from airflow_business_calendar.rules.vocabulary import Frequency, Kind
from airflow_business_calendar.rules.working_days import within


class Source(NamedTuple):
    """Where a selected day comes from."""

    rule_index: int
    anchor: date | None  # None if it is beyond the calendar's data.


class Table(NamedTuple):
    """The selected days of a span."""

    days: tuple[date, ...]  # In order, those in doubt included.
    sources: dict[date, Source]  # Of the days that are surely selected.
    in_doubt: frozenset[date]  # These depend on days beyond the calendar's data.


NO_DAYS = Table((), {}, frozenset())


def build_table(engines: Sequence[Engine], span: Span) -> Table:
    """Apply the rules in order: each adds its dates or, as an exclusion, takes them out."""
    sources: dict[date, Source] = {}
    in_doubt: set[date] = set()
    for index, engine in enumerate(engines):
        anchors, possible = _dates_of(engine, span)
        if not engine.rule.exclude:
            sources.update((day, Source(index, anchor)) for day, anchor in anchors.items())
            in_doubt = (in_doubt | possible) - sources.keys()
            continue
        in_doubt = (in_doubt | (possible & sources.keys())) - anchors.keys()
        if _leaves_nothing_either_way(engine, engines[:index]):
            in_doubt -= possible
        for day in possible | anchors.keys():
            sources.pop(day, None)
    return Table(tuple(sorted(in_doubt | sources.keys())), sources, frozenset(in_doubt))


def _dates_of(engine: Engine, span: Span) -> tuple[dict[date, date | None], set[date]]:
    """The dates in ``span`` that one rule surely yields, each with its nearest anchor, and those that it may yield."""
    anchors: dict[date, date | None] = {}
    possible: set[date] = set()
    for trace in engine.traces_reaching(span):
        if trace.result is None or trace.anchor is None:
            continue
        day, anchor = trace.result.known, trace.anchor.known
        if day is None:
            possible.update(within(trace.result.days, *span))
        elif span.contains(day):
            other = anchors.get(day)
            if other is None or (anchor and abs(anchor - day) < abs(other - day)):
                anchors[day] = anchor
    return anchors, possible


def _leaves_nothing_either_way(exclusion: Engine, earlier: Sequence[Engine]) -> bool:
    """Whether an unknown day is excluded if it is open, and is not selected in the first place if it is closed."""
    rule = exclusion.rule
    return (
        rule.frequency is Frequency.DAILY
        and rule.kind is Kind.OPERATING
        and not rule.offset
        and all(engine.rule.exclude or lands_on_working_days(engine.rule) for engine in earlier)
    )
