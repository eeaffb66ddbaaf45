"""Run a suite's own code to list its cases, in a copy, since importing it may write files."""

import os
import shutil
from contextlib import closing
from pathlib import Path

from saddler_git.config.project import Project
from saddler_git.evodag.git import Git, fields
from saddler_git.model.errors import UsageError
from saddler_git.model.text import printable
from saddler_git.process.children import Children
from saddler_git.process.environment import expanded, inherited

SECONDS = 600


def list_cases(project: Project, command: tuple[str, ...], remedy: str) -> bytes:
    """Run `command` in a copy of the project, and return its `$SADDLER_OUT/cases.json`."""
    with closing(Children()) as children:
        copy, out = children.scratch.make(), children.scratch.make()
        _copy(project, copy)
        env = inherited() | expanded(project.settings.run.env)
        env |= {"SADDLER_OUT": str(out), "PYTHONDONTWRITEBYTECODE": "1"}
        log, cases = out / "log", out / "cases.json"
        end = children.run(
            command, cwd=copy / project.prefix, env=env, stdout=log, stderr=log, timeout=SECONDS
        )
        if end.code == 0 and cases.is_file():
            return cases.read_bytes()
        output = log.read_text(errors="replace").replace(f"{copy}/", "").strip()[-3000:]
        cause = f"no answer in {SECONDS} seconds" if end.timed_out else printable(output)
        raise UsageError(f"The cases could not be listed:\n{cause}", remedy)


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
