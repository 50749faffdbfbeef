"""A completeness report on the terminal: a grid of hours, or a table of days or months."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import groupby

from airflow_business_calendar.cli.terminal import Terminal
from airflow_business_calendar.cli.views.hour_grid import (
    GridRow,
    Mark,
    marks_by_hour,
    show_hours,
    show_legend,
    show_nearby_keys,
)
from airflow_business_calendar.clock import get_zone
from airflow_business_calendar.feeds import CompletenessReport, Partition, PartitionStatus
from airflow_business_calendar.feeds.periods import WHOLE_DAYS
from airflow_business_calendar.feeds.wording import describe_partitions
from airflow_business_calendar.wording import counted, describe_instant, moment

_MARKS = {"present": Mark("#", "green"), "pending": Mark(".", "yellow"), "missing": Mark("X", "bold red")}


def show_report(terminal: Terminal, report: CompletenessReport) -> None:
    terminal.say(f"{report.source} ({report.window.timezone})", "bold")
    terminal.line()
    if report.every not in WHOLE_DAYS:
        _show_grid(terminal, report)
        terminal.line()
    elif report.partitions:
        _show_table(terminal, report)
        terminal.line()
    terminal.say(_verdict(report), "bold green" if report.complete else "bold")

    states = {state: [each for each in report.partitions if each.state == state] for state in ("missing", "pending")}
    for label, listed in (*states.items(), *report.by_reason.items()):
        if listed:
            terminal.say(describe(listed, report), lead=f"{label.capitalize()}: ")
    for sentence in report.advice:
        terminal.say(sentence)
    for warning in report.warnings:
        terminal.say(warning, "yellow", lead="Warning: ")
    show_nearby_keys(terminal, report.nearby_keys)


def describe(statuses: Iterable[PartitionStatus], report: CompletenessReport, limit: int = 8) -> str:
    return describe_partitions(statuses, report.every, report.window.timezone, limit)


def share_present(report: CompletenessReport) -> str:
    """``22 of 24 hours``."""
    return f"{report.count('present'):,} of {counted(len(report.partitions), report.unit.removesuffix('s'))}"


def _show_grid(terminal: Terminal, report: CompletenessReport) -> None:
    zone, worst_first = get_zone(report.window.timezone), list(reversed(_MARKS.values()))
    rows = []
    for day, part in report.days.items():
        marks = marks_by_hour(((status, _MARKS[status.state]) for status in part.partitions), day, zone, worst_first)
        rows.append(GridRow(day, marks, _count(part.partitions) if part.partitions else "none expected"))
    show_hours(terminal, rows, zone, heading="present", solid=False)
    show_legend(terminal, {mark: state for state, mark in _MARKS.items()}, per_line=3)


def _show_table(terminal: Terminal, report: CompletenessReport) -> None:
    timezone, rows = report.window.timezone, []
    for _, group in groupby(report.partitions, lambda status: status.start):
        statuses = list(group)
        first = statuses[0]
        state = next(state for state in reversed(_MARKS) if any(status.state == state for status in statuses))
        rows.append(
            (
                describe_partitions([Partition(first.start, first.end)], report.every, timezone),
                f"{state}, {_count(statuses)} present" if report.require else state,
                moment(first.due_at, get_zone(timezone)),
            )
        )
    terminal.table((str(report.every).capitalize(), "State", "Due"), rows)


def _count(statuses: Sequence[PartitionStatus]) -> str:
    return f"{sum(status.state == 'present' for status in statuses):,} of {len(statuses):,}"


def _verdict(report: CompletenessReport) -> str:
    if not report.expected:
        return f"No {report.unit.removesuffix('s')} is expected, so the sensor would skip."
    if report.complete:
        allowance = f", and {report.allow_missing} may be missing" if report.missing else ""
        return f"Complete: {share_present(report)} present{allowance}."
    tense = "is" if report.checked_at < report.deadline else "was"
    deadline = describe_instant(report.deadline, get_zone(report.window.timezone))
    return f"Incomplete: {share_present(report)} present. The deadline {tense} {deadline}."
