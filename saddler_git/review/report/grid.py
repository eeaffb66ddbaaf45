"""The report's table of scores by case and candidate. It stores only the cells that were run."""

from collections import defaultdict
from statistics import fmean
from typing import NamedTuple

from saddler_git.model.history import History
from saddler_git.model.steps import Rollout
from saddler_git.model.text import one_line
from saddler_git.model.value import Report


class Cell(NamedTuple):
    column: int
    score: float | None
    """The mean of the valid rollouts."""
    rollouts: int


class Grid(Report, frozen=True):
    cases: list[str]
    splits: list[str]
    rows: list[list[Cell]]
    """One row for each candidate."""
    pass_score: float


def grid(history: History) -> Grid:
    """Train comes before dev. In each, cases whose score changed are first, passing ones last."""
    by_tree: dict[str, dict[str, list[float | None]]] = {c.tree: {} for c in history.candidates}
    splits: dict[str, str] = {}
    for step in history.steps:
        if isinstance(step, Rollout) and step.tree in by_tree and step.stage != "canary":
            by_tree[step.tree].setdefault(step.case, []).append(step.score)
            splits[step.case] = step.split
    means = defaultdict(list)
    for cases in by_tree.values():
        for case, scores in cases.items():
            if (mean := _mean(scores)) is not None:
                means[case].append(mean)

    def interest(case: str) -> tuple[bool, bool, bool]:
        passing = min(means[case], default=0) >= history.started.pass_score
        return splits[case] != "train", len(set(means[case])) < 2, passing

    columns = {case: column for column, case in enumerate(sorted(splits, key=interest))}
    rows = [
        [Cell(columns[case], _mean(s), len(s)) for case, s in by_tree[candidate.tree].items()]
        for candidate in history.candidates
    ]
    names = [one_line(case, 120) for case in columns]
    return Grid(names, [splits[case] for case in columns], rows, history.started.pass_score)


def _mean(scores: list[float | None]) -> float | None:
    valid = [score for score in scores if score is not None]
    return round(fmean(valid), 3) if valid else None
