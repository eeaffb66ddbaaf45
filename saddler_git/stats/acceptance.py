"""The sequential test behind `accept`: does a change do better than its base on these cases?

A *pair* is one rollout of a case on each side, and a *pass* is one pair of every case. After the
first pass, only the cases that differed (the *suspects*) get more pairs.
"""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from saddler_git.model.errors import OutOfBudget
from saddler_git.model.value import Value
from saddler_git.stats.case_sample import DROP, GAIN, CaseSample
from saddler_git.stats.one_sided import OneSidedTest
from saddler_git.stats.rules import Finding, GainAndDropTests, Rule

MIN_REPLICATIONS = 2
"""Further pairs that a noisy suspect gets before it is reported as fixed or regressed."""
MAX_REPLICATIONS = 8
"""Further pairs that each suspect gets while the verdict is inconclusive."""


class PairId(NamedTuple):
    """Names one pair: its case, and its number among that case's pairs, from 0."""

    case: str
    number: int


Measure = Callable[[Sequence[PairId]], Sequence[tuple[float | None, float | None]]]
"""The scores of the base and of the change, None where invalid. May raise `OutOfBudget`."""


class Decision(Value, frozen=True):
    rule: Finding
    dev: Finding
    fixed: tuple[str, ...]
    regressed: tuple[str, ...]
    limit: str | None
    """The budget limit that stopped the test, if one did."""


class SequentialTest:
    """Runs at most `pairs` pairs. `alpha` bounds the chance of a false gain or drop.

    It is deterministic, so a repeated command asks for the same pairs and finds them stored.
    """

    def __init__(
        self,
        cases: Sequence[str],
        dev: Collection[str],
        rule: Rule,
        alpha: float,
        pairs: int,
        apart: bool = False,
    ) -> None:
        self._tests = GainAndDropTests(cases, dev, alpha, apart and rule != "matched")
        self._samples = self._tests.samples
        self._rule, self._pairs_left = rule, pairs

    def decide(self, measure: Measure) -> Decision:
        limit = None
        try:
            self._run_pass(measure)
            while self._rule != "matched":
                if suspects := self._worth_another_pair():
                    self._draw(measure, suspects[: max(1, self._pairs_left)], in_pass=False)
                elif self._tests.is_outdated and self._tests.has_enough_valid_pairs:
                    self._run_pass(measure)
                elif self._could_learn_from_a_pass():
                    # If the passes so far show no difference, run one only if two would fit.
                    self._require(len(self._samples) * (1 if self._tests.gain.passes_differ else 2))
                    self._run_pass(measure)
                else:
                    break
        except OutOfBudget as spent:
            limit = spent.limit
        tests = self._tests
        fixed, regressed = self._moved_cases(tests.gain, GAIN), self._moved_cases(tests.drop, DROP)
        return Decision(tests.finding(self._rule), tests.dev_finding(), fixed, regressed, limit)

    def _run_pass(self, measure: Measure) -> None:
        before = [len(sample.passes) for sample in self._samples]
        self._draw(measure, self._samples, in_pass=True)
        scored = [s for s, had in zip(self._samples, before, strict=True) if len(s.passes) > had]
        for direction in (GAIN, DROP):
            moved = [s for s in scored if not s.is_suspect and direction * s.passes[-1] > 0]
            for sample in _largest(moved, max(10, len(scored) // 8)):
                sample.mark_suspect()

    def _draw(self, measure: Measure, samples: Sequence[CaseSample], in_pass: bool) -> None:
        self._require(len(samples))
        self._pairs_left -= len(samples)
        scores = measure([PairId(sample.case, sample.drawn) for sample in samples])
        for sample, (before, after) in zip(samples, scores, strict=True):
            sample.add(before, after, in_pass)

    def _require(self, pairs: int) -> None:
        if pairs > self._pairs_left:
            raise OutOfBudget("rollouts")

    def _worth_another_pair(self) -> list[CaseSample]:
        """The suspects whose direction is not shown yet, or that have too few replications."""
        tests = self._tests
        if_noisy = MAX_REPLICATIONS if self._is_undecided() else MIN_REPLICATIONS
        enough = 1 if self._is_steady() else if_noisy
        wanted = {
            sample.case: sample
            for test in (tests.drop, tests.gain)
            for sample in test.suspects
            if len(sample.replications) < enough or not test.shown
        }
        on_dev = tests.dev_drop.lead > 0 and not tests.dev_drop.shown
        if on_dev and tests.finding(self._rule).verdict == "accepted":
            wanted |= {sample.case: sample for sample in tests.dev_drop.suspects}
        # Give up on a case that the base keeps failing to score, or the loop would never end.
        return [sample for sample in wanted.values() if sample.dropped < 3]

    def _could_learn_from_a_pass(self) -> bool:
        deterministic = self._is_steady() and any(sample.replications for sample in self._samples)
        return self._is_undecided() and not deterministic and self._tests.has_enough_valid_pairs

    def _is_steady(self) -> bool:
        """Whether every fresh pair so far has repeated the difference before it."""
        return all(len(set(sample.differences)) <= 1 for sample in self._samples)

    def _is_undecided(self) -> bool:
        verdict = self._tests.finding(self._rule).verdict
        return self._rule != "no-regression" and verdict == "inconclusive"

    def _moved_cases(self, test: OneSidedTest, direction: int) -> tuple[str, ...]:
        if self._rule == "matched":
            return tuple(s.case for s in self._samples if direction * sum(s.passes) > 0)
        return tuple(sample.case for sample in test.suspects) if test.shown else ()


def _largest(samples: list[CaseSample], count: int) -> list[CaseSample]:
    """The `count` largest differences and their ties. With fractional scores all cases differ."""
    sizes = sorted((abs(sample.passes[-1]) for sample in samples), reverse=True)[:count]
    return [sample for sample in samples if abs(sample.passes[-1]) >= sizes[-1]]
