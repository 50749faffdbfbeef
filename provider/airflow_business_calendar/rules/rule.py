"""Rules as users write them: their arguments, the checks of those, their stored form, and how they compile."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from datetime import date
from functools import lru_cache
from itertools import chain, islice
from typing import Any

from airflow_business_calendar.calendars.calendar import WorkingDayCalendar
from airflow_business_calendar.expressions import as_text, call_text
from airflow_business_calendar.rules.anchors import MONTHS_IN, Anchor, CountedDay, EveryDay, RepeatedDate
from airflow_business_calendar.rules.engine import Engine, deciding_rule
from airflow_business_calendar.rules.periods import Period, RetailPeriods, RulePeriod, Span, as_base_day, as_rule_date
from airflow_business_calendar.rules.steps import ROLLS, NotInEarlierMonth, Offset, Roll, SkipClosed, Step
from airflow_business_calendar.rules.vocabulary import (
    UNSAID,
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
from airflow_business_calendar.rules.working_days import WorkingDays
from airflow_business_calendar.stored.codec import Json
from airflow_business_calendar.stored.timetable import RULE, dump_rule
from airflow_business_calendar.validation import as_choice, as_flag, as_int

MAX_OFFSET = 3660
MAX_DATES = 100_000

_WORDS: dict[str, Iterable[str]] = {
    "kind": Kind,
    "start_day": StartDay,
    "substitution": Substitution,
    "count": Count,
    "scope": Scope,
    "frequency": Frequency,
    "if_missing": ("last", "skip"),
}
_RANGES = {
    "day": (-400, 400),
    "month_offset": (-120, 120),
    "grace_days": (0, 31),
    "offset": (-MAX_OFFSET, MAX_OFFSET),
    "offset_grace_days": (0, 2 * MAX_OFFSET),
    "year_start": (1, 12),
    "interval": (1, 400),
}
# The most days in a period: of business months, and of retail periods.
_LONGEST = {
    Frequency.DAILY: (1, 1),
    Frequency.WEEKLY: (7, 7),
    Frequency.MONTHLY: (31, 42),
    Frequency.QUARTERLY: (92, 98),
    Frequency.YEARLY: (366, 371),
}


@dataclass(frozen=True, init=False, repr=False)
class ScheduleRule:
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
    if_missing: str | None = "last"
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
    steps: tuple[Step, ...] = ()  # No argument: ``roll``, ``run_at`` and the like each add one.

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
        vars(self).update(_DEFAULTS | _read_arguments({name: given[name] for name in _DEFAULTS}), steps=())
        for fault in chain(_idle_arguments(self), _faults_of_dates(self), _faults_of_anchor(self)):
            raise RuleError(fault)
        vars(self).update({name: None for name in _MAY_BE_NONE if given[name] is None})

    def period_for(self, day: date, base_day: int = 1) -> RulePeriod:
        """This rule's own period that holds ``day``: its week, quarter and so on. It has ``start`` and ``end``.

        :param day: Any day of the period.
        :param base_day: The day of the month on which a business month opens.

        >>> ScheduleRule(frequency="quarterly").period_for(date(2026, 8, 15)).start
        datetime.date(2026, 7, 1)
        """
        anchor = _anchor_of(self.settled(), base_day)
        return RulePeriod(*anchor.period(anchor.number_of(as_rule_date(day, "day"))), base_day)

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
        return self.compiled(WorkingDays.of(calendar), period.base_day).resolve(days)

    def matches(self, day: date, calendar: WorkingDayCalendar | str, base_day: int = 1) -> bool:
        """Whether this rule yields ``day`` for any period.

        :param day: The day in question.
        :param calendar: A calendar, its id, or any object with ``is_working_day(day)``.
        :param base_day: The day of the month on which a business month opens.

        >>> ScheduleRule(day=3).matches(date(2026, 1, 6), "FED")
        True
        """
        engine = replace(self.compiled(WorkingDays.of(calendar), base_day), exclude=False)
        return deciding_rule([engine], as_rule_date(day, "day")) is not None

    @property
    def base(self) -> ScheduleRule:
        """The rule without its steps.

        >>> roll(nth_business_day(3), "next").base
        ScheduleRule(kind="operating", day=3)
        """
        return self.with_values(steps=())

    @property
    def has_moving_step(self) -> bool:
        return any(step.moves for step in self.steps)

    @property
    def rolls(self) -> bool:
        """Whether its substitution moves a closed day."""
        return self.substitution in ROLLS

    @property
    def counts_back(self) -> bool:
        return self.start_day is StartDay.MONTH_END or self.day < 0

    def settled(self) -> ScheduleRule:
        """This rule, with an answer for all that it leaves unsaid.

        A step that moves a date is given every date. Without one, a closed day is skipped, and the date of a
        ``simple_rule`` is dropped if it moves into an earlier month. An exclusion keeps it, or it would add a run.
        """
        answers = {name: _DEFAULTS[name] for name in _MAY_BE_NONE if getattr(self, name) is None}
        if self.substitution in (None, UNSAID):
            stays = self.has_moving_step and self.kind is not Kind.OPERATING
            answers["substitution"] = Substitution.RUN_ANYWAY if stays else Substitution.SKIP
        if self.scope == UNSAID:
            answers["scope"] = Scope.FREE if self.has_moving_step or self.exclude else Scope.PERIOD
        return self.with_values(**answers)

    def compiled(self, calendar: WorkingDays, base_day: int) -> Engine:
        rule = self.settled()
        return Engine(_anchor_of(rule, base_day), (*_stages_of(rule), *rule.steps), rule.exclude, calendar)

    def to_payload(self) -> Json:
        """Its stored form. That leaves nothing unsaid, so no later release can read other dates into it."""
        return dump_rule(self.settled()._changed_fields(), [step.to_payload() for step in self.steps])

    def with_values(self, **values: Any) -> ScheduleRule:
        """A copy with these fields changed. It is not checked, as a stored rule may be one that is refused now."""
        rule = object.__new__(ScheduleRule)
        vars(rule).update(vars(self), **values)
        return rule

    def arguments(self) -> dict[str, Any]:
        """The arguments that make this rule's base."""
        names = ("kind", "day", *self._changed_fields(), *_MAY_BE_NONE)
        return {name: value for name in names if (value := getattr(self, name)) is not None}

    def __repr__(self) -> str:
        return ", then ".join([call_text("ScheduleRule", **self.arguments()), *map(repr, self.steps)])

    def _changed_fields(self) -> dict[str, Any]:
        return {name: value for name, default in _DEFAULTS.items() if (value := getattr(self, name)) != default}


_DEFAULTS: dict[str, Any] = {each.name: each.default for each in fields(ScheduleRule) if each.name != "steps"}
_MAY_BE_NONE = ("substitution", "week_start", "if_missing")
_COUNTING = ("weekday", "start_day", "day")
_ANCHOR_FIELDS = tuple(each.name for each in fields(Anchor) if each.name in _DEFAULTS)
FIELD_NAMES = tuple(_DEFAULTS)


def _anchor_of(rule: ScheduleRule, base_day: int) -> Anchor:
    shared = {name: getattr(rule, name) for name in _ANCHOR_FIELDS}
    shared["base_day"] = as_base_day(base_day)
    falls_back = rule.if_missing == "last"
    if rule.registered_on:
        return RepeatedDate(**shared, first=rule.registered_on, falls_back=falls_back)
    if rule.frequency is Frequency.DAILY:
        return EveryDay(**shared)
    count = -rule.day - 1 if rule.start_day is StartDay.MONTH_END else rule.day
    return CountedDay(**shared, count=count, weekday=rule.weekday, falls_back=falls_back and count > 0)


def _stages_of(rule: ScheduleRule) -> Iterator[Step]:
    """The substitution, the offset and the scope, as far as they can change a date."""
    if rule.kind is not Kind.OPERATING and rule.substitution != Substitution.RUN_ANYWAY:
        skips = rule.substitution == Substitution.SKIP
        yield SkipClosed() if skips else Roll(str(rule.substitution), grace_days=rule.grace_days or None)
    if rule.offset:
        yield Offset(rule.offset, rule.count, grace_days=rule.offset_grace_days or None)
    if rule.scope == Scope.PERIOD and (rule.offset < 0 or rule.substitution == Substitution.PREVIOUS):
        is_last = (rule.start_day, rule.day) in ((StartDay.MONTH_END, 0), (StartDay.WEEKDAY, -1))
        is_late = is_last or (rule.kind is Kind.ABSOLUTE and rule.day >= 15)
        yield NotInEarlierMonth(is_remote=is_late and rule.frequency is not Frequency.WEEKLY and rule.offset >= -3)


@dataclass
class _StoredRule:
    rule: ScheduleRule
    steps: tuple[Step, ...]


def rules_from_payload(payload: list[Json] | None) -> tuple[ScheduleRule, ...]:
    """The stored rules, without any check: a stricter release must still run what an earlier one stored."""
    return _read_stored(json.dumps(payload)) if payload else ()


@lru_cache(maxsize=1024)  # The scheduler reads a DAG's timetable anew for each run.
def _read_stored(text: str) -> tuple[ScheduleRule, ...]:
    stored = (RULE.load(each, _StoredRule) for each in json.loads(text))
    return tuple(each.rule.with_values(steps=each.steps) for each in stored)


def _read_arguments(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that are not None, in canonical form, with ``kind``, ``start_day`` and ``day`` filled in."""
    values = {name: _read(name, value) for name, value in arguments.items() if value is not None}
    start_day = values.setdefault("start_day", StartDay.WEEKDAY if "weekday" in values else StartDay.DAY)
    values.setdefault("day", 0 if start_day is StartDay.MONTH_END else 1)
    if "kind" not in values:
        values["kind"] = _implied_kind(values)
    if values.get("count") is Count.CALENDAR and "offset" not in values:
        raise RuleError(
            "count='calendar' is the unit of offset=, and this rule has none. Leave count out. To say what "
            "day= counts, use kind='absolute' for days of the month or kind='operating' for working days."
        )
    return values


def _read(name: str, value: Any) -> object:
    match name:
        case "substitution" | "scope" if value == UNSAID:
            return UNSAID
        case "weekday" | "week_start":
            return as_weekday(value, name)
        case "valid_from" | "valid_until" | "registered_on":
            return as_rule_date(value, name)
        case "months":
            months = _items(value, name, "[3, 6, 9, 12]")
            return tuple(sorted({as_int(month, "a month in months", 1, 12) for month in months}))
        case "dates":
            return tuple(sorted({as_rule_date(day, "a listed date") for day in _items(value, name, "['2026-04-03']")}))
        case "periods":
            if not isinstance(value, RetailPeriods):
                raise RuleError(f"periods is {value!r}. Give a RetailPeriods, such as RetailPeriods('4-5-4').")
            return value
        case "exclude":
            return as_flag(value, name)
    return as_choice(value, _WORDS[name], name) if name in _WORDS else as_int(value, name, *_RANGES[name])


def _items(value: object, argument: str, example: str) -> list[object]:
    if isinstance(value, str | bytes) or not isinstance(value, Iterable):
        raise RuleError(f"{argument} is {value!r}, not a list. Give a list, such as {example}.")
    items = list(islice(value, MAX_DATES + 1))
    if len(items) > MAX_DATES:
        raise RuleError(f"{argument} has more than {MAX_DATES:,} items, the most that a rule takes.")
    return items


def _implied_kind(values: Mapping[str, Any]) -> Kind:
    if "registered_on" in values:
        return Kind.REGISTERED
    if values["start_day"] is StartDay.WEEKDAY:
        return Kind.RELATIVE
    substitution = values.get("substitution", Substitution.SKIP)
    if substitution is not Substitution.SKIP:
        raise RuleError(
            f"day={values['day']} with substitution='{substitution}' needs a kind. Without one it counts working "
            "days, which are never closed. Add kind='absolute' for a day of the calendar month or kind='relative' for "
            "a day of the period; or drop the substitution if you do mean working days."
        )
    return Kind.OPERATING


def _idle_arguments(rule: ScheduleRule) -> Iterator[str]:
    """An argument that the rule would ignore shows that something else was meant."""
    frequency, is_daily, repeats = rule.frequency, rule.frequency is Frequency.DAILY, rule.kind is Kind.REGISTERED
    has_years = frequency in (Frequency.QUARTERLY, Frequency.YEARLY)
    # The arguments, whether this rule reads them, and what it would take.
    conditions: list[tuple[tuple[str, ...], object, str]] = [
        (("registered_on",), repeats, "use kind='registered'"),
        ((*_COUNTING, "week_start", "year_start", "periods"), not repeats, "count days and leave registered_on out"),
        ((*_COUNTING, "month_offset", "if_missing"), not is_daily, "use a period longer than a day, such as 'weekly'"),
        (("weekday",), rule.start_day is StartDay.WEEKDAY, "use start_day='weekday', with day=-1 for the last"),
        (("week_start",), frequency is Frequency.WEEKLY, "use frequency='weekly'"),
        (("year_start",), has_years, "use frequency='quarterly' or 'yearly'"),
        (("year_start",), not rule.periods, "use RetailPeriods(..., year_end_month=)"),
        (("periods",), frequency in MONTHS_IN, "use week_start='sun' for retail weeks"),
        (("grace_days",), rule.rolls, "use a substitution that moves a closed day, such as 'next'"),
        (("offset_grace_days",), rule.offset and rule.count is Count.OPERATING, "give an offset in working days"),
    ]
    for names, are_read, way_out in conditions:
        for name in names:
            if not are_read and (value := getattr(rule, name)) != _DEFAULTS[name]:
                yield f"{name}={as_text(value)} has no effect in this {frequency} rule. Leave it out, or {way_out}."


def _faults_of_dates(rule: ScheduleRule) -> Iterator[str]:
    if rule.months == ():
        yield "months is empty, so the rule would never run. Leave it out to keep every month."
    if (rule.valid_from or date.min) > (rule.valid_until or date.max):
        yield f"valid_from ({rule.valid_from}) is after valid_until ({rule.valid_until}), so the rule would never run."
    if rule.dates is not None and (rule.kind, rule.frequency, rule.interval) != (Kind.ABSOLUTE, Frequency.DAILY, 1):
        yield "listed dates have no kind, frequency or interval. Write on_dates([...]) without them."
    if rule.kind is Kind.REGISTERED and not rule.registered_on:
        yield "kind='registered' needs registered_on=, the date of its first anchor."
    if rule.interval > 1 and not (rule.valid_from or rule.registered_on):
        yield f"interval={rule.interval} does not say which periods to keep. Add valid_from=, a date in the first."
    if rule.interval > 1 and rule.registered_on and rule.valid_from not in (None, rule.registered_on):
        yield (
            f"interval={rule.interval} could count from registered_on ({rule.registered_on}) or from valid_from "
            f"({rule.valid_from}). Leave valid_from out, and set registered_on to the first anchor that you want."
        )


def _faults_of_anchor(rule: ScheduleRule) -> Iterator[str]:
    if rule.start_day is StartDay.WEEKDAY and not rule.weekday:
        yield "start_day='weekday' needs weekday=, such as weekday='fri'."
    if rule.kind is Kind.ABSOLUTE and (rule.frequency is Frequency.WEEKLY or rule.periods):
        yield (
            "kind='absolute' counts in a calendar month, which weeks and retail periods do not follow. "
            "Use kind='relative' to count the days of the period."
        )
    if rule.kind is Kind.ABSOLUTE and rule.frequency is not Frequency.MONTHLY and rule.counts_back:
        yield (
            f"kind='absolute' counts back from the end of a month, and a {rule.frequency} period has several. "
            "Use kind='relative' for the end of the period, or a monthly rule with months=[...] for that of a month."
        )
    longest = 31 if rule.kind is Kind.ABSOLUTE else _LONGEST[rule.frequency][bool(rule.periods)]
    weeks = -(-longest // 7)
    if rule.start_day is StartDay.DAY:
        as_int(rule.day, "day", 1, longest, "; to count back from the end, use start_day='month_end'")
    elif rule.start_day is StartDay.MONTH_END:
        as_int(rule.day, "day", 0, longest - 1, "; counting back from the end, 0 is the last day")
    elif not 1 <= abs(rule.day) <= weeks:
        yield f"day is {rule.day}. With a weekday it says which one: from 1, the first, to {weeks}; or -1 for the last."
