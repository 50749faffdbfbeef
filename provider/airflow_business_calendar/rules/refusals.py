"""What a list of rules is refused for when a DAG is parsed."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import date
from functools import lru_cache
from itertools import count, islice, pairwise, zip_longest

from airflow_business_calendar.calendars import Calendar
from airflow_business_calendar.clock import DAY, days_from
from airflow_business_calendar.expressions import call_text
from airflow_business_calendar.rules.anchors import CountedDay
from airflow_business_calendar.rules.builders import EveryNth, Recurrence
from airflow_business_calendar.rules.engine import Engine, build_table, calendars_of, describe_rules, years_to_search
from airflow_business_calendar.rules.lost_runs import lost_runs, names_every_day, own_losses, selects, short_months
from airflow_business_calendar.rules.periods import FIRST_YEAR, LAST_YEAR, Span, whole_months, whole_year
from airflow_business_calendar.rules.rule import ScheduleRule
from airflow_business_calendar.rules.steps import NotInEarlierMonth, Roll, SkipClosed, Step
from airflow_business_calendar.rules.vocabulary import UNSAID, WEEKDAY_NAMES, Frequency, Kind, RuleError, Weekday
from airflow_business_calendar.rules.working_days import WorkingDays
from airflow_business_calendar.wording import dated

# The years are fixed, so that a DAG which parses today still parses next month. In twelve, each date has each weekday.
FIRST_JUDGED_YEAR, JUDGED_YEARS = 2026, 12

HasTime = Callable[[date], bool]  # Whether a cron or a cadence fires on a day.

_SHIFTS = {"previous": "prev", "run_anyway": "anyway"}
_SHIFT_CHOICES = {
    "previous": "the working day before",
    "next": "the working day after",
    "run_anyway": "the closed day itself",
    "skip": "no run",
}
_SCOPE_CHOICES = {"free": "runs in the earlier month", "period": "no run"}
_MISSING_CHOICES = {"skip": "nothing in such a period", "last": "its last day"}


def losing_refusals(
    rules: Sequence[ScheduleRule], engines: Sequence[Engine], today: date, has_time: HasTime | None, is_monthly: bool
) -> Iterator[str]:
    """Why each rule, and the list with its cron, would lose or misplace a run. Each check gives its first fault."""
    checks = [_questions_left_open(rule, engine, engines, today) for rule, engine in zip(rules, engines, strict=False)]
    checks.append(_idle_exclusions(engines, today))
    if has_time:
        checks.append(_moves_without_a_time(engines, has_time, today))
    if has_time and is_monthly and not rules:
        checks.append(_closed_months(engines[0], has_time, today))
    return (refusal for check in checks for refusal in islice(check, 1))


def _questions_left_open(rule: ScheduleRule, engine: Engine, engines: Sequence[Engine], today: date) -> Iterator[str]:
    """Why ``rule`` must say more, with each choice as code."""
    if isinstance(anchor := engine.anchor, CountedDay):
        yield from _weekday_fallbacks(rule, engine, anchor, today)
        if not engine.exclude:
            yield from _week_start(rule, engine, anchor, today)
            yield from _skipped_first_day(rule, engine, anchor)
    if not engine.exclude and rule.if_missing != "skip":
        yield from _short_periods(rule, engine, engines, today)
    if not engine.exclude and not rule.has_moving_step:
        yield from _unsaid_shift_or_scope(rule, engine, engines, today)


def _unsaid_shift_or_scope(rule: ScheduleRule, engine: Engine, engines: Sequence[Engine], today: date) -> Iterator[str]:
    def first_loss(variant: ScheduleRule, step: type[Step]) -> date | None:
        trial = variant.compiled(engine.calendar, engine.anchor.base_day)
        if not any(isinstance(each, step) for each in trial.steps):
            return None
        losses = lost_runs(trial, engines, _judged_span(engine))
        return _first_coming((lost.day for lost in losses if isinstance(lost.step, step)), today)

    def with_shift(shift: str) -> ScheduleRule:
        variant = rule.with_values(substitution=shift)
        needs_scope = variant.scope == UNSAID and first_loss(variant, NotInEarlierMonth)
        return variant.with_values(scope="free") if needs_scope else variant

    if rule.substitution == UNSAID and (day := first_loss(rule, SkipClosed)):
        choices = {with_shift(shift): words for shift, words in _SHIFT_CHOICES.items()}
        yield _refusal(rule, f"would lose its run of {dated(day)}, which is closed. It needs shift", choices)
    if rule.scope == UNSAID and (day := first_loss(rule, NotInEarlierMonth)):
        choices = {rule.with_values(scope=scope): words for scope, words in _SCOPE_CHOICES.items()}
        fault = f"would lose its run of {dated(day)}, which is in an earlier month. It needs scope"
        yield _refusal(rule, fault, choices)


def _weekday_fallbacks(rule: ScheduleRule, engine: Engine, anchor: CountedDay, today: date) -> Iterator[str]:
    """Everybody expects "day 31" to mean 30 April, but nobody expects "the 5th Friday" on a Tuesday."""
    if rule.if_missing is None and anchor.weekday and anchor.falls_back and anchor.may_overshoot:
        traces = engine.traces_anchored_in(_judged_span(engine))
        short = (trace for trace in traces if trace.result and not anchor.count_in(trace.period, engine.calendar))
        if fallback := _first_coming((trace.path[0].known for trace in short), today):
            choices = {rule.with_values(if_missing=choice): words for choice, words in _MISSING_CHOICES.items()}
            fault = f"would take {dated(fallback)}, as not every period has {anchor.target}. It needs if_missing"
            yield _refusal(rule, fault, choices)


def _short_periods(rule: ScheduleRule, engine: Engine, engines: Sequence[Engine], today: date) -> Iterator[str]:
    """A recurrence or a count from the end has no fallback, so a period that is too short for it has no run."""
    anchor, span = engine.anchor, _judged_span(engine)
    short = list(short_months(engine, engines, span))
    may_overshoot = isinstance(anchor, CountedDay) and anchor.count < 0 and anchor.may_overshoot
    # A rule that never runs has a refusal of its own.
    if may_overshoot and any(trace.result and trace.result.known for trace in engine.traces_anchored_in(span)):
        short = [lost for lost in own_losses(engine, span) if lost.step is None]
    for lost in sorted(short, key=lambda each: each.period.end < today):
        yield (
            f"{_as_code(rule, rule)} would have no run from {lost}, which has no such day. {lost.remedy} To go without "
            f"that run, write:\n    {_as_code(rule.with_values(if_missing='skip'), rule)}  # {_MISSING_CHOICES['skip']}"
        )


def _week_start(rule: ScheduleRule, engine: Engine, anchor: CountedDay, today: date) -> Iterator[str]:
    """Where the weekend does not end on Sunday, "the week's last working day" depends on where the week starts."""
    is_weekend = getattr(engine.calendar.calendar, "is_weekend", None)
    counts_days = rule.frequency is Frequency.WEEKLY and not (anchor.weekday and anchor.kind is Kind.RELATIVE)
    if rule.week_start or not counts_days or not is_weekend:
        return
    week = days_from(first := _judged_span(engine).start, first + 6 * DAY)
    starts = [list(Weekday)[day.weekday()] for day in week if is_weekend(day - DAY) and not is_weekend(day)]
    if starts and Weekday.MON not in starts:
        weeks = {starts[0]: "the week as the calendar has it", Weekday.MON: "weeks from Monday to Sunday"}
        choices = {rule.with_values(week_start=day): words for day, words in weeks.items()}
        own, year = replace(engine, anchor=replace(anchor, week_start=starts[0])), Span(today, today + 366 * DAY)
        lost_days = build_table([own], year).decisions.keys() - build_table([engine], year).days
        fault = "counts the days of a week from Monday, but on this calendar the week starts on "
        loss = f". That would lose {dated(min(lost_days))}" if lost_days else ""
        yield _refusal(rule, f"{fault}{WEEKDAY_NAMES[starts[0]]}{loss}. It needs week_start", choices)


def _skipped_first_day(rule: ScheduleRule, engine: Engine, anchor: CountedDay) -> Iterator[str]:
    """Every second Friday from a Saturday on may begin with the next Friday, or count from the one just past."""
    if anchor.interval == 1 or anchor.month_offset or not (since := anchor.valid_from):
        return

    def named(number: int) -> date | None:
        day = anchor.name_day(anchor.period(number), engine.calendar)
        return day and day.known

    start = anchor.number_of(since)
    first = next(number for number in count(start) if (named(number) or since) >= since)
    if not anchor.is_on_interval(first) and (passed := named(first)):
        # Under a base day, a day of the calendar month may lie in the period before its own.
        choices = {
            rule.with_values(valid_from=day, month_offset=number - anchor.number_of(day)): f"begins on {dated(day)}"
            for number in (first, start + anchor.interval)
            if (day := named(number))
        }
        fault = f"would pass over {dated(passed)}, as it counts from the period before"
        yield _refusal(rule, f"{fault}. It needs its first day as valid_from", choices)


def _idle_exclusions(engines: Sequence[Engine], today: date) -> Iterator[str]:
    """An excluded date stops nothing if a closure has moved its coming run to another day."""
    for index, exclusion in enumerate(engines):
        dates = exclusion.anchor.dates if exclusion.exclude else None
        rolled = (each for each in engines[:index] if any(isinstance(step, Roll) for step in each.steps))
        for engine in rolled if dates else ():
            for usual, moved in _moved_days(engine):
                is_idle = moved >= today and usual in (dates or ()) and not selects(engines[:index], usual)
                if is_idle and selects([engine], moved) and selects(engines[: index + 1], moved):
                    yield (
                        f"excluding {dated(usual)} stops no run: the rule '{engine.description}' moves it to "
                        f'{dated(moved)}. To stop that run, exclude "{moved}" in its place. To keep it, take '
                        f'"{usual}" out of the exclusion.'
                    )


def _closed_months(engine: Engine, has_time: HasTime, today: date) -> Iterator[str]:
    """A cron for days of the month needs a rule if, in some month, all of them are closed."""
    days = sorted(days_from(*_judged_span(engine)), key=lambda day: day < today)
    for day in (day for day in days if engine.calendar.is_open(day) is False and has_time(day)):
        if not any(map(has_time, build_table([engine], whole_months(day, day)).days)):
            yield (
                f"cron= would lose its run of {dated(day)}, which is closed, and that month would have none. To move "
                'such a run, give the time in at= and the day in rules=, as in simple_rule(day=25, shift="prev"), with '
                'day="L" for the last day or weekday="fri", day=3 for the third Friday. To go without it, add '
                'rules=["every_business_day"].'
            )


def _moves_without_a_time(engines: Sequence[Engine], has_time: HasTime, today: date) -> Iterator[str]:
    """A cron or a cadence does not fit if it has a time on a rule's usual day, but not where a closure moves it."""
    for engine in (each for each in engines if not each.exclude and not each.times):
        for usual, moved in sorted(_moved_days(engine), key=lambda move: move[1] < today):
            if not has_time(moved) and has_time(usual) and selects(engines, moved):
                yield (
                    f"the rule '{engine.description}' moves the run of {dated(usual)} to {dated(moved)}, and cron= or "
                    "every= has no time on that day, so the run would be lost. Let the rule alone choose the days: "
                    'give only times, as in at="09:00" or cron="0 9 * * *".'
                )


@lru_cache(maxsize=256)
def _moved_days(engine: Engine) -> list[tuple[date, date]]:
    """Pairs of the date that a period would have if no day were closed, and the other one that it does have."""
    if names_every_day(engine.anchor) and not any(step.moves for step in engine.steps):
        return []
    steps = tuple(replace(step, calendar=None) if step.calendar else step for step in engine.steps)  # type: ignore[type-var]
    never_closed = replace(engine, steps=steps, calendar=WorkingDays.of("ALL"))
    traces = engine.traces_anchored_in(_judged_span(engine))
    results = ((never_closed.trace(trace.number).result, trace.result.known) for trace in traces if trace.result)
    return [(usual.known, day) for usual, day in results if usual and usual.known and day and usual.known != day]


def _judged_span(engine: Engine) -> Span:
    """The fixed years, moved as little as they must be to lie within the rule's validity and the calendars' data."""
    first, last = engine.anchor.validity
    start = max(FIRST_JUDGED_YEAR, first.year if first else 0)
    end = min(date(start + JUDGED_YEARS - 1, 12, 31), last or date.max, _last_known_day(engine))
    return Span(max(date(end.year - JUDGED_YEARS + 1, 1, 1), first or date.min), end)


def _last_known_day(engine: Engine) -> date:
    """Where the data of the first of its calendars ends."""
    data_ends = (each.calendar.last_day for each in calendars_of([engine]) if isinstance(each.calendar, Calendar))
    return min(filter(None, data_ends), default=date.max)


def _first_coming(days: Iterable[date | None], today: date) -> date | None:
    """The first of the ordered ``days`` from ``today`` on, or else the first of all."""
    return min(filter(None, days), key=lambda day: day < today, default=None)


def _refusal(rule: ScheduleRule, fault: str, choices: dict[ScheduleRule, str]) -> str:
    lines = "".join(f"\n    {_as_code(choice, rule)}  # {words}" for choice, words in choices.items())
    return f"{_as_code(rule, rule)} {fault}. Write one of these in its place:{lines}"


def _as_code(rule: ScheduleRule, written: ScheduleRule) -> str:
    """``rule`` as a call of the builder that most likely made ``written``."""
    if rule.steps and isinstance(step := rule.steps[0], Recurrence):
        return call_text("rrule", step.text, step.starting, if_missing=rule.if_missing)
    more = rule.arguments()
    kind, start_day, day = more.pop("kind"), more.pop("start_day", "day"), more.pop("day")
    if kind is Kind.OPERATING and not rule.weekday and "substitution" not in more:
        return call_text("nth_business_day" if start_day == "day" else "nth_business_day_from_end", day, **more)
    if UNSAID not in (written.substitution, written.scope) or "count" in more:
        return repr(rule.base)
    shift = more.pop("substitution", UNSAID)
    own = {
        "period": None if (period := more.pop("frequency", Frequency.MONTHLY)) is Frequency.MONTHLY else period,
        "day": "L" if start_day == "month_end" else day,
        "weekday": more.pop("weekday", None),
        "shift": None if shift == UNSAID else _SHIFTS.get(shift, shift),
        "relative": more.pop("offset", None),
    }
    return call_text("simple_rule", **own, **more | {"scope": None if rule.scope == UNSAID else rule.scope})


def check_meaning(rules: Sequence[ScheduleRule], engines: Sequence[Engine], today: date) -> None:
    """Refuse a list that cannot run as written on its calendar, and warn of what is idle."""
    today = min(today, *map(_last_known_day, engines))  # That the data has ended is no fault of the rules.
    if engines[0].exclude:
        raise RuleError(
            f"the first rule ({engines[0].description}) is an exclusion, which only removes dates from the "
            "rules before it. Put it after them, such as after 'every_business_day'."
        )
    for rule, engine in zip(rules, engines, strict=False):
        for fault in _faults_on_calendar(engine, today):
            raise RuleError(fault)
        for warning in _warnings(rule, engine):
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
    if rule.kind is Kind.OPERATING and rule.rolls:
        yield (
            f"substitution='{rule.substitution}' never applies to the rule '{engine.description}': "
            "kind='operating' counts only working days, which are never closed. Leave substitution and grace_days "
            "out, or use kind='absolute' or kind='relative' to count every day."
        )
    for first, second in pairwise(engine.steps):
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


def _faults_on_calendar(engine: Engine, today: date) -> Iterator[str]:
    anchor, calendar = engine.anchor, engine.calendar.calendar
    # A count that always overshoots would quietly mean "the last", which is not what was written.
    if isinstance(anchor, CountedDay) and anchor.kind in (Kind.OPERATING, Kind.CLOSED):
        months = anchor.months if anchor.frequency is Frequency.MONTHLY else None
        bare = replace(anchor, falls_back=False, interval=1, months=months, valid_from=None, valid_until=None)
        if not _may_run([Engine(bare, (), False, engine.calendar)], anchor.valid_from or today):
            yield (
                f"{engine.description} never runs as written: no period has {anchor.target} on this "
                "calendar. Lower the count; use nth_business_day_from_end(0) for the last working day, or "
                "kind='absolute' for a day of the month."
            )
    # "The previous month's last working day" runs on the days that it names.
    every_month = (anchor.frequency, anchor.interval, anchor.months) == (Frequency.MONTHLY, 1, None)
    every_month = every_month and anchor.kind is not Kind.REGISTERED
    if anchor.month_offset and anchor.month_offset % anchor.interval == 0 and not every_month:
        yield (
            f"month_offset={anchor.month_offset} changes no run: it counts whole {anchor.frequency.value} periods, and "
            f"with interval={anchor.interval} it lands on one that the rule has anyway. Leave it out, and name the "
            "anchors themselves: months=[2, 5, 8, 11] in a monthly rule gives each quarter's second month, and "
            "valid_from= or registered_on= sets the first."
        )
    # A count that starts on an unknown day leaves every later day in doubt.
    first_day = calendar.first_day if isinstance(calendar, Calendar) else None
    for step in engine.steps:
        if isinstance(step, EveryNth) and first_day and step.starting < first_day:
            yield (
                f"every_nth_business_day counts from {step.starting}, and the calendar's data starts on {first_day}. "
                "Give the date of a later run as starting."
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
    year = _judged_span(engine).start.year
    traces = [trace for trace in engine.traces_anchored_in(whole_year(year)) if not trace.result]
    if not traces:
        return "the list of dates is empty." if engine.anchor.dates == () else "no anchor lies within its validity."
    # The period that got furthest shows the step at fault.
    traces.sort(key=lambda each: each.period.start.year != year)
    trace = max(traces, key=lambda each: (len(each.path), bool(each.named), engine.anchor.is_on_interval(each.number)))
    return f"for example, {'; '.join(sentence for _, sentence in engine.narrate(trace))}."
