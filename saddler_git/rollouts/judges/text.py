"""The text judges. Each says what is wrong with an output, or None if it passes."""

import json
import re
import unicodedata
from collections.abc import Callable
from itertools import chain

from saddler_git.config.cases.answers import acceptable_answers, as_text
from saddler_git.model.numbers import last_number, last_number_readings
from saddler_git.model.text import one_line
from saddler_git.rollouts.judges import json_values
from saddler_git.rollouts.judges.expressions import is_same_expression
from saddler_git.rollouts.judges.feedback import quoted, quoted_end, shortened, text_difference
from saddler_git.rollouts.judges.final_answer import gives_answer
from saddler_git.rollouts.judges.reasoning import has_reasoning_mark, without_reasoning

__all__ = ["as_text", "mismatch"]

_PASSES: dict[str, Callable[[str, str], bool]] = {
    "exact": lambda wanted, got: wanted == got,
    "contains": lambda wanted, got: wanted in got,
    "regex": lambda wanted, got: re.search(wanted, got) is not None,
    "number": lambda wanted, got: last_number(wanted) in last_number_readings(got),
    "answer": gives_answer,
    "math": is_same_expression,
}


def mismatch(judge: str, expected: object, output: str) -> str | None:
    """The feedback for an output that fails. `expected` must have no `answer_problem`."""
    if judge == "json":
        return _json_mismatch(expected, output)
    answers = [_plain(answer) for answer in acceptable_answers(expected)]
    # An `expected` that names the block's tags is a check of the format.
    is_format_check = any(map(has_reasoning_mark, answers))
    got = _plain(output if is_format_check else without_reasoning(output))
    if any(_PASSES[judge](answer, got) for answer in answers):
        return None
    if judge == "exact" and got == _plain(as_text(expected)):  # The list itself is the answer.
        return None
    if output.strip() and not got:
        return "The output holds a reasoning block, and no answer after it."
    return _feedback(judge, answers, got)


def _feedback(judge: str, answers: list[str], got: str) -> str:
    if judge == "number":
        wanted = " or ".join(str(last_number(answer)) for answer in answers)
        found = "no number" if (number := last_number(got)) is None else one_line(str(number), 60)
        return f"Expected {wanted} as the last number, got {found}."
    if judge == "exact" and len(answers) == 1:
        return text_difference(answers[0], got)
    if judge in ("answer", "math"):
        wanted = " or ".join(map(quoted_end, answers))
        return f"Expected {wanted} as the one final answer, got {quoted_end(got)}."
    return f"Expected ({judge}) {' or '.join(map(quoted, answers))}, got {quoted(got)}."


def _json_mismatch(expected: object, output: str) -> str | None:
    reply = without_reasoning(output)
    # The whole output comes first, since a JSON string may hold a fence or a tag.
    found = chain(json_values.parsed(output), json_values.parsed(reply), json_values.fenced(reply))
    if (got := next(found, ...)) is ...:
        return f"Expected (json) {quoted(as_text(expected))}, got no JSON: {quoted(reply.strip())}."
    # `expected` may itself be JSON text, since a CSV cell cannot hold a structure.
    wanted = chain(json_values.parsed(as_text(expected)), json_values.parsed(json.dumps(expected)))
    differences = [json_values.difference(value, got) for value in wanted]
    if not all(differences):
        return None
    path, left, right = next(filter(None, differences))
    return f"At {path}, expected {_shown(left)}, got {_shown(right)}."


def _shown(value: object) -> str:
    return "nothing" if value is ... else shortened(json.dumps(value, ensure_ascii=False), 600)


def _plain(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip().replace("\r\n", "\n"))
