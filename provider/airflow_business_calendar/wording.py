"""Dates, windows, durations, counts and lists in English, whatever the locale.

Each ``describe_`` function names its zone. ``clock`` and ``moment`` are for a text that names it once.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime, timedelta, tzinfo

from airflow_business_calendar.clock import TICK, Window, local_date

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTH_NAMES = (
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
)


def describe_window(window: Window) -> str:
    """``2026-03-01``, ``2026-03-06 to 2026-03-08 (Asia/Tokyo)``, or a range of times where days are not whole."""
    first, last = window.days[0], window.days[-1]
    if window != Window.of_days(first, last, window.timezone):
        return describe_range(window.start, window.end, UTC)
    days = str(first) if first == last else f"{first} to {last}"
    return days if window.timezone == "UTC" else f"{days} ({window.timezone})"


def describe_range(start: datetime, end: datetime, zone: tzinfo, known_day: date | None = None) -> str:
    """``2026-03-01 13:00-15:00 UTC``. The date is left out if the range lies within ``known_day``."""
    first, last = start.astimezone(zone), end.astimezone(zone)
    # Across a clock change, "02:00-02:00" needs both zone names to make sense.
    start_zone = "" if first.utcoffset() == last.utcoffset() else f" {_zone_label(first)}"
    if local_date(end - TICK, zone) != first.date():
        return f"{first:%Y-%m-%d %H:%M}{start_zone} to {describe_instant(end, zone)}"
    day = "" if first.date() == known_day else f"{first.date()} "
    end_hour = last.hour if last.date() == first.date() else last.hour + 24
    return f"{day}{first:%H:%M}{start_zone}-{end_hour:02}:{last:%M} {_zone_label(last)}"


def describe_instant(instant: datetime, zone: tzinfo) -> str:
    local = instant.astimezone(zone)
    return f"{local:%Y-%m-%d %H:%M} {_zone_label(local)}"


def describe_duration(duration: timedelta) -> str:
    """``45 min``, ``2 h 5 min`` or ``3 days``, rounded down."""
    if duration.days >= 2:
        return f"{duration.days} days"
    hours, minutes = divmod(duration // timedelta(minutes=1), 60)
    return " ".join(f"{n} {unit}" for n, unit in ((hours, "h"), (minutes, "min")) if n > 0) or "under a minute"


def _zone_label(local: datetime) -> str:
    name = local.tzname() or ""
    return name if name[:1].isalpha() else f"UTC{local.isoformat()[-6:]}"


def clock(instant: datetime, zone: tzinfo | None = None) -> str:
    """``09:00``, with seconds only if it has any."""
    local = instant.astimezone(zone) if zone else instant
    return f"{local:%H:%M:%S}" if local.second else f"{local:%H:%M}"


def dated(day: date) -> str:
    """``Sat 2026-08-15``."""
    return f"{WEEKDAYS[day.weekday()][:3]} {day}"


def moment(instant: datetime, zone: tzinfo) -> str:
    """``Wed 2026-08-12 09:00``."""
    return f"{dated(local_date(instant, zone))} {clock(instant, zone)}"


def span(duration: timedelta) -> str:
    """``1 h 48 min``."""
    return describe_duration(duration) if duration else "0 min"


def ordinal(number: int) -> str:
    """``1st``, ``12th``, ``23rd``."""
    suffix = "th" if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number}{suffix}"


def listed(items: Sequence[str], most: int = 12) -> str:
    """``a, b and c``, cut short after ``most`` items."""
    if len(items) > most:
        items = [*items[:most], f"{len(items) - most:,} more"]
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)


def counted(number: int, noun: str) -> str:
    """``1 run``, ``1,440 runs``."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def printable(text: str) -> str:
    """``text`` with line breaks, escape sequences and other invisible characters spelled out."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """``Did you mean 'closed'? ``, or nothing if no known word is close."""
    from difflib import get_close_matches

    return "".join(f"Did you mean {close!r}? " for close in get_close_matches(word[:100], known, n=1))
