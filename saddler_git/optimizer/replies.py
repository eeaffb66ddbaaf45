"""The shape that a reply must have, and finding one in what a model wrote."""

import json
import re
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from saddler_git.model.tasks import Unit
from saddler_git.model.value import Value

_OPENING = re.compile(r'^[ \t]*(?:```\w*[ \t]*)?(?=\{\s*["}])', re.MULTILINE)


class Grade(Value, frozen=True, kw_only=True):
    """The reply of a `judge` session."""

    feedback: Annotated[str, Meta(description="What is missing or wrong.")] = ""
    score: Unit


def schema_of(shape: type[Value]) -> dict[str, Any]:
    """A JSON schema with an object at its top, which is all that some services accept."""
    parts = msgspec.json.schema(shape)["$defs"]
    top: dict[str, Any] = parts.pop(shape.__name__)
    for label in ("title", "description"):
        top.pop(label, None)
    return top | ({"$defs": parts} if parts else {})


def parse(text: str, shape: type[Value]) -> dict[str, object]:
    """The last JSON object that opens a line, with the fields of `shape` and no others.

    Raises ValueError, in words for the model.
    """
    reply: dict[str, object] = msgspec.json.decode(
        msgspec.json.encode(msgspec.convert(_last_object(text), shape))
    )
    return reply


def _last_object(text: str) -> object:
    """Broken JSON is an error. If it were skipped, an object inside it could pass as the reply."""
    found, end = None, 0
    while start := _OPENING.search(text, end):
        try:
            found, end = json.JSONDecoder(strict=False).raw_decode(text, start.end())
        except RecursionError:
            raise ValueError("it is nested too deeply") from None
    if found is None:
        raise ValueError("it holds no JSON object at the start of a line")
    return found
