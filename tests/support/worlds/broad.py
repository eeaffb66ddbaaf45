"""A simulated agent for which every patch that has an effect moves all cases alike.

A case has a difficulty that is uniform on -3..3 in log-odds. Neither feedback nor traces say why
a case failed, and a patch's effect does not depend on the evidence or on the other patches.
"""

import math
from hashlib import blake2b

COMMON = {"train": 75, "dev": 65, "rollout": 0.78, "patch": 7.87, "budget": 700}
# Half of all patches add `gain` to the log-odds of every case. The others subtract `loss`.
SHAPES = {
    "helps": COMMON | {"gain": 0.25, "loss": 0.0},
    "harms": COMMON | {"gain": 0.25, "loss": 0.25},
}
SPREAD = 3.0


def softplus(value):
    return max(value, 0) + math.log1p(math.exp(-abs(value)))


class World:
    """A harness is a frozenset of patch ids."""

    def __init__(self, shape, seed, **changed):
        if unknown := changed.keys() - SHAPES[shape].keys():
            raise TypeError(f"unknown parameters: {sorted(unknown)}")
        self.seed, self.shape = seed, SHAPES[shape] | changed
        self.train = [f"train-{i:03}" for i in range(self.shape["train"])]
        self.dev = [f"dev-{i:03}" for i in range(self.shape["dev"])]
        self._difficulty = {
            case: SPREAD * (2 * self._uniform("case", case) - 1) for case in self.train + self.dev
        }
        self._harnesses = {}

    def rollout(self, harness, case, repeat):
        name, lift = self._harness(harness)
        chance = (1 + math.tanh((lift - self._difficulty[case]) / 2)) / 2
        if self._uniform("rollout", name, case, repeat) < chance:
            return 1.0, "correct", self.shape["rollout"], "did well"
        return 0.0, "wrong answer", self.shape["rollout"], "gave a wrong answer"

    def propose(self, harness, evidence, key):
        shown = sorted(case for case, _, _ in evidence)
        patch = self._digest("patch", self._harness(harness)[0], shown, key).hex()
        return patch, f"Add note {patch}", None

    def describe(self, traces, key):
        return None

    def match(self, symptoms, known, key):
        return None

    def rate(self, harness, patterns, key):
        return None

    def price(self, kind, shown, key):
        """The sessions that this optimizer declines cost nothing."""
        return self.shape["patch"] if kind in ("diagnose", "resolve") else 0.0

    def conflicts(self, harness):
        return False

    def verifies(self, harness):
        return True

    def truth(self, harness):
        """The logistic curve's exact mean over all difficulties."""
        lift = self._harness(harness)[1]
        return (softplus(lift + SPREAD) - softplus(lift - SPREAD)) / (2 * SPREAD)

    def _harness(self, harness):
        """A short name for the harness, and the log-odds that its patches add."""
        if harness not in self._harnesses:
            helpful = sum(self._uniform("effect", patch) < 0.5 for patch in harness)
            lift = helpful * self.shape["gain"] - (len(harness) - helpful) * self.shape["loss"]
            self._harnesses[harness] = self._digest(sorted(harness)).hex(), lift
        return self._harnesses[harness]

    def _digest(self, *key):
        return blake2b(repr((self.seed, key)).encode(), digest_size=6).digest()

    def _uniform(self, *key):
        return int.from_bytes(self._digest(*key)) / 2**48
