"""The text judges of release 0.1, for the runs that began under them.

A run compares new scores with the ones in its journal, so it must keep one judge to its end.
Never correct anything here.
"""

import json
import re
from collections import deque
from decimal import Decimal

from saddler_git.model.text import one_line
from saddler_git.rollouts.judges.feedback import quoted
from saddler_git.rollouts.judges.json_values import int_if_whole
from saddler_git.rollouts.judges.text import as_text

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


def mismatch(judge: str, expected: object, output: str) -> str | None:
    if _passes(judge, expected, output):
        return None
    wanted, got = as_text(expected).strip(), output.strip()
    if judge != "number":
        return f"Expected ({judge}) {quoted(wanted)}, got {quoted(got)}."
    found = "no number" if (number := _last_number(got)) is None else one_line(str(number), 60)
    return f"Expected {_last_number(wanted)} as the last number, got {found}."


def _passes(judge: str, expected: object, output: str) -> bool:
    wanted, got = (text.strip().replace("\r\n", "\n") for text in (as_text(expected), output))
    match judge:
        case "exact":
            return got == wanted
        case "contains":
            return wanted in got
        case "regex":
            return re.search(wanted, got) is not None
        case "number":
            return (number := _last_number(got)) is not None and number == _last_number(wanted)
    values = {_canonical(json.dumps(expected)), _canonical(as_text(expected))} - {None}
    return _canonical(output) in values


def _last_number(text: str) -> Decimal | None:
    for found in deque(_NUMBER.finditer(text), maxlen=1):
        number = Decimal(found["digits"].replace(",", ""))
        try:
            number = number / Decimal(found["divisor"]) if found["divisor"] else number
        except ArithmeticError:
            return None
        return number.copy_negate() if found["sign"] else number
    return None


def _canonical(text: str) -> str | None:
    try:
        return json.dumps(json.loads(text, parse_float=int_if_whole), sort_keys=True)
    except (ValueError, RecursionError):
        return None
