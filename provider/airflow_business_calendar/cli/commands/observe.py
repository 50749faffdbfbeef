"""``observe``: when a feed's data really arrives and how much of it, and so which settings to give it."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any, NamedTuple

from airflow_business_calendar.cli import flags
from airflow_business_calendar.cli.feed_flags import add_feed_flags, dag_paths, feed_arguments, listing, store_for
from airflow_business_calendar.cli.terminal import Terminal
from airflow_business_calendar.cli.views import observation as view
from airflow_business_calendar.cli.views.dag_code import dag_code, settings_code
from airflow_business_calendar.cli.views.hour_grid import show_nearby_keys
from airflow_business_calendar.clock import DAY, Window, get_zone, local_date
from airflow_business_calendar.feeds import Feed, spec_of
from airflow_business_calendar.feeds.stores import Store
from airflow_business_calendar.tools.observe import ArrivalReport, observe
from airflow_business_calendar.tools.observe.trials import THRESHOLDS, VolumeTrial, try_volume
from airflow_business_calendar.wording import describe_window

_MOST_DAYS = 366
_DEFAULT_DAYS: dict[object, int] = {"day": 28, "week": 84, "month": _MOST_DAYS}
_DEFAULT_DAYS_OTHERWISE = 14


class _Source(NamedTuple):
    feed: Feed
    store: Store
    arguments: dict[str, Any] | None
    """The feed's arguments, if flags gave them."""
    volume_calendar: object = None
    """A calendar for the trial of ``min_volume``, which the feed cannot hold without that option."""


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
    paths = dag_paths(args)
    source = _in_dag_files(paths, args) if paths else _from_flags(args, terminal)
    if args.plot:
        view.check_can_save(args.plot, source.feed)
    seen, trial = _observe(source, args, terminal)

    if args.plot and seen.history.periods:
        view.save_picture(seen, args.plot)
    elif args.plot:
        terminal.complain("warning", f"there is nothing to draw, so {args.plot} was not written.")
    code = None
    if seen.advice:
        code = dag_code(seen.advice, seen.feed, source.arguments) if source.arguments else settings_code(seen.advice)
    has_settings = source.arguments is None or bool({"arrival_delay", "buffer", "due"} & set(source.arguments))
    if args.json:
        current = view.settings_to_json(seen, seen.feed) if has_settings else None
        volume = trial and view.volume_to_json(trial, seen.feed.min_volume)
        terminal.json(view.observation_to_json(seen) | {"current": current, "volume": volume, "code": code})
    else:
        _show(terminal, seen, trial, code, has_settings=has_settings)
    return 0 if seen.advice else 1


def _from_flags(args: Namespace, terminal: Terminal) -> _Source:
    arguments = feed_arguments(args)
    is_only_for_the_trial = args.min_volume is None and not args.no_volume and args.every != "month"
    volume_calendar = arguments.pop("volume_calendar", None) if is_only_for_the_trial else None
    with terminal.relaying_warnings():
        feed = Feed(None, **arguments)
    return _Source(feed, store_for(feed), arguments, volume_calendar)


def _in_dag_files(paths: list[Path], args: Namespace) -> _Source:
    from airflow_business_calendar.tools.loading.feeds import one_feed

    feed, store = one_feed(paths, args.feed)
    if not spec_of(feed).source.has_write_times:
        raise ValueError(f"{spec_of(feed).title} is a table, which does not say when its rows came. Use status for it.")
    return _Source(feed, store, arguments=None)


def _observe(source: _Source, args: Namespace, terminal: Terminal) -> tuple[ArrivalReport, VolumeTrial | None]:
    feed = trial_feed = source.feed
    if source.volume_calendar is not None:
        trial_feed = feed.replace(min_volume=THRESHOLDS[0], volume_calendar=source.volume_calendar)
    today = local_date(args.now, get_zone(feed.timezone))
    days = args.days or _DEFAULT_DAYS.get(feed.every, _DEFAULT_DAYS_OTHERWISE)
    window = Window.of_days(today - days * DAY, today - DAY, feed.timezone)
    with listing(source.store, terminal) as store:
        seen = observe(store, feed, window, args.now)
        if args.no_volume or feed.every == "month" or seen.hint or not seen.history.periods:
            return seen, None
        return seen, try_volume(store, trial_feed, seen.history, args.now)


def _show(
    terminal: Terminal, seen: ArrivalReport, trial: VolumeTrial | None, code: str | None, *, has_settings: bool
) -> None:
    terminal.say(f"{spec_of(seen.feed).title}, {describe_window(seen.window)}", "bold")
    terminal.line()
    if seen.history.periods:
        view.show_history(terminal, seen)
        terminal.line()
        if has_settings:
            view.show_current_settings(terminal, seen)
            terminal.line()
    if seen.advice:
        view.show_advice(terminal, seen, seen.advice)
    else:
        terminal.say(f"No advice: {seen.no_advice}", "bold")
        show_nearby_keys(terminal, seen.nearby_keys)
    if trial:
        terminal.line()
        view.show_volume(terminal, trial, seen.feed.min_volume)
    if code:
        terminal.line()
        for line in code.splitlines():
            terminal.line((line, "cyan"))
