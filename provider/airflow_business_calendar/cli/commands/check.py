"""``check``: what is wrong with the schedules in DAG files."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any

from airflow_business_calendar.cli import flags
from airflow_business_calendar.cli.terminal import Terminal
from airflow_business_calendar.rules import SelectedDays
from airflow_business_calendar.rules.selected_days import Refusals, noting_refusals
from airflow_business_calendar.tools.lint import CODES, NOTICES, findings_of
from airflow_business_calendar.tools.loading import DagFile, read_dag_files
from airflow_business_calendar.wording import counted


@dataclass
class _CheckResult:
    """Its fields are the keys of ``--json``."""

    dags: list[str] = field(default_factory=list)
    findings: list[dict[str, str]] = field(default_factory=list)
    notices: list[dict[str, str]] = field(default_factory=list)
    ignored: list[dict[str, str]] = field(default_factory=list)
    errors: list[dict[str, str]] = field(default_factory=list)
    unchecked: list[dict[str, str]] = field(default_factory=list)


def add_flags(parser: ArgumentParser) -> None:
    flags.add_dag_paths(parser)
    parser.add_argument(
        "--ignore",
        action="extend",
        type=flags.words,
        metavar="CODE[:DAG_ID],...",
        help="leave out these findings, for every DAG or for one",
    )


def run(args: Namespace, terminal: Terminal) -> int:
    ignore = set(args.ignore or ())
    if unknown := sorted({each.partition(":")[0] for each in ignore}.difference(CODES)):
        raise ValueError(f"--ignore has {unknown[0]!r}, which is no code. The codes are {', '.join(CODES)}.")
    result = _CheckResult()
    with noting_refusals() as refusals:
        for file in read_dag_files(args.paths):
            result.errors += [{"file": str(file.path), "message": problem} for problem in file.problems]
            selections: dict[str, list[SelectedDays]] = {}
            # What our own policy refuses, such as a start before the calendar's data, may be a finding too.
            for dag in (*file.dags, *file.refused):
                selections[dag.dag_id] = _check(dag, file, args.now, ignore, result)
            result.errors += _refusal_errors(file, refusals, selections)
            refusals.clear()
    # A pre-commit hook names every changed file, with or without a DAG. But a folder without one is a mistake.
    if not (result.dags or result.errors) and any(path.is_dir() for path in args.paths):
        raise ValueError(f"Airflow finds no DAG in {', '.join(map(str, args.paths))}.")
    if args.json:
        terminal.json(asdict(result))
    else:
        _show(terminal, result)
    return 1 if result.findings or result.errors else 0


def _check(dag: Any, file: DagFile, now: datetime, ignore: set[str], result: _CheckResult) -> list[SelectedDays]:
    """Add the DAG's findings to ``result``, and return its rules."""
    from airflow_business_calendar.tools.loading.tasks import facts_of

    place = {"file": str(file.path), "dag_id": dag.dag_id}
    result.dags.append(dag.dag_id)
    try:
        facts, unchecked = facts_of(dag, file.naive_dates.get(dag.dag_id, {}), now)
        result.unchecked += [place | {"message": message} for message in unchecked]
        for finding in findings_of(facts):
            is_ignored = ignore & {finding.code, f"{finding.code}:{dag.dag_id}"}
            kind = result.notices if finding.code in NOTICES else result.findings
            (result.ignored if is_ignored else kind).append(place | finding._asdict())
    except Exception as error:  # A user's timetable can raise anything, and the other DAGs are still to be checked.
        result.errors.append({"file": str(file.path), "message": f"{dag.dag_id} could not be checked: {error}"})
        return []
    return list(facts.selections.values())


def _refusal_errors(
    file: DagFile, refusals: Refusals, selections: dict[str, list[SelectedDays]]
) -> Iterator[dict[str, str]]:
    """Airflow stops at a file's first refusal. This names every one, with the DAGs that have the rules."""
    for message in dict.fromkeys(message for _, message in refusals):
        refused = [(days, days.rules) for days, its_message in refusals if its_message == message]
        users = [dag_id for dag_id, used in selections.items() if any((each, each.rules) in refused for each in used)]
        where = f", because of {', '.join(users)}" if users else ""
        yield {"file": str(file.path), "message": f"It fails to import{where}: {message}"}


def _show(terminal: Terminal, result: _CheckResult) -> None:
    for error in result.errors:
        terminal.line((error["file"], "bold"), ": ", ("error", "bold red"))
        for line in error["message"].splitlines():
            if line.startswith(" "):  # Code to paste, which must not be wrapped.
                terminal.line(line)
            else:
                terminal.say(line, lead="  ")
        terminal.line()
    for finding in result.findings:
        terminal.line((finding["file"], "bold"), f": {finding['dag_id']}: ", (finding["code"], "bold yellow"))
        terminal.say(finding["message"], lead="  ")
        terminal.say(finding["fix"], lead=("  Fix: ", "green"))
        terminal.line()
    for notice in result.notices:
        terminal.say(f"Note on {notice['dag_id']} ({notice['code']}): {notice['message']} {notice['fix']}")
    for note in result.unchecked:
        terminal.say(f"Not checked in {note['dag_id']}: {note['message']}.", "dim")
    parts = [counted(len(result.findings), "finding") if result.findings else "no findings"]
    if result.ignored:
        parts.append(f"{len(result.ignored)} ignored")
    if result.errors:
        parts.append(counted(len(result.errors), "error"))
    style = "bold" if result.findings or result.errors else "bold green"
    terminal.say(f"Checked {counted(len(result.dags), 'DAG')}: {', '.join(parts)}.", style)
