"""Days that a calendar may have wrong: those on which its twins disagree, and own closures that look unintended."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

from airflow_business_calendar.calendars.calendar import Calendar
from airflow_business_calendar.calendars.definitions import Definition, FromSource, WithDates, YearTable, year_table
from airflow_business_calendar.calendars.exchanges import Exchange, twins_of
from airflow_business_calendar.calendars.public_holidays import Market
from airflow_business_calendar.calendars.source import days_of
from airflow_business_calendar.clock import days_from

#: A whole month, as when a plant shuts for August.
LONGEST_USUAL_CLOSURE = 31


class DisputedDay(NamedTuple):
    """A day, and the id of a calendar for each answer."""

    day: date
    open_on: str
    closed_on: str
    #: Why ``closed_on`` is closed.
    reason: str


def disputed_days(calendar: Calendar, start: date, end: date) -> list[DisputedDay]:
    """The days from ``start`` to ``end`` on which another calendar of the same market would change the answer.

    A day that the user's own dates or another member decide is left out. Most pairs need the ``exchanges`` extra.

    >>> disputed_days(get_calendar("XATH"), date(2027, 12, 1), date(2027, 12, 31))
    [DisputedDay(day=datetime.date(2027, 12, 31), open_on='exchange:ASEX', closed_on='XATH', reason="New Year's Eve")]
    """
    found: dict[date, DisputedDay] = {}
    for member in dict.fromkeys(calendar.definition.sources()):
        for twin in twins_of(member.source):
            for year in range(start.year, end.year + 1):
                for dispute in _disputes(calendar.definition, member, twin, year):
                    found.setdefault(dispute.day, dispute)
    return [found[day] for day in sorted(found) if start <= day <= end]


def _disputes(whole: Definition, member: FromSource, twin: Market | Exchange, year: int) -> Iterator[DisputedDay]:
    if member.own_year(year) or not (year in member.source.extent().years and year in twin.extent().years):
        return
    ours = FromSource(member.source, member.label)
    theirs = FromSource(twin, twin.id if isinstance(twin, Exchange) else twin.main_code)
    differing = ours.year(year).closed ^ theirs.year(year).closed
    if_they_are_right = tuple(
        theirs.is_open(day) if day in differing and day.weekday() not in (member.weekend or ()) else is_open
        for day, is_open in zip(days_of(year), year_table(member, year), strict=True)
    )
    for day, would_be_open in zip(days_of(year), _table_with(whole, year, member, if_they_are_right), strict=True):
        if day in differing and bool(would_be_open) != bool(whole.is_open(day)):
            opens, closes = (ours, theirs) if ours.is_open(day) else (theirs, ours)
            yield DisputedDay(day, opens.label, closes.label, closes.why_closed(day))


def _table_with(definition: Definition, year: int, member: FromSource, table: YearTable) -> YearTable:
    """The year that ``definition`` would have if ``table`` were that of ``member``."""
    if definition == member:
        return table
    return definition.compile(year, [_table_with(child, year, member, table) for child in definition.children])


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
    edited = ((day, edit) for edit in _edits(calendar) for day in edit.excluded if not edit.base.closes(day))
    return sorted({day for day, edit in edited if any(day in each.year(day.year).make_up for each in edit.sources())})


def _edits(calendar: Calendar) -> list[WithDates]:
    return list(dict.fromkeys(node for node in calendar.definition.nodes() if isinstance(node, WithDates)))


def _closures(edit: WithDates) -> list[Closure]:
    """The runs of closed days that begin and end on a date which this edit, or one below it, excludes."""
    own_days = {day for node in edit.nodes() if isinstance(node, WithDates) for day in node.excluded}
    closures: list[Closure] = []
    for day in sorted(filter(edit.closes, own_days)):
        if closures and all(map(edit.closes, days_from(closures[-1].last, day))):
            closures[-1] = Closure(closures[-1].first, day)
        else:
            closures.append(Closure(day, day))
    return closures
