"""Hours on the terminal: one row a day and one cell an hour."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime, timedelta, tzinfo
from typing import NamedTuple

from airflow_business_calendar.cli.terminal import Styled, Terminal
from airflow_business_calendar.clock import DAY, HOUR, start_of_day
from airflow_business_calendar.feeds import Partition
from airflow_business_calendar.tools.observe.history import Arrival
from airflow_business_calendar.wording import dated

_LABEL = len("Sun 2026-03-01  ")


class Mark(NamedTuple):
    """One character, and its style."""

    sign: str
    style: str


class GridRow(NamedTuple):
    day: date
    marks: Mapping[datetime, Mark]
    """By the start of the hour."""
    remark: str


def marks_by_hour(
    marks: Iterable[tuple[Partition | Arrival, Mark]], day: date, zone: tzinfo, worst_first: Sequence[Mark]
) -> dict[datetime, Mark]:
    """One mark for each hour of ``day``: the worst among the partitions or periods that it holds or is part of."""
    day_start, day_end = start_of_day(day, zone), start_of_day(day + DAY, zone)
    by_hour = defaultdict(list)
    for period, mark in marks:
        hour = period.start
        if period.end - period.start < HOUR:
            hour -= timedelta(minutes=hour.astimezone(zone).minute)
        while hour < min(period.end, day_end):
            if hour + HOUR > day_start:
                by_hour[hour].append(mark)
            hour += HOUR
    return {hour: min(found, key=worst_first.index) for hour, found in by_hour.items()}


def _column_of(hour: datetime, day: date, zone: tzinfo) -> int:
    """The hour on the wall. In a zone such as India's, a day's first hour starts on the day before."""
    return max(hour, start_of_day(day, zone)).astimezone(zone).hour


def show_hours(terminal: Terminal, rows: Iterable[GridRow], zone: tzinfo, *, heading: str, solid: bool) -> None:
    """Columns are two characters wide, so both passes of a repeated hour fit. ``solid`` fills the whole width."""
    terminal.line((" " * _LABEL + "".join(f"{hour:02}".ljust(6) for hour in range(0, 24, 3)) + "  " + heading, "dim"))
    for day, marks, remark in rows:
        columns = defaultdict(list)
        for hour, mark in marks.items():
            columns[_column_of(hour, day, zone)].append(mark)
        cells: list[Styled] = []
        for column in range(24):
            shown = columns[column] * 2 if solid and len(columns[column]) == 1 else columns[column]
            cells += [*shown, " " * (2 - len(shown))]
        terminal.line(dated(day).ljust(_LABEL), *cells, f"  {remark}")


def show_legend(terminal: Terminal, meanings: Mapping[Mark, str], *, per_line: int) -> None:
    entries = list(meanings.items())
    for start in range(0, len(entries), per_line):
        parts: list[Styled] = [" " * _LABEL]
        for mark, meaning in entries[start : start + per_line]:
            parts += [mark, (f" {meaning}   ", "dim")]
        terminal.line(*parts)


def show_nearby_keys(terminal: Terminal, keys: Sequence[str]) -> None:
    if keys:
        terminal.say("Nothing matched. Compare the pattern with these keys, which do exist:")
    for key in keys:
        terminal.line(f"  {key}")
