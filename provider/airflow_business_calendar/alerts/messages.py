"""The words of each message. Every list is cut short, so a window of any length fits Slack's limits and a phone."""

from __future__ import annotations

from collections.abc import Callable
from datetime import UTC, datetime, tzinfo

from airflow_business_calendar.alerts.incident import FailedCheck, Gate, Incident, State, covers, has_gaps
from airflow_business_calendar.alerts.markup import Block, Message, escaped, link, one_line, plain, section, small_print
from airflow_business_calendar.alerts.times import describe_duration, describe_instant, describe_range, describe_window
from airflow_business_calendar.clock import HOUR
from airflow_business_calendar.partitions import CompletenessReport, hour_ranges

_MAX_RANGES = 8
_MAX_STRIP_ROWS = 10
_MAX_NEARBY_KEYS = 5
_MAX_KEY = 400
_MAX_REASON = 1000

_CELLS = {State.PRESENT: "■", State.MISSING: "□", State.PENDING: "○", State.TOLERATED: "·"}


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
    return _message(":red_circle:", f"Missing data for {_tally(incident)}", incident, body, mention)


def all_clear(incident: Incident) -> Message:
    return _message(":white_check_mark:", _closing_title(incident), incident, [])


def could_not_check(check: FailedCheck, reason: str, mention: str = "") -> Message:
    body = [
        plain(one_line(" ".join(reason.split()), _MAX_REASON)),
        section("The data may well be there.\n*Next:* fix the cause above, then clear the task."),
    ]
    return _message(":warning:", f"Could not check {_subject(check)}", check, body, mention)


def works_again(check: FailedCheck, report: CompletenessReport) -> Message:
    if check.window and covers(report.window, check.window):
        outcome = (
            f"It found {len(report.present)} of {len(report.expected)} hours for {describe_window(report.window)}."
        )
    else:
        outcome = (
            f"It has now run for {describe_window(report.window)}.\n"
            "*Next:* clear the tasks that could not check, since their data is still unchecked."
        )
    return _message(
        ":white_check_mark:", f"The check that failed for {_subject(check)} works again", check, [section(outcome)]
    )


_SUSPECT_SOURCE = section(
    "*Next:* ask the source for these hours. When they are in, clear the task, unless it is still waiting."
)


def _suspect_pattern(incident: Incident) -> list[Block]:
    keys = [one_line(key, _MAX_KEY) for key in incident.nearby_keys[:_MAX_NEARBY_KEYS]]
    return [
        plain("\n".join(["No key matches the pattern. These exist nearby:", *keys])),
        section("*Next:* compare the pattern with these keys. If it is right, ask the source for the data."),
    ]


def _message(icon: str, title: str, about: Incident | FailedCheck, body: list[Block], mention: str = "") -> Message:
    task = _task_name(about.gate)
    blocks = [
        section(f"{icon} *{title}* {mention}".rstrip()),
        plain(one_line(about.source, _MAX_KEY)),
        *body,
        section(link(about.gate.url, "Open the task")),
        small_print(task),
    ]
    return Message(f"{title} ({escaped(task)}) {mention}".rstrip(), blocks)


def _task_name(gate: Gate) -> str:
    return f"{gate.dag_id} / {gate.task_id}" + (f" [{gate.map_index}]" if gate.map_index >= 0 else "")


def _subject(check: FailedCheck) -> str:
    return describe_window(check.window) if check.window else "the data"


def _tally(incident: Incident) -> str:
    present, expected = len(incident.hours_in(State.PRESENT)), len(incident.hours)
    return f"{describe_window(incident.window)}: {present} of {expected} hour{'s' * (expected != 1)}"


def _closing_title(incident: Incident) -> str:
    if tolerated := len(incident.hours_in(State.TOLERATED)):
        return f"Now complete enough for {_tally(incident)}, {tolerated} tolerated"
    return f"Now complete for {_tally(incident)}"


def _gap_lines(incident: Incident, display_zone: tzinfo | None) -> list[str]:
    lines = []
    missing, pending = incident.hours_in(State.MISSING), incident.hours_in(State.PENDING)
    if missing:
        due = missing[0] + HOUR + incident.due_after
        since = _in_both_zones(lambda zone: describe_instant(due, zone), display_zone)
        lines += _range_lines("*Missing:*", missing, incident, display_zone)
        lines.append(f"*Overdue:* {describe_duration(incident.checked_at - due)}, since {since}")
    if pending:
        lines += _range_lines("*Pending:*", pending, incident, display_zone)
    return lines


def _range_lines(label: str, hours: list[datetime], incident: Incident, display_zone: tzinfo | None) -> list[str]:
    days = incident.window.days
    known_day = days[0] if len(days) == 1 else None

    def describe(start: datetime, end: datetime) -> str:
        return _in_both_zones(lambda zone: describe_range(start, end, zone, known_day), display_zone)

    ranges = hour_ranges(hours)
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
    chosen = [day for day, hours in days.items() if len(days) <= _MAX_STRIP_ROWS or has_gaps(hours)]
    if not chosen:
        return []
    shown = chosen[:_MAX_STRIP_ROWS]
    rows = [
        (f"{day:%m-%d} " if len(days) > 1 else "") + "".join(_CELLS[state] for state in days[day].values())
        for day in shown
    ]
    legend = "  ".join(f"{cell} {state}" for state, cell in _CELLS.items() if any(cell in row for row in rows))
    if len(shown) < len(days):
        legend += f"  (days with gaps: {len(chosen)} of {len(days)}, {len(shown)} shown)"
    return [section("```\n" + "\n".join(rows) + "\n```"), small_print(legend)]
