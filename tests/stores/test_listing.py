"""Each of the five stores lists what was written, through an Airflow connection."""

import os
from contextlib import nullcontext
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from airflow_business_calendar import Feed
from airflow_business_calendar.feeds.stores import StoreError
from tests.sensors.driver import jumping_clock
from tests.stores.proxy import HANG

pytestmark = pytest.mark.slow

ODD_NAMES = ["a b", "a+b", "a#b", "a?b=c", "a%20b", "a&b", "a[0]*", "é😀", "a:b@c", "{a}"]


def test_a_file_has_its_size_and_its_time(site):
    site.put("day/05.csv", body=b"12345")
    site.put("day/06.csv")
    first, second = site.files("day/05.csv", "day/06.csv", "day/07.csv")
    assert (first.key, first.size, second.key, second.size) == ("day/05.csv", 5, "day/06.csv", 1)
    assert first.modified.tzinfo is UTC
    assert abs(first.modified - datetime.now(UTC)) < timedelta(minutes=5)


def test_a_file_is_read_whole(site):
    def read(key):
        return site.hook().read(replace(site.root, path=site.root.path + key))

    content = bytes(range(256)) * 1200
    site.put("day/list é#1.json", body=content)
    site.put("day/empty", body=b"")
    assert read("day/list é#1.json") == content
    assert [read(key) for key in ("day/empty", "day/absent", "day/empty/x")] == [b"", None, None]
    site.stand_in.deny()
    with pytest.raises(StoreError):
        read("day/empty")


def test_a_prefix_is_text_and_reaches_into_folders(site):
    wanted = ["h_0", "h_01/a", "h_01/deep/er/b", "h_0x"]
    site.put("h_", "h_1", "g/h_0", *wanted)
    assert site.keys("h_0") == wanted


def test_prefixes_that_overlap_give_each_file_once(site):
    keys = [f"day_{hour}#0.gz" for hour in range(24)]
    site.put(*keys)
    assert site.keys(*(f"day_{hour}" for hour in range(24))) == sorted(keys)


def test_a_folder_is_told_from_one_whose_name_is_longer(site):
    keys = [f"hour={hour}/part" for hour in range(13)]
    site.put(*keys)
    assert site.keys("hour=1/", "hour=10/", "hour=2/") == ["hour=1/part", "hour=10/part", "hour=2/part"]
    assert site.keys(*(f"hour={hour}/" for hour in range(24))) == sorted(keys)


def test_odd_characters_in_prefixes_and_names(site):
    keys = [f"{name}/{name}" for name in ODD_NAMES]
    site.put(*keys)
    assert site.keys(*(f"{name}/" for name in ODD_NAMES)) == sorted(keys)


def test_a_listing_is_never_an_old_one(site):
    store = site.hook()
    site.put("day/a")
    assert site.keys("day/", store=store) == ["day/a"]
    site.put("day/b")
    site.put("day/a", body=b"longer")
    assert [(file.key, file.size) for file in site.files("day/", store=store)] == [("day/a", 6), ("day/b", 1)]


def test_an_empty_bucket_is_an_answer_and_a_missing_one_is_not(site):
    assert site.keys("day/05/", "day/06/") == []
    with pytest.raises(StoreError, match=r"NoSuchBucket|there is no (bucket|folder)") as caught:
        replace(site, bucket="mistyped").keys("day/05/", "day/06/")
    assert not caught.value.transient


@pytest.mark.parametrize(
    ("scheme", "option"),
    [("gs", "requests_timeout"), ("abfs", "read_timeout"), ("sftp", "connect_timeout"), ("sftp", "timeout")],
)
def test_a_store_that_hangs_is_given_up_on_for_now(new_site, scheme, option):
    site = new_site(scheme)
    site.stand_in.proxy.fail(HANG)
    no_pauses = nullcontext() if scheme == "sftp" else jumping_clock(datetime.now(UTC).isoformat())
    with no_pauses, pytest.raises(StoreError, match=r"Timeout|timed out") as caught:
        site.keys("day/", store=site.hook(**{option: 0.1}))
    assert caught.value.transient


def test_nearby_keys_come_from_the_closest_folder_that_has_any(site):
    site.put("2026/02/a", *(f"2026/03/{day}/part" for day in range(1, 8)))
    feed = Feed("orders", f"{site.url}/%Y/%m/%d/", every="day", conn_id=site.conn_id)
    nearby = feed.check(start="2026-03-01T00:00Z", end="2026-03-03T00:00Z").nearby_keys
    assert [key.partition("2026/")[2] for key in nearby] == [f"03/{day}/part" for day in range(1, 6)]


def test_a_limit_ends_a_listing_early(site):
    site.put(*(f"day/{number}" for number in range(5)))
    assert len(list(site.hook().files(site.root, [f"{site.root.path}day/"], limit=3))) == 3


def test_an_azure_blob_in_the_archive_is_told(new_site):
    site = new_site("abfs")
    site.put("day/archived", "day/cool")
    for name, tier in (("archived", "Archive"), ("cool", "Cool")):
        site.stand_in.client.get_blob_client(site.bucket, f"day/{name}").set_standard_blob_tier(tier)
    assert [file.is_archived for file in site.files("day/")] == [True, False]


@pytest.mark.parametrize("scheme", ["s3", "gs", "abfs"])
def test_a_bucket_is_listed_in_a_few_requests_and_never_from_its_root(new_site, scheme):
    site = new_site(scheme)
    prefixes = [f"{region}/2026-03-01/shard={shard:03}/" for region in ("eu", "us") for shard in range(1000)]
    keys = [prefix + "part" for prefix in prefixes[::100]]
    site.put(*keys)
    queries = site.stand_in.proxy.queries
    queries.clear()
    assert site.keys(*prefixes) == keys
    listed = [query.get("prefix", [""])[0] for query in queries if scheme != "gs" or "maxResults" in query]
    assert len(listed) <= 3
    assert all(prefix.startswith(("eu/2026-03-01/shard=", "us/2026-03-01/shard=")) for prefix in listed)


@pytest.mark.parametrize("scheme", ["sftp", "file"])
def test_links_are_followed_and_other_oddities_left_out(new_site, scheme):
    site = new_site(scheme)
    site.put("real/data", body=b"12345")
    day = getattr(site.stand_in, "server", site.stand_in).folder / site.bucket / "day"
    (day / "empty").mkdir(parents=True)
    (day / "file").symlink_to("../real/data")
    (day / "folder").symlink_to("../real")
    (day / "broken").symlink_to("../nothing")
    (day / "loop").symlink_to(".")
    (day.parent / "real" / "back").symlink_to("../day")
    os.mkfifo(day / "pipe")
    assert [(file.key, file.size) for file in site.files("day/")] == [("day/file", 5), ("day/folder/data", 5)]
    assert site.keys("real/data/") == []


@pytest.mark.parametrize("scheme", ["sftp", "file"])
def test_a_name_that_is_not_utf_8_does_not_spoil_its_folder(new_site, scheme):
    site = new_site(scheme)
    site.put("day/05.csv", os.fsdecode(b"day/caf\xe9.txt"))
    assert site.keys("day/05") == ["day/05.csv"]
