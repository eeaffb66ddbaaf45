"""A run's journal: an append-only list of events, stored both in a file and in a ref.

The write-ahead file has every line the moment it is written. The ref holds the same bytes in
chunks named by their offset, so that git can share them. Either can be rebuilt from the other.
"""

import hashlib
import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from saddler_git.evodag import codec
from saddler_git.evodag.fast_import import append_files
from saddler_git.evodag.lock import Lock
from saddler_git.evodag.repository import Repository
from saddler_git.model.errors import SaddlerError, Unfinished
from saddler_git.model.events import Event, Started


class _Chunk(NamedTuple):
    start: int
    end: int
    id: str


class Journal:
    def __init__(self, repository: Repository, name: str) -> None:
        self.repository, self.name = repository, name
        self.ref = f"refs/saddler/{name}/journal"
        self._lock = Lock(repository, name)
        self.folder, self.locked = self._lock.folder, self._lock.taken
        self.file = self.folder / "journal.jsonl"
        self._write_lock = threading.Lock()
        self._descriptor = -1

    @property
    def is_run(self) -> bool:
        """A journal named `_...` is not a run: it stores other measurements, and has no ref."""
        return not self.name.startswith("_")

    def read(self) -> list[Event]:
        """Return all events. This is safe while another process writes."""
        return codec.decode(self.content(), self.name)

    def started(self) -> Started | None:
        """The first event, without reading the rest."""
        line = b""
        if self.file.exists():
            with self.file.open("rb") as file:
                line = file.readline()
        if not line.endswith(b"\n"):
            line = self.content().partition(b"\n")[0]
        return next((e for e in codec.decode(line, self.name) if isinstance(e, Started)), None)

    def local(self) -> bytes:
        """The journal as the file has it, without a last line that a kill left incomplete."""
        content = self.file.read_bytes() if self.file.exists() else b""
        return content[: content.rfind(b"\n") + 1]

    def shared(self) -> bytes:
        """The journal as the ref has it."""
        return b"".join(self.repository.blobs([chunk.id for chunk in self._chunks()]))

    def content(self) -> bytes:
        """The journal from the file or from the ref, whichever has more of it."""
        chunks, local = self._chunks(), self.local()  # ref first, as it trails the file
        if not chunks or _blob_id(local[chunks[-1].start : chunks[-1].end]) == chunks[-1].id:
            return local
        if not (shared := self.shared()).startswith(local):
            raise SaddlerError(
                f"The journal of {self.name} differs between {self.ref} and {self.file}.",
                "Run `git saddler fsck`.",
            )
        return shared

    @property
    def is_locked(self) -> bool:
        """Whether a process is working on the run now."""
        return self._lock.is_taken

    @contextmanager
    def writing(self) -> Iterator[list[Event]]:
        """Take the lock, open the file for appending, and yield the events so far."""
        with self.locked():
            content = self.content()
            events = codec.decode(content, self.name)
            self._descriptor = os.open(self.file, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)
            try:
                whole = len(self.local())
                os.ftruncate(self._descriptor, whole)
                self._write(content[whole:])
                _sync_folder(self.folder)
                yield events
            finally:
                os.close(self._descriptor)
                self._descriptor = -1

    def append(self, *events: Event) -> None:
        """Append the events. They are on disk when this returns."""
        self._write(b"".join(map(codec.encode, events)))

    def erase(self) -> None:
        """Delete the folder of a run that has no refs yet."""
        shutil.rmtree(self.folder)
        with suppress(OSError):
            self.folder.parent.rmdir()

    def flush(self) -> None:
        """Commit to the ref the lines that only the file has."""
        tip, chunks = self.repository.tip(self.ref), self._chunks()
        if tip and not chunks:  # a concurrent `git gc --prune=now` took its objects
            self.repository.move({self.ref: (tip, None)}, "rebuild the journal")
            tip = None
        start = chunks[-1].end if chunks else 0
        with self._write_lock, self.file.open("rb") as file:
            file.seek(start)
            new = file.read()
        if new:
            name = f"events/{start // 10**6:05}/{start:011}.jsonl"
            append_files(self.repository, self.ref, tip, [(name, new)], f"Extend {self.name}")

    def _write(self, data: bytes) -> None:
        with self._write_lock:
            size = os.fstat(self._descriptor).st_size
            try:
                with open(self._descriptor, "ab", closefd=False) as file:
                    file.write(data)
                os.fsync(self._descriptor)
            except OSError as error:
                os.ftruncate(self._descriptor, size)
                raise Unfinished(
                    f"Cannot write {self.file}: {error.strerror}.",
                    "Free some space there, and repeat the command to resume.",
                ) from error

    def _chunks(self) -> list[_Chunk]:
        chunks = []
        for row in (self.repository.git.maybe("ls-tree", "-rl", self.ref) or "").splitlines():
            _, _, blob, size, path = row.split(maxsplit=4)
            start = path.rpartition("/")[2].removesuffix(".jsonl")
            if not (size.isdigit() and start.isdigit()):
                return []
            chunks.append(_Chunk(int(start), int(start) + int(size), blob))
        return chunks


def _blob_id(content: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
