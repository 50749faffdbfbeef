"""With no options, each of the five stores gives a partition the same reason."""

from datetime import UTC, datetime, timedelta

import pytest

from airflow_business_calendar import Feed

pytestmark = pytest.mark.slow


def test_each_store_tells_whole_data_from_partial(site):
    site.put("2026030100/a.gz", "2026030102/_metadata", "2026030103/a.gz", "2026030103/_temporary/0/b.gz")
    site.put("2026030104/a.gz", "2026030104/b.gz.filepart", "2026030105/a.gz", "2026030105/a.gz.tmp")
    site.put("2026030101/a.gz", "2026030100/_SUCCESS", "2026030102/_SUCCESS", body=b"")
    feed = Feed("orders", f"{site.url}/%Y%m%d%H/", conn_id=site.conn_id)

    def reasons(feed, later):
        now = datetime.now(UTC) + timedelta(minutes=later)
        return [
            each.reason for each in feed.check(start="2026-03-01T00:00Z", end="2026-03-01T06:00Z", now=now).partitions
        ]

    unfinished = ["upload not finished"] * 2
    assert reasons(feed, 11) == [None, "only empty files", "no files", *unfinished, None]
    assert reasons(feed, 9)[0] == "files still changing"
    marked = reasons(feed.replace(marker_pattern="_SUCCESS"), 0)
    assert marked == [None, "only empty files", "a marker but no data", *unfinished, "no marker"]
