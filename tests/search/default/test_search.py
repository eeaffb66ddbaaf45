"""The default search, on simulated worlds and on harnesses that a test scripts."""

from random import Random
from statistics import fmean

import msgspec
import pytest
from msgspec.structs import replace

from saddler_git.config.search import SearchSettings
from saddler_git.model.candidates import Candidate
from saddler_git.model.facts import Chosen, Doubted, GivenUp, Sighted
from saddler_git.model.findings import Checked, Combined, Proposed
from saddler_git.model.money import Budget, Usage
from saddler_git.model.tasks import Diagnose
from saddler_git.search.default.loop import DefaultSearch
from saddler_git.search.default.naming import SHARE
from tests.support.memory_lab import MemoryLab, drive, world
from tests.support.worlds import broad, dependencies, skills


def new_search(parallel=1, repetitions=1):
    return DefaultSearch(SearchSettings(parallel=parallel), repetitions)


def search(lab, **settings):
    return drive(new_search(**settings), lab, rounds=2000)


def searched(simulated, usd, **settings):
    lab = MemoryLab(simulated, Budget(usd=usd), random_seed=simulated.seed)
    search(lab, **settings)
    return lab


def facts(lab, kind):
    return [fact for fact in lab.history.conclusions if isinstance(fact, kind)]


def made(lab, operation):
    return [c for c in lab.history.candidates if c.operation == operation]


def held(lab, candidate):
    """The numbers of its patches, in the order that they were written."""
    return sorted(int(edit.split()[0]) for edit in lab.edits[candidate.tree])


class Harness(MemoryLab):
    """`score(patches, case, luck)` sees a tree as a mapping of patch numbers to the cases shown.

    Cases are numbers, with dev from 1000 on. `luck` is uniform, and new for each rollout.
    """

    def __init__(
        self, score, train=24, dev=12, feedback=lambda patches, case: "", seed=0, **budget
    ):
        budget = Budget(**budget or {"iterations": 6, "rollouts": 300})
        super().__init__(world("exact", seed, train=train, dev=dev), budget, random_seed=seed)
        self.score, self.feedback, self.world.propose = score, feedback, self._propose

    def _propose(self, harness, evidence, key):
        shown = sorted({number_of(case) for case, _, _ in evidence})
        return " ".join(map(str, [key, *shown])), f"Add rule {key}", None

    def outcome(self, trial):
        edits = [list(map(int, edit.split())) for edit in self.edits[trial.tree]]
        patches, case = {edit[0]: edit[1:] for edit in edits}, number_of(trial.case)
        score = self.score(patches, case, self.world.chance(*trial))
        return score if score is None else float(score), self.feedback(patches, case), 0.78, ""


def number_of(case):
    split, number = case.split("-")
    return int(number) + 1000 * (split == "dev")


def first_patch_fixes_half(patches, case, luck):
    return case % 2 or 1 in patches


def symptom(patches, case):
    return ["stops early", "misreads a date", "skips a page", "repeats a call"][case // 2 % 4]


@pytest.mark.parametrize(
    ("make", "usd", "least"),
    [
        (lambda seed: world("gaia2", seed), 350, 2.5),
        (lambda seed: skills.World("agentic", seed), 600, 1),
        (lambda seed: broad.World("harms", seed), 700, 3),
    ],
    ids=["faults", "skills", "broad"],
)
def test_it_gains_in_worlds_of_every_kind(make, usd, least):
    assert fmean(searched(make(seed), usd).gain() for seed in range(6)) > least


def test_patches_that_only_memorise_seldom_ship():
    def memorised(patches, case, luck):
        return any(case in shown for shown in patches.values()) or luck < case % 5 / 4

    labs = [Harness(memorised, feedback=symptom, seed=seed) for seed in range(20)]
    for lab in labs:
        search(lab)
    assert sum(lab.history.best.number > 0 for lab in labs) <= 3


@pytest.mark.parametrize("seed", range(12))
def test_any_small_run_holds_its_budget_and_decides_the_same_when_resumed_at_every_round(seed):
    rng = Random(seed)
    sizes = {"train": rng.choice([1, 3, 9, 20]), "dev": rng.choice([0, 1, 8])}
    shape = rng.choice(["young", "deterministic", "graded"])
    hardship = {rng.choice(["fractional", "unique", "silent", "vague", "mislabel"]): 1}
    limits = [{"iterations": 3}, {"rollouts": 90}, {"usd": 70}, {"tokens": 7e6}, {"minutes": 2}]
    budget, parallel = Budget(**rng.choice(limits)), rng.choice([1, 4])

    def make():
        if seed % 2:
            return MemoryLab(world("strong", seed, **sizes, **hardship), budget)
        return MemoryLab(dependencies.World(shape, seed), Budget(iterations=4, rollouts=120))

    kept, resumed = make(), make()
    assert search(kept, parallel=parallel) == drive(lambda: new_search(parallel), resumed, 2000)
    assert msgspec.to_builtins(kept.events) == msgspec.to_builtins(resumed.events)
    assert not kept.history.waiting
    for name, limit in msgspec.structs.asdict(kept.history.budget).items():
        assert limit is None or getattr(kept.history.total, name) <= limit + (name == "minutes")


def test_a_large_effect_is_decided_early_and_built_on():
    def score(patches, case, luck):
        return luck < (0.7 if 1 in patches else 0.05)

    built_on = 0
    for seed in range(4):
        search(lab := Harness(score, seed=seed))
        [first] = [c for c in made(lab, "patch") if c.iteration == 1]
        effect = lab.history.effects[first.number]
        assert abs(effect.mean - 0.65) < 3 * effect.error < 1.2 * effect.mean
        assert 1 in held(lab, lab.history.best)
        built_on += sum(
            1 in held(lab, lab.history.candidates[p.parent]) for p in facts(lab, Proposed)
        )
    assert built_on >= 8


def test_effects_are_in_points_of_the_mean_score_whatever_their_size():
    names = ["stops early"] * 4 + ["skips a page"] * 2 + ["wrong answer"] * 14

    def score(patches, case, luck):
        patch = {"stops early": 1, "skips a page": 2}.get(names[case % 20])
        return case % 20 > 13 or patch in patches

    lab = Harness(score, 40, 40, lambda _, case: names[case % 20], iterations=2, rollouts=600)
    search(lab)
    large, small = (lab.history.effects[c.number] for c in made(lab, "patch"))
    assert large.mean > 1.5 * small.mean > 0
    assert abs(large.mean - 0.2) < 3 * large.error
    assert abs(small.mean - 0.1) < 3 * small.error
    assert held(lab, lab.history.best) == [1, 2]


@pytest.mark.parametrize(
    "budget", [{"iterations": 2}, {"rollouts": 60}, {"usd": 60}, {"tokens": 6e6}, {"minutes": 1.5}]
)
def test_every_kind_of_limit_leaves_room_for_the_check(budget):
    lab = Harness(first_patch_fixes_half, **budget)
    search(lab)
    assert [check.passed for check in facts(lab, Checked)] == [True]
    assert f"estimated at {facts(lab, Checked)[0].effect}." in lab.history.wound_up.explanation
    assert 1 in held(lab, lab.history.best)


def test_costs_may_be_unknown():
    lab = Harness(first_patch_fixes_half)
    lab._charge = lambda kind, usd, charge=lab._charge: charge(kind, usd) and Usage()
    search(lab)
    assert 1 in held(lab, lab.history.best)


def test_the_least_budget_ships_a_patch():
    lab = Harness(lambda patches, case, luck: bool(patches), rollouts=new_search().least(None))
    search(lab)
    assert lab.history.best.number


def test_the_check_runs_no_case_that_an_author_saw_and_no_commit_names_a_dev_case():
    lab = searched(skills.World("agentic", 1), 300)
    [check] = facts(lab, Checked)
    kept = {patch.tree for patch in lab.history.patches(lab.history.head)}
    shown = {case for p in facts(lab, Proposed) if p.patch.tree in kept for case in p.shown}
    assert shown
    assert shown.isdisjoint(change.case for change in check.pairs.cases)
    commits = msgspec.json.encode(lab.history.candidates).decode()
    assert not any(f'"{case}"' in commits for case in lab.dev)


def test_with_no_dev_split_some_train_cases_are_never_shown():
    lab = Harness(lambda patches, case, luck: 4 in patches, train=8, dev=0)
    search(lab)
    assert held(lab, lab.history.best)[-1] >= 4


def test_a_patch_that_brings_a_new_pattern_is_found_and_taken_out():
    def broken(patches, case):
        return 2 in patches and case % 8 == 1

    def score(patches, case, luck):
        fixed = any(case // 2 % 4 == shown[0] // 2 % 4 for shown in patches.values())
        return not broken(patches, case) and (case % 2 or case % 48 > 15 or fixed)

    def feedback(patches, case):
        return "deletes a file" if broken(patches, case) else symptom(patches, case)

    lab = Harness(score, 48, 24, feedback, iterations=4, rollouts=400)
    search(lab)
    assert 2 not in held(lab, lab.history.head)
    assert len(held(lab, lab.history.best)) >= 2
    assert any("fail in a new way" in c.reason for c in lab.history.candidates)


def test_a_patch_that_loses_scores_is_not_kept():
    lab = Harness(
        lambda patches, case, luck: None if patches and case % 3 else case % 2 or bool(patches)
    )
    search(lab)
    assert lab.history.best.number == 0


def test_a_score_that_rises_without_passing_is_a_gain():
    lab = Harness(lambda patches, case, luck: 0.3 + 0.3 * (1 in patches) + luck / 10)
    search(lab)
    assert 1 in held(lab, lab.history.best)


def test_of_two_patches_that_conflict_one_ships():
    lab = Harness(
        lambda patches, case, luck: luck < 0.15 + 0.6 * bool(patches), iterations=4, rollouts=600
    )
    lab.world.conflicts = lambda edits: len(edits) > 1
    lab._resolve = lambda edits: False
    search(lab, parallel=4)
    assert lab.history.best.number
    for combined in facts(lab, Combined):
        assert len(combined.changes) == len(lab.edits[combined.tree])


def test_a_tree_that_fails_verify_is_never_run():
    lab = Harness(lambda patches, case, luck: luck < 0.5)
    lab.world.verifies = lambda edits: len(edits) < 2
    search(lab)
    written = {proposal.patch.tree for proposal in facts(lab, Proposed)}
    assert all(len(lab.edits[r.tree]) < 2 or r.tree in written for r in lab.history.rollouts)


def test_a_patch_that_the_optimizer_repeats_counts_as_an_attempt():
    lab = Harness(lambda patches, case, luck: case % 2, feedback=symptom)
    lab.world.propose = lambda harness, evidence, key: ("1", "Add rule 1", None)
    search(lab)
    assert len({proposal.pattern for proposal in facts(lab, Proposed)}) > 1


def test_a_patch_that_wins_no_pair_does_not_move_best():
    lab = Harness(lambda patches, case, luck: case % 2 or (1 in patches and case < 3), train=8)
    search(lab)
    assert 1 in held(lab, lab.history.head)
    assert lab.history.best.number == 0


def test_one_won_pair_does_not_move_best():
    lab = Harness(first_patch_fixes_half, 60, 30, symptom, iterations=3, rollouts=200)
    run = lab.run

    def run_with_one_win(trials, stage):
        if stage == "check" and lab.score is first_patch_fixes_half:
            failures = iter([0])
            lab.score = lambda patches, case, luck: 1 if patches else next(failures, 1)
        return run(trials, stage)

    lab.run = run_with_one_win
    search(lab)
    assert "won 1 and lost 0" in lab.history.wound_up.explanation
    assert lab.history.best.number == 0


def test_the_check_also_runs_the_cases_that_the_working_parent_broke():
    def score(patches, case, luck):
        return case % 2 if 1 not in patches else case % 8 != 1

    lab = Harness(score, dev=0, iterations=1, rollouts=200)
    search(lab)
    [check] = facts(lab, Checked)
    assert check.passed
    assert check.pairs.flipped("regressed")


def test_a_run_in_which_no_rollout_has_a_score_says_so():
    search(lab := Harness(lambda *_: None))
    assert lab.history.wound_up.explanation.startswith("No rollout gave a score.")


def test_a_deterministic_agent_is_seldom_run_twice_on_one_tree():
    lab = Harness(
        lambda patches, case, luck: (case + len(patches)) % 3 > 0, iterations=4, rollouts=900
    )
    search(lab)
    runs = [(r.tree, r.case) for r in lab.history.rollouts if r.stage != "check"]
    assert len(runs) - len(set(runs)) < 20


def test_repetitions_are_the_fewest_rollouts_that_keep_a_patch():
    lab = Harness(first_patch_fixes_half, iterations=1)
    search(lab, repetitions=10_000)
    assert [c.verdict for c in made(lab, "patch")] == ["inconclusive"]


def test_a_run_that_ends_at_the_seed_says_why():
    passing, hopeless = Harness(lambda *_: 1), Harness(lambda *_: 0)
    assert search(passing) == "solved"
    assert "Every train case passes" in passing.history.wound_up.explanation
    assert search(hopeless) == "iterations"
    assert hopeless.history.best.number == 0
    assert hopeless.history.wound_up.explanation


def test_what_the_optimizer_gives_up_on_or_doubts_is_not_shown_again():
    lab = Harness(lambda patches, case, luck: case % 2, feedback=symptom)
    lab.record(GivenUp("stops early", (), "A limit of the model."), Doubted("train-002", "A typo."))
    lab.end_round()
    search(lab)
    proposals = facts(lab, Proposed)
    assert len(proposals) == 6
    assert all(p.pattern != "stops early" and "train-002" not in p.shown for p in proposals)
    assert lab.history.patterns["stops early"].state == "parked"


@pytest.mark.parametrize("shape", ["agentic", "cheap", "small", "mature"])
def test_naming_failures_takes_a_small_share_of_the_optimizers_spend(shape):
    lab = searched(skills.World(shape, 0), skills.SHAPES[shape]["budget"] / 2)
    naming = [s.usage.usd for s in lab.history.sessions if s.kind != "diagnose"]
    assert 0 < sum(naming) <= SHARE * lab.history.session_spend.usd


def test_a_finished_run_pays_nothing_and_a_raised_budget_must_beat_the_current_best():
    lab = Harness(lambda patches, case, luck: case % 3 < len(patches), iterations=1)
    reason, paid, best = search(lab), lab.history.total, lab.history.best
    assert best.number
    assert (search(lab), lab.history.total) == (reason, paid)
    lab.allow(Budget(iterations=2))
    search(lab)
    checked = [r for r in lab.history.rollouts[paid.rollouts :] if r.stage == "check"]
    assert {rollout.tree for rollout in checked} == {best.tree, lab.history.head.tree}
    assert held(lab, lab.history.best) == [1, 2]


def test_a_budget_that_limits_nothing_that_is_bought_still_ends():
    lab = Harness(lambda patches, case, luck: luck / 2, train=2, dev=2, usd=40)
    lab.outcome = lambda trial, outcome=lab.outcome: (*outcome(trial)[:2], 0.0, "")
    assert search(lab) == "usd"
    assert lab.history.spend.rollouts < 500


def test_a_case_with_a_lasting_outage_is_not_run_again_and_again():
    lab = Harness(
        lambda patches, case, luck: (
            None if case == 5 else first_patch_fixes_half(patches, case, luck)
        )
    )
    keep = lab._keep
    lost = {"status": "outage"}
    lab._keep = lambda step: keep(
        replace(step, **lost) if getattr(step, "score", 0) is None else step
    )
    search(lab)
    assert 1 in held(lab, lab.history.best)
    assert sum(r.status == "outage" for r in lab.history.rollouts) < len(lab.history.rollouts) / 8


@pytest.mark.parametrize("rollouts", [120, 264, 390, None])
def test_a_large_survey_leaves_the_iterations_that_were_asked_for(rollouts):
    lab = Harness(
        lambda patches, case, luck: case % 3 == 0, 100, 50, iterations=4, rollouts=rollouts
    )
    assert (search(lab), lab.history.spend.iterations) == ("iterations", 4)


@pytest.mark.parametrize("seed", range(3))
def test_one_patch_for_one_unnamed_flaw_of_a_strong_agent_ships(seed):
    lab = Harness(
        lambda patches, case, luck: (case + seed) % 6 > 0 or bool(patches), 43, 20, iterations=1
    )
    search(lab)
    assert held(lab, lab.history.best) == [1]
    effect = lab.history.effects[lab.history.best.number]
    assert abs(effect.mean - 1 / 6) < 2 * effect.error
    assert effect == facts(lab, Checked)[0].effect


def test_a_patch_that_mends_what_a_kept_patch_broke_is_kept_too():
    def broken(patches, case):
        return (
            1 in patches
            and case % 12 == 1
            and not any(c % 12 == 1 and n > 1 for n, shown in patches.items() for c in shown)
        )

    def score(patches, case, luck):
        return not broken(patches, case) and (case % 12 not in (2, 4, 6, 8) or 1 in patches)

    def feedback(patches, case):
        return "deletes a file" if broken(patches, case) else symptom(patches, case)

    lab = Harness(score, 72, 24, feedback, iterations=4, rollouts=600)
    search(lab)
    assert held(lab, lab.history.best) == [1, 2]


def test_a_commit_claims_no_case_that_its_parent_had_fixed():
    lab = Harness(lambda patches, case, luck: case % 3 + 1 in patches, iterations=2, rollouts=400)
    search(lab)
    first, second = (set(patch.train.flipped("fixed")) for patch in made(lab, "patch"))
    assert first
    assert second
    assert first.isdisjoint(second)


def test_every_failure_has_a_name_before_the_search_goes_on():
    lab = searched(world("gaia2", 1), 150)
    earlier = [r for r in lab.history.rollouts if r.split == "train" and r.score < 1]
    assert any(rollout.stage == "check" for rollout in earlier)
    lab.allow(Budget(usd=200))
    search(lab)
    assert {r.key for r in earlier} <= {sighting.rollout for sighting in facts(lab, Sighted)}


def test_a_waiting_patch_goes_with_the_patch_that_it_was_written_on():
    lab = Harness(lambda patches, case, luck: case % 3 < len(patches), iterations=1)
    search(lab)
    lab.allow(Budget(iterations=2))
    lab.begin_round()
    failure = next(r for r in lab.history.rollouts if r.split == "train" and not r.score)
    lab.patch([Diagnose(lab.history.head, (failure,), lab.patch_types)])
    lab.record(*(Chosen(role, 0, "rollback", True) for role in ("best", "head")))
    lab.end_round()
    search(lab)
    assert lab.history.head.number == 0
    assert [c.verdict for c in made(lab, "patch")] == ["accepted", "inconclusive"]


def test_the_users_own_commit_is_never_merged_by_the_search():
    lab = Harness(lambda patches, case, luck: case % 2 or 9 in patches, iterations=1)
    own = replace(
        Candidate.merge(lab.tree(["9"]), [0], "Mine"), outsider="a", verdict="inconclusive"
    )
    lab.commit(own)
    lab.end_round()
    search(lab)
    assert 9 not in held(lab, lab.history.head)


def test_what_the_user_rolled_back_does_not_return():
    lab = Harness(first_patch_fixes_half, iterations=1)
    search(lab)
    lab.record(*(Chosen(role, 0, "rollback", True) for role in ("best", "head")))
    lab.end_round()
    lab.allow(Budget(iterations=3))
    search(lab)
    assert 1 not in held(lab, lab.history.head)
    assert lab.history.spend.iterations == 3


def test_jobs_change_no_decision_and_parallel_steps_fill_the_workers():
    one, eight = (MemoryLab(world("gaia2", 1), Budget(usd=350), jobs=jobs) for jobs in (1, 8))
    for lab in (one, eight):
        search(lab, parallel=8)
    assert [r.key for r in one.history.rollouts] == [r.key for r in eight.history.rollouts]
    assert eight.history.minutes < one.history.minutes / 6


def test_patches_that_build_on_each_other_each_keep_their_own_credit():
    def score(patches, case, luck):
        return any(case // 2 % 4 == shown[0] // 2 % 4 for shown in patches.values())

    lab = Harness(score, 24, 24, symptom, iterations=3, rollouts=400)
    search(lab)
    effects = [lab.history.effects[patch.number] for patch in made(lab, "patch")]
    assert len(effects) == 3
    means = [effect.mean for effect in effects]
    assert 0.05 < min(means) <= max(means) < 2 * min(means)


def test_a_patch_that_breaks_all_that_passed_is_never_built_on():
    def score(patches, case, luck):
        return case % 4 == 0 if 1 in patches else case % 2

    lab = Harness(score, 48, 24, symptom, iterations=3, rollouts=300)
    search(lab)
    parents = (lab.history.candidates[proposal.parent] for proposal in facts(lab, Proposed))
    assert not any(1 in held(lab, parent) for parent in (*parents, lab.history.best))


def test_the_survey_ends_once_it_has_failures_enough():
    lab = Harness(lambda patches, case, luck: case % 5 == 0, 300, 20, iterations=4, rollouts=400)
    search(lab)
    assert facts(lab, Proposed)[0].since < 50
