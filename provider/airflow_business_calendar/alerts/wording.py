"""The words of each alert, in the feed's own units. Every list is cut short, so that any incident fits a phone."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, tzinfo
from enum import StrEnum
from typing import NamedTuple
from urllib.parse import quote

from airflow_business_calendar.alerts.decision import EventKind
from airflow_business_calendar.alerts.incident import Incident, MessageRef, Told, kind_of_error
from airflow_business_calendar.clock import TICK, Window, get_zone, local_date, merged
from airflow_business_calendar.feeds import CompletenessReport, Reason
from airflow_business_calendar.feeds.gate_window import conf_key
from airflow_business_calendar.feeds.ledger import DataState, GateRun, GateState, Ledger, OwedRun, PeriodEntry
from airflow_business_calendar.stored.incidents import digest
from airflow_business_calendar.wording import (
    counted,
    dated,
    describe_duration,
    describe_instant,
    describe_range,
    describe_window,
    listed,
    printable,
)

_MAX_RANGES = 8
_MAX_LINES = 5
_MAX_IN_A_LINE = 3
_MAX_ROWS = 10
_MAX_KEY = 250
_MAX_NAME = 80
_MAX_REASON = 500

_CELLS = {"present": "■", "missing": "□", "unfinished": "▣", "pending": "○", "tolerated": "·", "accepted": "×"}
_LEFT_OUT = ("tolerated", "accepted")
_NOTHING_THERE = ("", Reason.NO_FILES, Reason.NO_ROWS, Reason.NOT_DUE)
_MONITOR = "Found by the monitor"
_UNLESS_PAUSED = "but not while its DAG is paused"  # A task cannot ask whether it is.


@dataclass(frozen=True)
class Style:
    base_url: str = "http://localhost:8080"
    """The address of Airflow's UI."""
    display_zone: tzinfo = UTC
    """A zone whose times are shown beside UTC."""


class Tone(StrEnum):
    MISSING = "missing"
    UNKNOWN = "unknown"
    PARTLY_RESOLVED = "partly_resolved"
    RESOLVED = "resolved"


class Paragraph(NamedTuple):
    """Our own words, which hold nothing that a user or a store wrote."""

    label: str = ""
    text: str = ""


class Quote(NamedTuple):
    """Lines with keys, names or error texts in them. A channel must show them as they are."""

    lines: Sequence[str]


class Chart(NamedTuple):
    """Rows for a fixed-width font."""

    rows: Sequence[str]
    legend: str


Part = Paragraph | Quote | Chart


@dataclass(frozen=True, kw_only=True)
class Text:
    """One message. The title, the source and the tasks may hold other people's text."""

    tone: Tone
    title: str
    source: str
    parts: Sequence[Part]
    url: str
    tasks: str
    """The tasks concerned, in a few words."""

    def plain(self) -> str:
        lines = [self.title, self.source]
        for part in self.parts:
            match part:
                case Paragraph(label, text):
                    lines.append(f"{label}: {text}".rstrip() if label else text)
                case Quote(quoted):
                    lines += quoted
                case Chart(rows, legend):
                    lines += [*rows, legend]
        return "\n".join([*lines, self.tasks, self.url])


@dataclass(frozen=True, kw_only=True)
class AlertEvent:
    """Something that one recipient has yet to hear about an incident."""

    kind: EventKind
    key: str
    """The same for every event of the incident."""
    feed: str
    days: tuple[date, ...] = ()
    status: Text
    """The incident as it stands: what its message should say."""
    news: Text | None
    """What is worth a message of its own: the alert, a reminder, a new day or reason, or the all-clear."""
    pings: bool
    is_open: bool = True
    message: MessageRef | None = None
    """The incident's message, if the recipient has one that can be edited."""
    has_stray_copy: bool = False
    """An answer was lost, so there may be a copy of that message that cannot be edited."""
    report: CompletenessReport | None = None


def event_for(
    incident: Incident, kind: EventKind, told: Told, style: Style, now: datetime, report: CompletenessReport | None
) -> AlertEvent:
    text = status(incident, style, now)
    alert = replace(text, title=f"Reminder: {text.title}") if kind is EventKind.REMINDER else text
    is_known = kind is EventKind.UPDATED and (told.has_all_clear or set(incident.topics) <= set(told.topics))
    is_quiet = is_known or (kind is EventKind.RESOLVED and incident.ends_quietly)
    return AlertEvent(
        kind=kind,
        key=incident.key,
        feed=incident.feed.title,
        days=incident.days,
        status=text,
        news=None if is_quiet else alert,
        pings=kind.pings and not told.lost_answers,
        is_open=incident.is_open,
        message=told.message,
        has_stray_copy=told.has_stray_copy,
        report=None if incident.cause and incident.is_open else report,
    )


def notice_event(title: str, details: Mapping[str, str], advice: str, style: Style) -> AlertEvent:
    """The one message about DAGs or files that share a problem. ``details`` has a line for each."""
    lines = [_one_line(line, _MAX_REASON) for line in details.values()]
    text = Text(
        tone=Tone.UNKNOWN,
        title=_one_line(title, _MAX_KEY),
        source=_MONITOR,
        parts=[_bullets(lines, 2 * _MAX_ROWS), Quote([f"Next: {_one_line(advice, _MAX_REASON)}"])],
        url=f"{style.base_url.rstrip('/')}/dags",
        tasks=listed([_one_line(name, _MAX_NAME) for name in details], _MAX_IN_A_LINE),
    )
    return AlertEvent(
        kind=EventKind.OPENED, key=f"notice-{digest(title, lines)}", feed=text.tasks, status=text, news=text, pings=True
    )


def status(incident: Incident, style: Style, now: datetime) -> Text:
    """The incident's own message: the alert, and what each edit turns it into."""
    held_up = incident.held_up
    if not incident.is_open:
        tone, title = _ending(incident)
        parts = _owed(incident, now)
    elif incident.cause:
        tone, windows = Tone.UNKNOWN, _named([run.window for run in incident.runs])
        title = f"Could not check {windows}{_in_feeds(incident)}"
        reasons = {kind_of_error(reason): _one_line(reason, _MAX_REASON) for reason in incident.reasons[::-1]}
        parts = [
            Quote(list(reasons.values())[:_MAX_LINES]),
            Paragraph(text="The data may well be there."),
            Paragraph("Next", f"fix the cause above. {_then(incident, 'After that', now)}"),
        ]
    else:
        tone, (title, parts) = Tone.MISSING, _gaps(incident, style, now)
        what, are = (f"these {incident.feed.unit}", "they are") if _has_times(incident) else ("the data", "it is")
        parts.append(Paragraph("Next", f"ask the source for {what}. {_then(incident, f'When {are} in', now)}"))
    names = _gate_names(held_up or incident.runs[:1])
    if incident.is_open and len(names) > 1:
        parts += [Paragraph("Held up", f"{counted(len(names), 'task')} in {_dags(held_up)}"), _bullets(names)]
    source = _one_line(incident.feed.source, _MAX_KEY)
    url = _url(next(iter([*held_up, *incident.runs]), None), style)
    return Text(tone=tone, title=title, source=source, parts=parts, url=url, tasks=listed(names, 1) or _MONITOR)


# An open gap


def _gaps(incident: Incident, style: Style, now: datetime) -> tuple[str, list[Part]]:
    gaps, zone = incident.ledger.gaps, style.display_zone
    title = f"{'Missing data' if gaps else 'Held back before the deadline'} for {_tally(incident)} present"
    parts: list[Part] = []
    if not _has_times(incident):
        lines = [_was_due(period, incident) for period in incident.awaited]
        if len(incident.periods.entries) == 1 and gaps:
            title = lines[0]
        else:
            parts.append(_bullets(lines))
    else:
        groups: dict[str, dict[str, list[PeriodEntry]]] = defaultdict(lambda: defaultdict(list))
        for period in incident.awaited:
            groups[f"{period.state.capitalize()}{_why(period)}"][period.values].append(period)
        for label, by_values in groups.items():
            parts += _times(label, by_values, incident, zone)
    if gaps:
        due_at = min(period.due_at for period in gaps)
        since = _in_both_zones(lambda zone: describe_instant(due_at, zone), zone)
        parts.append(Paragraph("Overdue", f"{describe_duration(now - due_at)}, since {since}"))
    advice = [Quote([_one_line(line, _MAX_REASON) for line in incident.advice[:_MAX_ROWS]])] if incident.advice else []
    return title, [*parts, *_chart(incident), *advice]


def _times(label: str, by_values: dict[str, list[PeriodEntry]], incident: Incident, zone: tzinfo) -> list[Part]:
    days = {day for window in incident.windows for day in window.days}
    only_day = days.pop() if len(days) == 1 else None
    ranges = {values: _ranges(periods, only_day, zone) for values, periods in by_values.items()}
    if list(ranges) != [""]:
        lines = [f"{_one_line(values, _MAX_NAME)}: {listed(each, _MAX_IN_A_LINE)}" for values, each in ranges.items()]
        return [Paragraph(label), _bullets(lines)]
    times = ranges[""]
    return [Paragraph(label, times[0])] if len(times) == 1 else [Paragraph(label), _bullets(times, _MAX_RANGES)]


def _was_due(period: PeriodEntry, incident: Incident) -> str:
    """``positions for Fri 2026-03-06 was due at 07:00 EDT on Mon 2026-03-09``."""
    zone, feed = get_zone(incident.timezone), incident.feed
    day = local_date(period.start, zone)
    when = {"day": dated(day), "month": f"{day:%Y-%m}"}.get(feed.every, f"the {feed.every} from {dated(day)}")
    values = f" ({_one_line(period.values, _MAX_NAME)})" if period.values else ""
    _, clock_time = describe_instant(period.due_at, zone).split(" ", 1)
    due = f"{'is' if period.state is DataState.PENDING else 'was'} due at {clock_time}"
    what = f"{_one_line(feed.name or 'Data', _MAX_NAME)} for {when}{values}"
    return f"{what} {due} on {dated(local_date(period.due_at, zone))}{_why(period)}"


def _why(period: PeriodEntry) -> str:
    return "" if period.reason in _NOTHING_THERE else f" ({period.reason})"


def _ranges(periods: Sequence[PeriodEntry], named_day: date | None, display_zone: tzinfo) -> list[str]:
    def known_day(zone: tzinfo) -> date | None:
        """The named day, if every range lies on it: a bare time beside a dated one would read as that date's."""
        days = {local_date(periods[0].start, zone), local_date(periods[-1].end - TICK, zone)}
        return named_day if days == {named_day} else None

    def describe(span: Window) -> str:
        return _in_both_zones(lambda zone: describe_range(span.start, span.end, zone, known_day(zone)), display_zone)

    return [describe(span) for span in merged(Window(period.start, period.end) for period in periods)]


def _in_both_zones(describe: Callable[[tzinfo], str], display_zone: tzinfo) -> str:
    in_utc, local = describe(UTC), describe(display_zone)
    return in_utc if local == in_utc else f"{in_utc} ({local})"


def _chart(incident: Incident) -> list[Part]:
    """One cell for each hour and one row for each day. A long incident shows only its first days with gaps."""
    if incident.feed.every != "hour":
        return []
    zone, first = get_zone(incident.timezone), incident.windows[0].start
    days: dict[date, list[PeriodEntry]] = defaultdict(list)
    for period in incident.periods.entries:
        days[local_date(max(period.start, first), zone)].append(period)
    is_long = len(days) > _MAX_ROWS
    chosen = [day for day in days if day in incident.days or not is_long]
    rows = []
    for day in chosen[:_MAX_ROWS]:
        cells = "".join(_CELLS[_look(period, incident)] for period in days[day])
        # A day that the window enters late is indented, so that each hour keeps its column.
        indent = " " * max(days[day][0].start, first).astimezone(zone).hour
        rows.append(f"{day:%m-%d} {indent}{cells}" if len(days) > 1 else cells)
    legend = "  ".join(f"{cell} {look}" for look, cell in _CELLS.items() if any(cell in row for row in rows))
    if is_long:
        legend += f"  (gaps on {len(chosen)} of {len(days)} days, {len(rows)} shown)"
    return [Chart(rows, legend)]


def _look(period: PeriodEntry, incident: Incident) -> str:
    if period.state is not DataState.MISSING:
        return "present" if period.state.is_present else period.state
    if incident.ledger.state_of(period) is DataState.ACCEPTED:
        return "tolerated"
    return "unfinished" if _why(period) else "missing"


def _tally(incident: Incident) -> str:
    """``2026-03-06 in web_logs: 22 of 24 hours``."""
    periods, feed = incident.periods.entries, incident.feed
    # The time of a run that left no report is not counted, so it is not named.
    windows = merged(it.window for it in incident.runs if it.window and it.deadline) or incident.windows
    # A daily feed's window may begin or end with days on which no file is expected.
    spans = periods if feed.every == "day" else windows
    span = describe_window(Window(spans[0].start, spans[-1].end, incident.timezone))
    days = {day for window in windows for day in window.days}
    has_days_between = len(days) <= (max(days) - min(days)).days
    when = f"{len(days)} days from {span}" if has_days_between else span
    expected = len(periods) * feed.combinations
    present = expected - sum(period.absent for period in periods)
    return f"{when}{_in_feeds(incident)}: {present:,} of {counted(expected, feed.unit.removesuffix('s'))}"


def _then(incident: Incident, when: str, now: datetime) -> str:
    """What to do once the cause is gone. It advises a clear only where that cannot load anything twice."""
    if not any(run.task for run in incident.runs):
        return "No run has been held back yet."
    if not (held_up := incident.held_up):
        return "No run is held back, so a load may have gone ahead without the data."
    loads = {_is_recovered(run, now) for run in held_up}
    if loads == {True}:
        return f"{when}, recovery loads what was held back, {_UNLESS_PAUSED}. Do not clear the task."
    if loads == {False} and all(map(_is_safe_to_clear, incident.ledger.owed)):
        return f"{when}, clear {'each' if len(held_up) > 1 else 'the'} task, unless it is still waiting."
    return f"{when}, the all-clear says which runs are owed."


# The end


def _ending(incident: Incident) -> tuple[Tone, str]:
    periods, owed = incident.periods.entries, [it.run for it in incident.ledger.owed]
    if incident.cause:
        title = f"The check works again{_in_feeds(incident, 'for')}"
        unchecked = incident.ledger.unchecked
        if failed := [it.window for it in owed if it.error and (not it.window or any(map(it.overlaps, unchecked)))]:
            return Tone.PARTLY_RESOLVED, f"{title}. Still unchecked: {_named(failed)}"
        return Tone.RESOLVED, title
    if not periods and incident.held_up:
        parts = [part for it in incident.ledger.owed for part in it.windows or [None]]
        unloaded = _named([*parts, *(run.window for run in incident.ledger.waiting)])
        return Tone.PARTLY_RESOLVED, f"Not loaded: {unloaded}{_in_feeds(incident)}"
    if not periods:
        loaded = _named([run.window for run in incident.runs])
        return Tone.RESOLVED, f"Nothing is owed any more for {loaded}{_in_feeds(incident)}"
    counts = {look: sum(it.absent for it in periods if _look(it, incident) == look) for look in _LEFT_OUT}
    left_out = "".join(f", {count:,} {look}" for look, count in counts.items() if count)
    opening = "Gap accepted" if counts["accepted"] else "Now complete enough" if left_out else "Now complete"
    return Tone.RESOLVED, f"{opening} for {_tally(incident)}{left_out}"


def _owed(incident: Incident, now: datetime) -> list[Part]:
    """The runs that are still owed, one line for each gate and way to load them."""
    groups: dict[tuple[str, str, str], list[OwedRun]] = defaultdict(list)
    for owed in incident.ledger.owed:
        groups[_gate_names([owed.run])[0], owed.run.state, way_to_load(owed, incident.ledger, now)].append(owed)
    lines = []
    for (gate, state, way), runs in groups.items():
        windows = [describe_window(window) for window in merged(window for it in runs for window in it.windows)]
        lines.append(f"{gate}, {state} for {listed(windows, _MAX_RANGES) or 'a run'}. {way}")
    runs_owed = [owed.run for owed in incident.ledger.owed]
    heading = Paragraph("Owed", f"{counted(len(runs_owed), 'run')} in {_dags(runs_owed)}")
    return [heading, _bullets(lines, _MAX_ROWS)] if lines else []


def way_to_load(owed: OwedRun, ledger: Ledger, now: datetime) -> str:
    """What will load an owed run, or what to do for that. Messages and pages give the same advice."""
    if owed.run.note:
        return _one_line(owed.run.note, _MAX_REASON)
    by_hand = f'a run for it with "{conf_key(owed.windows)}"'
    if _is_recovered(owed.run, now):
        way = f"Recovery will load it, {_UNLESS_PAUSED}. Do not clear the task."
    elif not _is_safe_to_clear(owed):
        way = f"Trigger {by_hand}. A clear would load the rest of its window again."
    elif owed.run.state is GateState.NEVER_RAN:
        way = "Clear its run, or backfill it if there is none."
    else:
        way = "Clear the task."
    periods = [period for window in owed.windows for period in ledger.periods_in(window)]
    once_in = f"When the data is in, {way[0].lower()}{way[1:]}"
    if any(period.state is DataState.ACCEPTED for period in periods):
        with_gap = f'To load it with its gap, trigger {by_hand} and "accept_missing".'
        return f"Its gap was accepted only for another run. {once_in} {with_gap}"
    return once_in if any(ledger.state_of(period) is DataState.MISSING for period in periods) else way


def _is_recovered(run: GateRun, now: datetime) -> bool:
    return run.recovered_until is not None and now < run.recovered_until and not run.note


def _is_safe_to_clear(owed: OwedRun) -> bool:
    return owed.run.window is None or owed.windows == (owed.run.window,)


# Shared


def _has_times(incident: Incident) -> bool:
    return incident.feed.every in ("hour", "interval")


def _named(windows: Sequence[Window | None]) -> str:
    names = [describe_window(window) for window in merged(filter(None, windows))]
    return listed(names + ["a run's data"] * (None in windows), _MAX_IN_A_LINE)


def _in_feeds(incident: Incident, preposition: str = "in") -> str:
    feeds = incident.feeds
    names = counted(len(feeds), "feed") if len(feeds) > 1 else _one_line(feeds[0].name or "", _MAX_NAME)
    return f" {preposition} {names}" if names else ""


def _gate_names(runs: Iterable[GateRun]) -> list[str]:
    return [
        f"{_one_line(dag_id, _MAX_NAME)} / {_one_line(task_id, _MAX_NAME)}" + (f" [{index}]" if index >= 0 else "")
        for dag_id, task_id, index in dict.fromkeys(run.gate for run in runs if run.gate)
    ]


def _dags(runs: Iterable[GateRun]) -> str:
    return counted(len({run.task.dag_id for run in runs if run.task}), "DAG")


def _url(run: GateRun | None, style: Style) -> str:
    url = style.base_url.rstrip("/")
    if run is None or run.task is None:
        return url
    dag_id, task_id, run_id = (quote(str(part), safe="") for part in run.task[:3])
    if run.state is GateState.NEVER_RAN:
        return f"{url}/dags/{dag_id}"
    mapped = f"/mapped/{run.task.map_index}" if run.task.map_index >= 0 else ""
    return f"{url}/dags/{dag_id}/runs/{run_id}/tasks/{task_id}{mapped}"


def _bullets(lines: Sequence[str], limit: int = _MAX_LINES) -> Quote:
    more = [f"and {len(lines) - limit:,} more"] if len(lines) > limit else []
    return Quote([f"• {line}" for line in [*lines[:limit], *more]])


def _one_line(text: str, limit: int) -> str:
    """``text`` with control characters spelled out, and its middle left out if it is too long."""
    text = printable(text)
    return text if len(text) <= limit else f"{text[: limit // 2]}…{text[-(limit // 2 - 1) :]}"
