"""``status``: which partitions of a pattern are there, or how each feed in some DAG files is doing."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from airflow_business_calendar.cli.flags import add_day_range, values
from airflow_business_calendar.cli.flags.feed import add_feed_flags, dag_paths, feed_arguments, listing, store_for
from airflow_business_calendar.cli.terminal import Terminal
from airflow_business_calendar.cli.views.report import describe, share_present, show_report
from airflow_business_calendar.clock import Window, get_zone
from airflow_business_calendar.feeds import Feed, check_window, spec_of
from airflow_business_calendar.feeds.ledger import DataState
from airflow_business_calendar.tools.feed_status import FeedStatus, feed_status
from airflow_business_calendar.tools.loading.dag_files import muted
from airflow_business_calendar.wording import counted, describe_instant, describe_window

if TYPE_CHECKING:
    from airflow_business_calendar.tools.loading.feeds import FoundFeed

_STYLES = {DataState.COULD_NOT_CHECK: "bold red", DataState.MISSING: "bold red", DataState.PENDING: "yellow"}
_ONE_WINDOW = "give one window: --day, or --from and --to, or --start and --end."


def add_flags(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("window (one of --day, --from and --start; DAG files need none)")
    group.add_argument("--day", type=values.day, metavar="DATE", help="one day")
    add_day_range(group, "day")
    group.add_argument("--start", type=values.instant, metavar="INSTANT", help="from this instant")
    group.add_argument("--end", type=values.instant, metavar="INSTANT", help="up to, but not including, this one")
    add_feed_flags(parser)


def run(args: Namespace, terminal: Terminal) -> int:
    paths = dag_paths(args)
    return _of_dag_files(paths, args, terminal) if paths else _of_pattern(args, terminal)


def _of_pattern(args: Namespace, terminal: Terminal) -> int:
    feed = Feed(None, **feed_arguments(args))
    window = _window(args, feed.timezone)
    if window is None:
        raise ValueError(_ONE_WINDOW)
    with listing(store_for(feed, args), args, terminal) as store:
        report = check_window(store, feed, window, args.now)
    if args.json:
        terminal.json(report.to_json())
    else:
        show_report(terminal, report)
    return 0 if report.complete else 1


def _of_dag_files(paths: list[Path], args: Namespace, terminal: Terminal) -> int:
    _window(args, "UTC")  # Refuse bad flags before the files are read.
    with muted(args.verbose):
        from airflow_business_calendar.tools.loading.feeds import find_feeds

    feeds, errors = find_feeds(paths, args.feed, verbose=args.verbose)
    results = []
    with muted(args.verbose), terminal.progress("Checking", "feeds") as advance:
        for found in feeds:
            if found.store:
                status = feed_status(found.store, found.feed, args.now, _window(args, found.feed.timezone))
            else:
                status = FeedStatus(DataState.COULD_NOT_CHECK, error=found.problem)
            results.append((found, status))
            advance(1)
    results.sort(key=lambda result: (list(DataState).index(result[1].state), spec_of(result[0].feed).title))

    if args.json:
        terminal.json({"feeds": [_to_json(*result) for result in results], "errors": errors})
    else:
        _show(terminal, results, errors)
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
        "tasks": [task._asdict() for task in found.tasks],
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
    if not status.culprits:
        return f"{share_present(report)}, {describe_window(report.window)}"
    which = describe(status.culprits, report, limit=3)
    if status.state is DataState.MISSING:
        return f"{which} ({share_present(report)} present)"
    first_due = min(each.due_at for each in status.culprits)
    return f"{which}, due {describe_instant(first_due, get_zone(report.window.timezone))}"
