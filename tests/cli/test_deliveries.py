"""Manifests, undated files and weeks, as the command line and the pages show them."""

from datetime import timedelta

import pytest

from airflow_business_calendar import Feed
from airflow_business_calendar.feeds.feed import store_of
from airflow_business_calendar.tools.feed_status import feed_status
from airflow_business_calendar.tools.pages import DagInfo, health_of_feeds
from tests.feeds.support import utc
from tests.feeds.test_manifests import write
from tests.ui.reports import task

NOW = "2026-03-10T12:00"


@pytest.fixture
def root(tmp_path):
    write(tmp_path / "2026-03-09/list.json", '{"files": ["a.csv", "b.csv"]}', utc("2026-03-10"))
    write(tmp_path / "2026-03-09/a.csv", "1", utc("2026-03-10"))
    write(tmp_path / "rates.csv", "1", utc("2026-03-10T06:40"))
    for week in range(1, 10):
        write(tmp_path / f"2026-W{week:02}.csv", "1", utc("2025-12-29T06:00") + timedelta(weeks=week))
    return f"file://{tmp_path}"


@pytest.mark.parametrize(
    ("source", "status", "words"),
    [
        ("%Y-%m-%d/ --day 2026-03-09 --every day --manifest list.json --manifest-files files", 1, "b.csv (absent)"),
        ("%Y-%m-%d/ --day 2026-03-09 --every day --min-files 3", 1, "fewer non-empty files"),
        ("rates.csv --day 2026-03-10 --every day --dated-by modified --due 07:00", 0, "2026-03-10"),
        ("%G-W%V.csv --day 2026-03-08 --every week", 1, "2026-W10"),
    ],
)
def test_status(cli, root, source, status, words):
    result = cli(f"status {root}/{source} --now {NOW}Z", fits=False)
    assert (result.status, words in result.text) == (status, True), result.text


def test_status_may_cover_more_files_than_one_run_is_handed(root, monkeypatch):
    monkeypatch.setattr("airflow_business_calendar.feeds.poll.MAX_LISTED_FILES", 1)
    feed = Feed("stock", f"{root}/%Y-%m-%d/", every="day", list_files=True)
    assert feed_status(store_of(feed), feed, utc(NOW)).json_state == "complete"


def test_observe_advises_a_due_time_for_weeks(cli, root):
    result = cli(f"observe {root}/%G-W%V.csv --every week --now 2026-03-03T12:00Z", fits=False)
    assert (result.status, "due=Due(" in result.out) == (0, True), result.text


@pytest.mark.parametrize(
    ("pattern", "options", "day", "gap"),
    [
        ("%G-W%V.csv", {"every": "week"}, "2026-03-08", ("2026-W10", "no files")),
        (
            "%Y-%m-%d/",
            {"every": "day", "manifest": {"pattern": "list.json", "files": "files"}},
            "2026-03-09",
            ("Mon 2026-03-09", "listed files absent"),
        ),
        (
            "%Y-%m-%d/",
            {"every": "day", "min_files": 3, "list_files": True},
            "2026-03-09",
            ("Mon 2026-03-09", "too few files"),
        ),
        (
            "rates*",
            {"every": "day", "dated_by": "modified", "due": "07:00"},
            "2026-03-09",
            ("Mon 2026-03-09", "no files"),
        ),
    ],
)
def test_the_pages_show_the_gap_in_the_feeds_own_unit(root, pattern, options, day, gap):
    report = Feed("stock", f"{root}/{pattern}", **options).check(day=day, now=utc(NOW))
    (feed,), _ = health_of_feeds([task("load", "failed", report)], {"load": DagInfo()}, utc(NOW))
    assert (feed.status, feed.gap_size, feed.absent("UTC")) == ("missing", f"1 {options['every']}", [gap])
