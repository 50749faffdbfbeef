"""``SelectedDays``: the days that run, for the timetable, the sensors and the command line."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from functools import lru_cache
from typing import Any, Generic, TypeVar, overload

from airflow_business_calendar.calendars import Calendar, WorkingDayCalendar, as_calendar
from airflow_business_calendar.clock import as_date
from airflow_business_calendar.rules.describe import describe_rules
from airflow_business_calendar.rules.engine import Engine
from airflow_business_calendar.rules.explain import Explanation, explain_rules, explain_working_day
from airflow_business_calendar.rules.periods import Span, as_base_day, as_rule_date
from airflow_business_calendar.rules.presets import RuleLike, build_rules
from airflow_business_calendar.rules.rule import ScheduleRule
from airflow_business_calendar.rules.selection import Selection
from airflow_business_calendar.rules.table import NO_DAYS, Table, build_table
from airflow_business_calendar.rules.validation import DroppedPeriod, find_dropped_periods, validate_rules
from airflow_business_calendar.rules.vocabulary import RuleError
from airflow_business_calendar.rules.working_days import within, working_days_of

_AnyCalendar = TypeVar("_AnyCalendar", bound=WorkingDayCalendar)


@dataclass(frozen=True, slots=True)
class SelectedDays(Generic[_AnyCalendar]):
    """The days that ``rules`` yield on ``calendar``; without rules, its working days. Made by ``select_days``.

    An answer that depends on days beyond the calendar's data raises ``CalendarRangeError``. No other does.
    """

    calendar: _AnyCalendar
    rules: tuple[ScheduleRule, ...] | None
    base_day: int
    _selection: Selection = field(compare=False, repr=False)

    def __contains__(self, day: date) -> bool:
        day = as_rule_date(day, "day")
        table = self._selection.table(day.year)
        return self._sure(day, table) in table.sources

    def first_on_or_after(self, day: date, until: date | None = None) -> date | None:
        """The first selected day from ``day`` on, or None if there is none, or none up to and including ``until``."""
        day, until = _plain(day), date.max if until is None else _plain(until)
        table = self._selection.table(day.year)
        index = bisect_left(table.days, day)
        if index == len(table.days):
            table, index = self._next_table(day.year + 1, until.year, 1), 0
        if not table.days or table.days[index] > until:
            return None
        return self._sure(table.days[index], table)

    def last_on_or_before(self, day: date, since: date | None = None) -> date | None:
        """The last selected day up to ``day``, or None if there is none, or none from ``since`` on."""
        day, since = _plain(day), date.min if since is None else _plain(since)
        table = self._selection.table(day.year)
        index = bisect_right(table.days, day) - 1
        if index < 0:
            table = self._next_table(day.year - 1, since.year, -1)
        if not table.days or table.days[index] < since:
            return None
        return self._sure(table.days[index], table)

    def between(self, start: date, end: date) -> list[date]:
        """The selected days from ``start`` to ``end``, inclusive."""
        start, end = _plain(start), _plain(end)
        tables = map(self._selection.table, range(start.year, end.year + 1))
        return [self._sure(day, table) for table in tables for day in within(table.days, start, end)]

    def anchor_of(self, day: date) -> date:
        """The anchor that the deciding rule moved to the selected ``day``; of several, the nearest."""
        day = _plain(day)
        table = self._selection.table(day.year)
        source = table.sources.get(self._sure(day, table))
        if source is None:
            raise RuleError(f"{day} has no anchor, because it is not a selected day ({self.describe()}).")
        return source.anchor or self._selection.calendar.refuse_to_guess(day)

    def explain(self, day: date) -> Explanation:
        """Why ``day`` is selected or not, stage by stage."""
        day = as_rule_date(day, "day")
        if not self.rules:
            return explain_working_day(self._selection, day, selected=day in self)
        return explain_rules(self._selection, day, self.base_day, selected=day in self)

    def describe(self) -> str:
        """The selection as a noun phrase, such as "the last working day of each month"."""
        return describe_rules(self.rules or (), self.base_day)

    def validate(self, today: date | None = None) -> None:
        """Refuse a list that can never run, and warn if a default scope drops runs, looking from ``today``."""
        validate_rules(self._selection, self.rules or (), self.base_day, today or datetime.now(UTC).date())

    def dropped_periods(self, start: date, end: date) -> list[DroppedPeriod]:
        """The runs that a rule's scope drops, for the anchors from ``start`` to ``end``."""
        span = Span(as_rule_date(start, "start"), as_rule_date(end, "end"))
        return [dropped for engine in self._selection.engines for dropped in find_dropped_periods(engine, span)]

    def __reduce__(self) -> tuple[Any, ...]:
        return select_days, (self.calendar, self.rules, self.base_day)

    def _sure(self, day: date, table: Table) -> date:
        if day in table.in_doubt:
            self._selection.calendar.refuse_to_guess(day)
        return day

    def _next_table(self, start: int, stop: int, step: int) -> Table:
        """The first table with any days, from year ``start`` to ``stop``; else an empty one."""
        selection = self._selection
        if (stop - start) * step < 0:
            return NO_DAYS
        # Nearly always it is the very next, so the plan for a long search is made only when needed.
        if (table := selection.table(start)).days:
            return table
        tables = map(selection.table, selection.years(start, stop, step))
        return next((table for table in tables if table.days), NO_DAYS)


@overload
def select_days(
    calendar: Calendar | str, rules: Iterable[RuleLike] | None = None, base_day: int = 1
) -> SelectedDays[Calendar]: ...
@overload
def select_days(
    calendar: _AnyCalendar, rules: Iterable[RuleLike] | None = None, base_day: int = 1
) -> SelectedDays[_AnyCalendar]: ...
def select_days(
    calendar: WorkingDayCalendar | str, rules: Iterable[RuleLike] | None = None, base_day: int = 1
) -> SelectedDays[Any]:
    """The days that ``rules`` yield on ``calendar``; with ``rules=None``, its working days."""
    built, base_day = tuple(build_rules(rules)), as_base_day(base_day)
    if rules is not None and not built:
        raise RuleError(
            "rules is empty, so nothing would ever run. Add a rule, or give rules=None for every working day."
        )
    if isinstance(calendar, str):
        calendar = as_calendar(calendar)
    if isinstance(calendar, Calendar):
        return SelectedDays(calendar, built or None, base_day, _shared_selection(calendar, built, base_day))
    return SelectedDays(calendar, built or None, base_day, _new_selection(calendar, built, base_day))


def resolve_rules(
    rules: Iterable[RuleLike], day: date, calendar: WorkingDayCalendar | str, base_day: int = 1
) -> ScheduleRule | None:
    """The rule that gives ``day`` its run, the last of several; None if no rule yields it, or it is excluded."""
    day, built, working_days = as_rule_date(day, "day"), build_rules(rules), working_days_of(calendar)
    table = build_table([Engine(rule, working_days, as_base_day(base_day)) for rule in built], Span(day, day))
    if day in table.in_doubt:
        working_days.refuse_to_guess(day)
    return built[table.sources[day].rule_index] if day in table.sources else None


def _new_selection(calendar: WorkingDayCalendar, rules: tuple[ScheduleRule, ...], base_day: int) -> Selection:
    return Selection(working_days_of(calendar), rules, base_day)


_shared_selection = lru_cache(maxsize=1024)(_new_selection)


def _plain(day: date) -> date:
    return day if type(day) is date else as_date(day, "day")
