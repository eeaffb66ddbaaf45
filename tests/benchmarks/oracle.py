"""A search that knows each patch's true effect for free. It pays only for failures and patches."""

from itertools import count
from random import Random

SHOWN = 3


def optimize(world, usd):
    """Run random train cases until three fail, buy a patch, and keep it if it truly helps."""
    rng, repeats, harness = Random(world.seed), count(), frozenset()
    truth = world.truth(harness)
    for key in count(1):
        failures = []
        for case in rng.sample(world.train, len(world.train)):
            if len(failures) < SHOWN:
                score, _, price, trace = world.rollout(harness, case, next(repeats))
                usd -= price
                failures += [(case, score, trace)] if score is not None and score < 1 else []
        written = failures and world.propose(harness, failures, key)
        usd -= world.price("diagnose", len(failures), key) if written else 0
        if usd < 0:
            return harness
        if written and (new := world.truth(harness | {written[0]})) > truth + 1e-12:
            harness, truth = harness | {written[0]}, new
