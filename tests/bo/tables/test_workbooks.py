"""A workbook is read as a spreadsheet program shows it."""

import io
import re
import zipfile

import openpyxl
import pytest

from bayeszoo import bo

LINE = {"x": bo.Float(0, 1)}


def book_of(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        page = book.create_sheet(title)
        for row in rows:
            page.append(row)
    return book


@pytest.fixture
def read(tmp_path):
    def results(book, *edits, **options):
        """Each task's results, once those patterns are replaced in every part of the workbook."""
        book.save(content := io.BytesIO())
        with zipfile.ZipFile(content) as old, zipfile.ZipFile(tmp_path / "a.xlsx", "w") as new:
            for name in old.namelist():
                part = old.read(name).decode()
                for pattern, replacement in edits:
                    part = re.sub(pattern, replacement, part)
                new.writestr(name, part)
        history = bo.read_history(tmp_path / "a.xlsx", LINE, direction="minimize", **options)
        return {name: task.values.tolist() for name, task in history.tasks.items()}

    return results


@pytest.mark.parametrize(
    ("number_format", "shown"),
    [
        ("0.00%", 85),
        ("0%_);(0%)", 85),
        ("[<=1]0%;0", 85),
        ("0.00_%", 0.85),
        ("0.00*%", 0.85),
        ('0.00"%"', 0.85),
        ("0.00[$%-409]", 0.85),
        ("0.00;-0%", 0.85),
        ("[>1]0%;0.00", 0.85),
    ],
)
def test_only_a_percentage_is_scaled(read, number_format, shown):
    book = book_of(runs=[["x", "value"], [0.5, 0.85]])
    book["runs"]["B2"].number_format = number_format
    assert read(book) == {"a": [shown]}


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_read_only_by_name(read, state):
    book = book_of(runs=[["x", "value"], [0.5, 1]], old=[["x", "value"], [0.5, 2]])
    book["old"].sheet_state = state
    assert read(book) == {"a": [1]}
    assert read(book, sheet="old") == {"a": [2]}


@pytest.mark.parametrize("reference", [r' r="[A-Z]+\d+"', r' r="\d+"', r' r="[A-Z]*\d+"'])
def test_cells_and_rows_need_no_reference(read, reference):
    book = book_of(runs=[["x", "value"], [0.5, 1], [0.6, 2]])
    assert read(book, (reference, "")) == {"a": [1, 2]}
    book["runs"]["B3"] = "=1+1"
    with pytest.raises(ValueError, match=r"row 3.*no saved value"):
        read(book, (reference, ""))


def test_strict_open_xml(read):
    usual, strict = "http://schemas.openxmlformats.org/", "http://purl.oclc.org/ooxml/"
    edits = [
        (f"{usual}(spreadsheetml|officeDocument|drawingml)/2006/", rf"{strict}\1/"),
        ("<workbook ", '<workbook conformance="strict" '),
    ]
    assert read(book_of(runs=[["x", "value"], [0.5, 1]]), *edits) == {"a": [1]}


def test_a_merged_range_is_found_however_its_xml_is_spelled(read):
    book = book_of(runs=[["x", "value"], [0.5, 1], [0.6]])
    book["runs"].merge_cells("B2:B3")
    assert read(book, ("mergeCell ref=", "mergeCell ref = ")) == {"a": [1, 1]}


def test_a_sheet_with_another_header_for_its_results_is_not_skipped(read):
    with pytest.raises(ValueError, match=r"sheet 'b'.*Did you mean 'Value \(g\)'"):
        read(book_of(a=[["x", "value"], [0.5, 1]], b=[["x", "Value (g)"], [0.5, 2]]))
