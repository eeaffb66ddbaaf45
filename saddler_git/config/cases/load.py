"""Read the sources that the settings name."""

import os
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from saddler_git.config.cases.answers import check_answer
from saddler_git.config.cases.columns import ALIASES, Columns, find_columns, header_names
from saddler_git.config.cases.folder import folder_rows
from saddler_git.config.cases.reader import CaseReader
from saddler_git.config.cases.rows import MAX_CASES, MAX_FILE_BYTES, CaseRow
from saddler_git.config.cases.splits import LocatedCase, join_entries, split_entries
from saddler_git.config.cases.structured import json_rows, jsonl_rows, yaml_rows
from saddler_git.config.cases.table import table_rows
from saddler_git.config.project import Project
from saddler_git.config.scope import from_root
from saddler_git.config.text import Place, listing, quote, read_text
from saddler_git.model.cases import SPLITS, Cases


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


def load_cases(project: Project) -> Cases:
    """Pass the result to `Project.with_fixtures`, so that fixture folders are protected too."""
    sources = project.settings.cases.sources
    if not sources:
        remedy = "Add `cases: FILE`, with the columns `input` and `expected`."
        raise project.document.place("cases").error("`cases` names no source", remedy)
    notes: list[str] = []
    entries = {key: _entries(project, key, notes) for key in sources}
    if "source" in entries:
        return split_entries(entries["source"], notes)
    return join_entries({split: entries.get(split, ()) for split in SPLITS}, notes)


def _entries(project: Project, key: str, notes: list[str]) -> list[LocatedCase]:
    settings, settings_file = project.settings, (project.source / project.config).absolute()
    source = settings.cases.sources[key]
    if isinstance(source, str):
        path, place = project.locate(source), Place(from_root(project.prefix, source))
        found = _rows(project, key, path, place.file, notes)
    else:
        path, place = settings_file, project.document.place("cases", key)
        found = _listed(project, source, place)
    rows = list(islice(found, MAX_CASES + 1))
    if len(rows) > MAX_CASES:
        raise place.error(f"more than {MAX_CASES:,} cases", "Use a sample of them.")
    if not rows and key in ("source", "train"):
        raise place.error("holds no cases", "Add some, each with an input.")
    columns = find_columns(rows, settings.cases, place)
    reader = CaseReader(columns, path, settings_file)
    entries = [LocatedCase(reader.case(row), row.place) for row in rows]
    if settings.run.adapter is None:  # An adapter may supply the answers itself.
        for entry in entries:
            check_answer(entry, settings.run)
        notes += _column_warnings(columns, place, is_judged=settings.run.judge is not None)
    return entries


def _rows(project: Project, key: str, path: Path, name: str, notes: list[str]) -> Iterable[CaseRow]:
    if not os.path.exists(path):  # noqa: PTH110
        remedy = "Paths are relative to the folder of that file."
        raise project.document.place("cases", key).error(f"there is no {quote(name)}", remedy)
    if path.is_dir():
        return folder_rows(path, name)
    suffix = path.suffix.lower()
    if suffix not in (*_TABLES, *_READERS):
        remedy = f"Save it as one of {listing((*_TABLES, *_READERS))}."
        raise Place(name).error("not a known kind of case file", remedy)
    text = read_text(path, name, MAX_FILE_BYTES)
    if not text.strip():
        return ()
    if suffix in _TABLES:
        return table_rows(text, name, header_names(project.settings.cases), notes)
    return _READERS[suffix](text, name)


def _listed(project: Project, ids: tuple[str, ...], place: Place) -> Iterator[CaseRow]:
    for id in ids:
        if id.lower().endswith((*_TABLES, *_READERS)) and os.path.isfile(project.locate(id)):  # noqa: PTH113
            remedy = "Name one file without brackets, or join the files into one."
            raise place.error(f"a list holds ids, but {quote(id)} is a case file", remedy)
        yield CaseRow(place, {}, id)


def _column_warnings(columns: Columns, place: Place, is_judged: bool) -> Iterator[str]:
    """Warn of unused columns that the user may have meant as the input or the answer."""
    remedy = "`cases.fields.input` chooses the columns."
    if columns.expected and not columns.input:
        yield f"{place}: no column is the input, so the agent's standard input is empty. {remedy}"
    elif unsent := columns.extra.intersection(ALIASES["input"]):
        yield f"{place}: the agent's standard input leaves out {listing(sorted(unsent))}. {remedy}"
    if is_judged and (answers := columns.extra.intersection(ALIASES["expected"])):
        yield (
            f"{place}: the agent can read {listing(sorted(answers))} in SADDLER_CASE. "
            "Remove a column that gives the answer away."
        )
