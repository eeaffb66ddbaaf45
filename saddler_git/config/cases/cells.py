"""Find a cell by its column's name, which may be a dotted path into nested objects."""

import re
from collections.abc import Iterator
from functools import lru_cache

from saddler_git.config.cases.rows import MAX_COLUMNS

Cells = dict[str, object]


@lru_cache(maxsize=4 * MAX_COLUMNS)
def normalized(column: str) -> str:
    """The name by which a column is matched: `Expected Output ` is `expected_output`."""
    return re.sub(r"[\s_-]+", "_", column.strip().casefold())


def is_blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def keys_to(cells: Cells, path: str) -> tuple[str, ...]:
    """The keys that lead to a normalized path, or none. A column of that very name wins."""
    if path in cells:
        return (path,)
    if (key := next((key for key in cells if normalized(key) == path), None)) is not None:
        return (key,)
    for key, cell in cells.items() if "." in path else ():
        prefix = normalized(key) + "."
        is_above = path.startswith(prefix)
        if is_above and isinstance(cell, dict) and (rest := keys_to(cell, path[len(prefix) :])):
            return (key, *rest)
    return ()


def cell_at(cells: Cells, path: str | None) -> object:
    found: object = cells
    for key in (keys := keys_to(cells, path) if path else ()):
        assert isinstance(found, dict)
        found = found[key]
    return found if keys else None


def without(cells: Cells, path: str) -> Cells:
    """A copy that lacks this cell, and any object that held nothing else."""
    return _without(cells, keys) if (keys := keys_to(cells, path)) else cells


def _without(cells: Cells, keys: tuple[str, ...]) -> Cells:
    inner = cells[keys[0]]
    if keys[1:] and isinstance(inner, dict) and (rest := _without(inner, keys[1:])):
        return cells | {keys[0]: rest}
    return {key: cell for key, cell in cells.items() if key != keys[0]}


def all_cells(cells: Cells, prefix: str = "") -> Iterator[tuple[str, object]]:
    """Every cell with its path as it is spelled, an object before the cells in it."""
    for key, cell in cells.items():
        yield prefix + key.strip(), cell
        if isinstance(cell, dict):
            yield from all_cells(cell, f"{prefix}{key.strip()}.")


def is_within(path: str, other: str) -> bool:
    """Whether a path is the other one, or leads into it."""
    return f"{normalized(path)}.".startswith(f"{normalized(other)}.")
