"""How large an estimated gain must be before `best` moves.

The estimate of a set of kept patches is too high, since they were kept for their estimates.
"""

from saddler_git.search.default.flaw_likelihood import BREAK
from saddler_git.search.default.model import Model

_MOST_AGAINST = 4
"""The most evidence that patches only memorise which counts. Beyond it the model may be wrong."""
_PAIRS_COUNT = 0.1
"""The evidence that patches reach unseen cases, for each squared standard error of the pairs'
lead. It is little, because the model has those rollouts already."""
_STRAYS, _MOST_PATCHES = 3, 30
"""The most breaks of one patch that may be chance, and the most patches whose luck adds up."""


def least_gain(model: Model, error: float, room: float, lead: float) -> float:
    """For an estimate with this `error`, against a `best` that fails `room` of the cases.

    `lead` is that of the fresh pairs, in standard errors. More is asked of an agent that has little
    to gain and much to lose, and of a run whose patches may help only the cases that were shown.
    """
    priors = model.priors
    reaching = max(round(model.narrow.reaching, 6), -_MOST_AGAINST) + _PAIRS_COUNT * lead**2
    lacking = max(priors.steady_evidence * model.seen.steadiness - reaching, 0)
    return _luck(model) + error * (priors.bar * max(1 - 2 * room, 0) + priors.suspicion * lacking)


def _luck(model: Model) -> float:
    """The score that kept patches may owe to cases that they flipped by chance.

    A patch that breaks a stray case or two, under no name, shows that edits flip cases by chance.
    About as many flip the other way. The kept patches are the luckiest of all that were written,
    so the strays of all count.
    """
    unnamed = ~(model.flaws.named & model.flaws.by_name)
    strays = model.narrow.switches[BREAK, unnamed].sum(0).clip(0, _STRAYS)
    flips = strays.mean() * min(len(strays), _MOST_PATCHES)
    return float(model.priors.luck * flips / len(model.flaws.cases))
