"""A git bundle file as the target of a push. `git fetch` reads one as it does any remote."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from saddler_git.evodag.remotes import Move, Remote
from saddler_git.evodag.repository import Repository
from saddler_git.model.errors import UsageError

_SIGNATURE = b"# v2 git bundle\n"


class Bundle(Remote):
    """Each push replaces the file. It leaves out the history of `known`, which a reader needs."""

    def __init__(self, repository: Repository, name: str, known: Sequence[str]) -> None:
        super().__init__(repository, name)
        self._file, self._known = Path(name), known
        if not self._file.parent.is_dir():
            raise UsageError(f"There is no folder {self._file.parent}.", "Make it first.")
        if self._file.exists():
            with self._file.open("rb") as old:
                if old.read(len(_SIGNATURE)) not in (b"", _SIGNATURE):
                    raise UsageError(f"{name} exists, and is not a bundle.", "Name another file.")

    def refs(self, *patterns: str) -> dict[str, str]:
        return {}

    def has(self, refs: Mapping[str, str]) -> Sequence[str]:
        return self._known

    def push(self, moves: Mapping[str, Move], env: Mapping[str, str] | None = None) -> None:
        """`git bundle create` cannot give a ref another name, so this writes the header itself."""
        refs = {ref: move.new for ref, move in moves.items() if move.new}
        header = [*(f"-{old}" for old in self._known), *(f"{n} {ref}" for ref, n in refs.items())]
        revisions = [*refs.values(), *(f"^{old}" for old in self._known)]
        pack = self.repository.git.raw(
            "pack-objects", "-q", "--revs", "--stdout", stdin=_lines(revisions)
        )
        draft = self._file.with_name(f"{self._file.name}.new")
        draft.write_bytes(_SIGNATURE + _lines([*header, ""]) + pack)
        draft.replace(self._file)


def _lines(lines: Sequence[str]) -> bytes:
    return os.fsencode("".join(f"{line}\n" for line in lines))
