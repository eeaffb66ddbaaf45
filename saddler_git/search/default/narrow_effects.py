"""Which flaws each patch fixes, and which it brings.

A patch is of one kind of fix and one kind of break, the first of each being none. Its kind says
how likely it is to switch each flaw, and each flaw's rollouts say in turn which kind it is of.
Arrays are laid out as in `flaw_likelihood`, with the kind before all else.
"""

import numpy as np

from saddler_git.search.default.arrays import Array, normalized, sigmoid
from saddler_git.search.default.flaw_likelihood import BREAK, FIX, Evidence, FlawLikelihood, Rates
from saddler_git.search.default.flaws import Relation
from saddler_git.search.default.priors import BREAKS, FIXES, Priors

NOTHING, MEMORISES, REAL = 0, 1, slice(2, None)
"""Kinds of fix. The real ones reach cases that the patch's author did not see."""
_ROUNDS = 3
_KINDS = np.pad(np.array([FIXES, BREAKS], float), [(0, 0), (1, 0), (0, 0)]).transpose(1, 0, 2)
"""Kinds by origins by the fields of `Kind`."""
_WIDE = np.log(4) * (_KINDS[..., 1 + Relation.UNKNOWN, None] >= 0.2)
"""The log-odds that calling a patch broad adds to the kinds that reach far, for good or ill."""
_UNFORESEEN = 2e-4
"""The chance that a patch which is of no kind of break brings a flaw all the same."""


class NarrowEffects:
    """Belief propagation between the patches' kinds and what happened to each flaw."""

    kinds: Array
    """The chance that each patch is of each kind."""
    _messages: Array

    def __init__(self, data: Evidence, priors: Priors) -> None:
        self._data, self._priors = data, priors
        self.aimed = data.relations >= Relation.SAME_PATTERN
        """Flaws by patches: the patch was written for the flaw's case or for its pattern."""
        self._churn = np.array([priors.churn, _UNFORESEEN])[:, None, None]
        self._by_design = self._switch_chances()
        self._fit_kinds(self.aimed)
        # A patch that turns out to reach far changes what is known of all cases.
        if ((expected := self.aimed | (self._chance[FIX].round(6) > 0.4)) != self.aimed).any():
            self._fit_kinds(expected)
        self.fixes = self.kinds[REAL, FIX].sum(0).round(6)
        """The chance that each patch fixes a flaw that unseen cases have too."""
        self.breaks = 1 - self.kinds[NOTHING, BREAK].round(6)
        self.switches = (self.switched.round(6) > 0.5) & self.likelihood.met
        """By origin, flaw and patch: whether the patch was seen to fix the flaw, or to bring it."""

    def _fit_kinds(self, expected: Array) -> None:
        priors = self._priors
        self.likelihood = FlawLikelihood(self._data, priors, expected)
        guess = _KINDS[..., 0] * [priors.fixes, priors.breaks]
        guess[NOTHING] = 1 - guess.sum(0)
        self.shares = guess
        """How common each kind is, by origin. It is learnt from all patches."""
        # Side effects are rare, so a run says less of how common each kind of them is.
        strength = priors.strength * np.array([1, 2])
        self.kinds = np.repeat(guess[..., None], len(self._data.broad), 2)
        for done in range(_ROUNDS):
            if done:
                self._churn[FIX] = self._learn_churn()
            # What a flaw itself said of a patch's kind is left out of what the kind says of it.
            others = 1 / self._messages if done else np.ones_like(self._by_design)
            chance = _over_kinds(others * self._by_design, self.kinds)
            self._messages = self._update_flaws(chance / _over_kinds(others, self.kinds))
            logs = np.log(self._messages).sum(2) + _WIDE * self._data.broad
            self._fit = normalized(np.exp(np.maximum(logs - logs.max(0), -60)), 0)
            for _ in range(3):
                self.kinds = normalized(self._fit * self.shares[..., None], 0)
                self.shares = normalized(strength * guess + self.kinds.sum(2), 0)

    def _learn_churn(self) -> float:
        """Weigh a tenth of the guess, the guess and five times it by what the flaws say."""
        rates = self._priors.churn * np.array([0.1, 1, 5])
        pull = (self._pull * (1 - self._chance))[FIX][self.likelihood.met[FIX]]
        logs = np.log(1 + pull * (rates[:, None] - self._churn[FIX].item())).sum(1)
        return float(normalized(np.exp(logs - logs.max()) * [0.45, 0.35, 0.2]) @ rates)

    @property
    def spread(self) -> float:
        """The chance that a real fix reaches a flaw of which nothing is known."""
        reach = _KINDS[REAL, FIX, 1 + Relation.UNKNOWN]
        return float(normalized(self.shares[REAL, FIX]) @ reach)

    @property
    def reaching(self) -> float:
        """The log of how much likelier the run is if some fixes are real than if none is."""
        fit, memorising = self._fit[:, FIX], np.linspace(0.05, 0.8, 5)[:, None]
        none = np.log((1 - memorising) * fit[NOTHING] + memorising * fit[MEMORISES]).sum(1).max()
        return float(np.log(self.shares[:, FIX] @ fit).sum() - none)

    def effects(self, head: Array) -> tuple[Array, Array]:
        """The mean score that each patch adds to `head`, if it is of each kind.

        Also returns, for each flaw, what the patch adds if it is known to switch that one.
        """
        data, rise = self._data, self.likelihood.fails.rise[..., :-1]
        # A flaw that another patch of the tree fixes is neither a gain nor a loss. A patch that
        # was written on this one does not count, since it is never there without it.
        rivals = head[:, None] * (1 - data.parents - np.eye(len(head)))
        anyway = self._anyway[FIX]
        worth = rise * np.exp(np.log(1 - 0.999 * anyway) @ rivals) / data.cases
        worth[FIX] *= 1 - (self._sole[FIX] @ rivals) * anyway / (self._fixed + 1e-12)
        worth[FIX] *= np.where(data.relations >= Relation.SHOWN, self._priors.picked, 1)
        worth[BREAK] *= -1
        # A case that any change might have flipped says nothing of other cases, nor does memory.
        worth *= 1 - self._churn
        lasting = self._by_design / self._messages
        lasting[MEMORISES, FIX] = 0
        effects = _over_flaws(lasting, worth * self.switched / self._chance)
        by_kind = (self._by_design * (1 - self._churn) + self._churn) / self._messages
        known = _over_kinds(by_kind, self.kinds * effects)
        known += _over_kinds(lasting, self.kinds) * worth * (1 - self.switched)
        return effects, known / _over_kinds(by_kind, self.kinds)

    def predict(self, trees: Array, rates: Rates, flaws: Array | slice = slice(None)) -> Rates:
        """Flaws by trees: how often something happens with no active flaw, and how much more."""
        floor, rise = (each[:, flaws] for each in rates)
        origin, sole = self._origin[:, flaws, None], self._sole[:, flaws]
        rest, untouched = 1 - sole.sum(2, keepdims=True), self.untouched(trees, flaws)
        floors = rest * floor[..., -1:] + (sole * floor[..., :-1]).sum(2, keepdims=True)
        rises = rest * rise[..., -1:] + (sole * rise[..., :-1]).sum(2, keepdims=True)
        switched = (sole * rise[..., :-1]) @ trees.T
        from_seed = (rises - switched)[FIX]
        brought = (rises - untouched * (rises - switched))[BREAK]
        active = untouched[FIX] * (origin[FIX] * from_seed + origin[BREAK] * brought)
        return Rates((origin * floors).sum(0), active)

    def active(self, trees: Array) -> Array:
        """Flaws by trees: the chance that the flaw is active."""
        ones = np.ones_like(self.likelihood.fails.rise)
        return self.predict(trees, Rates(ones, ones)).rise

    def untouched(self, trees: Array, flaws: Array | slice) -> Array:
        """The chance that no patch of a tree switches a flaw, sole explanations aside."""
        return np.asarray(np.exp(np.log(1 - 0.9999 * self._anyway[:, flaws]) @ trees.T))

    def _switch_chances(self) -> Array:
        data = self._data
        chances = _KINDS[..., 1:][..., data.relations]
        # A flaw with no name may have the patch's pattern, as often as the named ones do.
        unknown = (data.relations == Relation.UNKNOWN) * data.pattern_shares
        same = _KINDS[:, FIX, 1 + Relation.SAME_PATTERN, None, None]
        chances[:, FIX] += unknown * (same - chances[:, FIX]).clip(0)
        return np.asarray(chances)

    def _update_flaws(self, by_design: Array) -> Array:
        """Given how likely each patch is to switch each flaw, say what each flaw tells of its kind.

        Rollouts that speak against several patches speak against each. Rollouts that speak for
        several need only one of them, which is then the sole explanation.
        """
        likelihood, ratio = self.likelihood, self.likelihood.ratio
        chance = by_design + (1 - by_design) * self._churn
        fixers = np.array([likelihood.fixers, np.zeros_like(likelihood.fixers)])
        differs = np.where(fixers, 1 - chance, chance)
        against = np.where(fixers, ratio, np.minimum(ratio, 1))
        alike, extra = 1 - differs + differs * against, differs * (ratio - against)
        # A flaw that one patch brought may have been fixed since, which is as unlikely as ever.
        extra[BREAK] *= np.where(fixers, alike, 1)[FIX].prod(1, keepdims=True).clip(0, 1)
        whole = 1 + extra.sum(2, keepdims=True)
        logs = likelihood.usual + np.log(alike).sum(2) + np.log(whole[..., 0])
        seed_has_it = sigmoid(logs[FIX] - logs[BREAK] + likelihood.seed_prior)
        self._origin = np.array([seed_has_it, 1 - seed_has_it])
        self._sole, differed = extra / whole, differs * against / alike
        self._anyway = np.where(fixers, 1 - differed, differed)
        switched = self._sole + (1 - self._sole) * self._anyway
        there = np.repeat(self._origin[..., None], chance.shape[2], 2)
        there[FIX] += there[BREAK] * (self._sole[BREAK] @ self._data.parents.T) * self.aimed
        self._fixed, self._chance = switched[FIX], chance
        self.switched = there * switched
        """The chance that the flaw is there to switch, and that the patch switches it."""
        self._pull = there * (switched - chance) / (chance * (1 - chance))
        slope = self._pull * (1 - self._churn)
        return np.asarray(slope * self._by_design + (1 - slope * by_design))


def _over_flaws(by_kind: Array, weights: Array) -> Array:
    return np.asarray(np.einsum("kofp,ofp->kop", by_kind, weights))


def _over_kinds(by_kind: Array, weights: Array) -> Array:
    return np.asarray(np.einsum("kofp,kop->ofp", by_kind, weights))
