"""However the pages fall, the scan finds what looking at every key finds."""

import random
from collections import Counter

import pytest

from airflow_business_calendar import Window
from airflow_business_calendar.partitions import Lister, PartitionSpec, survey_hours
from airflow_business_calendar.partitions.check import refresh
from tests.partitions.support import DIRECTORY_BUCKET, FakeS3, at, check, key

# A pattern, and the start of its keys written without the package.
LAYOUTS = [
    ("e/%Y/%m/%d/%H/", "e/{t:%Y/%m/%d/%H}/"),
    ("e/%Y/%-m/%-d/%-H/", "e/{t.year}/{t.month}/{t.day}/{t.hour}/"),
    ("e/%Y-%m-%d_%-H#*", "e/{t:%Y-%m-%d}_{t.hour}#"),
    ("e/%Y-%m-%d_%-H*", "e/{t:%Y-%m-%d}_{t.hour}{separator}"),
    ("e/%Y-%m-%d/%-H**", "e/{t:%Y-%m-%d}/{t.hour}/"),
    ("%Y%m%d%H*", "{t:%Y%m%d%H}"),
    ("%H/%d.%m.%Y é*", "{t:%H/%d.%m.%Y} é"),
    ("e/%Y%m%d/*=%H=*", "e/{t:%Y%m%d}/{separator}={t:%H}="),
    ("*/%Y%m%d%H/", "{separator}/{t:%Y%m%d%H}/"),
]
NAMES = [start + end for start in ("", " ", "!", "a", "z", "~", "é", "😀") for end in ("a", "b", "~~")]
PAGE_LIMITS = [[1000], [1], [2, 0, 7], [0, 0, 3], [30], [5, 1000]]


def random_bucket(rng, shape):
    """A bucket with data and decoys from 28 February to 2 March, and the bytes of data that each hour has."""
    sizes, owners = {}, {}
    for hour in range(-8, 32):
        for name in rng.sample(NAMES, rng.choice([0, 0, 1, 2, 5, 24])):
            start = shape.format(t=at(hour), separator=rng.choice("#-_~é"))
            sizes[start + name], owners[start + name] = rng.randrange(4), at(hour)
            if rng.random() < 0.3:
                sizes[start + rng.choice(["/", "_$folder$", "/_SUCCESS", "/_temporary/a"])] = 9
    client = FakeS3(["!", "e/", "zz"], rng.choice(PAGE_LIMITS))
    for name, size in sizes.items():
        client.put(name, size)
    totals = Counter()
    for name, hour in owners.items():
        totals[hour] += sizes[name]
    return client, Counter(owners.values()), totals


@pytest.mark.parametrize("bucket", ["exports", DIRECTORY_BUCKET])
@pytest.mark.parametrize(("pattern", "shape"), LAYOUTS)
def test_the_scan_agrees_with_what_was_written(pattern, shape, bucket):
    for seed in range(4 if bucket == DIRECTORY_BUCKET else 15):
        rng = random.Random(f"{pattern} {seed}")
        client, counts, sizes = random_bucket(rng, shape)
        first, last = sorted(rng.sample(range(-8, 33), 2))
        expected = [at(hour) for hour in range(first, last)]
        options = {"bucket_name": bucket, "min_bytes": rng.choice([0, 0, 3, 30])}
        spec, window = PartitionSpec.of(pattern, **options), Window(at(first), at(last))
        present = tuple(hour for hour in expected if counts[hour] and sizes[hour] >= spec.min_bytes)

        assert check(client, pattern, start=window.start, end=window.end, **options).present == present, seed
        early = check(client, pattern, start=window.start, end=window.end, now=at(rng.randint(first, last)), **options)
        assert refresh(Lister(client), spec, early, at(99)).present == present, seed
        surveyed = {
            found.hour: (found.files.count, found.files.size) for found in survey_hours(Lister(client), spec, window)
        }
        assert surveyed == {hour: (counts[hour], sizes[hour]) for hour in expected}, seed


def test_an_empty_page_is_not_the_end():
    assert check(FakeS3(map(key, range(24)), page_limits=[0, 0, 0, 5])).complete
