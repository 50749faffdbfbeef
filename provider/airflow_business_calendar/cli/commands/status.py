"""``status``: which partitions of a pattern are there, or how each feed in some DAG files is doing."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from airflow_business_calendar.cli import flags
from airflow_business_calendar.cli.feed_flags import add_feed_flags, dag_paths, feed_arguments, store_for
from airflow_business_calendar.cli.terminal import GridRow, Mark, Terminal
from airflow_business_calendar.clock import Window, get_zone
from airflow_business_calendar.feeds import CompletenessReport, Feed, Partition, PartitionStatus, check_window, spec_of
from airflow_business_calendar.feeds.ledger import DataState
from airflow_business_calendar.feeds.partition import describe_partitions
from airflow_business_calendar.feeds.periods import WHOLE_DAYS
from airflow_business_calendar.tools.feed_status import FeedStatus
from airflow_business_calendar.wording import counted, describe_instant, describe_window, moment

if TYPE_CHECKING:
    from airflow_business_calendar.tools.loading.feeds import FoundFeed

_STYLES = {DataState.COULD_NOT_CHECK: "bold red", DataState.MISSING: "bold red", DataState.PENDING: "yellow"}
_ONE_WINDOW = "give one window: --day, or --from and --to, or --start and --end."

_MARKS = {
    mark.meaning: mark
    for mark in (Mark("#", "green", "present"), Mark(".", "yellow", "pending"), Mark("X", "bold red", "missing"))
}


def add_flags(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("window (one of --day, --from and --start; DAG files need none)")
    group.add_argument("--day", type=flags.day, metavar="DATE", help="one day")
    flags.add_day_range(group, "day")
    group.add_argument("--start", type=flags.instant, metavar="INSTANT", help="from this instant")
    group.add_argument("--end", type=flags.instant, metavar="INSTANT", help="up to, but not including, this one")
    add_feed_flags(parser)


def run(args: Namespace, terminal: Terminal) -> int:
    paths = dag_paths(args)
    return _of_dag_files(paths, args, terminal) if paths else _of_pattern(args, terminal)


def _of_pattern(args: Namespace, terminal: Terminal) -> int:
    with terminal.relaying_warnings():
        feed = Feed(None, **feed_arguments(args))
    window = _window(args, feed.timezone)
    if window is None:
        raise ValueError(_ONE_WINDOW)
    report = check_window(store_for(feed), feed, window, args.now)
    if args.json:
        terminal.json(report.to_json())
    else:
        _show_report(terminal, report)
    return 0 if report.complete else 1


def _of_dag_files(paths: list[Path], args: Namespace, terminal: Terminal) -> int:
    is_recent = _window(args, "UTC") is None  # Refuse bad flags before the files are read.
    from airflow_business_calendar.tools.loading.feeds import find_feeds

    feeds, errors = find_feeds(paths, args.feed)
    results = [(found, found.status(args.now, _window(args, found.feed.timezone))) for found in feeds]
    results.sort(key=lambda result: (list(DataState).index(result[1].state), spec_of(result[0].feed).title))

    if args.json:
        terminal.json({"feeds": [_to_json(*result) for result in results], "errors": errors})
    else:
        _show(terminal, results, errors)
        if is_recent:
            terminal.say("It looked only at the days shown. For earlier ones, give --from and --to.")
    if errors or any(status.state is DataState.COULD_NOT_CHECK for _, status in results):
        return 2
    return 0 if results and all(status.is_in_order for _, status in results) else 1


def _window(args: Namespace, timezone: str) -> Window | None:
    match args.day, (args.first, args.last), (args.start, args.end):
        case None, (None, None), (None, None):
            return None
        case day, (None, None), (None, None):
            return Window.of_days(day, day, timezone)
        case None, (first, last), (None, None) if first and last:
            if first > last:
                raise ValueError(f"--from {first} is after --to {last}. Swap them.")
            return Window.of_days(first, last, timezone)
        case None, (None, None), (start, end) if start and end:
            return Window(start, end, timezone)
    raise ValueError(_ONE_WINDOW)


def _to_json(found: FoundFeed, status: FeedStatus) -> dict[str, Any]:
    return {
        "name": found.feed.name,
        "source": spec_of(found.feed).source.text,
        "state": status.json_state,
        "summary": _summary(status),
        "warnings": status.report.warnings if status.report else [],
        "tasks": found.tasks,
        "report": status.report and status.report.to_json(),
    }


def _show(terminal: Terminal, results: Sequence[tuple[FoundFeed, FeedStatus]], errors: list[dict[str, str]]) -> None:
    """One line for each feed, never wrapped, so that grep finds all of it."""
    state_width = max((len(status.state) for _, status in results), default=0)
    name_width = max((len(found.feed.name or "") for found, _ in results), default=0)
    for found, status in results:
        warnings = "".join(f" {warning}" for warning in status.report.warnings) if status.report else ""
        terminal.line(
            (status.state.ljust(state_width), _STYLES.get(status.state, "green")),
            (f"  {spec_of(found.feed).title.ljust(name_width)}  ", "bold"),
            _summary(status),
            (f".{warnings}" if warnings else "", "yellow"),
        )
    for error in errors:
        terminal.line(("error  ", "bold red"), (error["file"], "bold"), f"  {error['message']}")
    counts = Counter(status.state for _, status in results)
    totals = [f"{count} {state}" for state, count in counts.items()]
    if errors:
        totals.append(counted(len(errors), "error"))
    terminal.line()
    terminal.say(f"{counted(len(results), 'feed')}: {', '.join(totals)}.")


def _summary(status: FeedStatus) -> str:
    report = status.report
    if report is None or not report.expected:
        return status.error or "nothing is expected"
    looked_at = describe_window(report.window)
    if not status.lacking:
        return f"{_share_present(report)}, {looked_at}"
    which = _describe(status.lacking, report, limit=3)
    if status.state is DataState.MISSING:
        return f"{which} ({_share_present(report)} present, {looked_at})"
    first_due = min(each.due_at for each in status.lacking)
    return f"{which}, due {describe_instant(first_due, get_zone(report.window.timezone))} (of {looked_at})"


def _show_report(terminal: Terminal, report: CompletenessReport) -> None:
    terminal.say(f"{report.source} ({report.window.timezone})", "bold")
    terminal.line()
    if report.every not in WHOLE_DAYS:
        _show_grid(terminal, report)
        terminal.line()
    elif report.partitions:
        _show_table(terminal, report)
        terminal.line()
    terminal.say(_verdict(report), "bold green" if report.complete else "bold")

    states = {state: [each for each in report.partitions if each.state == state] for state in ("missing", "pending")}
    for label, listed in (*states.items(), *report.by_reason.items()):
        if listed:
            terminal.say(_describe(listed, report), lead=f"{label.capitalize()}: ")
    for sentence in report.advice:
        terminal.say(sentence)
    for warning in report.warnings:
        terminal.say(warning, "yellow", lead="Warning: ")
    show_nearby_keys(terminal, report.nearby_keys)


def show_nearby_keys(terminal: Terminal, keys: Sequence[str]) -> None:
    if keys:
        terminal.say("Nothing matched. Compare the pattern with these keys, which do exist:")
    for key in keys:
        terminal.line(f"  {key}")


def _describe(statuses: Iterable[PartitionStatus], report: CompletenessReport, limit: int = 8) -> str:
    return describe_partitions(statuses, report.every, report.window.timezone, limit)


def _share_present(report: CompletenessReport) -> str:
    """``22 of 24 hours``."""
    return f"{report.count('present'):,} of {counted(len(report.partitions), report.unit.removesuffix('s'))}"


def _show_grid(terminal: Terminal, report: CompletenessReport) -> None:
    rows = [
        GridRow(day, [(each, _MARKS[each.state]) for each in part.partitions], _count(part.partitions))
        for day, part in report.days.items()
    ]
    terminal.hour_grid(rows, report.window.timezone, list(_MARKS.values()), heading="present", solid=False)


def _show_table(terminal: Terminal, report: CompletenessReport) -> None:
    timezone, rows = report.window.timezone, []
    for _, group in groupby(report.partitions, lambda status: status.start):
        statuses = list(group)
        first = statuses[0]
        state = next(state for state in reversed(_MARKS) if any(status.state == state for status in statuses))
        period = describe_partitions([Partition(first.start, first.end)], report.every, timezone)
        count = f", {_count(statuses)} present" if report.require else ""
        rows.append((period, state + count, moment(first.due_at, get_zone(timezone))))
    terminal.table((str(report.every).capitalize(), "State", "Due"), rows)


def _count(statuses: Sequence[PartitionStatus]) -> str:
    present = sum(status.state == "present" for status in statuses)
    return f"{present:,} of {len(statuses):,}" if statuses else "none expected"


def _verdict(report: CompletenessReport) -> str:
    if not report.expected:
        return f"No {report.unit.removesuffix('s')} is expected, so the sensor would skip."
    if report.complete:
        allowance = f", and {report.allow_missing} may be missing" if report.missing else ""
        return f"Complete: {_share_present(report)} present{allowance}."
    tense = "is" if report.checked_at < report.deadline else "was"
    deadline = describe_instant(report.deadline, get_zone(report.window.timezone))
    return f"Incomplete: {_share_present(report)} present. The deadline {tense} {deadline}."
