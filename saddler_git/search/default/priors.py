"""What the default search assumes of agents, patches and budgets.

The shares in the tables below `Priors` are first guesses, which the run corrects. Limits that bear
on one step alone stand beside that step. `python -m tests.benchmarks.priors` halves and doubles
both those and all of `Priors`.
"""

from typing import NamedTuple


class Priors(NamedTuple):
    strength: float = 20
    """A guess here counts as this many patches or cases: enough to outlast a few unlucky ones."""

    # The weight of flaws against general effects.

    narrow: float = 0.4
    """The weight of flaws before there is evidence. Most edits reach every case."""
    named: float = 3.4
    """The log-odds in favour of flaws where feedback names causes that cases share."""
    narrowing: float = 0.2
    """What the evidence that fixes reach unseen cases counts for. It is discounted, because a
    general effect gives much the same evidence."""

    # General effects.

    shift: float = 0.33
    """The usual size of a general effect, in log-odds. That is two or three points, which is
    about what one kept patch gains in the papers."""
    headroom: float = 0.8
    """How fast the mean of those effects falls as an agent passes more of its cases, in usual
    sizes. An edit to a well-tuned prompt is likelier to hurt than to help."""
    none_general: float = 0.04
    """The chance that no patch of a run has a general effect. It lets noise be seen as noise."""
    outliers: float = 0.05
    """The share of patches whose general effect is far larger: a young agent's first, or a bug."""
    most_per_case: float = 200
    """Repeats of one case never count for more than this many rollouts, since every case has
    quirks that say nothing about other cases."""

    # Flaws.

    fixes: float = 0.48
    """The share of patches that fix a flaw, if only in the cases shown. The papers' optimizers
    fix about half of the failures that they are shown."""
    breaks: float = 0.13
    """The share of patches that bring a flaw. AutoSaddler reports 8% to 17%."""
    churn: float = 0.015
    """The share of failing cases that any edit flips by chance, as a changed prompt does to a
    model's wording. Such a flip lasts, but unseen cases gain nothing from it."""
    flawed: float = 0.67
    """The share of failures that come from a flaw, and not from luck or the model's limits."""
    misnamed: float = 0.22
    """How often a failure lacks the name of the flaw that caused it."""
    stray: float = 0.06
    """How often a failure gets the name of a flaw that is not there."""
    novel: float = 0.55
    """A name that the seed never showed is less likely the seed's: by this much for each case."""
    picked: float = 0.85
    """What a case that was shown counts for. It was picked for its failure, which makes the cause
    look commoner than it is."""

    # Decisions.

    upkeep: float = 0.001
    """The score that a patch must gain to be worth its length and its review."""
    doubt: float = 0.09
    """A question is settled when the chance of the wrong answer is below this."""
    urgency: float = 3
    """What an answer is worth while patches are still being written, as a multiple of what it
    changes in the verdicts. It also tells the search what to patch next."""
    patience: float = 0.09
    """What a rollout that bears on all patches is worth before most of them are written, as a
    share of its worth afterwards. It rises as they are."""
    measuring: float = 3
    """What a rollout for the general effects is worth at the end, as a multiple of what it alone
    changes. These effects are small, so only many rollouts together change a verdict."""
    again: float = 0.6
    """What a rollout keeps of its worth for each earlier one of its case on its tree. If those
    left doubt, the model may be wrong about that case."""
    enough_runs: float = 12
    """For the same reason, a case that has run so often on any trees is worth half."""
    attempts: float = 7
    """So many patches that fail on a pattern halve the chance that the next one fixes it."""

    # The check. A lower number here ships more true gains, and more false ones.

    bar: float = 1.7
    """The standard errors by which the estimate must lead for an agent that fails no case. The
    bar falls to 0 for one that fails half, since that has as much to gain as to lose."""
    suspicion: float = 0.75
    """What the bar rises by for each unit of evidence that patches only memorise. A unit is a
    factor of e in the likelihood."""
    steady_evidence: float = 5
    """The units of evidence that patches do more than that, which a deterministic agent's run
    must show. It repeats a chance flip every time, so fresh pairs cannot expose one."""
    luck: float = 1.2
    """The cases that are taken to be fixed by chance, for each stray case that a patch broke."""

    # The budget.

    rollouts_per_patch: float = 27
    """Where a patch costs ten rollouts. It grows with the square root of that price, which is
    how a sample is best split between more draws and a closer look at each."""
    narrow_rollouts: float = 0.45
    """The share of those that a narrow patch needs, since only its pattern's cases matter."""
    survey: float = 0.33
    """The most of all rollouts that goes into finding failures on the seed."""
    check: float = 0.13
    """The share of all rollouts that is held back for the check. Narrow patches need less."""
    small_check: float = 27
    """The rollouts that a small run holds back all the same, or it could never pass."""
    shown: float = 4
    """Failures shown for one patch. More give a better diagnosis, but leave fewer held out."""
    steps: float = 26
    """Patches are bought in this many steps. More steps adapt sooner, but each makes new trees,
    which must be checked out and set up."""


class Kind(NamedTuple):
    """A kind of patch, with the chance that it switches a flaw of each `Relation` to it."""

    share: float
    other_pattern: float
    unknown: float
    same_pattern: float
    shown: float
    shown_and_same: float


FIXES = (
    Kind(0.25, 0, 0, 0, 0.6, 0.7),  # It memorises the cases shown.
    Kind(0.41, 0.003, 0.01, 0.8, 0.35, 0.95),  # It fixes its pattern, and hardly anything else.
    Kind(0.22, 0.01, 0.04, 0.35, 0.35, 0.8),  # It fixes some forms of its pattern.
    Kind(0.09, 0.05, 0.2, 0.85, 0.5, 0.95),  # The cause is common, whatever the failures' names.
    Kind(0.02, 0.4, 0.5, 0.9, 0.7, 0.95),  # It is behind half of them, as in a young agent.
    Kind(0.01, 0.95, 0.95, 0.98, 0.98, 0.98),  # It is behind them all.
)
BREAKS = tuple(
    Kind(share, reach, reach, reach, reach, reach)
    for reach, share in {
        0.02: 0.29,
        0.045: 0.33,
        0.09: 0.29,
        0.2: 0.06,
        0.45: 0.02,
        0.9: 0.01,
    }.items()
)
"""Most side effects reach a few cases in a hundred, and a bug reaches most of them."""
PASS_RATES = {0.01: 0.15, 0.15: 0.08, 0.5: 0.1, 0.85: 0.17, 0.985: 0.5}
"""How often a case passes when it has no flaw, each with its share of cases. Real agents pass
most cases always or never."""
HAZARDS = {0.5: 0.2, 0.75: 0.35, 0.98: 0.45}
"""How often a flaw fails its case, each with its share of flaws."""
