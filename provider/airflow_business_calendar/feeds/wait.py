"""The wait: when to poll again, when to notify and when to stop. Every mode of the sensor takes these same steps."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum
from typing import TYPE_CHECKING, Any

from airflow_business_calendar.feeds import wait_format
from airflow_business_calendar.feeds.errors import PartitionCheckError
from airflow_business_calendar.feeds.formats import require_known_version
from airflow_business_calendar.feeds.options import ZERO
from airflow_business_calendar.feeds.poll import Memory, all_pending, earliest_presence, poll

if TYPE_CHECKING:
    from airflow_business_calendar.feeds.feed import Feed
    from airflow_business_calendar.feeds.report import CompletenessReport
    from airflow_business_calendar.feeds.stores import Location, Store

    Poll = Callable[[Store, Feed, CompletenessReport, datetime, Memory], CompletenessReport]

_OUTAGE_POLLS = 10
_SHORTEST_OUTAGE, _LONGEST_OUTAGE = timedelta(seconds=30), timedelta(minutes=15)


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

    def has_timed_out(self, now: datetime) -> bool:
        return self.timeout is not None and now >= self.started_at + self.timeout

    @property
    def outage(self) -> timedelta:
        """How long the store may stay out of reach after the deadline."""
        return min(max(_OUTAGE_POLLS * self.interval, _SHORTEST_OUTAGE), _LONGEST_OUTAGE)

    def to_json(self) -> dict[str, Any]:
        return {
            "started_at": self.started_at.isoformat(),
            "interval_seconds": self.interval.total_seconds(),
            "longest_interval_seconds": self.longest_interval.total_seconds(),
            "keep_waiting_seconds": self.keep_waiting.total_seconds(),
            "timeout_seconds": None if self.timeout is None else self.timeout.total_seconds(),
            "retries_every_error": self.retries_every_error,
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> PollingPolicy:
        return cls(
            started_at=datetime.fromisoformat(data["started_at"]),
            interval=timedelta(seconds=data["interval_seconds"]),
            longest_interval=timedelta(seconds=data["longest_interval_seconds"]),
            keep_waiting=timedelta(seconds=data["keep_waiting_seconds"]),
            timeout=None if data["timeout_seconds"] is None else timedelta(seconds=data["timeout_seconds"]),
            retries_every_error=data["retries_every_error"],
        )


@dataclass(kw_only=True)
class WaitState:
    """A wait for one window. Its JSON is a stored format: the trigger's argument, and its event."""

    feed: Feed
    policy: PollingPolicy
    report: CompletenessReport
    next_poll: datetime
    alerted: tuple[int, ...] | None = None
    """The positions of the missing partitions in the report, as of the latest alert."""
    memory: Memory = field(default_factory=Memory)
    latest: CompletenessReport | PartitionCheckError | None = None
    """What the latest poll came to. That may be a report on the last period alone, or an outage."""
    _give_up_at: datetime | None = None
    """While the store is out of reach after the deadline: when that becomes "could not check"."""

    def poll(self, store: Store, now: datetime, *, last_period_first: bool = False, ask: Poll = poll) -> PollResult:
        """Poll the store and say what to do. Raises ``PartitionCheckError`` once there is no point in asking again.

        ``last_period_first`` is for a caller that cannot remember what was present: while the window's last period
        is pending, nothing can be decided, so the others need not be asked about. ``ask`` may be a ``SharedPolls``.
        """
        try:
            if last_period_first and not self.policy.has_timed_out(now) and self._awaits_last_period(store, now):
                return PollResult.WAIT
            self.report = self._next_report(store, now, ask)
        except PartitionCheckError as error:
            self._ride_out(error, now)
            return PollResult.WAIT
        self.latest, self._give_up_at = self.report, None
        self._plan_next_poll(self.report, now)
        return self._decide(now)

    def seconds_to_next_poll(self, now: datetime) -> float:
        return max((self.next_poll - now).total_seconds(), 0)

    @property
    def location(self) -> Location:
        return self.feed.pattern.location

    @property
    def is_timing_an_outage(self) -> bool:
        return self._give_up_at is not None

    @property
    def status(self) -> str:
        """A line for the log of a wait that goes on."""
        finding = str(self.latest or self.report).rstrip(".")
        return (
            f"{finding}. The deadline is {self.report.deadline:%Y-%m-%d %H:%M:%S} UTC; "
            f"polling again at {self.next_poll:%Y-%m-%d %H:%M:%S} UTC"
        )

    def _next_report(self, store: Store, now: datetime, ask: Poll) -> CompletenessReport:
        known = self.report
        if not known.count("present"):
            return ask(store, self.feed, known, now, self.memory)
        if now < self._end_of_wait():
            report = ask(store, self.feed, known, now, self.memory)
            if not report.complete:
                return report
        # The wait is ending, and what was there at an earlier poll may be deleted or half rewritten by now.
        return ask(store, self.feed, all_pending(known, known.partitions), now, self.memory)

    def _awaits_last_period(self, store: Store, now: datetime) -> bool:
        if now >= self.report.deadline or len(self.report.expected) <= 1:
            return False
        last_period = self.report.partitions[-len(self.feed.combinations) :]
        report = poll(store, self.feed, all_pending(self.report, last_period), now)
        if not report.count("pending"):
            return False
        self.latest = report
        self._plan_next_poll(report, now)
        return True

    def _decide(self, now: datetime) -> PollResult:
        report = self.report
        if report.complete:
            return PollResult.COMPLETE
        if now < report.deadline:
            return PollResult.TIMED_OUT if self.policy.has_timed_out(now) else PollResult.WAIT
        if now >= self._end_of_wait():
            return PollResult.INCOMPLETE
        missing = tuple(position for position, status in enumerate(report.partitions) if status.state == "missing")
        is_news, self.alerted = missing != self.alerted, missing
        return PollResult.ALERT if is_news else PollResult.WAIT

    def _plan_next_poll(self, report: CompletenessReport, now: datetime) -> None:
        after_pause = now + self.policy.pause(now)
        if now >= report.deadline:
            self.next_poll = min(after_pause, self._end_of_wait())
            return
        pending = (status for status in report.partitions if status.state == "pending")
        all_can_be_present = max((earliest_presence(self.feed, status) for status in pending), default=now)
        wanted = all_can_be_present if all_can_be_present > now else after_pause
        self.next_poll = self.policy.within_timeout(min(wanted, report.deadline))

    def _ride_out(self, error: PartitionCheckError, now: datetime) -> None:
        """Before the deadline an outage costs nothing, however long it is. After it, people have to be notified."""
        if now >= self.report.deadline and self._give_up_at is None:
            self._give_up_at = now + self.policy.outage
        limit = self.policy.within_timeout(self._give_up_at or self.report.deadline)
        if now >= limit or not (error.transient or self.policy.retries_every_error):
            raise error
        self.latest = error
        self.next_poll = min(now + self.policy.interval, limit)

    def _end_of_wait(self) -> datetime:
        return self.policy.within_timeout(self.report.deadline + self.policy.keep_waiting)

    def to_event(self, result: PollResult) -> dict[str, Any]:
        """What a trigger hands back to the task."""
        return {"verdict": result.value, "watch": self.to_json()}

    @classmethod
    def from_event(cls, event: Mapping[str, Any]) -> tuple[WaitState, PollResult]:
        """The reverse of ``to_event``. The event of a check that could not run raises its error."""
        if "error" in event:
            raise PartitionCheckError.from_json(event)
        return cls.from_json(event["watch"]), PollResult(event["verdict"])

    def to_json(self) -> dict[str, Any]:
        return {
            "version": wait_format.version_for(self.feed),
            "spec": wait_format.feed_to_json(self.feed),
            "patience": self.policy.to_json(),
            "report": wait_format.report_to_json(self.report),
            "next_look": self.next_poll.isoformat(),
            "alerted": wait_format.alerted_to_json(self.alerted, self.report),
            **wait_format.memory_to_json(self.memory, self.report),
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> WaitState:
        require_known_version(data, "completeness trigger", wait_format.WAIT_VERSION)
        report = wait_format.report_from_json(data["report"])
        return cls(
            feed=wait_format.feed_from_json(data["spec"]),
            policy=PollingPolicy.from_json(data["patience"]),
            report=report,
            next_poll=datetime.fromisoformat(data["next_look"]),
            alerted=wait_format.alerted_from_json(data["alerted"], report),
            memory=wait_format.memory_from_json(data, report),
        )
