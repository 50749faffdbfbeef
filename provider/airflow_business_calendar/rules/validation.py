"""What is checked when a DAG is parsed: that its rules can run, and that no default loses or moves runs unseen."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date

from airflow_business_calendar.calendars import Calendar
from airflow_business_calendar.rules.engine import Engine, Trace, build_table
from airflow_business_calendar.rules.explanations import narrate
from airflow_business_calendar.rules.periods import Span, whole_months, whole_year
from airflow_business_calendar.rules.rule import Rule, ScheduleRule
from airflow_business_calendar.rules.stages import count_to_anchor, may_fall_back, scope_can_drop
from airflow_business_calendar.rules.steps import EveryNth, Roll
from airflow_business_calendar.rules.vocabulary import (
    DIRECTION,
    DroppedPeriodWarning,
    Frequency,
    IfMissing,
    Kind,
    RuleError,
    Substitution,
)
from airflow_business_calendar.rules.wording import (
    counted_day,
    dated,
    describe_rule,
    describe_rules,
    describe_stages,
    fallback_day,
    listed,
)
from airflow_business_calendar.rules.working_days import WorkingDays

# After 28 years, dates fall on the same weekdays again.
PROOF_YEARS = 28
# The warning looks at this year and the next two. It moves on with time, and each year costs a calendar table.
WARNING_YEARS = 3


@dataclass(frozen=True, slots=True)
class DroppedPeriod:
    """A period, from ``start`` to ``end``, whose run on ``day`` the scope of ``rule`` drops."""

    rule: Rule
    start: date
    end: date
    anchor: date
    day: date


def validate_rules(engines: Sequence[Engine], rules: Sequence[Rule], base_day: int, today: date) -> None:
    """Raise ``RuleError`` for a list that can never run, and warn of defaults that lose or move runs."""
    if rules and rules[0].exclude:
        raise RuleError(
            f"the first rule ({describe_rule(rules[0], base_day)}) is an exclusion, which only removes dates from the "
            "rules before it. Put it after them, such as after 'every_business_day'."
        )
    for rule in rules:
        _check_count_is_reached(rule.base, engines[0].calendar, base_day, today)
        _check_month_offset(rule.base)
        _check_count_starts_in_data(rule, engines[0].calendar)
        _warn_of_idle_substitution(rule.base, base_day)
        _warn_of_idle_roll(rule, base_day)
    if not _may_run(engines, today):
        if not rules:
            raise RuleError("the calendar has no working day, so nothing would ever run. Check its weekend and run_on.")
        raise RuleError(f"the rules ({describe_rules(rules, base_day)}) never run: {_why_never(engines, today)}")
    for index, (rule, engine) in enumerate(zip(rules, engines, strict=False)):
        if engine.times and _is_always_overruled(engines, index, today):
            raise RuleError(
                f"the times of the rule '{describe_rule(rule, base_day)}' never apply, because later rules decide "
                "all its days. Put it after them: the last rule that yields a day gives it its times."
            )
        if rule.base.warn_if_dropped:
            _warn_of_dropped_periods(rule, engine, base_day, today)
        if rule.base.weekday and "if_missing" in rule.base.left_out and may_fall_back(rule.base):
            _warn_of_missing_weekdays(engine, base_day, today)
        if rule.base.offset and rule.base.substitution is Substitution.SKIP and "substitution" in rule.base.left_out:
            _warn_of_skipped_anchors(engine, base_day, today)


def find_dropped_periods(rule: Rule, engine: Engine, anchors: Span) -> Iterator[DroppedPeriod]:
    """The periods with an anchor in ``anchors`` that surely lose their run to the rule's scope."""
    if not scope_can_drop(rule.base):
        return
    for trace in engine.traces_anchored_in(anchors):
        anchor, day = trace.anchor and trace.anchor.known, trace.moved and trace.moved.known
        if anchor and day and not trace.scoped and anchors.contains(anchor):
            yield DroppedPeriod(rule, *trace.period, anchor, day)


def _is_always_overruled(engines: Sequence[Engine], index: int, today: date) -> bool:
    """Whether a rule yields days, and later rules with other times take over every one of them."""
    engine = engines[index]
    rivals = [later for later in engines[index + 1 :] if not later.rule.exclude and later.times != engine.times]
    if not rivals:
        return False
    yields_days = False
    for span in _spans_to_try([engine], today):
        if any(source.rule_index == 0 for source in build_table([engine, *rivals], span).sources.values()):
            return False
        yields_days = yields_days or bool(build_table([engine], span).sources)
    return yields_days


def _warn_of_idle_roll(rule: Rule, base_day: int) -> None:
    base, first_step = rule.base, next(iter(rule.steps), None)
    skips = base.substitution is Substitution.SKIP and base.kind is not Kind.OPERATING and not base.offset
    if skips and isinstance(first_step, Roll) and first_step.calendar is None:
        warnings.warn(
            f"roll() never applies to the rule '{describe_stages(base, base_day)}', which skips a closed day before "
            "it can be moved. Give that rule substitution='run_anyway', or shift='anyway' in simple_rule.",
            stacklevel=4,
        )


def _coming_years(engine: Engine, today: date) -> Span:
    first = max(today, engine.validity[0] or today).year
    return Span(date(first, 1, 1), date(first + WARNING_YEARS - 1, 12, 31))


def _warn_of_missing_weekdays(engine: Engine, base_day: int, today: date) -> None:
    """Everybody expects "day 31" to mean 30 April, but nobody expects "the 5th Friday" on a Tuesday."""
    rule, anchors = engine.rule, _coming_years(engine, today)
    stand_ins = []
    for trace in engine.traces_anchored_in(anchors):
        day = trace.anchor and trace.anchor.known
        if day and trace.result and anchors.contains(day) and not count_to_anchor(rule, trace.period, engine.calendar):
            stand_ins.append(dated(day))
    if stand_ins:
        warnings.warn(
            f"not every period has {counted_day(rule)}, so the rule '{describe_stages(rule, base_day)}' takes "
            f"{fallback_day(rule)} instead, such as {listed(stand_ins[:3])}. "
            'Add if_missing="skip" for no run in such a period, or if_missing="last" if that is what you want.',
            stacklevel=4,
        )


def _warn_of_skipped_anchors(engine: Engine, base_day: int, today: date) -> None:
    """Nobody expects "two working days after month end" to have no run when the month ends on a Sunday."""
    anchors = _coming_years(engine, today)
    skipped = (trace.anchor.known for trace in engine.traces_anchored_in(anchors) if trace.anchor and not trace.settled)
    if closed_days := [dated(day) for day in skipped if day and anchors.contains(day)]:
        warnings.warn(
            f"the rule '{describe_stages(engine.rule, base_day)}' has no run when the day that it counts from is "
            f"closed: {listed(closed_days, most=3)}. To count from a closed day too, give simple_rule "
            'shift="anyway", or another rule substitution="run_anyway". If no run is what you want, give "skip".',
            stacklevel=4,
        )


def _warn_of_dropped_periods(rule: Rule, engine: Engine, base_day: int, today: date) -> None:
    anchors = _coming_years(engine, today)
    if dropped := list(find_dropped_periods(rule, engine, anchors)):
        lost = listed([f"{dated(each.day)} (for {each.anchor})" for each in dropped], most=3)
        warnings.warn(
            f"simple_rule's default scope drops a date that moves back into an earlier month. In "
            f"{anchors.start.year} to {anchors.end.year} that loses {lost} from the rule "
            f"'{describe_rule(rule, base_day)}'. "
            'Add scope="free" to keep them, or scope="period" if that is what you want.',
            DroppedPeriodWarning,
            stacklevel=4,
        )


def _warn_of_idle_substitution(rule: ScheduleRule, base_day: int) -> None:
    if rule.kind is Kind.OPERATING and rule.substitution in DIRECTION:
        warnings.warn(
            f"substitution={rule.substitution.value!r} never applies to the rule '{describe_rule(rule, base_day)}': "
            "kind='operating' counts only working days, which are never closed. Leave substitution and grace_days "
            "out, or use kind='absolute' or kind='relative' to count every day.",
            stacklevel=4,
        )


def _check_count_starts_in_data(rule: Rule, working_days: WorkingDays) -> None:
    """A count that starts on an unknown day leaves every later day in doubt."""
    first_day = working_days.calendar.first_day if isinstance(working_days.calendar, Calendar) else None
    for step in rule.steps:
        if isinstance(step, EveryNth) and first_day and step.starting < first_day:
            raise RuleError(
                f"every_nth_business_day counts from {step.starting}, and the calendar's data starts on {first_day}. "
                "Give the date of a later run as starting."
            )


def _check_month_offset(rule: ScheduleRule) -> None:
    # "The previous month's last working day" runs on the days that it names.
    every_month = rule.frequency is Frequency.MONTHLY and rule.interval == 1 and not (rule.months or rule.registered_on)
    if rule.month_offset and rule.month_offset % rule.interval == 0 and not every_month:
        raise RuleError(
            f"month_offset={rule.month_offset} changes no run: it counts whole {rule.frequency.value} periods, and "
            f"with interval={rule.interval} it lands on one that the rule has anyway. Leave it out, and name the "
            "anchors themselves: months=[2, 5, 8, 11] in a monthly rule gives each quarter's second month, and "
            "valid_from= or registered_on= sets the first."
        )


def _check_count_is_reached(rule: ScheduleRule, calendar: WorkingDays, base_day: int, today: date) -> None:
    """A count that always overshoots would quietly mean "the last", which is not what was written."""
    if rule.kind not in (Kind.OPERATING, Kind.CLOSED) or rule.frequency is Frequency.DAILY:
        return
    bare = replace(
        rule,
        if_missing=IfMissing.SKIP,
        substitution=Substitution.RUN_ANYWAY,
        grace_days=0,
        offset=0,
        offset_grace_days=0,
        interval=1,
        months=None if rule.frequency is not Frequency.MONTHLY else rule.months,
        valid_from=None,
        valid_until=None,
        exclude=False,
    )
    if not _may_run([Engine(bare, calendar, base_day)], rule.valid_from or today):
        raise RuleError(
            f"{describe_rule(rule, base_day)} never runs as written: no period has {counted_day(rule)} on this "
            "calendar. Lower the count; use nth_business_day_from_end(0) for the last working day, or "
            "kind='absolute' for a day of the month."
        )


def _may_run(engines: Sequence[Engine], today: date) -> bool:
    """Whether the list selects some day. It stops at the first."""
    in_doubt = False
    for span in _spans_to_try(engines, today):
        table = build_table(engines, span)
        if table.sources:
            return True
        in_doubt = in_doubt or bool(table.in_doubt)
    # Rules for days beyond the data cannot be judged, but rules that cover all of it have had their chance.
    return in_doubt and any(any(engine.validity) for engine in engines)


def _spans_to_try(engines: Sequence[Engine], today: date) -> Iterator[Span]:
    """Today's month, which is enough for most rules; then years, from wherever a rule begins or ends."""
    yield whole_months(today, today)
    years = dict.fromkeys(year for engine in engines for year in _years_to_try(engine, today))
    adding = [engine.lifetime for engine in engines if not engine.rule.exclude]
    yield from (whole_year(year) for year in years if any(year in lifetime for lifetime in adding))


def _years_to_try(engine: Engine, today: date) -> Iterator[int]:
    rule, lifetime = engine.rule, engine.lifetime
    if rule.dates:
        for year in sorted({day.year for day in rule.dates}):
            reach = engine.reach_of(whole_year(year))
            yield from range(reach.start.year, reach.end.year + 1)
    elif rule.exclude:
        # The other rules get their chance before it begins and after it ends.
        yield from range(lifetime.start, lifetime.start - PROOF_YEARS, -1) if engine.validity[0] else ()
        yield from range(lifetime.stop - 1, lifetime.stop + PROOF_YEARS) if rule.valid_until else ()
    else:
        typical = _typical_day(engine, today)
        start = max(engine.reach_of(Span(typical, typical)).start.year, lifetime.start)
        yield from range(start, min(start + PROOF_YEARS, max(start, _last_known_day(engine).year) + 2))
        # A list that has merely expired is fine.
        yield from range(start - 1, start - PROOF_YEARS, -1)
        yield from lifetime[:PROOF_YEARS] if engine.validity[0] else ()


def _typical_day(engine: Engine, today: date) -> date:
    """The day nearest to ``today`` on which the rule is valid and, if possible, the calendar has data."""
    first, last = engine.validity
    return max(min(today, last or today, _last_known_day(engine)), first or date.min)


def _last_known_day(engine: Engine) -> date:
    calendars = [each.calendar for each in engine.calendars if isinstance(each.calendar, Calendar)]
    return min((calendar.last_day or date.max for calendar in calendars), default=date.max)


def _why_never(engines: Sequence[Engine], today: date) -> str:
    if len(engines) > 1 and _may_run([engine for engine in engines if not engine.rule.exclude], today):
        return "the exclusions remove every date. An exclusion applies to all the rules before it."
    return " ".join(_why_not(engine, today) for engine in engines if not engine.rule.exclude)


def _why_not(engine: Engine, today: date) -> str:
    """What became of a typical period of a rule that yields nothing."""
    year = _typical_day(engine, today).year
    traces = [trace for trace in engine.traces_anchored_in(whole_year(year)) if not trace.result]
    if not traces:
        return "the list of dates is empty." if engine.rule.dates == () else "no anchor lies within its validity."
    # The period that got furthest shows the stage at fault.
    trace = max(traces, key=lambda trace: (_stages_passed(trace), trace.period.start.year == year))
    steps = "; ".join(step.partition(": ")[2] for step in narrate(engine, trace))
    way_out = ' Add scope="free" to keep such dates.' if trace.moved and not trace.scoped else ""
    return f"for example, {steps}.{way_out}"


def _stages_passed(trace: Trace) -> int:
    stages = (trace.on_interval, trace.named, trace.anchor, trace.settled, trace.moved, trace.scoped, *trace.stepped)
    return sum(map(bool, stages))
