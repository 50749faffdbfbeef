"""The pages inside Airflow's real UI, in Chromium. Screenshots are left in build/screenshots."""

import re
import shutil
from pathlib import Path

import pytest

from tests.stores.stand_ins import give_up_on_stand_in
from tests.ui.conftest import MARKUP

pytestmark = pytest.mark.slow

SCREENSHOTS = Path(__file__).parents[2] / "build" / "screenshots"
FEEDS, TAB = "/plugin/business-calendar-feeds", "/dags/{}/plugin/business-calendar"


@pytest.fixture(scope="module")
def browser(server):
    if not (chromium := shutil.which("chromium")):
        give_up_on_stand_in("chromium is not on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        yield browser


@pytest.fixture
def visit(browser, server):
    """Opens a page of Airflow's UI, and gives it and our frame. Afterwards, checks what the frame loaded and said."""
    contexts, loaded, complaints = [], [], []

    def note_error(line):
        if line.type == "error" and "/business-calendar/" in line.location["url"]:
            complaints.append(line.text)

    def visit(path, width=1440, theme="light"):
        contexts.append(browser.new_context(viewport={"width": width, "height": 1000}, color_scheme=theme))
        contexts[-1].add_cookies([{"name": "_token", "value": server.token(), "url": server.url}])
        page = contexts[-1].new_page()
        page.set_default_timeout(60_000)
        page.on("request", lambda request: request.frame.parent_frame and loaded.append(request.url))
        page.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))
        page.on("console", note_error)
        page.goto(server.url + path)
        return page, page.frame_locator("iframe")

    yield visit
    for context in contexts:
        context.close()
    assert complaints == []
    assert loaded
    assert [url for url in loaded if not url.startswith(f"{server.url}/business-calendar/")] == []


@pytest.mark.parametrize(("theme", "width"), [("dark", 1440), ("light", 960)])
def test_both_pages_follow_the_theme_and_fit_their_frame(visit, theme, width):
    for name, path, heading in (("feeds", FEEDS, f"vendor {MARKUP}"), ("tab", TAB.format("tokyo"), "Next runs")):
        page, frame = visit(path, width, theme)
        frame.get_by_role("heading", name=heading).wait_for()
        root = frame.locator("html")
        assert root.get_attribute("data-theme") == theme
        assert root.evaluate("root => root.scrollWidth <= root.clientWidth")
        page.screenshot(path=SCREENSHOTS / f"{name}-{theme}-{width}.png")


def test_the_keyboard_pages_the_calendar_and_asks_why(visit):
    page, frame = visit("/dags/tokyo")
    page.get_by_role("link", name="Business calendar").click()
    frame.get_by_role("link", name="Previous").focus()
    for month in ("October 2099", "September 2099"):  # The focus stays on the link from one month to the next.
        page.keyboard.press("Enter")
        frame.get_by_role("heading", name=month).wait_for()
        frame.locator("#previous:focus").wait_for()
    for _ in range(2 + 5):  # past two more links, to the 5th
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    frame.get_by_role("heading", name="Sat 2099-09-05 does not run").wait_for()
    assert "is closed (Saturday)" in frame.locator("#why").inner_text()


def test_a_link_opens_the_tasks_log_in_airflow_itself(visit):
    page, frame = visit(FEEDS)
    frame.get_by_role("link", name="orders › wait").click()
    page.wait_for_url(re.compile(r"/dags/orders/runs/manual__2099-11-04.*/tasks/wait"))
    page.locator("iframe").wait_for(state="detached")
    assert len(page.frames) == 1
