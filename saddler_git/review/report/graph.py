"""The EvoDAG as a drawing: a row for each candidate, oldest first."""

from collections.abc import Sequence
from dataclasses import dataclass

from saddler_git.engine.graph_layout import lay_out
from saddler_git.model.candidates import Candidate

ROW = 28
"""Pixels, as in the style sheet."""

_LANE, _WIDEST, _MARGIN = 16, 144, 14


@dataclass(frozen=True)
class Edge:
    child: int
    path: str


@dataclass(frozen=True)
class Graph:
    width: float
    height: int
    nodes: list[tuple[float, int]]
    edges: list[Edge]


def draw(candidates: Sequence[Candidate]) -> Graph:
    lanes = [row.lane for row in lay_out(candidates)]
    pitch = min(_LANE, _WIDEST / (max(lanes) or 1))
    nodes = [
        (round(_MARGIN + lane * pitch, 1), row * ROW + ROW // 2) for row, lane in enumerate(lanes)
    ]
    edges = [
        Edge(child.number, _path(nodes[parent], nodes[child.number]))
        for child in candidates
        for parent in child.parents
    ]
    return Graph(max(x for x, _ in nodes) + _MARGIN, len(nodes) * ROW, nodes, edges)


def _path(parent: tuple[float, int], child: tuple[float, int]) -> str:
    """Down the parent's lane, and across in the last row."""
    (x, y), (to_x, to_y) = parent, child
    return f"M{x} {y}V{to_y - ROW // 2}Q{x} {to_y} {to_x} {to_y}"
