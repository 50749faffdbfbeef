"""The wait: when to look again, when to speak and when to stop. Every mode of the sensor takes these same steps."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any

from airflow_business_calendar.clock import HOUR
from airflow_business_calendar.partitions.check import earliest_presence, refresh
from airflow_business_calendar.partitions.listing import Lister, as_check_error
from airflow_business_calendar.partitions.report import (
    FORMAT_VERSION,
    CompletenessReport,
    PartitionCheckError,
    hour_ranges,
    require_known_version,
)
from airflow_business_calendar.partitions.spec import ZERO, PartitionSpec

_HOUR_LISTS = ("expected", "present", "pending", "missing", "undersized")
_OUTAGE_POKES = 10
_SHORTEST_OUTAGE, _LONGEST_OUTAGE = timedelta(seconds=30), timedelta(minutes=15)


class Verdict(StrEnum):
    WAIT = "wait"
    ALERT = "alert"
    """The deadline has passed and there is news about the missing hours, but the wait goes on."""
    COMPLETE = "complete"
    INCOMPLETE = "incomplete"
    TIMED_OUT = "timed_out"


@dataclass(frozen=True, kw_only=True)
class Patience:
    """How often to look, and for how long."""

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
        """How long S3 may stay out of reach after the deadline."""
        return min(max(_OUTAGE_POKES * self.interval, _SHORTEST_OUTAGE), _LONGEST_OUTAGE)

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
    def from_json(cls, data: Mapping[str, Any]) -> Patience:
        return cls(
            started_at=datetime.fromisoformat(data["started_at"]),
            interval=timedelta(seconds=data["interval_seconds"]),
            longest_interval=timedelta(seconds=data["longest_interval_seconds"]),
            keep_waiting=timedelta(seconds=data["keep_waiting_seconds"]),
            timeout=None if data["timeout_seconds"] is None else timedelta(seconds=data["timeout_seconds"]),
            retries_every_error=data["retries_every_error"],
        )


@dataclass(kw_only=True)
class Watch:
    """A wait for one window. Its JSON is a stored format: the trigger's argument, and its event."""

    spec: PartitionSpec
    patience: Patience
    report: CompletenessReport
    next_look: datetime
    alerted: tuple[datetime, ...] | None = None
    """The missing hours as of the latest alert."""
    _finding: object = None
    """What the latest look came to, where that is not the report."""
    _give_up_at: datetime | None = None
    """While S3 is out of reach after the deadline: when that becomes "could not check"."""

    def look(self, connect: Callable[[], Lister], now: datetime, *, last_hour_first: bool = False) -> Verdict:
        """Look at S3 and say what to do. Raises ``PartitionCheckError`` once there is no point in asking again.

        ``last_hour_first`` is for a caller that cannot remember what was present: while the window's last hour
        is pending, nothing can be decided, so the others need not be asked about.
        """
        try:
            with as_check_error(self.report.source, self.report.window):
                lister = connect()
            if last_hour_first and not self.patience.has_timed_out(now) and self._awaits_last_hour(lister, now):
                self._finding = "The window's last hour is still pending"
                return Verdict.WAIT
            self.report = self._refreshed(lister, now)
        except PartitionCheckError as error:
            self._ride_out(error, now)
            return Verdict.WAIT
        self._finding = self._give_up_at = None
        self._plan_next_look(self.report, now)
        return self._decide(now)

    def seconds_to_next_look(self, now: datetime) -> float:
        return max((self.next_look - now).total_seconds(), 0)

    @property
    def is_timing_an_outage(self) -> bool:
        return self._give_up_at is not None

    @property
    def status(self) -> str:
        """A line for the log of a wait that goes on."""
        finding = str(self._finding or self.report).rstrip(".")
        return (
            f"{finding}. The deadline is {self.report.deadline:%Y-%m-%d %H:%M:%S} UTC; "
            f"looking again at {self.next_look:%Y-%m-%d %H:%M:%S} UTC"
        )

    def _refreshed(self, lister: Lister, now: datetime) -> CompletenessReport:
        known = self.report
        if not known.present:
            return refresh(lister, self.spec, known, now)
        if now < self._end_of_wait() and not (report := refresh(lister, self.spec, known, now)).complete:
            return report
        # The wait is ending, and an hour that was there at an earlier look may be deleted or half rewritten by now.
        afresh = replace(known, present=(), pending=known.expected, missing=(), unsettled=(), undersized=())
        return refresh(lister, self.spec, afresh, now)

    def _awaits_last_hour(self, lister: Lister, now: datetime) -> bool:
        if now >= self.report.deadline:
            return False
        last = self.report.expected[-1:]
        report = refresh(lister, self.spec, replace(self.report, expected=last, pending=last), now)
        if report.pending:
            self._plan_next_look(report, now)
        return bool(report.pending)

    def _decide(self, now: datetime) -> Verdict:
        report = self.report
        if report.complete:
            return Verdict.COMPLETE
        if now < report.deadline:
            return Verdict.TIMED_OUT if self.patience.has_timed_out(now) else Verdict.WAIT
        if now >= self._end_of_wait():
            return Verdict.INCOMPLETE
        news, self.alerted = report.missing != self.alerted, report.missing
        return Verdict.ALERT if news else Verdict.WAIT

    def _plan_next_look(self, report: CompletenessReport, now: datetime) -> None:
        after_pause = now + self.patience.pause(now)
        if now >= report.deadline:
            self.next_look = min(after_pause, self._end_of_wait())
            return
        earliest = earliest_presence(self.spec, report)
        all_can_be_present = max((earliest[hour] for hour in report.pending), default=now)
        wanted = all_can_be_present if all_can_be_present > now else after_pause
        self.next_look = self.patience.within_timeout(min(wanted, report.deadline))

    def _ride_out(self, error: PartitionCheckError, now: datetime) -> None:
        """Before the deadline an outage costs nothing, however long it is. After it, people have to be told."""
        if now >= self.report.deadline and self._give_up_at is None:
            self._give_up_at = now + self.patience.outage
        limit = self.patience.within_timeout(self._give_up_at or self.report.deadline)
        if now >= limit or not (error.transient or self.patience.retries_every_error):
            raise error
        self._finding = error
        self.next_look = min(now + self.patience.interval, limit)

    def _end_of_wait(self) -> datetime:
        return self.patience.within_timeout(self.report.deadline + self.patience.keep_waiting)

    def to_json(self) -> dict[str, Any]:
        return {
            "version": FORMAT_VERSION,
            "spec": self.spec.to_json(),
            "patience": self.patience.to_json(),
            "report": _packed(self.report),
            "next_look": self.next_look.isoformat(),
            "alerted": None if self.alerted is None else _to_ranges(self.alerted),
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Watch:
        require_known_version(data, "completeness trigger")
        return cls(
            spec=PartitionSpec.from_json(data["spec"]),
            patience=Patience.from_json(data["patience"]),
            report=_unpacked(data["report"]),
            next_look=datetime.fromisoformat(data["next_look"]),
            alerted=None if data["alerted"] is None else _from_ranges(data["alerted"]),
        )


def _packed(report: CompletenessReport) -> dict[str, Any]:
    """The report with ranges for its hours: on MySQL a trigger's arguments must fit 64 kB, a month of single hours."""
    data = report.to_json() | {name: _to_ranges(getattr(report, name)) for name in _HOUR_LISTS}
    del data["days"]
    return data


def _unpacked(data: Mapping[str, Any]) -> CompletenessReport:
    hours = {name: [hour.isoformat() for hour in _from_ranges(data[name])] for name in _HOUR_LISTS}
    return CompletenessReport.from_json({**data, **hours})


def _to_ranges(hours: Iterable[datetime]) -> list[list[Any]]:
    return [[start.isoformat(), (end - start) // HOUR] for start, end in hour_ranges(hours, exact=True)]


def _from_ranges(ranges: Iterable[list[Any]]) -> tuple[datetime, ...]:
    return tuple(datetime.fromisoformat(start) + n * HOUR for start, count in ranges for n in range(count))
