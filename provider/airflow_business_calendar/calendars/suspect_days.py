"""Days that a calendar may have wrong: those on which its twins disagree, and own closures that look unintended."""

from __future__ import annotations

from datetime import date
from typing import NamedTuple

from airflow_business_calendar.calendars.calendar import Calendar
from airflow_business_calendar.calendars.definitions import FromSource, WithDates
from airflow_business_calendar.calendars.exchanges import Exchange, twins_of
from airflow_business_calendar.clock import DAY, days_from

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
    whole = calendar.definition
    for member in dict.fromkeys(whole.sources()):
        for twin in twins_of(member.source):
            ours = FromSource(member.source, member.label)
            theirs = FromSource(twin, twin.id if isinstance(twin, Exchange) else twin.main_code)
            for day in days_from(start, end):
                is_users_choice = member.own_year(day.year) or day.weekday() in (member.weekend or ())
                if is_users_choice or {ours.is_open(day), theirs.is_open(day)} != {True, False}:
                    continue
                if whole.is_open(day) is not None and whole.is_open(day, without=frozenset([member])) is None:
                    opens, closes = (ours, theirs) if ours.is_open(day) else (theirs, ours)
                    found.setdefault(day, DisputedDay(day, opens.label, closes.label, closes.why_closed(day)))
    return sorted(found.values())


def long_closures(calendar: Calendar) -> list[list[date]]:
    """Each run of over 31 closed days that begins and ends on a date which the user closed.

    >>> summer = get_calendar("FED").working_days(date(2027, 7, 1), date(2027, 8, 31))
    >>> [len(days) for days in long_closures(get_calendar("FED", exclude_dates=summer))]
    [62]
    """
    closes = (calendar.inverted() if calendar.is_inverted else calendar).definition.closes
    closures: list[list[date]] = []
    for day in sorted({day for edit in _edits(calendar) for day in edit.excluded if closes(day)}):
        if closures and all(map(closes, since := days_from(closures[-1][-1] + DAY, day))):
            closures[-1] += since
        else:
            closures.append([day])
    return [days for days in closures if len(days) > LONGEST_USUAL_CLOSURE]


def closed_make_up_days(calendar: Calendar) -> list[date]:
    """The weekend days that are officially worked, and that the user's dates close.

    >>> closed_make_up_days(get_calendar("CN", exclude_dates=["2025-09-28", "2025-09-29"]))
    [datetime.date(2025, 9, 28)]
    """
    edited = ((day, edit) for edit in _edits(calendar) for day in edit.excluded if not edit.base.closes(day))
    return sorted({day for day, edit in edited if any(day in each.year(day.year).make_up for each in edit.sources())})


def _edits(calendar: Calendar) -> list[WithDates]:
    return list(dict.fromkeys(node for node in calendar.definition.nodes() if isinstance(node, WithDates)))
