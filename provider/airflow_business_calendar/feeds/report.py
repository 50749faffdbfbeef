"""``CompletenessReport``: what a check found. Its JSON is a stored format."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from functools import cached_property
from itertools import groupby
from typing import Any

from airflow_business_calendar.clock import HOUR, Window, to_utc
from airflow_business_calendar.feeds.errors import PartitionCheckError
from airflow_business_calendar.feeds.formats import (
    every_from_json,
    every_to_json,
    periods_from_json,
    periods_to_json,
    require_known_version,
    those_set,
    window_from_json,
    window_to_json,
)
from airflow_business_calendar.feeds.options import combinations_of
from airflow_business_calendar.feeds.partition import (
    Dimensions,
    PartitionStats,
    PartitionStatus,
    Reason,
    State,
)
from airflow_business_calendar.feeds.periods import Every, plural_of
from airflow_business_calendar.feeds.wording import describe_partitions, markers_only_warning

REPORT_VERSION = 2

_START_LISTS = ("expected", "present", "pending", "missing")
_OPTIONAL_FIELDS = ("feed", "feed_id", "accepted", "partial", "markers_only", "hint")


@dataclass(frozen=True, kw_only=True)
class CompletenessReport:
    """The state of every expected partition of a window, as ``Feed.check`` and the gate find it.

    ``partitions`` has an entry for each. The four lists hold the starts of their periods, in UTC and in order.
    A start is present when all of its combinations are, missing when any is, and otherwise pending.

    :param source: The key pattern.
    :param marker: The marker pattern, if there is one.
    :param window: The time that was checked.
    :param checked_at: When it was checked.
    :param deadline: When nothing can be pending any longer.
    :param expected: Every start.
    :param present: The starts whose data counts.
    :param pending: The starts whose data does not count yet, and is not overdue.
    :param missing: The starts whose data is overdue.
    :param nearby_keys: When nothing matched the pattern: a few keys close to it, which suggest that it is mistyped.
    :param due_after: The arrival delay plus the buffer.
    :param allow_missing: How many missing partitions are tolerated.
    :param unsettled: The starts whose files are too new to count, each with the time when they will have settled.
    :param undersized: The starts whose files are too small to count.
    :param feed: The feed's name, if it has one.
    :param feed_id: The ``identity`` of a gate's feed.
    :param accepted: Whether the run accepted the gap, with ``accept_missing``.
    :param partial: Whether this is one of another report's ``days``, which that covers only in part.
    :param markers_only: Whether there are markers, but not one data file.
    :param hint: A change to the pattern that would find missing files.
    :param every: The feed's period.
    :param require: The feed's dimensions.
    :param min_volume: The feed's least share of the usual volume.
    :param tracks_changes: Whether the feed has ``track_changes``.
    :param statuses: The partitions, or None for plain hours, of which the lists of starts say everything.

    >>> Path("2026-03-02.csv").touch()
    >>> sales = Feed("sales", f"file://{Path.cwd()}/%Y-%m-%d.csv", every="day")
    >>> report = sales.check(start="2026-03-02T00:00Z", end="2026-03-04T00:00Z")
    >>> print(report)
    1 of 2 days present for 2026-03-02 to 2026-03-03 in sales; missing Tue 2026-03-03
    >>> [partition.state for partition in report.partitions]
    ['present', 'missing']
    """

    source: str
    marker: str | None = None
    window: Window
    checked_at: datetime
    deadline: datetime
    expected: tuple[datetime, ...]
    present: tuple[datetime, ...]
    pending: tuple[datetime, ...]
    missing: tuple[datetime, ...]
    nearby_keys: tuple[str, ...] = ()
    due_after: timedelta = timedelta(0)
    allow_missing: int = 0
    unsettled: tuple[tuple[datetime, datetime], ...] = ()
    undersized: tuple[datetime, ...] = ()
    feed: str | None = None
    feed_id: str | None = None
    accepted: bool = False
    partial: bool = False
    markers_only: bool = False
    hint: str | None = None
    every: Every = "hour"
    require: Dimensions = field(default_factory=dict, hash=False)
    min_volume: float | None = None
    tracks_changes: bool = False
    statuses: tuple[PartitionStatus, ...] | None = field(default=None, repr=False)

    @property
    def complete(self) -> bool:
        """Whether nothing is pending, and no more is missing than is allowed. A part of a day is never complete."""
        return not (self.count("pending") or self.has_gap or self.partial)

    @property
    def has_gap(self) -> bool:
        """Whether more is missing than is allowed."""
        return self.count("missing") > self.allow_missing

    @property
    def title(self) -> str:
        """The feed's name, or else its pattern."""
        return self.feed or self.source

    @property
    def unit(self) -> str:
        """What to call several of the partitions, such as "hours" or "days"."""
        return "partitions" if self.require else plural_of(self.every)

    @property
    def version(self) -> int:
        """The version of the JSON. A gate on plain hours keeps to the first."""
        return 1 if self.statuses is None else REPORT_VERSION

    @cached_property
    def partitions(self) -> tuple[PartitionStatus, ...]:
        """Every expected partition in time order, with its ``start``, ``end``, ``values``, ``state`` and ``reason``."""
        return self._plain_hours() if self.statuses is None else self.statuses

    @cached_property
    def days(self) -> dict[date, CompletenessReport]:
        """A report for each day of the window. A partition that spans midnight counts for each of its days."""
        of_day: dict[date, list[PartitionStatus]] = defaultdict(list)
        for statuses in _by_start(self.partitions):
            for day in statuses[0].days(self.window.timezone):
                of_day[day] += statuses
        return {day: self._of_day(day, of_day[day]) for day in self.window.days}

    @property
    def warnings(self) -> tuple[str, ...]:
        """What a reader should know even if the report is complete, as sentences."""
        warnings = [self.hint] if self.hint else []
        if self.markers_only:
            warnings.append(markers_only_warning(self.source))
        if self.min_volume and (unchecked := sum(map(_passed_without_history, self.partitions))):
            warnings.append(
                f"The volume of {unchecked:,} of {len(self.partitions):,} {self.unit} was not checked: "
                "the store has fewer than three earlier weeks to compare with."
            )
        return tuple(warnings)

    def count(self, state: State) -> int:
        """How many partitions are in a state.

        :param state: ``"present"``, ``"pending"`` or ``"missing"``.

        >>> Feed("logs", f"file://{Path.cwd()}/%Y%m%d%H.gz").check(day="2026-03-01").count("missing")
        24
        """
        return len(getattr(self, state)) if self.statuses is None else self._counts[state]

    def due_at(self, hour: datetime) -> datetime:
        """When a period turns from pending to missing.

        :param hour: The period's start, as in ``expected``.

        >>> report = Feed("logs", f"file://{Path.cwd()}/%Y%m%d%H.gz").check(day="2026-03-01")
        >>> print(report.due_at(report.expected[0]))
        2026-03-01 02:00:00+00:00
        """
        start = to_utc(hour)
        if self.statuses is None:
            return start + HOUR + self.due_after
        if start not in self._due_times:
            raise ValueError(f"no expected period starts at {start.isoformat()}. Give one of the report's `expected`.")
        return self._due_times[start]

    def changed_since(self, earlier: CompletenessReport | Mapping[str, Any]) -> tuple[date, ...]:
        """The days on which a partition's files, bytes or newest time differ from those in another report.

        Only the partitions that both reports have are compared. Both need a feed with ``track_changes=True``.

        :param earlier: The other report, or its JSON from XCom.

        >>> sales = Feed("sales", f"file://{Path.cwd()}/%Y-%m-%d.csv", every="day", track_changes=True)
        >>> _ = Path("2026-03-02.csv").write_text("1,2")
        >>> loaded = sales.check(day="2026-03-02")
        >>> _ = Path("2026-03-02.csv").write_text("1,2,3")
        >>> sales.check(day="2026-03-02").changed_since(loaded)
        (datetime.date(2026, 3, 2),)
        """
        if isinstance(earlier, Mapping):
            earlier = CompletenessReport.from_json(earlier)
        for which, report in (("this", self), ("the earlier", earlier)):
            if not report.tracks_changes:
                raise ValueError(f"{which} report does not record its files. Give its Feed track_changes=True.")
        if earlier.source != self.source:
            raise ValueError(f"the earlier report is of {earlier.source}, not {self.source}. Give one of this feed.")
        no_files = PartitionStats()
        before = {status.partition: status.stats or no_files for status in earlier.partitions}
        changed = [
            status
            for status in self.partitions
            if status.partition in before and before[status.partition] != (status.stats or no_files)
        ]
        days = {day for statuses in _by_start(changed) for day in statuses[0].days(self.window.timezone)}
        return tuple(day for day in self.window.days if day in days)

    def __str__(self) -> str:
        days = self.window.days
        span = str(days[0]) if len(days) == 1 else f"{days[0]} to {days[-1]}"
        parts = [f"{self.count('present')} of {len(self.partitions)} {self.unit} present for {span} in {self.title}"]
        listed: dict[str, list[PartitionStatus]] = defaultdict(list)
        for status in self.partitions:
            listed[status.state].append(status)
            listed[f"{status.reason} for"].append(status)
        timezone = "UTC" if self.statuses is None else self.window.timezone
        reasons = [Reason.UNSETTLED, Reason.TOO_SMALL, Reason.LOW_VOLUME]
        if self.statuses is not None:
            reasons.append(Reason.NO_MARKER)
        for heading in ("missing", "pending", *(f"{reason} for" for reason in reasons)):
            if listed[heading]:
                parts.append(f"{heading} {describe_partitions(listed[heading], self.every, timezone)}")
        if self.accepted:
            parts.append("the gap was accepted")
        if self.nearby_keys:
            pattern = f"the marker pattern {self.marker}" if self.marker else "the pattern"
            keys = ", ".join(map(repr, self.nearby_keys))
            parts.append(f"nothing matched, so compare {pattern} with these keys: {keys}")
        return " ".join(["; ".join(parts) + ("." if self.warnings else ""), *self.warnings])

    def to_json(self) -> dict[str, Any]:
        """The report as plain JSON values, as a gate leaves it in XCom.

        >>> Feed("logs", f"file://{Path.cwd()}/%Y%m%d%H.gz").check(day="2026-03-01").to_json()["days"]
        {'2026-03-01': {'complete': False, 'expected': 24, 'present': 0, 'pending': 0, 'missing': 24}}
        """
        data = {
            "version": self.version,
            "complete": self.complete,
            "source": self.source,
            "marker": self.marker,
            "window": window_to_json(self.window),
            "checked_at": self.checked_at.isoformat(),
            "deadline": self.deadline.isoformat(),
            **{name: [start.isoformat() for start in getattr(self, name)] for name in _START_LISTS},
            "days": {
                day.isoformat(): {"complete": part.complete} | {name: len(getattr(part, name)) for name in _START_LISTS}
                for day, part in self.days.items()
            },
            "nearby_keys": list(self.nearby_keys),
            "due_after_seconds": self.due_after.total_seconds(),
            "allow_missing": self.allow_missing,
            "unsettled": [[start.isoformat(), settles_at.isoformat()] for start, settles_at in self.unsettled],
            "undersized": [start.isoformat() for start in self.undersized],
            **those_set(**{name: getattr(self, name) for name in _OPTIONAL_FIELDS}, warnings=list(self.warnings)),
        }
        if self.statuses is None:
            return data
        return data | {
            "summary": str(self),
            "every": every_to_json(self.every),
            # A list, because PostgreSQL's JSONB sorts an object's keys, and the positions depend on this order.
            "require": [[name, list(values)] for name, values in self.require.items()],
            "min_volume": self.min_volume,
            "track_changes": self.tracks_changes,
            "periods": periods_to_json(self.statuses),
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> CompletenessReport:
        """The report that ``to_json`` wrote, in any version. The record of a check that could not run raises its error.

        :param data: The JSON, such as a gate's XCom ``completeness``.

        >>> report = Feed("logs", f"file://{Path.cwd()}/%Y%m%d%H.gz").check(day="2026-03-01")
        >>> CompletenessReport.from_json(report.to_json()) == report
        True
        """
        if "error" in data:
            raise PartitionCheckError.from_json(data)
        require_known_version(data, "completeness report", REPORT_VERSION)
        expected, present, pending, missing = (tuple(map(datetime.fromisoformat, data[name])) for name in _START_LISTS)
        report = cls(
            source=data["source"],
            marker=data["marker"],
            window=window_from_json(data["window"]),
            checked_at=datetime.fromisoformat(data["checked_at"]),
            deadline=datetime.fromisoformat(data["deadline"]),
            expected=expected,
            present=present,
            pending=pending,
            missing=missing,
            nearby_keys=tuple(data["nearby_keys"]),
            due_after=timedelta(seconds=data["due_after_seconds"]),
            allow_missing=data["allow_missing"],
            unsettled=tuple(
                (datetime.fromisoformat(start), datetime.fromisoformat(at)) for start, at in data["unsettled"]
            ),
            undersized=tuple(map(datetime.fromisoformat, data["undersized"])),
            **{name: data[name] for name in _OPTIONAL_FIELDS if name in data},
        )
        if data["version"] == 1:
            return report
        require = {name: tuple(values) for name, values in data["require"]}
        report = replace(
            report,
            every=every_from_json(data["every"]),
            require=require,
            min_volume=data["min_volume"],
            tracks_changes=data["track_changes"],
            statuses=(),
        )
        return with_partitions(report, periods_from_json(data["periods"], combinations_of(require)))

    @cached_property
    def _counts(self) -> Counter[State]:
        return Counter(status.state for status in self.partitions)

    @cached_property
    def _due_times(self) -> dict[datetime, datetime]:
        return {status.start: status.due_at for status in self.partitions}

    def _plain_hours(self) -> tuple[PartitionStatus, ...]:
        settles_at = dict(self.unsettled)
        states: dict[datetime, State] = dict.fromkeys(self.pending, "pending")
        states.update(dict.fromkeys(self.missing, "missing"))
        reasons = (
            dict.fromkeys(self.pending, Reason.NOT_DUE)
            | dict.fromkeys(self.missing, Reason.NO_MARKER if self.marker else Reason.NO_FILES)
            | dict.fromkeys(self.undersized, Reason.TOO_SMALL)
            | dict.fromkeys(settles_at, Reason.UNSETTLED)
        )
        return tuple(
            PartitionStatus(
                hour,
                hour + HOUR,
                state=states.get(hour, "present"),
                reason=reasons.get(hour),
                due_at=hour + HOUR + self.due_after,
                settles_at=settles_at.get(hour),
            )
            for hour in self.expected
        )

    def _of_day(self, day: date, statuses: Sequence[PartitionStatus]) -> CompletenessReport:
        whole = Window.of_days(day, day, self.window.timezone)
        covered = Window(max(self.window.start, whole.start), min(self.window.end, whole.end), self.window.timezone)
        if not statuses:
            deadline = covered.end
        elif statuses[-1].start == self.expected[-1] or any(status.settles_at for status in statuses):
            deadline = self.deadline
        else:
            deadline = statuses[-1].due_at
        return with_partitions(self, statuses, window=covered, deadline=deadline, partial=covered != whole)


def with_partitions(
    report: CompletenessReport, statuses: Sequence[PartitionStatus], **changes: Any
) -> CompletenessReport:
    """``report`` with these partitions, which are in time order, and with its lists of starts to match."""
    # Dicts, as sets that keep their order.
    expected = dict.fromkeys(status.start for status in statuses)
    absent = [status for status in statuses if status.state != "present"]
    missing = dict.fromkeys(status.start for status in absent if status.state == "missing")
    pending = dict.fromkeys(status.start for status in absent if status.start not in missing)
    last_to_settle = dict(sorted((status.start, status.settles_at) for status in absent if status.settles_at))
    return replace(
        report,
        expected=tuple(expected),
        present=tuple(start for start in expected if start not in missing and start not in pending),
        pending=tuple(pending),
        missing=tuple(missing),
        unsettled=tuple(last_to_settle.items()),
        undersized=tuple(dict.fromkeys(status.start for status in absent if status.reason is Reason.TOO_SMALL)),
        statuses=None if report.statuses is None else tuple(statuses),
        **changes,
    )


def _by_start(statuses: Iterable[PartitionStatus]) -> Iterable[list[PartitionStatus]]:
    return (list(group) for _, group in groupby(statuses, key=lambda status: status.start))


def _passed_without_history(status: PartitionStatus) -> bool:
    has_files = status.stats is not None and status.stats.count > 0
    return status.state == "present" and has_files and status.usual_bytes is None
