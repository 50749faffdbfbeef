"""What a calendar is made of: the ways to join, invert and edit its sources, which are in ``known_years``.

A definition is a tree. Each node makes its table of a year from its children's, and a day is known whenever the known
parts are enough to decide it.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import MINYEAR, date
from functools import lru_cache, reduce
from operator import and_, or_
from typing import TYPE_CHECKING, ClassVar

from airflow_business_calendar.calendars.source import (
    YearTable,
    has,
    to_bits,
)
from airflow_business_calendar.recurrence import days_in_year

if TYPE_CHECKING:
    from airflow_business_calendar.calendars.known_years import FromSource


class Definition(ABC):
    """A node of the tree. Unless it says otherwise, it answers as its children do."""

    __slots__ = ()

    @property
    @abstractmethod
    def children(self) -> tuple[Definition, ...]:
        """The definitions that this one is made from."""

    @abstractmethod
    def compile(self, year: int, tables: Sequence[YearTable], /) -> YearTable:
        """The table of ``year``, from each child's."""

    @property
    def label(self) -> str:
        return self.children[0].label

    @property
    def zones(self) -> set[str | None]:
        """The zones of the places that it describes."""
        return {zone for child in self.children for zone in child.zones}

    @property
    def exchanges(self) -> list[FromSource]:
        """The sources whose sessions fall on its working days."""
        return [exchange for child in self.children for exchange in child.exchanges]

    def why_closed(self, day: date, /) -> str:
        """The reason for a day that it closes."""
        return self.children[0].why_closed(day)

    def is_estimated(self, day: date) -> bool:
        return any(child.is_estimated(day) for child in self.children)

    def is_assumed(self, day: date) -> bool:
        return any(child.is_assumed(day) for child in self.children)

    def is_weekend(self, day: date, /) -> bool:
        return any(child.is_weekend(day) for child in self.children)

    def closes(self, day: date) -> bool:
        """Whether ``day`` is known to be closed."""
        return has(year_table(self, day.year).closed, day)

    @property
    def depth(self) -> int:
        return 1 + max((child.depth for child in self.children), default=0)

    def nodes(self) -> Iterator[Definition]:
        """This definition and every one below it."""
        yield self
        for child in self.children:
            yield from child.nodes()

    def sources(self) -> list[FromSource]:
        return [source for child in self.children for source in child.sources()]


@lru_cache(maxsize=16384)
def year_table(definition: Definition, year: int) -> YearTable:
    """A definition's year, compiled once for all equal definitions in the process."""
    return definition.compile(year, [year_table(child, year) for child in definition.children])


@lru_cache(maxsize=64)
def by_year(named_days: frozenset[tuple[date, str]]) -> dict[int, dict[date, str]]:
    years: dict[int, dict[date, str]] = {}
    for day, name in named_days:
        years.setdefault(day.year, {})[day] = name
    return years


@dataclass(frozen=True, slots=True)
class Joint(Definition):
    """Two or more definitions, joined by one operator."""

    symbol: ClassVar[str]
    #: Whether one closed member decides a day. Otherwise one open member does.
    closed_decides: ClassVar[bool]
    members: tuple[Definition, ...]

    @classmethod
    def of(cls, *operands: Definition) -> Definition:
        """Join definitions, so that ``a & b & c`` has three members and ``a & a`` is ``a``."""
        members: list[Definition] = []
        for operand in operands:
            members += operand.members if isinstance(operand, cls) else [operand]
        distinct = tuple(dict.fromkeys(members))
        return cls(distinct) if len(distinct) > 1 else distinct[0]

    @property
    def children(self) -> tuple[Definition, ...]:
        return self.members

    @property
    def label(self) -> str:
        return f" {self.symbol} ".join(map(_bracketed_label, self.members))

    def why_closed(self, day: date) -> str:
        reasons = {member: member.why_closed(day) for member in self.members if member.closes(day)}
        all_agree = len(reasons) == len(self.members) and len(set(reasons.values())) == 1
        if all_agree:
            return reasons[self.members[0]]
        return "; ".join(f"{reason} ({member.label})" for member, reason in reasons.items())

    def is_assumed(self, day: date) -> bool:
        announced = [member for member in self.members if not member.is_assumed(day)]
        is_decided = any(member.closes(day) == self.closed_decides for member in announced)
        return len(announced) < len(self.members) and not is_decided


class BothOpen(Joint):
    """``a & b``."""

    __slots__ = ()
    symbol: ClassVar[str] = "&"
    closed_decides: ClassVar[bool] = True

    def compile(self, _year: int, tables: Sequence[YearTable]) -> YearTable:
        open_sets, closed_sets = zip(*tables, strict=True)
        return YearTable(open=reduce(and_, open_sets), closed=reduce(or_, closed_sets))


class EitherOpen(Joint):
    """``a | b``."""

    __slots__ = ()
    symbol: ClassVar[str] = "|"
    closed_decides: ClassVar[bool] = False

    def compile(self, _year: int, tables: Sequence[YearTable]) -> YearTable:
        open_sets, closed_sets = zip(*tables, strict=True)
        return YearTable(open=reduce(or_, open_sets), closed=reduce(and_, closed_sets))

    def is_weekend(self, day: date) -> bool:
        return all(member.is_weekend(day) for member in self.members)


@dataclass(frozen=True, slots=True)
class Wrapper(Definition):
    """A definition that changes one other."""

    base: Definition

    @property
    def children(self) -> tuple[Definition]:
        return (self.base,)


class Inverted(Wrapper):
    """Open on the days that ``base`` is closed."""

    __slots__ = ()

    @property
    def label(self) -> str:
        return f"{_bracketed_label(self.base)} closed days"

    @property
    def exchanges(self) -> list[FromSource]:
        return []

    def compile(self, _year: int, tables: Sequence[YearTable]) -> YearTable:
        (base,) = tables
        return YearTable(open=base.closed, closed=base.open)

    def why_closed(self, _day: date) -> str:
        return f"a working day on {self.base.label}"

    def is_weekend(self, _day: date) -> bool:
        return False


@dataclass(frozen=True, slots=True)
class WithDates(Wrapper):
    """``base`` with some days decided by the user. No day is in both sets."""

    excluded: frozenset[date]
    included: frozenset[date]
    #: Those of the excluded days that have a reason, each with it.
    reasons: frozenset[tuple[date, str]]

    @classmethod
    def of(cls, base: Definition, closures: Mapping[date, str | None], included: frozenset[date]) -> WithDates:
        """Put dates on top of ``base``. They merge with those that it has, so that edits in a loop do not nest."""
        excluded = frozenset(closures) - included
        reasons = {day: reason for day, reason in closures.items() if reason}
        if isinstance(base, WithDates):
            excluded, included = (base.excluded - included) | excluded, (base.included - excluded) | included
            reasons = dict(base.reasons) | reasons
            base = base.base
        return cls(base, excluded, included, frozenset(pair for pair in reasons.items() if pair[0] in excluded))

    def compile(self, year: int, tables: Sequence[YearTable]) -> YearTable:
        (base,) = tables
        excluded, included = to_bits(self.excluded, year), to_bits(self.included, year)
        return YearTable(open=base.open & ~excluded | included, closed=base.closed & ~included | excluded)

    def why_closed(self, day: date) -> str:
        if reason := by_year(self.reasons).get(day.year, {}).get(day):
            return reason
        return self.base.why_closed(day) if self.base.closes(day) else "excluded date"

    def is_estimated(self, day: date) -> bool:
        return day not in self.excluded and day not in self.included and self.base.is_estimated(day)

    def is_assumed(self, day: date) -> bool:
        return day not in self.excluded and day not in self.included and self.base.is_assumed(day)


@dataclass(frozen=True, slots=True)
class WithRecurrence(Wrapper):
    """``base``, closed on the days of an iCalendar recurrence rule."""

    rrule: str
    #: The rule's first day. None for one that holds in every year.
    starting: date | None
    reason: str

    def days(self, year: int) -> frozenset[date]:
        return days_in_year(self.rrule, self.starting or date(max(year - 1, MINYEAR), 1, 1), year)

    def compile(self, year: int, tables: Sequence[YearTable]) -> YearTable:
        (base,), closed = tables, to_bits(self.days(year), year)
        return YearTable(open=base.open & ~closed, closed=base.closed | closed)

    def why_closed(self, day: date) -> str:
        return self.base.why_closed(day) if self.base.closes(day) else self.reason

    def is_assumed(self, day: date) -> bool:
        return day not in self.days(day.year) and self.base.is_assumed(day)


@dataclass(frozen=True, slots=True)
class Named(Wrapper):
    """``base`` under a company's own name, and in its zone if it gives one."""

    name: str
    timezone: str | None

    @property
    def label(self) -> str:
        return self.name

    @property
    def zones(self) -> set[str | None]:
        return {self.timezone} if self.timezone else self.base.zones

    def compile(self, _year: int, tables: Sequence[YearTable]) -> YearTable:
        return tables[0]


def _bracketed_label(definition: Definition) -> str:
    """A label, in brackets if it would otherwise bind wrongly inside a longer one."""
    label = definition.label
    return f"({label})" if " & " in label or " | " in label else label
