"""Which period each row counts for, in PostgreSQL, SQLite and DuckDB."""

import os
import threading
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from airflow_business_calendar import Feed, PartitionCheckError, Table
from airflow_business_calendar.feeds.table import DIALECTS, Dialect
from airflow_business_calendar.hooks import database
from demo.processes import free_port

BERLIN = {"timezone": "Europe/Berlin", "key_timezone": "Europe/Berlin"}


def orders(time_format=None, where=None, name="orders", column="at_time", **options):
    table = Table(name, column, time_format=time_format, where=where)
    return Feed("orders", table, conn_id="warehouse", track_changes=True, **options)


def counts(feed, **window):
    """The rows of each period that has any, by its start in UTC."""
    report = feed.check(**window or {"day": "2026-03-09"})
    return {f"{each.start:%m-%d %H:%M}": each.stats.count for each in report.partitions if each.stats.count}


def failure(feed):
    with pytest.raises(PartitionCheckError) as raised:
        feed.check(day="2026-03-09")
    return raised.value


def test_a_day_is_one_query_and_names_its_empty_hours(warehouse, queries):
    warehouse.create(times=[f"2026-03-09 {hour:02}:30:00" for hour in range(24) if hour not in (13, 14)])
    report = orders().check(day="2026-03-09")
    assert str(report) == "22 of 24 hours present for 2026-03-09 in orders; missing 2026-03-09 13:00 to 15:00 UTC"
    assert len(queries) == 1


def test_a_period_has_its_first_instant_and_not_its_end(warehouse):
    times = ["08 23:59:59.999", "09 00:00:00", "09T00:59:59.999", "09 01:00:00", "09T23:59:59", "10 00:00:00"]
    warehouse.create(times=[f"2026-03-{each}" for each in times])
    assert counts(orders()) == {"03-09 00:00": 2, "03-09 01:00": 1, "03-09 23:00": 1}


@pytest.mark.parametrize(
    ("column_type", "offset", "options", "expected"),
    [
        ("TIMESTAMP", "", {"key_timezone": "Asia/Kolkata"}, {"03-09 06:30": 2}),
        ("TIMESTAMPTZ", "+00:00", {"key_timezone": "Asia/Kolkata"}, {"03-09 11:30": 1, "03-09 12:30": 1}),
        ("TIMESTAMPTZ", "-08:00", {}, {"03-09 20:00": 2}),
        ("TIMESTAMP", "", {"every": timedelta(minutes=15)}, {"03-09 12:00": 1, "03-09 12:45": 1}),
    ],
)
def test_only_times_without_a_zone_are_in_key_timezone(warehouse, column_type, offset, options, expected):
    warehouse.create(column_type, [f"2026-03-09 12:{minute}:00{offset}" for minute in (10, 50)])
    assert counts(orders(**options)) == expected


def test_days_of_one_zone_in_a_column_of_another(warehouse):
    warehouse.create(times=["2026-03-09 03:59:00", "2026-03-09 04:00:00", "2026-03-10 03:59:00", "2026-03-10 04:00:00"])
    assert counts(orders(every="day", timezone="America/New_York", key_timezone="UTC")) == {"03-09 04:00": 2}


def test_a_date_is_that_day_in_any_zone_and_has_no_hours(warehouse):
    warehouse.create("DATE", ["2026-03-08", "2026-03-09", "2026-03-09", "2026-03-10"])
    assert counts(orders(every="day", timezone="America/New_York", key_timezone="UTC")) == {"03-09 04:00": 2}
    assert counts(orders(every="month")) == {"03-01 00:00": 4}
    assert "has dates, with no time of day" in failure(orders()).reason


def test_a_zone_tells_the_two_hours_apart_when_clocks_go_back(warehouse):
    warehouse.create("TIMESTAMPTZ", ["2026-10-25 02:30:00+02:00", "2026-10-25 03:30:00+01:00"])
    assert len(orders(**BERLIN).check(day="2026-10-25").expected) == 25
    assert counts(orders(**BERLIN), day="2026-10-25") == {"10-25 00:00": 1, "10-25 02:00": 1}


def test_without_a_zone_the_same_rows_serve_both_hours_and_count_once_for_their_day(warehouse):
    warehouse.create(times=["2026-10-25 02:30:00"])
    assert counts(orders(**BERLIN), day="2026-10-25") == {"10-25 00:00": 1, "10-25 01:00": 1}
    assert counts(orders(**BERLIN), start="2026-10-25T00:00Z", end="2026-10-25T01:00Z") == {"10-25 00:00": 1}
    assert counts(orders(every="day", **BERLIN), day="2026-10-25") == {"10-24 22:00": 1}


def test_a_day_of_23_hours_is_complete(warehouse):
    warehouse.create(times=[f"2026-03-29 {hour:02}:30:00" for hour in range(24) if hour != 2])
    report = orders(**BERLIN).check(day="2026-03-29")
    assert (report.complete, len(report.present)) == (True, 23)


@pytest.mark.parametrize(
    ("column_type", "time_format", "every", "values", "start"),
    [
        ("INTEGER", "%Y%m%d", "day", [20260308, 20260309, 20260310], "03-09 00:00"),
        ("TEXT", "%Y%m%d", "day", ["20260308", "20260309", "20260310"], "03-09 00:00"),
        ("TEXT", "%d/%m/%Y", "day", ["09/02/2026", "09/03/2026", "09/03/2027"], "03-09 00:00"),
        ("INTEGER", "%m%d%Y", "day", [3082026, 3092026], "03-09 00:00"),
        ("INTEGER", "%d%m%Y", "month", [1022026, 1032026], "03-01 00:00"),
        ("INTEGER", "%Y%m", "month", [202602, 202603, 202604], "03-01 00:00"),
        ("TEXT", "%Y-%m-%dT%H:%M:%SZ", "hour", ["2026-03-09T05:59:59Z", "2026-03-10T00:00:00Z"], "03-09 05:00"),
        ("BIGINT", "%s", "hour", [1773014399, 1773017999], "03-09 00:00"),  # date -ud 2026-03-09 +%s is 1773014400
        ("BIGINT", "%s000", "hour", [1773014399999, 1773018000000], "03-09 01:00"),
    ],
)
def test_text_and_numbers_are_read_by_their_format(warehouse, column_type, time_format, every, values, start):
    warehouse.create(column_type, values)
    assert counts(orders(time_format, every=every)) == {start: 1}


def test_a_value_that_is_no_time_is_could_not_check(warehouse):
    warehouse.create("TEXT", ["2026-03-09 late"])
    assert (
        "has '2026-03-09 late', which is not a time like '%Y-%m-%d'" in failure(orders("%Y-%m-%d", every="day")).reason
    )


@pytest.mark.parametrize("column_type", ["INTEGER", "REAL", "TEXT"])
def test_a_column_of_numbers_or_text_is_told_to_give_its_format(warehouse, column_type):
    warehouse.create(column_type, ["20260309"])
    assert "Give the Table's time_format" in failure(orders(every="day")).reason


@pytest.mark.parametrize(("time_format", "value"), [("%Y%m%d", 20260309), ("%Y%m%d", "20260309"), ("%m%d%Y", 3092026)])
def test_in_sqlite_a_column_without_a_type_may_hold_numbers_or_text(in_sqlite, time_format, value):
    in_sqlite.create("", [value])
    assert list(counts(orders(time_format, every="day")).values()) == [1]


def test_in_sqlite_a_wrong_format_is_told_from_an_empty_window(in_sqlite):
    in_sqlite.create("TEXT", ["2026-01-05 12:00:00"])
    assert counts(orders()) == {}
    assert (
        "has '2026-01-05 12:00:00', which is not a time like '%Y%m%d'" in failure(orders("%Y%m%d", every="day")).reason
    )


@pytest.mark.parametrize(("time_format", "value"), [("%Y%m%d", "2026-03-09"), ("%m/%d/%Y", "3/9/2026")])
def test_a_format_that_does_not_fit_is_could_not_check(warehouse, time_format, value):
    warehouse.create("TEXT", [value])
    assert (
        f"has {value!r}, which is not a time like {time_format!r}" in failure(orders(time_format, every="day")).reason
    )


def test_a_stray_value_or_one_that_where_leaves_out_does_not_spoil_an_empty_window(warehouse):
    warehouse.create("TEXT", ["n/a", "20260105"])
    assert counts(orders("%Y%m%d", every="day")) == {}
    assert counts(orders("%Y-%m-%d", where="region LIKE 'e%'", every="day")) == {}


def test_postgres_takes_no_sample_of_a_window_with_rows(in_postgres, queries):
    in_postgres.create("TEXT", ["20260309"])
    orders("%Y%m%d", every="day").check(day="2026-03-09")
    sql, values = queries[0][1].statement(DIALECTS["postgres"], "%s")
    plan = in_postgres.sql("EXPLAIN ANALYZE " + sql % tuple(map(repr, values)))
    assert ["never executed" in line for line in plan.splitlines() if "Scan on orders" in line] == [False, True]


@pytest.mark.parametrize(("offset", "hours"), [("+00", (5, 6)), ("-0400", (9, 10)), ("-04:00", (9, 10))])
def test_in_sqlite_an_offset_may_lack_its_colon_or_minutes(in_sqlite, offset, hours):
    in_sqlite.create("TEXT", [f"2026-03-09 {time}:00{offset}" for time in ("05:10", "05:20", "06:10")])
    assert counts(orders()) == {f"03-09 {hours[0]:02}:00": 2, f"03-09 {hours[1]:02}:00": 1}


@pytest.mark.parametrize("column_type", ["DOUBLE PRECISION", "NUMERIC(5, 2)"])
def test_a_required_number_is_found_in_a_column_with_fractions(warehouse, column_type):
    warehouse.sql(f"CREATE TABLE orders (at_time TIMESTAMP, shard {column_type})")
    warehouse.sql("INSERT INTO orders VALUES ('2026-03-09 01:00:00', 10), ('2026-03-09 01:00:00', 2.5)")
    for shards in ([1, 2, 10], range(1000)):
        report = orders(every="day", require={"shard": shards}).check(day="2026-03-09")
        assert [each.values["shard"] for each in report.partitions if each.state == "present"] == [10]


@pytest.mark.parametrize(("collation", "rows"), [("NOCASE", 2), ("BINARY", 1)])
def test_the_columns_collation_says_whether_letter_case_counts(in_sqlite, collation, rows):
    in_sqlite.sql(f"CREATE TABLE orders (at_time TIMESTAMP, region TEXT COLLATE {collation})")
    in_sqlite.sql("INSERT INTO orders VALUES ('2026-03-09 01:00:00', 'US'), ('2026-03-09 02:00:00', 'us')")
    assert counts(orders(every="day", require={"region": ["us"]})) == {"03-09 00:00": rows}


def test_another_database_is_asked_only_what_standard_sql_can_tell(in_postgres, monkeypatch):
    in_postgres.create(times=["2026-03-09 00:30:00"])
    in_postgres.sql("UPDATE orders SET shard = 20260309")
    monkeypatch.setattr(
        database, "_hook_of", lambda fields, hook_of=database._hook_of: hook_of(replace(fields, conn_type="postgres"))
    )
    monkeypatch.setenv("AIRFLOW_CONN_WAREHOUSE", os.environ["AIRFLOW_CONN_WAREHOUSE"].replace('"postgres"', '"odbc"'))
    error = failure(orders())
    assert ("type 'odbc'" in error.reason, "{'dialect': 'postgres'}" in error.reason, error.transient) == (
        True,
        True,
        False,
    )
    assert counts(orders(store_options={"dialect": "postgres"})) == {"03-09 00:00": 1}
    assert counts(orders("%Y%m%d", column="shard", every="day")) == {"03-09 00:00": 1}
    with pytest.raises(ValueError, match="dialect is 'oracle'"):
        orders(store_options={"dialect": "oracle"})


def test_require_names_columns_and_its_values_stay_values(warehouse):
    warehouse.create()
    warehouse.sql(
        "INSERT INTO orders VALUES ('2026-03-09 01:00:00', 'o''hare %s ?', 1), ('2026-03-09 01:00:00', 'x', 2)"
    )
    report = orders(every="day", require={"region": ["o'hare %s ?"], "shard": [1, 2]}).check(day="2026-03-09")
    assert [(each.values["shard"], each.state) for each in report.partitions] == [(1, "present"), (2, "missing")]
    assert orders(every="day", require={"shard": range(1000)}).check(day="2026-03-09").count("present") == 2


def test_names_are_quoted_and_where_is_sent_as_written(warehouse):
    warehouse.sql("""
        CREATE TABLE "Order 100%.v2" ("select" TIMESTAMP, note TEXT);
        INSERT INTO "Order 100%.v2" VALUES ('2026-03-09 01:00:00', 'sold'), ('2026-03-09 02:00:00', '{{ ds }}?'),
            ('2026-03-09 03:00:00', 'test'), ('2026-03-10 04:00:00', '{{ ds }}?')
    """)
    feed = orders(name='"Order 100%.v2"', column="select", where="note LIKE '%ol%' OR note = '{{ ds }}?' -- no tests")
    assert counts(feed) == {"03-09 01:00": 1, "03-09 02:00": 1}


def test_min_rows_and_min_volume_count_rows(warehouse):
    usual = [f"{day} 0{hour}:00:00" for day in ("2026-02-16", "2026-02-23", "2026-03-02") for hour in (0, 1)] * 10
    warehouse.create(times=[*usual, *["2026-03-09 00:00:00"] * 5, *["2026-03-09 01:00:00"] * 4])
    window = {"start": "2026-03-09T00:00Z", "end": "2026-03-09T02:00Z"}
    for option, reason in [({"min_rows": 5}, "too few rows"), ({"min_volume": 0.5}, "far below its usual rows")]:
        assert [each.reason for each in orders(**option).check(**window).partitions] == [None, reason]


def test_one_look_believes_only_the_rows_that_are_overdue(in_sqlite):
    in_sqlite.create(times=["2026-03-09 00:30:00", "2026-03-09 01:30:00"])
    report = orders().check(
        start="2026-03-09T00:00Z", end="2026-03-09T02:00Z", now=datetime(2026, 3, 9, 2, 45, tzinfo=UTC)
    )
    assert [(each.state, each.reason) for each in report.partitions] == [
        ("present", None),
        ("pending", "rows may still be coming"),
    ]


def test_years_of_working_days_are_one_query(warehouse):
    warehouse.create(times=["2024-03-08 12:00:00", "2024-03-09 12:00:00"])  # a Friday and a Saturday
    feed = orders(every="day", expected_on="US", timezone="UTC")
    assert counts(feed, start="2022-01-01T00:00Z", end="2026-01-01T00:00Z") == {"03-08 00:00": 1}


@pytest.mark.parametrize("wrong", [{"name": "nowhere"}, {"column": "nowhere"}, {"require": {"nowhere": ["nowhere"]}}])
def test_a_missing_table_or_column_is_could_not_check(warehouse, wrong):
    warehouse.create(times=["2026-03-09 00:30:00"])
    error = failure(orders(**wrong))
    assert ("nowhere" in error.reason, error.transient) == (True, False)


@pytest.mark.parametrize("seconds", [0.001, 0.5], ids=["while it connects", "while it runs"])
def test_a_slow_query_is_given_up_and_stopped(warehouse, seconds):
    warehouse.create(times=["2026-03-09 00:30:00"])
    endless = "(WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT MAX(i) FROM n) > 0"
    error = failure(orders(where=endless, store_options={"query_timeout": seconds}))
    assert (f"did not answer within {seconds} seconds" in error.reason, error.transient) == (True, True)
    for _ in range(100):
        if not any(each.name.startswith("completeness-query") for each in threading.enumerate()):
            return
        time.sleep(0.1)
    pytest.fail("the query still runs")


def test_a_dropped_connection_is_worth_another_try(in_postgres, connect):
    in_postgres.create(times=["2026-03-09 00:30:00"])
    assert failure(orders(where="pg_terminate_backend(pg_backend_pid())")).transient
    connect(conn_type="postgres", host="127.0.0.1", port=free_port())
    assert failure(orders()).transient


def test_a_refused_login_is_not(postgres, connect):
    connect(conn_type="postgres", host="127.0.0.1", port=postgres.port, login="nobody", password="hunter2-secret")
    error = failure(orders())
    assert ("nobody" in error.reason, "hunter2" in error.reason, error.transient) == (True, False, False)


def test_a_connection_must_be_there_and_speak_sql(connect):
    assert failure(orders()).reason.endswith("Correct the id.")
    for conn_type in ("fs", "no_such_type"):
        connect(conn_type=conn_type)
        assert "Give the connection 'warehouse' an SQL type" in failure(orders()).reason


@pytest.mark.parametrize("column_type", ["TIMESTAMP", "TIMESTAMPTZ"])
def test_postgres_reads_only_the_days_own_partition(in_postgres, queries, column_type):
    in_postgres.sql(f"CREATE TABLE orders (at_time {column_type}) PARTITION BY RANGE (at_time)")
    for day in (8, 9, 10):
        bounds = f"FROM ('2026-03-{day} 00:00Z') TO ('2026-03-{day + 1} 00:00Z')"
        in_postgres.sql(f"CREATE TABLE day_{day} PARTITION OF orders FOR VALUES {bounds}")
    orders().check(day="2026-03-09")
    sql, values = queries[0][1].statement(Dialect(), "%s")
    plan = in_postgres.sql("SET TIME ZONE 'UTC'; EXPLAIN " + sql % tuple(map(repr, values)))
    assert [day for day in (8, 9, 10) if f"day_{day}" in plan] == [9]
