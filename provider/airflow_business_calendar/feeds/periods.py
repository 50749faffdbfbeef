"""A feed's ``every``: how time is cut into the periods that its keys are named after."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from enum import IntEnum
from typing import Literal, TypeAlias

from airflow_business_calendar.clock import DAY, HOUR, Window, local_date, start_of_day, to_instant
from airflow_business_calendar.validation import parse_duration

Every: TypeAlias = Literal["hour", "day", "week", "month"] | timedelta
Span: TypeAlias = tuple[datetime, datetime]
"""A start and an end, in UTC."""

MINUTE = timedelta(minutes=1)
WEEK = timedelta(weeks=1)
WHOLE_DAYS = ("day", "week", "month")
"""The periods that are named by a date, and not by a time of day."""

_LENGTHS: dict[Every, timedelta] = {"hour": HOUR, "day": DAY, "week": WEEK, "month": 30 * DAY}
_PLURALS = {15 * MINUTE: "quarter-hours", 30 * MINUTE: "half-hours"}


class Resolution(IntEnum):
    """The smallest unit of time that a key names. A coarser one is greater."""

    MINUTE = 1
    HOUR = 2
    DAY = 3
    WEEK = 4
    MONTH = 5


def as_every(value: object) -> Every:
    """``every=``, checked. An hour, a day and a week have one spelling each."""
    step = timedelta(seconds=value.total_seconds()) if isinstance(value, timedelta) else None  # not pendulum's
    if isinstance(value, str):
        with suppress(ValueError):
            step = parse_duration(value)
    for name, length in _LENGTHS.items():
        if value == name or (step == length and name != "month"):
            return name
    if step and step >= MINUTE and not step % MINUTE and not DAY % step:
        return step
    raise ValueError(
        f"every is {value!r}. Give 'hour', 'day', 'week', 'month', or a duration of whole minutes that divides a day, "
        "such as '15m'."
    )


def length_of(every: Every) -> timedelta:
    """Roughly how long a period is, to tell the finer of two."""
    return every if isinstance(every, timedelta) else _LENGTHS[every]


def resolution_of(every: Every) -> Resolution:
    """What a key has to name to tell these periods apart."""
    if isinstance(every, timedelta):
        return Resolution.MINUTE if every % HOUR else Resolution.HOUR
    return Resolution[every.upper()]


def plural_of(every: Every) -> str:
    """What to call several of these periods, such as "days" or "quarter-hours"."""
    if isinstance(every, str):
        return f"{every}s"
    length = f"{every // MINUTE}-minute" if every % HOUR else f"{every // HOUR}-hour"
    return _PLURALS.get(every, f"{length} periods")


def periods_overlapping(window: Window, every: Every, zone: tzinfo) -> Iterator[Span]:
    """The periods that overlap ``window``, in order. They follow the clocks of ``zone``."""
    if HOUR % length_of(every):
        return _wall_clock_periods(window, every, zone)
    return _elapsed_periods(window, length_of(every), zone)


def period_at(instant: datetime, every: Every, zone: tzinfo) -> Span:
    """The period that holds ``instant``."""
    return next(periods_overlapping(Window(instant, instant + MINUTE), every, zone))


def name_of(instant: datetime, every: Every, zone: tzinfo) -> datetime:
    """The local time after which keys name the start or end of a period.

    That is the time on the clock, unless a clock change skipped the boundary: 02:00 to 04:00 keeps its name
    on the day when it starts at 03:00.
    """
    local = instant.astimezone(zone)
    if isinstance(every, timedelta) and HOUR % every:
        return local - _past_boundary(local, every)
    return local


def _elapsed_periods(window: Window, step: timedelta, zone: tzinfo) -> Iterator[Span]:
    """Periods of an hour or less. They keep their length, so a day has fewer or more when its clocks change."""
    # In Kolkata hours start at half past a UTC hour, and Lord Howe has short ones.
    start = window.start.astimezone(UTC) - _past_boundary(window.start.astimezone(zone), step)
    while start < window.end:
        following = start + step - _past_boundary(start.astimezone(zone), step)
        if following > window.start:
            yield start, start + step
        start = following


def _wall_clock_periods(window: Window, every: Every, zone: tzinfo) -> Iterator[Span]:
    """Longer periods. They start at the same times of day all year, so a clock change stretches or shortens one."""
    boundaries = _boundaries_from(local_date(window.start, zone), every, zone)
    start = next(boundaries)
    for end in boundaries:
        if start >= window.end:
            return
        if end > max(start, window.start):
            yield start, end
        start = max(start, end)


def _boundaries_from(day: date, every: Every, zone: tzinfo) -> Iterator[datetime]:
    if every == "month":
        day = day.replace(day=1)
    elif every == "week":
        day -= day.weekday() * DAY
    while True:
        yield start_of_day(day, zone)
        if isinstance(every, timedelta):
            midnight = datetime.combine(day, time.min)
            yield from (to_instant(midnight + n * every, zone, first_pass=True) for n in range(1, DAY // every))
        day = (day + 32 * DAY).replace(day=1) if every == "month" else day + (WEEK if every == "week" else DAY)


def _past_boundary(local: datetime, step: timedelta) -> timedelta:
    seconds_of_day = local.hour * 3600 + local.minute * 60 + local.second
    return timedelta(0, seconds_of_day, local.microsecond) % step
