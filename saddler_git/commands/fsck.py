"""`fsck`: find and repair damage to a run's journal, and rebuild its refs and notes."""

import time
from collections.abc import Iterator
from pathlib import Path

from saddler_git.engine.run import Run
from saddler_git.evodag import codec
from saddler_git.evodag.journal import Journal
from saddler_git.evodag.refs import NOTES
from saddler_git.evodag.repository import Repository
from saddler_git.evodag.traces import TraceStore
from saddler_git.model.errors import SaddlerError, UsageError
from saddler_git.model.steps import Rollout, Session
from saddler_git.model.text import counted, listed
from saddler_git.model.value import Report

# Git locks a ref for milliseconds.
_STALE_SECONDS = 2


class FsckReport(Report, frozen=True):
    run: str
    repaired: tuple[str, ...]
    problems: tuple[str, ...]


def check(journal: Journal) -> FsckReport:
    repaired: list[str] = []
    try:
        with journal.locked():
            for step in (_remove_stale_locks, _drop_broken_refs, _mend_file):
                repaired += step(journal)
        with journal.writing() as events:
            if journal.is_run:
                repaired += _rebuild(Run(journal, events))
    except SaddlerError as error:
        return FsckReport(journal.name, tuple(repaired), (str(error),))
    return FsckReport(journal.name, tuple(repaired), ())


def _remove_stale_locks(journal: Journal) -> Iterator[str]:
    common, name = journal.repository.common, journal.name
    patterns = (
        f"refs/saddler/{name}/**/*.lock",
        f"refs/heads/saddler/{name}/*.lock",
        f"{NOTES}.lock",
    )
    locks = [lock for pattern in patterns for lock in common.glob(pattern)]
    if any(time.time() - lock.stat().st_mtime < _STALE_SECONDS for lock in locks):
        time.sleep(_STALE_SECONDS)
    for lock in filter(Path.exists, locks):
        lock.unlink()
        yield f"Removed the stale lock {lock.relative_to(common)}."


def _drop_broken_refs(journal: Journal) -> Iterator[str]:
    repository = journal.repository
    for ref in (journal.ref, TraceStore(journal).ref, NOTES):
        tip = repository.git.maybe("rev-parse", "--verify", "--quiet", ref)
        if tip and not _is_whole(repository, [tip]):
            repository.git("update-ref", "-d", ref)
            yield f"Dropped {ref}, whose objects were missing."


def _mend_file(journal: Journal) -> Iterator[str]:
    """Rebuild a damaged journal file from its ref, and the later lines that still decode."""
    if not journal.file.exists():
        return
    local, shared = journal.local(), journal.shared()
    if _decodes(local, journal):
        if not (local.startswith(shared) or shared.startswith(local)):
            raise SaddlerError(
                f"{journal.file} and {journal.ref} hold different journals.",
                f"To keep the file: `git update-ref -d {journal.ref}`. To keep the ref, move the "
                "file away. Then run `git saddler fsck` again.",
            )
        return
    kept, lost = [shared], 0
    for line in local[len(shared) :].splitlines(keepends=True):
        # After a lost line keep only paid steps, since a round could name a lost candidate.
        sound = _decodes(line, journal) and (not lost or _is_paid(line, journal))
        kept += [line] if sound else []
        lost += not sound
    backup = journal.file.with_suffix(f".damaged-{int(time.time())}")
    mended = journal.file.with_suffix(".mended")
    mended.touch(0o600)
    mended.write_bytes(b"".join(kept))
    backup.hardlink_to(journal.file)
    mended.replace(journal.file)
    yield f"Mended the journal, less {counted(lost, 'line')}. The damaged one is {backup}."


def _decodes(lines: bytes, journal: Journal) -> bool:
    try:
        codec.decode(lines, journal.name)
    except UsageError:
        raise  # what a later version wrote is no damage
    except SaddlerError:
        return False
    return True


def _is_paid(line: bytes, journal: Journal) -> bool:
    return any(isinstance(event, Rollout | Session) for event in codec.decode(line, journal.name))


def _rebuild(run: Run) -> Iterator[str]:
    repository, history = run.repository, run.history
    patches = sorted(history.waiting)
    needed = [candidate.commit for candidate in history.candidates] + patches
    known = [f"^{history.seed.commit}", f"^{history.seed.tree}"]
    if not _is_whole(repository, needed + known):
        run.backups.restore()
        if lost := [name[:7] for name in needed if not _is_whole(repository, [name, *known])]:
            raise SaddlerError(
                f"Objects of {listed(lost)} are missing.",
                "Fetch them from a clone that has them, or `git saddler fork` from before them.",
            )
        yield "Restored missing objects from their spare copies."
    places = run.refs.branches, run.refs.hidden, NOTES
    before = repository.refs(*places)
    run.refs.pin_all(history)
    run.publish()
    after = repository.refs(*places)
    if moved := [ref for ref in after if after[ref] != before.get(ref)]:
        yield f"Rebuilt {listed(moved, 5)}."


def _is_whole(repository: Repository, revisions: list[str]) -> bool:
    try:
        asked = "rev-list", "--objects", "--quiet", "--stdin"
        repository.git(*asked, stdin="\n".join([*revisions, ""]).encode())
    except SaddlerError:
        return False
    return True
