"""Turn the rows of one source into cases."""

import os
from functools import cache
from pathlib import Path

import msgspec

from saddler_git.config.cases.columns import Columns, normalized
from saddler_git.config.cases.identity import folder_digest, with_identity
from saddler_git.config.cases.rows import CaseRow
from saddler_git.config.text import Place, listing, quote
from saddler_git.model.cases import Case

MAX_ID_LENGTH = 1_000

_FLAGS = dict.fromkeys(("true", "yes", "y", "x", "1"), True) | dict.fromkeys(
    ("false", "no", "n", "0", ""), False
)


class CaseReader:
    def __init__(self, columns: Columns, source: Path, settings_file: Path) -> None:
        self._columns, self._source, self._settings_file = columns, source, settings_file
        self._read_folder = cache(folder_digest)

    def case(self, row: CaseRow) -> Case:
        columns = self._columns
        cells = {normalized(column): cell for column, cell in row.cells.items()}
        if len(cells) < len(row.cells):
            cause = f"two of the columns {listing(row.cells)} have the same name"
            raise row.place.error(cause, "Rename or remove one.")
        expected = cells.get(columns.expected) if columns.expected else None
        files = self._fixture(row, cells.get("files"))
        draft = Case(
            self._id(row, cells),
            self._input(row, cells, has_files=files is not None),
            None if _is_blank(expected) else expected,
            group=_text(cells.get(columns.group)) or None if columns.group else None,
            files=str(files.absolute()) if files else None,
            must_pass=_flag(cells.get("must_pass"), row.place),
            extra={c.strip(): v for c, v in row.cells.items() if normalized(c) in columns.extra},
        )
        return with_identity(draft, self._read_folder(files) if files else None)

    def _id(self, row: CaseRow, cells: dict[str, object]) -> str:
        id = _text(cells.get(self._columns.id)) if self._columns.id else ""
        id = id or _text(row.name)
        if len(id) > MAX_ID_LENGTH or not id.isprintable():
            remedy = f"An id is one line of at most {MAX_ID_LENGTH} printable characters."
            raise row.place.error(f"{quote(id)} cannot be an id", remedy)
        if not id and self._columns.input is None and _is_blank(cells.get("files")):
            raise row.place.error(
                f"no id and no input among the columns {listing(row.cells) or '(none)'}",
                "Name the input column with `cases: {source: ..., fields: {input: NAME}}`.",
            )
        return id

    def _input(self, row: CaseRow, cells: dict[str, object], has_files: bool) -> object:
        column = self._columns.input
        if column is None:
            return None
        names = (column,) if isinstance(column, str) else column
        parts = {name: cells.get(normalized(name)) for name in names}
        if not all(map(_is_blank, parts.values())):
            return parts[column] if isinstance(column, str) else parts
        if has_files:
            return None
        raise row.place.error(f"no input in {listing(names)}", "Fill it in, or remove the case.")

    def _fixture(self, row: CaseRow, cell: object) -> Path | None:
        if _is_blank(cell):
            return None
        if not isinstance(cell, str) or not cell.isprintable():
            raise row.place.error("`files` is not the path of a folder", "Name one folder.")
        bases = [row.folder] if row.folder else [self._source.parent, self._settings_file.parent]
        paths = {os.path.normpath(base / cell.strip()) for base in bases}
        found = [Path(path) for path in paths if os.path.isdir(path)]  # noqa: PTH112
        if len(found) != 1:
            problem = "beside both this file and the settings" if found else "that does not exist"
            cause = f"`files` names a folder {problem}: {quote(cell)}"
            raise row.place.error(cause, "Give a path from the folder of this file.")
        secrets = [self._source, self._settings_file]
        if row.folder and row.cells != {"files": "."}:
            secrets.append(row.folder)
        if any(secret.resolve().is_relative_to(found[0].resolve()) for secret in secrets):
            cause = f"`files` names {quote(cell)}, which would hand the agent the case files"
            raise row.place.error(cause, "Keep the fixture in a folder of its own.")
        return found[0]


def _is_blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def _text(cell: object) -> str:
    if cell is None:
        return ""
    return cell.strip() if isinstance(cell, str) else msgspec.json.encode(cell).decode()


def _flag(cell: object, place: Place) -> bool:
    word = _text(cell).lower()
    if word not in _FLAGS:
        raise place.error(f"`must_pass` is {quote(word)}", "Write true or false.")
    return _FLAGS[word]
