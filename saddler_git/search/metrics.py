"""How well a run aims its rollouts and its patches. None where there is nothing to count yet."""

from saddler_git.model.facts import Drawn
from saddler_git.model.history import History


def hit_rate(history: History) -> float | None:
    """The share of batches that had a failure."""
    hits = [bool(fact.failed) for fact in history.conclusions if isinstance(fact, Drawn)]
    return sum(hits) / len(hits) if hits else None


def fix_rate(history: History) -> float | None:
    """The share of the cases seen to fail that a patch in the working parent fixed for good.

    A patch fixes the cases that it flipped, and those of a pattern that it closed. One that fails
    again on a descendant of that patch is not fixed, nor is one that merely passed on another try.
    """
    kept = {patch.number for patch in history.patches(history.head)}
    lineage = {ancestor.number for ancestor in history.ancestry(history.head)}
    last_failed: dict[str, int] = {}
    for fact in history.conclusions:
        if isinstance(fact, Drawn):
            number = fact.candidate if fact.candidate in lineage else 0
            last_failed |= {case: max(number, last_failed.get(case, 0)) for case in fact.failed}
    fixed: set[str] = set()
    for number in sorted(kept):
        patch = history.candidates[number]
        if pairs := patch.evidence:
            fixed -= set(pairs.flipped("regressed"))
            pattern = history.patterns.get(patch.pattern or "")
            mended = pairs.flipped("fixed")
            mended += pattern.cases if pattern and pattern.state == "fixed" else []
            fixed |= {case for case in mended if last_failed.get(case, number) < number}
    return len(fixed) / len(last_failed) if last_failed else None
