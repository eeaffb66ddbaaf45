"""The layout of the EvoDAG, for `log` and the report: a row for each candidate, oldest first."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

from saddler_git.model.candidates import Candidate


class Row(NamedTuple):
    lane: int
    parents: list[int]
    """The lanes that they are in."""
    above: set[int]
    """The lanes in which a line comes into this row."""
    below: set[int]


def lay_out(candidates: Sequence[Candidate]) -> Iterator[Row]:
    """A candidate holds its lane until its last child, which may take it over."""
    last_child = {parent: c.number for c in candidates for parent in c.parents}
    held: dict[int, int] = {}
    for child in candidates:
        above, parents = set(held.values()), [held[parent] for parent in child.parents]
        freed = [held.pop(p) for p in child.parents if last_child[p] == child.number]
        lane = min(freed, default=next(lane for lane in count() if lane not in above))
        if child.number in last_child:
            held[child.number] = lane
        yield Row(lane, parents, above, set(held.values()))
