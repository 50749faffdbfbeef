"""Every command and flag. A flag has the name of the timetable's or the sensor's argument that it stands for."""

from __future__ import annotations

from argparse import Action, ArgumentError, ArgumentParser, Namespace, _ArgumentGroup
from pathlib import Path
from typing import Any, NoReturn

from airflow_business_calendar import __version__
from airflow_business_calendar.cli.flags import values

MOST_RUNS = 10_000
MOST_DAYS = 366
THIS_MONTH = object()


class _Once(Action):
    """Stores a flag's value. argparse's own action lets a second one replace the first."""

    given = False

    def __call__(self, _parser: ArgumentParser, namespace: Namespace, value: Any, _flag: str | None = None) -> None:
        if self.given:
            joined = ", with commas between its values" * (self.type in (values.words, values.hours))
            raise ArgumentError(self, f"it is given twice, and only one would count. Give it once{joined}")
        self.given = True
        setattr(namespace, self.dest, value)


class _Parser(ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.register("action", None, _Once)

    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message.rstrip('.')}. See `{self.prog} --help`.")


def build_parser(prog: str) -> ArgumentParser:
    parser = _Parser(
        prog=prog,
        description="See what a schedule will do before you deploy it, and when hourly data really arrives.",
        epilog="Exit status: 0 fine, 1 findings or incomplete data, 2 could not run.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True, prog=prog)
    for name, operands, answers, add_flags in (
        ("calendars", "[TEXT]", "which calendar ids exist", _calendars),
        ("preview", "[FILE]", "the next or past runs, as a table or a month grid", _preview),
        ("explain", "DATE [FILE]", "why a day runs or does not", _explain),
        ("status", "PATTERN", "which hours are present, pending and missing in S3", _status),
        ("observe", "PATTERN", "when the data arrives, and so which delay, buffer and run time to use", _observe),
        ("check", "PATH [PATH ...]", "what is wrong with the schedules in DAG files", _check),
    ):
        command = commands.add_parser(
            name,
            help=answers,
            description=f"Shows {answers}.",
            usage=f"%(prog)s {operands} [options]",
            allow_abbrev=False,
        )
        add_flags(command)
        command.add_argument("--json", action="store_true", help="write JSON, and nothing else, to standard output")
        only_the_clock = "; objects written after it still count" * (name in ("status", "observe"))
        command.add_argument(
            "--now", type=values.instant, metavar="INSTANT", help=f"take this as the current time{only_the_clock}"
        )
    return parser


def _calendars(command: ArgumentParser) -> None:
    command.add_argument("text", nargs="?", metavar="TEXT", help="part of an id, a name or a city, such as bavaria")


def _preview(command: ArgumentParser) -> None:
    group = command.add_argument_group("which runs (default: the next 10)")
    flag = group.add_argument
    flag("-n", "--count", type=values.number_up_to(MOST_RUNS), metavar="N", help="this many")
    flag("--past", action="store_true", help="those up to now")
    _day_range(group, "business date")
    flag("--month", nargs="?", const=THIS_MONTH, type=values.month, metavar="YYYY-MM", help="a month, as a grid")
    _schedule(command)


def _explain(command: ArgumentParser) -> None:
    command.add_argument("date", type=values.day, metavar="DATE", help="a business date, as YYYY-MM-DD")
    _schedule(command)


def _status(command: ArgumentParser) -> None:
    group = command.add_argument_group("window (one of --day, --from and --start)")
    group.add_argument("--day", type=values.day, metavar="DATE", help="one day")
    _day_range(group, "day")
    group.add_argument("--start", type=values.instant, metavar="INSTANT", help="from this instant")
    group.add_argument("--end", type=values.instant, metavar="INSTANT", help="up to, but not including, this one")
    _source(command, "the usual lag after an hour's end, such as 1h48m (default: 0)", "the margin (default: 1h)")


def _observe(command: ArgumentParser) -> None:
    days = values.number_up_to(MOST_DAYS)
    command.add_argument("--days", type=days, default=14, metavar="N", help="whole days before today (default: 14)")
    command.add_argument("--plot", type=Path, metavar="FILE", help="also save the heat map as .png, .svg or .pdf")
    _source(command, "the delay that you use now, to compare with the advice", "the buffer that you use now")


def _check(command: ArgumentParser) -> None:
    command.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="DAG files, or folders of them")
    command.add_argument(
        "--ignore",
        action="extend",
        type=values.words,
        metavar="CODE[:DAG_ID],...",
        help="leave out these findings, for every DAG or for one",
    )
    _verbose(command)


def _day_range(group: _ArgumentGroup, day: str) -> None:
    group.add_argument("--from", dest="first", type=values.day, metavar="DATE", help=f"from this {day}")
    group.add_argument("--to", dest="last", type=values.day, metavar="DATE", help=f"up to and including this {day}")


def _verbose(command: ArgumentParser) -> None:
    command.add_argument("--verbose", action="store_true", help="show what Airflow and DAG files print, on stderr")


def _schedule(command: ArgumentParser) -> None:
    command.add_argument("file", nargs="?", type=Path, metavar="FILE", help="a DAG file, in place of the flags below")
    command.add_argument("--dag-id", metavar="ID", help="which DAG of the file; without one, the id to show")
    _verbose(command)

    days = command.add_argument_group("days")
    flag = days.add_argument
    flag("--calendar", "--calendar-id", metavar="ID", help="such as JP or 'NYSE & XLON' (default: Monday to Friday)")
    flag("--weekend", type=values.words, metavar="DAY,...", help="in place of the calendar's own, such as fri,sat")
    flag("--categories", type=values.words, metavar="NAME,...", help="further kinds of holiday, such as bank")
    flag("--beyond-data", choices=("error", "weekdays"), help="what to do in years that have no data")
    flag("--exclude-dates", action="append", metavar="DATES", help="days to close: DATE,... or \"read_dates('a.csv')\"")
    flag("--include-dates", action="append", metavar="DATES", help="days to open")
    flag("--run-on", choices=("open", "closed"), help="closed swaps open and closed days")
    _rules(days)

    flag = command.add_argument_group("times (default: 09:00)").add_argument
    flag("--hour", type=int, metavar="H", help="-47 to 47; 25 is 01:00 the next morning")
    flag("--minute", type=int, metavar="M", help="0 to 59")
    flag("--at", action="append", metavar="TIME,...", help="such as 09:00,25:30, or open-30m,close+15m on an exchange")
    flag("--cron", metavar="EXPRESSION", help="five fields, or a preset such as @hourly")
    flag("--every", type=values.duration, metavar="DURATION", help="a cadence, such as 5h")
    flag("--anchor", type=values.instant, metavar="INSTANT", help="the cadence's first instant")
    flag("--timezone", metavar="ZONE", help="default: the calendar's own")
    flag("--base-time", metavar="HH:MM", help="when the business date rolls over")
    flag("--data-interval", metavar="MODE", help="what a run covers, such as since_previous_run or business_day")


def _rules(group: _ArgumentGroup) -> None:
    group.add_argument(
        "--rule",
        "--rules",
        dest="rules",
        action="append",
        metavar="RULE",
        help="a preset, or a builder as in a DAG file: 'nth_business_day(5)'; repeat it for several",
    )
    group.add_argument("--base-day", type=int, metavar="N", help="the day on which a business month opens")


def _source(command: ArgumentParser, delay_help: str, buffer_help: str) -> None:
    command.add_argument("key_pattern", metavar="PATTERN", help="such as 's3://exports/%%Y/%%m/%%d/%%H/'")
    group = command.add_argument_group("the sensor's options")
    flag = group.add_argument
    flag("--arrival-delay", type=values.duration, metavar="DURATION", help=delay_help)
    flag("--buffer", type=values.duration, metavar="DURATION", help=buffer_help)
    flag("--bucket-name", metavar="NAME", help="the bucket of a relative pattern")
    flag("--timezone", metavar="ZONE", help="what a day is (default: UTC)")
    flag("--key-timezone", metavar="ZONE", help="the zone in which keys are named")
    flag("--hour-label", choices=("start", "end"), help="which end of its hour a key is named after")
    flag("--marker-pattern", metavar="PATTERN", help="an hour counts once this marker exists")
    flag("--settle", type=values.duration, metavar="DURATION", help="an hour counts once its newest file is this old")
    flag("--min-bytes", type=int, metavar="N", help="an hour counts once its files add up to this size")
    flag("--optional-hours", type=values.hours, metavar="HOURS", help="hours that may be empty, such as 0-5,23")
    flag("--allow-missing", type=int, metavar="N", help="how many gaps are tolerated")
    flag("--requester-pays", action="store_true", help="accept the charges of a requester-pays bucket")
    flag("--expected-on", metavar="ID", help="the calendar on whose days the source delivers")
    _rules(group)
