"""The folder that `init` inspects, and the type of a guess about it."""

import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Generic, TypeVar

from saddler_git.config.scope import is_own_skill
from saddler_git.evodag.git import fields
from saddler_git.evodag.repository import Repository

T = TypeVar("T")
File = PurePosixPath
"""A path relative to the inspected folder."""

_HEAD_BYTES = 1 << 20
_INSTALLED = {"node_modules", "site-packages", "__pycache__", ".venv", "venv"}


@dataclass(frozen=True)
class Guess(Generic[T]):
    value: T
    why: str
    found: bool = True
    """False if the value is a placeholder that the user must replace."""


@dataclass(frozen=True)
class Folder:
    repository: Repository
    path: Path

    @cached_property
    def files(self) -> list[File]:
        return self.files_in(self.path)

    def files_in(self, place: Path) -> list[File]:
        """The files that git tracks or does not ignore, the shallowest first."""
        asked = "ls-files", "-z", "--cached", "--others", "--exclude-standard"
        names = fields(self.repository.git.raw("--literal-pathspecs", *asked, "--", str(place)))
        root = self.repository.root
        own = (n for n in set(names) if n.isprintable() and _INSTALLED.isdisjoint(n.split("/")))
        files = (self.name(root / n) for n in own if (root / n).is_file() and not is_own_skill(n))
        return sorted(files, key=lambda file: (len(file.parts), file))

    def name(self, path: Path) -> File:
        return File(os.path.relpath(path, self.path))

    def find_up(self, name: str) -> list[Path]:
        """Paths of this name here and in the repository's folders above, the nearest first."""
        folders = (self.path, *self.path.parents)
        within = (folder for folder in folders if folder.is_relative_to(self.repository.root))
        return [folder / name for folder in within if (folder / name).exists()]

    def read(self, file: File | str) -> bytes:
        """The first megabyte of a file, or nothing if there is no such file."""
        if not (self.path / file).is_file():
            return b""
        with (self.path / file).open("rb") as opened:
            return opened.read(_HEAD_BYTES)


def words(name: File | str) -> set[str]:
    return set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)).lower()))
