"""How well a run aims its rollouts and its patches. None where there is nothing to count yet."""

from itertools import takewhile

from saddler_git.model.facts import Drawn, Rated
from saddler_git.model.findings import Proposed
from saddler_git.model.history import History


def hit_rate(history: History) -> float | None:
    """The share of batches that had a failure."""
    hits = [bool(fact.failed) for fact in history.conclusions if isinstance(fact, Drawn)]
    return sum(hits) / len(hits) if hits else None


def fix_rate(history: History) -> float | None:
    """The share of failing cases that are fixed.

    A patch fixes the cases that it flipped, and those of a pattern that it closed. A case that
    merely passed on another try is not fixed.
    """
    late_verdicts = any(isinstance(each, Proposed) for each in history.conclusions)
    return _fixed_in_best(history) if late_verdicts else _fixed_in_working_parent(history)


def _fixed_in_best(history: History) -> float | None:
    """Of the cases that failed before the first patch.

    The default search keeps looking for failures, and to count those too would lower the rate
    while the harness gets better.
    """
    at_first = takewhile(lambda each: not isinstance(each, Proposed), history.conclusions)
    failed = {case for fact in at_first if isinstance(fact, Drawn) for case in fact.failed}
    closed = {f.pattern for f in history.conclusions if isinstance(f, Rated) and f.state == "fixed"}
    fixed: set[str] = set()
    for patch in history.patches(history.best):
        fixed.update(patch.evidence.flipped("fixed") if patch.evidence else ())
        if patch.pattern and patch.pattern in closed:
            fixed.update(history.patterns[patch.pattern].cases)
    return len(fixed & failed) / len(failed) if failed else None


def _fixed_in_working_parent(history: History) -> float | None:
    """Of all cases seen to fail. One that fails again on a descendant of its patch is not fixed."""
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
