from random import Random

import pytest

from saddler_git.model.candidates import Score
from saddler_git.model.facts import Scored
from saddler_git.model.money import Usage
from saddler_git.model.steps import Rollout
from saddler_git.model.tasks import Diagnose
from saddler_git.search.front import front
from saddler_git.search.policies.acceptance import Pareto
from tests.support.scripted_lab import PricedLab, ScriptedLab, on_dev, rising


def promoted(before, after):
    """Each side has a score and a cost for each repeat of one case."""

    def rollout(score, usd):
        names = {"key": "", "tree": "", "case": "c", "stage": ""}
        return Rollout(**names, repeat=0, split="train", score=score, usage=Usage(usd))

    pairs = [(rollout(*old), rollout(*new)) for old, new in zip(before, after, strict=True)]
    return Pareto()(pairs, Random(0)).better


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ((0.5, 0.78), (0.5, 0.78), False),
        ((0.5, 0.78), (0.6, 9.0), True),
        ((0.8, 0.78), (0.7, 0.77), True),
        ((0.8, 0.78), (0.69, 0.01), False),
        ((0.5, 0.78), (0.5, None), False),
        ((0.0, 0.78), (None, 0.0), False),
    ],
)
def test_promotion_needs_a_gain_in_quality_or_cost_and_no_great_loss(before, after, expected):
    assert promoted([before] * 3, [after] * 3) == expected


@pytest.mark.parametrize(("bar", "expected"), [(0.15, True), (0.18, False)])
def test_the_bootstrap_agrees_with_the_beta_distribution(bar, expected):
    """With one success in three, the weighted mean exceeds x with probability (1 - x) ** 2."""
    assert ((1 - bar) ** 2 >= 0.70) == expected
    assert promoted([(bar, 1)] * 3, [(1, 1), (0, 1), (0, 1)]) == expected


def test_a_batch_that_passes_is_diagnosed_for_savings_on_three_repeats():
    lab = PricedLab(lambda *_: 1.0, iterations=3)
    assert lab.search("paretosaddler") == "iterations"
    assert [(task.aim, len(task.evidence)) for task in lab.asked(Diagnose)] == [("cost", 9)] * 3


def test_a_harness_that_costs_nothing_is_not_searched_for_savings():
    lab = ScriptedLab(lambda *_: 1.0, iterations=3)
    lab.world.params["rollout_usd"] = 0.0
    assert (lab.search("paretosaddler"), lab.asked(Diagnose)) == ("solved", [])


def test_the_parent_is_the_newest_on_the_front():
    lab = ScriptedLab(on_dev(0.5, 0.6, 0.4), iterations=3)
    lab.search("paretosaddler")
    assert [candidate.parents for candidate in lab.history.candidates[1:]] == [(0,), (1,), (1,)]


@pytest.mark.parametrize(("best", "number"), [("front-score", 1), ("front-cost", 2)])
def test_best_is_chosen_by_score_or_by_cost_within_the_margin(best, number):
    lab = PricedLab(on_dev(0.5, 0.6, 0.4, 0.3), iterations=3)
    lab.search("paretosaddler", best=best)
    assert [member.number for member in front(lab.history)] == [1, 2, 3]
    assert lab.history.best.number == number


@pytest.mark.parametrize("seed", range(30))
def test_the_front_is_what_nothing_dominates(seed):
    lab, rng = ScriptedLab(rising), Random(seed)
    points = {}
    for _ in range(8):
        candidate = lab.add(verdict=rng.choice(["accepted"] * 3 + ["rejected"]))
        mean, usd = rng.randint(0, 3) / 3, rng.choice([None, 1, 2, 3])
        lab.between_rounds(Scored(candidate.number, Score(mean, 1, usd=usd)))
        if candidate.verdict == "accepted":
            points[candidate.number] = (mean, -(usd or 99))
    expected = [
        number
        for number, p in points.items()
        if not any(q != p and q[0] >= p[0] and q[1] >= p[1] for q in points.values())
    ]
    assert [member.number for member in front(lab.history)] == expected
