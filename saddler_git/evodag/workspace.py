"""A scratch copy of a tree for the optimizer to edit, and the tree that it becomes."""

import hashlib
import os
import stat
from collections.abc import Callable
from pathlib import Path

from saddler_git.evodag.git import fields, joined
from saddler_git.evodag.repository import SUBMODULE, Repository

_NEVER_PART_OF_A_PATCH = {".git", "__pycache__"}


class Workspace:
    def __init__(
        self, repository: Repository, tree: str, folder: Path, keep: Callable[[str], bool]
    ) -> None:
        self.folder = folder
        self._repository, self._tree = repository, tree
        self._entries = repository.entries(tree)
        self._modules = tuple(f"{p}/" for p, e in self._entries.items() if e.mode == SUBMODULE)
        repository.extract(tree, folder, keep)
        self._extracted = self._scan()

    def snapshot(self) -> str:
        """Write the edits made here as a new tree, leaving out new files that git ignores.

        Only edited files pass through git's filters again, so one that was committed with other
        line endings than its attributes ask for never shows up as a change.
        """
        now = self._scan()
        gone = self._extracted.keys() - now.keys()
        edited = {path for path in now if now[path] != self._extracted.get(path)}
        with self._repository.index(self._tree, self.folder) as git:
            if new := edited - self._entries.keys():
                asked = "check-ignore", "--no-index", "-z", "--stdin"
                ignored = git.raw(*asked, stdin=joined(f"./{path}" for path in new), ok=(0, 1))
                edited -= {path.removeprefix("./") for path in fields(ignored)}
            if gone:
                git("update-index", "--force-remove", "-z", "--stdin", stdin=joined(gone))
            git("update-index", "--add", "--replace", "-z", "--stdin", stdin=joined(edited))
            return git("write-tree", "--missing-ok")

    def _scan(self) -> dict[str, object]:
        found: dict[str, object] = {}
        for parent, folders, files in os.walk(self.folder):
            folders[:] = [name for name in folders if name.lower() not in _NEVER_PART_OF_A_PATCH]
            for name in (*folders, *files):
                path = Path(parent, name)
                relative, mode = path.relative_to(self.folder).as_posix(), path.lstat().st_mode
                if name.lower() in _NEVER_PART_OF_A_PATCH or relative.startswith(self._modules):
                    continue
                if stat.S_ISLNK(mode):
                    found[relative] = path.readlink()
                elif stat.S_ISREG(mode):
                    with path.open("rb") as file:
                        found[relative] = mode, hashlib.file_digest(file, "sha1").digest()
        return found
