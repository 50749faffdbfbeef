"""What the Feeds page makes of stored values that cannot be read. These tests need no server."""

import json
import zlib
from types import SimpleNamespace

import pytest

from airflow_business_calendar import CalendarTimetable
from airflow_business_calendar.tools.feed_health import health_of_feeds
from airflow_business_calendar.tools.gate_history import read_history
from airflow_business_calendar.version_compat import AIRFLOW_V_3_1_PLUS
from tests.tools.test_feed_health import GAP, left_by
from tests.ui.server import NOW, hourly_report

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not AIRFLOW_V_3_1_PLUS, reason="the pages need Airflow 3.1")]


def feeds_page(*stored):
    from airflow_business_calendar.ui.render import render

    outcomes, unreadable = read_history(stored, skim=True)
    values = {"feeds": health_of_feeds(outcomes, NOW), "unreadable": unreadable}
    return render("feeds.html", now=NOW, stops={}, is_cut_short=False, hidden_dags=0, **values).body.decode()


def test_the_page_gives_no_all_clear_while_a_report_cannot_be_read():
    complete, damaged = left_by(hourly_report("logs", 2), state="success"), GAP._replace(text="{")
    assert "No feed is late or broken" in feeds_page(complete)
    assert "No feed is late or broken" not in feeds_page(complete, damaged)
    assert "No feeds yet" in feeds_page()
    assert "No feeds yet" not in feeds_page(damaged)


def test_a_damaged_serialized_dag_does_not_hide_the_others():
    from airflow_business_calendar.airflow_internals.database import Database

    timetable = {
        "__type": f"{CalendarTimetable.__module__}.CalendarTimetable",
        "__var": CalendarTimetable("JP").serialize(),
    }
    compressed = zlib.compress(json.dumps({"dag": {"timetable": timetable}}).encode())
    rows = [("cut_off", None, compressed[:20]), ("hollow", timetable | {"__var": None}, None), ("ok", None, compressed)]
    database = Database(SimpleNamespace(execute=lambda query: rows), user=None, report_keys=())
    assert list(database.timetables([dag_id for dag_id, *_ in rows], CalendarTimetable)) == ["ok"]
