"""Set the working parent against `best` on fresh pairs of cases that its authors never saw."""

from contextlib import suppress
from math import hypot

import numpy as np
from msgspec.structs import replace

from saddler_git.model.candidates import Effect
from saddler_git.model.comparison import compare
from saddler_git.model.errors import OutOfBudget
from saddler_git.model.facts import Chosen
from saddler_git.model.findings import Checked
from saddler_git.model.lab import Lab
from saddler_git.model.pairs import run_pairs
from saddler_git.model.steps import Rollout, Trial
from saddler_git.model.text import counted
from saddler_git.search.default.estimates import Estimates
from saddler_git.search.default.least_gain import least_gain
from saddler_git.search.default.model import Model
from saddler_git.search.default.observations import is_evidence

_LEAST_LEAD = 0.5
"""The fresh pairs must lead by more than this many standard errors, however sure the model is."""
_FEWEST_WINS = 2
_PLAIN = 3.0
"""A lead of this many standard errors needs no more pairs."""
_MOST_REPEATS = 8
"""Of one case."""


def check(lab: Lab, estimates: Estimates, pairs: int, at_once: int) -> tuple[str, Estimates]:
    """Move `best` to the working parent if it wins.

    Returns what happened, for the user, and the estimates with the check's rollouts in them.
    """
    history, seen = lab.history, estimates.seen
    new, old = seen.head, seen.selection(history.best)
    name = f"Candidate {history.head.number}"
    rival = f"candidate {history.best.number}" if history.best.number else "the seed"
    if new == old:
        why = "No new patch is estimated to help. More budget would go into other patches."
    elif (effect := estimates.effect(new, old)).mean <= 0:
        why = f"{name} is estimated at {effect} against {rival}, so it was not checked."
    elif not (cases := _cases(estimates, max(pairs, 1))):
        why = f"{name} cannot be checked: its authors saw every case. Add dev cases."
    else:
        before, after = _run(lab, cases[:pairs], at_once)
        fresh = [r for pair in _valid_pairs(before, after) for r in pair if is_evidence(r)]
        estimates = Estimates(Model(seen, estimates.priors, fresh))
        why = f"{name} {_decide(lab, estimates, before, after, rival)}"
    return why, estimates


def _decide(
    lab: Lab, estimates: Estimates, before: list[Rollout], after: list[Rollout], rival: str
) -> str:
    history, differences = lab.history, _differences(before, after)
    old = estimates.seen.selection(history.best)
    model, effect = estimates.model, estimates.effect(estimates.seen.head, old)
    room, lead = float(model.fail_chances(model.matrix([old])).mean()), _lead(differences)
    won, lost = sum(d > 0 for d in differences), sum(d < 0 for d in differences)
    passed = won >= _FEWEST_WINS and lead > _LEAST_LEAD
    passed = passed and effect.mean > least_gain(model, effect.error, room, lead)
    # Large effects overlap, so their sum can be more than the score has room for.
    effect = replace(effect, mean=min(effect.mean, room))
    comparison = compare(before, after, history.started.pass_score)
    lab.record(Checked(history.head.number, comparison, passed, effect=effect))
    if passed:
        lab.record(Chosen("best", history.head.number, "it won the check"))
    return (
        f"won {won} and lost {lost} of {counted(len(differences), 'fresh pair')} against "
        f"{rival}, and its gain is estimated at {effect}. "
    ) + ("So it is now best." if passed else _advice(effect, lead, len(history.rollouts)))


def _advice(effect: Effect, lead: float, rollouts: int) -> str:
    """What more budget would do for a working parent that did not pass."""
    if effect.mean <= 0:
        return "More budget would go into other patches."
    # The error falls with the square root of the rollouts, and a lead of two errors mostly passes.
    more = rollouts * min(max((2 * effect.error / effect.mean) ** 2 - 1, 0.5), 10)
    doubt = "That could be luck." if lead > 0 else "The pairs do not bear out that estimate."
    return f"{doubt} About {float(f'{more:.2g}'):,.0f} more rollouts would settle it."


def _cases(estimates: Estimates, pairs: int) -> list[str]:
    """One for each pair: where the trees are expected to differ most, in either direction.

    A case that differs much, against its noise, is listed several times.
    """
    seen, model, general = estimates.seen, estimates.model, estimates.model.general
    old = seen.selection(seen.history.best)
    trees = model.matrix([seen.head, old])
    fails = model.fail_chances(trees)
    shift = general.case_slopes(trees.mean(0)) * (general.shift @ (trees[0] - trees[1]))
    gap, noise = (fails[:, 1] - fails[:, 0] + shift) ** 2, (fails * (1 - fails)).sum(1)
    signal = gap / (noise + gap + 1e-9) + noise / 20_000 + 1e-9
    shown = {case for number in seen.head - old for case in seen.changes[number].shown}
    signal[[place for case, place in model.flaws.place.items() if case in shown]] = 0
    repeats = 1 if seen.deterministic else _MOST_REPEATS
    worth = (signal[:, None] / np.arange(1, repeats + 1)).round(12)
    order = np.argsort(-worth, axis=None, kind="stable")[:pairs] // repeats
    return [model.flaws.cases[place] for place in order.tolist() if signal[place]]


def _run(lab: Lab, cases: list[str], at_once: int) -> tuple[list[Rollout], list[Rollout]]:
    """The rollouts of `best`, and those of the working parent."""
    best, head = lab.history.best.tree, lab.history.head.tree
    before: list[Rollout] = []
    after: list[Rollout] = []
    with suppress(OutOfBudget):
        while len(before) < len(cases) and abs(_lead(_differences(before, after))) < _PLAIN:
            trials = [(case, lab.fresh()) for case in cases[len(before) :][:at_once]]
            pairs = [(Trial(best, *trial), Trial(head, *trial)) for trial in trials]
            old, new = run_pairs(lab.run, pairs, "check")
            before, after = before + old, after + new
    return before, after


def _valid_pairs(before: list[Rollout], after: list[Rollout]) -> list[tuple[Rollout, Rollout]]:
    """A lost score never helps the new tree: its own counts as 0, and `best`'s is left out."""
    return [(old, new) for old, new in zip(before, after, strict=True) if old.score is not None]


def _differences(before: list[Rollout], after: list[Rollout]) -> list[float]:
    return [new.score_or_zero - old.score_or_zero for old, new in _valid_pairs(before, after)]


def _lead(differences: list[float]) -> float:
    """In standard errors, were the two trees alike."""
    return sum(differences) / hypot(*differences) if any(differences) else 0.0
