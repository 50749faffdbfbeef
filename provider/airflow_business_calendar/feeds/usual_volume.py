"""A partition's usual volume: the median of the same partition on the same weekday in the last six weeks."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import date, datetime
from functools import lru_cache
from statistics import median
from typing import TYPE_CHECKING

from airflow_business_calendar.clock import DAY, get_zone, local_date, to_instant
from airflow_business_calendar.feeds.partition import Partition
from airflow_business_calendar.feeds.periods import Span, period_at
from airflow_business_calendar.feeds.spec import spec_of

if TYPE_CHECKING:
    from airflow_business_calendar.calendars import Calendar
    from airflow_business_calendar.feeds.checks import Evidence
    from airflow_business_calendar.feeds.feed import Feed

WEEKS = 6
_FEWEST_SAMPLES = 3


def _usual_bytes(feed: Feed, partition: Partition, sizes: Mapping[Partition, int]) -> int | None:
    """What ``min_volume`` compares a partition with, or None if there is too little history to say.

    ``sizes`` has the bytes of earlier partitions, and leaves out those without files. A holiday is held to the lower
    of its weekday's usual and the closed days' usual, and to nothing if either is unknown.
    """
    medians = []
    for group in _comparable(feed, partition):
        samples = [sizes[earlier] for earlier in group if earlier in sizes]
        if len(samples) < _FEWEST_SAMPLES:
            return None
        medians.append(median(samples))
    return round(min(medians))


def read_usual_bytes(
    read: Callable[[Collection[Partition]], Mapping[Partition, Evidence]], feed: Feed, partitions: Collection[Partition]
) -> list[int | None]:
    """The usual bytes of each partition in turn, from the earlier ones that it has to ``read``."""
    history = {earlier for partition in partitions for group in _comparable(feed, partition) for earlier in group}
    sizes = {earlier: found.stats.size for earlier, found in read(frozenset(history)).items() if found.stats.count}
    return [_usual_bytes(feed, partition, sizes) for partition in partitions]


def _comparable(feed: Feed, partition: Partition) -> list[list[Partition]]:
    groups = _comparable_periods(feed, partition.start)
    return [[Partition(start, end, partition.values) for start, end in periods] for periods in groups]


@lru_cache(maxsize=256)
def _comparable_periods(feed: Feed, start: datetime) -> list[list[Span]]:
    """The same period on earlier days: those of the same weekday and, for a holiday, the closed ones."""
    day = local_date(start, get_zone(feed.timezone))
    earlier_days = [day - n * DAY for n in range(1, 7 * WEEKS + 1)]
    same_weekdays = earlier_days[6::7]
    groups = [same_weekdays]
    calendar = feed.volume_calendar or feed.expected_on
    if calendar and _is_holiday(calendar, day):
        groups.append([earlier for earlier in _known(calendar, earlier_days) if not calendar.is_working_day(earlier)])
    return [[_same_period_on(earlier, feed, start) for earlier in group] for group in groups]


def _is_holiday(calendar: Calendar, day: date) -> bool:
    if calendar.is_working_day(day):
        return False
    return not calendar.is_weekend(day) or calendar.holiday_name(day) is not None


def _known(calendar: Calendar, days: Iterable[date]) -> list[date]:
    return [day for day in days if day >= (calendar.first_day or date.min)]


def _same_period_on(day: date, feed: Feed, start: datetime) -> Span:
    zone = get_zone(feed.timezone)
    same_time = to_instant(datetime.combine(day, start.astimezone(zone).time()), zone)
    return period_at(same_time, feed.every, spec_of(feed).expected.key_zone)
