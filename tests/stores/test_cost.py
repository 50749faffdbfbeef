"""What a check of a feed with dimensions costs, in requests and in memory."""

from datetime import timedelta
from itertools import product

import pytest

from airflow_business_calendar import Feed
from airflow_business_calendar.feeds.stores.s3 import _Bucket
from tests.feeds.support import DAY, MUCH_LATER, FakeS3, at
from tests.stores.flat_folder import SCHEMES, absent_day
from tests.stores.stand_ins import STAND_INS

REGIONS = ["ap", "eu", "us"]


def quarter_hours_in_three_regions(layout="logs/region={region}/dt=%Y-%m-%d/%H%M/"):
    """A feed, and a bucket that holds DAY and the 12 days on either side."""

    feed = Feed("logs", f"s3://exports/{layout}", every=timedelta(minutes=15), require={"region": REGIONS})
    starts = [at(0, 15 * quarter) for quarter in range(-12 * 96, 13 * 96)]
    keys = (start.strftime(layout).format(region=region) + "part-0" for start, region in product(starts, REGIONS))
    return feed, FakeS3(keys)


def shards_in_a_day(count):
    """A feed, and a bucket that holds DAY and the day on either side, each with a marker."""

    pattern = "s3://exports/orders/%Y-%m-%d/shard-{shard:05}.parquet"
    names = ["_SUCCESS", *(f"shard-{shard:05}.parquet" for shard in range(count))]
    keys = (f"orders/{at(24 * day):%Y-%m-%d}/{name}" for day in (-1, 0, 1) for name in names)
    return Feed("orders", pattern, every="day", require={"shard": range(count)}), FakeS3(keys)


def prefixes_listed(feed, bucket):
    """Check DAY, which has to be complete, and give the prefix of each request."""
    assert feed.check(day=DAY, now=MUCH_LATER, client=bucket).complete
    return [request["Prefix"] for request in bucket.requests]


@pytest.mark.parametrize(
    "layout",
    ["logs/region={region}/dt=%Y-%m-%d/%H%M/", "{region}/%Y/%m/%d/%H%M/", "logs/%Y-%m-%d/%H%M/{region}/"],
)
def test_three_regions_of_quarter_hours_take_few_requests_and_none_at_the_root(layout):
    listed = prefixes_listed(*quarter_hours_in_three_regions(layout))
    assert len(listed) <= (6 if "=" in layout else 3)  # Three more look for partitionBy's staging files.
    assert "" not in listed


def test_a_thousand_shards_take_two_requests_at_most():
    listed = prefixes_listed(*shards_in_a_day(1000))
    assert len(listed) <= 2
    assert all(prefix.startswith("orders/2026-03-01/shard-00") for prefix in listed)


@pytest.mark.slow
@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_flat_folder_is_listed_once_when_a_day_is_absent(scheme, monkeypatch):
    if scheme != "s3":
        STAND_INS["sftp" if scheme == "file" else scheme]().require_all()
    monkeypatch.setattr("airflow_business_calendar.feeds.hints._MOST_NAMES", 10)
    monkeypatch.setattr("airflow_business_calendar.feeds.stores.blobs._PAGE", 50)
    monkeypatch.setitem(_Bucket.page.__kwdefaults__, "size", 50)
    names, _ = absent_day(scheme, 600)
    assert 600 <= names < 900
