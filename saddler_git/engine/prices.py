"""The price of some rollouts, before they are bought."""

from collections.abc import Iterable
from statistics import fmean

from saddler_git.model.money import Price
from saddler_git.model.steps import Rollout
from saddler_git.model.text import counted


def usual_usd(seen: Iterable[Rollout], price: Price | None) -> float | None:
    """What a rollout has cost so far, or else its flat price."""
    costs = [r.usage.usd for r in seen if r.usage.usd is not None and r.status == "scored"]
    return fmean(costs) if costs else price if isinstance(price, float | int) else None


def quote(rollouts: int, usd: float | None, noun: str = "rollout") -> str:
    price = "" if not (usd and rollouts) else f" (about ${rollouts * usd:,.2f})"
    return counted(rollouts, noun) + price
