"""The words of each message."""

import os
from datetime import date, timedelta
from zoneinfo import ZoneInfo

import pytest

from airflow_business_calendar import Due, Feed
from airflow_business_calendar.alerts import wording
from airflow_business_calendar.clock import Window
from airflow_business_calendar.feeds import Reason
from airflow_business_calendar.notifications.slack import as_message, parse_mention
from airflow_business_calendar.wording import describe_duration
from demo.slack_server import Message
from tests.alerts.support import FRIDAY, MONDAY, NOW, SATURDAY, STYLE, TASK, at, incident_of, report, summary


def status(incident, style=STYLE):
    return wording.status(incident, style, incident.checked_at)


def lines(*reports, zone="UTC", task=TASK, base_url=STYLE.base_url):
    text = status(incident_of(*reports, task=task), wording.Style(base_url, ZoneInfo(zone or "UTC")))
    return Message("#data", "", *as_message(text)).plain().splitlines()


def test_the_notification_says_what_when_and_where_in_one_short_line():
    message = as_message(status(incident_of(report(missing=[13, 14]))))
    assert message.text == "Missing data for 2026-03-06: 22 of 24 hours present (etl / gate)"


@pytest.mark.parametrize(
    ("found", "zone", "expected"),
    [
        pytest.param(report(missing=[13, 14]), "UTC", ["Missing: 13:00-15:00 UTC"], id="UTC is not shown twice"),
        pytest.param(report(missing=[23]), None, ["Missing: 23:00-24:00 UTC"], id="last hour"),
        pytest.param(
            report(missing=[20]),
            "Asia/Kolkata",
            ["Missing: 20:00-21:00 UTC (2026-03-07 01:30-02:30 IST)"],
            id="another date in the display zone",
        ),
        pytest.param(
            report(missing=[1]),
            "Asia/Dubai",
            ["Missing: 01:00-02:00 UTC (05:00-06:00 UTC+04:00)"],
            id="a zone without an abbreviation",
        ),
        pytest.param(
            report(missing=[0, 13], timezone="Asia/Tokyo"),
            "Asia/Tokyo",
            [
                "🔴 Missing data for 2026-03-06 (Asia/Tokyo): 22 of 24 hours present",
                "• 2026-03-05 15:00-16:00 UTC (00:00-01:00 JST)",
                "• 2026-03-06 04:00-05:00 UTC (13:00-14:00 JST)",
            ],
            id="a day on two UTC dates",
        ),
        pytest.param(
            report(date(2026, 10, 25), missing=[2], timezone="Europe/Berlin"),
            "Europe/Berlin",
            ["Missing: 00:00-01:00 UTC (02:00 CEST-02:00 CET)", "■■□" + "■" * 22],
            id="25 hours",
        ),
        pytest.param(
            report(window=Window(at(FRIDAY, 21), at(SATURDAY, 3)), missing=[2, 3]),
            None,
            ["Missing: 2026-03-06 23:00 to 2026-03-07 01:00 UTC", "03-06 " + " " * 21 + "■■□", "03-07 □■■"],
            id="a night",
        ),
        pytest.param(
            report(window=Window(at(FRIDAY, 9), at(FRIDAY, 10)), missing=[0]),
            None,
            ["🔴 Missing data for 2026-03-06 09:00-10:00 UTC: 0 of 1 hour present"],
            id="one hour",
        ),
        pytest.param(
            report(missing=[1, 2, 3], pending=[23], reasons={1: Reason.TOO_SMALL, 2: Reason.NO_MARKER}),
            None,
            [
                "Missing (files too small): 01:00-02:00 UTC",
                "Missing (no marker): 02:00-03:00 UTC",
                "Missing: 03:00-04:00 UTC",
                "Pending: 23:00-24:00 UTC",
                "Overdue: 22 h, since 2026-03-06 03:00 UTC",
                "■▣▣□" + "■" * 19 + "○",
                "The data is there, but its marker 2.gz is not. Ask the source whether it has finished, "
                "and check marker_pattern.",
            ],
            id="every kind of gap",
        ),
        pytest.param(
            report(missing=range(24), nearby_keys=("2026/03/06/a.gz",)),
            None,
            ["No key matches the pattern. Compare it with these nearby:", "2026/03/06/a.gz"],
            id="nothing matched",
        ),
        pytest.param(
            report(date(2026, 3, 1), 31, missing=range(5, 744, 48)),
            None,
            ["• and 8 more", "■ present  □ missing  (gaps on 16 of 31 days, 10 shown)"],
            id="a month",
        ),
    ],
)
def test_the_alert_says(found, zone, expected):
    assert [line for line in lines(found, zone=zone) if line in expected] == expected


def test_days_that_join_an_incident_keep_their_own_ranges():
    days = [report(date(2026, 3, day), missing=[13, 14], checked_at=NOW) for day in range(1, 15, 2)]
    shown = lines(*days)
    assert shown[0] == "🔴 Missing data for 7 days from 2026-03-01 to 2026-03-13: 154 of 168 hours present"
    assert shown[2:10] == ["Missing:", *(f"• 2026-03-{day:02} 13:00-15:00 UTC" for day in range(1, 15, 2))]


def checked(folder, names, pattern, *, name="logs", first=FRIDAY, last=FRIDAY, now=NOW, **options):
    for each in names:
        (folder / each).write_text("data")
        os.utime(folder / each, (0, 0))
    feed = Feed(name, f"file://{folder}/{pattern}", **options)
    window = Window.of_days(first, last, feed.timezone)
    return feed.check(start=window.start, end=window.end, now=now)


def test_a_daily_file_was_due_at_its_time(tmp_path):
    options = {"name": "positions", "every": "day", "expected_on": "FED", "due": Due("07:00", business_days=1)}
    assert summary(incident_of(checked(tmp_path, [], "%Y%m%d.csv", **options))) == (
        "positions for Fri 2026-03-06 was due at 07:00 EDT on Mon 2026-03-09"
    )
    assert lines(checked(tmp_path, ["20260305.csv"], "%Y%m%d.csv", first=date(2026, 3, 5), last=MONDAY, **options))[
        :4
    ] == [
        "🔴 Missing data for 2026-03-05 to 2026-03-09 (America/New_York) in positions: 1 of 3 days present",
        f"file://{tmp_path}/%Y%m%d.csv",
        "• positions for Fri 2026-03-06 was due at 07:00 EDT on Mon 2026-03-09",
        "• positions for Mon 2026-03-09 was due at 07:00 EDT on Tue 2026-03-10",
    ]


def test_a_daily_feed_names_no_day_after_its_last_expected_one(tmp_path):
    options = {"every": "day", "expected_on": "FED", "first": date(2026, 3, 5), "last": date(2026, 3, 8)}
    title = lines(checked(tmp_path, ["20260305.csv"], "%Y%m%d.csv", **options))[0]
    assert title == "🔴 Missing data for 2026-03-05 to 2026-03-06 (America/New_York) in logs: 1 of 2 days present"


def test_a_monthly_file_is_named_by_its_month(tmp_path):
    found = checked(tmp_path, [], "%Y%m.csv", first=date(2026, 2, 1), last=date(2026, 2, 28), every="month")
    assert summary(incident_of(found)) == "logs for 2026-02 was due at 01:00 UTC on Sun 2026-03-01"


def test_a_gap_names_its_region(tmp_path):
    names = {f"{region}-2026-03-06-{hour:02}" for region in ("us", "ap") for hour in range(24)}
    names -= {"ap-2026-03-06-13", "ap-2026-03-06-14"}
    shown = lines(checked(tmp_path, names, "{region}-%Y-%m-%d-%H", require={"region": ["us", "ap"]}))
    assert shown[0] == "🔴 Missing data for 2026-03-06 in logs: 46 of 48 partitions present"
    assert shown[2:4] == ["Missing:", "• region=ap: 13:00-15:00 UTC"]


def test_quarter_hours_are_counted_as_such(tmp_path):
    names = [f"20260306{hour:02}{minute:02}" for hour in range(24) for minute in (0, 15, 30, 45)]
    shown = lines(checked(tmp_path, names[:-1], "%Y%m%d%H%M", every=timedelta(minutes=15)))
    assert shown[0] == "🔴 Missing data for 2026-03-06 in logs: 95 of 96 quarter-hours present"
    assert shown[2] == "Missing: 23:45-24:00 UTC"


def test_a_name_that_slack_would_format_stays_text():
    message = as_message(status(incident_of(report(missing=[1], feed="*a* <!here>"))))
    assert message.blocks[1]["text"]["type"] == "plain_text"
    assert Message("#data", "", *message).pings() == set()


def test_the_link_leads_to_a_mapped_task_of_a_run_with_any_id():
    task = TASK._replace(run_id="manual__09:00+00:00 a|b>", map_index=2)
    assert lines(report(missing=[1]), task=task, base_url="https://example.com/airflow/")[-2:] == [
        "Open the task: https://example.com/airflow/dags/etl/runs/manual__09%3A00%2B00%3A00%20a%7Cb%3E/tasks/gate/mapped/2",
        "etl / gate [2]",
    ]


@pytest.mark.parametrize(
    ("minutes", "words"),
    [(0.5, "under a minute"), (45, "45 min"), (125, "2 h 5 min"), (47 * 60, "47 h"), (71 * 60, "2 days")],
)
def test_durations(minutes, words):
    assert describe_duration(timedelta(minutes=minutes)) == words


@pytest.mark.parametrize(
    ("mention", "markup"),
    [
        (None, ""),
        ("@here", "<!here>"),
        ("<!channel>", "<!channel>"),
        ("U012AB3CD, @W012AB3CD <@U012AB3CD|Ann Lee>", "<@U012AB3CD> <@W012AB3CD>"),
        (["S012AB3CD", "<!subteam^S999|@data>"], "<!subteam^S012AB3CD> <!subteam^S999>"),
    ],
)
def test_mentions(mention, markup):
    assert parse_mention(mention) == markup
