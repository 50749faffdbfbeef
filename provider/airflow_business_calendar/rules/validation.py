"""What is refused when a DAG is parsed: arguments that do not fit together, and lists that cannot run as written."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from itertools import islice, pairwise, zip_longest
from typing import TYPE_CHECKING, Any

from airflow_business_calendar.calendars import Calendar
from airflow_business_calendar.rules.anchors import CountedDay
from airflow_business_calendar.rules.engine import CompiledRule, Engine, build_table, years_to_search
from airflow_business_calendar.rules.explanations import describe_rules, narrate
from airflow_business_calendar.rules.losses import judged_span, last_known_day
from airflow_business_calendar.rules.periods import (
    FIRST_YEAR,
    LAST_YEAR,
    RetailPeriods,
    Span,
    as_rule_date,
    whole_months,
    whole_year,
)
from airflow_business_calendar.rules.steps import EveryNth, Roll, SkipClosed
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
    as_int,
    as_member,
)

if TYPE_CHECKING:
    from airflow_business_calendar.rules.rule import Rule, ScheduleRule

MAX_OFFSET = 3660
MAX_DATES = 100_000

_WORDS = {
    "kind": Kind,
    "start_day": StartDay,
    "weekday": Weekday,
    "substitution": Substitution,
    "count": Count,
    "scope": Scope,
    "frequency": Frequency,
    "week_start": Weekday,
    "if_missing": IfMissing,
}
_DATES = ("valid_from", "valid_until", "registered_on")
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


def read_arguments(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that are not None, in canonical form, with ``kind``, ``start_day`` and ``day`` filled in."""
    values = {name: _convert(name, value) for name, value in arguments.items() if value is not None}
    start_day = values.setdefault("start_day", StartDay.WEEKDAY if "weekday" in values else StartDay.DAY)
    values.setdefault("day", 0 if start_day is StartDay.MONTH_END else 1)
    if "kind" not in values:
        values["kind"] = _implied_kind(values)
    _refuse_if(
        values.get("count") is Count.CALENDAR and "offset" not in values,
        "count='calendar' is the unit of offset=, and this rule has none. Leave count out. To say what "
        "day= counts, use kind='absolute' for days of the month or kind='operating' for working days.",
    )
    return values


def check_fields(rule: ScheduleRule) -> None:
    """Refuse a rule whose fields do not fit together."""
    for check in (_check_dates, _check_registration, _check_anchor, _check_day, _check_period, _check_moves):
        check(rule)


def _convert(name: str, value: Any) -> Any:
    if name in ("substitution", "scope") and value == UNSAID:
        return UNSAID
    if name in _WORDS:
        return as_member(_WORDS[name], value, name)
    if name in _RANGES:
        return as_int(value, name, *_RANGES[name])
    if name in _DATES:
        return as_rule_date(value, name)
    if name == "months":
        months = {as_int(month, "a month in months", 1, 12) for month in _items(value, name, "[3, 6, 9, 12]")}
        _refuse_if(not months, "months is empty, so the rule would never run. Leave it out to keep every month.")
        return tuple(sorted(months))
    if name == "dates":
        return tuple(sorted({as_rule_date(day, "a listed date") for day in _items(value, name, "['2026-04-03']")}))
    if name == "periods" and not isinstance(value, RetailPeriods):
        raise RuleError(f"periods is {value!r}. Give a RetailPeriods, such as RetailPeriods('4-5-4').")
    if name == "exclude" and not isinstance(value, bool):
        raise RuleError(f"{name} is {value!r}. Give True or False.")
    return value


def _items(value: object, argument: str, example: str) -> list[object]:
    if isinstance(value, str | bytes) or not isinstance(value, Iterable):
        raise RuleError(f"{argument} is {value!r}, not a list. Give a list, such as {example}.")
    items = list(islice(value, MAX_DATES + 1))
    _refuse_if(len(items) > MAX_DATES, f"{argument} has more than {MAX_DATES:,} items, the most that a rule takes.")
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


def _refuse_if(wrong: object, message: str) -> None:
    if wrong:
        raise RuleError(message)


def _rolls(rule: ScheduleRule) -> bool:
    return rule.substitution not in (None, UNSAID, Substitution.SKIP, Substitution.RUN_ANYWAY)


def _names_a_day(rule: ScheduleRule) -> bool:
    return (rule.start_day, rule.day, rule.weekday) != (StartDay.DAY, 1, None)


def _check_dates(rule: ScheduleRule) -> None:
    _refuse_if(
        (rule.valid_from or date.min) > (rule.valid_until or date.max),
        f"valid_from ({rule.valid_from}) is after valid_until ({rule.valid_until}), so the rule would never run.",
    )
    _refuse_if(
        rule.dates is not None and (rule.kind, rule.frequency, rule.interval) != (Kind.ABSOLUTE, Frequency.DAILY, 1),
        "listed dates have no kind, frequency or interval. Write on_dates([...]) without them.",
    )


def _check_registration(rule: ScheduleRule) -> None:
    if rule.kind is not Kind.REGISTERED:
        _refuse_if(rule.registered_on, f"registered_on has no effect with kind={rule.kind.value!r}. Use 'registered'.")
        return
    _refuse_if(not rule.registered_on, "kind='registered' needs registered_on=, the date of its first anchor.")
    _refuse_if(
        _names_a_day(rule) or rule.periods or rule.year_start != 1 or rule.week_start is not Weekday.MON,
        "a registered rule repeats registered_on, so day, start_day, weekday, week_start, year_start and periods have "
        "no effect. Leave them out.",
    )
    _refuse_if(
        rule.interval > 1 and rule.valid_from not in (None, rule.registered_on),
        f"interval={rule.interval} could count from registered_on ({rule.registered_on}) or from valid_from "
        f"({rule.valid_from}). Leave valid_from out, and set registered_on to the first anchor that you want.",
    )


def _check_anchor(rule: ScheduleRule) -> None:
    if rule.frequency is Frequency.DAILY:
        _refuse_if(
            _names_a_day(rule) or rule.month_offset or rule.if_missing is IfMissing.SKIP,
            "in a daily rule or a list of dates every day is its own anchor, so day, start_day, weekday, month_offset "
            "and if_missing have no effect. Leave them out, or choose a longer frequency such as 'weekly'.",
        )
        return
    if rule.start_day is StartDay.WEEKDAY:
        _refuse_if(not rule.weekday, "start_day='weekday' needs weekday=, such as weekday='fri'.")
    else:
        _refuse_if(
            rule.weekday,
            f"weekday='{rule.weekday}' has no effect with start_day={rule.start_day.value!r}. "
            "Use start_day='weekday', with day=1 for the first such weekday or day=-1 for the last.",
        )
    if rule.kind is Kind.ABSOLUTE:
        _refuse_if(
            rule.frequency is Frequency.WEEKLY or rule.periods,
            "kind='absolute' counts in a calendar month, which weeks and retail periods do not follow. "
            "Use kind='relative' to count the days of the period.",
        )
        _refuse_if(
            rule.frequency is not Frequency.MONTHLY and (rule.start_day is StartDay.MONTH_END or rule.day < 0),
            f"kind='absolute' counts back from the end of a month, and a {rule.frequency.value} period has several. "
            "Use kind='relative' for the end of the period, or a monthly rule with months=[...] for that of a month.",
        )


def _check_day(rule: ScheduleRule) -> None:
    longest = 31 if rule.kind is Kind.ABSOLUTE else _LONGEST[rule.frequency][bool(rule.periods)]
    if rule.start_day is StartDay.DAY:
        as_int(rule.day, "day", 1, longest, "; to count back from the end, use start_day='month_end'")
    elif rule.start_day is StartDay.MONTH_END:
        as_int(rule.day, "day", 0, longest - 1, "; counting back from the end, 0 is the last day")
    else:
        weeks = -(-longest // 7)
        _refuse_if(
            not 1 <= abs(rule.day) <= weeks,
            f"day is {rule.day}. With a weekday it says which one: from 1, the first, to {weeks}; or -1 for the last.",
        )


def _check_period(rule: ScheduleRule) -> None:
    frequency = f"frequency={rule.frequency.value!r}"
    _refuse_if(
        rule.week_start is not Weekday.MON and rule.frequency is not Frequency.WEEKLY,
        f"week_start has no effect with {frequency}. Leave it out, or use frequency='weekly'.",
    )
    _refuse_if(
        rule.year_start != 1 and rule.frequency not in (Frequency.QUARTERLY, Frequency.YEARLY),
        f"year_start has no effect with {frequency}. Leave it out, or use 'quarterly' or 'yearly'.",
    )
    _refuse_if(
        rule.periods and rule.frequency in (Frequency.DAILY, Frequency.WEEKLY),
        f"periods has no effect with {frequency}. Leave it out; week_start='sun' gives retail weeks.",
    )
    _refuse_if(
        rule.periods and rule.year_start != 1,
        "year_start has no effect on retail periods. Use RetailPeriods(..., year_end_month=) instead.",
    )
    _refuse_if(
        rule.interval > 1 and not (rule.valid_from or rule.registered_on),
        f"interval={rule.interval} does not say which periods to keep. Add valid_from=, a date in the first of them.",
    )


def _check_moves(rule: ScheduleRule) -> None:
    _refuse_if(
        rule.grace_days and not _rolls(rule),
        f"grace_days limits how far a closed anchor moves, and substitution='{rule.substitution}' does not move "
        "it. Leave grace_days out, or use 'next' or 'previous'.",
    )
    _refuse_if(
        rule.offset_grace_days and not (rule.offset and rule.count is Count.OPERATING),
        "offset_grace_days limits an offset in working days, and this rule has none. Leave it out.",
    )


def check_rules(rules: Sequence[Rule], engines: Sequence[Engine], today: date) -> None:
    """Refuse a list that cannot run as written on its calendar, and warn of what is idle or may surprise."""
    today = min(today, *map(last_known_day, engines))  # That the data has ended is no fault of the rules.
    if engines[0].exclude:
        raise RuleError(
            f"the first rule ({engines[0].description}) is an exclusion, which only removes dates from the "
            "rules before it. Put it after them, such as after 'every_business_day'."
        )
    for rule, engine in zip(rules, engines, strict=False):
        _check_count_is_reached(engine, today)
        _check_month_offset(engine)
        _check_count_starts_in_data(engine)
        for warning in _warnings(rule.base, engine):
            warnings.warn(warning, stacklevel=3)
    if not _may_run(engines, today):
        if not rules:
            raise RuleError("the calendar has no working day, so nothing would ever run. Check its weekend and run_on.")
        raise RuleError(f"the rules ({describe_rules(engines)}) never run: {_why_never(engines, today)}")
    for index, engine in enumerate(engines):
        if engine.times and _is_always_overruled(engine, engines[index + 1 :], today):
            raise RuleError(
                f"the times of the rule '{engine.description}' never apply, because later rules decide "
                "all its days. Put it after them: the last rule that yields a day gives it its times."
            )


def _warnings(rule: ScheduleRule, engine: Engine) -> Iterator[str]:
    if rule.kind is Kind.OPERATING and _rolls(rule):
        yield (
            f"substitution='{rule.substitution}' never applies to the rule '{engine.description}': "
            "kind='operating' counts only working days, which are never closed. Leave substitution and grace_days "
            "out, or use kind='absolute' or kind='relative' to count every day."
        )
    for first, second in pairwise(engine.rule.steps):
        if isinstance(first, SkipClosed) and isinstance(second, Roll) and not second.calendar:
            yield (
                f"roll() never applies in the rule '{engine.description}', which skips a closed day before "
                "it can be moved. Leave its shift or substitution out."
            )


def _is_always_overruled(engine: Engine, later: Sequence[Engine], today: date) -> bool:
    """Whether a rule yields days, and later rules with other times take over every one of them."""
    rivals = [each for each in later if not each.exclude and each.times != engine.times]
    if not rivals or not _may_run([engine], today):
        return False
    tables = (build_table([engine, *rivals], span) for span in _spans_to_try([engine], today))
    return not any(decision.rule_index == 0 for table in tables for decision in table.decisions.values())


def _check_count_starts_in_data(engine: Engine) -> None:
    """A count that starts on an unknown day leaves every later day in doubt."""
    calendar = engine.calendar.calendar
    first_day = calendar.first_day if isinstance(calendar, Calendar) else None
    for step in engine.rule.steps:
        if isinstance(step, EveryNth) and first_day and step.starting < first_day:
            raise RuleError(
                f"every_nth_business_day counts from {step.starting}, and the calendar's data starts on {first_day}. "
                "Give the date of a later run as starting."
            )


def _check_month_offset(engine: Engine) -> None:
    anchor = engine.anchor
    # "The previous month's last working day" runs on the days that it names.
    every_month = (anchor.frequency, anchor.interval, anchor.months) == (Frequency.MONTHLY, 1, None)
    every_month = every_month and anchor.kind is not Kind.REGISTERED
    if anchor.month_offset and anchor.month_offset % anchor.interval == 0 and not every_month:
        raise RuleError(
            f"month_offset={anchor.month_offset} changes no run: it counts whole {anchor.frequency.value} periods, and "
            f"with interval={anchor.interval} it lands on one that the rule has anyway. Leave it out, and name the "
            "anchors themselves: months=[2, 5, 8, 11] in a monthly rule gives each quarter's second month, and "
            "valid_from= or registered_on= sets the first."
        )


def _check_count_is_reached(engine: Engine, today: date) -> None:
    """A count that always overshoots would quietly mean "the last", which is not what was written."""
    anchor = engine.anchor
    if not isinstance(anchor, CountedDay) or anchor.kind not in (Kind.OPERATING, Kind.CLOSED):
        return
    months = anchor.months if anchor.frequency is Frequency.MONTHLY else None
    bare = replace(anchor, falls_back=False, interval=1, months=months, valid_from=None, valid_until=None)
    if not _may_run([Engine(CompiledRule(bare), engine.calendar, engine.base_day)], anchor.valid_from or today):
        raise RuleError(
            f"{engine.description} never runs as written: no period has {anchor.target} on this "
            "calendar. Lower the count; use nth_business_day_from_end(0) for the last working day, or "
            "kind='absolute' for a day of the month."
        )


def _may_run(engines: Sequence[Engine], today: date) -> bool:
    """Whether the list selects some day. It stops at the first."""
    in_doubt = False
    for span in _spans_to_try(engines, today):
        table = build_table(engines, span)
        if table.decisions:
            return True
        in_doubt = in_doubt or bool(table.in_doubt)
    # Rules for days beyond the data cannot be judged, but rules that cover all of it have had their chance.
    return in_doubt and any(any(engine.anchor.validity) for engine in engines)


def _spans_to_try(engines: Sequence[Engine], today: date) -> Iterator[Span]:
    """Today's month, which is enough for most rules; then the years after and before it, in turn."""
    yield whole_months(today, today)
    later = years_to_search(engines, today.year, LAST_YEAR, 1)
    earlier = years_to_search(engines, today.year - 1, FIRST_YEAR, -1)
    yield from (whole_year(year) for pair in zip_longest(later, earlier) for year in pair if year)


def _why_never(engines: Sequence[Engine], today: date) -> str:
    if len(engines) > 1 and _may_run([engine for engine in engines if not engine.exclude], today):
        return "the exclusions remove every date. An exclusion applies to all the rules before it."
    return " ".join(_why_not(engine) for engine in engines if not engine.exclude)


def _why_not(engine: Engine) -> str:
    """What became of a typical period of a rule that yields nothing."""
    year = judged_span(engine).start.year
    traces = [trace for trace in engine.traces_anchored_in(whole_year(year)) if not trace.result]
    if not traces:
        return "the list of dates is empty." if engine.anchor.dates == () else "no anchor lies within its validity."
    # The period that got furthest shows the step at fault.
    traces.sort(key=lambda each: each.period.start.year != year)
    trace = max(traces, key=lambda each: (len(each.path), bool(each.named), engine.is_on_interval(each.number)))
    return f"for example, {'; '.join(sentence for _, sentence in narrate(engine, trace))}."
