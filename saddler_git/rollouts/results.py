"""Read `result.json`, or what a judge prints in the same form. Nothing in it is trusted."""

import json
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta

from saddler_git.model.steps import Outcome
from saddler_git.model.text import one_line
from saddler_git.process.usage import reported_usage
from saddler_git.rollouts.judges.text import as_text

LARGEST = 8 << 20

Score = Annotated[float, Meta(ge=0, le=1)]


def read_result(out: Path) -> Outcome:
    path = out / "result.json"
    if out.is_symlink() or path.is_symlink() or not path.is_file():
        return Outcome(
            "invalid",
            feedback="The command wrote no $SADDLER_OUT/result.json, and `run.judge` is not set.",
        )
    with path.open("rb") as file:
        return parse_result(file.read(LARGEST), "result.json")


def parse_result(data: bytes, source: str) -> Outcome:
    """Return a `scored` or `invalid` outcome. The usage is kept even if the score is unusable."""
    try:
        result = json.loads(data.decode("utf-8-sig", errors="replace"))
    except (ValueError, RecursionError) as error:
        return Outcome("invalid", feedback=f"{source} is not JSON: {error}.")
    if not isinstance(result, dict):
        return Outcome("invalid", feedback=f"{source} is not a JSON object.")
    usage = reported_usage(result)
    given = (result.get(key) for key in ("feedback", "reason"))
    feedback = next((as_text(text) for text in given if text not in (None, "")), "")
    try:
        score = msgspec.convert(result.get("score"), Score)
    except (ValueError, OverflowError):
        found = one_line(json.dumps(result["score"]), 60) if "score" in result else "none"
        cause = f"{source} needs a `score` that is a number from 0 to 1, and has {found}."
        return Outcome("invalid", feedback=f"{cause}\n{feedback}".strip(), usage=usage)
    return Outcome("scored", score, feedback, usage)
