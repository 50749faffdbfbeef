"""``cron=``: a table of times for each business date. ``croniter``, Airflow's own parser, reads the expressions."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from datetime import date, datetime, time, timedelta
from functools import lru_cache, partial
from itertools import takewhile
from typing import Any, NamedTuple

from airflow_business_calendar.clock import DAY, SECONDS_A_DAY
from airflow_business_calendar.rules.periods import day_in_month, month_number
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


class CronTimes(Times):
    """The times that any of some five-field expressions names. An instant that two of them name is one run."""

    def __init__(self, expressions: Sequence[str], clock: BusinessClock) -> None:
        self.crons = tuple(expressions)
        self._parsed = [_Cron.of(expression, clock.roll_over) for expression in expressions]
        self._has_every_date = any(cron.dates == _EVERY_DATE for cron in self._parsed)
        super().__init__(clock, [cron.readings[end] for cron in self._parsed for end in (0, -1)])

    def on(self, day: date) -> Instants:
        return merged([self.clock.place(day, cron.on(day), both_passes=cron.is_hourly) for cron in self._parsed])

    def nearest_day(self, day: date, step: int) -> date | None:
        if self._has_every_date:
            return day
        days = [found for cron in self._parsed if (found := cron.nearest_day(day, step))]
        return (min if step > 0 else max)(days) if days else None

    def fixed_readings(self, day: date) -> Sequence[int]:
        return [reading for cron in self._parsed if not cron.is_hourly for reading in cron.on(day)]

    def describe(self) -> str:
        return " and ".join(map(_describe, self.crons))

    def to_payload(self) -> dict[str, Any]:
        return {"cron": self.crons[0] if len(self.crons) == 1 else list(self.crons)}


class _Cron(NamedTuple):
    """One expression. Its ``dates`` are matched against the wall, which after midnight is not the business date."""

    dates: str
    readings: tuple[int, ...]
    before_midnight: tuple[int, ...]
    after_midnight: tuple[int, ...]
    is_hourly: bool

    @staticmethod
    @lru_cache(maxsize=2048)
    def of(expression: str, roll_over: int) -> _Cron:
        from croniter import croniter

        minute_field, hour_field, dates = expression.split(maxsplit=2)
        minutes, hours, *_ = croniter.expand(f"{minute_field} {hour_field} {_EVERY_DATE}")[0]
        minutes, hours = range(60) if minutes == ["*"] else minutes, range(24) if hours == ["*"] else hours
        readings = sorted(hour * 3600 + minute * 60 for hour in hours for minute in minutes)
        before = tuple(reading for reading in readings if reading >= roll_over)
        after = tuple(reading + SECONDS_A_DAY for reading in readings if reading < roll_over)
        return _Cron(dates, before + after, before, after, is_hourly=len(hours) == 24)

    def on(self, day: date) -> tuple[int, ...]:
        """The readings of the business date ``day``."""
        if self.dates == _EVERY_DATE:
            return self.readings
        before = self.before_midnight if self._matches(day) else ()
        return before + self.after_midnight if self.after_midnight and self._matches(day + DAY) else before

    def nearest_day(self, day: date, step: int) -> date | None:
        spill = DAY if self.after_midnight else timedelta()
        start = month_number(day if step > 0 else day + spill)
        for month in range(start, start + step * _LONGEST_WAIT_MONTHS, step):
            dates = _matching_dates(self.dates, month)
            index = bisect_left(dates, day) if step > 0 else bisect_right(dates, day + spill) - 1
            if 0 <= index < len(dates):
                return max(day, dates[index] - spill) if step > 0 else min(day, dates[index])
        return None

    def _matches(self, day: date) -> bool:
        return day in _matching_dates(self.dates, month_number(day))


def _describe(expression: str) -> str:
    from cron_descriptor import ExpressionDescriptor, FormatException

    minute, hour, day, month, weekday = expression.split()
    # With both day fields given, cron runs when either matches, which the library's wording hides.
    days = [(day, "*"), ("*", weekday)] if "*" not in (day, weekday) else [(day, weekday)]
    describer = partial(ExpressionDescriptor, use_24hour_time_format=True, locale_code="en_US")
    try:
        sentences = [describer(f"{minute} {hour} {d} {month} {w}").get_description() for d, w in days]
    except FormatException:
        return f"at cron {expression}"
    return " or ".join(sentence[0].lower() + sentence[1:] for sentence in sentences)


@lru_cache(maxsize=4096)
def _matching_dates(day_fields: str, month: int) -> tuple[date, ...]:
    """The dates that the day fields match in a month, which is counted from January of year 0."""
    from croniter import croniter

    midnights = croniter(f"0 0 {day_fields}", datetime.combine(day_in_month(month, 1) - DAY, time.min))
    dates = (midnight.date() for midnight in iter(partial(midnights.get_next, datetime), None))
    return tuple(takewhile(lambda day: month_number(day) == month, dates))
