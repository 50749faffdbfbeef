"""Signs that a user's own closures hold more than was meant, as when a file lists working days too."""

from __future__ import annotations

from datetime import date, timedelta
from typing import NamedTuple

from airflow_business_calendar.calendars.calendar import Calendar
from airflow_business_calendar.calendars.day_sets import has
from airflow_business_calendar.calendars.definitions import WithDates, source_year

#: A whole month, as when a plant shuts for August.
LONGEST_USUAL_CLOSURE = 31

_DAY = timedelta(days=1)


class Closure(NamedTuple):
    """Days in a row that are all closed. The user closed the first and the last."""

    first: date
    last: date

    @property
    def days(self) -> int:
        return (self.last - self.first).days + 1


def long_closures(calendar: Calendar) -> list[Closure]:
    """Where the user's dates, with the weekends and holidays between them, close over 31 days in a row.

    >>> summer = get_calendar("FED").working_days(date(2027, 7, 1), date(2027, 8, 31))
    >>> long_closures(get_calendar("FED", exclude_dates=summer))
    [Closure(first=datetime.date(2027, 7, 1), last=datetime.date(2027, 8, 31))]
    """
    closures: list[Closure] = []
    for edit in _edits(calendar):
        for closure in _closures(edit):
            # Outer edits come first, and their closures take in those of the edits below them.
            is_listed = any(each.first <= closure.first and closure.last <= each.last for each in closures)
            if closure.days > LONGEST_USUAL_CLOSURE and not is_listed:
                closures.append(closure)
    return sorted(closures)


def closed_make_up_days(calendar: Calendar) -> list[date]:
    """The weekend days that are officially worked, and that the user's dates close.

    >>> closed_make_up_days(get_calendar("CN", exclude_dates=["2025-09-28", "2025-09-29"]))
    [datetime.date(2025, 9, 28)]
    """
    days = set()
    for edit in _edits(calendar):
        sources = edit.sources()
        for day in edit.excluded:
            is_make_up_day = any(has(source_year(source, day.year).make_up, day) for source in sources)
            if is_make_up_day and not edit.base.closes(day):
                days.add(day)
    return sorted(days)


def _edits(calendar: Calendar) -> list[WithDates]:
    return list(dict.fromkeys(node for node in calendar.definition.nodes() if isinstance(node, WithDates)))


def _closures(edit: WithDates) -> list[Closure]:
    """The runs of closed days that begin and end on a date which this edit, or one below it, excludes."""
    own_days = {day for node in edit.nodes() if isinstance(node, WithDates) for day in node.excluded}
    closures: list[Closure] = []
    for day in sorted(filter(edit.closes, own_days)):
        if closures and _is_closed_between(edit, closures[-1].last, day):
            closures[-1] = Closure(closures[-1].first, day)
        else:
            closures.append(Closure(day, day))
    return closures


def _is_closed_between(edit: WithDates, earlier: date, later: date) -> bool:
    return all(edit.closes(earlier + n * _DAY) for n in range(1, (later - earlier).days))
