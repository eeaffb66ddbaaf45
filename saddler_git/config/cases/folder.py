"""Rows from a folder with one case per entry."""

from collections.abc import Iterator
from pathlib import Path

from saddler_git.config.cases.rows import MAX_FILE_BYTES, CaseRow
from saddler_git.config.cases.structured import not_one_case, single_case
from saddler_git.config.text import Place, listing, read_text
from saddler_git.model.text import printable

_STRUCTURED = (".json", ".yaml", ".yml")
_LISTS = (".csv", ".tsv", ".jsonl", ".ndjson", ".xlsx", ".parquet", ".gz")
_CASE_FILES = {f"case{suffix}" for suffix in _STRUCTURED}


def folder_rows(folder: Path, name: str) -> Iterator[CaseRow]:
    for entry in _entries(folder, name):
        shown = f"{name}/{entry.name}"
        if entry.is_dir():
            yield CaseRow(Place(shown), _folder_cells(entry, shown), printable(entry.name), entry)
        elif entry.suffix.lower() in _STRUCTURED:
            cells = single_case(_read(entry, shown), shown)
            yield CaseRow(Place(shown), cells, printable(entry.stem), folder)
        elif entry.suffix.lower() in _LISTS:
            raise not_one_case(shown)
        else:
            yield CaseRow(Place(shown), {"input": _read(entry, shown)}, printable(entry.stem))


def _folder_cells(folder: Path, name: str) -> dict[str, object]:
    """Read a case's folder. With a case file the fixture is `files/`, else the whole folder."""
    cells: dict[str, object] = {}
    others = []
    for entry in _entries(folder, name):
        shown = f"{name}/{entry.name}"
        if entry.name in _CASE_FILES:
            cells |= single_case(_read(entry, shown), shown)
        elif entry.stem in ("input", "expected") and entry.is_file():
            cells[entry.stem] = _read(entry, shown)
        else:
            others.append(entry.name)
    if "files" in others:
        return {"files": "files"} | cells
    if not cells and "expected" not in others:
        return {"files": "."}
    if others and "files" not in cells:
        cause = f"the agent would not get {listing(others, 3)}"
        raise Place(name).error(cause, "Move what it works on into a subfolder named `files`.")
    return cells


def _entries(folder: Path, name: str) -> list[Path]:
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise Place(name).error(f"cannot be read: {error.strerror}") from None
    return [
        entry
        for entry in entries
        if not entry.name.startswith((".", "__pycache__")) and entry.stem.lower() != "readme"
    ]


def _read(path: Path, name: str) -> str:
    return read_text(path, name, MAX_FILE_BYTES)
