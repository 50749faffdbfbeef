"""Files that have no date in their names belong to a period by when they were written."""

from datetime import timedelta

import pytest

from airflow_business_calendar import Due, Feed, PartitionCheckError
from airflow_business_calendar.feeds import spec_of
from airflow_business_calendar.feeds.feed import feed_from_json, feed_to_json
from airflow_business_calendar.feeds.stores.s3 import S3Store
from airflow_business_calendar.tools.feed_status import feed_status
from tests.feeds.support import DAY, MUCH_LATER, FakeS3, at, hours, utc
from tests.feeds.test_manifests import Bucket

RATES = Feed("rates", "s3://exports/rates.csv", every="day", dated_by="modified", expected_on="NONE", due=Due("07:00"))
BATCHES = Feed("batches", "s3://exports/out/batch_*.csv", dated_by="modified", arrival_delay="0s")


def rates_of(written_at):
    bucket = FakeS3()
    bucket.put("rates.csv", last_modified=utc(written_at))
    return bucket


def test_files_with_a_sequence_number_belong_to_the_hour_of_their_writing():
    bucket = FakeS3(["out/batch_0001.csv"])
    for number, written_at in enumerate([at(0), at(0, 59, 59), at(2), at(24)], 2):
        bucket.put(f"out/batch_{number:04}.csv", last_modified=written_at)
    feed = BATCHES.replace(list_files=True, allow_missing=22)
    report = feed.check(day=DAY, client=bucket, now=at(24))
    assert report.present == hours(0, 2)
    assert report.files == tuple(f"s3://exports/out/batch_000{number}.csv" for number in (2, 3, 4))
    bucket.requests.clear()
    feed.check(start=at(0), end=at(3), client=bucket, now=at(2, 59))
    assert len(bucket.requests) == 1


@pytest.mark.parametrize(
    ("due", "written_at", "day"),
    [
        (Due("07:00"), "2026-03-10T06:40", "2026-03-10"),
        (Due("07:00"), "2026-03-10T18:59", "2026-03-10"),
        (Due("07:00"), "2026-03-10T19:00", "2026-03-11"),
        (Due("07:00"), "2026-03-07T18:00", "2026-03-06"),  # Saturday is nearer to Friday
        (Due("07:00"), "2026-03-08T09:00", "2026-03-06"),  # Sunday's rewrite is not Monday's file
        (Due("07:00"), "2026-03-08T23:59", "2026-03-06"),
        (Due("07:00"), "2026-03-09T00:00", "2026-03-09"),
        (Due("00:30"), "2026-03-08T23:50", "2026-03-09"),
        (Due("03:00", calendar_days=1), "2026-03-07T02:00", "2026-03-06"),
        (Due("03:00", calendar_days=1), "2026-03-08T20:00", "2026-03-06"),
        (Due("03:00", calendar_days=1), "2026-03-10T02:00", "2026-03-09"),
        (Due("07:00", business_days=1), "2026-03-09T06:40", "2026-03-06"),
        (None, "2026-03-10T23:59", "2026-03-10"),
    ],
)
def test_a_file_belongs_to_the_nearest_due_time_also_in_a_stored_wait(due, written_at, day):
    feed = RATES.replace(key_pattern="s3://exports/rates*", due=due, arrival_delay=None if due else "0s")
    bucket = rates_of(written_at)
    report = feed.check(start=utc("2026-03-02"), end=utc("2026-03-14"), client=bucket, now=MUCH_LATER)
    assert report.present == (utc(day),)
    reopened = feed_from_json(feed_to_json(feed), report)
    assert reopened.check(start=utc("2026-03-02"), end=utc("2026-03-14"), client=bucket, now=MUCH_LATER) == report


@pytest.mark.parametrize(
    ("every", "due", "written_at", "counts"),
    [
        ("month", Due("09:00", calendar_days=5), "2026-03-23T06:30", False),
        ("month", Due("09:00", calendar_days=5), "2026-04-01T00:00", True),
        ("day", Due("03:00", business_days=1), "2026-03-09T16:00", False),
        ("day", Due("27:00"), "2026-03-09T16:00", True),
    ],
)
def test_what_is_due_on_a_later_day_is_not_written_before_its_period_ends(every, due, written_at, counts):
    feed = RATES.replace(every=every, due=due)
    assert feed.check(day="2026-03-09", client=rates_of(written_at), now=MUCH_LATER).complete is counts


def test_a_marked_folder_that_is_being_overwritten_is_told_from_one_that_gains_files():
    feed, bucket = RATES.replace(key_pattern="s3://exports/o/", marker_pattern="_SUCCESS", list_files=True), FakeS3()
    for name, written_at in {"a.csv": "09T06:30", "_SUCCESS": "09T06:31", "b.csv": "10T06:30"}.items():
        bucket.put(f"o/{name}", last_modified=utc(f"2026-03-{written_at}"))
    with pytest.raises(PartitionCheckError, match=r"o/b\.csv has been overwritten"):
        feed.check(day="2026-03-09", client=bucket, now=MUCH_LATER)
    for day, name in {"05": "c", "06": "d"}.items():
        bucket.put(f"o/{name}.csv", last_modified=utc(f"2026-03-{day}T06:30"))
    assert feed.check(day="2026-03-09", client=bucket, now=MUCH_LATER).files == ("s3://exports/o/a.csv",)


def two_deliveries(yesterdays, todays, pattern="", now=MUCH_LATER, **options):
    """Tuesday's report."""
    bucket = FakeS3()
    for day, names in {"03-09": yesterdays, "03-10": todays}.items():
        for name in names.split():
            bucket.put(f"out/{name}", last_modified=utc(f"2026-{day}T06:30"))
    feed = RATES.replace(key_pattern=f"s3://exports/out/{pattern}", **options)
    return feed.check(day="2026-03-10", client=bucket, now=now)


UUIDS = ("f47ac10b-58cc-4372-a567-0e02b2c3d479", "0b9d6bcd-bbfd-4b2d-9b5d-ab8dfbbd4bed")


@pytest.mark.parametrize("pattern", ["", "*.csv"])
@pytest.mark.parametrize(
    ("stale", "todays"),
    [
        ("b.csv", "a.csv"),
        ("a.csv", "b.csv"),
        ("part-1.csv", "part-0.csv"),
        ("part-10.csv", "part-9.csv"),
        ("part-9.csv", "part-0.csv"),
        ("part-99.csv", "part-00.csv part-98.csv"),
        ("refunds_41.csv", "orders_42.csv"),
        ("us-east-1.csv", "us-east-2.csv"),
        ("part-0.csv", "part-1.csv"),
        ("store_17.csv", "store_204.csv"),
        (f"part-00001-{UUIDS[1]}.csv", f"part-00000-{UUIDS[0]}.csv"),
    ],
)
def test_a_half_overwritten_folder_is_held_back(pattern, stale, todays):
    report = two_deliveries(stale, todays, pattern)
    [day], [advice] = report.partitions, report.advice
    assert (day.state, day.reason, day.file) == ("missing", "files left from the previous delivery", f"out/{stale}")
    assert all(words in advice for words in (stale, "min_files=", "delete", "narrower"))


@pytest.mark.parametrize(
    ("yesterdays", "todays"),
    [
        ("", "batch_0001.csv"),
        ("a.csv b.csv", "a.csv b.csv"),
        ("batch_0041.csv", "batch_0042.csv"),
        ("batch_9.csv", "batch_10.csv"),
        ("batch_9999.csv", "batch_0001.csv"),
        ("batch_9998.csv batch_9999.csv batch_0001.csv", "batch_0002.csv"),
        ("batch_7.csv batch_8.csv batch_9.csv", "batch_10.csv batch_11.csv"),
        ("a_11.csv b_11.csv", "a_12.csv b_12.csv"),
        ("20260309_1.csv 20260309_2.csv", "20260310_1.csv"),
        ("x_2026-03-09T06:45:10.csv", "x_2026-03-10T06:29:00.csv"),
        ("x_2026-03-09_1959.csv", "x_2026-03-10_2015.csv"),
        ("x_28.02.2026.csv", "x_01.03.2026.csv"),
        ("x_1773037800.csv", "x_1773124200.csv"),
        ("x_28022026.csv", "x_01032026.csv"),
        ("x_28-Feb-2026_2.csv", "x_01-Mar-2026_1.csv"),
        (f"{UUIDS[0]}.csv", f"{UUIDS[1]}.csv"),
        ("x_fe3a9c01.csv", "x_00417265.csv"),
        ("x_Zq8LmW2xKp4TnB7c.csv", "x_a1HdR5vYe9GsJ3uM.csv"),
        ("b.csv.md5 _b.csv", "a.csv"),
        ("x_063045.csv", "x_062901.csv"),
        ("x_48213.csv", "x_7712.csv"),
        ("20260309_063001_00012_abcde", "20260310_063001_00007_xk3pq"),
        ("batch_41_20260309.csv", "batch_42_20260310.csv"),
    ],
)
def test_a_delivery_that_follows_the_previous_one_counts(yesterdays, todays):
    assert two_deliveries(yesterdays, todays).complete


@pytest.mark.parametrize(("name", "counts"), [("batch_", True), ("part-", False)])
def test_numbers_from_one_are_a_sequence_if_the_pattern_spells_their_name(name, counts):
    assert two_deliveries(f"{name}0001.csv", f"{name}0002.csv", f"{name}*.csv").complete is counts


def among(deliveries):
    """The partition of the last of some daily deliveries, or of the one before `>`. They have | between them."""
    feed, bucket = RATES.replace(key_pattern="s3://exports/out/", expected_on=None), FakeS3()
    first = utc("2026-03-20T06:30") - timedelta(days=deliveries.partition(">")[0].count("|"))
    for days, names in enumerate(deliveries.replace(">", "|").split("|")):
        written_at = first + timedelta(days=days)
        for name in names.replace("DATE", f"{written_at:%Y%m%d}").split():
            bucket.put(f"out/{name}", last_modified=written_at)
    return feed.check(day="2026-03-20", client=bucket, now=utc("2026-12-01")).partitions[0]


def stale_among(deliveries):
    day = among(deliveries)
    return None if day.state == "present" else day.file.removeprefix("out/")


@pytest.mark.parametrize(
    "deliveries",
    [
        "e_Lq7 | e_Xk3PqZ8a | e_mBtRwLqa | e_aXkPqZbb",
        "aB | V1StGXR8_Z5jdHi6B-myT | -Uakgb_J5m9g0JDMbcJqL 4f90d13a | xQ_r-TbYzpLmWnKcVdEsA",
        "e_Mon | e_Tue | e_Wed | e_Thu",
        "e_Mon | e_Tue > e_Wed | e_Thu",
        "e_912 | e_4410 | e_77",
        "e_Mon | e_Tue | | e_Thu | e_Fri",
        "e_Mon | e_Tue | | | | | | | | e_Thu | e_Fri",
        "p1_DATE p2_DATE | p1_DATE p2_DATE p3_DATE | p1_DATE",
        "DATE_1 DATE_2 | DATE_1 DATE_2 | DATE_1",
        "a_1 | a_2 weekly_2 | a_3",
        "readme.csv" + "|" * 90 + "batch_41 | batch_42",
        "batch_41" + "|" * 90 + "batch_42",
        ("a_DATE weekday_DATE |" * 5 + "a_DATE |" * 2) * 3 + "a_DATE weekday_DATE |" * 5 + "a_DATE",
        "".join(f"e_2026-Feb-{day} |" for day in range(9, 29)) + "e_2026-Mar-01",
        ("a_DATE six_days_DATE |" * 6 + "a_DATE |") * 2 + "a_DATE six_days_DATE |" * 6 + "a_DATE",
        "DATE_1 DATE_2 DATE_3 |" * 5 + "DATE_1 DATE_2 | DATE_1 DATE_2 DATE_3 | DATE_1 DATE_2",
        "".join(f"2025_{n}1 2025_{n}2 |" for n in range(1, 8)) + "2026_81",
        "a_DATE retired_DATE |" * 10 + "a_DATE |" * 30 + "a_DATE",
    ],
)
def test_names_that_do_not_recur_are_not_needed_again(deliveries):
    assert stale_among(deliveries) is None


@pytest.mark.parametrize(
    ("deliveries", "stale"),
    [
        ("s1_DATE s2_DATE | s2_DATE", "s1_20260319"),
        ("s1_DATE s2_DATE | s1_DATE s2_DATE | s2_DATE", "s1_20260319"),
        ("orders_1 refunds_1 | orders_2 refunds_2 | orders_3", "refunds_2"),
        ("b.csv | | a.csv", "b.csv"),
        (("a_DATE b_DATE |" * 9 + "a_DATE |") * 3 + "a_DATE b_DATE |" * 9 + "a_DATE", "b_20260319"),
        ("b.csv | | | a.csv", "b.csv"),
        ("seldom.csv | | | b.csv | a.csv", "b.csv"),
        ("b.csv" + "|" * 400 + "a.csv", "b.csv"),
        ("c.csv | b.csv | a.csv", "b.csv"),
        ("".join(f"b_{n}_1of2 b_{n}_2of2 |" for n in range(5)) + "b_5_1of2", "b_4_2of2"),
        ("".join(f"s1_{n} s2_{n} s3_{n} |" for n in range(10, 15)) + "s1_15 s3_15", "s2_14"),
        ("".join(f"b_{n} |" for n in range(80, 100) if n != 90) + "b_90", "b_99"),
        ("a_DATE b_DATE |" * 5 + "a_DATE |" * 9 + "a_DATE", "b_20260310"),
        ("a_DATE b_DATE |" * 5 + "a_DATE |" + "a_DATE b_DATE |" * 2 + "a_DATE", "b_20260319"),
    ],
)
def test_what_earlier_deliveries_show_to_be_missing_holds_one_back(deliveries, stale):
    assert stale_among(deliveries) == stale


@pytest.mark.parametrize(
    ("deliveries", "after_the_skip"),
    [
        ("b_40 | b_41 | b_42 | b_44", "b_44"),
        ("b_40 b_41 | b_42 b_44 b_45", "b_44"),
        ("b_0098.bz2 | b_0099.bz2 | b_0100.bz2 b_0102.bz2", "b_0102.bz2"),
        ("b_40_DATE | b_41_DATE | b_42_DATE | b_44_DATE", "b_44_20260320"),
        ("DATE_1 DATE_2 DATE_3 | DATE_1 DATE_2 DATE_3 | DATE_1 DATE_3", "20260320_3"),
        ("b_40 | b_41 | b_42 | b_44 > b_43 b_45", None),
        ("b_39 b_40 | b_41 b_43 | b_42 b_44", None),
        ("b_40 | b_41 | b_42 | | b_44", None),
        ("b_40 | b_41 | b_42 | b_44 | b_45", None),
        ("b_40 | b_41 | b_45 | b_46 | b_49 | b_52", None),
        ("b_0657 b_0658 | b_0659 b_0700", None),
        ("b_260226 | b_260227 | b_260228 | b_260301", None),
    ],
)
def test_a_sequence_may_not_skip_a_number(deliveries, after_the_skip):
    day = among(deliveries)
    assert (day.reason, day.file) == (("a number skipped", f"out/{after_the_skip}") if after_the_skip else (None, None))


@pytest.mark.parametrize("deliveries", ["b.csv > a.csv", "part-1 > part-0", "part-0 > | part-1"])
def test_a_day_cannot_be_checked_while_a_later_one_overwrites_its_folder(deliveries):
    with pytest.raises(PartitionCheckError, match="may have been overwritten for a later period"):
        among(deliveries)


def test_files_that_come_only_by_day_are_not_needed_at_night():
    feed, bucket = BATCHES.replace(key_pattern="s3://exports/out/"), FakeS3()
    for hour in range(-96, 24):
        for name in ["web", "shop"][: 1 + (8 <= hour % 24 < 20)]:
            bucket.put(f"out/{name}_{1000 + hour}.csv", last_modified=at(hour, 30))
    assert feed.check(day=DAY, client=bucket, now=MUCH_LATER).complete


@pytest.mark.parametrize(("us_written_on", "stale"), [("09", "region=us/_SUCCESS"), ("10", None)])
def test_one_regions_marker_does_not_vouch_for_another_that_is_overwritten(us_written_on, stale):
    feed, bucket = RATES.replace(key_pattern="s3://exports/region=*/", marker_pattern="_SUCCESS"), FakeS3()
    for region, day in {"eu": "10", "us": us_written_on}.items():
        for name in ("a.csv", "_SUCCESS"):
            bucket.put(f"region={region}/{name}", last_modified=utc(f"2026-03-{day}T06:30"))
    assert feed.check(day="2026-03-10", client=bucket, now=MUCH_LATER).partitions[0].file == stale


def test_a_manifest_may_list_a_file_that_seldom_changes_beside_new_data():
    feed, bucket = RATES.replace(key_pattern="s3://exports/out/", manifest="files.txt", list_files=True), Bucket()
    bucket.write("out/files.txt", "a.csv\nref.csv", utc("2026-03-10T06:00"))
    for name in ("a.csv", "ref.csv"):
        bucket.put(f"out/{name}", last_modified=utc("2026-01-01"))
    assert feed.check(day="2026-03-10", client=bucket, now=MUCH_LATER).has_gap
    bucket.put("out/a.csv", last_modified=utc("2026-03-10T06:00"))
    assert not feed.check(day="2026-03-10", client=bucket, now=utc("2026-03-10T06:09")).complete
    report = feed.check(day="2026-03-10", client=bucket, now=utc("2026-03-10T06:10"))
    assert report.files == ("s3://exports/out/a.csv", "s3://exports/out/ref.csv")


@pytest.mark.parametrize("options", [{"min_files": 1}, {"pattern": "a*"}])
def test_each_way_out_lets_a_smaller_delivery_count(options):
    assert two_deliveries("b.csv", "a.csv", **options).complete


def test_a_marker_does_not_vouch_for_an_absent_shard():
    [day] = two_deliveries("", "p-0-of-3.csv p-1-of-3.csv _SUCCESS", marker_pattern="_SUCCESS").partitions
    assert (day.reason, day.file) == ("a part absent", "out/p-*-of-3.csv")


def test_a_new_marker_does_not_vouch_for_yesterdays_files():
    [day] = two_deliveries("a.csv b.csv", "a.csv _SUCCESS", marker_pattern="_SUCCESS").partitions
    assert (day.reason, day.file) == ("files left from the previous delivery", "out/b.csv")
    assert two_deliveries("a.csv b.csv", "a.csv b.csv _SUCCESS", marker_pattern="_SUCCESS").complete


@pytest.mark.parametrize(
    ("name", "options", "is_held"),
    [
        ("b.csv", {}, True),
        ("b_%Y%m%d.csv", {}, True),
        ("b.csv", {"min_files": 1}, False),
        ("b.csv", {"min_bytes": 0}, False),
        ("a_%Y%m%d_2.csv", {}, False),
        ("FINISHED", {}, False),
    ],
)
def test_an_empty_file_with_a_name_of_its_own_holds_a_delivery_back(name, options, is_held):
    feed, bucket = RATES.replace(key_pattern="s3://exports/out/", **options), FakeS3()
    for age in range(9, -1, -1):
        written_at = utc("2026-03-10T06:30") - timedelta(days=age)
        bucket.put(f"out/a_{written_at:%Y%m%d}_1.csv" if "%" in name else "out/a.csv", last_modified=written_at)
        bucket.put(f"out/{written_at:{name}}", size=age, last_modified=written_at)
    [day] = feed.check(day="2026-03-10", client=bucket, now=MUCH_LATER).partitions
    assert (day.reason, day.file) == (("a part empty", f"out/{written_at:{name}}") if is_held else (None, None))


@pytest.mark.parametrize("date", ["%y%m%d", "%m%d", "%d", "%j"])
@pytest.mark.parametrize("lag", [0, 1])
def test_a_short_date_skips_no_number_at_the_weekend(date, lag):
    feed, bucket = RATES.replace(key_pattern="s3://exports/pos_*.csv"), FakeS3()
    days = [utc(f"2026-03-{day:02}T06:30") for day in (9, 10, 11, 12, 13, 16, 17)]
    for named, written_at in zip(days, days[lag:], strict=False):
        bucket.put(f"pos_{named:{date}}.csv", last_modified=written_at)
    assert feed.check(start=utc("2026-03-16"), end=utc("2026-03-18"), client=bucket, now=MUCH_LATER).complete


def test_a_stale_file_is_not_the_reason_while_nothing_has_come_or_files_still_do():
    assert two_deliveries("b.csv", "").partitions[0].reason == "no files"
    assert two_deliveries("b.csv", "a.csv", now=utc("2026-03-10T06:35")).partitions[0].reason == "files still changing"


def test_the_delivery_before_mondays_is_fridays():
    feed, bucket = RATES.replace(key_pattern="s3://exports/out/"), FakeS3()
    bucket.put("out/a.csv", last_modified=utc("2026-03-09T06:30"))
    bucket.put("out/b.csv", last_modified=utc("2026-03-06T06:30"))
    assert feed.check(day="2026-03-09", client=bucket, now=MUCH_LATER).partitions[0].file == "out/b.csv"


@pytest.mark.parametrize("rewritten", [("part-0",), ("part-1",), ("part-0", "part-1")])
@pytest.mark.parametrize(("name", "options"), [("", {"min_files": 2}), ("part-{n}.csv", {"require": {"n": [0, 1]}})])
def test_a_folder_that_is_overwritten_counts_only_once_all_of_it_is_new(name, options, rewritten):
    feed, bucket = RATES.replace(key_pattern=f"s3://exports/out/{name}", **options), FakeS3(["out/old.csv"])
    for part in ("part-0", "part-1"):
        bucket.put(f"out/{part}.csv", last_modified=utc(f"2026-03-{'10' if part in rewritten else '09'}T06:30"))
    assert feed.check(day="2026-03-10", client=bucket, now=MUCH_LATER).complete is (len(rewritten) == 2)


@pytest.mark.parametrize("name", ["*.csv", "%Y%m%d_*.csv"])
def test_files_that_each_have_a_new_name_need_no_option(name):
    feed, bucket = RATES.replace(key_pattern=f"s3://exports/{name}", list_files=True), FakeS3()
    for key, day in {"20260309_f3a07c1e.csv": "09", "20260310_0a9be512.csv": "10", "other/b.csv": "10"}.items():
        bucket.put(key, last_modified=utc(f"2026-03-{day}T06:30"))
    assert feed.check(day="2026-03-10", client=bucket, now=MUCH_LATER).files == ("s3://exports/20260310_0a9be512.csv",)


def test_a_file_that_is_named_after_an_earlier_day_is_no_copy_of_itself():
    feed, bucket = RATES.replace(key_pattern="s3://exports/out/*"), FakeS3()
    bucket.put("out/orders_20260309.csv", last_modified=utc("2026-03-10T06:30"))
    assert feed.check(day="2026-03-10", client=bucket, now=MUCH_LATER).complete


@pytest.mark.parametrize("date", ["%Y%m%d", "%s"])
def test_a_name_with_its_date_is_not_overwritten(date):
    feed = RATES.replace(key_pattern=f"s3://exports/rates_{date}.csv")
    assert (spec_of(RATES).source.is_overwritten, spec_of(feed).source.is_overwritten) == (True, False)


def test_an_export_that_is_written_after_its_hour_belongs_to_that_hour():
    feed = BATCHES.replace(key_pattern="s3://exports/rates.csv", arrival_delay="30m")
    two_to_three = {"start": at(14), "end": at(15), "now": at(15, 30)}
    assert feed.check(client=rates_of("2026-03-01T15:05"), **two_to_three).complete
    assert not feed.check(client=rates_of("2026-03-01T14:05"), **two_to_three).complete


def test_names_without_a_time_need_no_zone():
    feed = BATCHES.replace(key_pattern="s3://exports/rates*", timezone="Europe/Berlin")
    report = feed.check(day="2026-10-25", client=rates_of("2026-10-25T01:30"), now=utc("2026-10-27"))
    assert (len(report.expected), report.present) == (25, (utc("2026-10-25T01:00"),))
    with pytest.raises(ValueError, match="Add key_timezone"):
        feed.replace(key_pattern="s3://exports/%Y%m%d/rates*")


def test_yesterdays_file_is_a_gap_and_tomorrows_is_could_not_check():
    assert RATES.check(day="2026-03-10", client=rates_of("2026-03-09T06:40"), now=MUCH_LATER).has_gap
    with pytest.raises(PartitionCheckError, match=r"rates\.csv has been overwritten for a later period"):
        RATES.check(day="2026-03-10", client=rates_of("2026-03-11T06:40"), now=MUCH_LATER)


@pytest.mark.parametrize(
    ("written_at", "now", "state"),
    [
        ("2026-03-10T06:40", "2026-03-10T12:00", "complete"),
        ("2026-03-11T06:40", "2026-03-11T06:50", "complete"),  # overwritten before it is due
        ("2026-03-10T06:40", "2026-03-11T07:10", "missing"),
    ],
)
def test_status_goes_by_the_newest_delivery(written_at, now, state):
    assert feed_status(S3Store(rates_of(written_at)), RATES, utc(now)).json_state == state


def test_a_new_manifest_does_not_vouch_for_yesterdays_files():
    feed, bucket = RATES.replace(key_pattern="s3://exports/out/*.csv", manifest="files.txt"), Bucket()
    bucket.write("out/files.txt", "a.csv\nb.csv", utc("2026-03-10T06:00"))
    bucket.put("out/a.csv", last_modified=utc("2026-03-10T06:01"))
    bucket.put("out/b.csv", last_modified=utc("2026-03-09T06:01"))
    [day] = feed.check(day="2026-03-10", client=bucket, now=MUCH_LATER).partitions
    assert (day.state, day.file) == ("missing", "b.csv (from another delivery)")
    with pytest.raises(PartitionCheckError, match=r"files\.txt has been overwritten"):
        feed.check(day="2026-03-09", client=bucket, now=MUCH_LATER)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dated_by": "name"}, "give the Feed dated_by='modified'"),
        ({"dated_by": "created"}, "Give one of 'name', 'modified'"),
        ({"every": "hour"}, "share one due time"),
        ({"due": None}, r"or the one before. Say when it comes: due=Due\('18:30'\).*calendar_days=1.*'0s'"),
        ({"due": None, "arrival_delay": "2h"}, "Say when it comes: due="),
        ({"due": None, "every": "hour"}, "Say when it comes: arrival_delay='30m'"),
        ({"min_volume": 0.5}, "needs earlier deliveries"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        RATES.replace(**options)
