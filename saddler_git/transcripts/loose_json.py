"""Read JSON that other programs wrote. A value of the wrong type reads as an empty one."""

import json
from typing import Any

import msgspec

Json = dict[str, Any]


def mapping(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def mappings(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def first(source: Json, *keys: str) -> Any:
    """The value of the first of `keys` that has one."""
    for key in keys:
        if (value := source.get(key)) is not None and value != "":
            return value
    return None


def text(value: object) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)


def amount(value: object) -> float | None:
    """A count or a price, if `value` can be one."""
    return value if isinstance(value, int | float) and 0 <= value < 1e15 else None


def parse(data: str | bytes) -> Any:
    """Raises `ValueError`."""
    try:
        return msgspec.json.decode(data)
    except (ValueError, RecursionError):
        pass
    try:  # JavaScript writes half a surrogate pair where it cuts a text, and msgspec refuses that.
        return json.loads(json.dumps(json.loads(data), ensure_ascii=False).encode(errors="replace"))
    except RecursionError as error:
        raise ValueError("it is nested too deeply") from error


def unpacked(value: object) -> Any:
    """The object or list that a string holds as JSON, or else `value` itself."""
    if isinstance(value, str | bytes) and value.lstrip()[:1] in ("{", "[", b"{", b"["):
        try:
            return parse(value)
        except ValueError:
            return value
    return value
