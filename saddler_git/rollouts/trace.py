"""A rollout's trace: what the agent left, capped and masked, and enough to judge it again."""

import os
import shutil
import stat
from pathlib import Path

import msgspec

from saddler_git.model.text import printable
from saddler_git.model.value import Value
from saddler_git.process.scratch import remove
from saddler_git.process.secrets import Secrets
from saddler_git.rollouts.snapshot import Snapshot
from saddler_git.rollouts.workdir import Workdir

STDOUT, STDERR, RECORD, WORK = "stdout.txt", "stderr.txt", "saddler.json", "saddler-work"
FILE_BYTES = 8 << 20
TRACE_BYTES = 32 << 20
TRACE_FILES = 1000


class Record(Value, frozen=True, kw_only=True):
    """`saddler.json`. Paths are from the trace's folder."""

    repeat: int
    exit_code: int
    failure: str = ""
    """The cause and the end of the output, if the command failed."""
    timed_out: bool = False
    notes: dict[str, str] = {}
    """What is not stored as it was written, and why."""
    files: dict[str, int] = {}
    """The mode of each file and folder that the agent wrote."""
    removed: tuple[str, ...] = ()


class TraceWriter:
    def __init__(self, trace: Path, secrets: Secrets) -> None:
        self._trace, self._secrets = trace, secrets
        self._room = TRACE_BYTES
        self._notes: dict[str, str] = {}
        self._files: dict[str, int] = {}
        self._removed: list[str] = []

    def write(self, name: str, data: bytes) -> None:
        masked = self._secrets.mask_bytes(data)
        if masked != data:
            self._note(name, "secrets masked")
        (self._trace / name).write_bytes(masked)

    def add_out(self, out: Path) -> None:
        for path in sorted(Snapshot(out).entries.keys() - {""}):
            if path.partition("/")[0] in (STDOUT, STDERR, RECORD, WORK):
                self._note(path, f"stored as agent-{path}")
                self._add(out / path, f"agent-{path}")
            else:
                self._add(out / path, path)

    def add_work(self, laid: Snapshot) -> None:
        """Only what differs from the case's fixture."""
        added, changed = laid.changes()
        now = Snapshot(laid.root).entries if changed else {}
        for path in sorted({*added, *changed}):
            if path in changed and path not in now:
                self._removed.append(printable(f"{WORK}/{path}"))
            elif "__pycache__" not in path.split("/"):
                self._add(laid.root / path, f"{WORK}/{path}")

    def finish(self, record: Record) -> None:
        record = msgspec.structs.replace(
            record, notes=self._notes, files=self._files, removed=tuple(self._removed)
        )
        self.write(RECORD, msgspec.json.format(msgspec.json.encode(record)))

    def _add(self, file: Path, name: str) -> None:
        """`file` comes from a snapshot, so no link leads to it."""
        try:
            info = file.lstat()
            if problem := self._problem(name, info):
                self._note(name, f"left out: {problem}")
                return
            if stat.S_ISREG(info.st_mode):
                data = self._read(file, name, info.st_size)
                (self._trace / name).parent.mkdir(parents=True, exist_ok=True)
                self.write(name, data)
            self._files[name] = info.st_mode
        except (PermissionError, FileExistsError, IsADirectoryError, NotADirectoryError) as error:
            self._note(name, f"left out: {error.strerror}")

    def _problem(self, name: str, info: os.stat_result) -> str | None:
        if not (stat.S_ISREG(info.st_mode) or stat.S_ISDIR(info.st_mode)):
            return "not a regular file"
        if len(name.encode(errors="replace")) > 240 or not name.isprintable():
            return "its name cannot be stored"
        if any(part.lower().startswith(".git") for part in name.split("/")):
            return "git would act on it"
        if len(self._files) >= TRACE_FILES or self._room <= 0:
            return "the trace is full"
        return None

    def _read(self, file: Path, name: str, size: int) -> bytes:
        room = min(FILE_BYTES, self._room)
        self._room -= min(size, room)
        with file.open("rb") as source:
            if size <= room:
                return source.read(size)
            head = source.read(room // 2)
            source.seek(size - room // 2)
            cut = f"{size - room:,} bytes left out"
            self._note(name, cut)
            return head + f"\n[git saddler: {cut}]\n".encode() + source.read(room // 2)

    def _note(self, name: str, why: str) -> None:
        if len(self._notes) < TRACE_FILES:
            self._notes[printable(name)] = why


def read_record(trace: Path) -> Record | None:
    try:
        return msgspec.json.decode((trace / RECORD).read_bytes(), type=Record)
    except (OSError, ValueError):
        return None


def restore(trace: Path, record: Record, workdir: Workdir) -> bool:
    """Put a laid workdir as the agent left it. False if the trace does not hold all of that."""
    if record.notes.keys() - {STDERR}:
        return False
    places = {name: _place(workdir, name) for name in (*record.removed, *record.files)}
    for name, place in places.items():
        # A trace may have been fetched from someone else.
        if not place.parent.resolve().is_relative_to(workdir.path) or ".." in Path(name).parts:
            return False
        mode = record.files.get(name, 0)
        if not (stat.S_ISDIR(mode) and place.is_dir() and not place.is_symlink()):
            remove(place)
        if stat.S_ISDIR(mode):
            place.mkdir(exist_ok=True)
        elif mode:
            if not (trace / name).is_file():
                return False
            shutil.copyfile(trace / name, place)
            place.chmod(mode & 0o777)
    return True


def _place(workdir: Workdir, name: str) -> Path:
    folder, _, rest = name.partition("/")
    return workdir.work / rest if folder == WORK else workdir.out / name
