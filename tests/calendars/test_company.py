"""A company's calendars in YAML: what the file means, its mistakes, and how it is found."""

import json
import subprocess
import sys
import textwrap
from datetime import date
from pathlib import Path

import openpyxl
import pytest
import QuantLib as ql

from airflow_business_calendar import load_calendars
from airflow_business_calendar.calendars import UnknownCalendarError, calendar_from_payload, get_calendar
from airflow_business_calendar.calendars.search import describe_calendars
from airflow_business_calendar.calendars.settings import CALENDARS_FILE_VARIABLE
from tests.calendars.quantlib import FED, differences

PAYLOAD_V2 = json.loads(Path(__file__).with_name("payload_v2.json").read_text(encoding="utf-8"))
BANK = """
BANK:
  base: FED & ECB
  timezone: America/New_York
  closed:
    - 2026-12-24: Christmas Eve
    - {file: closures.xlsx, sheet: US, where: {Status: Closed}}
  open: [2026-10-12]
"""


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes the configured file."""
    path = tmp_path / "calendars.yaml"
    monkeypatch.setenv(CALENDARS_FILE_VARIABLE, str(path))

    def write(text):
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    return write


def write_workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in [("Date", "Reason", "Status"), *rows]:
            sheet.append(row)
    book.save(path)


def closures(calendar):
    """The weekdays of 2026 that it closes, with their reasons."""
    days = get_calendar("NONE").working_days_in_year(2026)
    return {f"{day:%m-%d}": calendar.why_closed(day) for day in days if not calendar.is_working_day(day)}


def test_a_bank_with_a_workbook(write, tmp_path):
    write_workbook(
        tmp_path / "closures.xlsx",
        UK=[(date(2026, 8, 31), "Summer", "Closed")],
        US=[(date(2026, 11, 27), "Core migration", "Closed"), (date(2026, 12, 28), "Move", "Cancelled")],
    )
    bank = load_calendars(write(BANK))["BANK"]

    expected = ql.JointCalendar(FED, ql.TARGET())
    assert list(map(str, differences(bank, expected, 2025, 2028))) == ["2026-10-12", "2026-11-27", "2026-12-24"]
    assert (bank.label, bank.timezone) == ("BANK", "America/New_York")
    reasons = closures(bank)
    assert (reasons["11-27"], reasons["12-24"]) == ("Core migration", "Christmas Eve")
    assert reasons["04-03"] == "Good Friday (ECB)"
    assert get_calendar(" Company: bank ") == bank


@pytest.mark.parametrize(
    ("closed", "expected"),
    [
        ("2026-12-24", {"12-24": "excluded date"}),
        ("'2026-12-24'", {"12-24": "excluded date"}),
        ("[2026-1-5, 2026-12-24]", {"01-05": "excluded date", "12-24": "excluded date"}),
        ("{2026-12-24: Eve, 2026-12-31: }", {"12-24": "Eve", "12-31": "excluded date"}),
        ("[2026-12-25 to 2026-12-28: Winter]", {"12-25": "Winter", "12-28": "Winter"}),
        ("[2026-12-24: Eve, 2026-12-24]", {"12-24": "Eve"}),
        ("[2026-12-24: No, 2026-12-28: 12:30, 2026-12-29: 007]", {"12-24": "No", "12-28": "12:30", "12-29": "007"}),
        ("\n    - 2026-12-24: |\n        Two\n        lines", {"12-24": "Two lines"}),
        ("[2026-12-28: 'In lieu of 2026-12-26']", {"12-28": "In lieu of 2026-12-26"}),
        ("[2026-12-24: 年末]", {"12-24": "年末"}),
        ("", {}),
        ("null", {}),
        ("[]", {}),
    ],
)
def test_ways_to_list_closures(write, closed, expected):
    assert closures(load_calendars(write(f"A:\n  base: NONE\n  closed: {closed}"))["A"]) == expected


def test_no_is_norway_as_a_name_and_as_a_base(write):
    calendars = load_calendars(write("NO: {base: NO, closed: 2026-12-24}\nON: CA-ON\n2026: country:NO"))
    assert list(calendars) == ["NO", "ON", "2026"]
    assert calendars["NO"].why_closed(date(2027, 5, 6)) == "Ascension Day"
    assert [each.timezone for each in calendars.values()] == ["Europe/Oslo", "America/Toronto", "Europe/Oslo"]


def test_calendars_build_on_each_other_in_any_order(write):
    calendars = load_calendars(
        write("""
        Desk: {base: (Head office | company:London) & NONE, open: 2026-12-25}
        Head office: {base: NONE, closed: &both [2026-12-24: Eve, 2026-12-25]}
        London: {base: GBLO, closed: *both}
        """)
    )
    assert closures(calendars["Desk"]) == {"12-24": "Eve (Head office | London)"}
    assert get_calendar("company:London & FED").label == "London & FED"


def test_options_go_to_the_base(write):
    path = write(
        "A: {base: JP, weekend: [fri, sat], categories: bank, beyond_data: weekdays}\nB: {base: JP, weekend: []}"
    )
    a, b = load_calendars(path).values()
    same = get_calendar("JP", weekend=["fri", "sat"], categories=["bank"])
    assert (a.working_days_in_year(2026), a.last_day) == (same.working_days_in_year(2026), None)
    assert b.is_working_day(date(2026, 12, 27))


def test_an_open_day_is_an_exception_to_a_range_or_a_file(write, tmp_path):
    (tmp_path / "days.csv").write_text("2026-11-27\n")
    path = write("A: {base: NONE, closed: [2026-12-28 to 2026-12-29, file: days.csv], open: [2026-12-29, 2026-11-27]}")
    assert list(closures(load_calendars(path)["A"])) == ["12-28"]


def test_a_files_arguments(write, tmp_path):
    (tmp_path / "days.csv").write_bytes("Erfasst;Tag;Ort\n01/02/2026;03/04/2026;Köln\n".encode("cp1252"))
    write_workbook(tmp_path / "years.xlsx", **{"2025": [(date(2025, 1, 2),)], "2026": [(date(2026, 1, 2),)]})
    path = write("""
        A:
          base: NONE
          closed:
            - {file: days.csv, column: 1, encoding: cp1252, date_format: "%d/%m/%Y", where: {Ort: [Köln, Bonn]}}
            - {file: years.xlsx, sheet: 2026}
        """)
    assert list(closures(load_calendars(path)["A"])) == ["01-02", "04-03"]


def test_an_edit_to_either_file_is_seen_at_once(write, tmp_path):
    for day in ("01", "02"):
        (tmp_path / "days.csv").write_text(f"2026-12-{day}\n")
        write("A: {base: NONE, closed: [file: days.csv]}")
        assert list(closures(get_calendar("company:A"))) == [f"12-{day}"]
    write("A: {base: NONE, closed: [file: days.csv, 2026-12-03]}")
    assert list(closures(get_calendar("company:A"))) == ["12-02", "12-03"]


def test_as_windows_saves_it_and_as_pasted_from_a_wiki(write):
    path = write("")
    path.write_bytes(
        "\ufeff---\r\n# Ours\r\nA:\r\n\xa0 base:\xa0NONE  \r\n  closed:\r\n  - 2026-12-24: Eve\r\n".encode()
    )
    assert closures(load_calendars(path)["A"]) == {"12-24": "Eve"}


@pytest.mark.parametrize(
    ("body", "line", "message"),
    [
        ("base: FED\nclosd: []", 3, "no key 'closd'. Did you mean 'closed'"),
        ("timezone: UTC", 1, "no base. Add one"),
        ("base:", 1, "no base. Add one"),
        ("base: FED & EBC", 2, "no calendar 'EBC'.*'ECB'"),
        ("base: company:HQ", 2, "no calendar 'company:HQ'.*calendars company` lists them"),
        ("base: [FED, ECB]", 2, "base is a list, but should be text"),
        ("base: FED, ECB", 2, "Join ids with '&'"),
        ("base: FED &", 2, "is missing. Join ids as in"),
        ("base: BANK", 2, "circle: BANK -> BANK"),
        ("base: FED\ntimezone: New York", 3, "Did you mean 'America/New_York'"),
        ("base: FED\nweekend: [5, 6]", 3, "'5', which is no weekday"),
        ("base: FED\nweekend:", 3, "weekend is empty"),
        ("base: FED\nbeyond_data: yes", 3, "beyond_data is 'yes'"),
        ("base: FED\ncategories: [bank]", 2, "no holiday category 'bank'"),
        ("base: FED\nclosed:\n- 2026-12-24\n- 2026-02-30", 5, "'2026-02-30', which is not a date.*YYYY-MM-DD"),
        ("base: FED\nclosed: [24.12.2026]", 3, "'24.12.2026', which is not a date"),
        ("base: FED\nclosed: [2026-12-24 13:00:00]", 3, "not a date"),
        ("base: FED\nclosed:\n- 2026-12-24:Eve", 4, "An entry is '- 2026-12-24: Christmas Eve'"),
        ("base: FED\nclosed:\n  2026-12-24\n  2026-12-28", 4, "not a date"),
        ("base: FED\nclosed: [closures.csv]", 3, "'- file: days.csv'"),
        ("base: FED\nclosed: [Christmas Eve: 2026-12-24]", 3, "'Christmas Eve', which is not a date"),
        ("base: FED\nclosed: [2026-12-24: 2026-12-31]", 3, "has '2026-12-31' in it.*'2026-12-24 to 2026-12-31'"),
        ("base: FED\nclosed: [2026-12-24: '2026-12-31']", 3, "has '2026-12-31' in it"),
        ("base: FED\nclosed:\n- 2026-12-24: Eve\n    - 2026-12-28", 4, "has '2026-12-28' in it.*directly below"),
        ("base: FED\nclosed:\n- 2026-12-24: |\n    Eve\n    - 2026-12-28", 4, "has '2026-12-28' in it"),
        ("base: FED\nclosed:\n- 2026-12-24: Shut until 2026-12-31", 4, "has '2026-12-31' in it.*write a range"),
        ("base: FED\nclosed: {2026-12-24: false}", 3, "every day that is listed counts"),
        ("base: FED\nclosed: [2026-12-24]\nopen: [2026-12-19 to 2026-12-27]", 3, "closed here, but is also under open"),
        ("base: FED\nclosed: [2026-12-31 to 2026-12-24]", 3, "ends before it starts"),
        ("base: FED\nclosed: [1026-12-24 to 2026-12-31]", 3, "over 100,000 dates"),
        ("base: FED\nclosed: [[2026-12-24, 2026-12-31]]", 3, "is a list"),
        ("base: FED\nclosed: [2026-12-24]\nclosed: [2026-12-28]", 4, "'closed' is given again, after line 3"),
        ("base: FED\nclosed: [2026-12-24]\nopen: [2026-12-24]", 3, "closed here, but is also under open"),
        ("base: FED\nclosed:\n- file: closures.xlsx", 4, "cannot read .*closures.xlsx.*every machine"),
        ("base: FED\nclosed:\n- {file: days.csv, sheets: US}", 4, "Did you mean 'sheet'"),
        ("base: FED\nclosed:\n- {sheet: US}", 4, "'sheet', which is not a date.*'- file: days.csv'"),
        ("base: FED\nclosed:\n- {file: days.csv, where: Closed}", 4, "where is text"),
        ("base: FED\nclosed:\n- {file: days.csv}", 4, "days.csv: .*where"),
        ("<<: {base: FED}", 2, "no key '<<'. Its keys are base"),
    ],
)
def test_a_mistake_names_its_line_its_calendar_and_the_way_out(write, tmp_path, body, line, message):
    (tmp_path / "days.csv").write_text("Date,Status\n2026-12-24,Closed\n2026-12-28,Cancelled\n")
    with pytest.raises(ValueError, match=f"calendars.yaml, line {line}, calendar BANK: .*{message}"):
        load_calendars(write("BANK:\n" + textwrap.indent(body, "  ")))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no calendars"),
        ("# none yet", "has no calendars"),
        ("- BANK", "the file is a list"),
        ("BANK:\nbase: FED", "line 2: base: belongs to no calendar"),
        ("BANK: FED\nBANK: ECB", "line 2: 'BANK' is given again"),
        ("BANK: FED\nBank: ECB", "only in case"),
        ("R&D: FED", "'R&D' cannot be a name"),
        ("BANK:\n\tbase: FED", "not valid YAML.*in line 2.*indent with spaces"),
        ("A:\n  closed:\n  - 2026-12-24: Eve: all day", "not valid YAML.*in line 3.*in quotes"),
        ("A: FED\n---\nB: ECB", "not valid YAML.*another document in line 2"),
        ("A: FED\0", "not valid YAML.*Save it as UTF-8"),
        ("A: !!python/object/apply:os.getcwd []", "the tag .* is not read"),
        ("A: B\nB: C & FED\nC: B", "line 3, calendar C: .*circle: B -> C -> B"),
        ("US: US\nHQ: US", "line 2, calendar HQ: .*'company:US' or 'country:US'"),
        ("A: FED\nB: {base: A, weekend: sun}", "calendar B: .*A is a finished calendar"),
        ("A: &a {base: FED, closed: [*a]}", "'base', which is not a date"),
        pytest.param("A: " + "[" * 900, "limit of 10 levels", id="deep"),
        pytest.param("#" * 1_000_001, "limit of 1 MB", id="large"),
        pytest.param("".join(f"A{n}: FED\n" for n in range(1001)), "limit of 1,000 calendars", id="many"),
        pytest.param("".join(f"A{n}: A{n + 1}\n" for n in range(999)), "limit of 32 levels", id="long-chain"),
    ],
)
def test_a_mistake_in_the_file_as_a_whole(write, text, message):
    with pytest.raises(ValueError, match=message):
        load_calendars(write(text))


@pytest.mark.slow
def test_a_short_file_cannot_ask_for_millions_of_dates(write):
    text = "".join(f"A{n}: {{base: NONE, closed: 2000-01-01 to 2270-01-01}}\n" for n in range(1000))
    with pytest.raises(ValueError, match="250,000 dates in all"):
        load_calendars(write(text))


def test_a_file_that_is_missing_or_not_utf_8(write, tmp_path):
    with pytest.raises(ValueError, match=r"cannot read the calendars in .*calendars\.yaml.*workers included"):
        get_calendar("company:BANK")
    write("").write_text("BANK: FED", encoding="utf-16")
    with pytest.raises(ValueError, match="Save it as UTF-8"):
        get_calendar("company:BANK")


@pytest.mark.parametrize("stray", ["Closed: 2026-12-24", "holidays:\n- 2026-12-24"])
def test_a_key_that_lost_its_indentation_stops_the_calendar_above_it(write, stray):
    write(f"BANK:\n  base: FED\n{stray}")
    with pytest.raises(ValueError, match=r"line 3: .* belongs to no calendar"):
        get_calendar("company:BANK")


def test_a_mistake_in_one_calendar_leaves_the_others_working(write):
    write("BANK: FED\nPLANT: {base: DE-BY, closed: [file: gone.xlsx]}")
    assert get_calendar("company:BANK").label == "BANK"
    with pytest.raises(UnknownCalendarError, match="Did you mean 'BANK'"):
        get_calendar("company:BANC")


@pytest.mark.slow
def test_the_search_lists_them(write):
    write("BANK: {base: FED & ECB, timezone: UTC}\nGulf: SA")
    found = [(each.id, each.name, each.timezone, each.weekend) for each in describe_calendars("company", year=2026)]
    assert found == [
        ("company:BANK", "Based on FED & ECB", "UTC", ("Sat", "Sun")),
        ("company:Gulf", "Based on SA", "Asia/Riyadh", ("Fri", "Sat")),
    ]


def test_the_setting_comes_from_the_environment_or_else_airflow_cfg(tmp_path, monkeypatch):
    for name in ("FED", "ECB", "GBLO"):
        (tmp_path / f"{name}.yaml").write_text(f"BANK: {name}")
    for config, name in [("airflow.cfg", "FED"), ("other.cfg", "ECB")]:
        (tmp_path / config).write_text(
            f"[business_calendar]\n# Ours\ncalendars_file = $AIRFLOW_HOME/{name}.yaml\n[core]\ncalendars_file = no\n"
        )
    with pytest.raises(UnknownCalendarError, match=r"\[business_calendar\] calendars_file"):
        get_calendar("company:BANK")

    for variable, value, zone in [
        ("AIRFLOW_HOME", tmp_path, "America/New_York"),
        ("AIRFLOW_CONFIG", tmp_path / "other.cfg", "Europe/Berlin"),
        (CALENDARS_FILE_VARIABLE, tmp_path / "GBLO.yaml", "Europe/London"),
    ]:
        monkeypatch.setenv(variable, str(value))
        assert get_calendar("company:BANK").timezone == zone


def test_a_broken_airflow_cfg_is_not_quoted(tmp_path, monkeypatch):
    (tmp_path / "airflow.cfg").write_text("[business_calendar]\nhunter2\n")
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path))
    with pytest.raises(ValueError, match=r"cannot read .*airflow\.cfg") as error:
        get_calendar("company:BANK")
    assert "hunter2" not in str(error.value)


def test_format_2_is_written_and_read_without_the_file(write):
    path = write("BANK: {base: FED & TARGET, timezone: America/New_York, closed: [2026-12-24: Eve, 2026-12-28]}")
    bank = get_calendar("company:BANK")
    path.unlink()
    assert bank.to_payload() == PAYLOAD_V2
    assert calendar_from_payload(PAYLOAD_V2) == bank
    assert calendar_from_payload(PAYLOAD_V2).why_closed(date(2026, 12, 24)) == "Eve"


@pytest.mark.parametrize(
    ("calendar", "version"),
    [
        (get_calendar("USNY", exclude_dates={"2026-12-24": None}), 1),
        (get_calendar("USNY", exclude_dates={"2026-12-24": "Eve"}), 2),
        (get_calendar("USNY | GBLO"), 2),
    ],
)
def test_a_calendar_is_stored_in_the_earliest_format_that_holds_it(calendar, version):
    assert calendar.to_payload()["version"] == version


def test_reasons_follow_later_edits():
    calendar = get_calendar("NONE", exclude_dates={"2026-12-24": "Eve", "2026-12-28": "x" * 500, "2026-12-29": "Old"})
    edited = calendar.with_dates({"2026-12-29": "New"}, "2026-12-24").with_dates("2026-12-24")
    assert closures(edited) == {"12-24": "excluded date", "12-28": "x" * 200, "12-29": "New"}


@pytest.mark.slow
def test_the_command_line_takes_the_name_without_airflow(write):
    write("BANK: {base: FED, closed: [2026-12-24: Core migration]}")
    script = (
        "import sys; sys.modules.update(airflow=None, pendulum=None)\n"
        "from airflow_business_calendar.cli.main import main; sys.exit(main())"
    )
    command = [sys.executable, "-c", script, "explain", "--calendar", "company:BANK & NYSE", "2026-12-24"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert "Core migration (BANK)" in " ".join(result.stdout.split()), result.stderr
