"""The rules of `--rule`: each turns the tests' results so far into a verdict and a reason."""

from collections.abc import Collection, Sequence
from typing import Literal

from saddler_git.model.candidates import Verdict
from saddler_git.model.text import counted
from saddler_git.model.value import Value
from saddler_git.stats.case_sample import DROP, GAIN, CaseSample
from saddler_git.stats.one_sided import OneSidedTest

Rule = Literal["improves", "no-regression", "strict", "matched"]
_STANDARD_ERRORS = 2
_LOCAL_GAIN = (
    "Of the cases that clearly moved, the gains outweigh the drops. A gain overall is not shown: "
    "a larger loss, spread thinly over the others, is not ruled out."
)


class Finding(Value, frozen=True):
    verdict: Verdict
    reason: str


class GainAndDropTests:
    """Three one-sided tests that share `alpha`: for a gain, a drop, and a drop on dev.

    `apart` says that the two sides of the first pass were measured at different times. The model
    may have changed in between, so that pass only selects suspects.
    """

    def __init__(
        self, cases: Sequence[str], dev: Collection[str], alpha: float, apart: bool
    ) -> None:
        self.samples = [CaseSample(case) for case in cases]
        self._apart, first = apart, int(apart)
        self.gain = OneSidedTest(self.samples, GAIN, 0.5 * alpha, first)
        self.drop = OneSidedTest(self.samples, DROP, 0.4 * alpha, first)
        on_dev = [sample for sample in self.samples if sample.case in dev]
        self.dev_drop = OneSidedTest(on_dev, DROP, 0.1 * alpha, first)

    @property
    def is_outdated(self) -> bool:
        """Whether the only pass was measured apart, and the non-suspects differ beyond noise.

        That suggests a change of model, so a new pass must measure both sides together.
        """
        if not self._apart or any(len(sample.passes) > 1 for sample in self.samples):
            return False
        rest = [d for sample in self.samples if not sample.is_suspect for d in sample.passes]
        return sum(rest) ** 2 > _STANDARD_ERRORS**2 * sum(d * d for d in rest)

    @property
    def has_enough_valid_pairs(self) -> bool:
        """Whether at least half of the cases have a pair that is valid on both sides."""
        scored = sum(len(sample.differences) > sample.invalid for sample in self.samples)
        return 2 * scored >= len(self.samples)

    def finding(self, rule: Rule) -> Finding:
        rules = {
            "improves": self._improves,
            "no-regression": self._no_regression,
            "strict": self._strict,
            "matched": self._matched,
        }
        return self._qualified(rules[rule]())

    def dev_finding(self) -> Finding:
        if self.dev_drop.net_shown:
            return self._qualified(Finding("rejected", "A net drop is shown on dev."))
        return self._qualified(Finding("accepted", "No drop is shown on dev."))

    def _improves(self) -> Finding:
        if self.drop.net_shown:
            return Finding("rejected", "A net drop is shown.")
        if self.gain.net_shown:
            return Finding(
                "accepted", "A net gain is shown." if self.gain.outweighs_noise else _LOCAL_GAIN
            )
        if not any(any(sample.differences) for sample in self.samples):
            return Finding("rejected", "No case scored differently.")
        if self.gain.shown:
            return Finding("inconclusive", "Some cases gained, but no net gain is shown.")
        return Finding("inconclusive", "No gain is shown: luck can explain the differences.")

    def _no_regression(self) -> Finding:
        suspects = counted(len(self.drop.suspects), "case")
        if self.drop.shown:
            where = f"on {suspects}" if self.drop.suspects else "overall"
            return Finding("rejected", f"A drop is shown {where}.")
        if self.drop.suspects:
            return Finding("inconclusive", f"A drop on {suspects} is neither shown nor cleared.")
        return Finding("accepted", "No drop is shown.")

    def _strict(self) -> Finding:
        both = self._no_regression(), self._improves()
        for verdict in ("rejected", "inconclusive"):
            if failed := [finding for finding in both if finding.verdict == verdict]:
                return failed[0]
        return Finding("accepted", " ".join(finding.reason for finding in both))

    def _matched(self) -> Finding:
        caveat = "in one pass. This rule has no error control."
        if round(sum(sum(sample.passes) for sample in self.samples), 6) > 0:
            return Finding("accepted", f"The mean is higher {caveat}")
        return Finding("rejected", f"The mean is not higher {caveat}")

    def _qualified(self, finding: Finding) -> Finding:
        """Make the finding inconclusive where it could be due to invalid or outdated scores."""
        if not any(sample.drawn for sample in self.samples):
            return Finding("inconclusive", "The first pass did not finish.")
        if not self.has_enough_valid_pairs:
            return Finding("inconclusive", "Most cases have no valid pair.")
        if finding.verdict == "accepted" and self.is_outdated:
            return Finding("inconclusive", "Fresh pairs do not bear out the stored first pass.")
        invalid = sum(sample.invalid for sample in self.samples)
        if invalid and finding.verdict != "accepted":
            lost = f"{counted(invalid, 'invalid rollout')} of the change scored 0"
            return Finding("inconclusive", f"{finding.reason} That is with {lost}.")
        return finding
