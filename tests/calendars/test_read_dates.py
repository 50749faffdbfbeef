import re
from datetime import date, timedelta

import holidays
import pytest

from airflow_business_calendar.calendars import read_dates
from airflow_business_calendar.calendars.files import read_closures

EXPECTED = [date(2026, 4, 3), date(2026, 12, 24)]


@pytest.fixture
def read(tmp_path):
    def read(content, name="closures.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_dates(path, **options)

    return read


@pytest.mark.parametrize(
    "spelling",
    [
        "2026-04-03",
        "2026/4/3",
        "2026.04.03",
        "20260403",
        "3 Apr 2026",
        "3rd of April 2026",
        "03-APR-2026",
        "3-Apr-26",
        "April 3, 2026",
        "Friday, April 3, 2026",
        "Fri 03/04/2026",
        "03.04.2026",
        "3. 4. 2026",
        "2026年4月3日",
        "２０２６年４月３日（金）",
        "2026년 4월 3일",
        "2026-04-03 00:00:00",
        "2026-04-03T00:00:00.000Z",
        "2026/4/3 12:00:00 AM",
        "'2026-04-03",
        "\u00a02026-04-03\u200e",
    ],
)
@pytest.mark.parametrize("layout", ["{}\n", 'name,date\nGood Friday,"{}"\n', "{} Good Friday\n"])
def test_spelling(read, spelling, layout):
    assert read(layout.format(spelling)) == [date(2026, 4, 3)]


LAYOUTS = {
    "bom-crlf": "\ufeffdate,name\r\n2026-04-03,Easter\r\n2026-12-24,Eve\r\n",
    "cr": "2026-04-03\r2026-12-24",
    "semicolons": "Name;Datum\nM. L. King, Jr. Tag;03.04.2026\nHeiligabend;24.12.2026\n",
    "tabs": "Easter\tApril 3, 2026\nEve\tDec 24, 2026\n",
    "pipes": "date | name\n2026-04-03 | Easter\n2026-12-24 | Eve\n",
    "excel-sep": "sep=;\ndate;name\n2026-04-03;Easter\n2026-12-24;Eve\n",
    "titles": "Closures 2026,\nExported 2026-01-05 by HR,\n,\nDate,Name\n2026-04-03,Easter\n,\n\n2026-12-24,Eve\n",
    "title-without-header": "2026/27 closures\nACME Ltd\n2026-04-03\n2026-12-24\n",
    "year-as-title": "2026\n2026-04-03\n2026-12-24\n",
    "japanese-title": "2026年 休業日\n日付,名称\n2026年4月3日,春\n2026年12月24日,冬\n",
    "title-with-a-year": "Company holidays 2026\nDate,Name\n2026-04-03,Easter\n2026-12-24,Eve\n",
    "title-with-a-number": "Plant 2 closures\nWhen,Why\n2026-04-03,Easter\n2026-12-24,Eve\n",
    "titles-with-years": "Company holidays 2026\nFY26, Q2 to Q4\n令和8年度 休業日\n2026-04-03\n2026-12-24\n",
    "named-after-its-day": "2026-04-03,3rd of April\n2026-12-24,24. Dezember\n",
    "numbers-beside": "2026-04-03,Easter 2026,7.5,all sites\n2026-12-24,2. Weihnachtstag,7.5,all sites\n",
    "empty-end-column": "Start,End\n2026-04-03,\n2026-12-24,\n",
    "commented-out": "#closures\n2026-04-03\n# 2026-05-01 cancelled\n#2026-05-04,May\n## 3,2026-05-05\n2026-12-24\n",
    "quoted-number-sign": '"#1",2026-04-03\n"#2",2026-12-24\n',
    "footnotes": "Date,Name\n2026-04-03,Easter\n2026-12-24,Eve\n\nSource: the central bank\n1 Banks only, 2026\n",
    "harmless-remarks": "2026-04-03,Easter (observed)\n2026-12-24,Eve (substitute day)\n",
    "names-under-holiday": "Date,Holiday\n2026-04-03,Easter\n2026-12-24,Eve\n",
    "header-that-starts-with-is": "Date,Islamic holiday\n2026-04-03,First\n2026-12-24,Second\n",
    "norway": "Date,Holiday country\n2026-04-03,NO\n2026-12-24,NO\n",
    "names-that-sound-partial": "2026-04-03,Adoption Day and half-yearly closing\n2026-12-24,Non-working day\n",
    "year-month-and-day": "Y,M,D,Name\n2026,4,3,Easter\n2026,12,24,Eve\n",
    "day-month-and-year": "Closures\nName;Day;Month;Year\nEaster;3;April;2026\nEve;24;Dec;2026\nSource: HR\n",
    "date-and-its-parts": "Date,Year,Month,Day\n2026-04-03,2026,April,Friday\n2026-12-24,2026,December,Thursday\n",
    "weekday-under-day": "Year,Month,Day,When\n2026,4,Fri,2026-04-03\n2026,12,Thu,2026-12-24\n",
    "footnote-in-portuguese": "Data;Feriado\n03/04/2026;Paixão\n24/12/2026;Véspera\nFonte: ANBIMA\n",
    "footnote-in-japanese": "2026-04-03\n2026-12-24\n出典：総務部\n",
    "total": "Name,Date\nEaster,2026-04-03\nEve,2026-12-24\nTotal,2\n",
    "distance-in-a-name": "2026-04-03,2 days before Easter\n2026-12-24,Eve\n",
    "one-status": "Date,Status\n2026-04-03,Closed\n2026-12-24,closed\n",
    "one-day-each": "Date,Days,Name\n2026-04-03,1,Easter (1 day)\n2026-12-24,1,Eve\n",
    "repeated-header": "date,name\n2026-04-03,Easter\ndate,name\n2026-12-24,Eve\n",
    "numbered": "#,date\n1,2026-04-03\n2,2026-12-24\n",
    "comments": '# kept by "HR\n2026-04-03  # Easter\n# 2026-05-01\n2026-12-24 - 80th party\n',
    "nul-in-a-note": "2026-04-03,Eas\0ter\n2026-12-24,Eve\n",
    "bullets": "- 2026-04-03\n- 2026-12-24\n",
    "unordered-and-twice": "2026-12-24\n2026-04-03\n2026-12-24\n",
    "note-on-two-lines": 'date,type\n2026-04-03,"Shut\nall sites"\n2026-12-24,"Shut\nall sites"\n',
    "day-first-settled": "03/04/2026\n24/12/2026\n",
    "month-first-settled": "4/3/2026\n12/24/2026\n",
    "short-year-settled": "4/3/26\n12/24/26\n",
}


@pytest.mark.parametrize("content", LAYOUTS.values(), ids=LAYOUTS)
def test_layout(read, content):
    assert read(content) == EXPECTED


@pytest.mark.parametrize(
    "text", ["2026-12-30 to 2027-01-01", "2026-12-30..2027-01-01", "30.12.2026-01.01.2027", "2026/12/30〜2027/1/1 休み"]
)
def test_a_range_is_inclusive(read, text):
    assert read(text) == [date(2026, 12, 30), date(2026, 12, 31), date(2027, 1, 1)]


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("Day,Added\n2026-04-03,2025-01-01\n2026-12-24,2025-01-01", {"column": "day"}),
        ("Day,Added\n2026-04-03,2025-01-01 09:30\n2026-12-24,3. Juli 2025", {"column": "Day"}),
        ("Closed,Early\n2026-01-01,2026-04-03\n2026-01-19,\n,2026-12-24", {"column": "Early"}),
        ("2026-01-05,exported\nName,Date\nEaster,2026-04-03\nEve,2026-12-24", {"column": 1}),
        ("2025-01-01,2026-04-03\n2025-01-01,2026-12-24", {"column": 1}),
        ("04/03/2026 Easter\n2026-12-24 Eve", {"date_format": "%m/%d/%Y"}),
        ("2026-04-03 09:00\n2026-12-24 13:00", {"date_format": "%Y-%m-%d %H:%M"}),
        ("2026年4月3日\n2026年12月24日".encode("cp932"), {"encoding": "cp932"}),
        ("2026-04-03\n2026-12-24".encode("utf-16"), {"encoding": "utf-16"}),
        ("\ufeff2026-04-03\n2026-12-24", {"encoding": "utf-8"}),
    ],
)
def test_options(read, content, options):
    assert read(content, **options) == EXPECTED


REFUSED = {
    "ambiguous": ("03/04/2026\n05/06/2026", "line 1.*date_format='%d/%m/%Y' for 2026-04-03 or.*2026-03-04"),
    "iso-settles-nothing": ("2026-12-24\n03/04/2026", "line 2.*date_format="),
    "short-year": ("24/12/26", "line 1.*date_format="),
    "two-orders": ("24/12/2026\n12/25/2026", "line 2.*another order"),
    "dotted-month-first": ("03.04.2026\n04.13.2026", "line 2.*not a real date"),
    "wrong-weekday": ("Monday 3 April 2026", "line 1.*weekday"),
    "impossible-first-row": ("2026-13-03\n2026-12-24", "line 1"),
    "mistyped-first-row": ("2026-04-O3\n2026-12-24", "line 1"),
    "mistyped-year": ("2O26-04-03\n2026-12-24", "line 1"),
    "mistyped-month": ("3 Aprl 2026\n2026-12-24", "line 1"),
    "mistyped-month-first": ("Aprl 3, 2026\n2026-12-24", "line 1"),
    "first-row-without-year": ("3 April\n2026-12-24", "line 1"),
    "serial-number": ("46115\n2026-12-24", "line 1"),
    "name-first": ("Easter 2026-04-03\n2026-12-24", "line 1"),
    "roughly": ("ca. 2026-04-03,Easter\n2026-12-24,Eve", "line 1"),
    "two-bad-rows": ("2026-04-O3,Easter\nsoon,May\n2026-12-24,Eve", "line 1"),
    "no-date-yet": ("date,name\nno date,Easter\n2026-12-24,Eve", "line 2"),
    "placeholder": ("TBD,Easter\n2026-12-24,Eve", "line 1"),
    "words-below-header": ("date,name\nsoon,Easter\n2026-12-24,Eve", "line 2"),
    "words-below-other-header": ("when,why\nsoon,Easter\n2026-12-24,Eve", "line 2"),
    "empty-first-cell": ("name,date\nEaster,\nEve,2026-12-24", "line 2"),
    "excel-error": ("2026-04-03\n#REF!", "line 2"),
    "excel-overflow": ("2026-04-03,Easter\n########,Eve", "line 2"),
    "short-range": ("2026-12-24 - 26", "line 1.*range"),
    "short-range-first": ("24-26 Dec 2026\n2026-04-03", "line 1"),
    "open-range": ("2026-12-24 until New Year", "line 1.*range"),
    "backward-range": ("2026-12-24 to 2026-01-02", "line 1.*before it starts"),
    "two-dates": ("2026-04-03 and 2026-12-24", "line 1"),
    "time-of-day": ("2026-04-02T22:00:00Z", "line 1.*time"),
    "open-quote": ('2026-04-03,"Easter\n2026-12-24,Eve\n', "line 1 opens a quotation"),
    "date-in-a-note": ('2026-04-03,"moved from\n2026-04-02"\n', "line 1 opens a quotation"),
    "end-in-words": ("Start,End date\n2026-12-24,New Year", "line 2 has 'New Year' under 'End date'"),
    "end-in-japanese": ("開始日,終了日\n2026-12-24,大晦日", "line 2 has '大晦日' under '終了日'"),
    "length-in-days": ("Date,Days\n2026-12-24,3", "line 2 has '3' under 'Days'"),
    "start-with-a-time": ("Start,End\n2026-12-24 13:00,2026-12-31", "line 2 has '2026-12-24 13:00'"),
    "numbered-with-a-sign": ("#1,2026-04-03\n2,2026-12-24", "line 1.*'#1,2026-04-03'.*comment or a closure"),
    "all-numbered-with-a-sign": ("No,Date\n#1,2026-04-03\n#2,2026-12-24", "line 2.*comment or a closure"),
    "numbered-text": ("2026-12-24\n#2 2026-04-03", "line 2.*comment or a closure"),
    "name-with-a-sign": ("Eve;20261224\n#hackday;20260403", "line 2.*comment or a closure"),
    "no-header-and-no-dates": ("Company holidays\n", "no dates"),
    "day-in-a-footnote": ("2026-04-03\nSource: HR\nAlso closed on 27 Dec", "line 3 has no date"),
    "footnote-on-a-listed-day": ("2026-04-03\n2026-12-24\n* 24. Dezember: nur kurz", "line 3 has no date.*limits"),
    "footnote-on-half-days": ("2026-04-03\n2026-12-24\nNote: Christmas Eve is a half day", "line 3 has no date"),
    "last-row-without-date": ("name,date\nEve,2026-12-24\nEaster,", "line 3 has no date"),
    "named-like-a-note": ("name,date\nEve,2026-12-24\nTotal shutdown,TBD", "line 3 has no date"),
    "labelled-like-a-note": ("2026-12-24\nShutdown: TBD", "line 2 has no date"),
    "labelled-with-a-week": ("2026-12-24\nBetriebsferien: KW 31", "line 2 has no date"),
    "row-number-before-the-month": ("1 January 26, 2027 Tuesday Republic Day", "no dates"),
    "row-number-before-may": ("2027-01-26\n2 May 13, 2027", "line 2 has no date"),
    "year-and-month-alone": ("Y,M,D\n2026,4,3\n2026,12,", "line 3 has no date"),
    "note-between-dates": ("2026-04-03\n* Easter\n2026-12-24", "line 2 has no date"),
    "length-in-a-remark": ("2026-12-24 Christmas (2 days)", "line 1.*more days"),
    "length-in-a-name": ("2026-12-24,One week off", "line 1.*more closed days"),
    "length-in-working-days": ("2026-12-24 Christmas (2 working days)", "line 1.*more days"),
    "length-in-words": ("2026-07-13 Summer (three weeks)", "line 1.*more days"),
    "number-of-days": ("Date,No. of days\n2026-12-24,3", "line 2 has '3' under 'No. of days'"),
    "range-to-a-month-and-day": ("2026-12-24 - Dec 26", "line 1.*more days"),
    "json-numbers": ("[20260101, 20260406]", "this is JSON"),
    "only-an-end": ("Start,End\n2026-04-03,\n,2026-12-24", "line 3 has no date"),
    "end-before-start": ("Start,End\n2026-12-24,2026-01-02", "line 2.*before it starts"),
    "json": ('{"2026-01-01": "a", "2026-04-06": "b", "2026-05-01": "c"}', "this is JSON.*json.loads"),
    "json-list": ('[\n"2026-01-01",\n"2026-04-06"\n]', "this is JSON"),
    "too-wide": ("2026-04-03," * 501, "over 500 columns"),
    "empty": ("\r\n", "the file is empty"),
    "utf-16": ("2026-04-03".encode("utf-16"), "encoding="),
    "utf-16-without-bom": ("2026-04-03".encode("utf-16-le"), "encoding="),
    "utf-16-appended": (b"2026-04-03\n" + "2026-12-24".encode("utf-16-le"), "line 2"),
    "utf-16-icalendar": ("BEGIN:VCALENDAR\r\nDTSTART:20261225".encode("utf-16-le"), "encoding="),
    "cp932": ("2026年4月3日".encode("cp932"), "encoding="),
    "cp1252": ("2026-04-03,Pâques".encode("cp1252"), "encoding="),
    "too-large": (b"2026-04-03\n" * 1_000_000, "over 10 MB"),
}


@pytest.mark.parametrize(("content", "message"), REFUSED.values(), ids=REFUSED)
def test_refused(read, content, message):
    with pytest.raises(ValueError, match=f"closures.csv: .*{message}"):
        read(content)


OTHER_DAYS = [
    "2026-12-31 17:00",
    "2026-12-31T23:59:59Z",
    "2026-12-31 Easter",
    "moved from 2026-12-31",
    "Donnerstag 31. Dezember 2026",
    "31 grudnia 2026",
    "31 de diciembre",
    "令和8年12月31日",
    "令和八年十二月三十一日",
    "R8.12.31",
    "31 Dec",
    "24 Jan",
    "Christmas to Dec 31st",
    "12/31",
    "31.12.",
    "46387",
    "until New Year",
]


@pytest.mark.parametrize("other", OTHER_DAYS)
@pytest.mark.parametrize(
    "layout", ["Start,End\n2026-12-24,{}\n", "2026-04-03,Easter\n2026-12-24, {}\n", "2026-04-03\n2026-12-24 {}\n"]
)
def test_a_second_day_in_a_row_is_not_lost(read, layout, other):
    with pytest.raises(ValueError, match=f"line 2 has '{other}'.*range"):
        read(layout.format(other))


@pytest.mark.parametrize(
    "first",
    ["Freitag 3. Juli 2026", "令和8年1月2日", "令和八年一月二日", "vendredi 1er mai", "piątek 3 lipca", "Fr 3.7."],
)
@pytest.mark.parametrize("layout", ["{}\n2026-12-24\n", "{},Fest\n2026-12-24,Eve\n", "Fest,{}\nEve,2026-12-24\n"])
@pytest.mark.parametrize(("title", "line"), [("", 1), ("Company holidays 2026\n", 2)])
def test_an_unreadable_first_date_is_neither_title_nor_header(read, title, line, layout, first):
    with pytest.raises(ValueError, match=f"line {line} has no date.*{first}"):
        read(title + layout.format(first))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"column": "when"}, "Correct column=; the header has 'date', 'name'"),
        ({"column": "name"}, "line 2 has no date"),
        ({"column": 1}, "column 1 holds no dates"),
        ({"date_format": "%d/%m"}, "needs a day, a month and a year"),
        ({"date_format": "DD/MM/YYYY"}, "needs a day, a month and a year"),
        ({"date_format": "%m/%d/%Y"}, "line 2"),
        ({"encoding": "klingon"}, "not text in the encoding 'klingon'"),
        ({"sheet": "US"}, "only a workbook has sheets. Leave out sheet="),
        ({"end_column": "until"}, "Correct end_column="),
        ({"where": "name"}, "Give a dict"),
        ({"where": {"Status": "Closed"}}, "there are only 'date', 'name'"),
        ({"where": {"name": "Evee"}}, "no row has 'Evee' under 'name', only 'Eve'"),
        ({"where": lambda row: row["Name"]}, "asked for 'Name'.*'date', 'name'"),
        ({"where": lambda row: row["name"]}, "returned the text 'Eve'.*True or False"),
        ({"name": "closures.xlsx"}, "Save the sheet as"),
    ],
)
def test_bad_option(read, options, message):
    with pytest.raises(ValueError, match=message):
        read("date,name\n24/12/2026,Eve\n", **options)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("date,name\n", {}),
        ("Emergency closures\nReason;Start;End\nNote: none so far\n", {"where": {"Reason": "Storm"}}),
        ("When,Why\n", {"column": "When"}),
        ("Closed,Early\n2026-01-01,\n", {"column": "Early"}),
    ],
)
def test_a_header_without_rows_is_no_dates(read, content, options):
    assert read(content, **options) == []


SHUTDOWN = [date(2027, 7, day) for day in range(12, 17)]


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("start_date,end_date\n2027-07-12,2027-07-16", {}),
        ("start_date,end_date\n2027-07-12,2027-07-16", {"column": "start_date"}),
        ("To,From,Days\n2027-07-15,2027-07-12,4\n,2027-07-16,1", {}),
        ("von;bis\n12.07.2027;16.07.2027", {}),
        ("Start,End\n12/07/2027,16/07/2027", {}),
        ("Shut,Last shut day\n2027-07-12,2027-07-16", {"end_column": "Last shut day"}),
        ("2027-07-12,2027-07-16", {"column": 0, "end_column": 1}),
        ("2027-07-12 to 2027-07-16 Shutdown (5 days)", {}),
    ],
)
def test_two_columns_are_a_range(read, content, options):
    assert read(content, **options) == SHUTDOWN


SITES = """Date,Site,Status
2026-04-03,US,Closed.
2026-05-01,DE,Closed
TBD,US,Planned
2026-12-24,US, CONFIRMED
2026-12-28,US,Cancelled
"""


@pytest.mark.parametrize(
    "where",
    [
        {"site": "us", "Status": ["Closed", "Confirmed"]},
        lambda row: row["Site"] == "US" and row["Status"] not in ("Planned", "Cancelled"),
    ],
    ids=["dict", "function"],
)
def test_where(read, where):
    assert read(SITES, where=where) == EXPECTED


def test_where_takes_positions_if_there_is_no_header(read):
    assert read("2026-04-03,1\n2026-04-04,0\n2026-12-24,1", where={1: 1}) == EXPECTED


def day_by_day(days, header="date,kind", closed="off", opened="work"):
    listed = (date(2026, 2, 1) + timedelta(n) for n in range(days))
    return "\n".join([header, *(f"{day},{closed if day in EXPECTED else opened}" for day in listed)])


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("date,is_holiday\n2026-01-01,1\n2026-01-02,0", {}),
        ("Date,Status\n2026-12-24,Closed\n2026-12-28,Cancelled", {}),
        ("Date,Status\n2026-12-24,\n2026-12-28,Cancelled", {"column": "Date"}),
        ("Date,Holiday?\n2026-12-24,Yes\n2026-12-28,No", {}),
        ("Date,Closed\n2026-12-24,x\n2026-12-28,", {}),
        ("Date,Site,Status\n2026-12-24,US,Closed\n2026-12-28,US,Cancelled", {"where": {"Site": "US"}}),
        ("Date,Holiday Y/N\n2026-12-24,Y\n2026-12-28,N", {}),
        ("Date,holiday_ind\n2026-12-24,1.0\n2026-12-28,0.0", {}),
        ("Date,Open/Closed\n2026-12-24,Closed\n2026-12-28,Open", {}),
        ("Date,State\n2026-12-24,Closed\n2026-12-28,Cancelled", {}),
        ("Date,Closed?\n2026-12-24,Yes\n2026-12-28,No\n2026-12-31,Half day", {}),
        ("Date,Market open status\n2026-12-24,A\n2026-12-28,B", {}),
        ("Name,Date,Hours\nWinter,2027-12-27,\nEarly close,2027-11-26,09:30-13:00", {}),
        ("Date,Name\n2027-12-24,Christmas Eve (closes 1pm)", {}),
        ("2027-12-24 Half day\n2027-12-27 Winter", {}),
        ("2027-12-24 cancelled", {}),
        ("Date,Name\n2027-12-24,Eve (PM only)", {}),
        ("Date,Name,Days\n2027-12-24,Eve,0.5\n2027-12-27,Winter,1", {}),
        ("Date,Name,Category\n2027-03-22,Holi,RH\n2027-12-27,Winter,GH", {}),
        ("Date,Name,Closed\n2027-12-24,Eve,No", {}),
        ("Date,Name,Hours\n2027-12-24,Eve,4\n2027-12-27,Winter,8", {}),
        ("name,date,is_optional\nHoli,2027-03-22,true\nWinter,2027-12-27,false", {}),
        ("date,is_holiday,is_optional\n2027-03-22,1,1\n2027-12-27,1,0", {"where": {"is_holiday": 1}}),
        ("Date,London,Closed\n2027-03-22,x,N\n2027-12-27,x,Y", {"where": {"London": "x"}}),
        ("Date,Name,Type\n2027-03-22,Holi,Optional", {}),
        ("Date,Name,Type\n2027-02-06,Make-up,Working day\n2027-02-08,Spring,Public", {}),
        ("Datum,Name,Umfang\n24.12.2027,Abend,mittags\n27.12.2027,Winter,ganz\n28.12.2027,Inventur,ganz", {}),
        ("Datum,Name,Hinweis\n24.12.2027,Abend,nur Werk Ost\n27.12.2027,Winter,", {}),
        ("Date,Paid,State\n2026-04-03,Y,NY\n2026-12-24,N,CA", {}),
        ("Date,Site,Closed\n2026-04-03,US,N\n2026-12-24,DE,Y", {"where": {"Site": "US"}}),
        ('Date,Status\n2026-04-03,Closed\n2026-12-24,"Closed, afternoon"', {"where": {"Status": "Closed"}}),
        (day_by_day(59, "date,name", "", ""), {}),
        (day_by_day(59), {}),
        (day_by_day(59), {"where": {}}),
        (day_by_day(59, "date,site,kind", "US,off", "US,work"), {"where": {"site": "US"}}),
    ],
    ids=lambda value: value.partition("\n")[0] if isinstance(value, str) else None,
)
def test_it_asks_which_rows_count(read, content, options):
    with pytest.raises(ValueError, match="Give where="):
        read(content, **options)


@pytest.mark.parametrize(
    ("content", "where"),
    [
        ("Date,Paid,State\n2026-04-03,Y,NY\n2026-12-24,N,CA", {"Paid": "(any)"}),
        ("Date,Type\n2026-04-03,Public\n2026-12-24,Half day\n2026-12-31,Optional", {"Type": ["Public", "Half day"]}),
        ("2026-04-03\n2026-12-24 Half day", lambda row: True),
        ("Date,Name\n2026-04-03,Easter*\n2026-12-24,Eve (Heiligabend)", {"Name": "(any)"}),
        ("2026-04-03,Easter,7.5,all sites\n2026-12-24,Eve,8,3 markets", {2: "(any)", 3: "(any)"}),
        ("Date,London,Paris\n2026-04-03,x,\n2026-07-14,,x\n2026-12-24,x,x", {"London": "x"}),
        ("Date,Bank Holiday,Shop Holiday\n2026-04-03,Y,Y\n2026-05-01,N,Y\n2026-12-24,Y,N", {"Bank Holiday": "Y"}),
        ("Date,Bank closed,Shop closed\n2026-04-03,x,x\n2026-12-24,x,", {"Bank closed": "x"}),
        ('Date,At\n2026-04-03,"London, Mumbai"\n2026-05-01,Londonderry\n2026-12-24,Paris/London', {"At": "London"}),
        ("Date,At\n2026-04-03,London\n2026-05-01,Mumbai\n2026-12-24,All", {"At": ["London", "All"]}),
        ("Date,Name\n2026-04-03,Easter\n2026-11-01,All Saints\n2026-12-24,Eve", {"Name": ["Easter", "Eve"]}),
    ],
)
def test_where_answers_the_question(read, content, where):
    assert read(content, where=where) == EXPECTED


# No word of these is known to the reader: they are Polish, Finnish, Turkish and Korean for shorter hours.
SHAPES = {
    "remark in brackets": "Data;Święto\n24.12.2027;Wigilia (krócej)\n27.12.2027;Zima",
    "remark after a dash": "24.12.2027 Jouluaatto - lyhennetty\n27.12.2027 Talvi",
    "remark after a comma": "28.10.2027;Arife, kısa mesai\n29.10.2027;Cumhuriyet Bayramı",
    "remark in wide brackets": "2027-12-24,성탄 전야（단축 근무）\n2027-12-27,겨울",
    "remark on its own line": 'Data,Święto\n2027-12-24,"Wigilia\nkrócej"\n2027-12-27,Zima',
    "remark beside the date": "24.12.2027 krócej;Wigilia\n27.12.2027;Zima",
    "remark on one row": "2027-12-24 kısa mesai\n2027-12-27",
    "mark on a name": "Data;Święto\n24.12.2027;Wigilia*\n27.12.2027;Zima\n* krócej",
    "mark on a date": "24.12.2027*\n27.12.2027",
    "hour in a name": "24.12.2027;Jouluaatto klo 12 asti\n27.12.2027;Talvi",
    "two kinds on two rows": "Data;Święto;Zakres\n24.12.2027;Wigilia;krócej\n27.12.2027;Zima;cały dzień",
    "kinds and no names": "Data;Rodzaj\n01.01.2027;wolne\n03.05.2027;wolne\n24.12.2027;skrócony",
}


@pytest.mark.parametrize("content", SHAPES.values(), ids=SHAPES)
def test_a_rows_shape_raises_the_question_in_any_language(read, content):
    with pytest.raises(ValueError, match=r"no full closure\. Give where="):
        read(content)


@pytest.mark.parametrize(
    "remark",
    [
        *("halber Tag", "Heiligabend nachmittags", "meio expediente", "ponto facultativo", "media jornada"),
        *("día laborable", "demi-journée", "à partir de 14h", "半日", "午後休業", "调休上班", "Abend ½", "Abend 50%"),
        *("Wigilia pół dnia", "Arife yarım gün", "Julafton halvdag", "Vigilia mezza giornata", "성탄 전야 반일"),
        *("Jouluaatto puolipäivä", "Oudjaar halve dag", "Сокращённый день", "ערב חג חצי יום", "Cuti setengah hari"),
    ],
)
@pytest.mark.parametrize("layout", ["2027-12-24 {}", "Datum;Name;X\n24.12.2027;Abend;{}"])
def test_words_raise_the_question_where_no_row_differs(read, layout, remark):
    with pytest.raises(ValueError, match=r"no full closure\. Give where="):
        read(layout.format(remark))


def test_a_flag_that_only_marks_some_of_the_chosen_rows_is_a_question(read):
    with pytest.raises(ValueError, match="under 'skrócony'"):
        read("data,wolne,skrócony\n2027-12-23,0,0\n2027-12-24,1,1\n2027-12-27,1,0", where={"wolne": 1})


@pytest.mark.parametrize(
    ("country", "language"), [("DE", "de"), ("ES", "es"), ("BR", "pt_BR"), ("FR", "fr"), ("JP", "ja"), ("US", "en_US")]
)
def test_a_countrys_own_names_raise_no_question(read, country, language):
    listed = holidays.country_holidays(country, years=[2026, 2027], language=language)
    assert read("\n".join(f"{day};{name}" for day, name in listed.items())) == sorted(listed)


@pytest.mark.parametrize("everywhere", ["All", "All offices", "Company-wide", "全社", "London (HQ)", ""])
def test_a_row_that_may_be_for_the_site_is_not_dropped_in_silence(read, everywhere):
    with pytest.raises(ValueError, match=f"'{re.escape(everywhere)}' under 'Location', which may include"):
        read(f"Date,Location\n2026-04-03,London\n2026-12-24,{everywhere}", where={"Location": "London"})


def test_numbers_weekdays_and_names_that_come_back_each_year_raise_no_question(read):
    rows = ["01/01/2026;quinta;Ano Novo", "21/04/2026;terça;Tiradentes", "25/12/2026;sexta;Natal"]
    rows += ["01/01/2027;sexta;Ano Novo", "21/04/2027;quarta;Tiradentes"]
    assert len(read("N;Data;Dia da Semana;Feriado\n" + "\n".join(f"{n};{row}" for n, row in enumerate(rows)))) == 5


def test_a_long_closure_is_no_day_by_day_table(read):
    assert len(read(day_by_day(58, opened="off"))) == 58
    assert len(read(day_by_day(59), where=lambda _: True)) == 59
    assert len(read("2026-01-01 to 2026-03-31")) == 90


# A file that is refused, what it means, and the answer that only its owner knows, if the message asks for one.
ADVISED = {
    "flag": ("date,is_holiday\n2026-04-03,1\n2026-04-04,0\n2026-12-24,1", EXPECTED, 1),
    "status": ("Date,Status\n2026-12-28,Cancelled\n2026-04-03,Closed\n2026-12-24,Closed", EXPECTED, "Closed"),
    "every day": (day_by_day(334, "date,holiday_flag", "Y", "N"), EXPECTED, "Y"),
    "date and end": ("Date,Until\n2027-07-12,2027-07-16", SHUTDOWN, None),
    "unknown headers": ("Erster Tag,Letzter Tag\n2027-07-12,2027-07-16", SHUTDOWN, None),
    "two lists": ("Closed,Early\n2026-04-03,2026-11-27\n2026-12-24,", EXPECTED, None),
    "date added": ("Added,Date\n2026-01-05,2026-04-03\n2026-01-05,2026-12-24", EXPECTED, None),
    "no header": ("2027-07-12,2027-07-16", SHUTDOWN, None),
    "range and status": ("Date,End,Status\n2027-07-12,2027-07-16,OK\n2027-08-02,,Dropped", SHUTDOWN, "OK"),
    "length": ("Date,Days\n2027-07-12,5", SHUTDOWN, None),
    "length and a second date": ("Date,Days,Added\n2027-07-12,5,2027-01-04", SHUTDOWN, None),
    "length in a remark": ("2027-07-12 Shutdown (5 days)", SHUTDOWN, None),
    "end in a remark": ("2027-07-12,Shutdown until 16 July", SHUTDOWN, None),
    "end with a time": ("Start,End\n2027-07-12,2027-07-16 17:00", SHUTDOWN, None),
    "start with a time": ("Start,End\n2027-07-12 06:00,2027-07-16", SHUTDOWN, None),
    "json": ('{"2026-04-03": "a", "2026-12-24": "b"}', EXPECTED, None),
    "one line": ("2026-04-03,2026-12-24,2026-12-28", [*EXPECTED, date(2026, 12, 28)], None),
    "cp932": ("2026年4月3日\n2026年12月24日".encode("cp932"), EXPECTED, None),
    "utf-16": ("2026-04-03\n2026-12-24".encode("utf-16"), EXPECTED, None),
}
ARGUMENT = r"""\w+=(?:'[^']*'|\d+|\{.*?\})"""


def readings(read, content, answer, options, patience=3):
    """Every result that copying arguments out of the error messages can lead to."""
    try:
        yield read(content, **options)
    except ValueError as error:
        for advice in re.findall(rf"{ARGUMENT}(?:, {ARGUMENT})*", str(error)) if patience else ():
            more = eval(f"dict({advice.replace('...', repr(answer))})")
            yield from readings(read, content, answer, options | more, patience - 1)


@pytest.mark.parametrize(("content", "meaning", "answer"), ADVISED.values(), ids=ADVISED)
def test_no_advice_leads_to_a_misread(read, content, meaning, answer):
    with pytest.raises(ValueError, match=r"closures\.csv"):
        read(content)
    results = list(readings(read, content, answer, {}))
    assert all(result == meaning for result in results)
    assert results or answer is None


@pytest.mark.parametrize("column", [1, "Erly"])
def test_no_advice_swaps_an_empty_list_for_another(read, column):
    assert list(readings(read, "Closed,Early\n2026-01-01,\n", None, {"column": column})) == []


def test_advice_on_the_order_of_day_and_month_says_what_each_choice_gives(read):
    with pytest.raises(ValueError, match="date_format") as refusal:
        read("03/04/26")
    choices = re.findall(r"date_format='(.*?)' for (\S{10})", str(refusal.value))
    assert [read("03/04/26", date_format=each) for each, _ in choices] == [[date.fromisoformat(d)] for _, d in choices]
    assert len(choices) == 3


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("2026-12-24", None),
        ("2026-12-24 - Christmas Eve", "Christmas Eve"),
        ("Thursday,2026-12-24,Christmas Eve,8", "Christmas Eve"),
        ("Site,Start,End,Holiday name\nUS,2026-12-23,2026-12-24,Christmas Eve", "Christmas Eve"),
        ("Date,Status\n2026-12-24,Closed", None),
        ("2026-12-24,Christmas Eve\n2026-12-24,Stocktaking", "Christmas Eve"),
    ],
)
def test_a_closures_reason(tmp_path, content, reason):
    (tmp_path / "closures.csv").write_text(content)
    assert read_closures(tmp_path / "closures.csv")[date(2026, 12, 24)] == reason
