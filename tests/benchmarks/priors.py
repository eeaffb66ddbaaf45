"""What halving or doubling each prior of the default search costs, on simulated worlds.

python -m tests.benchmarks.priors [--seeds 1000-1099]
"""

import argparse
from statistics import fmean

from saddler_git.search.default.priors import Priors
from tests.benchmarks.gain import SEEDS, measure, rows_of

WORLDS = ("faults:gaia2@350", "skills:agentic", "skills:small", "dependencies:young")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", default=SEEDS, metavar="FIRST-LAST")
    parser.add_argument("--processes", type=int, default=2)
    args = parser.parse_args()
    first, last = map(int, args.seeds.split("-"))
    rows = [row for spec in WORLDS for row in rows_of(spec)]

    def gains(*searches):
        results = measure(rows, searches, range(first, last + 1), args.processes).values()
        return [
            (fmean(r[s].mean for r in results), fmean(r[s].error ** 2 for r in results))
            for s in searches
        ]

    [(usual, variance)] = gains("default")
    error = (variance / len(rows)) ** 0.5
    print(f"Simulated, on seeds {args.seeds}. Mean gain in points over {', '.join(WORLDS)}.")
    print(f"As they are: {usual:.1f} ± {error:.1f}\n\n| Prior | Halved | Doubled |\n|---|--:|--:|")
    for name, value in Priors()._asdict().items():
        (half, _), (double, _) = gains(*(f"default,{name}={value * k}" for k in (0.5, 2)))
        print(f"| `{name}` | {half:.1f} | {double:.1f} |", flush=True)


if __name__ == "__main__":
    main()
