"""Temporary folders. All lie in one place, which every sandbox hides."""

import contextlib
import fcntl
import os
import shutil
import stat
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

from saddler_git.model.errors import UsageError

PATIENCE_SECONDS = 0.25
BACKLOG = 16
"""How many folders may be being deleted at once. Beyond that, callers wait for the disk."""
_DELETE = 'rm -rf "$1" || { chmod -R u+rwx "$1"; rm -rf "$1"; }'


def scratch_root() -> Path:
    root = Path(os.environ.get("TMPDIR") or "/tmp").resolve() / f"saddler-{os.getuid()}"
    remedy = "Set TMPDIR to a folder of your own."
    try:
        root.mkdir(mode=0o700, exist_ok=True)
    except OSError as error:
        raise UsageError(f"Cannot make {root}: {error.strerror}.", remedy) from error
    if root.is_symlink() or root.stat().st_uid != os.getuid():
        raise UsageError(f"{root} belongs to someone else.", remedy)
    return root


def task_root() -> Path:
    """Holds the workspaces of `git saddler task`, which outlive the process that made them."""
    return scratch_root() / "tasks"


class Scratch:
    """A folder that lasts until `close`. Creating one deletes those left by killed processes."""

    def __init__(self) -> None:
        self._backlog = threading.Semaphore(BACKLOG)
        self._lock: int | None
        with _locked_root() as root:
            self.path, self._lock = _new_locked_folder(root)
            others = set(root.iterdir()) - {task_root()}
        for other in others:
            with contextlib.suppress(OSError):
                discard(other, _lock(other, fcntl.LOCK_EX | fcntl.LOCK_NB))

    def make(self) -> Path:
        return Path(tempfile.mkdtemp(prefix="", dir=self.path))

    @contextlib.contextmanager
    def folder(self) -> Iterator[Path]:
        """Yield a new folder. It is deleted in the background, since that can be slow."""
        path = self.make()
        try:
            yield path
        finally:
            self._backlog.acquire()
            threading.Thread(target=self._remove, args=(path,), daemon=True).start()

    @contextlib.contextmanager
    def file(self, content: bytes = b"") -> Iterator[Path]:
        fd, name = tempfile.mkstemp(prefix="", dir=self.path)
        try:
            with os.fdopen(fd, "wb") as file:
                file.write(content)
            yield Path(name)
        finally:
            remove(Path(name))

    def close(self, patience: float = PATIENCE_SECONDS) -> None:
        """Delete the folder. After `patience` seconds, deletion continues in the background."""
        lock, self._lock = self._lock, None
        if lock is not None:
            discard(self.path, lock, patience)

    def _remove(self, folder: Path) -> None:
        try:
            remove(folder)
        finally:
            self._backlog.release()


@contextlib.contextmanager
def small_folder() -> Iterator[Path]:
    """A short-lived folder for a few files. It is cheaper than a `Scratch`, and as safe."""
    with _locked_root() as root:
        path, lock = _new_locked_folder(root)
    try:
        yield path
    finally:
        remove(path)
        os.close(lock)


def discard(folder: Path, lock: int | None = None, patience: float = 0) -> None:
    """Delete a folder, whose name is not used again, in the background: some disks take minutes.

    The deleting process inherits `lock`, so that no other process deletes the folder too.
    """
    with contextlib.suppress(OSError):
        deleting = subprocess.Popen(
            ["/bin/sh", "-c", _DELETE, "sh", folder],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=() if lock is None else (lock,),
            start_new_session=True,
        )
        reaper = threading.Thread(target=deleting.wait, daemon=True)
        reaper.start()
        reaper.join(patience)
    if lock is not None:
        os.close(lock)


def remove(path: Path) -> None:
    """Delete a file, a link or a folder, though a command may have left it read-only."""
    with contextlib.suppress(OSError, RecursionError):
        if not stat.S_ISDIR(path.lstat().st_mode):
            path.unlink()
            return
        shutil.rmtree(path, ignore_errors=True)
        path.chmod(0o700)  # Raises, and so returns, if `rmtree` removed it.
        for child in path.iterdir():
            remove(child)
        path.rmdir()


@contextlib.contextmanager
def _locked_root() -> Iterator[Path]:
    """Lock the scratch root, so that no other process sees a new folder before it is locked."""
    lock = _lock(root := scratch_root(), fcntl.LOCK_EX)
    try:
        yield root
    finally:
        os.close(lock)


def _new_locked_folder(root: Path) -> tuple[Path, int]:
    path = Path(tempfile.mkdtemp(prefix="", dir=root))
    return path, _lock(path, fcntl.LOCK_EX)


def _lock(folder: Path, how: int) -> int:
    fd = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(fd, how)
    except OSError:
        os.close(fd)
        raise
    return fd
