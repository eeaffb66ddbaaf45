from random import Random
from statistics import fmean

import pytest
from scipy import stats

from saddler_git.model.comparison import CaseChange, Comparison
from saddler_git.stats.interval import detectable_gain, flakiness_of, interval, student


def flips(wins, losses, cases):
    return [[1.0]] * wins + [[-1.0]] * losses + [[0.0]] * (cases - wins - losses)


@pytest.mark.parametrize("freedom", [2, 3, 5, 13, 41, 301])
def test_the_critical_value_is_students(freedom):
    assert student(freedom) == pytest.approx(stats.t.ppf(0.975, freedom), rel=0.01)


def test_it_is_students_interval_with_a_win_and_a_loss_added():
    differences = [0.2, -0.1, 0.0, 0.7, 0.4, 0.0, 0.3]
    expected = stats.ttest_1samp([*differences, 1, -1], 0).confidence_interval()
    assert interval([[d] for d in differences]) == pytest.approx(tuple(expected), abs=1e-3)


@pytest.mark.parametrize("cases", [12, 40, 300])
def test_it_takes_six_clean_wins_as_the_sign_test_does(cases):
    assert [interval(flips(wins, 0, cases))[0] > 0 for wins in (4, 5, 6)] == [False, False, True]


@pytest.mark.parametrize("cases", [12, 40])
def test_exact_coverage_of_pass_or_fail_scores(cases):
    outcomes = [(w, x, cases - w - x) for w in range(cases + 1) for x in range(cases + 1 - w)]
    intervals = [interval(flips(wins, losses, cases)) for wins, losses, _ in outcomes]
    for win in (0.01, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5):
        for loss in (0.0001, 0.02, 0.1, 0.25):
            odds = stats.multinomial.pmf(outcomes, cases, [win, loss, 1 - win - loss])
            held = [low <= win - loss <= high for low, high in intervals]
            assert odds[held].sum() >= 0.94, (win, loss)


def test_a_large_split_pays_little_for_the_caution():
    units = flips(50, 20, 300)
    plain = stats.ttest_1samp([unit[0] for unit in units], 0).confidence_interval()
    low, high = interval(units)
    assert high - low < 1.02 * (plain.high - plain.low)


def test_a_group_counts_once_however_many_cases_it_has():
    assert interval([unit * 10 for unit in flips(4, 0, 12)]) == pytest.approx(
        interval(flips(4, 0, 12))
    )


def test_coverage_with_unequal_groups_that_move_together():
    rng, held = Random(0), []
    for _ in range(1000):
        units = [[float(rng.random() < 0.2)] * rng.choice([1, 2, 20]) for _ in range(12)]
        low, high = interval(units)
        held.append(low <= 0.2 <= high)
    assert fmean(held) >= 0.94


@pytest.mark.parametrize("cases", [12, 40, 300])
def test_the_detectable_gain_is_detected_about_four_times_in_five(cases):
    rng, gain = Random(0), detectable_gain(cases, flakiness=0)
    splits = ([[float(rng.random() < gain)] for _ in range(cases)] for _ in range(500))
    assert 0.72 < fmean(interval(units)[0] > 0 for units in splits) < 0.9


def test_repeats_help_only_a_flaky_harness_and_nothing_helps_a_tiny_split():
    assert detectable_gain(40, repeats=3) < detectable_gain(40)
    assert detectable_gain(40, 3, flakiness=0) == detectable_gain(40, 1, flakiness=0)
    assert detectable_gain(4, flakiness=0) is None


def test_steady_repeats_and_clean_wins_are_not_flakiness():
    def pairs(*sides):
        return Comparison(tuple(CaseChange("c", old, new, "fixed") for old, new in sides))

    assert flakiness_of(pairs(((0, 0), (1, 1)))) == flakiness_of(pairs(((0,), (1,)))) == 0
    assert flakiness_of(pairs(((0,), (1,)), ((1,), (0,)), ((1,), (1,)), ((0,), (0,)))) == 0.25
