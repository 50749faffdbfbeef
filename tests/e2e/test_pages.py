"""The pages show what real gates have really stored, and a real gate obeys a mute."""

import re
import shutil
from datetime import UTC, datetime, timedelta

import httpx
import pytest

from airflow_business_calendar.version_compat import AIRFLOW_V_3_1_PLUS
from demo import pages
from tests.stores.stand_ins import give_up_on_stand_in
from tests.ui.test_browser import FEEDS, SCREENSHOTS
from tests.ui.test_pages import mute_key_of, rows, words

pytestmark = [pytest.mark.e2e, pytest.mark.skipif(not AIRFLOW_V_3_1_PLUS, reason="the pages need Airflow 3.1")]

DAG_FILES = [pages.DAG_FILE]


def test_the_pages_of_real_gates(stage):
    """One test, since the tests of this folder run at once, and the mute changes what the pages show."""
    pages.fill_pages(stage)
    with httpx.Client(base_url=f"{stage.airflow.url}/business-calendar", timeout=600, trust_env=False) as http:
        http.cookies["_token"] = http.get(f"{stage.airflow.url}/auth/token").json()["access_token"]
        check_healthy_late_and_broken_feeds(http)
        check_a_muted_feed_holds_its_load_and_pings_only_when_the_mute_has_ended(http, stage)
        check_the_browser_shows_them_inside_airflow(http, stage)


def check_healthy_late_and_broken_feeds(http):
    feeds = {title: words(row) for title, row in rows(http.get("/feeds").raise_for_status()).items()}
    assert re.match(r"✓ On time .* 100%", feeds["sales"])
    assert re.match(r"✓ On time .* 76%", feeds["stock"])  # 10 of 13 days
    assert re.match(r"✕ Missing .* fx_revaluation › wait waiting", feeds["fx_rates"])
    assert re.match(r"\? Could not check .* NoSuchBucket.* held back", feeds["prices"])
    for text in (feeds["clicks"], words(http.get("/dags/click_rollup").raise_for_status())):
        assert re.search(r"region=ap: \S+ 13:00 to 16:00 UTC", text)


def check_the_browser_shows_them_inside_airflow(http, stage):
    if not (chromium := shutil.which("chromium")):
        give_up_on_stand_in("chromium is not on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        page = browser.new_page(viewport={"width": 1400, "height": 470})
        page.context.add_cookies([{"name": "_token", "value": http.cookies["_token"], "url": stage.airflow.url}])
        page.goto(stage.airflow.url + FEEDS)
        page.frame_locator("iframe").get_by_text("region=ap").wait_for(timeout=120_000)
        page.screenshot(path=SCREENSHOTS / "demo.png")


def check_a_muted_feed_holds_its_load_and_pings_only_when_the_mute_has_ended(http, stage):
    def mute(**fields):
        key = mute_key_of(http.get("/feeds"), "clicks")
        http.post(f"/mutes/{key}", json=fields, headers={"X-Requested-With": "business-calendar"}).raise_for_status()

    def pings_after_a_run():
        assert stage.api.wait_for_task(stage.api.trigger("click_rollup"), "wait", "failed") == "failed"
        return len(stage.messages("#pages"))

    before = len(stage.messages("#pages"))
    mute(until=(datetime.now(UTC) + timedelta(hours=1)).isoformat(), reason="vendor maintenance")
    assert pings_after_a_run() == before == 1
    mute(until="")
    assert pings_after_a_run() == 2
