"""Three-way merges of trees, in memory."""

from __future__ import annotations

import os
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import TYPE_CHECKING, NamedTuple

from saddler_git.evodag.repository import Repository, TreeEntry

if TYPE_CHECKING:
    import pygit2


class Merged(NamedTuple):
    tree: str
    conflicts: tuple[str, ...]
    """Files that hold conflict markers in `tree`, or the surviving side of an edit and a delete."""


def merge_trees(
    repository: Repository,
    base: str,
    ours: str,
    theirs: str,
    files: Sequence[str] = (),
    strict: bool = False,
) -> Merged:
    """`ours` with the change from `base` to `theirs`, in `files` alone if any are given.

    Git reports a conflict when two changes are only adjacent, like two rules added to one prompt.
    Unless `strict`, both are kept: the result is verified and measured like any other tree.
    """
    if files:
        changed = repository.changed(base, theirs)
        theirs = repository.amended(base, {p: changed[p][1] for p in files if p in changed})
    for side in (ours, theirs):  # makes a partial clone fetch the blobs that libgit2 will read
        repository.git("diff-tree", "-r", "--numstat", base, side)
    objects = _objects(repository)
    index = objects.merge_trees(base, ours, theirs)
    conflicts, settled = [], {}
    for sides in list(index.conflicts or ()):
        kept = sides[1] or sides[2]
        for path in {side.path for side in sides if side}:
            del index.conflicts[path]
        if kept is None:
            continue
        texts = repository.blobs([str(side.id) for side in sides if side])
        text = None if strict or len(texts) < 3 else _interleave(*texts)
        if text is None:
            conflicts.append(kept.path)
            text = _marked(objects, sides) or repository.blobs([str(kept.id)])[0]
        settled[kept.path] = TreeEntry(f"{kept.mode:o}", repository.store(text))
    tree = str(index.write_tree(objects))
    return Merged(repository.amended(tree, settled) if settled else tree, tuple(conflicts))


def _objects(repository: Repository) -> pygit2.Repository:
    """Open only the object store with libgit2, which works whatever the ref format is."""
    import pygit2  # slow to import, and most commands never merge

    objects = pygit2.Repository()
    objects.set_odb(pygit2.Odb(os.fspath(repository.common / "objects")))
    return objects


def _marked(objects: pygit2.Repository, sides: Sequence[pygit2.IndexEntry | None]) -> bytes:
    """The file with conflict markers, where both sides have it as text."""
    base, ours, theirs = sides
    try:
        text = ours and theirs and objects.merge_file_from_index(base, ours, theirs).contents
    except UnicodeDecodeError:
        return b""
    return text.encode() if text else b""


def _interleave(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """Apply both sides' edits if no line is changed by both. Insertions at one place all stay."""
    if b"\0" in base + ours + theirs:
        return None
    lines = _lines(base)
    edits = sorted(dict.fromkeys(_edits(lines, ours) + _edits(lines, theirs)), key=lambda e: e[:2])
    merged: list[bytes] = []
    at = 0
    for start, end, replacement in edits:
        if start < at:
            return None
        merged += [*lines[at:start], *replacement]
        at = end
    text = b"".join(merged + lines[at:])
    return text if ours.endswith(b"\n") or theirs.endswith(b"\n") else text.removesuffix(b"\n")


def _lines(text: bytes) -> list[bytes]:
    return [line + b"\n" for line in text.removesuffix(b"\n").split(b"\n")] if text else []


def _edits(base: list[bytes], side: bytes) -> list[tuple[int, int, tuple[bytes, ...]]]:
    lines = _lines(side)
    codes = SequenceMatcher(None, base, lines).get_opcodes()
    return [(i, j, tuple(lines[k:m])) for tag, i, j, k, m in codes if tag != "equal"]
