"""The pages inside Airflow's real UI, in Chromium. Screenshots are left in build/screenshots."""

import re
import shutil
from pathlib import Path

import pytest

from airflow_business_calendar.version_compat import AIRFLOW_V_3_4_PLUS
from tests.stores.stand_ins import give_up_on_stand_in

pytestmark = pytest.mark.slow

SCREENSHOTS = Path(__file__).parents[2] / "build" / "screenshots"
FEEDS, TAB = "/plugin/business-calendar-feeds", "/dags/{}/plugin/business-calendar"
on_one_database = pytest.mark.parametrize("server", ["sqlite"], indirect=True)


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

    def visit(path, width=1440, theme="light", user="admin"):
        contexts.append(
            browser.new_context(viewport={"width": width, "height": 1000}, color_scheme=theme, timezone_id="UTC")
        )
        contexts[-1].add_cookies([{"name": "_token", "value": server.token(user), "url": server.url}])
        page = contexts[-1].new_page()
        page.set_default_timeout(60_000)
        page.on("request", lambda request: request.frame.parent_frame and loaded.append(request.url))
        page.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))
        page.on("console", note_error)
        page.clock.install()
        page.goto(server.url + path)
        return page, page.frame_locator("iframe")

    yield visit
    for context in contexts:
        context.close()
    assert complaints == []
    assert loaded
    assert [url for url in loaded if not url.startswith(f"{server.url}/business-calendar/")] == []


def titles(frame):
    return frame.locator(".feeds tbody tr:visible .feed strong").all_inner_texts()


@pytest.mark.parametrize(("theme", "width"), [("light", 1440), ("dark", 720)])
def test_both_pages_follow_the_theme_and_fit_their_frame(visit, theme, width):
    for name, path, heading in (("feeds", FEEDS, "Feeds"), ("tab", TAB.format("orders"), "Next runs")):
        page, frame = visit(path, width, theme)
        frame.get_by_role("heading", name=heading, exact=True).wait_for()
        root = frame.locator("html")
        page.screenshot(path=SCREENSHOTS / f"{name}-{theme}-{width}.png")
        assert root.get_attribute("data-theme") == theme
        assert root.evaluate("root => root.scrollWidth <= root.clientWidth")


@on_one_database
def test_search_and_filters_outlast_a_refresh(visit):
    page, frame = visit(FEEDS)
    frame.get_by_label("State").select_option("needs attention")
    assert len(titles(frame)) == 5
    frame.get_by_label("Owner").select_option("treasury")
    assert titles(frame) == ["rates"]
    frame.get_by_label("Owner").select_option("")
    frame.get_by_label("Search").fill("AUDIT")
    drawn = frame.locator("main").element_handle()
    page.clock.fast_forward("01:00")
    drawn.wait_for_element_state("hidden")
    assert titles(frame) == ["orders"]
    frame.locator("#search:focus").fill("")
    frame.get_by_label("State").select_option("")
    frame.get_by_label("Tag").select_option("asia")
    assert titles(frame) == ["sales"]


@on_one_database
def test_a_page_that_cannot_refresh_says_so(visit):
    page, frame = visit(FEEDS)
    frame.get_by_label("Search").wait_for()
    page.route("**/business-calendar/feeds", lambda route: route.fulfill(body="A proxy's login page"))
    page.clock.fast_forward("01:00")
    frame.get_by_text("This page is out of date").wait_for()


@on_one_database
def test_the_page_follows_the_zone_that_is_chosen_in_airflow(visit):
    page, frame = visit(FEEDS)
    frame.get_by_text("13:00 to 15:00 UTC").wait_for()
    page.evaluate("""localStorage.timezone = '"America/New_York"'""")
    frame.get_by_text("08:00 to 10:00 America/New_York").wait_for()
    page.reload()
    frame.get_by_text("08:00 to 10:00 America/New_York").wait_for()


def test_the_keyboard_mutes_a_feed_and_ends_the_mute(visit):
    page, frame = visit(FEEDS)
    frame.get_by_role("button", name="Mute orders").press("Enter")
    page.keyboard.type("vendor maintenance")
    page.screenshot(path=SCREENSHOTS / "mute.png")
    page.keyboard.press("Enter")
    frame.get_by_text("Muted until Thu 2099-11-05 16:00 by admin: vendor maintenance").wait_for()
    page.keyboard.press("Enter")  # The focus is back on the feed's button.
    frame.get_by_role("button", name="End the mute").press("Enter")
    frame.get_by_text("Muted until").wait_for(state="detached")


@on_one_database
def test_the_keyboard_pages_the_calendar_and_back_and_reload_keep_the_month(visit):
    page, frame = visit("/dags/tokyo")
    if AIRFLOW_V_3_4_PLUS:  # It keeps the last tabs in a menu.
        page.get_by_role("button", name="More", exact=True).click()
    page.get_by_role("menuitem" if AIRFLOW_V_3_4_PLUS else "link", name="Business calendar").click()
    frame.get_by_role("link", name="Previous month").focus()
    for month in ("October 2099", "September 2099"):  # The focus stays on the link from one month to the next.
        page.keyboard.press("Enter")
        frame.get_by_role("heading", name=month).wait_for()
    for _ in range(2 + 5):  # past two more links, to the 5th
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    frame.get_by_role("heading", name="Sat 2099-09-05 does not run").wait_for()
    assert "is closed (Saturday)" in frame.locator("#why").inner_text()

    frame.locator("#month-picker").fill("2099-10")
    frame.get_by_role("heading", name="October 2099").wait_for()
    page.reload()
    frame.get_by_role("heading", name="October 2099").wait_for()
    page.screenshot(path=SCREENSHOTS / "month.png")
    frame.locator("a.run").first.click()
    page.wait_for_url(re.compile("/dags/tokyo/runs/"))
    for month in ("October 2099", "September 2099"):
        page.go_back()
        frame.get_by_role("heading", name=month).wait_for()


@on_one_database
def test_a_day_opens_its_tasks_log_in_airflow_itself(visit):
    page, frame = visit(FEEDS, user="viewer")
    frame.get_by_role("row", name="orders_audit").get_by_role("link", name="› wait").first.focus()
    for _ in range(12):  # to the day before yesterday
        page.keyboard.press("ArrowRight")
    page.keyboard.press("Enter")
    page.wait_for_url(re.compile(r"/dags/orders(_audit)?/runs/manual__2099-11-04.*/tasks/wait"))
    page.locator("iframe").wait_for(state="detached")
    assert len(page.frames) == 1
