"""The words of each message."""

from datetime import date, timedelta
from zoneinfo import ZoneInfo

import pytest

from airflow_business_calendar.alerts import messages, parse_mention
from airflow_business_calendar.alerts.incident import Incident
from airflow_business_calendar.alerts.times import describe_duration
from airflow_business_calendar.clock import Window
from tests.alerts.support import FRIDAY, GATE, SATURDAY, as_shown, at, report


def lines(found, zone=None, gate=GATE):
    return as_shown(messages.status(Incident.of(gate, found), zone and ZoneInfo(zone))).plain().splitlines()


def test_the_notification_says_what_when_and_where_in_one_short_line():
    message = messages.status(Incident.of(GATE, report(missing=[13, 14])), None)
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
            report(missing=[1, 2, 3], pending=[23], undersized=(at(FRIDAY, 1),), unsettled=((at(FRIDAY, 2), None),)),
            None,
            [
                "Missing: 03:00-04:00 UTC",
                "Unfinished (too small or still changing): 01:00-03:00 UTC",
                "Pending: 23:00-24:00 UTC",
                "Overdue: 22 h, since 2026-03-06 03:00 UTC",
                "■▣▣□" + "■" * 19 + "○",
            ],
            id="every kind of gap",
        ),
        pytest.param(
            report(missing=range(24), nearby_keys=("2026/03/06/a.gz",)),
            None,
            ["No key matches the pattern. These exist nearby:", "2026/03/06/a.gz"],
            id="nothing matched",
        ),
        pytest.param(
            report(date(2026, 3, 1), 31, missing=range(5, 744, 48)),
            None,
            ["• and 8 more, up to 2026-03-31 06:00 UTC", "■ present  □ missing  (gaps on 16 of 31 days, 10 shown)"],
            id="a month",
        ),
    ],
)
def test_the_alert_says(found, zone, expected):
    assert [line for line in lines(found, zone) if line in expected] == expected


def test_the_link_leads_to_a_mapped_task_of_a_run_with_any_id():
    gate = GATE._replace(run_id="manual__09:00+00:00 a|b>", map_index=2, base_url="https://example.com/airflow/")
    assert lines(report(missing=[1]), gate=gate)[-2:] == [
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
