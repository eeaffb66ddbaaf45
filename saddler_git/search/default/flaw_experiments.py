"""Choose the rollouts that settle most of the questions about flaws."""

from itertools import accumulate

import numpy as np

from saddler_git.search.default.arrays import Array
from saddler_git.search.default.estimates import Estimates
from saddler_git.search.default.flaw_questions import FlawQuestions
from saddler_git.search.default.observations import Selection
from saddler_git.search.default.steps import StepSize, Wanted
from saddler_git.search.default.trees import Trees

_NEW_TREE = 0.8
"""What a rollout is worth if its tree must first be checked out and set up."""
_TOGETHER = 0.4
"""The same for each rollout of the case in this step, whose outcome may have made it needless."""
_ASKED = 0.7
"""The same for each rollout about the patch. It falls faster once the step has its usual size."""


class FlawExperiments:
    """For one step. `live` and `patience` are as `FlawQuestions` takes them."""

    def __init__(
        self, estimates: Estimates, trees: Trees, live: list[int], patience: float, size: StepSize
    ) -> None:
        self._estimates, self._trees, self._live, self._size = estimates, trees, live, size
        self._questions = FlawQuestions(estimates, live, patience, 24 + 2 * size.most)
        self._cases = [estimates.model.flaws.case[flaw] for flaw in self._questions.flaws]

    def best(self, least: float) -> list[Wanted]:
        """Rollouts that are each worth more than `least`, the best first."""
        questions, size, seen = self._questions, self._size, self._estimates.seen
        if questions.most <= least:
            return []
        selections, cases = self._selections(), np.array(self._cases, object)
        trees = [self._trees.known(selection) for selection in selections]
        weights, earned = np.array([*map(self._weights, trees)]).T, questions.earned(selections)
        by_case, asked, wanted = self._trust(), np.zeros(len(self._live)), list[Wanted]()
        while len(wanted) < size.most:
            fading = ((_ASKED if len(wanted) < size.usual else _ASKED**4) ** asked)[questions.patch]
            scores = ((fading[:, None] @ earned)[:, 0] * weights * by_case[:, None]).round(14)
            row, column = divmod(int(scores.argmax()), len(trees))
            if scores[row, column] <= (0 if len(wanted) % size.unit else least):
                break
            if not (tree := trees[column]):  # it may hold less than was asked for
                trees[column], held = self._trees.holding(selections[column])
                weights[:, column] = self._weights(trees[column])
                if held != selections[column]:
                    earned[..., [column]] = questions.earned([held])
                continue
            wanted.append(Wanted(tree, cases[row], questions.stage(row, earned[row, :, column])))
            if wanted[-1].stage != "screen":
                by_patch = np.bincount(questions.patch[row], earned[row, :, column], len(asked))
                asked += by_patch > 0.3 * by_patch.max()
            same_case = cases == cases[row]
            by_case[same_case] *= _TOGETHER
            weights[same_case, column] *= not seen.deterministic
        return wanted

    def _weights(self, tree: str | None) -> Array:
        """For each case: the share of its worth that a rollout on this tree keeps."""
        seen = self._estimates.seen
        if tree is None:
            return np.full(len(self._cases), _NEW_TREE)
        again = 0.0 if seen.deterministic else self._estimates.priors.again
        return np.array([again ** seen.runs.get((tree, case), 0) for case in self._cases])

    def _trust(self) -> Array:
        """The same on any tree. A case that still leaves doubt fits the model badly."""
        runs = np.array([len(self._estimates.seen.rollouts.get(c, ())) for c in self._cases])
        return np.asarray(1 / (1 + (runs / self._estimates.priors.enough_runs) ** 2))

    def _selections(self) -> list[Selection]:
        """The likely patches up to each one of them, and each waiting patch's own tree."""
        seen, likely = self._estimates.seen, self._estimates.likely
        always = seen.head.difference(self._live)
        order = sorted(likely - always, key=lambda n: (n not in seen.head, n))
        chain = list(accumulate(({n} for n in order), frozenset.union, initial=always))
        waiting = sorted(seen.undecided.intersection(self._live))
        own = (seen.trees[seen.changes[n].after] for n in waiting)
        return list(dict.fromkeys([*reversed(chain), *own]))
