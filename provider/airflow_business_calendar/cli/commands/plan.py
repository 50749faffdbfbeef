"""``plan``: the runs of every DAG in some files, to sign off or to compare with later."""

from __future__ import annotations

import csv
import io
import json
import re
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import lru_cache
from operator import methodcaller
from typing import NamedTuple

from airflow_business_calendar.cli import flags
from airflow_business_calendar.cli.terminal import Terminal
from airflow_business_calendar.clock import DAY
from airflow_business_calendar.stored.saved_plan import SAVED_PLAN
from airflow_business_calendar.tools.loading import load_plans
from airflow_business_calendar.tools.plans import ASSUMED, MOST_DAYS, ListedRun, Listing, list_runs
from airflow_business_calendar.tools.plans.saved import PlanSet, listing_to_json
from airflow_business_calendar.wording import counted, dated, printable

_MOST_RUNS = 1_000_000  # about as many rows as a spreadsheet holds
_REST_OF_A_YEAR = timedelta(days=365)
_json = json.JSONEncoder(default=methodcaller("isoformat")).encode

_CSV_HEADER = "dag_id,business_date,local_time,timezone,utc_time,window_start,window_end,why_moved,note\r\n"
# Where the list separator is a semicolon, a spreadsheet starts a cell after each, even within quotes.
_FORMULA_START = re.compile(r"(?:^|(?<=;))(?=[\s\"]*[=+\-@＝＋－＠])")
_ICS_LINE_OCTETS = 75
# RFC 5545 wants at least one component, and a plan may have no runs.
_ICS_UTC = (
    *("BEGIN:VTIMEZONE", "TZID:UTC", "BEGIN:STANDARD", "DTSTART:19700101T000000"),
    *("TZOFFSETFROM:+0000", "TZOFFSETTO:+0000", "END:STANDARD", "END:VTIMEZONE"),
)


class PlanDocument(NamedTuple):
    plans: PlanSet
    listings: Sequence[Listing]
    first: date
    last: date
    now: datetime


def add_flags(parser: ArgumentParser) -> None:
    flags.add_dag_paths(parser)
    parser.add_argument("--dag-id", metavar="ID", help="list only this DAG, which may be the monitor")
    flags.add_day_range(parser.add_argument_group("which runs (default: a year from today)"), "business date")
    parser.add_argument("--format", choices=FORMATS, help="default: table")


def run(args: Namespace, terminal: Terminal) -> int:
    if args.json and args.format not in (None, "json"):
        raise ValueError(f"--json and --format {args.format} ask for two formats. Give only one.")
    write = FORMATS["json" if args.json else args.format or "table"]
    first, last = _days(args)
    plans = load_plans(args.paths, args.now)
    chosen = _chosen(plans, args.dag_id, is_saved=write is as_json)
    listings = _list_all(plans, chosen, first, last)

    terminal.write_file(write(PlanDocument(plans, listings, first, last, args.now)))
    for listing in listings:
        for days in listing.unknown:
            terminal.complain("warning", f"{listing.plan.dag.dag_id}: {days}")
    for dag_id in () if args.dag_id else sorted(plans.plans.keys() - chosen):
        terminal.complain("note", f"the monitor's runs are left out. --dag-id {dag_id} lists them.")
    for error in plans.errors:
        terminal.complain("error", f"{error['file']}: {error['message']}")
    return 1 if plans.errors else 0


def _days(args: Namespace) -> tuple[date, date]:
    first = args.first or args.now.date()
    last = args.last or first + _REST_OF_A_YEAR
    if first > last:
        raise ValueError(f"the plan would start on {first}, which is after --to {last}. Give an earlier --from.")
    if (last - first).days >= MOST_DAYS:
        raise ValueError(f"{first} to {last} is more than the limit of {MOST_DAYS:,} days. Ask for fewer.")
    return first, last


def _chosen(plans: PlanSet, dag_id: str | None, *, is_saved: bool) -> list[str]:
    """The monitor's runs would drown the others. A saved plan keeps them, or ``diff`` would take it for a new DAG."""
    if dag_id is None:
        return [name for name, plan in sorted(plans.plans.items()) if is_saved or not plan.is_monitor]
    if dag_id not in plans.plans and not plans.errors:
        raise ValueError(f"there is no DAG {dag_id!r}. Give --dag-id with one of {', '.join(sorted(plans.plans))}.")
    return [dag_id] if dag_id in plans.plans else []


def _list_all(plans: PlanSet, dag_ids: Sequence[str], first: date, last: date) -> list[Listing]:
    """Each DAG's listing. One whose timetable fails joins the errors of ``plans``."""
    listings, total = [], 0
    for dag_id in dag_ids:
        plan = plans.plans[dag_id]
        try:
            listings.append(list_runs(plan, first, last))
            total += len(listings[-1].runs)
        except ValueError as error:
            plans.errors.append({"file": plan.file, "message": f"{dag_id} cannot be listed: {error}"})
        if total > _MOST_RUNS:
            raise ValueError(f"that is more than the limit of {_MOST_RUNS:,} runs. Ask for fewer days or fewer DAGs.")
    return listings


def as_table(document: PlanDocument) -> Iterator[str]:
    """Padded by hand, since a year of a team's DAGs is too many rows for ``Terminal.table``."""
    for listing in document.listings:
        plan = listing.plan
        lines = [f"{plan.dag.dag_id}: {plan.summary}", *filter(None, [plan.caveat])]
        rows = [_table_row(each, plan.zone) for each in listing.runs]
        if rows:
            has_moves = any(each.why_moved for each in listing.runs)
            rows.insert(0, ("Business date", "Local time", "UTC", "Data window, local", "Moved" if has_moves else ""))
            widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
            lines += ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        elif not listing.unknown:
            lines.append("No runs.")
        if any(each.is_assumed for each in listing.runs):
            lines.append(f"? {ASSUMED}")
        lines += map(str, listing.unknown)
        yield "\n".join(map(printable, lines)) + "\n\n"
    for error in document.plans.errors:
        yield printable(_describe_error(error)) + "\n\n"
    runs = counted(sum(len(listing.runs) for listing in document.listings), "run")
    yield f"{runs} of {counted(len(document.listings), 'DAG')}, from {document.first} to {document.last}.\n"


def _table_row(listed: ListedRun, zone: tzinfo) -> tuple[str, ...]:
    day, run_at = dated(listed.run.business_date) + (" ?" if listed.is_assumed else ""), listed.run.run_at
    return day, _short(run_at, zone), _short(run_at, UTC), _window(listed, zone), listed.why_moved or ""


def as_csv(document: PlanDocument) -> Iterator[str]:
    yield "\ufeff" + _CSV_HEADER  # Without a byte order mark, Excel does not read UTF-8.
    for listing in document.listings:
        plan, zone = listing.plan, listing.plan.zone
        dag_id, timezone, caveat = map(_csv_text, (plan.dag.dag_id, plan.timezone, plan.caveat))
        rows = []
        for each in listing.runs:
            times = _wall(each.run.run_at, zone), timezone, _wall(each.run.run_at, UTC)
            window = _wall(each.window.start, zone), _wall(each.window.end, zone)
            note = ASSUMED if each.is_assumed else caveat
            rows.append([dag_id, each.run.business_date, *times, *window, _csv_text(each.why_moved), note])
        yield _csv_rows([*rows, *(_csv_note(dag_id, str(days)) for days in listing.unknown)])
    yield _csv_rows(_csv_note("", _describe_error(error)) for error in document.plans.errors)


def _csv_rows(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def _csv_note(dag_id: str, note: str) -> list[str]:
    return [dag_id, *[""] * (_CSV_HEADER.count(",") - 1), _csv_text(note)]


def _csv_text(text: str | None) -> str:
    """``text`` on one line, with an apostrophe wherever a spreadsheet would see a formula begin."""
    return _FORMULA_START.sub("'", printable(text)) if text else ""


def as_ics(document: PlanDocument) -> Iterator[str]:
    """Line by line, since building the library's event objects would take ten times as long as all the rest."""
    description = [f"Planned runs from {document.first} to {document.last}."]
    description += map(_describe_error, document.plans.errors)
    yield _ics_lines("BEGIN:VCALENDAR", "VERSION:2.0", "PRODID:-//airflow-provider-business-calendar//plan//EN")
    yield _ics_lines(f"DESCRIPTION:{_ics_text(' '.join(description))}", *_ICS_UTC)
    stamp = f"DTSTAMP:{_ics_instant(document.now)}"
    for listing in document.listings:
        yield "".join(_ics_events(listing, stamp))
    yield _ics_lines("END:VCALENDAR")


def _ics_events(listing: Listing, stamp: str) -> Iterator[str]:
    plan, zone = listing.plan, listing.plan.zone
    name = _ics_text(str(plan.dag.dag_id))

    def event(uid: str, *lines: str) -> str:
        uid = f"UID:{name}/{uid}@business-calendar"
        return _ics_lines("BEGIN:VEVENT", uid, stamp, *lines, "TRANSP:TRANSPARENT", "END:VEVENT")

    # An id names the day and the run's place in it, so a run whose time is edited updates its event.
    runs_so_far = Counter[date]()
    for each in listing.runs:
        runs_so_far[each.day] += 1
        details = f"Business date {each.run.business_date}\\nData window {_window(each, zone)} ({plan.timezone})"
        if each.why_moved:
            details += f"\\n{_ics_text(each.why_moved)}"
        if each.is_assumed:
            details += f"\\n{ASSUMED}"
        start = f"DTSTART:{_ics_instant(each.run.run_at)}"
        yield event(f"{each.day}/{runs_so_far[each.day]}", start, f"SUMMARY:{name}", f"DESCRIPTION:{details}")
    for days in listing.unknown:
        dates = f"DTSTART;VALUE=DATE:{days.first:%Y%m%d}", f"DTEND;VALUE=DATE:{days.last + DAY:%Y%m%d}"
        words = f"SUMMARY:{name}: runs not known", f"DESCRIPTION:{_ics_text(str(days))}"
        yield event(f"{days.first}/unknown", *dates, *words)


def _ics_lines(*lines: str) -> str:
    return "\r\n".join(map(_folded, lines)) + "\r\n"


def _folded(line: str) -> str:
    """``line`` broken as RFC 5545 asks. Outside ASCII, a character takes up to four octets."""
    width = (_ICS_LINE_OCTETS - 1) // (1 if line.isascii() else 4)
    if len(line) <= width:
        return line
    return "\r\n ".join(line[start : start + width] for start in range(0, len(line), width))


def _ics_text(text: str) -> str:
    return re.sub(r"[\\;,]", r"\\\g<0>", printable(text))


def _ics_instant(instant: datetime) -> str:
    return instant.strftime("%Y%m%dT%H%M%SZ")


def as_json(document: PlanDocument) -> Iterator[str]:
    """A run on each line, which keeps a saved plan small and easy to search."""
    plans, listings, first, last, now = document
    heading = {"version": SAVED_PLAN.version, "from": first, "to": last, "made_at": now}
    heading |= {"libraries": plans.libraries, "errors": plans.errors}
    yield _json(heading).removesuffix("}") + ', "dags": ['
    for number, listing in enumerate(listings):
        text = _json(listing_to_json(listing, first, last)).replace('{"day": ', '\n  {"day": ')
        yield (",\n" if number else "\n") + text
    yield "\n]}\n"


FORMATS = {"table": as_table, "csv": as_csv, "ics": as_ics, "json": as_json}


def _describe_error(error: dict[str, str]) -> str:
    return f"Missing from this plan: {error['file']}. {error['message']}"


def _window(listed: ListedRun, zone: tzinfo) -> str:
    return f"{_short(listed.window.start, zone)} to {_short(listed.window.end, zone)}"


@lru_cache(maxsize=4096)  # Most windows start and end at a midnight.
def _wall(instant: datetime, zone: tzinfo) -> str:
    """``2027-01-04 09:00:00``, which spreadsheets read as a time."""
    return instant.astimezone(zone).isoformat(" ")[:19]


def _short(instant: datetime, zone: tzinfo) -> str:
    return _wall(instant, zone).removesuffix(":00")
