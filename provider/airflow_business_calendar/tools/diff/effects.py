"""Which runs a deployment repeats, loses, moves, adds and removes, and which data it leaves to no run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import zip_longest
from operator import attrgetter
from typing import NamedTuple

from airflow_business_calendar.clock import local_date
from airflow_business_calendar.schedule.intervals import Interval
from airflow_business_calendar.tools.diff.deployment import Deployment
from airflow_business_calendar.tools.plans import ListedRun


class RunPair(NamedTuple):
    """The same run under the old schedule and under the new one."""

    old: ListedRun
    new: ListedRun


@dataclass
class Effects:
    repeated: list[RunPair] = field(default_factory=list)
    lost: list[RunPair] = field(default_factory=list)
    uncovered: list[Interval] = field(default_factory=list)
    moved: list[RunPair] = field(default_factory=list)
    added: list[ListedRun] = field(default_factory=list)
    removed: list[ListedRun] = field(default_factory=list)
    already_run: list[RunPair] = field(default_factory=list)
    """Coming runs of the new schedule that the scheduler rightly leaves out, since the old one has made them."""

    @property
    def is_harmless(self) -> bool:
        return not (self.repeated or self.lost or self.uncovered)


class _Group(NamedTuple):
    """What each schedule plans for one thing, such as a month or a business date."""

    old: list[ListedRun]
    new: list[ListedRun]


_Key = Callable[[ListedRun], Hashable | None]


def _rule_and_period(listed: ListedRun) -> Hashable | None:
    return (listed.rule, listed.period) if listed.rule and listed.period else None


_run_time = attrgetter("run.run_at")
_run_time_and_date = attrgetter("run.run_at", "run.business_date")
_business_date = attrgetter("run.business_date")
_period = attrgetter("period")
_new_run_time = attrgetter("new.run.run_at")


def effects_of(deployment: Deployment) -> Effects:
    made = set(deployment.coming)
    old, new = deployment.old.runs, sorted([*made, *deployment.passed_over], key=_run_time)

    # Runs are matched by the strongest likeness first.
    keys: list[_Key] = [_rule_and_period, _run_time_and_date if deployment.has_business_dates else _run_time, _period]
    if deployment.rhythm:
        keys.append(deployment.rhythm.period_of)
    groups, unmatched = [], _Group(old, new)
    for key in keys:
        matched, unmatched = _match(unmatched, key)
        groups += matched
    on_one_date, unmatched = _match(unmatched, _business_date)

    repeats = [pair for group in groups for pair in _repeats(group, made, deployment.now)]
    for group in _match(_Group(old, new), _business_date)[0]:
        repeats += [
            pair
            for pair in _repeats(group, made, deployment.now)
            if not _continues_the_interval(pair, group, deployment)
        ]
    effects = Effects(repeated=sorted({pair.new: pair for pair in reversed(repeats)}.values(), key=_new_run_time))

    repeated = {pair.new for pair in effects.repeated}
    for group in [*groups, *on_one_date]:
        _compare(group, made, repeated, deployment, effects)
    effects.removed += [each for each in unmatched.old if each.run.run_at > deployment.now]
    effects.added += [each for each in unmatched.new if each in made and each not in repeated]

    effects.removed = sorted((each for each in effects.removed if _is_compared(each, deployment)), key=_run_time)
    effects.added = sorted((each for each in effects.added if _is_compared(each, deployment)), key=_run_time)
    effects.moved.sort(key=_new_run_time)
    effects.lost.sort(key=_new_run_time)
    effects.uncovered = _uncovered(deployment)
    return effects


def _match(runs: _Group, key: _Key) -> tuple[list[_Group], _Group]:
    """The groups of runs that share a key with a run of the other schedule, and the runs that are left."""
    groups: dict[Hashable, _Group] = defaultdict(lambda: _Group([], []))
    for side, listed_runs in enumerate(runs):
        for listed in listed_runs:
            groups[key(listed)][side].append(listed)
    matched = {value: group for value, group in groups.items() if value is not None and group.old and group.new}
    left = _Group(*([listed for listed in side if key(listed) not in matched] for side in runs))
    return list(matched.values()), left


def _repeats(group: _Group, made: set[ListedRun], now: datetime) -> list[RunPair]:
    """The runs by which the group would get more than either schedule plans for it."""
    done = [each for each in group.old if each.run.run_at <= now]
    coming = [each for each in group.new if each in made]
    surplus = len(done) + len(coming) - max(len(group.old), len(group.new))
    return list(map(RunPair, done[-surplus:], coming[:surplus])) if surplus > 0 else []


def _continues_the_interval(pair: RunPair, group: _Group, deployment: Deployment) -> bool:
    """Whether the new run's interval starts after the old one's window, so that their shared date is no repeat.

    That needs a date with several runs anyway, or cron runs, whose date only follows from their logical date.
    """
    old, new = pair
    zone = deployment.new.plan.zone
    has_fresh_interval = old.window.end <= new.run.start < new.run.end
    starts_on_a_later_day = local_date(new.run.run_at, zone) > local_date(old.run.run_at, zone)
    shares_only_the_name = starts_on_a_later_day and not deployment.has_business_dates
    has_several_a_day = len(group.old) > 1 and len(group.new) > 1
    return has_fresh_interval and (has_several_a_day or shares_only_the_name)


def _is_covered_by_other_runs(pair: RunPair, deployment: Deployment) -> bool:
    """Whether a run that is passed over had only an interval to cover, and other runs cover it."""
    old, new = pair
    if deployment.has_business_dates or new.run.start == new.run.end:
        return False
    return not without(_windows([old]), _windows([*deployment.done, *deployment.coming]))


def _compare(
    group: _Group, made: set[ListedRun], repeated: set[ListedRun], deployment: Deployment, effects: Effects
) -> None:
    """Add the group's lost, moved, added and removed runs to ``effects``."""
    done = [each for each in group.old if each.run.run_at <= deployment.now]
    would_come = group.old[len(done) :]
    coming = [each for each in group.new if each in made]
    passed_over = [each for each in group.new if each not in made]

    shortfall = min(len(group.old), len(group.new)) - len(done) - len(coming)
    if shortfall > 0:
        for pair in map(RunPair, would_come[:shortfall], passed_over[-shortfall:]):
            if _is_covered_by_other_runs(pair, deployment):
                effects.removed.append(pair.old)
            else:
                effects.lost.append(pair)
        would_come = would_come[shortfall:]
    elif done:
        effects.already_run += [RunPair(done[-1], each) for each in passed_over if each.run.run_at > deployment.now]

    # A run that keeps its time is the same run. The others are paired in order.
    coming_at = {each.run.run_at: each for each in coming if each not in repeated}
    pairs = [RunPair(each, coming_at[each.run.run_at]) for each in would_come if each.run.run_at in coming_at]
    kept = {pair.old.run.run_at for pair in pairs}
    others = ([each for each in runs if each.run.run_at not in kept] for runs in (would_come, coming_at.values()))
    for old, new in zip_longest(*others):
        if old and new:
            pairs.append(RunPair(old, new))
        elif old:
            effects.removed.append(old)
        else:
            effects.added.append(new)
    effects.moved += [
        RunPair(old, new) for old, new in pairs if old.run != new.run and min(old.day, new.day) <= deployment.last_day
    ]


def _is_compared(listed: ListedRun, deployment: Deployment) -> bool:
    """Whether a run that one schedule lacks is within the days asked for, and not merely beyond what is known."""
    days = [listed.day]
    if listed.period:
        days.append(listed.period.end)
    if deployment.old.plan.has_calendar != deployment.new.plan.has_calendar:  # The two list it under different days.
        days.append(local_date(listed.run.run_at, deployment.new.plan.zone))
    is_unknown = any(unknown.first <= day <= unknown.last for unknown in deployment.unknown for day in days)
    return listed.day <= deployment.last_day and not is_unknown


def _uncovered(deployment: Deployment) -> list[Interval]:
    """The time that either schedule would have covered if left alone, and that no run covers."""
    old, new, done = deployment.old, deployment.new, deployment.done
    has_intervals = any(each.run.start < each.run.end for each in [*done[-1:], *new.runs[-1:]])
    if not (done and new.runs and (has_intervals or new.plan.dag.has_gate)):
        return []
    by_old = _windows(each for each in old.runs[len(done) :] if each.day <= deployment.last_day)
    # A later start_date takes runs out of the new plan, but their data is no less missing for that.
    before_new = (datetime.min.replace(tzinfo=UTC), new.runs[0].window.start)
    by_new = _merged([before_new, *_windows(new.runs)])
    by_both = without(by_old, without(by_old, by_new))
    return without(by_both, _windows([*done, *deployment.coming]))


def _windows(runs: Iterable[ListedRun]) -> list[Interval]:
    return _merged((each.window.start, each.window.end) for each in runs)


def _merged(intervals: Iterable[Interval]) -> list[Interval]:
    merged: list[Interval] = []
    for start, end in sorted(intervals):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def without(intervals: Sequence[Interval], taken: Sequence[Interval]) -> list[Interval]:
    """What is left of ``intervals`` outside ``taken``. Each list is in order, and none of its intervals overlap."""
    left, index = [], 0
    for start, end in intervals:
        while index < len(taken) and taken[index][0] < end:
            taken_start, taken_end = taken[index]
            if taken_start > start:
                left.append((start, taken_start))
            start = max(start, taken_end)
            if taken_end > end:
                break  # It reaches into the next interval too.
            index += 1
        if start < end:
            left.append((start, end))
    return left
