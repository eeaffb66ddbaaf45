"""The default search, on simulated worlds and on harnesses scripted by hand."""

from collections import Counter
from random import Random
from statistics import fmean

import msgspec
import pytest

from saddler_git.config.search import SearchSettings
from saddler_git.model.comparison import Comparison
from saddler_git.model.facts import Attacked, Chosen, Drawn
from saddler_git.model.findings import Checked, Spared
from saddler_git.model.money import Budget, Usage
from saddler_git.model.steps import Trial
from saddler_git.model.tasks import Extract, Symptom, Symptoms
from saddler_git.search.default.loop import Triage
from saddler_git.search.default.purse import LEAST_RESERVE
from saddler_git.search.metrics import fix_rate
from tests.support.memory_lab import MemoryLab, drive, world


def triage(parallel=1, repetitions=1):
    return Triage(SearchSettings(parallel=parallel), repetitions)


def search(lab, **settings):
    return drive(triage(**settings), lab, rounds=3000)


def facts(lab, kind):
    return [fact for fact in lab.history.conclusions if isinstance(fact, kind)]


def made(lab, operation):
    return [c for c in lab.history.candidates if c.operation == operation]


class Harness(MemoryLab):
    """`score(patches, case, luck)` sees a tree's patches as a sorted list of (shown case, number).

    Cases are numbers, with dev from 1000 on. `luck` is uniform, and new for each rollout.
    """

    def __init__(self, score, train=12, dev=0, seed=0, feedback=lambda case: "", **options):
        budget = options.pop("budget", Budget(iterations=10, rollouts=300))
        super().__init__(world("exact", seed, train=train, dev=dev), budget, **options)
        self.score, self.feedback = score, feedback
        self.world.patch = lambda failures, number: f"w1 {failures[0][0]} {number}"

    def outcome(self, trial):
        edits = (edit.split() for edit in self.edits[trial.tree])
        patches = sorted((number_of(case), int(number)) for _, case, number in edits)
        case = number_of(trial.case)
        return self.score(patches, case, self.world.chance(*trial)), self.feedback(case), "w1"


def number_of(case):
    split, number = case.split("-")
    return int(number) + 1000 * (split == "dev")


def one_bug(patches, case, luck):
    return float(case != 0 or bool(patches))


def own_bugs(patches, case, luck):
    """Cases 0 to 2 each need a patch of their own."""
    return float(case > 2 or any(shown == case for shown, _ in patches))


def first_patch_breaks(victims):
    def score(patches, case, luck):
        broken = case in victims and any(number == 1 for _, number in patches)
        return 0.0 if broken else own_bugs(patches, case, luck)

    return score


def test_it_gains_on_a_noisy_world():
    labs = [MemoryLab(world("strong", seed), Budget(usd=250)) for seed in range(5)]
    assert {search(lab) for lab in labs} == {"usd"}
    assert fmean(lab.gain() for lab in labs) > 7


@pytest.mark.parametrize(
    "hardship", [{"fractional": 1}, {"mislabel": 0.25}, {"unique": 1}, {"silent": 1}], ids=str
)
def test_it_gains_under_hardship(hardship):
    shape = {"train": 30, "dev": 0, "weaknesses": 3, "one_weakness": 0.5}
    labs = [MemoryLab(world("strong", s, **shape, **hardship), Budget(usd=200)) for s in range(3)]
    for lab in labs:
        search(lab)
    assert fmean(lab.gain() for lab in labs) > 6


@pytest.mark.parametrize(
    ("parallel", "hardship"), [(1, {}), (4, {"fractional": 1}), (1, {"vague": 1})], ids=str
)
def test_a_search_resumed_at_every_round_decides_the_same(parallel, hardship):
    shape = {"train": 20, "dev": 8, "weaknesses": 6, "regress": 0.7, "regress_breadth": 0.5}
    kept, resumed = (
        MemoryLab(world("strong", 2, **shape, **hardship), Budget(usd=200)) for _ in range(2)
    )
    drive(triage(parallel), kept)
    drive(lambda: triage(parallel), resumed)
    assert len(kept.history.accepted) > 1
    assert resumed.events == kept.events


def test_jobs_change_no_decision_and_eight_take_a_quarter_of_the_steps():
    one, eight = (MemoryLab(world(seed=1), Budget(usd=350), jobs=jobs) for jobs in (1, 8))
    search(one, parallel=8)
    search(eight, parallel=8)
    assert [r.key for r in eight.history.rollouts] == [r.key for r in one.history.rollouts]
    assert eight.history.minutes <= one.history.minutes / 4  # The clock is simulated.


@pytest.mark.parametrize(
    "budget",
    [
        Budget(iterations=4),
        Budget(rollouts=90),
        Budget(usd=120),
        Budget(tokens=12_000_000),
        Budget(minutes=2),
        Budget(iterations=10, rollouts=90),
    ],
    ids=str,
)
def test_every_kind_of_limit_leaves_room_for_the_check(budget):
    lab = MemoryLab(world("exact", 1, train=75, weaknesses=35), budget)
    reason = search(lab)
    assert getattr(budget, reason) is not None
    assert not lab.history.open
    assert facts(lab, Checked)[-1].passed
    assert lab.gain() > 0


def test_costs_may_be_unknown_or_zero():
    class Unpriced(Harness):
        def _charge(self, kind, usd):
            super()._charge(kind, 0.0)
            return Usage(0.0 if kind == "rollouts" else None)

    lab = Unpriced(one_bug, budget=Budget(usd=1))
    assert search(lab) == "solved"
    assert lab.history.best.number == 1


def test_the_least_budget_ships_a_patch():
    lab = Harness(own_bugs, train=3, budget=Budget(rollouts=triage().least(None)))
    search(lab)
    assert lab.history.best.number > 0


@pytest.mark.parametrize("train", [3, 12, 200])
def test_a_deterministic_fix_of_one_case_ships(train):
    lab = Harness(one_bug, train=train, budget=Budget(usd=10**6))
    assert search(lab) == "solved"
    best = lab.history.best
    assert (best.number, best.verdict) == (1, "accepted")
    assert (set(best.confirm.before), set(best.confirm.after)) == ({0}, {1})
    assert lab.history.spend.rollouts < 2 * train + 40
    assert fix_rate(lab.history) == 1


def test_the_rollouts_that_chose_a_case_are_not_in_its_confirmation():
    lab = Harness(one_bug)
    search(lab)
    on_seed = [r for r in lab.history.rollouts if r.tree == lab.history.seed.tree]
    assert len(lab.history.best.confirm.before) == sum(r.stage == "confirm" for r in on_seed)


def test_a_coin_flip_scorer_seldom_ships():
    def coin(patches, case, luck):
        return float(luck < 0.5)

    labs = [Harness(coin, train=8, seed=seed, budget=Budget(iterations=5)) for seed in range(30)]
    for lab in labs:
        search(lab)
    assert sum(bool(facts(lab, Checked)) for lab in labs) >= 5
    assert sum(lab.history.best.number > 0 for lab in labs) <= 1


def test_failures_from_an_outage_that_is_over_vouch_for_no_patch():
    lab = Harness(lambda *_: float(bool(lab.history.sessions)), feedback=lambda c: "abcdef"[c % 6])
    assert search(lab) == "solved"
    assert made(lab, "patch")
    assert lab.history.accepted == [lab.history.seed]


def test_it_ends_by_itself_when_nothing_can_be_fixed():
    lab = Harness(lambda patches, case, luck: float(case > 1), budget=Budget(usd=10**9))
    assert search(lab) == "stalled"
    assert 0 < lab.history.spend.iterations <= 20
    assert lab.history.best.number == 0


def test_a_case_that_the_optimizer_declines_is_given_up():
    class Declining(Harness):
        def patch(self, tasks):
            return [None] * len(tasks)

    lab = Declining(one_bug)
    assert search(lab) == "stalled"
    assert len(facts(lab, Attacked)) == 2


def test_a_score_that_rises_without_passing_is_a_fix():
    lab = Harness(lambda patches, case, luck: 0.3 + 0.2 * bool(patches) + 0.02 * luck)
    search(lab)
    assert lab.history.best.number == 1


def test_a_score_at_the_pass_score_is_left_alone():
    lab = Harness(lambda patches, case, luck: 0.7 + 0.3 * luck, pass_score=0.7)
    assert search(lab) == "solved"
    assert not lab.history.spend.iterations


def test_repetitions_are_the_fewest_rollouts_that_keep_a_patch():
    lab = Harness(one_bug, train=40, budget=Budget(iterations=4))
    search(lab, repetitions=6)
    assert len(lab.history.best.train.after) >= 6


def test_a_harmful_patch_is_reverted_and_its_case_fixed_again():
    lab = Harness(first_patch_breaks({7, 8}))
    assert search(lab) == "solved"
    [revert] = made(lab, "revert")
    assert revert.reverts == 1
    assert revert.train.flipped("fixed")[0] in ("train-007", "train-008")
    assert len(lab.history.patches(lab.history.best)) == 3

    resumed = Harness(first_patch_breaks({7, 8}))
    drive(triage, resumed)
    assert resumed.events == lab.events


def test_harm_seen_only_on_dev_is_reverted_without_naming_the_case():
    lab = Harness(first_patch_breaks({1001, 1002, 1003}), dev=6)
    search(lab)
    assert [revert.reverts for revert in made(lab, "revert")] == [1]
    assert b"dev-" not in msgspec.json.encode(lab.history.conclusions)


def test_a_culprit_that_cannot_be_reverted_is_spared():
    class Tangled(Harness):
        def combine(self, *arguments):
            return None

    lab = Tangled(first_patch_breaks({7}))
    search(lab)
    assert facts(lab, Spared) == [Spared(1)]
    assert any("train-007" in attempt.cases for attempt in facts(lab, Attacked))


def test_a_patch_that_loses_scores_is_not_kept():
    lab = Harness(lambda patches, case, luck: None if patches else float(case > 0))
    search(lab)
    assert {patch.verdict for patch in made(lab, "patch")} == {"inconclusive"}


def test_a_patch_that_makes_other_cases_invalid_is_reverted():
    def score(patches, case, luck):
        return None if case > 8 and (0, 1) in patches else one_bug(patches, case, luck)

    lab = Harness(score)
    assert search(lab) == "solved"
    assert [revert.reverts for revert in made(lab, "revert")] == [1]


def test_a_case_that_never_scores_is_no_failure():
    lab = Harness(lambda patches, case, luck: None if case == 5 else one_bug(patches, case, luck))
    assert search(lab) == "stalled"
    assert lab.history.best.number == 1
    assert [attempt.cases for attempt in facts(lab, Attacked)] == [("train-000",)]
    assert "train-005" in facts(lab, Drawn)[0].invalid + facts(lab, Drawn)[1].invalid


def three_patterns(patches, case, luck):
    """Cases 0 to 8 have one of three faults, and a patch cures the fault that it was shown."""
    return float(case > 8 or any(shown % 3 == case % 3 for shown, _ in patches))


def named_by_a_model(task):
    if isinstance(task, Extract):
        names = ("abc"[number_of(failure.case) % 3] for failure in task.failures)
        return Symptoms(tuple(Symptom(place, name) for place, name in enumerate(names)))
    return None


def test_parallel_winners_are_joined_by_a_measured_merge():
    lab = Harness(three_patterns, answer=named_by_a_model)
    assert search(lab, parallel=3) == "solved"
    merge = lab.history.best
    assert (merge.operation, merge.parents) == ("merge", (1, 2, 3))
    assert merge.train.after == [1, 1, 1]
    assert {name: p.state for name, p in lab.history.patterns.items()} == dict.fromkeys(
        "abc", "fixed"
    )
    # Each pattern has three cases, and one was held out.
    assert [len(attempt.cases) for attempt in facts(lab, Attacked)] == [2, 2, 2]


def test_a_merge_that_loses_a_fix_is_rejected():
    def score(patches, case, luck):
        clash = {1, 2} <= {number for _, number in patches}
        return three_patterns([] if clash else patches, case, luck)

    lab = Harness(score, answer=named_by_a_model)
    assert search(lab, parallel=3) == "solved"
    assert made(lab, "merge")[0].verdict == "rejected"


def test_winners_that_conflict_are_written_again():
    class Tangled(Harness):
        def combine(self, *arguments):
            return None

    lab = Tangled(three_patterns, answer=named_by_a_model)
    assert search(lab, parallel=3) == "solved"
    assert len(lab.history.patches(lab.history.best)) == 3


def test_parallel_patches_that_the_budget_never_reached_wait_for_more():
    class Dear(Harness):
        def patch(self, tasks):
            patches = super().patch(tasks)
            if self.history.spend.iterations == 0:  # As if they had cost all but one rollout.
                self.allow(Budget(rollouts=self.history.spend.rollouts + LEAST_RESERVE + 1))
            return patches

    lab = Dear(lambda patches, case, luck: float(case > 8), answer=named_by_a_model)
    search(lab, parallel=3)
    assert (len(made(lab, "patch")), len(lab.history.waiting)) == (1, 2)
    lab.allow(Budget(iterations=3, rollouts=300))
    search(lab, parallel=3)
    assert [patch.verdict for patch in made(lab, "patch")][1:] == ["rejected"] * 2


def test_a_lost_check_on_the_set_up_counts_against_no_patch():
    class Checking(Harness):
        def run(self, trials, stage):
            if stage == "probe" and not any(r.stage == "control" for r in self.history.rollouts):
                super().run([Trial(trials[0].tree, "train-005", -1)], "control")
            return super().run(trials, stage)

        def outcome(self, trial):
            return (None, "", "") if trial.repeat < 0 else super().outcome(trial)

    lab = Checking(one_bug)
    assert search(lab) == "solved"
    assert {r.stage for r in lab.history.rollouts} & {"control", "bisect"} == {"control"}


def test_dear_labels_are_not_bought_for_lone_failures():
    def labelled(usd):
        def score(patches, case, luck):
            return three_patterns([p for p in patches if p[1] % 2], case, luck)

        lab = Harness(score, answer=named_by_a_model, answer_usd=usd, budget=Budget(usd=900))
        assert search(lab) == "solved"
        stages = {rollout.key: rollout.stage for rollout in lab.history.rollouts}
        sightings = (s for pattern in lab.history.patterns.values() for s in pattern.sightings)
        return Counter(stages[sighting.rollout] for sighting in sightings)

    assert labelled(0.1)["confirm"] > 0 == labelled(5)["confirm"]


def test_a_raised_budget_goes_on_and_a_finished_run_pays_nothing():
    lab = Harness(three_patterns, answer=named_by_a_model, budget=Budget(iterations=2))
    assert search(lab) == "iterations"
    first, spend = lab.history.best, lab.history.spend
    assert len(lab.history.patches(first)) == 2
    assert search(lab) == "iterations"
    assert lab.history.spend == spend
    lab.allow(Budget(iterations=5))
    assert search(lab) == "solved"
    assert len(lab.history.patches(lab.history.best)) == 3


def test_a_check_after_a_failed_one_asks_for_more():
    def wins_needed(failed):
        lab = Harness(one_bug)
        lab.record(*[Checked(0, Comparison(), passed=False)] * failed)
        lab.end_round()
        search(lab)
        return len(facts(lab, Checked)[-1].pairs.after)

    assert [wins_needed(failed) for failed in range(3)] == [4, 6, 8]


def test_a_rollback_sets_a_waiting_patch_aside():
    lab, searcher = Harness(own_bugs), triage()
    while lab.history.spend.iterations < 2:
        searcher.round(lab)
        lab.end_round()
    lab.record(*(Chosen(role, 0, by_user=True) for role in ("head", "best")))
    lab.end_round()
    assert drive(searcher, lab) == "solved"
    assert lab.history.candidates[2].verdict == "inconclusive"
    assert {1, 2}.isdisjoint(c.number for c in lab.history.ancestry(lab.history.best))


def test_a_patch_that_fixes_far_more_than_it_breaks_stays():
    def score(patches, case, luck):
        if case == 0:
            return float(not patches or any(shown == 0 for shown, _ in patches))
        return float(bool(patches))

    lab = Harness(score, train=20)
    assert search(lab) == "solved"
    assert not made(lab, "revert")
    # The failures that the first patch fixed in passing were not attacked.
    assert lab.history.spend.iterations == 2


def test_a_case_that_never_passed_is_no_ground_for_a_revert():
    class Renaming(Harness):
        def outcome(self, trial):
            score, _, cause = super().outcome(trial)
            name = "abc"[number_of(trial.case) // 2 % 3]
            return score, name + "x" * bool(self.edits[trial.tree]), cause

    lab = Renaming(lambda patches, case, luck: float(case > 5 or (case < 2 and bool(patches))))
    search(lab)
    assert lab.history.best.number > 0
    assert not made(lab, "revert")


@pytest.mark.parametrize("seed", range(12))
def test_any_small_world_ends_cleanly_and_resumes_alike(seed):
    """Worlds, budgets, lost scores, conflicts and rollbacks, all drawn from the seed."""
    draw = Random(seed).choice
    hardship = draw(["fractional", "unique", "silent", "vague", "mislabel"])
    shape = {"train": draw([1, 3, 12]), "dev": draw([0, 5]), hardship: draw([0, 0.5, 1])}
    shape |= {"weaknesses": 4, "one_weakness": 0.6, "regress": 0.5, "regress_breadth": 0.6}
    budget = draw([Budget(usd=draw([25, 150])), Budget(rollouts=60), Budget(iterations=4)])
    lost, parallel, rollback = draw([0, 0.2]), draw([1, 3]), draw([5, 20, None])
    made_from = world(draw(["strong", "exact"]), seed, **shape)

    class Rough(MemoryLab):
        def outcome(self, trial):
            invalid = self.world.chance("lost", *trial) < lost
            return (None, "", "luck") if invalid else super().outcome(trial)

        def combine(self, *trees):
            return None if self.world.chance(*trees[:3]) < 0.3 else super().combine(*trees)

        def end_round(self):
            super().end_round()
            if self.history.round == rollback:
                self.record(*(Chosen(role, 0, by_user=True) for role in ("head", "best")))
                super().end_round()

    kept, resumed = Rough(made_from, budget), Rough(made_from, budget)
    drive(triage(parallel), kept, rounds=1000)
    drive(lambda: triage(parallel), resumed)
    assert not kept.history.open
    assert resumed.events == kept.events
    passed = {check.candidate for check in facts(kept, Checked) if check.passed}
    assert kept.history.best.number in {0, *passed}
