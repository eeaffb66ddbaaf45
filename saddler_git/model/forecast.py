"""What a budget can still buy, at mean prices. This only plans: the engine enforces the budget."""

from dataclasses import dataclass

from msgspec.structs import asdict

from saddler_git.model.history import History
from saddler_git.model.money import Budget


@dataclass(frozen=True)
class LimitForecast:
    """One limit of a budget. All three amounts are in its unit, such as dollars."""

    left: float
    rollout: float
    patch: float = 0.0
    """The price of one attempt at a patch, with its share of all other sessions."""

    def after(self, patches: int, rollouts: int = 0) -> float:
        return self.left - patches * self.patch - rollouts * self.rollout


@dataclass(frozen=True)
class Forecast:
    limits: dict[str, LimitForecast]
    """Those that are set, by their names in `Budget`."""

    @classmethod
    def of(cls, history: History) -> "Forecast":
        """At the run's own means. A kind of step that it has not paid for yet counts as free."""
        spend, limits = history.spend, {}
        for name, limit in asdict(history.budget).items():
            if limit is not None:
                spent = getattr(spend, name)
                # Sessions that overlap can add up to more minutes than have passed.
                on_sessions = min(getattr(history.session_spend, name), spent)
                rollout = (spent - on_sessions) / max(spend.rollouts, 1)
                patch = on_sessions / max(spend.iterations, 1)
                prices = {"iterations": (0, 1), "rollouts": (1, 0)}.get(name, (rollout, patch))
                limits[name] = LimitForecast(limit - spent, *prices)
        return cls(limits)

    @classmethod
    def before_a_run(cls, budget: Budget, **rollout: float) -> "Forecast":
        """From the `usd`, `tokens` and `minutes` that one rollout takes. Patches count as free."""
        prices = {"rollouts": 1, **rollout}
        limits = asdict(budget).items()
        return cls({name: LimitForecast(n, prices.get(name, 0)) for name, n in limits if n})

    def rollouts_left(self, patches: int = 0) -> int | None:
        """After this many patches: 0 if they do not fit, and None if nothing limits rollouts."""
        if self.exceeded(patches):
            return 0
        priced = [limit for limit in self.limits.values() if limit.rollout]
        return min((int(x.after(patches) / x.rollout + 1e-9) for x in priced), default=None)

    def exceeded(self, patches: int, rollouts: int = 0) -> str | None:
        """The name of the first limit that has no room for these steps."""
        limits = self.limits.items()
        return next((name for name, x in limits if round(x.after(patches, rollouts), 6) < 0), None)
