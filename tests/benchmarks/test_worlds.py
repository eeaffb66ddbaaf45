"""Invariants of the simulated worlds, checked through their public interface only."""

from itertools import combinations
from random import Random
from statistics import fmean

import pytest

from tests.support.worlds import broad, conventions, dependencies, skills

SEED = frozenset()


def failures(world, harness, key):
    rows = []
    for case in Random(key).sample(world.train, 12):
        score, _, _, trace = world.rollout(harness, case, key)
        if score is not None and score < 1:
            rows.append((case, score, trace))
    return rows


def propose(world, harness, key):
    proposal = world.propose(harness, failures(world, harness, key), key)
    return frozenset(proposal[:1]) if proposal else SEED


def chain(world, attempts):
    """The harnesses that result from writing each patch on top of all the earlier ones."""
    harnesses = [SEED]
    for key in range(attempts):
        harnesses.append(harnesses[-1] | propose(world, harnesses[-1], key))
    return harnesses


@pytest.fixture(scope="module")
def young():
    return dependencies.World("young", 2)


@pytest.mark.parametrize(
    ("module", "shape"),
    [(broad, "harms"), (skills, "agentic"), (dependencies, "young"), (conventions, "early")],
)
def test_a_seed_decides_everything(module, shape):
    def observe(world):
        harness = chain(world, 5)[-1]
        symptoms = world.describe([trace for _, _, trace in failures(world, harness, 0)], 0)
        patterns = world.match(symptoms or [], [], 0)
        return (
            harness,
            [world.rollout(harness, case, 0) for case in world.dev],
            world.rate(harness, patterns or [], 0),
            world.price("diagnose", 3, 0),
            world.truth(harness),
        )

    used = module.World(shape, 1)
    first = observe(used)
    assert first == observe(used) == observe(module.World(shape, 1))


@pytest.mark.parametrize(
    ("module", "shape"),
    [
        (broad, "helps"),
        (skills, "cheap"),
        (dependencies, "graded"),
        (conventions, "early"),
        (conventions, "rubric"),
    ],
)
def test_truth_is_the_mean_score_on_cases_that_the_optimizer_never_saw(module, shape):
    world = module.World(shape, 2, dev=1500)
    harness = chain(world, 8)[-1]
    scores = [world.rollout(harness, case, 0)[0] for case in world.dev]
    mean = fmean(score for score in scores if score is not None)
    assert mean == pytest.approx(world.truth(harness), abs=0.04)


@pytest.mark.parametrize("module", [skills, dependencies, conventions])
def test_null_patches_raise_only_the_train_score(module):
    world = module.World("null", 0)
    harness = chain(world, 30)[-1]

    def train_score(harness):
        return fmean(world.rollout(harness, c, n)[0] or 0 for c in world.train for n in range(3))

    assert world.truth(harness) == world.truth(SEED)
    assert train_score(harness) > train_score(SEED) + 0.05


def test_a_patch_applies_to_the_harness_that_it_was_written_for(young):
    assert all(young.verifies(h) and not young.conflicts(h) for h in chain(young, 25))


def test_independent_patches_can_conflict(young):
    patches = [propose(young, SEED, key) for key in range(15)]
    merges = [a | b for a, b in combinations(patches, 2)]
    conflicting = [harness for harness in merges if young.conflicts(harness)]
    assert 0 < len(conflicting) < len(merges)
    for key, resolved in enumerate(conflicting):
        if patch := propose(young, resolved, key):
            assert not young.conflicts(resolved | patch)


def test_a_patch_can_depend_on_another(young):
    harness = chain(young, 25)[-1]
    assert any(not young.verifies(harness - {patch}) for patch in harness)


def test_two_helpful_patches_can_hurt_together(young):
    patches = (propose(young, SEED, key) for key in range(14))
    helpful = [patch for patch in patches if young.truth(patch) > young.truth(SEED)]
    assert any(
        young.truth(a | b) < min(young.truth(a), young.truth(b))
        for a, b in combinations(helpful, 2)
    )


def test_conventions_patches_apply_in_order_and_can_depend_on_each_other():
    world = conventions.World("early", 2)
    harnesses = chain(world, 40)
    assert all(world.verifies(h) and not world.conflicts(h) for h in harnesses)
    assert any(not world.verifies(harnesses[-1] - {patch}) for patch in harnesses[-1])


def test_independent_conventions_patches_can_help_harm_and_conflict():
    world = conventions.World("early", 2)
    patches = [propose(world, SEED, key) for key in range(20)]
    truths = [world.truth(patch) for patch in patches]
    assert min(truths) < world.truth(SEED) < max(truths)
    assert {world.conflicts(a | b) for a, b in combinations(patches, 2)} == {False, True}
