"""The lags as a day-by-hour heat map on the terminal, or as a picture with the ``plots`` extra."""

from __future__ import annotations

from bisect import bisect_left
from datetime import timedelta
from importlib.util import find_spec
from math import ceil, nan
from pathlib import Path

from airflow_business_calendar.analysis.arrivals.history import Hour
from airflow_business_calendar.analysis.arrivals.observation import Observation
from airflow_business_calendar.analysis.words import span
from airflow_business_calendar.cli.terminal import Terminal, printable
from airflow_business_calendar.cli.views.hour_grid import Mark, Row, show_hours, show_legend
from airflow_business_calendar.clock import get_zone

_STYLES = ("green", "green", "yellow", "red")
_WITHOUT_LAG = {"missing": Mark("X", "bold red"), "pending": Mark(".", "yellow"), "empty": Mark("_", "dim")}

_FORMATS = (".png", ".svg", ".pdf")
_MOST_LABELS = 31
_MARKERS = {
    "missing": ("x", "#c1121f", "missing"),
    "unusual": ("o", "white", "outage or rewrite"),
    "pending": (".", "grey", "not yet due"),
}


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


def check_can_save(path: Path) -> None:
    """Refuse before a long listing rather than after it."""
    if find_spec("matplotlib") is None:
        raise ValueError("--plot needs matplotlib: pip install 'airflow-provider-business-calendar[plots]'.")
    if path.suffix.lower() not in _FORMATS:
        raise ValueError(f"--plot is {str(path)!r}. Give a name that ends in one of {', '.join(_FORMATS)}.")
    if not path.parent.is_dir():
        raise ValueError(f"--plot is {str(path)!r}, but there is no folder {str(path.parent)!r}.")


def save_picture(seen: Observation, path: Path) -> None:
    from matplotlib.figure import Figure

    assert seen.usual_lags is not None
    days = seen.history.days
    minutes = [[nan] * 24 for _ in days]
    points: dict[str, list[tuple[int, int]]] = {state: [] for state in _MARKERS}
    for row, hours in enumerate(days.values()):
        for hour in hours:
            if hour.lag is not None:
                minutes[row][hour.on_wall] = hour.lag.total_seconds() / 60
            points.get(seen.state_of(hour), []).append((hour.on_wall, row))

    figure = Figure(figsize=(9, 2 + 0.2 * min(len(days), 40)), layout="constrained")
    axes = figure.subplots()
    # The scale covers the usual hours, or one outage would turn all the others into one colour.
    usual = [hour.lag.total_seconds() / 60 for hour in seen.history.usual if hour.lag is not None]
    low, high = max(0, min(usual) - 5), max(usual) + 5
    image = axes.imshow(minutes, cmap="YlGnBu", vmin=low, vmax=high, aspect="auto", interpolation="nearest")
    figure.colorbar(image, label="minutes after the hour's end", extend="max" if points["unusual"] else "neither")
    for state, (marker, colour, label) in _MARKERS.items():
        if points[state]:
            x, y = zip(*points[state], strict=True)
            axes.plot(x, y, marker, color=colour, markeredgecolor="black" if colour == "white" else colour, label=label)
    if any(points.values()):
        figure.legend(loc="outside lower center", ncols=len(_MARKERS), frameon=False)

    step = ceil(len(days) / _MOST_LABELS)
    axes.set_yticks(range(0, len(days), step), [f"{day:%a} {day}" for day in list(days)[::step]])
    axes.set_xticks(range(0, 24, 3), [f"{hour:02}:00" for hour in range(0, 24, 3)])
    axes.set_xlabel(f"hour ({seen.spec.timezone})")
    lags = seen.usual_lags
    title = f"{printable(seen.spec.source)}\nusual lag: median {span(lags.median)}, 95th percentile {span(lags.p95)}"
    axes.set_title(title, loc="left", fontsize="medium", parse_math=False)
    figure.savefig(path, dpi=100)
