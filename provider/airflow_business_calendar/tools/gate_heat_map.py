"""What one DAG's gates found, day by day and hour by hour."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from typing import NamedTuple

from airflow_business_calendar.clock import DAY, get_zone
from airflow_business_calendar.feeds import Partition, PartitionStatus
from airflow_business_calendar.tools.gate_history import STATES, GateOutcome, State, worst

DAYS_SHOWN = 31


class Cell(NamedTuple):
    state: State
    outcome: GateOutcome
    """The task that found it so."""
    absent: tuple[PartitionStatus, ...] = ()


class HeatMap(NamedTuple):
    task_id: str
    title: str
    timezone: str
    days: list[date]
    by_day: dict[date, Cell]
    by_hour: dict[tuple[date, int], Cell]
    """Empty for a daily or monthly feed."""
    outcomes: list[GateOutcome]
    """Those that bear on these days, the newest first."""


def heat_maps(outcomes: Sequence[GateOutcome], last_day: date, now: datetime) -> list[HeatMap]:
    """A map for each gate and feed, of the days up to ``last_day``, with the worst first."""
    days = [last_day - n * DAY for n in reversed(range(DAYS_SHOWN))]
    of_gate: dict[tuple[str, str, str], list[GateOutcome]] = defaultdict(list)
    for outcome in outcomes:
        if any(days[0] <= day <= last_day for day in outcome.days or [outcome.checked_at.date()]):
            # The instances of a mapped gate may check different feeds of one name, and none may hide another's gap.
            mapped_feed = outcome.feed_id if outcome.task.map_index >= 0 else None
            of_gate[outcome.task.task_id, outcome.title, mapped_feed or ""].append(outcome)
    maps = [_heat_map(each, days, now) for _, each in sorted(of_gate.items())]
    return sorted(maps, key=lambda each: STATES.index(worst(["complete", *(c.state for c in each.by_day.values())])))


def _heat_map(outcomes: list[GateOutcome], days: list[date], now: datetime) -> HeatMap:
    timezone = next((each.window.timezone for each in outcomes if each.window), "UTC")
    zone = get_zone(timezone)
    of_day: dict[date, list[Cell]] = defaultdict(list)
    of_hour: dict[tuple[date, int], list[Cell]] = defaultdict(list)
    for partition, cell in _latest_cells(outcomes, now).items():
        if partition.end - partition.start < timedelta(hours=23):  # shorter than any day
            local = partition.start.astimezone(zone)
            of_hour[local.date(), local.hour].append(cell)
            of_day[local.date()].append(cell)
        else:
            for day in partition.days(timezone):
                of_day[day].append(cell)
    for outcome in outcomes:
        for day in outcome.days if outcome.error is not None else ():
            if all(cell.outcome.checked_at < outcome.checked_at for cell in of_day[day]):
                of_day[day].append(Cell("could not check", outcome))

    by_day = {day: _combined(cells) for day, cells in of_day.items() if days[0] <= day <= days[-1]}
    by_hour = {key: _combined(cells) for key, cells in of_hour.items() if key[0] in by_day}
    return HeatMap(outcomes[0].task.task_id, outcomes[0].title, timezone, days, by_day, by_hour, outcomes)


def _latest_cells(outcomes: Sequence[GateOutcome], now: datetime) -> dict[Partition, Cell]:
    """Each partition as the newest report that has it found it."""
    cells: dict[Partition, Cell] = {}
    for outcome in reversed(outcomes):
        if outcome.report is None:
            continue
        present, blocking = Cell("complete", outcome), set(outcome.absent)
        for status in outcome.report.partitions:
            if status.state == "present":
                cells[status.partition] = present
            else:  # What allow_missing tolerates counts as accepted.
                state = outcome.state_of(status, now) if status in blocking else "accepted"
                cells[status.partition] = Cell(state, outcome, (status,))
    return cells


def _combined(cells: Sequence[Cell]) -> Cell:
    """The worst of ``cells``, with all that they lack."""
    decisive = min(cells, key=lambda cell: STATES.index(cell.state))
    absent = sorted((status for cell in cells for status in cell.absent), key=lambda status: status.start)
    return decisive._replace(absent=tuple(absent))
