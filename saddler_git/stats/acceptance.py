"""Does a change do better on these cases? One pass over all, then fresh pairs of what differed."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from saddler_git.model.errors import OutOfBudget
from saddler_git.model.value import Value
from saddler_git.stats.rules import Evidence, Rule, Ruling
from saddler_git.stats.signs import Signs
from saddler_git.stats.tally import DROP, GAIN, Tally

ECHOES = 2
"""Fresh pairs that a noisy case must hold for before it is named."""
PATIENCE = 8
"""Fresh pairs of each suspect that a close call is worth."""


class Draw(NamedTuple):
    """A case's first, second or later pair, counted from 0."""

    case: str
    number: int


Measure = Callable[[Sequence[Draw]], Sequence[tuple[float | None, float | None]]]
"""The scores of the base and of the change, None where invalid. May raise `OutOfBudget`."""


class Decision(Value, frozen=True):
    rule: Ruling
    dev: Ruling
    fixed: tuple[str, ...]
    regressed: tuple[str, ...]
    limit: str | None
    """The limit that left no room for more."""


class SequentialTest:
    """Asks for at most `pairs`. Of a change that does nothing, it shows something with probability
    at most `alpha`. The same scores lead to the same requests, so a repeat finds them all paid."""

    def __init__(
        self,
        cases: Sequence[str],
        dev: Collection[str],
        rule: Rule,
        alpha: float,
        pairs: int,
        apart: bool = False,
    ) -> None:
        self._evidence = Evidence(cases, dev, alpha, apart and rule != "matched")
        self._tallies = self._evidence.tallies
        self._rule, self._left = rule, pairs

    def decide(self, measure: Measure) -> Decision:
        limit = None
        try:
            self._pass(measure)
            while self._rule != "matched":
                if suspects := self._worth_another_pair():
                    self._draw(measure, suspects[: max(1, self._left)], in_pass=False)
                elif self._evidence.is_outdated and self._evidence.is_sound:
                    self._pass(measure)
                elif self._could_learn_from_a_pass():
                    # Where the last one hinted at nothing, only room to spare buys another.
                    self._require(len(self._tallies) * (1 if self._evidence.gain.leans else 2))
                    self._pass(measure)
                else:
                    break
        except OutOfBudget as spent:
            limit = spent.limit
        evidence = self._evidence
        fixed, regressed = self._named(evidence.gain, GAIN), self._named(evidence.drop, DROP)
        return Decision(evidence.ruling(self._rule), evidence.dev_ruling(), fixed, regressed, limit)

    def _pass(self, measure: Measure) -> None:
        before = [len(tally.passes) for tally in self._tallies]
        self._draw(measure, self._tallies, in_pass=True)
        scored = [t for t, had in zip(self._tallies, before, strict=True) if len(t.passes) > had]
        for direction in (GAIN, DROP):
            moved = [t for t in scored if not t.holds and direction * t.passes[-1] > 0]
            for tally in _largest(moved, max(10, len(scored) // 8)):
                tally.suspect()

    def _draw(self, measure: Measure, tallies: Sequence[Tally], in_pass: bool) -> None:
        self._require(len(tallies))
        self._left -= len(tallies)
        scores = measure([Draw(tally.case, tally.drawn) for tally in tallies])
        for tally, (before, after) in zip(tallies, scores, strict=True):
            tally.add(before, after, in_pass)

    def _require(self, pairs: int) -> None:
        if pairs > self._left:
            raise OutOfBudget("rollouts")

    def _worth_another_pair(self) -> list[Tally]:
        """A suspect is followed until it is cleared, or its direction is shown and it has held."""
        evidence = self._evidence
        enough = 1 if self._is_steady() else PATIENCE if self._is_open() else ECHOES
        wanted = {
            tally.case: tally
            for signs in (evidence.drop, evidence.gain)
            for tally in signs.suspects
            if len(tally.echoes) < enough or not signs.shown
        }
        on_dev = evidence.dev_drop.lead > 0 and not evidence.dev_drop.shown
        if on_dev and evidence.ruling(self._rule).verdict == "accepted":
            wanted |= {tally.case: tally for tally in evidence.dev_drop.suspects}
        # A case that the base no longer scores would be asked for without end.
        return [tally for tally in wanted.values() if tally.dropped < 3]

    def _could_learn_from_a_pass(self) -> bool:
        deterministic = self._is_steady() and any(tally.echoes for tally in self._tallies)
        return self._is_open() and not deterministic and self._evidence.is_sound

    def _is_steady(self) -> bool:
        """Whether every fresh pair so far has repeated the difference before it."""
        return all(len(set(tally.differences)) <= 1 for tally in self._tallies)

    def _is_open(self) -> bool:
        verdict = self._evidence.ruling(self._rule).verdict
        return self._rule != "no-regression" and verdict == "inconclusive"

    def _named(self, signs: Signs, direction: int) -> tuple[str, ...]:
        if self._rule == "matched":
            return tuple(t.case for t in self._tallies if direction * sum(t.passes) > 0)
        return tuple(tally.case for tally in signs.suspects) if signs.shown else ()


def _largest(tallies: list[Tally], count: int) -> list[Tally]:
    """With fractional scores every case differs. Ties are kept, so with 0 and 1 all are."""
    sizes = sorted((abs(tally.passes[-1]) for tally in tallies), reverse=True)[:count]
    return [tally for tally in tallies if abs(tally.passes[-1]) >= sizes[-1]]
