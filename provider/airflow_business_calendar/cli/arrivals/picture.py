"""The heat map as a picture. It needs the ``plots`` extra."""

from __future__ import annotations

from importlib.util import find_spec
from math import ceil, nan
from pathlib import Path

from airflow_business_calendar.cli.arrivals.observation import Observation
from airflow_business_calendar.cli.terminal import printable
from airflow_business_calendar.cli.words import span

_FORMATS = (".png", ".svg", ".pdf")
_MOST_LABELS = 31
_MARKERS = {
    "missing": ("x", "#c1121f", "missing"),
    "unusual": ("o", "white", "outage or rewrite"),
    "pending": (".", "grey", "not yet due"),
}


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
