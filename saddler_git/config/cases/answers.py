"""Check each case's expected answer against the judge, before any rollout is paid for."""

import re

import msgspec

from saddler_git.config.cases.splits import LocatedCase
from saddler_git.config.rules import regex_problem
from saddler_git.config.settings import RunSettings
from saddler_git.config.text import quote
from saddler_git.model.errors import UsageError


def check_answer(entry: LocatedCase, run: RunSettings) -> None:
    judge, expected = run.judge, entry.case.expected
    if not isinstance(judge, str) or judge == "exit-code":
        return
    if expected is None:
        raise UsageError(
            f"{entry}: no expected answer, which the judge `{judge}` needs",
            "Fill it in, or name its column with `cases: {source: ..., fields: {expected: NAME}}`.",
        )
    text = expected if isinstance(expected, str) else msgspec.json.encode(expected).decode()
    if problem := _problem(judge, expected, text.strip()):
        raise UsageError(
            f"{entry}: the judge `{judge}` cannot use the answer {quote(text)}, which {problem}",
            "Correct the answer, or choose another `run.judge`.",
        )


def _problem(judge: str, expected: object, text: str) -> str | None:
    if judge == "json":
        return _json_problem(text) if text.startswith(("{", "[")) else None
    if isinstance(expected, dict | list):
        return "is not a single value"
    if judge == "number" and not re.search(r"\d", text):
        return "holds no number"
    return regex_problem(text) if judge == "regex" else None


def _json_problem(text: str) -> str | None:
    try:
        msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        return "is not JSON"
    return None
