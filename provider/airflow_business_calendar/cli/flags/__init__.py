"""The flags that several commands share. The modules here turn flags into a timetable's or a feed's arguments."""

from __future__ import annotations

from argparse import ArgumentParser, _ArgumentGroup

from airflow_business_calendar.cli.flags import values


def add_day_range(group: _ArgumentGroup, day: str) -> None:
    group.add_argument("--from", dest="first", type=values.day, metavar="DATE", help=f"from this {day}")
    group.add_argument("--to", dest="last", type=values.day, metavar="DATE", help=f"up to and including this {day}")


def add_verbose(parser: ArgumentParser) -> None:
    parser.add_argument("--verbose", action="store_true", help="show what Airflow and DAG files print, on stderr")


def add_rule_flags(group: _ArgumentGroup) -> None:
    group.add_argument(
        "--rule",
        "--rules",
        dest="rules",
        action="append",
        metavar="RULE",
        help="a preset, or a builder as in a DAG file: 'nth_business_day(5)'; repeat it for several",
    )
    group.add_argument("--base-day", type=int, metavar="N", help="the day on which a business month opens")
