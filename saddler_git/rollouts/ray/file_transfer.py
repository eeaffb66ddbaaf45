"""Files between machines. Each content is named by its digest, so that it travels once."""

import hashlib
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from saddler_git.rollouts.snapshot import Snapshot

_LOAD_BYTES = 16 << 20


class Item(NamedTuple):
    mode: int
    content: str
    """A file's digest or a link's target. An empty folder has none."""


Manifest = Mapping[str, Item]
"""By relative path. `""` is the top itself, which may be a file."""


def digests(manifest: Manifest) -> set[str]:
    return {item.content for item in manifest.values() if stat.S_ISREG(item.mode)}


class Store:
    """Contents, in a folder. One thread at a time may add to it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def pack(self, top: Path) -> Manifest:
        entries = Snapshot(top).entries
        filled = {path.rpartition("/")[0] for path in entries if path}
        modes = {path: signature[0] for path, signature in entries.items() if path not in filled}
        return {path: Item(mode, self._content(top / path, mode)) for path, mode in modes.items()}

    def loads(self, wanted: Iterable[str]) -> Iterator[list[tuple[str, bytes]]]:
        """These contents in parts, so that neither side holds a large file in memory."""
        load, size = [], 0
        for digest in wanted:
            with (self._folder / digest).open("rb") as file:
                load.append((digest, b""))
                while part := file.read(_LOAD_BYTES):
                    load.append((digest, part))
                    if (size := size + len(part)) >= _LOAD_BYTES:
                        yield load
                        load, size = [], 0
        if load:
            yield load

    def receive(self, load: Iterable[tuple[str, bytes]]) -> None:
        """An empty part begins a content."""
        for digest, part in load:
            with (self._folder / digest).open("ab" if part else "wb") as file:
                file.write(part)

    def lay(self, manifest: Manifest, top: Path, keep: Callable[[str], bool] | None = None) -> None:
        """What is there already stays, for one fixture may lie within another."""
        for path, (mode, content) in manifest.items():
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
    """For a trace, which is capped and holds only plain files."""
    files = filter(Path.is_file, folder.rglob("*"))
    return {str(file.relative_to(folder)): file.read_bytes() for file in files}


def write_files(files: Mapping[str, bytes], folder: Path) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
