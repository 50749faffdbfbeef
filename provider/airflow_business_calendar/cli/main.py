"""The entry point: parse, run one command, and turn a failure into one line and exit status 2."""

from __future__ import annotations

import os
import sys
import traceback
from argparse import Action, ArgumentError, ArgumentParser, Namespace
from collections.abc import Container, Sequence
from contextlib import redirect_stdout, suppress
from datetime import UTC, datetime
from importlib import import_module
from io import StringIO
from pathlib import Path
from typing import Any, NoReturn, TextIO

from airflow_business_calendar import __version__
from airflow_business_calendar.cli import flags
from airflow_business_calendar.cli.commands import COMMANDS
from airflow_business_calendar.cli.terminal import Terminal

COULD_NOT_RUN = 2
_INTERRUPTED, _PIPE_CLOSED = 130, 141  # what a shell reports for SIGINT and SIGPIPE


class _StoreOnce(Action):
    """Stores a flag's value. argparse's own action lets a second one replace the first."""

    given = False

    def __call__(self, _parser: ArgumentParser, namespace: Namespace, value: Any, _flag: str | None = None) -> None:
        if self.given:
            joined = ", with commas between its values" if self.type in (flags.words, flags.hours) else ""
            raise ArgumentError(self, f"it is given twice, and only one would count. Give it once{joined}")
        self.given = True
        setattr(namespace, self.dest, value)


class _CommandParser(ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.register("action", None, _StoreOnce)

    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message.rstrip('.')}. See `{self.prog} --help`.")


def build_parser(prog: str, commands: Container[str] = COMMANDS) -> ArgumentParser:
    """Only ``commands`` get their flags, since that imports their modules and ``--help`` should start at once."""
    parser = _CommandParser(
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
            module = import_module(f"airflow_business_calendar.cli.commands.{name}")
            module.add_flags(command)
            command.set_defaults(run=module.run)
            command.add_argument("--verbose", action="store_true", help="show what Airflow and DAG files print")
            command.add_argument("--calendars-file", metavar="FILE", help="the YAML file of ids such as company:BANK")
            command.add_argument("--json", action="store_true", help="write JSON, and nothing else, to standard output")
            command.add_argument("--now", type=flags.instant, metavar="INSTANT", help="take this as the current time")
    return parser


def main(argv: Sequence[str] | None = None, prog: str = "business-calendar") -> int:
    """Run as a process. From now until the process ends, only the command's own words reach the terminal."""
    argv = sys.argv[1:] if argv is None else argv
    sys.stdout.flush()
    out, err = _copy_of(sys.stdout), _copy_of(sys.stderr)
    # Airflow logs each file and each failure at length, and DAG files print. They are redirected by descriptor, since
    # log handlers, child processes and exit hooks do not go through sys.stdout.
    noise = err.fileno() if "--verbose" in argv else os.open(os.devnull, os.O_WRONLY)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(noise, stream.fileno())
    with err:
        try:
            return run(argv, out, err, prog)
        finally:
            with suppress(BrokenPipeError):
                out.close()


def run(argv: Sequence[str], out: TextIO, err: TextIO, prog: str = "business-calendar") -> int:
    """Run one command line, writing to ``out`` and ``err``, and return its exit status."""
    terminal, help_text = Terminal(out, err, prog), StringIO()
    try:
        parser = build_parser(prog, commands=argv[:1])
        # Not straight to `out`: Airflow's log handler follows sys.stdout, and may write at any moment.
        with redirect_stdout(help_text):
            args = parser.parse_args(argv)
        args.now = args.now or datetime.now(UTC)
        if args.calendars_file is not None:
            _use_calendars_file(args.calendars_file)
        with terminal.spinner():
            return int(args.run(args, terminal))
    except SystemExit as done:  # --help and --version
        out.write(help_text.getvalue())
        return int(done.code or 0)
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        return _PIPE_CLOSED
    except _expected_errors() as error:
        terminal.complain("error", str(error))
    except Exception:
        # A fault of ours. Python's own status for it, 1, would read as "findings".
        traceback.print_exc(file=err)
    return COULD_NOT_RUN


def _expected_errors() -> tuple[type[Exception], ...]:
    """Bad input, and a store that does not answer. A function, so that ``--help`` does not import the feeds."""
    from airflow_business_calendar.feeds import PartitionCheckError
    from airflow_business_calendar.feeds.stores import StoreError

    return ValueError, OverflowError, OSError, PartitionCheckError, StoreError


def _use_calendars_file(path: str) -> None:
    """As Airflow's setting, so that DAG files see it too."""
    from airflow_business_calendar.calendars.settings import CALENDARS_FILE_VARIABLE

    if not Path(path).is_file():
        raise ValueError(f"--calendars-file is {path!r}, and there is no such file.")
    os.environ[CALENDARS_FILE_VARIABLE] = str(Path(path).absolute())


def _copy_of(stream: TextIO) -> TextIO:
    return os.fdopen(os.dup(stream.fileno()), "w", encoding=stream.encoding, errors="backslashreplace")
