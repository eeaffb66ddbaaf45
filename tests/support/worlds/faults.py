"""The world of named faults, which `tests/support/world.py` can also put on disk."""

import math
from functools import cache

from tests.support import world as on_disk
from tests.support.world import SHAPES


class World(on_disk.World):
    """It remembers what it has hashed, and knows its truth exactly.

    Its optimizer declines every session but `diagnose`, since the feedback names the symptom.
    """

    def __init__(self, shape, seed, **changed):
        assert set(changed) <= set(SHAPES[shape])
        super().__init__(SHAPES[shape] | changed, seed)
        self.train, self.dev = self.cases("train"), self.cases("dev")
        for name in ("ceiling", "weaknesses", "fixes", "side_effect", "symptom", "effects"):
            setattr(self, name, cache(getattr(self, name)))

    def rollout(self, harness, case, repeat):
        score, feedback, cause = super().rollout(harness, case, repeat)
        return score, feedback, self.params["rollout_usd"], cause

    def propose(self, harness, evidence, key):
        if not (failures := [(case, cause) for case, score, cause in evidence if score < 1]):
            return None
        edit = self.patch(failures, key)
        return edit, f"Handle it when the {self.symptom(edit.split()[0])}", None

    def describe(self, traces, key):
        return None

    def match(self, symptoms, known, key):
        return None

    def rate(self, harness, patterns, key):
        return None

    def price(self, kind, shown, key):
        return self.params["patch_usd"]

    def conflicts(self, harness):
        return False

    def verifies(self, harness):
        return True

    def truth(self, edits):
        """The expected score on unseen cases."""
        p, (fixed, _, side_effects) = self.params, self.effects(frozenset(edits))
        spared = (1 - p["min_trigger"]) / 2
        ranks = [
            (math.log(1 + 1 / rank, p["weaknesses"] + 1), 1 if f"w{rank}" in fixed else spared)
            for rank in range(1, int(p["weaknesses"]) + 1)
        ]
        one = sum(share * passes for share, passes in ranks)
        # Two draws of the same weakness are one weakness.
        two = one**2 + sum(share**2 * (passes - passes**2) for share, passes in ranks)
        success = 1 - p["one_weakness"] * (1 - one) - p["two_weaknesses"] * (1 - two)
        success *= 0.6 * p["flaky"] + (1 - p["flaky"] - p["unsolvable"]) * p["steady_pass"]
        for cause in set(side_effects) - fixed:
            success *= 1 - self.between(0.02, p["regress_breadth"], "reach", cause) * (1 - spared)
        return self.mean_score(success)

    def gain(self, edits):
        """The true gain over the seed, in points."""
        return 100 * (self.truth(edits) - self.truth(()))
