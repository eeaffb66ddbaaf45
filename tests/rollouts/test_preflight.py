import json
import venv

import pytest

from saddler_git.model.errors import UsageError
from saddler_git.rollouts import links

FILES = {"agent.sh": "", "score.sh": "", ".gitignore": "local*\n.venv\n"}


@pytest.fixture(autouse=True)
def untracked(repo):
    repo.write({"local/run": "", "local.sh": ""})
    (repo.path / "local/run").chmod(0o755)


@pytest.mark.parametrize(
    ("command", "more", "message"),
    [
        ("pythn agent.py", {}, "`run.command` starts with `pythn`"),
        (["./agent.sh"], {}, "not found or not executable"),
        ("true", {"judge": {"command": "grde"}}, "`run.judge.command` starts with `grde`"),
        ("true", {"top": {"verify": ["lnt ."]}}, "`verify` starts with `lnt`"),
        ("local/run", {}, "needs local/run, which is not committed"),
        ("sh local.sh", {}, "needs local.sh, which is not committed"),
        ("sh score.sh", {"judge": "exact", "top": {"protected": ["score.sh"]}}, "is protected"),
        ("true", {"link": ["node_modules"]}, "`run.link` names node_modules"),
        ("true", {"env": {"KEY": "${UNSET}"}}, "needs the environment variable UNSET"),
        ("true", {"setup": "python3 -m pip install -e ."}, "your own Python environment"),
    ],
)
def test_what_cannot_work_is_refused(plain, command, more, message):
    with pytest.raises(UsageError, match=message):
        plain.start(command, FILES, **more).check()


@pytest.mark.parametrize(
    ("command", "more"),
    [
        ("cd . && sh agent.sh", {}),
        ("A=1 sh agent.sh", {}),
        ("exit;", {}),
        ("f () { :; }; f", {}),
        ("2>log true", {}),
        ("if true; then :; fi", {}),
        (["sh", "x" * 5000], {}),
        ("local/run", {"link": ["local"]}),
        ("sh score.sh", {"top": {"protected": ["score.sh"]}}),
        ("./built", {"setup": "true"}),
        ("true", {"setup": "python3 -m venv .venv && .venv/bin/pip install ."}),
    ],
)
def test_what_may_work_is_let_through(plain, command, more):
    assert plain.start(command, FILES, **more).check() is None


def test_an_install_that_is_not_editable_is_refused(plain):
    venv.create(plain.repo.path / ".venv", symlinks=True)
    [store] = plain.repo.path.glob(".venv/lib/*/site-packages")
    (record := store / "bot-1.dist-info").mkdir()
    (record / "RECORD").write_text("bot/tools.py,sha256=x,1\n")
    note = {"url": plain.repo.path.as_uri(), "dir_info": {}}
    (record / "direct_url.json").write_text(json.dumps(note))
    top = {"harness": {"tool": ["src/**"]}}
    runner = plain.start("true", FILES | {"src/bot/tools.py": ""}, top=top, link=[".venv"])
    with pytest.raises(UsageError, match=r"an installed copy of src/bot/tools\.py"):
        runner.check()


def test_setup_may_not_touch_an_environment_that_all_rollouts_share(plain, monkeypatch):
    monkeypatch.setattr(links, "LARGEST_COPY", 1)
    plain.repo.write({".venv/pyvenv.cfg": "home = /usr"})
    with pytest.raises(UsageError, match=r"could change your own \.venv"):
        plain.start("true", FILES, link=[".venv"], setup="true").check()
