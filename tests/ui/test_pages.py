import html
import re

import pytest

from tests.ui.conftest import MARKUP

pytestmark = pytest.mark.slow


def words(response):
    content = response.text.partition("<main>")[2]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", content)).split())


@pytest.fixture(scope="module")
def get(server):
    token = server.token()
    return lambda path: server.page(path, token)


def test_feeds_come_worst_first_each_with_what_on_call_needs(get):
    page = get("feeds")
    titles = [html.unescape(title) for title in re.findall("<h3>(.*?)</h3>", page.text)]
    assert titles == [f"vendor {MARKUP}", "orders", "rates", "archive", "sales"]
    text = words(page)
    assert "3 of 5 feeds need attention" in text
    assert "Since Tue 2099-11-03 15:00 UTC" in text
    assert "Lacks 2099-11-03 13:00 to 15:00 UTC (no files)" in text
    assert "orders_audit › wait has failed orders › wait has failed" in text
    assert "rates › wait is waiting Last checked Thu 2099-11-05 03:00 UTC" in text
    assert "archive last checked 29 days ago" in text
    assert 'aria-label="2099-11-03: missing"' in page.text


def test_a_damaged_report_is_named_and_spoils_nothing(get):
    assert "1 report could not be read , and is left out: spare_0 › wait" in words(get("feeds"))
    assert "Next runs" in words(get("dags/spare_0"))


def test_a_calendar_that_ends_soon_is_announced_on_both_pages(get):
    notice = "The calendar JP has no data after 2099-12-31"
    assert re.search(f"{notice}.* Stops tokyo , wrapped", words(get("feeds")))
    assert notice in words(get("dags/tokyo"))
    assert "no data" in words(get("dags/tokyo?month=2100-01"))
    assert "is not known The calendar JP" in words(get("dags/tokyo?day=2100-01-05"))


def test_the_tab_has_the_schedule_a_month_and_the_next_runs(get):
    text = words(get("dags/tokyo?month=2026-09"))
    assert "At 01:00 the next day (Asia/Tokyo) on every working day, calendar JP." in text
    assert "Mon 2026-09-21 21 no run Respect for the Aged Day" in text
    assert "Thu 2026-09-24 24 01:00 +1d" in text
    assert "Asia/Tokyo UTC Business date Fri 2099-11-06 01:00 11-05 16:00 2099-11-05" in text


def test_any_day_says_why_it_has_no_run(get):
    text = words(get("dags/payroll?day=2027-02-15"))
    assert "Mon 2027-02-15 does not run" in text
    assert "The run after it: Tue 2027-02-16 09:00" in text
    assert "before the DAG's start_date" in words(get("dags/payroll?day=2025-12-15"))


def test_the_heat_map_leads_to_each_tasks_log(get):
    page = get("dags/orders").text
    log = "/dags/orders/runs/manual__2099-11-04T03%3A00%3A00%2B00%3A00/tasks/wait"
    assert f'href="{log}" title="2099-11-03 13:00, missing: 2099-11-03 13:00 to 14:00 UTC (no files)"' in page
    assert page.count('<a class="mark missing"') == 2 + 1  # two hours and their day
    assert page.count('<a class="mark complete"') == 20 * 25 - 3


def test_a_dag_with_nothing_of_ours_is_plainly_empty(get):
    assert words(get("dags/plain")) == "Nothing to show plain has neither a CalendarTimetable nor a completeness gate."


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
        with server.database() as database:
            database.execute("UPDATE dag SET is_stale = ? WHERE dag_id LIKE 'spare%'", [without_spares])
        return [min(server.queries_for(path, token) for _ in range(2)) for path in ("feeds", "dags/orders")]

    few = queries(without_spares=True)
    assert queries(without_spares=False) == few
    assert max(few) < 15
