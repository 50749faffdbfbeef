"""``plan``: the runs of every DAG in some files, to sign off or to compare with later."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from datetime import date, timedelta
from pathlib import Path

from airflow_business_calendar.cli.flags import add_day_range, add_verbose
from airflow_business_calendar.cli.terminal import Terminal
from airflow_business_calendar.cli.views.plan_formats import FORMATS, PlanDocument
from airflow_business_calendar.tools.loading.dag_files import load_plans, muted
from airflow_business_calendar.tools.plans.listing import MOST_DAYS, MOST_RUNS, Listing, list_runs
from airflow_business_calendar.tools.plans.saved import PlanSet

_REST_OF_A_YEAR = timedelta(days=365)


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="DAG files, or folders of them")
    add_day_range(parser.add_argument_group("which runs (default: a year from today)"), "business date")
    parser.add_argument("--format", choices=FORMATS, help="default: table")
    add_verbose(parser)


def run(args: Namespace, terminal: Terminal) -> int:
    if args.json and args.format not in (None, "json"):
        raise ValueError(f"--json and --format {args.format} ask for two formats. Give only one.")
    write = FORMATS["json" if args.json else args.format or "table"]
    first, last = _days(args)
    with terminal.progress("Importing", "files") as advance:
        plans, files = load_plans(args.paths, args.now, verbose=args.verbose, on_file=advance)
    if not (plans.plans or plans.errors):
        raise ValueError(f"Airflow finds no DAG in {', '.join(map(str, args.paths))}.")
    with terminal.progress("Planning", "DAGs") as advance, muted(args.verbose):
        listings = _list_all(plans, files, first, last, advance)

    terminal.write_file(write(PlanDocument(plans, listings, first, last, args.now)))
    for listing in listings:
        for days in listing.unknown:
            terminal.complain("warning", f"{listing.plan.dag.dag_id}: {days}")
    for error in plans.errors:
        terminal.complain("error", f"{error['file']}: {error['message']}")
    return 1 if plans.errors else 0


def _days(args: Namespace) -> tuple[date, date]:
    first = args.first or args.now.date()
    last = args.last or first + _REST_OF_A_YEAR
    if first > last:
        way_out = "Swap them" if args.first else "Give an earlier --from"
        raise ValueError(f"the plan would start on {first}, which is after --to {last}. {way_out}.")
    if (last - first).days >= MOST_DAYS:
        raise ValueError(f"{first} to {last} is more than the limit of {MOST_DAYS:,} days. Ask for fewer.")
    return first, last


def _list_all(
    plans: PlanSet, files: dict[str, Path], first: date, last: date, on_dag: Callable[[int], None]
) -> list[Listing]:
    """Each DAG's listing. One whose timetable fails joins the errors of ``plans``."""
    listings, total = [], 0
    for dag_id, plan in sorted(plans.plans.items()):
        try:
            listings.append(list_runs(plan, first, last))
            total += len(listings[-1].runs)
        except ValueError as error:
            plans.errors.append({"file": str(files[dag_id]), "message": f"{dag_id} cannot be listed: {error}"})
        if total > MOST_RUNS:
            raise ValueError(f"that is more than the limit of {MOST_RUNS:,} runs. Ask for fewer days or fewer DAGs.")
        on_dag(1)
    return listings
