from itertools import cycle
from random import Random
from statistics import fmean

import pytest

from saddler_git.model.errors import OutOfBudget
from saddler_git.stats.acceptance import RENEWED, SequentialTest
from tests.benchmarks import acceptance as benchmark


def decide(scores, rule="improves", dev=(), pairs=None, alpha=0.05, apart=False, margin=None):
    """`scores` holds each case's pair, or a function that draws one."""
    asked = []

    def measure(draws):
        asked.extend(draws)
        found = (scores[case] for case, _ in draws)
        return [pair() if callable(pair) else pair for pair in found]

    pairs = pairs or max(20, 3 * len(scores))
    test = SequentialTest(list(scores), dev, rule, alpha, pairs, apart, margin)
    decision = test.decide(measure)
    # A stored side is free, and to renew it costs what it saved.
    paid = sum(number != RENEWED for _, number in asked)
    assert len(set(asked)) == len(asked) and paid <= pairs
    return decision, paid - len(scores) / 2 * decision.is_apart


def steady(fixed=0, broken=0, cases=12):
    scores = {f"up{i}": (0, 1) for i in range(fixed)} | {f"down{i}": (1, 0) for i in range(broken)}
    return scores | {f"same{i}": (1, 1) for i in range(cases - fixed - broken)}


@pytest.mark.parametrize(
    ("fixed", "broken", "verdicts"),
    [
        (0, 0, "rejected accepted rejected rejected accepted"),
        (1, 0, "accepted accepted accepted accepted accepted"),
        (0, 1, "rejected rejected rejected rejected rejected"),
        (3, 2, "accepted rejected rejected accepted accepted"),
        (2, 3, "rejected rejected rejected rejected rejected"),
        (2, 2, "inconclusive rejected rejected rejected accepted"),
        (12, 0, "accepted accepted accepted accepted accepted"),
    ],
)
def test_a_deterministic_harness_under_each_rule(fixed, broken, verdicts):
    rules = ("improves", "no-regression", "strict", "matched", "no-net-loss")
    for rule, verdict in zip(rules, verdicts.split(), strict=True):
        decision, _ = decide(steady(fixed, broken), rule)
        assert decision.rule.verdict == verdict, rule
        assert len(decision.regressed) == broken
        assert len(decision.fixed) == fixed or (rule, verdict) == ("no-net-loss", "rejected")


def test_a_small_set_has_room_to_show_a_net_drop():
    assert decide(steady(fixed=1, broken=2, cases=6), "no-net-loss")[0].rule.verdict == "rejected"


@pytest.mark.parametrize("cases", [1, 2, 5, 3000])
def test_one_flip_is_shown_in_a_few_pairs_whatever_the_size(cases):
    decision, pairs = decide(steady(fixed=1, cases=cases))
    assert (decision.rule.verdict, decision.fixed) == ("accepted", ("up0",))
    assert pairs <= cases + 8


def test_one_pass_is_all_that_matched_or_no_difference_costs():
    assert decide(steady())[1] == decide(steady(3, 1), "matched")[1] == 12
    assert decide(steady(9), "matched", apart=True)[0].rule.verdict == "accepted"
    assert "no error control" in decide(steady(), "matched")[0].rule.reason


def test_small_steady_differences_count_by_their_size():
    scores = steady() | {"up": (0.5, 0.6)} | {f"down{i}": (0.5, 0.49) for i in range(3)}
    assert decide(scores)[0].rule.verdict == "accepted"
    assert decide(scores, "no-regression")[0].rule.verdict == "rejected"
    scores |= {f"down{i}": (0.5, 0.49) for i in range(30)}
    assert decide(scores)[0].rule.verdict == "rejected"


@pytest.mark.parametrize("rule", ["improves", "strict"])
@pytest.mark.parametrize(
    ("fixed", "flaky", "reserved"), [(1, 0, False), (3, 20, True), (9, 10, False)]
)
def test_a_gain_that_noise_could_outweigh_says_so(rule, fixed, flaky, reserved):
    slips = [iter([(n % 2, 1 - n % 2)] + [(1, 1)] * 9) for n in range(flaky)]
    scores = steady(fixed, cases=60) | {f"f{n}": slip.__next__ for n, slip in enumerate(slips)}
    finding = decide(scores, rule)[0].rule
    assert (finding.verdict, "not ruled out" in finding.reason) == ("accepted", reserved)


def drifted(first, later, cases):
    """Cases whose first pair differs from the rest, as when the model changed after the base's."""
    return {f"{first}{later}{n}": iter([first] + [later] * 99).__next__ for n in range(cases)}


@pytest.mark.parametrize("first", [(1, 0), (0, 1)])
def test_a_stored_pass_that_fresh_pairs_belie_shows_nothing(first):
    scores = steady() | drifted(first, (first[1], first[1]), 30)
    decision, _ = decide(scores, "no-regression", dev=list(scores), apart=True)
    assert (decision.rule.verdict, decision.dev.verdict) == ("accepted", "accepted")
    assert decision.fixed == decision.regressed == ()


@pytest.mark.parametrize("rule", ["no-regression", "no-net-loss"])
def test_a_drop_that_a_better_model_hid_is_found_by_running_the_stored_side_again(rule):
    scores = steady() | drifted((0, 1), (1, 1), 6) | drifted((0, 0), (1, 0), 1)
    assert decide(scores, rule, apart=True)[0].rule.verdict == "rejected"


def test_a_stored_pass_that_holds_is_not_measured_again():
    decision, price = decide(steady(broken=3, cases=40), "no-regression", apart=True)
    assert (decision.rule.verdict, decision.is_apart, price < 40) == ("rejected", True, True)
    assert decision.interval == (-1, 1)


@pytest.mark.parametrize("rule", ["improves", "no-regression", "no-net-loss"])
@pytest.mark.parametrize("rates", [(0.3, 0.8), (0.8, 0.3)])
def test_a_stored_side_makes_an_obvious_answer_neither_dearer_nor_weaker(rule, rates):
    def call(seed, apart):
        rng = Random(seed)
        scores = {f"c{n}": lambda: [int(rng.random() < rate) for rate in rates] for n in range(60)}
        return decide(scores, rule, apart=apart)

    alone, stored = ([call(seed, apart) for seed in range(10)] for apart in (False, True))
    right = "accepted" if rates[1] > rates[0] else "rejected"
    assert {decision.rule.verdict for decision, _ in stored} == {right}
    assert fmean(price for _, price in stored) <= 1.03 * fmean(price for _, price in alone)


def test_a_margin_accepts_only_once_such_a_loss_is_ruled_out():
    def verdict(scores, margin, pairs=None):
        decision, _ = decide(scores, "no-net-loss", ["down0"], pairs, margin=margin)
        assert (decision.rule.verdict == "accepted") == (decision.interval[0] > -margin)
        return decision.rule.verdict, decision.limit

    assert verdict(steady(), 0.03) == ("inconclusive", "rollouts")
    assert verdict(steady(), 0.03, pairs=300) == ("accepted", None)
    assert verdict(steady(broken=2, cases=200), 0.05) == ("accepted", None)
    assert verdict(steady(broken=20, cases=200), 0.05) == ("rejected", None)


@pytest.mark.parametrize("cases", [2, 30])
def test_the_interval_holds_the_net_difference_wherever_the_call_stops(cases):
    """A margin equal to the true loss stops the call at the very moment that the bound errs."""
    rng, missed = Random(0), 0
    for _ in range(25):
        rates = [(rng.uniform(0.5, 1), rng.choice([0, 0.5, 1]) * 0.5) for _ in range(cases)]
        truth = fmean(after - before for before, after in rates)
        draws = {
            n: lambda p=pair: [int(rng.random() < x) for x in p] for n, pair in enumerate(rates)
        }
        low, high = decide(draws, "no-net-loss", pairs=90, alpha=0.2, margin=-truth)[0].interval
        missed += not low <= truth <= high
        assert high - low < 2
    assert missed <= 0.2 * 25


def test_real_fixes_are_no_net_gain_beside_more_slips_that_do_not_recur():
    slips = {f"slip{n}": iter([(1, 0), *[(1, 1)] * 99]).__next__ for n in range(8)}
    decision, _ = decide(steady(fixed=3) | slips, pairs=59)
    assert (decision.rule.verdict, len(decision.fixed)) == ("inconclusive", 3)


def test_a_lead_of_one_among_wavering_flips_is_no_net_gain():
    """Flips like these are often missed by a pass, so more may be hiding on either side."""
    flips = {f"up{n}": (0, 1) for n in range(5)} | {f"down{n}": (1, 0) for n in range(4)}
    wavering = {case: cycle([pair, pair, pair, (1, 1)]).__next__ for case, pair in flips.items()}
    decision, _ = decide(steady(cases=100) | wavering, pairs=200)
    assert (decision.rule.verdict, len(decision.fixed)) == ("inconclusive", 5)


def test_a_gain_on_train_does_not_hide_a_drop_on_dev():
    decision, _ = decide(steady(6, 1, cases=20), dev={"down0", "same0"})
    assert (decision.rule.verdict, decision.dev.verdict) == ("accepted", "rejected")


def test_one_broken_case_is_found_among_many_flaky_ones():
    rng = Random(0)
    scores = {f"c{i}": lambda: (rng.randint(0, 1), rng.randint(0, 1)) for i in range(1000)}
    decision, _ = decide(scores | {"broken": (1, 0)}, "no-regression")
    assert decision.regressed == ("broken",)


@pytest.mark.parametrize("cases", [1, 12])
@pytest.mark.parametrize("fractional", [False, True])
def test_alpha_holds_for_coin_tosses_however_long_one_looks(cases, fractional):
    rng = Random(0)
    toss = rng.random if fractional else lambda: rng.randint(0, 1)
    scores = {f"c{i}": lambda: (toss(), toss()) for i in range(cases)}
    calls = [decide(scores, pairs=100, alpha=0.2)[0] for _ in range(40)]
    assert fmean(bool(call.fixed or call.regressed) for call in calls) <= 0.2


def test_a_pair_invalid_on_the_bases_side_is_dropped():
    decision, _ = decide(steady() | {"lost": (None, 1)})
    assert (decision.rule.verdict, decision.fixed) == ("rejected", ())


def test_the_change_must_win_with_its_invalid_rollouts_scored_zero():
    lost = {"lost0": (1, None), "lost1": (1, None)}
    assert decide(steady(fixed=4) | lost)[0].rule.verdict == "accepted"
    assert decide(steady(fixed=1) | lost)[0].rule.verdict == "inconclusive"
    assert decide(steady() | lost, "no-regression")[0].rule.verdict == "inconclusive"


@pytest.mark.parametrize("pair", [(None, None), (None, 1), (0, None)])
def test_nothing_is_accepted_without_scores(pair):
    decision, pairs = decide(dict.fromkeys("abcdef", pair), "no-regression")
    assert (decision.rule.verdict, pairs) == ("inconclusive", 6)


def test_a_suspect_that_the_base_stops_scoring_is_given_up():
    pairs = iter([(1, 0)] + [(None, 0)] * 99)
    decision, asked = decide(steady() | {"lost": lambda: next(pairs)}, "no-regression")
    assert (decision.rule.verdict, asked) == ("inconclusive", 16)


@pytest.mark.parametrize("pairs", [11, 12, 15])
@pytest.mark.parametrize("rule", ["no-regression", "no-net-loss"])
def test_a_limit_never_turns_a_drop_into_a_pass(rule, pairs):
    decision, _ = decide(steady(broken=1), rule, pairs=pairs)
    assert (decision.rule.verdict, decision.limit) == ("inconclusive", "rollouts")


def test_an_open_question_asks_for_a_higher_limit_only_if_that_could_settle_it():
    assert decide(steady(2, 2))[0].limit is None
    once = iter([(0, 1)] + [(1, 1)] * 9)
    assert decide(steady() | {"lucky": lambda: next(once)})[0].limit == "rollouts"


def test_a_spent_budget_is_named():
    def spent():
        raise OutOfBudget("usd")

    decision, _ = decide({"a": spent}, "no-regression")
    assert (decision.rule.verdict, decision.limit) == ("inconclusive", "usd")


@pytest.mark.parametrize(
    ("change", "rule", "verdict", "least", "most"),
    [
        (benchmark.does_nothing, "no-regression", "rejected", 0, 0.05),
        (benchmark.does_nothing, "improves", "accepted", 0, 0.05),
        (benchmark.breaks_a_tenth, "no-regression", "rejected", 0.95, 1),
        (benchmark.fixes_the_commonest, "improves", "accepted", 0.7, 1),
        (benchmark.fixes_three_breaks_six, "improves", "accepted", 0, 0.05),
        (benchmark.fixes_three_harms_all, "improves", "accepted", 0, 0.2),
        (benchmark.does_nothing, "no-net-loss", "accepted", 0.95, 1),
    ],
)
def test_simulated_rates(change, rule, verdict, least, most):
    calls = [benchmark.call(change, rule, seed) for seed in range(30)]
    assert least <= fmean(call[0] == verdict for call in calls) <= most
