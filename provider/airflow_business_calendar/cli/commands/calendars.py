"""``calendars``: which ids exist."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from importlib.util import find_spec

from airflow_business_calendar.calendars.search import CalendarInfo, describe_calendars
from airflow_business_calendar.cli.terminal import Terminal

_HEADERS = ("Id", "Name", "Zone", "Weekend", "Last day")


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("text", nargs="?", metavar="TEXT", help="words of an id, a name or a city, such as bavaria")


def run(args: Namespace, terminal: Terminal) -> int:
    found = describe_calendars(args.text, year=args.now.year)
    if args.json:
        terminal.json({"calendars": [asdict(each) for each in found]})
    elif found:
        _show(terminal, found)
    else:
        terminal.say(f"No calendar has {args.text!r} in its id, name or city.")
    if not args.json and find_spec("pandas_market_calendars") is None:
        terminal.say("The exchange: ids need the extra airflow-provider-business-calendar[exchanges].", "dim")
    return 0 if found else 1


def _show(terminal: Terminal, found: list[CalendarInfo]) -> None:
    rows = [
        (each.id, each.name, each.timezone or "unclear", " ".join(each.weekend) or "none", str(each.last_day or "none"))
        for each in found
    ]
    if terminal.has_room_for([_HEADERS, *rows]):
        terminal.table(_HEADERS, rows)
        return
    # In a squeezed table an id would be broken, and could not be copied.
    for calendar_id, name, zone, weekend, last_day in rows:
        terminal.say(name, lead=(f"{calendar_id}  ", "bold"))
        terminal.say(f"zone {zone}, weekend {weekend}, last day {last_day}", "dim", lead="    ")
