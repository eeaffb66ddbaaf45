"""Find the places in a model's output where it states its final answer.

A *statement* is the text from such a place on, so it starts with the answer and may go on.
"""

import re
from collections import deque
from collections.abc import Iterator

from saddler_git.model.numbers import last_box

_NOUN = r"(?:answer|option|choice|label|verdict|category|class|classification|conclusion)"
_MARKER = re.compile(
    rf"""
    <answer> | ^\#\#\#\#[ ](?=.*\s*\Z)
    | (?<!wrong[ ]) (?<!incorrect[ ]) (?<![a-z]) answer [*_"' ]*+ (?:[:=\uff1a] | -[ ] | (?=\(\w\)))
    | (?: ^[*_\#>{{"\- ]*+ (?:(?:final|correct|best)[ _])? | (?:correct|best|final)[ ] ) {_NOUN}
      [*_"' ]*+ (?: [:\uff1a] | $ )
    | (?: ^[*_ ]*+ (?:final[ ])? answer | \b(?:the|my|our)[ ]answer
        | \b(?:correct|right|best|final|likely|appropriate|accurate)[ ]{_NOUN} )
      (?: [ ](?:to|for)[ ][^.\n]{{1,80}}? | [ ]here )?
      [*_]*+ [ ] (?:is|would[ ]be|must[ ]be|should[ ]be|will[ ]be) \b
    | \bI (?:'ll|'d|[ ]will|[ ]would)? [ ] (?:choose|pick|select|go[ ]with) \b
    """,
    re.VERBOSE | re.IGNORECASE | re.MULTILINE,
)
_OPENING = re.compile(r"(?:[\s:*_`\"'“\u2018>#]|-\s)*+")
_ADVERBS = re.compile(
    r"(?:(?:therefore|thus|then|indeed|clearly|definitely|certainly|obviously|simply|probably"
    r"|(?:most )?likely|logically|deductively),? )++",
    re.IGNORECASE,
)
_LATEX = re.compile(r"\\(?:text|textbf|mathrm|mathbf)\s*\{([^{}]*)\}|\\[()\[\]]|\$|</answer>")
_ENDS_IN_OR = re.compile(r"\bor(?: maybe| perhaps| possibly)?(?: the| my)?[\s$\\(*,]*\Z", re.I)
_LEAD = re.compile(
    r"""
    ^ | ^(?:so|thus|hence|therefore|overall|well|I\ (?:think|believe|say)|I'd\ say)\b,?
    | \b(?:is|are|was|were|(?:must|would|should|will)\ be|it's|that's|as|leaves)\b | :
    | (?=\*\*\w (?!.*\*\*\w))  # the last bold phrase
    """,
    re.VERBOSE | re.IGNORECASE,
)
_BOLD_LIST = re.compile(r"\w\*\*[ ,;/|]++(?:and )?\*\*\w")
DOUBT = re.compile(
    r"n't\b|\b(?:not|never|cannot|neither|nor|either|or|if|whether|maybe|perhaps|might|could|may"
    r"|unless|wrong|incorrect)\b",
    re.IGNORECASE,
)
_SECOND_THOUGHT = re.compile(
    r"\b(?:actually|wait|instead|correction|on second thought|(?:but|however),? (?:no|yes))\b"
    r"|(?:^|[.!?] )(?:or|maybe|perhaps)\b",
    re.IGNORECASE | re.MULTILINE,
)
CONCLUSION = re.compile(r"(?:^|[.!?,] )(?:so|thus|hence|therefore|but|however)\b", re.I | re.M)
_ABBREVIATIONS = r"(?<!\b[SM]t\.)(?<!\b[DMJ]r\.)(?<!\bMrs\.)(?<!\bvs\.)"
_SENTENCE_END = re.compile(rf"(?<=[.!?]){_ABBREVIATIONS}(?<!^[A-Z]\.) +|\n", re.MULTILINE)
_LONGEST = 2_000
_BARE_WORDS = 3


def marked_statement(output: str) -> str | None:
    """What follows the last mark of a final answer. It is empty if that is one of alternatives."""
    marker = next(iter(deque(_MARKER.finditer(output), maxlen=1)), None)
    box = last_box(output)
    if box and (not marker or marker.end() <= box[2]):
        start, text = box[0], f"{box[1]}\n{output[box[2] : box[2] + _LONGEST]}"
    elif marker:
        start, text = marker.start(), output[marker.end() : marker.end() + _LONGEST]
    else:
        return None
    return "" if _ENDS_IN_OR.search(output[max(0, start - 30) : start]) else cleaned(text)


def closing_statements(output: str) -> list[str]:
    """Those of the last sentence, unless it only ends a list of alternatives."""
    *earlier, last = _sentences(output[-_LONGEST:])
    if earlier and _is_item(earlier[-1]) and _is_item(last) and _kind(earlier[-1]) == _kind(last):
        return []
    return list(_statements(last))


def opening_statements(output: str) -> list[str]:
    """Those of the first sentence, unless it starts a list or is taken back."""
    first, *later = _sentences(output[:_LONGEST])
    if not later or _SECOND_THOUGHT.search(output, len(first)):
        return []
    if _is_item(first) and _is_item(later[0]) and _kind(first) == _kind(later[0]):
        return []
    return list(_statements(first))


def cleaned(text: str) -> str:
    """Remove the markup around an answer."""
    text = _LATEX.sub(lambda found: found[1] or "", text)
    opening = _OPENING.match(text)
    return text[opening.end() if opening else 0 :]


def without_adverbs(statement: str) -> str:
    adverbs = _ADVERBS.match(statement)
    return cleaned(statement[adverbs.end() :]) if adverbs else statement


def _statements(sentence: str) -> Iterator[str]:
    if sentence.endswith("?") or _BOLD_LIST.search(sentence):
        return
    for lead in _LEAD.finditer(sentence):
        clause = re.split(
            r"[,;] (?:but |so )?(?=it|the|this|that)| but | so ", sentence[: lead.end()]
        )
        if not DOUBT.search(clause[-1]):
            yield cleaned(sentence[lead.end() :])


def _sentences(text: str) -> list[str]:
    parts = (part.strip() for part in _SENTENCE_END.split(text))
    return [part for part in parts if part.strip("`~-*_")] or [""]


def _kind(sentence: str) -> str:
    if re.match(r"[-*• ]*\(?[A-Z][).:] ", sentence):
        return "option"
    return "bare" if len(sentence.split()) <= _BARE_WORDS else "prose"


def _is_item(sentence: str) -> bool:
    """Whether a sentence could be a line in a list of answers."""
    kind = _kind(sentence)
    return kind == "option" or (kind == "bare" and not sentence.endswith((":", ".", "!")))
