"""The entry point: parse, run one command, and turn a failure into one line and exit status 2."""

from __future__ import annotations

import os
import re
import sys
import traceback
from collections.abc import Collection, Sequence
from contextlib import redirect_stdout, suppress
from datetime import UTC, datetime
from io import StringIO
from pathlib import Path
from typing import TextIO

from airflow_business_calendar.cli.commands import load_command
from airflow_business_calendar.cli.parser import build_parser
from airflow_business_calendar.cli.terminal import Terminal

COULD_NOT_RUN = 2
_INTERRUPTED, _PIPE_CLOSED = 130, 141  # what a shell reports for SIGINT and SIGPIPE

_CALL_OR_ARGUMENT = re.compile(r"\w+\([^)]*\)|(?<![^ ])(\w+)=(?:True|(?=[ ,.']|$))")


def main(argv: Sequence[str] | None = None, prog: str = "business-calendar") -> int:
    """Run as a process. Only the command's own answer reaches standard output, from now until the process ends."""
    sys.stdout.flush()
    out, err = _copy_of(sys.stdout), _copy_of(sys.stderr)
    # By descriptor, because Airflow's log handlers, child processes and exit hooks do not go through sys.stdout.
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    with err:
        try:
            return run(argv, out, err, prog)
        finally:
            with suppress(BrokenPipeError):
                out.close()


def run(argv: Sequence[str] | None, out: TextIO, err: TextIO, prog: str = "business-calendar") -> int:
    """Run one command line, writing to ``out`` and ``err``, and return its exit status."""
    argv = sys.argv[1:] if argv is None else argv
    terminal, flags, help_text = Terminal(out, err, prog), list[str](), StringIO()
    try:
        parser = build_parser(prog, commands=argv[:1])
        # Not straight to `out`: Airflow's log handler follows sys.stdout, and may write at any moment.
        with redirect_stdout(help_text):
            args = parser.parse_args(argv)
        args.now = args.now or datetime.now(UTC)
        flags = list(vars(args))
        if args.calendars_file is not None:
            _use_calendars_file(args.calendars_file)
        return int(load_command(args.command).run(args, terminal))
    except SystemExit as done:  # --help and --version
        out.write(help_text.getvalue())
        return int(done.code or 0)
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        return _PIPE_CLOSED
    except (ValueError, OverflowError, OSError) as error:
        terminal.complain("error", _with_flags(str(error), flags))
    except Exception:
        # A fault of ours. Python's own status for it, 1, would read as "findings".
        traceback.print_exc(file=err)
    return COULD_NOT_RUN


def _use_calendars_file(path: str) -> None:
    """As Airflow's setting, so that DAG files see it too."""
    from airflow_business_calendar.calendars import CALENDARS_FILE_VARIABLE

    if not Path(path).is_file():
        raise ValueError(f"--calendars-file is {path!r}, and there is no such file.")
    os.environ[CALENDARS_FILE_VARIABLE] = str(Path(path).absolute())


def _copy_of(stream: TextIO) -> TextIO:
    return os.fdopen(os.dup(stream.fileno()), "w", encoding=stream.encoding, errors="backslashreplace")


def _with_flags(message: str, flags: Collection[str]) -> str:
    """The library's ``key_timezone='UTC'`` is ``--key-timezone 'UTC'`` here."""

    def as_flag(match: re.Match[str]) -> str:
        if match[1] not in flags:
            return match[0]
        flag = f"--{match[1].replace('_', '-')}"
        value_follows = message.startswith("'", match.end())
        return f"{flag} " if value_follows else flag

    return _CALL_OR_ARGUMENT.sub(as_flag, message)
