"""What each rule makes of the evidence so far."""

from collections.abc import Collection, Sequence
from typing import Literal

from saddler_git.model.candidates import Verdict
from saddler_git.model.text import counted
from saddler_git.model.value import Value
from saddler_git.stats.signs import Signs
from saddler_git.stats.tally import DROP, GAIN, Tally

Rule = Literal["improves", "no-regression", "strict", "matched"]
_STANDARD_ERRORS = 2
_LOCAL = (
    "Of the cases that clearly moved, the gains outweigh the drops. A gain overall is not shown: "
    "a larger loss, spread thinly over the others, is not ruled out."
)


class Ruling(Value, frozen=True):
    verdict: Verdict
    reason: str


class Evidence:
    """All tallies, with `alpha` shared among the three things that they can show.

    If the sides of the first pass were measured `apart`, the model may have changed in between.
    That pass then only says which cases to look at.
    """

    def __init__(
        self, cases: Sequence[str], dev: Collection[str], alpha: float, apart: bool
    ) -> None:
        self.tallies = [Tally(case) for case in cases]
        self._apart, first = apart, int(apart)
        self.gain = Signs(self.tallies, GAIN, 0.5 * alpha, first)
        self.drop = Signs(self.tallies, DROP, 0.4 * alpha, first)
        self.dev_drop = Signs([t for t in self.tallies if t.case in dev], DROP, 0.1 * alpha, first)

    @property
    def is_outdated(self) -> bool:
        """Whether the only pass was measured apart, and leans in a way that no suspect explains.

        Then it may have missed cases as well, so a pass with both sides together must follow.
        """
        if not self._apart or any(len(tally.passes) > 1 for tally in self.tallies):
            return False
        rest = [d for tally in self.tallies if not tally.holds for d in tally.passes]
        return sum(rest) ** 2 > _STANDARD_ERRORS**2 * sum(d * d for d in rest)

    @property
    def is_sound(self) -> bool:
        """Whether at least half of the cases have a pair that is valid on both sides."""
        scored = sum(len(tally.differences) > tally.invalid for tally in self.tallies)
        return 2 * scored >= len(self.tallies)

    def ruling(self, rule: Rule) -> Ruling:
        rules = {
            "improves": self._improves,
            "no-regression": self._no_regression,
            "strict": self._strict,
            "matched": self._matched,
        }
        return self._despite_gaps(rules[rule]())

    def dev_ruling(self) -> Ruling:
        if self.dev_drop.net_shown:
            return self._despite_gaps(Ruling("rejected", "A net drop is shown on dev."))
        return self._despite_gaps(Ruling("accepted", "No drop is shown on dev."))

    def _improves(self) -> Ruling:
        if self.drop.net_shown:
            return Ruling("rejected", "A net drop is shown.")
        if self.gain.net_shown:
            return Ruling(
                "accepted", "A net gain is shown." if self.gain.outweighs_noise else _LOCAL
            )
        if not any(any(tally.differences) for tally in self.tallies):
            return Ruling("rejected", "No case scored differently.")
        if self.gain.shown:
            return Ruling("inconclusive", "Some cases gained, but no net gain is shown.")
        return Ruling("inconclusive", "No gain is shown: luck can explain the differences.")

    def _no_regression(self) -> Ruling:
        suspects = counted(len(self.drop.suspects), "case")
        if self.drop.shown:
            where = f"on {suspects}" if self.drop.suspects else "overall"
            return Ruling("rejected", f"A drop is shown {where}.")
        if self.drop.suspects:
            return Ruling("inconclusive", f"A drop on {suspects} is neither shown nor cleared.")
        return Ruling("accepted", "No drop is shown.")

    def _strict(self) -> Ruling:
        both = self._no_regression(), self._improves()
        for verdict in ("rejected", "inconclusive"):
            if failed := [ruling for ruling in both if ruling.verdict == verdict]:
                return failed[0]
        return Ruling("accepted", " ".join(ruling.reason for ruling in both))

    def _matched(self) -> Ruling:
        caveat = "in one pass. This rule has no error control."
        if round(sum(sum(tally.passes) for tally in self.tallies), 6) > 0:
            return Ruling("accepted", f"The mean is higher {caveat}")
        return Ruling("rejected", f"The mean is not higher {caveat}")

    def _despite_gaps(self, ruling: Ruling) -> Ruling:
        """A lost or outdated score never helps the change, and is no proof against it either."""
        if not any(tally.drawn for tally in self.tallies):
            return Ruling("inconclusive", "The first pass did not finish.")
        if not self.is_sound:
            return Ruling("inconclusive", "Most cases have no valid pair.")
        if ruling.verdict == "accepted" and self.is_outdated:
            return Ruling("inconclusive", "Fresh pairs do not bear out the stored first pass.")
        invalid = sum(tally.invalid for tally in self.tallies)
        if invalid and ruling.verdict != "accepted":
            lost = f"{counted(invalid, 'invalid rollout')} of the change scored 0"
            return Ruling("inconclusive", f"{ruling.reason} That is with {lost}.")
        return ruling
