"""Each patch's effect on unseen cases: its general effect, plus what it does to patterns."""

from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from math import exp, sqrt
from statistics import NormalDist

import numpy as np

from saddler_git.model.candidates import Effect
from saddler_git.model.steps import Rollout
from saddler_git.search.default.general_effects import Array, GeneralEffects, Rollouts
from saddler_git.search.default.observations import Observations, Selection
from saddler_git.search.default.pattern_effects import PatternEffects
from saddler_git.search.default.priors import Priors

_FIXED = 4.0
"""The log-odds between a case that mostly fails and one that mostly passes."""
_NORMAL = NormalDist()


class Estimates:
    """A function of the observations alone, so a resumed run makes the same decisions.

    `fresh` holds rollouts of the open round. Chances are rounded, so that the last digits of one
    machine's arithmetic decide nothing.
    """

    def __init__(self, seen: Observations, priors: Priors, fresh: Sequence[Rollout] = ()) -> None:
        self.seen, self.priors, self._fresh = seen, priors, fresh
        self.place = {case: place for place, case in enumerate(seen.cases)}
        self.patterns = PatternEffects(seen, priors)

    @cached_property
    def narrow(self) -> float:
        """How far the fixes so far show that this run's patches are narrow, from 0 to 1."""
        evidence = min(self.priors.narrowing * self.patterns.narrow_fixes, 20)
        odds = self.priors.none_general / (1 - self.priors.none_general) * (exp(evidence) - 1)
        return round(odds / (1 + odds), 6)

    @cached_property
    def general(self) -> GeneralEffects:
        seen, place = self.seen, self.place
        own, known = np.zeros((2, len(place), len(seen.changes)))
        for number, change in enumerate(seen.changes):
            own[[place[case] for case in change.shown], number] = 1
        for number, fix in self.patterns.fixes.items():
            if chance := self.fixes(number):
                cases = [place[case] for case in fix.rollouts]
                own[cases, number], known[cases, number] = 1, _FIXED * chance
        for new in self.patterns.new:
            for number, chance in new.suspects.items():
                known[[place[case] for case in new.cases], number] -= _FIXED * chance
        # Rollouts that were picked to show a pattern are evidence on that pattern alone.
        rollouts = [
            rollout
            for each in (*seen.rollouts.values(), self._fresh)
            for rollout in each
            if rollout.stage not in ("confirm", "bisect") or rollout.case not in seen.named_cases
        ]
        rollouts.sort(key=lambda rollout: place[rollout.case])
        trees = {tree: number for number, tree in enumerate(seen.trees)}
        data = Rollouts(
            case=np.array([place[rollout.case] for rollout in rollouts]),
            patches=self.matrix(seen.trees.values())[[trees[r.tree] for r in rollouts]],
            score=self._outcomes(np.array([rollout.score_or_zero for rollout in rollouts])),
            own=own,
            known=known,
            broad=np.array([change.broad for change in seen.changes], float),
        )
        return GeneralEffects(data, self.patterns.narrow_fixes, self.priors)

    def fixes(self, change: int) -> float:
        """The chance that a patch fixes its pattern, or 0 while that is not the likelier answer.

        Until then the pattern's cases count towards the general effect, like any others.
        """
        fix = self.patterns.fixes.get(change)
        return fix.chance if fix and fix.chance > 0.5 else 0.0

    def effect(self, new: Collection[int], old: Collection[int] = ()) -> Effect:
        """Of a tree with the `new` changes, against one with the `old`."""
        signs = {n: 1 if n in new else -1 for n in sorted(set(new).symmetric_difference(old))}
        numbers = list(signs)
        weights = self._slopes[numbers] * list(signs.values())
        mean = float(weights @ self.general.shift[numbers])
        variance = float(weights @ self.general.covariance[np.ix_(numbers, numbers)] @ weights)
        for number, sign in signs.items():
            outcomes = self._through_patterns[number]
            expected = sum(chance * score for chance, score in outcomes)
            mean += sign * expected
            variance += sum(chance * (score - expected) ** 2 for chance, score in outcomes)
            if self.fixes(number):  # a pattern's size is itself a count of a few cases
                fix = self.patterns.fixes[number]
                variance += fix.worth**2 / max(len(fix.rollouts), 1)
        return Effect(round(mean, 5), round(sqrt(variance), 5))

    def pays(self, change: int) -> bool:
        """Its expected effect covers its upkeep."""
        return sum(chance * mean for chance, mean, _ in self._net[change]) > 1e-9

    def helps(self, change: int) -> float:
        """The chance that it gains more than its upkeep."""
        return round(sum(c * _NORMAL.cdf(mean / error) for c, mean, error in self._net[change]), 6)

    def upside(self, change: int) -> float:
        """What it would be expected to gain if its effect were found out before it was kept."""
        return round(
            sum(
                chance * (mean * _NORMAL.cdf(mean / error) + error * _NORMAL.pdf(mean / error))
                for chance, mean, error in self._net[change]
            ),
            8,
        )

    @cached_property
    def likely(self) -> Selection:
        """The working parent, with the patches that may be expected to join it."""
        return self.seen.head | set(filter(self.is_promising, self.seen.undecided))

    def is_promising(self, change: int) -> bool:
        """It pays, or it fixes its pattern and may yet be cleared of harm."""
        blame = sum(new.suspects.get(change, 0.0) for new in self.patterns.new)
        return self.pays(change) or (self.fixes(change) > 0 and blame < 1 - self.priors.doubt)

    def matrix(self, selections: Iterable[Selection]) -> Array:
        """A row for each, with 1 for the changes that it holds."""
        selections = list(selections)
        rows = np.zeros((len(selections), len(self.seen.changes)))
        for row, selection in zip(rows, selections, strict=True):
            row[list(selection)] = 1
        return rows

    @cached_property
    def _slopes(self) -> Array:
        return self.general.slopes(self.matrix([self.seen.head])[0])

    @cached_property
    def _through_patterns(self) -> list[list[tuple[float, float]]]:
        """For each patch, the chance and the score of each outcome: fixes or not, breaks or not."""
        outcomes = []
        for number in range(len(self.seen.changes)):
            fixes = self.fixes(number)
            gain = self.patterns.fixes[number].worth if fixes else 0.0
            risks = [(new.suspects.get(number, 0.0), new.loss) for new in self.patterns.new]
            risks.append(self.patterns.unseen_break(number))
            breaks = min(sum(chance for chance, _ in risks), 1)
            loss = sum(chance * loss for chance, loss in risks) / breaks if breaks else 0.0
            outcomes.append(
                [
                    (fixed * broke, plus - minus)
                    for fixed, plus in ((fixes, gain), (1 - fixes, 0.0))
                    for broke, minus in ((breaks, loss), (1 - breaks, 0.0))
                    if fixed * broke
                ]
            )
        return outcomes

    @cached_property
    def _net(self) -> list[list[tuple[float, float, float]]]:
        """Each patch's effect less its upkeep, as normal parts: a chance, a mean and an error."""
        means = (self._slopes * self.general.shift - self.priors.upkeep).tolist()
        errors = (self._slopes * np.sqrt(np.diag(self.general.covariance)) + 1e-9).tolist()
        return [
            [(chance, mean + score, error) for chance, score in outcomes]
            for mean, error, outcomes in zip(means, errors, self._through_patterns, strict=True)
        ]

    def _outcomes(self, scores: Array) -> Array:
        """Partial credit counts as far as passing alone does not explain the scores.

        Otherwise a hard case that always earns some credit would look like one that could pass.
        """
        passed = scores >= self.seen.history.started.pass_score
        if passed.all() or not passed.any():
            return scores
        explained = np.corrcoef(passed, scores)[0, 1] ** 2
        return np.asarray(explained * passed + (1 - explained) * scores)
