"""Day selection: ``select_days`` joins a calendar, rules and a base day into one value, which answers for any day."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from airflow_business_calendar.calendars import Calendar, as_calendar, calendar_from_payload
from airflow_business_calendar.calendars.calendar import WorkingDayCalendar
from airflow_business_calendar.rules.builders import RuleLike, build_rules
from airflow_business_calendar.rules.engine import (
    NO_DAYS,
    DayTable,
    Decision,
    Engine,
    build_table,
    calendars_of,
    deciding_rule,
    describe_rules,
    working_day_table,
    years_to_search,
)
from airflow_business_calendar.rules.lost_runs import LostRun, lost_runs
from airflow_business_calendar.rules.periods import FIRST_YEAR, LAST_YEAR, Span, as_base_day, as_rule_date, whole_year
from airflow_business_calendar.rules.refusals import HasTime, check_meaning, losing_refusals
from airflow_business_calendar.rules.rule import ScheduleRule, rules_from_payload
from airflow_business_calendar.rules.vocabulary import Frequency, RuleError
from airflow_business_calendar.rules.working_days import WorkingDays, refuse_to_guess, within
from airflow_business_calendar.times_of_day import ParsedTimes
from airflow_business_calendar.wording import dated

_EVERY_WORKING_DAY = ScheduleRule(frequency=Frequency.DAILY)
_CACHED_YEARS = 64


class Origin(NamedTuple):
    """Where a selected day comes from."""

    rule: str  # The deciding rule, in words.
    period: Span | None  # The anchor's week, month, quarter or year; None for a rule that is not once a period.
    why_moved: str | None  # The closed day that it stands in for, if any.


class Explanation(NamedTuple):
    """Whether a day is selected, the reason in one sentence, and what each rule's anchor and steps did."""

    selected: bool
    reason: str
    steps: tuple[str, ...]


@dataclass(frozen=True)
class SelectedDays:
    """The days that ``rules`` yield on ``calendar``; without rules, its working days. Made by ``select_days``.

    An answer that depends on days beyond the calendar's data raises ``CalendarRangeError``. No other does.
    """

    calendar: Calendar
    rules: tuple[ScheduleRule, ...] | None = field(compare=False)
    base_day: int
    _meaning: tuple[object, ...] = field(repr=False)  # Anchors and steps, so that the spelling does not count.
    _engines: list[Engine] = field(compare=False, repr=False)
    _table_of: Callable[[int], DayTable] = field(compare=False, repr=False)  # By year.

    def __contains__(self, day: date) -> bool:
        return self._decision(as_rule_date(day, "day")) is not None

    def first_on_or_after(self, day: date, until: date | None = None) -> date | None:
        """The first selected day from ``day`` on, or None if there is none, or none up to and including ``until``."""
        table, until = self._table_of(day.year), until or date.max
        index = bisect_left(table.days, day)
        if index == len(table.days):
            table, index = self._next_table(day.year + 1, until.year, 1), 0
        if not table.days or table.days[index] > until:
            return None
        return self._unless_in_doubt(table.days[index], table)

    def last_on_or_before(self, day: date, since: date | None = None) -> date | None:
        """The last selected day up to ``day``, or None if there is none, or none from ``since`` on."""
        table, since = self._table_of(day.year), since or date.min
        index = bisect_right(table.days, day) - 1
        if index < 0:
            table = self._next_table(day.year - 1, since.year, -1)
        if not table.days or table.days[index] < since:
            return None
        return self._unless_in_doubt(table.days[index], table)

    def between(self, start: date, end: date) -> list[date]:
        """The selected days from ``start`` to ``end``, inclusive."""
        tables = map(self._table_of, range(start.year, end.year + 1))
        return [self._unless_in_doubt(day, table) for table in tables for day in within(table.days, start, end)]

    def anchor_of(self, day: date) -> date:
        """The anchor that the deciding rule moved to the selected ``day``; of several, the nearest."""
        return self._decision_of_selected(day).anchor or refuse_to_guess(day, calendars_of(self._engines))

    def origin_of(self, day: date) -> Origin:
        """The rule that decides the selected ``day``, the period that it runs for, and why it moved."""
        decision = self._decision_of_selected(day)
        engine = self._engines[decision.rule_index]
        is_daily = engine.anchor.frequency is Frequency.DAILY
        if is_daily and not engine.steps:
            return Origin(engine.description, None, None)
        trace = engine.trace(decision.period_number)
        return Origin(engine.description, None if is_daily else trace.period, engine.why_moved(trace))

    def picks(self, span: Span) -> Iterator[tuple[date, Span | None]]:
        """Each day in ``span`` that a rule adds, even if another excludes it, with its period as in ``Origin``."""
        for engine in (engine for engine in self._engines if self.rules and not engine.exclude):
            for trace in engine.traces_reaching(span):
                if trace.result and (day := trace.result.known) and span.contains(day):
                    yield day, None if engine.anchor.frequency is Frequency.DAILY else trace.period

    def times_on(self, day: date) -> ParsedTimes | None:
        """The ``run_at`` times of the rule that decides ``day``; None if it has none, or the day is not selected."""
        decision = self._decision(day)
        return None if decision is None else self._engines[decision.rule_index].times

    @cached_property
    def rule_times(self) -> tuple[ParsedTimes, ...]:
        """The times of each ``run_at`` in the rules, without repeats."""
        return tuple(dict.fromkeys(engine.times for engine in self._engines if engine.times))

    @property
    def uses_own_times(self) -> bool:
        """Whether the timetable's times ever apply: False if every rule that adds days has a ``run_at``."""
        adding = [engine for engine in self._engines if not engine.exclude]
        return not adding or not all(engine.times for engine in adding)

    @property
    def calendars(self) -> tuple[Calendar, ...]:
        """Its own calendar, and then those that steps count on."""
        others = (step.calendar for rule in self.rules or () for step in rule.steps if step.calendar)
        return (self.calendar, *(each for each in dict.fromkeys(others) if each != self.calendar))

    def last_day_reached_from(self, first: date, last: date) -> date:
        """The latest day that an anchor from ``first`` to ``last`` can move to; at least ``last``."""
        return max(last, *(engine.reach_of(Span(first, last)).end for engine in self._engines))

    def explain(self, day: date) -> Explanation:
        """Why ``day`` is selected or not, step by step."""
        day = as_rule_date(day, "day")
        selected, lines = day in self, []
        if not self.rules:
            reason = self._engines[0].calendar.describe(day)
            lines += [f"calendar: {reason}", "rules: none, so every working day is selected"]
            return Explanation(selected, reason, tuple(lines))
        reason, added = f"no rule yields {dated(day)}", False
        for number, engine in enumerate(self._engines, start=1):
            trace = engine.trace_to_explain(day)
            story = engine.narrate(trace) if trace else [("anchor", f"{dated(day)} is not listed")]
            result = trace and trace.result
            lines.append(f"rule {number}{' (exclusion)' if engine.exclude else ''}: {engine.description}")
            lines += [f"{name}: {sentence}" for name, sentence in story]
            if result and result.known == day and (added or not engine.exclude):
                added = not engine.exclude
                reason = f"rule {number} {'yields' if added else 'excludes'} {dated(day)}: {engine.description}"
                if added and engine.calendar.is_open(day) is False:
                    lines.append(f"result: {engine.calendar.describe(day)}; it stands all the same")
            elif len(self._engines) == 1:
                reason += f"; the rule yields {result} instead" if result else f"; {story[-1][1]}"
        return Explanation(selected, reason, tuple(lines))

    def describe(self) -> str:
        """The selection as a noun phrase, such as "the last working day of each month"."""
        return describe_rules(self._engines)

    def validate(self, today: date | None = None, *, has_time: HasTime | None = None, is_monthly: bool = False) -> None:
        """Refuse a list that would lose a run, or can never run.

        ``has_time`` says on which days a cron fires, and ``is_monthly`` whether those are days of the month.
        """
        today, rules = today or datetime.now(UTC).date(), self.rules or ()
        if message := "\n".join(losing_refusals(rules, self._engines, today, has_time, is_monthly)):
            if (noted := _noted_refusals.get()) is None:
                raise RuleError(message)
            noted.append((self, message))
        check_meaning(rules, self._engines, today)

    def lost_runs(self, start: date, end: date) -> dict[ScheduleRule, list[LostRun]]:
        """The periods from ``start`` to ``end`` that get no run, under each rule that has any."""
        engines, span = self._engines, Span(as_rule_date(start, "start"), as_rule_date(end, "end"))
        adding = [(rule, engine) for rule, engine in zip(self.rules or (), engines, strict=False) if not engine.exclude]
        return {rule: lost for rule, engine in adding if (lost := list(lost_runs(engine, engines, span)))}

    def to_payload(self) -> dict[str, Any]:
        """The calendar, the rules and the base day as JSON values."""
        rules = [rule.to_payload() for rule in self.rules] if self.rules else None
        return {"calendar": self.calendar.to_payload(), "rules": rules, "base_day": self.base_day}

    @staticmethod
    def from_payload(payload: Mapping[str, Any]) -> SelectedDays:
        """The reverse of :meth:`to_payload`. It checks nothing again, and loads no holiday data."""
        rules = rules_from_payload(payload["rules"]) or None
        return select_days(calendar_from_payload(payload["calendar"]), rules, payload["base_day"])

    def __reduce__(self) -> tuple[Any, ...]:
        return select_days, (self.calendar, self.rules, self.base_day)

    def _decision(self, day: date) -> Decision | None:
        table = self._table_of(day.year)
        return table.decisions.get(self._unless_in_doubt(day, table))

    def _decision_of_selected(self, day: date) -> Decision:
        if decision := self._decision(day):
            return decision
        raise RuleError(f"{day} is not a selected day ({self.describe()}).")

    def _unless_in_doubt(self, day: date, table: DayTable) -> date:
        if day in table.in_doubt:
            refuse_to_guess(day, calendars_of(self._engines))
        return day

    def _next_table(self, start: int, stop: int, step: int) -> DayTable:
        """The first table with any days, from year ``start`` to ``stop``; else an empty one."""
        if (stop - start) * step < 0:
            return NO_DAYS
        # Nearly always the very next year has one, so a long search is planned only when it has none.
        if (table := self._table_of(start)).days:
            return table
        tables = map(self._table_of, years_to_search(self._engines, start, stop, step))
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
    return (_shared_selection if isinstance(calendar, Calendar) else _selection)(calendar, built, base_day)


def _selection(calendar: Calendar, rules: tuple[ScheduleRule, ...], base_day: int) -> SelectedDays:
    working_days = WorkingDays.of(calendar)
    engines = [rule.compiled(working_days, base_day) for rule in rules or [_EVERY_WORKING_DAY]]

    @lru_cache(maxsize=_CACHED_YEARS)
    def table_of(year: int) -> DayTable:
        if not FIRST_YEAR <= year <= LAST_YEAR:
            return NO_DAYS
        return build_table(engines, whole_year(year)) if rules else working_day_table(engines[0], whole_year(year))

    meaning = tuple((engine.anchor, engine.steps, engine.exclude) for engine in engines) if rules else ()
    return SelectedDays(calendar, rules or None, base_day, meaning, engines, table_of)


_shared_selection = lru_cache(maxsize=1024)(_selection)


def resolve_rules(
    rules: Iterable[RuleLike], day: date, calendar: WorkingDayCalendar | str, base_day: int = 1
) -> ScheduleRule | None:
    """The rule that gives ``day`` its run, the last of several; None if no rule yields it, or it is excluded.

    :param rules: A list of rules, in ascending priority.
    :param day: The day in question.
    :param calendar: A calendar, its id, or any object with ``is_working_day(day)``.
    :param base_day: The day of the month on which a business month opens.

    >>> resolve_rules(["every_business_day", nth_business_day(3)], date(2026, 1, 6), "FED")
    ScheduleRule(kind="operating", day=3)
    """
    day, built, working_days = as_rule_date(day, "day"), build_rules(rules), WorkingDays.of(calendar)
    index = deciding_rule([rule.compiled(working_days, base_day) for rule in built], day)
    return None if index is None else built[index]
