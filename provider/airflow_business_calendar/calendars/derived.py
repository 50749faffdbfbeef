"""Calendars made from other calendars. A day is known whenever the known parts are enough to decide it."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import date
from functools import reduce
from operator import and_, or_
from typing import Any, ClassVar

from airflow_business_calendar.calendars.calendar import Calendar, year_table
from airflow_business_calendar.calendars.sourced import SourcedCalendar
from airflow_business_calendar.calendars.table import YearTable, has, to_bits


@dataclass(frozen=True, slots=True, repr=False)
class _Joint(Calendar):
    symbol: ClassVar[str]
    key: ClassVar[str]
    members: tuple[Calendar, ...]

    @classmethod
    def of(cls, *calendars: Calendar) -> Calendar:
        """Join calendars, so that ``a & b & c`` has three members and ``a & a`` is ``a``."""
        members = {member: None for each in calendars for member in (each.members if type(each) is cls else [each])}
        return cls(tuple(members)) if len(members) > 1 else calendars[0]

    @property
    def label(self) -> str:
        return f" {self.symbol} ".join(map(_operand, self.members))

    @property
    def _parts(self) -> tuple[SourcedCalendar, ...]:
        return tuple(part for member in self.members for part in member._parts)

    @property
    def _exchanges(self) -> tuple[SourcedCalendar, ...]:
        return tuple(part for member in self.members for part in member._exchanges)

    def _why_closed(self, day: date) -> str:
        closed = [member for member in self.members if has(year_table(member, day.year).closed, day)]
        reasons = [member._why_closed(day) for member in closed]
        if len(closed) == len(self.members) and len(set(reasons)) == 1:
            return reasons[0]
        return "; ".join(f"{reason} ({member.label})" for member, reason in zip(closed, reasons, strict=True))

    def _is_estimated(self, day: date) -> bool:
        return any(member._is_estimated(day) for member in self.members)

    def _definition(self) -> dict[str, Any]:
        return {self.key: [member._definition() for member in self.members]}


class BothOpen(_Joint):
    """``a & b``."""

    __slots__ = ()
    symbol: ClassVar[str] = "&"
    key: ClassVar[str] = "all_of"

    def _compile(self, year: int) -> YearTable:
        opens, closeds = zip(*(year_table(member, year) for member in self.members), strict=True)
        return YearTable(open=reduce(and_, opens), closed=reduce(or_, closeds))


class EitherOpen(_Joint):
    """``a | b``."""

    __slots__ = ()
    symbol: ClassVar[str] = "|"
    key: ClassVar[str] = "any_of"

    def _compile(self, year: int) -> YearTable:
        opens, closeds = zip(*(year_table(member, year) for member in self.members), strict=True)
        return YearTable(open=reduce(or_, opens), closed=reduce(and_, closeds))


@dataclass(frozen=True, slots=True, repr=False)
class Inverted(Calendar):
    """Open on the days that ``base`` is closed."""

    base: Calendar

    @property
    def label(self) -> str:
        return f"{_operand(self.base)} closed days"

    @property
    def _parts(self) -> tuple[SourcedCalendar, ...]:
        return self.base._parts

    @property
    def _exchanges(self) -> tuple[SourcedCalendar, ...]:
        return ()

    def _compile(self, year: int) -> YearTable:
        table = year_table(self.base, year)
        return YearTable(open=table.closed, closed=table.open)

    def _why_closed(self, _day: date) -> str:
        return f"a working day on {self.base.label}"

    def _is_estimated(self, day: date) -> bool:
        return self.base._is_estimated(day)

    def _definition(self) -> dict[str, Any]:
        return {"inverted": self.base._definition()}


@dataclass(frozen=True, slots=True, repr=False)
class WithDates(Calendar):
    """``base`` with some days decided by the user. No day is in both sets."""

    base: Calendar
    excluded: frozenset[date]
    included: frozenset[date]

    @property
    def label(self) -> str:
        return self.base.label

    @property
    def _parts(self) -> tuple[SourcedCalendar, ...]:
        return self.base._parts

    @property
    def _exchanges(self) -> tuple[SourcedCalendar, ...]:
        return self.base._exchanges

    def _compile(self, year: int) -> YearTable:
        table = year_table(self.base, year)
        excluded, included = to_bits(self.excluded, year), to_bits(self.included, year)
        return YearTable(open=table.open & ~excluded | included, closed=table.closed & ~included | excluded)

    def _why_closed(self, day: date) -> str:
        return self.base._why_closed(day) if has(year_table(self.base, day.year).closed, day) else "excluded date"

    def _is_estimated(self, day: date) -> bool:
        return day not in self.excluded and day not in self.included and self.base._is_estimated(day)

    def _definition(self) -> dict[str, Any]:
        return {
            "base": self.base._definition(),
            "exclude": sorted(map(date.isoformat, self.excluded)),
            "include": sorted(map(date.isoformat, self.included)),
        }


def _operand(calendar: Calendar) -> str:
    """A label, in brackets if it would otherwise bind wrongly inside a longer one."""
    label = calendar.label
    return f"({label})" if " & " in label or " | " in label else label
