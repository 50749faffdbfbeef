"""The wait: when to poll again, when to notify and when to stop. Every mode of the sensor takes these same steps."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from enum import StrEnum
from functools import partial
from typing import Any

from airflow_business_calendar.clock import ZERO
from airflow_business_calendar.feeds.feed import Feed, feed_from_json, feed_to_json
from airflow_business_calendar.feeds.partition import PartitionStatus
from airflow_business_calendar.feeds.poll import Memory, SharedAnswers, poll
from airflow_business_calendar.feeds.report import CheckOutcome, CompletenessReport, PartitionCheckError
from airflow_business_calendar.feeds.spec import spec_of
from airflow_business_calendar.feeds.stores import Store
from airflow_business_calendar.stored.codec import Json, from_json, pack, unpack
from airflow_business_calendar.stored.wait import WAIT, digest_of

# On MySQL a trigger's arguments must fit 64 kB, encrypted. What is left out is listed again, and has to settle anew.
_PARTITIONS_STORED_IN_DETAIL = 300
_OUTAGE_POLLS = 10
TABLE_INTERVAL = timedelta(minutes=5)
"""Between polls of a table, unless ``poke_interval`` is given, as queries cost money."""
_SHORTEST_OUTAGE, _LONGEST_OUTAGE = timedelta(seconds=30), timedelta(minutes=15)

_Ask = Callable[..., CompletenessReport]
"""``poll``, for one store and one instant."""


class PollResult(StrEnum):
    """What a poll means for the wait. The values are stored in a trigger's event."""

    WAIT = "wait"
    ALERT = "alert"
    """The deadline has passed and there is news about the missing partitions, but the wait goes on."""
    COMPLETE = "complete"
    INCOMPLETE = "incomplete"
    TIMED_OUT = "timed_out"


@dataclass(frozen=True, kw_only=True)
class PollingPolicy:
    """How often to poll, and for how long."""

    started_at: datetime
    interval: timedelta
    longest_interval: timedelta
    """The interval grows with the time waited, up to this. For no backoff, it is the interval."""
    keep_waiting: timedelta = ZERO
    timeout: timedelta | None = None
    retries_every_error: bool = False

    def pause(self, now: datetime) -> timedelta:
        return min(max(self.interval, now - self.started_at), self.longest_interval)

    def within_timeout(self, instant: datetime) -> datetime:
        return instant if self.timeout is None else min(instant, self.started_at + self.timeout)

    @property
    def outage(self) -> timedelta:
        """How long the store may stay out of reach after the deadline."""
        return min(max(_OUTAGE_POLLS * self.interval, _SHORTEST_OUTAGE), _LONGEST_OUTAGE)


@dataclass(frozen=True, kw_only=True)
class _StoredWait:
    feed: Json
    policy: PollingPolicy
    report: str
    memory: str
    next_poll: datetime
    alerted: str | None
    remind_at: datetime | None = None


@dataclass(kw_only=True)
class WaitState:
    """A wait for one window. Its JSON is a stored format: the trigger's argument, and its event."""

    feed: Feed
    policy: PollingPolicy
    report: CompletenessReport
    next_poll: datetime
    alerted: str | None = None
    """A digest of which partitions were missing at the latest alert."""
    remind_at: datetime | None = None
    """When the notifiers next have something to send, though nothing changes."""
    memory: Memory = field(default_factory=Memory)
    latest: CheckOutcome | None = None
    """The result of the latest poll. That may be a report on the last period alone, or an outage."""
    _give_up_at: datetime | None = None
    """While the store is out of reach after the deadline: when that becomes "could not check"."""

    def poll(
        self, store: Store, now: datetime, *, is_rescheduled: bool = False, answers: SharedAnswers | None = None
    ) -> PollResult:
        """Poll the store and say what to do. Raises ``PartitionCheckError`` once there is no point in asking again.

        ``is_rescheduled`` says that the caller has polled before and remembers nothing. The window's last period is
        then polled first, since nothing can be decided while it is pending. Waits that poll at one instant may share
        their ``answers``.
        """
        ask = partial(poll, store, self.feed, now=now, answers=answers or SharedAnswers())
        try:
            if self._counts_rows:
                self.report = self._count_rows(ask, now, is_rescheduled=is_rescheduled)
            elif not is_rescheduled:
                self.report = self._list_files(ask, now)
            elif self._awaits_last_period(ask, now):
                return PollResult.WAIT
            else:
                self.report = self._list_files_afresh(ask, now)
        except PartitionCheckError as error:
            self._retry_or_raise(error, now)
            return PollResult.WAIT
        self.latest, self._give_up_at = self.report, None
        self._plan_next_poll(self.report, now)
        result = self._result(self.report, now)
        if result is PollResult.ALERT:
            self.alerted = _digest_of_missing(self.report)
        return result

    def seconds_to_next_poll(self, now: datetime) -> float:
        return max((self.next_poll - now).total_seconds(), 0)

    @property
    def needs_memory(self) -> bool:
        """Whether a reschedule would lose a running timer: for an outage, a row count, or wrongly dated files."""
        is_timing = _awaits_only_settling(self.report) if self._counts_rows else self.memory.distrusts_times
        return is_timing or self._give_up_at is not None

    @property
    def status(self) -> str:
        """A line for the log of a wait that goes on."""
        finding = str(self.latest or self.report).rstrip(".")
        return (
            f"{finding}. The deadline is {self.report.deadline:%Y-%m-%d %H:%M:%S} UTC; "
            f"polling again at {self.next_poll:%Y-%m-%d %H:%M:%S} UTC"
        )

    @property
    def _counts_rows(self) -> bool:
        return not spec_of(self.feed).source.has_write_times

    def _count_rows(self, ask: _Ask, now: datetime, *, is_rescheduled: bool) -> CompletenessReport:
        """One query for the whole window. While it has a gap, a rescheduled gate does not wait for counts to settle."""
        if is_rescheduled and now >= self.report.deadline:
            once = ask(self.report)
            if once.has_gap and now < self._end_of_wait(once):
                return once
        return ask(self.report, memory=self.memory, everything=True)

    def _list_files(self, ask: _Ask, now: datetime) -> CompletenessReport:
        known = self.report
        if known.count("present") and now < self._end_of_wait(known):
            known = ask(known, memory=self.memory)
            if self._result(known, now) is PollResult.WAIT:
                return known
        # Something is about to be decided, and what was there at an earlier poll may be deleted or half rewritten.
        return ask(known, memory=self.memory, everything=True)

    def _list_files_afresh(self, ask: _Ask, now: datetime) -> CompletenessReport:
        """A rescheduled gate goes by its files' times, unless its own earlier polls show that those are wrong."""
        self.memory.overdue_since = self.policy.started_at
        report = ask(self.report, memory=self.memory)
        if report.complete and self._came_later_than_dated(report, now):
            self.memory = Memory(has_polled=True, distrusts_times=True)
            return ask(self.report, memory=self.memory)
        return report

    def _awaits_last_period(self, ask: _Ask, now: datetime) -> bool:
        if now >= self.policy.within_timeout(self.report.deadline) or len(self.report.expected) <= 1:
            return False
        last_period, memory = self.report.partitions[-len(spec_of(self.feed).combinations) :], Memory()
        report = ask(replace(self.report, partitions=last_period), memory=memory)
        if not report.count("pending") or memory.distrusts_times:
            return False
        self.latest = report
        self._plan_next_poll(report, now)
        return True

    def _came_later_than_dated(self, report: CompletenessReport, now: datetime) -> bool:
        """Whether an earlier poll would have passed, had the files been there when their times say."""
        spec = spec_of(self.feed)
        settle = spec.usual_settle
        counts_from = (
            max(spec.ready_at(each), max(each.arrived_at, spec.quiet_from(each)) + settle)
            if each.state == "present" and each.arrived_at and not spec.is_optional(each)
            else each.due_at
            for each in report.partitions
        )
        # The time of the previous poll is not known. The scheduler may be as much as `settle` late with this one.
        polled_at = max(self.policy.started_at, now - self.policy.pause(now) - settle)
        return bool(settle) and max(counts_from, default=now) <= polled_at

    def _result(self, report: CompletenessReport, now: datetime) -> PollResult:
        if report.complete:
            return PollResult.COMPLETE
        if now < report.deadline:
            return PollResult.TIMED_OUT if now >= self.policy.within_timeout(report.deadline) else PollResult.WAIT
        if now >= self._end_of_wait(report):
            return PollResult.INCOMPLETE
        is_reminder_due = self.remind_at is not None and self.remind_at <= now
        return PollResult.ALERT if is_reminder_due or _digest_of_missing(report) != self.alerted else PollResult.WAIT

    def _plan_next_poll(self, report: CompletenessReport, now: datetime) -> None:
        """Sleep until the last partition can arrive. Then poll at each interval, when all can count, and when due."""
        spec, absent = spec_of(self.feed), [each for each in report.partitions if each.state != "present"]
        awaited = [each for each in absent if each.state == "pending"] or absent
        watch_from = max(map(spec.watch_from, awaited), default=now)
        can_count = max((max(spec.ready_at(each), each.settles_at or now) for each in awaited), default=now)
        wanted = watch_from if watch_from > now else now + self.policy.pause(now)
        limit = self.policy.within_timeout(report.deadline) if now < report.deadline else self._end_of_wait(report)
        last_due = max((each.due_at for each in report.partitions), default=now)
        self.next_poll = min(wanted, limit, *(instant for instant in (can_count, last_due) if instant > now))
        if self._counts_rows:
            soonest = self.policy.within_timeout(now + min(self.policy.interval, TABLE_INTERVAL))
            self.next_poll = max(self.next_poll, soonest)

    def _retry_or_raise(self, error: PartitionCheckError, now: datetime) -> None:
        """Retry a transient error until the deadline, and for ``policy.outage`` after it. Then raise it."""
        if now >= self.report.deadline and self._give_up_at is None:
            self._give_up_at = now + self.policy.outage
        limit = self.policy.within_timeout(self._give_up_at or self.report.deadline)
        if now >= limit or not (error.transient or self.policy.retries_every_error):
            raise error
        self.latest = error
        self.next_poll = min(now + self.policy.interval, limit)

    def _end_of_wait(self, report: CompletenessReport) -> datetime:
        return self.policy.within_timeout(report.deadline + self.policy.keep_waiting)

    def to_event(self, result: PollResult) -> dict[str, Any]:
        """What a trigger hands back to the task."""
        return {"verdict": result.value, "watch": self._stored(self.report)}

    @classmethod
    def from_event(cls, event: Mapping[str, Any]) -> tuple[WaitState, PollResult]:
        """The reverse of ``to_event``. The event of a check that could not run raises its error."""
        if "error" in event:
            raise PartitionCheckError.from_json(event)
        return cls.from_json(event["watch"]), PollResult(event["verdict"])

    def to_json(self) -> dict[str, Any]:
        """A trigger's argument. Its report need not be whole, as every partition is listed again before a decision."""
        states = (
            PartitionStatus(it.start, it.end, it.values, state=it.state, reason=it.reason, due_at=it.due_at)
            for it in self.report.partitions
        )
        return self._stored(replace(self.report, partitions=tuple(states)))

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> WaitState:
        stored = WAIT.load(data, _StoredWait)
        report = CompletenessReport.from_json(unpack(stored.report))
        return cls(
            feed=feed_from_json(stored.feed, report),
            policy=stored.policy,
            report=report,
            next_poll=stored.next_poll,
            alerted=stored.alerted,
            remind_at=stored.remind_at,
            memory=from_json(unpack(stored.memory), Memory),
        )

    def _stored(self, report: CompletenessReport) -> Json:
        stored = _StoredWait(
            feed=feed_to_json(self.feed),
            policy=self.policy,
            report=pack(report.to_record()),
            memory=pack(self.memory.shortened(report, _PARTITIONS_STORED_IN_DETAIL)),
            next_poll=self.next_poll,
            alerted=self.alerted,
            remind_at=self.remind_at,
        )
        return WAIT.dump(stored)


def _digest_of_missing(report: CompletenessReport) -> str:
    return digest_of([position for position, status in enumerate(report.partitions) if status.state == "missing"])


def _awaits_only_settling(report: CompletenessReport) -> bool:
    """Whether the wait is only for row counts to settle, and for no data that has yet to come."""
    partitions = report.partitions
    is_more_awaited = any(each.state == "pending" and not each.settles_at for each in partitions) or (
        report.has_gap and report.checked_at < partitions[-1].due_at
    )
    return any(each.settles_at for each in partitions) and not is_more_awaited
