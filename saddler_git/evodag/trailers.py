"""Write a candidate's commit message with its `Saddler-` trailers, and check those in the hook."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterator
from difflib import get_close_matches
from statistics import fmean
from typing import get_args

from saddler_git.evodag.repository import Repository
from saddler_git.model.candidates import Candidate, Operation, Score, Verdict
from saddler_git.model.comparison import Comparison
from saddler_git.model.money import Spend
from saddler_git.model.patches import PATCH_TYPES
from saddler_git.model.text import counted, one_line, printable

# Lines that git would read as a comment, scissors or a patch, or that imitate our trailers.
_SPECIAL = re.compile(r"^(?=---|[#;]|diff -|Index: |saddler-|.*>8)", re.IGNORECASE | re.MULTILINE)
_CASES_LISTED = 50
# The hook checks against these four. List each key that `trailers` yields in one of them.
_CHOICES = {
    "operation": get_args(Operation),
    "verdict": get_args(Verdict),
    "patch-type": tuple(PATCH_TYPES),
}
_NUMBERS = ("candidate", "reverts")
_ONCE = ("run", "pattern", "diagnosis", "train", "confirm", "dev", "effect", "cost", "reason")
_REPEATED = ("lesson", "fixed", "regressed")


def commit_message(candidate: Candidate, run: str) -> str:
    title = one_line(candidate.title, 100) or "Change the harness"
    told = printable(candidate.explanation or candidate.diagnosis)[:10_000]
    body = "\n".join(textwrap.fill(line, 72, break_long_words=False) for line in told.splitlines())
    text = _SPECIAL.sub(" ", f"{title}\n\n{body.strip()}".strip())
    values = ((key, one_line(str(value))) for key, value in trailers(candidate, run) if value)
    return f"{text}\n\n" + "".join(f"Saddler-{key}: {value}\n" for key, value in values if value)


def trailers(candidate: Candidate, run: str) -> Iterator[tuple[str, object]]:
    yield "Run", run
    yield "Candidate", candidate.number
    yield "Operation", candidate.operation
    yield "Reverts", candidate.reverts
    yield "Patch-Type", candidate.patch_type
    yield "Pattern", candidate.pattern
    yield "Diagnosis", candidate.diagnosis
    yield from (("Lesson", lesson.text) for lesson in candidate.lessons)
    yield "Train", candidate.train and means(candidate.train)
    yield "Confirm", candidate.confirm and totals(candidate.confirm)
    yield "Dev", candidate.dev and score(candidate.dev)
    yield "Effect", candidate.effect
    if evidence := candidate.evidence:
        yield from (("Fixed", case) for case in evidence.flipped("fixed")[:_CASES_LISTED])
        yield from (("Regressed", case) for case in evidence.flipped("regressed")[:_CASES_LISTED])
    yield "Cost", cost(candidate.cost)
    yield "Reason", candidate.reason
    yield "Verdict", candidate.verdict


def trailer_problems(repository: Repository, message: bytes) -> Iterator[str]:
    """Yield mistakes in trailers. A key unlike any of ours passes: a later version may write it."""
    parsed = repository.git("interpret-trailers", "--parse", "--no-divider", stdin=message)
    found = re.findall(r"^saddler-([\w-]*):[ \t]*(.*)", parsed, re.IGNORECASE | re.MULTILINE)
    if not found and re.search(rb"^Saddler-[\w-]+:", message, re.MULTILINE):
        yield "Git does not see the Saddler- lines: trailers must be the last paragraph."
    known = [*_CHOICES, *_NUMBERS, *_ONCE, *_REPEATED]
    for key, value in ((key.lower(), value) for key, value in found):
        name = f"Saddler-{key.title()}"
        if key not in known:
            for meant in get_close_matches(key, known, 1, 0.8):
                yield f"There is no trailer {name}. Did you mean Saddler-{meant.title()}?"
        elif not value:
            yield f"{name} is empty."
        elif key in _NUMBERS and not value.isdecimal():
            yield f"{name} must be a number, not `{one_line(value, 40)}`."
        elif key in _CHOICES and value not in _CHOICES[key]:
            yield f"{name} is `{one_line(value, 40)}`, not one of {', '.join(_CHOICES[key])}."
    for key, count in Counter(key.lower() for key, _ in found).items():
        if count > 1 and key in known and key not in _REPEATED:
            yield f"Saddler-{key.title()} appears {count} times."


def means(comparison: Comparison) -> str:
    before, after = comparison.before, comparison.after
    if not after:
        return "no valid pair"
    paired = len(before) == len(after)
    size = counted(len(after), "pair") if paired else f"{len(before)} and {len(after)} rollouts"
    dropped = f", {comparison.dropped} dropped" if comparison.dropped else ""
    return f"{fmean(before):.3f} -> {fmean(after):.3f} ({size}{dropped})"


def totals(comparison: Comparison) -> str:
    before, after = (
        f"{round(sum(s), 2):g}/{len(s)}" for s in (comparison.before, comparison.after)
    )
    return f"{before} -> {after} on fresh rollouts"


def score(dev: Score) -> str:
    invalid = f", {dev.invalid} invalid" if dev.invalid else ""
    return f"{dev.mean:.3f} ({counted(dev.cases, 'case')}{invalid})"


def cost(spend: Spend) -> str:
    usd = f"{spend.usd:.2f} USD"
    if spend.unpriced:
        usd = f"at least {usd}" if spend.usd else "cost unknown"
    return f"{counted(spend.rollouts, 'rollout')}, {usd}"
