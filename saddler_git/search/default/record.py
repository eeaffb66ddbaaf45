"""The history, indexed for the search. It reads only what is new, and holds nothing of its own."""

import math
from collections import Counter, defaultdict

from saddler_git.model.candidates import Candidate
from saddler_git.model.events import Conclusion
from saddler_git.model.facts import Attacked, Sighted
from saddler_git.model.findings import Checked, Cured, Proposed, Spared
from saddler_git.model.history import History
from saddler_git.model.lab import Lab
from saddler_git.model.steps import Rollout
from saddler_git.search.cursor import Cursor
from saddler_git.search.default import labels

Changes = frozenset[int]
"""The patches in a tree, and the user's own commits merged into it, by candidate number."""
NO_CHANGES: Changes = frozenset()

REPEATS_FOR_NOISE = 8
REPEATS_FOR_DETERMINISM = 14
"""This many repeats all agree by chance in 2% of runs where one in four would differ."""
REPEATS_OF_A_CASE = 2
"""No more count towards that: a case that is beyond the model fails alike in any harness."""
FRUITLESS = 5
"""The tries that an attempt counts for if no patch came of it: a third would fare no better."""
FIRST_LOOKS = 10
"""It takes this many cases to outweigh the guess that half of them fail."""
COARSEST_GRAIN, FINEST_GRAIN = 1 / 2, 1 / 64


class Record:
    def __init__(self, lab: Lab) -> None:
        self.history: History = lab.history
        self.train = lab.dice.rng("train").sample(lab.train, len(lab.train))
        self.dev = lab.dice.rng("dev").sample(lab.dev, len(lab.dev))
        self.rollouts: dict[str, list[Rollout]] = {}
        """By case."""
        self.seen: list[str] = []
        """The train cases that were run."""
        self.on_tree: dict[str, list[Rollout]] = defaultdict(list)
        self.runs: Counter[tuple[str, str]] = Counter()
        """By tree and case."""
        self.held: dict[str, Changes] = {self.history.seed.tree: NO_CHANGES}
        """By tree, once it is committed."""
        self.fixers: dict[str, set[int]] = defaultdict(set)
        """By case: the changes that were kept for curing it."""
        self.label: dict[str, str] = {}
        """By rollout key."""
        self.labels = labels.Labels()
        self.pending: dict[str, Proposed] = {}
        self.attempts: list[Attacked] = []
        """Less those that were lost to a failing optimizer, which say nothing of their cases."""
        self.spared: set[int] = set()
        self.culprits: set[int] = set()
        self.checks: list[Checked] = []
        self.fractional = False
        self.repeats = 0
        self.failing = 0.5
        """The share of the score that train cases lost when they were first run, in tenths."""
        self.tries: Counter[str] = Counter()
        """By case: how often it was shown to the optimizer."""
        self._attempts: list[Attacked] = []
        self._failed_sessions = 0
        self._squares = 0.0
        self._repeated: Counter[str] = Counter()
        self._varied_repeats = 0
        self._last_score: dict[tuple[str, str], float] = {}
        self._tree_of: dict[str, str] = {}
        self._sightings: list[labels.Sighting] = []
        self._losses: list[float] = []
        self._learnt_from = 0, 0
        self._rollouts, self._sessions, self._conclusions = Cursor(), Cursor(), Cursor()

    @property
    def kept(self) -> Changes:
        return self.held[self.history.head.tree]

    @property
    def deterministic(self) -> bool:
        enough = min(REPEATS_FOR_DETERMINISM, REPEATS_OF_A_CASE * len(self.train))
        return self._varied_repeats >= enough and not self._squares

    @property
    def grain(self) -> float:
        """The least difference of scores that is more than noise: two standard deviations."""
        if self.repeats < REPEATS_FOR_NOISE or not self.fractional:
            return COARSEST_GRAIN
        noise = max(2 * math.sqrt(self._squares / (2 * self.repeats)), FINEST_GRAIN)
        return min(2.0 ** round(math.log2(noise)), COARSEST_GRAIN)

    def name(self, rollout: Rollout) -> str | None:
        """Its label, if that says something."""
        label = self.label.get(rollout.key)
        return label if self.labels.telling and label != self.labels.catch_all else None

    def unseen(self, cases: list[str], most: int) -> list[str]:
        """The next cases of `train` or `dev` that were never run."""
        found: list[str] = []
        for case in cases:
            if len(found) >= most:
                break
            if case not in self.rollouts:
                found.append(case)
        return found

    def catch_up(self) -> set[str]:
        """Returns the cases of which something new is known."""
        # An outage and its retry share a key, and the score is what counts. A lost check on the
        # set-up is never retried, and says nothing of its tree.
        steps: dict[str, Rollout] = {}
        for rollout in self._rollouts.new(self.history.rollouts):
            is_first = rollout.key not in steps and rollout.stage not in ("control", "canary")
            if rollout.score is not None or is_first:
                steps[rollout.key] = rollout
        changed = {self._add(rollout) for rollout in steps.values() if rollout.split != "test"}
        for session in self._sessions.new(self.history.sessions):
            self._failed_sessions += session.kind == "diagnose" and session.status == "failed"
        conclusions = self._conclusions.new(self.history.conclusions)
        for conclusion in conclusions:
            self._conclude(conclusion)
            if isinstance(conclusion, Candidate):
                changed.update(rollout.case for rollout in self.on_tree[conclusion.tree])
        if any(isinstance(conclusion, Attacked | Proposed) for conclusion in conclusions):
            self._count_tries()
        counts = _settled(len(self._sightings)), _settled(len(self._losses))
        if counts != self._learnt_from:
            self.labels = labels.learn(self._sightings[: counts[0]])
            failing = (sum(self._losses[: counts[1]]) + FIRST_LOOKS / 2) / (counts[1] + FIRST_LOOKS)
            self.failing, self._learnt_from = min(max(round(failing, 1), 0.1), 0.8), counts
        return changed

    def _count_tries(self) -> None:
        self.attempts, self.tries, excused = [], Counter(), self._failed_sessions
        for attempt in self._attempts:
            if attempt.candidate is None and excused:
                excused -= 1
                continue
            self.attempts.append(attempt)
            for case in attempt.cases:
                self.tries[case] += FRUITLESS if attempt.candidate is None else 1

    def _add(self, rollout: Rollout) -> str:
        if rollout.case not in self.rollouts and rollout.split == "train":
            self.seen.append(rollout.case)
            if rollout.score is not None:
                self._losses.append(max(1 - rollout.score / self.history.started.pass_score, 0))
        self.rollouts.setdefault(rollout.case, []).append(rollout)
        self.on_tree[rollout.tree].append(rollout)
        self.runs[rollout.tree, rollout.case] += 1
        self._tree_of[rollout.key] = rollout.tree
        if (score := rollout.score) is not None:
            self.fractional |= 0 < score < 1
            if (last := self._last_score.get((rollout.tree, rollout.case))) is not None:
                self.repeats += 1
                self._repeated[rollout.case] += 1
                self._varied_repeats += self._repeated[rollout.case] <= REPEATS_OF_A_CASE
                self._squares += (score - last) ** 2
            self._last_score[rollout.tree, rollout.case] = score
        return rollout.case

    def _conclude(self, conclusion: Conclusion) -> None:
        match conclusion:
            case Candidate():
                self._commit(conclusion)
            case Sighted() if conclusion.rollout not in self.label:
                self.label[conclusion.rollout] = conclusion.pattern
                tree, case = self._tree_of[conclusion.rollout], conclusion.case
                era = tree if tree in self.pending else len(self.fixers[case])
                self._sightings.append(
                    labels.Sighting(conclusion.pattern, case, era, conclusion.by_model)
                )
            case Proposed():
                self.pending[conclusion.patch.tree] = conclusion
            case Attacked():
                self._attempts.append(conclusion)
            case Cured():
                for case in conclusion.cases:
                    self.fixers[case].add(conclusion.candidate)
            case Spared():
                self.spared.add(conclusion.candidate)
            case Checked():
                self.checks.append(conclusion)

    def _commit(self, candidate: Candidate) -> None:
        history = self.history
        self.pending.pop(candidate.tree, None)
        if candidate.operation == "patch":
            parent = history.candidates[candidate.parents[0]]
            self.held[candidate.tree] = self.held[parent.tree] | {candidate.number}
        else:
            self.held[candidate.tree] = changes(history, candidate)
        if candidate.reverts is not None:
            self.culprits.add(candidate.reverts)
        if candidate.operation == "merge" and candidate.evidence:
            # The user may have merged in what this search did not confirm.
            held = self.held[candidate.tree]
            added = held - self.held[history.candidates[candidate.parents[0]].tree]
            for case in candidate.evidence.flipped("fixed"):
                if not held & self.fixers[case]:
                    self.fixers[case] |= added


def _settled(count: int) -> int:
    """It stands until `count` has grown by about a fifth, so that little is learnt anew."""
    shift = max(count.bit_length() - 3, 0)
    return count >> shift << shift


def changes(history: History, candidate: Candidate) -> Changes:
    outsiders = (ancestor for ancestor in history.ancestry(candidate) if ancestor.outsider)
    return frozenset(change.number for change in (*history.patches(candidate), *outsiders))
