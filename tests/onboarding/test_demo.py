import json
import os
import re
import shlex
import shutil

import pytest
import yaml

from saddler_git.cli.demo import demo
from saddler_git.onboarding import templates
from saddler_git.onboarding.demo import CLAUDE_USD, create_demo
from tests.support.offline import offline
from tests.support.repo import Repo


@pytest.mark.timeout(600)
@offline
def test_the_demo_fixes_all_three_bugs_whatever_the_users_git_settings(repo, home, monkeypatch):
    repo.commit({"mine.txt": "mine"})
    mine = repo.checkout()
    (home / "ignored").write_text("*.csv\n")
    (home / ".gitconfig").write_text(
        "[user]\nuseConfigOnly = true\n[commit]\ngpgSign = true\n"
        f"[core]\nexcludesFile = {home}/ignored\n[init]\ndefaultObjectFormat = sha256\n"
    )
    with monkeypatch.context() as hook:
        hook.setenv("GIT_DIR", str(repo.path / ".git"))
        told = repo.saddler("demo").stdout

    assert repo.checkout() == mine
    assert "Stand-ins:" in told
    assert "Improved." in told
    folder, *tour = re.findall(r"^  (?:cd|git) (.*?)(?: +#.*)?$", told, re.MULTILINE)
    assert max(len(line) for line in told.splitlines() if folder not in line) <= 80
    made = Repo(folder)
    assert all(made.git(*shlex.split(command)) for command in tour)
    assert made.git("status", "--porcelain") == ""
    changed = made.git("diff", "--name-only", "main", "saddler/run-1/best").split()
    assert changed == ["agent.py", "prompts/system.md", "tools/calculator.py"]
    assert "rejected" in {candidate["verdict"] for candidate in made.json("log")}


def test_json_under_another_preset_with_no_sandbox_and_no_python3(tmp_path, monkeypatch, capsys):
    small = shutil.copytree(templates.FOLDER / "demo", tmp_path / "templates/demo")
    cases = (small / "cases.csv").read_text().splitlines(keepends=True)
    (small / "cases.csv").write_text("".join(cases[:11]))
    settings = (small / "saddler.yaml").read_text()
    (small / "saddler.yaml").write_text(re.sub(r"iterations: \d+", "iterations: 2", settings))
    monkeypatch.setattr(templates, "FOLDER", small.parent)
    (tmp_path / "bin").mkdir()
    for name in ("git", "rm"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    folder = tmp_path / "new/a folder"

    demo([str(folder), "--preset", "autosaddler", "--json"], standalone_mode=False)

    result = json.loads(capsys.readouterr().out)
    assert folder.samefile(result["path"])
    assert (result["preset"], result["cost_usd"], result["invalid"]) == ("autosaddler", 0, 0)
    assert result["rollouts"] > 0
    assert result["test"]["best"] == result["best"]


@pytest.mark.parametrize("name", [".", "mine.txt", "mine.txt/below"])
def test_a_place_that_is_taken_is_refused_and_left_alone(tmp_path, name):
    (tmp_path / "mine.txt").write_text("mine")

    done = Repo(tmp_path).saddler("demo", name, code=2)

    assert "or none for a temporary one" in done.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@offline
def test_claude_without_a_key_leaves_nothing_behind(tmp_path):
    done = Repo(tmp_path).saddler("demo", "new/demo", "--provider", "claude", code=2)

    assert "ANTHROPIC_API_KEY" in done.stderr
    assert not list(tmp_path.iterdir())


def test_claude_takes_the_stand_ins_place_under_a_dollar_limit(tmp_path, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy")
    monkeypatch.setenv("PATH", os.environ["PATH"])  # the demo changes it

    create_demo(tmp_path, "claude")

    settings = yaml.safe_load(Repo(tmp_path).git("show", "HEAD:saddler.yaml"))
    assert settings["optimizer"] == {"provider": "claude"}
    assert settings["budget"]["usd"] == CLAUDE_USD
