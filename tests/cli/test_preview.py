"""``preview`` and ``calendars`` from flags."""

import pytest

from airflow_business_calendar import available_country_calendars
from airflow_business_calendar.calendars.search import ENGLISH_NAMES

NOW = "--now 2026-01-01T00:00Z"


def runs(cli, flags, field="business_date"):
    result = cli(f"preview {NOW} --json {flags}")
    assert result.status == 0, result.err
    return [run[field] for run in result.json["runs"]]


@pytest.mark.parametrize(
    ("text", "calendar_id"), [("bavaria", "DE-BY"), ("london", "XLON"), ("us-ca", "US-CA"), ("Sao Paulo", "BR-SP")]
)
def test_calendars_are_found_by_id_or_name(cli, text, calendar_id):
    assert calendar_id in [each["id"] for each in cli("calendars --json", text).json["calendars"]]


def test_every_english_name_belongs_to_an_id():
    assert set(ENGLISH_NAMES) <= set(available_country_calendars())


def test_calendars_gives_zone_weekend_and_last_day(cli):
    (found,) = [each for each in cli("calendars JP --json").json["calendars"] if each["id"] == "JP"]
    assert (found["timezone"], found["weekend"], found["last_day"]) == ("Asia/Tokyo", ["Sat", "Sun"], "2099-12-31")


def test_a_long_id_is_never_broken(cli):
    assert "exchange:Financial_Markets_UK " in cli("calendars london").out


def test_no_such_calendar(cli):
    assert cli("calendars atlantis")[:2] == (1, "No calendar has 'atlantis' in its id, name or city.\n")


@pytest.mark.parametrize(
    ("flags", "month", "expected"),
    [
        ("--rule 当月末営業日", "2026-10", ["2026-10-30"]),
        ("--rule 'nth_business_day(10)' --base-day 26", "2026-09", ["2026-09-08"]),
        ("--rule \"simple_rule(day='L', shift='prev', relative=-2)\"", "2026-09", ["2026-09-28"]),
        ("--rule 'verbose_rule(kind=Kind.ABSOLUTE, day=15, offset=2)'", "2026-08", ["2026-08-18"]),
        ("--rule \"business_days_before('last_business_day_of_month', 2)\"", "2026-09", ["2026-09-28"]),
        ("--rule \"{**nth_business_day(1), 'months': [9]}\"", "2026-09", ["2026-09-01"]),
        (
            "--rule \"simple_rule('yearly', 'L', shift='anyway', periods=RetailPeriods('4-5-4'))\"",
            "2024-02",
            ["2024-02-03"],
        ),
        (
            "--rule next_business_day --rule 'on_dates([date(2026, 9, 7), date(2026, 9, 14)], exclude=True)'",
            "2026-09",
            ["2026-09-24", "2026-09-28"],
        ),
    ],
)
def test_every_kind_of_rule_can_be_written(cli, flags, month, expected):
    assert runs(cli, f"--calendar JP {flags} --month {month}") == expected


@pytest.mark.parametrize(
    ("flags", "days"),
    [
        ("--calendar NYSE", [1, 2, 6]),
        ("--calendar 'NYSE & XLON' --timezone UTC", [1, 2]),
        ("--calendar 'XLON | JP' --timezone UTC", [1, 2, 3, 6]),
        ("--calendar \"get_calendar('NYSE', weekend=['wed'])\"", [2, 4, 5, 6]),
        ("--weekend fri,sat", [1, 2, 5, 6]),
        ("--exclude-dates 2026-04-01,2026-04-02 --include-dates 2026-04-04", [3, 4, 6]),
        ("--calendar NYSE --run-on closed", [3, 4, 5]),
    ],
)
def test_the_calendar_flags_around_easter(cli, flags, days):
    assert runs(cli, f"{flags} --from 2026-04-01 --to 2026-04-06") == [f"2026-04-0{day}" for day in days]


def test_categories_and_a_file_of_closures(cli, tmp_path):
    (tmp_path / "closed.csv").write_text("Date\n2026-01-05\n")
    flags = f"--calendar JP --categories bank --exclude-dates \"read_dates('{tmp_path}/closed.csv')\" -n 1"
    assert runs(cli, flags) == ["2026-01-06"]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--hour -1 --minute 30", ["26T23:30"]),
        ("--at 09:00,25:30", ["27T09:00", "28T01:30"]),
        ("--hour 1 --base-time 08:00", ["28T01:00"]),
        ("--calendar ALL --every 10h --anchor 2026-11-26T20:00Z", ["27T06:00", "27T16:00"]),
        ("--calendar exchange:NYSE --at open-30m,close+15m", ["27T09:00", "27T13:15"]),
        ("--calendar exchange:NYSE --at 'market_close(timedelta(minutes=15))'", ["27T13:15"]),
    ],
)
def test_the_time_flags_on_the_day_after_thanksgiving(cli, flags, expected):
    assert [time[8:16] for time in runs(cli, f"{flags} --from 2026-11-27 --to 2026-11-27", "local")] == expected


def test_a_run_in_full(cli):
    result = cli(f"preview {NOW} --json --calendar JP --hour 27 --data-interval business_day -n 1")
    assert result.json["runs"] == [
        {
            "local": "2026-01-03T03:00:00+09:00",
            "utc": "2026-01-02T18:00:00+00:00",
            "business_date": "2026-01-02",
            "assumed": False,
            "logical_date": "2026-01-01T15:00:00+00:00",
            "interval": {"start": "2026-01-01T15:00:00+00:00", "end": "2026-01-02T15:00:00+00:00"},
        }
    ]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("-n 2", ["2026-01-01", "2026-01-02"]),
        ("--to 2026-01-02", ["2026-01-01", "2026-01-02"]),
        ("--from 2026-06-06 -n 1", ["2026-06-08"]),
        ("--past -n 2", ["2025-12-30", "2025-12-31"]),
        ("--past --from 2025-12-30", ["2025-12-30", "2025-12-31"]),
        ("--past --to 2025-06-08 -n 2", ["2025-06-05", "2025-06-06"]),
        ("--past --to 2027-01-01 -n 1", ["2025-12-31"]),
        ("--rule first_business_day_of_month --month", ["2026-01-01"]),
    ],
)
def test_which_runs(cli, flags, expected):
    assert runs(cli, flags) == expected


def test_an_instant_that_two_dates_share_is_listed_once(cli):
    assert runs(cli, "--at 01:00,25:00 --from 2026-01-06 --to 2026-01-06", "utc") == ["2026-01-07T01:00:00+00:00"]


def test_clock_changes_are_marked(cli):
    flags = f"preview {NOW} --calendar ALL --timezone Europe/Berlin --hour 2 --minute 30"
    out = cli(f"{flags} --from 2026-03-28 -n 3").out
    assert [line[:22] for line in out.splitlines() if " * " in line] == ["Sun 2026-03-29 03:30 *"]
    assert "* On Sun 2026-03-29 clocks go forward 1 hour, from 02:00 to 03:00." in out
    assert " 25* clocks go back 1 hour, from 03:00 to 02:00" in cli(f"{flags} --month 2026-10").out


def test_the_grid_tells_runs_and_closures_apart_without_colour(cli):
    out = cli(
        f"preview {NOW} --calendar US --month 2026-07 --exclude-dates 2026-07-02 --rule 'nth_business_day(1)'"
    ).out
    assert "            [ 1]  ( 2)* ( 3)* ( 4)* ( 5)\n  6     7 " in out
    assert "  2* excluded date\n  3* Independence Day (observed)\n" in out


def test_yearly_intervals_show_their_years(cli):
    flags = "--rule \"nth_business_day(1, frequency='yearly')\" --data-interval since_previous_run -n 1"
    assert "2025-01-01 09:00 to 2026-01-01 09:00" in cli(f"preview {NOW} {flags}").text


def test_the_list_stops_where_the_data_does(cli):
    result = cli("preview --calendar JP --json --now 2099-12-30T12:00Z")
    assert [run["business_date"] for run in result.json["runs"]] == ["2099-12-31"]
    assert "warning: the list stops after 1 run" in result.err
    assert "2099-12-31" in cli("preview --calendar JP --from 2100-02-01").refusal
    assert runs(cli, "--calendar JP --month 2099-12")[-1] == "2099-12-31"
    assert runs(cli, "--calendar JP --beyond-data weekdays --from 2100-02-01 -n 1") == ["2100-02-01"]


def test_a_warning_of_the_timetable_is_passed_on(cli):
    result = cli("preview --calendar JP --json --rule \"verbose_rule(kind='operating', day=5, substitution='next')\"")
    assert "never applies" in result.err
    assert len(result.json["runs"]) == 10


def test_so_is_one_about_past_runs(cli):
    rules = """--rule last_business_day_of_month --rule "on_dates(['2025-06-10'])" """
    assert "would lose a run" in cli(f"preview --now 2025-10-10T00:00Z {rules} --data-interval previous_period").err


def test_no_backfill_is_offered_that_would_make_other_runs(cli):
    # Monday's 10:00 on Tuesday comes after Tuesday's own 09:00.
    assert cli(f"preview {NOW} --json --at 09:00,34:00 --from 2026-01-05 --to 2026-01-05").json["backfill"] is None


def test_a_dag_id_is_quoted_for_the_shell(cli):
    assert "--dag-id 'a b; $c' --from-date" in cli(f"preview {NOW} --json --dag-id", "a b; $c").json["backfill"]


@pytest.mark.parametrize(
    ("flags", "times"),
    [
        ("--calendar USNY --cron '0 9 * * 1' --cron '30 17 * * 2'", ["03-30T09:00", "03-31T17:30", "04-06T09:00"]),
        (
            "--calendar TARGET --hour 18 --rule every_business_day "
            "--rule \"run_at('last_business_day_of_month', '22:00')\"",
            ["03-30T18:00", "03-31T22:00", "04-01T18:00", "04-02T18:00", "04-07T18:00"],
        ),
        ("--calendar 'USNY & (GBLO | EUTA)' --timezone UTC --rule 'each_holiday()'", ["04-03T09:00", "04-06T09:00"]),
        ("--calendar exchange:XNYS --at 'market_close(timedelta(minutes=5))'", ["03-30T16:05"]),
        (
            "--exclude-dates \"read_dates('days.xlsx', sheet='US', where={'Status': 'Closed'})\"",
            ["04-02T09:00", "04-03T09:00"],
        ),
    ],
    ids=["cron list", "run_at", "bank ids", "market time as text", "workbook"],
)
def test_steps_lists_banks_and_workbooks(cli, tmp_path, monkeypatch, flags, times):
    from openpyxl import Workbook

    monkeypatch.chdir(tmp_path)
    workbook = Workbook()
    sheet = workbook.create_sheet("US")
    for row in (("From", "To", "Status"), ("2026-03-30", "2026-04-01", "Closed"), ("2026-04-03", "2026-04-03", "Open")):
        sheet.append(row)
    workbook.save("days.xlsx")
    runs = cli(f"preview {flags} --from 2026-03-30 -n {len(times)} --json").json["runs"]
    assert [run["local"][5:16] for run in runs] == times
