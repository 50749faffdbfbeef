"""What a check finds: a ``CompletenessReport``, or "could not check". The JSON of each is a stored format."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import MISSING, dataclass, field, fields, replace
from datetime import date, datetime, timedelta
from functools import cached_property
from itertools import groupby, product
from typing import Any

from airflow_business_calendar.clock import HOUR, Window
from airflow_business_calendar.feeds.checks import Reason, explain
from airflow_business_calendar.feeds.partition import (
    Dimensions,
    PartitionStats,
    PartitionStatus,
    Presence,
    Value,
    combinations_of,
    describe_partitions,
)
from airflow_business_calendar.feeds.periods import Every, as_every, plural_of
from airflow_business_calendar.feeds.stores import StoreError
from airflow_business_calendar.safe_text import safe_pattern, safe_text
from airflow_business_calendar.stored.codec import Instant, Json, from_json
from airflow_business_calendar.stored.report import (
    FAILED_CHECK,
    REPORT,
    FailedCheck,
    PartitionRow,
    PeriodTimes,
    StoredReport,
    pack_periods,
    unpack_periods,
    window_to_json,
)

_START_LISTS = ("expected", "present", "pending", "missing")
_CONVERTED = ("due_after_seconds", "every", "require", "track_changes", "periods")
_SAME_WHEN_STORED = [name for name in StoredReport.__annotations__ if name not in _CONVERTED]
_ONLY_WHERE_THEY_APPLY = [it.name for it in fields(StoredReport) if it.default is not MISSING] + ["warnings", "advice"]
_DETAILS: Json = {"file": str, "settles_at": Instant, "stats": PartitionStats, "usual_bytes": int, "urls": tuple}
"""The fields that a partition's stored row has only where they apply, with their types."""
_LONGEST_LIST = 10_000


@dataclass(frozen=True, kw_only=True)
class CompletenessReport:
    """The state of every expected partition of a window, as ``Feed.check`` and the gate find it.

    ``expected``, ``present``, ``pending`` and ``missing`` are the starts of their periods, in UTC and in order.
    A start is present when all of its combinations are, missing when any is, and otherwise pending.

    :param source: The key pattern, or the table's name.
    :param marker: The marker pattern, if there is one.
    :param window: The time that was checked.
    :param checked_at: When it was checked.
    :param deadline: When nothing can be pending any longer.
    :param partitions: Each expected partition in time order, with its ``start``, ``end``, ``values``, ``state``,
        ``reason``, ``file``, ``due_at`` and ``arrived_at``.
    :param nearby_keys: When nothing matched the pattern: a few keys close to it, which suggest that it is mistyped.
    :param due_after: The arrival delay plus the buffer.
    :param allow_missing: How many missing partitions are tolerated.
    :param feed: The feed's name, if it has one.
    :param feed_id: The identity of a gate's feed: that of its patterns, its connection and its checks.
    :param accepted: Whether the run accepted the gap, with ``accept_missing``.
    :param partial: For an entry of ``days``: whether the window covers only a part of that day.
    :param markers_only: Whether there are markers, but not one data file.
    :param hint: A change to the pattern that would find missing files.
    :param every: The feed's period.
    :param require: The feed's dimensions.
    :param min_volume: The feed's least share of the usual volume.
    :param tracks_changes: Whether the feed has ``track_changes``.
    :param lists_files: Whether the feed has ``list_files``.

    >>> _ = Path("2026-03-02.csv").write_text("1,2")
    >>> sales = Feed("sales", f"file://{Path.cwd()}/%Y-%m-%d.csv", every="day", settle=timedelta(0))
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
    partitions: tuple[PartitionStatus, ...] = field(repr=False)
    nearby_keys: tuple[str, ...] = ()
    due_after: timedelta = timedelta(0)
    allow_missing: int = 0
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
    lists_files: bool = False

    @cached_property
    def expected(self) -> tuple[datetime, ...]:
        return _starts(self.partitions)

    @cached_property
    def present(self) -> tuple[datetime, ...]:
        absent = {*self.pending, *self.missing}
        return tuple(start for start in self.expected if start not in absent)

    @cached_property
    def pending(self) -> tuple[datetime, ...]:
        missing = set(self.missing)
        return _starts(each for each in self.partitions if each.state == "pending" and each.start not in missing)

    @cached_property
    def missing(self) -> tuple[datetime, ...]:
        return _starts(each for each in self.partitions if each.state == "missing")

    @property
    def unsettled(self) -> tuple[tuple[datetime, datetime], ...]:
        """The starts whose files are too new to count, each with the time when they will have settled."""
        return tuple(dict(sorted((each.start, each.settles_at) for each in self.partitions if each.settles_at)).items())

    @property
    def undersized(self) -> tuple[datetime, ...]:
        """The starts whose files are too small to count."""
        return _starts(each for each in self.partitions if each.reason in (Reason.TOO_SMALL, Reason.EMPTY))

    @cached_property
    def files(self) -> tuple[str, ...]:
        """The URLs of the present partitions' data files, in time order. It needs a feed with ``list_files=True``."""
        if not self.lists_files:
            raise ValueError("this report does not list its files. Give its Feed list_files=True.")
        return tuple(dict.fromkeys(url for status in self.partitions for url in status.urls))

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

    @property
    def advice(self) -> tuple[str, ...]:
        """For each way in which partitions with files are missing: the first file concerned, and the way out."""
        files: dict[Reason | None, str | None] = {}
        for status in self.partitions:
            if status.state == "missing":
                files.setdefault(status.reason, status.file)
        return tuple(filter(None, map(explain, files, files.values())))

    @cached_property
    def by_reason(self) -> dict[Reason, list[PartitionStatus]]:
        """The partitions of which something has arrived, and that do not count."""
        groups: dict[Reason, list[PartitionStatus]] = defaultdict(list)
        for status in self.partitions:
            if status.reason and status.reason not in (Reason.NOT_DUE, Reason.NO_FILES, Reason.NO_ROWS):
                groups[status.reason].append(status)
        return {reason: groups[reason] for reason in Reason if reason in groups}

    def count(self, state: Presence) -> int:
        """How many partitions are in a state.

        :param state: ``"present"``, ``"pending"`` or ``"missing"``.

        >>> Feed("logs", f"file://{Path.cwd()}/%Y%m%d%H.gz").check(day="2026-03-01").count("missing")
        24
        """
        return self._counts[state]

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
        before, now = (
            {status.partition: status.stats or PartitionStats() for status in report.partitions}
            for report in (earlier, self)
        )
        changed = (partition for partition in before.keys() & now.keys() if before[partition] != now[partition])
        days = {day for partition in changed for day in partition.days(self.window.timezone)}
        return tuple(day for day in self.window.days if day in days)

    def __str__(self) -> str:
        days = self.window.days
        span = str(days[0]) if len(days) == 1 else f"{days[0]} to {days[-1]}"
        parts = [f"{self.count('present')} of {len(self.partitions)} {self.unit} present for {span} in {self.title}"]
        states = {state: [each for each in self.partitions if each.state == state] for state in ("missing", "pending")}
        for heading, listed in (states | {f"{why} for": each for why, each in self.by_reason.items()}).items():
            if listed:
                parts.append(f"{heading} {describe_partitions(listed, self.every, self.window.timezone)}")
        if self.accepted:
            parts.append("the gap was accepted")
        if self.nearby_keys:
            keys = ", ".join(map(repr, self.nearby_keys))
            parts.append(f"nothing matched, so compare the pattern with these keys: {keys}")
        sentences = [*self.advice, *self.warnings]
        return " ".join(["; ".join(parts) + ("." if sentences else ""), *sentences])

    def to_json(self) -> dict[str, Any]:
        """The report as plain JSON values, as a gate leaves it in XCom.

        >>> Feed("logs", f"file://{Path.cwd()}/%Y%m%d%H.gz").check(day="2026-03-01").to_json()["days"]
        {'2026-03-01': {'complete': False, 'expected': 24, 'present': 0, 'pending': 0, 'missing': 24}}
        """
        # Hours are always listed. A year of quarter-hours would take megabytes.
        is_fine = isinstance(self.every, timedelta) and self.every < HOUR
        lists = {name: getattr(self, name) for name in (*_START_LISTS, "undersized")}
        data = self.to_record() | {
            "complete": self.complete,
            "summary": str(self),
            "checked_at": self.checked_at.isoformat(),
            "deadline": self.deadline.isoformat(),
            **{
                name: [start.isoformat() for start in starts]
                for name, starts in lists.items()
                if not is_fine or len(starts) <= _LONGEST_LIST
            },
            "unsettled": [[start.isoformat(), settles_at.isoformat()] for start, settles_at in self.unsettled],
            "days": {
                day.isoformat(): {"complete": part.complete} | {name: len(getattr(part, name)) for name in _START_LISTS}
                for day, part in self.days.items()
            },
            "warnings": list(self.warnings),
            "advice": list(self.advice),
            **({"files": list(self.files)} if self.lists_files else {}),
        }
        return {name: value for name, value in data.items() if value or name not in _ONLY_WHERE_THEY_APPLY}

    def to_record(self) -> Json:
        """The part of the JSON that ``from_json`` reads. The rest is worked out from it, for other readers."""
        periods = [(first.start, first.end, first.due_at) for first, *_ in _by_start(self.partitions)]
        record = StoredReport(
            **{name: getattr(self, name) for name in _SAME_WHEN_STORED},
            due_after_seconds=self.due_after.total_seconds(),
            every=int(self.every.total_seconds()) if isinstance(self.every, timedelta) else self.every,
            require=list(self.require.items()),
            track_changes=self.tracks_changes,
            periods=pack_periods(periods, list(map(_to_row, self.partitions))),
        )
        return REPORT.dump(record) | {"window": window_to_json(self.window)}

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
        record = REPORT.load(data, StoredReport)
        require = dict(record.require)
        periods, rows = unpack_periods(record.periods)
        places = product(periods, combinations_of(require))
        return cls(
            **{name: getattr(record, name) for name in _SAME_WHEN_STORED},
            due_after=timedelta(seconds=record.due_after_seconds),
            every=as_every(record.every if isinstance(record.every, str) else timedelta(seconds=record.every)),
            require=require,
            tracks_changes=record.track_changes,
            partitions=tuple(_from_row(row, *place) for row, place in zip(rows, places, strict=True)),
        )

    @cached_property
    def _counts(self) -> Counter[Presence]:
        return Counter(status.state for status in self.partitions)

    def _of_day(self, day: date, statuses: Sequence[PartitionStatus]) -> CompletenessReport:
        whole = Window.of_days(day, day, self.window.timezone)
        covered = Window(max(self.window.start, whole.start), min(self.window.end, whole.end), self.window.timezone)
        last_due = max((status.due_at for status in statuses), default=covered.end)
        deadline = self.deadline if any(status.settles_at for status in statuses) else last_due
        return replace(self, partitions=tuple(statuses), window=covered, deadline=deadline, partial=covered != whole)


def markers_only_warning(source: str) -> str:
    return f"There are markers but no data file at all. Check the key pattern, {source}."


def _to_row(status: PartitionStatus) -> PartitionRow:
    lag = None if status.arrived_at is None else round((status.arrived_at - status.end).total_seconds())
    details = {name: value for name in _DETAILS if (value := getattr(status, name)) not in (None, ())}
    return PartitionRow(status.state, status.reason, lag, details)


def _from_row(row: PartitionRow, period: PeriodTimes, values: Mapping[str, Value]) -> PartitionStatus:
    start, end, due_at = period
    details = {name: from_json(row.details[name], _DETAILS[name]) for name in _DETAILS.keys() & row.details.keys()}
    if row.lag_seconds is not None:
        details["arrived_at"] = end + timedelta(seconds=row.lag_seconds)
    reason = Reason(row.reason) if row.reason else None
    return PartitionStatus(start, end, values, state=row.state, reason=reason, due_at=due_at, **details)


def _starts(statuses: Iterable[PartitionStatus]) -> tuple[datetime, ...]:
    return tuple(dict.fromkeys(status.start for status in statuses))


def _by_start(statuses: Iterable[PartitionStatus]) -> Iterable[list[PartitionStatus]]:
    return (list(group) for _, group in groupby(statuses, key=lambda status: status.start))


def _passed_without_history(status: PartitionStatus) -> bool:
    has_files = status.stats is not None and status.stats.count > 0
    return status.state == "present" and has_files and status.usual_bytes is None


class PartitionCheckError(Exception):
    """The check could not run, so nothing is known about the data.

    :param source: The key pattern.
    :param window: The window, if it was known by then.
    :param reason: What went wrong, and what to do about it.
    :param transient: Whether asking again may help.

    A gate also sets ``feed``, ``feed_id`` and ``checked_at``, which are those of a report, and ``conn_id``.

    >>> try:
    ...     Feed("logs", "file:///not/mounted/%Y/%m/%d/%H/").check(day="2026-03-01")
    ... except PartitionCheckError as error:
    ...     print(error)
    could not check file:///not/mounted/%Y/%m/%d/%H/: ...
    """

    def __init__(self, source: str, window: Window | None, reason: str, transient: bool = False) -> None:
        source, reason = safe_pattern(source), safe_text(reason)
        super().__init__(source, window, reason, transient)
        self.source = source
        self.window = window
        self.reason = reason
        self.transient = transient
        self.feed: str | None = None
        self.feed_id: str | None = None
        self.checked_at: datetime | None = None
        self.conn_id: str | None = None

    def __str__(self) -> str:
        return f"could not check {self.source}: {self.reason}"

    def to_json(self) -> dict[str, Any]:
        """What is stored in place of a report.

        >>> PartitionCheckError("s3://logs/%s", None, "denied").to_json()
        {'version': 1, 'complete': False, 'error': 'denied', 'source': 's3://logs/%s', 'window': None}
        """
        # "complete" lets a task read this record as it would a report.
        record = {"complete": False, "error": self.reason, "source": self.source}
        of_gate = {name: value for name in ("feed", "feed_id", "checked_at") if (value := getattr(self, name))}
        return FAILED_CHECK.dump(record | {"window": self.window and window_to_json(self.window)} | of_gate)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> PartitionCheckError:
        """The error that ``to_json`` wrote.

        :param data: The stored record.

        >>> PartitionCheckError.from_json(PartitionCheckError("s3://logs/%s", None, "denied").to_json()).reason
        'denied'
        """
        record = FAILED_CHECK.load(data, FailedCheck)
        error = cls(record.source, record.window, record.error)
        error.feed, error.feed_id, error.checked_at = record.feed, record.feed_id, record.checked_at
        return error


CheckOutcome = CompletenessReport | PartitionCheckError


def outcome_from_json(data: Mapping[str, Any]) -> CheckOutcome:
    """What a gate left in XCom."""
    return (PartitionCheckError if "error" in data else CompletenessReport).from_json(data)


@contextmanager
def as_check_error(source: str, window: Window | None) -> Iterator[None]:
    """Turn a store's failure into "could not check". Any other error is a bug, and stays what it is."""
    try:
        yield
    except StoreError as error:
        raise PartitionCheckError(source, window, error.reason, error.transient) from error.__cause__
