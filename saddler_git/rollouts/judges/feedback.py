"""Tell the optimizer how an output differs from the expected one."""

import json
import re
from os.path import commonprefix

_LONG = 200
_BEFORE, _AFTER = 40, 80


def quoted(text: str, limit: int = 600) -> str:
    """Quote and shorten text. It is cut between words, since half a secret would not be masked."""
    return json.dumps(shortened(text, limit), ensure_ascii=False)


def shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else _whole_words(text[: limit + 1]) + " …"


def quoted_end(text: str, limit: int = 600) -> str:
    """Like `quoted`, but keeps the end, where a final answer stands."""
    if len(text) > limit:
        text = "… " + _whole_words(text[-limit - 1 :][::-1])[::-1]
    return json.dumps(text, ensure_ascii=False)


def text_difference(wanted: str, got: str) -> str:
    """Both texts if they are short, and else the place where they first differ."""
    if max(len(wanted), len(got)) <= _LONG:
        return f"Expected (exact) {quoted(wanted)}, got {quoted(got)}."
    same = commonprefix([wanted, got])  # noqa: RUF071
    line, column = same.count("\n") + 1, len(same) - same.rfind("\n")
    start = len(_whole_words(same[: max(0, len(same) - _BEFORE)]))
    limit = min(len(same) - start, 2000) + _AFTER
    left, right = (quoted(text[start:].lstrip(), limit) for text in (wanted, got))
    return (
        f"The output first differs from `expected` at line {line}, column {column}. "
        f"There, expected {left}, got {right}."
    )


def _whole_words(text: str) -> str:
    """The text up to its last white space."""
    last = re.search(r"\s", text[::-1])
    return text[: len(text) - last.end()] if last else ""
