"""Whether a metric got worse on the whole: the score's sequential test, on any range of numbers."""

from collections.abc import Callable, Mapping, Sequence

from saddler_git.stats.acceptance import Decision, PairId, SequentialTest

Pair = tuple[float | None, float | None]
Values = Sequence[Pair]
"""For each pair, the value to compare with and the change's value. None where one is missing."""
_ROOM = 4
"""The scale is this many times the first pass's range, so that later values are rarely clipped."""


def decide_metric(
    first: Mapping[str, Pair],
    measure: Callable[[Sequence[PairId]], Values],
    sign: int,
    alpha: float,
    pairs: int,
    apart: bool,
) -> Decision:
    """`first` is each case's first pair, and `sign` is -1 where higher values are worse.

    The scale treats both sides alike, so for a change that does nothing it keeps every bet fair.
    """
    values = [value for pair in first.values() for value in pair if value is not None]
    low, high = min(values), max(values)

    def scaled(value: float) -> float:
        distance = (value - (low + high) / 2) / (_ROOM * (high - low) or 1)
        return max(0.0, min(1.0, 0.5 + sign * distance))

    def scores(draws: Sequence[PairId]) -> Values:
        return [
            (None, None) if old is None or new is None else (scaled(old), scaled(new))
            for old, new in measure(draws)
        ]

    cases = [case for case, pair in first.items() if None not in pair] or list(first)
    return SequentialTest(cases, (), "no-net-loss", alpha, pairs, apart).decide(scores)
