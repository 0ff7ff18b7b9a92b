"""Opening an xlsx workbook, and choosing its sheets."""

import io
import warnings
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING

from bayeszoo.bo import limits
from bayeszoo.bo.extras import require
from bayeszoo.bo.messages import argument
from bayeszoo.bo.space.labels import did_you_mean
from bayeszoo.bo.tables.report import Report

if TYPE_CHECKING:
    from openpyxl.worksheet.worksheet import Worksheet

LISTS = "bayeszoo lists"  # the sheet of a workbook of ours that holds the options of its drop-downs
_BOOK = "xl/workbook.xml"
# "Strict Open XML" is the usual format under other namespaces, which openpyxl does not know.
_STRICT = b"http://purl.oclc.org/ooxml/"
_USUAL = b"http://schemas.openxmlformats.org/"
_NAMESPACES = {
    _STRICT + b"spreadsheetml/main": _USUAL + b"spreadsheetml/2006/main",
    _STRICT + b"officeDocument/relationships": _USUAL + b"officeDocument/2006/relationships",
    _STRICT + b"drawingml/": _USUAL + b"drawingml/2006/",
}


def read_sheets(
    content: bytes, path: Path, sheet: str | int | None, report: Report
) -> dict[str, list[list[object]]]:
    """The rows of the named sheet, or of every sheet that a spreadsheet program shows."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
    except zipfile.BadZipFile as error:
        raise ValueError(f"{path} is a damaged workbook: {error}.") from error
    if _BOOK not in archive.namelist():
        raise ValueError(f"{path} is an archive, but no xlsx workbook. Save it as xlsx or CSV.")
    # The sizes can be trusted, since zipfile stops reading a member at its stated size.
    size = sum(member.file_size for member in archive.infolist())
    limits.check_limit(size, limits.MAX_FILE_BYTES, f"bytes in {path} once it is expanded")
    require("openpyxl", "excel", f"Reading {path}")
    from openpyxl.reader.excel import ExcelReader

    from bayeszoo.bo.tables.files.worksheet import sheet_rows  # it needs openpyxl

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles, which we do not use
        try:
            file = _from_strict(archive) if _STRICT in archive.read(_BOOK) else io.BytesIO(content)
            reader = ExcelReader(file, read_only=True, data_only=True)
            reader.read()
        except Exception as error:  # openpyxl passes on whatever its parsers raise
            raise ValueError(f"{path} is a damaged workbook: {error}.") from error
        pages = _chosen(reader.wb.worksheets, sheet, path, report)
        try:
            return {page.title: sheet_rows(reader, page) for page in pages}
        except Exception as error:
            raise ValueError(f"Cannot read {path}: {error}") from error


def _from_strict(archive: zipfile.ZipFile) -> io.BytesIO:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as usual:
        for name in archive.namelist():
            part = archive.read(name)
            for old, new in _NAMESPACES.items():
                part = part.replace(old, new)
            usual.writestr(name, part)
    return file


def _chosen(
    pages: list["Worksheet"], sheet: str | int | None, path: Path, report: Report
) -> list["Worksheet"]:
    """A hidden sheet is read only if it is asked for by name."""
    pages = [page for page in pages if page.title != LISTS]
    shown = [page for page in pages if page.sheet_state == "visible"]
    if sheet is None:
        for page in pages:
            if page not in shown:
                report.notes.append(
                    f"Skipped {path}, sheet {page.title!r}: it is hidden. To read it, pass "
                    + argument("sheet", page.title)
                    + "."
                )
        return shown
    if isinstance(sheet, int) and 0 <= sheet < len(shown):
        return [shown[sheet]]
    for page in pages:
        if page.title.strip().casefold() == str(sheet).strip().casefold():
            return [page]
    titles = [page.title for page in shown]
    raise ValueError(
        f"{path} has no sheet {sheet!r}.{did_you_mean(sheet, titles)} Its sheets are {titles}."
    )
