import sys
from datetime import date, datetime
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
from openpyxl import Workbook
from openpyxl.styles import Font

from airflow_business_calendar.calendars import read_dates
from airflow_business_calendar.calendars.files import read_closures

EASTER, EVE = EXPECTED = [date(2026, 4, 3), date(2026, 12, 24)]
PLAIN = [["Date", "Name"], [EASTER, "Easter"], [EVE, "Eve"]]


def workbook_of(**sheets):
    book = Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return book


@pytest.fixture
def path(tmp_path):
    return tmp_path / "closures.xlsx"


@pytest.fixture
def read(path):
    def read(book, **options):
        book.save(path)
        return read_dates(path, **options)

    return read


def rewrite_sheet(path, old, new):
    with ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert old in parts["xl/worksheets/sheet1.xml"]
    parts["xl/worksheets/sheet1.xml"] = parts["xl/worksheets/sheet1.xml"].replace(old, new)
    with ZipFile(path, "w", ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)


LAYOUTS = {
    "plain": PLAIN,
    "title-and-footnote": [["Closures 2026"], [], *PLAIN, [], ["Source: HR"]],
    "not-at-the-corner": [[], *([None, *row] for row in PLAIN)],
    "text-and-midnight": [["3 Apr 2026"], [datetime(2026, 12, 24)]],
    "comment": [*PLAIN, ["# called off", date(2026, 12, 28)]],
}


@pytest.mark.parametrize("rows", LAYOUTS.values(), ids=LAYOUTS)
def test_layout(read, rows):
    assert read(workbook_of(Closures=rows)) == EXPECTED


def test_a_range_a_flag_and_a_reason(path):
    rows = [["From", "To", "Closed", "Reason"], [EVE, date(2026, 12, 25), True, "Winter"], [EASTER, None, False]]
    workbook_of(US=rows).save(path)
    assert read_closures(path, where={"Closed": True}) == {EVE: "Winter", date(2026, 12, 25): "Winter"}


def test_the_one_visible_sheet_with_dates_is_read(read):
    book = workbook_of(Notes=[["Ask HR"]], Old=[[date(2020, 1, 1)]], Closures=PLAIN)
    book["Old"].sheet_state = "hidden"
    assert read(book) == EXPECTED


@pytest.mark.parametrize("sheet", ["2026", 2026, 1])
def test_a_sheet_is_chosen_by_name_or_position(read, sheet):
    assert read(workbook_of(**{"2025": [[date(2025, 1, 1)]], "2026": PLAIN}), sheet=sheet) == EXPECTED


def test_a_header_without_rows_is_no_dates(read):
    assert read(workbook_of(Closures=PLAIN[:1], Sheet2=[])) == []


def test_a_merged_cell_holds_for_each_of_its_rows(read):
    book = workbook_of(Closures=[["Date", "Site"], [EASTER, "US"], [EVE], [date(2026, 5, 1), "DE"]])
    book["Closures"].merge_cells("B2:B3")
    assert read(book, where={"Site": "US"}) == EXPECTED


def test_a_wrongly_recorded_size_loses_no_row(path):
    workbook_of(Closures=PLAIN).save(path)
    rewrite_sheet(path, b'ref="A1:B3"', b'ref="A1:B2"')
    assert read_dates(path) == EXPECTED


def test_a_formula_gives_its_saved_result(path):
    book = workbook_of(Closures=[[EASTER], ["=A1+265"]])
    book["Closures"]["A2"].number_format = "yyyy-mm-dd"
    book.save(path)
    with pytest.raises(ValueError, match=r"formula in A2.*never been calculated"):
        read_dates(path)
    with ZipFile(path) as archive:
        no_result = b"<v />" if b"<v />" in archive.read("xl/worksheets/sheet1.xml") else b"<v></v>"
    rewrite_sheet(path, no_result, b"<v>46380</v>")
    assert read_dates(path) == EXPECTED


def test_a_date_that_is_struck_through_is_not_taken_for_a_closure(read):
    book = workbook_of(Closures=PLAIN)
    book["Closures"]["A3"].font = Font(strike=True)
    with pytest.raises(ValueError, match=r"line 3.*struck through"):
        read(book)


REFUSED = {
    "two-sheets": ({"US": PLAIN, "UK": PLAIN}, {}, "'US', 'UK'. Name one with sheet="),
    "unknown-sheet": ({"US": PLAIN}, {"sheet": "UK"}, "no sheet 'UK', only 'US'"),
    "empty": ({"US": []}, {}, "the sheet is empty"),
    "numbers": ({"US": [["Date"], [46115]]}, {}, "line 2.*format the cell as a date"),
    "time-of-day": ({"US": [[datetime(2026, 4, 2, 22)]]}, {}, "line 1.*time"),
    "error-value": ({"US": [*PLAIN, ["#REF!"]]}, {}, "line 4"),
    "encoding": ({"US": PLAIN}, {"encoding": "cp932"}, "Leave out encoding="),
    "too-many-cells": ({"US": [{16_000: "far"}] * 70}, {}, "over 1,000,000 cells"),
}


@pytest.mark.parametrize(("sheets", "options", "message"), REFUSED.values(), ids=REFUSED)
def test_refused(read, sheets, options, message):
    with pytest.raises(ValueError, match=f"closures.xlsx: .*{message}"):
        read(workbook_of(**sheets), **options)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [(b"</sheetData>", b" " * 20_000_000, "unpacks to over 20 MB"), (b"</sheetData>", b"", "cannot be read")],
    ids=["too-large", "damaged"],
)
def test_a_bad_archive_is_refused(path, old, new, message):
    workbook_of(Closures=PLAIN).save(path)
    rewrite_sheet(path, old, new)
    with pytest.raises(ValueError, match=message):
        read_dates(path)


def test_without_openpyxl_the_error_names_the_extra(path, monkeypatch):
    workbook_of(Closures=PLAIN).save(path)
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(ValueError, match=r"business-calendar\[excel\]"):
        read_dates(path)


def test_a_mark_merged_across_holds_for_each_column_but_a_title_does_not(read):
    book = workbook_of(Sites=[["Closures"], ["When", "US", "UK"], [EASTER, "x"], [EVE, None, "x"], ["2026-07-03", "x"]])
    book["Sites"].merge_cells("A1:C1")
    book["Sites"].merge_cells("B3:C3")
    assert read(book, where={"UK": "x"}) == EXPECTED


def test_a_date_typed_as_text_and_struck_through_is_refused(read):
    book = workbook_of(Closures=[["Date"], ["2026-04-03"], ["24 Dec 2026"]])
    book["Closures"]["A3"].font = Font(strike=True)
    with pytest.raises(ValueError, match=r"line 3.*struck through"):
        read(book)


def test_an_empty_list_does_not_lose_to_a_date_on_another_sheet(read):
    book = workbook_of(Closures=[["Date", "Name"]], About=[["Updated", EASTER]])
    with pytest.raises(ValueError, match="sheet="):
        read(book)
    assert read(book, sheet="Closures") == []


def test_a_hidden_row_is_a_question(read):
    book = workbook_of(Closures=[*PLAIN, [date(2026, 12, 28), "Stocktaking"]])
    book["Closures"].row_dimensions[4].hidden = True
    with pytest.raises(ValueError, match=r"'visible', 'hidden' under '\(visibility\)'.*Give where="):
        read(book)
    assert read(book, where={"(visibility)": "visible"}) == EXPECTED
    assert read(book, where={"(visibility)": "(any)"}) == [*EXPECTED, date(2026, 12, 28)]


def test_a_filter_that_agrees_with_where_is_no_question(read):
    book = workbook_of(Closures=[["Date", "Site"], [EASTER, "US"], [date(2026, 5, 1), "DE"], [EVE, "US"]])
    book["Closures"].row_dimensions[3].hidden = True
    assert read(book, where={"Site": "US"}) == EXPECTED
