"""Parse the cost and tokens that an agent, a judge or an optimizer's command reports."""

import re
from collections.abc import Mapping
from typing import Annotated

import msgspec
from msgspec import Meta

from saddler_git.model.money import Tokens, Usage

_Dollars = Annotated[float, Meta(ge=0, le=1e9)]
_Count = Annotated[float, Meta(ge=0, le=10**12)]

# The first pattern that a key matches says what it counts. Any other count is input.
_KINDS = {
    "ignored": "miss|cost|usd|price|request|call|turn|second|latency|duration|time|_ms$",
    "total": "total",
    "written": "writ|creat",
    "cached": "cache",
    "reasoning": "reason|think|thought",
    "output": "output|completion|candidate|response",
    "input": "input|prompt",
}


def reported_usage(report: Mapping[str, object]) -> Usage:
    """A missing or invalid figure counts as unknown, and the other figure is still used."""
    return Usage(_dollars(report.get("cost_usd")), _tokens(report.get("tokens")))


def _dollars(value: object) -> float | None:
    try:
        dollars: float = msgspec.convert(value, _Dollars)
    except (ValueError, OverflowError):
        return None
    return dollars


def _tokens(value: object) -> Tokens | None:
    try:
        return _breakdown(value) if isinstance(value, dict) else Tokens(unsplit=_count(value))
    except (ValueError, OverflowError):
        return None


def _count(value: object) -> int:
    count: float = msgspec.convert(value, _Count)
    return round(count)


def _breakdown(report: dict[str, object]) -> Tokens | None:
    """Read our own keys, or a usage object as a model's API returns it."""
    counts: dict[str, int] = {}
    for key, value in report.items():
        if isinstance(value, int | float):
            kind = next(
                (k for k, names in _KINDS.items() if re.search(names, key.lower())), "other"
            )
            counts[kind] = counts.get(kind, 0) + _count(value)
    total = counts.get("total")
    if "input" not in counts or "output" not in counts:
        return None if total is None else Tokens(unsplit=total)
    input = counts["input"] + counts.get("written", 0) + counts.get("other", 0)
    cached, output, reasoning = (
        counts.get("cached", 0),
        counts["output"],
        counts.get("reasoning", 0),
    )
    # APIs differ in whether input includes cached tokens, and output reasoning. A total tells.
    if total not in (input + output, input + cached + output):
        output += reasoning
    if not cached:
        cached = min(input, _cached_in_details(report))
        input -= cached
    elif total == input + output:
        input = max(0, input - cached)
    return Tokens(max(input, (total or 0) - cached - output), cached, output)


def _cached_in_details(report: dict[str, object]) -> int:
    """OpenAI gives cached tokens as a detail of the input, which includes them."""
    details = report.get("prompt_tokens_details") or report.get("input_tokens_details")
    return _count(details.get("cached_tokens") or 0) if isinstance(details, dict) else 0
