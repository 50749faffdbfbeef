"""``calendars``: which ids exist."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import asdict
from importlib.util import find_spec

from airflow_business_calendar.calendars import describe_calendars
from airflow_business_calendar.cli.terminal import Terminal

_HEADERS = ("Id", "Name", "Zone", "Weekend", "Last day")


def run(args: Namespace, terminal: Terminal) -> int:
    with terminal.progress("Reading", "calendars") as advance:
        found = describe_calendars(args.text, year=args.now.year)
        advance(len(found))
    if args.json:
        terminal.json({"calendars": [asdict(each) for each in found]})
        return 0 if found else 1
    if found:
        rows = [
            (each.id, each.name, each.timezone or "-", " ".join(each.weekend) or "-", str(each.last_day or "-"))
            for each in found
        ]
        terminal.table(_HEADERS, rows, wrap=("Id", "Name", "Zone"))
    else:
        terminal.say(f"No calendar has {args.text!r} in its id, name or city.")
    if find_spec("pandas_market_calendars") is None:
        terminal.line()
        terminal.say("The exchange: ids need the extra airflow-provider-business-calendar[exchanges].", "dim")
    return 0 if found else 1
