"""The state of the papers' loop, derived from the history."""

from saddler_git.model.candidates import Candidate
from saddler_git.model.facts import Attacked, Chosen, Drawn
from saddler_git.model.history import History
from saddler_git.search.cursor import Cursor


class LoopState:
    def __init__(self) -> None:
        self._cursor = Cursor()
        self._candidates = 1
        self._parent = 0
        self._settled = 1
        """No older candidate can become `best`: it has lost, or the user has chosen since."""
        self.drawn: set[str] = set()
        self.passing: set[str] = set()
        """Cases whose last run, on the working parent, left nothing to diagnose."""
        self.invalid: set[str] = set()
        """Cases whose last run, on the working parent, got no score."""
        self.evolution_due = False
        self.set_aside: set[int] = set()
        """Not built on again: the user has rolled back past them, or reverted a patch of theirs."""

    def catch_up(self, history: History) -> None:
        for conclusion in self._cursor.new(history.conclusions):
            match conclusion:
                case Candidate():
                    self._candidates += 1
                case Drawn():
                    self._draw(conclusion)
                case Attacked(cases=cases, candidate=child):
                    self.passing -= set(cases)
                    self.evolution_due = child is not None
                case Chosen():
                    self._choose(history, conclusion)

    def unranked(self, history: History) -> list[Candidate]:
        """The accepted candidates that may yet beat `best`, oldest first."""
        newer = history.candidates[max(self._settled, history.best.number + 1) :]
        return [candidate for candidate in newer if candidate.verdict == "accepted"]

    def ranked(self, loser: Candidate) -> None:
        """Skip a candidate from now on, since it would lose to the same `best` again."""
        self._settled = loser.number + 1

    def _draw(self, batch: Drawn) -> None:
        cases = set(batch.cases)
        self.evolution_due = False
        self.drawn |= cases
        self.passing -= cases
        self.passing |= cases.difference(batch.failed, batch.invalid)
        self.invalid -= cases
        self.invalid.update(batch.invalid)

    def _choose(self, history: History, choice: Chosen) -> None:
        chosen = history.candidates[choice.candidate]
        if choice.role == "head":
            self.evolution_due = False
            if chosen.number != self._parent:
                self._parent, self.passing, self.invalid = chosen.number, set(), set()
        elif choice.by_user:
            self._settled = self._candidates
            kept = {ancestor.number for ancestor in history.ancestry(chosen)}
            self.set_aside = set(range(self._candidates)) - kept
        if choice.by_user and chosen.reverts is not None:
            containing = {chosen.reverts}
            for candidate in history.candidates[chosen.reverts : chosen.number]:
                if containing.intersection(candidate.parents):
                    containing.add(candidate.number)
            self.set_aside |= containing
