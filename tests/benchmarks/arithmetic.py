"""The default search's own CPU time, against the one-second rollouts that it asks for.

python -m tests.benchmarks.arithmetic
"""

from time import process_time

from saddler_git.config.search import SearchSettings
from saddler_git.model.money import Budget
from saddler_git.search.default.loop import DefaultSearch
from tests.support.memory_lab import MemoryLab, drive, world
from tests.support.worlds import skills

RUNS = {
    "faults, 75 cases": (lambda: world(), Budget(usd=700)),
    "faults, 10,000 cases": (
        lambda: world(train=10_000, weaknesses=200),
        Budget(iterations=100, rollouts=20_000),
    ),
    "skills, 10,000 cases": (
        lambda: skills.World("cheap", 0, train=10_000),
        Budget(iterations=100, usd=200),
    ),
}


def main():
    for name, (make, budget) in RUNS.items():
        lab = MemoryLab(make(), budget)
        began = process_time()
        drive(DefaultSearch(SearchSettings(), 1), lab)
        # This counts the simulation too, so the search's share is smaller still.
        seconds, spend = process_time() - began, lab.history.spend
        print(
            f"{name}: {seconds:.1f} s for {spend.iterations} patches and {spend.rollouts:,} "
            f"rollouts, {seconds / spend.rollouts:.2%} (at most 1%)",
            flush=True,
        )


if __name__ == "__main__":
    main()
