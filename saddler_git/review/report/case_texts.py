"""What `report --cases` adds to the page: train cases' text, and a rollout for each cell."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from saddler_git.config.cases.answers import as_text
from saddler_git.engine.rollout_text import Entry, RolloutText, case_parts, read_texts, shortened
from saddler_git.evodag.traces import TraceStore
from saddler_git.model.cases import Case
from saddler_git.model.steps import Rollout
from saddler_git.model.text import counted, one_line, printable
from saddler_git.review.report.grid import Grid

CASE_CHARACTERS = 12_000_000
"""The most characters of case text in the page."""
_LONGEST = 4000
_MOST_ENTRIES = 200
_CHARACTERS_AROUND_AN_ENTRY = 30


@dataclass(frozen=True)
class CaseSource:
    train: dict[str, Case]
    traces: TraceStore
    mask: Callable[[str], str]
    """Traces were masked when they were stored, but case files are as the user wrote them."""


class CaseTexts:
    """Each text is stored once and named by its index, since rollouts repeat their prompts."""

    def __init__(self, grid: Grid, source: CaseSource) -> None:
        self._grid, self._source = grid, source
        self._indexes: dict[str, int] = {}
        self._room = CASE_CHARACTERS
        self._cases: dict[int, object] = {}
        self._rollouts: dict[str, object] = {}
        wanted = dict(self._most_useful_first())
        texts = read_texts(source.traces, list(wanted.values()))
        for (cell, rollout), text in zip(wanted.items(), texts, strict=True):
            self._add(cell, rollout, text)
            if self._room <= 0:
                break
        self.left_out = len(wanted) - len(self._rollouts)

    def data(self) -> dict[str, object]:
        return {"texts": list(self._indexes), "cases": self._cases, "rollouts": self._rollouts}

    def preview(self, case: str) -> str:
        known = self._source.train.get(case)
        if known is None or known.input is None:
            return ""
        return one_line(self._source.mask(as_text(known.input)), 200)

    def _most_useful_first(self) -> Iterator[tuple[tuple[int, str], Rollout]]:
        """The seed and `best` on the cases that still fail, then on the others, then the rest."""
        grid = self._grid
        cases = dict.fromkeys([*(failure.case for failure in grid.failures), *grid.columns])
        nearest = {case: grid.row_of(grid.nearest[case][0].tree) for case in cases}
        cells = [(row, case) for case in cases for row in (nearest[case], 0)]
        cells += [(row, case) for row in range(len(grid.rows))[::-1] for case in grid.rows[row]]
        for row, case in cells:
            rollouts = grid.nearest[case] if row == nearest[case] else grid.rows[row].get(case)
            # A case that has since moved to another split stays out too.
            if rollouts and grid.splits[case] == "train" and case in self._source.train:
                yield (row, case), min(reversed(rollouts), key=_failures_first)

    def _add(self, cell: tuple[int, str], rollout: Rollout, text: RolloutText) -> None:
        row, column = cell[0], self._grid.columns[cell[1]]
        if column not in self._cases:
            self._cases[column] = self._entries(self._of_case(self._source.train[rollout.case]))
        results = {"Output": text.output, "Feedback": text.feedback, "Metrics": text.metrics}
        self._rollouts[f"{row}:{column}"] = {
            "on": self._grid.patches.name(rollout.tree),
            "score": rollout.score,
            "hasTrace": text.output is not None,
            "results": self._entries([Entry("message", n, t) for n, t in results.items() if t]),
            "steps": self._entries(text.entries),
        }

    def _of_case(self, case: Case) -> list[Entry]:
        mask = self._source.mask
        return [Entry("message", label, mask(content)) for label, content in case_parts(case)]

    def _entries(self, entries: list[Entry]) -> list[list[int]]:
        if (more := len(entries) - _MOST_ENTRIES) > 0:
            gap = Entry("message", f"{counted(more, 'more step')} left out", "")
            entries = [*entries[: _MOST_ENTRIES // 2], gap, *entries[-_MOST_ENTRIES // 2 :]]
        self._room -= _CHARACTERS_AROUND_AN_ENTRY * (len(entries) + 1)
        return [list(map(self._index, entry)) for entry in entries]

    def _index(self, content: str) -> int:
        content = printable(shortened(content.rstrip(), _LONGEST))
        if content not in self._indexes:
            self._indexes[content] = len(self._indexes)
            self._room -= len(content)
        return self._indexes[content]


def _failures_first(rollout: Rollout) -> tuple[bool, float]:
    return rollout.score is None, rollout.score_or_zero
