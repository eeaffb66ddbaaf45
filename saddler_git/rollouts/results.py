"""Read `result.json`, or what a judge prints in the same form. Nothing in it is trusted."""

import json
import logging
from functools import cache
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta

from saddler_git.model.steps import Outcome
from saddler_git.model.text import one_line
from saddler_git.process.usage import reported_usage
from saddler_git.rollouts.judges.text import as_text

LARGEST = 8 << 20
MOST_METRICS, _LONGEST_NAME, _LARGEST_METRIC = 100, 80, 1e100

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
    usage, metrics = reported_usage(result), _metrics(result.get("metrics"), source)
    given = (result.get(key) for key in ("feedback", "reason"))
    feedback = next((as_text(text) for text in given if text not in (None, "")), "")
    try:
        score = msgspec.convert(result.get("score"), Score)
    except (ValueError, OverflowError):
        found = one_line(json.dumps(result["score"]), 60) if "score" in result else "none"
        cause = f"{source} needs a `score` that is a number from 0 to 1, and has {found}."
        return Outcome(
            "invalid", feedback=f"{cause}\n{feedback}".strip(), usage=usage, metrics=metrics
        )
    return Outcome("scored", score, feedback, usage, metrics=metrics)


def _metrics(given: object, source: str) -> dict[str, float]:
    """True and false count as 1 and 0, and null as a metric that this rollout lacks."""
    if not isinstance(given, dict):
        if given is not None:
            _warn(f"{source} has `metrics` that are no mapping of names to numbers")
        return {}
    if len(given) > MOST_METRICS:
        _warn(f"{source} has metrics beyond the first {MOST_METRICS}")
    metrics = {}
    for name, value in list(given.items())[:MOST_METRICS]:
        if isinstance(value, int | float) and abs(value) < _LARGEST_METRIC:
            metrics[one_line(name, _LONGEST_NAME)] = float(value)
        elif value is not None:
            _warn(f"{source} has metrics that are no finite numbers")
    return metrics


@cache
def _warn(problem: str) -> None:
    logging.getLogger("saddler_git").warning(f"{problem}. They are left out.")
