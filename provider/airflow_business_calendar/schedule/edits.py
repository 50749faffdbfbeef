"""Where a DAG goes on after its schedule was edited, so that no work is done twice and none is left out.

One rule decides. A business date, and a period such as a month, gets no more runs than the largest of its schedules
plans for it, and no fewer than the smaller of the last two.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime
from functools import cache, cached_property
from itertools import chain
from typing import NamedTuple

from airflow_business_calendar.calendars import CalendarRangeError
from airflow_business_calendar.clock import DAY, TICK, day_around, days_from, local_date
from airflow_business_calendar.schedule.last_run import FARTHEST_MOVE_OF_A_TIME, NUDGE, LastRun, maker_of, recent_runs
from airflow_business_calendar.schedule.rhythm import MOST_TIMES_IN_A_DAY
from airflow_business_calendar.schedule.run_periods import comparable, side_by_side
from airflow_business_calendar.schedule.schedule import PlannedRun, Schedule

_LONG_WEEKEND = 4 * DAY


def was_moved_into_the_past(run: PlannedRun, due: PlannedRun, new: Schedule, last: LastRun, now: datetime) -> bool:
    """Whether to go on with ``due`` would leave the day or the period of ``run`` short of runs, though none was missed.

    :param last: The last run of the schedule before ``new``.
    """
    old, day = maker_of(last)[0], run.business_date
    if old is None:
        return False
    periods = side_by_side([old, new], day)
    of_new, of_old = comparable(periods[new], periods[old], day)
    groups = [(of_old.in_period(period), of_new.in_period(period)) for period in of_new.periods_of(day)]
    if day != due.business_date or new.times.count_on(day) <= MOST_TIMES_IN_A_DAY:
        groups.append(({day}, {day}))
    return any(
        sum(each.run_at >= due.run_at for each in _runs_on(new, under_new))
        < sum(each.run_at > now for each in _runs_on(old, under_old))
        for under_old, under_new in groups
    )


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
        self.old, ran = maker_of(last)
        run_at, day = last.run_at or last.end, last.record and last.record.business_date
        self.ran = ran or PlannedRun(run_at, day or new.clock.day_at(run_at), last.start, last.end)
        self.repeats: set[PlannedRun] = set()
        """Coming runs whose work is done."""
        self.owed: set[PlannedRun] = set()
        """Runs whose time the edit has moved to before the last run's, and whose work is not done."""
        self._earlier = [(maker, run) for maker, run in map(maker_of, recent_runs(last, new)) if maker and run]
        """The runs just before the last, each with its schedule. That is a third one if an edit has been corrected."""
        self._compare_days()
        self._leave_out_days_made_since()
        if self.old:
            self._compare_periods(self.old)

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

    def _compare_periods(self, old_schedule: Schedule) -> None:
        """Compare each week, month, quarter, half-year or year that is under way at the last run."""
        day = self.ran.business_date
        periods_of = side_by_side([old_schedule, self.new, *(maker for maker, _ in self._earlier)], day)
        beside_new = cache(lambda schedule: comparable(periods_of[schedule], periods_of[self.new], day))
        of_old, of_new = beside_new(old_schedule)
        for period in sorted(of_old.under_way(day) | of_new.under_way(day)):
            old, new = _runs_on(old_schedule, of_old.in_period(period)), _runs_on(self.new, of_new.in_period(period))
            days_of = {it: beside_new(it)[0].in_period(period) for it, _ in self._earlier}
            makers = [(it, run) for it, run in self._earlier if run.business_date in days_of[it]]
            earlier = [_Earlier(run, _runs_on(it, days_of[it])) for it, run in makers]
            surplus, shortfall = self._count(old, new, earlier)
            still_due = {each for each in of_old.days if each > day}
            still_due |= {run.business_date for run in old if run.run_at > self.ran.run_at}
            plans = [still_due, *(periods_of[it].days.keys() for it, _ in makers)]
            coming = (run for run in new if self._is_coming(run) and run.business_date not in of_new.shared_days)
            self._leave_out({run: [run.business_date in plan for plan in plans] for run in coming}, surplus)
            self._owe([run for run in new if run.business_date not in {it.business_date for it in old}], shortfall)

    def _count(self, old: Sequence[PlannedRun], new: Sequence[PlannedRun], earlier: list[_Earlier]) -> tuple[int, int]:
        """How many runs too many, and how many too few, a day or a period would get."""
        past = [run for run in old if run.run_at <= self.ran.run_at]
        to_come = sum(run in self.owed or self._is_coming(run) for run in new)
        most = max(len(old), len(new), *(len(each.planned) for each in earlier))
        known = {*(each.run for each in earlier), *(run for run in past if run == self.ran)}
        made = {run.run_at for run in [*past, *known]}
        # A run that was never made cannot be repeated. Without the recent runs, it may have had another time.
        if past and len(made) + to_come > most and (self.ran in past or self._earlier):
            taken = self.logical_dates_from(past[0].start)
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


def _runs_on(schedule: Schedule, days: Iterable[date]) -> list[PlannedRun]:
    """The runs of those ``days`` that the calendar's data decides, in order."""
    runs = []
    for day in days:
        with suppress(CalendarRangeError):
            runs += schedule.runs_on(day)
    return sorted(runs)
