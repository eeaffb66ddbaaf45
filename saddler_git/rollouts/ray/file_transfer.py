"""Send files between machines. Contents are named by their digest, so each is sent once."""

import hashlib
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from saddler_git.rollouts.snapshot import Snapshot

_BATCH_BYTES = 16 << 20


class FileEntry(NamedTuple):
    mode: int
    content: str
    """A file's digest or a link's target. An empty folder has none."""


Manifest = Mapping[str, FileEntry]
"""Entries by relative path. `""` is the root itself, which may be a file."""


def digests(manifest: Manifest) -> set[str]:
    return {item.content for item in manifest.values() if stat.S_ISREG(item.mode)}


class BlobStore:
    """A folder of file contents, named by digest. Only one thread at a time may add to it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def pack(self, top: Path) -> Manifest:
        entries = Snapshot(top).entries
        filled = {path.rpartition("/")[0] for path in entries if path}
        modes = {path: signature[0] for path, signature in entries.items() if path not in filled}
        return {p: FileEntry(mode, self._content(top / p, mode)) for p, mode in modes.items()}

    def batches(self, wanted: Iterable[str]) -> Iterator[list[tuple[str, bytes]]]:
        """Yield these contents in batches of parts, so that no large file is whole in memory."""
        batch, size = [], 0
        for digest in wanted:
            with (self._folder / digest).open("rb") as file:
                batch.append((digest, b""))
                while part := file.read(_BATCH_BYTES):
                    batch.append((digest, part))
                    if (size := size + len(part)) >= _BATCH_BYTES:
                        yield batch
                        batch, size = [], 0
        if batch:
            yield batch

    def receive(self, batch: Iterable[tuple[str, bytes]]) -> None:
        """Store a batch. An empty part marks the start of a new file."""
        for digest, part in batch:
            with (self._folder / digest).open("ab" if part else "wb") as file:
                file.write(part)

    def write(self, files: Manifest, top: Path, keep: Callable[[str], bool] | None = None) -> None:
        """Write the files under `top`. Existing ones stay, since fixtures may be nested."""
        for path, (mode, content) in files.items():
            place = top / path
            if (keep and not keep(path)) or place.is_symlink() or place.exists():
                continue
            place.parent.mkdir(parents=True, exist_ok=True)
            if stat.S_ISREG(mode):
                shutil.copyfile(self._folder / content, place)
                place.chmod(stat.S_IMODE(mode))
            elif stat.S_ISLNK(mode):
                place.symlink_to(content)
            elif stat.S_ISDIR(mode):
                place.mkdir()

    def _content(self, path: Path, mode: int) -> str:
        if not stat.S_ISREG(mode):
            return str(path.readlink()) if stat.S_ISLNK(mode) else ""
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        if not (self._folder / digest).exists():
            shutil.copyfile(path, self._folder / "part").rename(self._folder / digest)
        return digest


def read_files(folder: Path) -> dict[str, bytes]:
    """Read a whole folder into memory. Meant for traces, whose size is capped."""
    files = filter(Path.is_file, folder.rglob("*"))
    return {str(file.relative_to(folder)): file.read_bytes() for file in files}


def write_files(files: Mapping[str, bytes], folder: Path) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
