"""Run a suite's own code to list its cases, in a copy, since importing it may write files."""

import os
import shutil
import time
from collections.abc import Iterable
from contextlib import closing, suppress
from dataclasses import dataclass
from glob import escape
from pathlib import Path

import msgspec

from saddler_git.config.cases.identity import folder_digest, make_case
from saddler_git.config.project import Project
from saddler_git.evodag.git import Git, fields
from saddler_git.evodag.lock import make_private, private_folder
from saddler_git.evodag.repository import Repository
from saddler_git.model.cases import Case
from saddler_git.model.errors import UsageError
from saddler_git.model.text import printable
from saddler_git.model.value import digest
from saddler_git.process.children import Children
from saddler_git.process.environment import expanded, inherited

SECONDS = 600
KEPT_SECONDS = 3600
"""A listing also depends on what cannot be watched, such as a remote data set."""
_CHANGE_WITH_EACH_COMMAND = ("_", "PWD", "OLDPWD", "SHLVL")


class _ListedCase(msgspec.Struct):
    input: object
    expected: object
    fingerprint: str
    group: str | None = None


class _Listed(msgspec.Struct):
    cases: dict[str, _ListedCase]
    scoring: list[str] = []
    read: list[str] = []


@dataclass(frozen=True)
class Listing:
    cases: list[Case]
    scoring: list[str]
    """The files that hold cases or score them, from the settings' folder."""
    read: list[str]
    """Other data files that were opened while the suite was loaded."""


def list_suite(project: Project, command: tuple[str, ...], remedy: str) -> Listing:
    """For a tool that is slow to start. Its script checks a case's `fingerprint` before a run."""
    listed = msgspec.json.decode(list_cases(project, command, remedy, keep=True), type=_Listed)
    cases = [
        make_case(name, c.input, c.expected, group=c.group, extra={"fingerprint": c.fingerprint})
        for name, c in sorted(listed.cases.items())
    ]
    return Listing(cases, listed.scoring, listed.read)


def list_cases(
    project: Project, command: tuple[str, ...], remedy: str, *, keep: bool = False
) -> bytes:
    """Run `command` in a copy of the project, and return its `$SADDLER_OUT/cases.json`.

    With `keep`, the answer is reused for a while, until a file or a variable changes.
    """
    with closing(Children()) as children:
        copy, out = children.scratch.make(), children.scratch.make()
        _copy(project, copy)
        env = inherited() | expanded(project.settings.run.env)
        kept = _kept_listing(project, copy, command, env) if keep else None
        with suppress(FileNotFoundError):
            if kept:
                return kept.read_bytes()
        env |= {"SADDLER_OUT": str(out), "PYTHONDONTWRITEBYTECODE": "1"}
        log, cases = out / "log", out / "cases.json"
        end = children.run(
            command, cwd=copy / project.prefix, env=env, stdout=log, stderr=log, timeout=SECONDS
        )
        if end.code == 0 and cases.is_file():
            if kept:
                _keep(cases, kept)
            return cases.read_bytes()
        output = log.read_text(errors="replace").replace(f"{copy}/", "").strip()[-3000:]
        cause = f"no answer in {SECONDS} seconds" if end.timed_out else printable(output)
        raise UsageError(f"The cases could not be listed:\n{cause}", remedy)


def is_harness(project: Project, file: Path) -> bool:
    return bool(project.scope.component(os.path.relpath(file, project.source)))


def as_globs(project: Project, files: Iterable[Path]) -> list[str]:
    """Globs for `protected`, of those files that are in the repository."""
    inside = {file for file in files if file.is_relative_to(project.source.absolute())}
    return sorted(escape(os.path.relpath(file, project.locate("."))) for file in inside)


def _kept_listing(
    project: Project, copy: Path, command: tuple[str, ...], env: dict[str, str]
) -> Path:
    """Where the listing for exactly these files is kept. Old listings are removed."""
    folder = private_folder(Repository.open(project.root)) / "_listings"
    for file in folder.glob("*"):
        with suppress(OSError):
            if time.time() - file.stat().st_mtime > KEPT_SECONDS:
                file.unlink()
    links = (project.root / name for name in project.scope.links)
    changed = [link.stat().st_mtime_ns for link in links if link.exists()]
    variables = {name: ascii(env[name]) for name in env.keys() - _CHANGE_WITH_EACH_COMMAND}
    return folder / digest(project.prefix, folder_digest(copy), changed, command, variables)


def _keep(listing: Path, place: Path) -> None:
    draft = place.with_suffix(f".{os.getpid()}")
    with suppress(OSError):  # It only saves time.
        make_private(place.parent)
        shutil.copyfile(listing, draft)
        draft.replace(place)


def _copy(project: Project, into: Path) -> None:
    names = os.listdir(project.source)  # noqa: PTH208
    if project.source == project.root:
        names = fields(Git(project.root).raw("ls-files", "-zco", "--exclude-standard"))
    for name in dict.fromkeys(names):
        source, target = project.source / name, into / name
        if project.scope.is_linked(name.rstrip("/")) or not os.path.lexists(source):
            continue
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir() and not source.is_symlink():
            shutil.copytree(source, target, symlinks=True, ignore=shutil.ignore_patterns(".git"))
        else:
            shutil.copy(source, target, follow_symlinks=False)
    for name in project.scope.links:
        if not os.path.lexists(link := into / name):
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(project.root / name)
