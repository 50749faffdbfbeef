"""One look at a bucket: which hours are present, pending and missing."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, date, datetime
from typing import Any

from airflow_business_calendar.clock import HOUR, Window, as_instant
from airflow_business_calendar.partitions.hours import expected_hours, given_window
from airflow_business_calendar.partitions.inventory import Files, Inventory
from airflow_business_calendar.partitions.listing import Lister, as_check_error
from airflow_business_calendar.partitions.report import CompletenessReport
from airflow_business_calendar.partitions.scan import nearby_keys
from airflow_business_calendar.partitions.spec import PartitionSpec

_FEW_HOURS = 4


def check_partitions(
    s3_client: Any,
    key_pattern: str,
    *,
    day: date | str | None = None,
    start: datetime | str | None = None,
    end: datetime | str | None = None,
    now: datetime | None = None,
    requester_pays: bool = False,
    **options: Any,
) -> CompletenessReport:
    """Check once which hours of ``day``, or of ``start`` up to ``end``, are in S3 at ``now`` (default: the clock).

    ``options`` are the sensor's: ``bucket_name``, ``timezone``, ``key_timezone``, ``arrival_delay``, ``buffer``,
    ``marker_pattern``, ``settle``, ``min_bytes``, ``hour_label``, ``optional_hours``, ``allow_missing``, and
    ``expected_on`` with ``rules`` and ``base_day``. Raises ``PartitionCheckError`` if S3 does not answer the question.
    """
    spec = PartitionSpec.of(key_pattern, **options)
    window = given_window(day, start, end, spec.timezone)
    if window is None:
        raise ValueError("there is no window to check. Give day=, or start= and end=.")
    now = datetime.now(UTC) if now is None else as_instant(now, "now")
    return refresh(Lister(s3_client, requester_pays), spec, unchecked_report(spec, window, now), now)


def unchecked_report(spec: PartitionSpec, window: Window, now: datetime) -> CompletenessReport:
    """What is known before S3 is asked: every expected hour is pending."""
    hours = expected_hours(spec, window)
    due_after = spec.arrival_delay + spec.buffer
    return CompletenessReport(
        source=spec.source,
        marker=None if spec.marker is None else str(spec.marker),
        window=window,
        checked_at=now,
        deadline=hours[-1] + HOUR + due_after if hours else window.end,
        expected=hours,
        present=(),
        pending=hours,
        missing=(),
        due_after=due_after,
        allow_missing=spec.allow_missing,
    )


def earliest_presence(spec: PartitionSpec, report: CompletenessReport) -> dict[datetime, datetime]:
    """For each hour that is not present, the earliest time at which it can be."""
    settles_at = dict(report.unsettled)
    return {hour: max(spec.ready_at(hour), settles_at.get(hour, hour)) for hour in report.missing + report.pending}


def refresh(lister: Lister, spec: PartitionSpec, previous: CompletenessReport, now: datetime) -> CompletenessReport:
    """The report at ``now``. S3 is asked only about the hours that were not present before and can be by now."""
    if not previous.expected:
        return replace(previous, checked_at=now)
    asked = [hour for hour, earliest in earliest_presence(spec, previous).items() if earliest <= now]
    inventory = Inventory(lister, spec, one_by_one=bool(previous.present) and len(asked) <= _FEW_HOURS)
    with as_check_error(previous.source, previous.window):
        # Markers first: files that are read after a marker was seen are the final ones.
        marked = {hour for hour, markers in inventory.markers(asked).items() if markers.count}
        files = inventory.data(
            [hour for hour in asked if _files_matter(spec, hour, hour in marked)],
            enough_bytes=None if spec.settle else spec.min_bytes,
        )
    report = _judge(spec, previous, {hour: files.get(hour, Files()) for hour in asked}, marked, now)
    if not report.missing or marked or any(seen.count for seen in files.values()) or _has_seen_keys(spec, report):
        return replace(report, nearby_keys=())
    return report if previous.missing else replace(report, nearby_keys=keys_near(lister, spec, asked))


def _files_matter(spec: PartitionSpec, hour: datetime, marked: bool) -> bool:
    return spec.marker is None or bool(spec.settle or spec.min_bytes) or (spec.is_optional(hour) and not marked)


def _judge(
    spec: PartitionSpec,
    previous: CompletenessReport,
    files: dict[datetime, Files],
    marked: set[datetime],
    now: datetime,
) -> CompletenessReport:
    unsettled = {hour: at for hour, at in previous.unsettled if hour not in files}
    if spec.settle:
        unsettled |= {
            hour: at for hour, seen in files.items() if seen.newest and (at := seen.newest + spec.settle) > now
        }
    present = set(previous.present) | {
        hour
        for hour, seen in files.items()
        if hour not in unsettled and _counts(spec, hour, seen, hour in marked, overdue=now >= previous.due_at(hour))
    }
    last_due = previous.due_at(previous.expected[-1])
    deadline = min(max([last_due, *unsettled.values()]), last_due + spec.settle)
    absent = [hour for hour in previous.expected if hour not in present]
    pending = {hour for hour in absent if now < (deadline if hour in unsettled else previous.due_at(hour))}
    return replace(
        previous,
        checked_at=now,
        deadline=deadline,
        present=tuple(sorted(present)),
        pending=tuple(sorted(pending)),
        missing=tuple(hour for hour in absent if hour not in pending),
        unsettled=tuple(sorted(unsettled.items())),
        undersized=tuple(
            hour
            for hour in absent
            if hour not in unsettled
            and (seen := files.get(hour))
            and (seen.count or hour in marked)
            and seen.size < spec.min_bytes
        ),
    )


def _counts(spec: PartitionSpec, hour: datetime, files: Files, marked: bool, *, overdue: bool) -> bool:
    finished = marked if spec.marker else files.count > 0
    if finished and files.size >= spec.min_bytes:
        return True
    # Only its limit tells an empty hour from a late one. Files that still lack their marker are not an empty hour.
    return overdue and spec.is_optional(hour) and (finished or not files.count)


def _has_seen_keys(spec: PartitionSpec, report: CompletenessReport) -> bool:
    return bool(report.unsettled) or not all(map(spec.is_optional, report.present))


def keys_near(lister: Lister, spec: PartitionSpec, hours: Iterable[datetime]) -> tuple[str, ...]:
    """A few keys that exist close to where these hours' keys should be."""
    pattern = spec.marker or spec.pattern
    return nearby_keys(lister, pattern.bucket, {pattern.prefix(pattern.label_at(spec.key_time(h))) for h in hours})
