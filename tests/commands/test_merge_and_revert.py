import pytest

from tests.support.team import toy_run
from tests.support.toy import TOPICS


@pytest.fixture
def toy(tmp_path_factory, tmp_path):
    return toy_run(tmp_path_factory, tmp_path, sizes=(6, 24, 3))


def own_commit(toy, files):
    toy.git("switch", "-qc", "mine")
    commit = toy.commit(files)
    toy.git("switch", "-q", "main")
    return commit


def test_a_commit_of_the_users_is_merged_measured_and_paid_once(toy):
    [missing] = set(TOPICS) - toy.known("saddler/run-1/best")
    mine = own_commit(toy, {"tool.txt": f"Look things up.\nknow {missing}\n"})
    status, before = toy.json("status"), toy.checkout()
    best = status["best"]

    merged = toy.json("merge", "best", "mine")

    assert (merged["parents"], merged["dev_score"], merged["roles"]) == (
        [best, mine],
        1,
        ["best", "head"],
    )
    assert toy.git("log", "-1", "--format=%P", "saddler/run-1/best") == f"{best} {mine}"
    assert toy.known(merged["commit"]) == set(TOPICS)
    assert toy.checkout() == before
    assert toy.json("merge", 2, "mine")["number"] == merged["number"]
    added = toy.json("status")["rollouts"] - status["rollouts"]
    assert added == len(toy.paid()) == len(set(toy.paid()))


def test_a_conflict_is_reported_by_file_or_goes_to_the_optimizer(toy):
    own_commit(toy, {"prompt.md": "Be brief.\n"})
    toy.saddler("merge", "best", "mine")
    toy.commit({"prompt.md": "Be thorough.\n"})
    log, paid = toy.json("log"), toy.paid()

    assert "conflicts in prompt.md" in toy.saddler("merge", 3, "main", code=1).stderr
    assert (toy.json("log"), toy.paid()) == (log, paid)

    toy.script_optimizer(
        "assert '<<<<' in open('prompt.md').read(); open('prompt.md', 'w').write('Both.'); reply()"
    )
    merged = toy.json("merge", 3, "main", code=None)
    assert toy.git("show", f"{merged['commit']}:prompt.md") == "Both."


def test_a_merge_cannot_bring_its_own_scorer(toy):
    own_commit(toy, {"dev.jsonl": '{"id": "easy"}\n', "agent.sh": "true", "ci.sh": "sudo make"})
    refusal = toy.saddler("merge", "best", "mine", code=1).stderr
    assert "dev.jsonl is protected" in refusal and "agent.sh takes part in scoring" in refusal
    assert "sudo" not in refusal


def test_reverting_a_good_patch_is_rejected_and_rollback_overrules_that(toy):
    first, both = toy.known("refs/saddler/run-1/candidates/1"), toy.known("saddler/run-1/best")
    revert = toy.json("revert", 1, code=1)
    assert toy.known(revert["commit"]) == both - first
    assert {("Operation", "revert"), ("Reverts", "1")} <= set(toy.trailers(revert["commit"]))
    assert toy.json("status")["best_candidate"] == 2
    named = [case for key, case in toy.trailers(revert["commit"]) if key == "Regressed"]
    assert named and all(case.startswith("train") for case in named)

    toy.saddler("rollback", revert["number"])
    assert toy.json("status")["kept"] == [2]


def test_a_lower_score_that_luck_could_explain_moves_nothing(tmp_path_factory, tmp_path):
    toy = toy_run(tmp_path_factory, tmp_path)
    done = toy.saddler("revert", 1, code=3)
    assert "scores lower than its parent" in done.stdout and "(about $" in done.stderr
    assert "git saddler rollback 3" in done.stdout
    assert toy.json("log")[2]["roles"] == ["best", "head"]


def test_rollback_refuses_a_dirty_tree_then_sets_the_next_parent(toy):
    toy.write({"agent.sh": "edited"})
    assert "agent.sh" in toy.saddler("rollback", code=2).stderr
    assert toy.json("status")["best_candidate"] == 2
    toy.git("checkout", "agent.sh")

    back = toy.json("rollback")

    assert (
        back["commit"] == toy.git("rev-parse", "HEAD") == toy.git("rev-parse", "saddler/run-1/best")
    )
    assert (back["number"], toy.git("branch", "--show-current")) == (1, "")
    toy.saddler("iterate", "--iterations", 5)
    assert toy.json("log")[3]["parents"] == [back["commit"]]
    assert toy.git("rev-parse", "saddler/run-1/lineage-2")


def test_a_rollback_whose_hook_fails_is_still_recorded(toy):
    toy.write({".git/hooks/post-checkout": "#!/bin/sh\nexit 2\n"})
    (toy.path / ".git/hooks/post-checkout").chmod(0o755)
    assert "hook failed" in toy.saddler("rollback").stderr
    assert toy.json("status")["best"] == toy.git("rev-parse", "HEAD")
