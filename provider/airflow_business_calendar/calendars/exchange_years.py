"""Which years an exchange has data for. The library answers for any year, and past its data says "open"."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from datetime import MAXYEAR, MINYEAR
from itertools import groupby
from typing import Any

# These have rules for their fixed holidays but a list of dates for the movable ones, so they run out with the list.
# The number is the fewest listed dates that a complete year has.
_FEWEST_LISTED = {
    "AIXK": 1,
    "BSE": 5,
    "SSE": 4,
    "XBKK": 3,
    "XHKG": 5,
    "XIDX": 5,
    "XIST": 5,
    "XKAR": 6,
    "XKLS": 5,
    "XPHS": 3,
    "XTAI": 5,
    "XTKS": 2,
}

# New Zealand's list is of Matariki, which was no holiday before the list begins.
_ENDS_WITH_LIST = frozenset({"XNZE"})


def years_with_data(market: Any) -> range | None:
    """The years that a ``MarketCalendar`` has closures for, or None if it never closes but for the weekend."""
    limits = list(_limits(market))
    if not limits:
        return None
    return range(max(first for first, _ in limits), min(last for _, last in limits) + 1)


def _limits(market: Any) -> Iterator[tuple[int, int]]:
    """Each first and last year that the data is known to be confined to."""
    import pandas

    rules = market.regular_holidays
    listed = Counter(pandas.Timestamp(day).year for day in market.adhoc_holidays)
    if rules is not None:
        yield rules.start_date.year, rules.end_date.year
    if listed and (rules is None or market.name in _FEWEST_LISTED):
        yield _longest_run([year for year, count in listed.items() if count >= _FEWEST_LISTED.get(market.name, 1)])
    if market.name in _ENDS_WITH_LIST:
        yield MINYEAR, max(listed)
    if hasattr(type(market), "ec"):
        yield from _declared_limits(market.name)


def _longest_run(years: list[int]) -> tuple[int, int]:
    runs = ([year for _, year in run] for _, run in groupby(enumerate(sorted(years)), lambda pair: pair[1] - pair[0]))
    longest = max(runs, key=len)
    return longest[0], longest[-1]


def _declared_limits(name: str) -> Iterator[tuple[int, int]]:
    """What exchange_calendars says of a calendar that was copied from it. Its class knows; an instance is slow."""
    from exchange_calendars import ExchangeCalendar

    for original in _subclasses(ExchangeCalendar):
        if original.__name__ == f"{name}ExchangeCalendar":
            if first := original.bound_min():
                yield first.year, MAXYEAR
            if last := original.bound_max():
                yield MINYEAR, last.year if last.month == 12 else last.year - 1


def _subclasses(parent: Any) -> Iterator[Any]:
    for child in parent.__subclasses__():
        yield child
        yield from _subclasses(child)
