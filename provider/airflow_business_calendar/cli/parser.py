"""The parser of the whole command line. Each command's module adds its own flags."""

from __future__ import annotations

from argparse import Action, ArgumentError, ArgumentParser, Namespace
from collections.abc import Container
from typing import Any, NoReturn

from airflow_business_calendar import __version__
from airflow_business_calendar.cli.commands import COMMANDS, load_command
from airflow_business_calendar.cli.flags import values


class _Once(Action):
    """Stores a flag's value. argparse's own action lets a second one replace the first."""

    given = False

    def __call__(self, _parser: ArgumentParser, namespace: Namespace, value: Any, _flag: str | None = None) -> None:
        if self.given:
            joined = ", with commas between its values" if self.type in (values.words, values.hours) else ""
            raise ArgumentError(self, f"it is given twice, and only one would count. Give it once{joined}")
        self.given = True
        setattr(namespace, self.dest, value)


class _Parser(ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.register("action", None, _Once)

    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message.rstrip('.')}. See `{self.prog} --help`.")


def build_parser(prog: str, commands: Container[str] = COMMANDS) -> ArgumentParser:
    """Only ``commands`` get their flags, since that imports their modules and ``--help`` should start at once."""
    parser = _Parser(
        prog=prog,
        description="See what a schedule will do before you deploy it, and when data really arrives.",
        epilog="Exit status: 0 fine, 1 findings or incomplete data, 2 could not run.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=__version__)
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND", required=True, prog=prog)
    for name, (operands, answers) in COMMANDS.items():
        usage = f"%(prog)s {operands} [options]"
        command = subparsers.add_parser(
            name, help=answers, description=f"Shows {answers}.", usage=usage, allow_abbrev=False
        )
        if name in commands:
            load_command(name).add_flags(command)
            command.add_argument("--calendars-file", metavar="FILE", help="the YAML file of ids such as company:BANK")
            command.add_argument("--json", action="store_true", help="write JSON, and nothing else, to standard output")
            command.add_argument("--now", type=values.instant, metavar="INSTANT", help="take this as the current time")
    return parser
