"""The words of each alert, in the feed's own units. Every list is cut short, so that any incident fits a phone."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, tzinfo

from airflow_business_calendar.alerts.events import Chart, Paragraph, Part, Quote, Text, Tone
from airflow_business_calendar.alerts.grouping import is_unchecked
from airflow_business_calendar.alerts.incident import Incident, TaskRef, Waiter, outermost
from airflow_business_calendar.alerts.periods import Period, State
from airflow_business_calendar.clock import TICK, Window, get_zone, local_date
from airflow_business_calendar.feeds.wording import merge_periods
from airflow_business_calendar.wording import describe_duration, describe_instant, describe_range, describe_window

_MAX_RANGES = 8
_MAX_DAYS = 5
_MAX_RANGES_IN_A_LINE = 3
_MAX_CHART_ROWS = 10
_MAX_NAMED_WINDOWS = 3
_MAX_NAMED_TASKS = 5
_MAX_KEY = 250
_MAX_NAME = 80
_MAX_REASON = 500

_CELLS = {
    State.PRESENT: "■",
    State.MISSING: "□",
    State.UNFINISHED: "▣",
    State.PENDING: "○",
    State.TOLERATED: "·",
    State.ACCEPTED: "×",
    State.ABANDONED: "?",
}
_GAP_LABELS = {
    State.MISSING: "Missing",
    State.UNFINISHED: "Unfinished (too small or still changing)",
    State.PENDING: "Pending",
}
# Not strftime's, which follow the locale.
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


def summarize(incident: Incident) -> str:
    """The incident in one line, which names no task."""
    return status(incident).title


def status(incident: Incident, display_zone: tzinfo | None = None) -> Text:
    """The incident's own message: the alert, and what each edit turns it into."""
    if incident.is_failed_check:
        return _could_not_check(incident) if incident.is_open else _works_again(incident)
    if incident.is_open:
        return _missing(incident, display_zone)
    return _text(Tone.RESOLVED, _closing_title(incident), incident, _chart(incident))


def all_clear(incident: Incident) -> Text:
    if incident.is_failed_check:
        return _works_again(incident)
    advice = Paragraph("Next", "clear each task that failed, unless a recovery DAG loads its days.")
    parts = [advice, *_waiting_list(incident)] if incident.waiting else []
    return _text(Tone.RESOLVED, _closing_title(incident), incident, parts)


def additions(incident: Incident, heard: Collection[str], display_zone: tzinfo | None) -> Text | None:
    """A message about the days and reasons that have joined the incident since its other topics were ``heard``."""
    new_days = {day for day in incident.days if str(day) not in heard}
    new_reasons = tuple(reason for reason in incident.reasons if reason not in heard)
    if not new_days and not new_reasons:
        return None
    if not new_days:
        return status(replace(incident, reasons=new_reasons))
    waiters = tuple(waiter for waiter in incident.waiters if waiter.window and new_days & set(waiter.window.days))
    windows = tuple(window for window in incident.windows if new_days & set(window.days))
    periods = tuple(period for period in incident.periods if any(map(period.overlaps, windows)))
    part = replace(incident, waiters=waiters or incident.waiters, windows=windows, periods=periods)
    return status(part, display_zone)


def one_line(text: str, limit: int) -> str:
    """``text`` with control characters spelled out, and its middle left out if it is too long."""
    text = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
    return text if len(text) <= limit else f"{text[: limit // 2]}…{text[-(limit // 2 - 1) :]}"


# Gaps


def _missing(incident: Incident, display_zone: tzinfo | None) -> Text:
    gaps = [period for period in incident.periods if period.is_gap]
    title = f"Missing data for {_tally(incident)} present"
    parts: list[Part]
    if incident.feed_ref.every in ("day", "month"):
        lines = [_was_due(period, incident) for period in incident.periods if period.is_awaited]
        if len(incident.periods) == 1 and gaps and gaps[0].state is State.MISSING and not gaps[0].values:
            title, lines = lines[0], []
        parts = [_bullets(lines, _MAX_DAYS)] if lines else []
    elif incident.feed_ref.combinations > 1 or any(period.values for period in gaps):
        parts = _gaps_by_dimension(incident, display_zone)
    elif len(incident.windows) > 1 and len(incident.days) > 1:
        parts = [_gaps_by_day(incident, display_zone)]
    else:
        parts = [*_gaps_by_state(incident, display_zone)]
    if gaps:
        due_at = min(period.due_at for period in gaps)
        since = _in_both_zones(lambda zone: describe_instant(due_at, zone), display_zone)
        parts.append(Paragraph("Overdue", f"{describe_duration(incident.checked_at - due_at)}, since {since}"))
    parts += [*_chart(incident), *_advice(incident)]
    if len(_task_names(incident.waiting)) > 1:
        parts += _waiting_list(incident)
    return _text(Tone.MISSING, title, incident, parts)


def _was_due(period: Period, incident: Incident) -> str:
    """``positions for Fri 2026-03-06 was due at 07:00 EDT on Mon 2026-03-09``."""
    zone = get_zone(incident.windows[0].timezone)
    day = local_date(period.start, zone)
    what = (
        f"{_feed_name(incident) or 'Data'} for {f'{day:%Y-%m}' if incident.feed_ref.every == 'month' else _dated(day)}"
    )
    if period.values:
        what += f" ({one_line(period.values, _MAX_NAME)})"
    _, clock_time = describe_instant(period.due_at, zone).split(" ", 1)
    due = f"due at {clock_time} on {_dated(local_date(period.due_at, zone))}"
    if period.state is State.UNFINISHED:
        return f"{what} was {due}, and is too small or still changing"
    return f"{what} {'was' if period.is_gap else 'is'} {due}"


def _gaps_by_state(incident: Incident, display_zone: tzinfo | None) -> Iterable[Paragraph]:
    for state, label in _GAP_LABELS.items():
        if periods := [period for period in incident.periods if period.state is state]:
            ranges = _ranges(periods, _only_day(incident), display_zone)
            if len(ranges) > _MAX_RANGES:
                last = describe_instant(periods[-1].end, UTC)
                ranges[_MAX_RANGES:] = [f"and {len(ranges) - _MAX_RANGES} more, up to {last}"]
            yield Paragraph(label, ranges[0]) if len(ranges) == 1 else Paragraph(label, items=ranges)


def _gaps_by_day(incident: Incident, display_zone: tzinfo | None) -> Paragraph:
    def line(day: date) -> str:
        periods = incident.periods_by_day[day]
        ranges = _ranges([period for period in periods if period.is_awaited], day, display_zone)
        return f"{day}: {_count_present(periods, incident)}, without {_listed(ranges, _MAX_RANGES_IN_A_LINE)}"

    days = incident.days
    lines = [line(day) for day in days[:_MAX_DAYS]]
    if len(days) > _MAX_DAYS:
        lines.append(f"and {len(days) - _MAX_DAYS} more, up to {days[-1]}")
    return Paragraph(f"Gaps on {len(days)} days", items=lines)


def _gaps_by_dimension(incident: Incident, display_zone: tzinfo | None) -> list[Part]:
    parts: list[Part] = []
    for state, label in _GAP_LABELS.items():
        by_values: dict[str, list[Period]] = defaultdict(list)
        for period in incident.periods:
            if period.state is state:
                by_values[period.values].append(period)
        lines = []
        for values, periods in by_values.items():
            ranges = _ranges(periods, _only_day(incident), display_zone)
            lines.append(f"{one_line(values, _MAX_NAME)}: {_listed(ranges, _MAX_RANGES_IN_A_LINE)}")
        if lines:
            parts += [Paragraph(label), _bullets(lines, _MAX_DAYS)]
    return parts


def _ranges(periods: Sequence[Period], named_day: date | None, display_zone: tzinfo | None) -> list[str]:
    def known_day(zone: tzinfo) -> date | None:
        """The named day, if every range lies on it: a bare time beside a dated one would read as that date's."""
        days = {local_date(periods[0].start, zone), local_date(periods[-1].end - TICK, zone)}
        return named_day if days == {named_day} else None

    def describe(start: datetime, end: datetime) -> str:
        return _in_both_zones(lambda zone: describe_range(start, end, zone, known_day(zone)), display_zone)

    return [describe(start, end) for start, end in merge_periods((it.start, it.end) for it in periods)]


def _in_both_zones(describe: Callable[[tzinfo], str], display_zone: tzinfo | None) -> str:
    in_utc, local = describe(UTC), describe(display_zone or UTC)
    return in_utc if local == in_utc else f"{in_utc} ({local})"


def _chart(incident: Incident) -> list[Chart]:
    """One cell for each hour and one row for each day. A long incident shows only its first days with gaps."""
    days = incident.periods_by_day
    is_long = len(days) > _MAX_CHART_ROWS
    if incident.feed_ref.every != "hour" or (is_long and not incident.is_open):
        return []
    chosen = incident.days if is_long else list(days)
    shown = chosen[:_MAX_CHART_ROWS]
    rows = ["".join(_CELLS[period.state] for period in days[day]) for day in shown]
    if len(days) > 1:
        # A day that the window enters late is indented, so that each hour keeps its column.
        first = incident.windows[0]
        starts = (max(days[day][0].start, first.start).astimezone(get_zone(first.timezone)) for day in shown)
        rows = [f"{start:%m-%d} {' ' * start.hour}{row}" for start, row in zip(starts, rows, strict=True)]
    legend = "  ".join(f"{cell} {state}" for state, cell in _CELLS.items() if any(cell in row for row in rows))
    if is_long:
        legend += f"  (gaps on {len(chosen)} of {len(days)} days, {len(shown)} shown)"
    return [Chart(rows, legend)]


def _advice(incident: Incident) -> list[Part]:
    feed = incident.feed_ref
    warnings = [Quote([one_line(warning, _MAX_REASON) for warning in incident.warnings])] if incident.warnings else []
    has_nothing = all(period.absent == feed.combinations for period in incident.periods)
    if incident.nearby_keys and has_nothing:
        pattern = f"the marker pattern {one_line(feed.marker, _MAX_KEY)}" if feed.marker else "the pattern"
        keys = [one_line(key, _MAX_KEY) for key in incident.nearby_keys]
        next_step = "compare the pattern with these keys. If it is right, ask the source for the data."
        nearby = Quote([f"No key matches {pattern}. These exist nearby:", *keys])
        return [*warnings, nearby, Paragraph("Next", next_step)]
    what = "the data. When it is in" if feed.every in ("day", "month") else f"these {feed.unit}. When they are in"
    which = "each task" if len(_task_names(incident.waiting)) > 1 else "the task"
    return [*warnings, Paragraph("Next", f"ask the source for {what}, clear {which}, unless it is still waiting.")]


def _closing_title(incident: Incident) -> str:
    def count(state: State) -> int:
        return sum(period.absent for period in incident.periods if period.state is state)

    if count(State.ABANDONED):
        return f"Closed, as the gate was changed. Last seen for {_tally(incident)}"
    left_out = [f"{count(state):,} {state}" for state in (State.TOLERATED, State.ACCEPTED) if count(state)]
    if count(State.ACCEPTED):
        return ", ".join([f"Gap accepted for {_tally(incident)}", *left_out])
    return ", ".join([f"Now complete{' enough' if left_out else ''} for {_tally(incident)}", *left_out])


def _tally(incident: Incident) -> str:
    """``2026-03-06 in web_logs: 22 of 24 hours``."""
    # A daily feed's window may begin or end with days on which no file is expected.
    spans = incident.periods if incident.feed_ref.every == "day" and incident.periods else incident.windows
    span = describe_window(Window(spans[0].start, spans[-1].end, incident.windows[0].timezone))
    days = {day for window in incident.windows for day in window.days}
    has_days_between = len(days) <= (max(days) - min(days)).days
    when = f"{len(days)} days from {span}" if has_days_between else span
    return f"{when}{_in_feed(incident)}: {_count_present(incident.periods, incident)}"


def _count_present(periods: Sequence[Period], incident: Incident) -> str:
    expected = len(periods) * incident.feed_ref.combinations
    return _out_of(expected - sum(period.absent for period in periods), expected, incident.feed_ref.unit)


def _out_of(present: int, expected: int, unit: str) -> str:
    return f"{present:,} of {expected:,} {unit.removesuffix('s') if expected == 1 else unit}"


def _only_day(incident: Incident) -> date | None:
    days = {day for window in incident.windows for day in window.days}
    return days.pop() if len(days) == 1 else None


# Failed checks


def _could_not_check(incident: Incident) -> Text:
    has_several_tasks = len(_task_names(incident.waiting)) > 1
    parts: list[Part] = [
        Quote([one_line(reason, _MAX_REASON) for reason in incident.reasons]),
        Paragraph(text="The data may well be there."),
        Paragraph("Next", f"fix the cause above, then clear {'each' if has_several_tasks else 'the'} task."),
        *(_waiting_list(incident) if has_several_tasks else []),
    ]
    title = f"Could not check {_windows_of(incident.waiting or incident.waiters)}{_in_feed(incident)}"
    return _text(Tone.UNKNOWN, title, incident, parts)


def _works_again(incident: Incident) -> Text:
    title, tone = f"The check works again{_in_feed(incident, 'for')}", Tone.RESOLVED
    parts: list[Part] = []
    if check := incident.working_check:
        found = _out_of(check.present, check.expected, incident.feed_ref.unit)
        parts.append(Paragraph(text=f"It found {found} for {describe_window(check.window)}."))
        if not check.complete:
            tone = Tone.PARTLY_RESOLVED
    if unchecked := [waiter for waiter in incident.waiters if is_unchecked(waiter, incident)]:
        title, tone = f"{title}. Still unchecked: {_windows_of(unchecked)}", Tone.PARTLY_RESOLVED
    if incident.waiting:
        parts += [Paragraph("Next", "clear each task that could not check."), *_waiting_list(incident)]
    return _text(tone, title, incident, parts)


def _windows_of(waiters: Sequence[Waiter]) -> str:
    names = [describe_window(window) for window in outermost(waiter.window for waiter in waiters if waiter.window)]
    if any(waiter.window is None for waiter in waiters):
        names.append("a run's data")
    return _listed(names, _MAX_NAMED_WINDOWS)


# Shared


def _text(tone: Tone, title: str, incident: Incident, parts: Sequence[Part]) -> Text:
    waiters = incident.waiting or incident.waiters[:1]
    return Text(
        tone=tone,
        title=title,
        source=one_line(incident.source, _MAX_KEY),
        parts=parts,
        url=waiters[0].task.url,
        tasks=_listed(_task_names(waiters), 1),
    )


def _waiting_list(incident: Incident) -> list[Part]:
    names = _task_names(incident.waiting)
    dags = len({waiter.task.dag_id for waiter in incident.waiting})
    count = f"{len(names)} task{'s' * (len(names) > 1)} in {dags} DAG{'s' * (dags > 1)}"
    return [Paragraph("Waiting", count), _bullets(names, _MAX_NAMED_TASKS)]


def _task_names(waiters: Iterable[Waiter]) -> list[str]:
    return [_task_name(task) for task in {waiter.task.gate: waiter.task for waiter in waiters}.values()]


def _task_name(task: TaskRef) -> str:
    name = f"{one_line(task.dag_id, _MAX_NAME)} / {one_line(task.task_id, _MAX_NAME)}"
    return f"{name} [{task.map_index}]" if task.map_index >= 0 else name


def _feed_name(incident: Incident) -> str:
    return one_line(incident.feed or "", _MAX_NAME)


def _in_feed(incident: Incident, preposition: str = "in") -> str:
    return f" {preposition} {_feed_name(incident)}" if incident.feed else ""


def _dated(day: date) -> str:
    return f"{_WEEKDAYS[day.weekday()]} {day}"


def _bullets(lines: Sequence[str], limit: int) -> Quote:
    more = [f"and {len(lines) - limit:,} more"] if len(lines) > limit else []
    return Quote([f"• {line}" for line in [*lines[:limit], *more]])


def _listed(items: Sequence[str], limit: int) -> str:
    more = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(items[:limit]) + more
