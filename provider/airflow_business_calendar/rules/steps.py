"""Steps: what happens to a rule's anchor, in order. A step moves a date, drops it, or gives it times.

Each class owns what it does to a date, how far that reaches, and its words. Its name and fields are its stored form, so
they must stay. These are the steps that the engine and ``ScheduleRule`` need; every other is beside its builder.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from functools import cache
from typing import Any, ClassVar, get_type_hints

from airflow_business_calendar.calendars import Calendar, calendar_from_payload
from airflow_business_calendar.clock import DAY
from airflow_business_calendar.rules.periods import Span, whole_months
from airflow_business_calendar.rules.vocabulary import Count
from airflow_business_calendar.rules.working_days import Candidates, WorkingDays, or_else, working_day_at
from airflow_business_calendar.stored.codec import Json, from_json, to_json
from airflow_business_calendar.times_of_day import ParsedTimes, describe_times, times_from_payload, times_to_payload
from airflow_business_calendar.wording import counted, dated

_STEPS: dict[str, type[Step]] = {}
_field_types = cache(get_type_hints)


class Step(ABC):
    """One operation on a date. Its methods are given the step's own ``calendar``, or else the rule's."""

    name: ClassVar[str]
    moves: ClassVar[bool] = False
    calendar: Calendar | None = None

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            _STEPS[cls.name] = cls

    @abstractmethod
    def apply(self, day: Candidates, calendar: WorkingDays, period: Span, /) -> Candidates | None:
        """What becomes of the date of ``period``. None if there is surely no run."""

    @abstractmethod
    def describe(self, text: str, /) -> str:
        """The description ``text`` of the rule so far, extended by this step."""

    @abstractmethod
    def narrate(self, before: Candidates, after: Candidates | None, calendar: WorkingDays, /) -> str:
        """What it did to one date, as a sentence. Empty if that is not worth telling."""

    def reach(self, days: Span, _sign: int, _calendar: WorkingDays, /) -> Span:
        """A span that holds every date that ``days`` can move to (sign 1) or can have come from (sign -1)."""
        return days

    @property
    def gives_working_days(self) -> bool:
        """Whether every date that it gives is open on its calendar."""
        return False

    @property
    def cycle_years(self) -> int:
        """How many years its pattern takes to come round, which sets how far a search for the next day looks."""
        return 1

    def to_payload(self) -> Json:
        calendar = {"calendar": self.calendar.to_payload()} if self.calendar else {}
        others = {name: value for name, value in vars(self).items() if name != "calendar" and value is not None}
        return {"step": self.name, **calendar, **to_json(others)}

    @staticmethod
    def from_payload(payload: Mapping[str, Any]) -> Step:
        values = dict(payload)
        kind = _STEPS[values.pop("step")]
        return kind(**{name: kind._read_field(name, value) for name, value in values.items()})

    @classmethod
    def _read_field(cls, name: str, value: Any) -> object:
        return calendar_from_payload(value) if name == "calendar" else from_json(value, _field_types(cls)[name])

    @property
    def on_calendar(self) -> str:
        """The words that name its own calendar, if it has one."""
        return f" on {self.calendar.label}" if self.calendar else ""


ROLLS = ("previous", "next", "modified_previous", "modified_next", "nearest")
_WAYS = {-1: "previous", 0: "nearest", 1: "next"}


@dataclass(frozen=True)
class Roll(Step):
    """Moves a closed day to a working day, at most ``grace_days`` away."""

    name = "roll"
    moves = gives_working_days = True
    how: str  # One of ROLLS.
    calendar: Calendar | None = None
    grace_days: int | None = None

    def apply(self, day: Candidates, calendar: WorkingDays, _period: Span, /) -> Candidates | None:
        if day.position and day.position.calendar is calendar:
            return day  # It was found by counting this calendar's working days, so it is one.
        return day.each(lambda start: _within_grace(start, self._roll(start, calendar), self.grace_days))

    def reach(self, days: Span, sign: int, calendar: WorkingDays, /) -> Span:
        if self._stays_in_month:
            return whole_months(*days)
        start = days.start if self._direction == sign else calendar.walk(days.start, -1).far
        return Span(start, days.end if self._direction == -sign else calendar.walk(days.end, 1).far)

    def describe(self, text: str, /) -> str:
        if text == "every closed day" and self in (Roll("next"), Roll("previous")):
            return f"the {'first working day after' if self._direction > 0 else 'last working day before'} each closure"
        turn = f" in the month, else the {_WAYS[-self._direction]}" if self._stays_in_month else ""
        grace = f", within {counted(self.grace_days, 'calendar day')}" if self.grace_days else ""
        return f"{text} (if closed{self.on_calendar}, the {_WAYS[self._direction]} working day{turn}{grace})"

    def narrate(self, before: Candidates, after: Candidates | None, calendar: WorkingDays, /) -> str:
        day, way = before.days[0], _WAYS[self._direction]
        state = f"{calendar.describe(day) if before.known else 'it may be closed'}{self.on_calendar}"
        if before.known and calendar.is_open(day):
            return f"{state}, so it stands"
        if after is None:
            limit = f" within grace_days={self.grace_days}" if self.grace_days else ""
            return f"{state}; there is no {way} working day{' in the month' if self._stays_in_month else ''}{limit}"
        if after.known and (after.known - day).days * self._direction < 0:
            other = _WAYS[-self._direction]
            return f"{state}; the {way} working day is in another month, so it takes the {other}, {after}"
        return f"{state}; the {way} working day is {after}"

    @property
    def _direction(self) -> int:
        """The way that it tries first, or 0 for the nearer one."""
        return 0 if self.how == "nearest" else 1 if self.how.endswith("next") else -1

    @property
    def _stays_in_month(self) -> bool:
        return self.how.startswith("modified")

    def _roll(self, day: date, calendar: WorkingDays) -> Candidates | None:
        if calendar.is_open(day):
            return Candidates((day,))
        if self.how == "nearest":
            return _nearer(day, _first_open(day, -1, calendar), _first_open(day, 1, calendar))
        moved = _first_open(day, self._direction, calendar)
        if not self._stays_in_month:
            return moved
        month = whole_months(day, day)
        if (moved := moved and moved.clipped(*month)) and moved.certain:
            return moved
        turned = _add_working_days(day, -self._direction, calendar)
        return or_else(moved, turned and turned.clipped(*month))


def _add_working_days(day: date, count: int, calendar: WorkingDays) -> Candidates | None:
    """``count`` working days after ``day``, or before it if negative. ``day`` counts as 0, open or closed."""
    return working_day_at(day, count, calendar) if count > 0 else working_day_at(day - DAY, count + 1, calendar)


def _first_open(day: date, direction: int, calendar: WorkingDays) -> Candidates | None:
    """The first working day from ``day`` on, or back. An unknown ``day`` may be it."""
    return _add_working_days(day - direction * DAY, direction, calendar)


def _nearer(day: date, before: Candidates | None, after: Candidates | None) -> Candidates | None:
    if before is None or after is None:
        return before or after
    # A day on one side can win only if the other side's may be further off. A tie goes forward.
    earlier = [each for each in before.days if day - each < after.days[-1] - day]
    later = [each for each in after.days if each - day <= day - before.days[0]]
    return Candidates(tuple(sorted({*earlier, *later})))


def _within_grace(start: date, moved: Candidates | None, grace_days: int | None) -> Candidates | None:
    """``moved``, if it is at most ``grace_days`` calendar days from ``start``."""
    return moved.clipped(start - grace_days * DAY, start + grace_days * DAY) if moved and grace_days else moved


@dataclass(frozen=True)
class Offset(Step):
    """Moves a date by so many working or calendar days, and by at most ``grace_days`` calendar days."""

    name = "offset"
    moves = True
    offset: int
    count: Count
    calendar: Calendar | None = None
    grace_days: int | None = None

    @property
    def gives_working_days(self) -> bool:
        return self.count is Count.OPERATING

    def apply(self, day: Candidates, calendar: WorkingDays, _period: Span, /) -> Candidates | None:
        if self.count is Count.CALENDAR:
            return Candidates(tuple(each + self.offset * DAY for each in day.days), day.certain)
        counted_on = None
        if not day.known and day.position and day.position.calendar is calendar:
            counted_on = working_day_at(day.position.origin, day.position.number + self.offset, calendar)

        def move(start: date) -> Candidates | None:
            return _within_grace(start, counted_on or _add_working_days(start, self.offset, calendar), self.grace_days)

        return day.each(move)

    def reach(self, days: Span, sign: int, calendar: WorkingDays, /) -> Span:
        offset = self.offset * sign
        if self.count is Count.CALENDAR:
            return Span(days.start + offset * DAY, days.end + offset * DAY)
        if offset > 0:
            return Span(calendar.walk(days.start - DAY, offset).near, calendar.walk(days.end, offset).far)
        return Span(calendar.walk(days.start, offset).far, calendar.walk(days.end + DAY, offset).near)

    def describe(self, text: str, /) -> str:
        grace = f" (if that takes at most {counted(self.grace_days, 'calendar day')})" if self.grace_days else ""
        return f"{text}, then {self._move}{grace}"

    def narrate(self, _before: Candidates, after: Candidates | None, _calendar: WorkingDays, /) -> str:
        if after:
            return f"{self._move} is {after}"
        if self.grace_days:
            return f"{self._move} is further than offset_grace_days={self.grace_days}"
        return f"{self._move} does not exist, as the calendar stays closed"

    @property
    def _move(self) -> str:
        days = counted(abs(self.offset), "working day" if self.count is Count.OPERATING else "calendar day")
        return f"{days} {'earlier' if self.offset < 0 else 'later'}{self.on_calendar}"


@dataclass(frozen=True)
class NotInEarlierMonth(Step):
    """Drops a date that lies before the calendar month in which its period opens."""

    name = "scope"
    is_remote: bool  # Only a closure of weeks could carry the date so far, so a description need not mention it.

    def apply(self, day: Candidates, _calendar: WorkingDays, period: Span, /) -> Candidates | None:
        return day.clipped(period.start.replace(day=1), date.max)

    def describe(self, text: str, /) -> str:
        return text if self.is_remote else f"{text}, unless that is in an earlier month"

    def narrate(self, before: Candidates, after: Candidates | None, _calendar: WorkingDays, /) -> str:
        return "" if after else f"scope='period' drops {before} for lying in an earlier month"


@dataclass(frozen=True)
class RunAt(Step):
    """Gives the rule's days times of their own."""

    name = "run_at"
    times: ParsedTimes

    def apply(self, day: Candidates, _calendar: WorkingDays, _period: Span, /) -> Candidates | None:
        return day

    def describe(self, text: str, /) -> str:
        comma = "," if "," in text else ""  # Or the time would seem to belong to the last clause alone.
        return f"{text}{comma} {describe_times(self.times)}"

    def narrate(self, _before: Candidates, _after: Candidates | None, _calendar: WorkingDays, /) -> str:
        return f"it runs {describe_times(self.times)}"

    def to_payload(self) -> Json:
        return {"step": self.name, "times": times_to_payload(self.times)}

    @classmethod
    def _read_field(cls, _name: str, value: Any) -> object:
        return times_from_payload(value)


class Filter(Step):
    """Keeps some days and drops the others. All but ``SkipClosed`` pick their days from a daily anchor."""

    @abstractmethod
    def keeps(self, day: date, calendar: WorkingDays, /) -> bool | None:
        """Whether ``day`` is one of them, or None if that depends on days beyond the calendar's data."""

    def apply(self, day: Candidates, calendar: WorkingDays, _period: Span, /) -> Candidates | None:
        return day.where(lambda each: self.keeps(each, calendar))

    def narrate(self, before: Candidates, after: Candidates | None, _calendar: WorkingDays, /) -> str:
        return f"{dated(before.days[0])} is {'' if after else 'not '}among {self.describe('the days')}"


@dataclass(frozen=True)
class SkipClosed(Filter):
    """Drops a closed day."""

    name = "skip"
    gives_working_days = True

    def keeps(self, day: date, calendar: WorkingDays, /) -> bool | None:
        return calendar.is_open(day)

    def describe(self, text: str, /) -> str:
        return f"{text} (if it is a working day)"

    def narrate(self, before: Candidates, after: Candidates | None, calendar: WorkingDays, /) -> str:
        return f"{calendar.describe(before.days[0])}, so it {'stands' if after else 'is skipped'}"
