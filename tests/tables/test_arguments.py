"""A table that cannot work is refused when the DAG is parsed."""

import copy
import pickle

import pytest

from airflow_business_calendar import Feed, Table
from airflow_business_calendar.feeds import spec_of

TABLE = Table("shop.orders", "created_at")
ORDERS = Feed("orders", TABLE, conn_id="warehouse")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"name": ""}, "name is ''"),
        ({"name": "shop..orders"}, "name is 'shop..orders'"),
        ({"name": "`shop.orders`"}, "it is quoted for you"),
        ({"name": 'or"ders'}, "name is"),
        ({"name": "{{ var.value.schema }}.orders"}, "a Table is not templated"),
        ({"time_column": None}, "time_column is None"),
        ({"time_column": "orders.created_at"}, "time_column is 'orders.created_at'"),
        ({"where": " "}, "Give a condition in SQL"),
        *(({"time_format": each}, "time_format is") for each in ("YYYYMMDD", "%m%d", "%Y%m%H", "%Y%m%d%", 8)),
        ({"time_format": "%d/%m/%Y %H:%M"}, "they must be in that order"),
    ],
)
def test_a_bad_table(arguments, message):
    with pytest.raises(ValueError, match=message):
        Table(**{"name": "shop.orders", "time_column": "created_at"} | arguments)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"conn_id": None}, "Give conn_id="),
        ({"marker_pattern": "_SUCCESS"}, "marker_pattern is for files"),
        ({"min_bytes": 0}, "min_bytes is for files"),
        ({"hour_label": "end"}, "hour_label is for files"),
        ({"min_rows": 0}, "nothing could be missing"),
        ({"key_pattern": "s3://logs/%Y%m%d%H", "min_rows": 5}, "min_rows is for a Table"),
        ({"store_options": {"region_name": "eu-west-1"}}, "store_options has region_name"),
        ({"store_options": {"query_timeout": "5m"}}, "only seconds"),
        ({"key_pattern": Table("orders", "dt", time_format="%Y%m%d")}, "has no %H"),
        ({"key_pattern": Table("orders", "dt", time_format="%Y%m"), "every": "week"}, "has no %d"),
        ({"every": "day", "expected_on": "FED"}, "not the zone of any time in created_at.*key_timezone='UTC'"),
    ],
)
def test_options_that_do_not_go_with_it(changes, message):
    with pytest.raises(ValueError, match=message):
        ORDERS.replace(**changes)


def test_a_format_of_dates_needs_no_zone():
    feed = ORDERS.replace(key_pattern=Table("orders", "dt", time_format="%Y%m%d"), every="day", expected_on="FED")
    assert feed.key_timezone == "America/New_York"


def test_it_is_read_through_its_connection_and_not_a_client():
    with pytest.raises(ValueError, match="is read through conn_id"):
        ORDERS.check(day="2026-03-09", client=object())


def test_other_rows_of_one_table_are_another_feed():
    others = [Table("shop.orders", "paid_at"), Table("shop.orders", "created_at", where="paid")]
    feeds = [ORDERS, ORDERS.replace(min_rows=2), *(ORDERS.replace(key_pattern=each) for each in others)]
    assert len({spec_of(feed).identity for feed in feeds}) == 4
    assert pickle.loads(pickle.dumps(ORDERS)) == ORDERS.replace(key_pattern=copy.copy(TABLE)) == ORDERS
