"""One DAG's edit, deployed at some instant: what has run, what then runs, and how that differs from the old plan."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from functools import cached_property
from heapq import nlargest
from itertools import pairwise, zip_longest
from operator import attrgetter
from typing import Any, NamedTuple

from airflow_business_calendar.calendars import CalendarRangeError
from airflow_business_calendar.clock import DAY, Interval, local_date
from airflow_business_calendar.rules.periods import Span
from airflow_business_calendar.schedule import LastRun, PlannedRun
from airflow_business_calendar.schedule.last_run import MOST_RUNS_RECALLED, RunRecord
from airflow_business_calendar.schedule.rhythm import (
    OtherPeriods,
    Rhythm,
    periods_where_they_fall,
    shared_rhythm,
    with_periods,
)
from airflow_business_calendar.tools.plans import BranchDay, ListedRun, Listing, Plan, UnknownDays, list_runs
from airflow_business_calendar.tools.plans.saved import SavedPlan
from airflow_business_calendar.wording import moment

MOST_RUNS_COMPARED = 30_000
_RECENT_PAST = 14 * DAY  # within that limit even for a run each minute

_run_time = attrgetter("run.run_at")
_business_date = attrgetter("run.business_date")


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
    other_periods: OtherPeriods
    old_branch_days: list[BranchDay]
    new_branch_days: list[BranchDay]

    @classmethod
    def of(cls, old: Plan, new: Plan, now: datetime, last_day: date) -> Deployment:
        reach = max(old.reach, new.reach)
        today = local_date(now, new.zone)
        first = today - reach
        with suppress(CalendarRangeError):
            first = min([first, *(old.day_of(run) - DAY for run in old.until(now, 1))])
        last = last_day + reach
        before = _list(old, first, today, last)
        after = _list(new.as_timetable() if isinstance(new, SavedPlan) else new, first, today, last)
        old_days, new_days = ({each.day: each.period for each in side.runs} for side in (before, after))
        periods = periods_where_they_fall(old_days, new_days)
        periods |= periods_where_they_fall(new_days, with_periods(old_days, periods))
        branch_days = (list(plan.branch_days(first, last)) for plan in (old, new))
        return cls(before, after, now, last_day, shared_rhythm(old_days, new_days), periods, *branch_days)

    def with_setting(self, **setting: Any) -> Deployment:
        """The same edit, with another ``catchup`` or a later ``start_date`` in the new DAG."""
        runs = [each for each in self.new.runs if each.run.start >= setting.get("start_date", each.run.start)]
        plan = self.new.plan.with_dag(self.new.plan.dag._replace(**setting))
        return replace(self, new=Listing(plan, runs, self.new.unknown))

    def period_of(self, run: ListedRun) -> Span | None:
        """The period that a run stands for, beside the other schedule's."""
        return run.period and self.other_periods.get((run.day, run.period), run.period)

    def moment(self, instant: datetime) -> str:
        return moment(instant, self.new.plan.zone)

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
        settled_at = [now, *[it.run.run_at for it in planned if it.run.run_at > now][:MOST_RUNS_RECALLED]][-1]
        with suppress(CalendarRangeError):  # The listing says where the data ends.
            while len(made) < MOST_RUNS_COMPARED and (
                run := plan.next_run(last and self._as_last(last, existing), now)
            ):
                if run.start in existing:
                    # Airflow makes one run for each logical date. When this one is due, it moves on or stalls.
                    last = existing[run.start] if plan.dag.from_airflow_3_2 else run
                    now = max(now, last.run_at)
                    if last in passed:
                        break
                    passed.add(last)
                    continue
                if run in position and (not last_old or (run.start > last_old.start and run.run_at >= settled_at)):
                    return made + planned[position[run] :]  # From here on, a schedule follows its plan.
                if plan.day_of(run) > end_of_listing:
                    break
                made.append(plan.describe(run))
                last = existing[run.start] = run
                now = max(now, run.run_at)
        return made

    def _as_last(self, run: PlannedRun, existing: Mapping[datetime, PlannedRun]) -> LastRun:
        """``run`` with what Airflow's database would say of it. ``existing`` has the runs by their logical dates."""

        def runs_before(since: datetime) -> Iterator[LastRun]:
            starts = nlargest(MOST_RUNS_RECALLED, (start for start in existing if since <= start < run.start))
            return (self._as_last(existing[start], existing) for start in starts)

        maker = self.old.plan if any(run == each.run for each in self.done) else self.new.plan
        business_date, schedules = run.business_date if maker.has_calendar else None, filter(None, [maker.as_schedule])
        record = RunRecord(business_date, list(schedules), lambda _: existing, runs_before=runs_before)
        return LastRun(run.start, run.end, run.run_at, record)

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


def _list(plan: Plan, first: date, today: date, last: date) -> Listing:
    """The past is listed by itself, so that the limit on runs never hides the coming ones."""
    past = list_runs(plan, first, today - DAY, MOST_RUNS_COMPARED)
    if past.is_cut_short:  # That drops the latest runs, which decide what the scheduler does next.
        past = list_runs(plan, max(first, today - _RECENT_PAST), today - DAY, MOST_RUNS_COMPARED)
    coming = list_runs(plan, today, last, MOST_RUNS_COMPARED)
    runs = sorted([*past.runs, *coming.runs], key=_run_time)
    return Listing(plan, runs, [*past.unknown, *coming.unknown])


class RunPair(NamedTuple):
    """The same run under the old schedule and under the new one."""

    old: ListedRun
    new: ListedRun


class _Group(NamedTuple):
    """What each schedule plans for one thing, such as a month or a business date."""

    old: list[ListedRun]
    new: list[ListedRun]


class Effects:
    """Which runs a deployment repeats, loses, moves, adds and removes, and which data it leaves to no run."""

    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment
        self._made, self._old_run_times = set(deployment.coming), set(map(_run_time, deployment.old.runs))
        all_runs = _Group(deployment.old.runs, sorted([*self._made, *deployment.passed_over], key=_run_time))
        groups, unmatched = _match(all_runs, *self._likenesses())
        on_one_date, unmatched = _match(unmatched, _business_date)

        repeats = [pair for group in groups for pair in self._repeats(group)]
        for group in _match(all_runs, _business_date)[0]:
            repeats += [pair for pair in self._repeats(group) if not self._continues_the_interval(pair, group)]
        self._repeat_of = {pair.new: pair for pair in reversed(repeats)}

        self.repeated = list(self._repeat_of.values())
        self.lost: list[RunPair] = []
        self.moved: list[RunPair] = []
        self.already_run: list[RunPair] = []
        """Coming runs of the new schedule that the scheduler rightly leaves out, since the old one has made them."""
        self.removed = [each for each in unmatched.old if each.run.run_at > deployment.now]
        self.added = [each for each in unmatched.new if each in self._made and each not in self._repeat_of]
        self.uncovered = self._uncovered()
        for group in [*groups, *on_one_date]:
            self._compare(group)
        for pairs in (self.repeated, self.lost, self.moved):
            pairs.sort(key=lambda pair: pair.new.run.run_at)
        for runs in (self.removed, self.added):
            runs[:] = sorted(filter(self._is_compared, runs), key=_run_time)

    @property
    def is_harmless(self) -> bool:
        return not (self.repeated or self.lost or self.uncovered)

    def _likenesses(self) -> list[Callable[[ListedRun], Hashable]]:
        """What shows two runs to be the same one, the strongest first. None shows nothing."""
        rhythm, has_business_dates = self._deployment.rhythm, self._deployment.has_business_dates
        period_of = self._deployment.period_of
        return [
            lambda each: (each.run.run_at, each.run.business_date if has_business_dates else None),
            lambda each: (each.rule, period_of(each)) if each.rule and period_of(each) else None,
            period_of,
            lambda each: rhythm.period_of(each.day, period_of(each)) if rhythm else None,
        ]

    def _repeats(self, group: _Group) -> list[RunPair]:
        """The runs by which the group would get more than either schedule plans for it."""
        done = [each for each in group.old if each.run.run_at <= self._deployment.now]
        coming = [each for each in group.new if each in self._made]
        surplus = len(done) + len(coming) - max(len(group.old), len(group.new))
        return list(map(RunPair, done[-surplus:], coming[:surplus])) if surplus > 0 else []

    def _continues_the_interval(self, pair: RunPair, group: _Group) -> bool:
        """Whether the new run goes on from the old one, so that their shared date is no repeat.

        That needs a date with several runs anyway, or cron runs, whose date only follows from their logical date.
        """
        old, new = pair
        zone = self._deployment.new.plan.zone
        has_fresh_interval = old.window.end <= new.run.start < new.run.end
        starts_on_a_later_day = local_date(new.run.run_at, zone) > local_date(old.run.run_at, zone)
        if starts_on_a_later_day and not self._deployment.has_business_dates:
            return has_fresh_interval or new.run.run_at in self._old_run_times
        return has_fresh_interval and len(group.old) > 1 and len(group.new) > 1

    def _compare(self, group: _Group) -> None:
        """Note the group's lost, moved, added and removed runs."""
        now, last_day = self._deployment.now, self._deployment.last_day
        done = [each for each in group.old if each.run.run_at <= now]
        would_come = group.old[len(done) :]
        coming = [each for each in group.new if each in self._made]
        passed_over = [each for each in group.new if each not in self._made]

        shortfall = min(len(group.old), len(group.new)) - len(done) - len(coming)
        if shortfall > 0:
            for pair in map(RunPair, would_come[:shortfall], passed_over[-shortfall:]):
                if self._is_covered_by_other_runs(pair):
                    self.removed.append(pair.old)
                else:
                    self.lost.append(pair)
            would_come = would_come[shortfall:]
        elif done:
            self.already_run += [RunPair(done[-1], each) for each in passed_over if each.run.run_at > now]

        # A run that keeps its time is the same run. The others are paired in order.
        sides = would_come, [each for each in coming if each not in self._repeat_of]
        kept = set(map(_run_time, sides[0])) & set(map(_run_time, sides[1]))
        for old, new in zip_longest(*(sorted(runs, key=lambda each: each.run.run_at not in kept) for runs in sides)):
            if new is None:
                self.removed.append(old)
            elif old is None:
                self.added.append(new)
            elif old.run != new.run and min(old.day, new.day) <= last_day:
                self.moved.append(RunPair(old, new))

    def _is_covered_by_other_runs(self, pair: RunPair) -> bool:
        """Whether a run that is passed over had only an interval to cover, and other runs cover it."""
        has_only_an_interval = pair.new.run.start < pair.new.run.end and not self._deployment.has_business_dates
        return has_only_an_interval and not without(windows_of([pair.old]), self._covered)

    def _is_compared(self, listed: ListedRun) -> bool:
        """Whether a run that one schedule lacks is within the days asked for, and not merely beyond what is known."""
        old, new = self._deployment.old, self._deployment.new
        days = [listed.day, listed.period.end] if listed.period else [listed.day]
        if old.plan.has_calendar != new.plan.has_calendar:  # The two list it under different days.
            days.append(local_date(listed.run.run_at, new.plan.zone))
        unknown = [*(each for each in old.unknown if each not in self._deployment.entered), *new.unknown]
        is_unknown = any(each.first <= day <= each.last for each in unknown for day in days)
        return listed.day <= self._deployment.last_day and not is_unknown

    def _uncovered(self) -> list[Interval]:
        """The time that either schedule would have covered if left alone, and that no run covers."""
        old, new, done = self._deployment.old, self._deployment.new, self._deployment.done
        has_intervals = any(each.run.start < each.run.end for each in [*done[-1:], *new.runs[-1:]])
        if not (done and new.runs and (has_intervals or new.plan.dag.has_gate)):
            return []
        by_old = windows_of(each for each in old.runs[len(done) :] if each.day <= self._deployment.last_day)
        # A later start_date takes runs out of the new plan, but their data is no less missing for that.
        by_new = [(datetime.min.replace(tzinfo=UTC), new.runs[0].window.start), *windows_of(new.runs)]
        return without(by_old, [*without(by_old, by_new), *self._covered])

    @cached_property
    def _covered(self) -> list[Interval]:
        done, coming, dag = self._deployment.done, self._deployment.coming, self._deployment.new.plan.dag
        windows = windows_of([*done, *coming])
        last = done[-1] if done and done[-1].run.start >= (dag.start_date or done[-1].run.start) else None
        if last and coming and coming[0].run.start == coming[0].run.end and last.window.end < coming[0].window.end:
            windows.append((last.window.end, coming[0].window.end))  # See ``which_day.end_before_edit``.
        return without(windows, [])


def _match(runs: _Group, *keys: Callable[[ListedRun], Hashable]) -> tuple[list[_Group], _Group]:
    """The groups of runs that share a key with a run of the other schedule, and the runs that no key matches."""
    found: list[_Group] = []
    for key in keys:
        groups: dict[Hashable, _Group] = defaultdict(lambda: _Group([], []))
        for side, listed_runs in enumerate(runs):
            for listed in listed_runs:
                groups[key(listed)][side].append(listed)
        matched = {value: group for value, group in groups.items() if value is not None and group.old and group.new}
        found += matched.values()
        runs = _Group(*([listed for listed in side if key(listed) not in matched] for side in runs))
    return found, runs


def windows_of(runs: Iterable[ListedRun]) -> list[Interval]:
    return [(each.window.start, each.window.end) for each in runs]


def without(intervals: Iterable[Interval], taken: Iterable[Interval]) -> list[Interval]:
    """The time that is in ``intervals`` and not in ``taken``, in order and in as few pieces as can be."""
    edges = []
    for side, each in enumerate((intervals, taken)):
        edges += [edge for start, end in each for edge in ((start, side, 1), (end, side, -1))]
    left: list[Interval] = []
    depth = [0, 0]  # how many of each side hold the time after an edge
    for (start, side, step), (end, _, _) in pairwise(sorted(edges)):
        depth[side] += step
        if start < end and depth[0] and not depth[1]:
            left.append((left.pop()[0] if left and left[-1][1] == start else start, end))
    return left
