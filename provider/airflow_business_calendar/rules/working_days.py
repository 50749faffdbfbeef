"""Counting working days, also near the edge of a calendar's data, where a day may be open, closed or unknown."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from datetime import date
from functools import cached_property, lru_cache
from itertools import pairwise, product
from typing import NamedTuple, NoReturn

from airflow_business_calendar.calendars import Calendar, CalendarRangeError, as_calendar
from airflow_business_calendar.calendars.calendar import WorkingDayCalendar
from airflow_business_calendar.clock import DAY, days_from
from airflow_business_calendar.rules.periods import FIRST_YEAR, LAST_YEAR, day_in_month, month_number
from airflow_business_calendar.rules.vocabulary import RuleError
from airflow_business_calendar.wording import dated

# A move gives up in a closure this long, so that a calendar that never opens cannot hang the scheduler.
GIVE_UP_MONTHS = 60
# What is assumed of the days beyond the data, unless the calendar's last known year is sparser.
ASSUMED_CLOSURE_DAYS = 14
ASSUMED_DAYS_PER_WORKING_DAY = 2

_MARGIN_YEARS = 400
_WALKABLE_MONTHS = range((FIRST_YEAR - _MARGIN_YEARS) * 12, (LAST_YEAR + _MARGIN_YEARS) * 12)
_CACHED_MONTHS = 1200


class _Month(NamedTuple):
    possible: tuple[date, ...]  # Open or unknown, in order.
    unknown: frozenset[date]


class Walk(NamedTuple):
    """Where a count of working days ends: ``near`` if every unknown day is open, ``far`` if the fewest are."""

    near: date
    far: date
    arrived: bool = True  # False if it gave up in a long closure. Both days are then beyond that point.


def within(days: Sequence[date], first: date, last: date) -> Sequence[date]:
    """The part of the sorted ``days`` from ``first`` to ``last``, inclusive."""
    return days[bisect_left(days, first) : bisect_right(days, last)]


class WorkingDays:
    """Looks up and counts a calendar's working days. Reaching beyond its data is no error here."""

    def __init__(self, calendar: WorkingDayCalendar) -> None:
        self.calendar = calendar
        self._month = lru_cache(maxsize=_CACHED_MONTHS)(self._compile)
        self._count_once = lru_cache(maxsize=_CACHED_MONTHS)(self._count_until)

    @staticmethod
    def of(calendar: WorkingDayCalendar | str) -> WorkingDays:
        """The working days of a calendar or an id. They are cached only for a ``Calendar``, which cannot change."""
        if isinstance(calendar, Calendar | str):
            return _shared(as_calendar(calendar))
        if not callable(getattr(calendar, "is_working_day", None)):
            raise RuleError(f"the calendar is {calendar!r}. Give a calendar id, or an object with is_working_day(day).")
        return WorkingDays(calendar)

    def is_open(self, day: date) -> bool | None:
        """Whether ``day`` is a working day, or None if the calendar does not know."""
        month = self._month(month_number(day))
        return None if day in month.unknown else day in month.possible

    def describe(self, day: date) -> str:
        """``Tue 2026-08-11 is closed (Mountain Day)``, or that it is a working day."""
        if (is_open := self.is_open(day)) is not False:
            return f"{dated(day)} {'is a working day' if is_open else 'may be closed'}"
        why = self.calendar.why_closed(day) if isinstance(self.calendar, Calendar) else None
        return f"{dated(day)} is closed{f' ({why})' if why else ''}"

    def possible(self, first: date, last: date) -> list[date]:
        """The days from ``first`` to ``last`` that are open or unknown."""
        months = map(self._month, range(month_number(first), month_number(last) + 1))
        return [day for month in months for day in within(month.possible, first, last)]

    def unknown(self, first: date, last: date) -> set[date]:
        """The days from ``first`` to ``last`` that are beyond the data."""
        months = map(self._month, range(month_number(first), month_number(last) + 1))
        return {day for month in months for day in month.unknown if first <= day <= last}

    def is_weekend(self, day: date) -> bool:
        """Whether ``day`` is a day of the weekly rest."""
        if not hasattr(self.calendar, "is_weekend"):
            raise RuleError(
                f"each_holiday() must tell holidays from weekends, and the calendar {self.calendar!r} cannot. "
                "Give it an is_weekend(day) method, or use get_calendar()."
            )
        return bool(self.calendar.is_weekend(day))

    def count_from(self, first: date, day: date) -> int | None:
        """How many working days lie from ``first`` to the day before ``day``, or None if any of those is unknown."""
        if first < day and self.is_open(first) is None:
            return None
        # In two parts, so that the months since ``first`` are counted once a month, and not for every day.
        this_month = max(first, day.replace(day=1))
        months, days = self._count_once(first, this_month), self._count_until(this_month, day)
        return None if months is None or days is None else months + days

    def walk(self, origin: date, count: int) -> Walk:
        """To the ``count``-th working day after ``origin``, or before it if ``count`` is negative."""
        step, near, last, unknown = 1 if count > 0 else -1, None, origin, 0
        for passed, (last, is_unknown) in enumerate(self._possible_past(origin, step), start=1):
            unknown += is_unknown
            near = last if passed == abs(count) else near
            if near and passed - unknown + self._fewest_open(unknown) >= abs(count):
                return Walk(near, last)
        limit = day_in_month(month_number(last) + (GIVE_UP_MONTHS + 3) * step, 1)
        return Walk(near or limit, limit, arrived=near is not None)

    def _possible_past(self, origin: date, step: int) -> Iterator[tuple[date, bool]]:
        """Each day that is open or unknown, in the order in which a walk meets them, and whether it is unknown."""
        number, empty = month_number(origin), 0
        while empty < GIVE_UP_MONTHS and number in _WALKABLE_MONTHS:
            days, unknown = self._month(number)
            ahead = days[bisect_right(days, origin) :] if step > 0 else days[: bisect_left(days, origin)][::-1]
            yield from ((day, day in unknown) for day in ahead)
            number, empty = number + step, 0 if ahead else empty + 1

    def _count_until(self, first: date, stop: date) -> int | None:
        return None if self.unknown(first, stop - DAY) else len(self.possible(first, stop - DAY))

    def _fewest_open(self, unknown: int) -> int:
        """How many of that many unknown days in a row are taken to be open, at the very least."""
        if unknown <= ASSUMED_CLOSURE_DAYS:
            return 0
        closure, stride = self._slowest_pace
        return max(0, (unknown - closure - 1) // stride + 1)

    @cached_property
    def _slowest_pace(self) -> tuple[int, int]:
        """The longest closure, and the most days per working day after it, to allow for beyond the data."""
        if not isinstance(self.calendar, Calendar):
            return ASSUMED_CLOSURE_DAYS, ASSUMED_DAYS_PER_WORKING_DAY
        last = self.calendar.last_day or (self.calendar.first_day or date(2000, 1, 1)) + 364 * DAY
        first = last - 364 * DAY
        opened = self.possible(first, last)
        closure = max((after - before).days - 1 for before, after in pairwise([first - DAY, *opened, last + DAY]))
        stride = -(-365 // max(len(opened), 1))
        return max(closure, ASSUMED_CLOSURE_DAYS), max(stride, ASSUMED_DAYS_PER_WORKING_DAY)

    def _compile(self, number: int) -> _Month:
        first, last = day_in_month(number, 1), day_in_month(number, 31)
        if isinstance(self.calendar, Calendar):
            try:
                return _Month(tuple(within(self.calendar.working_days_in_year(first.year), first, last)), frozenset())
            except CalendarRangeError:
                pass  # Single days of such a year may still be known.
        possible, unknown = [], []
        for day in days_from(first, last):
            try:
                if self.calendar.is_working_day(day):
                    possible.append(day)
            except CalendarRangeError:
                possible.append(day)
                unknown.append(day)
        return _Month(tuple(possible), frozenset(unknown))


_shared = lru_cache(maxsize=64)(WorkingDays)


class Position(NamedTuple):
    """Working day ``number`` of ``calendar``, where 1 is the first after ``origin`` and 0 the last up to it."""

    origin: date
    number: int
    calendar: WorkingDays


class Candidates(NamedTuple):
    """One date or, near the edge of the data, the dates that it might be. What surely finds nothing gives None."""

    days: tuple[date, ...]  # It is one of these, which are in order...
    certain: bool = True  # ...unless this is False: then it may be none at all.
    # The count that found it. With this, "the working day before an unknown January's first" is December's last.
    position: Position | None = None

    @property
    def known(self) -> date | None:
        """The date, if there is no doubt about it."""
        return self.days[0] if self.certain and len(self.days) == 1 else None

    def __str__(self) -> str:
        if self.known:
            return dated(self.known)
        first, last = self.days[0], self.days[-1]
        days = dated(first) if first == last else f"a day from {first} to {last}"
        return f"{'' if self.certain else 'perhaps '}{days} (it depends on days beyond the calendar's data)"

    def where(self, holds: Callable[[date], bool | None]) -> Candidates | None:
        """What is left if a condition must hold. It answers None where it depends on days beyond the data."""
        answers = {day: holds(day) for day in self.days}
        if all(answers.values()):
            return self
        possible = tuple(day for day in self.days if answers[day] is not False)
        return Candidates(possible, certain=False) if possible else None

    def clipped(self, first: date, last: date) -> Candidates | None:
        """What is left when only the days from ``first`` to ``last`` are acceptable."""
        return self.where(lambda day: first <= day <= last)

    def each(self, move: Callable[[date], Candidates | None]) -> Candidates | None:
        """What ``move`` gives for whichever of the days comes about."""
        if self.known:
            return move(self.days[0])
        found = [moved for day in self.days if (moved := move(day))]
        certain = self.certain and len(found) == len(self.days) and all(moved.certain for moved in found)
        if found and all(moved is found[0] for moved in found):
            return found[0]._replace(certain=certain)  # With its position.
        return Candidates(tuple(sorted({day for moved in found for day in moved.days})), certain) if found else None


def or_else(first: Candidates | None, second: Candidates | None) -> Candidates | None:
    """``first`` if it comes about, else ``second``."""
    if first is None or second is None or first.certain:
        return first or second
    return Candidates(tuple(sorted({*first.days, *second.days})), second.certain)


def working_day_at(origin: date, position: int, calendar: WorkingDays) -> Candidates | None:
    """The working day at ``position``: 1 is the first after ``origin``, and 0 the last up to it."""
    near, far, arrived = calendar.walk(origin, position) if position > 0 else calendar.walk(origin + DAY, position - 1)
    if not arrived:
        return None
    days = (near,) if near == far else tuple(calendar.possible(min(near, far), max(near, far)))
    return Candidates(days, position=Position(origin, position, calendar))


def refuse_to_guess(day: date, calendars: Sequence[WorkingDays]) -> NoReturn:
    """Raise a calendar's own range error, for the unknown day nearest to ``day``."""
    try:
        for distance in range(_MARGIN_YEARS * 365):
            for way, each in product((-1, 1), calendars):
                each.calendar.is_working_day(day + way * distance * DAY)
    except CalendarRangeError as error:
        error.add_note(f"Whether the rules select {day} depends on days that the calendar does not know.")
        raise
    raise RuleError(f"the calendar {calendars[0].calendar!r} changed its answers near {day}. It must not change.")
