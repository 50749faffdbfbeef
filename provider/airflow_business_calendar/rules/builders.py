"""The ways to write a rule: builders, presets, dicts and text such as ``nth_business_day(3)``.

Each builder checks its arguments at once, so an error points at the line at fault.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from datetime import date, timedelta
from itertools import islice
from typing import Any, TypeAlias

from airflow_business_calendar.calendars import Calendar, as_calendar, get_calendar, read_dates
from airflow_business_calendar.clock import TimeOfDay, market_close, market_open, parse_times
from airflow_business_calendar.expressions import evaluate, is_expression
from airflow_business_calendar.recurrence import check_recurrence
from airflow_business_calendar.rules import steps
from airflow_business_calendar.rules.periods import RetailPeriods, as_rule_date
from airflow_business_calendar.rules.rule import FIELD_NAMES, MAX_OFFSET, Rule, ScheduleRule, SteppedRule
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
    as_weekday,
)
from airflow_business_calendar.validation import as_choice, as_int
from airflow_business_calendar.wording import did_you_mean

RuleLike: TypeAlias = Rule | Mapping[str, Any] | str

MAX_RULES = 1000
MAX_STEPS = 20
MAX_STRIDE = 1000

_MONTH_AND_DAY = re.compile(r"(\d\d?)-(\d\d?)")
_SHIFTS = {
    "next": Substitution.NEXT,
    "later": Substitution.NEXT,
    "prev": Substitution.PREVIOUS,
    "earlier": Substitution.PREVIOUS,
    "anyway": Substitution.RUN_ANYWAY,
    "none": Substitution.SKIP,
} | {substitution.value: substitution for substitution in Substitution}

PRESET_ALIASES = {
    "every_business_day": "毎営業日",
    "first_business_day_of_month": "月初営業日",
    "last_business_day_of_month": "当月末営業日",
    "business_day_before_month_end": "月末前営業日",
    "last_business_day_of_previous_month": "前月末営業日",
    "next_business_day": "翌営業日",
    "previous_business_day": "前営業日",
}
BUSINESS_DAY_RULES: dict[str, dict[str, Any]] = {
    "毎営業日": {"kind": Kind.OPERATING, "frequency": Frequency.DAILY},
    "月初営業日": {"kind": Kind.OPERATING, "start_day": StartDay.DAY, "day": 1},
    "当月末営業日": {"kind": Kind.OPERATING, "start_day": StartDay.MONTH_END, "day": 0},
    "月末前営業日": {"kind": Kind.OPERATING, "start_day": StartDay.MONTH_END, "day": 1},
    "前月末営業日": {"kind": Kind.OPERATING, "start_day": StartDay.MONTH_END, "day": 0, "month_offset": -1},
    "翌営業日": {"kind": Kind.CLOSED, "frequency": Frequency.DAILY, "substitution": Substitution.NEXT},
    "前営業日": {"kind": Kind.CLOSED, "frequency": Frequency.DAILY, "substitution": Substitution.PREVIOUS},
}
PRESET_LOOKUP = PRESET_ALIASES | {name: name for name in BUSINESS_DAY_RULES}

_PRESETS = {spelling: ScheduleRule(**BUSINESS_DAY_RULES[name]) for spelling, name in PRESET_LOOKUP.items()}


def build_rules(items: Iterable[RuleLike] | None) -> list[Rule]:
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


def as_rule(item: object) -> Rule:
    """The rule object for one item of a list of rules."""
    if isinstance(item, str) and is_expression(item):
        item = evaluate(item, NAMES_IN_TEXT)
    if isinstance(item, Rule):
        return item
    if isinstance(item, str):
        return _preset(item)
    if not isinstance(item, Mapping):
        raise RuleError(
            f"{item!r} is not a rule. Give a preset name, a builder's dict or a ScheduleRule; "
            "literal dates go in on_dates([...])."
        )
    for name in item:
        if name not in FIELD_NAMES:
            hint = did_you_mean(str(name), FIELD_NAMES)
            raise RuleError(f"a rule has no argument {name!r}. {hint}The arguments are {', '.join(FIELD_NAMES)}.")
    return ScheduleRule(**item)


def _preset(name: str) -> ScheduleRule:
    spelling = name.strip().lower()
    if spelling not in _PRESETS:
        known = ", ".join(f"{english} ({japanese})" for english, japanese in PRESET_ALIASES.items())
        raise RuleError(
            f"unknown preset {name!r}. {did_you_mean(spelling, _PRESETS)}The presets are {known}. "
            "Text may also call a builder, as in 'nth_business_day(3)'."
        )
    return _PRESETS[spelling]


def verbose_rule(
    *,
    kind: Kind | str | None = None,
    start_day: StartDay | str | None = None,
    day: int | None = None,
    weekday: Weekday | str | None = None,
    month_offset: int | None = None,
    substitution: Substitution | str | None = None,
    grace_days: int | None = None,
    offset: int | None = None,
    count: Count | str | None = None,
    **more: Any,
) -> dict[str, Any]:
    """A rule, stage by stage.

    With no ``substitution`` a closed anchor is skipped, except with an ``offset`` or ``kind="closed"``: then it stands.

    :param kind: Which days the anchor counts: ``"operating"``, ``"closed"``, ``"relative"`` or ``"absolute"``.
    :param start_day: How it counts: ``"day"`` from 1, ``"month_end"`` back from 0, or ``"weekday"``.
    :param day: The count. With a ``weekday``, -1 is the last.
    :param weekday: Count only this weekday, such as ``"fri"``.
    :param month_offset: Take the anchor from so many periods later.
    :param substitution: What becomes of a closed anchor; see ``Substitution``.
    :param grace_days: The most calendar days that a substitution may move.
    :param offset: How many days to move from there; negative is earlier.
    :param count: Whether ``offset`` counts ``"operating"`` or ``"calendar"`` days.
    :param more: Any other argument of ``ScheduleRule``, such as ``frequency``.

    >>> before_the_15th = verbose_rule(kind="absolute", day=15, offset=-2)
    >>> ScheduleRule(**before_the_15th).resolve(period_for(date(2026, 8, 1)), "FED")
    datetime.date(2026, 8, 13)
    """
    anchor = {"kind": kind, "start_day": start_day, "day": day, "weekday": weekday, "month_offset": month_offset}
    moves = {"substitution": substitution, "grace_days": grace_days, "offset": offset, "count": count}
    arguments = _checked(anchor | moves | more)
    if arguments.get("offset") or arguments["kind"] is Kind.CLOSED:
        arguments.setdefault("substitution", Substitution.RUN_ANYWAY)
    return arguments


def simple_rule(
    period: Frequency | str = "monthly",
    day: int | str = 1,
    weekday: Weekday | str | None = None,
    shift: str | None = None,
    relative: int = 0,
    **more: Any,
) -> dict[str, Any]:
    """A calendar date, ``"L"`` for the period's last day, or the nth ``weekday``; then ``shift``; then ``relative``.

    A schedule refuses it if a run would be lost for want of ``shift``, or of ``scope=`` for a date that moves into an
    earlier month. The error spells the choices.

    :param period: ``"weekly"``, ``"monthly"``, ``"quarterly"`` or ``"yearly"``.
    :param day: The day of the month, or which ``weekday``; ``"L"`` is the last.
    :param weekday: Count only this weekday, such as ``"fri"``.
    :param shift: A closed day moves to the ``"prev"`` or ``"next"`` working day, runs ``"anyway"``, or has
        no run with ``"skip"``.
    :param relative: How many working days to move from there; negative is earlier.
    :param more: Any other argument of ``ScheduleRule``, such as ``months``.

    >>> ScheduleRule(**simple_rule(day=25, shift="prev")).resolve(period_for(date(2026, 7, 1)), "FED")
    datetime.date(2026, 7, 24)
    """
    if "frequency" in more and period == "monthly":
        period = more.pop("frequency")
    frequency = as_choice(period, Frequency, "period")
    arguments = {
        **_simple_anchor(day, weekday, frequency, is_retail=bool(more.get("periods"))),
        "frequency": frequency,
        "substitution": UNSAID if shift is None else _SHIFTS[as_choice(shift, _SHIFTS, "shift")],
        "offset": as_int(relative, "relative", -MAX_OFFSET, MAX_OFFSET),
    }
    _refuse_overrides("simple_rule", [*arguments, "count"], more)
    return _checked(arguments | more | {"scope": UNSAID if more.get("scope") is None else more["scope"]})


def nth_business_day(n: int, **more: Any) -> dict[str, Any]:
    """The period's ``n``-th working day.

    :param n: The count, from 1.
    :param more: Any other argument of ``ScheduleRule``, such as ``frequency``.

    >>> ScheduleRule(**nth_business_day(3)).resolve(period_for(date(2026, 1, 1)), "FED")
    datetime.date(2026, 1, 6)
    """
    hint = "; the first working day is 1, and nth_business_day_from_end counts backwards"
    return _working_day("nth_business_day", StartDay.DAY, as_int(n, "n", 1, 371, hint), more)


def nth_business_day_from_end(n: int, **more: Any) -> dict[str, Any]:
    """The working day ``n`` before the period's last, so 0 is the last.

    :param n: The count back, from 0.
    :param more: Any other argument of ``ScheduleRule``, such as ``frequency``.

    >>> ScheduleRule(**nth_business_day_from_end(0)).resolve(period_for(date(2026, 1, 1)), "FED")
    datetime.date(2026, 1, 30)
    """
    hint = "; the last working day is 0"
    return _working_day("nth_business_day_from_end", StartDay.MONTH_END, as_int(n, "n", 0, 370, hint), more)


def on_dates(dates: Iterable[date | str], **more: Any) -> dict[str, Any]:
    """Exactly these dates, open or closed, unless a ``substitution`` is given.

    :param dates: Dates or ISO text.
    :param more: Any other argument of ``ScheduleRule``, such as ``exclude``.

    >>> ScheduleRule(**on_dates(["2026-12-25"])).matches(date(2026, 12, 25), "FED")
    True
    """
    if dates is None:
        raise RuleError("dates is None, not a list. Give a list, such as ['2026-04-03'].")
    arguments = {"kind": Kind.ABSOLUTE, "frequency": Frequency.DAILY, "dates": dates}
    _refuse_overrides("on_dates", arguments, more)
    return _checked(arguments | more | {"substitution": more.get("substitution") or Substitution.RUN_ANYWAY})


def each_holiday(*, exclude: bool = False) -> SteppedRule:
    """The closed days that are not weekend days.

    :param exclude: Remove these days from the rules before this one.

    >>> eve = business_days_before(each_holiday(), 1)
    >>> eve.matches(date(2026, 1, 16), "FED")  # The Friday before Martin Luther King Jr. Day
    True
    """
    return SteppedRule(_every_day(Kind.CLOSED, exclude=exclude), (steps.NotWeekend(),))


def every_nth_business_day(n: int, starting: date | str, *, exclude: bool = False) -> Rule:
    """Every ``n``-th working day, across months.

    :param n: How many working days lie from one run to the next.
    :param starting: The first run or, if it is closed, a day before that.
    :param exclude: Remove these days from the rules before this one.

    >>> every_nth_business_day(10, "2026-01-02").matches(date(2026, 1, 16), "FED")
    True
    """
    n, starting = as_int(n, "n", 1, MAX_STRIDE), as_rule_date(starting, "starting")
    working_days = _every_day(Kind.OPERATING, valid_from=starting, exclude=exclude)
    return working_days if n == 1 else SteppedRule(working_days, (steps.EveryNth(n, starting),))


def between(start: date | str, end: date | str, exclude: bool = False) -> Rule:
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
        return SteppedRule(_every_day(kind, exclude=exclude), (steps.YearlySpan(first, last),))
    if first or last:
        raise RuleError(
            f"between({start!r}, {end!r}) has a year at one end only. Give both as MM-DD for every year, or both as "
            "full dates for once."
        )
    start, end = as_rule_date(start, "start"), as_rule_date(end, "end")
    if end < start:
        raise RuleError(f"between({start}, {end}) ends before it starts. Give the earlier date first.")
    return _every_day(kind, valid_from=start, valid_until=end, exclude=exclude)


def rrule(recurrence: str, starting: date | str, *, exclude: bool = False) -> SteppedRule:
    """The days of an iCalendar recurrence, open or closed. Wrap it in ``roll`` to move the closed ones.

    :param recurrence: An ``RRULE`` for whole days, such as ``"FREQ=MONTHLY;BYDAY=3FR"``.
    :param starting: Its ``DTSTART``: no day is earlier, and ``INTERVAL`` and ``COUNT`` count from here.
    :param exclude: Remove these days from the rules before this one.

    >>> rrule("FREQ=MONTHLY;BYDAY=3FR", "2026-01-01").resolve(period_for(date(2026, 6, 1)), "NYSE")
    datetime.date(2026, 6, 19)
    """
    starting = as_rule_date(starting, "starting")
    step = steps.Recurrence(check_recurrence(recurrence, starting), starting)
    return SteppedRule(_every_day(Kind.RELATIVE, valid_from=starting, exclude=exclude), (step,))


def roll(rule: RuleLike, how: str, calendar: Calendar | str | None = None) -> SteppedRule:
    """``rule``, with each closed date moved to a working day.

    :param rule: Any rule.
    :param how: ``"previous"``, ``"next"`` or ``"nearest"``, where a tie goes forward. ``"modified_previous"`` and
        ``"modified_next"`` turn round rather than leave the calendar month.
    :param calendar: The calendar that must be open, if it is not the schedule's.

    >>> roll(simple_rule(day=15), "nearest").resolve(period_for(date(2026, 8, 1)), "FED")
    datetime.date(2026, 8, 14)
    """
    return _followed_by(rule, steps.Roll(as_choice(how, steps.RollTo, "how"), calendar=_step_calendar(calendar)))


def business_days_before(rule: RuleLike, n: int, calendar: Calendar | str | None = None) -> Rule:
    """``rule``, moved ``n`` working days earlier.

    :param rule: Any rule. Its date counts as 0, open or closed.
    :param n: How many working days.
    :param calendar: The calendar to count on, if it is not the schedule's.

    >>> business_days_before("last_business_day_of_month", 2).resolve(period_for(date(2026, 1, 1)), "FED")
    datetime.date(2026, 1, 28)
    """
    return _moved(rule, steps.Offset(-_distance(n), Count.OPERATING, calendar=_step_calendar(calendar)))


def business_days_after(rule: RuleLike, n: int, calendar: Calendar | str | None = None) -> Rule:
    """``rule``, moved ``n`` working days later.

    :param rule: Any rule. Its date counts as 0, open or closed.
    :param n: How many working days.
    :param calendar: The calendar to count on, if it is not the schedule's.

    >>> settlement = business_days_after("last_business_day_of_month", 2, calendar="FED")
    >>> settlement.resolve(period_for(date(2026, 4, 1)), "JP")
    datetime.date(2026, 5, 4)
    """
    return _moved(rule, steps.Offset(_distance(n), Count.OPERATING, calendar=_step_calendar(calendar)))


def calendar_days_before(rule: RuleLike, n: int) -> Rule:
    """``rule``, moved ``n`` calendar days earlier, whether that day is open or closed.

    :param rule: Any rule.
    :param n: How many days.

    >>> calendar_days_before("last_business_day_of_month", 7).resolve(period_for(date(2026, 1, 1)), "FED")
    datetime.date(2026, 1, 23)
    """
    return _moved(rule, steps.Offset(-_distance(n), Count.CALENDAR))


def calendar_days_after(rule: RuleLike, n: int) -> Rule:
    """``rule``, moved ``n`` calendar days later, whether that day is open or closed.

    :param rule: Any rule.
    :param n: How many days.

    >>> calendar_days_after("last_business_day_of_month", 7).resolve(period_for(date(2026, 1, 1)), "FED")
    datetime.date(2026, 2, 6)
    """
    return _moved(rule, steps.Offset(_distance(n), Count.CALENDAR))


def weekday_before(rule: RuleLike, weekday: Weekday | str) -> SteppedRule:
    """``rule``, moved to the nearest such weekday strictly before its date, whether that day is open or closed.

    :param rule: Any rule.
    :param weekday: Such as ``"fri"``.

    >>> weekday_before(simple_rule(day=15), "fri").resolve(period_for(date(2026, 5, 1)), "FED")
    datetime.date(2026, 5, 8)
    """
    return _followed_by(rule, steps.ToWeekday(as_weekday(weekday, "weekday"), -1))


def weekday_after(rule: RuleLike, weekday: Weekday | str) -> SteppedRule:
    """``rule``, moved to the nearest such weekday strictly after its date, whether that day is open or closed.

    :param rule: Any rule.
    :param weekday: Such as ``"sat"``.

    >>> weekday_after("last_business_day_of_month", "sat").resolve(period_for(date(2026, 3, 1)), "FED")
    datetime.date(2026, 4, 4)
    """
    return _followed_by(rule, steps.ToWeekday(as_weekday(weekday, "weekday"), 1))


def run_at(rule: RuleLike, at: TimeOfDay | Iterable[TimeOfDay]) -> SteppedRule:
    """``rule``, with times of its own for the days that it decides, in place of the timetable's. No day changes.

    :param rule: Any rule that adds days. The last rule in the list that yields a day decides it.
    :param at: A time or a list of times, as in the timetable's ``at``.

    >>> rules = ["every_business_day", run_at("last_business_day_of_month", "22:00")]
    >>> CalendarTimetable("FED", hour=18, rules=rules).summary
    '...the last working day of each month at 22:00...'
    """
    rule = as_rule(rule)
    if rule.base.exclude:
        raise RuleError("run_at() has no effect on an exclusion, whose days do not run. Leave it out.")
    if any(isinstance(step, steps.RunAt) for step in rule.steps):
        raise RuleError("the rule already has a run_at(). Give all its times in one, as in ['09:00', '22:00'].")
    return _followed_by(rule, steps.RunAt(parse_times(at, "run_at()")))


# What a rule that is written as text may call.
NAMES_IN_TEXT: dict[str, Any] = {
    each.__name__: each
    for each in (
        *(ScheduleRule, RetailPeriods, Count, Frequency, Kind, Scope, StartDay, Substitution, Weekday),
        *(verbose_rule, simple_rule, nth_business_day, nth_business_day_from_end),
        *(on_dates, each_holiday, every_nth_business_day, between, rrule),
        *(business_days_before, business_days_after, calendar_days_before, calendar_days_after),
        *(roll, weekday_before, weekday_after, run_at, market_open, market_close),
        *(get_calendar, read_dates, date, timedelta),
    )
}


def _followed_by(item: RuleLike, step: steps.Step) -> SteppedRule:
    rule = as_rule(item)
    if len(rule.steps) >= MAX_STEPS:
        raise RuleError(f"the rule has over {MAX_STEPS} steps, the most that one takes. Add its offsets together.")
    return SteppedRule(rule.base, (*rule.steps, step))


def _step_calendar(calendar: Calendar | str | None) -> Calendar | None:
    return None if calendar is None else as_calendar(calendar)


def _every_day(kind: Kind, **limits: Any) -> ScheduleRule:
    substitution = Substitution.SKIP if kind is Kind.OPERATING else Substitution.RUN_ANYWAY
    return ScheduleRule(kind=kind, frequency=Frequency.DAILY, substitution=substitution, **limits)


def _month_and_day(value: object, argument: str) -> str | None:
    """``value`` as ``MM-DD``, or None if it is not written as a month and a day."""
    match = _MONTH_AND_DAY.fullmatch(value.strip()) if isinstance(value, str) else None
    if match is None:
        return None
    try:
        return f"{date(2000, int(match[1]), int(match[2])):%m-%d}"  # A leap year, for 29 February.
    except ValueError:
        raise RuleError(f"{argument} is {value!r}, which no year has. Give the month first, as in '12-15'.") from None


def _checked(arguments: dict[str, Any]) -> dict[str, Any]:
    """The anchor and the arguments that were given, as ``ScheduleRule`` reads them."""
    rule = as_rule(arguments).base
    if arguments.get("if_missing") and rule.if_missing is IfMissing.LAST and rule.counts_back:
        raise RuleError(
            "if_missing='last' has no effect on a count from the end, which gives no run where it overshoots. "
            "Leave it out, or count from the start."
        )
    given = [name for name, value in arguments.items() if value is not None]
    return {name: getattr(rule, name) for name in ("kind", "start_day", "day", *given)}


def _refuse_overrides(builder: str, own: Iterable[str], more: dict[str, Any]) -> None:
    for name in own:
        if name in more:
            raise RuleError(f"{builder} sets {name} itself. Leave {name}= out, or use verbose_rule to set every stage.")


def _working_day(builder: str, start_day: StartDay, day: int, more: dict[str, Any]) -> dict[str, Any]:
    arguments = {"kind": Kind.OPERATING, "start_day": start_day, "day": day}
    _refuse_overrides(builder, arguments, more)
    if "substitution" in more:
        raise RuleError(
            f"substitution has no effect in {builder}, since a working day is never closed. Leave it out, or use "
            "verbose_rule(kind='absolute', ...) for a day of the month."
        )
    return _checked(arguments | more)


def _simple_anchor(day: object, weekday: object, frequency: Frequency, *, is_retail: bool) -> dict[str, Any]:
    is_last = isinstance(day, str) and day.strip().upper() == "L"
    if is_last and weekday is None:
        return {"kind": Kind.RELATIVE, "start_day": StartDay.MONTH_END, "day": 0}
    number = -1 if is_last else day
    if weekday is not None:
        kind = Kind.ABSOLUTE if frequency is Frequency.MONTHLY and not is_retail else Kind.RELATIVE
        return {"kind": kind, "start_day": StartDay.WEEKDAY, "day": number, "weekday": weekday}
    kind = Kind.RELATIVE if frequency is Frequency.WEEKLY or is_retail else Kind.ABSOLUTE
    number = as_int(number, "day", 1, 31 if kind is Kind.ABSOLUTE else 371, ", or 'L' for the last day")
    return {"kind": kind, "start_day": StartDay.DAY, "day": number}


def _distance(n: int) -> int:
    return as_int(n, "n", 0, MAX_OFFSET, "; the function's name gives the direction")


def _moved(rule: RuleLike, step: steps.Offset) -> Rule:
    if step.calendar and not step.offset:
        raise RuleError(
            "calendar= has no effect on a move of 0 working days, which leaves a closed day where it is. "
            "Use roll(rule, 'next', calendar=...) to move it."
        )
    return _followed_by(rule, step) if step.offset else as_rule(rule)
