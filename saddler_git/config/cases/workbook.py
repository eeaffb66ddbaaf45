"""Rows from an Excel workbook."""

import warnings
from collections.abc import Iterator, Set
from contextlib import closing
from datetime import datetime, time
from itertools import chain, islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from saddler_git.config.cases.header import HEADER_WITHIN, Record, best_header, rows_below
from saddler_git.config.cases.rows import MAX_CASES, MAX_FILE_BYTES, CaseRow
from saddler_git.config.text import Place, listing, quote
from saddler_git.model.errors import UsageError


def workbook_rows(path: Path, name: str, known: Set[str], notes: list[str]) -> list[CaseRow]:
    """Reads the first visible sheet whose header is recognised best."""
    from openpyxl import load_workbook  # Slow to import.

    try:
        with ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_FILE_BYTES:
                raise Place(name).too_large(MAX_FILE_BYTES)
        # It warns of styles and other features that do not matter here.
        with (
            warnings.catch_warnings(action="ignore"),
            closing(load_workbook(path, read_only=True, data_only=True)) as book,
        ):
            sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            return _rows(sheets, name, known, notes)
    except UsageError:
        raise
    except Exception as error:  # noqa: BLE001 - its errors for a damaged file share no base class
        raise Place(name).unreadable("an Excel workbook", error) from None


def _rows(sheets: list[Any], name: str, known: Set[str], notes: list[str]) -> list[CaseRow]:
    records = {sheet.title: _records(sheet) for sheet in sheets}
    tops = {title: list(islice(each, HEADER_WITHIN)) for title, each in records.items()}
    headers = {title: best_header(top, known) for title, top in tops.items() if top}
    if not headers:
        return []
    title = max(headers, key=lambda title: headers[title].rank[0])
    if others := [other for other in headers if other != title]:
        notes.append(f"{Place(name)}: read the sheet {quote(title)}, and not {listing(others)}.")
    below = chain(tops[title], records[title])
    rows = rows_below(headers[title], below, name, known, notes, "Give that column a name.")
    return list(islice(rows, MAX_CASES + 1))


def _records(sheet: Any) -> Iterator[Record]:
    sheet.reset_dimensions()  # Some programs store a wrong size, which would cut the sheet short.
    width = 0
    for line, row in enumerate(sheet.iter_rows(), 1):
        cells = list(map(_text, row))
        if any(cell.strip() for cell in cells):
            width = max(width, len(cells))
            yield line, cells + [""] * (width - len(cells))


def _text(cell: Any) -> str:
    """A cell as text, as in any other table."""
    match value := cell.value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case int() if set(cell.number_format) == {"0"}:
            return str(value).zfill(len(cell.number_format))
        case int() | float() if "%" in cell.number_format:
            return f"{100 * value:.15g}%"
        case float():
            return f"{value:.15g}"  # Excel shows 15 digits, so 0.1 + 0.2 is 0.3.
        case datetime() if value.time() == time():
            return value.date().isoformat()
        case datetime() | time():
            return str(value).removesuffix(":00")
    return str(value).replace("_x000D_", "")  # Excel's escape for a carriage return.
