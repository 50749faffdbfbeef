"""A plan's runs over a range of days, with an account of every day that could not be listed."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import cache
from itertools import islice
from typing import NamedTuple

from airflow_business_calendar.calendars import CalendarRangeError
from airflow_business_calendar.clock import DAY, TICK, ClockChange, clock_changes, days_from, local_date
from airflow_business_calendar.schedule import PlannedRun
from airflow_business_calendar.tools.plans import NEARBY, ListedRun, Plan

MOST_RUNS_OF_A_DAG = 120_000  # over a year of one every five minutes
MOST_RUNS = 1_000_000  # about as many rows as a spreadsheet holds
MOST_DAYS = 3_660

_LONGEST_PERIOD = timedelta(days=400)  # a year, and a move out of it


class UnknownDays(NamedTuple):
    """Days whose runs are not listed, though there may be some."""

    first: date
    last: date
    cause: str

    @property
    def is_beyond_data(self) -> bool:
        """Whether a calendar does not know them. A saved plan keeps no more of the cause than its words."""
        return self.cause.startswith("the calendar ")

    def __str__(self) -> str:
        days = f"of {self.first}" if self.first == self.last else f"from {self.first} to {self.last}"
        return f"The runs {days} are not listed: {self.cause}"


class Listing(NamedTuple):
    plan: Plan
    runs: list[ListedRun]
    unknown: list[UnknownDays]
    is_cut_short: bool = False
    """Whether there were too many runs, so that the last days are among the unknown."""


def list_runs(plan: Plan, first: date, last: date, most: int = MOST_RUNS_OF_A_DAG) -> Listing:
    """The runs of the days from ``first`` to ``last``, in order. Past ``most`` of them, the rest are unknown."""
    unknown: list[UnknownDays] = []
    try:
        runs = plan.describe_all(list(islice(plan.on_days(first, last), most + 1)))
    except CalendarRangeError:  # Only asking day by day tells which days are affected.
        runs = list(islice(_known_runs(plan, first, last, unknown), most + 1))
    is_cut_short = len(runs) > most
    if is_cut_short:
        cut = max(first, runs[-1].day - NEARBY)  # Runs of earlier days may have been still to come.
        runs = [each for each in runs if each.day < cut]
        unknown.append(UnknownDays(cut, last, f"the DAG has over {most:,} runs. Ask for fewer days."))
    runs.sort(key=lambda each: each.run.run_at)
    _note_clock_changes(runs, plan)
    return Listing(plan, runs, unknown, is_cut_short)


def reach_of_an_edit(*plans: Plan) -> timedelta:
    """How far apart two runs can lie and still be the same one, before and after an edit."""
    return _LONGEST_PERIOD if any(plan.has_periods for plan in plans) else NEARBY


def _known_runs(plan: Plan, first: date, last: date, unknown: list[UnknownDays]) -> Iterator[ListedRun]:
    """Yield what the calendar's data settles, and add the other days to ``unknown``."""
    last_known_run = date.min
    for day in days_from(first, last):
        try:
            for run in list(map(plan.describe, plan.on_days(day, day))):
                last_known_run = day
                yield run
        except CalendarRangeError as error:
            days = UnknownDays(day, day, str(error))
            goes_on = (
                unknown and unknown[-1].last > last_known_run and unknown[-1].is_beyond_data == days.is_beyond_data
            )
            if goes_on and (unknown[-1].last == day - DAY or _dates_allow_a_run(plan, day)):
                unknown[-1] = unknown[-1]._replace(last=day)
            elif _dates_allow_a_run(plan, day):
                unknown.append(days)


def _dates_allow_a_run(plan: Plan, day: date) -> bool:
    """Whether the DAG's dates leave room for a run on a day that its calendar does not know."""
    start_date, end_date = plan.dag.start_date, plan.dag.end_date
    if start_date and day < local_date(start_date, plan.zone) - NEARBY:
        return False
    if end_date and day > local_date(end_date, plan.zone):
        # The end_date bounds the logical date, which can be long before the run.
        try:
            return any(plan.day_of(run) >= day for run in plan.after(end_date - TICK))
        except CalendarRangeError:
            return True
    return True


def _note_clock_changes(runs: list[ListedRun], plan: Plan) -> None:
    """Say why a run has moved if the clocks skipped its usual time."""
    if not runs or plan.delta:
        return
    zone = plan.zone
    years = range(runs[0].run.run_at.year, runs[-1].run.run_at.year + 1)
    for change in (change for year in years for change in _skips_in(year, zone)):
        gap = change.after - change.before
        just_after = [index for index, each in enumerate(runs) if change.at <= each.run.run_at < change.at + gap]
        if not just_after:
            continue
        usual_times = {each.run.run_at.astimezone(zone).time() for each in runs if each.day != runs[just_after[0]].day}
        has_skipped_time = any(change.before.time() <= time < change.after.time() for time in usual_times)
        for index in just_after:
            if has_skipped_time and runs[index].run.run_at.astimezone(zone).time() not in usual_times:
                reasons = filter(None, [runs[index].why_moved, f"On this day {change}"])
                runs[index] = runs[index]._replace(why_moved=". ".join(reasons))


@cache
def _skips_in(year: int, zone: tzinfo) -> list[ClockChange]:
    start, end = (datetime(each, 1, 1, tzinfo=UTC) - TICK for each in (year, year + 1))
    return [change for change in clock_changes(zone, start, end) if change.skips]


def backfill_command(plan: Plan, runs: Sequence[PlannedRun], *, again: bool = False) -> list[str] | None:
    """The command in shell-quoted pieces, or None if no pair of dates gives these runs and no others.

    With ``again``, it also runs those that exist already.
    """
    if not runs:
        return None
    first, last = runs[0], runs[-1]
    # Most timetables bound the logical date, but Airflow's trigger timetables bound the run time. So try it out.
    for earliest, latest in ((first.start, last.start), (first.run_at, last.run_at)):
        if list(islice(plan.backfilled(earliest, latest), len(runs) + 1)) == list(runs):
            dag_id = plan.dag.dag_id or "DAG_ID"
            separator = "=" if dag_id.startswith("-") else " "
            pieces = [
                f"airflow backfill create --dag-id{separator}{shlex.quote(dag_id)}",
                shlex.join(["--from-date", earliest.isoformat(), "--to-date", latest.isoformat()]),
            ]
            if again or plan.dag.depends_on_past:  # Airflow refuses to backfill such a DAG without this flag.
                pieces.append(f"--reprocess-behavior {'completed' if again else 'failed'}")
            return pieces
    return None
