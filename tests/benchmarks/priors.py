"""What halving or doubling the constants of the default search costs, on simulated worlds.

    python -m tests.benchmarks.priors [--seeds 1000-1099] [--each]

Every run halves or doubles all the priors at once, each by its own toss of a coin. A second set of
runs does the same to the named constants beside the code as well. With `--each`, one of either
changes at a time, which takes hours.
"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from math import ceil
from random import Random
from statistics import fmean, variance
from unittest.mock import patch

from saddler_git.search.default.priors import Priors
from tests.benchmarks.gain import SEEDS, rows_of, run

WORLDS = ("faults:gaia2@350", "skills:agentic", "skills:small", "dependencies:young")
LARGE_SHARES = {"fixes", "flawed", "novel", "picked", "again", "_NEW_TREE", "_ASKED"}
"""Doubling would take these to 1 or past it, so their odds are scaled instead."""
NOT_CHOICES = {"_NORMAL", "_HIDDEN"}
CONSTANTS = {
    f"{module}.{name}": value
    for module, loaded in sorted(sys.modules.items())
    if module.startswith("saddler_git.search.default.")
    for name, value in vars(loaded).items()
    if name.startswith("_") and name not in NOT_CHOICES and isinstance(value, int | float)
}


def scaled(name, factor):
    value = CONSTANTS.get(name) or getattr(Priors(), name)
    if name in CONSTANTS and isinstance(value, int):
        return ceil(value * factor)
    return value * factor / (1 + value * (factor - 1) * (name.split(".")[-1] in LARGE_SHARES))


def gain(names, factors, row, seed):
    """Each of the `names` is scaled by one of the `factors`."""
    rng = Random(f"{row} {seed}")
    values = {name: scaled(name, rng.choice(factors)) for name in names}
    priors = [f"{name}={value}" for name, value in values.items() if name not in CONSTANTS]
    with ExitStack() as patches:
        for name in CONSTANTS.keys() & values.keys():
            patches.enter_context(patch(name, values[name]))
        return run(row, [",".join(["default", *priors])], seed)[0][0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", default=SEEDS, metavar="FIRST-LAST")
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--each", action="store_true")
    args = parser.parse_args()
    first, last = map(int, args.seeds.split("-"))
    rows, seeds = [row for spec in WORLDS for row in rows_of(spec)], range(first, last + 1)
    print(f"Simulated, on seeds {args.seeds}. Mean gain in points over {', '.join(WORLDS)}.")
    every = (*Priors._fields, *CONSTANTS)
    variants = {
        f"All {len(Priors._fields)} priors": (Priors._fields, (0.5, 2)),
        f"Those and {len(CONSTANTS)} constants": (every, (0.5, 2)),
        "As they are": ((), ()),
    }
    for name in every if args.each else ():
        variants |= {f"{name} times {factor}": ((name,), (factor,)) for factor in (0.5, 2)}
    with ProcessPoolExecutor(args.processes) as pool:
        for title, changes in variants.items():
            gains = [list(pool.map(partial(gain, *changes, row), seeds)) for row in rows]
            error = (fmean(map(variance, gains)) / len(rows) / len(seeds)) ** 0.5
            print(f"{title}: {fmean(map(fmean, gains)):.1f} ± {error:.1f}", flush=True)


if __name__ == "__main__":
    main()
