import os
import subprocess

import pytest

from saddler_git.evodag.hooks import install_hooks
from saddler_git.evodag.repository import Repository
from saddler_git.evodag.trailers import trailer_problems
from tests.support.team import add_origin, toy_run

KEY = "sk-" + "a1B2c3D4" * 4


def refusal(repo, *command):
    done = subprocess.run(command, cwd=repo.path, capture_output=True, text=True, input="")
    assert done.returncode == 1, done.stderr
    return done.stderr


def test_hooks_go_where_git_looks_and_never_replace_the_users(repo):
    repo.git("config", "core.hooksPath", "team/hooks")
    repo.write({"team/hooks/pre-push": "mine"})
    repository = Repository.open(repo.path)

    installed, kept = install_hooks(repository)

    assert installed == "Installed team/hooks/commit-msg."
    assert "git saddler hook pre-push" in kept
    assert (repo.path / "team/hooks/pre-push").read_text() == "mine"
    assert "already" in install_hooks(repository)[0]
    commit = "commit", "--allow-empty", "-m"
    assert "`good`" in refusal(repo, "git", *commit, "Fix\n\nSaddler-Verdict: good")
    repo.git(*commit, "Fix\n\nSaddler-Verdict: accepted")

    repo.git("config", "core.hooksPath", os.devnull)
    assert "No hook was installed" in install_hooks(repository)[0]


@pytest.mark.parametrize(
    ("trailers", "problem"),
    [
        ("Saddler-Fixed: a\nSaddler-Fixed: b\nSigned-off-by: Test", None),
        ("Saddler-Weather: fine", None),
        ("    Saddler-Verdict: quoted by a squash\n\nAnd more.", None),
        ("Saddler-Verdit: accepted", "Did you mean Saddler-Verdict?"),
        ("Saddler-Candidate: seven", "must be a number"),
        ("Saddler-Run: a\nSaddler-Run: b", "appears 2 times"),
        ("Saddler-Run:", "is empty"),
        ("Saddler-Run: a\n\nAn afterthought.", "last paragraph"),
    ],
)
def test_trailers(repo, trailers, problem):
    found = list(trailer_problems(Repository.open(repo.path), f"Fix\n\n{trailers}\n".encode()))
    assert [problem in each for each in found] == ([True] if problem else [])


def test_pre_push_stops_traces_and_a_runs_secrets_and_nothing_else(
    tmp_path_factory, tmp_path, monkeypatch
):
    toy = toy_run(tmp_path_factory, tmp_path)
    origin = add_origin(toy)
    install_hooks(repository := Repository.open(toy.path))
    assert not list(
        trailer_problems(
            repository, toy.git("log", "-1", "--format=%B", "saddler/run-1/best").encode()
        )
    )

    assert "holds traces" in refusal(toy, "git", "push", "--mirror", "origin")
    toy.commit({"fixture": KEY}, "The user's own")
    toy.git("push", "-q", "origin", "main", "saddler/run-1/best")
    toy.commit({"prompt.md": f"Use {KEY}\n"}, "Patch\n\nSaddler-Run: run-1")
    told = refusal(toy, "git", "push", "origin", "main")
    assert "holds a key" in told and KEY not in told
    toy.saddler("push", "--traces")
    assert origin.git("rev-parse", "refs/saddler/run-1/traces")

    monkeypatch.setenv("PRE_COMMIT_LOCAL_BRANCH", "refs/heads/main")
    assert "holds a key" in refusal(toy, ".git/hooks/pre-push")
