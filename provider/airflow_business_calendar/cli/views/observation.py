"""What ``observe`` found: as text, as JSON, and as a heat map on the terminal or in a picture."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import asdict
from datetime import date, timedelta
from importlib.util import find_spec
from math import ceil, nan
from pathlib import Path
from typing import Any

from airflow_business_calendar.cli.terminal import Terminal, printable
from airflow_business_calendar.cli.views.hour_grid import GridRow, Mark, marks_by_hour, show_hours, show_legend
from airflow_business_calendar.clock import DAY, HOUR, get_zone
from airflow_business_calendar.due import Due
from airflow_business_calendar.feeds import Feed, Partition, spec_of
from airflow_business_calendar.feeds.partition import describe_partitions
from airflow_business_calendar.feeds.periods import plural_of
from airflow_business_calendar.feeds.spec import step_of
from airflow_business_calendar.stored.report import window_to_json
from airflow_business_calendar.tools.observe import ArrivalReport
from airflow_business_calendar.tools.observe.advice import Advice, DelayAdvice, rounded_up
from airflow_business_calendar.tools.observe.history import Arrival, Lags
from airflow_business_calendar.tools.observe.trials import THRESHOLDS, VolumeTrial
from airflow_business_calendar.wording import counted, listed, moment, span

_WEEK = 7
_REMARKS = {"usual": "", "unusual": "set aside", "missing": "missing", "pending": "not due yet", "empty": "empty"}


def show_history(terminal: Terminal, seen: ArrivalReport) -> None:
    history, feed = seen.history, seen.feed
    if step_of(feed):
        show_heat_map(terminal, seen)
        terminal.line()
        _show_lags(terminal, seen)
    else:
        _show_arrival_times(terminal, seen)
    terminal.line()
    if history.periods[0].start > min(history.surveys):
        terminal.say(f"There is no data before {history.periods[0].day}.")
    terminal.say(_describe(seen.gaps, feed) or "none", lead="Not found: " if seen.hint else "Gaps: ")
    if unusual := [
        Partition(period.start, period.end) for period in history.periods if period.start in history.unusual
    ]:
        terminal.say(f"Set aside as an outage or a rewrite: {_describe(unusual, feed)}")


def show_current_settings(terminal: Terminal, seen: ArrivalReport) -> None:
    feed = seen.feed
    settings = (
        f"due time, {_due(feed.due, feed)}," if feed.due else f"{span(feed.arrival_delay)} and {span(feed.buffer)}"
    )
    _show_replay(terminal, f"Your {settings}", seen, feed)


def show_advice(terminal: Terminal, seen: ArrivalReport, advice: Advice) -> None:
    terminal.say(f"Advice: {_advice_in_words(advice, seen.feed)}.", "bold")
    _show_replay(terminal, "That", seen, seen.advised_feed)
    for warning in seen.history.warnings():
        terminal.say(warning, "yellow", lead="Warning: ")
    if seen.feed.every != "month" and len(seen.history.days) < _WEEK:
        terminal.say("This is less than a week of history, so a slow weekday may not be in it.", "yellow")


def show_volume(terminal: Terminal, trial: VolumeTrial, current: float | None) -> None:
    def outcome(threshold: float) -> str:
        return _false_alarms(trial.alarms(threshold), len(trial.shares), "day")

    if trial.recommended is None:
        terminal.say(str(trial.why_no_advice()), lead="Volume: ")
    else:
        terminal.say(f"min_volume={trial.recommended} would have raised {outcome(trial.recommended)}.", lead="Volume: ")
    if trial.shares:
        counts = ", ".join(f"{len(trial.alarms(each))} at {each}" for each in THRESHOLDS)
        terminal.say(f"Days with an alarm: {counts}.", lead=" " * len("Volume: "))
        if current:
            terminal.say(f"Your {current} would have raised {outcome(current)}.", lead=" " * len("Volume: "))


def observation_to_json(seen: ArrivalReport) -> dict[str, Any]:
    is_hourly = seen.feed.every == "hour"
    periods, start = ("hours", "hour") if is_hourly else ("periods", "start")
    return {
        "source": spec_of(seen.feed).source.text,
        "window": window_to_json(seen.window),
        "lag": _lags_to_json(seen.all_lags, periods),
        "usual_lag": _lags_to_json(seen.usual_lags, periods),
        "gaps": list(dict.fromkeys(partition.start for partition in seen.gaps)),
        "hint": seen.hint,
        "nearby_keys": seen.nearby_keys,
        "no_advice": seen.no_advice,
        "warnings": seen.history.warnings() if seen.advice else [],
        "recommended": seen.advice and settings_to_json(seen, seen.advised_feed) | _advice_to_json(seen.advice),
        periods: [
            {
                start: period.start,
                "state": seen.state_of(period),
                "files": period.files,
                "lag_minutes": None if period.lag is None else _minutes(period.lag),
            }
            for period in seen.history.periods
        ],
    }


def settings_to_json(seen: ArrivalReport, feed: Feed) -> dict[str, Any]:
    replay = seen.replay(feed)
    outcome = {"false_alarms": len(replay.false_alarms), "replay": replay._asdict()}
    if feed.due:
        return {"due": asdict(feed.due), **outcome}
    return {"arrival_delay_minutes": _minutes(feed.arrival_delay), "buffer_minutes": _minutes(feed.buffer), **outcome}


def volume_to_json(trial: VolumeTrial, current: float | None) -> dict[str, Any]:
    thresholds = sorted({*THRESHOLDS, current or THRESHOLDS[0]}, reverse=True)
    return {
        "recommended": trial.recommended,
        "false_alarms": trial.recommended and len(trial.alarms(trial.recommended)),
        "no_advice": trial.why_no_advice(),
        "days": len(trial.shares),
        "tried": [{"min_volume": each, "alarms": trial.alarms(each)} for each in thresholds],
    }


def _show_lags(terminal: Terminal, seen: ArrivalReport) -> None:
    units = plural_of(seen.feed.every)
    samples = {"all": seen.all_lags, "usual": seen.usual_lags if seen.history.unusual else None}
    terminal.table(
        (f"Lag to the {_last_sign(seen.feed)}", "Count", "Median", "95th percentile", "Worst"),
        [
            (f"{which} {units}", f"{lags.periods:,}", span(lags.median), span(lags.p95), span(lags.worst))
            for which, lags in samples.items()
            if lags
        ],
    )


def _show_arrival_times(terminal: Terminal, seen: ArrivalReport) -> None:
    feed, zone = seen.feed, get_zone(seen.feed.timezone)
    rows = [
        (
            _describe([Partition(period.start, period.end)], feed),
            moment(period.finished_at, zone) if period.finished_at else "",
            str(period.lateness.days) if period.finished_at else "",
            _REMARKS[seen.state_of(period)],
        )
        for period in seen.history.periods
    ]
    later = f"{_day_of_due(feed)}s later".capitalize()
    terminal.table((str(feed.every).capitalize(), _last_sign(feed).capitalize(), later, ""), rows)


def _show_replay(terminal: Terminal, subject: str, seen: ArrivalReport, feed: Feed) -> None:
    replay = seen.replay(feed)
    unit = "month" if feed.every == "month" else "day"
    terminal.say(f"{subject} would have raised {_false_alarms(replay.false_alarms, replay.days, unit)}.")
    for days, words in (
        (replay.gaps, "Alerts for what was not found" if seen.hint else "Alerts for a real gap"),
        (replay.unusually_late, "Alerts for an outage, unless files were only rewritten"),
        (replay.files_after_deadline, "Passed on partial data, unless files were only rewritten"),
    ):
        if days:
            terminal.say(f"{words}: {_dates(days, unit)}.", lead="  ")
    if replay.partial_if_started_early:
        terminal.say(
            "Started before the deadline, the gate could have passed on partial data, between a partition's first "
            f"file and its last: {_dates(replay.partial_if_started_early, unit)}. Start at the deadline, or use a "
            "marker, or a longer delay or settle.",
            "yellow",
            lead="  Warning: ",
        )


def _advice_in_words(advice: Advice, feed: Feed) -> str:
    if not isinstance(advice, DelayAdvice):
        settle = f", once its files have settled for {span(advice.settle)}" if advice.settle else ""
        return f"due at {_due(advice.due, feed)}{settle}"
    run = f"a run at {advice.run_at:%H:%M} {feed.timezone}"
    if feed.timezone != "UTC":
        run += f" ({advice.next_run:%H:%M} UTC)"
    if advice.days_back > 1:
        run += f", for the day {advice.days_back} days before"
    return f"a delay of {span(advice.arrival_delay)}, a buffer of {span(advice.buffer)}, and {run}"


def _due(due: Due, feed: Feed) -> str:
    steps = ((due.calendar_days, "day"), (due.business_days, _day_of_due(feed)))
    if later := " and ".join(counted(days, unit) for days, unit in steps if days):
        return f"{due.at} {feed.timezone}, {later} later"
    return f"{due.at} {feed.timezone} on {'its last day' if feed.every in ('week', 'month') else 'the day itself'}"


def _day_of_due(feed: Feed) -> str:
    return "working day" if feed.expected_on else "day"


def _last_sign(feed: Feed) -> str:
    return "marker" if spec_of(feed).source.marker_text else "last file"


def _describe(partitions: Sequence[Partition], feed: Feed) -> str:
    return describe_partitions(partitions, feed.every, feed.timezone, limit=8)


def _false_alarms(days: Sequence[date], out_of: int, unit: str) -> str:
    which = f": {_dates(days, unit)}" if days else ""
    return f"{counted(len(days), 'false alarm')} in {counted(out_of, unit)}{which}"


def _dates(days: Sequence[date], unit: str) -> str:
    return listed([f"{day:%Y-%m}" if unit == "month" else day.isoformat() for day in days], most=6)


def _advice_to_json(advice: Advice) -> dict[str, Any]:
    if not isinstance(advice, DelayAdvice):
        return {"settle_minutes": advice.settle and _minutes(advice.settle)}
    return {
        "run_at_utc": f"{advice.next_run:%H:%M}",
        "run_at_local": f"{advice.run_at:%H:%M}",
        "days_back": advice.days_back,
    }


def _lags_to_json(lags: Lags | None, periods: str) -> dict[str, float] | None:
    if lags is None:
        return None
    minutes = {f"{name}_minutes": _minutes(getattr(lags, name)) for name in ("median", "p95", "worst")}
    return {periods: lags.periods, **minutes}


def _minutes(duration: timedelta) -> float:
    minutes = round(duration.total_seconds() / 60, 2)
    return int(minutes) if minutes.is_integer() else minutes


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


def show_heat_map(terminal: Terminal, seen: ArrivalReport) -> None:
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
        rows.append(GridRow(day, marks, "" if worst is None else span(worst)))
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


def save_picture(seen: ArrivalReport, path: Path) -> None:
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
