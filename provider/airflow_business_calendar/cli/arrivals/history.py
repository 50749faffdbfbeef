"""How late each hour was, and which hours were so unlike the rest that they say nothing about tomorrow."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from itertools import dropwhile
from math import ceil
from typing import NamedTuple

from airflow_business_calendar.clock import DAY, HOUR, Window, get_zone
from airflow_business_calendar.partitions import HourSurvey, PartitionSpec, hour_ranges
from airflow_business_calendar.partitions.spec import ZERO

LEAST_DAYS = 3
LEAST_HOURS = 24

_OWN_HABIT = timedelta(minutes=15)  # an hour of the day that differs from the rest by less is just noise
_LEAST_EXCESS = timedelta(minutes=30)
_DEVIATIONS = 9  # median absolute deviations; for a normal spread, six standard deviations


class Hour(NamedTuple):
    start: datetime
    day: date
    on_wall: int
    files: int
    optional: bool
    seen_at: datetime | None
    """When the gate could first have counted it. None if it has not come."""
    finished_at: datetime | None
    """When its last file came, or its marker."""

    @property
    def end(self) -> datetime:
        return self.start + HOUR

    @property
    def lag(self) -> timedelta | None:
        return max(ZERO, self.finished_at - self.end) if self.finished_at else None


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
    habit: Mapping[int, timedelta]
    """The typical lag of each hour of the day. A source that sends a day at once has 24 different ones."""
    excess: Mapping[datetime, timedelta]
    """For each hour that came, by how much it was later than its habit."""
    unusual: frozenset[datetime]
    """The hours of an outage, and those whose files were rewritten."""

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
    habit = _habit(lags)
    excess = {hour.start: lag - habit[hour.on_wall] for hour, lag in lags.items()}
    return History(hours, habit, excess, _unusual(excess, len({hour.day for hour in lags})))


def _hour(survey: HourSurvey, spec: PartitionSpec, window: Window) -> Hour:
    files, local = survey.files, max(survey.hour, window.start).astimezone(get_zone(spec.timezone))
    if files.size < spec.min_bytes:
        seen_at = finished_at = None
    elif spec.marker:
        seen_at = finished_at = survey.marked_at
    else:
        seen_at, finished_at = files.newest if spec.min_bytes else files.first, files.newest
    return Hour(survey.hour, local.date(), local.hour, files.count, spec.is_optional(survey.hour), seen_at, finished_at)


def _since_the_source_began(hours: list[Hour]) -> list[Hour]:
    """Whole days without data at the start are no gap: the source is new, or old files have been deleted."""
    begun = list(dropwhile(lambda hour: not hour.finished_at, hours))
    return hours if begun and begun[0].day == hours[0].day else begun


def _habit(lags: Mapping[Hour, timedelta]) -> dict[int, timedelta]:
    by_hour = defaultdict(list)
    for hour, lag in lags.items():
        by_hour[hour.on_wall].append(lag)
    overall = percentile(lags.values(), 50) if lags else ZERO
    own = {on_wall: percentile(each, 50) for on_wall, each in by_hour.items()}
    return {on_wall: lag if abs(lag - overall) > _OWN_HABIT else overall for on_wall, lag in own.items()}


def _unusual(excess: Mapping[datetime, timedelta], days: int) -> frozenset[datetime]:
    if not excess:
        return frozenset()
    fence = max(_LEAST_EXCESS, _DEVIATIONS * percentile(map(abs, excess.values()), 50))
    late = [hour for hour, amount in excess.items() if amount > fence]
    episodes = [[hour for hour in late if start <= hour < end] for start, end in hour_ranges(late)]
    peaks = [max(excess[hour] for hour in episode) for episode in episodes]
    if len(episodes) <= max(2, days // 3):
        return frozenset(late)
    # Lateness this frequent is the source's nature, and the buffer has to cover it. Only its extremes are set aside.
    extreme = min(3 * percentile(peaks, 50), DAY / 2)
    return frozenset(hour for episode, peak in zip(episodes, peaks, strict=True) if peak > extreme for hour in episode)
