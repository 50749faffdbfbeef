"""The lags as a day-by-hour heat map on the terminal."""

from __future__ import annotations

from bisect import bisect_left
from datetime import timedelta

from airflow_business_calendar.cli.arrivals.history import Hour
from airflow_business_calendar.cli.arrivals.observation import Observation
from airflow_business_calendar.cli.hour_grid import Mark, Row, show_hours, show_legend
from airflow_business_calendar.cli.terminal import Terminal
from airflow_business_calendar.cli.words import span
from airflow_business_calendar.clock import get_zone

_STYLES = ("green", "green", "yellow", "red")
_WITHOUT_LAG = {"missing": Mark("X", "bold red"), "pending": Mark(".", "yellow"), "empty": Mark("_", "dim")}


def show_heat_map(terminal: Terminal, seen: Observation) -> None:
    assert seen.usual_lags is not None
    shades = list(map(Mark, "-=+#" if terminal.is_ascii else "░▒▓█", _STYLES))
    limits = [_whole_minutes(lag) for lag in (seen.usual_lags.median, seen.usual_lags.p95)]
    limits.append(max(limits[-1], _whole_minutes(seen.due_after)))

    def mark(hour: Hour) -> Mark:
        return _WITHOUT_LAG[seen.state_of(hour)] if hour.lag is None else shades[bisect_left(limits, hour.lag)]

    rows = []
    for day, hours in seen.history.days.items():
        worst = max((hour.lag for hour in hours if hour.lag is not None), default=None)
        rows.append(Row(day, {hour.start: mark(hour) for hour in hours}, "" if worst is None else span(worst)))
    show_hours(terminal, rows, get_zone(seen.spec.timezone), heading="worst lag", solid=True)

    meanings = dict(zip(shades, [*(f"to {span(limit)}" for limit in limits), "later"], strict=True))
    meanings |= {mark: state for state, mark in _WITHOUT_LAG.items()}
    used = {mark for row in rows for mark in row.marks.values()}
    show_legend(terminal, {mark: meaning for mark, meaning in meanings.items() if mark in used}, per_line=3)


def _whole_minutes(lag: timedelta) -> timedelta:
    return timedelta(minutes=-(-lag // timedelta(minutes=1)))
