"""Times of day, on the clock or from a market's open or close: how they are written, described and stored."""

from __future__ import annotations

import re
from collections.abc import Iterable
from datetime import time, timedelta
from typing import Any, Literal, NamedTuple

from airflow_business_calendar.clock import SECONDS_A_DAY, duration_text, whole_seconds

MAX_HOUR = 47

_CLOCK_TEXT = re.compile(r"(-?\d\d?):([0-5]\d)(?::([0-5]\d))?")


class MarketTime(NamedTuple):
    """So many seconds after a session opens or closes. Made by ``market_open`` and ``market_close``."""

    event: Literal["open", "close"]
    seconds: int

    def __str__(self) -> str:
        if not self.seconds:
            return f"the {self.event}"
        return f"{duration_text(abs(self.seconds))} {'after' if self.seconds > 0 else 'before'} the {self.event}"


def market_open(offset: timedelta = timedelta()) -> MarketTime:
    """A time of day that follows the exchange's open, late opens included. It needs an ``exchange:`` calendar.

    :param offset: How long after the open, or before it if negative. At most 48 hours.

    >>> CalendarTimetable("exchange:NYSE", at=market_open(-timedelta(minutes=30))).summary
    'At 30 minutes before the open (America/New_York) on every working day, calendar ...'
    """
    return MarketTime("open", _market_offset(offset))


def market_close(offset: timedelta = timedelta()) -> MarketTime:
    """A time of day that follows the exchange's close, early closes included. It needs an ``exchange:`` calendar.

    :param offset: How long after the close, or before it if negative. At most 48 hours.

    >>> CalendarTimetable("exchange:NYSE", at=market_close(timedelta(minutes=15))).summary
    'At 15 minutes after the close (America/New_York) on every working day, calendar ...'
    """
    return MarketTime("close", _market_offset(offset))


def _market_offset(offset: timedelta) -> int:
    seconds = whole_seconds(offset, "the offset from the market's open or close")
    if abs(seconds) > 2 * SECONDS_A_DAY:
        raise ValueError(f"the offset {offset} is more than 48 hours from the session. Move whole days with a rule.")
    return seconds


TimeOfDay = str | time | MarketTime
"""A time of day as a user writes it."""

ParsedTimes = tuple[int | MarketTime, ...]
"""Ascending clock readings, in seconds from the business date's midnight, and then market times in session order."""


def parse_times(at: TimeOfDay | Iterable[TimeOfDay], argument: str) -> ParsedTimes:
    """One time of day or several, in order and without repeats. ``argument`` names the value in the error."""
    is_list = isinstance(at, Iterable) and not isinstance(at, str | MarketTime)
    items: list[Any] = list(at) if is_list else [at]  # type: ignore[arg-type]
    if not items:
        raise ValueError(f"{argument} is empty, so nothing would run. Give at least one time, such as ['09:00'].")
    readings = {parse_clock(item, f"a time in {argument}") for item in items if not isinstance(item, MarketTime)}
    market_times = {item for item in items if isinstance(item, MarketTime)}
    return (*sorted(readings), *sorted(market_times, key=lambda each: (each.event == "close", each.seconds)))


def describe_times(times: ParsedTimes) -> str:
    """Such as "at 09:00 and 15 minutes after the close"."""
    *others, last = (clock_words(each) if isinstance(each, int) else str(each) for each in times)
    return f"at {', '.join(others)} and {last}" if others else f"at {last}"


def times_to_payload(times: ParsedTimes) -> list[Any]:
    """The stored form of times of day."""
    return [
        clock_text(each) if isinstance(each, int) else {"market": each.event, "seconds": each.seconds} for each in times
    ]


def times_from_payload(payload: Iterable[Any]) -> ParsedTimes:
    """The reverse of :func:`times_to_payload`."""
    return tuple(
        parse_clock(each, "at") if isinstance(each, str) else MarketTime(each["market"], each["seconds"])
        for each in payload
    )


def clock_seconds(hour: object, minute: object) -> int:
    """Seconds on the wall clock from the business date's midnight. Minutes count forward, also from hour -1."""
    if type(hour) is not int or not -MAX_HOUR <= hour <= MAX_HOUR:
        raise ValueError(
            f"hour is {hour!r}, but must be a whole number from -47 to 47: 25 is 01:00 the next morning and -1 is "
            "23:00 the evening before. Move further with a rule's offset."
        )
    if type(minute) is not int or not 0 <= minute <= 59:
        raise ValueError(f"minute is {minute!r}, but must be a whole number from 0 to 59.")
    return hour * 3600 + minute * 60


def parse_clock(value: object, argument: str) -> int:
    """``"25:30"`` or a :class:`datetime.time` as seconds from the business date's midnight."""
    if isinstance(value, time) and value.tzinfo is not None:
        raise ValueError(f"{argument} is {value}, which has its own zone. Leave that out and use timezone=.")
    if type(value) is int:
        raise ValueError(
            f"{argument} is {value}, which is not a time. Write it as HH:MM, like '09:00' or '25:30', "
            "and in YAML put it in quotes: a bare 18:00 is read as the number 1080."
        )
    text = value.isoformat() if isinstance(value, time) else value
    match = _CLOCK_TEXT.fullmatch(text.strip()) if isinstance(text, str) else None
    if match is None or match[1] in ("-0", "-00"):
        raise ValueError(f"{argument} is {value!r}, which is not a time. Write it as HH:MM, like '09:00' or '25:30'.")
    return clock_seconds(int(match[1]), int(match[2])) + int(match[3] or 0)


def clock_text(seconds: int) -> str:
    """The reverse of :func:`parse_clock`."""
    hour, rest = divmod(seconds, 3600)
    minute, second = divmod(rest, 60)
    return f"{hour:02}:{minute:02}" + (f":{second:02}" if second else "")


def clock_words(seconds: int) -> str:
    """A clock reading as people say it: ``25:00`` is "01:00 the next day"."""
    days, reading = divmod(seconds, SECONDS_A_DAY)
    return clock_text(reading) + {-2: " two days before", -1: " the day before", 0: "", 1: " the next day"}[days]
