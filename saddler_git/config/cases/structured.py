"""Rows from JSON, JSON Lines and YAML."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from saddler_git.config.cases.rows import CaseRow, row_of
from saddler_git.config.text import MAX_DEPTH, Place, character_name, listing
from saddler_git.config.yaml_nodes import YamlNode, parse_yaml
from saddler_git.model.errors import UsageError


def jsonl_rows(text: str, name: str) -> Iterator[CaseRow]:
    """A file that is one JSON array is read too, since the two kinds are often misnamed."""
    return _array_rows(text, name) if _is_array(text) else _line_rows(text, name)


def json_rows(text: str, name: str) -> Iterator[CaseRow]:
    """A file with one object on each line is read too."""
    first, _, rest = text.strip().partition("\n")
    is_lines = rest and first.startswith("{") and _is_json(first)
    return _line_rows(text, name) if is_lines else _array_rows(text, name)


def _is_array(text: str) -> bool:
    first, _, rest = text.strip().partition("\n")
    return first.startswith("[") and not (rest and _is_json(first))


def _is_json(text: str) -> bool:
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError):
        return False
    return True


def _line_rows(text: str, name: str) -> Iterator[CaseRow]:
    remedy = "Write one whole case on each line, or name the file .json if it is one JSON value."
    # Not `splitlines`, which also breaks at characters that a JSON string may hold.
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            place = Place(name, number)
            yield row_of(_decode(line.encode(), place, remedy), place)


def _array_rows(text: str, name: str) -> Iterator[CaseRow]:
    data = text.encode()
    value = _decode(data, Place(name, 1), "Correct it.")
    raw = msgspec.Raw(data)
    for key in _path_to_cases(value, name):
        value, raw = value[key], msgspec.json.decode(raw, type=dict[str, msgspec.Raw])[key]
    line, start = 1, 0
    end = data.find(memoryview(raw))
    items = msgspec.json.decode(raw, type=list[msgspec.Raw])
    is_compact = text.count("\n") < len(items)
    for number, (item, written) in enumerate(zip(value, items, strict=True), 1):
        found = data.find(memoryview(written), end)
        line, start, end = line + data.count(b"\n", start, found), found, found + len(written)
        yield row_of(item, Place(name, line, number if is_compact else 0))


def yaml_rows(text: str, name: str) -> Iterator[CaseRow]:
    node = parse_yaml(text, name)
    if not isinstance(node.value, list):
        for key in _path_to_cases(node.data(), name):
            node = node.entries[key]
    for item in node.value:
        if isinstance(item, YamlNode) and not item.is_null:
            yield row_of(_cells(item), Place(name, item.line))


def single_case(text: str, name: str) -> dict[str, object]:
    """The columns in a JSON or YAML file that holds one case."""
    if name.lower().endswith(".json"):
        cells = _decode(text.encode(), Place(name, 1), "Correct it.")
    else:
        cells = _cells(parse_yaml(text, name))
    if not isinstance(cells, dict):
        raise not_one_case(name)
    return cells


def not_one_case(name: str) -> UsageError:
    remedy = "A folder holds one case per entry. To read a list, name that file as the source."
    return Place(name).error("this is not one case", remedy)


def _cells(item: YamlNode) -> object:
    """A scalar cell stays the text that was written, so that `007` does not become a number."""
    if not isinstance(item.value, dict):
        return item.value
    return {
        column: cell.value if isinstance(cell.value, str) else cell.data()
        for column, cell in item.value.items()
    }


def _decode(data: bytes, start: Place, remedy: str) -> Any:
    try:
        value = msgspec.json.decode(data)
    except RecursionError:
        raise start.too_deep() from None
    except msgspec.DecodeError as error:
        at = re.search(r" \(byte (\d+)\)$", str(error))
        lines = data.count(b"\n", 0, int(at[1]) if at else len(data.rstrip()))
        cause = str(error)[: at.start() if at else None].removeprefix("JSON is malformed: ")
        odd = data[int(at[1]) :][:4].decode(errors="ignore")[:1] if at else ""
        if "invalid character" in cause and not odd.isascii():
            cause = f"it has {character_name(odd)} outside a string"
        cause = cause.replace("Input data was truncated", "it ends before the value is complete")
        raise Place(start.file, start.line + lines).error(f"not JSON: {cause}", remedy) from None
    if data.count(b"[") + data.count(b"{") > MAX_DEPTH and _is_deeper(value, MAX_DEPTH):
        raise start.too_deep()
    return value


def _is_deeper(value: object, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    items = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_is_deeper(item, levels - 1) for item in items)


def _path_to_cases(value: object, name: str) -> tuple[str, ...]:
    paths = [()] if isinstance(value, list) else list(_lists_of_objects(value, ()))
    if not paths:
        raise Place(name).error("holds no list of cases", "Write a list with one item per case.")
    if len(paths) > 1:
        cause = f"holds several lists that could be the cases: {listing(map('.'.join, paths))}"
        raise Place(name).error(cause, "Put each in its own file.")
    return paths[0]


def _lists_of_objects(value: object, path: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _lists_of_objects(item, (*path, key))
    elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
        yield path
