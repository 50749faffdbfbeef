"""``check_partitions``: one check of an hourly source in S3, in the keyword form. Programs import it from here."""

from __future__ import annotations

from datetime import date, datetime
from typing import TYPE_CHECKING, Any

from airflow_business_calendar.feeds.hourly import hourly_feed
from airflow_business_calendar.feeds.options import as_rendered

if TYPE_CHECKING:
    from airflow_business_calendar.feeds.report import CompletenessReport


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
    """Check once which hours of a day or a range are in S3. It is ``Feed.check`` for an hourly feed with no name.

    :param s3_client: A boto3 client.
    :param key_pattern: An hour's keys, as an ``s3://`` URL or relative to ``bucket_name``.
    :param day: One day in ``timezone``.
    :param start: The window's first instant, in place of ``day``.
    :param end: The instant at which the window ends.
    :param now: The time that tells pending from missing. Left out, the clock's.
    :param requester_pays: Accept the charges of a requester-pays bucket.
    :param options: ``bucket_name``, and the sensor's other arguments about the source, which ``Feed`` describes.

    >>> class EmptyBucket:
    ...     def list_objects_v2(self, **request):
    ...         return {"KeyCount": 0}
    >>> len(check_partitions(EmptyBucket(), "s3://exports/%Y/%m/%d/%H/", day="2026-03-01").missing)
    24
    """
    arguments = {name: as_rendered(value) for name, value in {"key_pattern": key_pattern, **options}.items()}
    feed = hourly_feed(**arguments, store_options={"requester_pays": True} if requester_pays else None)
    return feed.check(day=day, start=start, end=end, now=now, client=s3_client)
