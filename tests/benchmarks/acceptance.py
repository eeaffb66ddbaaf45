"""Error rates and prices of `accept`, and the coverage of `test`, on simulated worlds.

python -m tests.benchmarks.acceptance [--worlds 500] [--first 1000] [--only TEXT]
python -m tests.benchmarks.acceptance --outcomes TABLE.csv [--replays 20]

The table has a row for each case and, after the first column, one for each harness, with cells
such as `3/5`. Every harness is then judged against every other, and against itself.
"""

import argparse
import csv
from collections import Counter
from fractions import Fraction
from itertools import product
from pathlib import Path
from random import Random
from statistics import fmean

from saddler_git.stats.acceptance import RENEWED, SequentialTest
from saddler_git.stats.interval import interval
from tests.support.memory_lab import world
from tests.support.world import BLEMISH, CREDIT

ALPHA = 0.05


def chances(simulated, cases, fixed=(), side_effects=()):
    """Each case's chance to pass, with some weaknesses fixed and some side effects added."""
    found = {}
    for case in cases:
        found[case] = 1.0
        for odds in simulated.hazards((set(fixed), set(), list(side_effects)), case).values():
            found[case] *= 1 - odds
    return found


def by_frequency(simulated, cases):
    counts = Counter(weakness for case in cases for weakness in simulated.weaknesses(case))
    return [weakness for weakness, _ in counts.most_common()]


def does_nothing(simulated, base, rng):
    return base


def breaks_a_tenth(simulated, base, rng):
    """Of all cases, so about half of those it hits were failing already."""
    return base | dict.fromkeys(rng.sample(list(base), len(base) // 10), 0.0)


def fixes_the_commonest(simulated, base, rng):
    return chances(simulated, base, by_frequency(simulated, base)[:1])


def fixes_three_breaks_six(simulated, base, rng):
    failing = [case for case in base if base[case] < 0.5]
    passing = [case for case in base if base[case] >= 0.5]
    fixed, broken = rng.sample(failing, 3), rng.sample(passing, 6)
    return base | dict.fromkeys(fixed, 0.98) | dict.fromkeys(broken, 0.0)


def fixes_a_weakness_breaks_more(simulated, base, rng):
    """The second commonest, and then breaks cases as a side effect does, until it loses two."""
    head = chances(simulated, base, by_frequency(simulated, base)[1:2])
    for case in rng.sample(list(base), len(base)):
        if sum(head.values()) > sum(base.values()) - 2:
            head[case] *= 1 - rng.uniform(simulated.params["min_trigger"], 1)
    return head


def fixes_three_harms_all(simulated, base, rng):
    """The hardest kind: the gain is in a few cases, and twice that loss is spread over all."""
    fixed = dict.fromkeys(rng.sample([case for case in base if base[case] < 0.1], 3), 0.98)
    kept = 1 - 6 / sum(base.values())
    return {case: chance * kept for case, chance in base.items()} | fixed


def a_worse_model(simulated, base, rng):
    return {case: 0.7 * chance for case, chance in base.items()}


def a_better_model(simulated, base, rng):
    return base | dict.fromkeys(rng.sample(list(base), len(base) // 3), 0.98)


def score(chance, rng, fractional):
    if rng.random() >= chance:
        return rng.uniform(0, CREDIT) if fractional else 0.0
    return 1 - rng.uniform(0, BLEMISH) if fractional and rng.random() < 0.5 else 1.0


def judge(base, head, dev, rule, rng, fractional=False, stored=None):
    """The verdict, whether the interval holds the true difference, and the price in paired passes.

    The sides are each case's chance to pass. The base's first pass is free if it is `stored`.
    """
    first, paid = {}, []

    def pair(case, number):
        if number == RENEWED:
            paid.append(1)
            return score(base[case], rng, fractional), first[case]
        is_stored = stored and not number
        paid.append(1 if is_stored else 2)
        before = score((stored if is_stored else base)[case], rng, fractional)
        after = score(head[case], rng, fractional)
        first.setdefault(case, after)
        return before, after

    test = SequentialTest(list(base), set(dev), rule, ALPHA, 3 * len(base), bool(stored))
    decision = test.decide(lambda draws: [pair(*draw) for draw in draws])
    verdict = "rejected" if decision.dev.verdict == "rejected" else decision.rule.verdict
    worth = 1 - BLEMISH / 4 - CREDIT / 2 if fractional else 1
    low, high = decision.interval
    truth = worth * (fmean(head.values()) - fmean(base.values()))
    return verdict, low <= truth <= high, sum(paid) / 2 / len(base)


def call(change, rule, seed, fractional=False, drift=None):
    """With a `drift`, the base's first pass is stored, and `drift` has changed the base since."""
    simulated, rng = world("gaia2", seed), Random(seed)
    dev = simulated.cases("dev")
    earlier = chances(simulated, simulated.cases("train") + dev)
    base = drift(simulated, earlier, rng) if drift else earlier
    head = change(simulated, base, rng)
    return judge(base, head, dev, rule, rng, fractional, drift and earlier)


def covers(size, repeats, seed, fractional=False):
    """Whether the interval holds the true gain of five fixes and a side effect, and its width."""
    simulated, rng = world("gaia2", seed, fractional=int(fractional)), Random(seed)
    edits = frozenset(f"w{rank} none {nonce}" for rank in range(1, 6) for nonce in range(2))
    fixed, _, side_effects = simulated.effects(edits)
    cases = simulated.cases("test")[:size]
    base, head = chances(simulated, cases), chances(simulated, cases, fixed, side_effects)

    def mean(chance):
        return fmean(score(chance, rng, fractional) for _ in range(repeats))

    low, high = interval([[mean(head[case]) - mean(base[case])] for case in cases])
    return low <= simulated.gain(edits) / 100 <= high, high - low


CALLS = [
    (does_nothing, "no-regression"),
    (does_nothing, "improves"),
    (breaks_a_tenth, "no-regression"),
    (breaks_a_tenth, "improves"),
    (fixes_the_commonest, "improves"),
    (fixes_three_breaks_six, "improves"),
    (fixes_a_weakness_breaks_more, "improves"),
    (fixes_three_harms_all, "improves"),
    (does_nothing, "no-net-loss"),
    (breaks_a_tenth, "no-net-loss"),
]
AFTER_A_STORED_PASS = [
    (does_nothing, "no-net-loss", does_nothing),
    (fixes_the_commonest, "improves", does_nothing),
    (breaks_a_tenth, "no-regression", does_nothing),
    (does_nothing, "no-regression", a_worse_model),
    (does_nothing, "improves", a_better_model),
    (breaks_a_tenth, "no-regression", a_better_model),
]


def print_heading(*columns):
    columns += ("Accepted", "Rejected", "Interval holds", "Paired passes")
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")


def print_row(what, calls):
    verdicts, held, prices = zip(*calls, strict=True)
    shares = [verdicts.count(verdict) / len(verdicts) for verdict in ("accepted", "rejected")]
    cells = " | ".join(f"{share:.1%}" for share in (*shares, fmean(held)))
    print(f"| {what} | {cells} | {fmean(prices):.2f} |", flush=True)


def print_calls(seeds, fractional, only):
    print_heading("Change", "Rule", "Drift")
    for change, rule, drift in (*((*each, None) for each in CALLS), *AFTER_A_STORED_PASS):
        what = f"{change.__name__} | {rule} | {drift.__name__ if drift else ''}".replace("_", " ")
        if only in what:
            print_row(what, (call(change, rule, seed, fractional, drift) for seed in seeds))


def print_replays(table, replays):
    """Each rollout is drawn at its case's observed rate. A third of the cases are dev."""
    with table.open(newline="") as file:
        [_, *names], *rows = csv.reader(file)
    harnesses = [{row[0]: Fraction(row[n + 1]) for row in rows} for n in range(len(names))]
    kinds = {
        "is the same harness": lambda gain, is_same: is_same,
        "loses nothing": lambda gain, is_same: gain >= 0 and not is_same,
        "gains over 10 points": lambda gain, is_same: gain > 10,
        "loses up to 10 points": lambda gain, is_same: -10 <= gain < 0,
        "loses over 10 points": lambda gain, is_same: gain < -10,
    }
    print_heading("The change", "Pairs of harnesses", "Rule")
    for rule in ("no-net-loss", "no-regression"):
        rng, found = Random(0), {kind: [] for kind in kinds}
        for base, head in product(harnesses, repeat=2):
            gain = 100 * (sum(head.values()) - sum(base.values())) / len(base)
            sides = [{case: float(rate) for case, rate in side.items()} for side in (base, head)]
            devs = (rng.sample(list(base), len(base) // 3) for _ in range(replays))
            calls = [judge(*sides, dev, rule, rng) for dev in devs]
            for kind, fits in kinds.items():
                found[kind] += calls if fits(gain, base is head) else []
        for kind, calls in found.items():
            if calls:
                print_row(f"{kind} | {len(calls) // replays} | {rule}", calls)


def print_coverage(seeds, fractional):
    print("| Cases | Repeats | Coverage | Half-width |\n|---|---|---|---|")
    for size in (12, 40, 300):
        for repeats in (1, 3):
            held, widths = zip(*(covers(size, repeats, s, fractional) for s in seeds), strict=True)
            print(f"| {size} | {repeats} | {fmean(held):.1%} | {50 * fmean(widths):.1f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--worlds", type=int, default=500)
    parser.add_argument("--first", type=int, default=1000, help="lower seeds were used for tuning")
    parser.add_argument("--only", default="", help="the rows that hold this text")
    parser.add_argument("--outcomes", type=Path, help="replay this table of real outcomes instead")
    parser.add_argument("--replays", type=int, default=20, help="for each pair of harnesses")
    args = parser.parse_args()
    seeds = range(args.first, args.first + args.worlds)
    if args.outcomes:
        print_replays(args.outcomes, args.replays)
    else:
        for fractional in (False, True):
            print(f"\nSimulated, {'fractional' if fractional else 'pass or fail'} scores\n")
            print_calls(seeds, fractional, args.only)
            if not args.only:
                print()
                print_coverage(seeds, fractional)
