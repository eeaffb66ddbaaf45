"""All that the default search assumes. Everything else is learnt from the run.

`python -m tests.benchmarks.priors` halves and doubles each of these.
"""

from typing import NamedTuple


class Priors(NamedTuple):
    # What patches do.

    strength: float = 6
    """A guess here counts as this many patches or cases: enough to outlast a few unlucky ones."""
    shift: float = 0.25
    """The usual size of a general effect, in log-odds. That is two or three points, which is
    about what one kept patch gains in the papers."""
    none_general: float = 0.14
    """The chance that no patch of a run has a general effect. It lets noise be seen as noise."""
    narrowing: float = 1.5
    """The log-odds that each proven fix of a pattern adds to that chance. An optimizer that keeps
    making narrow fixes is working on an agent whose faults are narrow."""
    outliers: float = 0.05
    """The share of patches whose general effect is far larger: a young agent's first, or a bug."""
    fixes: float = 0.3
    """The share of patches that fix their pattern. The papers' optimizers fix a little over half
    of the failures that they are shown, and part of that is luck or memorising."""
    memorises: float = 0.15
    """The share of patches that fix the cases shown and no others: the rest of that half."""
    breaks: float = 0.15
    """The share of patches that bring a new pattern. AutoSaddler reports 8% to 17%."""
    reach: float = 0.06
    """The share of cases that such a pattern fails: a few in a train split."""

    # What a case tells.

    misnamed: float = 0.25
    """The share of a pattern's cases that have its name but another cause."""
    still_fails: float = 0.35
    """How often a case fails for some other reason once its pattern is fixed."""
    stray: float = 0.04
    """How often a failure gets the name of a pattern that is not there."""
    most_per_case: float = 100
    """Repeats of one case never count for more than this many rollouts, since every case has
    quirks that say nothing about other cases."""

    # Decisions.

    upkeep: float = 0.0015
    """The score that a patch must gain to be worth its length and its review."""
    doubt: float = 0.12
    """A question is settled when the chance of the wrong answer is below this."""
    risk: float = 0.012
    """The expected loss from patterns not yet seen that makes a pass over train worth its price
    while patches are still being bought. It is about what those rollouts would gain as patches."""

    # The budget.

    rollouts_per_patch: float = 20
    """Where a patch costs ten rollouts. It grows with the square root of that price, which is
    how a sample is best split between more draws and a closer look at each."""
    narrow_rollouts: float = 0.6
    """The share of those that a narrow patch needs, since only its pattern's cases matter."""
    survey: float = 0.2
    """The most of all rollouts that goes into finding failures on the seed."""
    check: float = 0.18
    """The share of all rollouts that is held back for the check."""
    shown: float = 4
    """Failures shown for one patch. More give a better diagnosis, but leave fewer held out."""
    steps: float = 16
    """Patches are bought in this many steps, and the rollouts after them in about as many. More
    steps adapt sooner, but each makes new trees, which must be checked out and set up."""
