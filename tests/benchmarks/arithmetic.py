"""The default search's own CPU time, against the one-second rollouts that it asks for.

python -m tests.benchmarks.arithmetic
"""

from time import process_time

from saddler_git.config.search import SearchSettings
from saddler_git.model.money import Budget
from saddler_git.search.default.loop import DefaultSearch
from tests.support.memory_lab import MemoryLab, drive, world

RUNS = ((75, 700), (10_000, 700), (10_000, 5_000))
"""Train cases, and dollars."""


def main():
    for cases, usd in RUNS:
        lab = MemoryLab(world(train=cases, weaknesses=max(35, cases / 50)), Budget(usd=usd))
        began = process_time()
        reason = drive(DefaultSearch(SearchSettings(), 1), lab)
        # This counts the simulation too, so the search's share is smaller still.
        seconds, rollouts = process_time() - began, lab.history.spend.rollouts
        print(
            f"{cases:,} cases, ${usd:,} ({reason}): {seconds:.1f} s for {rollouts:,} rollouts, "
            f"{seconds / rollouts:.2%} (at most 1%)",
            flush=True,
        )


if __name__ == "__main__":
    main()
