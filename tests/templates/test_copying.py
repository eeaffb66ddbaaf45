import shutil

import pytest

from saddler_git.config.project import load_project
from saddler_git.model.errors import UsageError
from saddler_git.onboarding import templates
from saddler_git.onboarding.templates import copy_template, introduction, template_names


def files_in(folder):
    return sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("name", template_names())
def test_a_template_has_valid_settings_and_a_readme_that_opens_with_what_to_run(name, tmp_path):
    written = copy_template(name, tmp_path)

    assert written == files_in(tmp_path)
    assert load_project(tmp_path, "saddler.yaml").settings.version == 1
    assert "git saddler" in introduction(name)[1]


@pytest.mark.parametrize("name", ["agent.py", "prompts"])
@pytest.mark.parametrize("link", [False, True], ids=["file", "dangling link"])
def test_nothing_is_written_if_anything_is_in_the_way(name, link, tmp_path):
    mine = tmp_path / name
    mine.symlink_to("gone") if link else mine.write_text("mine")

    with pytest.raises(UsageError, match=f"would overwrite {name}"):
        copy_template("local-model", tmp_path)

    assert list(tmp_path.iterdir()) == [mine]
    assert link or mine.read_text() == "mine"


def test_a_repository_keeps_its_own_readme_and_folders(tmp_path):
    (tmp_path / "prompts").mkdir()
    for name in ("README.md", "prompts/mine.md"):
        (tmp_path / name).write_text("mine")

    written = copy_template("local-model", tmp_path)

    assert (tmp_path / "README.md").read_text() == "mine"
    assert {str(file) for file in set(files_in(tmp_path)) - set(written)} == {
        "README.md",
        "prompts/mine.md",
    }


def test_an_installers_bytecode_and_modes_stay_behind(tmp_path, monkeypatch):
    installed = shutil.copytree(templates.FOLDER / "local-model", tmp_path / "installed/starter")
    (installed / "__pycache__").mkdir(exist_ok=True)
    (installed / "__pycache__/agent.pyc").touch()
    (installed / "agent.py").chmod(0o444)
    monkeypatch.setattr(templates, "FOLDER", installed.parent)

    copy_template("starter", tmp_path / "copy")

    assert not (tmp_path / "copy/__pycache__").exists()
    assert (tmp_path / "copy/agent.py").stat().st_mode & 0o200
