"""Builders that add a step, each beside that step's class, and the reading of rules that are written as text.

The two belong together, as a builder takes a rule in any spelling, and text may call any builder. Each checks its
arguments at once, so an error points at the line at fault.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import islice
from typing import Any, TypeAlias

from airflow_business_calendar.calendars import Calendar, as_calendar, get_calendar, read_dates
from airflow_business_calendar.clock import DAY
from airflow_business_calendar.expressions import evaluate, is_expression
from airflow_business_calendar.recurrence import check_recurrence, days_in_year, short_months, years_per_cycle
from airflow_business_calendar.rules import dict_builders
from airflow_business_calendar.rules.periods import RetailPeriods, Span, as_rule_date, whole_months
from airflow_business_calendar.rules.rule import MAX_OFFSET, ScheduleRule
from airflow_business_calendar.rules.steps import ROLLS, Filter, Offset, Roll, RunAt, Step
from airflow_business_calendar.rules.vocabulary import (
    WEEKDAY_NAMES,
    WEEKDAY_NUMBERS,
    Count,
    Frequency,
    Kind,
    RuleError,
    Scope,
    StartDay,
    Substitution,
    Weekday,
    as_weekday,
)
from airflow_business_calendar.rules.working_days import Candidates, WorkingDays
from airflow_business_calendar.times_of_day import TimeOfDay, market_close, market_open, parse_times
from airflow_business_calendar.validation import as_choice, as_int
from airflow_business_calendar.wording import MONTH_NAMES, dated, ordinal

RuleLike: TypeAlias = ScheduleRule | Mapping[str, Any] | str

MAX_RULES = 1000
MAX_STEPS = 20
MAX_STRIDE = 1000

_MONTH_AND_DAY = re.compile(r"(\d\d?)-(\d\d?)")


def build_rules(items: Iterable[RuleLike] | None) -> list[ScheduleRule]:
    """The rule objects for a list of rules, however each is written, in the same order.

    :param items: Preset names, text such as ``"nth_business_day(3)"``, builders' results and ``ScheduleRule`` objects.

    >>> build_rules(["first_business_day_of_month", "nth_business_day(3)"])
    [ScheduleRule(kind="operating", day=1), ScheduleRule(kind="operating", day=3)]
    """
    if items is None:
        return []
    if isinstance(items, str) and is_expression(items):
        value = evaluate(items, NAMES_IN_TEXT)
        items = value if isinstance(value, list) else [value]
    if isinstance(items, str | Mapping) or not isinstance(items, Iterable):
        raise RuleError(f"rules is {items!r}, not a list. Put a single rule in brackets: rules=[...].")
    if isinstance(items, set | frozenset):
        raise RuleError("rules is a set, which has no order, and the order of rules is their priority. Give a list.")
    items = list(islice(items, MAX_RULES + 1))
    if len(items) > MAX_RULES:
        raise RuleError(f"rules has more than {MAX_RULES:,} items. Put literal dates in one on_dates([...]).")
    return [as_rule(item) for item in items]


def as_rule(item: object) -> ScheduleRule:
    """The rule object for one item of a list of rules."""
    if isinstance(item, str) and is_expression(item):
        item = evaluate(item, NAMES_IN_TEXT)
    if isinstance(item, ScheduleRule):
        return item
    if isinstance(item, str):
        return dict_builders.preset(item)
    if not isinstance(item, Mapping):
        raise RuleError(
            f"{item!r} is not a rule. Give a preset name, a builder's dict or a ScheduleRule; "
            "literal dates go in on_dates([...])."
        )
    return dict_builders.rule_from_dict(item)


@dataclass(frozen=True)
class NotWeekend(Filter):
    """Of the closed days, the holidays."""

    name = "not_weekend"

    def keeps(self, day: date, calendar: WorkingDays, /) -> bool | None:
        return not calendar.is_weekend(day)

    def describe(self, _text: str, /) -> str:
        return "each holiday"

    def narrate(self, before: Candidates, after: Candidates | None, _calendar: WorkingDays, /) -> str:
        return f"{dated(before.days[0])} is {'not ' if after else ''}a weekend day"


def each_holiday(*, exclude: bool = False) -> ScheduleRule:
    """The closed days that are not weekend days.

    :param exclude: Remove these days from the rules before this one.

    >>> eve = business_days_before(each_holiday(), 1)
    >>> eve.matches(date(2026, 1, 16), "FED")  # The Friday before Martin Luther King Jr. Day
    True
    """
    return _followed_by(_every_day(Kind.CLOSED, exclude=exclude), NotWeekend())


@dataclass(frozen=True)
class EveryNth(Filter):
    """Of the working days from ``starting`` on, the first and then every ``n``-th."""

    name = "every_nth"
    n: int
    starting: date

    def keeps(self, day: date, calendar: WorkingDays, /) -> bool | None:
        passed = calendar.count_from(self.starting, day)
        return None if passed is None else passed % self.n == 0

    def describe(self, _text: str, /) -> str:
        return f"every {ordinal(self.n)} working day from {self.starting}"


def every_nth_business_day(n: int, starting: date | str, *, exclude: bool = False) -> ScheduleRule:
    """Every ``n``-th working day, across months.

    :param n: How many working days lie from one run to the next.
    :param starting: The first run or, if it is closed, a day before that.
    :param exclude: Remove these days from the rules before this one.

    >>> every_nth_business_day(10, "2026-01-02").matches(date(2026, 1, 16), "FED")
    True
    """
    n, starting = as_int(n, "n", 1, MAX_STRIDE), as_rule_date(starting, "starting")
    working_days = _every_day(Kind.OPERATING, valid_from=starting, exclude=exclude)
    return working_days if n == 1 else _followed_by(working_days, EveryNth(n, starting))


@dataclass(frozen=True)
class YearlySpan(Filter):
    """The days from ``first`` to ``last`` of each year. Both are ``MM-DD``, and the span may cross New Year."""

    name = "yearly_span"
    first: str
    last: str

    def keeps(self, day: date, _calendar: WorkingDays, /) -> bool | None:
        month_day = f"{day.month:02}-{day.day:02}"
        if self.first <= self.last:
            return self.first <= month_day <= self.last
        return month_day >= self.first or month_day <= self.last

    def describe(self, text: str, /) -> str:
        first, last = (f"{int(end[3:])} {MONTH_NAMES[int(end[:2]) - 1]}" for end in (self.first, self.last))
        return f"{text} from {first} to {last}"


def between(start: date | str, end: date | str, exclude: bool = False) -> ScheduleRule:
    """The working days of a span, both ends included: each year for ``"MM-DD"``, and once for full dates.

    :param start: The first day, such as ``"12-15"`` or ``"2026-12-15"``.
    :param end: The last day, in the same form. A yearly span may cross New Year.
    :param exclude: Make it a freeze, in which the rules before this one run on no day, open or closed.

    >>> resolve_rules(["every_business_day", between("12-15", "01-05", exclude=True)], date(2027, 1, 4), "FED") is None
    True
    """
    kind = Kind.RELATIVE if exclude else Kind.OPERATING
    first, last = _month_and_day(start, "start"), _month_and_day(end, "end")
    if first and last:
        return _followed_by(_every_day(kind, exclude=exclude), YearlySpan(first, last))
    if first or last:
        raise RuleError(
            f"between({start!r}, {end!r}) has a year at one end only. Give both as MM-DD for every year, or both as "
            "full dates for once."
        )
    start, end = as_rule_date(start, "start"), as_rule_date(end, "end")
    if end < start:
        raise RuleError(f"between({start}, {end}) ends before it starts. Give the earlier date first.")
    return _every_day(kind, valid_from=start, valid_until=end, exclude=exclude)


@dataclass(frozen=True)
class Recurrence(Filter):
    """The days of an iCalendar recurrence rule."""

    name = "rrule"
    text: str
    starting: date

    def keeps(self, day: date, _calendar: WorkingDays, /) -> bool | None:
        return day in days_in_year(self.text, self.starting, day.year)

    def describe(self, _text: str, /) -> str:
        eight_years = Span(self.starting, self.starting + 8 * 365 * DAY)
        skips = " (skipping a month that has no such day)" if any(self.short_months(eight_years)) else ""
        return f"the days of {self.text} from {self.starting}{skips}"

    def short_months(self, days: Span) -> Iterator[Span]:
        """The months, touching ``days``, that lack a day which it names."""
        for year in range(days.start.year, days.end.year + 1):
            months = (whole_months(first, first) for first in short_months(self.text, self.starting, year))
            yield from (month for month in months if days.start <= month.end and month.start <= days.end)

    @property
    def cycle_years(self) -> int:
        return years_per_cycle(self.text)


def rrule(
    recurrence: str, starting: date | str, *, if_missing: str | None = None, exclude: bool = False
) -> ScheduleRule:
    """The days of an iCalendar recurrence, open or closed. Wrap it in ``roll`` to move the closed ones.

    :param recurrence: An ``RRULE`` for whole days, such as ``"FREQ=MONTHLY;BYDAY=3FR"``.
    :param starting: Its ``DTSTART``: no day is earlier, and ``INTERVAL`` and ``COUNT`` count from here.
    :param if_missing: ``"skip"`` accepts that a month which lacks its day, such as the 31st, has no run.
    :param exclude: Remove these days from the rules before this one.

    >>> rrule("FREQ=MONTHLY;BYDAY=3FR", "2026-01-01").resolve(period_for(date(2026, 6, 1)), "NYSE")
    datetime.date(2026, 6, 19)
    """
    starting = as_rule_date(starting, "starting")
    step = Recurrence(check_recurrence(recurrence, starting), starting)
    rule = _followed_by(_every_day(Kind.RELATIVE, valid_from=starting, exclude=exclude), step)
    return rule if if_missing is None else rule.with_values(if_missing=as_choice(if_missing, ["skip"], "if_missing"))


def roll(rule: RuleLike, how: str, calendar: Calendar | str | None = None) -> ScheduleRule:
    """``rule``, with each closed date moved to a working day.

    :param rule: Any rule.
    :param how: ``"previous"``, ``"next"`` or ``"nearest"``, where a tie goes forward. ``"modified_previous"`` and
        ``"modified_next"`` turn round rather than leave the calendar month.
    :param calendar: The calendar that must be open, if it is not the schedule's.

    >>> roll(simple_rule(day=15), "nearest").resolve(period_for(date(2026, 8, 1)), "FED")
    datetime.date(2026, 8, 14)
    """
    return _followed_by(rule, Roll(as_choice(how, ROLLS, "how"), calendar=_step_calendar(calendar)))


def business_days_before(rule: RuleLike, n: int, calendar: Calendar | str | None = None) -> ScheduleRule:
    """``rule``, moved ``n`` working days earlier.

    :param rule: Any rule. Its date counts as 0, open or closed.
    :param n: How many working days.
    :param calendar: The calendar to count on, if it is not the schedule's.

    >>> business_days_before("last_business_day_of_month", 2).resolve(period_for(date(2026, 1, 1)), "FED")
    datetime.date(2026, 1, 28)
    """
    return _moved(rule, -1, n, Count.OPERATING, calendar)


def business_days_after(rule: RuleLike, n: int, calendar: Calendar | str | None = None) -> ScheduleRule:
    """``rule``, moved ``n`` working days later.

    :param rule: Any rule. Its date counts as 0, open or closed.
    :param n: How many working days.
    :param calendar: The calendar to count on, if it is not the schedule's.

    >>> settlement = business_days_after("last_business_day_of_month", 2, calendar="FED")
    >>> settlement.resolve(period_for(date(2026, 4, 1)), "JP")
    datetime.date(2026, 5, 4)
    """
    return _moved(rule, 1, n, Count.OPERATING, calendar)


def calendar_days_before(rule: RuleLike, n: int) -> ScheduleRule:
    """``rule``, moved ``n`` calendar days earlier, whether that day is open or closed.

    :param rule: Any rule.
    :param n: How many days.

    >>> calendar_days_before("last_business_day_of_month", 7).resolve(period_for(date(2026, 1, 1)), "FED")
    datetime.date(2026, 1, 23)
    """
    return _moved(rule, -1, n, Count.CALENDAR)


def calendar_days_after(rule: RuleLike, n: int) -> ScheduleRule:
    """``rule``, moved ``n`` calendar days later, whether that day is open or closed.

    :param rule: Any rule.
    :param n: How many days.

    >>> calendar_days_after("last_business_day_of_month", 7).resolve(period_for(date(2026, 1, 1)), "FED")
    datetime.date(2026, 2, 6)
    """
    return _moved(rule, 1, n, Count.CALENDAR)


@dataclass(frozen=True)
class ToWeekday(Step):
    """Moves a date to the nearest such weekday strictly after it (``direction`` 1) or before it (-1)."""

    name = "weekday"
    moves = True
    weekday: Weekday
    direction: int

    def apply(self, day: Candidates, _calendar: WorkingDays, _period: Span, /) -> Candidates | None:
        number, way = WEEKDAY_NUMBERS[self.weekday], self.direction
        moved = {each + way * ((number - each.weekday()) * way % 7 or 7) * DAY for each in day.days}
        return Candidates(tuple(sorted(moved)), day.certain)

    def reach(self, days: Span, sign: int, _calendar: WorkingDays, /) -> Span:
        if self.direction == sign:
            return Span(days.start + DAY, days.end + 7 * DAY)
        return Span(days.start - 7 * DAY, days.end - DAY)

    def describe(self, text: str, /) -> str:
        return f"{text}, then {self._move}"

    def narrate(self, _before: Candidates, after: Candidates | None, _calendar: WorkingDays, /) -> str:
        return f"{self._move} is {after}"

    @property
    def _move(self) -> str:
        return f"the {WEEKDAY_NAMES[self.weekday]} {'after' if self.direction > 0 else 'before'}"


def weekday_before(rule: RuleLike, weekday: Weekday | str) -> ScheduleRule:
    """``rule``, moved to the nearest such weekday strictly before its date, whether that day is open or closed.

    :param rule: Any rule.
    :param weekday: Such as ``"fri"``.

    >>> weekday_before(simple_rule(day=15), "fri").resolve(period_for(date(2026, 5, 1)), "FED")
    datetime.date(2026, 5, 8)
    """
    return _followed_by(rule, ToWeekday(as_weekday(weekday, "weekday"), -1))


def weekday_after(rule: RuleLike, weekday: Weekday | str) -> ScheduleRule:
    """``rule``, moved to the nearest such weekday strictly after its date, whether that day is open or closed.

    :param rule: Any rule.
    :param weekday: Such as ``"sat"``.

    >>> weekday_after("last_business_day_of_month", "sat").resolve(period_for(date(2026, 3, 1)), "FED")
    datetime.date(2026, 4, 4)
    """
    return _followed_by(rule, ToWeekday(as_weekday(weekday, "weekday"), 1))


def run_at(rule: RuleLike, at: TimeOfDay | Iterable[TimeOfDay]) -> ScheduleRule:
    """``rule``, with times of its own for the days that it decides, in place of the timetable's. No day changes.

    :param rule: Any rule that adds days. The last rule in the list that yields a day decides it.
    :param at: A time or a list of times, as in the timetable's ``at``.

    >>> rules = ["every_business_day", run_at("last_business_day_of_month", "22:00")]
    >>> CalendarTimetable("FED", hour=18, rules=rules).summary
    '...the last working day of each month at 22:00...'
    """
    rule = as_rule(rule)
    if rule.exclude:
        raise RuleError("run_at() has no effect on an exclusion, whose days do not run. Leave it out.")
    if any(isinstance(step, RunAt) for step in rule.steps):
        raise RuleError("the rule already has a run_at(). Give all its times in one, as in ['09:00', '22:00'].")
    return _followed_by(rule, RunAt(parse_times(at, "run_at()")))


# What a rule that is written as text may call.
NAMES_IN_TEXT: dict[str, Any] = {
    each.__name__: each
    for each in (
        *(ScheduleRule, RetailPeriods, Count, Frequency, Kind, Scope, StartDay, Substitution, Weekday),
        *(dict_builders.verbose_rule, dict_builders.simple_rule, dict_builders.on_dates),
        *(dict_builders.nth_business_day, dict_builders.nth_business_day_from_end),
        *(each_holiday, every_nth_business_day, between, rrule),
        *(business_days_before, business_days_after, calendar_days_before, calendar_days_after),
        *(roll, weekday_before, weekday_after, run_at, market_open, market_close),
        *(get_calendar, read_dates, date, timedelta),
    )
}


def _followed_by(item: RuleLike, step: Step) -> ScheduleRule:
    rule = as_rule(item)
    if len(rule.steps) >= MAX_STEPS:
        raise RuleError(f"the rule has over {MAX_STEPS} steps, the most that one takes. Add its offsets together.")
    return rule.with_values(steps=(*rule.steps, step))


def _step_calendar(calendar: Calendar | str | None) -> Calendar | None:
    return None if calendar is None else as_calendar(calendar)


def _every_day(kind: Kind, **limits: Any) -> ScheduleRule:
    substitution = "skip" if kind is Kind.OPERATING else "run_anyway"
    return ScheduleRule(kind=kind, frequency="daily", substitution=substitution, **limits)


def _month_and_day(value: object, argument: str) -> str | None:
    """``value`` as ``MM-DD``, or None if it is not written as a month and a day."""
    match = _MONTH_AND_DAY.fullmatch(value.strip()) if isinstance(value, str) else None
    if match is None:
        return None
    try:
        return f"{date(2000, int(match[1]), int(match[2])):%m-%d}"  # A leap year, for 29 February.
    except ValueError:
        raise RuleError(f"{argument} is {value!r}, which no year has. Give the month first, as in '12-15'.") from None


def _moved(rule: RuleLike, way: int, n: int, count: Count, calendar: Calendar | str | None = None) -> ScheduleRule:
    n = as_int(n, "n", 0, MAX_OFFSET, "; the function's name gives the direction")
    if n == 0 and calendar is not None:
        raise RuleError(
            "calendar= has no effect on a move of 0 working days, which leaves a closed day where it is. "
            "Use roll(rule, 'next', calendar=...) to move it."
        )
    return _followed_by(rule, Offset(way * n, count, _step_calendar(calendar))) if n else as_rule(rule)
