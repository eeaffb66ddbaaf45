"""Set the working parent against `best` on fresh pairs of cases that its authors never saw."""

from contextlib import suppress
from math import hypot

import numpy as np
from msgspec.structs import replace

from saddler_git.model.comparison import compare
from saddler_git.model.errors import OutOfBudget
from saddler_git.model.facts import Chosen
from saddler_git.model.findings import Checked
from saddler_git.model.lab import Lab
from saddler_git.model.pairs import run_pairs
from saddler_git.model.steps import Rollout, Trial
from saddler_git.model.text import counted
from saddler_git.search.default.estimates import Estimates
from saddler_git.search.default.flaw_likelihood import BREAK
from saddler_git.search.default.model import Model

LEAST_LEAD = 0.5
"""The fresh pairs must lead by more than this many standard errors, however sure the model is."""
_STRAYS = 3
"""The most breaks of one patch that may be chance."""
_PLAIN = 3.0
"""A lead of this many standard errors needs no more pairs."""
_MOST_REPEATS = 8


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
        estimates = Estimates(Model(seen, estimates.priors, before + after))
        why = f"{name} {_decide(lab, estimates, before, after, rival)}"
    return why, estimates


def _decide(
    lab: Lab, estimates: Estimates, before: list[Rollout], after: list[Rollout], rival: str
) -> str:
    history, differences = lab.history, _differences(before, after)
    old = estimates.seen.selection(history.best)
    model, effect = estimates.model, estimates.effect(estimates.seen.head, old)
    room = float(model.fail_chances(model.matrix([old])).mean())
    lead = _lead(differences)
    convincing = effect.mean - _luck(model) > _bar(model, room, lead) * effect.error
    passed = convincing and lead > LEAST_LEAD
    # Large effects overlap, so their sum can be more than the score has room for.
    effect = replace(effect, mean=min(effect.mean, room))
    comparison = compare(before, after, history.started.pass_score)
    lab.record(Checked(history.head.number, comparison, passed, effect=effect))
    won, lost = sum(d > 0 for d in differences), sum(d < 0 for d in differences)
    result = (
        f"won {won} and lost {lost} of {counted(len(differences), 'fresh pair')} against "
        f"{rival}, and its gain is estimated at {effect}."
    )
    if passed:
        lab.record(Chosen("best", history.head.number, "it won the check"))
        return f"{result} So it is now best."
    if effect.mean <= 0:
        return f"{result} More budget would go into other patches."
    # The error falls with the square root of the rollouts, and the bar asks for a lead of two.
    more = len(history.rollouts) * min(max((2 * effect.error / effect.mean) ** 2 - 1, 0.5), 10)
    rounded = float(f"{more:.2g}")
    return f"{result} That could be luck. About {rounded:,.0f} more rollouts would settle it."


def _bar(model: Model, room: float, lead: float) -> float:
    """The standard errors by which the estimate must lead, where `best` fails `room` of the cases.

    It is higher for an agent that has little to gain and much to lose. It is also higher where the
    run's patches seem to help only the cases that were shown, unless the fresh pairs' `lead` belies
    that.
    """
    reaching = max(round(model.narrow.reaching, 6), -4) + lead**2 / 10
    return model.priors.bar * max(1 - 2 * room, 0) + model.priors.suspicion * max(-reaching, 0)


def _luck(model: Model) -> float:
    """The score that kept patches may owe to cases that they flipped by chance.

    A patch that breaks a stray case or two, under no name, shows that edits flip cases by chance.
    About as many flip the other way, and patches are kept for those.
    """
    unnamed = ~(model.flaws.named & model.flaws.by_name)
    strays = model.narrow.switches[BREAK, unnamed].sum(0).clip(0, _STRAYS).sum()
    return float(strays / len(model.flaws.cases))


def _cases(estimates: Estimates, pairs: int) -> list[str]:
    """Where the working parent is expected to gain most, against the noise."""
    seen, model, general = estimates.seen, estimates.model, estimates.model.general
    old = seen.selection(seen.history.best)
    trees = model.matrix([seen.head, old])
    fails = model.fail_chances(trees)
    shift = general.case_slopes(trees.mean(0)) * (general.shift @ (trees[0] - trees[1]))
    gap, noise = (fails[:, 1] - fails[:, 0] + shift).clip(0) ** 2, (fails * (1 - fails)).sum(1)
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


def _differences(before: list[Rollout], after: list[Rollout]) -> list[float]:
    """A lost score never helps the new tree: its own counts as 0, and `best`'s is left out."""
    pairs = zip(before, after, strict=True)
    return [new.score_or_zero - old.score for old, new in pairs if old.score is not None]


def _lead(differences: list[float]) -> float:
    """In standard errors, were the two trees alike."""
    return sum(differences) / hypot(*differences) if any(differences) else 0.0
