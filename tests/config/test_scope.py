from dataclasses import replace

import msgspec
import pytest

from saddler_git.config.cases import load_cases
from saddler_git.config.project import load_project
from saddler_git.model.errors import UsageError
from tests.support.projects import write_project


@pytest.mark.parametrize(
    ("glob", "inside", "outside"),
    [
        ("prompts/*.md", "app/prompts/a.md", "app/prompts/old/a.md"),
        ("'*.md'", "app/.hidden.md", "a.md"),
        ("tools", "app/tools/a/b.py", "app/tools2/b.py"),
        ("./tools/", "app/tools/b.py", "tools/b.py"),
        ("tools/*", "app/tools/b.py", "app/tools/a/b.py"),
        ("'*/tools'", "app/x/tools/a/b.py", "app/tools/b.py"),
        (".claude/**", "app/.claude/skills/.x/a.md", "app/claude/a.md"),
        ("'**/*.py'", "app/a.py", "lib/a.py"),
        ("../lib/*.py", "lib/a.py", "app/lib/a.py"),
        ("..", "lib/a.py", "app/saddler.yaml"),
        (".", "app/a/b", "lib/a.py"),
        ("'{a,b}.py'", "app/b.py", "app/c.py"),
        ("'[id]/route.ts'", "app/[id]/route.ts", "app/x/route.ts"),
        ("é è", "app/é è/line\nbreak", "app/e e/a"),
    ],
)
def test_globs_start_at_the_folder_of_the_settings(tmp_path, glob, inside, outside):
    scope = write_project(tmp_path, config="app/saddler.yaml", harness=f"\n  tool: {glob}").scope
    assert (scope.component(inside), scope.component(outside)) == ("tool", None)


def test_the_folder_of_the_settings_is_no_glob(tmp_path):
    scope = write_project(tmp_path, config="[ab]*/saddler.yaml", harness="{tool: '*.py'}").scope
    assert (scope.component("[ab]*/x.py"), scope.component("a/x.py")) == ("tool", None)


def test_a_file_may_be_in_several_components(tmp_path):
    scope = write_project(tmp_path, harness="{middleware: '*.py', tool: agent.py}").scope
    assert scope.components("agent.py") == {"tool", "middleware"}
    assert scope.component("agent.py") == "tool"


def test_protected_case_and_linked_paths_win_over_the_harness(tmp_path):
    scope = write_project(
        tmp_path,
        config="app/saddler.yaml",
        cases="{train: ../data/train.csv, dev: dev/, test: [a]}",
        harness="{tool: ../**}",
        protected="[keys/*, score.py]",
        run="{command: a, link: [.venv/, ../node_modules]}",
    ).scope
    case_files = ["data/train.csv", "app/dev/1/input.txt"]
    protected = [*case_files, "app/saddler.yaml", "app/keys/old/a", "app/score.py"]
    linked = ["app/.venv/bin/python", "node_modules"]
    free = ["app/a", "app/dev2", "data/other.csv", "app/.venv2"]
    paths = protected + linked + free
    assert [path for path in paths if scope.is_case_file(path)] == case_files
    assert [path for path in paths if scope.is_protected(path)] == protected
    assert [path for path in paths if scope.is_linked(path)] == linked
    assert [path for path in paths if scope.components(path)] == free
    assert scope.links == ("app/.venv", "node_modules")


def test_a_case_file_is_protected_under_any_name(tmp_path):
    (tmp_path / "cases.csv").symlink_to("data/real.csv")
    project = write_project(tmp_path, {"data/real.csv": "input\na"})
    assert project.scope.is_case_file("cases.csv")
    assert project.scope.is_case_file("data/real.csv")
    assert write_project(tmp_path, cases=tmp_path / "b.csv").scope.is_case_file("b.csv")
    assert write_project(tmp_path, cases="B.csv").scope.is_case_file("b.csv")


def test_settings_cases_and_fixtures_can_come_from_another_copy(tmp_path):
    write_project(tmp_path / "work", {"cases.csv": "input\nedited"})
    write_project(tmp_path / "base", {"cases.csv": "input,files\nold,fix/a", "fix/a/x": ""})
    project = load_project(tmp_path / "work", "saddler.yaml", tmp_path / "base")
    cases = load_cases(project)
    assert [case.input for case in cases.of("train", "dev", "test")] == ["old"]
    assert not project.scope.is_protected("fix/a/x")
    assert project.with_fixtures(cases).scope.is_case_file("fix/a/x")


def test_the_scope_follows_overridden_settings(tmp_path):
    project = write_project(tmp_path)
    assert project.scope.component("prompt.md") == "prompt"
    settings = msgspec.structs.replace(project.settings, protected=("*.md",))
    assert replace(project, settings=settings).scope.component("prompt.md") is None


def test_braces_cannot_expand_without_bound(tmp_path):
    scope = write_project(tmp_path, protected="'" + "{a,b}" * 40 + "'").scope
    with pytest.raises(UsageError, match="cannot be used"):
        scope.is_protected("a")
