"""The scores of a run by case and candidate. It stores only the cells that were run."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from saddler_git.engine.tree_patches import TreePatches
from saddler_git.model.history import History
from saddler_git.model.metrics import MetricChange, metric_changes
from saddler_git.model.steps import Rollout
from saddler_git.model.text import printable

OTHER_TREES = "Other sets of patches"
"""The name of the last row, which pools the trees that are no candidate."""


class Cell(NamedTuple):
    column: int
    score: float | None
    """The mean of the valid rollouts."""
    rollouts: int


class Failure(NamedTuple):
    """A train case that fails on `best` or, if `best` never ran it, on the tree most like it."""

    case: str
    scores: tuple[float, ...]
    on: str
    is_on_best: bool
    on_the_seed: tuple[float, ...]
    """Empty if `scores` are the seed's own."""


class Grid:
    """Train comes before dev. In each, cases whose score changed are first, passing ones last."""

    def __init__(self, history: History) -> None:
        self._history, self.patches = history, TreePatches(history)
        self._by_case: dict[str, list[Rollout]] = defaultdict(list)
        by_tree: dict[str, dict[str, list[Rollout]]] = defaultdict(lambda: defaultdict(list))
        for step in history.steps:
            if isinstance(step, Rollout) and step.stage != "canary":
                self._by_case[step.case].append(step)
                tree = step.tree if step.tree in self.patches.candidates else OTHER_TREES
                by_tree[tree][step.case].append(step)
        self.rows = [by_tree[candidate.tree] for candidate in history.candidates]
        """The rollouts of each case: a row for each candidate, and perhaps one for other trees."""
        self.rows += [by_tree[OTHER_TREES]] if OTHER_TREES in by_tree else []
        self.nearest = {
            case: self.patches.nearest(history.best, rollouts) or rollouts[-1:]
            for case, rollouts in self._by_case.items()
        }
        """The rollouts of each case that say most about `best`."""
        self.splits = {case: rollouts[0].split for case, rollouts in self._by_case.items()}
        self.columns = {case: n for n, case in enumerate(sorted(self.splits, key=self._interest))}

    @property
    def failures(self) -> list[Failure]:
        """Those on `best` itself first, and then the lowest scores first."""
        best, found = self._history.best, []
        for case, rollouts in self.nearest.items():
            if self.splits[case] == "train" and self._passing_share(rollouts) <= 0.5:
                scores, tree = _scores(rollouts), rollouts[0].tree
                name = self.patches.name(tree) or "a tree that is no candidate"
                earlier = () if tree == self._history.seed.tree else self.rows[0].get(case, ())
                found.append(Failure(case, scores, name, tree == best.tree, _scores(earlier)))
        return sorted(found, key=lambda failure: (not failure.is_on_best, fmean(failure.scores)))

    @property
    def sometimes_failing(self) -> int:
        """How many train cases pass in most of their nearest rollouts, but not in all."""
        train = (each for case, each in self.nearest.items() if self.splits[case] == "train")
        return sum(0.5 < self._passing_share(each) < 1 for each in train)

    def metrics(self, before: int, after: int) -> dict[str, MetricChange]:
        """The metrics of two candidates, on the cases that have a score on both."""
        rows = self.rows[before], self.rows[after]
        shared = [case for case in rows[1] if all(_scores(row.get(case, ())) for row in rows)]
        old, new = ([rollout for case in shared for rollout in row[case]] for row in rows)
        return metric_changes(old, new)

    def row_of(self, tree: str) -> int:
        candidate = self.patches.candidates.get(tree)
        return candidate.number if candidate else len(self._history.candidates)

    def data(self) -> dict[str, object]:
        """What the page's script draws."""
        candidates = self._history.candidates
        return {
            "cases": list(map(printable, self.columns)),
            "splits": [self.splits[case] for case in self.columns],
            "nearest": [self.row_of(self.nearest[case][0].tree) for case in self.columns],
            "rows": [
                [Cell(self.columns[case], _mean(each), len(each)) for case, each in row.items()]
                for row in self.rows
            ],
            "parents": [candidate.parents[:1] for candidate in candidates],
            "otherTrees": OTHER_TREES,
            "best": self._history.best.number,
            "passScore": self._history.started.pass_score,
        }

    def _passing_share(self, rollouts: Sequence[Rollout]) -> float:
        """1 if no rollout is valid, since none has then failed."""
        passes = [score >= self._history.started.pass_score for score in _scores(rollouts)]
        return fmean(passes) if passes else 1

    def _interest(self, case: str) -> tuple[bool, bool, bool]:
        scores = _scores(self._by_case[case])
        passing = min(scores, default=0) >= self._history.started.pass_score
        return self.splits[case] != "train", len(set(scores)) < 2, passing


def _scores(rollouts: Sequence[Rollout]) -> tuple[float, ...]:
    return tuple(rollout.score for rollout in rollouts if rollout.score is not None)


def _mean(rollouts: Sequence[Rollout]) -> float | None:
    return round(fmean(scores), 3) if (scores := _scores(rollouts)) else None
