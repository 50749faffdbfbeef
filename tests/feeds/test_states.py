"""Present, pending and missing, the deadline, and the options that move them."""

from datetime import UTC, date, datetime, timedelta

import pytest

from airflow_business_calendar import Feed, Window, check_partitions
from airflow_business_calendar.feeds.keyword_form import hourly_feed
from tests.feeds.support import DAY, MARKER, PATTERN, FakeS3, all_but, at, check, hours, key, poll_again

LAG = {"arrival_delay": timedelta(hours=1, minutes=48), "buffer": timedelta(hours=1, minutes=12)}
SETTLE = timedelta(minutes=20)


def bucket(*gaps, names=("part-0",)):
    return FakeS3(key(hour, name) for hour in all_but(*gaps) for name in names)


def test_a_gap_is_pending_until_its_limit_and_missing_from_then():
    before, on_time = (check(bucket(13), now=now, **LAG) for now in (at(16, 59, 59), at(17)))
    assert (before.missing, before.pending) == ((), hours(13, *range(15, 24)))
    assert (on_time.missing, on_time.pending) == (hours(13), hours(*range(15, 24)))
    assert on_time.present == hours(*range(13), 14)
    assert before.deadline == on_time.deadline == at(27)


def test_files_do_not_count_until_the_delay_is_over():
    assert check(bucket(), now=at(25, 47, 59), **LAG).pending == hours(23)
    assert check(bucket(), now=at(25, 48), **LAG).complete


def test_by_default_an_hour_counts_ten_minutes_after_its_end_and_is_missing_after_an_hour():
    assert check(bucket(), now=at(24, 9, 59)).pending == hours(23)
    assert check(bucket(), now=at(24, 10)).complete
    assert check(bucket(), now=at(24), settle=timedelta(0)).complete
    assert check(bucket(23), now=at(24, 59)).pending == hours(23)
    assert check(bucket(23), now=at(25)).missing == hours(23)


def test_now_defaults_to_the_clock():
    before = datetime.now(UTC)
    report = check_partitions(FakeS3(), PATTERN, day="2999-01-01")
    assert before <= report.checked_at <= datetime.now(UTC)
    assert len(report.pending) == 24


def test_a_marker_ends_the_wait_before_the_delay_but_not_before_the_hour():
    marked = bucket(names=("part-0", "_SUCCESS"))
    assert check(marked, marker_pattern=MARKER, now=at(24), **LAG).complete
    assert check(marked, marker_pattern=MARKER, now=at(23, 59), **LAG).pending == hours(23)


def test_a_marker_alone_is_an_empty_hour_only_if_that_is_allowed_and_files_alone_are_unfinished():
    client = FakeS3([key(0, "_SUCCESS"), key(1), key(2), key(2, "_SUCCESS")])
    assert check(client, marker_pattern=MARKER).present == hours(2)
    assert check(client, marker_pattern=MARKER, min_bytes=0).present == hours(0, 2)


def test_min_bytes_adds_up_the_data_files_only():
    client = FakeS3()
    for hour, name, size in [(0, "a", 60), (0, "b", 40), (1, "a", 99), (1, "_temporary/b", 500), (2, "a", 0)]:
        client.put(key(hour, name), size)
    report = check(client, min_bytes=100, settle=timedelta(0))
    assert (report.present, report.undersized) == (hours(0), hours(1, 2))
    assert "files too small for 2026-03-01 01:00 to 02:00 UTC" in str(report)
    assert check(client, min_bytes=0, settle=timedelta(0)).present == hours(0, 1, 2)


def test_a_marker_does_not_add_to_min_bytes():
    client = FakeS3()
    client.put(key(0, "done"), 500)
    client.put(key(0), 1)
    report = check(client, marker_pattern="events/%Y-%m-%d/%H/done", min_bytes=100)
    assert (report.present, report.undersized, report.nearby_keys) == ((), hours(0), ())


@pytest.mark.parametrize("marker", [None, MARKER])
def test_settle_waits_for_the_newest_file(marker):
    client = bucket(names=("part-0", "_SUCCESS"))
    client.put(key(23, "part-1"), last_modified=at(24, 5))
    options = {"settle": SETTLE, "marker_pattern": marker}
    report = check(client, now=at(24, 24), **options)
    assert (report.pending, report.deadline) == (hours(23), at(25))
    assert check(client, now=at(24, 25), **options).complete


def test_files_that_keep_coming_extend_the_deadline_by_at_most_settle():
    client, feed = bucket(), hourly_feed(PATTERN, settle=SETTLE)
    client.put(key(3, "late"), last_modified=at(24, 50))
    report = check(client, now=at(25), settle=SETTLE)
    assert (report.pending, report.missing, report.deadline) == (hours(3), (), at(25, 10))

    client.put(key(3, "later"), last_modified=at(25, 9))
    report = poll_again(client, feed, report, at(25, 10))
    assert (report.pending, report.deadline) == (hours(3), at(25, 20))

    report = poll_again(client, feed, report, at(25, 20))
    assert (report.pending, report.missing, report.deadline) == ((), hours(3), at(25, 20))
    assert "files still changing for 2026-03-01 03:00 to 04:00 UTC" in str(report)
    assert poll_again(client, feed, report, at(25, 29)).complete


def test_a_day_with_unsettled_files_is_not_past_its_deadline():
    client = FakeS3(map(key, range(48)))
    client.put(key(3, "late"), last_modified=at(48))
    first_day = check(client, start=at(0), end=at(48), now=at(48, 1), settle=SETTLE).days[DAY]
    assert (first_day.pending, first_day.deadline) == (hours(3), at(49))


def test_keys_named_after_the_hours_end():
    report = check(FakeS3(map(key, range(24))), hour_label="end")
    assert report.missing == hours(23)  # its key is the next day's 00
    assert check(FakeS3(map(key, range(1, 25))), hour_label="end").complete


def test_an_optional_hour_is_awaited_until_its_limit_and_then_counts():
    assert check(bucket(23), optional_hours=[23], now=at(24, 59)).pending == hours(23)
    assert check(bucket(23), optional_hours=[23], now=at(25)).complete
    assert check(bucket(2, 3), optional_hours=range(3)).missing == hours(3)


def test_optional_hours_are_on_the_days_clock():
    report = check(FakeS3(), timezone="Asia/Tokyo", key_timezone="UTC", optional_hours=[9])
    assert report.present == hours(0)


def test_an_optional_hour_may_be_empty_but_not_unfinished():
    client = FakeS3([key(1), key(2, "_SUCCESS")])
    assert check(client, marker_pattern=MARKER, optional_hours=[0, 1, 2]).present == hours(0, 2)


def test_allow_missing_tolerates_gaps_but_waits_for_pending_hours():
    report = check(bucket(3, 4), allow_missing=2)
    assert (report.complete, report.missing) == (True, hours(3, 4))
    assert not check(bucket(3, 4, 5), allow_missing=2).complete
    assert not check(bucket(23), allow_missing=2, now=at(24, 30)).complete


def test_each_day_has_a_report_of_its_own():
    client = FakeS3(key(hour) for hour in range(72) if hour != 30)
    report = check(client, start=at(22), end=at(50), now=at(49, 30))
    assert [(str(day), len(part.expected), part.complete, part.deadline) for day, part in report.days.items()] == [
        ("2026-03-01", 2, False, at(25)),
        ("2026-03-02", 24, False, at(49)),
        ("2026-03-03", 2, False, at(51)),
    ]
    assert report.days[date(2026, 3, 2)].missing == hours(30)
    assert report.days[date(2026, 3, 3)].window == Window(at(48), at(50))


def test_nearby_keys_come_from_the_nearest_folder_that_has_any():
    client = FakeS3(["a/x", "events/", *(f"events/dt=2026-03-01/{n}" for n in range(9))])
    assert check(client).nearby_keys == tuple(f"events/dt=2026-03-01/{n}" for n in range(5))
    assert check(FakeS3(["Events/x"])).nearby_keys == ("Events/x",)
    assert check(FakeS3()).nearby_keys == ()


def test_the_files_of_other_days_cast_no_doubt_on_the_pattern():
    day_before = [key(-1), key(-1, "_SUCCESS")]
    assert check(FakeS3(day_before)).nearby_keys == ()
    assert check(FakeS3(day_before), marker_pattern=MARKER).nearby_keys == ()
    assert check(FakeS3([key(-1)]), marker_pattern=MARKER).nearby_keys == ()


def test_a_renamed_file_is_shown_by_its_whole_path_on_a_disk(tmp_path):
    for name in ("pay_20260228.csv", "pay_20260301.CSV"):
        (tmp_path / name).touch()
    report = Feed("pay", f"file://{tmp_path}/pay_%Y%m%d.csv", every="day").check(day=DAY)
    assert report.nearby_keys == (f"{tmp_path}/pay_20260301.CSV",)


def test_nearby_keys_are_shown_only_while_nothing_matches():
    assert check(bucket(5)).nearby_keys == ()
    client = FakeS3(["events/other"])
    report = check(client, optional_hours=[2])
    assert report.nearby_keys == ("events/other",)

    feed = hourly_feed(PATTERN, optional_hours=[2])
    assert poll_again(client, feed, report, report.checked_at).nearby_keys == ("events/other",)
    client.put(key(7))
    assert poll_again(client, feed, report, report.checked_at).nearby_keys == ()


def test_a_partition_says_when_it_arrived_by_its_files_own_times():
    client = FakeS3(page_limits=[2])
    client.put(key(0, "a"), 10, at(1, 30))
    client.put(key(0, "b"), 5, at(1, 10))
    client.put(key(0, "_SUCCESS"), 0, at(1, 31))
    assert [each.arrived_at for each in check(client, start=at(0), end=at(2)).partitions] == [at(1, 30), None]
    assert check(client, marker_pattern=MARKER).partitions[0].arrived_at == at(1, 31)


def test_a_day_that_the_window_covers_only_in_part_is_not_complete():
    report = check(FakeS3(map(key, range(48))), start=at(0), end=at(48), timezone="Asia/Tokyo", key_timezone="UTC")
    assert report.complete
    days = [(len(part.present), part.complete, part.has_gap) for part in report.days.values()]
    assert days == [(15, False, False), (24, True, False), (9, False, False)]
    assert [day["complete"] for day in report.to_json()["days"].values()] == [False, True, False]


def test_plain_hours_have_partitions_too():
    client = FakeS3()
    client.put(key(0), 5)
    client.put(key(1), 4)
    report = check(client, start=at(0), end=at(4), now=at(4), min_bytes=5)
    assert [(each.start, each.end, each.values, each.state, each.reason) for each in report.partitions] == [
        (at(0), at(1), {}, "present", None),
        (at(1), at(2), {}, "missing", "files too small"),
        (at(2), at(3), {}, "missing", "no files"),
        (at(3), at(4), {}, "pending", "no files"),
    ]
