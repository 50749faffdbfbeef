"""Where a DAG goes on after its schedule was edited, so that no work is done twice and none is left out.

One rule decides. A business date, and a period such as a month, gets no more runs than the largest of its schedules
plans for it, and no fewer than the smaller of the last two.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import cache, cached_property
from itertools import chain, takewhile
from typing import NamedTuple

from airflow_business_calendar.calendars import Calendar, CalendarRangeError
from airflow_business_calendar.clock import DAY, TICK, day_around, days_from, local_date
from airflow_business_calendar.rules import select_days
from airflow_business_calendar.rules.periods import Span
from airflow_business_calendar.schedule.cron import CronTimes
from airflow_business_calendar.schedule.rhythm import (
    MOST_DAYS_IN_A_MONTH,
    MOST_DAYS_IN_A_WEEK,
    MOST_TIMES_IN_A_DAY,
    RunDays,
    shared_rhythm,
)
from airflow_business_calendar.schedule.schedule import INTERVAL_MODES, PlannedRun, Schedule
from airflow_business_calendar.schedule.times import BusinessClock

NUDGE = timedelta(seconds=1)
"""How much later a run's logical date is when an earlier schedule's run has taken the planned one."""

FARTHEST_MOVE_OF_A_TIME = 4 * DAY  # from hour=-47 to hour=47

_LONGEST_PERIOD = 400 * DAY  # a year, and a move out of it
_LONG_WEEKEND = 4 * DAY
_DAYS_A_CLOSURE_REACHES = 31
_LONGEST_WITHDRAWN_CLOSURE = 3  # working days


class RunRecord(NamedTuple):
    """What Airflow's database knows of a run."""

    business_date: date | None
    """Only a ``CalendarTimetable``'s scheduled runs record one."""
    schedules: Sequence[Schedule]
    """Those that may have made it, the likeliest first. Only a ``CalendarTimetable``'s and cron's are known."""
    logical_dates_from: Callable[[datetime], Collection[datetime]]
    """Looks up those of all the DAG's runs, from an instant on."""
    made_until: date | None = None
    """The latest business date of the runs that were made after it, and that an edit had moved to before it."""
    runs_before: Callable[[int], Iterable[LastRun]] = lambda _count: ()
    """Looks up so many of the scheduled runs before it, the latest first."""


class LastRun(NamedTuple):
    """What Airflow tells a timetable of the run before: its interval and, from 3.2, when it was due."""

    start: datetime
    end: datetime
    run_at: datetime | None = None
    record: RunRecord | None = None


def cron_schedule(expressions: Sequence[str], timezone: str) -> Schedule | None:
    """The run times of one of Airflow's cron timetables. None unless each expression has five fields."""
    if not expressions or any(len(each.split()) != 5 for each in expressions):
        return None
    return Schedule(select_days("ALL"), CronTimes(expressions, BusinessClock(timezone)), INTERVAL_MODES["instant"])


def was_edited_lately(last: LastRun, schedule: Schedule) -> bool:
    """Whether another schedule made ``last``, or a run before it that may be of the same day or period."""
    return _was_edited_since(last, schedule) or any(_was_edited_since(it, schedule) for it in _beside(last, schedule))


def _was_edited_since(last: LastRun, schedule: Schedule) -> bool:
    """Whether another schedule made ``last``, even if this one plans a run just like it."""
    if last.record is None:
        return False
    payload = schedule.to_payload()
    for old in last.record.schedules:
        if (is_same := old.to_payload() == payload) or _as_planned(last, old):
            return not is_same or last.record.made_until is not None
    return False


def was_moved_into_the_past(run: PlannedRun, last: LastRun, now: datetime) -> bool:
    """Whether the schedule that made ``last`` has yet to run on the business date of ``run``. So it was not missed."""
    old, _ = _maker_of(last)
    return old is not None and any(each.run_at > now for each in _runs_on(old, [run.business_date]))


def first_run_after_edit(
    schedule: Schedule, last: LastRun, earliest: datetime | None, latest: datetime | None
) -> PlannedRun | None:
    """The first run that neither repeats ``last`` nor leaves a gap after it. It may be due before ``last`` was."""
    edit = _Edit(schedule, last)
    if schedule.interval_mode.contiguous:  # The next interval covers all that is owed, and starts before `latest`.
        return next(map(edit.placed, edit.coming()), None)
    owed = [run for run in sorted(edit.owed) if (earliest or run.start) <= run.start <= (latest or run.start)]
    for run in map(edit.placed, chain(owed, edit.coming(latest))):
        # Once a run with an earlier logical date has been made, Airflow still asks what follows ``last``.
        if run.start > last.start + NUDGE or run.start not in edit.logical_dates_from(run.start):
            return run
    return None


class _Earlier(NamedTuple):
    """A run before the last, and all that its own schedule plans for its day or period."""

    run: PlannedRun
    planned: Sequence[PlannedRun]


class _Edit:
    """The runs of the ``new`` schedule around the last run, which the ``old`` one planned as ``ran``."""

    def __init__(self, new: Schedule, last: LastRun) -> None:
        self.new, self.last = new, last
        self.old, ran = _maker_of(last)
        run_at, day = last.run_at or last.end, last.record and last.record.business_date
        self.ran = ran or PlannedRun(run_at, day or new.clock.day_at(run_at), last.start, last.end)
        self.repeats: set[PlannedRun] = set()
        """Coming runs whose work is done."""
        self.owed: set[PlannedRun] = set()
        """Runs whose time the edit has moved to before the last run's, and whose work is not done."""
        self._earlier = [(maker, run) for maker, run in map(_maker_of, _beside(last, new)) if maker and run]
        """The runs just before the last, each with its schedule. That is a third one if an edit has been corrected."""
        self._compare_days()
        self._leave_out_days_made_since()
        if self.old:
            self._compare_period(self.old)

    def logical_dates_from(self, instant: datetime) -> Collection[datetime]:
        return self.last.record.logical_dates_from(instant) if self.last.record else {self.last.start}

    def coming(self, latest: datetime | None = None) -> Iterator[PlannedRun]:
        """The runs after the last one, apart from the repeats."""
        since = self.last.end - self.new.interval_mode.lead if self._goes_by_intervals else self.ran.run_at
        return filter(self._is_coming, self.new.runs_after(since, latest))

    def placed(self, run: PlannedRun) -> PlannedRun:
        """``run``, with an interval that goes on from the last one, and a logical date that no old run has."""
        start = self._start_of(run)
        if start == self.last.start or (start < self.last.start and self.old and self.old.starting_at(start)):
            start += NUDGE
        if not self.new.has_intervals:
            return PlannedRun(start, run.business_date, start, start)
        return run._replace(start=min(start, run.end))

    @property
    def _goes_by_intervals(self) -> bool:
        return self.last.start < self.last.end and self.new.has_intervals

    def _is_coming(self, run: PlannedRun) -> bool:
        is_later = run.end > self.last.end if self._goes_by_intervals else run.run_at > self.ran.run_at
        # Last month's total is still to be made, though a daily run has seen each of its days.
        needs_new_time = self.new.has_intervals and self.new.interval_mode.name != "previous_period"
        return is_later and run not in self.repeats and not (needs_new_time and run.end <= self._covered_until)

    def _compare_days(self) -> None:
        """Compare each business date that a moved time can reach. A cron run has none, and goes by its own date."""
        ran, zone = self.ran, self.new.clock.zone
        days = days_from(ran.business_date - FARTHEST_MOVE_OF_A_TIME, ran.business_date + FARTHEST_MOVE_OF_A_TIME)
        old_runs, new_runs = _runs_on(self.old, days) if self.old else [ran], _runs_on(self.new, days)
        is_frequent = len(new_runs) > MOST_TIMES_IN_A_DAY * len({run.business_date for run in new_runs})
        has_dates = bool(self.last.record and self.last.record.business_date) and not is_frequent

        def day_of(run: PlannedRun) -> date:
            return run.business_date if has_dates else local_date(run.run_at, zone)

        for day in days if has_dates else [day_of(ran)]:
            old, new = ([run for run in runs if day_of(run) == day] for runs in (old_runs, new_runs))
            earlier = [_Earlier(run, _runs_on(it, [day])) for it, run in self._earlier if day_of(run) == day]
            surplus, shortfall = self._count(old, new, earlier)
            if is_frequent:
                surplus, shortfall = min(surplus, 0 if self.new.has_intervals else 1), 0
            still_due = {run.run_at for run in old if run.run_at > ran.run_at}
            plans = [still_due, *({run.run_at for run in each.planned} for each in earlier)]
            coming = list(filter(self._is_coming, new))[: 1 if is_frequent else None]
            self._leave_out({run: [run.run_at in plan for plan in plans] for run in coming}, surplus)
            self._owe([run for run in new if run.run_at not in {each.run_at for each in old}], shortfall)

    def _leave_out_days_made_since(self) -> None:
        """An earlier edit may have owed runs for later dates, as when a time moved from the next morning to 02:00."""
        made_until = self.last.record and self.last.record.made_until
        if made_until and not self.new.has_intervals:
            runs = _runs_on(self.new, days_from(self.ran.business_date + DAY, made_until))
            made = {run for run in runs if self.new.times.count_on(run.business_date) == 1}
            self.repeats |= made
            self.owed -= made

    def _compare_period(self, old_schedule: Schedule) -> None:
        """Compare the week, month, quarter, half-year or year that the last run was for, if it was for one."""
        day = self.ran.business_date
        run_days = cache(lambda schedule: _run_days(schedule, day))
        old_days, new_days = _by_shared_periods(run_days(old_schedule), run_days(self.new), day)
        if (period := old_days.get(day)) is None:
            return

        def runs_in_period(schedule: Schedule, days: RunDays) -> list[PlannedRun]:
            return _runs_on(schedule, [each for each in days if days[each] == period])

        old, new, earlier = runs_in_period(old_schedule, old_days), runs_in_period(self.new, new_days), []
        for schedule, run in self._earlier:
            its_days, _ = _by_shared_periods(run_days(schedule), run_days(self.new), run.business_date)
            if its_days.get(run.business_date) == period:
                earlier.append(_Earlier(run, runs_in_period(schedule, its_days)))
        surplus, shortfall = self._count(old, new, earlier)
        if surplus and new:
            still_due = {each for each in old_days if each > day}
            still_due |= {run.business_date for run in old if run.run_at > self.ran.run_at}
            plans = [still_due, *({run.business_date for run in each.planned} for each in earlier)]
            coming = takewhile(lambda run: run.run_at <= new[-1].run_at, self.coming(new[-1].start))
            in_period = (run for run in coming if (it := new_days.get(run.business_date)) and it.end <= period.end)
            self._leave_out({run: [run.business_date in plan for plan in plans] for run in in_period}, surplus)
        self._owe([run for run in new if run.business_date not in {each.business_date for each in old}], shortfall)

    def _count(self, old: Sequence[PlannedRun], new: Sequence[PlannedRun], earlier: list[_Earlier]) -> tuple[int, int]:
        """How many runs too many, and how many too few, a day or a period would get."""
        past = [run for run in old if run.run_at <= self.ran.run_at]
        to_come = sum(run in self.owed or self._is_coming(run) for run in new)
        most = max(len(old), len(new), *(len(each.planned) for each in earlier))
        made = {run.run_at for run in [*past, *(each.run for each in earlier)]}
        if len(made) + to_come > most and self.ran in past:  # A run that was never made cannot be repeated.
            known, taken = {self.ran, *(each.run for each in earlier)}, self.logical_dates_from(past[0].start)
            made = {run.run_at for run in [*known, *(run for run in past if run.start in taken)]}
        least = min(len(old), len(new))
        return max(len(made) + to_come - most, 0), max(least - max(len(past), len(made)) - to_come, 0)

    def _leave_out(self, planned_by: Mapping[PlannedRun, list[bool]], count: int) -> None:
        """Take ``count`` runs for repeats: those that the fewest earlier schedules plan, and none that all do."""
        moved = [run for run, plans in planned_by.items() if not all(plans)]
        self.repeats.update(sorted(moved, key=lambda run: sum(planned_by[run]))[:count])

    def _owe(self, runs: Sequence[PlannedRun], count: int) -> None:
        """Make up the latest ``count`` of those ``runs`` that the scheduler would pass over."""
        passed = [run for run in runs if run.run_at <= self.ran.run_at and not self._is_coming(run)]
        self.owed.update(passed[::-1][:count])

    def _start_of(self, run: PlannedRun) -> datetime:
        mode, covered_until = self.new.interval_mode, self._covered_until
        if mode.contiguous:
            return covered_until
        if not self.new.has_intervals or run.end <= covered_until:
            return run.start
        if run.start < covered_until:
            # Another mode stands for other work, such as a monthly total, which needs its whole interval.
            return covered_until if self.old and self.old.interval_mode == mode else run.start
        # If the run before it is left out, it takes over the rest of that one's interval.
        before = self.new.due_at(run.run_at - TICK) if mode.name in ("business_day", "previous_period") else None
        if before is None or self._is_coming(before) or run.start - before.end > _LONG_WEEKEND:
            return run.start
        return covered_until if before.start <= covered_until < before.end else run.start

    @cached_property
    def _covered_until(self) -> datetime:
        """A run without an interval covers the whole days before its own, or the time up to it if a day has several."""
        last, zone = self.last, (self.old or self.new).clock.zone
        shares_its_day = self.old is None or self.old.times.count_on(self.ran.business_date) > 1
        if last.start < last.end or (shares_its_day and self.new.interval_mode.name == "since_previous_run"):
            return last.end
        return day_around(last.end, zone)[0]


def _maker_of(last: LastRun) -> tuple[Schedule | None, PlannedRun | None]:
    """The schedule that made ``last``, and that run as it was planned, if they can be told."""
    day, schedules, *_ = last.record or (None, ())
    before_an_upgrade = (each for schedule in schedules if day for each in _with_other_closures(schedule, day))
    for schedule in chain(schedules, before_an_upgrade):
        if run := _as_planned(last, schedule):
            return schedule, run
    return None, None


def _as_planned(last: LastRun, schedule: Schedule) -> PlannedRun | None:
    """The run of ``schedule`` that ``last`` is. It is found by its end, since an edit may have moved its start."""
    day = last.record and last.record.business_date
    with suppress(Exception):  # The edit may be what mends an old schedule, as when a library has dropped its id.
        run = schedule.first_ending_from(last.end - NUDGE)
        if run and run.end <= last.end and day in (None, run.business_date):
            return run
    return None


def _with_other_closures(schedule: Schedule, ran_for: date) -> Iterator[Schedule]:
    """What ``schedule`` may have been before an upgrade of the holiday data, which Airflow does not store."""
    with suppress(ValueError):  # Its calendar has ended, or is gone.
        if schedule.days.rules and (moved_to := schedule.days.first_on_or_after(ran_for)):
            yield from map(schedule.on_calendar, _one_closure_away(schedule.days.calendar, moved_to))


def _one_closure_away(calendar: Calendar, day: date) -> Iterator[Calendar]:
    """``calendar`` with one holiday of the month before ``day`` open, or with a few working days up to it closed."""
    days = [each for n in range(_DAYS_A_CLOSURE_REACHES) if (each := day - n * DAY) >= (calendar.first_day or date.min)]
    working_days = [each for each in days if calendar.is_working_day(each)]
    for each in days:
        if each not in working_days and not calendar.is_weekend(each):
            yield calendar.with_dates(include_dates=[each])
    for count in range(1, _LONGEST_WITHDRAWN_CLOSURE + 1):
        yield calendar.with_dates(exclude_dates=working_days[:count])


def _runs_on(schedule: Schedule, days: Iterable[date]) -> list[PlannedRun]:
    """The runs of those ``days`` that the calendar's data decides, in order."""
    runs = []
    for day in days:
        with suppress(CalendarRangeError):
            runs += schedule.runs_on(day)
    return sorted(runs)


def _beside(last: LastRun, schedule: Schedule) -> Iterable[LastRun]:
    """As many of the runs before ``last`` as ``schedule`` can have beside it in a day or, if days are few, a period."""
    if last.record is None:
        return ()
    day, weeks = last.record.business_date or schedule.clock.day_at(last.end), 4
    counts = []
    for each in days_from(day - 7 * weeks * DAY, day):
        with suppress(CalendarRangeError):
            counts += [schedule.times.count_on(each)] if each in schedule.days else []
    days, times = sum(map(bool, counts)), max(counts, default=0)
    most = times * (MOST_DAYS_IN_A_MONTH if days <= weeks * MOST_DAYS_IN_A_WEEK + 1 else 1)
    return last.record.runs_before(most) if most > 1 and times <= MOST_TIMES_IN_A_DAY else ()


def _by_shared_periods(old: RunDays, new: RunDays, day: date) -> tuple[RunDays, RunDays]:
    """Both with the periods of their rules if ``day``'s is one of both, and else with those of a shared rhythm."""
    if (old.get(day) and old[day] in new.values()) or not (rhythm := shared_rhythm(old, new)):
        return old, new
    old, new = ({each: rhythm.period_of(each, period) for each, period in days.items()} for days in (old, new))
    return old, new


def _run_days(schedule: Schedule, around: date) -> RunDays:
    days: dict[date, Span | None] = {}
    for day in days_from(around - _LONGEST_PERIOD, around + _LONGEST_PERIOD):
        with suppress(CalendarRangeError):
            if day in schedule.days and schedule.times.count_on(day):
                days[day] = schedule.days.origin_of(day).period
    return days
