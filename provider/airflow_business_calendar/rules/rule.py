"""Rules as users write them, ``ScheduleRule`` and ``SteppedRule``, and how they compile to an anchor and steps."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from datetime import date
from typing import TYPE_CHECKING, Any

from airflow_business_calendar.calendars.calendar import WorkingDayCalendar
from airflow_business_calendar.expressions import call_text
from airflow_business_calendar.rules.anchors import Anchor, CountedDay, EveryDay, RepeatedDate
from airflow_business_calendar.rules.engine import CompiledRule, Engine, deciding_rule
from airflow_business_calendar.rules.periods import (
    Period,
    RetailPeriods,
    RulePeriod,
    Span,
    as_base_day,
    as_rule_date,
    span_of,
)
from airflow_business_calendar.rules.steps import NotInEarlierMonth, Offset, Roll, RollTo, SkipClosed, Step
from airflow_business_calendar.rules.validation import check_fields, read_arguments
from airflow_business_calendar.rules.vocabulary import (
    UNSAID,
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


class Rule:
    """What any rule can be asked. Its ``base`` is a ``ScheduleRule``, and its ``steps`` follow that."""

    if TYPE_CHECKING:

        @property
        def base(self) -> ScheduleRule: ...
        @property
        def steps(self) -> tuple[Step, ...]: ...
        @property
        def exclude(self) -> bool: ...

    def period_for(self, day: date, base_day: int = 1) -> RulePeriod:
        """This rule's own period that holds ``day``: its week, quarter and so on. It has ``start`` and ``end``.

        :param day: Any day of the period.
        :param base_day: The day of the month on which a business month opens.

        >>> ScheduleRule(frequency="quarterly").period_for(date(2026, 8, 15)).start
        datetime.date(2026, 7, 1)
        """
        cycle = self.compiled().anchor.cycle(as_base_day(base_day))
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
        return Engine(self.compiled(), working_days_of(calendar), period.base_day).resolve(days)

    def matches(self, day: date, calendar: WorkingDayCalendar | str, base_day: int = 1) -> bool:
        """Whether this rule yields ``day`` for any period.

        :param day: The day in question.
        :param calendar: A calendar, its id, or any object with ``is_working_day(day)``.
        :param base_day: The day of the month on which a business month opens.

        >>> ScheduleRule(day=3).matches(date(2026, 1, 6), "FED")
        True
        """
        engine = Engine(self.compiled()._replace(exclude=False), working_days_of(calendar), as_base_day(base_day))
        return deciding_rule([engine], as_rule_date(day, "day")) is not None

    @property
    def has_moving_step(self) -> bool:
        return any(step.moves for step in self.steps)

    def settled(self) -> ScheduleRule:
        """The base, with an answer for all that it leaves unsaid.

        A step that moves a date is given every date. Without one, a closed day is skipped, and the date of a
        ``simple_rule`` is dropped if it moves into an earlier month. An exclusion keeps it, or it would add a run.
        """
        base, is_moved = self.base, self.has_moving_step
        answers = {name: _DEFAULTS[name] for name in _MAY_BE_NONE if getattr(base, name) is None}
        if base.substitution in (None, UNSAID):
            answers["substitution"] = Substitution.RUN_ANYWAY if is_moved else Substitution.SKIP
        if base.scope == UNSAID:
            answers["scope"] = Scope.FREE if is_moved or base.exclude else Scope.PERIOD
        return base.with_values(**answers)

    def compiled(self) -> CompiledRule:
        base = self.settled()
        return CompiledRule(_anchor_of(base), (*_steps_of(base), *self.steps), base.exclude)

    def with_base(self, **values: Any) -> Rule:
        """The same steps, on a base with these other values."""
        return SteppedRule(self.base.with_values(**values), self.steps)


@dataclass(frozen=True, init=False, repr=False)
class ScheduleRule(Rule):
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
    :param substitution: What becomes of a closed anchor; see ``Substitution``. Left out, it is skipped, unless a step
        moves the date.
    :param grace_days: The most calendar days that a substitution may move. 0 is no limit.
    :param offset: How many days to move from there; negative is earlier.
    :param count: Whether ``offset`` counts ``"operating"`` or ``"calendar"`` days.
    :param offset_grace_days: The most calendar days that an offset in working days may move. 0 is no limit.
    :param scope: ``"period"`` drops a date that has moved into an earlier month; ``"free"`` keeps it.
    :param frequency: The length of a period, from ``"daily"`` to ``"yearly"``.
    :param week_start: The weekday on which a week opens. Left out, Monday.
    :param year_start: The number of the month in which a year and its first quarter open.
    :param periods: ``RetailPeriods`` in place of months.
    :param interval: Keep every so-manyth period, starting with the one that holds ``valid_from``.
    :param months: Keep the anchors in these calendar months.
    :param month_offset: Take the anchor from so many periods later.
    :param valid_from: The earliest anchor.
    :param valid_until: The latest anchor.
    :param exclude: Remove these dates from the rules before this one.

    >>> payday = ScheduleRule(kind="absolute", day=25, substitution="previous")
    >>> payday.resolve(period_for(date(2026, 7, 1)), "FED")
    datetime.date(2026, 7, 24)
    """

    # Stored rules leave out these defaults, so changing one would change the meaning of stored DAGs.
    # What a rule leaves unsaid is None or UNSAID here, until ``settled`` answers it.
    kind: Kind = Kind.OPERATING
    start_day: StartDay = StartDay.DAY
    day: int = 1
    weekday: Weekday | None = None
    if_missing: IfMissing | None = IfMissing.LAST
    registered_on: date | None = None
    dates: tuple[date, ...] | None = None
    substitution: str | None = Substitution.SKIP
    grace_days: int = 0
    offset: int = 0
    count: Count = Count.OPERATING
    offset_grace_days: int = 0
    scope: str = Scope.FREE
    frequency: Frequency = Frequency.MONTHLY
    week_start: Weekday | None = Weekday.MON
    year_start: int = 1
    periods: RetailPeriods | None = None
    interval: int = 1
    months: tuple[int, ...] | None = None
    month_offset: int = 0
    valid_from: date | None = None
    valid_until: date | None = None
    exclude: bool = False

    def __init__(
        self,
        *,
        kind: Kind | str | None = None,
        start_day: StartDay | str | None = None,
        day: int | None = None,
        weekday: Weekday | str | None = None,
        if_missing: str | None = None,
        registered_on: date | str | None = None,
        dates: Iterable[date | str] | None = None,
        substitution: Substitution | str | None = None,
        grace_days: int | None = 0,
        offset: int | None = None,
        count: Count | str | None = None,
        offset_grace_days: int | None = 0,
        scope: Scope | str = Scope.FREE,
        frequency: Frequency | str = Frequency.MONTHLY,
        week_start: Weekday | str | None = None,
        year_start: int = 1,
        periods: RetailPeriods | None = None,
        interval: int = 1,
        months: Iterable[int] | None = None,
        month_offset: int = 0,
        valid_from: date | str | None = None,
        valid_until: date | str | None = None,
        exclude: bool = False,
    ) -> None:
        given = locals()
        vars(self).update(_DEFAULTS | read_arguments({name: given[name] for name in _DEFAULTS}))
        check_fields(self)
        vars(self).update({name: None for name in self._open_questions() if given[name] is None})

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

    def with_values(self, **values: Any) -> ScheduleRule:
        """A copy with these fields changed. It is not checked, as a stored rule may be one that is refused now."""
        rule = object.__new__(ScheduleRule)
        vars(rule).update(vars(self), **values)
        return rule

    def changed_fields(self) -> dict[str, Any]:
        """The fields that differ from their defaults."""
        return {name: value for name, default in _DEFAULTS.items() if (value := getattr(self, name)) != default}

    def arguments(self) -> dict[str, Any]:
        """The arguments that make this rule."""
        names = ("kind", "day", *self.changed_fields(), *self._open_questions())
        return {name: value for name in names if (value := getattr(self, name)) is not None}

    def __repr__(self) -> str:
        return call_text("ScheduleRule", **self.arguments())

    def _open_questions(self) -> list[str]:
        """The arguments for which, in this rule, leaving them out is not the same as giving their default."""
        has_weeks = self.frequency is Frequency.WEEKLY and not self.registered_on
        matters = (self.kind is not Kind.OPERATING, has_weeks, self.weekday)
        return [name for name, does in zip(_MAY_BE_NONE, matters, strict=True) if does]


_DEFAULTS: dict[str, Any] = {each.name: each.default for each in fields(ScheduleRule)}
_MAY_BE_NONE = ("substitution", "week_start", "if_missing")
_ANCHOR_FIELDS = tuple(each.name for each in fields(Anchor))
FIELD_NAMES = tuple(_DEFAULTS)


@dataclass(frozen=True)
class SteppedRule(Rule):
    """A rule and the steps that follow it, in order. ``roll``, ``run_at``, ``rrule`` and the like return one."""

    base: ScheduleRule
    steps: tuple[Step, ...]

    @property
    def exclude(self) -> bool:
        """Whether it removes its dates from the rules before it."""
        return self.base.exclude


def _anchor_of(rule: ScheduleRule) -> Anchor:
    shared = {name: getattr(rule, name) for name in _ANCHOR_FIELDS}
    falls_back = rule.if_missing is IfMissing.LAST
    if rule.registered_on:
        return RepeatedDate(**shared, first=rule.registered_on, falls_back=falls_back)
    if rule.frequency is Frequency.DAILY:
        return EveryDay(**shared)
    count = -rule.day - 1 if rule.start_day is StartDay.MONTH_END else rule.day
    return CountedDay(**shared, count=count, weekday=rule.weekday, falls_back=falls_back and count > 0)


def _steps_of(rule: ScheduleRule) -> Iterator[Step]:
    """The substitution, the offset and the scope, as far as they can change a date."""
    if rule.kind is not Kind.OPERATING and rule.substitution != Substitution.RUN_ANYWAY:
        skips = rule.substitution == Substitution.SKIP
        yield SkipClosed() if skips else Roll(RollTo(str(rule.substitution)), grace_days=rule.grace_days or None)
    if rule.offset:
        yield Offset(rule.offset, rule.count, grace_days=rule.offset_grace_days or None)
    if rule.scope == Scope.PERIOD and (rule.offset < 0 or rule.substitution == Substitution.PREVIOUS):
        is_last = (rule.start_day, rule.day) in ((StartDay.MONTH_END, 0), (StartDay.WEEKDAY, -1))
        is_late = is_last or (rule.kind is Kind.ABSOLUTE and rule.day >= 15)
        yield NotInEarlierMonth(is_remote=is_late and rule.frequency is not Frequency.WEEKLY and rule.offset >= -3)
