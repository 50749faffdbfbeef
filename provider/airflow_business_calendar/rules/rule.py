"""``ScheduleRule``: one rule, as an immutable value."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date

from airflow_business_calendar.calendars import WorkingDayCalendar
from airflow_business_calendar.rules.engine import Engine, cycle_of
from airflow_business_calendar.rules.fields import FIELD_NAMES, RuleFields, changed_fields, check_rule, to_fields
from airflow_business_calendar.rules.periods import (
    Period,
    RetailPeriods,
    RulePeriod,
    Span,
    as_base_day,
    as_rule_date,
    span_of,
)
from airflow_business_calendar.rules.vocabulary import (
    Count,
    Frequency,
    IfMissing,
    Kind,
    RuleError,
    Scope,
    StartDay,
    Substitution,
    Weekday,
)
from airflow_business_calendar.rules.working_days import working_days_of


@dataclass(frozen=True, init=False, repr=False)
class ScheduleRule(RuleFields):
    """Yields at most one date per period, in four stages: anchor, substitution, offset and scope.

    ``docs/rules.md`` describes each argument. The enums also take their lower-case strings, and dates ISO text.
    """

    def __init__(
        self,
        *,
        kind: Kind | str | None = None,
        start_day: StartDay | str | None = None,
        day: int | None = None,
        weekday: Weekday | str | None = None,
        if_missing: str = IfMissing.LAST,
        registered_on: date | str | None = None,
        dates: Iterable[date | str] | None = None,
        substitution: Substitution | str = Substitution.SKIP,
        grace_days: int | None = 0,
        offset: int | None = None,
        count: Count | str | None = None,
        offset_grace_days: int | None = 0,
        scope: Scope | str = Scope.FREE,
        frequency: Frequency | str = Frequency.MONTHLY,
        week_start: Weekday | str = Weekday.MON,
        year_start: int = 1,
        periods: RetailPeriods | None = None,
        interval: int = 1,
        months: Iterable[int] | None = None,
        month_offset: int = 0,
        valid_from: date | str | None = None,
        valid_until: date | str | None = None,
        exclude: bool = False,
        warn_if_dropped: bool = False,
    ) -> None:
        arguments = locals()
        vars(self).update(to_fields({name: arguments[name] for name in FIELD_NAMES}))
        check_rule(self)
        if if_missing is IfMissing.LAST or if_missing is None:
            vars(self)["left_out"] = frozenset({"if_missing"})

    def period_for(self, day: date, base_day: int = 1) -> RulePeriod:
        """This rule's own period that holds ``day``: its week, quarter and so on. It has ``start`` and ``end``."""
        cycle = cycle_of(self, as_base_day(base_day))
        return RulePeriod(*span_of(cycle, cycle.number_of(as_rule_date(day, "day"))), base_day)

    def resolve(self, period: Period | RulePeriod, calendar: WorkingDayCalendar | str) -> date | None:
        """The date this rule yields for ``period``, or None if it yields none.

        Given a month, a rule with longer periods answers for the one that holds it, and a rule with shorter periods
        gives the first date of those that open in it.
        """
        if not isinstance(period, Period | RulePeriod):
            raise RuleError(f"period is {period!r}. Give period_for(day), or rule.period_for(day).")
        days = Span(as_rule_date(period.start, "the period's start"), period.end)
        return Engine(self, working_days_of(calendar), period.base_day).resolve(days)

    def matches(self, day: date, calendar: WorkingDayCalendar | str, base_day: int = 1) -> bool:
        """Whether this rule yields ``day`` for any period."""
        engine = Engine(self, working_days_of(calendar), as_base_day(base_day))
        return engine.yields(as_rule_date(day, "day"))

    def __repr__(self) -> str:
        shown = {"kind": self.kind, "day": self.day} | changed_fields(self)
        arguments = (f"{name}={str(value) if isinstance(value, str) else value!r}" for name, value in shown.items())
        return f"ScheduleRule({', '.join(arguments)})"


def unchecked_rule(values: Mapping[str, object]) -> ScheduleRule:
    """A rule with these fields, without the checks: a stricter release must still run what an earlier one stored."""
    rule = object.__new__(ScheduleRule)
    vars(rule).update(values)
    return rule
