from saddler_git.model.comparison import CaseChange, Comparison
from saddler_git.model.facts import Chosen, Drawn
from saddler_git.model.findings import Proposed
from saddler_git.model.patches import Patch
from saddler_git.search.metrics import fix_rate, hit_rate
from tests.support.scripted_lab import ScriptedLab, rising


def fixing(*cases):
    return Comparison(tuple(CaseChange(case, (0,), (1,), "fixed") for case in cases))


def test_there_is_no_rate_before_there_is_a_batch():
    history = ScriptedLab(rising).history
    assert (hit_rate(history), fix_rate(history)) == (None, None)


def test_the_hit_rate_counts_batches():
    lab = ScriptedLab(rising)
    lab.between_rounds(Drawn(0, ("a", "b"), ("a", "b")), *[Drawn(0, ("c",), ())] * 3)
    assert hit_rate(lab.history) == 1 / 4


def test_with_late_verdicts_a_fix_counts_by_the_latest_rollout_with_bests_patches():
    lab = ScriptedLab(rising)
    a, b, c, d, e, _ = lab.train

    def scores(candidate, score, *cases):
        lab.score = lambda *_: score
        lab.begin_round()
        lab.rollouts(cases, candidate)
        lab.end_round()
        return fix_rate(lab.history)

    lab.between_rounds(Proposed(Patch(lab.tree("x"), 1, "", "", "hook"), 0, None, ()))
    assert scores(None, 0, a, b, c, d) == scores(None, 1, a, e) == 0
    best, on_top, other = lab.add("x"), lab.add("x", "y", parent=1), lab.add("z")
    lab.between_rounds(Chosen("best", best.number))
    assert scores(other, 1, d) is None
    assert scores(best, 1, a, b) == scores(best, 0, e) == scores(best, None, a) == 1
    assert scores(on_top, 0, a, c) == 2 / 3
    assert scores(best, 0, b) == 1 / 3


def test_a_fix_counts_while_its_patch_is_kept_and_the_case_does_not_fail_again():
    lab = ScriptedLab(rising)
    lab.between_rounds(Drawn(0, tuple("abcd"), tuple("abcd")))
    lab.add("x", train=fixing("a", "b"))
    lab.add("y", train=fixing("c"), verdict="rejected")
    lab.between_rounds(Chosen("head", 1), Drawn(1, ("d",), ()))
    assert fix_rate(lab.history) == 2 / 4
    lab.between_rounds(Drawn(1, ("a",), ("a",)))
    assert fix_rate(lab.history) == 1 / 4
    lab.add(parent=1, operation="revert", reverts=1)
    lab.between_rounds(Chosen("head", 3))
    assert fix_rate(lab.history) == 0
