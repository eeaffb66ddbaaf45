"""How the agent is started, and the untracked paths that it needs."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import msgspec

from saddler_git.onboarding.detect.folder import File, Folder, Guess
from saddler_git.onboarding.detect.function import guess_function, reads_a_case
from saddler_git.process.environment import is_venv

T = TypeVar("T")

CLAUDE = "claude -p --setting-sources project"
_ENTRY_NAMES = ("agent", "run_agent", "main", "run", "app", "cli", "index")
_RUNNERS = {".js": "node", ".mjs": "node", ".cjs": "node", ".ts": "npx tsx", ".sh": "sh"}


@dataclass(frozen=True)
class EntryPoint:
    command: Guess[str]
    """A command, or the `MODULE:NAME` of a Python function."""
    code_folder: File | None = None
    """The folder of the code that it runs. None where that is not in the repository."""
    setup: str | None = None


class _ProjectTable(msgspec.Struct):
    scripts: dict[str, str] = {}


class _Pyproject(msgspec.Struct):
    project: _ProjectTable = msgspec.field(default_factory=_ProjectTable)


class _Package(msgspec.Struct):
    bin: str | dict[str, str] = ""
    main: str = ""
    scripts: dict[str, str] = {}
    dependencies: dict[str, str] = {}


def guess_entry_point(folder: Folder) -> EntryPoint:
    """A function, unless there is a program that is written to read a case."""
    detectors = (_console_scripts, _node_package, _scripts)
    program = next((entry for detect in detectors for entry in detect(folder)), None)
    if not (program and reads_a_case(folder)) and (function := guess_function(folder)):
        setup = "uv sync" if folder.find_up("uv.lock") and not _venv(folder) else None
        return EntryPoint(function.target, function.code_folder, setup)
    if entry := program or next(_claude_code(folder), None):
        return entry
    missing = Guess(f"{python(folder)} agent.py", "no program was found", found=False)
    return EntryPoint(missing, File())


def python(folder: Folder) -> str:
    venv = _venv(folder)
    return str(folder.name(venv / "bin/python")) if venv else "python3"


def guess_links(folder: Folder) -> list[str]:
    paths = [_venv(folder), *folder.find_up("node_modules"), *folder.find_up(".env")[:1]]
    git = folder.repository.git
    untracked = (p for p in paths if p and not git("--literal-pathspecs", "ls-files", "--", str(p)))
    return list(dict.fromkeys(str(folder.name(path)) for path in untracked))


def workspace_packages(folder: Folder) -> list[Path]:
    """The dependencies that are links to other folders of this repository."""
    names = _manifest(folder, "package.json", _Package).dependencies
    places = (p.resolve() for name in names for p in folder.find_up(f"node_modules/{name}")[:1])
    root = folder.repository.root
    return [p for p in places if p.is_relative_to(root) and "node_modules" not in p.parts]


def _venv(folder: Folder) -> Path | None:
    found = (path for name in (".venv", "venv", "env") for path in folder.find_up(name))
    return next(filter(is_venv, found), None)


def _console_scripts(folder: Folder) -> Iterator[EntryPoint]:
    scripts = _manifest(folder, "pyproject.toml", _Pyproject).project.scripts
    venv, why = _venv(folder), "a script in pyproject.toml"
    for name in sorted(scripts, key=lambda name: "agent" not in name):
        package = scripts[name].partition(":")[0].partition(".")[0]
        folders = (File("src", package), File(package), File("src"))
        code_folder = next((each for each in folders if (folder.path / each).is_dir()), File())
        if folder.find_up("uv.lock"):
            command = Guess(shlex.join(["uv", "run", name]), f"{why}, and uv.lock")
            yield EntryPoint(command, code_folder, None if venv else "uv sync")
        else:
            program = str(folder.name(venv / "bin" / name)) if venv else name
            yield EntryPoint(Guess(shlex.quote(program), why), code_folder)


def _node_package(folder: Folder) -> Iterator[EntryPoint]:
    package = _manifest(folder, "package.json", _Package)
    programs = [package.bin] if isinstance(package.bin, str) else package.bin.values()
    setup = "npm run build" if "build" in package.scripts else None
    for program in filter(None, (*programs, package.main)):
        command = Guess(shlex.join(["node", str(File(program))]), "named in package.json")
        if File(program) in folder.files:
            yield EntryPoint(command, File())
        elif setup:
            yield EntryPoint(command, File(), setup)
    if "start" in package.scripts:
        yield EntryPoint(
            Guess("npm start --silent", "the start script of package.json"), File(), setup
        )


def _scripts(folder: Folder) -> Iterator[EntryPoint]:
    interpreter = shlex.quote(python(folder))
    runners = _RUNNERS | {".py": interpreter}
    near = [file for file in folder.files if len(file.parts) <= 2 and file.suffix in runners]
    for file in near:
        if file.name == "__main__.py" and len(file.parts) == 2:
            command = f"{interpreter} -m {shlex.quote(file.parts[0])}"
            yield EntryPoint(Guess(command, "a package with a __main__.py"), file.parent)
    named = (file for file in near if file.stem in _ENTRY_NAMES)
    for file in sorted(named, key=lambda file: (len(file.parts), _ENTRY_NAMES.index(file.stem))):
        command = f"{runners[file.suffix]} {shlex.quote(str(file))}"
        yield EntryPoint(Guess(command, "by its name"), file.parent)


def _claude_code(folder: Folder) -> Iterator[EntryPoint]:
    if any(file.parts[0] in ("CLAUDE.md", ".claude") for file in folder.files):
        yield EntryPoint(Guess(CLAUDE, "there are settings for Claude Code, and no other program"))


def _manifest(folder: Folder, name: str, kind: type[T]) -> T:
    """Parse a manifest. A missing or broken one is treated as empty."""
    decode = msgspec.toml.decode if name.endswith(".toml") else msgspec.json.decode
    try:
        return decode(folder.read(name), type=kind)
    except (ValueError, RecursionError):
        return kind()
