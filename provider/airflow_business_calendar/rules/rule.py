"""Rules as immutable values: ``ScheduleRule``, and ``SteppedRule``, which adds steps to one."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING, TypeAlias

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
from airflow_business_calendar.rules.steps import Step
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


class _RuleMethods:
    """What any rule can be asked outside a DAG."""

    if TYPE_CHECKING:

        @property
        def base(self) -> ScheduleRule: ...
        @property
        def steps(self) -> tuple[Step, ...]: ...

    def period_for(self, day: date, base_day: int = 1) -> RulePeriod:
        """This rule's own period that holds ``day``: its week, quarter and so on. It has ``start`` and ``end``.

        :param day: Any day of the period.
        :param base_day: The day of the month on which a business month opens.

        >>> ScheduleRule(frequency="quarterly").period_for(date(2026, 8, 15)).start
        datetime.date(2026, 7, 1)
        """
        cycle = cycle_of(self.base, as_base_day(base_day))
        return RulePeriod(*span_of(cycle, cycle.number_of(as_rule_date(day, "day"))), base_day)

    def resolve(self, period: Period | RulePeriod, calendar: WorkingDayCalendar | str) -> date | None:
        """The date this rule yields for ``period``, or None if it yields none.

        Given a month, a rule with longer periods answers for the one that holds it, and a rule with shorter periods
        gives the first date of those that open in it.

        :param period: From ``period_for(day)`` or ``rule.period_for(day)``.
        :param calendar: A calendar, its id, or any object with ``is_working_day(day)``.

        >>> ScheduleRule(day=3).resolve(period_for(date(2026, 1, 1)), "FED")
        datetime.date(2026, 1, 6)
        """
        if not isinstance(period, Period | RulePeriod):
            raise RuleError(f"period is {period!r}. Give period_for(day), or rule.period_for(day).")
        days = Span(as_rule_date(period.start, "the period's start"), period.end)
        return Engine(self.base, working_days_of(calendar), period.base_day, self.steps).resolve(days)

    def matches(self, day: date, calendar: WorkingDayCalendar | str, base_day: int = 1) -> bool:
        """Whether this rule yields ``day`` for any period.

        :param day: The day in question.
        :param calendar: A calendar, its id, or any object with ``is_working_day(day)``.
        :param base_day: The day of the month on which a business month opens.

        >>> ScheduleRule(day=3).matches(date(2026, 1, 6), "FED")
        True
        """
        engine = Engine(self.base, working_days_of(calendar), as_base_day(base_day), self.steps)
        return engine.yields(as_rule_date(day, "day"))


@dataclass(frozen=True, init=False, repr=False)
class ScheduleRule(RuleFields, _RuleMethods):
    """Yields at most one date per period, in four stages: anchor, substitution, offset and scope.

    The builders, such as ``nth_business_day``, are shorter ways to write one. The enums also take their lower-case
    strings, and dates ISO text.

    :param kind: Which days the anchor counts: ``"operating"``, ``"closed"``, ``"relative"`` (all of the period's) or
        ``"absolute"`` (all of the calendar month's). Left out, working days, or all days with a ``weekday``.
    :param start_day: How it counts: ``"day"`` from 1, ``"month_end"`` back from 0, or ``"weekday"``.
    :param day: The count. With a ``weekday``, -1 is the last.
    :param weekday: Count only this weekday, such as ``"fri"``.
    :param if_missing: Where a period is too short for the count, take its ``"last"`` day or ``"skip"`` it.
    :param registered_on: The first anchor, which the frequency repeats, in place of a count.
    :param dates: The anchors of a daily rule, as ``on_dates`` gives them.
    :param substitution: What becomes of a closed anchor; see ``Substitution``.
    :param grace_days: The most calendar days that a substitution may move. 0 is no limit.
    :param offset: How many days to move from there; negative is earlier.
    :param count: Whether ``offset`` counts ``"operating"`` or ``"calendar"`` days.
    :param offset_grace_days: The most calendar days that an offset in working days may move. 0 is no limit.
    :param scope: ``"period"`` drops a date that has moved into an earlier month; ``"free"`` keeps it.
    :param frequency: The length of a period, from ``"daily"`` to ``"yearly"``.
    :param week_start: The weekday on which a week opens.
    :param year_start: The number of the month in which a year and its first quarter open.
    :param periods: ``RetailPeriods`` in place of months.
    :param interval: Keep every so-manyth period, starting with the one that holds ``valid_from``.
    :param months: Keep the anchors in these calendar months.
    :param month_offset: Take the anchor from so many periods later.
    :param valid_from: The earliest anchor.
    :param valid_until: The latest anchor.
    :param exclude: Remove these dates from the rules before this one.
    :param warn_if_dropped: Warn at parse time if the scope drops a run. ``simple_rule`` sets it.

    >>> payday = ScheduleRule(kind="absolute", day=25, substitution="previous")
    >>> payday.resolve(period_for(date(2026, 7, 1)), "FED")
    datetime.date(2026, 7, 24)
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
        left_out = {"if_missing"} if if_missing is IfMissing.LAST or if_missing is None else set()
        if warn_if_dropped:  # It is simple_rule's, whose dict says better whether a shift was given, if it is at hand.
            left_out.add("substitution")
        vars(self)["left_out"] = frozenset(left_out)

    @property
    def base(self) -> ScheduleRule:
        """The rule under any steps: for a ``ScheduleRule``, itself.

        >>> roll(simple_rule(day=15), "next").base.day
        15
        """
        return self

    @property
    def steps(self) -> tuple[Step, ...]:
        """The steps that follow the four stages: for a ``ScheduleRule``, none.

        >>> ScheduleRule(day=3).steps
        ()
        """
        return ()

    def __repr__(self) -> str:
        shown = {"kind": self.kind, "day": self.day} | changed_fields(self)
        arguments = (f"{name}={str(value) if isinstance(value, str) else value!r}" for name, value in shown.items())
        return f"ScheduleRule({', '.join(arguments)})"


@dataclass(frozen=True)
class SteppedRule(_RuleMethods):
    """A rule and the steps that follow it, in order. ``roll``, ``run_at``, ``rrule`` and the like return one."""

    base: ScheduleRule
    steps: tuple[Step, ...]

    @property
    def exclude(self) -> bool:
        """Whether it removes its dates from the rules before it."""
        return self.base.exclude


Rule: TypeAlias = ScheduleRule | SteppedRule


def unchecked_rule(values: Mapping[str, object]) -> ScheduleRule:
    """A rule with these fields, without the checks: a stricter release must still run what an earlier one stored."""
    rule = object.__new__(ScheduleRule)
    vars(rule).update(values)
    return rule
