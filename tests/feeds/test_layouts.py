"""The known sources of docs/reference/feeds.md, as printed there, and awkward keys, on real servers."""

from datetime import date, timedelta

import pytest

from airflow_business_calendar import Feed
from tests.feeds.support import DAY, LONG_AGO, MARKER, MUCH_LATER, all_but, at, check, hours, key, utc
from tests.test_docs import ROOT, samples

pytestmark = pytest.mark.slow

TRAIL = "AWSLogs/111122223333/CloudTrail/us-east-1/2026/03/01/111122223333_CloudTrail_us-east-1_20260301T{h:02}10Z_a1"
SPARK = "events/dt=2026-03-01/hour={h:02}"

# For each recipe: the keys of a delivered hour, and those of an hour that only looks delivered.
LAYOUTS = {
    "gh_archive": (["2026-03-01-{h}.json.gz"], ["2026-03-01-{h}.json.gz.tmp", "2026-03-02-{h}.json.gz"]),
    "amplitude": (["123456/123456_2026-03-01_{h}#0.json.gz"], ["123456/123456_2026-03-01_{h}_complete"]),
    "amplitude_with_marker": (
        ["123456/123456_2026-03-01_{h}#0.json.gz", "123456/123456_2026-03-01_{h}_complete"],
        ["123456/123456_2026-03-01_{h}#0.json.gz"],
    ),
    "firehose": (
        ["2026/03/01/{h:02}/clicks-1-2026-03-01-{h:02}-12-33-5f0c2a9e.gz"],
        ["2026/03/01/{h:02}/", "processing-failed/2026/03/01/{h:02}/clicks-1.gz"],
    ),
    "spark": (
        [SPARK + "/part-00000.parquet", SPARK + "/_SUCCESS"],
        [SPARK + "/part-00000.parquet", SPARK + "/_temporary/0/_SUCCESS"],
    ),
    "spark_partition_by": (
        ["events/dt=2026-03-01/hour={h}/part-00000.parquet"],
        [
            "events/dt=2026-03-01/hour={h}_$folder$",
            "events/dt=2026-03-01/hour={h}/_SUCCESS",
            "events/dt=2026-03-01/hour={h}/_temporary/0/part-00000.parquet",
            "events/.spark-staging-1f/dt=2026-03-01/hour={h}/part-00000.parquet",
        ],
    ),
    "cloudfront": (["cf/E2ABCDEF.2026-03-01-{h:02}.a1b2c3d4.gz"], ["cf/E9OTHER.2026-03-01-{h:02}.a1b2c3d4.gz"]),
    "cloudtrail": ([TRAIL + ".json.gz"], [TRAIL.replace("us-east-1", "eu-west-1") + ".json.gz"]),
    "mixpanel": (
        ["1234567/2026/03/01/{h:02}/export.json.gz", "1234567/2026/03/01/{h:02}/complete"],
        ["1234567/2026/03/01/{h:02}/export.json.gz"],
    ),
    "wikimedia": (["2026/2026-03/pageviews-{end:%Y%m%d-%H}0000.gz"], ["2026/2026-03/projectviews-{end:%Y%m%d-%H}0000"]),
}


@pytest.fixture(scope="module")
def page():
    namespace = {}
    for sample in samples(ROOT / "docs" / "reference" / "feeds.md"):
        exec(sample, namespace)
    return namespace


@pytest.fixture(scope="module")
def recipes(page):
    """The hourly ones. "events" has a day's marker, and is in test_recipes.py with the rest."""
    feeds = {name: value for name, value in page.items() if isinstance(value, Feed) and name != "events"}
    return {name: feed for name, feed in feeds.items() if feed.every == "hour" and not feed.require}


def deliver(s3, shapes, numbers):
    for hour in numbers:
        for shape in shapes:
            name = shape.format(h=hour, end=at(hour + 1))
            s3.put("exports", name, b"" if name.endswith(("/", "$", "_SUCCESS", "complete")) else b"x", LONG_AGO)


def test_every_recipe_is_tested(recipes):
    assert recipes.keys() == LAYOUTS.keys()


def test_kafka_connect_needs_each_kafka_partition(s3, page):
    shape = "topics/clicks/year=2026/month=03/day=01/hour={{h:02}}/clicks+{}+0000012345.avro"
    deliver(s3, [shape.format(1)], [0, 1])
    deliver(s3, [shape.format(n) for n in range(12)], [0])
    report = page["kafka_connect"].check(start=at(0), end=at(2), client=s3.client)
    assert (report.present, report.missing, report.count("missing")) == (hours(0), hours(1), 11)


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_recipe_finds_the_gaps_and_then_the_whole_day(s3, recipes, name):
    delivered, decoys = LAYOUTS[name]
    deliver(s3, delivered, all_but(1, 13, 23))
    deliver(s3, decoys, [1, 13])

    report = recipes[name].check(day=DAY, now=MUCH_LATER, client=s3.client)
    assert (report.missing, report.pending, report.complete) == (hours(1, 13, 23), (), False)

    deliver(s3, delivered, [1, 13, 23])
    report = recipes[name].check(day=DAY, now=MUCH_LATER, client=s3.client)
    assert (report.present, report.complete) == (hours(*range(24)), True)


def test_gh_archives_real_gap(s3, page):
    def missing(day):
        return page["gh_archive"].check(day=day, client=s3.client).missing

    deliver(s3, ["2018-10-21-{h}.json.gz"], range(23))
    deliver(s3, ["2018-10-22-{h}.json.gz"], range(2, 24))
    assert missing(date(2018, 10, 21)) == (utc("2018-10-21 23:00"),)
    assert missing("2018-10-22") == (utc("2018-10-22 00:00"), utc("2018-10-22 01:00"))


@pytest.mark.parametrize(
    ("written", "stored"),
    [("my exports", "my exports"), ("a#b?c", "a#b?c"), ("a+b", "a+b"), ("50%/a%20b%%H", "50%/a%20b%H"), ("é日", "é日")],
)
def test_awkward_characters_stand_for_themselves(s3, written, stored):
    deliver(s3, [stored + "/2026-03-01 {h}" + stored + ".gz"], [0, 2])
    pattern = f"s3://exports/{written}/%Y-%m-%d %-H{written}.gz"
    report = check(s3.client, pattern, start=at(0), end=at(3))
    assert (report.present, report.missing) == (hours(0, 2), hours(1))


class ShortPages:
    """A real client whose pages hold two keys, so that a small bucket takes the tokens and skips of a large one."""

    def __init__(self, client):
        self._client = client
        self.requests = []

    def list_objects_v2(self, **request):
        self.requests.append(request)
        return self._client.list_objects_v2(**{**request, "MaxKeys": 2})


@pytest.mark.parametrize(
    ("pattern", "shape"),
    [
        ("%Y/%m/%d/%H/", "2026/03/01/{h:02}/"),
        ("%Y/%m/%d/%-H/", "2026/03/01/{h}/"),
        ("%Y/%m/%d/%-H**", "2026/03/01/{h}/"),
        ("%Y/%m/%d/%-H*", "2026/03/01/{h}_"),
        ("é &/%Y-%m-%d_%-H#*", "é &/2026-03-01_{h}#"),
        ("cf/E.%Y-%m-%d-%H.*", "cf/E.2026-03-01-{h:02}."),
    ],
)
def test_a_real_server_is_read_page_by_page(s3, pattern, shape):
    deliver(s3, [shape + name for name in "abc"], [0, 1, 3, 10, 11, 20])
    client = ShortPages(s3.client)
    assert check(client, pattern, bucket_name="exports").present == hours(0, 1, 3, 10, 11, 20)
    assert check(client, pattern, bucket_name="exports", start=at(3), end=at(11)).present == hours(3, 10)
    # Each file is counted once: three bytes an hour, never four.
    assert check(client, pattern, bucket_name="exports", min_bytes=3).present == hours(0, 1, 3, 10, 11, 20)
    assert check(client, pattern, bucket_name="exports", min_bytes=4).present == ()


@pytest.mark.parametrize("s3", ["minio"], indirect=True)  # moto 5.1 reads a plus in StartAfter as a space.
def test_a_listing_that_starts_midway_keeps_a_plus_in_the_key(s3):
    deliver(s3, ["utc+0/2026-03-01/{h:02}/" + name for name in "abc"], [0, 1, 20])
    client = ShortPages(s3.client)
    assert check(client, "utc+0/%Y-%m-%d/%H/", bucket_name="exports", start=at(1), end=at(24)).present == hours(1, 20)
    assert any("+" in request.get("StartAfter", "") for request in client.requests)


def test_sizes_and_times_come_from_the_listing(s3):
    s3.put("exports", key(0), b"12345", last_modified=at(1))
    s3.put("exports", key(1), b"1234", last_modified=at(2))
    s3.put("exports", key(2), b"12345", last_modified=at(3, 25))
    report = check(s3.client, start=at(0), end=at(3), now=at(3, 30), min_bytes=5, settle=timedelta(minutes=10))
    assert (report.present, report.undersized, report.unsettled) == (hours(0), hours(1), ((at(2), at(3, 35)),))


def test_markers_may_be_in_another_bucket(s3):
    s3.create_bucket("markers")
    s3.put("markers", key(0, "_SUCCESS"), b"")
    s3.put("exports", key(1, "_SUCCESS"), b"")
    deliver(s3, ["events/2026-03-01/{h:02}/part-0"], [0, 1])
    assert check(s3.client, marker_pattern=f"s3://markers/{MARKER}").present == hours(0)


def test_a_wrong_pattern_shows_the_keys_that_are_there(s3):
    deliver(s3, ["events/2026-03-01/hour={h}/part-0"], [4, 5])
    report = check(s3.client)
    assert report.nearby_keys == ("events/2026-03-01/hour=4/part-0", "events/2026-03-01/hour=5/part-0")
    assert "compare the pattern with these keys: 'events/2026-03-01/hour=4/part-0', " in str(report)
