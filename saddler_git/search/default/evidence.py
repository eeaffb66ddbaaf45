"""The evidence on one proposed patch, and the rollout that would add most to it."""

from collections.abc import Iterator
from math import prod

from saddler_git.model.findings import Proposed
from saddler_git.model.steps import Rollout
from saddler_git.search.default.beliefs import Belief, Fit
from saddler_git.search.default.choose import FixRates
from saddler_git.search.default.context import Context
from saddler_git.search.default.odds import GOOD, HIT, MISS, MUTE, NOTHING, entropy

SAME_PATTERN, NO_PATTERN = 0.8, 0.15
"""The chance that two cases which were attacked together have the same flaw."""
NARROW = 0.12
"""For each true fix, the patches that make a shown case pass and help no other."""
CURED = 1.5
"""The likelihood ratio at which one case looks cured, in a patch that is kept."""


class Evidence:
    def __init__(self, context: Context, proposal: Proposed) -> None:
        self._context, self.proposal = context, proposal
        self.parent = context.history.candidates[proposal.parent]
        self.cases = [context.beliefs[case] for case in (*proposal.shown, *proposal.held_out)]
        self.after = context.record.on_tree[proposal.patch.tree]
        self.fits = {belief.case: belief.fit(self.of(belief)) for belief in self.cases}
        self.fix_rate = FixRates(context).of(proposal.pattern)
        self._flaws = sum(belief.flaw for belief in self.cases[: len(proposal.shown)])
        self._total, self.works, self.narrow = self._weigh(self.fits)
        """The chances that it cured a flaw, and that it only makes a shown case pass."""

    def shows(self, chance: float) -> bool:
        """It helps with this chance, and more likely by a true fix than a narrow one."""
        return self.works + self.narrow >= chance and self.works > self.narrow and bool(self.cured)

    def of(self, belief: Belief) -> list[Rollout]:
        return [rollout for rollout in self.after if rollout.case == belief.case]

    @property
    def cured(self) -> list[Belief]:
        """The cases that look cured, the clearest first."""
        odds = {case: fit.ratio for case, fit in self.fits.items()}
        cured = (belief for belief in self.cases if odds[belief.case] > CURED)
        return sorted(cured, key=lambda belief: odds[belief.case], reverse=True)

    @property
    def controls(self) -> list[Rollout]:
        """The parent's rollouts of these cases since the patch was written."""
        fresh = self._context.history.rollouts[self.proposal.since :]
        return [r for r in fresh if r.tree == self.parent.tree and r.case in self.fits]

    @property
    def reproduced(self) -> bool:
        """Stored failures may come from bad luck, or an outage: the parent must fail once more."""
        valid = (control for control in self.controls if control.score is not None)
        return any(not self._context.beliefs[each.case].outcome(each).good for each in valid)

    @property
    def set_aside(self) -> bool:
        return self.parent.number != self._context.history.head.number

    def options(self) -> Iterator[tuple[float, str, str]]:
        """Each tree and case that could be run, after the bits that it would tell about `works`."""
        record, child = self._context.record, self.proposal.patch.tree
        for belief in self.cases:
            if not (record.deterministic and record.runs[child, belief.case]):
                yield self._information(belief, on_child=True), child, belief.case
            if self.of(belief) and self._context.may_look(belief):
                yield self._information(belief, on_child=False), self.parent.tree, belief.case

    def _information(self, belief: Belief, on_child: bool) -> float:
        left, seen = 0.0, self.of(belief)
        for outcome in (GOOD, HIT, MISS) if belief.label else (GOOD, MUTE):
            more = (outcome, NOTHING) if on_child else (NOTHING, outcome)
            total, works, _ = self._weigh(self.fits | {belief.case: belief.fit(seen, *more)})
            left += total / self._total * entropy(works)
        return entropy(self.works) - left

    def _weigh(self, fits: dict[str, Fit]) -> tuple[float, float, float]:
        """The likelihood of these rollouts, and given them, `works` and `narrow`."""
        kin = SAME_PATTERN if self.proposal.pattern else NO_PATTERN
        shared = {case: kin * fit.ratio + 1 - kin for case, fit in fits.items()}
        together = prod(shared.values())
        # The optimizer works on the flaw of one of the cases that it was shown.
        aim = self.fix_rate / max(self._flaws, 1)
        works = narrow = 0.0
        for case in self.proposal.shown:
            cure = aim * fits[case].cured / fits[case].unchanged
            works += cure * together / shared[case]
            narrow += cure * NARROW
        whole = works + narrow + 1 - aim * self._flaws
        if not self.proposal.held_out:  # Then no rollout could tell the two apart.
            works, narrow = works + narrow, 0.0
        return whole * prod(fit.unchanged for fit in fits.values()), works / whole, narrow / whole
