"""What a report says when the pattern, and not the source, is at fault."""

import pytest

from airflow_business_calendar import CompletenessReport, Feed
from tests.feeds.support import DAY, MARKER, PATTERN, FakeS3, all_but, check, hours, key

MISTYPED = "s3://exports/evnets/%Y-%m-%d/%H/"


def marked_day(*names):
    return FakeS3(key(hour, name) for hour in range(24) for name in ("_SUCCESS", *names))


@pytest.mark.parametrize("options", [{"min_bytes": 0}, {}], ids=["complete", "missing"])
def test_markers_with_no_data_at_all_are_called_out(options):
    report = check(marked_day("part-0"), MISTYPED, marker_pattern=MARKER, **options)
    stored = report.to_json()
    assert (report.complete, stored["markers_only"]) == (bool(options), True)
    assert f"markers but no data file at all. Check the key pattern, {MISTYPED}" in str(report)
    assert CompletenessReport.from_json(stored).warnings == report.warnings


def test_another_days_data_does_not_hide_it():
    client = marked_day()
    client.put(key(24))
    assert check(client, marker_pattern=MARKER).markers_only


@pytest.mark.parametrize("marker", [MARKER, "done/%Y%m%d%H"], ids=["among the data", "apart"])
def test_one_data_file_is_enough(marker):
    client = marked_day()
    for name in (key(23), *(f"done/20260301{hour:02}" for hour in range(24))):
        client.put(name)
    report = check(client, marker_pattern=marker, min_bytes=0)
    assert (report.complete, report.warnings) == (True, ())
    assert len(client.requests) <= 2


@pytest.mark.parametrize(
    ("shape", "missing", "right"),
    [
        ("events/2026-03-01/{}/a", range(10), "events/%Y-%m-%d/%-H/"),
        ("events/2026-3-1/{:02}/a", range(24), "events/%Y-%-m-%-d/%H/"),
        ("events/2026-3-1/{}/a", range(24), "events/%Y-%-m-%-d/%-H/"),
    ],
)
def test_unpadded_keys_get_the_pattern_that_finds_them(shape, missing, right):
    client = FakeS3(map(shape.format, range(24)))
    report = check(client)
    assert report.missing == hours(*missing)
    assert str(report).endswith(f"Write the pattern as s3://exports/{right}.")
    assert check(client, f"s3://exports/{right}").complete


def test_data_that_ends_like_a_side_file_is_named():
    client = FakeS3([key(0, "db.bak")])
    assert (
        check(client).hint
        == f"{key(0, 'db.bak')} is taken for a side file. If it is data, give the pattern its ending."
    )
    assert check(client, f"{PATTERN}*.bak").present == hours(0)


def test_a_real_gap_in_the_small_hours_gets_no_hint():
    assert check(FakeS3(map(key, all_but(*range(10)))), PATTERN).hint is None


@pytest.mark.parametrize("name", ["pos_%Y%m%d.csv", "%Y%m%d_pos.csv"])
def test_a_right_pattern_in_a_folder_shared_with_other_feeds_is_a_plain_gap(name):
    others = [f"out/{each}" for n in range(9) for each in (f"fx{n}_20260301.csv", f"20260301_fx{n}.csv")]
    feed = Feed("pos", f"s3://b/out/{name}", every="day")
    assert feed.check(day=DAY, client=FakeS3([*others, "out/" + name.replace("%Y%m%d", "20260226")])).nearby_keys == ()
    assert feed.check(day=DAY, client=FakeS3(others)).nearby_keys != ()


@pytest.mark.parametrize("key", ["clients/globex/layoffs.xlsx", "clients/acme_globex/20260301.csv", "globex.csv"])
def test_an_empty_folder_is_named_and_the_keys_of_other_folders_are_not(key):
    report = Feed("acme", "s3://shared/clients/acme/%Y%m%d.csv", every="day").check(day=DAY, client=FakeS3([key]))
    assert "s3://shared/clients/acme/ was empty. Check that folder's name." in str(report)
    assert "globex" not in f"{report} {report.to_json()}"
