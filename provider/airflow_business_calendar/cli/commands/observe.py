"""``observe``: when a feed's data really arrives and how much of it, and so which settings to give it."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, date, timedelta
from importlib.util import find_spec
from math import ceil, nan
from pathlib import Path
from typing import Any

from airflow_business_calendar.cli import flags
from airflow_business_calendar.cli.commands.status import show_nearby_keys
from airflow_business_calendar.cli.dag_code import TIMING, dag_code
from airflow_business_calendar.cli.feed_flags import add_feed_flags, dag_paths, feed_arguments, store_for
from airflow_business_calendar.cli.terminal import GridRow, Mark, Terminal
from airflow_business_calendar.clock import DAY, HOUR, Window, get_zone, local_date
from airflow_business_calendar.feeds import Feed, Partition, spec_of
from airflow_business_calendar.feeds.partition import describe_partitions
from airflow_business_calendar.feeds.periods import MINUTE, plural_of
from airflow_business_calendar.feeds.spec import step_of
from airflow_business_calendar.stored.report import window_to_json
from airflow_business_calendar.tools.observe import Advice, Arrival, ArrivalHistory, observe, percentile, rounded_up
from airflow_business_calendar.tools.volume_trial import THRESHOLDS, VolumeTrial, try_volume
from airflow_business_calendar.wording import counted, dated, describe_window, listed, moment, printable, span

_MOST_DAYS = 366
_DEFAULT_DAYS: dict[object, int] = {"day": 28, "week": 84, "month": _MOST_DAYS}
_PICTURE_FORMATS = (".png", ".svg", ".pdf")

_REMARKS = {"usual": "", "unusual": "set aside", "missing": "missing", "pending": "not due yet", "empty": "empty"}
_MARKERS = {
    "missing": ("x", "#c1121f", "missing"),
    "unusual": ("o", "white", "outage or rewrite"),
    "pending": (".", "grey", "not yet due"),
}


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--days",
        type=flags.number_up_to(_MOST_DAYS),
        metavar="N",
        help="whole days before today (default: 14; 28 for a daily feed, 366 for a monthly one)",
    )
    parser.add_argument("--plot", type=Path, metavar="FILE", help="also save the heat map as .png, .svg or .pdf")
    parser.add_argument("--no-volume", action="store_true", help="do not try min_volume, which lists six more weeks")
    add_feed_flags(parser)


def run(args: Namespace, terminal: Terminal) -> int:
    arguments, store, volume_options = None, None, {}
    if paths := dag_paths(args):
        from airflow_business_calendar.tools.loading.feeds import one_feed

        feed, store = one_feed(paths, args.feed)
    else:
        arguments = feed_arguments(args)
        # A feed refuses this calendar without min_volume, so only the feed of the volume trial gets it.
        if args.volume_calendar is not None and args.min_volume is None and not args.no_volume:
            volume_options = {"min_volume": THRESHOLDS[0], "volume_calendar": arguments.pop("volume_calendar")}
        with terminal.relaying_warnings():
            feed = Feed(None, **arguments)
    if not spec_of(feed).source.has_write_times:
        raise ValueError(f"{spec_of(feed).title} is a table, which does not say when its rows came. Use status for it.")
    if args.plot:
        _check_can_save(args.plot, feed)

    trial_feed, today = feed.replace(**volume_options), local_date(args.now, get_zone(feed.timezone))
    window = Window.of_days(today - (args.days or _DEFAULT_DAYS.get(feed.every, 14)) * DAY, today - DAY, feed.timezone)
    store = store or store_for(feed)
    history = observe(store, feed, window, args.now)
    skips_volume = args.no_volume or feed.every == "month" or history.hint or not history.periods
    trial = None if skips_volume else try_volume(store, trial_feed, history)

    if args.plot and history.periods:
        _save_picture(history, args.plot)
    elif args.plot:
        terminal.complain("warning", f"there is nothing to draw, so {args.plot} was not written.")
    code = history.advice and dag_code(history.advice, arguments)
    has_settings = arguments is None or any(name in arguments for name in TIMING)
    if args.json:
        current = _settings_to_json(history, feed) if has_settings else None
        volume = trial and _volume_to_json(trial, feed.min_volume)
        terminal.json(history_to_json(history) | {"current": current, "volume": volume, "code": code})
    else:
        _show(terminal, history, has_settings=has_settings)
        if trial:
            _show_volume(terminal, trial, feed.min_volume)
        for line in f"\n{code}".splitlines() if code else ():
            terminal.line((line, "cyan"))
    return 0 if history.advice else 1


def _lags(periods: Sequence[Arrival]) -> dict[str, timedelta]:
    lags = [period.lag for period in periods]
    return {"median": percentile(lags, 50), "p95": percentile(lags, 95), "worst": percentile(lags, 100)}


# As JSON


def history_to_json(history: ArrivalHistory) -> dict[str, Any]:
    periods, start = ("hours", "hour") if history.feed.every == "hour" else ("periods", "start")
    lags = {
        key: {periods: len(sample), **_in_minutes(**_lags(sample))} if sample else None
        for key, sample in (("lag", history.arrived), ("usual_lag", history.usual))
    }
    return {
        "source": spec_of(history.feed).source.text,
        "window": window_to_json(history.window),
        **lags,
        "gaps": list(dict.fromkeys(partition.start for partition in history.gaps)),
        "hint": history.hint,
        "nearby_keys": history.nearby_keys,
        "no_advice": history.no_advice,
        "warnings": history.warnings if history.advice else [],
        "recommended": history.advice and _advice_to_json(history, history.advice),
        periods: [
            {
                start: each.period.start,
                "state": history.state_of(each),
                "files": sum(found.stats.count for found in each.evidence.values()),
                **_in_minutes(lag=each.lag if each.finished_at else None),
            }
            for each in history.periods
        ],
    }


def _advice_to_json(history: ArrivalHistory, advice: Advice) -> dict[str, Any]:
    settings, run_at = _settings_to_json(history, advice.feed), advice.next_run
    if advice.feed.due:
        return settings | _in_minutes(settle=advice.settings.get("settle"))
    times = {"run_at_utc": f"{run_at.astimezone(UTC):%H:%M}", "run_at_local": f"{run_at:%H:%M}"}
    return settings | times | {"days_back": advice.days_later}


def _settings_to_json(history: ArrivalHistory, feed: Feed) -> dict[str, Any]:
    replay = history.replay(feed)
    waits = _in_minutes(arrival_delay=feed.arrival_delay, buffer=feed.buffer)
    timing = {"due": asdict(feed.due)} if feed.due else waits
    return {**timing, "false_alarms": len(replay.false_alarms), "replay": replay._asdict()}


def _volume_to_json(trial: VolumeTrial, current: float | None) -> dict[str, Any]:
    thresholds = sorted({*THRESHOLDS, current or THRESHOLDS[0]}, reverse=True)
    return {
        "recommended": trial.recommended,
        "false_alarms": trial.recommended and len(trial.alarms(trial.recommended)),
        "no_advice": trial.no_advice,
        "days": len(trial.shares),
        "tried": [{"min_volume": each, "alarms": trial.alarms(each)} for each in thresholds],
    }


def _in_minutes(**durations: timedelta | None) -> dict[str, Any]:
    """``{"buffer_minutes": 72}``, with a fraction only where there is one."""
    return {
        f"{name}_minutes": None if each is None else round(each / MINUTE, 2 if each % MINUTE else None)
        for name, each in durations.items()
    }


# As text


def _show(terminal: Terminal, history: ArrivalHistory, *, has_settings: bool) -> None:
    feed, advice = history.feed, history.advice
    terminal.say(f"{spec_of(feed).title}, {describe_window(history.window)}", "bold")
    terminal.line()
    if history.periods:
        (_show_heat_map if step_of(feed) else _show_arrival_times)(terminal, history)
        terminal.line()
        if next(iter(history.evidence)) not in history.periods[0].evidence:
            terminal.say(f"There is no data before {history.periods[0].day}.")
        terminal.say(_describe(history.gaps, feed) or "none", lead="Not found: " if history.hint else "Gaps: ")
        if unusual := [each.period for each in history.periods if each in history.unusual]:
            terminal.say(f"Set aside as an outage or a rewrite: {_describe(unusual, feed)}")
        terminal.line()
        if has_settings:
            _show_replay(terminal, f"Your settings ({_timing(feed)})", history, feed)
            terminal.line()
    if advice is None:
        terminal.say(f"No advice: {history.no_advice}", "bold")
        show_nearby_keys(terminal, history.nearby_keys)
        return
    terminal.say(f"Advice: {_advice_in_words(advice)}.", "bold")
    _show_replay(terminal, "That", history, advice.feed)
    for warning in history.warnings:
        terminal.say(warning, "yellow", lead="Warning: ")
    if feed.every != "month" and len(history.days) < 7:
        terminal.say("This is less than a week of history, so a slow weekday may not be in it.", "yellow")


def _show_heat_map(terminal: Terminal, history: ArrivalHistory) -> None:
    feed, usual = history.advised_feed, _lags(history.usual)
    deadline = max(usual["p95"], feed.arrival_delay + feed.buffer)
    limits = [rounded_up(lag, MINUTE) for lag in (usual["median"], usual["p95"], deadline)]
    meanings = [*(f"to {span(limit)}" for limit in limits), "later"]
    shades = list(map(Mark, "-=+#" if terminal.is_ascii else "░▒▓█", ("green", "green", "yellow", "red"), meanings))
    marks = [Mark("_", "dim", "empty"), *shades, Mark(".", "yellow", "pending"), Mark("X", "bold red", "missing")]

    def mark_of(arrival: Arrival) -> Mark:
        state = history.state_of(arrival)
        return next((mark for mark in marks if mark.meaning == state), shades[bisect_left(limits, arrival.lag)])

    rows = []
    for day, periods in history.days.items():
        lags = [each.lag for each in periods if each.finished_at]
        rows.append(GridRow(day, [(each.period, mark_of(each)) for each in periods], span(max(lags)) if lags else ""))
    used = {mark for row in rows for _, mark in row.marks}
    terminal.hour_grid(rows, feed.timezone, [mark for mark in marks if mark in used], heading="worst lag", solid=True)
    terminal.line()
    samples = {"all": history.arrived, "usual": history.usual if history.unusual else []}
    terminal.table(
        (f"Lag to the {_last_sign(feed)}", "Count", "Median", "95th percentile", "Worst"),
        [
            (f"{which} {plural_of(feed.every)}", f"{len(sample):,}", *map(span, _lags(sample).values()))
            for which, sample in samples.items()
            if sample
        ],
    )


def _show_arrival_times(terminal: Terminal, history: ArrivalHistory) -> None:
    feed, rows = history.feed, []
    for each in history.periods:
        at = each.finished_at
        came = (moment(at, get_zone(feed.timezone)), str(each.lateness.days)) if at else ("", "")
        rows.append((_describe([each.period], feed), *came, _REMARKS[history.state_of(each)]))
    headers = (str(feed.every), _last_sign(feed), f"{_day_of_due(feed)}s later", "")
    terminal.table([header.capitalize() for header in headers], rows)


def _show_replay(terminal: Terminal, subject: str, history: ArrivalHistory, feed: Feed) -> None:
    replay, unit = history.replay(feed), "month" if feed.every == "month" else "day"
    terminal.say(_would_have_raised(subject, replay.false_alarms, replay.days, unit))
    for days, words in (
        (replay.gaps, "Alerts for what was not found" if history.hint else "Alerts for a real gap"),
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


def _show_volume(terminal: Terminal, trial: VolumeTrial, current: float | None) -> None:
    def outcome(subject: str, threshold: float) -> str:
        return _would_have_raised(f"{subject}{threshold}", trial.alarms(threshold), len(trial.shares), "day")

    terminal.line()
    best, indent = trial.recommended, " " * len("Volume: ")
    terminal.say(outcome("min_volume=", best) if best else str(trial.no_advice), lead="Volume: ")
    if trial.shares:
        counts = ", ".join(f"{len(trial.alarms(each))} at {each}" for each in THRESHOLDS)
        terminal.say(f"Days with an alarm: {counts}.", lead=indent)
        if current:
            terminal.say(outcome("Your ", current), lead=indent)


def _advice_in_words(advice: Advice) -> str:
    feed, settle = advice.feed, advice.settings.get("settle")
    if feed.due:
        return _timing(feed) + (f", once its files have settled for {span(settle)}" if settle else "")
    words = f"{_timing(feed)}, and a run at {advice.next_run:%H:%M} {feed.timezone}"
    if feed.timezone != "UTC":
        words += f" ({advice.next_run.astimezone(UTC):%H:%M} UTC)"
    return words + (f", for the day {advice.days_later} days before" if advice.days_later > 1 else "")


def _timing(feed: Feed) -> str:
    if feed.due is None:
        return f"a delay of {span(feed.arrival_delay)}, a buffer of {span(feed.buffer)}"
    steps = ((feed.due.calendar_days, "day"), (feed.due.business_days, _day_of_due(feed)))
    later = " and ".join(counted(days, unit) for days, unit in steps if days)
    own_day = "its last day" if feed.every in ("week", "month") else "the day itself"
    return f"due at {feed.due.at} {feed.timezone}" + (f", {later} later" if later else f" on {own_day}")


def _day_of_due(feed: Feed) -> str:
    return "working day" if feed.expected_on else "day"


def _last_sign(feed: Feed) -> str:
    return "marker" if spec_of(feed).source.marker_text else "last file"


def _describe(partitions: Sequence[Partition], feed: Feed) -> str:
    return describe_partitions(partitions, feed.every, feed.timezone, limit=8)


def _would_have_raised(subject: str, days: Sequence[date], out_of: int, unit: str) -> str:
    which = f": {_dates(days, unit)}" if days else ""
    return f"{subject} would have raised {counted(len(days), 'false alarm')} in {counted(out_of, unit)}{which}."


def _dates(days: Sequence[date], unit: str) -> str:
    return listed([f"{day:%Y-%m}" if unit == "month" else day.isoformat() for day in days], most=6)


# As a picture


def _check_can_save(path: Path, feed: Feed) -> None:
    """Refuse before a long listing rather than after it."""
    if step_of(feed) is None:
        raise ValueError(f"--plot draws the times of a day, and this feed has one period a {feed.every}. Leave it out.")
    if find_spec("matplotlib") is None:
        raise ValueError("--plot needs matplotlib: pip install 'airflow-provider-business-calendar[plots]'.")
    if path.suffix.lower() not in _PICTURE_FORMATS:
        raise ValueError(f"--plot is {str(path)!r}. Give a name that ends in one of {', '.join(_PICTURE_FORMATS)}.")
    if not path.parent.is_dir():
        raise ValueError(f"--plot is {str(path)!r}, but there is no folder {str(path.parent)!r}.")


def _save_picture(history: ArrivalHistory, path: Path) -> None:
    from matplotlib.figure import Figure

    feed, days, step = history.feed, list(history.days), step_of(history.feed) or DAY
    minutes = [[nan] * (DAY // step) for _ in days]
    for each in history.arrived:
        minutes[days.index(each.day)][each.position] = each.lag / MINUTE
    figure = Figure(figsize=(9, 2 + 0.2 * min(len(days), 40)), layout="constrained")
    axes = figure.subplots()
    # The scale covers the usual periods, or one outage would turn all the others into one colour.
    usual = [each.lag / MINUTE for each in history.usual]
    low, high = max(0, min(usual) - 5), max(usual) + 5
    image = axes.imshow(minutes, cmap="YlGnBu", vmin=low, vmax=high, aspect="auto", interpolation="nearest")
    label = f"minutes after the {plural_of(feed.every).removesuffix('s')}'s end"
    figure.colorbar(image, label=label, extend="max" if history.unusual else "neither")
    for state, (marker, colour, label) in _MARKERS.items():
        if periods := [each for each in history.periods if history.state_of(each) == state]:
            x, y = [each.position for each in periods], [days.index(each.day) for each in periods]
            axes.plot(x, y, marker, color=colour, markeredgecolor="black" if colour == "white" else colour, label=label)
    if axes.lines:
        figure.legend(loc="outside lower center", ncols=len(_MARKERS), frameon=False)

    stride, hours = ceil(len(days) / 31), range(0, 24, max(3, step // HOUR))
    axes.set_yticks(range(0, len(days), stride), [dated(day) for day in days[::stride]])
    axes.set_xticks([hour * HOUR / step for hour in hours], [f"{hour:02}:00" for hour in hours])
    axes.set_xlabel(f"hour ({feed.timezone})")
    median, p95, _ = map(span, _lags(history.usual).values())
    title = f"{printable(spec_of(feed).source.text)}\nusual lag: median {median}, 95th percentile {p95}"
    axes.set_title(title, loc="left", fontsize="medium", parse_math=False)
    figure.savefig(path, dpi=100)
