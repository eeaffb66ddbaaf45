"""What `accept` finds."""

from collections.abc import Iterable
from statistics import fmean
from typing import Literal

from saddler_git.model.candidates import Verdict
from saddler_git.model.comparison import CaseChange
from saddler_git.model.money import Spend
from saddler_git.model.value import Report
from saddler_git.stats.rules import Rule, Ruling

Status = Literal["passed", "failed", "undecided", "skipped", "manual"]
_STATUSES: dict[Verdict, Status] = {
    "accepted": "passed",
    "inconclusive": "undecided",
    "rejected": "failed",
}
"""From the best verdict to the worst."""


class Gate(Report, frozen=True):
    name: str
    passed: bool | None
    """None where it was skipped, or is a person's to decide."""
    status: Status
    reason: str
    """One sentence a line. It may quote a path or a case id, so it is untrusted text."""

    @classmethod
    def of(cls, name: str, ruling: Ruling) -> "Gate":
        return cls(name, ruling.verdict == "accepted", _STATUSES[ruling.verdict], ruling.reason)


class Review(Report, frozen=True, kw_only=True):
    verdict: Verdict
    rule: Rule
    base: str
    head: str
    gates: tuple[Gate, ...]
    pairs: int = 0
    base_score: float | None = None
    head_score: float | None = None
    fixed: tuple[str, ...] = ()
    regressed: tuple[str, ...] = ()
    cases: tuple[CaseChange, ...] = ()
    """Every case's scores. A flip that is not in `fixed` or `regressed` may be luck."""
    dropped: int = 0
    invalid: int = 0
    limit: str | None = None
    """The limit that left no room for more."""
    notes: tuple[str, ...] = ()
    spend: Spend = Spend()

    def flips(self) -> list[tuple[str, str, str, str]]:
        """What is shown to have changed, worst first: the word, the case, before and after."""
        cases = {change.case: change for change in self.cases}
        return [
            (word, case, tally_of(cases[case].before), tally_of(cases[case].after))
            for word, named in (("regressed", self.regressed), ("fixed", self.fixed))
            for case in named
        ]


def tally_of(scores: tuple[float, ...]) -> str:
    """`2/3` for passes and failures, else the mean."""
    if set(scores) <= {0, 1}:
        return f"{sum(scores):.0f}/{len(scores)}"
    return f"{fmean(scores):.2f}"


def joined(rulings: Iterable[Ruling]) -> Ruling:
    """The worst verdict, with the reasons for it."""
    ranked = sorted(rulings, key=lambda ruling: list(_STATUSES).index(ruling.verdict))
    verdict = ranked[-1].verdict
    return Ruling(verdict, "\n".join(r.reason for r in ranked if r.verdict == verdict))
