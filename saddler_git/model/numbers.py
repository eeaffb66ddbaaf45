"""Read the numbers in a text, as people and models write them."""

import re
from collections import deque
from collections.abc import Iterator
from decimal import Decimal

Number = Decimal | str
"""A value, or the text of what has digits but no single value: `11:15`, a date, `\\sqrt{2}`."""

_VULGAR = dict(zip("½⅓⅔¼¾⅛", ("1/2", "1/3", "2/3", "1/4", "3/4", "1/8"), strict=True))
_RAISED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
_REWRITES = [
    (re.compile(pattern), plain)
    for pattern, plain in (
        (r"\{,\}|,\\!", ","),
        (r"(?<=\d)(?:\\[, ]|['\u2019\u00a0\u2009\u202f])(?=\d{3}(?!\d))", ","),
        (r"(?<![\w.,])(?<!\d )(\d{1,3}) (\d{3})(?: (\d{3}))?(?! ?\d)", r"\1\2\3"),
        (r"(?<=\d) / (?=\d)", "/"),
        (r"[\u2010-\u2013\u2212\uff0d]", "-"),
        (r"\\\$", "$"),
        (r"\\[dtc]?frac\s*+(?:\{\s*+(-?)([\d.,]++)\s*+\}|(\d))\s*+(?:\{\s*+([\d.,]++)\s*+\}|(\d))",
         r" \1\2\3/\4\5"),
        (r"(?<![\w)] )(?<![\w)])- (?=\d++(?: \d++)?/)", "-"),
    )
]  # fmt: skip
_BRACES = r"\{(?:[^{}]|\{[^{}]*+\})*+\}"
_TOKEN = re.compile(
    rf"""
    # Part of a name or a unit, and no number of its own: m^2, x_1, cm3.
    (?<=[^\W\d]|[}})]) [\^_] (?: \{{-?\d++\}} | -?\d++ )
    | (?<![^\W\d]) (?: [kcmd]?m | ft ) [23] \b
    |
    # A minus counts as a sign only if it does not join two words, as in "10-5" or "COVID-19".
    (?P<sign> (?<![A-Za-z\d)]) - [$€£]? )?
    (?:
        (?P<compound>
            (?<![\d.]) \d*+ [ ]? (?: \\[dtc]?frac {_BRACES}{_BRACES} | \\sqrt (?:\[\d\])? {_BRACES}
                                   | (?:\\sqrt|√) [ ]? \(? \d++ \)? | (?<=\d) (?:\\pi|π) )
            (?: / \d++ )?
            | \d++ (?: :\d++ )++
            | \d{{1,4}} (?P<mark>[-/.]) \d{{1,2}} (?P=mark) \d{{1,4}} (?!\d)
        )
        | (?: (?P<whole> \d++ ) [ ]{{1,2}} (?= \d{{1,2}}/\d{{1,2}}(?![\d/]) ) )?
        (?:
            (?P<grouped> (?!0,) \d{{1,3}} (?:,\d\d){{0,9}} (?:,\d{{3}})++ (?!\d) (?:\.\d++)? )
            | (?<![\d,]) (?P<comma> (?: \d{{1,3}} (?:\.\d{{3}}){{1,9}} | \d++ ) , \d++ ) (?![,.]\d)
            | (?P<plain> \d++ (?:\.\d++)? | (?<![\w.]) \.\d++ )
        )
        (?:
            (?: [eE] | [ ]? (?:[x*·\u00d7]|\\times|\\cdot) [ ]? 10\^ \{{? )
            (?P<exponent> [-+]? \d{{1,3}} ) (?!\d)
            | \^ \{{? (?P<power> -? \d{{1,3}} ) (?!\d)
        )?
        (?: / (?P<divisor> [1-9]\d*+ (?:\.\d++)? | 0\.\d++ ) (?!,\d) )?
    )
    """,
    re.VERBOSE,
)
_AMBIGUOUS_JOINT = re.compile(
    r"(?<=\d)(?: {1,2}| / |,(?!\d{3}(?!\d)|\d++,\d)|(?<=\b0),)(?=\d)(?!0\d)"
)
"""What may join the parts of one number or stand between two: `7 200`, `1,3`."""
_BOX = re.compile(r"\\(?:boxed|fbox)\s*\{")


def last_box(text: str) -> tuple[int, str, int] | None:
    """The last `\\boxed{...}`: where it starts, what it holds, and where it ends."""
    for box in deque(_BOX.finditer(text), maxlen=1):
        depth = 1
        for brace in re.compile(r"\\.|[{}]").finditer(text, box.end()):
            depth += {"{": 1, "}": -1}.get(brace[0], 0)
            if not depth:
                return box.start(), text[box.end() : brace.start()], brace.end()
    return None


def last_number(text: str) -> Number | None:
    """The last number in the last box, if the text has one, and else the last of all."""
    box = last_box(text)
    for token in deque(_tokens(box[1] if box else text), maxlen=1):
        return _number(token)
    return None


def last_number_readings(text: str) -> set[Number | None]:
    """Each value that the last number may have: `Order 7 200` ends in 7200 or in 200."""
    return {last_number(text), last_number(_AMBIGUOUS_JOINT.sub("; ", text))}


def number_problem(expected: str) -> str | None:
    """Why the last number of an expected answer cannot stand for it."""
    if last_number(expected) is None:
        return "holds no number"
    box = last_box(expected)
    answer = box[1] if box else expected.rpartition("####")[2].rpartition("=")[2]
    words = re.findall(r"(?<![\\\w])[^\W\d_]{2,}", answer)
    if set(words) - {"and", "or", "to"}:  # A sentence ends in its result.
        return None
    has_operator = re.search(r"[\w)] ?[-+^] ?[\w(]", _TOKEN.sub("0", answer))
    if has_operator or len(list(_tokens(answer))) > 1:
        return "is more than one number"
    return None


def _tokens(text: str) -> Iterator[re.Match[str]]:
    text = re.sub(f"[{''.join(_VULGAR)}]", lambda found: f" {_VULGAR[found[0]]}", text)
    text = re.sub(r"(?<=\d)[⁰¹²³⁴-⁹⁻]+", lambda found: "^" + found[0].translate(_RAISED), text)
    for pattern, plain in _REWRITES:
        text = pattern.sub(plain, text)
    return (token for token in _TOKEN.finditer(text) if token.lastgroup)


def _number(token: re.Match[str]) -> Number | None:
    if compound := token["compound"]:
        text = re.sub(r"(?<!\d)0+(?=\d)|\s", "", compound)
        return f"-{text}" if token["sign"] else text
    if token["comma"]:
        digits = token["comma"].replace(".", "").replace(",", ".")
    else:
        digits = (token["grouped"] or token["plain"]).replace(",", "")
    try:
        number = Decimal(f"{digits}e{token['exponent'] or 0}")
        if token["power"]:
            number **= int(token["power"])
        if token["divisor"]:
            number /= Decimal(token["divisor"])
        if token["whole"] and number < 1:
            number += Decimal(token["whole"])
    except ArithmeticError:
        return None
    return number.copy_negate() if token["sign"] else number
