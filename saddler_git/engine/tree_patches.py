"""Which of a run's patches each measured tree holds. Not every such tree is a candidate."""

from collections.abc import Iterable

from saddler_git.model.candidates import Candidate
from saddler_git.model.findings import Combined, Proposed
from saddler_git.model.history import History
from saddler_git.model.steps import Rollout
from saddler_git.model.text import counted, listed


class TreePatches:
    """A patch is known here by the tree that its session wrote, as it may have no number yet."""

    def __init__(self, history: History) -> None:
        self._history = history
        self.candidates: dict[str, Candidate] = {}
        """By tree. Where several have one tree, `best` or else the oldest."""
        self._held: dict[str, frozenset[str]] = {}
        for candidate in (history.best, *history.candidates):
            if self.candidates.setdefault(candidate.tree, candidate) is candidate:
                self._held[candidate.tree] = self._of(candidate)
        for conclusion in history.conclusions:
            match conclusion:
                case Proposed():
                    tree, parent = conclusion.patch.tree, history.candidates[conclusion.parent]
                    self._held.setdefault(tree, self._held[parent.tree] | {tree})
                case Combined(tree=tree):
                    self._held.setdefault(tree, frozenset(conclusion.changes))

    def name(self, tree: str) -> str | None:
        """None for a tree that the run does not know."""
        if candidate := self.candidates.get(tree):
            role = " (best)" if candidate is self._history.best else ""
            return f"candidate {candidate.number}{role}" if candidate.number else f"the seed{role}"
        if (held := self._held.get(tree)) is None:
            return None
        numbers = sorted(self.candidates[p].number for p in held if p in self.candidates)
        plural = "es" if len(numbers) > 1 else ""
        parts = [f"patch{plural} {listed(list(map(str, numbers)))}"] if numbers else []
        if waiting := len(held) - len(numbers):
            parts.append(f"{counted(waiting, 'patch')} with no verdict yet")
        return "the seed with " + " and ".join(parts)

    def nearest(self, candidate: Candidate, rollouts: Iterable[Rollout]) -> list[Rollout]:
        """Of one case's valid rollouts, those on the tree that is most like the candidate's.

        That is the tree with the most of its patches, and then with the fewest others.
        """
        wanted = self._held[candidate.tree]
        valid = [r for r in rollouts if r.score is not None and r.tree in self._held]

        def likeness(tree: str) -> tuple[bool, int, int]:
            held = self._held[tree]
            return tree == candidate.tree, len(held & wanted), -len(held - wanted)

        newest_first = dict.fromkeys(rollout.tree for rollout in reversed(valid))
        tree = max(newest_first, key=likeness, default=None)
        return [rollout for rollout in valid if rollout.tree == tree]

    def _of(self, candidate: Candidate) -> frozenset[str]:
        merged = (each for each in self._history.ancestry(candidate) if each.outsider)
        return frozenset(each.tree for each in (*self._history.patches(candidate), *merged))
