"""From the cells of the date column to days: ranges, remarks, and the order of day and month."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from datetime import date
from functools import cache, partial
from typing import NamedTuple, TypeAlias

from airflow_business_calendar.calendars.files.spelling import Written, check_format, split_date
from airflow_business_calendar.calendars.files.traces import mentions_day, mentions_length

MAX_DAYS_IN_RANGES = 1_000_000

_UNTIL = "to|until|till|through|thru|bis"
_RANGE_MARK = re.compile(rf"(?:[-–—~〜/]{{1,2}}|\.{{2,3}}|から|(?:{_UNTIL})\b) ?", re.IGNORECASE)
# What may be more of the date, rather than the closure's name.
_MORE_DATE = re.compile(
    r"\W*(?:(?:and|und|T) ?)?\d+(?![^\W\d]{2}\b \D|\d)"  # "- 26", "and 27", "13:00", but not "80th party"
    rf"|\W*(?:{_UNTIL}|onwards?)\b|から|[~〜]"  # "until Monday"
    r"|[a-z](?![a-z])",  # A stray letter, as in "2026-04-1O"
    re.IGNORECASE,
)
_ORDERS = {"dmy": ("%d", "%m", "{}"), "mdy": ("%m", "%d", "{}"), "ymd": ("{}", "%m", "%d")}


class Entry(NamedTuple):
    """What a cell says: one date or the two ends of a range, and any words after that."""

    dates: tuple[Written, ...]
    remark: str

    @property
    def possible_days(self) -> list[date]:
        """Each day that its dates could mean."""
        return [day for written in self.dates for day in written.readings.values()]

    def lacks_day_in(self, text: str) -> bool:
        """Whether ``text`` may name a day that this entry does not."""
        return mentions_day(text, besides=self.possible_days)

    def lacks_length_in(self, text: str) -> bool:
        """Whether ``text`` speaks of several days, and this entry has one."""
        return len(self.dates) == 1 and mentions_length(text)


Parse: TypeAlias = Callable[[str], Entry | None]


def parser_for(date_format: str | None) -> Parse:
    """A function that gives the entry in a cell, or None if the cell does not start with a date."""
    if date_format is not None:
        check_format(date_format)
    return cache(partial(_parse_entry, date_format=date_format))


def is_bare_date(cell: str, parse: Parse) -> bool:
    entry = parse(cell)
    return entry is not None and not entry.remark


def _parse_entry(cell: str, date_format: str | None) -> Entry | None:
    if (start := split_date(cell, date_format)) is None:
        return None
    first, rest = start
    if (mark := _RANGE_MARK.match(rest)) and (end := split_date(rest[mark.end() :], date_format)):
        return Entry((first, end[0]), end[1])
    return Entry((first,), rest)


def days_in(entries: dict[int, Entry]) -> dict[int, tuple[date, date]]:
    """The first and last day of each entry. The keys are line numbers."""
    orders = _settle_orders((line, written) for line, entry in entries.items() for written in entry.dates)
    days = {}
    count = 0
    for line, entry in entries.items():
        remark = entry.remark
        if remark and (_MORE_DATE.match(remark) or entry.lacks_day_in(remark) or entry.lacks_length_in(remark)):
            raise ValueError(
                f"line {line} has {remark[:60]!r} after its date, which may be a time or more days. Write one "
                "date a line or a range such as '2026-12-24 to 2026-12-31'. "
                "If it is only a time, and the whole of that date is closed, give date_format= for the whole cell."
            )
        first, last = (_read(written, orders[written.style], line) for written in (entry.dates[0], entry.dates[-1]))
        if last < first:
            raise ValueError(f"line {line} has a range that ends on {last}, before it starts on {first}.")
        count += (last - first).days + 1
        if last > first and count > MAX_DAYS_IN_RANGES:
            raise ValueError(
                f"by line {line} the ranges add up to over {MAX_DAYS_IN_RANGES:,} days. Check their years."
            )
        days[line] = first, last
    return days


def _settle_orders(dates: Iterable[tuple[int, Written]]) -> dict[str, set[str]]:
    """For each style, the orders of day and month that fit all its dates: 25/12/2026 settles 03/04/2026."""
    orders: dict[str, set[str]] = {}
    for line, written in dates:
        if not written.readings:
            raise ValueError(
                f"line {line} has {written.text!r}, which is not a real date or does not fit its weekday or format. "
                "Correct it, or give the date_format= that it is written in."
            )
        orders[written.style] = orders.get(written.style, set(written.readings)) & set(written.readings)
        if not orders[written.style]:
            raise ValueError(
                f"line {line} has {written.text!r}, with day and month in another order than the lines above. "
                "Write all dates in one way, such as YYYY-MM-DD."
            )
    return orders


def _read(written: Written, orders: set[str], line: int) -> date:
    readings = {order: day for order, day in written.readings.items() if order in orders}
    if len(set(readings.values())) > 1:
        mark, year = written.style[0], "%Y" if written.style[1] == "4" else "%y"
        choices = (
            f"date_format={mark.join(_ORDERS[order]).format(year)!r} for {day}" for order, day in readings.items()
        )
        raise ValueError(
            f"line {line} has {written.text!r}, and nothing in the file says how to read it. "
            f"Give {' or '.join(choices)}."
        )
    return next(iter(readings.values()))
