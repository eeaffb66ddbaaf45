"""Read a case file of any kind into rows."""

from collections.abc import Iterable, Iterator, Set
from pathlib import Path

from saddler_git.config.cases.parquet import parquet_rows
from saddler_git.config.cases.rows import MAX_FILE_BYTES, CaseRow
from saddler_git.config.cases.structured import json_rows, jsonl_rows, yaml_rows
from saddler_git.config.cases.table import table_rows
from saddler_git.config.cases.workbook import workbook_rows
from saddler_git.config.text import Place, listing, read_text


def _id_rows(text: str, name: str) -> Iterator[CaseRow]:
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip() and not line.startswith("#"):
            yield CaseRow(Place(name, number), {}, line)


_TABLES = (".csv", ".tsv")
_READERS = {
    ".jsonl": jsonl_rows,
    ".ndjson": jsonl_rows,
    ".json": json_rows,
    ".yaml": yaml_rows,
    ".yml": yaml_rows,
    ".txt": _id_rows,
}
SUFFIXES = (*_TABLES, *_READERS, ".xlsx", ".parquet")


def suffix_of(name: str) -> str:
    """The suffix that says what kind of file this is: `.csv` for `Cases.CSV.gz`."""
    return Path(name.lower().removesuffix(".gz")).suffix


def file_rows(
    path: Path, name: str, known: Set[str], notes: list[str], is_legacy: bool
) -> Iterable[CaseRow]:
    """`known` holds the normalized column names by which a table's header is recognised."""
    if path.suffix.lower() == ".xlsx":
        return workbook_rows(path, name, known, notes)
    if path.suffix.lower() == ".parquet":
        return parquet_rows(path, name)
    if (suffix := suffix_of(path.name)) not in (*_TABLES, *_READERS):
        raise Place(name).error(
            "not a known kind of case file", f"Save it as one of {listing(SUFFIXES)}."
        )
    text = read_text(path, name, MAX_FILE_BYTES)
    if not text.strip():
        return ()
    if suffix in _TABLES:
        return table_rows(text, name, known, notes, mends_quotes=not is_legacy)
    return _READERS[suffix](text, name)
