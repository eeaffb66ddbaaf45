import pytest
import yaml

from saddler_git.config.project import load_project
from saddler_git.config.scope import SKILL_FOLDERS
from saddler_git.evodag.repository import Repository
from saddler_git.model.errors import UsageError
from saddler_git.onboarding.detect.folder import Folder
from saddler_git.onboarding.skill import write_skill
from saddler_git.onboarding.templates import copy_template


def test_init_writes_the_skill_alone_at_the_root_as_the_specification_asks(repo):
    repo.write({"service/agent.py": ""})
    repo.saddler("init", "--skill", cwd="service")

    files = [f"{folder}/SKILL.md" for folder in SKILL_FOLDERS]
    assert repo.git("ls-files", "--others").split() == [*files, "service/agent.py"]
    for file in (repo.path / name for name in files):
        before, head, body = file.read_text().split("---\n", 2)
        fields = yaml.safe_load(head)
        assert (before, list(fields)) == ("", ["name", "description"])
        assert fields["name"] == file.parent.name
        assert 0 < len(fields["description"]) <= 1024
        assert len(body.splitlines()) < 100


def test_it_can_be_repeated_and_keeps_a_skill_that_was_edited(tmp_path):
    first, second = write_skill(tmp_path)
    assert write_skill(tmp_path) == [first, second]
    first.unlink()
    second.write_text("mine")

    with pytest.raises(UsageError, match="was kept"):
        write_skill(tmp_path)
    assert (first.exists(), second.read_text()) == (False, "mine")


def test_the_skill_is_never_taken_for_the_agent(repo):
    write_skill(repo.path)
    assert Folder(Repository.open(repo.path), repo.path).files == []

    copy_template("claude-code", repo.path)
    scope = load_project(repo.path, "saddler.yaml").scope
    assert scope.component(".claude/skills/check-work/SKILL.md")
    assert scope.component(".claude/skills/git-saddler/SKILL.md") is None
