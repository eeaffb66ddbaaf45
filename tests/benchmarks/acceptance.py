"""Error rates and prices of `accept`, and the coverage of `test`, on simulated worlds.

python -m tests.benchmarks.acceptance [--worlds 500] [--first 1000]
"""

import argparse
from collections import Counter
from random import Random
from statistics import fmean

from saddler_git.stats.acceptance import SequentialTest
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


def call(change, rule, seed, fractional=False, drift=None):
    """The verdict, whether it came with no reservation, and the price in paired passes.

    With a `drift`, the base's first pass is stored, and so free, and `drift` changed it since.
    """
    simulated, rng = world("gaia2", seed), Random(seed)
    dev = simulated.cases("dev")
    base = chances(simulated, simulated.cases("train") + dev)
    stored, base = base, drift(simulated, base, rng) if drift else base
    head, paid = change(simulated, base, rng), []

    def measure(draws):
        paid.extend(draws)
        sides = (((base if n else stored)[case], head[case]) for case, n in draws)
        return [[score(chance, rng, fractional) for chance in pair] for pair in sides]

    acceptance = SequentialTest(list(base), set(dev), rule, ALPHA, 3 * len(base), bool(drift))
    decision = acceptance.decide(measure)
    verdict = "rejected" if decision.dev.verdict == "rejected" else decision.rule.verdict
    outright = verdict == "accepted" and "not ruled out" not in decision.rule.reason
    return verdict, outright, len(paid) / len(base) - 0.5 * bool(drift)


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
    (fixes_the_commonest, "no-regression"),
    (fixes_the_commonest, "improves"),
    (fixes_three_breaks_six, "improves"),
    (fixes_a_weakness_breaks_more, "improves"),
    (fixes_three_harms_all, "improves"),
]
AFTER_A_STORED_PASS = [
    (breaks_a_tenth, "no-regression", does_nothing),
    (does_nothing, "no-regression", a_worse_model),
    (does_nothing, "improves", a_better_model),
    (breaks_a_tenth, "no-regression", a_better_model),
]


def print_calls(seeds, fractional):
    print("| Change | Rule | Drift | Accepted | Rejected | With no reservation | Paired passes |")
    print("|---|---|---|---|---|---|---|")
    for change, rule, drift in (*((*each, None) for each in CALLS), *AFTER_A_STORED_PASS):
        calls = (call(change, rule, seed, fractional, drift) for seed in seeds)
        verdicts, outright, prices = zip(*calls, strict=True)
        shares = [verdicts.count(verdict) / len(seeds) for verdict in ("accepted", "rejected")]
        cells = " | ".join(f"{share:.1%}" for share in (*shares, fmean(outright)))
        what = f"{change.__name__} | {rule} | {drift.__name__ if drift else ''}"
        print(f"| {what.replace('_', ' ')} | {cells} | {fmean(prices):.2f} |")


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
    args = parser.parse_args()
    for fractional in (False, True):
        print(f"\nSimulated, {'fractional' if fractional else 'pass or fail'} scores\n")
        print_calls(range(args.first, args.first + args.worlds), fractional)
        print()
        print_coverage(range(args.first, args.first + args.worlds), fractional)
