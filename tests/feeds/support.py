"""The day that most of these tests check, and an in-memory bucket for what moto is too slow or too kind for."""

import random
from bisect import bisect_left, bisect_right, insort
from datetime import UTC, date, datetime, timedelta
from itertools import cycle

from airflow_business_calendar import check_partitions
from airflow_business_calendar.feeds import PartitionStatus, Reason
from airflow_business_calendar.feeds.poll import poll
from airflow_business_calendar.feeds.stores.s3 import S3Store

DAY = date(2026, 3, 1)
MIDNIGHT = datetime(2026, 3, 1, tzinfo=UTC)
MUCH_LATER = datetime(2040, 1, 1, tzinfo=UTC)
LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)
PATTERN = "s3://exports/events/%Y-%m-%d/%H/"
MARKER = "events/%Y-%m-%d/%H/_SUCCESS"
DIRECTORY_BUCKET = "exports--use1-az4--x-s3"


def at(hours, minutes=0, seconds=0):
    """An instant, counted from the start of DAY."""
    return MIDNIGHT + timedelta(hours=hours, minutes=minutes, seconds=seconds)


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def hours(*numbers):
    return tuple(map(at, numbers))


def all_but(*gaps):
    return [hour for hour in range(24) if hour not in gaps]


def key(hour, name="part-0"):
    """A key of PATTERN."""
    return f"events/{at(hour):%Y-%m-%d/%H}/{name}"


def check(client, pattern=PATTERN, **arguments):
    """Check DAY long after its deadline, unless told otherwise."""
    window = {} if "start" in arguments else {"day": DAY}
    return check_partitions(client, pattern, **{**window, "now": MUCH_LATER, **arguments})


def hourly_partitions(starts, missing=(), pending=(), due_after=timedelta(hours=1)):
    """For a report that is made by hand. `missing` and `pending` are positions in `starts`."""
    gaps = dict.fromkeys(pending, ("pending", Reason.NOT_DUE)) | dict.fromkeys(missing, ("missing", Reason.NO_FILES))
    statuses = []
    for position, start in enumerate(starts):
        end, (state, reason) = start + timedelta(hours=1), gaps.get(position, ("present", None))
        statuses.append(PartitionStatus(start, end, state=state, reason=reason, due_at=end + due_after))
    return tuple(statuses)


def poll_again(client, feed, report, now, memory=None):
    return poll(S3Store(client), feed, report, now, memory)


class FakeS3:
    """``list_objects_v2`` as S3 documents it. ``page_limits`` are the most keys that its pages hold, in turn."""

    def __init__(self, keys=(), page_limits=(1000,)):
        self._keys = sorted(set(keys))
        self._details = {}
        self._page_limits = cycle(page_limits)
        self.requests = []
        self.keys_read = 0

    def put(self, key, size=1, last_modified=LONG_AGO, **fields):
        if bisect_left(self._keys, key) == bisect_right(self._keys, key):
            insort(self._keys, key)
        self._details[key] = {"Size": size, "LastModified": last_modified, **fields}

    def delete(self, key):
        self._keys.remove(key)

    def list_objects_v2(self, **request):
        self.requests.append(request)
        listed, skip = self._listed(request), 0
        if token := request.get("ContinuationToken"):
            _, prefix, after, skip = token
            assert prefix == request["Prefix"], "a token continues only its own listing"
            listed = self._listed({**request, **after})
        else:
            after = {name: request[name] for name in request.keys() & {"StartAfter"}}
        page = [self._keys[index] for index in listed[skip:][: min(request["MaxKeys"], next(self._page_limits))]]
        self.keys_read += len(page)
        response = {"KeyCount": len(page), "IsTruncated": skip + len(page) < len(listed)}
        if page:
            plain = {"Size": 1, "LastModified": LONG_AGO}
            response["Contents"] = [{"Key": key, **self._details.get(key, plain)} for key in page]
        if response["IsTruncated"]:
            response["NextContinuationToken"] = (len(self.requests), request["Prefix"], after, skip + len(page))
        return response

    def _listed(self, request):
        """The positions of the keys that a request lists, in the order in which it lists them."""
        prefix = request["Prefix"]
        first, end = bisect_left(self._keys, prefix), bisect_left(self._keys, prefix + "\U0010ffff")
        if request["Bucket"] != DIRECTORY_BUCKET:
            return range(max(first, bisect_right(self._keys, request.get("StartAfter", ""))), end)
        assert "StartAfter" not in request, "a directory bucket has no StartAfter"
        assert prefix == "" or prefix.endswith("/"), "a directory bucket lists only folders"
        return random.Random(0).sample(range(first, end), end - first)
