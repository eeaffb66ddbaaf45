"""True gain per dollar on simulated worlds: the product's own searches, in memory, beside GEPA.

    python -m tests.benchmarks.gain
    python -m tests.benchmarks.gain --seeds 0-99 --world faults:gaia2,vague=1@350,700
    python -m tests.benchmarks.gain --search activesaddler,arms=case --search activesaddler

Tune on seeds below 1000. The default seeds are for reporting only.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from math import sqrt
from pathlib import Path
from statistics import fmean, stdev
from typing import NamedTuple

import msgspec

from saddler_git.config.search import SearchSettings
from saddler_git.model.money import Budget
from saddler_git.search.default.loop import DefaultSearch
from saddler_git.search.default.priors import Priors
from saddler_git.search.presets import search_for
from tests.benchmarks import gepa_baseline, oracle
from tests.benchmarks.plot import plot
from tests.support.memory_lab import MemoryLab, drive
from tests.support.worlds import broad, conventions, dependencies, faults, skills

MODULES = {
    "faults": faults,
    "skills": skills,
    "broad": broad,
    "dependencies": dependencies,
    "conventions": conventions,
}
WORLDS = (
    "faults:gaia2@350,700,1400",
    "faults:gaia2,vague=1@700",
    "faults:null@700",
    "faults:null,memorise=0.7@700",
    "skills:agentic@600,1800",
    *(f"skills:{shape}" for shape in ("cheap", "small", "mature", "null")),
    *(f"broad:{shape}" for shape in broad.SHAPES),
    *(f"dependencies:{shape}" for shape in dependencies.SHAPES),
    *(f"conventions:{shape}" for shape in conventions.SHAPES),
)
SEARCHES = ("default", "autosaddler", "activesaddler", "gepa", "oracle")
OUTSIDE = {"gepa": gepa_baseline.optimize, "oracle": oracle.optimize}
SEEDS = "1000-1099"
PLOT = Path(__file__).parents[2] / "docs" / "gain.svg"


class Row(NamedTuple):
    world: str
    usd: int


class Cell(NamedTuple):
    """The first two are in points of true gain, and the others are shares of the runs."""

    mean: float
    error: float
    moved: float
    worse: float


def parse(spec):
    """`name,key=value,...`"""
    name, *changes = spec.split(",")
    return name, dict(change.split("=") for change in changes)


def rows_of(spec):
    """`MODULE:SHAPE[,KEY=VALUE...][@USD,...]`. Most shapes have a budget of their own."""
    name, _, budgets = spec.partition("@")
    module, shape = parse(name)[0].split(":")
    budgets = budgets.split(",") if budgets else [MODULES[module].SHAPES[shape]["budget"]]
    return [Row(name, int(usd)) for usd in budgets]


def run(row, searches, seed):
    """For each search on one world: its true gain, and whether it ships a change."""
    name, changes = parse(row.world)
    module, shape = name.split(":")
    world = MODULES[module].World(shape, seed, **{k: float(v) for k, v in changes.items()})
    before = world.truth(frozenset())
    shipped = [best_harness(search, world, row.usd) for search in searches]
    return [(100 * (world.truth(harness) - before), bool(harness)) for harness in shipped]


def best_harness(search, world, usd):
    """The keys of `default` may also be its priors."""
    if search in OUTSIDE:
        return OUTSIDE[search](world, usd)
    preset, keys = parse(search)
    priors = Priors(**{key: float(keys.pop(key)) for key in Priors._fields if key in keys})
    settings = msgspec.convert({"preset": preset, **keys}, SearchSettings, strict=False)
    lab = MemoryLab(
        world,
        Budget(usd=usd),
        preset=preset,
        pass_score=settings.pass_score,
        random_seed=world.seed,
    )
    drive(
        DefaultSearch(settings, 1, priors) if preset == "default" else search_for(settings, 1), lab
    )
    # A step that is dearer than any before it may end a little past the limit.
    assert lab.history.total.usd <= 1.02 * usd
    return lab.edits[lab.history.best.tree]


def summarise(runs):
    gains, moved = zip(*runs, strict=True)
    worse = fmean(gain < -1e-9 for gain in gains)
    return Cell(fmean(gains), stdev(gains) / sqrt(len(gains)), fmean(moved), worse)


def measure(rows, searches, seeds, processes):
    results = {}
    with ProcessPoolExecutor(processes) as pool:
        for row in rows:
            runs = pool.map(partial(run, row, searches), seeds, chunksize=5)
            cells = map(summarise, zip(*runs, strict=True))
            results[row] = dict(zip(searches, cells, strict=True))
    return results


def table(results, show):
    searches = list(next(iter(results.values())))
    lines = [["World", "Budget", *(f"`{search}`" for search in searches)]]
    lines.append(["---", "--:", *("--:" for _ in searches)])
    for row, cells in results.items():
        name = row.world.replace(",", " ")
        lines.append([f"`{name}`", f"${row.usd:,}", *map(show, cells.values())])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def report(results, seeds):
    return "\n\n".join(
        [
            f"Simulated, on seeds {seeds}. True gain in points, with its standard error:",
            table(results, lambda cell: f"{cell.mean:z.1f} ± {cell.error:.1f}"),
            "Runs that move `best` / that end worse than the seed:",
            table(results, lambda cell: f"{cell.moved:.0%} / {cell.worse:.0%}"),
        ]
    )


def figure(results, worlds):
    """Of the first world, at each of its budgets."""
    name, curves = next(iter(results)).world, {}
    for row in sorted(row for row in results if row.world == name):
        for search, cell in results[row].items():
            curves.setdefault(search, []).append((row.usd, cell.mean, cell.error))
    return plot(curves, f"Mean of {worlds} {name} worlds. Bars are two standard errors each way.")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--world", action="append", metavar="MODULE:SHAPE[,KEY=VALUE...][@USD,...]")
    parser.add_argument("--search", action="append", metavar="PRESET[,KEY=VALUE...]|gepa|oracle")
    parser.add_argument("--seeds", default=SEEDS, metavar="FIRST-LAST")
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--plot", type=Path, help="only the full run writes docs/gain.svg unasked")
    args = parser.parse_args()
    first, last = map(int, args.seeds.split("-"))
    seeds = range(first, last + 1)
    rows = [row for spec in args.world or WORLDS for row in rows_of(spec)]
    results = measure(rows, args.search or SEARCHES, seeds, args.processes)
    print(report(results, args.seeds))
    full = not args.world and not args.search and args.seeds == SEEDS
    if args.plot or full:
        (args.plot or PLOT).write_text(figure(results, len(seeds)))


if __name__ == "__main__":
    main()
