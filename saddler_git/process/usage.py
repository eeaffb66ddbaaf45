"""Parse the cost and tokens that an agent, a judge or an optimizer's command reports."""

from collections.abc import Mapping
from typing import Annotated

import msgspec
from msgspec import Meta

from saddler_git.model.money import Tokens, Usage

_Dollars = Annotated[float, Meta(ge=0, le=1e9)]
_Count = Annotated[float, Meta(ge=0, le=10**12)]


class _Split(msgspec.Struct):
    input: _Count
    output: _Count
    cached: _Count = 0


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
        if not isinstance(value, dict):
            return Tokens(unsplit=round(msgspec.convert(value, _Count)))
        split = msgspec.convert(value, _Split)
    except (ValueError, OverflowError):
        return None
    return Tokens(round(split.input), round(split.cached), round(split.output))
