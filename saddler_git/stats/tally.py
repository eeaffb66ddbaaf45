"""One case's paired scores, and what betting on them has won.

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
class Tally:
    case: str
    drawn: int = 0
    """Pairs asked for. Those that the base did not score leave no difference."""
    invalid: int = 0
    """Pairs that only the change did not score, for which it gets 0."""
    differences: list[float] = field(default_factory=list)
    passes: list[float] = field(default_factory=list)
    """The differences from passes over all cases, which unlike the rest are a fair sample."""
    suspected: float = 0.0
    """The difference that made it a suspect."""
    holds: bool = False
    """A suspect is cleared once its mean difference has shrunk to half of that."""
    echoes: list[float] = field(default_factory=list)
    """Each later difference as a share of the first, from -1 to 1."""
    log_wealth: dict[int, float] = field(default_factory=lambda: {GAIN: 0.0, DROP: 0.0})

    def add(self, before: float | None, after: float | None, in_pass: bool) -> None:
        self.drawn += 1
        if before is None:
            return
        self.invalid += after is None
        difference = round((after or 0.0) - before, 9)
        if self.holds:
            echo = max(-1.0, min(1.0, difference / self.suspected))
            self.log_wealth[self.direction] += log1p(self._stake * echo)
            self.echoes.append(echo)
            self.holds = fmean([1, *self.echoes]) > 0.5
        self.differences.append(difference)
        if in_pass:
            self.passes.append(difference)

    def suspect(self) -> None:
        self.suspected, self.echoes, self.holds = self.passes[-1], [], True

    @property
    def dropped(self) -> int:
        return self.drawn - len(self.differences)

    @property
    def direction(self) -> int:
        return GAIN if self.suspected > 0 else DROP

    @property
    def _stake(self) -> float:
        return (1 + sum(self.echoes)) / (2 + sum(map(abs, self.echoes)))
