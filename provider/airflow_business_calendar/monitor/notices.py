"""What the monitor says once: a run was not made, a file no longer imports, a calendar is about to end."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise, takewhile
from typing import NamedTuple, Protocol

from airflow_business_calendar.calendars.calendar import Calendar, how_to_extend
from airflow_business_calendar.clock import DAY
from airflow_business_calendar.feeds.run_history import Slot
from airflow_business_calendar.stored.incidents import digest
from airflow_business_calendar.wording import dated, describe_instant

TIME_TO_MAKE_A_RUN = timedelta(minutes=30)

CALENDAR_WARNING = timedelta(days=30)
_MOST_RUNS_BACK = 50  # as many as one question to Airflow can name
_MOST_RUNS_SOUGHT = 1500  # two weeks of quarter-hours


class Notice(NamedTuple):
    subject: str
    """The DAG or the file."""
    title: str
    """Notices with one title share a message."""
    detail: str
    advice: str
    since: datetime
    """When the harm began, or will begin."""


class Audience(Protocol):
    """A notifier, for one DAG."""

    name: str
    """The same for all that reach the same people."""
    after: timedelta

    def announce(self, notices: Sequence[Notice]) -> bool:
        """Send one message. False if that failed."""


def recent_slots(latest_first: Iterable[Slot], since: datetime) -> list[Slot]:
    """The planned runs since then and two more, so that a monthly DAG has some, the latest first."""
    slots: list[Slot] = []
    for slot in islice(latest_first, _MOST_RUNS_BACK):
        slots.append(slot)
        if len(slots) > 1 and slots[-2].run_at < since:
            break
    return slots


def older_slots(latest_first: Iterable[Slot], since: datetime) -> Iterator[list[Slot]]:
    """The planned runs since then that ``recent_slots`` has no room for, in batches."""
    older = takewhile(lambda slot: slot.run_at >= since, islice(latest_first, _MOST_RUNS_BACK, _MOST_RUNS_SOUGHT))
    while batch := list(islice(older, _MOST_RUNS_BACK)):
        yield batch


def missed_run(
    dag_id: str,
    slots: Sequence[Slot],
    is_made: Callable[[Slot], bool],
    watched_from: datetime,
    last_look: datetime,
    now: datetime,
) -> Iterator[Notice]:
    """The first run that was not made, if the DAG is stopped now, or has been since ``last_look``.

    :param slots: The planned runs up to now, the latest first.
    """
    for slot, before in pairwise(it for it in slots if it.run_at + TIME_TO_MAKE_A_RUN <= now):
        if slot.run_at < watched_from - DAY or (is_made(slot) and slot.run_at + TIME_TO_MAKE_A_RUN <= last_look):
            return
        if not is_made(slot) and is_made(before):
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


class Announcement(NamedTuple):
    audience: Audience
    notices: list[Notice]

    @property
    def keys(self) -> set[tuple[str, str]]:
        return {key_of(notice, self.audience) for notice in self.notices}


def key_of(notice: Notice, audience: Audience) -> tuple[str, str]:
    """What is remembered of a notice that was sent, for as long as its cause lasts."""
    return notice.subject, digest(notice.title, audience.name)


def announcements(
    found: Iterable[tuple[Notice, Audience]], said: Collection[tuple[str, str]], now: datetime
) -> list[Announcement]:
    """The messages that are due. An audience with ``after`` hears only of what has gone on for so long."""
    groups: dict[tuple[str, str], list[tuple[Notice, Audience]]] = defaultdict(list)
    for notice, audience in found:
        if key_of(notice, audience) not in said and (not audience.after or notice.since + audience.after <= now):
            groups[notice.title, audience.name].append((notice, audience))
    return [Announcement(group[0][1], list(dict.fromkeys(it for it, _ in group))) for group in groups.values()]
