"""Take in a patch that was paid for in a round which something else closed.

That is an earlier release's search, or a rollback.
"""

from collections import Counter
from contextlib import suppress

from saddler_git.model.errors import OutOfBudget
from saddler_git.model.findings import Proposed
from saddler_git.model.lab import Lab
from saddler_git.model.steps import Trial
from saddler_git.search.default.observations import Observations

_MOST_TRIED = 12


def adopt_patches(lab: Lab, seen: Observations) -> bool:
    """False if there is none."""
    history, known = lab.history, {change.after for change in seen.changes}
    lost = [(s.patch, s.shown) for s in history.sessions if s.patch and s.patch.tree not in known]
    for patch, shown in lost:
        # An earlier release did not record what was shown, so every case that has failed counts.
        failed = (c for c in lab.train if any(map(seen.failed, seen.rollouts.get(c, ()))))
        parent, pattern = history.written_on[patch.tree], _pattern_of(lab, seen, patch.tree)
        since = len(history.rollouts)
        lab.record(Proposed(patch, parent, pattern, shown or tuple(failed), since=since))
    return bool(lost)


def _pattern_of(lab: Lab, seen: Observations, tree: str) -> str | None:
    """The open pattern whose cases pass most often on the tree, so that it is not patched twice."""
    patterns = (each for each in lab.history.patterns.values() if each.state == "open")
    ranked = sorted(patterns, key=lambda pattern: -pattern.priority)
    tried = [
        (pattern.name, case)
        for pattern in ranked
        for case in pattern.cases[:2]
        if any(map(seen.failed, seen.rollouts.get(case, [])[-1:]))
    ][:_MOST_TRIED]
    passes: Counter[str] = Counter()
    with suppress(OutOfBudget):
        rollouts = lab.run([Trial(tree, case, lab.fresh()) for _, case in tried], "confirm")
        for (name, _), rollout in zip(tried, rollouts, strict=True):
            passes[name] += rollout.score is not None and not seen.failed(rollout)
    return max(+passes, key=passes.__getitem__, default=None)
