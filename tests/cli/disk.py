"""Feeds on a disk, whose files have the times and sizes that a test gives them."""

import os
from datetime import date, datetime, time, timedelta
from itertools import pairwise
from pathlib import Path
from zoneinfo import ZoneInfo

NEW_YORK = ZoneInfo("America/New_York")
FED_HOLIDAYS = {date(2026, 1, 1), date(2026, 1, 19), date(2026, 2, 16)}


def put(folder, key, modified, size=1):
    path = Path(folder, key)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"x" * size)
    os.utime(path, (modified.timestamp(), modified.timestamp()))


def fed_days(first=date(2026, 1, 2), last=date(2026, 3, 31)):
    days = [first + timedelta(days=n) for n in range((last - first).days + 1)]
    return [day for day in days if day.weekday() < 5 and day not in FED_HOLIDAYS]


def next_morning(at=time(6, 10), last=date(2026, 3, 12)):
    """For each Fed working day up to ``last``, that time in New York on the next one."""
    days = fed_days()
    return {day: datetime.combine(later, at, NEW_YORK) for day, later in pairwise(days) if day <= last}
