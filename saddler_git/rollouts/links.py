"""The untracked paths in `run.link`, and private copies of them."""

import os
import subprocess
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from saddler_git.config.scope import Scope
from saddler_git.model.errors import Unfinished, UsageError
from saddler_git.process.environment import is_venv
from saddler_git.rollouts.snapshot import Snapshot

LARGEST_COPY = 2 << 30


@dataclass(frozen=True)
class Link:
    name: str
    """The linked path, relative to the repository's root."""
    real: Path
    secrets: tuple[str, ...]
    """The case files and protected paths inside it, relative to the repository's root."""

    @property
    def is_venv(self) -> bool:
        return is_venv(self.real)

    @cached_property
    def fits_a_copy(self) -> bool:
        signatures = Snapshot(self.real).entries.values()
        return sum(sign[1] for sign in signatures if len(sign) > 1) <= LARGEST_COPY

    def copy(self, to: Path) -> None:
        """Copy with `cp`, which makes cheap clones on APFS, Btrfs and XFS."""
        to.parent.mkdir(parents=True, exist_ok=True)
        clone = "-c" if sys.platform == "darwin" else "--reflink=auto"
        done = subprocess.run(["/bin/cp", "-RPp", clone, self.real, to], capture_output=True)
        if done.returncode:
            raise Unfinished(
                f"Cannot copy the linked {self.name}: {done.stderr.decode(errors='replace')[:500]}",
                "Free some space under TMPDIR, or make the file readable.",
            )


def find_link(root: Path, name: str, scope: Scope) -> Link:
    if not (root / name).exists():
        raise UsageError(
            f"`run.link` names {name}, which does not exist in {root}.",
            "Create it (install the dependencies, say), or take it out of `run.link`.",
        )
    real = (root / name).resolve()
    return Link(name, real, tuple(filter(scope.is_protected, _own_paths(real, name))))


def _own_paths(real: Path, name: str) -> list[str]:
    """List paths, but skip installed packages: they hold no answers, yet match `**/tests/**`."""
    found: list[str] = []
    for folder, folders, files in os.walk(real):
        here = Path(folder)
        if here.name == "node_modules" or is_venv(here):
            folders.clear()
        else:
            found += (str(name / here.relative_to(real) / entry) for entry in (*folders, *files))
    return found
