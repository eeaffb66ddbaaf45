"""What is left of the budget, counted in rollouts whichever limits are set."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from saddler_git.model.history import History
from saddler_git.model.steps import Rollout, Session
from saddler_git.search.cursor import Cursor

CHEAPEST_PATCH, USUAL_PATCH, DEAREST_PATCH = 4, 10, 30
"""In rollouts. The usual price holds until one is seen. The bounds hold where the budget limits
only one of the two, for the other is not free to the user either."""
LEAST_RESERVE, MOST_RESERVE, RESERVE = 12, 24, 0.2
"""Rollouts held back for the check against the seed, which takes eight if every pair is a win."""


@dataclass
class _Meter:
    """One kind of step, in one unit."""

    steps: int = 0
    unknown: int = 0
    reported: float = 0.0
    dearest: float = 0.0

    def add(self, amount: float | None) -> None:
        self.steps += 1
        self.unknown += amount is None
        self.reported += amount or 0.0
        self.dearest = max(self.dearest, amount or 0.0)

    @property
    def used(self) -> float:
        return self.reported + self.unknown * self.dearest


class _Limit(NamedTuple):
    name: str
    total: float
    left: float
    rollout: float
    patch: float
    labelling: float = 0.0


class Purse:
    def __init__(self, history: History) -> None:
        self._history = history
        self._rollouts, self._sessions = Cursor(), Cursor()
        self._meters = {
            (unit, kind): _Meter()
            for unit in ("usd", "tokens", "minutes")
            for kind in ("rollout", "label", "patch")
        }
        self.patch: float = USUAL_PATCH
        """The price of a patch, in rollouts."""
        self._labellings = 0
        self._limits: list[_Limit] = []

    def catch_up(self) -> None:
        history, budget, spend = self._history, self._history.budget, self._history.spend
        for rollout in self._rollouts.new(history.rollouts):
            self._meter("rollout", rollout)
        for session in self._sessions.new(history.sessions):
            self._labellings += session.kind == "extract"
            self._meter("label" if session.kind in ("extract", "normalize") else "patch", session)
        self._limits = []
        if (cap := budget.iterations) is not None:
            self._limits.append(_Limit("iterations", cap, cap - spend.iterations, 0, 1))
        if (cap := budget.rollouts) is not None:
            self._limits.append(_Limit("rollouts", cap, cap - spend.rollouts, 1, 0))
        for unit in ("usd", "tokens", "minutes"):
            if (amount := getattr(budget, unit)) is not None:
                self._limits.append(self._priced(unit, amount))
        self.patch = self._exchange()

    @property
    def whole(self) -> float:
        """The rollouts that the whole budget would buy."""
        return min((x.total / x.rollout for x in self._limits if x.rollout), default=math.inf)

    @property
    def left(self) -> float:
        """The rollouts that can still be bought."""
        return self._after(0)

    def spare(self, patches: int = 0) -> float:
        """The rollouts left after this many patches and the reserve. Negative if out of reach."""
        return self._after(patches) - min(max(RESERVE * self.whole, LEAST_RESERVE), MOST_RESERVE)

    def _exchange(self) -> float:
        """Each kind of step costs its share of the limit that it strains most."""
        limits = [limit for limit in self._limits if limit.left > 0]
        patch = max((limit.patch / limit.left for limit in limits), default=0.0)
        rollout = max((limit.rollout / limit.left for limit in limits), default=0.0)
        price = patch / rollout if rollout else DEAREST_PATCH
        return min(max(price, CHEAPEST_PATCH), DEAREST_PATCH)

    @property
    def labels_are_cheap(self) -> bool:
        """Labelling a lone failure saves about a rollout, so it should not cost more."""
        return all(limit.labelling <= limit.rollout for limit in self._limits)

    @property
    def tightest(self) -> str:
        """The limit that is nearest to refusing another patch and its rollouts."""

        def patches(limit: _Limit) -> float:
            price = limit.patch + USUAL_PATCH * limit.rollout
            return limit.left / price if price else math.inf

        return min(self._limits, key=patches).name if self._limits else "stalled"

    def _after(self, patches: int) -> float:
        most = math.inf
        for limit in self._limits:
            left = limit.left - patches * limit.patch
            if limit.rollout:
                most = min(most, math.floor(left / limit.rollout + 1e-9))
            elif left < 0:
                return -math.inf
        return most

    def _meter(self, kind: str, step: Rollout | Session) -> None:
        tokens = step.usage.tokens
        self._meters["usd", kind].add(step.usage.usd)
        self._meters["tokens", kind].add(tokens.total if tokens else None)
        self._meters["minutes", kind].add(step.seconds / 60)

    def _priced(self, unit: str, total: float) -> _Limit:
        """A rollout's price includes labelling, and a patch's includes reflection."""
        spend = self._history.spend
        rollouts, labels, patches = (self._meters[unit, k] for k in ("rollout", "label", "patch"))
        metered = rollouts.used + labels.used + patches.used
        used = spend.minutes if unit == "minutes" else metered
        # The clock also runs between steps. Steps that overlap are priced as if they did not.
        overhead = max(used / metered, 1) if metered else 1
        rollout = overhead * (rollouts.used + labels.used) / max(rollouts.steps, 1)
        patch = USUAL_PATCH * rollout
        if spend.iterations:
            patch = max(overhead * patches.used / spend.iterations, patches.dearest)
        # The lab starts a rollout only if the dearest yet would fit, and labels come in lumps.
        margin = max(rollouts.dearest - rollout, 0) + 2 * labels.dearest
        labelling = labels.used / max(self._labellings, 1)
        return _Limit(unit, total, total - used - margin, rollout, patch, labelling)
