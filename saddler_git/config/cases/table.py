"""Rows from CSV and TSV, as spreadsheets and people save them."""

import csv
import io
from collections.abc import Iterator, Set
from itertools import islice
from typing import NamedTuple

from saddler_git.config.cases.columns import normalized
from saddler_git.config.cases.rows import MAX_FILE_BYTES, CaseRow, check_width
from saddler_git.config.text import Place, quote

_HEADER_WITHIN = 20
_QUOTING = 'Put a cell that holds `{}` or `"` in double quotes, and write each `"` in it twice.'


class _Header(NamedTuple):
    delimiter: str
    line: int
    cells: list[str]
    has_title: bool = False


def table_rows(text: str, name: str, known: Set[str], notes: list[str]) -> Iterator[CaseRow]:
    """`known` holds the normalized id, input and answer column names, which identify the header."""
    csv.field_size_limit(MAX_FILE_BYTES)
    header = _find_header(text, name, known)
    if header.has_title:
        notes.append(f"{Place(name, header.line)} is the header; the lines above it are not read.")
    columns = _columns(header, name)
    needed = max((i for i, c in enumerate(columns, 1) if normalized(c) in known), default=0)
    # A header typed as `a, b` shows that the space belongs to the delimiter.
    spaced = bool(columns[1:]) and all(c.startswith(" ") for c in header.cells[1 : len(columns)])
    for line, cells in _records(text, name, header.delimiter, spaced, header.line):
        if line == header.line or [cell.strip() for cell in cells[: len(columns)]] == columns:
            continue
        if len(cells) < needed or any(cell.strip() for cell in cells[len(columns) :]):
            cause = f"the header has {len(columns)} columns, but this row has {len(cells)}"
            raise Place(name, line).error(cause, _QUOTING.format(header.delimiter))
        cells += [""] * (len(columns) - len(cells))
        yield CaseRow(Place(name, line), {c: v for c, v in zip(columns, cells, strict=False) if c})


def _records(
    text: str, name: str, delimiter: str, spaced: bool = False, first: int = 1, strict: bool = True
) -> Iterator[tuple[int, list[str]]]:
    """The records that are not empty, from line `first` on, with the line where each starts."""
    lines = islice(io.StringIO(text), first - 1, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=spaced, strict=strict)
    line = first
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, cells
            line = first + reader.line_num
    except csv.Error as error:
        cause = f"a quoted cell does not end where it should ({error})"
        raise Place(name, line).error(cause, _QUOTING.format(delimiter)) from None


def _find_header(text: str, name: str, known: Set[str]) -> _Header:
    """Find the first row with two known column names, else with one, trying each delimiter."""
    delimiters = "\t,;|" if name.lower().endswith(".tsv") else ",;\t|"
    best, best_rank = _Header(delimiters[0], 1, []), (-1, 0)
    for delimiter in delimiters:
        records = _records(text[:1_000_000], name, delimiter, strict=False)
        widest_above = 0
        for line, cells in islice(records, _HEADER_WITHIN):
            names = len({normalized(cell.strip(' "')) for cell in cells} & known)
            # A row with just one known name is data, not a header, if wider rows come before it.
            is_plausible = names > 1 or widest_above <= names
            rank = (min(names, 2), -line if names else len(cells))
            if is_plausible and rank > best_rank:
                best, best_rank = _Header(delimiter, line, cells, widest_above > 0), rank
            widest_above = max(widest_above, sum(bool(cell.strip()) for cell in cells))
    return best


def _columns(header: _Header, name: str) -> list[str]:
    """A column without a name, such as the index that pandas writes, is an empty string."""
    columns = [cell.strip().strip('"').strip() for cell in header.cells]
    while columns and not columns[-1]:
        columns.pop()
    check_width(columns, Place(name, header.line))
    seen = set()
    for column in filter(None, columns):
        if normalized(column) in seen:
            cause = f"two columns are named {quote(column)}"
            raise Place(name, header.line).error(cause, "Rename or remove one.")
        seen.add(normalized(column))
    return columns
