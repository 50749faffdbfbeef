"""How late each hour was, and which hours were so unlike the rest that they say nothing about tomorrow."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from itertools import dropwhile, groupby
from math import ceil
from typing import NamedTuple

from airflow_business_calendar.clock import DAY, HOUR, Window, get_zone
from airflow_business_calendar.partitions import HourSurvey, PartitionSpec
from airflow_business_calendar.partitions.spec import ZERO
from airflow_business_calendar.rules.wording import listed

LEAST_DAYS = 3
LEAST_HOURS = 24

_NOISE = timedelta(minutes=15)  # an hour of the day that differs from the rest by less is just noise
_LEAST_EXCESS = timedelta(minutes=30)
_DEVIATIONS = 9  # median absolute deviations; for a normal spread, six standard deviations
_EXTREME = 3  # times the median peak of the late episodes
_LARGE_SHARE = 0.1


class Hour(NamedTuple):
    start: datetime
    day: date
    on_wall: int
    files: int
    optional: bool
    seen_at: datetime | None
    """The earliest deadline that it meets. None if it has not come."""
    counts_from: datetime | None
    """The earliest that a waiting gate may have counted it, with or without its last file."""
    finished_at: datetime | None
    """When its last file came, or its marker."""

    @property
    def end(self) -> datetime:
        return self.start + HOUR

    @property
    def lag(self) -> timedelta | None:
        return max(ZERO, self.finished_at - self.end) if self.finished_at else None


Episode = list[Hour]
Excess = Mapping[datetime, timedelta]


class Lags(NamedTuple):
    hours: int
    median: timedelta
    p95: timedelta
    worst: timedelta

    @classmethod
    def of(cls, hours: Iterable[Hour]) -> Lags | None:
        lags = [hour.lag for hour in hours if hour.lag is not None]
        return cls(len(lags), percentile(lags, 50), percentile(lags, 95), max(lags)) if lags else None


@dataclass(frozen=True)
class History:
    """The expected hours, from the first day that has any data."""

    hours: Sequence[Hour]
    typical_lag: Mapping[int, timedelta]
    """For each hour of the day. A source that sends a day at once has 24 different ones."""
    excess: Excess
    """For each hour that came, by how much it was later than is typical."""
    unusual: frozenset[datetime]
    """The hours of an outage, and those whose files were rewritten."""
    lasting: Episode
    """The hours of a slowdown that goes on to the end of the history."""
    weekly: Sequence[Episode]
    """The slowdowns that come back on the same weekday."""

    @property
    def arrived(self) -> list[Hour]:
        return [hour for hour in self.hours if hour.finished_at]

    @property
    def usual(self) -> list[Hour]:
        return [hour for hour in self.arrived if hour.start not in self.unusual]

    @property
    def days(self) -> dict[date, list[Hour]]:
        days = defaultdict(list)
        for hour in self.hours:
            days[hour.day].append(hour)
        return dict(days)

    def gaps(self, due_after: timedelta, now: datetime) -> list[datetime]:
        """The hours that should have come by ``now``, and have not."""
        return [h.start for h in self.hours if not (h.finished_at or h.optional) and h.end + due_after <= now]

    def warnings(self) -> list[str]:
        """Where the advice rests on a guess about what late hours mean."""
        found, arrived = [], self.arrived
        if self.lasting:
            found.append(f"The source has been slower since {self.lasting[0].day}. The advice assumes that this lasts.")
        if weekdays := list(dict.fromkeys(f"{episode[0].day:%A}s" for episode in self.weekly)):
            found.append(
                f"The source is slower on {listed(weekdays)}. The advice covers that, so it is later than it need be "
                "if those files are only rewritten."
            )
        doubts = []
        if len(self.unusual) > len(arrived) * _LARGE_SHARE:
            doubts.append(f"{len(self.unusual):,} of the {len(arrived):,} hours are set aside, which is a large share.")
        if any(hour.day == arrived[-1].day and hour.start in self.unusual for hour in arrived):
            doubts.append("Hours of the latest day are set aside, so the trouble may not be over.")
        if doubts:
            found.append(
                f"{' '.join(doubts)} If that is no outage or rewrite, the advice will raise false alarms. Try a "
                "longer --arrival-delay, or observe again in a few days."
            )
        return found

    def why_no_advice(self) -> str | None:
        arrived = self.arrived
        days = len({hour.day for hour in arrived})
        if days < LEAST_DAYS or len(arrived) < LEAST_HOURS:
            return (
                f"there is too little history. It takes {LEAST_HOURS} hours with data, on {LEAST_DAYS} days, and "
                f"there are {len(arrived)}, on {days}."
            )
        times = sorted(hour.finished_at for hour in arrived if hour.finished_at)
        at_once = max(bisect_right(times, time + HOUR) - index for index, time in enumerate(times))
        if at_once > max(len(times) / 2, 25):
            return (
                f"{at_once} of the {len(times)} hours were written within one hour, as a copy or a backfill does, "
                "so their times do not say when data arrives."
            )
        return None


def percentile(values: Iterable[timedelta], percent: int) -> timedelta:
    """By nearest rank, so that it is a value that was seen."""
    ordered = sorted(values)
    return ordered[ceil(len(ordered) * percent / 100) - 1]


def history_of(surveys: Iterable[HourSurvey], spec: PartitionSpec, window: Window) -> History:
    hours = _since_the_source_began([_hour(survey, spec, window) for survey in surveys])
    lags = {hour: hour.lag for hour in hours if hour.lag is not None}
    typical_lag = _typical_lags(lags)
    excess = {hour.start: lag - typical_lag[hour.on_wall] for hour, lag in lags.items()}
    arrived, days = list(lags), {hour.day for hour in lags}
    episodes = _episodes(arrived, excess)
    lasting, weekly = _lasting(episodes, arrived, excess), _weekly(episodes, days, excess)
    outages = _outages([episode for episode in episodes if episode not in weekly], len(days), excess)
    unusual = {hour for episode in outages for hour in episode}.difference(lasting)
    return History(hours, typical_lag, excess, frozenset(hour.start for hour in unusual), lasting, weekly)


def _hour(survey: HourSurvey, spec: PartitionSpec, window: Window) -> Hour:
    local = max(survey.hour, window.start).astimezone(get_zone(spec.timezone))
    times = _times(survey, spec) or (None, None, None)
    return Hour(survey.hour, local.date(), local.hour, survey.files.count, spec.is_optional(survey.hour), *times)


def _times(survey: HourSurvey, spec: PartitionSpec) -> tuple[datetime, datetime, datetime] | None:
    """``seen_at``, ``counts_from`` and ``finished_at``. Of an hour's files, only the first and the last are timed."""
    files, marked_at = survey.files, survey.marked_at
    if files.size < spec.min_bytes or (spec.marker and not marked_at):
        return None
    if not (files.first and files.newest):
        return (marked_at, marked_at, marked_at) if marked_at else None
    spread = files.newest - files.first
    # Files that follow each other within `settle` hold the gate until the last of them.
    holds = bool(spec.settle) and spread <= spec.settle * (files.count - 1)
    settled = (files.first if spread > spec.settle else files.newest) + spec.settle
    if marked_at:
        finished_at = max(marked_at, files.newest) if holds else marked_at
        return finished_at, max(marked_at, settled) if spec.settle else marked_at, finished_at
    return files.newest if holds or spec.min_bytes else files.first, settled, files.newest


def _since_the_source_began(hours: list[Hour]) -> list[Hour]:
    """Whole days without data at the start are no gap: the source is new, or old files have been deleted."""
    begun = list(dropwhile(lambda hour: not hour.finished_at, hours))
    return hours if begun and begun[0].day == hours[0].day else begun


def _typical_lags(lags: Mapping[Hour, timedelta]) -> dict[int, timedelta]:
    by_hour = defaultdict(list)
    for hour, lag in lags.items():
        by_hour[hour.on_wall].append(lag)
    overall = percentile(lags.values(), 50) if lags else ZERO
    own = {on_wall: percentile(each, 50) for on_wall, each in by_hour.items()}
    return {on_wall: lag if abs(lag - overall) > _NOISE else overall for on_wall, lag in own.items()}


def _outlier_threshold(deviations: Iterable[timedelta]) -> timedelta:
    return max(_LEAST_EXCESS, _DEVIATIONS * percentile(map(abs, deviations), 50))


def _episodes(arrived: Iterable[Hour], excess: Excess) -> list[Episode]:
    """The runs of hours that were far later than is typical. An hour without data does not end one."""
    threshold = _outlier_threshold(excess.values()) if excess else ZERO
    return [list(run) for late, run in groupby(arrived, lambda hour: excess[hour.start] > threshold) if late]


def _peak(episode: Episode, excess: Excess) -> timedelta:
    return max(excess[hour.start] for hour in episode)


def _lasting(episodes: Sequence[Episode], arrived: Sequence[Hour], excess: Excess) -> Episode:
    """The latest hours, if they have kept coming late for a day or more. Those of an outage come all at once."""
    if not episodes or episodes[-1][-1] != arrived[-1]:
        return []
    typical = percentile((excess[hour.start] for hour in episodes[-1]), 50)
    limit = typical + _outlier_threshold(excess[hour.start] - typical for hour in episodes[-1])
    slow = [hour for hour in episodes[-1] if excess[hour.start] <= limit]
    times = [hour.finished_at for hour in slow if hour.finished_at]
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


def _outages(episodes: Sequence[Episode], days: int, excess: Excess) -> Sequence[Episode]:
    if len(episodes) <= max(2, days // 3):
        return episodes
    # Lateness this frequent is the source's nature, and the buffer has to cover it. Only its extremes are set aside.
    extreme = min(_EXTREME * percentile((_peak(episode, excess) for episode in episodes), 50), DAY / 2)
    return [episode for episode in episodes if _peak(episode, excess) > extreme]
