"""The SQL for databases that are not run here. sqlglot parses it."""

import re
import sys
from datetime import UTC, datetime
from types import SimpleNamespace
from unittest import mock

import pytest
import sqlglot
from sqlglot import exp

from airflow_business_calendar import Feed, PartitionCheckError, Table
from airflow_business_calendar.hooks import database
from demo.s3_server import S3Server

# The connection's type, with sqlglot's name for it and its hook's placeholder.
DATABASES = {
    "snowflake": ("snowflake", "%s"),
    "gcpbigquery": ("bigquery", "%s"),
    "trino": ("trino", "?"),
    "athena": ("athena", "%s"),
    "databricks": ("databricks", "%s"),
    "mysql": ("mysql", "%s"),
    "mssql": ("tsql", "%s"),
}


@pytest.fixture
def sent(connect, monkeypatch):
    """The statements of one check, with their values filled in as the driver does it."""

    def sent(conn_type, table, **options):
        session, placeholder = mock.Mock(), DATABASES[conn_type][1]
        session.cursor().fetchall.return_value = []
        hook = SimpleNamespace(placeholder=placeholder, get_conn=lambda: session)
        monkeypatch.setattr(database, "_hook_of", lambda _connection: hook)
        connect(conn_type=conn_type)
        Feed("orders", table, conn_id="warehouse", **options).check(day="2026-03-09")
        *setup, (sql, values) = (call.args for call in session.cursor().execute.call_args_list)
        if conn_type == "databricks":
            sql = re.sub(r":(p\d+)", lambda name: repr(values[name[1]]), sql)
        elif isinstance(values, dict):
            sql %= {name: repr(value) for name, value in values.items()}
        else:
            sql = (sql.replace("%", "%%").replace("?", "%s") if placeholder == "?" else sql) % tuple(map(repr, values))
        return [*(text for (text,) in setup), sql]

    return sent


@pytest.mark.parametrize("conn_type", DATABASES)
@pytest.mark.parametrize(
    ("time_format", "every", "bounds"),
    [
        (None, "hour", ["2026-03-09 00:00:00", "2026-03-10 00:00:00"]),
        (None, "day", ["2026-03-09", "2026-03-10"]),
        ("%Y%m%d", "day", ["20260309", "20260310"]),
        ("%d.%m.%Y", "day", ["09.03.2026"]),
        ("%s", "hour", ["1773014400", "1773100800"]),
    ],
)
def test_each_statement_parses_with_its_names_quoted(sent, conn_type, time_format, every, bounds):
    table = Table("my-project.shop.order", "from", time_format=time_format, where="note LIKE '%x'")
    *_, sql = sent(conn_type, table, every=every, require={"Region": ["us"]})
    query = sqlglot.parse_one(sql, DATABASES[conn_type][0])
    query = query.ctes[0].this if isinstance(query, exp.Union) else query  # MySQL is also asked for a sample
    fold = str.upper if conn_type == "snowflake" else str
    assert [part.name for part in query.find(exp.Table).parts] == [fold("my-project"), fold("shop"), fold("order")]
    assert {each.name for each in query.find_all(exp.Column) if each.this.quoted} == {fold("from"), "Region"}
    literals = query.args["where"].find_all(exp.Literal, bfs=False)
    assert [each.name for each in literals] == [*bounds, "us", "%x"]
    assert not query.find(exp.Anonymous) or conn_type == "mssql"  # a function that this dialect does not have


@pytest.mark.parametrize("conn_type", DATABASES)
def test_bounds_are_on_the_bare_column(sent, conn_type):
    query = sqlglot.parse_one(sent(conn_type, Table("orders", "at_time"))[-1], DATABASES[conn_type][0])
    assert [type(each.this) for each in query.find_all(exp.GTE, exp.LT)] == [exp.Column, exp.Column]


@pytest.mark.parametrize(
    ("conn_type", "zone", "setup"),
    [
        ("snowflake", "Asia/Tokyo", ["ALTER SESSION SET TIMEZONE = 'UTC', STATEMENT_TIMEOUT_IN_SECONDS = 120"]),
        ("trino", "Asia/Tokyo", ["SET TIME ZONE 'UTC'"]),
        ("mysql", "Asia/Tokyo", ["SET time_zone = 'Asia/Tokyo'"]),
        ("mysql", "UTC", ["SET time_zone = '+00:00'"]),
        ("databricks", "Asia/Tokyo", ["SET TIME ZONE 'Asia/Tokyo'"]),
        ("gcpbigquery", "Asia/Tokyo", []),
        ("athena", "Asia/Tokyo", []),
    ],
)
def test_the_session_is_put_in_a_known_zone(sent, conn_type, zone, setup):
    assert sent(conn_type, Table("orders", "at_time"), key_timezone=zone)[:-1] == setup


@pytest.mark.parametrize("conn_type", DATABASES)
def test_a_window_without_rows_names_a_format_that_may_not_fit(sent, conn_type):
    sent(conn_type, Table("orders", "at_time"))
    assert Feed("orders", Table("orders", "day"), conn_id="warehouse").check(day="2026-03-09").warnings == ()
    feed = Feed("orders", Table("orders", "day", time_format="%Y%m%d"), every="day", conn_id="warehouse")
    assert "time_format '%Y%m%d' does not fit the column day" in str(feed.check(day="2026-03-09"))


@pytest.mark.parametrize("first_time", ["2026-03-09T22:30", "2026-03-09T13:30Z"])
def test_databricks_is_asked_through_its_sql_hook_and_may_leave_out_a_times_zone(connect, monkeypatch, first_time):
    session = mock.Mock()
    session.cursor().fetchall.return_value = [(datetime.fromisoformat(first_time), 7)]
    methods = {"__init__": lambda *_: None, "get_conn": lambda _: session, "get_connection": None}
    provider = SimpleNamespace(DatabricksSqlHook=type("DbApiHook", (), methods))
    monkeypatch.setitem(sys.modules, "airflow.providers.databricks.hooks.databricks_sql", provider)
    connect(conn_type="databricks")
    feed = Feed("orders", Table("shop.orders", "at_time"), conn_id="warehouse", key_timezone="Asia/Tokyo")
    assert feed.check(day="2026-03-09").present == (datetime(2026, 3, 9, 13, tzinfo=UTC),)


def test_snowflake_keeps_the_case_of_a_name_in_quotes(sent):
    assert 'FROM "SHOP"."orders" ' in sent("snowflake", Table('shop."orders"', "at_time"))[-1]


@pytest.mark.slow
def test_bigquerys_own_hook_and_cursor_send_standard_sql_and_read_a_timestamp(connect, monkeypatch):
    bigquery = pytest.importorskip("airflow.providers.google.cloud.hooks.bigquery")
    at_13_30 = datetime(2026, 3, 9, 13, 30, tzinfo=UTC).timestamp()
    fields = [{"name": "first_time", "type": "TIMESTAMP"}, {"name": "row_count", "type": "INTEGER"}]
    answer = {"schema": {"fields": fields}, "rows": [{"f": [{"v": str(at_13_30)}, {"v": "7"}]}]}
    insert_job = mock.Mock()
    monkeypatch.setattr(bigquery, "build", mock.Mock())
    monkeypatch.setattr(bigquery.BigQueryHook, "_authorize", mock.Mock())
    monkeypatch.setattr(bigquery.BigQueryHook, "project_id", "dummy")
    monkeypatch.setattr(bigquery.BigQueryHook, "insert_job", insert_job)
    monkeypatch.setattr(bigquery.BigQueryCursor, "_get_query_result", lambda _cursor: answer)
    connect(conn_type="gcpbigquery", extra={"is_anonymous": True})

    feed = Feed("orders", Table("shop.orders", "at_time"), conn_id="warehouse", key_timezone="Asia/Tokyo", min_rows=7)
    assert feed.check(day="2026-03-09").present == (datetime(2026, 3, 9, 13, tzinfo=UTC),)
    query = insert_job.call_args.kwargs["configuration"]["query"]
    assert query["useLegacySql"] is False
    assert "FROM `shop`.`orders` WHERE (`at_time` >= '2026-03-09 00:00:00'" in query["query"]


@pytest.mark.slow
def test_athenas_own_hook_and_driver_send_the_values_and_take_the_rest_from_aws_default(connect, monkeypatch):
    from moto.athena.models import QueryResults, athena_backends
    from moto.core import DEFAULT_ACCOUNT_ID

    athena = athena_backends[DEFAULT_ACCOUNT_ID]["us-east-1"]
    columns = {"first_time": "timestamp", "row_count": "bigint", "region": "varchar"}
    rows = [{"Data": [{"VarCharValue": it} for it in row]} for row in (columns, ("2026-03-09 13:30:00.000", "7", "us"))]
    described = [{"Name": name, "Type": kind, "Precision": 0, "Scale": 0} for name, kind in columns.items()]
    athena.query_results_queue.append(QueryResults(rows, described))
    table = Table("shop.orders", "at_time", where="note LIKE '%x'")
    feed = Feed("orders", table, conn_id="warehouse", require={"region": ["us"]}, min_rows=7)

    with S3Server() as aws:
        monkeypatch.setenv("AIRFLOW_CONN_AWS_DEFAULT", aws.connection)  # It has the region.
        extra = {"s3_staging_dir": "s3://results/", "endpoint_url": aws.endpoint_url, "poll_interval": 0.01}
        connect(conn_type="athena", login="dummy", password="dummy", extra=extra)
        aws.create_bucket("results")
        assert feed.check(day="2026-03-09").present == (datetime(2026, 3, 9, 13, tzinfo=UTC),)
    sql = [*athena.executions.values()][-1].query
    assert """WHERE ("at_time" >= CAST('2026-03-09 00:00:00' AS TIMESTAMP) AND""" in sql
    assert """"region" IN ('us') AND (note LIKE '%x'""" in sql


@pytest.mark.parametrize(
    ("message", "transient"),
    [
        ("COLUMN_NOT_FOUND: line 1:12: Column 'at_time' cannot be resolved", False),
        ("TYPE_MISMATCH: line 1:80: Cannot apply operator: timestamp(3) <= varchar", False),
        ("Rate exceeded", True),
    ],
)
def test_athenas_driver_has_one_error_for_a_wrong_column_and_for_a_busy_service(
    connect, monkeypatch, message, transient
):
    from pyathena.error import OperationalError

    hook = SimpleNamespace(get_conn=mock.Mock(side_effect=OperationalError(message)))
    monkeypatch.setattr(database, "_hook_of", lambda _connection: hook)
    connect(conn_type="athena")
    with pytest.raises(PartitionCheckError, match=message[:12]) as raised:
        Feed("orders", Table("orders", "at_time"), conn_id="warehouse").check(day="2026-03-09")
    assert raised.value.transient is transient
