"""Write and read a rollout's trace: the agent's output and files, size-capped."""

import errno
import json
import os
import shutil
import stat
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec

from saddler_git.model.text import printable
from saddler_git.model.value import Value
from saddler_git.process.disk import disk_failure
from saddler_git.process.scratch import remove
from saddler_git.process.secrets import Secrets
from saddler_git.rollouts.snapshot import Snapshot
from saddler_git.rollouts.turns import Replies
from saddler_git.rollouts.workdir import Workdir
from saddler_git.transcripts.markdown import to_markdown
from saddler_git.transcripts.transcript import (
    TRANSCRIPT_FILES,
    TRANSCRIPT_JSON,
    TRANSCRIPT_MD,
    Transcript,
)

STDOUT, STDERR, RECORD, WORK = "stdout.txt", "stderr.txt", "saddler.json", "saddler-work"
CONVERSATION = "conversation.json"
FILE_BYTES = 8 << 20
TRACE_BYTES = 32 << 20
TRACE_FILES = 1000


class TraceRecord(Value, frozen=True, kw_only=True):
    """The content of `saddler.json`. Paths are relative to the trace's folder."""

    repeat: int
    exit_code: int
    failure: str = ""
    """The cause and the end of the output, if the command failed."""
    timed_out: bool = False
    notes: dict[str, str] = {}
    """For each file that was left out, cut, masked or renamed, a note that says so."""
    files: dict[str, int] = {}
    """The mode of each file and folder that the agent wrote."""
    removed: tuple[str, ...] = ()

    @staticmethod
    def read(trace: Path) -> "TraceRecord | None":
        try:
            return msgspec.json.decode((trace / RECORD).read_bytes(), type=TraceRecord)
        except (OSError, ValueError):
            return None


class TraceWriter:
    def __init__(self, trace: Path) -> None:
        self._trace = trace
        self._room = TRACE_BYTES
        self._notes: dict[str, str] = {}
        self._files: dict[str, int] = {}
        self._removed: list[str] = []
        self._reserved = {STDOUT, STDERR, RECORD, WORK}

    def write(self, name: str, data: bytes) -> None:
        with self._storing():
            (self._trace / name).write_bytes(data)

    def add_transcript(self, transcript: Transcript) -> None:
        self._reserved.update(TRANSCRIPT_FILES)
        files = {
            TRANSCRIPT_JSON: transcript.to_json(),
            TRANSCRIPT_MD: to_markdown(transcript).encode(),
        }
        for name, data in files.items():
            if len(data) <= TRACE_BYTES:
                self.write(name, data)
            else:
                self._note(name, "left out: it is too large")

    def add_conversation(self, messages: Sequence[Mapping[str, str]]) -> None:
        self._reserved.add(CONVERSATION)
        self.write(
            CONVERSATION,
            json.dumps(messages, indent=1, ensure_ascii=False).encode(errors="replace"),
        )

    def add_out(self, out: Path) -> None:
        for path in sorted(Snapshot(out).entries.keys() - {""}):
            if path.partition("/")[0] in self._reserved:
                self._note(path, f"stored as agent-{path}")
                self._add(out / path, f"agent-{path}")
            else:
                self._add(out / path, path)

    def add_work(self, before: Snapshot) -> None:
        """Store what the agent added, changed or removed in its copy of the case's fixture."""
        added, changed = before.changes()
        now = Snapshot(before.root).entries if changed else {}
        for path in sorted({*added, *changed}):
            if path in changed and path not in now:
                self._removed.append(printable(f"{WORK}/{path}"))
            elif "__pycache__" not in path.split("/"):
                self._add(before.root / path, f"{WORK}/{path}")

    def finish(self, record: TraceRecord) -> None:
        record = msgspec.structs.replace(
            record, notes=self._notes, files=self._files, removed=tuple(self._removed)
        )
        self.write(RECORD, msgspec.json.format(msgspec.json.encode(record)))

    def _add(self, file: Path, name: str) -> None:
        """Store one entry. A `Snapshot` follows no symlinks, so `file` is not behind one."""
        try:
            info = file.lstat()
            if problem := self._problem(name, info):
                self._note(name, f"left out: {problem}")
                return
            if stat.S_ISREG(info.st_mode):
                data = self._read(file, name, info.st_size)
                with self._storing():
                    (self._trace / name).parent.mkdir(parents=True, exist_ok=True)
                self.write(name, data)
            self._files[name] = info.st_mode
        except (PermissionError, FileExistsError, IsADirectoryError, NotADirectoryError) as error:
            self._note(name, f"left out: {error.strerror}")

    @contextmanager
    def _storing(self) -> Iterator[None]:
        """Traces are kept in the git folder, which may be on another disk than scratch files."""
        try:
            yield
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            raise disk_failure("A trace could not be stored", error, self._trace.parent) from error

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


def write_trace(
    trace: Path,
    replies: Replies,
    transcript: Transcript | None,
    repeat: int,
    failure: str,
    workdir: Workdir,
    before: Snapshot,
) -> TraceRecord:
    """Do this before judging, since the judge's files may reveal the answer."""
    writer, end = TraceWriter(trace), replies.result.exit
    record = TraceRecord(
        repeat=repeat, exit_code=end.code, timed_out=end.timed_out, failure=failure
    )
    writer.write(STDOUT, replies.result.stdout)
    writer.write(STDERR, replies.result.stderr)
    if transcript:
        writer.add_transcript(transcript)
    if replies.conversation:
        writer.add_conversation(replies.conversation)
    writer.add_out(workdir.out)
    writer.add_work(before)
    writer.finish(record)
    return record


def mask_trace(trace: Path, secrets: Secrets) -> None:
    """Mask a trace, and note which files changed, so that no judge scores those again."""
    if (changed := secrets.mask_folder(trace)) and (record := TraceRecord.read(trace)):
        notes = dict.fromkeys(changed, "secrets masked") | record.notes
        record = msgspec.structs.replace(record, notes=notes)
        (trace / RECORD).write_bytes(msgspec.json.format(msgspec.json.encode(record)))


def restore(trace: Path, record: TraceRecord, workdir: Workdir) -> bool:
    """Replay the agent's file changes in a fresh workdir. False if the trace lacks some of them."""
    if record.notes.keys() - {STDERR}:
        return False
    places = {name: _place(workdir, name) for name in (*record.removed, *record.files)}
    for name, place in places.items():
        # A trace may have been fetched from someone else, so its paths are not trusted.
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
