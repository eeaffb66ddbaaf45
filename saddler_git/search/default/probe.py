"""Step 4: look for side effects of all kept patches at once, on cases that used to pass."""

import math
from collections import defaultdict
from functools import cached_property, lru_cache
from statistics import fmean
from typing import NamedTuple

from saddler_git.search.default.beliefs import Belief
from saddler_git.search.default.context import Context
from saddler_git.search.default.record import Changes

FIRST_RISK, FIRST_RISK_WEIGHT = 0.35, 5
"""The share of patches that do harm, until the run shows its own. Twice what the papers saw, for
harm that is not looked for is never learnt of."""
REACHES = (0.025, 0.05, 0.09)
"""The share of the passes that a harmful patch fails. Each is as likely as the others."""
CLEARS = 0.7
"""What a pass counts for: a case that a patch broke may pass all the same."""
AVERTED = 0.6
"""The share of the harm met by a probe that is averted, net of the fix that a revert gives up."""
TRACING, LAST_TRACE = 2.8, 6
"""Rollouts to allow for each probe, with what it leads to, and for tracing the very last alarm."""
REPAIRS = 3
"""The patches that a reopened pattern may take."""
NEGLIGIBLE = 2e-5
"""A loss averted, in mean score, that is not worth a rollout however large the budget."""
LOUDEST, ALARMS = 30, 6
"""The most passes that one failing case outweighs, and the most such cases that add up."""
UNSEEN = 60
"""Cases of each split that were never run, and are considered."""


class Probe(NamedTuple):
    value: float
    """The loss in mean score that it is expected to avert, after the probes before it."""
    case: str


class Exposure:
    """How much harm each kept patch may still hide."""

    def __init__(self, context: Context) -> None:
        self._context, record = context, context.record
        counts: dict[Changes, float] = defaultdict(float)
        for case in record.rollouts:
            belief = context.beliefs[case]
            for patches, passes in belief.cleared:
                counts[patches] += _cleared(passes)
            for patches, ratio in belief.alarms:
                counts[patches] -= _outweighs(ratio)
        self._clean = dict.fromkeys(sorted(record.kept - record.spared), 0.0)
        """By patch: the cases that pass with it, less what its alarms outweigh."""
        for patches, count in counts.items():
            for patch in patches - record.spared:
                self._clean[patch] += count
        harmful = len(record.culprits | record.spared)
        hidden = (fmean((1 - r) ** max(n, 0) for r in REACHES) for n in self._clean.values())
        tested = harmful + len(self._clean) - sum(hidden)
        self._risk = (harmful + FIRST_RISK * FIRST_RISK_WEIGHT) / (tested + FIRST_RISK_WEIGHT)

    def due(self, rate: float, left: float) -> list[str]:
        """The cases to probe now, if a patch gains `rate` a rollout and leaves `left` of them.

        A probe waits as long as it can, since a later one covers more patches.
        """
        if not (probes := self.probes[: self._context.batch]):
            return []
        # Where patches run out before rollouts do, a culprit must be found while one is left.
        last_chance = self._context.purse.spare(REPAIRS) == -math.inf
        if not rate or (last_chance and probes[0].value > rate) or left < self.needed(rate):
            return self._context.afford([probe.case for probe in probes], keep=LAST_TRACE)
        return []

    def needed(self, rate: float) -> float:
        """The rollouts to keep back for the probes that avert more than `rate`."""
        worthwhile = sum(probe.value > rate for probe in self.probes)
        return LAST_TRACE + TRACING * worthwhile

    def hazards(self, belief: Belief) -> dict[int, float]:
        """For each patch that a case points at: its chance of breaking one, as the others tell."""
        hazards, clean = {}, self._clean
        for patches, ratio in belief.alarms:
            own = _outweighs(ratio)
            for patch in patches:  # One that was spared is known to do harm.
                known = patch not in clean
                hazards[patch] = REACHES[1] if known else _reach(self._risk, clean[patch] + own)
        return hazards

    @cached_property
    def probes(self) -> list[Probe]:
        """Those worth making, best first."""
        context, record = self._context, self._context.record
        # A probe finds harm in proportion to its reach, and then averts a loss of that size.
        passing = 1 - record.failing
        averts = {
            patch: AVERTED * passing * _reach(self._risk, n, 2) for patch, n in self._clean.items()
        }
        everything = sum(averts.values())
        sums: dict[Changes, float] = {}
        unseen = record.unseen(record.train, UNSEEN) + record.unseen(record.dev, UNSEEN)
        values = {}
        for case in (*record.rollouts, *unseen) if averts else ():
            belief, value = context.beliefs[case], everything
            for patches, passes in belief.cleared:
                if patches not in sums:
                    sums[patches] = sum(averts.get(patch, 0.0) for patch in sorted(patches))
                value -= sums[patches] * _cleared(passes)
            if context.may_look(belief):
                # A case must pass to show harm, and pass reliably to raise no false alarm.
                values[case] = value * belief.witness**2
        fading = 1 - passing * REACHES[1]
        ranked = sorted(values, key=values.__getitem__, reverse=True)
        probes = (Probe(values[case] * fading**place, case) for place, case in enumerate(ranked))
        return [probe for probe in probes if probe.value > NEGLIGIBLE]


@lru_cache(maxsize=1 << 12)
def _reach(risk: float, clean: float, power: int = 1) -> float:
    """The expected share of passes that a patch fails, after so many cases passed with it."""
    weights = [risk / len(REACHES) * (1 - r) ** max(clean, -ALARMS * LOUDEST) for r in REACHES]
    expected = sum(weight * r**power for weight, r in zip(weights, REACHES, strict=True))
    return expected / (1 - risk + sum(weights))


def _cleared(passes: int) -> float:
    return 1 - (1 - CLEARS) ** passes


def _outweighs(ratio: float) -> float:
    """The passing cases that it takes to make up for one with this much evidence of harm."""
    reach = REACHES[1]
    return min(math.log(1 + reach * max(ratio - 1, 0)) / reach, LOUDEST)
