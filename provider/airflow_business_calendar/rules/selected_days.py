"""Day selection: ``select_days`` joins a calendar, rules and a base day into one value, which answers for any day."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from functools import cached_property, lru_cache
from typing import Any, Generic, NamedTuple, NoReturn, TypeVar, overload

from airflow_business_calendar.calendars import Calendar, WorkingDayCalendar, as_calendar, calendar_from_payload
from airflow_business_calendar.clock import DAY, ParsedTimes, as_date
from airflow_business_calendar.rules.engine import (
    NO_DAYS,
    Engine,
    Source,
    Table,
    build_table,
    calendars_of,
    working_day_table,
)
from airflow_business_calendar.rules.explanations import Explanation, explain_rules, explain_working_day, why_moved
from airflow_business_calendar.rules.payload import VERSION, rules_from_payload, rules_to_payload
from airflow_business_calendar.rules.periods import FIRST_YEAR, LAST_YEAR, Span, as_base_day, as_rule_date, whole_year
from airflow_business_calendar.rules.presets import RuleLike, build_rules
from airflow_business_calendar.rules.rule import Rule, ScheduleRule
from airflow_business_calendar.rules.steps import Roll
from airflow_business_calendar.rules.validation import DroppedPeriod, find_dropped_periods, validate_rules
from airflow_business_calendar.rules.vocabulary import DIRECTION, Frequency, RuleError
from airflow_business_calendar.rules.wording import describe_rule, describe_rules
from airflow_business_calendar.rules.working_days import WorkingDays, refuse_to_guess, within, working_days_of

# The longest wait for a date to fall on a weekday again: 29 February, across a century without its leap day.
SEARCH_YEARS = 40

_EVERY_WORKING_DAY = (ScheduleRule(frequency=Frequency.DAILY),)
_CACHED_YEARS = 64

_AnyCalendar = TypeVar("_AnyCalendar", bound=WorkingDayCalendar)


class Origin(NamedTuple):
    """Where a selected day comes from."""

    rule: str  # The deciding rule, in words.
    period: Span | None  # The anchor's week, month, quarter or year; None for a rule that is not once a period.
    why_moved: str | None  # The closed day that it stands in for, if any.


@dataclass(frozen=True, slots=True)
class SelectedDays(Generic[_AnyCalendar]):
    """The days that ``rules`` yield on ``calendar``; without rules, its working days. Made by ``select_days``.

    An answer that depends on days beyond the calendar's data raises ``CalendarRangeError``. No other does.
    """

    calendar: _AnyCalendar
    rules: tuple[Rule, ...] | None
    base_day: int
    _tables: _YearTables = field(compare=False, repr=False)

    def __contains__(self, day: date) -> bool:
        day = as_rule_date(day, "day")
        table = self._tables.of_year(day.year)
        return self._sure(day, table) in table.sources

    def first_on_or_after(self, day: date, until: date | None = None) -> date | None:
        """The first selected day from ``day`` on, or None if there is none, or none up to and including ``until``."""
        day, until = _plain(day), date.max if until is None else _plain(until)
        table = self._tables.of_year(day.year)
        index = bisect_left(table.days, day)
        if index == len(table.days):
            table, index = self._next_table(day.year + 1, until.year, 1), 0
        if not table.days or table.days[index] > until:
            return None
        return self._sure(table.days[index], table)

    def last_on_or_before(self, day: date, since: date | None = None) -> date | None:
        """The last selected day up to ``day``, or None if there is none, or none from ``since`` on."""
        day, since = _plain(day), date.min if since is None else _plain(since)
        table = self._tables.of_year(day.year)
        index = bisect_right(table.days, day) - 1
        if index < 0:
            table = self._next_table(day.year - 1, since.year, -1)
        if not table.days or table.days[index] < since:
            return None
        return self._sure(table.days[index], table)

    def between(self, start: date, end: date) -> list[date]:
        """The selected days from ``start`` to ``end``, inclusive."""
        start, end = _plain(start), _plain(end)
        tables = map(self._tables.of_year, range(start.year, end.year + 1))
        return [self._sure(day, table) for table in tables for day in within(table.days, start, end)]

    def anchor_of(self, day: date) -> date:
        """The anchor that the deciding rule moved to the selected ``day``; of several, the nearest."""
        day = _plain(day)
        source = self._source(day)
        if source is None:
            raise RuleError(f"{day} has no anchor, because it is not a selected day ({self.describe()}).")
        return source.anchor or self._tables.refuse_to_guess(day)

    def origin_of(self, day: date) -> Origin:
        """The rule that decides the selected ``day``, the period that it runs for, and why it moved."""
        source = self._source(_plain(day))
        if source is None:
            raise RuleError(f"{day} has no origin, because it is not a selected day ({self.describe()}).")
        engine, words = self._tables.engines[source.rule_index], self._tables.descriptions[source.rule_index]
        is_daily = engine.rule.frequency is Frequency.DAILY
        rolls = engine.rule.substitution in DIRECTION or any(isinstance(step, Roll) for step, _ in engine.steps)
        if is_daily and not rolls:
            return Origin(words, None, None)
        trace = engine.trace(source.period_number)
        return Origin(words, None if is_daily else trace.period, why_moved(engine, trace))

    def times_on(self, day: date) -> ParsedTimes | None:
        """The ``run_at`` times of the rule that decides ``day``; None if it has none, or the day is not selected."""
        source = self._source(day)
        return None if source is None else self._tables.engines[source.rule_index].times

    @property
    def rule_times(self) -> tuple[ParsedTimes, ...]:
        """The times of each ``run_at`` in the rules, without repeats."""
        return self._tables.rule_times

    @property
    def calendars(self) -> tuple[_AnyCalendar | Calendar, ...]:
        """Its own calendar, and then those that steps count on."""
        others = (step.calendar for rule in self.rules or () for step in rule.steps if step.calendar)
        return (self.calendar, *(each for each in dict.fromkeys(others) if each != self.calendar))

    def last_day_reached_from(self, first: date, last: date) -> date:
        """The latest day that an anchor from ``first`` to ``last`` can move to; at least ``last``."""
        return max(last, *(engine.reach_of(Span(first, last)).end for engine in self._tables.engines))

    def explain(self, day: date) -> Explanation:
        """Why ``day`` is selected or not, stage by stage."""
        day = as_rule_date(day, "day")
        if not self.rules:
            return explain_working_day(self.calendar, day, selected=day in self)
        return explain_rules(self.rules, self._tables.engines, day, self.base_day, selected=day in self)

    def describe(self) -> str:
        """The selection as a noun phrase, such as "the last working day of each month"."""
        return describe_rules(self.rules or (), self.base_day)

    def validate(self, today: date | None = None) -> None:
        """Refuse a list that can never run, and warn if a default scope drops runs, looking from ``today``."""
        validate_rules(self._tables.engines, self.rules or (), self.base_day, today or datetime.now(UTC).date())

    def dropped_periods(self, start: date, end: date) -> list[DroppedPeriod]:
        """The runs that a rule's scope drops, for the anchors from ``start`` to ``end``."""
        span = Span(as_rule_date(start, "start"), as_rule_date(end, "end"))
        pairs = zip(self.rules or (), self._tables.engines, strict=False)
        return [dropped for rule, engine in pairs for dropped in find_dropped_periods(rule, engine, span)]

    @property
    def payload_version(self) -> int:
        """The version of the rules' stored form that they need: 1, unless a rule has steps."""
        return VERSION if any(rule.steps for rule in self.rules or ()) else 1

    def to_payload(self: SelectedDays[Calendar]) -> dict[str, Any]:
        """The calendar, the rules and the base day as JSON values."""
        rules = rules_to_payload(self.rules) if self.rules else None
        return {"calendar": self.calendar.to_payload(), "rules": rules, "base_day": self.base_day}

    @staticmethod
    def from_payload(payload: Mapping[str, Any]) -> SelectedDays[Calendar]:
        """The reverse of :meth:`to_payload`. It checks nothing again, and loads no holiday data."""
        rules = rules_from_payload(payload["rules"]) or None
        return select_days(calendar_from_payload(payload["calendar"]), rules, payload["base_day"])

    def __reduce__(self) -> tuple[Any, ...]:
        return select_days, (self.calendar, self.rules, self.base_day)

    def _source(self, day: date) -> Source | None:
        table = self._tables.of_year(day.year)
        return table.sources.get(self._sure(day, table))

    def _sure(self, day: date, table: Table) -> date:
        if day in table.in_doubt:
            self._tables.refuse_to_guess(day)
        return day

    def _next_table(self, start: int, stop: int, step: int) -> Table:
        """The first table with any days, from year ``start`` to ``stop``; else an empty one."""
        if (stop - start) * step < 0:
            return NO_DAYS
        # Nearly always it is the very next, so the plan for a long search is made only when needed.
        if (table := self._tables.of_year(start)).days:
            return table
        tables = map(self._tables.of_year, self._tables.years(start, stop, step))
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
        return SelectedDays(calendar, built or None, base_day, _shared_tables(calendar, built, base_day))
    return SelectedDays(calendar, built or None, base_day, _new_tables(calendar, built, base_day))


def resolve_rules(
    rules: Iterable[RuleLike], day: date, calendar: WorkingDayCalendar | str, base_day: int = 1
) -> Rule | None:
    """The rule that gives ``day`` its run, the last of several; None if no rule yields it, or it is excluded.

    :param rules: A list of rules, in ascending priority.
    :param day: The day in question.
    :param calendar: A calendar, its id, or any object with ``is_working_day(day)``.
    :param base_day: The day of the month on which a business month opens.

    >>> resolve_rules(["every_business_day", nth_business_day(3)], date(2026, 1, 6), "FED")
    ScheduleRule(kind='operating', day=3)
    """
    day, built, working_days = as_rule_date(day, "day"), build_rules(rules), working_days_of(calendar)
    engines = [Engine(rule.base, working_days, as_base_day(base_day), rule.steps) for rule in built]
    table = build_table(engines, Span(day, day))
    if day in table.in_doubt:
        refuse_to_guess(day, calendars_of(engines))
    return built[table.sources[day].rule_index] if day in table.sources else None


def _new_tables(calendar: WorkingDayCalendar, rules: tuple[Rule, ...], base_day: int) -> _YearTables:
    return _YearTables(working_days_of(calendar), rules, base_day)


_shared_tables = lru_cache(maxsize=1024)(_new_tables)


def _plain(day: date) -> date:
    return day if type(day) is date else as_date(day, "day")


class _YearTables:
    """A rule list's tables, year by year, and which years a search has to open. No rules select every working day."""

    def __init__(self, calendar: WorkingDays, rules: tuple[Rule, ...], base_day: int) -> None:
        self._rules = rules or _EVERY_WORKING_DAY
        self._base_day = base_day
        self.engines = [Engine(rule.base, calendar, base_day, rule.steps) for rule in self._rules]
        self.rule_times = tuple(dict.fromkeys(engine.times for engine in self.engines if engine.times))
        self.of_year = lru_cache(maxsize=_CACHED_YEARS)(self._build_table)

    def years(self, start: int, stop: int, step: int) -> Iterator[int]:
        """The years from ``start`` to ``stop``, inclusive, in which to look for the next selected day.

        Where nothing turns up for decades, nothing will until some rule begins or ends, so it jumps there.
        """
        year, limit = start, start + step * self._search_years
        turns = [turn for turn in self._turning_years[::step] if (turn - start) * step > 0]
        for turn in [*turns, None]:
            while year != turn and (limit - year) * step >= 0 and self._is_live(year):
                if (stop - year) * step < 0:
                    return
                yield year
                year += step
            if turn is not None:
                year, limit = turn, turn + step * self._search_years

    def refuse_to_guess(self, day: date) -> NoReturn:
        refuse_to_guess(day, calendars_of(self.engines))

    @cached_property
    def descriptions(self) -> list[str]:
        return [describe_rule(rule, self._base_day) for rule in self._rules]

    def _build_table(self, year: int) -> Table:
        if not FIRST_YEAR <= year <= LAST_YEAR:
            return NO_DAYS
        if self._rules is _EVERY_WORKING_DAY:
            return working_day_table(self.engines[0], whole_year(year))
        return build_table(self.engines, whole_year(year))

    def _is_live(self, year: int) -> bool:
        return any(year in lifetime for lifetime in self._lifetimes)

    @cached_property
    def _search_years(self) -> int:
        """How many years without a selected day to look through. Longer intervals take longer to come round."""
        cycle = max(engine.cycle_years for engine in self.engines)
        return min(SEARCH_YEARS * cycle, 400 + cycle)

    @cached_property
    def _lifetimes(self) -> list[range]:
        """For each rule that adds days, the years that its dates can lie in."""
        return [engine.lifetime for engine in self.engines if not engine.rule.exclude]

    @cached_property
    def _turning_years(self) -> list[int]:
        """The years in which a rule begins or ends, or has a listed date."""
        years = {year for lifetime in self._lifetimes for year in (lifetime.start, lifetime.stop - 1)}
        for engine in self.engines:
            # A day either side, since an exclusion that ends on 31 December makes way in the next year.
            spans = [Span(day - DAY, day + DAY) for day in engine.validity if day]
            spans += map(whole_year, {day.year for day in engine.rule.dates or ()})
            years.update(day.year for span in spans for day in engine.reach_of(span))
        return sorted(years)
