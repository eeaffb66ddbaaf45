"""Named metrics: numbers that a rollout has besides its score."""

from collections.abc import Iterable
from statistics import fmean

from saddler_git.model.steps import Rollout
from saddler_git.model.value import Report


class MetricChange(Report, frozen=True):
    """A metric's mean on each side. None where that side never reported it."""

    before: float | None
    after: float | None

    def __str__(self) -> str:
        return f"{format_metric(self.before)} -> {format_metric(self.after)}"


def metric_means(rollouts: Iterable[Rollout]) -> dict[str, float]:
    """Each metric's mean over the cases that have it, so that repeats add no weight to a case."""
    values: dict[str, dict[str, list[float]]] = {}
    for rollout in rollouts:
        for name, value in rollout.metrics.items() if rollout.score is not None else ():
            values.setdefault(name, {}).setdefault(rollout.case, []).append(value)
    return {name: fmean(map(fmean, values[name].values())) for name in sorted(values)}


def metric_changes(before: Iterable[Rollout], after: Iterable[Rollout]) -> dict[str, MetricChange]:
    old, new = metric_means(before), metric_means(after)
    return {name: MetricChange(old.get(name), new.get(name)) for name in sorted(old | new)}


def format_metric(value: float | None) -> str:
    if value is None:
        return "none"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
