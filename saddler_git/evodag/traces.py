"""Store traces and transcripts: one folder per step, first on disk and later in a ref."""

import shutil
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp

from saddler_git.evodag.fast_import import append_files
from saddler_git.evodag.journal import Journal

_PACK_BYTES = 32 * 2**20


class TraceStore:
    def __init__(self, journal: Journal) -> None:
        self.ref = f"refs/saddler/{journal.name}/traces"
        self.spool = journal.folder / "traces"
        self._repository, self._drafts = journal.repository, journal.folder / "drafts"
        self._packing = threading.Lock()

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """An empty folder for a step to fill, which is removed unless it is kept."""
        self._drafts.mkdir(exist_ok=True)
        folder = Path(mkdtemp(dir=self._drafts))
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def keep(self, draft: Path, key: str) -> None:
        self.spool.mkdir(exist_ok=True)
        with self._packing:
            shutil.rmtree(self.spool / key, ignore_errors=True)
            draft.rename(self.spool / key)

    def __contains__(self, key: str) -> bool:
        return (self.spool / key).is_dir() or self._packed(key) is not None

    def _packed(self, key: str) -> str | None:
        return self._repository.git.maybe("rev-parse", "--verify", f"{self.ref}:{_place(key)}")

    def copy(self, key: str, into: Path) -> bool:
        with self._packing:
            if (self.spool / key).is_dir():
                shutil.copytree(self.spool / key, into, dirs_exist_ok=True)
                return True
        if (tree := self._packed(key)) is None:
            return False
        entries = self._repository.entries(tree)
        contents = self._repository.blobs([entry.id for entry in entries.values()])
        for name, content in zip(entries, contents, strict=True):
            if ".." not in Path(name).parts:  # a fetched tree can hold any name
                (into / name).parent.mkdir(parents=True, exist_ok=True)
                (into / name).write_bytes(content)
        return True

    def read(
        self, keys: Sequence[str], wanted: Callable[[str, int], bool]
    ) -> dict[str, dict[str, bytes]]:
        """The files of each stored trace that are `wanted`, by their name and size."""
        found: dict[str, dict[str, bytes]] = {}
        for key in keys:
            folder = self.spool / key
            with suppress(FileNotFoundError):  # a running search has just packed it
                files = {p.relative_to(folder).as_posix(): p for p in folder.rglob("*")}
                sizes = {name: p.stat().st_size for name, p in files.items() if p.is_file()}
                if sizes:
                    found[key] = {n: files[n].read_bytes() for n in sizes if wanted(n, sizes[n])}
        packed = [_place(key) for key in keys if key not in found]
        if not packed or not self._repository.tip(self.ref):
            return found
        rows = self._repository.git("ls-tree", "-rlz", "--full-tree", self.ref, "--", *packed)
        blobs = {}
        for row in filter(None, rows.split("\0")):
            about, _, path = row.partition("\t")
            (_, _, blob, size), (_, key, name) = about.split(), path.split("/", 2)
            if size.isdigit() and wanted(name, int(size)):
                blobs[key, name] = blob
        contents = self._repository.blobs(list(blobs.values()))
        for (key, name), content in zip(blobs, contents, strict=True):
            found.setdefault(key, {})[name] = content
        return found

    def location(self, key: str) -> str:
        """A stored trace's folder or, once it is packed, the name by which `git show` finds it."""
        folder = self.spool / key
        return str(folder) if folder.is_dir() else f"{self.ref}:{_place(key)}"

    def flush(self) -> None:
        """Move the spool into the ref. No step may be running."""
        shutil.rmtree(self._drafts, ignore_errors=True)
        with self._packing:
            waiting = sorted(self.spool.glob("*"))
            while waiting:
                self._pack(waiting)

    def inherit(self, other: "TraceStore") -> None:
        if other.spool.is_dir():
            shutil.copytree(other.spool, self.spool, dirs_exist_ok=True)
        if tip := self._repository.tip(other.ref):
            self._repository.git("update-ref", self.ref, tip)

    def drop(self) -> bool:
        """Delete all the traces. Return False if there were none."""
        had = bool(self._repository.tip(self.ref)) or any(self.spool.glob("*"))
        self._repository.git("update-ref", "-d", self.ref)
        for folder in (self.spool, self._drafts):
            shutil.rmtree(folder, ignore_errors=True)
        return had

    def _pack(self, waiting: list[Path]) -> None:
        """Commit as many of the waiting folders as fit in memory, and remove them from the list."""
        taken, files, size = [], [], 0
        while waiting and size < _PACK_BYTES:
            taken.append(folder := waiting.pop())
            for path in folder.rglob("*"):
                name = path.relative_to(folder)
                if path.is_file() and ".git" not in (part.lower() for part in name.parts):
                    files.append((f"{_place(folder.name)}/{name}", path.read_bytes()))
                    size += len(files[-1][1])
        if files:
            tip = self._repository.tip(self.ref)
            append_files(self._repository, self.ref, tip, files, "Add traces")
        for folder in taken:
            # Renamed first, so that a kill cannot leave half a trace to hide the packed one.
            with self.draft() as bin:
                folder.rename(bin / "packed")


def _place(key: str) -> str:
    return f"{key[:2]}/{key}"
