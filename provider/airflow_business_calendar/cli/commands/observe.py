"""``observe``: when the data really arrives, and so which delay, buffer and run time to use."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from datetime import date
from pathlib import Path

from airflow_business_calendar.analysis.arrivals.advice import Advice, Replay
from airflow_business_calendar.analysis.arrivals.history import history_of
from airflow_business_calendar.analysis.arrivals.observation import Observation
from airflow_business_calendar.analysis.words import counted, span
from airflow_business_calendar.cli.flags import values
from airflow_business_calendar.cli.flags.feed import add_feed_flags, listing, options_as_code, spec_from
from airflow_business_calendar.cli.terminal import Terminal
from airflow_business_calendar.cli.views.dag_code import dag_code
from airflow_business_calendar.cli.views.heat_map import check_can_save, save_picture, show_heat_map
from airflow_business_calendar.cli.views.hour_grid import describe_hours, show_nearby_keys
from airflow_business_calendar.clock import DAY, Window, get_zone, local_date
from airflow_business_calendar.partitions import survey_hours
from airflow_business_calendar.partitions.check import keys_near
from airflow_business_calendar.partitions.hours import expected_hours
from airflow_business_calendar.rules.wording import listed
from airflow_business_calendar.time_wording import describe_window

_WEEK = 7
_MOST_DAYS = 366


def add_flags(parser: ArgumentParser) -> None:
    days = values.number_up_to(_MOST_DAYS)
    parser.add_argument("--days", type=days, default=14, metavar="N", help="whole days before today (default: 14)")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="also save the heat map as .png, .svg or .pdf")
    add_feed_flags(parser, "the delay that you use now, to compare with the advice", "the buffer that you use now")


def run(args: Namespace, terminal: Terminal) -> int:
    spec = spec_from(args)
    if args.plot:
        check_can_save(args.plot)
    today = local_date(args.now, get_zone(spec.timezone))
    window = Window.of_days(today - args.days * DAY, today - DAY, spec.timezone)
    hours = expected_hours(spec, window)
    with listing(spec, args, terminal) as lister:
        history = history_of(survey_hours(lister, spec, window), spec, window)
        nearby = () if history.hours or not hours else keys_near(lister, spec, hours)
    seen = Observation.of(history, spec, window, args.now)
    code = seen.advice and dag_code(
        seen.advice, options_as_code(args), spec.timezone, requester_pays=args.requester_pays
    )
    compare = args.arrival_delay is not None or args.buffer is not None

    if args.plot and history.hours:
        save_picture(seen, args.plot)
    elif args.plot:
        terminal.complain("warning", f"there is nothing to draw, so {args.plot} was not written.")
    if args.json:
        current = seen.settings_to_json(spec) if compare else None
        terminal.json(seen.to_json() | {"current": current, "code": code, "nearby_keys": nearby})
        return 0 if seen.advice else 1

    terminal.say(f"{spec.source}, {describe_window(window)}", "bold")
    if history.hours:
        _show_history(terminal, seen)
    if compare and history.hours:
        terminal.line()
        _show_replay(terminal, f"Your {span(spec.arrival_delay)} and {span(spec.buffer)}", seen.replay(spec))
    terminal.line()
    if seen.advice is None or code is None:
        terminal.say(f"No advice: {history.why_no_advice()}", "bold")
        show_nearby_keys(terminal, nearby)
        return 1
    _show_advice(terminal, seen, seen.advice)
    terminal.line()
    for line in code.splitlines():
        terminal.line((line, "cyan"))
    return 0


def _show_history(terminal: Terminal, seen: Observation) -> None:
    history, zone = seen.history, get_zone(seen.spec.timezone)
    terminal.line()
    show_heat_map(terminal, seen)
    terminal.line()
    samples = {"all hours": seen.all_lags} | ({"usual hours": seen.usual_lags} if history.unusual else {})
    terminal.table(
        (f"Lag to the {'marker' if seen.spec.marker else 'last file'}", "Hours", "Median", "95th percentile", "Worst"),
        [
            (name, f"{lags.hours:,}", span(lags.median), span(lags.p95), span(lags.worst))
            for name, lags in samples.items()
            if lags
        ],
    )
    terminal.line()
    if history.hours[0].start > expected_hours(seen.spec, seen.window)[0]:
        terminal.say(f"There is no data before {history.hours[0].day}.")
    terminal.say(describe_hours(sorted(seen.gaps), zone) or "none", lead="Gaps: ")
    if history.unusual:
        terminal.say(f"Set aside as an outage or a rewrite: {describe_hours(sorted(history.unusual), zone)}")


def _show_advice(terminal: Terminal, seen: Observation, advice: Advice) -> None:
    timezone = seen.spec.timezone
    when = f"{advice.run_at:%H:%M} {timezone}" + f" ({advice.next_run:%H:%M} UTC)" * (timezone != "UTC")
    loaded = f", for the day {advice.days_back} days before" * (advice.days_back > 1)
    terminal.say(
        f"Advice: a delay of {span(advice.arrival_delay)}, a buffer of {span(advice.buffer)}, "
        f"and a run at {when}{loaded}.",
        "bold",
    )
    _show_replay(terminal, "That", seen.replay(advice))
    for warning in seen.history.warnings():
        terminal.say(warning, "yellow", lead="Warning: ")
    if len(seen.history.days) < _WEEK:
        terminal.say("This is less than a week of history, so a slow weekday may not be in it.", "yellow")


def _show_replay(terminal: Terminal, subject: str, replay: Replay) -> None:
    alarms = counted(len(replay.false_alarms), "false alarm")
    which = f": {_dates(replay.false_alarms)}" if replay.false_alarms else ""
    terminal.say(f"{subject} would have raised {alarms} in {counted(replay.days, 'day')}{which}.")
    for days, words in (
        (replay.gaps, "Alerts for a real gap"),
        (replay.unusually_late, "Alerts for an outage, unless files were only rewritten"),
        (replay.files_after_deadline, "Passed on partial data, unless files were only rewritten"),
    ):
        if days:
            terminal.say(f"{words}: {_dates(days)}.", lead="  ")
    if replay.partial_if_started_early:
        terminal.say(
            f"Started before the deadline, the gate could have passed on partial data, between an hour's first file "
            f"and its last: {_dates(replay.partial_if_started_early)}. Start at the deadline, or use a marker, or a "
            "longer delay or settle.",
            "yellow",
            lead="  Warning: ",
        )


def _dates(days: Sequence[date]) -> str:
    return listed([day.isoformat() for day in days], most=6)
