import shutil
import subprocess
import sys
import venv
from concurrent.futures import ThreadPoolExecutor

import pytest

from saddler_git.model.errors import Unfinished
from saddler_git.process.scratch import Scratch
from saddler_git.rollouts import identical_repeats, links

PACKAGE = {
    ".gitignore": ".venv\n",
    "pyproject.toml": '[project]\nname = "bot"\nversion = "1"\nrequires-python = ">=3.9"\n',
    "src/bot/__init__.py": "def main():\n    print('seed')\n",
}
PATCH = {"src/bot/__init__.py": "def main():\n    print('child')\n"}
FINDER = """\
import sys, importlib.util
MAPPING = {{'bot': {package!r}}}
class Finder:
    def find_spec(self, name, path=None, target=None):
        if name in MAPPING:
            return importlib.util.spec_from_file_location(name, MAPPING[name] + '/__init__.py')
sys.meta_path.append(Finder())
"""


def install_editable(environment, repo, style="path"):
    """What pip and uv leave, without needing a build backend from a registry."""
    venv.create(environment, symlinks=True)
    [store] = environment.glob("lib/*/site-packages")
    if style == "path":
        (store / "_bot.pth").write_text(f"{repo.path}/src\n")
    else:
        (store / "__editable___bot_finder.py").write_text(
            FINDER.format(package=f"{repo.path}/src/bot")
        )
        (store / "__editable__.bot.pth").write_text("import __editable___bot_finder\n")
    script = environment / "bin/bot"
    script.write_text(f"#!{environment}/bin/python\nfrom bot import main\nmain()\n")
    script.chmod(0o755)


@pytest.mark.parametrize(
    ("command", "style"),
    [(".venv/bin/bot", "path"), ("bot", "finder")],
)
def test_an_editable_install_runs_the_candidate(scheduler, monkeypatch, command, style):
    install_editable(scheduler.repo.path / ".venv", scheduler.repo, style)
    if command == "bot":
        monkeypatch.setenv("PATH", f"{scheduler.repo.path}/.venv/bin", prepend=":")
    scheduler.start(command, PACKAGE, judge="exit-code", link=[".venv"]).check()
    child = scheduler.candidate(PATCH)
    before = scheduler.repo.checkout()
    assert [scheduler.output(child), scheduler.output()] == ["child", "seed"]
    assert scheduler.repo.checkout() == before


@pytest.mark.parametrize("style", ["path", "finder"])
def test_so_does_one_in_an_environment_elsewhere(scheduler, tmp_path, monkeypatch, style):
    install_editable(tmp_path / "env", scheduler.repo, style)
    monkeypatch.setenv("PATH", f"{tmp_path}/env/bin", prepend=":")
    scheduler.start("bot", PACKAGE, judge="exit-code")
    assert scheduler.output(scheduler.candidate(PATCH)) == "child"


def test_a_link_may_itself_be_a_symlink(scheduler, tmp_path):
    install_editable(tmp_path / "env", scheduler.repo)
    (scheduler.repo.path / ".venv").symlink_to(tmp_path / "env")
    scheduler.start(".venv/bin/bot; rm -r .venv/bin", PACKAGE, judge="exit-code", link=[".venv"])
    assert scheduler.output(scheduler.candidate(PATCH)) == "child"
    assert (tmp_path / "env/bin/bot").exists()


@pytest.mark.skipif(not shutil.which("npm"), reason="npm is not installed")
def test_an_npm_workspace_runs_the_candidate_and_npm_ci_harms_nothing(scheduler):
    files = {
        ".gitignore": "node_modules\n",
        "package.json": '{"name": "mono", "workspaces": ["packages/*"]}',
        "packages/tools/package.json": '{"name": "tools", "version": "1.0.0"}',
        "packages/tools/index.js": "module.exports = 'seed'",
        "packages/agent/agent.js": "console.log(require('tools'))",
    }
    flags = "--offline --no-audit --no-fund --no-update-notifier"
    scheduler.repo.write(files | {"node_modules/.mine": "kept"})
    subprocess.run(f"npm install {flags}", shell=True, cwd=scheduler.repo.path, check=True)
    run = {"at": "packages/agent/", "judge": "exit-code", "link": ["../../node_modules"]}
    for setup in ({}, {"setup": f"cd ../.. && npm ci {flags}"}):
        scheduler.start("node agent.js", **run, **setup).check()
        child = scheduler.candidate({"packages/tools/index.js": "module.exports = 'child'"})
        before = scheduler.repo.checkout()
        assert scheduler.output(child) == "child"
        assert scheduler.repo.checkout() == before


def test_what_a_rollout_writes_reaches_no_other_and_not_the_user(scheduler):
    scheduler.repo.write({"deps/lib": "lib ", ".env": "env "})
    script = """cat a.md deps/lib .env; cat new deps/new ~/new $TMPDIR/new 2>/dev/null
        for file in $(cat); do echo spoilt > $file; done; echo spoilt | tee ~/new > $TMPDIR/new"""
    files = {"a.md": "a ", ".gitignore": "deps\n.env\n"}
    scheduler.start(script, files, judge="exit-code", link=["deps", ".env"])
    before = scheduler.repo.checkout()
    for written in ("new deps/new", "a.md", "deps/lib", ".env", ""):
        assert scheduler.output(input=written) == "a lib env"
    assert scheduler.repo.checkout() == before


def test_rollouts_at_the_same_time_do_not_share_files(scheduler, tmp_path):
    (meet := tmp_path / "meet").mkdir()
    script = f"""cat > mine; touch {meet}/$SADDLER_REPEAT
        until [ $(ls {meet} | wc -l) = 3 ]; do sleep 0.02; done; cat mine"""
    scheduler.start(script, judge="exact")
    with ThreadPoolExecutor(3) as pool:
        outcomes = pool.map(lambda n: scheduler.run(repeat=n, input=n, expected=n), range(3))
    assert [outcome.score for outcome in outcomes] == [1, 1, 1]


def test_what_setup_does_to_a_link_lasts_for_that_tree_only(scheduler):
    scheduler.repo.write({"deps/old": "", "deps/other": ""})
    files = {".gitignore": "deps\n", "agent.sh": "rm deps/old; touch deps/new"}
    scheduler.start("ls deps", files, judge="exit-code", link=["deps"], setup="sh agent.sh")
    before = scheduler.repo.checkout()
    assert scheduler.output().split() == ["new", "other"]
    assert scheduler.repo.checkout() == before
    for number in range(2):
        assert scheduler.output(scheduler.candidate({"agent.sh": f": {number}"})).split() == [
            "old",
            "other",
        ]


def test_a_path_to_the_repository_leads_to_the_candidate(scheduler):
    root = scheduler.repo.path
    (root / "alias").symlink_to(root / "a.md")
    script = f"cat {root}/a.md $PROMPT alias"
    scheduler.start(script, {"a.md": "seed "}, judge="exit-code", env={"PROMPT": f"{root}/a.md"})
    assert scheduler.output(scheduler.candidate({"a.md": "child "})) == "child child child"


def test_answer_keys_inside_a_link_are_withheld(scheduler):
    scheduler.repo.write({"data/facts": "facts", "data/keys/1": "secret"})
    run = {"judge": "exit-code", "link": ["data"], "top": {"protected": ["data/keys"]}}
    scheduler.start("cat data/facts data/keys/1; true", {".gitignore": "data\n"}, **run)
    assert scheduler.output() == "facts"


@pytest.mark.parametrize("cache", ["~/.replies", "~/.cache/agent"])
def test_a_cache_under_home_is_private_but_credentials_are_found(scheduler, home, cache):
    for name in (".config/agent/key", ".cache/tools/version"):
        (home / name).parent.mkdir(parents=True)
        (home / name).write_text("found ")
    script = f"""cat ~/.config/agent/key ~/.cache/tools/version; mkdir -p {cache}
        test -e {cache}/reply || echo $SADDLER_REPEAT > {cache}/reply; cat {cache}/reply"""
    scheduler.start(script, judge="exit-code")
    assert [scheduler.output(repeat=n) for n in (1, 2)] == ["found found 1", "found found 2"]
    assert not list(home.rglob("reply"))


def test_so_is_one_that_was_there_before(scheduler, home):
    (home / ".llm_cache").mkdir()
    scheduler.start("mkdir -p ~/.llm_cache; mkdir ~/.llm_cache/reply", judge="exit-code")
    assert [scheduler.run().score for _ in range(2)] == [1, 1]
    assert not list(home.rglob("reply"))


@pytest.mark.parametrize(("script", "warnings"), [("echo same", 1), ("echo $SADDLER_REPEAT", 0)])
def test_repeats_that_never_differ_are_reported(plain, monkeypatch, caplog, script, warnings):
    monkeypatch.setattr(identical_repeats, "SUSPICIOUS", 2)
    plain.start(script, judge="exit-code")
    for repeat in range(5):
        plain.run(repeat=repeat)
    assert caplog.text.count("caches replies") == warnings


def test_the_sandbox_hides_the_repository_and_all_else_that_is_private(confined, tmp_path):
    root, other = confined.repo.path, Scratch()
    outside = [tmp_path / "keys.csv", tmp_path / "worktree/cases", other.path / "workspace"]
    for path in outside:
        path.parent.mkdir(exist_ok=True)
        path.write_text("secret")
    private = [root / ".git", tmp_path / "keys.csv", tmp_path / "worktree"]
    confined.start("cat $(cat); ls -A", {"a.md": "seen"}, judge="exit-code", private=private)
    (root / "untracked").write_text("secret")
    paths = [root / name for name in ("a.md", "cases.jsonl", ".git/HEAD", "untracked")] + outside
    assert confined.output(input=" ".join(map(str, paths))) == "seena.md"
    other.close()


def test_a_repository_and_scratch_folders_under_home(confined, tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    confined.repo.write({"deps/lib": "lib", "../.gitconfig": "[user]\nname=T\nemail=t@example.com"})
    files = {"a.md": "a", ".gitignore": "deps"}
    script = f"cat a.md deps/lib | tee $SADDLER_OUT/x {tmp_path}/litter"
    confined.start(script, files, judge="exit-code", link=["deps"], setup="touch deps/new")
    assert confined.output() == (confined.trace / "x").read_text() == "alib"
    assert not (tmp_path / "litter").exists()


def test_setup_cannot_change_an_environment_outside_the_repository(confined, tmp_path, monkeypatch):
    venv.create(env := tmp_path / "env", symlinks=True)
    monkeypatch.setenv("PATH", f"{env}/bin", prepend=":")
    confined.start(f"cat {env}/new", judge="exit-code", setup=f"echo installed > {env}/new")
    assert confined.output() == "installed"
    assert not (env / "new").exists()


def test_a_change_to_a_link_too_large_to_copy_stops_the_run(plain, monkeypatch):
    monkeypatch.setattr(links, "LARGEST_COPY", 10)
    install_editable(plain.repo.path / ".venv", plain.repo)
    plain.start(".venv/bin/bot; sh", PACKAGE, judge="exit-code", link=[".venv"])
    assert plain.output(plain.candidate(PATCH)) == "child"
    with pytest.raises(Unfinished, match=r"\.venv/new changed while a command ran"):
        plain.run(input="touch .venv/new")


def test_case_files_outside_the_repository_are_hidden_from_the_agent(confined, tmp_path):
    (cases := tmp_path / "cases.jsonl").write_text("secret")
    confined.start(f"cat {cases}; echo end", judge="exit-code", top={"cases": str(cases)})
    assert confined.output() == "end"


@pytest.mark.skipif(not shutil.which("uv"), reason="uv is not installed")
def test_a_real_uv_project_under_a_path_with_spaces_and_accents(scheduler, tmp_path):
    scheduler.repo.path = scheduler.repo.path.rename(tmp_path / "mon dépôt")
    version = subprocess.check_output(["uv", "--version"], text=True).split()[1]
    build = f"""[project.scripts]\nbot = "bot:main"
        [build-system]\nrequires = ["uv_build=={version}"]\nbuild-backend = "uv_build"\n"""
    scheduler.repo.write(PACKAGE | {"pyproject.toml": PACKAGE["pyproject.toml"] + build})
    sync = ["uv", "sync", "--offline", "--python", sys.executable]
    subprocess.run(sync, cwd=scheduler.repo.path, check=True, capture_output=True)
    script = ".venv/bin/bot; uv run --offline bot"
    for more in ({}, {"setup": [*sync, "--reinstall"]}):
        scheduler.start(script, judge="exit-code", link=[".venv"], **more).check()
        child = scheduler.candidate(PATCH)
        before = scheduler.repo.checkout()
        assert scheduler.output(child).split() == ["child", "child"]
        assert scheduler.repo.checkout() == before
