"""The `gates` section of the settings."""

from typing import Annotated

from msgspec import Meta

from saddler_git.config.section import Count, Positive, Section

Ratio = Annotated[float, Meta(ge=1)]


class CostLimit(Section, frozen=True):
    """Limits the mean per rollout: `max` is absolute, and `ratio` is relative to the base."""

    max: Positive | None = None
    ratio: Ratio | None = None


class CostLimits(Section, frozen=True):
    """Time has no limit until one is set, as it varies with the machine and the provider."""

    usd: CostLimit = CostLimit(ratio=2)
    tokens: CostLimit = CostLimit(ratio=2)
    seconds: CostLimit = CostLimit()


class MetricLimit(Section, frozen=True):
    """`min` and `max` bound the change's mean. The other two compare it with the base's."""

    min: float | None = None
    max: float | None = None
    no_drop: bool = False
    no_rise: bool = False

    def __post_init__(self) -> None:
        if self.min is None and self.max is None and not (self.no_drop or self.no_rise):
            raise ValueError("it limits nothing. Set `min`, `max`, `no_drop` or `no_rise`")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("`min` is above `max`")


class GateSettings(Section, frozen=True):
    alpha: Annotated[float, Meta(gt=0, lt=0.5)] = 0.05
    allow_examples: bool = False
    allow: tuple[str, ...] = ()
    """Globs for the hosts, secrets, privileges, switches and links that `limits` should allow."""
    max_prompt_chars: Count | None = None
    cost: CostLimits = CostLimits()
    metrics: dict[str, MetricLimit] = {}
