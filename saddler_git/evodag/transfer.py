"""Read the journal and copy the traces in a commit, for `push` and `fetch`."""

import os
from collections.abc import Callable
from itertools import islice

from saddler_git.evodag.fast_import import append_files
from saddler_git.evodag.repository import Repository

_FILES_AT_ONCE = 500


def journal_at(repository: Repository, tip: str) -> bytes:
    """The journal's bytes in a commit. Two clones may chunk it differently, so compare these."""
    chunks = sorted(repository.entries(tip).items())
    return b"".join(repository.blobs([entry.id for _, entry in chunks]))


def add_traces(
    repository: Repository, source: str, ref: str, mask: Callable[[bytes], bytes] = bytes
) -> int:
    """Add to a ref the traces of `source` that it lacks, and count them.

    Each clone packs and drops traces on its own, so files are copied and commits are not merged.
    """
    tip = repository.tip(ref)
    have = set(map(_trace, repository.entries(tip))) if tip else set()
    new = {p: entry.id for p, entry in repository.entries(source).items() if _trace(p) not in have}
    waiting = iter(new)
    while paths := list(islice(waiting, _FILES_AT_ONCE)):
        contents = map(mask, repository.blobs([new[path] for path in paths]))
        names = (_masked_name(path, mask) for path in paths)
        tip = append_files(repository, ref, tip, zip(names, contents, strict=True), "Add traces")
    return len(set(map(_trace, new)))


def _masked_name(path: str, mask: Callable[[bytes], bytes]) -> str:
    return _trace(path) + os.fsdecode(mask(os.fsencode(path.removeprefix(_trace(path)))))


def _trace(path: str) -> str:
    return "/".join(path.split("/")[:2])
