"""Day selection: ``select_days`` joins a calendar, rules and a base day into one value, which answers for any day."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from functools import lru_cache
from typing import Any, NamedTuple, NoReturn

from airflow_business_calendar.calendars import Calendar, as_calendar, calendar_from_payload
from airflow_business_calendar.calendars.calendar import WorkingDayCalendar
from airflow_business_calendar.clock import ParsedTimes, as_date
from airflow_business_calendar.rules.engine import (
    NO_DAYS,
    CompiledRule,
    DayTable,
    Decision,
    Engine,
    build_table,
    calendars_of,
    deciding_rule,
    working_day_table,
    years_to_search,
)
from airflow_business_calendar.rules.explanations import Explanation, describe_rules, explain_rules, why_moved
from airflow_business_calendar.rules.losses import (
    LostRun,
    closed_month_refusal,
    exclusion_refusal,
    lost_runs,
    times_refusal,
    unsaid_refusal,
)
from airflow_business_calendar.rules.periods import FIRST_YEAR, LAST_YEAR, Span, as_base_day, as_rule_date, whole_year
from airflow_business_calendar.rules.presets import RuleLike, build_rules, rules_from_payload, rules_to_payload
from airflow_business_calendar.rules.rule import Rule, ScheduleRule
from airflow_business_calendar.rules.validation import check_rules
from airflow_business_calendar.rules.vocabulary import Frequency, RuleError
from airflow_business_calendar.rules.working_days import refuse_to_guess, within, working_days_of

_EVERY_WORKING_DAY = ScheduleRule(frequency=Frequency.DAILY)
_CACHED_YEARS = 64


class Origin(NamedTuple):
    """Where a selected day comes from."""

    rule: str  # The deciding rule, in words.
    period: Span | None  # The anchor's week, month, quarter or year; None for a rule that is not once a period.
    why_moved: str | None  # The closed day that it stands in for, if any.


@dataclass(frozen=True, slots=True)
class SelectedDays:
    """The days that ``rules`` yield on ``calendar``; without rules, its working days. Made by ``select_days``.

    An answer that depends on days beyond the calendar's data raises ``CalendarRangeError``. No other does.
    """

    calendar: Calendar
    rules: tuple[Rule, ...] | None = field(compare=False)
    base_day: int
    _compiled: tuple[CompiledRule, ...] | None = field(repr=False)  # Selections are equal however they are spelled.
    _tables: _YearTables = field(compare=False, repr=False)

    def __contains__(self, day: date) -> bool:
        day = as_rule_date(day, "day")
        table = self._tables.of_year(day.year)
        return self._unless_in_doubt(day, table) in table.decisions

    def first_on_or_after(self, day: date, until: date | None = None) -> date | None:
        """The first selected day from ``day`` on, or None if there is none, or none up to and including ``until``."""
        day, until = as_date(day, "day"), date.max if until is None else as_date(until, "until")
        table = self._tables.of_year(day.year)
        index = bisect_left(table.days, day)
        if index == len(table.days):
            table, index = self._next_table(day.year + 1, until.year, 1), 0
        if not table.days or table.days[index] > until:
            return None
        return self._unless_in_doubt(table.days[index], table)

    def last_on_or_before(self, day: date, since: date | None = None) -> date | None:
        """The last selected day up to ``day``, or None if there is none, or none from ``since`` on."""
        day, since = as_date(day, "day"), date.min if since is None else as_date(since, "since")
        table = self._tables.of_year(day.year)
        index = bisect_right(table.days, day) - 1
        if index < 0:
            table = self._next_table(day.year - 1, since.year, -1)
        if not table.days or table.days[index] < since:
            return None
        return self._unless_in_doubt(table.days[index], table)

    def between(self, start: date, end: date) -> list[date]:
        """The selected days from ``start`` to ``end``, inclusive."""
        start, end = as_date(start, "start"), as_date(end, "end")
        tables = map(self._tables.of_year, range(start.year, end.year + 1))
        return [self._unless_in_doubt(day, table) for table in tables for day in within(table.days, start, end)]

    def anchor_of(self, day: date) -> date:
        """The anchor that the deciding rule moved to the selected ``day``; of several, the nearest."""
        day = as_date(day, "day")
        return self._decision_of_selected(day).anchor or self._tables.refuse_to_guess(day)

    def origin_of(self, day: date) -> Origin:
        """The rule that decides the selected ``day``, the period that it runs for, and why it moved."""
        decision = self._decision_of_selected(as_date(day, "day"))
        engine = self._tables.engines[decision.rule_index]
        is_daily = engine.anchor.frequency is Frequency.DAILY
        if is_daily and not engine.steps:
            return Origin(engine.description, None, None)
        trace = engine.trace(decision.period_number)
        return Origin(engine.description, None if is_daily else trace.period, why_moved(engine, trace))

    def times_on(self, day: date) -> ParsedTimes | None:
        """The ``run_at`` times of the rule that decides ``day``; None if it has none, or the day is not selected."""
        decision = self._decision(day)
        return None if decision is None else self._tables.engines[decision.rule_index].times

    @property
    def rule_times(self) -> tuple[ParsedTimes, ...]:
        """The times of each ``run_at`` in the rules, without repeats."""
        return self._tables.rule_times

    @property
    def uses_own_times(self) -> bool:
        """Whether the timetable's times ever apply: False if every rule that adds days has a ``run_at``."""
        adding = [engine for engine in self._tables.engines if not engine.exclude]
        return not adding or not all(engine.times for engine in adding)

    @property
    def calendars(self) -> tuple[Calendar, ...]:
        """Its own calendar, and then those that steps count on."""
        others = (step.calendar for rule in self.rules or () for step in rule.steps if step.calendar)
        return (self.calendar, *(each for each in dict.fromkeys(others) if each != self.calendar))

    def last_day_reached_from(self, first: date, last: date) -> date:
        """The latest day that an anchor from ``first`` to ``last`` can move to; at least ``last``."""
        return max(last, *(engine.reach_of(Span(first, last)).end for engine in self._tables.engines))

    def explain(self, day: date) -> Explanation:
        """Why ``day`` is selected or not, step by step."""
        day = as_rule_date(day, "day")
        selected = day in self
        if self.rules:
            return explain_rules(self._tables.engines, day, selected=selected)
        reason = self._tables.engines[0].calendar.describe(day)
        return Explanation(selected, reason, (f"calendar: {reason}", "rules: none, so every working day is selected"))

    def describe(self) -> str:
        """The selection as a noun phrase, such as "the last working day of each month"."""
        return describe_rules(self._tables.engines)

    def validate(
        self, today: date | None = None, *, has_time: Callable[[date], bool] | None = None, is_monthly: bool = False
    ) -> None:
        """Refuse a list that would lose a run, or can never run.

        ``has_time`` says on which days a cron fires, and ``is_monthly`` whether those are days of the month.
        """
        today, rules, engines = today or datetime.now(UTC).date(), self.rules or (), self._tables.engines
        refusals = [unsaid_refusal(rule, engine, engines, today) for rule, engine in zip(rules, engines, strict=False)]
        refusals.append(exclusion_refusal(engines, today))
        if has_time:
            refusals.append(times_refusal(engines, has_time, today))
        if has_time and is_monthly and not rules:
            refusals.append(closed_month_refusal(engines[0], has_time, today))
        if message := "\n".join(filter(None, refusals)):
            if (noted := _noted_refusals.get()) is None:
                raise RuleError(message)
            noted.append((self, message))
        check_rules(rules, engines, today)

    def lost_runs(self, start: date, end: date) -> dict[Rule, list[LostRun]]:
        """The periods from ``start`` to ``end`` that get no run, under each rule that has any."""
        engines, span = self._tables.engines, Span(as_rule_date(start, "start"), as_rule_date(end, "end"))
        adding = [(rule, engine) for rule, engine in zip(self.rules or (), engines, strict=False) if not rule.exclude]
        return {rule: lost for rule, engine in adding if (lost := list(lost_runs(engine, engines, span)))}

    def to_payload(self) -> dict[str, Any]:
        """The calendar, the rules and the base day as JSON values."""
        rules = rules_to_payload(self.rules) if self.rules else None
        return {"calendar": self.calendar.to_payload(), "rules": rules, "base_day": self.base_day}

    @staticmethod
    def from_payload(payload: Mapping[str, Any]) -> SelectedDays:
        """The reverse of :meth:`to_payload`. It checks nothing again, and loads no holiday data."""
        rules = rules_from_payload(payload["rules"]) or None
        return select_days(calendar_from_payload(payload["calendar"]), rules, payload["base_day"])

    def __reduce__(self) -> tuple[Any, ...]:
        return select_days, (self.calendar, self.rules, self.base_day)

    def _decision(self, day: date) -> Decision | None:
        table = self._tables.of_year(day.year)
        return table.decisions.get(self._unless_in_doubt(day, table))

    def _decision_of_selected(self, day: date) -> Decision:
        if decision := self._decision(day):
            return decision
        raise RuleError(f"{day} is not a selected day ({self.describe()}).")

    def _unless_in_doubt(self, day: date, table: DayTable) -> date:
        if day in table.in_doubt:
            self._tables.refuse_to_guess(day)
        return day

    def _next_table(self, start: int, stop: int, step: int) -> DayTable:
        """The first table with any days, from year ``start`` to ``stop``; else an empty one."""
        if (stop - start) * step < 0:
            return NO_DAYS
        # Nearly always it is the very next, so the plan for a long search is made only when needed.
        if (table := self._tables.of_year(start)).days:
            return table
        tables = map(self._tables.of_year, years_to_search(self._tables.engines, start, stop, step))
        return next((table for table in tables if table.days), NO_DAYS)


Refusals = list[tuple[SelectedDays, str]]
_noted_refusals: ContextVar[Refusals | None] = ContextVar("noted_refusals", default=None)


@contextmanager
def noting_refusals() -> Iterator[Refusals]:
    """Within the block, rules that would lose a run are listed and not refused, so one DAG does not hide the next."""
    noted: Refusals = []
    token = _noted_refusals.set(noted)
    try:
        yield noted
    finally:
        _noted_refusals.reset(token)


def select_days(calendar: Calendar | str, rules: Iterable[RuleLike] | None = None, base_day: int = 1) -> SelectedDays:
    """The days that ``rules`` yield on ``calendar``; with ``rules=None``, its working days."""
    built, base_day = tuple(build_rules(rules)), as_base_day(base_day)
    if rules is not None and not built:
        raise RuleError(
            "rules is empty, so nothing would ever run. Add a rule, or give rules=None for every working day."
        )
    if isinstance(calendar, str):
        calendar = as_calendar(calendar)
    # Any object with is_working_day will do, but only a Calendar is sure not to change.
    tables = (_shared_tables if isinstance(calendar, Calendar) else _YearTables)(calendar, built, base_day)
    return SelectedDays(calendar, built or None, base_day, tables.compiled if built else None, tables)


def resolve_rules(
    rules: Iterable[RuleLike], day: date, calendar: WorkingDayCalendar | str, base_day: int = 1
) -> Rule | None:
    """The rule that gives ``day`` its run, the last of several; None if no rule yields it, or it is excluded.

    :param rules: A list of rules, in ascending priority.
    :param day: The day in question.
    :param calendar: A calendar, its id, or any object with ``is_working_day(day)``.
    :param base_day: The day of the month on which a business month opens.

    >>> resolve_rules(["every_business_day", nth_business_day(3)], date(2026, 1, 6), "FED")
    ScheduleRule(kind="operating", day=3)
    """
    day, built, working_days = as_rule_date(day, "day"), build_rules(rules), working_days_of(calendar)
    index = deciding_rule([Engine(rule.compiled(), working_days, as_base_day(base_day)) for rule in built], day)
    return None if index is None else built[index]


class _YearTables:
    """A rule list's tables, year by year. No rules select every working day."""

    def __init__(self, calendar: WorkingDayCalendar, rules: tuple[Rule, ...], base_day: int) -> None:
        self._has_rules = bool(rules)
        self.compiled = tuple(rule.compiled() for rule in rules or [_EVERY_WORKING_DAY])
        working_days = working_days_of(calendar)
        self.engines = [Engine(rule, working_days, base_day) for rule in self.compiled]
        self.rule_times = tuple(dict.fromkeys(engine.times for engine in self.engines if engine.times))
        self.of_year = lru_cache(maxsize=_CACHED_YEARS)(self._build_table)

    def refuse_to_guess(self, day: date) -> NoReturn:
        refuse_to_guess(day, calendars_of(self.engines))

    def _build_table(self, year: int) -> DayTable:
        if not FIRST_YEAR <= year <= LAST_YEAR:
            return NO_DAYS
        if not self._has_rules:
            return working_day_table(self.engines[0], whole_year(year))
        return build_table(self.engines, whole_year(year))


_shared_tables = lru_cache(maxsize=1024)(_YearTables)
