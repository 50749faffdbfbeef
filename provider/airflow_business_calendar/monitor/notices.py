"""What the monitor says once: a run was not made, a file no longer imports, a calendar is about to end."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import pairwise
from typing import NamedTuple, Protocol

from airflow_business_calendar.calendars.calendar import Calendar, how_to_extend
from airflow_business_calendar.clock import DAY
from airflow_business_calendar.feeds.run_history import Slot, made_runs
from airflow_business_calendar.stored.incidents import digest
from airflow_business_calendar.wording import dated, describe_instant

TIME_TO_MAKE_A_RUN = timedelta(minutes=30)
CALENDAR_WARNING = timedelta(days=30)


class Notice(NamedTuple):
    subject: str
    """The DAG or the file."""
    title: str
    """Notices with one title share a message."""
    detail: str
    advice: str
    since: datetime
    """When the harm began, or will begin."""


class Audience(NamedTuple):
    """A notifier, for one DAG."""

    name: str
    """The same for all that reach the same people."""
    after: timedelta
    """It hears only of what has gone on for so long."""
    announce: Callable[[str, Mapping[str, str], str], bool]
    """Sends a title, each subject's detail and the advice. False if that failed."""


class DagRuns(Protocol):
    """What Airflow knows of a DAG's runs. ``GateRuns`` describes the first two."""

    def slots_until(self, instant: datetime) -> Iterator[Slot]: ...

    def scheduled_before(self, logical_date: datetime) -> Iterator[datetime]: ...

    def count_runs(self, logical_dates: list[datetime]) -> int: ...


def recent_runs(dag: DagRuns, now: datetime, since: datetime, last_look: datetime) -> dict[Slot, bool]:
    """Whether each planned run was made, the latest first, back to one that was made before ``last_look``.

    At the furthest it goes two runs past ``since``, so that a monthly DAG always has two to compare.
    """
    found, older = {}, 0
    # A slot with ``follows`` only covers the drift of a timedelta. Nobody expects a run for it.
    slots = (it for it in dag.slots_until(now) if not it.follows)
    for slot, is_made in made_runs(slots, lambda dates: [True] * dag.count_runs(dates), dag.scheduled_before):
        found[slot], older = bool(is_made), older + (slot.run_at < since)
        if older == 2 or (is_made and slot.run_at + TIME_TO_MAKE_A_RUN <= last_look):
            break
    return found


def missed_run(dag_id: str, is_made: Mapping[Slot, bool], watched_from: datetime, now: datetime) -> Iterator[Notice]:
    """A notice of the DAG's latest stop: the first of the ``recent_runs`` that was not made after one that was."""
    for slot, before in pairwise(it for it in is_made if it.run_at + TIME_TO_MAKE_A_RUN <= now):
        if slot.run_at >= watched_from - DAY and is_made[before] and not is_made[slot]:
            detail = f"{dag_id}, planned for {describe_instant(slot.run_at, UTC)}"
            advice = "see whether the DAG is paused, an earlier run holds it up, or the scheduler was down."
            yield Notice(dag_id, "A planned run was not made", detail, advice, slot.run_at)
            return


def ending_calendars(
    dag_id: str, calendars: Iterable[Calendar], end_date: datetime | None, now: datetime
) -> Iterator[Notice]:
    horizon = min(now + CALENDAR_WARNING, end_date - DAY if end_date else now + CALENDAR_WARNING).date()
    for calendar in dict.fromkeys(calendars):
        if (last_day := calendar.last_day) and last_day <= horizon:
            title = f"The calendar {calendar.label} has no data after {dated(last_day)}"
            ends_at = datetime.combine(last_day + DAY, datetime.min.time(), UTC)
            yield Notice(dag_id, title, dag_id, how_to_extend(calendar, last_day + DAY), ends_at)


def broken_file(file: str, error: str, imported_at: datetime) -> Notice:
    advice = "fix it. Until then its DAGs do not run, and their feeds are not watched."
    return Notice(file, "A DAG file no longer imports", f"{file}: {error}", advice, imported_at)


def nothing_to_recover(dag_id: str, since: datetime) -> Notice:
    return Notice(dag_id, "recover= names no DAG with a gate", dag_id, "correct the id, or the monitor's path.", since)


def key_of(notice: Notice, audience: Audience) -> tuple[str, str]:
    """What is remembered of a notice that was sent, for as long as its cause lasts."""
    return notice.subject, digest(notice.title, audience.name)


def announcements(
    found: Iterable[tuple[Notice, Audience]], said: Collection[tuple[str, str]], now: datetime
) -> list[Callable[[], list[tuple[str, str]]]]:
    """A job for each message that is due, which returns the keys of what it has sent."""
    groups: dict[tuple[str, str], list[tuple[Notice, Audience]]] = defaultdict(list)
    for notice, audience in found:
        if key_of(notice, audience) not in said and (not audience.after or notice.since + audience.after <= now):
            groups[notice.title, audience.name].append((notice, audience))
    return [partial(_announce, group) for group in groups.values()]


def _announce(group: Sequence[tuple[Notice, Audience]]) -> list[tuple[str, str]]:
    first, audience = group[0]
    is_sent = audience.announce(first.title, {notice.subject: notice.detail for notice, _ in group}, first.advice)
    return [key_of(*it) for it in group if is_sent]
