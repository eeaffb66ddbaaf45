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
"""Folders that may be on their way out at once. Past that, a slow disk holds up their users."""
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


class Scratch:
    """A folder that lasts until `close`. One left by a killed process goes when the next starts."""

    def __init__(self) -> None:
        self._backlog = threading.Semaphore(BACKLOG)
        self._lock: int | None
        with _turn() as root:
            self.path, self._lock = _claim(root)
            others = list(root.iterdir())
        for other in others:
            with contextlib.suppress(OSError):
                discard(other, _lock(other, fcntl.LOCK_EX | fcntl.LOCK_NB))

    def make(self) -> Path:
        return Path(tempfile.mkdtemp(prefix="", dir=self.path))

    @contextlib.contextmanager
    def folder(self) -> Iterator[Path]:
        """It is deleted in the background, for that can take longer than a short command."""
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
        """The deletion is waited for so many seconds, and then goes on by itself."""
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
    """For a few files and a moment. It is swept after a kill like a `Scratch`, and far cheaper."""
    with _turn() as root:
        path, lock = _claim(root)
    try:
        yield path
    finally:
        remove(path)
        os.close(lock)


def discard(folder: Path, lock: int | None = None, patience: float = 0) -> None:
    """Delete a folder, whose name is not used again, in the background: some disks take minutes.

    Its `lock` goes with the deletion, so that no other process starts a second.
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
        path.chmod(0o700)  # Raises if that was enough.
        for child in path.iterdir():
            remove(child)
        path.rmdir()


@contextlib.contextmanager
def _turn() -> Iterator[Path]:
    """The root, to ourselves, so that nobody lists a new folder before it is locked."""
    turn = _lock(root := scratch_root(), fcntl.LOCK_EX)
    try:
        yield root
    finally:
        os.close(turn)


def _claim(root: Path) -> tuple[Path, int]:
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
