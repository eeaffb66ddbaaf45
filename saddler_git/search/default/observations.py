"""What a run has seen so far: its patches, which tree holds which of them, and the rollouts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from saddler_git.model.candidates import Candidate
from saddler_git.model.facts import Attacked, Chosen, Doubted, GivenUp, Sighted
from saddler_git.model.findings import Combined, Proposed
from saddler_git.model.history import History
from saddler_git.model.steps import TRY, Rollout
from saddler_git.search.cursor import Cursor

Selection = frozenset[int]
"""Some of a run's changes, by their places in `Observations.changes`."""

_REPEATS_THAT_AGREE = 12
"""An agent with any noise to speak of would have differed from itself by then."""
_USUAL_DISAGREEMENT = 0.15
"""The share of repeats that differ for a usual agent."""


def is_evidence(rollout: Rollout) -> bool:
    """An outage says nothing of the harness, and nor does a judge that failed."""
    return rollout.status != "outage" and not rollout.unjudged


@dataclass
class Change:
    """A patch, or a commit of the user's own that was merged in: the trees before and after."""

    before: str
    after: str
    proposal: Proposed | None = None
    candidate: Candidate | None = None
    """None until it has a verdict."""
    by_user: bool = False
    """The user merged it in, so the search never takes it out."""
    rollouts: int = 0

    @property
    def shown(self) -> tuple[str, ...]:
        return self.proposal.shown if self.proposal else ()

    @property
    def pattern(self) -> str | None:
        return self.proposal.pattern if self.proposal else None

    @property
    def broad(self) -> bool:
        return self.proposal is not None and self.proposal.patch.broad


class Observations:
    """Follows one history. A new one sees exactly what one that was kept since the start sees."""

    def __init__(self, history: History, train: Sequence[str], dev: Sequence[str] = ()) -> None:
        self.history, self.cases, self.train = history, [*train, *dev], set(train)
        self.begun = False
        """This search has closed a round of the run."""
        self.changes: list[Change] = []
        self.trees: dict[str, Selection] = {history.seed.tree: frozenset()}
        self.head: Selection = frozenset()
        """The changes in the working parent."""
        self.dropped: set[int] = set()
        """Changes that were taken out of the working parent, and do not return by themselves."""
        self.rollouts: dict[str, list[Rollout]] = {}
        """By case, oldest first."""
        self.failures: list[Rollout] = []
        """Those of train cases, oldest first."""
        self.runs: Counter[tuple[str, str]] = Counter()
        """By tree and case."""
        self.names: dict[str, list[str]] = {}
        """The patterns of each named failure, by the rollout's key."""
        self.named_cases: set[str] = set()
        self.attempts: list[tuple[str | None, tuple[str, ...]]] = []
        """The pattern and the cases shown, each time that a patch was asked for."""
        self.given_up: list[GivenUp] = []
        self.doubted: set[str] = set()
        self._members: dict[str, dict[str, None]] = {}
        self._named_by_model: set[str] = set()
        self._repeat_agrees: Counter[bool] = Counter()
        self._last_score: dict[tuple[str, str], float] = {}
        self._of_candidate: dict[int, int] = {}
        self._of_tree: dict[str, int] = {}
        self._new_conclusions, self._new_rollouts = Cursor(), Cursor()

    @property
    def deterministic(self) -> bool:
        return self._repeat_agrees[True] >= _REPEATS_THAT_AGREE and not self._repeat_agrees[False]

    @property
    def steadiness(self) -> float:
        """From 0 for an agent with the usual noise or more, to 1 for a deterministic one."""
        differ = (self._repeat_agrees[False] + 0.5) / (self._repeat_agrees.total() + 3)
        return max(1 - differ / _USUAL_DISAGREEMENT, 0)

    @property
    def names_are_free(self) -> bool:
        """The optimizer names no failures, so every one is named after its feedback."""
        return bool(self._members) and not self._named_by_model

    @property
    def undecided(self) -> Selection:
        """Patches outside the working parent that may yet join it."""
        return frozenset(
            number
            for number, change in enumerate(self.changes)
            if number not in self.head
            and number not in self.dropped
            and change.proposal is not None
            and (change.candidate is None or change.candidate.verdict == "inconclusive")
        )

    def patterns(self) -> dict[str, list[str]]:
        """Each pattern's cases. Feedback that over a third of them share names no one cause."""
        return {
            name: list(cases)
            for name, cases in self._members.items()
            if name in self._named_by_model or 3 * len(cases) <= len(self.named_cases)
        }

    def failed(self, rollout: Rollout) -> bool:
        return rollout.score is not None and rollout.score < self.history.started.pass_score

    def selection(self, candidate: Candidate) -> Selection:
        merged = (each for each in self.history.ancestry(candidate) if each.outsider)
        parts = (*self.history.patches(candidate), *merged)
        return frozenset(self._of_candidate[part.number] for part in parts)

    def catch_up(self) -> None:
        for conclusion in self._new_conclusions.new(self.history.conclusions):
            self._concluded(conclusion)
        for rollout in self._new_rollouts.new(self.history.rollouts):
            if rollout.tree in self.trees and rollout.stage != TRY:
                # An outage is no evidence, but it is counted, or its case would be run for ever.
                self.runs[rollout.tree, rollout.case] += 1
                if is_evidence(rollout):
                    self._ran(rollout)

    def _concluded(self, conclusion: object) -> None:
        match conclusion:
            case Proposed(patch=patch) if patch.tree not in self._of_tree:
                parent = self.history.candidates[conclusion.parent]
                number = self._add(Change(parent.tree, patch.tree, conclusion))
                self.trees.setdefault(patch.tree, self.selection(parent) | {number})
                self.attempts.append((conclusion.pattern, conclusion.shown))
                if self.selection(parent) & self.dropped:  # it was rolled back meanwhile
                    self.dropped.add(number)
            case Proposed():  # the optimizer repeated a patch
                self.attempts.append((conclusion.pattern, conclusion.shown))
            case Candidate():
                self._committed(conclusion)
            case Combined():
                self.begun = True
                held = frozenset(self._of_tree[tree] for tree in conclusion.changes)
                self.trees.setdefault(conclusion.tree, held)
            case Chosen(role="head"):
                self._moved_head(conclusion)
            case Sighted():
                self._sighted(conclusion)
            case Attacked(candidate=None):
                self.attempts.append((conclusion.pattern, conclusion.cases))
            case GivenUp():
                self.given_up.append(conclusion)
            case Doubted():
                self.doubted.add(conclusion.case)

    def _add(self, change: Change) -> int:
        self._of_tree[change.after] = len(self.changes)
        self.changes.append(change)
        return len(self.changes) - 1

    def _committed(self, candidate: Candidate) -> None:
        if candidate.operation == "patch" or candidate.outsider:
            if (number := self._of_tree.get(candidate.tree)) is None:
                parent = self.history.candidates[candidate.parents[0]]
                number = self._add(Change(parent.tree, candidate.tree))
            self.changes[number].candidate = candidate
            self._of_candidate[candidate.number] = number
        self.trees.setdefault(candidate.tree, self.selection(candidate))

    def _moved_head(self, choice: Chosen) -> None:
        old, self.head = self.head, self.selection(self.history.candidates[choice.candidate])
        self.dropped = (self.dropped | old) - self.head
        if choice.by_user:
            for number in self.head - old:
                self.changes[number].by_user = True
            # What was written on top of a patch that the user took out goes with it.
            gone = old - self.head
            self.dropped |= {n for n in self.undecided if self.trees[self.changes[n].before] & gone}

    def _sighted(self, sighting: Sighted) -> None:
        self.names.setdefault(sighting.rollout, []).append(sighting.pattern)
        self.named_cases.add(sighting.case)
        self._members.setdefault(sighting.pattern, {})[sighting.case] = None
        if sighting.by_model:
            self._named_by_model.add(sighting.pattern)

    def _ran(self, rollout: Rollout) -> None:
        self.rollouts.setdefault(rollout.case, []).append(rollout)
        if rollout.split == "train" and self.failed(rollout):
            self.failures.append(rollout)
        key = rollout.tree, rollout.case
        for number in self.trees[rollout.tree]:
            self.changes[number].rollouts += 1
        if rollout.score is not None:
            if key in self._last_score:
                self._repeat_agrees[self._last_score[key] == rollout.score] += 1
            self._last_score[key] = rollout.score
