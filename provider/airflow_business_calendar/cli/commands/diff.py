"""``diff``: what deploying an edit would do."""

from __future__ import annotations

import re
from argparse import ArgumentParser, Namespace
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any

from airflow_business_calendar.calendars.settings import configured_calendars_file
from airflow_business_calendar.cli import flags
from airflow_business_calendar.cli.terminal import Terminal
from airflow_business_calendar.tools.diff import Change, Diff, compare
from airflow_business_calendar.tools.loading import load_plans, own_imports
from airflow_business_calendar.tools.plans import MOST_DAYS, ListedRun
from airflow_business_calendar.tools.plans.saved import PlanSet, listed_run_to_json, read_saved_plan
from airflow_business_calendar.wording import counted

_YEAR = timedelta(days=365)
_CODE = re.compile(r"`((?:airflow |pendulum\.)[^`]*)`\.?")


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("old", type=Path, metavar="OLD", help="what runs today: a DAG file, a folder or a saved plan")
    parser.add_argument("new", type=Path, metavar="NEW", help="what is to be deployed, in any of those forms")
    parser.add_argument(
        "--to", dest="last", type=flags.day, metavar="DATE", help="compare up to this date (default: a year ahead)"
    )


def run(args: Namespace, terminal: Terminal) -> int:
    today = args.now.date()
    last_day = args.last or today + _YEAR
    if not 0 <= (last_day - today).days < MOST_DAYS:
        raise ValueError(f"--to {last_day} is not within {MOST_DAYS:,} days after the deployment, on {today}.")
    old, new = (_load(path, args.now) for path in (args.old, args.new))
    diff = compare(old, new, args.now, last_day)

    # A broken file in OLD is no failure, or the edit that mends it could never pass.
    errors = [f"{error['file']}: {error['message']}" for error in new.errors]
    errors += [f"{dag_id} could not be compared: {cause}" for dag_id, cause in diff.failures]
    warnings = [f"{error['file']}: {error['message']}" for error in old.errors]
    if not any(map(_is_saved_plan, (args.old, args.new))) and (shared := configured_calendars_file()):
        warnings.append(
            f"Both sides read their company calendars from {shared}, so an edit of that file is not seen. "
            "To see it, save OLD with `plan --format json` before the edit, and compare with that."
        )
    if args.json:
        answer = {
            "changes": [_change_to_json(change, old, new) for change in diff.changes],
            "notes": [{"dag_id": dag_id, "message": message} for dag_id, message in diff.notes],
            "libraries": {"old": old.libraries, "new": new.libraries},
        }
        terminal.json(answer | {"to": last_day, "now": args.now, "errors": errors, "warnings": warnings})
    else:
        _show(terminal, diff, old, new, last_day, is_complete=not errors)
    for kind, messages in (("warning", warnings), ("error", errors)):
        for message in messages:
            terminal.complain(kind, message)
    if any(change.fix for change in diff.changes):
        return 1
    return 2 if errors else 0


def _load(path: Path, now: datetime) -> PlanSet:
    if _is_saved_plan(path):
        return read_saved_plan(path)
    with own_imports(path):
        return load_plans([path], now)


def _is_saved_plan(path: Path) -> bool:
    return path.exists() and not path.is_dir() and path.suffix.lower() not in (".py", ".zip", ".yaml", ".yml")


def _change_to_json(change: Change, old: PlanSet, new: PlanSet) -> dict[str, Any]:
    def to_json(side: PlanSet, listed: ListedRun | None) -> dict[str, Any] | None:
        return listed and listed_run_to_json(side.plans[change.dag_id], listed)

    return change._asdict() | {"runs": [{"old": to_json(old, a), "new": to_json(new, b)} for a, b in change.runs]}


def _show(terminal: Terminal, diff: Diff, old: PlanSet, new: PlanSet, last_day: date, *, is_complete: bool) -> None:
    for name in sorted({*old.libraries, *new.libraries}):
        before, after = (plans.libraries.get(name, "not installed") for plans in (old, new))
        if before != after:
            terminal.say(f"{name} was {before}, and is {after}.", "cyan")
    for change in diff.changes:
        terminal.line((change.dag_id, "bold"), ": ", (change.kind, "bold red" if change.fix else "bold yellow"))
        terminal.say(change.message, lead="  ")
        if change.fix:
            _show_fix(terminal, change.fix)
        terminal.line()
    for dag_id, message in diff.notes:
        terminal.say(f"Note on {dag_id}: {message}", "dim")

    harmful = sum(bool(change.fix) for change in diff.changes)
    if harmful:
        verdict = f"{counted(len(diff.changes), 'change')}, of which {harmful} would do harm"
    elif diff.changes:
        verdict = f"{counted(len(diff.changes), 'change')}, and no run is repeated or lost"
    else:
        verdict = "no coming run changes"
    dags = counted(len({*old.plans, *new.plans} if is_complete else new.plans), "DAG")
    ending = "" if is_complete else " Others could not be compared."
    style = "bold green" if is_complete and not harmful else "bold"
    terminal.say(f"Compared {dags} up to {last_day}: {verdict}.{ending}", style)


def _show_fix(terminal: Terminal, fix: str) -> None:
    """Each piece of code gets a line of its own, unbroken, so that it can be pasted."""
    lead: str | tuple[str, str] = ("  Fix: ", "green")
    for number, piece in enumerate(_CODE.split(fix)):
        is_code = number % 2 == 1
        if is_code:
            terminal.line("         ", (piece, "cyan"))
        elif words := piece.strip(" ,"):
            terminal.say(words, lead=lead)
        lead = "       "
