"""How likely a case's rollouts are, with a flaw and without.

A case has a *ceiling*: how often it passes when nothing in the harness is in its way. A *flaw*
fails it most of the time, and tends to leave the same label. A fix is a flaw that is there before
a patch and gone after it, and a regression is the reverse, so one likelihood serves every step.
"""

from functools import lru_cache
from math import fsum, log2
from operator import mul
from typing import NamedTuple

# Each prior is a few (value, weight) points. They are broad, so that rollouts soon outweigh them.
CEILINGS = ((0.01, 0.16), (0.2, 0.04), (0.47, 0.13), (0.73, 0.17), (0.97, 0.5))
"""Beyond the model, held back by a second flaw, flaky, and steady."""
TRIGGERS = ((0.55, 0.25), (0.78, 0.4), (0.95, 0.35))
"""How often a flaw fails its case."""
CERTAIN_CEILINGS, CERTAIN_TRIGGERS = ((0.001, 0.2), (0.999, 0.8)), ((0.999, 1.0),)
"""The same for a deterministic harness."""
NAMELESS = 0.05
"""The share of flaws that feedback never names, however well it names the others."""
SECOND_FLAW = 0.35
"""How often a case goes on to show another flaw, once the first is out of the way."""
LABELS = 30
"""A stray label is any of about this many, so it seldom comes twice."""


class Tally(NamedTuple):
    good: int = 0
    hit: int = 0
    """Failures with the label in question."""
    miss: int = 0
    """Failures with another label, or one that says nothing."""
    mute: int = 0
    """Failures that were not labelled."""

    def plus(self, other: "Tally") -> "Tally":
        return Tally(self[0] + other[0], self[1] + other[1], self[2] + other[2], self[3] + other[3])


NOTHING, GOOD, HIT, MISS, MUTE = Tally(), Tally(good=1), Tally(hit=1), Tally(miss=1), Tally(mute=1)


class Nature(NamedTuple):
    """What the run has shown of this harness and its feedback."""

    deterministic: bool
    telling: float
    """How often a flaw's failure bears its label."""
    stray: float
    """How often a failure bears a label that has nothing to do with its cause."""


@lru_cache(maxsize=1 << 15)
def likelihood(nature: Nature, flawed: Tally, sound: Tally) -> float:
    """Of one case's rollouts on trees that have a flaw, and on trees that do not."""
    return fsum(map(mul, _with_flaw(nature, flawed), _without_flaw(nature, sound)))


@lru_cache(maxsize=1 << 15)
def forecast(nature: Nature, flawed: Tally, sound: Tally, more: Tally, more_sound: Tally) -> float:
    """The chance of further outcomes on trees that have the flaw, and on trees that do not."""
    joint = likelihood(nature, flawed.plus(more), sound.plus(more_sound))
    return joint / likelihood(nature, flawed, sound)


@lru_cache(maxsize=1 << 10)
def entropy(chance: float) -> float:
    """In bits."""
    return -sum(p * log2(p) for p in (chance, 1 - chance) if p > 0)


def moved_on(nature: Nature) -> float:
    """How much likelier a case is to fail under another name once its flaw is gone."""
    trigger = sum(value * weight for value, weight in TRIGGERS)
    other = SECOND_FLAW + nature.stray / 4
    return other / (trigger * nature.stray + (1 - trigger) * other)


@lru_cache(maxsize=1 << 12)
def _without_flaw(nature: Nature, tally: Tally) -> list[float]:
    """For each ceiling, times its prior."""
    ceilings = CERTAIN_CEILINGS if nature.deterministic else CEILINGS
    return [weight * _chance(tally, ceiling, 0, nature.stray) for ceiling, weight in ceilings]


@lru_cache(maxsize=1 << 12)
def _with_flaw(nature: Nature, tally: Tally) -> list[float]:
    """For each ceiling."""
    return [
        sum(
            weight
            * share
            * _chance(tally, (1 - trigger) * ceiling, trigger * telling, nature.stray)
            for trigger, weight in (CERTAIN_TRIGGERS if nature.deterministic else TRIGGERS)
            for telling, share in ((nature.telling, 1 - NAMELESS), (0, NAMELESS))
        )
        for ceiling, _ in (CERTAIN_CEILINGS if nature.deterministic else CEILINGS)
    ]


def _chance(tally: Tally, good: float, named: float, stray: float) -> float:
    hit = named + (1 - good - named) * stray / LABELS
    miss = 1 - good - hit
    return good**tally.good * hit**tally.hit * miss**tally.miss * (1 - good) ** tally.mute
