"""Tell what a command did to a folder, without reading any file."""

import os
import stat
import subprocess
import sys
import threading
import time
from collections.abc import Collection
from pathlib import Path

from saddler_git.process.scratch import remove

Signature = tuple[int, ...]

# Scanning in several threads at once is slower, since they contend for the GIL.
_ONE_AT_A_TIME = threading.Lock()


class Snapshot:
    """The metadata of all under `root`, by relative path. `""` is `root`, which may be a file.

    The contents of the `skipped` folders are left out.
    """

    def __init__(self, root: Path, skipped: Collection[str] = ()) -> None:
        self.root, self._skipped = root, skipped
        with _ONE_AT_A_TIME:
            self.entries = _scan(root, skipped)

    def changes(self) -> tuple[list[str], list[str]]:
        """The paths added since, and those changed or removed. A folder precedes its contents."""
        before, now = self.entries, Snapshot(self.root, self._skipped).entries
        if now == before:
            return [], []
        added = [path for path in now if path not in before]
        return added, [path for path in before if now.get(path) != before[path]]

    def restore(self) -> bool:
        """Remove what was added. False if that cannot bring back the folder as it was."""
        added, changed = self.changes()
        if changed:
            return False
        for path in added:
            remove(self.root / path)
        return not any(os.path.lexists(self.root / path) for path in added)


class ChangeDetector:
    """Asks `find` whether a folder changed. It takes half a `Snapshot`'s time, without the GIL."""

    def __init__(self, root: Path, stamp: Path) -> None:
        self._find = ["find", str(root), "-cnewer", str(stamp), "-print", "-quit"]
        # BSD's `find` may compare only whole seconds, so there we assume a change.
        self._changed = sys.platform != "linux"
        stamp.touch()
        tick = stamp.with_suffix(".tick")
        tick.touch()
        while tick.stat().st_mtime_ns <= stamp.stat().st_mtime_ns:  # Wait for the clock to tick.
            time.sleep(0.002)
            tick.touch()

    def changed(self) -> bool:
        if not self._changed:
            try:
                found = subprocess.run(self._find, stdin=subprocess.DEVNULL, capture_output=True)
                self._changed = bool(found.returncode or found.stdout)
            except OSError:
                self._changed = True
        return self._changed


class FileList:
    """The names under a folder. Checking them is quick, since a removal changes a folder's time."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._folders = {
            Path(folder): (Path(folder).stat().st_mtime_ns, {*folders, *files})
            for folder, folders, files in os.walk(root)
        }

    def missing(self) -> list[str]:
        """The paths that are gone, relative to the root."""
        gone: list[Path] = []
        for folder, (changed, names) in self._folders.items():
            try:
                if folder.stat().st_mtime_ns != changed:
                    gone += map(folder.joinpath, names.difference(os.listdir(folder)))  # noqa: PTH208
            except OSError:
                gone.append(folder)
        return sorted({str(path.relative_to(self._root)) for path in gone})


def _scan(root: Path, skipped: Collection[str]) -> dict[str, Signature]:
    try:
        found = {"": _signature(root.lstat())}
    except OSError:
        return {}
    folders = [""] if stat.S_ISDIR(found[""][0]) else []
    while folders:
        folder = folders.pop()
        try:
            if folder[:-1] not in skipped:
                folders += _scan_folder(root, folder, found)
        except OSError:
            found[folder.rstrip("/")] = (0,)
    return found


def _scan_folder(root: Path, folder: str, found: dict[str, Signature]) -> list[str]:
    """Adds its entries to `found`, and returns those that are folders."""
    below, fd = [], os.open(f"{root}/{folder}", os.O_RDONLY | os.O_DIRECTORY)
    try:
        for name in os.listdir(fd):  # noqa: PTH208
            info = os.lstat(name, dir_fd=fd)
            if stat.S_ISDIR(info.st_mode):
                if name == "__pycache__" and "/site-packages/" in f"{root}/{folder}":
                    continue  # Keep these, or each rollout would compile the libraries again.
                below.append(f"{folder}{name}/")
            found[folder + name] = _signature(info)
    finally:
        os.close(fd)
    return below


def _signature(info: os.stat_result) -> Signature:
    """The metadata that reveals a change. It includes ctime, which no command can set back."""
    if stat.S_ISDIR(info.st_mode):
        return (info.st_mode,)
    return info.st_mode, info.st_size, info.st_mtime_ns, info.st_ctime_ns
