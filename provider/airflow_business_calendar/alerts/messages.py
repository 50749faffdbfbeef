"""The words of each message. Every list is cut short, so a window of any length fits Slack's limits and a phone."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, tzinfo

from airflow_business_calendar.alerts.incident import FailedCheck, Gate, Incident, State
from airflow_business_calendar.alerts.markup import Block, Message, escaped, link, one_line, plain, section, small_print
from airflow_business_calendar.alerts.times import describe_duration, describe_instant, describe_range, describe_window
from airflow_business_calendar.clock import HOUR, get_zone, local_date
from airflow_business_calendar.partitions import CompletenessReport, hour_ranges

_MAX_RANGES = 8
_MAX_STRIP_ROWS = 10
_MAX_NEARBY_KEYS = 5
_MAX_UNCHECKED = 3
_MAX_KEY = 250
_MAX_ID = 80
_MAX_REASON = 1000

_CELLS = {State.PRESENT: "■", State.MISSING: "□", State.UNFINISHED: "▣", State.PENDING: "○", State.TOLERATED: "·"}
_GAP_LABELS = {
    State.MISSING: "Missing",
    State.UNFINISHED: "Unfinished (too small or still changing)",
    State.PENDING: "Pending",
}


def status(incident: Incident, display_zone: tzinfo | None, mention: str = "") -> Message:
    """The incident's own message: the alert, and what each edit turns it into."""
    if not incident.is_open:
        return _message(":white_check_mark:", _closing_title(incident), incident, _strip(incident))
    nothing_matched = incident.nearby_keys and not incident.hours_in(State.PRESENT)
    body = [
        section("\n".join(_gap_lines(incident, display_zone))),
        *_strip(incident),
        *(_suspect_pattern(incident) if nothing_matched else [_SUSPECT_SOURCE]),
    ]
    return _message(":red_circle:", f"Missing data for {_tally(incident)} present", incident, body, mention)


def all_clear(incident: Incident) -> Message:
    return _message(":white_check_mark:", _closing_title(incident), incident, [])


def could_not_check(check: FailedCheck, reason: str, mention: str = "") -> Message:
    body = [
        plain(one_line(" ".join(reason.split()), _MAX_REASON)),
        section("The data may well be there.\n*Next:* fix the cause above, then clear the task."),
    ]
    return _message(":warning:", f"Could not check {_subject(check)}", check, body, mention)


def works_again(checks: Sequence[FailedCheck], report: CompletenessReport, gate: Gate) -> Message:
    """The end of these failed checks, now that ``gate`` has made a report."""
    found = f"{len(report.present)} of {_count_hours(len(report.expected))}"
    title, lines = "The check works again", [f"It found {found} for {describe_window(report.window)}."]
    if unchecked := [check for check in checks if check.is_left_unchecked_by(report, gate)]:
        named = ", ".join(dict.fromkeys(map(_subject, unchecked[:_MAX_UNCHECKED])))
        more = f" and {len(unchecked) - _MAX_UNCHECKED} more" if len(unchecked) > _MAX_UNCHECKED else ""
        title += f". Still unchecked: {named}{more}"
        lines.append("*Next:* clear each task that could not check.")
    about = (unchecked or checks)[-1]
    icon = ":large_yellow_circle:" if unchecked or not report.complete else ":white_check_mark:"
    return _message(icon, title, replace(about, source=report.source), [section("\n".join(lines))])


_SUSPECT_SOURCE = section(
    "*Next:* ask the source for these hours. When they are in, clear the task, unless it is still waiting."
)


def _suspect_pattern(incident: Incident) -> list[Block]:
    keys = [one_line(key, _MAX_KEY) for key in incident.nearby_keys[:_MAX_NEARBY_KEYS]]
    pattern = f"the marker pattern {one_line(incident.marker, _MAX_KEY)}" if incident.marker else "the pattern"
    return [
        plain("\n".join([f"No key matches {pattern}. These exist nearby:", *keys])),
        section("*Next:* compare the pattern with these keys. If it is right, ask the source for the data."),
    ]


def _message(icon: str, title: str, about: Incident | FailedCheck, body: list[Block], mention: str = "") -> Message:
    task = _task_name(about.gate)
    blocks = [
        section(f"{icon} *{title}* {mention}".rstrip()),
        plain(one_line(about.source, _MAX_KEY)),
        *body,
        *link(about.gate.url, "Open the task"),
        small_print(task),
    ]
    return Message(f"{title} ({escaped(task)}) {mention}".rstrip(), blocks)


def _task_name(gate: Gate) -> str:
    name = f"{one_line(gate.dag_id, _MAX_ID)} / {one_line(gate.task_id, _MAX_ID)}"
    return f"{name} [{gate.map_index}]" if gate.map_index >= 0 else name


def _subject(check: FailedCheck) -> str:
    return describe_window(check.window) if check.window else "a run's data"


def _tally(incident: Incident) -> str:
    present = len(incident.hours_in(State.PRESENT))
    return f"{describe_window(incident.window)}: {present} of {_count_hours(len(incident.hours))}"


def _count_hours(count: int) -> str:
    return "1 hour" if count == 1 else f"{count} hours"


def _closing_title(incident: Incident) -> str:
    if tolerated := len(incident.hours_in(State.TOLERATED)):
        return f"Now complete enough for {_tally(incident)}, {tolerated} tolerated"
    return f"Now complete for {_tally(incident)}"


def _gap_lines(incident: Incident, display_zone: tzinfo | None) -> list[str]:
    lines = []
    for state, label in _GAP_LABELS.items():
        if hours := incident.hours_in(state):
            lines += _range_lines(f"*{label}:*", hours, incident, display_zone)
    if overdue := incident.hours_in(State.MISSING, State.UNFINISHED):
        due = overdue[0] + HOUR + incident.due_after
        since = _in_both_zones(lambda zone: describe_instant(due, zone), display_zone)
        lines.append(f"*Overdue:* {describe_duration(incident.checked_at - due)}, since {since}")
    return lines


def _range_lines(label: str, hours: list[datetime], incident: Incident, display_zone: tzinfo | None) -> list[str]:
    ranges, days = hour_ranges(hours), incident.window.days

    def known_day(zone: tzinfo) -> date | None:
        """The title's day, if every range lies on it: a bare time below a dated one would read as that date's."""
        return days[0] if {*days, local_date(hours[0], zone), local_date(hours[-1], zone)} == {days[0]} else None

    def describe(start: datetime, end: datetime) -> str:
        return _in_both_zones(lambda zone: describe_range(start, end, zone, known_day(zone)), display_zone)

    if len(ranges) == 1:
        return [f"{label} {describe(*ranges[0])}"]
    lines = [label, *(f"• {describe(start, end)}" for start, end in ranges[:_MAX_RANGES])]
    if len(ranges) > _MAX_RANGES:
        lines.append(f"• and {len(ranges) - _MAX_RANGES} more, up to {describe_instant(ranges[-1][1], UTC)}")
    return lines


def _in_both_zones(describe: Callable[[tzinfo], str], display_zone: tzinfo | None) -> str:
    in_utc, local = describe(UTC), describe(display_zone or UTC)
    return in_utc if local == in_utc else f"{in_utc} ({local})"


def _strip(incident: Incident) -> list[Block]:
    """One cell for each hour and one row for each day. A long window shows only its first days with gaps."""
    days = incident.by_day()
    chosen = list(days) if len(days) <= _MAX_STRIP_ROWS else incident.days_with_gaps()
    if not chosen:
        return []
    shown = chosen[:_MAX_STRIP_ROWS]
    rows = ["".join(_CELLS[state] for state in days[day].values()) for day in shown]
    if len(days) > 1:
        # A day that the window enters late is indented, so that each hour keeps its column.
        zone = get_zone(incident.window.timezone)
        starts = (max(min(days[day]), incident.window.start).astimezone(zone) for day in shown)
        rows = [f"{start:%m-%d} {' ' * start.hour}{row}" for start, row in zip(starts, rows, strict=True)]
    legend = "  ".join(f"{cell} {state}" for state, cell in _CELLS.items() if any(cell in row for row in rows))
    if len(shown) < len(days):
        legend += f"  (gaps on {len(chosen)} of {len(days)} days, {len(shown)} shown)"
    return [section("```" + "\n".join(rows) + "```"), small_print(legend)]
