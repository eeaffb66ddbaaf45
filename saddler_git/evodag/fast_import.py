"""Append files or notes to a ref with `git fast-import`, many in one commit."""

import os
import time
from collections.abc import Iterable
from uuid import uuid4

from saddler_git.evodag.repository import Repository

_ESCAPES = {ord('"'): '\\"', ord("\\"): "\\\\", ord("\n"): "\\n"}


def append_files(
    repository: Repository,
    ref: str,
    tip: str | None,
    files: Iterable[tuple[str, bytes]],
    message: str,
) -> str:
    """Commit the files on `tip`, and return the new commit. Fails if the ref has moved on."""
    records = (
        os.fsencode(f'M 100644 inline "{path.translate(_ESCAPES)}"\n') + _data(content)
        for path, content in files
    )
    return _import(repository, ref, tip, records, message)


def append_notes(
    repository: Repository, ref: str, tip: str | None, notes: dict[str, str], message: str
) -> None:
    records = (f"N inline {at}\n".encode() + _data(note.encode()) for at, note in notes.items())
    _import(repository, ref, tip, records, message)


def _import(
    repository: Repository, ref: str, tip: str | None, records: Iterable[bytes], message: str
) -> str:
    committer = f"committer git saddler <saddler@localhost> {int(time.time())} +0000\n"
    stream = [
        f"commit {ref}\nmark :1\n{committer}".encode(),
        # The random text makes each pack unique: git refuses one that a failed import left behind.
        _data(f"{message}\n\n{uuid4().hex}\n".encode()),
        f"from {tip}\n".encode() if tip else b"",
        *records,
        b"\nget-mark :1\ndone\n",
    ]
    return repository.git("fast-import", "--quiet", "--done", stdin=b"".join(stream))


def _data(content: bytes) -> bytes:
    return b"data %d\n%b\n" % (len(content), content)
