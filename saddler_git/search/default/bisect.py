"""Step 5: trace a case that has begun to fail to the patch that broke it."""

from math import fsum
from typing import NamedTuple

from saddler_git.search.default.beliefs import BREAKS, Belief, Story
from saddler_git.search.default.context import Context
from saddler_git.search.default.odds import GOOD, HIT, NOTHING, entropy, forecast
from saddler_git.search.default.probe import Exposure
from saddler_git.search.default.record import Changes
from saddler_git.search.default.revert import revert, warranted

STAGE = "bisect"
SUSPECT, FAINT = 0.1, 0.015
"""The chance of a regression above which a failure is traced; and once nothing else is to do."""
BLAME, LAST_BLAME = 0.96, 0.5
"""The belief needed to revert, for a wrong revert costs far more than a few rollouts; and once no
rollout can add to it, for harm mostly outweighs a fix."""
TELLING = 0.25
"""The bits that a rollout must tell, in proportion to that."""
MOST_ROLLOUTS, MOST_HIDDEN = 20, 3
"""For one case: in all, and those in which another failure came first and hid the answer."""


class _Account(NamedTuple):
    """A story, with its chance shared out among the patches that it blames, if any."""

    story: Story
    chance: float
    blame: dict[int, float]
    with_flaw: float
    without_flaw: float
    """The chance that the next rollout shows the case's label or, if it has none, passes."""

    def flawed(self, held: Changes) -> float:
        """The part of its chance by which a tree with these patches has the flaw."""
        if self.story.kind == "broken":
            return fsum(map(self.blame.__getitem__, self.blame.keys() & held))
        cured = self.story.kind == "sound" or not self.story.patches.isdisjoint(held)
        return 0.0 if cured else self.chance


class _Suspicion:
    """A case's stories, weighed again with what other cases tell of each patch."""

    def __init__(self, context: Context, belief: Belief, hazards: dict[int, float]) -> None:
        self.belief, self._accounts = belief, []
        sign = HIT if belief.label else GOOD
        for story in belief.stories:
            chance, blame = story.weight, {}
            if story.kind == "broken":
                fit = story.weight / (BREAKS * len(story.patches))
                blame = {p: fit * hazards[p] for p in sorted(hazards.keys() & story.patches)}
                chance = sum(blame.values())
            known = (belief.nature, story.flawed, story.sound)
            signs = forecast(*known, sign, NOTHING), forecast(*known, NOTHING, sign)
            self._accounts.append(_Account(story, chance, blame, *signs))
        self._whole = sum(account.chance for account in self._accounts)
        self.guilt = {
            patch: chance / self._whole
            for account in self._accounts
            for patch, chance in account.blame.items()
            if patch not in context.record.spared
        }
        self.chance = sum(self.guilt.values())

    def information(self, held: Changes) -> float:
        """The bits that a rollout of a tree with these patches would tell."""
        mean = noise = 0.0
        for account in self._accounts:
            flawed = account.flawed(held)
            sound = account.chance - flawed
            mean += flawed * account.with_flaw + sound * account.without_flaw
            noise += flawed * entropy(account.with_flaw) + sound * entropy(account.without_flaw)
        return entropy(mean / self._whole) - noise / self._whole


def follow_up(context: Context, exposure: Exposure, least: float) -> bool:
    """Revert a culprit, or run the cases that may have one. False if there is neither to do."""
    beliefs = (context.beliefs[case] for case in context.record.rollouts)
    alarmed = ((belief, exposure.hazards(belief)) for belief in beliefs if belief.alarms)
    weighed = (_Suspicion(context, *each) for each in alarmed if _odds(*each) > least)
    suspicions = sorted((s for s in weighed if s.chance > least), key=lambda s: -s.chance)
    cuts: list[list[tuple[str, str]]] = []
    for suspicion in suspicions:
        culprit = max(suspicion.guilt, key=suspicion.guilt.__getitem__)
        if len(cuts) == context.width and suspicion.guilt[culprit] <= LAST_BLAME:
            continue
        ranked = context.afford(_cuts(context, suspicion, TELLING * least))
        if suspicion.guilt[culprit] > (BLAME if ranked else LAST_BLAME):
            if warranted(context, context.history.candidates[culprit], suspicion.belief):
                revert(context, context.history.candidates[culprit], suspicion.belief)
                return True
        elif ranked and len(cuts) < context.width:
            cuts.append(ranked)
    return context.advance(cuts, STAGE)


def _odds(belief: Belief, hazards: dict[int, float]) -> float:
    """That a kept patch broke the case. They are quick to find, and never below its chance."""
    return sum(ratio * hazards[patch] for patches, ratio in belief.alarms for patch in patches)


def _cuts(context: Context, suspicion: _Suspicion, least_bits: float) -> list[tuple[str, str]]:
    """The case on each ancestor that would tell something, the one that tells most first."""
    record, belief = context.record, suspicion.belief
    traced = sum(rollout.stage == STAGE for rollout in record.rollouts[belief.case])
    counted = sum(row.rollout.stage == STAGE for row in belief.rows)
    if traced >= MOST_ROLLOUTS or traced - counted >= MOST_HIDDEN:
        return []
    bits = {}
    for ancestor in reversed(context.history.ancestry(context.history.head)):
        if belief.fixers <= (held := record.held[ancestor.tree]):
            bits[ancestor.tree] = suspicion.information(held)
    ranked = sorted(bits, key=bits.__getitem__, reverse=True)
    return [(tree, belief.case) for tree in ranked if bits[tree] > least_bits]
