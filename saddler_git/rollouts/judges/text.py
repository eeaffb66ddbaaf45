"""The text judges. Each turns a case's `expected` into a test of the agent's output."""

import json
import re
from collections import deque
from collections.abc import Callable
from decimal import Decimal

Matcher = Callable[[str], bool]


class Unjudgeable(Exception):
    """No output could be scored against this `expected`."""


# A minus counts as a sign only if it does not join two words, as in "10-5" or "COVID-19".
_NUMBER = re.compile(
    r"""
    (?P<sign> (?<![\w)]) [-\N{MINUS SIGN}] [$€£]? )?
    (?P<digits>
        (?: (?: \d{1,3} (?:,\d{3})+ (?!\d) | \d+ ) (?:\.\d+)? | (?<![\w.]) \.\d+ )
        (?: [eE] [-+]? \d{1,3} (?!\d) )?
    )
    (?: / (?P<divisor> [1-9]\d*+ ) (?![.,]\d) )?
    """,
    re.VERBOSE,
)


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def last_number(text: str) -> Decimal | None:
    for found in deque(_NUMBER.finditer(text), maxlen=1):
        number = Decimal(found["digits"].replace(",", ""))
        try:
            number = number / Decimal(found["divisor"]) if found["divisor"] else number
        except ArithmeticError:
            return None
        return number.copy_negate() if found["sign"] else number
    return None


def _exact(expected: object) -> Matcher:
    wanted = _lines(as_text(expected))
    return lambda output: _lines(output) == wanted


def _contains(expected: object) -> Matcher:
    wanted = _nonempty_text(expected)
    return lambda output: wanted in _lines(output)


def _regex(expected: object) -> Matcher:
    try:
        pattern = re.compile(_nonempty_text(expected))
    except (re.error, OverflowError, RecursionError) as error:
        raise Unjudgeable(f"is no regular expression ({error})") from error
    return lambda output: pattern.search(_lines(output)) is not None


def _number(expected: object) -> Matcher:
    wanted = last_number(as_text(expected))
    if wanted is None:
        raise Unjudgeable("holds no number")
    return lambda output: last_number(output) == wanted


def _json(expected: object) -> Matcher:
    # `expected` may itself be JSON text, since a CSV cell cannot hold a structure.
    wanted = {_canonical(json.dumps(expected)), _canonical(as_text(expected))} - {None}
    return lambda output: _canonical(output) in wanted


def _canonical(text: str) -> str | None:
    """Normalize JSON, so that key order and `1.0` versus `1` are ignored. `true` is not 1."""
    try:
        return json.dumps(json.loads(text, parse_float=_int_if_whole), sort_keys=True)
    except (ValueError, RecursionError):
        return None


def _int_if_whole(text: str) -> float:
    number = float(text)
    return int(number) if number.is_integer() else number


def _lines(text: str) -> str:
    return text.strip().replace("\r\n", "\n")


def _nonempty_text(expected: object) -> str:
    if needle := _lines(as_text(expected)):
        return needle
    raise Unjudgeable("is empty, so that any output would pass")


_JUDGES = {
    "exact": _exact,
    "contains": _contains,
    "regex": _regex,
    "number": _number,
    "json": _json,
}


def matcher(judge: str, expected: object) -> Matcher:
    if expected is None:
        raise Unjudgeable("is missing")
    return _JUDGES[judge](expected)
