"""Find the JSON value in an output, and compare two values."""

import json
import re
import unicodedata
from collections import deque
from collections.abc import Iterator
from contextlib import suppress

_FENCE = re.compile(r"(?:`{3,}+|~{3,}+)[ ]*+(?:json[5cl]?|javascript|js|text)?\s*+", re.IGNORECASE)
_CLOSING = re.compile(r"\s*+(?:```|~~~)")
_FENCES_TRIED = 40


def int_if_whole(text: str) -> float:
    number = float(text)
    return int(number) if number.is_integer() else number


_DECODER = json.JSONDecoder(parse_float=int_if_whole)


def parsed(text: str) -> Iterator[object]:
    """The text's value, or nothing if it is not JSON."""
    with suppress(ValueError, RecursionError):
        yield _DECODER.decode(text)


def fenced(text: str) -> Iterator[object]:
    """The values of the fenced blocks that hold JSON, from the last to the first."""
    for fence in reversed(deque(_FENCE.finditer(text), maxlen=_FENCES_TRIED)):
        with suppress(ValueError, RecursionError):
            value, end = _DECODER.raw_decode(text, fence.end())
            if _CLOSING.match(text, end):
                yield value


def difference(wanted: object, got: object, path: str = "$") -> tuple[str, object, object] | None:
    """The first place where two values differ, with both values there. `...` is an absent one."""
    if isinstance(wanted, dict) and isinstance(got, dict):
        left, right = ({_composed(k): v for k, v in each.items()} for each in (wanted, got))
        pairs = ((f"{path}.{k}", left.get(k, ...), right.get(k, ...)) for k in left | right)
    elif isinstance(wanted, list) and isinstance(got, list):
        left, right = dict(enumerate(wanted)), dict(enumerate(got))
        pairs = ((f"{path}[{i}]", left.get(i, ...), right.get(i, ...)) for i in left | right)
    else:
        # In Python `True` equals 1.
        is_same = type(wanted) is type(got) and _composed(wanted) == _composed(got)
        return None if is_same else (path, wanted, got)
    return next(filter(None, (difference(a, b, place) for place, a, b in pairs)), None)


def _composed(value: object) -> object:
    return unicodedata.normalize("NFC", value) if isinstance(value, str) else value
