"""What each change did to the score, by the best estimate that the run has."""

from statistics import fmean
from typing import NamedTuple

from saddler_git.model.candidates import Candidate
from saddler_git.model.history import History
from saddler_git.model.text import counted


class Gain(NamedTuple):
    mean: float
    """In units of the score."""
    text: str
    method: str


def points(gain: float) -> str:
    return f"{100 * gain:+z.1f} points"


class Gains:
    """No estimate depends on when a case was first run, so only a change can move one."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._tried = len({r.case for r in history.rollouts if r.split == "train"})
        estimates = ((each.number, self._estimate(each)) for each in history.candidates[1:])
        self.over_parent = {number: gain for number, gain in estimates if gain}
        self.over_seed = [0.0]
        """By candidate."""
        for candidate in history.candidates[1:]:
            self.over_seed.append(min(max(self._total(candidate), -1), 1))

    def _estimate(self, candidate: Candidate) -> Gain | None:
        if effect := self._history.effects.get(candidate.number):
            return Gain(effect.mean, str(effect), "on unseen cases, by the latest estimate")
        dev, parent = self._history.dev, candidate.parents[0]
        if candidate.number in dev and parent in dev:
            mean = dev[candidate.number].mean - dev[parent].mean
            return Gain(mean, points(mean), "on the dev cases")
        if not (pairs := candidate.evidence) or not pairs.cases:
            return None
        tried = max(self._tried, len(pairs.cases))
        mean = sum(fmean(case.after) - fmean(case.before) for case in pairs.cases) / tried
        method = (
            f"over the run's {counted(tried, 'train case')}, "
            f"counting only the {len(pairs.cases):,} that it was tried on"
        )
        return Gain(mean, points(mean), method)

    def _total(self, candidate: Candidate) -> float:
        dev = self._history.dev
        if candidate.number in dev and 0 in dev:
            return dev[candidate.number].mean - dev[0].mean
        if candidate.operation == "patch":
            return self.over_seed[candidate.parents[0]] + self._own(candidate)
        return sum(map(self._own, self._history.patches(candidate)))

    def _own(self, patch: Candidate) -> float:
        return gain.mean if (gain := self.over_parent.get(patch.number)) else 0.0
