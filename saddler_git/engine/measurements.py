"""The rollouts of `eval`, `test` and `accept`, in their own journal that is never pushed."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from saddler_git.engine.budget import BudgetGuard
from saddler_git.engine.components import Components
from saddler_git.engine.ledger import Ledger
from saddler_git.engine.progress import Progress
from saddler_git.engine.rollouts import RolloutScheduler
from saddler_git.engine.store import RunStore
from saddler_git.evodag.journal import Journal
from saddler_git.model.money import Budget
from saddler_git.model.value import digest


def measurements(store: RunStore) -> Journal:
    return Journal(store.repository, f"_measured-{digest(store.config)[:8]}")


@contextmanager
def open_scheduler(
    store: RunStore, components: Components, budget: Budget, progress: Progress
) -> Iterator[RolloutScheduler]:
    """A scheduler with a budget of its own, which reuses the rollouts of earlier calls."""
    journal, budget_guard = measurements(store), BudgetGuard(budget)
    _ = components.runner  # a broken setting is refused before anything is written
    with journal.writing() as events:
        ledger = Ledger(journal, events)
        ledger.listeners.append(progress.saw)
        progress.follow(budget_guard)
        with closing(RolloutScheduler(components, ledger, budget_guard, progress)) as scheduler:
            yield scheduler


def match(ledger: Ledger, *trees: str) -> list[int]:
    """Numbers for these trees, in the order first measured, from which to derive repeats.

    Each set of trees so gets its own rollouts. One that was stored for another comparison could
    date from another model, or be the lucky result that prompted the change.
    """
    measured = list(dict.fromkeys([*(r.tree for r in ledger.rollouts.values()), *trees]))
    return sorted(map(measured.index, trees))
