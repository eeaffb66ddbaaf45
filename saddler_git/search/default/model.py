"""Fit all of a run's rollouts twice: by the flaws that patches switch, and by general effects.

Either fit accounts for a patch's whole effect, so the two are averaged. `narrowness` is the weight
of the first.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from saddler_git.model.steps import Rollout
from saddler_git.search.default.arrays import Array, logit, sigmoid
from saddler_git.search.default.flaw_likelihood import Evidence
from saddler_git.search.default.flaws import Flaws, Outcome, Relation
from saddler_git.search.default.general_effects import GeneralEffects, Rollouts, noise
from saddler_git.search.default.narrow_effects import NarrowEffects
from saddler_git.search.default.observations import Observations, Selection
from saddler_git.search.default.priors import Priors

_MOST_EVIDENCE = 12.0
"""The most evidence for flaws that counts, so that neither fit is ever ignored."""
_LEAST_NOISE = 0.25
"""However steady fractional scores are, one rollout says no more of a flaw than four passes."""


class Model:
    """A function of the observations alone, so a resumed run makes the same decisions.

    There must be a rollout. `fresh` holds those of the open round.
    """

    def __init__(self, seen: Observations, priors: Priors, fresh: Sequence[Rollout] = ()) -> None:
        self.seen, self.priors = seen, priors
        self.flaws = flaws = Flaws(seen, fresh)
        used: dict[str, int] = {}
        trees = [used.setdefault(rollout.tree, len(used)) for rollout in flaws.rollouts]
        self._patches = self.matrix(seen.trees[tree] for tree in used)[trees]
        self._scores = self._outcomes(np.array([r.score_or_zero for r in flaws.rollouts]))
        self._broad = np.array([change.broad for change in seen.changes], float)
        self.noise = noise(flaws.rollout_case, self._scores)
        first = np.unique(flaws.rollout_case, return_index=True)[1]
        self.failing = 1 - float(self._scores[first].mean())
        """The share of cases that failed when they first ran."""
        relations = flaws.relations()
        self.narrow = NarrowEffects(self._evidence(relations), priors)
        self.general = GeneralEffects(self._rollouts(relations), priors)
        log_odds = logit(np.array(priors.narrow)) + priors.named * flaws.by_name
        evidence = np.clip(self.narrow.reaching, -_MOST_EVIDENCE / 2, _MOST_EVIDENCE)
        log_odds += priors.narrowing * evidence
        self.narrowness = round(float(sigmoid(log_odds)), 6)

    def matrix(self, selections: Iterable[Selection]) -> Array:
        """A row for each, with 1 for the changes that it holds."""
        selections = list(selections)
        rows = np.zeros((len(selections), len(self.seen.changes)))
        numbers = np.repeat(np.arange(len(selections)), [len(each) for each in selections])
        rows[numbers, [change for each in selections for change in each]] = 1
        return rows

    def fail_chances(self, trees: Array) -> Array:
        """Cases by trees: the chance of a failure, as the flaws have it."""
        floor, rise = self.narrow.predict(trees, self.narrow.likelihood.fails)
        unflawed = np.multiply.reduceat(1 - rise / (1 - floor), self.flaws.starts)
        least = np.minimum.reduceat(floor, self.flaws.starts)
        return np.asarray(1 - unflawed * (1 - least)).clip(0, 1)

    def _evidence(self, relations: Array) -> Evidence:
        flaws, changes = self.flaws, self.seen.changes
        flaw, rollout, failure = flaws.entries
        outcome = np.eye(len(Outcome))[failure] * (1 - self._scores[rollout, None])
        outcome[:, Outcome.PASSED] = self._scores[rollout]
        sizes = (len(flaws.patterns.get(change.pattern or "", ())) for change in changes)
        return Evidence(
            flaw=flaw,
            patches=self._patches[rollout],
            outcome=outcome / max(self.noise, _LEAST_NOISE),
            relations=relations,
            novelty=flaws.novelty(),
            gets_names=flaws.gets_names,
            pattern_shares=np.array([flaws.share(size, self.priors.picked) for size in sizes]),
            parents=self.matrix(self.seen.trees[change.before] for change in changes),
            broad=self._broad,
            failing=self.failing,
            cases=len(flaws.cases),
        )

    def _rollouts(self, relations: Array) -> Rollouts:
        return Rollouts(
            case=self.flaws.rollout_case,
            patches=self._patches,
            score=self._scores,
            shown=relations[self.flaws.starts] >= Relation.SHOWN,
            broad=self._broad,
            noise=self.noise,
            failing=self.failing,
        )

    def _outcomes(self, scores: Array) -> Array:
        """Partial credit counts as far as passing alone does not explain the scores.

        Otherwise a hard case that always earns some credit would look like one that could pass.
        """
        passed = scores >= self.seen.history.started.pass_score
        if passed.all() or not passed.any():
            return scores
        explained = passed.var() * (scores[passed].mean() - scores[~passed].mean()) ** 2
        share = explained / scores.var()
        return np.asarray(share * passed + (1 - share) * scores)
