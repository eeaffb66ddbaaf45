"""The CI templates' own commands, run in a clone such as each service makes."""

import os
import re
import shutil
import subprocess

import pytest

from saddler_git.onboarding.templates import FOLDER
from tests.support.ci_jobs import GITLAB, WORKFLOWS, GitHub, GitLab, install, shell, steps
from tests.support.forge import github, needs_gh
from tests.support.offline import offline
from tests.support.team import add_origin, clone, toy_run

needs_jq = pytest.mark.skipif(not shutil.which("jq"), reason="needs jq")

# Once the patch is paid for and measured on train, the job gets what the forge would send it.
ENDS_THE_JOB = """
if request["kind"] == "reflect":
    os.{send}(int(os.environ["JOB_PID"]), {signal})
    __import__("time").sleep(60)
"""


@pytest.fixture
def toy(tmp_path_factory, tmp_path, monkeypatch):
    """Installers only say what they were asked for."""
    for name in ("pipx", "sudo", "apt-get"):
        install(tmp_path / "bin", name, f'#!/bin/sh\necho {name} "$@"\n')
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    return toy_run(tmp_path_factory, tmp_path)


@pytest.fixture
def origin(toy):
    """It has one run, and settings for a short one."""
    toy.configure(budget={"iterations": 1})
    toy.commit({".github/workflows/test.yml": "first"})
    origin = add_origin(toy)
    toy.saddler("push")
    return origin


def detached(origin, files):
    runner = clone(origin, "runner")
    runner.git("switch", "-q", "--detach")
    runner.git("branch", "-D", "main")
    runner.commit(files)
    return runner


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")
def test_actionlint_finds_nothing():
    subprocess.run(["actionlint", *(FOLDER / "github").glob("*.yml")], check=True)


def test_a_fork_is_stopped_before_its_code_is_checked_out():
    first, *rest = steps("saddler-accept")
    assert list(WORKFLOWS["saddler-accept"][True]) == ["pull_request"]  # YAML reads `on` as true
    assert "head.repo.full_name != github.repository" in first["if"] and "exit 1" in first["run"]
    assert not any("if" in step for step in rest)
    [rule] = GITLAB["saddler-accept"]["rules"]
    assert "$CI_MERGE_REQUEST_SOURCE_PROJECT_ID == $CI_MERGE_REQUEST_PROJECT_ID" in rule["if"]
    assert GITLAB["saddler-fork"]["variables"]["GIT_STRATEGY"] == "none"


def test_nothing_is_installed_by_name(toy):
    scripts = [s["run"] for w in WORKFLOWS for s in steps(w) if "pipx" in s.get("run", "")]
    for script in [*scripts, "\n".join(GITLAB[".saddler"]["before_script"])]:
        assert "Set it to the git URL" in shell(toy, script).stderr
        assert re.search(
            r"pipx .*git\+url$", shell(toy, script, SADDLER_GIT_URL="url").stdout, re.M
        )


def minutes(script):
    return sum(map(int, re.findall(r"--minutes (\d+)", script)))


def test_each_time_limit_leaves_room_to_keep_the_run():
    limited = [step for step in steps("saddler-iterate") if "timeout-minutes" in step]
    assert all(minutes(step["run"]) < step["timeout-minutes"] for step in limited)
    assert sum(step["timeout-minutes"] for step in limited) < 360 - 15
    job = GITLAB["saddler-iterate"]
    script, after = (
        int(job["variables"][f"RUNNER_{n}SCRIPT_TIMEOUT"][:-1]) for n in ("", "AFTER_")
    )
    assert minutes("".join(job["script"])) < script < 180 - after and job["timeout"] == "3h"


def test_github_rejects_a_regression_in_its_summary(toy, tmp_path):
    toy.git("merge", "-q", "saddler/run-1/best")
    runner = detached(origin := add_origin(toy), {"tool.txt": "Forget.\n"})
    done = GitHub(origin).job("saddler-accept", runner, GITHUB_STEP_SUMMARY=str(tmp_path / "out"))
    assert done.returncode == 1, done.stdout
    assert "Rejected" in (tmp_path / "out").read_text()


def test_gitlab_lets_a_new_case_through_for_free(toy):
    cases = (toy.path / "train.jsonl").read_text() + '{"id": "new", "input": "ants 99"}\n'
    runner = detached(origin := add_origin(toy), {"train.jsonl": cases})
    with GitLab(origin) as gitlab:
        done = gitlab.job("saddler-accept", runner, CI_MERGE_REQUEST_TARGET_BRANCH_NAME="main")
    assert done.returncode == 0, done.stdout
    assert 'failures="0"' in (runner.path / "saddler.xml").read_text()
    assert not toy.paid()


def kept(forge):
    return sorted(path.name for path in forge.state.glob("*.bundle"))


def assert_nothing_was_paid_twice(toy, runner):
    """A second rollout of a case has another repeat, so it is found by its stage."""
    assert len(toy.paid("session")) == 1 and len(set(toy.paid())) == len(toy.paid())
    assert "retrace" not in (runner / ".git/saddler/ci-1/journal.jsonl").read_text()


@needs_gh
@needs_jq
@offline
def test_on_github_a_cancelled_run_that_cannot_be_pushed_is_finished_by_the_next_job(
    toy, origin, monkeypatch
):
    forge, runner = GitHub(origin), clone(origin, "first")
    toy.commit({".github/workflows/test.yml": "changed while the job runs"})
    toy.git("push", "-q", "origin", "main")
    toy.script_optimizer(ENDS_THE_JOB.format(send="kill", signal=2))

    cancelled = forge.job(runner=runner)

    assert "interrupted" in cancelled.stdout and "SADDLER_TOKEN" in cancelled.stdout
    assert "ci-1" not in origin.git("for-each-ref") and kept(forge) == ["ci-1.bundle"]

    toy.script_optimizer("")
    with github(runner := clone(origin, "second"), origin, monkeypatch) as pulls:
        done = forge.job(runner=runner)

    assert [pull["headRefName"] for pull in pulls] == ["saddler/ci-1/pr-main"], done.stdout
    assert_nothing_was_paid_twice(toy, runner.path)
    assert done.returncode == 1 and kept(forge) == ["ci-1.bundle"]

    forge.context["secrets.SADDLER_TOKEN"] = "may-write-workflows"
    toy.configure(budget={"rollouts": 1})
    toy.commit({})
    toy.git("push", "-q", "origin", "main")
    done = forge.job()

    assert done.returncode == 0 and not kept(forge), done.stdout
    assert origin.git("rev-parse", "refs/saddler/ci-1/journal", "refs/saddler/ci-3/journal")


def test_on_gitlab_a_run_outlives_a_kill_a_refused_push_and_a_request_that_failed(
    toy, origin, tmp_path
):
    no_token = "assert 'GITLAB_TOKEN' not in os.environ\n"
    toy.script_optimizer(no_token + ENDS_THE_JOB.format(send="killpg", signal=9))
    with GitLab(origin) as forge:
        forge.may_push.clear()
        killed = forge.job()
        assert killed.returncode == -9 and "may not upload" in killed.stdout

        toy.script_optimizer("")
        refused = forge.job()
        assert refused.returncode == 3 and "Resuming ci-1" in refused.stdout
        assert "ci-1" not in origin.git("for-each-ref")
        assert_nothing_was_paid_twice(toy, tmp_path / "runner-2")

        forge.may_push.add("project-token")
        paid = toy.paid("")
        done = forge.job()

    assert done.returncode == 0 and "Opened" in done.stdout, done.stdout
    assert toy.paid("") == paid and not kept(forge)
    assert not (forge.state / "unfinished").read_text()
    assert "create --source-branch=saddler/ci-1/pr-main" in (tmp_path / "bin/glab.log").read_text()
    assert origin.git("rev-parse", "refs/saddler/ci-1/journal", "saddler/ci-1/pr-main")
