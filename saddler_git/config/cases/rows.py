"""The row that every kind of case file is read into, and the limits on those files."""

from pathlib import Path
from typing import NamedTuple

from saddler_git.config.text import MEGABYTE, Place
from saddler_git.model.errors import UsageError

MAX_FILE_BYTES = 512 * MEGABYTE
MAX_CASES = 1_000_000
MAX_COLUMNS = 1_000


class CaseRow(NamedTuple):
    place: Place
    cells: dict[str, object]
    name: str | None = None
    """The default id: an item in a list of ids, or the name of an entry in a folder."""
    folder: Path | None = None
    """The folder that the `files` cell is relative to, if not the case file's own."""


def check_width(columns: list[str], place: Place) -> None:
    if len(columns) > MAX_COLUMNS:
        raise place.error(f"more than {MAX_COLUMNS} columns", "Remove those that are not needed.")


def too_many_cases(place: Place) -> UsageError:
    return place.error(f"more than {MAX_CASES:,} cases", "Use a sample of them.")


def row_of(item: object, place: Place) -> CaseRow:
    """Make a row from an item of a JSON or YAML list, which is a mapping of columns or an id."""
    if isinstance(item, dict):
        return CaseRow(place, item)
    if isinstance(item, str | int) and not isinstance(item, bool):
        return CaseRow(place, {}, str(item))
    raise place.error("this is not a case", 'Write it as {"input": ..., "expected": ...}.')
