"""One DAG's edit, deployed at some instant: what the old schedule has run, and what the new one then runs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import cached_property
from typing import NamedTuple

from airflow_business_calendar.calendars import CalendarRangeError
from airflow_business_calendar.clock import DAY, local_date
from airflow_business_calendar.rules.periods import Span, whole_months, whole_week
from airflow_business_calendar.schedule import LastRun, PlannedRun
from airflow_business_calendar.tools.plans import BranchDay, DagDetails, ListedRun, Plan
from airflow_business_calendar.tools.plans.listing import Listing, UnknownDays, list_runs, reach_of_an_edit
from airflow_business_calendar.tools.plans.saved import SavedPlan

MOST_RUNS_COMPARED = 30_000
_RECENT_PAST = 14 * DAY  # within that limit even for a run each minute
# Holidays and short months take a run from some periods. Two in three would take a yearly run for half-yearly.
_LEAST_SHARE_OF_PERIODS = 0.7


class Rhythm(NamedTuple):
    months: int
    """The length of a period. 0 stands for a week."""
    most_days: int
    """With runs on more days than this, a run stands for its day and not for the period."""

    def period_of(self, listed: ListedRun) -> Span:
        """The period that a run is for, even if a holiday has moved the run out of it."""
        return self._holding(listed.period.start if listed.period else listed.day)

    def fits(self, runs: Sequence[ListedRun]) -> bool:
        """Whether most periods have the same small number of ``runs``, which are on different days."""
        days_in = Counter(map(self.period_of, runs))
        period, last = min(days_in), max(days_in)
        counts = [days_in[period]]
        while period != last:
            period = self._holding(period.end + DAY)
            counts.append(days_in[period])
        usual, times = Counter(counts).most_common(1)[0]
        return len(counts) > 1 and 1 <= usual <= self.most_days and times >= _LEAST_SHARE_OF_PERIODS * len(counts)

    def _holding(self, day: date) -> Span:
        if self.months == 0:
            return whole_week(day)
        first_month = day.month - (day.month - 1) % self.months
        return whole_months(date(day.year, first_month, 1), date(day.year, first_month + self.months - 1, 1))


_RHYTHMS = (Rhythm(0, 3), Rhythm(1, 4), Rhythm(3, 1), Rhythm(6, 1), Rhythm(12, 1))


def rhythm_of(runs: Sequence[ListedRun]) -> Rhythm | None:
    """The shortest rhythm that the runs keep. None for daily runs, and for irregular ones."""
    one_of_each_day = list({each.day: each for each in runs}.values())
    return next((rhythm for rhythm in _RHYTHMS if runs and rhythm.fits(one_of_each_day)), None)


@dataclass(frozen=True)
class Deployment:
    """It is taken that the old schedule has made every run that was due, and that nobody made any by hand."""

    old: Listing
    new: Listing
    now: datetime
    last_day: date
    """The last day whose runs are compared. The listings reach further, so that a run can be seen to move past it."""
    rhythm: Rhythm | None
    """The rhythm that both schedules keep."""
    old_branch_days: list[BranchDay]
    new_branch_days: list[BranchDay]

    @classmethod
    def of(cls, old: Plan, new: Plan, now: datetime, last_day: date) -> Deployment:
        reach = reach_of_an_edit(old, new)
        today = local_date(now, new.zone)
        first = today - reach
        with suppress(CalendarRangeError):
            first = min([first, *(old.day_of(run) - DAY for run in old.until(now, 1))])
        last = last_day + reach
        before = _list(old, first, today, last)
        after = _list(new.as_timetable() if isinstance(new, SavedPlan) else new, first, today, last)
        rhythm = rhythm_of(before.runs)
        shared_rhythm = rhythm if rhythm == rhythm_of(after.runs) else None
        return cls(
            before, after, now, last_day, shared_rhythm, *([*plan.branch_days(first, last)] for plan in (old, new))
        )

    def with_dag(self, dag: DagDetails) -> Deployment:
        """The same edit, with another ``catchup`` or a later ``start_date`` in the new DAG."""
        runs = self.new.runs
        if dag.start_date and dag.start_date != self.new.plan.dag.start_date:
            runs = [each for each in runs if each.run.start >= dag.start_date]
        return replace(self, new=Listing(self.new.plan.with_dag(dag), runs, self.new.unknown))

    @cached_property
    def done(self) -> list[ListedRun]:
        """The runs that the old schedule has made."""
        return [each for each in self.old.runs if each.run.run_at <= self.now]

    @cached_property
    def coming(self) -> list[ListedRun]:
        """The runs that the scheduler goes on to make under the new schedule."""
        plan, planned = self.new.plan, self.new.runs
        position = {each.run: index for index, each in enumerate(planned)}
        end_of_listing = max([self.last_day, *(each.day for each in planned[-1:])])

        made: list[ListedRun] = []
        existing = {each.run.start: each.run for each in self.done}
        passed: set[PlannedRun] = set()
        last = last_old = existing[max(existing)] if existing else None
        now = self.now
        with suppress(CalendarRangeError):  # The listing says where the data ends.
            while len(made) < MOST_RUNS_COMPARED and (run := plan.next_run(last and self._as_last(last), now)):
                if run.start in existing:
                    # Airflow makes one run for each logical date. When this one is due, it moves on or stalls.
                    last = existing[run.start] if plan.dag.from_airflow_3_2 else run
                    now = max(now, last.run_at)
                    if last in passed:
                        break
                    passed.add(last)
                    continue
                if run in position and (last_old is None or run.start > last_old.start):
                    return made + planned[position[run] :]  # From a run of its own, a schedule follows its plan.
                if plan.day_of(run) > end_of_listing:
                    break
                made.append(plan.describe(run))
                last = existing[run.start] = run
                now = max(now, run.run_at)
        return made

    def _as_last(self, run: PlannedRun) -> LastRun:
        next_before_edit = [each.run.run_at for each in self.old.runs if each.run.run_at > self.now][:1]
        return LastRun(
            run.start, run.end, run.run_at, lambda _since: next_before_edit if run.run_at <= self.now else ()
        )

    @cached_property
    def passed_over(self) -> list[ListedRun]:
        """The runs that the new schedule plans and the scheduler does not make. Nearly all lie in the past."""
        run_times = {each.run.run_at for each in self.coming}
        runs = [each for each in self.new.runs if each.run.run_at not in run_times]
        if self.coming and self.new.plan.counts_from_start:
            # A timedelta counts on from the last run, so what it plans from its start_date does not come about.
            return [each for each in runs if each.run.run_at < self.coming[0].run.run_at]
        return runs

    @property
    def has_business_dates(self) -> bool:
        """Whether both schedules choose their business dates. A cron run's merely follows from its logical date."""
        return self.old.plan.has_calendar and self.new.plan.has_calendar

    @cached_property
    def entered(self) -> list[UnknownDays]:
        """The days beyond the old calendar's data for which the new one has runs, as when a year is entered."""
        beyond_data = (days for days in self.old.unknown if days.is_beyond_data)
        return [days for days in beyond_data if any(days.first <= each.day <= days.last for each in self.new.runs)]

    @cached_property
    def unknown(self) -> list[UnknownDays]:
        """The days that cannot be compared."""
        return [*(days for days in self.old.unknown if days not in self.entered), *self.new.unknown]


def _list(plan: Plan, first: date, today: date, last: date) -> Listing:
    """The past is listed by itself, so that the limit on runs never hides the coming ones."""
    past = list_runs(plan, first, today - DAY, MOST_RUNS_COMPARED)
    if past.is_cut_short:  # That drops the latest runs, which decide what the scheduler does next.
        past = list_runs(plan, max(first, today - _RECENT_PAST), today - DAY, MOST_RUNS_COMPARED)
    coming = list_runs(plan, today, last, MOST_RUNS_COMPARED)
    runs = sorted([*past.runs, *coming.runs], key=lambda each: each.run.run_at)
    return Listing(plan, runs, [*past.unknown, *coming.unknown])
