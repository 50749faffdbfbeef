"""What deploying an edit would do.

``deployment`` steps the schedules as the scheduler does, ``effects`` works out which runs differ and what harm that
does, and ``fixes`` looks for a way round the harm. ``branches`` does both for the work behind a branch.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import NamedTuple

from airflow_business_calendar.calendars import CalendarRangeError
from airflow_business_calendar.clock import DAY, local_date
from airflow_business_calendar.tools.diff.branches import harmed_branches
from airflow_business_calendar.tools.diff.deployment import MOST_RUNS_COMPARED, Deployment
from airflow_business_calendar.tools.diff.effects import Effects, RunPair, effects_of
from airflow_business_calendar.tools.diff.fixes import fixes_for
from airflow_business_calendar.tools.plans import CalendarPlan, ListedRun, Plan
from airflow_business_calendar.tools.plans.listing import list_runs
from airflow_business_calendar.tools.plans.saved import PlanSet, SavedPlan
from airflow_business_calendar.wording import counted, dated, listed, moment

HARMFUL_KINDS = ("repeated", "lost", "uncovered")
_MOST_NAMED = 5
_MOST_HOLIDAYS = 40


class Change(NamedTuple):
    dag_id: str
    kind: str
    message: str
    fix: str | None = None
    """None for a change that does no harm."""
    runs: Sequence[tuple[ListedRun | None, ListedRun | None]] = ()
    """Each run that it is about, under the old schedule and under the new one."""

    @property
    def is_harmful(self) -> bool:
        return self.kind in HARMFUL_KINDS


@dataclass
class Diff:
    changes: list[Change] = field(default_factory=list)
    notes: list[tuple[str, str]] = field(default_factory=list)
    """A DAG's id, and something that bears on its changes."""
    failures: list[tuple[str, str]] = field(default_factory=list)
    """A DAG's id, and why it could not be compared."""


def compare(old: PlanSet, new: PlanSet, now: datetime, last_day: date, on_dag: Callable[[int], None]) -> Diff:
    """What deploying ``new`` over ``old`` at ``now`` would do to the runs up to ``last_day``."""
    diff = Diff()
    for dag_id in sorted({*old.plans, *new.plans}):
        before, after = old.plans.get(dag_id), new.plans.get(dag_id)
        try:
            if before and after:
                _compare_edit(dag_id, before, after, now, last_day, diff)
            elif after:
                diff.changes.append(_new_dag(dag_id, after, now, last_day))
                if old.errors:
                    diff.notes.append((dag_id, "It may not be new, but be in a file of OLD that could not be read."))
            elif before and not new.errors:  # Otherwise it may just be in the file that fails.
                runs = _coming_runs(before, now, last_day)
                message = f"The DAG is gone, and with it {counted(len(runs), 'run')} up to {last_day}."
                diff.changes.append(Change(dag_id, "removed", message, runs=[(each, None) for each in runs]))
        except ValueError as error:
            diff.failures.append((dag_id, str(error)))
        on_dag(1)
    return diff


def _compare_edit(dag_id: str, old: Plan, new: Plan, now: datetime, last_day: date, diff: Diff) -> None:
    if old.dag == new.dag and old.definition == new.definition:
        return
    deployment = Deployment.of(old, new, now, last_day)
    notes = list(_limits_of_comparison(deployment))
    effects = effects_of(deployment)
    changes = [Change(dag_id, *harm) for harm in harmed_branches(deployment)]
    changes += _changes(dag_id, deployment, effects)
    diff.changes += changes
    notes += _already_run(deployment, effects)
    if changes:
        notes += filter(None, dict.fromkeys([old.caveat, new.caveat]))
    if changes and isinstance(deployment.new.plan, SavedPlan) and new.has_calendar:
        notes.append("NEW was saved with other holiday data, so its next run is taken from its list of runs.")
    diff.notes += [(dag_id, note) for note in notes]


def _changes(dag_id: str, deployment: Deployment, effects: Effects) -> Iterator[Change]:
    words, fixes = _Messages(deployment), fixes_for(deployment, effects)
    removed, added = [(each, None) for each in effects.removed], [(None, each) for each in effects.added]
    zone = f"Times are in {deployment.new.plan.timezone}."
    if effects.repeated:
        yield Change(dag_id, "repeated", f"{words.repeated(effects)} {zone}", fixes["repeated"], effects.repeated)
    if effects.lost:
        yield Change(dag_id, "lost", f"{words.lost(effects)} {zone}", fixes["lost"], effects.lost)
    if effects.uncovered:
        yield Change(dag_id, "uncovered", f"{words.uncovered(effects)} {zone}", fixes["uncovered"])
    if effects.moved:
        yield Change(dag_id, "moved", f"{words.moved(effects)} {zone}", runs=effects.moved)
    if removed:
        yield Change(dag_id, "removed", f"{words.fewer_or_more(effects.removed, 'fewer')} {zone}", runs=removed)
    if added:
        yield Change(dag_id, "added", f"{words.fewer_or_more(effects.added, 'more')} {zone}", runs=added)


class _Messages:
    """The message for each kind of change."""

    def __init__(self, deployment: Deployment) -> None:
        self._now, self._zone = deployment.now, deployment.new.plan.zone
        self._rhythm = deployment.rhythm

    def repeated(self, effects: Effects) -> str:
        old, new = first = effects.repeated[0]
        message = (
            f"{self._subject(first)} has had its run, on {self._time(old)}, and would run again {self._when(new)}."
        )
        return message + self._and_others(effects.repeated, "be repeated")

    def lost(self, effects: Effects) -> str:
        old, new = effects.lost[0]
        if old.run.run_at == new.run.run_at:
            message = f"Both schedules plan a run on {self._time(old)}, but Airflow would pass over it."
        else:
            message = (
                f"{self._subject(effects.lost[0])} would lose a run. The old schedule has it on {self._time(old)}, "
                f"and the new one on {self._time(new)}, which Airflow would pass over."
            )
        return message + self._and_others(effects.lost, "be lost")

    def uncovered(self, effects: Effects) -> str:
        gaps = [f"{moment(start, self._zone)} to {moment(end, self._zone)}" for start, end in effects.uncovered]
        return f"The data of {listed(gaps, _MOST_NAMED)} would be in no run's window."

    def moved(self, effects: Effects) -> str:
        moves = [self._move(pair) for pair in effects.moved]
        return f"{counted(len(moves), 'run')} would change: {listed(moves, _MOST_NAMED)}."

    def fewer_or_more(self, runs: Sequence[ListedRun], which: str) -> str:
        times = [self._time(each) + self._at_once(each) for each in runs]
        return f"{counted(len(runs), 'run')} {which}: {listed(times, _MOST_NAMED)}."

    def _move(self, pair: RunPair) -> str:
        old, new = pair
        if old.run.run_at != new.run.run_at:
            return f"{self._time(old)} moves to {self._time(new)}{self._at_once(new)}"
        if old.run.business_date != new.run.business_date:
            return f"{self._time(old)} gets the business date {new.run.business_date}"
        if new.run.start == new.run.end:
            return f"{self._time(old)} loses its data interval"
        return f"{self._time(old)} covers {moment(new.run.start, self._zone)} to {moment(new.run.end, self._zone)}"

    def _subject(self, pair: RunPair) -> str:
        old, new = pair
        period = new.period if new.period == old.period else None
        if period is None and self._rhythm and old.run.business_date != new.run.business_date:
            period = self._rhythm.period_of(new)
        if period:
            return f"The period from {period.start} to {period.end}"
        return f"The business date {dated(new.run.business_date)}"

    @staticmethod
    def _and_others(pairs: Sequence[RunPair], fate: str) -> str:
        return f" In all, {len(pairs):,} runs would {fate}." if len(pairs) > 1 else ""

    def _time(self, listed_run: ListedRun) -> str:
        return moment(listed_run.run.run_at, self._zone)

    def _when(self, listed_run: ListedRun) -> str:
        is_overdue = listed_run.run.run_at <= self._now
        return f"at once, for {self._time(listed_run)}" if is_overdue else f"on {self._time(listed_run)}"

    def _at_once(self, listed_run: ListedRun) -> str:
        return " (which starts at once)" if listed_run.run.run_at <= self._now else ""


def _limits_of_comparison(deployment: Deployment) -> Iterator[str]:
    """What could not be compared. If that is everything, it raises, since "no change" would mislead."""
    today = local_date(deployment.now, deployment.new.plan.zone)
    for side, listing in (("OLD", deployment.old), ("NEW", deployment.new)):
        for days in listing.unknown:
            first, last = max(days.first, today), min(days.last, deployment.last_day)
            if first <= last and side == "OLD" and days in deployment.entered:
                yield f"OLD has no data for the runs from {first} to {last}.{_holidays(deployment, first.year, last)}"
            elif (first, last) == (today, deployment.last_day):
                raise ValueError(f"in {side}, {days.cause}")
            elif first <= last:
                yield f"The runs from {first} to {last} are not compared. In {side}, {days.cause}"
            if first == today <= last:
                yield "So a run that is repeated or lost on deployment may go unseen."


def _holidays(deployment: Deployment, year: int, last: date) -> str:
    """Those of the new calendar from the start of ``year``, to hold against the circular."""
    if not isinstance(plan := deployment.new.plan, CalendarPlan):
        return ""
    calendar = plan.schedule.days.calendar
    closed = calendar.inverted().working_days(date(year, 1, 1), min(date(last.year, 12, 31), calendar.last_day or last))
    holidays = [dated(day) for day in closed if not calendar.is_weekend(day)]
    return f" In NEW, {calendar.label} is closed on {listed(holidays, _MOST_HOLIDAYS)}." if holidays else ""


def _already_run(deployment: Deployment, effects: Effects) -> Iterator[str]:
    zone = deployment.new.plan.zone
    for old, new in effects.already_run[:_MOST_NAMED]:
        yield (
            f"The new schedule plans {moment(new.run.run_at, zone)}, but that run is not made, "
            f"since the one of {moment(old.run.run_at, zone)} stands for it."
        )


def _new_dag(dag_id: str, plan: Plan, now: datetime, last_day: date) -> Change:
    runs = _coming_runs(plan, now, last_day)
    message = f"A new DAG, with {counted(len(runs), 'run')} up to {last_day}."
    try:
        first = plan.next_run(None, now)
    except CalendarRangeError:
        first = None
    if first and first.run_at <= now:
        which = "every run from that of" if plan.dag.catchup else "the run of"
        message += (
            f" Unpausing it starts {which} {moment(first.run_at, plan.zone)} ({plan.timezone}) at once. If it takes "
            "over from another DAG, which has made that run, give it a later start_date."
        )
    return Change(dag_id, "added", message, runs=[(None, each) for each in runs])


def _coming_runs(plan: Plan, now: datetime, last_day: date) -> list[ListedRun]:
    first_day = local_date(now, plan.zone) - 2 * DAY  # A run can start two days after its business date.
    return [each for each in list_runs(plan, first_day, last_day, MOST_RUNS_COMPARED).runs if each.run.run_at > now]
