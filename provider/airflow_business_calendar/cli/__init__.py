"""The ``business-calendar`` command. Every ``airflow`` command imports this module, so it only forwards."""

from __future__ import annotations

from argparse import PARSER, Namespace
from typing import Any

from airflow_business_calendar.cli.commands import COMMANDS


def get_cli_commands() -> list[Any]:
    """``airflow business-calendar``, from Airflow 3.2."""
    from airflow.cli.cli_config import ActionCommand, Arg

    arguments = Arg(
        ("arguments",),
        nargs=PARSER,
        metavar="COMMAND",
        help=f"one of {', '.join(COMMANDS)}; each has --help",
    )
    return [
        ActionCommand(
            name="business-calendar",
            help="Preview, explain and check schedules, and see when data arrives",
            func=_forward,
            args=(arguments,),
        )
    ]


def _forward(args: Namespace) -> None:
    from airflow_business_calendar.cli.main import main

    raise SystemExit(main(args.arguments, prog="airflow business-calendar"))
