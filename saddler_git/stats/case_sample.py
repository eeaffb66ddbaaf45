"""One case's paired differences, and a betting test (an e-process) of whether they are real.

A case that differed in a pass over all cases is a *suspect*: of a gain (+1) or of a drop (-1). On
each later pair a share of its wealth is bet that it differs the same way again. If the change made
the case no better (or no worse) the bet is at best fair, so by Ville's inequality the wealth ever
reaches 1/alpha with probability at most alpha, however the pairs are chosen and whenever one looks.
"""

from dataclasses import dataclass, field
from math import log1p
from statistics import fmean

GAIN, DROP = 1, -1


@dataclass
class CaseSample:
    case: str
    drawn: int = 0
    """Pairs run so far, including those dropped because the base had no valid score."""
    invalid: int = 0
    """Pairs in which only the change had no valid score. It is scored 0 in them."""
    differences: list[float] = field(default_factory=list)
    passes: list[float] = field(default_factory=list)
    """The differences from passes over all cases, which unlike the rest are a fair sample."""
    first_difference: float = 0.0
    """The difference that made it a suspect."""
    is_suspect: bool = False
    """Turns false once the mean difference has shrunk to half of `first_difference`."""
    replications: list[float] = field(default_factory=list)
    """Each later difference divided by `first_difference`, and clipped to between -1 and 1."""
    log_wealth: dict[int, float] = field(default_factory=lambda: {GAIN: 0.0, DROP: 0.0})

    def add(self, before: float | None, after: float | None, in_pass: bool) -> None:
        self.drawn += 1
        if before is None:
            return
        self.invalid += after is None
        difference = round((after or 0.0) - before, 9)
        if self.is_suspect:
            ratio = max(-1.0, min(1.0, difference / self.first_difference))
            self.log_wealth[self.direction] += log1p(self._stake * ratio)
            self.replications.append(ratio)
            self.is_suspect = fmean([1, *self.replications]) > 0.5
        self.differences.append(difference)
        if in_pass:
            self.passes.append(difference)

    def mark_suspect(self) -> None:
        self.first_difference, self.replications, self.is_suspect = self.passes[-1], [], True

    @property
    def dropped(self) -> int:
        return self.drawn - len(self.differences)

    @property
    def direction(self) -> int:
        return GAIN if self.first_difference > 0 else DROP

    @property
    def _stake(self) -> float:
        return (1 + sum(self.replications)) / (2 + sum(map(abs, self.replications)))
