"""A rule list's tables, year by year, and which years a search has to open."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import date
from functools import cached_property, lru_cache

from airflow_business_calendar.clock import DAY
from airflow_business_calendar.rules.engine import Engine
from airflow_business_calendar.rules.periods import FIRST_YEAR, LAST_YEAR, Span
from airflow_business_calendar.rules.reach import reach_of
from airflow_business_calendar.rules.rule import ScheduleRule
from airflow_business_calendar.rules.table import NO_DAYS, Table, build_table
from airflow_business_calendar.rules.vocabulary import Frequency
from airflow_business_calendar.rules.working_days import WorkingDays

# The longest wait for a date to fall on a weekday again: 29 February, across a century without its leap day.
SEARCH_YEARS = 40

_PER_YEAR = {
    Frequency.DAILY: 365,
    Frequency.WEEKLY: 52,
    Frequency.MONTHLY: 12,
    Frequency.QUARTERLY: 4,
    Frequency.YEARLY: 1,
}
_EVERY_WORKING_DAY = (ScheduleRule(frequency=Frequency.DAILY),)
_CACHED_YEARS = 64


def whole_year(year: int) -> Span:
    return Span(date(year, 1, 1), date(year, 12, 31))


class Selection:
    """The days that a rule list selects on a calendar. No rules select every working day."""

    def __init__(self, calendar: WorkingDays, rules: tuple[ScheduleRule, ...], base_day: int) -> None:
        self.calendar = calendar
        self.engines = [Engine(rule, calendar, base_day) for rule in rules or _EVERY_WORKING_DAY]
        self.table = lru_cache(maxsize=_CACHED_YEARS)(self._build_table)

    def years(self, start: int, stop: int, step: int) -> Iterator[int]:
        """The years from ``start`` to ``stop``, inclusive, in which to look for the next selected day.

        Where nothing turns up for decades, nothing will until some rule begins or ends, so it jumps there.
        """
        year, limit = start, start + step * self._patience
        turns = [turn for turn in self._turning_years[::step] if (turn - start) * step > 0]
        for turn in [*turns, None]:
            while year != turn and (limit - year) * step >= 0 and self._is_live(year):
                if (stop - year) * step < 0:
                    return
                yield year
                year += step
            if turn is not None:
                year, limit = turn, turn + step * self._patience

    def _build_table(self, year: int) -> Table:
        return build_table(self.engines, whole_year(year)) if FIRST_YEAR <= year <= LAST_YEAR else NO_DAYS

    def _is_live(self, year: int) -> bool:
        return any(year in lifetime for lifetime in self._lifetimes)

    @cached_property
    def _patience(self) -> int:
        """How many years without a selected day to look through. Longer intervals take longer to come round."""
        cycle = max(-(-engine.rule.interval // _PER_YEAR[engine.rule.frequency]) for engine in self.engines)
        return min(SEARCH_YEARS * cycle, 400 + cycle)

    @cached_property
    def _lifetimes(self) -> list[range]:
        """For each rule that adds days, the years that its dates can lie in."""
        return [lifetime_of(engine) for engine in self.engines if not engine.rule.exclude]

    @cached_property
    def _turning_years(self) -> list[int]:
        """The years in which a rule begins or ends, or has a listed date."""
        years = {year for lifetime in self._lifetimes for year in (lifetime.start, lifetime.stop - 1)}
        for engine in self.engines:
            # A day either side, since an exclusion that ends on 31 December makes way in the next year.
            spans = [Span(day - DAY, day + DAY) for day in validity(engine.rule) if day]
            spans += map(whole_year, {day.year for day in engine.rule.dates or ()})
            years.update(day.year for span in spans for day in _reach(engine, span))
        return sorted(years)


def lifetime_of(engine: Engine) -> range:
    """The years that a rule's dates can lie in."""
    first, last = validity(engine.rule)
    begins = _reach(engine, Span(first, first)).start.year if first else FIRST_YEAR
    ends = _reach(engine, Span(last, last)).end.year if last else LAST_YEAR
    return range(0) if engine.rule.dates == () else range(max(begins, FIRST_YEAR), min(ends, LAST_YEAR) + 1)


def validity(rule: ScheduleRule) -> tuple[date | None, date | None]:
    """The first and last day on which ``rule`` can have an anchor. None is no limit."""
    dates = rule.dates or ()
    firsts = [day for day in (rule.valid_from, rule.registered_on, *dates[:1]) if day]
    lasts = [day for day in (rule.valid_until, *dates[-1:]) if day]
    return max(firsts, default=None), min(lasts, default=None)


def _reach(engine: Engine, anchors: Span) -> Span:
    return reach_of(engine.rule, anchors, engine.calendar)
