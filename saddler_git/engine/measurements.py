"""Measurements outside the search, in a journal of their own that stays on this machine."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from saddler_git.engine.budget import Meter
from saddler_git.engine.components import Workshop
from saddler_git.engine.ledger import Ledger
from saddler_git.engine.progress import Progress
from saddler_git.engine.rollouts import Bench
from saddler_git.engine.store import Site
from saddler_git.evodag.journal import Journal
from saddler_git.model.money import Budget
from saddler_git.model.value import digest


def measurements(site: Site) -> Journal:
    return Journal(site.repository, f"_measured-{digest(site.config)[:8]}")


@contextmanager
def open_bench(site: Site, shop: Workshop, budget: Budget, progress: Progress) -> Iterator[Bench]:
    """A bench with a budget of its own, that finds the rollouts of earlier calls paid."""
    journal, meter = measurements(site), Meter(budget)
    _ = shop.runner  # a broken setting is refused before anything is written
    with journal.hold() as events:
        ledger = Ledger(journal, events)
        ledger.listeners.append(progress.saw)
        progress.follow(meter)
        with closing(Bench(shop, ledger, meter, progress)) as bench:
            yield bench


def match(ledger: Ledger, *trees: str) -> list[int]:
    """The places of some trees among all measured here, which no later call moves.

    Repeats that are drawn from it belong to these trees together. A rollout that was stored for
    another comparison could date from another model, or be the luck that prompted the change.
    """
    measured = list(dict.fromkeys([*(r.tree for r in ledger.rollouts.values()), *trees]))
    return sorted(map(measured.index, trees))
