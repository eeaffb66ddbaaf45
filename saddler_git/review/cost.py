"""The `cost` gate: dollars, tokens and seconds per rollout."""

from collections.abc import Callable, Sequence
from math import sqrt
from statistics import fmean, stdev
from typing import NamedTuple

from saddler_git.config.gates import CostLimit, CostLimits
from saddler_git.model.steps import Rollout
from saddler_git.review.result import joined
from saddler_git.stats.interval import student
from saddler_git.stats.rules import Ruling


class _Measure(NamedTuple):
    key: str
    shape: str
    read: Callable[[Rollout], float | None]


_MEASURES = (
    _Measure("usd", "${:,.4g}", lambda r: r.usage.usd),
    _Measure(
        "tokens", "{:,.0f} tokens", lambda r: r.usage.tokens.total if r.usage.tokens else None
    ),
    _Measure("seconds", "{:,.1f} s", lambda r: r.seconds),
)


def cost(limits: CostLimits, before: Sequence[Rollout], after: Sequence[Rollout]) -> Ruling:
    """On each case's first valid pair, since later ones favour the cases that differed."""
    pairs: dict[str, tuple[Rollout, Rollout]] = {}
    for old, new in zip(before, after, strict=True):
        if old.status == new.status == "scored":
            pairs.setdefault(old.case, (old, new))
    rulings = (_held(m, getattr(limits, m.key), list(pairs.values())) for m in _MEASURES)
    found = [ruling for ruling in rulings if ruling]
    if not found:
        return Ruling("accepted", "No case ran on both sides, so no cost can be compared.")
    if (ruling := joined(found)).verdict != "accepted":
        return ruling
    return Ruling("accepted", f"Per rollout: {', '.join(ruling.reason.splitlines())}.")


def _held(
    measure: _Measure, limit: CostLimit, pairs: list[tuple[Rollout, Rollout]]
) -> Ruling | None:
    read = [(measure.read(old), measure.read(new)) for old, new in pairs]
    known = [(old, new) for old, new in read if old is not None and new is not None]
    own = [new for _, new in read if new is not None]
    key, show = f"`gates.cost.{measure.key}`", measure.shape.format
    if not own:
        needed = limit.max or (limit.ratio and any(old is not None for old, _ in read))
        unknown = Ruling("inconclusive", f"The change does not report what {key} limits.")
        return unknown if pairs and needed else None
    if limit.max and _exceeds([new - limit.max for new in own]):
        return Ruling(
            "rejected", f"{show(fmean(own))} a rollout is over {show(limit.max)} ({key})."
        )
    if not known:
        return Ruling("accepted", show(fmean(own)))
    shift = " -> ".join(show(fmean(side)) for side in zip(*known, strict=True))
    if limit.ratio and _exceeds([new - limit.ratio * old for old, new in known]):
        return Ruling("rejected", f"{shift} a rollout is over {limit.ratio:g} times ({key}).")
    return Ruling("accepted", shift)


def _exceeds(excesses: list[float]) -> bool:
    """Beyond the noise, so that one long rollout rejects nothing."""
    count = len(excesses)
    noise = student(count - 1) * stdev(excesses) / sqrt(count) if count > 2 else 0.0
    return fmean(excesses) - noise > 1e-9
