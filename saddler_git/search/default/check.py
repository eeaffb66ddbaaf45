"""Step 6: set the working parent against the seed on fresh pairs before `best` moves to it.

The test is a bet on each pair. If the parent does as well as the seed on a case, with chance p, it
wins a pair as often as it loses one: p (1 - p), which is at most 1/4. Then no bet pays on average.
So if it is no better on the cases picked, the chance of ever multiplying the stake by 1 / alpha is
at most alpha, however they are picked and whenever the betting stops.
"""

import math
from dataclasses import dataclass
from itertools import cycle, islice
from statistics import fmean

from saddler_git.model.comparison import compare
from saddler_git.model.facts import Chosen
from saddler_git.model.findings import Checked
from saddler_git.model.steps import Rollout, Trial
from saddler_git.search.default.context import Context
from saddler_git.search.default.rows import scored

ALPHA, SHRINK = 0.04, 0.2
"""Each check after a failed one gets a fifth of its error rate, so that all add up to 5%."""
WIN, TIE, LOSS = 2.3, 0.75, 0.2
"""What a pair multiplies the stake by. (WIN + 2 TIE + LOSS) / 4 must not exceed 1."""
HOPELESS = 0.05
MOST_PAIRS = 24
CLOSE = 0.1
"""Cases take turns while their expected leads are this close to the best."""


@dataclass
class _Fixed:
    """The scores of a case that a kept patch fixed: without its fixes, and with them."""

    case: str
    old: list[float]
    new: list[float]

    @property
    def lead(self) -> float:
        """The expected one. It starts from 0.7 against 0.3, so few rollouts count for less."""
        wins, losses = (sum(score > self.cut for score in side) for side in (self.new, self.old))
        return (wins + 0.7) / (len(self.new) + 1) - (losses + 0.3) / (len(self.old) + 1)

    @property
    def cut(self) -> float:
        return (fmean(self.old) + fmean(self.new)) / 2


def due(context: Context) -> bool:
    """The working parent is new, and the budget could pay for it to pass."""
    head = context.history.head
    decided = any(c.candidate == head.number and not c.cut_short for c in context.record.checks)
    if decided or head.tree == context.history.best.tree or not _fixed(context):
        return False
    return context.purse.left >= 2 * _wins_needed(context, 1.0)


def check(context: Context) -> None:
    lab, seed, head = context.lab, context.history.seed, context.history.head
    fixed, affordable = _fixed(context), context.purse.left / 2
    rollouts: list[Rollout] = []
    stake = 1.0
    while (wins := _wins_needed(context, stake)) > 0 and stake > HOPELESS:
        if len(rollouts) / 2 + wins > min(affordable, MOST_PAIRS):
            break
        fixed.sort(key=lambda each: each.lead, reverse=True)
        clearest = [each for each in fixed if each.lead > fixed[0].lead - CLOSE]
        turns = [(each, lab.fresh()) for each in islice(cycle(clearest), wins)]
        trials = [Trial(c.tree, each.case, repeat) for each, repeat in turns for c in (seed, head)]
        batch = lab.run(trials, "check")
        for (each, _), old, new in zip(turns, batch[::2], batch[1::2], strict=True):
            stake *= _settle(each, old, new)
        rollouts += batch
    pairs = compare(rollouts[::2], rollouts[1::2], context.history.started.pass_score)
    passed = wins <= 0
    cut_short = not passed and stake > HOPELESS and affordable < MOST_PAIRS
    lab.record(Checked(head.number, pairs, passed, cut_short))
    if passed:
        lab.record(Chosen("best", head.number, f"beat the seed on {len(pairs.after)} fresh pairs"))


def _settle(fixed: _Fixed, old: Rollout, new: Rollout) -> float:
    """A pair with no score on the seed's side is dropped. On the other side it scores 0."""
    if old.score is None:
        return 1.0
    score, cut = new.score or 0.0, fixed.cut
    fixed.old.append(old.score)
    fixed.new.append(score)
    if (score > cut) == (old.score > cut):
        return TIE
    return WIN if score > cut else LOSS


def _wins_needed(context: Context, stake: float) -> int:
    alpha = ALPHA * SHRINK ** sum(not earlier.passed for earlier in context.record.checks)
    return math.ceil(math.log(1 / alpha / stake, WIN))


def _fixed(context: Context) -> list[_Fixed]:
    record, found = context.record, []
    for case in record.seen:
        if fixers := record.kept.intersection(record.fixers.get(case, ())):
            rows = scored(record, case)
            old = [row.score for row in rows if not row.held.intersection(record.fixers[case])]
            new = [row.score for row in rows if fixers <= row.held]
            if old and new and fmean(new) > fmean(old):
                found.append(_Fixed(case, old, new))
    return found
