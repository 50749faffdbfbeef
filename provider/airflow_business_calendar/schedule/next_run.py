"""Which run the scheduler makes next, given the last run, the DAG's dates and catchup.

If the last run is one that the schedule plans, the answer is the next one that it plans. Otherwise the DAG had
another schedule then. That one is not at hand, so ``first_run_after_edit`` infers what the run has covered.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date, datetime, timedelta
from itertools import chain, dropwhile, takewhile
from typing import NamedTuple

from airflow_business_calendar.calendars import Calendar, CalendarRangeError
from airflow_business_calendar.clock import DAY, TICK, local_date
from airflow_business_calendar.schedule.schedule import PlannedRun, Schedule

NUDGE = timedelta(seconds=1)
"""How much later an interval starts when the last run has taken its logical date."""

_JUST_PASSED = timedelta(minutes=5)
_DAYS_A_CLOSURE_REACHES = 31
_LONGEST_WITHDRAWN_CLOSURE = 3  # working days
_WEEK_OR_SO = 8 * DAY


class LastRun(NamedTuple):
    """What Airflow tells a timetable of the run before: its interval and, from 3.2, when it was due.

    The rest takes a query, which is made only after an edit.
    """

    start: datetime
    end: datetime
    run_at: datetime | None = None
    business_date: Callable[[], date | None] = lambda: None
    """Looks up the day that it was made for. Only a ``CalendarTimetable`` records one."""
    next_before_edit: Callable[[datetime], datetime | None] = lambda _at: None
    """Looks up when the schedule that the DAG had at an instant would run next. It tells a daily run from a payday."""


class NewDag(NamedTuple):
    """What Airflow's database knows of a DAG that the scheduler has yet to run."""

    deployed_at: datetime
    awaited: datetime | None
    """The logical date of the next run on record. It is None while the DAG is paused."""


class Restriction(NamedTuple):
    """A DAG's or a backfill's bounds on the logical date, and whether missed runs are made."""

    earliest: datetime | None = None
    latest: datetime | None = None
    catchup: bool = True
    resumes_from_existing_run: bool = True
    """Whether a scheduler that finds a logical date taken goes on from the run that took it, as from Airflow 3.2."""
    new_dag: Callable[[], NewDag | None] = lambda: None
    """Looks up a DAG that has no last run."""


def next_run(schedule: Schedule, last: LastRun | None, restriction: Restriction, now: datetime) -> PlannedRun | None:
    """The run that the scheduler is to make after ``last``."""
    if last is None:
        return _run_of_new_dag(schedule, restriction, now)
    try:
        return _run_after(schedule, last, restriction, now)
    except CalendarRangeError:
        # A last run from before the calendar's data is no obstacle if the DAG starts afresh after it anyway.
        afresh = _first_run(schedule, restriction, now)
        if afresh is None or afresh.start <= last.start:
            raise
        return afresh


def _run_of_new_dag(schedule: Schedule, restriction: Restriction, now: datetime) -> PlannedRun | None:
    """Without catchup, a past run is made only if the DAG was on at its time, or the ``start_date`` asks for it.

    Any other was most likely made by whatever did this work before the DAG.
    """
    earliest, latest, catchup, _, new_dag = restriction
    run = _first_run(schedule, restriction, now)
    if run is None or run.run_at >= now or (earliest and catchup):
        return run
    deployed_at, awaited = new_dag() or (now, None)
    if awaited and awaited <= run.start:  # The scheduler was down.
        return run._replace(start=max(awaited, earliest or awaited)) if schedule.interval_mode.contiguous else run
    with suppress(CalendarRangeError):  # A start_date before the calendar's data names no run.
        if now - run.run_at <= _JUST_PASSED or (earliest and run == schedule.first_from(earliest, latest)):
            return run
    try:
        coming = next(schedule.runs_after(now, latest), None)
    except CalendarRangeError:
        if latest is None or latest > now:
            raise
        return None  # The DAG has ended, so the calendar need not know what comes after.
    # An edit may have moved the awaited run into the past.
    was_moved = awaited and coming and awaited - run.start < coming.start - awaited
    return run if was_moved and deployed_at <= run.run_at else coming


def _first_run(schedule: Schedule, restriction: Restriction, now: datetime) -> PlannedRun | None:
    earliest, latest, catchup, *_ = restriction
    if earliest is not None and catchup:
        return schedule.first_from(earliest, latest)
    try:
        due = schedule.due_at(now)
        if earliest is None:
            run = due or next(schedule.runs_after(now), None)
            return run if run and (latest is None or run.start <= latest) else None
        return schedule.first_from(max(earliest, due.start) if due else earliest, latest)
    except CalendarRangeError:
        # The latest missed run may lie before the calendar's data. Without catchup, the DAG can do without it.
        return _first_coming_run(schedule, restriction, now)


def _first_coming_run(schedule: Schedule, restriction: Restriction, now: datetime) -> PlannedRun | None:
    earliest, latest, *_ = restriction
    with suppress(CalendarRangeError):  # The first one's interval may start before the data too.
        coming = schedule.runs_after(now, latest)
        return _first_starting_from(coming, earliest) if earliest else next(coming, None)
    return schedule.first_from(max(earliest or now, now), latest)


def _run_after(schedule: Schedule, last: LastRun, restriction: Restriction, now: datetime) -> PlannedRun | None:
    earliest, latest, catchup, resumes_from_existing_run, _ = restriction
    # No later run has a logical date before this one, so the calendar need not know what comes after.
    reached = last.end if schedule.interval_mode.contiguous else last.start
    if latest is not None and reached > latest:
        return None
    later_runs = _runs_after_planned(schedule, last, latest)
    if later_runs is None:
        run = first_run_after_edit(schedule, last, latest)
    else:
        # Airflow makes one run for each logical date, and would ask again for ever if it were offered the same one.
        run = _first_starting_from(later_runs, last.start + TICK)
    if run is None:
        return None
    if earliest is not None and run.start < earliest:
        return _first_run(schedule, restriction, now)

    due = None if catchup or run.run_at >= now else schedule.due_at(now)
    if due is None or due.run_at <= run.run_at:
        return run
    if latest is not None and due.start > latest:
        return None
    if not schedule.interval_mode.contiguous:
        return due
    # One run covers all that is passed over, so that the intervals leave no hole. But `run` may have been made already,
    # as by hand. Before 3.2, the scheduler would then go on from the end of what it is offered, and lose the rest.
    may_be_lost = later_runs is not None and last.run_at is None
    if due.start == run.end and (may_be_lost or run.start < last.start):
        return run
    return due._replace(start=run.start + NUDGE if may_be_lost and not resumes_from_existing_run else run.start)


def _runs_after_planned(schedule: Schedule, last: LastRun, latest: datetime | None) -> Iterator[PlannedRun] | None:
    """The runs that follow ``last``, or None if it is not one of this schedule's."""
    earliest_run_time = max(last.start, last.end - schedule.interval_mode.lead)
    runs = schedule.runs_after(earliest_run_time - TICK, latest)
    planned = _first_starting_from(runs, last.start)
    if planned is None or planned.start != last.start or planned.end != last.end:
        return None
    # Under another interval mode, this interval went with another of the run times.
    if last.run_at and last.run_at != planned.run_at and schedule.times.includes(last.run_at):
        return None
    return runs


def _first_starting_from(runs: Iterator[PlannedRun], logical_date: datetime) -> PlannedRun | None:
    for run in runs:
        if run.start >= logical_date:
            return run
    return None


def first_run_after_edit(schedule: Schedule, last: LastRun, latest: datetime | None) -> PlannedRun | None:
    """The first run that neither repeats ``last`` nor leaves a gap after it."""
    contiguous = schedule.interval_mode.contiguous
    # A contiguous run's logical date is the end of the last one, whatever its planned start.
    run = next(_new_runs(schedule, last, None if contiguous else latest), None)
    return run and run._replace(start=_start_after(schedule, last, run))


def _new_runs(schedule: Schedule, last: LastRun, latest: datetime | None) -> Iterator[PlannedRun]:
    """The planned runs that ``last`` has not done the work of."""
    runs = schedule.runs_after(max(last.start, last.end - schedule.interval_mode.lead), latest)
    # A run made by hand has a run time too, but not one of the schedule's.
    if (ran_at := last.run_at) and schedule.times.includes(ran_at):
        runs = (run for run in runs if run.run_at > ran_at)
    if last.start < last.end:
        runs = (run for run in runs if _covers_new_time(schedule, run, last))

    first = next(runs, None)
    if first is None:
        return runs
    runs = chain([first], runs)
    has_no_intervals = last.start == last.end and not schedule.has_intervals
    if has_no_intervals and _is_only_run_of_its_day(schedule, first) and (ran_for := last.business_date()):
        # Each later business date is owed its run, even one whose time the edit has moved to before the last run.
        overtaken = takewhile(lambda run: run.business_date > ran_for, schedule.runs_until(last.start - TICK))
        runs = chain(sorted(overtaken), (run for run in runs if run.business_date > ran_for))
        return dropwhile(lambda run: run == first and _was_moved_by_closure(schedule, run, last), runs)
    if _was_moved_later(schedule, first, last) or _was_moved_by_closure(schedule, first, last):
        next(runs)
    return (run for run in runs if run.end > last.end)


def _is_only_run_of_its_day(schedule: Schedule, run: PlannedRun) -> bool:
    return schedule.times.count_on(run.business_date) == 1


def _covers_new_time(schedule: Schedule, run: PlannedRun, last: LastRun) -> bool:
    if schedule.interval_mode.contiguous:
        return run.end > last.end
    middle = run.start + (run.end - run.start) / 2
    return run.start > last.start and middle > last.end


def _start_after(schedule: Schedule, last: LastRun, run: PlannedRun) -> datetime:
    """The logical date of the first run after ``last``."""
    mode = schedule.interval_mode
    if not mode.contiguous:
        start = run.start
    elif last.start == last.end and not mode.ends_at_run:
        # A run without an interval has handled the whole days before its own, and nothing of that day.
        start = schedule.clock.start_of(schedule.clock.day_at(last.end))
    else:
        start = last.end
    # Logical dates are unique. An earlier one than the last is in order: Airflow finds that it exists, and moves on.
    return min(start + NUDGE, run.end) if start == last.start else start


def _was_moved_later(schedule: Schedule, run: PlannedRun, last: LastRun) -> bool:
    """Whether ``last`` was this very run, before an edit moved its time: 09:00 to 10:00, say."""
    mode = schedule.interval_mode
    if last.start == last.end:
        ran_at = last.start
    elif mode.contiguous and mode.ends_at_run:
        ran_at = last.run_at or last.end
    else:
        return False  # _covers_new_time has decided this from the intervals.

    zone = schedule.clock.zone
    ran_on = local_date(ran_at, zone)
    is_for_a_later_day = run.business_date > ran_on and local_date(run.run_at, zone) > ran_on
    if is_for_a_later_day or run.run_at < ran_at or schedule.times.includes(ran_at):
        return False
    before = schedule.last_run_time(ran_at)
    if _is_only_run_of_its_day(schedule, run):
        return before is None or local_date(before.at, zone) < ran_on
    # With several runs a day, the edit may instead have removed that time. So only a small shift counts as a move.
    neighbours = schedule.run_times_on(run.business_date)
    gap = run.run_at - before.at if before and before in neighbours else neighbours[1].at - neighbours[0].at
    return run.run_at - ran_at <= gap / 10


def _was_moved_by_closure(schedule: Schedule, run: PlannedRun, last: LastRun) -> bool:
    """Whether ``last`` was this very run, before a closure was added or withdrawn and the rules moved it."""
    if not schedule.days.rules:
        return False
    ran_for = last.business_date()  # It finds the run even if its time has been edited since.
    for calendar in _calendars_one_closure_away(schedule.days.calendar, run.business_date):
        as_it_was = schedule.on_calendar(calendar)
        was = max(as_it_was.runs_on(ran_for), default=None) if ran_for else as_it_was.starting_at(last.start)
        if (
            was
            and (ran_for or was.end == last.end)
            and was.business_date not in schedule.days
            and run.business_date not in as_it_was.days
        ):
            following = last.next_before_edit(last.run_at or (last.end if last.start == last.end else was.run_at))
            if following is None or not _comes_sooner(following, as_it_was, was):
                return True
    return False


def _comes_sooner(run_at: datetime, schedule: Schedule, run: PlannedRun) -> bool:
    """Whether ``run_at`` follows ``run`` within a week or so, while ``schedule`` rests: a daily or weekly DAG's."""
    by = run_at + DAY / 2  # The time of day may have been edited too.
    if run_at > run.run_at + _WEEK_OR_SO:
        return False
    planned = schedule.next_run_time(run.run_at, schedule.clock.day_at(by))
    return planned is None or planned.at > by


def _calendars_one_closure_away(calendar: Calendar, day: date) -> Iterator[Calendar]:
    """``calendar`` with one holiday of the month before ``day`` open, or with a few working days up to it closed."""
    days = [each for n in range(_DAYS_A_CLOSURE_REACHES) if (each := day - n * DAY) >= (calendar.first_day or date.min)]
    working_days = [each for each in days if calendar.is_working_day(each)]
    for each in days:
        # Weekends stay closed: a run on one was more likely a daily cron's.
        if each not in working_days and not calendar.is_weekend(each):
            yield calendar.with_dates(include_dates=[each])
    for count in range(1, _LONGEST_WITHDRAWN_CLOSURE + 1):
        yield calendar.with_dates(exclude_dates=working_days[:count])
