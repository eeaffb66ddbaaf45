"""The real `gepa` package, with its default settings, on a simulated world.

The adapter proposes the patches itself and no tracker is named, so GEPA contacts nothing.
"""

from itertools import count
from types import SimpleNamespace

import gepa

COMPONENT = "patches"


class Adapter:
    """Runs and patches as the other searches do, at the same prices."""

    def __init__(self, world):
        self.world, self.spent = world, 0.0
        self.spent_by_candidate = []
        """What had been spent when each candidate's dev pass ended."""
        self._repeats, self._patches = count(), count(1)

    def evaluate(self, batch, candidate, capture_traces=False):
        harness = harness_of(candidate)
        results = [self.world.rollout(harness, case, next(self._repeats)) for case in batch]
        scores, feedback, usd, traces = map(list, zip(*results, strict=True))
        scores = [score or 0.0 for score in scores]
        self.spent += sum(usd)
        if batch == self.world.dev:
            self.spent_by_candidate.append(self.spent)
        evidence = list(zip(batch, scores, traces, strict=True)) if capture_traces else None
        return gepa.EvaluationBatch(feedback, scores, evidence)

    def make_reflective_dataset(self, candidate, eval_batch, components_to_update):
        return {COMPONENT: [{"evidence": each} for each in eval_batch.trajectories]}

    def propose_new_texts(self, candidate, reflective_dataset, components_to_update):
        evidence, key = (
            [row["evidence"] for row in reflective_dataset[COMPONENT]],
            next(self._patches),
        )
        if not (written := self.world.propose(harness_of(candidate), evidence, key)):
            return candidate
        self.spent += self.world.price("diagnose", len(evidence), key)
        return {COMPONENT: f"{candidate[COMPONENT]}{written[0]}\n"}


def harness_of(candidate):
    return frozenset(candidate[COMPONENT].splitlines())


def optimize(world, usd):
    """GEPA's best harness. It overruns a budget, so what came later is left out."""
    adapter = Adapter(world)
    result = gepa.optimize(
        seed_candidate={COMPONENT: ""},
        trainset=world.train,
        valset=world.dev,
        adapter=adapter,
        stop_callbacks=lambda state: adapter.spent >= usd,
        logger=SimpleNamespace(log=lambda message: None),
        seed=world.seed,
    )
    scored = zip(result.val_aggregate_scores, adapter.spent_by_candidate, strict=True)
    scores = [score for score, spent in scored if spent <= usd]
    return harness_of(result.candidates[scores.index(max(scores)) if scores else 0])
