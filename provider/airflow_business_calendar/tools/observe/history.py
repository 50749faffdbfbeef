"""How late each period of a feed was, and which were so unlike the rest that they say nothing about tomorrow."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cached_property
from itertools import dropwhile, groupby
from math import ceil
from typing import NamedTuple

from airflow_business_calendar.clock import DAY, HOUR, TICK, Window, days_from, get_zone, local_date
from airflow_business_calendar.feeds import Feed, Partition, spec_of
from airflow_business_calendar.feeds.checks import Evidence, PartitionHistory, first_objection
from airflow_business_calendar.feeds.options import ZERO
from airflow_business_calendar.feeds.periods import plural_of
from airflow_business_calendar.feeds.spec import step_of
from airflow_business_calendar.wording import listed

_LEAST_DAYS = 3
_LEAST_PERIODS = 5
_LEAST_MONTHS = 3

_NOISE = timedelta(minutes=15)  # a time of day whose lag differs from the rest by less has no typical lag of its own
_LEAST_EXCESS = timedelta(minutes=30)
_DEVIATIONS = 9  # median absolute deviations; for a normal spread, six standard deviations
_EXTREME = 3  # times the median peak of the late episodes
_LARGE_SHARE = 0.1
_LONG_WEEKEND = 4  # the days of data that a daily feed may well send at once


class PartitionSurvey(NamedTuple):
    """All that arrived for a partition."""

    partition: Partition
    found: Evidence


class Timing(NamedTuple):
    """When one partition came. Of its files, only the first and the last are timed."""

    seen_at: datetime
    """A gate whose deadline is this or later finds it in time."""
    counts_from: datetime
    """The earliest that a waiting gate may have counted it, with or without its last file."""
    finished_at: datetime
    """When its last file came, or its marker."""


class Arrival(NamedTuple):
    """One period, with all of its partitions."""

    start: datetime
    end: datetime
    day: date
    position: int
    """Which period of its day this is, by the wall clock: for hours, the hour."""
    files: int
    absent: tuple[Partition, ...]
    finished_at: datetime | None
    """When the last of the partitions that came was finished. None if none came."""
    lateness: timedelta
    """What periods are compared by: the lag or, for days and months, :func:`working_time_until` it was finished."""

    @property
    def lag(self) -> timedelta | None:
        return max(ZERO, self.finished_at - self.end) if self.finished_at else None


Episode = list[Arrival]
Excess = Mapping[datetime, timedelta]


class Lags(NamedTuple):
    periods: int
    median: timedelta
    p95: timedelta
    worst: timedelta

    @classmethod
    def of(cls, values: Iterable[timedelta | None]) -> Lags | None:
        lags = [lag for lag in values if lag is not None]
        return cls(len(lags), percentile(lags, 50), percentile(lags, 95), max(lags)) if lags else None


@dataclass(frozen=True)
class History:
    """The expected periods, from the first day that has any data."""

    feed: Feed
    periods: Sequence[Arrival]
    surveys: Mapping[datetime, Sequence[PartitionSurvey]]
    """By the start of their period."""
    typical_lag: Mapping[int, timedelta]
    """For each position in the day. An hourly source that sends a day at once has 24 different ones."""
    excess: Excess
    """For each period that came, by how much it was later than is typical."""
    unusual: frozenset[datetime]
    """The periods of an outage, and those whose files were rewritten."""
    lasting: Episode
    """The periods of a slowdown that goes on to the end of the history."""
    weekly: Sequence[Episode]
    """The slowdowns that come back on the same weekday."""

    @cached_property
    def arrived(self) -> list[Arrival]:
        return [period for period in self.periods if period.finished_at]

    @cached_property
    def usual(self) -> list[Arrival]:
        return [period for period in self.arrived if period.start not in self.unusual]

    @cached_property
    def days(self) -> dict[date, list[Arrival]]:
        days = defaultdict(list)
        for period in self.periods:
            days[period.day].append(period)
        return dict(days)

    def warnings(self) -> list[str]:
        """Where the advice rests on a guess about what late periods mean."""
        found, arrived, units = [], self.arrived, plural_of(self.feed.every)
        if self.lasting:
            found.append(f"The source has been slower since {self.lasting[0].day}. The advice assumes that this lasts.")
        if weekdays := list(dict.fromkeys(f"{episode[0].day:%A}s" for episode in self.weekly)):
            found.append(
                f"The source is slower on {listed(weekdays)}. The advice covers that, so it is later than it need be "
                "if those files are only rewritten."
            )
        doubts = []
        if len(self.unusual) > len(arrived) * _LARGE_SHARE:
            doubts.append(
                f"{len(self.unusual):,} of the {len(arrived):,} {units} are set aside, which is a large share."
            )
        if any(period.day == arrived[-1].day and period.start in self.unusual for period in arrived):
            doubts.append("Some of the latest data is set aside, so the trouble may not be over.")
        if doubts:
            more_patience = "a longer --arrival-delay" if step_of(self.feed) else "a later --due"
            found.append(
                f"{' '.join(doubts)} If that is no outage or rewrite, the advice will raise false alarms. Try "
                f"{more_patience}, or observe again in a few days."
            )
        return found

    def why_no_advice(self) -> str | None:
        arrived, step, units = self.arrived, step_of(self.feed), plural_of(self.feed.every)
        least = _LEAST_MONTHS if self.feed.every == "month" else max(_LEAST_PERIODS, DAY // (step or DAY))
        days = len({period.day for period in arrived})
        if days < _LEAST_DAYS or len(arrived) < least:
            needed, found = (f", on {_LEAST_DAYS} days,", f", on {days}") if step else (",", "")
            return (
                f"there is too little history. It takes {least} {units} with data{needed} and "
                f"there are {len(arrived)}{found}."
            )
        times = sorted(period.finished_at for period in arrived if period.finished_at)
        at_once = max(bisect_right(times, time + HOUR) - index for index, time in enumerate(times))
        whole_periods = _LONG_WEEKEND if self.feed.every == "day" else 1
        one_delivery = (DAY + HOUR) // step if step else whole_periods
        if at_once > max(len(times) / 2, one_delivery):
            return (
                f"{at_once} of the {len(times)} {units} were written within one hour, as a copy or a backfill does, "
                "so their times do not say when data arrives."
            )
        return None


def percentile(values: Iterable[timedelta], percent: int) -> timedelta:
    """By nearest rank, so that it is a value that was seen."""
    ordered = sorted(values)
    return ordered[ceil(len(ordered) * percent / 100) - 1]


def history_of(surveys: Iterable[PartitionSurvey], feed: Feed, window: Window) -> History:
    by_start = {start: list(group) for start, group in groupby(surveys, lambda survey: survey.partition.start)}
    periods = _since_the_source_began([_arrival(group, feed, window) for group in by_start.values()])
    arrived = [period for period in periods if period.finished_at]
    typical_lag = _typical_lags(arrived)
    excess = {period.start: period.lateness - typical_lag[period.position] for period in arrived}

    days = {period.day for period in arrived}
    episodes = _episodes(arrived, excess)
    lasting = _lasting(episodes, arrived, excess)
    weekly = [] if feed.every == "month" else _weekly(episodes, days, excess)
    outages = _outages([episode for episode in episodes if episode not in weekly], len(days), excess, feed)
    unusual = {period.start for episode in outages for period in episode} - {period.start for period in lasting}
    return History(feed, periods, by_start, typical_lag, excess, frozenset(unusual), lasting, weekly)


def timing_of(survey: PartitionSurvey, feed: Feed) -> Timing | None:
    """None if the partition does not count, however long a gate waits. Its volume is left to the trial."""
    spec, found, stats = spec_of(feed), survey.found, survey.found.stats
    may_be_empty = found.marked_at and not stats.count and spec.is_optional(survey.partition)
    if first_objection(spec.checks, found, PartitionHistory()) and not may_be_empty:
        return None
    first, newest = stats.first or found.marked_at, stats.newest or found.marked_at
    assert first is not None
    assert newest is not None
    settle, spread = spec.settle_for(is_marked=found.is_marked), newest - first
    # Files that follow each other within `settle` hold the gate until the last of them.
    holds = spread <= settle * (stats.count - 1)
    settled = max(first if spread > settle else newest, spec.quiet_from(survey.partition)) + settle
    if found.marked_at:
        finished_at = max(found.marked_at, newest) if holds else found.marked_at
        return Timing(finished_at, max(found.marked_at, settled), max(found.marked_at, newest))
    return Timing(newest if holds or feed.min_bytes else first, settled, newest)


def working_time_until(instant: datetime, end: datetime, feed: Feed) -> timedelta:
    """An instant as ``Due`` would name it for the period that ends at ``end``: working days, plus the time of day.

    So a weekend does not make Friday's file look late. What comes on a closed day is there when the next one opens.
    """
    zone, calendar = get_zone(feed.timezone), feed.expected_on
    last_day, local = local_date(end - TICK, zone), instant.astimezone(zone)
    if local.date() < last_day:
        return ZERO
    later_days = days_from(last_day + DAY, local.date())
    working_days = [day for day in later_days if calendar is None or calendar.is_working_day(day)]
    if later_days and local.date() not in working_days:
        return (len(working_days) + 1) * DAY
    return len(working_days) * DAY + time_of_day(local)


def time_of_day(wall: datetime) -> timedelta:
    return timedelta(hours=wall.hour, minutes=wall.minute, seconds=wall.second)


def _arrival(surveys: Sequence[PartitionSurvey], feed: Feed, window: Window) -> Arrival:
    start, end, step = surveys[0].partition.start, surveys[0].partition.end, step_of(feed)
    timings = [timing_of(survey, feed) for survey in surveys]
    finished_at = max((timing.finished_at for timing in timings if timing), default=None)
    if finished_at is None:
        lateness = ZERO
    else:
        lateness = max(ZERO, finished_at - end) if step else working_time_until(finished_at, end, feed)
    # In a zone such as India's, the window's first hour starts on the day before.
    local = (max(start, window.start) if step else start).astimezone(get_zone(feed.timezone))
    return Arrival(
        start,
        end,
        local.date(),
        position=time_of_day(local) // step if step else 0,
        files=sum(survey.found.stats.count for survey in surveys),
        absent=tuple(survey.partition for survey, timing in zip(surveys, timings, strict=True) if timing is None),
        finished_at=finished_at,
        lateness=lateness,
    )


def _since_the_source_began(periods: list[Arrival]) -> list[Arrival]:
    """Whole days without data at the start are no gap: the source is new, or old files have been deleted."""
    begun = list(dropwhile(lambda period: not period.finished_at, periods))
    return periods if begun and begun[0].day == periods[0].day else begun


def _typical_lags(arrived: Sequence[Arrival]) -> dict[int, timedelta]:
    by_position = defaultdict(list)
    for period in arrived:
        by_position[period.position].append(period.lateness)
    overall = percentile((period.lateness for period in arrived), 50) if arrived else ZERO
    own = {position: percentile(lags, 50) for position, lags in by_position.items()}
    return {position: lag if abs(lag - overall) > _NOISE else overall for position, lag in own.items()}


def _outlier_threshold(deviations: Iterable[timedelta]) -> timedelta:
    return max(_LEAST_EXCESS, _DEVIATIONS * percentile(map(abs, deviations), 50))


def _episodes(arrived: Iterable[Arrival], excess: Excess) -> list[Episode]:
    """The runs of periods that were far later than is typical. A period without data does not end one."""
    threshold = _outlier_threshold(excess.values()) if excess else ZERO
    return [list(run) for late, run in groupby(arrived, lambda period: excess[period.start] > threshold) if late]


def _peak(episode: Episode, excess: Excess) -> timedelta:
    return max(excess[period.start] for period in episode)


def _lasting(episodes: Sequence[Episode], arrived: Sequence[Arrival], excess: Excess) -> Episode:
    """The latest periods, if they have kept coming late for a day or more. Those of an outage come all at once."""
    if not episodes or episodes[-1][-1] != arrived[-1]:
        return []
    typical = percentile((excess[period.start] for period in episodes[-1]), 50)
    limit = typical + _outlier_threshold(excess[period.start] - typical for period in episodes[-1])
    slow = [period for period in episodes[-1] if excess[period.start] <= limit]
    times = [period.finished_at for period in slow if period.finished_at]
    return slow if max(times) - min(times) >= DAY else []


def _weekly(episodes: Sequence[Episode], days: Collection[date], excess: Excess) -> list[Episode]:
    """The episodes that begin on one weekday in most weeks, and are of a like size."""
    found = []
    for weekday in range(7):
        if own := [episode for episode in episodes if episode[0].day.weekday() == weekday]:
            limit = _EXTREME * percentile((_peak(episode, excess) for episode in own), 50)
            alike = [episode for episode in own if _peak(episode, excess) <= limit]
            weeks = sum(day.weekday() == weekday for day in days)
            if len({episode[0].day for episode in alike}) > max(1, weeks / 2):
                found.append(alike)
    # What happens on most weekdays is not weekly.
    return [episode for alike in found for episode in alike] if len(found) <= 7 / 2 else []


def _outages(episodes: Sequence[Episode], days: int, excess: Excess, feed: Feed) -> Sequence[Episode]:
    # An episode takes up part of a day's hours, but the whole of a daily or a monthly sample.
    rare = max(2, days // 3) if step_of(feed) else max(1, days // 10)
    if len(episodes) <= rare:
        return episodes
    # Lateness this frequent is the source's nature, and the advice has to cover it. Only its extremes are set aside.
    always_extreme = 7 * DAY if feed.every == "month" else DAY / 2
    extreme = min(_EXTREME * percentile((_peak(episode, excess) for episode in episodes), 50), always_extreme)
    return [episode for episode in episodes if _peak(episode, excess) > extreme]
