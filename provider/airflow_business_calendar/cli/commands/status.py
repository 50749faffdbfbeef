"""``status``: which hours are present, pending and missing."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from datetime import tzinfo

from airflow_business_calendar.analysis.words import counted
from airflow_business_calendar.cli.flags import values
from airflow_business_calendar.cli.flags.common import add_day_range
from airflow_business_calendar.cli.flags.feed import add_feed_flags, listing, spec_from
from airflow_business_calendar.cli.terminal import Terminal
from airflow_business_calendar.cli.views.hour_grid import (
    Mark,
    Row,
    describe_hours,
    show_hours,
    show_legend,
    show_nearby_keys,
)
from airflow_business_calendar.clock import Window, get_zone
from airflow_business_calendar.partitions import CompletenessReport
from airflow_business_calendar.partitions.check import refresh, unchecked_report
from airflow_business_calendar.time_wording import describe_instant

_MARKS = {"present": Mark("#", "green"), "pending": Mark(".", "yellow"), "missing": Mark("X", "bold red")}


def add_flags(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("window (one of --day, --from and --start)")
    group.add_argument("--day", type=values.day, metavar="DATE", help="one day")
    add_day_range(group, "day")
    group.add_argument("--start", type=values.instant, metavar="INSTANT", help="from this instant")
    group.add_argument("--end", type=values.instant, metavar="INSTANT", help="up to, but not including, this one")
    add_feed_flags(parser, "the usual lag after an hour's end, such as 1h48m (default: 0)", "the margin (default: 1h)")


def run(args: Namespace, terminal: Terminal) -> int:
    spec = spec_from(args)
    report = unchecked_report(spec, _window(args, spec.timezone), args.now)
    with listing(spec, args, terminal) as lister:
        report = refresh(lister, spec, report, args.now)
    if args.json:
        terminal.json(report.to_json())
    else:
        _show(terminal, report)
    return 0 if report.complete else 1


def _window(args: Namespace, timezone: str) -> Window:
    match args.day, (args.first, args.last), (args.start, args.end):
        case day, (None, None), (None, None) if day:
            return Window.of_days(day, day, timezone)
        case None, (first, last), (None, None) if first and last:
            if first > last:
                raise ValueError(f"--from {first} is after --to {last}. Swap them.")
            return Window.of_days(first, last, timezone)
        case None, (None, None), (start, end) if start and end:
            return Window(start, end, timezone)
    raise ValueError("give one window: --day, or --from and --to, or --start and --end.")


def _show(terminal: Terminal, report: CompletenessReport) -> None:
    zone = get_zone(report.window.timezone)
    terminal.say(f"{report.source} ({report.window.timezone})", "bold")
    terminal.line()
    rows = [
        Row(
            day,
            dict(sorted((hour, mark) for state, mark in _MARKS.items() for hour in getattr(part, state))),
            f"{len(part.present)} of {len(part.expected)}" if part.expected else "none expected",
        )
        for day, part in report.days.items()
    ]
    show_hours(terminal, rows, zone, heading="present", solid=False)
    show_legend(terminal, {mark: state for state, mark in _MARKS.items()}, per_line=3)
    terminal.line()
    terminal.say(_verdict(report, zone), "bold green" if report.complete else "bold")
    for label, hours in (
        ("Missing", report.missing),
        ("Pending", report.pending),
        ("Still changing", tuple(dict(report.unsettled))),
        ("Too small", report.undersized),
    ):
        if hours:
            terminal.say(describe_hours(hours, zone), lead=f"{label}: ")
    show_nearby_keys(terminal, report.nearby_keys)


def _verdict(report: CompletenessReport, zone: tzinfo) -> str:
    if not report.expected:
        return "No hour is expected, so the sensor would skip."
    present = f"{len(report.present):,} of {counted(len(report.expected), 'hour')} present"
    if report.complete:
        return f"Complete: {present}" + (f", and {report.allow_missing} may be missing." if report.missing else ".")
    tense = "is" if report.checked_at < report.deadline else "was"
    return f"Incomplete: {present}. The deadline {tense} {describe_instant(report.deadline, zone)}."
