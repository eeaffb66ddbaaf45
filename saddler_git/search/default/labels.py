"""How far the names of failure patterns can be trusted, as the run itself shows."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

CATCH_ALL, MODEL_CATCH_ALL = 1 / 4, 4 / 5
"""The commonest label is "wrong answer" in other words if more of the failing cases than this
have it. A model that has read the traces is trusted further."""
BEST_TELLING = 0.8
"""Even good feedback leaves some failures of a flaw unnamed."""
FIRST_STRAY, FIRST_STRAY_WEIGHT = 0.05, 10


class Sighting(NamedTuple):
    pattern: str
    case: str
    era: object
    """It changes with each patch that is aimed at the case, which may well change its label."""
    by_model: bool


class Labels(NamedTuple):
    catch_all: str | None = None
    telling: float = 0.0
    stray: float = 0.0


def learn(sightings: Sequence[Sighting]) -> Labels:
    """A label that most failures share, or that never repeats, says nothing."""
    cases = Counter(label for label, _ in dict.fromkeys((s.pattern, s.case) for s in sightings))
    if not cases:
        return Labels()
    first = {sighting.case: sighting.pattern for sighting in reversed(sightings)}
    [(commonest, count)] = cases.most_common(1)
    if count == 1:
        return Labels()
    by_model = all(sighting.by_model for sighting in sightings if sighting.pattern == commonest)
    share = MODEL_CATCH_ALL if by_model else CATCH_ALL
    catch_all = commonest if count > max(2, share * len(first)) else None
    named = sum(label != catch_all for label in first.values()) / len(first)
    changing = _changing(sightings, catch_all)
    # Flaws cause about half of all failures. So fewer names than that leave flaws unnamed, and
    # more names than that are given to bad luck as well.
    telling = min(BEST_TELLING, 2 * named) * (1 - changing)
    stray = min(max(changing, 2 * named - 1), 0.9)
    # Rounded, since every belief is worked out anew when these change.
    return Labels(catch_all, round(telling, 1), max(round(stray * 20) / 20, 0.05))


def _changing(sightings: Sequence[Sighting], catch_all: str | None) -> float:
    """How often a case that was named fails next under another name."""
    last: dict[tuple[str, object], str] = {}
    changed, seen = FIRST_STRAY * FIRST_STRAY_WEIGHT, FIRST_STRAY_WEIGHT
    for sighting in sightings:
        if (before := last.get((sighting.case, sighting.era), catch_all)) != catch_all:
            changed += sighting.pattern not in (before, catch_all)
            seen += 1
        last[sighting.case, sighting.era] = sighting.pattern
    return changed / seen
