"""Zones, dates and instants. Only this module knows what a clock change does to a wall-clock time."""

from __future__ import annotations

import re
import zoneinfo
from bisect import bisect_left
from calendar import monthrange
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import lru_cache
from importlib import import_module, resources
from pathlib import Path
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

YEAR = timedelta(days=366)
DAY = timedelta(days=1)
HOUR = timedelta(hours=1)
TICK = timedelta(microseconds=1)
ZERO = timedelta(0)
SECONDS_A_DAY = 86_400

Interval = tuple[datetime, datetime]

_OFFSET = re.compile(r"([+-])([01]\d|2[0-3]):([0-5]\d)")


def to_instant(wall: datetime, zone: tzinfo, *, first_pass: bool = False) -> datetime:
    """The UTC instant at which clocks in ``zone`` show the naive time ``wall``.

    A time that a clock change skips moves later by the gap: 02:30 in Berlin on 2026-03-29 is 03:30.
    A time that it repeats is the second pass, as in Airflow's cron, unless ``first_pass`` is set.
    """
    first = wall.replace(tzinfo=zone, fold=0).astimezone(UTC)
    if first_pass:
        return first
    return max(first, wall.replace(tzinfo=zone, fold=1).astimezone(UTC))


def offsets_near(timestamp: float, zone: tzinfo) -> tuple[float, float]:
    """The least and the greatest UTC offset, in seconds, that ``zone`` has within a few days of a POSIX time."""
    return _offsets_around(int(timestamp // SECONDS_A_DAY), zone)


@lru_cache(maxsize=4096)
def _offsets_around(epoch_day: int, zone: tzinfo) -> tuple[float, float]:
    offsets = [
        datetime.fromtimestamp((epoch_day + n) * SECONDS_A_DAY, zone).utcoffset() or timedelta() for n in (-2, 3)
    ]
    return min(offsets).total_seconds(), max(offsets).total_seconds()


def start_of_day(day: date, zone: tzinfo) -> datetime:
    """The first instant of ``day`` in ``zone``, in UTC."""
    return to_instant(datetime.combine(day, time.min), zone, first_pass=True)


def day_around(instant: datetime, zone: tzinfo) -> tuple[datetime, datetime]:
    """The start and the end of the day in ``zone`` that holds ``instant``."""
    return _bounds_of_day(local_date(instant, zone), zone)


@lru_cache(maxsize=4096)
def _bounds_of_day(day: date, zone: tzinfo) -> tuple[datetime, datetime]:
    return start_of_day(day, zone), start_of_day(day + DAY, zone)


def days_from(first: date, last: date) -> list[date]:
    """Every day from ``first`` to ``last``, inclusive."""
    return list(map(date.fromordinal, range(first.toordinal(), last.toordinal() + 1)))


def last_of_month(day: date) -> date:
    return day.replace(day=monthrange(day.year, day.month)[1])


def local_date(instant: datetime, zone: tzinfo) -> date:
    """The date in ``zone`` at ``instant``."""
    return to_utc(instant).astimezone(zone).date()


def to_utc(instant: datetime) -> datetime:
    """An aware datetime as a plain one in UTC, where arithmetic is elapsed time and pendulum's types stay out."""
    if type(instant) is not datetime:
        instant = datetime.combine(instant, datetime.timetz(instant))
    return instant.astimezone(UTC)


def zone_name(zone: str | tzinfo) -> str:
    """The name under which a zone is stored and shown: an IANA name, or a fixed offset such as ``+09:00``."""
    if isinstance(zone, str):
        name = zone.strip()
    elif not isinstance(zone, tzinfo):
        raise ValueError(f"{zone!r} is not a time zone. Give an IANA name such as 'Europe/Berlin'.")
    elif key := getattr(zone, "key", None) or getattr(zone, "zone", None):
        name = str(key)
    elif (offset := zone.utcoffset(None)) is not None:
        name = str(timezone(offset)).removeprefix("UTC") or "UTC"
    else:
        raise ValueError(f"the time zone {zone!r} has no name to store. Give an IANA name such as 'Europe/Berlin'.")
    _zone_named(name)
    return name


def get_zone(zone: str | tzinfo) -> tzinfo:
    """The standard library's zone for a name or for any library's zone object."""
    return _zone_named(zone_name(zone))


@lru_cache(maxsize=1024)
def _zone_named(name: str) -> tzinfo:
    if name == "UTC":
        return UTC
    if match := _OFFSET.fullmatch(name):
        sign, hours, minutes = match.groups()
        return timezone(timedelta(hours=int(sign + hours), minutes=int(sign + minutes)))
    try:
        return _PackagedZone.named(name) if _package_is_newer() else ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"no time zone {name!r}. {_zone_hint(name)}") from None


def _zone_hint(name: str) -> str:
    from difflib import get_close_matches

    zones = sorted(zoneinfo.available_timezones())
    spellings = {spelling.lower(): zone for zone in zones for spelling in (zone, zone.rpartition("/")[2])}
    if close := get_close_matches(name.lower(), spellings, n=1, cutoff=0.8):
        return f"Did you mean {spellings[close[0]]!r}?"
    return "Give an IANA name such as 'Europe/Berlin' or 'UTC'."


@lru_cache(maxsize=1)
def _package_is_newer() -> bool:
    """Whether the ``tzdata`` package has later rules than the system, whose own the standard library would prefer."""
    packaged: str = import_module("tzdata").IANA_VERSION
    for folder in zoneinfo.TZPATH:
        with suppress(OSError), Path(folder, "tzdata.zi").open(encoding="utf-8") as file:
            return file.readline().removeprefix("# version ").strip() < packaged
    return True


class _PackagedZone(ZoneInfo):
    """A zone from the ``tzdata`` package. Unlike other zones that are read from a file, it can be copied."""

    @classmethod
    def named(cls, name: str) -> ZoneInfo:
        ZoneInfo(name)  # refuses a name that is no zone, such as a path
        packaged = resources.files("tzdata").joinpath(f"zoneinfo/{name}")
        if not packaged.is_file():
            return ZoneInfo(name)
        with packaged.open("rb") as file:
            return cls.from_file(file, key=name)

    def __reduce__(self) -> tuple[Any, tuple[str]]:
        return _zone_named, (self.key,)


def as_date(value: object, argument: str) -> date:
    """A date, or ``YYYY-MM-DD`` text, as a plain date. ``argument`` names the value in the error."""
    if type(value) is date:
        return value
    if isinstance(value, datetime):
        raise ValueError(
            f"{argument} is {value.isoformat()}, which has a time of day, so its date depends on the zone. "
            "Give a date, such as its .date()."
        )
    if isinstance(value, date):
        return date(value.year, value.month, value.day)
    cause = "which is not a date"
    if isinstance(value, str) and (match := re.fullmatch(r"(\d{4})-(\d\d?)-(\d\d?)", value.strip())):
        try:
            return date(*map(int, match.groups()))
        except ValueError as error:
            cause += f" ({error})"
    raise ValueError(f"{argument} is {value!r}, {cause}. Write it as YYYY-MM-DD, such as '2026-04-03'.")


def as_instant(value: object, argument: str) -> datetime:
    """An aware datetime, or its ISO text, in UTC. ``argument`` names the value in the error."""
    try:
        instant = datetime.fromisoformat(value.strip()) if isinstance(value, str) else value
    except ValueError:
        instant = None
    if not isinstance(instant, datetime):
        raise ValueError(f"{argument} is {value!r}, which is not a datetime. Write it like '2026-04-03T09:00+02:00'.")
    if instant.utcoffset() is None:
        raise ValueError(
            f"{argument} is {instant.isoformat()}, a naive datetime, which names no instant. "
            "Give it a zone: tzinfo=ZoneInfo('Europe/Berlin'), pendulum.datetime(..., tz='UTC') or '+00:00' in text."
        )
    return to_utc(instant)


def whole_seconds(duration: object, argument: str) -> int:
    """A timedelta in seconds. ``argument`` names the value in the error."""
    if not isinstance(duration, timedelta):
        raise ValueError(f"{argument} is {duration!r}, which has no unit. Give a timedelta: timedelta(minutes=15).")
    if duration.total_seconds() % 1:
        raise ValueError(f"{argument} is {duration}, which has a fraction of a second. Round it to whole seconds.")
    return int(duration.total_seconds())


@dataclass(frozen=True, slots=True)
class Window:
    """The time from ``start`` up to, but not including, ``end``. Both are in UTC; ``timezone`` says what a day is.

    :param start: The first instant.
    :param end: The first instant after the window.
    :param timezone: The name of the zone in which ``days`` are counted.

    >>> Window(datetime(2026, 3, 8, 15, tzinfo=UTC), datetime(2026, 3, 9, 15, tzinfo=UTC), "Asia/Tokyo").days
    (datetime.date(2026, 3, 9),)
    """

    start: datetime
    end: datetime
    timezone: str = "UTC"

    @classmethod
    def of_days(cls, first: date, last: date, timezone: str | tzinfo = "UTC") -> Window:
        """The whole days from ``first`` to ``last``, inclusive.

        :param first: The first day.
        :param last: The last day.
        :param timezone: Where the days begin.

        >>> print(Window.of_days(date(2026, 3, 9), date(2026, 3, 9), "Asia/Tokyo"))
        2026-03-08T15:00:00+00:00/2026-03-09T15:00:00+00:00
        """
        zone = get_zone(timezone)
        return cls(start_of_day(first, zone), start_of_day(last + DAY, zone), zone_name(timezone))

    @property
    def days(self) -> tuple[date, ...]:
        """The dates in ``timezone`` that the window touches, in order."""
        zone = get_zone(self.timezone)
        return tuple(days_from(local_date(self.start, zone), local_date(self.end - TICK, zone)))

    def __str__(self) -> str:
        return f"{self.start.isoformat()}/{self.end.isoformat()}"


def merged(windows: Iterable[Window]) -> tuple[Window, ...]:
    """The windows in order, with those that touch or overlap joined."""
    joined: list[Window] = []
    for window in sorted(windows, key=lambda window: window.start):
        if joined and window.start <= joined[-1].end:
            joined[-1] = Window(joined[-1].start, max(joined[-1].end, window.end), window.timezone)
        else:
            joined.append(window)
    return tuple(joined)


def duration_text(seconds: int) -> str:
    """Such as "1 hour 30 minutes"."""
    parts = []
    for unit, size in (("day", SECONDS_A_DAY), ("hour", 3600), ("minute", 60), ("second", 1)):
        count, seconds = divmod(seconds, size)
        if count:
            parts.append(f"{count} {unit}{'s' * (count > 1)}")
    return " ".join(parts)


class ClockChange(NamedTuple):
    """At the instant ``at``, clocks that were about to show the naive time ``before`` show ``after``."""

    at: datetime
    before: datetime
    after: datetime

    @property
    def skips(self) -> bool:
        return self.after > self.before

    @property
    def walls(self) -> tuple[datetime, datetime]:
        """The wall-clock times that it skips or repeats: from the first, up to the second."""
        return min(self.before, self.after), max(self.before, self.after)

    def __str__(self) -> str:
        way = "forward" if self.skips else "back"
        amount = duration_text(int(abs(self.after - self.before).total_seconds()))
        return f"clocks go {way} {amount}, from {self.before:%H:%M} to {self.after:%H:%M}"


def clock_changes(zone: tzinfo, start: datetime, end: datetime) -> Iterator[ClockChange]:
    """The changes after ``start``, up to and including ``end``."""

    def offset(timestamp: int) -> timedelta:
        return datetime.fromtimestamp(timestamp, zone).utcoffset() or timedelta()

    # The standard library does not list a zone's transitions. No zone has two within a day.
    last = int(end.timestamp())
    for first in range(int(start.timestamp()), last, SECONDS_A_DAY):
        day = range(first, min(first + SECONDS_A_DAY, last) + 1)
        if (old := offset(first)) != (new := offset(day[-1])):
            at = datetime.fromtimestamp(day[bisect_left(day, True, key=lambda second: offset(second) != old)], UTC)
            yield ClockChange(at, (at + old).replace(tzinfo=None), (at + new).replace(tzinfo=None))
