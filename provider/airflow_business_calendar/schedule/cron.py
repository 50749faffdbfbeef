"""``cron=``: a table of times for each business date. ``croniter``, Airflow's own parser, reads the expressions."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from typing import Any, NamedTuple

from airflow_business_calendar.clock import DAY, SECONDS_A_DAY
from airflow_business_calendar.schedule.times import BusinessClock, Instants, Times, merged

PRESETS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@quarterly": "0 0 1 */3 *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
MAX_EXPRESSIONS = 100

_EVERY_DATE = "* * *"
_RANDOM_FIELD = re.compile(r"\b[rh]\b", re.IGNORECASE)
_LONGEST_WAIT_MONTHS = 40 * 12  # for a fifth Monday in February, across 2100


def parse_crons(cron: str | Iterable[str]) -> list[str]:
    """A user's expressions or presets as five fields each, in order and without repeats."""
    items = list(cron) if isinstance(cron, Iterable) and not isinstance(cron, str) else [cron]
    if not 0 < len(items) <= MAX_EXPRESSIONS:
        raise ValueError(
            f"cron= has {len(items)} expressions. Give from 1 to {MAX_EXPRESSIONS}, like ['0 9 * * *', '0 17 * * 5']."
        )
    return sorted(set(map(_parse_cron, items)))


def cron_times(expressions: Sequence[str], clock: BusinessClock) -> Times:
    """The times that any of the five-field ``expressions`` names."""
    parts = [CronTimes(expression, clock) for expression in expressions]
    return parts[0] if len(parts) == 1 else CronList(parts)


def names_days_of_month(expression: str) -> bool:
    """Whether it picks days such as the 25th, the last, or the third Friday."""
    _, _, day, _, weekday = expression.lower().split()
    return day not in ("*", "?") or "#" in weekday or "l" in weekday


def _parse_cron(cron: object) -> str:
    from croniter import CroniterError, croniter

    way_out = f"Give five fields, like '0 */6 * * *', or one of {', '.join(PRESETS)}."
    text = " ".join(cron.split()) if isinstance(cron, str) else ""
    expression = PRESETS.get(text.lower(), text)
    if len(expression.split()) != 5:
        raise ValueError(f"cron is {cron!r}, which does not have five fields. {way_out}")
    if _RANDOM_FIELD.search(expression):
        raise ValueError(f"cron is {cron!r}, which would pick another time in each process. Name the time instead.")
    try:
        croniter(expression, datetime(2000, 1, 1)).get_next()  # noqa: DTZ001
    except CroniterError as error:
        raise ValueError(f"cron is {cron!r}, which cannot run ({error}). {way_out}") from None
    return expression


class _Readings(NamedTuple):
    """A business date's readings: those on its own date, those after midnight, and both."""

    own_date: tuple[int, ...]
    next_date: tuple[int, ...]
    both: tuple[int, ...]
    hourly: bool


class CronTimes(Times):
    """The day fields are matched against the date on the wall, which after midnight is not the business date."""

    def __init__(self, expression: str, clock: BusinessClock) -> None:
        self.expression = expression
        self.crons = (expression,)
        minutes, hours, self._dates = expression.split(maxsplit=2)
        self._readings = _readings(minutes, hours, clock.roll_over)
        super().__init__(clock, (self._readings.both[0], self._readings.both[-1]))

    def on(self, day: date) -> Instants:
        own_date, next_date, readings, hourly = self._readings
        if self._dates != _EVERY_DATE:
            own, following = self._matches(day), bool(next_date) and self._matches(day + DAY)
            readings = readings if own and following else own_date if own else next_date if following else ()
        return self.clock.place(day, readings, both_passes=hourly)

    def nearest_day(self, day: date, step: int) -> date | None:
        if self._dates == _EVERY_DATE:
            return day
        spill = DAY if self._readings.next_date else timedelta()
        match = self._nearest_match(day if step > 0 else day + spill, step)
        if match is None:
            return None
        return max(day, match - spill) if step > 0 else min(day, match)

    def on_clock(self, clock: BusinessClock) -> Times | None:
        return None if self._readings.hourly else CronTimes(self.expression, clock)

    def describe(self) -> str:
        from cron_descriptor import ExpressionDescriptor, FormatException

        minute, hour, day, month, weekday = self.expression.split()
        # With both day fields given, cron runs when either matches, which the library's wording hides.
        days = [(day, "*"), ("*", weekday)] if "*" not in (day, weekday) else [(day, weekday)]
        try:
            sentences = [
                ExpressionDescriptor(
                    f"{minute} {hour} {d} {month} {w}", use_24hour_time_format=True, locale_code="en_US"
                ).get_description()
                for d, w in days
            ]
        except FormatException:
            return f"at cron {self.expression}"
        return " or ".join(sentence[0].lower() + sentence[1:] for sentence in sentences)

    def to_payload(self) -> dict[str, Any]:
        return {"cron": self.expression}

    def _matches(self, day: date) -> bool:
        return day in _matching_dates(self._dates, day.year * 12 + day.month - 1)

    def _nearest_match(self, day: date, step: int) -> date | None:
        start = day.year * 12 + day.month - 1
        for month in range(start, start + step * _LONGEST_WAIT_MONTHS, step):
            dates = _matching_dates(self._dates, month)
            index = bisect_left(dates, day) if step > 0 else bisect_right(dates, day) - 1
            if 0 <= index < len(dates):
                return dates[index]
        return None


class CronList(Times):
    """Several expressions. An instant that two of them name is one run."""

    def __init__(self, parts: Sequence[CronTimes]) -> None:
        super().__init__(parts[0].clock, [reading for part in parts for reading in part.span])
        self.crons = tuple(part.expression for part in parts)
        self._parts = parts

    def on(self, day: date) -> Instants:
        return merged([part.on(day) for part in self._parts])

    def nearest_day(self, day: date, step: int) -> date | None:
        days = [found for part in self._parts if (found := part.nearest_day(day, step))]
        return min(days, key=lambda found: abs(found - day), default=None)

    def on_clock(self, clock: BusinessClock) -> Times | None:
        expressions = [part.expression for part in self._parts if part.on_clock(clock)]
        return cron_times(expressions, clock) if expressions else None

    def describe(self) -> str:
        return " and ".join(part.describe() for part in self._parts)

    def to_payload(self) -> dict[str, Any]:
        return {"cron": list(self.crons)}


@lru_cache(maxsize=2048)
def _readings(minute_field: str, hour_field: str, roll_over: int) -> _Readings:
    from croniter import croniter

    minutes, hours, *_ = croniter.expand(f"{minute_field} {hour_field} {_EVERY_DATE}")[0]
    minutes, hours = range(60) if minutes == ["*"] else minutes, range(24) if hours == ["*"] else hours
    readings = sorted(hour * 3600 + minute * 60 for hour in hours for minute in minutes)
    own_date = tuple(reading for reading in readings if reading >= roll_over)
    next_date = tuple(reading + SECONDS_A_DAY for reading in readings if reading < roll_over)
    return _Readings(own_date, next_date, own_date + next_date, hourly=len(hours) == 24)


@lru_cache(maxsize=4096)
def _matching_dates(day_fields: str, month: int) -> tuple[date, ...]:
    """The dates that the day fields match in a month, which is counted from January of year 0."""
    from croniter import croniter

    first, following = (date(m // 12, m % 12 + 1, 1) for m in (month, month + 1))
    midnights = croniter(f"0 0 {day_fields}", datetime.combine(first - DAY, time.min))
    dates = []
    while (day := midnights.get_next(datetime).date()) < following:
        dates.append(day)
    return tuple(dates)
