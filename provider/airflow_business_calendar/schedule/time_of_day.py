"""The times of day that a user can name: a clock reading, or a moment of the exchange's session."""

from __future__ import annotations

import re
from datetime import time, timedelta
from typing import Literal, NamedTuple

SECONDS_A_DAY = 86_400
MAX_HOUR = 47

_CLOCK_TEXT = re.compile(r"(-?\d\d?):([0-5]\d)(?::([0-5]\d))?")


class MarketTime(NamedTuple):
    """So many seconds after a session opens or closes. Made by :func:`market_open` and :func:`market_close`."""

    event: Literal["open", "close"]
    seconds: int

    def __str__(self) -> str:
        if not self.seconds:
            return f"the {self.event}"
        return f"{duration_text(abs(self.seconds))} {'after' if self.seconds > 0 else 'before'} the {self.event}"


def market_open(offset: timedelta = timedelta()) -> MarketTime:
    """``offset`` after the exchange opens for the business date; it follows late opens."""
    return MarketTime("open", _market_offset(offset))


def market_close(offset: timedelta = timedelta()) -> MarketTime:
    """``offset`` after the exchange closes on the business date; it follows early closes."""
    return MarketTime("close", _market_offset(offset))


def _market_offset(offset: timedelta) -> int:
    seconds = whole_seconds(offset, "the offset from the market's open or close")
    if abs(seconds) > 2 * SECONDS_A_DAY:
        raise ValueError(f"the offset {offset} is more than 48 hours from the session. Move whole days with a rule.")
    return seconds


def whole_seconds(duration: object, argument: str) -> int:
    if not isinstance(duration, timedelta):
        raise ValueError(f"{argument} is {duration!r}, which has no unit. Give a timedelta: timedelta(minutes=15).")
    if duration.total_seconds() % 1:
        raise ValueError(f"{argument} is {duration}, which has a fraction of a second. Round it to whole seconds.")
    return int(duration.total_seconds())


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


def duration_text(seconds: int) -> str:
    parts = []
    for unit, size in (("day", SECONDS_A_DAY), ("hour", 3600), ("minute", 60), ("second", 1)):
        count, seconds = divmod(seconds, size)
        if count:
            parts.append(f"{count} {unit}{'s' * (count > 1)}")
    return " ".join(parts)
