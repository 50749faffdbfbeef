"""The lags as a day-by-hour heat map on the terminal, or as a picture with the ``plots`` extra."""

from __future__ import annotations

from bisect import bisect_left
from datetime import timedelta
from importlib.util import find_spec
from math import ceil, nan
from pathlib import Path

from airflow_business_calendar.cli.terminal import Terminal, printable
from airflow_business_calendar.cli.views.hour_grid import Mark, Row, marks_by_hour, show_hours, show_legend
from airflow_business_calendar.clock import DAY, HOUR, get_zone
from airflow_business_calendar.feeds import Feed, spec_of
from airflow_business_calendar.feeds.periods import plural_of
from airflow_business_calendar.tools.feeds import step_of
from airflow_business_calendar.tools.observe.advice import rounded_up
from airflow_business_calendar.tools.observe.history import Arrival
from airflow_business_calendar.tools.observe.observation import Observation
from airflow_business_calendar.wording import span

_MINUTE = timedelta(minutes=1)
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
    limits = [rounded_up(lag, _MINUTE) for lag in (seen.usual_lags.median, seen.usual_lags.p95)]
    due_after = seen.advised_feed.arrival_delay + seen.advised_feed.buffer
    limits.append(max(limits[-1], rounded_up(due_after, _MINUTE)))
    worst_first = [_WITHOUT_LAG["missing"], _WITHOUT_LAG["pending"], *reversed(shades), _WITHOUT_LAG["empty"]]

    def mark(period: Arrival) -> Mark:
        return _WITHOUT_LAG.get(seen.state_of(period)) or shades[bisect_left(limits, period.lag or timedelta())]

    zone, rows = get_zone(seen.feed.timezone), []
    for day, periods in seen.history.days.items():
        worst = max((period.lag for period in periods if period.lag is not None), default=None)
        marks = marks_by_hour(((period, mark(period)) for period in periods), day, zone, worst_first)
        rows.append(Row(day, marks, "" if worst is None else span(worst)))
    show_hours(terminal, rows, zone, heading="worst lag", solid=True)

    meanings = dict(zip(shades, [*(f"to {span(limit)}" for limit in limits), "later"], strict=True))
    meanings |= {mark: state for state, mark in _WITHOUT_LAG.items()}
    used = {mark for row in rows for mark in row.marks.values()}
    show_legend(terminal, {mark: meaning for mark, meaning in meanings.items() if mark in used}, per_line=3)


def check_can_save(path: Path, feed: Feed) -> None:
    """Refuse before a long listing rather than after it."""
    if step_of(feed) is None:
        raise ValueError(
            f"--plot draws the times of each day, and this feed has one period a {feed.every}. Leave it out."
        )
    if find_spec("matplotlib") is None:
        raise ValueError("--plot needs matplotlib: pip install 'airflow-provider-business-calendar[plots]'.")
    if path.suffix.lower() not in _FORMATS:
        raise ValueError(f"--plot is {str(path)!r}. Give a name that ends in one of {', '.join(_FORMATS)}.")
    if not path.parent.is_dir():
        raise ValueError(f"--plot is {str(path)!r}, but there is no folder {str(path.parent)!r}.")


def save_picture(seen: Observation, path: Path) -> None:
    from matplotlib.figure import Figure

    assert seen.usual_lags is not None
    days, step = seen.history.days, step_of(seen.feed)
    assert step is not None
    per_day, units = DAY // step, plural_of(seen.feed.every)
    minutes = [[nan] * per_day for _ in days]
    points: dict[str, list[tuple[int, int]]] = {state: [] for state in _MARKERS}
    for row, periods in enumerate(days.values()):
        for period in periods:
            if period.lag is not None:
                minutes[row][period.position] = period.lag / _MINUTE
            points.get(seen.state_of(period), []).append((period.position, row))

    figure = Figure(figsize=(9, 2 + 0.2 * min(len(days), 40)), layout="constrained")
    axes = figure.subplots()
    # The scale covers the usual periods, or one outage would turn all the others into one colour.
    usual = [period.lag / _MINUTE for period in seen.history.usual if period.lag is not None]
    low, high = max(0, min(usual) - 5), max(usual) + 5
    image = axes.imshow(minutes, cmap="YlGnBu", vmin=low, vmax=high, aspect="auto", interpolation="nearest")
    figure.colorbar(
        image,
        label=f"minutes after the {units.removesuffix('s')}'s end",
        extend="max" if points["unusual"] else "neither",
    )
    for state, (marker, colour, label) in _MARKERS.items():
        if points[state]:
            x, y = zip(*points[state], strict=True)
            axes.plot(x, y, marker, color=colour, markeredgecolor="black" if colour == "white" else colour, label=label)
    if any(points.values()):
        figure.legend(loc="outside lower center", ncols=len(_MARKERS), frameon=False)

    stride = ceil(len(days) / _MOST_LABELS)
    axes.set_yticks(range(0, len(days), stride), [f"{day:%a} {day}" for day in list(days)[::stride]])
    hours = range(0, 24, max(3, step // HOUR))
    axes.set_xticks([hour * HOUR / step for hour in hours], [f"{hour:02}:00" for hour in hours])
    axes.set_xlabel(f"hour ({seen.feed.timezone})")
    lags = seen.usual_lags
    source = printable(spec_of(seen.feed).source.text)
    title = f"{source}\nusual lag: median {span(lags.median)}, 95th percentile {span(lags.p95)}"
    axes.set_title(title, loc="left", fontsize="medium", parse_math=False)
    figure.savefig(path, dpi=100)
