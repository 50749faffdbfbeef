"""An incident: the part of the ledger that one outage concerns, and what each recipient has been told of it.

These classes declare a stored format. ``stored/incidents.py`` has its earlier versions.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from functools import cached_property
from typing import Any, NamedTuple

from airflow_business_calendar.clock import HOUR, Window, merged
from airflow_business_calendar.feeds.ledger import DataState, FeedRef, Finding, GateRun, GateState, Ledger, PeriodEntry
from airflow_business_calendar.stored.incidents import digest

QUIET_AFTER_A_PING = HOUR
KEEP_OPEN_FOR = timedelta(days=90)
# Long enough for a monthly DAG to send an all-clear that is still due.
KEEP_RESOLVED_FOR = timedelta(days=35)


class MessageRef(NamedTuple):
    """Where a message is, so that it can be edited and replied to."""

    channel_id: str
    message_id: str


@dataclass(frozen=True, kw_only=True)
class Told:
    """How much one recipient has been told."""

    after: timedelta = timedelta(0)
    """How overdue a gap must be before it hears of it."""
    pinged_at: datetime | None = None
    message: MessageRef | None = None
    revision: str = ""
    """The incident's ``revision`` that its message shows."""
    topics: tuple[str, ...] = ()
    has_all_clear: bool = False
    lost_answers: int = 0
    """How many copies of the event now due may have arrived, with no answer to say so."""
    has_stray_copy: bool = False
    """A copy of the alert may have arrived that cannot be edited."""
    is_in_doubt: bool = False
    """No copy of the alert is known to have arrived."""
    attempts: int = 0
    """Grows with each try, so that the later of two records is known."""
    lock: str | None = None
    """The signature of the task that is sending to it."""


class Periods:
    """Periods in time order. Each stretch of like ones is stored as one row, so that a year stays small."""

    def __init__(self, entries: Iterable[PeriodEntry] = ()) -> None:
        self.entries = tuple(entries)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Periods) and self.entries == other.entries

    def to_payload(self) -> list[list[Any]]:
        rows: list[list[Any]] = []
        last_end = None
        for it in self.entries:
            seconds = [(it.end - it.start).total_seconds(), (it.due_at - it.end).total_seconds()]
            fields = [*seconds, it.state.value, it.absent, it.values, it.checked_at.isoformat(), it.reason]
            if it.start == last_end and rows[-1][2:] == fields:
                rows[-1][1] += 1
            else:
                rows.append([it.start.isoformat(), 1, *fields])
            last_end = it.end
        return rows

    @classmethod
    def from_payload(cls, rows: Iterable[list[Any]]) -> Periods:
        entries = []
        for first, count, seconds, due_after, state, absent, values, checked_at, reason in rows:
            start, length, delay = datetime.fromisoformat(first), timedelta(0, seconds), timedelta(0, due_after)
            fields = DataState(state), datetime.fromisoformat(checked_at), absent, values, reason
            for _ in range(count):
                entries.append(PeriodEntry(start, start + length, start + length + delay, *fields))
                start += length
        return cls(entries)


@dataclass(frozen=True, kw_only=True)
class Incident:
    key: str
    feeds: tuple[FeedRef, ...]
    """One, unless several could not be checked for one cause."""
    cause: str | None = None
    """The connection or root that could not be checked. None for a gap."""
    backfill: str | None = None
    """The DAG whose backfill met it, if one did."""
    is_open: bool = True
    opened_at: datetime
    checked_at: datetime = field(compare=False)
    """The time of its latest news."""
    runs: tuple[GateRun, ...] = ()
    periods: Periods = field(default_factory=Periods)
    delivered_at: datetime | None = None
    """The start of the first good delivery after its last gap."""
    advice: tuple[str, ...] = ()
    """What the latest report said about the gap's files."""
    ends_quietly: bool = False
    """Its end is worth an edit but no message, since an alert about a gap follows."""
    told: dict[str, Told] = field(default_factory=dict)

    @property
    def feed(self) -> FeedRef:
        return self.feeds[0]

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.feed, self.periods.entries, self.runs)

    @property
    def ledger_for_pages(self) -> Ledger:
        """What is known of one feed. Failed checks may be of several, so they tell only the windows of their tasks."""
        failed = (replace(run, state=GateState.HELD_BACK) for run in self.runs if run.task and run.error)
        return Ledger(self.feed, runs=tuple(failed)) if self.cause else self.ledger

    @cached_property
    def awaited(self) -> list[PeriodEntry]:
        """The periods that keep it open."""
        return sorted((*self.ledger.gaps, *self.ledger.pending), key=lambda period: period.start)

    @cached_property
    def held_up(self) -> tuple[GateRun, ...]:
        """The runs that are owed or waiting."""
        return (*(owed.run for owed in self.ledger.owed), *self.ledger.waiting)

    @property
    def pinged_at(self) -> datetime | None:
        return max((told.pinged_at for told in self.told.values() if told.pinged_at), default=None)

    @property
    def was_tried(self) -> bool:
        """Whether any task has sent a message about it, or has tried to."""
        return any(told.attempts for told in self.told.values())

    @cached_property
    def windows(self) -> tuple[Window, ...]:
        return merged(run.window for run in self.runs if run.window and (run.task or run.error or not self.cause))

    @property
    def timezone(self) -> str:
        return self.windows[0].timezone if self.windows else "UTC"

    @cached_property
    def days(self) -> tuple[date, ...]:
        """The days that have a gap or, without one, all days that it is about."""
        gaps = merged(Window(period.start, period.end, self.timezone) for period in self.awaited)
        return tuple(sorted({day for window in gaps or self.windows for day in window.days}))

    @property
    def reasons(self) -> tuple[str, ...]:
        """Why checks failed."""
        return tuple(dict.fromkeys(run.error for run in self.runs if run.error))

    @property
    def topics(self) -> tuple[str, ...]:
        """The days and causes of which everyone must hear, even where a message cannot be edited."""
        return (*map(str, self.days), *(digest(kind_of_error(reason))[:8] for reason in self.reasons))

    @cached_property
    def revision(self) -> str:
        """Changes whenever the incident's message would say something else."""
        periods = [(it.start.timestamp(), it.state, it.absent, it.values, it.reason) for it in self.awaited]
        gates = sorted({(run.gate, run.recovered_until is not None) for run in self.held_up if run.gate})
        # Only once it is over does its message list the runs that are owed.
        owed = [(it.run.state, *map(str, it.windows)) for it in (() if self.is_open else self.ledger.owed)]
        return digest(periods, gates, owed, self.topics)

    def is_about(self, feed: FeedRef) -> bool:
        return any(map(feed.is_same, self.feeds))

    def concerns(self, finding: Finding) -> bool:
        """Whether that check may speak of it. A task speaks only of its own feed, since templates get its context."""
        return self.is_about(finding.feed) or self.known(finding.run) is not None

    def known(self, run: GateRun) -> GateRun | None:
        """What it knows of the same task instance."""
        return next((it for it in self.runs if run.task and it.task == run.task), None)

    def has_expired(self, now: datetime) -> bool:
        last_news = max(self.checked_at, self.pinged_at or self.checked_at)
        return now - last_news > (KEEP_OPEN_FOR if self.is_open else KEEP_RESOLVED_FOR)

    def with_told(self, recipient: str, told: Told) -> Incident:
        return replace(self, told={**self.told, recipient: told})

    def with_audience(self, audience: Mapping[str, timedelta]) -> Incident:
        """The incident with these recipients too. Where several notifiers reach one, the shortest ``after`` counts."""
        told = dict(self.told)
        for name, after in audience.items():
            known = told.get(name, Told(after=after))
            told[name] = replace(known, after=min(after, known.after))
        return replace(self, told=told)

    def combined_with(self, other: Incident) -> Incident:
        """One version out of two: the resolved one if either is, with the later of each recipient's records."""
        base, other = (other, self) if self.is_open and not other.is_open else (self, other)
        later = {name: it for name, it in other.told.items() if it.attempts > base.told.get(name, Told()).attempts}
        return replace(base, told=base.told | later) if later else base

    def told_in_full(self) -> Incident:
        """An earlier release's incident, marked so that the upgrade itself is no news."""
        revision = "" if self.is_open else self.revision
        told = {name: replace(it, topics=self.topics, revision=revision) for name, it in self.told.items()}
        return replace(self, told=told)


@dataclass(frozen=True)
class Incidents:
    """The record of one destination: its open and recently resolved incidents, oldest first."""

    incidents: tuple[Incident, ...] = ()


def kind_of_error(reason: str) -> str:
    """A reason without its paths, names and numbers, which is the same for each feed that one fault stops."""
    return " ".join(word for word in reason.split() if word.strip(".,:;()").isalpha())
