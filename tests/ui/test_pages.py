import html
import json
import re
from contextlib import contextmanager

import pytest

from airflow_business_calendar.feeds.ledger import TaskRef
from tests.alerts.support import DictStore, ListChannel, notify
from tests.ui.conftest import MARKUP, MONITOR_KEY
from tests.ui.reports import HOUR, NOW, hourly_report, task

pytestmark = pytest.mark.slow


def words(page):
    content = page if isinstance(page, str) else page.text[page.text.index("<main") :]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", content)).split())


def rows(page):
    """The HTML of each feed's row, by its title."""
    found = re.findall(r"<tr data-choices.*?</tr>", page.text, re.DOTALL)
    return {html.unescape(re.search(r"<strong[^>]*>(.*?)</strong>", row)[1]): row for row in found}


def mute_key_of(page, title):
    return re.search(r'id="(business-calendar-mute-\w+)"', rows(page)[title])[1]


@pytest.fixture(scope="module")
def get(server):
    token = server.token()
    return lambda path, **options: server.page(path, token, **options)


def test_the_newest_outage_comes_first_each_with_what_on_call_needs(get):
    page = get("feeds")
    feeds = {title: words(row) for title, row in rows(page).items()}
    assert list(feeds)[:7] == ["clicks", f"vendor {MARKUP}", "rates", "orders", "ledger", "archive", "sales"]
    assert "5 of 26 feeds need attention" in words(page)
    assert "2099-11-03 15:00 2099-11-03 13:00 to 15:00 UTC 2 hours · no files" in feeds["orders"]
    assert "orders › wait held back for 2099-11-03. When the data is in, clear the task." in feeds["orders"]
    assert "orders_audit › wait held back for 2099-11-03" in feeds["orders"]
    assert "rates › wait waiting" in feeds["rates"]
    assert re.match("– Not checked archive .* checked 41 days ago", feeds["archive"])
    assert "2099-11-05 13:00 98%" in feeds["sales"]  # 474 of 480 hours
    assert '/tasks/wait" class="mark missing" title="Tue 2099-11-03: missing"' in page.text


def test_an_old_gap_is_shown_unless_a_later_run_has_closed_it(get):
    row = words(rows(get("feeds"))["ledger"])
    assert "2097-05-19 01:00 to 02:00 UTC 1 hour · no files ledger › wait held back for 2097-05-19" in row
    assert "2098" not in row


@contextmanager
def with_tasks(server, *tasks):
    server.store(tasks)
    try:
        yield
    finally:
        server.remove(tasks)


def test_a_gate_that_was_killed_long_ago_is_still_owed(get, server):
    with with_tasks(server, task("spare_2", "failed", hourly_report("spare_feed_2", 300), report=None)):
        assert words(rows(get("feeds"))["spare_feed_2"]).startswith("■ Held back")


def test_a_failed_rerun_of_a_day_that_was_loaded_long_ago_is_not_owed(get, server):
    rerun = task("spare_3", "failed", hourly_report("spare_feed_3", 300, missing=[1], checked_at=NOW + 9 * HOUR))
    with with_tasks(server, task("spare_3", "success", hourly_report("spare_feed_3", 300))):
        assert words(rows(get("feeds"))["spare_feed_3"]).startswith("✓ On time")
        with with_tasks(server, rerun):
            row = words(rows(get("feeds"))["spare_feed_3"])
    assert (row.startswith("✕ Missing"), "held back" in row) == (True, False)


def test_times_are_in_the_chosen_zone(get):
    assert "2099-11-04 00:00 2099-11-03 22:00 to 2099-11-04 00:00 Asia/Tokyo" in words(
        get("feeds", zone="Asia%2FTokyo")
    )
    assert "Asia/Tokyo Europe/Berlin Business date" in words(get("dags/tokyo", zone="Europe%2FBerlin"))
    assert re.search(r"Drawn at 12:\d\d:\d\d UTC", words(get("feeds", zone="Mars")))


def test_the_monitor_says_when_it_ran_what_it_found_and_what_it_cannot_watch(get, server):
    text = words(get("feeds"))
    assert re.search(r"The monitor last ran \d+ min ago", text)
    assert "2099-11-05 09:00 to 10:00 UTC 1 hour · no files" in text
    assert "The monitor cannot watch tenants. tenants, in vendor : its pattern needs a run." in text
    server.sql("UPDATE variable SET key = 'gone' WHERE key = :key", key=MONITOR_KEY)
    text = words(get("feeds"))
    server.sql("UPDATE variable SET key = :key WHERE key = 'gone'", key=MONITOR_KEY)
    assert "There is no monitor" in text


def test_a_gap_that_alerts_have_seen_filled_leaves_only_its_owed_runs(get, server):
    variables, channel = DictStore(), ListChannel()
    notify(variables, channel, hourly_report("ledger", 900, missing=[1]), TaskRef("ledger", "wait", "any"))
    notify(variables, channel, hourly_report("ledger", 900, checked_at=NOW), None)
    [(key, value)] = (it for it in variables.items() if "-incidents-" in it[0])
    server.sql("INSERT INTO variable (key, val, is_encrypted) VALUES (:key, :value, false)", key=key, value=value)
    row = words(rows(get("feeds"))["ledger"])
    server.sql("UPDATE variable SET val = '{' WHERE key = :key", key=key)
    damaged = words(get("feeds"))
    server.sql("DELETE FROM variable WHERE key = :key", key=key)
    assert (row.startswith("■ Held back"), "no files" in row) == (True, False)
    assert "A record is left out" in damaged


def test_only_an_editor_can_mute_and_only_from_the_page(get, server):
    admin, fields = server.token("admin"), {"until": "2099-11-06T09:00", "reason": f"maintenance {MARKUP}"}
    key = mute_key_of(server.page("feeds", admin), "rates")
    assert "data-mute=" not in get("feeds").text
    assert [server.mute(key, server.token(), **fields).status_code, server.mute("x", admin).status_code] == [403, 403]
    # What a form or a script of another site can send: the user's cookie, and no header of its own.
    forged = {"Cookie": f"_token={admin}", "Content-Type": "application/json"}
    answer = server.request("POST", f"/business-calendar/mutes/{key}", headers=forged, content=json.dumps(fields))
    assert (answer.status_code, "Muted until" in words(get("feeds"))) == (403, False)

    assert server.mute(key, admin, **fields).status_code == 204
    for path in ("feeds", "dags/rates"):
        assert f"Muted until Fri 2099-11-06 09:00 by admin: maintenance {MARKUP}" in words(get(path))
    assert server.mute(key, admin, until="").status_code == 204
    assert "Muted until" not in words(get("feeds"))


@pytest.mark.parametrize(
    ("until", "reason", "text"),
    [
        ("2099-11-05T09:00", "past", "A mute must end within the next 60 days"),
        ("2100-03-01T09:00", "too long", "A mute must end within the next 60 days"),
        ("2099-11-06T09:00", " ", "Give a reason"),
        ("soon", "no time", "'soon'"),
    ],
)
def test_a_bad_mute_is_refused(server, until, reason, text):
    admin = server.token("admin")
    answer = server.mute(mute_key_of(server.page("feeds", admin), "rates"), admin, until=until, reason=reason)
    assert (answer.status_code, text in words(answer)) == (400, True)


def test_a_damaged_report_is_named_and_spoils_nothing(get):
    assert "1 report could not be read : spare_0 › wait" in words(get("feeds"))
    assert "Next runs" in words(get("dags/spare_0"))


def test_a_calendar_that_ends_soon_is_announced_on_both_pages(get):
    notice = "The calendar JP has no data after 2099-12-31"
    assert re.search(f"{notice}.* Stops tokyo , wrapped", words(get("feeds")))
    assert re.search(f"{notice}, so a task cannot judge.* Stops archive , asks", words(get("feeds")))
    assert notice in words(get("dags/tokyo"))
    assert "no data" in words(get("dags/tokyo?month=2100-01"))
    assert "is not known The calendar JP" in words(get("dags/tokyo?day=2100-01-05"))


def test_the_tab_has_the_schedule_a_month_and_the_next_runs(get):
    text = words(get("dags/tokyo?month=2026-09"))
    assert "At 01:00 the next day (Asia/Tokyo) on every working day, calendar JP." in text
    assert "Mon 2026-09-21 21 no run Respect for the Aged Day" in text
    assert "Thu 2026-09-24 24 01:00 +1d" in text
    assert "Asia/Tokyo UTC Business date Fri 2099-11-06 01:00 11-05 16:00 2099-11-05" in text
    assert "At 03:00 (UTC)." in words(get("dags/orders"))


def test_the_tabs_first_line_is_the_latest_outcome_whatever_the_month(get):
    first = "orders_audit ■ Held back wait : 22 of 24 hours of orders for 2099-11-03. Deadline Wed 2099-11-04 01:00"
    for path in ("dags/orders_audit", "dags/orders_audit?month=2027-01"):
        assert words(get(path)).startswith(first)
    assert 'href="?month=2098-06" id="latest-failure"' in get("dags/ledger").text


def test_a_past_day_links_to_what_really_ran(get):
    page = get("dags/tokyo?month=2099-10")
    assert "Fri 2099-10-30 30 ✓ 01:00 +1d success" in words(page)
    assert "Thu 2099-10-01 1 01:00 +1d not made" in words(page)
    assert 'href="/dags/tokyo/runs/manual__2099-10-31T03%3A00%3A00%2B00%3A00"' in page.text


def test_a_blank_month_says_why(get):
    text = words(get("dags/tokyo?month=2025-12"))
    assert "No run is planned in this month. On its first day, its logical date would be before the DAG's start" in text


def test_a_paused_dag_and_one_that_no_longer_imports_promise_no_wrong_run(get, server):
    assert "Unpausing it starts the run of Thu 2099-10-15 09:00 at once" in words(get("dags/rent"))
    assert "Unpausing it starts" not in words(get("dags/payroll"))
    server.sql("UPDATE dag SET has_import_errors = true WHERE dag_id = 'spare_1'")
    tab, feeds = words(get("dags/spare_1")), rows(get("feeds"))
    server.sql("UPDATE dag SET has_import_errors = false WHERE dag_id = 'spare_1'")
    assert "Next runs None, until its file imports again." in tab
    assert "import error" in feeds["spare_feed_1"]


def test_any_day_says_why_it_has_no_run(get):
    text = words(get("dags/payroll?day=2027-02-15"))
    assert "Mon 2027-02-15 does not run" in text
    assert "The run after it: Tue 2027-02-16 09:00" in text
    assert "before the DAG's start_date" in words(get("dags/payroll?day=2025-12-15"))


def test_the_heat_map_leads_to_each_tasks_log(get):
    page = get("dags/orders").text
    log = "/dags/orders/runs/manual__2099-11-04T03%3A00%3A00%2B00%3A00/tasks/wait"
    title = "2099-11-03 13:00: missing; 2099-11-03 13:00 to 14:00 UTC (no files)"
    assert f'title="{title}" data-airflow href="{log}"' in page
    assert page.count('<a class="mark missing"') == 2 + 1  # two hours and their day
    assert page.count('<a class="mark on-time"') == 20 * 25 - 3


def test_a_dag_with_nothing_of_ours_is_plainly_empty(get):
    assert (
        words(get("dags/plain"))
        == "Nothing to show plain has neither a business calendar nor a gate that waits for data."
    )


@pytest.mark.parametrize(
    ("path", "status", "text"),
    [
        ("dags/nobody", 404, "Airflow has no DAG 'nobody'"),
        ("dags/tokyo?month=2026-13", 400, "'2026-13' is not a month. Write it as YYYY-MM"),
        ("dags/tokyo?day=2026-02-30", 400, "'2026-02-30' is not a day"),
        ("dags/tokyo?day=0001-01-01", 400, "The year 1 is outside"),
        ("elsewhere", 404, "Not Found"),
    ],
)
def test_a_bad_address_gets_a_clear_page(get, path, status, text):
    assert get(path).status_code == status
    assert text in words(get(path))


@pytest.mark.parametrize("path", ["feeds", "dags/vendor", f"dags/{MARKUP}", f"dags/tokyo?day={MARKUP}"])
def test_text_stays_text(get, path):
    page = get(path)
    assert "<img" not in page.text
    assert MARKUP in words(page)
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]


@pytest.mark.parametrize("path", ["feeds", "dags/tokyo", "dags/nobody"])
def test_a_stranger_gets_401(server, path):
    page = server.page(path, token=None)
    assert (page.status_code, words(page)) == (401, "Unauthorized Log in to Airflow, and open this page again.")


def test_the_number_of_queries_does_not_grow_with_the_dags(server):
    token = server.token()

    def queries(*, without_spares):
        server.sql("UPDATE dag SET is_stale = :is_stale WHERE dag_id LIKE 'spare%'", is_stale=without_spares)
        return [min(server.queries_for(path, token) for _ in range(2)) for path in ("feeds", "dags/orders")]

    few = queries(without_spares=True)
    assert queries(without_spares=False) == few
    assert max(few) < 25
