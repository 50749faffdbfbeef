"""However the pages fall, and in whatever order a store lists, the scan finds what looking at every key finds."""

import hashlib
import random
from collections import Counter

import pytest

from airflow_business_calendar.feeds.stores import Location, StoreError, open_store
from tests.feeds.support import DIRECTORY_BUCKET, LONG_AGO, FakeS3, at, check, key

ROOT = Location("s3", "exports")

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
NAMES = [start + end for start in ("", " ", "!", "a", "z", "~", "é", "😀") for end in ("a", "b", "~z")]
PAGE_LIMITS = [[1000], [1], [2, 0, 7], [0, 0, 3], [30], [5, 1000]]


def random_bucket(rng, shape):
    """A bucket with data and decoys from 28 February to 2 March, and the bytes of data that each hour has."""
    sizes, owners = {}, {}
    separators = "#-~é" if "/{separator}" in f"/{shape}" else "#-_~é"  # a name that starts with _ is hidden
    for hour in range(-8, 32):
        for name in rng.sample(NAMES, rng.choice([0, 0, 1, 2, 5, 24])):
            start = shape.format(t=at(hour), separator=rng.choice(separators))
            sizes[start + name], owners[start + name] = rng.randrange(4), at(hour)
            if rng.random() < 0.3:
                sizes[start + rng.choice(["/", "_$folder$", "/_SUCCESS", "/.a.crc"])] = 9
    client = FakeS3(["!", "e/", "zz"], rng.choice(PAGE_LIMITS))
    for name, size in sizes.items():
        client.put(name, size)
    totals = Counter()
    for name, hour in owners.items():
        totals[hour] += sizes[name]
    return client, Counter(owners.values()), totals


@pytest.mark.parametrize("bucket", ["exports", DIRECTORY_BUCKET])
@pytest.mark.parametrize(("pattern", "shape"), LAYOUTS)
def test_a_check_agrees_with_what_was_written(pattern, shape, bucket):
    for seed in range(4 if bucket == DIRECTORY_BUCKET else 15):
        rng = random.Random(f"{pattern} {seed}")
        client, counts, sizes = random_bucket(rng, shape)
        first, last = sorted(rng.sample(range(-8, 33), 2))
        min_bytes = rng.choice([0, 0, 3, 30])
        expected = [at(hour) for hour in range(first, last)]
        present = tuple(hour for hour in expected if counts[hour] and sizes[hour] >= min_bytes)
        report = check(client, pattern, start=at(first), end=at(last), bucket_name=bucket, min_bytes=min_bytes)
        assert report.present == present, seed


@pytest.mark.parametrize("bucket", ["exports", DIRECTORY_BUCKET])
def test_any_prefixes_give_each_of_their_files_once(bucket):
    root = Location("s3", bucket)
    for seed in range(200):
        rng = random.Random(seed)
        texts = sorted({"".join(rng.choices("01/~", k=rng.randint(1, 6))) for _ in range(80)})
        prefixes = tuple({text[: rng.randint(1, 5)] for text in rng.sample(texts, rng.randint(1, 9))})
        store = open_store(root, FakeS3(texts, rng.choice(PAGE_LIMITS)))
        found = sorted(file.key for file in store.files(root, prefixes) if file.key.startswith(prefixes))
        assert found == [text for text in texts if text.startswith(prefixes)], seed


def test_an_empty_page_is_not_the_end():
    assert check(FakeS3(map(key, range(24)), page_limits=[0, 0, 0, 5])).complete


class Unordered:
    """Lists by a hash of each key, and takes StartAfter for a place in that order."""

    def __init__(self, keys, seed, page_limit=1000):
        self._keys, self._seed, self._page_limit = keys, seed, page_limit

    def list_objects_v2(self, **request):
        start = request.get("ContinuationToken") or ("StartAfter" in request and self._place(request["StartAfter"]))
        listed = [key for key in self._keys if key.startswith(request["Prefix"]) and self._place(key) > (start or "")]
        page = sorted(listed, key=self._place)[: min(request["MaxKeys"], self._page_limit)]
        return {
            "Contents": [{"Key": key, "Size": 1, "LastModified": LONG_AGO} for key in page],
            "IsTruncated": len(page) < len(listed),
            "NextContinuationToken": page and self._place(page[-1]),
        }

    def _place(self, key):
        return hashlib.sha256(f"{self._seed} {key}".encode()).hexdigest()


@pytest.mark.parametrize("present", [range(24), range(0, 24, 2), [3, 17], [9]], ids=len)
def test_a_store_that_lists_in_no_order_gives_the_right_answer(present):
    for seed in range(100):
        assert check(Unordered([key(hour) for hour in present], seed)).present == tuple(map(at, present)), seed


@pytest.mark.parametrize("page_limit", [1, 2, 5, 30])
def test_with_short_pages_it_gives_the_right_answer_or_none(page_limit):
    keys = [key(hour, f"part-{n}") for hour in range(24) for n in range(2)]
    prefixes = [key(hour, "") for hour in range(24)]
    for seed in range(100):
        store = open_store(ROOT, Unordered(keys, seed, page_limit))
        try:
            outcome = sorted(file.key for file in store.files(ROOT, prefixes))
        except StoreError as error:
            outcome = error.reason
        assert outcome == keys or "does not list keys in order" in outcome, seed


def test_a_bucket_that_has_shown_its_order_is_not_asked_to_show_it_again():
    client = FakeS3(map(key, range(18)))
    store = open_store(ROOT, client)
    for requests in (2, 3, 4):
        assert list(store.files(ROOT, [key(hour, "") for hour in range(18, 24)])) == []
        assert len(client.requests) == requests
