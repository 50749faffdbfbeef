"""What a bucket holds for each hour, as running totals."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from airflow_business_calendar.clock import Window, to_utc
from airflow_business_calendar.partitions.hours import expected_hours
from airflow_business_calendar.partitions.listing import Lister, as_check_error
from airflow_business_calendar.partitions.pattern import KeyPattern, Label, is_data
from airflow_business_calendar.partitions.scan import scan
from airflow_business_calendar.partitions.spec import PartitionSpec


@dataclass(slots=True)
class Files:
    """The objects seen for one hour. ``first`` and ``newest`` are LastModified times, in UTC."""

    count: int = 0
    size: int = 0
    first: datetime | None = None
    newest: datetime | None = None

    def add(self, found: Mapping[str, Any]) -> None:
        modified = to_utc(found["LastModified"])
        self.count += 1
        self.size += found["Size"]
        self.first = min(modified, self.first or modified)
        self.newest = max(modified, self.newest or modified)


@dataclass(frozen=True)
class Inventory:
    """Counts a source's data files and markers by hour."""

    lister: Lister
    spec: PartitionSpec
    one_by_one: bool = False
    """Ask for each hour's own prefix, rather than for what the hours share."""
    on_page: Callable[[int], None] | None = None

    def data(self, hours: Collection[datetime], *, enough_bytes: int | None) -> dict[datetime, Files]:
        """Each hour's data files: all of them, or only until there is one and they add up to ``enough_bytes``."""
        marker = self.spec.marker

        def counts(key: str) -> bool:
            return is_data(key) and not (marker and marker.label_of(key))

        def is_enough(files: Files) -> bool:
            return enough_bytes is not None and files.count > 0 and files.size >= enough_bytes

        return self._count(self.spec.pattern, hours, counts, is_enough)

    def markers(self, hours: Collection[datetime]) -> dict[datetime, Files]:
        """Each hour's first marker. Empty if the source has none."""
        if self.spec.marker is None:
            return {}
        return self._count(self.spec.marker, hours, lambda _key: True, lambda files: files.count > 0)

    def _count(
        self,
        pattern: KeyPattern,
        hours: Collection[datetime],
        counts: Callable[[str], bool],
        is_enough: Callable[[Files], bool],
    ) -> dict[datetime, Files]:
        labels = {hour: pattern.label_at(self.spec.key_time(hour)) for hour in hours}
        totals = {label: Files() for label in labels.values()}
        labels_under: dict[str, list[Label]] = defaultdict(list)
        for label in totals:
            labels_under[pattern.prefix(label)].append(label)

        def is_answered(prefix: str) -> bool:
            return all(is_enough(totals[label]) for label in labels_under[prefix])

        for prefixes in [[prefix] for prefix in labels_under] if self.one_by_one else [list(labels_under)]:
            wanted = {label for prefix in prefixes for label in labels_under[prefix]}
            for objects in scan(self.lister, pattern.bucket, prefixes, is_answered):
                for found in objects:
                    if (named := pattern.label_of(found["Key"])) and named in wanted and counts(found["Key"]):
                        totals[named].add(found)
                if self.on_page:
                    self.on_page(len(objects))
        return {hour: totals[label] for hour, label in labels.items()}


@dataclass(frozen=True, slots=True)
class HourSurvey:
    """All that arrived for the hour that starts at ``hour``, and when its marker was written."""

    hour: datetime
    files: Files
    marked_at: datetime | None


def survey_hours(
    lister: Lister, spec: PartitionSpec, window: Window, on_page: Callable[[int], None] | None = None
) -> list[HourSurvey]:
    """Read every key of each expected hour. ``on_page`` is told how many keys each request brought."""
    hours = expected_hours(spec, window)
    inventory = Inventory(lister, spec, on_page=on_page)
    with as_check_error(spec.source, window):
        markers, data = inventory.markers(hours), inventory.data(hours, enough_bytes=None)
    return [HourSurvey(hour, data[hour], markers[hour].first if markers else None) for hour in hours]
