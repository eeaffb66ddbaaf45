"""The layout of the EvoDAG, for `log` and the report: a row for each candidate, oldest first."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

from saddler_git.model.candidates import Candidate


class GraphRow(NamedTuple):
    lane: int
    parents: list[int]
    """The lanes of its parents."""
    above: set[int]
    """The lanes in which a line comes into this row."""
    below: set[int]


def lay_out(candidates: Sequence[Candidate]) -> Iterator[GraphRow]:
    """A candidate keeps its lane until its last child, which may take it over."""
    last_child = {parent: c.number for c in candidates for parent in c.parents}
    lane_of: dict[int, int] = {}
    for child in candidates:
        above, parents = set(lane_of.values()), [lane_of[parent] for parent in child.parents]
        freed = [lane_of.pop(p) for p in child.parents if last_child[p] == child.number]
        lane = min(freed, default=next(lane for lane in count() if lane not in above))
        if child.number in last_child:
            lane_of[child.number] = lane
        yield GraphRow(lane, parents, above, set(lane_of.values()))
