"""`gc`: drop old traces. Scores, candidates and lessons stay."""

import time

from saddler_git.engine.store import RunStore, fold
from saddler_git.evodag.journal import Journal
from saddler_git.evodag.runs import journals
from saddler_git.evodag.traces import TraceStore


def drop_traces(store: RunStore, run: str | None, days: float) -> list[str]:
    """Returns the journals whose traces were dropped. An unfinished run's go only if named."""
    cutoff = time.time() - days * 86_400
    old = (j for j in journals(store.repository) if not j.is_locked and _is_idle(j, cutoff))
    dropped = []
    for journal in [store.journal(run)] if run else old:
        with journal.locked():
            dropped += [journal.name] if TraceStore(journal).drop() else []
    return dropped


def _is_idle(journal: Journal, cutoff: float) -> bool:
    if journal.file.exists():
        written = journal.file.stat().st_mtime
    else:
        written = float(journal.repository.git("log", "-1", "--format=%ct", journal.ref))
    if written > cutoff or not journal.is_run:
        return written <= cutoff
    stopped = fold(journal.read(), journal.name).stopped
    return stopped is not None and stopped.finished
