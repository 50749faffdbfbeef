"""What can be wrong with a DAG. Each check reads its facts, and yields what will happen, with its fix."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta, tzinfo
from functools import partial
from itertools import islice
from math import gcd

from airflow_business_calendar.calendars import CalendarRangeError
from airflow_business_calendar.calendars.calendar import how_to_extend
from airflow_business_calendar.calendars.suspect_days import closed_make_up_days, disputed_days, long_closures
from airflow_business_calendar.clock import (
    DAY,
    TICK,
    YEAR,
    ClockChange,
    Window,
    clock_changes,
    days_from,
    get_zone,
    local_date,
    to_instant,
)
from airflow_business_calendar.feeds import Feed, spec_of
from airflow_business_calendar.feeds.pattern import ANY_FOLDER
from airflow_business_calendar.feeds.periods import plural_of
from airflow_business_calendar.feeds.spec import own_zone, step_of
from airflow_business_calendar.rules import select_days
from airflow_business_calendar.schedule import Restriction, Schedule
from airflow_business_calendar.schedule.stops import (
    WARNING_PERIOD,
    Problem,
    coming_stop,
    never_runs,
    starts_before_data,
)
from airflow_business_calendar.schedule.which_day import Cadence, planned_window
from airflow_business_calendar.tools.dag_facts import TIMETABLE, DagFacts, GateWait
from airflow_business_calendar.tools.plans import CalendarPlan, Plan
from airflow_business_calendar.tools.plans.overview import run_dropped_at_start
from airflow_business_calendar.wording import (
    WEEKDAYS,
    clock,
    counted,
    dated,
    describe_range,
    describe_window,
    listed,
    ordinal,
    span,
)

_Findings = Iterator[tuple[str, str]]


def findings_of(facts: DagFacts) -> Iterator[Problem]:
    """What every check finds, in the order of ``CODES``."""
    for code, check in _CHECKS.items():
        way_out = f" If it is meant, give --ignore {code}:{facts.plan.dag.dag_id}." if code in _MAY_BE_MEANT else ""
        with suppress(CalendarRangeError):  # Where the data ends is a finding of its own.
            for message, fix in check(facts):
                # What parsing the DAG also says is worded there as the end of a sentence.
                yield Problem(code, message[0].upper() + message[1:], fix + way_out)


# Run times

_SECOND = timedelta(seconds=1)
_STEP = re.compile(r"(?:\*|(\d+)(?:-(\d+))?)/(\d+)")
_WEEKS_OF_A_MONTH = [list(range(first, first + 7)) for first in (1, 8, 15, 22)]

# The unit of each cron field, its values, and the positions of the fields that move on when it starts again.
_CRON_FIELDS = (
    ("minute", range(60), (1,)),
    ("hour", range(24), (2, 4)),
    ("day", range(1, 32), (3,)),
    ("month", range(1, 13), ()),
    ("day", range(7), ()),
)


def _uneven_steps(facts: DagFacts) -> _Findings:
    from croniter import croniter

    for cron in facts.plan.crons:
        expanded, fields = croniter.expand(cron)[0], cron.split()
        for (unit, values, within), text in zip(_CRON_FIELDS, fields, strict=False):
            # `*/7 3 * * *` stops at 03:56, so its minute 0 does not follow its minute 56.
            if not (match := _STEP.fullmatch(text)) or not all(_has_neighbours(expanded[each]) for each in within):
                continue
            first, last, step = int(match[1] or values[0]), int(match[2] or values[-1]), int(match[3])
            goes_round = first < values[0] + step and last >= values[-1]  # `9-17/4` does not
            ticks = range(first, values.stop, step)
            if goes_round and ticks and (gap := len(values) - ticks[-1] + first) != step:
                is_a_time = unit == "hour" and fields[0].isdigit()
                after = f"{ticks[-1]:02}:{fields[0]:0>2}" if is_a_time else f"{unit} {ticks[-1]}"
                effect = f"With {cron!r}, after {after} the next run is {counted(gap, unit)} later, not {step}."
                yield effect, _even_cadence(unit, len(values), step)


def _has_neighbours(values: Sequence[object]) -> bool:
    return "*" in values or any(isinstance(value, int) and value + 1 in values for value in values)


def _even_cadence(unit: str, size: int, step: int) -> str:
    timetable = f"CalendarTimetable('ALL', every=timedelta({unit}s={step}), anchor=...)"
    even = f"a rule with interval={step} and valid_from=" if unit == "month" else timetable
    divisors = ", ".join(str(n) for n in range(2, size + 1) if size % n == 0)
    other = "list the days" if unit == "day" else f"a step that divides {size}: {divisors}"
    return f"Use {even} for an even cadence, or {other}."


def _both_day_fields(facts: DagFacts) -> _Findings:
    """With a day of the month and a weekday, cron runs when either matches. Most people expect both."""
    from croniter import croniter

    for cron in facts.plan.crons:
        _, _, days, _, weekdays, *_ = croniter.expand(cron)[0]
        if "*" in days or "*" in weekdays:
            continue
        minute, hour, day, month, weekday, *seconds = cron.split()
        with_days = " ".join([minute, hour, "{}", month, "{}", *seconds]).format
        on_days, on_weekdays = with_days(day, "*"), with_days("*", weekday)
        fix = f"For days that match both, use CalendarTimetable with cron={on_weekdays!r} and a rule for the days."
        if len(weekdays) == 1 and days in _WEEKS_OF_A_MONTH:
            week = _WEEKS_OF_A_MONTH.index(days) + 1
            meant = with_days("*", f"{weekdays[0]}#{week}")
            fix = f"For the {ordinal(week)} {WEEKDAYS[weekdays[0] - 1]} of the month, write {meant!r}."
        yield (
            f"{cron!r} runs when the day of the month matches ({day}), and also whenever the weekday does ({weekday}).",
            f"{fix} If either is meant, give a list: {[on_days, on_weekdays]}.",
        )


def _clock_changes(facts: DagFacts) -> _Findings:
    plan, until = facts.plan, facts.since + YEAR
    changes = list(clock_changes(plan.zone, facts.since, min(until, plan.dag.end_date or until)))
    if hits := [(change, wall) for change in changes if (wall := _run_time_within(plan, change))]:
        effects = []
        for change, wall in hits[:2]:
            skipped = f"does not exist, so that run starts at {clock(to_instant(wall, plan.zone), plan.zone)}"
            effect = skipped if change.skips else "comes twice, and the run waits for the second"
            effects.append(f"On {dated(wall.date())}, {clock(wall)} in {plan.timezone} {effect}.")
        first, end = hits[0][0].walls
        yield " ".join(effects), f"Run outside {first:%H:%M}-{end:%H:%M}, or schedule in UTC."

    step = _step_on_the_clock(plan)
    for change in (each for each in changes if step and (each.after - each.before) % step):
        before, after = plan.until(change.at - TICK, 1), next(plan.after(change.at - TICK), None)
        if before and after:
            expected = clock(after.run_at + (before[0].run_at.astimezone(plan.zone).utcoffset() or timedelta()))
            yield (
                f"A fixed step counts elapsed time, so it drifts off the clock in {plan.timezone}: after the change on "
                f"{dated(change.before.date())}, the run of {expected} starts at {facts.when(after.run_at)}.",
                "Use a clock time: cron, or CalendarTimetable with hour=, at= or cron=. "
                "If elapsed time is what you want, schedule in UTC.",
            )
            return


def _step_on_the_clock(plan: Plan) -> timedelta | None:
    """A fixed step, if people would expect it to keep its times of day, as they do of 6 hours but not of 5."""
    if isinstance(plan, CalendarPlan):
        # every= is the explicit choice of elapsed time, but whole days of it still read as "daily at nine".
        step = plan.schedule.own_times.step
        return DAY if step and not step % DAY else None
    if plan.delta is None:
        return DAY if plan.counts_from_start else None
    return plan.delta if not plan.delta % DAY or not DAY % plan.delta else None


def _run_time_within(plan: Plan, change: ClockChange) -> datetime | None:
    """The first naive run time that the change skips or repeats. A schedule that runs every hour takes no harm."""
    from croniter import croniter

    first, end = change.walls
    if not isinstance(plan, CalendarPlan):
        crons = (cron for cron in plan.crons if "*" not in (hours := croniter.expand(cron)[0][1]) and len(hours) < 24)
        walls = (croniter(cron, first - _SECOND).get_next(datetime) for cron in crons)
        return min((wall for wall in walls if wall < end), default=None)
    times = plan.schedule.times
    days = days_from(first.date() - 2 * DAY, end.date() + 2 * DAY)  # Hours go from -47 to 47.
    runs = ((day, datetime.combine(day, time.min) + n * _SECOND) for day in days for n in times.fixed_readings(day))
    return min((wall for day, wall in runs if first <= wall < end and day in plan.schedule.days), default=None)


# Runs that a DAG goes without: through its start_date, its end_date or its rules


def _naive_datetimes(facts: DagFacts) -> _Findings:
    timezone, default = facts.plan.timezone, facts.default_timezone
    for place, wall in facts.naive_dates.items():
        read_as = to_instant(datetime.combine(wall.date(), wall.time()), get_zone(default))
        effect = f", which is {facts.when(read_as)} in {timezone}" if timezone != default else ""
        fields = wall.timetuple()[: 5 if wall.hour or wall.minute else 3]
        yield (
            f"The {place} is {wall:%Y-%m-%d %H:%M}, with no zone. Airflow reads it in core.default_timezone, "
            f"here {default}{effect}, so it moves with that setting.",
            f"Write pendulum.datetime({', '.join(map(str, fields))}, tz={timezone!r}).",
        )


def _odd_minute(facts: DagFacts) -> _Findings:
    plan, start = facts.plan, facts.plan.dag.start_date
    if start is None or not plan.counts_from_start:
        return
    # Half past is a natural start for a step of 30 minutes, and so is a whole hour of either clock.
    grid = gcd(int((plan.delta or DAY).total_seconds()), 3600)
    if all((at.minute * 60 + at.second) % grid for at in (start.astimezone(plan.zone), start)):
        edges = dict.fromkeys(clock(run.end, plan.zone) for run in islice(plan.after(start - TICK), 3))
        worse = " Without catchup Airflow counts anew, so backfills do not even line up with scheduled runs."
        yield (
            f"The schedule counts from start_date, {facts.when(start)}, so its windows end at {', '.join(edges)} and "
            f"so on, and cut through hourly data.{'' if plan.dag.catchup else worse}",
            "Put start_date on a whole hour, or use cron, which keeps to the clock.",
        )


def _uncovered_start(facts: DagFacts) -> _Findings:
    if problem := run_dropped_at_start(facts.plan, facts.now):
        yield problem.message, problem.fix


def _as_parsing_finds(problem_of: Callable[[Schedule, Restriction], Problem | None], facts: DagFacts) -> _Findings:
    """A problem that Airflow shows too, as an import error or a tag."""
    plan = facts.plan
    if isinstance(plan, CalendarPlan) and (problem := problem_of(plan.schedule, plan.dag.restriction)):
        yield problem.message, problem.fix


def _periods_without_a_run(facts: DagFacts, *, is_chosen: bool) -> _Findings:
    """With ``is_chosen``, those that the rule asks to skip. Without it, those that it loses by default."""
    first, last = facts.days_ahead(facts.since, 3 * 365 * DAY)
    for user, days in facts.selections.items():
        for rule, lost in days.lost_runs(first, last).items():
            if all(each.is_chosen_by(rule.base) for each in lost) == is_chosen:
                yield (
                    f"In {user}, the rule '{select_days(days.calendar, [rule], days.base_day).describe()}' leaves "
                    f"periods without a run. Up to {last} that loses {listed([str(each) for each in lost])}.",
                    " ".join(dict.fromkeys(each.remedy for each in lost)),
                )


# Gates: when they start, which days they check, and what they take for complete

_LONG_AFTER = timedelta(hours=4)
_A_WEEK_AND_THE_OTHER_SEASON = [n * DAY for n in (*range(7), 182)]
_TEMPLATE = re.compile(r"\{\{.*?\}\}|\{%.*?%\}", re.DOTALL)


def _runs_before_data(facts: DagFacts) -> _Findings:
    waits, zone = facts.waits, facts.plan.zone
    early = [(wait, wait.usual) for wait in waits if wait.usual and wait.run_at < wait.usual]
    # A whole summer of early runs counts, but not the one short night of a clock change.
    if early and len(early) >= len(waits) / 4:
        wait, usual = early[0]
        yield (
            f"The run of {facts.when(wait.run_at)} ({facts.plan.timezone}) starts {span(usual - wait.run_at)} before "
            f"its data. The last {_period(wait.gate.feed)} for {wait.gate.task_id!r} ends at "
            f"{wait.time_of(wait.period_end, zone)} and usually arrives at {wait.time_of(usual, zone)}, so the run "
            "can only wait.",
            _when_to_start(wait, zone),
        )


def _runs_long_after_data(facts: DagFacts) -> _Findings:
    waits, zone = facts.waits, facts.plan.zone
    late = [wait for wait in waits if wait.run_at > wait.deadline + _LONG_AFTER]
    # A Monday's run is long after Friday's data, and that is no fault of its time.
    if len(late) > len(waits) / 2:
        wait = late[0]
        yield (
            f"The run of {facts.when(wait.run_at)} ({facts.plan.timezone}) starts {span(wait.run_at - wait.deadline)} "
            f"after the deadline of {wait.gate.task_id!r}, {wait.time_of(wait.deadline, zone)}. Both the load and any "
            "alert come that much too late.",
            _when_to_start(wait, zone),
        )


def _when_to_start(wait: GateWait, zone: tzinfo) -> str:
    from_when = f"between {wait.time_of(wait.usual, zone)} and" if wait.usual else "by"
    return f"Start {from_when} the deadline, {wait.time_of(wait.deadline, zone)}."


def _partial_loads(facts: DagFacts) -> _Findings:
    for task_id, feed, waits, *_ in facts.gates:
        pattern = feed.key_pattern.rstrip() if isinstance(feed.key_pattern, str) else ""
        is_guarded = feed.settle != timedelta(0) or feed.arrival_delay or feed.marker_pattern or feed.manifest
        if waits and ("*" in pattern or pattern.endswith("/")) and not is_guarded:
            yield (
                f"The pattern of {task_id!r} can match several files for one {_period(feed)}, and the gate passes "
                "as soon as that has ended and has a file. Files that come after that are not loaded.",
                "Leave out settle=timedelta(0), or give it a marker_pattern or an arrival_delay.",
            )


def _wildcard_dimensions(facts: DagFacts) -> _Findings:
    for task_id, feed, *_ in facts.gates:
        patterns = [_TEMPLATE.sub("x", it) for it in (feed.key_pattern, feed.marker_pattern) if isinstance(it, str)]
        if folder := next(filter(None, map(ANY_FOLDER.search, patterns)), None):
            wildcard, name = folder.group(0, 1) if folder[1] else ("/*/ above the date", "folder")
            yield (
                f"The pattern of {task_id!r} has {wildcard}, so any one {name} is enough for the gate to pass, "
                "though all the others may be missing.",
                f"Write {{{name}}} for the value, and list the values on a Feed: require={{{name!r}: [...]}}.",
            )


def _period(feed: Feed) -> str:
    return plural_of(feed.every).removesuffix("s")


def _default_zones(facts: DagFacts) -> _Findings:
    plan = facts.plan
    for task_id, feed, _, window_by, window_of in facts.gates:
        if feed.timezone != "UTC" or not spec_of(feed).timezone_is_default:
            continue
        runs = facts.runs_at(_A_WEEK_AND_THE_OTHER_SEASON)
        if not any(run.run_at.astimezone(plan.zone).utcoffset() for run in runs):
            return
        # The hours between two instants are the same in any zone, unless a calendar or optional_hours picks some.
        run, calendar = runs[0], feed.expected_on
        has_whole_days = window_by == "day" or (window_by == "run" and run.start == run.end) or not step_of(feed)
        if has_whole_days or feed.optional_hours or (calendar is not None and not own_zone(calendar)):
            effect = ""
            if window := window_of and window_of(run):
                checked = f"{facts.when(window.start)} to {facts.when(window.end)}"
                effect = f" The run of {facts.when(run.run_at)} checks {checked} there."
            keys = ", with key_timezone for the zone of its keys" if step_of(feed) else ""
            yield (
                f"{task_id!r} has no timezone, so its days are those of UTC, but the schedule is in "
                f"{plan.timezone}.{effect}",
                f"Give it timezone={plan.timezone!r}{keys}. If the source's days are those of UTC, say so: "
                "timezone='UTC'.",
            )


def _disagreements(facts: DagFacts) -> _Findings:
    runs = facts.runs_at(_A_WEEK_AND_THE_OTHER_SEASON) if facts.loads else []
    told = set()
    for load in facts.loads:
        with suppress(Exception):  # A gate's template may need a real run, which is reported as unchecked.
            run, difference = next(((run, text) for run in runs if (text := load.disagreement_in(run))), (None, None))
            if run and difference not in told:
                told.add(difference)
                yield (
                    f"In the run of {facts.when(run.run_at)}, {difference}. So data_window() fails in "
                    f"{load.task_id!r}, which follows both.",
                    "Give the gates the same day=, or take each feed's days from its gate's report.",
                )


def _changed_windows(facts: DagFacts) -> _Findings:
    """0.2.0 gave whole days: since the previous run on a ``CalendarTimetable``, and otherwise yesterday."""
    tasks = [
        (gate.task_id, gate.feed.timezone, gate.window_of)
        for gate in facts.gates
        if gate.window_of and gate.window_by == "run"
    ]
    tasks += [(load.task_id, load.zone_asked, load.window_of) for load in facts.loads if load.zone_asked]
    runs = facts.runs_at(_A_WEEK_AND_THE_OTHER_SEASON) if tasks else []
    for task_id, timezone, window_of in tasks:
        cadence = facts.plan.cadence if facts.plan.has_calendar else Cadence(timezone)
        with suppress(Exception):  # The gates disagree or need a real run, and either is reported.
            for run in runs:
                old, new = planned_window(run, timezone, partial(cadence.days_ended, timezone=timezone)), window_of(run)
                if (old.start, old.end, old.days) != (new.start, new.end, new.days):
                    yield (
                        f"In the run of {facts.when(run.run_at)}, the window of {task_id!r} is {describe_window(new)}. "
                        f"Under 0.2.0 it {_what_it_was(old, new)}.",
                        "The changelog says how to keep the old one. --ignore window-changed hides this.",
                    )
                    break


def _what_it_was(old: Window, new: Window) -> str:
    """In two zones, the same dates are other instants, and the same instants can be other dates."""
    if (old.start, old.end) == (new.start, new.end):
        return f"had the same start and end, but its days were {old.days[0]} to {old.days[-1]}, in {old.timezone}"
    if old.days == new.days and old.timezone != new.timezone:
        before, after = (describe_range(it.start, it.end, UTC) for it in (old, new))
        return f"had those dates in {old.timezone}, so it was {before}, and is now {after}"
    return f"was {describe_window(old)}"


# Calendars


def _calendar_ends(facts: DagFacts) -> _Findings:
    # A rule that seldom runs has its last known run months before the data ends, so the schedule is asked first.
    stop = coming_stop(facts.plan.schedule, facts.now) if isinstance(facts.plan, CalendarPlan) else None
    if stop:
        yield stop.message, stop.fix
    _, horizon = facts.days_ahead(facts.now, WARNING_PERIOD + DAY)
    for calendar, name in facts.calendars.items():
        if calendar.last_day and calendar.last_day < horizon and not (stop and name.endswith(TIMETABLE)):
            yield (
                f"The calendar {name}, has no data after {calendar.last_day}. No later day can be scheduled or judged.",
                how_to_extend(calendar, calendar.last_day + DAY),
            )


def _provisional_days(facts: DagFacts) -> _Findings:
    today, horizon = facts.days_ahead(facts.now, WARNING_PERIOD)
    for calendar, name in facts.calendars.items():
        days = days_from(max(today, calendar.first_day or today), min(horizon, calendar.last_day or horizon))
        if day := next(filter(calendar.is_assumed, days), None):
            yield (
                f"The calendar {name}, has no announced holidays for {day.year}. "
                f"From {dated(day)} its days are assumed.",
                how_to_extend(calendar, day),
            )
        elif estimated := list(filter(calendar.is_estimated, days)):
            holidays = [f"{calendar.holiday_name(day) or 'a holiday'} on {dated(day)}" for day in estimated]
            yield (
                f"The calendar {name}, has only a forecast for {listed(holidays, most=3)}. The real day may differ.",
                "Once it is announced, upgrade holidays, or settle it: the real date in exclude_dates and, "
                "if that differs, the forecast in include_dates.",
            )


def _disputes(facts: DagFacts) -> _Findings:
    first, (_, last) = local_date(facts.since, facts.plan.zone), facts.days_ahead(facts.now, WARNING_PERIOD)
    for calendar, name in facts.calendars.items():
        for day, open_on, closed_on, reason in disputed_days(calendar, first, last):
            yield (
                f"The holiday libraries disagree about {dated(day)}: it is open on {open_on}, and closed on "
                f"{closed_on} ({reason}). The calendar {name}, takes it as "
                f"{'a working day' if calendar.is_working_day(day) else 'closed'}.",
                f"Look it up in the market's own notices, and settle it: '{day}' in exclude_dates if it is closed, "
                "or in include_dates if it is open. In a company's file, those are closed: and open:.",
            )


def _suspect_closures(facts: DagFacts) -> _Findings:
    for calendar, name in facts.calendars.items():
        if closures := long_closures(calendar):
            spans = [f"{len(each)} days from {dated(each[0])} to {dated(each[-1])}" for each in closures]
            yield (
                f"The closures added to the calendar {name}, leave no working day for {listed(spans, most=3)}.",
                "If they come from a file that lists open days too, pick the closed ones with where=.",
            )
        if days := listed([dated(day) for day in closed_make_up_days(calendar)], most=3):
            yield (
                f"The closures added to the calendar {name}, close {days}, officially worked to make up for a holiday.",
                "If a file lists such days among its holidays, leave them out with where=.",
            )


_CHECKS: dict[str, Callable[[DagFacts], _Findings]] = {
    "runs-before-data": _runs_before_data,
    "runs-long-after-data": _runs_long_after_data,
    "uneven-step": _uneven_steps,
    "either-day-field": _both_day_fields,
    "clock-change": _clock_changes,
    "naive-datetime": _naive_datetimes,
    "odd-minute": _odd_minute,
    "uncovered-start": _uncovered_start,
    "starts-before-data": partial(_as_parsing_finds, starts_before_data),
    "never-runs": partial(_as_parsing_finds, never_runs),
    "may-load-partial": _partial_loads,
    "any-not-all": _wildcard_dimensions,
    "gate-zone-differs": _default_zones,
    "gates-disagree": _disagreements,
    "window-changed": _changed_windows,
    "dropped-period": partial(_periods_without_a_run, is_chosen=False),
    "skipped-period": partial(_periods_without_a_run, is_chosen=True),
    "calendar-ends": _calendar_ends,
    "calendar-provisional": _provisional_days,
    "calendar-disputed": _disputes,
    "long-closure": _suspect_closures,
}
_MAY_BE_MEANT = ("uncovered-start", "any-not-all", "gates-disagree", "dropped-period", "long-closure")

CODES = tuple(_CHECKS)
NOTICES = ("skipped-period", "window-changed")
"""The codes that say what to know, not what to mend. They do not fail a check."""
