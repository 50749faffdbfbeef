"""The pages show what real gates have really stored."""

import re

import httpx
import pytest

from airflow_business_calendar.version_compat import AIRFLOW_V_3_1_PLUS
from demo import pages

pytestmark = [pytest.mark.e2e, pytest.mark.skipif(not AIRFLOW_V_3_1_PLUS, reason="the pages need Airflow 3.1")]

DAG_FILES = [pages.DAG_FILE]


def test_a_healthy_feed_a_late_one_and_a_broken_one(stage):
    pages.fill_pages(stage)
    with httpx.Client(base_url=stage.airflow.url, timeout=600, trust_env=False) as http:
        http.headers["Authorization"] = f"Bearer {http.get('/auth/token').json()['access_token']}"
        feeds = http.get("/business-calendar/feeds").raise_for_status().text
        tab = http.get("/business-calendar/dags/click_rollup").raise_for_status().text
    states = {feed: state for state, feed in re.findall(r"</span> ([\w ]+)</span><h3>(\w+)</h3>", feeds)}
    assert [states["sales"], states["fx_rates"], states["clicks"]] == ["Complete", "Late", "Missing"]
    for page in (feeds, tab):
        assert re.search(r"region=ap: \S+ 13:00 to 16:00 UTC \(no files\)", page)
