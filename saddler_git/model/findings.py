"""What the default search concludes in a round, beyond the facts that all presets record."""

from saddler_git.model.comparison import Comparison
from saddler_git.model.patches import Patch
from saddler_git.model.value import Tagged


class Proposed(Tagged, tag="proposed", frozen=True):
    """A patch was written. It is measured in the next rounds, until a candidate has its tree."""

    patch: Patch
    parent: int
    pattern: str | None
    shown: tuple[str, ...]
    held_out: tuple[str, ...]
    """Cases of the pattern that the optimizer was not shown."""
    since: int
    """How many rollouts the history had by then. Only later ones are unbiased evidence for it."""


class Cured(Tagged, tag="cured", frozen=True):
    """The cases whose flaw an accepted patch removed. Some may now fail for another reason."""

    candidate: int
    cases: tuple[str, ...]


class Spared(Tagged, tag="spared", frozen=True):
    """A candidate broke a case but could not be reverted, so the case is patched like any other."""

    candidate: int


class Checked(Tagged, tag="checked", frozen=True):
    """A candidate was compared with the seed on fresh pairs, before `best` could move to it."""

    candidate: int
    pairs: Comparison
    passed: bool
    cut_short: bool = False
    """The budget ended before the pairs could decide."""


Finding = Proposed | Cured | Spared | Checked
