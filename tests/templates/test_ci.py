"""The CI templates' own commands, run in a clone such as each service makes."""

import os
import re
import shutil
import subprocess

import pytest
import yaml

from saddler_git.onboarding.templates import FOLDER
from tests.support.forge import github, needs_gh
from tests.support.offline import offline
from tests.support.repo import Repo
from tests.support.team import add_origin, clone, toy_run

GITLAB = yaml.safe_load((FOLDER / "gitlab/saddler.yml").read_text())
WORKFLOWS = {p.stem: yaml.safe_load(p.read_text()) for p in (FOLDER / "github").glob("*.yml")}
EXPRESSIONS = {"github.base_ref": "main", "vars.SADDLER_GIT_URL": "https://git.example/s@1"}


@pytest.fixture
def toy(tmp_path_factory, tmp_path, monkeypatch):
    """Installers only say what they were asked for."""
    tools = Repo(tmp_path / "bin")
    for name in ("pipx", "sudo", "apt-get"):
        tools.write({name: f'#!/bin/sh\necho {name} "$@"\n'})
        (tools.path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tools.path}{os.pathsep}{os.environ['PATH']}")
    return toy_run(tmp_path_factory, tmp_path)


def shell(repo, script, **env):
    command = ["bash", "-ec", script]
    return subprocess.run(
        command, cwd=repo.path, env=os.environ | env, capture_output=True, text=True
    )


def steps(workflow):
    [job] = WORKFLOWS[workflow]["jobs"].values()
    return job["steps"]


def on_github(repo, workflow, **env):
    """Returns the last step that ran."""
    for step in steps(workflow):
        if "run" in step and step["name"] != "Refuse a fork":
            own = {
                name: re.sub(r"\$\{\{ (.*) }}", lambda m: EXPRESSIONS.get(m[1], "dummy"), value)
                for name, value in step.get("env", {}).items()
            }
            if (done := shell(repo, step["run"], **env, **own)).returncode:
                break
    return done


def on_gitlab(repo, job, **env):
    lines = GITLAB[".saddler"]["before_script"] + GITLAB[job]["script"]
    script = "\n".join(lines + GITLAB[job].get("after_script", []))
    return shell(repo, script, SADDLER_GIT_URL=EXPRESSIONS["vars.SADDLER_GIT_URL"], **env)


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


def test_github_rejects_a_regression_in_its_summary(toy, tmp_path):
    toy.git("merge", "-q", "saddler/run-1/best")
    runner = detached(add_origin(toy), {"tool.txt": "Forget.\n"})
    done = on_github(runner, "saddler-accept", GITHUB_STEP_SUMMARY=str(tmp_path / "summary"))
    assert done.returncode == 1, done.stderr
    assert "Rejected" in (tmp_path / "summary").read_text()


def test_gitlab_lets_a_new_case_through_for_free(toy):
    cases = (toy.path / "train.jsonl").read_text() + '{"id": "new", "input": "ants 99"}\n'
    runner = detached(add_origin(toy), {"train.jsonl": cases})
    done = on_gitlab(runner, "saddler-accept", CI_MERGE_REQUEST_TARGET_BRANCH_NAME="main")
    assert done.returncode == 0, done.stderr
    assert 'failures="0"' in (runner.path / "saddler.xml").read_text()
    assert not toy.paid()


@pytest.fixture
def origin(toy):
    """It has one run, and settings for a short one."""
    toy.configure(budget={"iterations": 1})
    toy.commit({})
    origin = add_origin(toy)
    toy.saddler("push")
    return origin


@needs_gh
@offline
def test_the_github_schedule_opens_a_request_and_keeps_its_run(origin, monkeypatch):
    runner = clone(origin, "runner")
    with github(runner, origin, monkeypatch) as pulls:
        done = on_github(runner, "saddler-iterate", GITHUB_REF_NAME="main")
    assert done.returncode == 0, done.stderr
    assert [pull["headRefName"] for pull in pulls] == ["saddler/run-2/pr-main"]
    assert origin.git("rev-parse", "refs/saddler/run-2/journal", "saddler/run-2/pr-main")


def test_the_gitlab_schedule_does_too_and_hides_its_token_from_the_optimizer(origin, tmp_path):
    runner, url = clone(origin, "runner"), "https://code.invalid/team/agent"
    runner.git("config", f"url.{origin.path}.insteadOf", f"{url}.git")
    runner.script_optimizer("assert 'GITLAB_TOKEN' not in os.environ")
    glab = tmp_path / "bin/glab"
    glab.write_text(f'#!/bin/sh\necho "$@" >> {glab}.log\n[ $2 = list ] && echo [] || echo {url}/1')
    glab.chmod(0o755)
    (glab.parent / "gh").write_text("#!/bin/sh\nexit 1")
    (glab.parent / "gh").chmod(0o755)
    env = {"CI_PROJECT_URL": url, "CI_COMMIT_BRANCH": "main", "GITLAB_TOKEN": "dummy"}

    done = on_gitlab(runner, "saddler-iterate", GITLAB_HOST="https://code.invalid", **env)

    assert f"Opened {url}/1" in done.stdout, done.stderr
    assert "mr create --source-branch=saddler/run-2/pr-main" in glab.with_suffix(".log").read_text()
    assert origin.git("rev-parse", "refs/saddler/run-2/journal", "saddler/run-2/pr-main")
