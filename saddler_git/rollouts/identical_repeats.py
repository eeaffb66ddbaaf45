"""Warn when an agent's repeats all give the same output, which suggests a reply cache."""

import logging
import threading
from hashlib import blake2b
from pathlib import Path

from saddler_git.rollouts.trace import RECORD, STDERR, STDOUT
from saddler_git.transcripts.transcript import TRANSCRIPT_FILES

SUSPICIOUS = 20
"""Warn after this many identical repeats, if none has differed."""


def fingerprint(trace: Path) -> str:
    """Hash the agent's standard output or, if it printed nothing, the files that it wrote."""
    files = [trace / STDOUT]
    if not files[0].stat().st_size:
        written = filter(Path.is_file, trace.rglob("*"))
        files = sorted(
            file for file in written if file.name not in (STDERR, RECORD, *TRANSCRIPT_FILES)
        )
    return blake2b(b"\0".join(map(Path.read_bytes, files)), digest_size=8).hexdigest()


class IdenticalRepeats:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._first: dict[tuple[str, str], tuple[int, str]] = {}
        self._same = 0
        self._settled = False

    def observe(self, tree: str, case: str, repeat: int, trace: Path) -> None:
        with self._lock:
            if self._settled:
                return
            answer = fingerprint(trace)
            first_repeat, first_answer = self._first.setdefault((tree, case), (repeat, answer))
            self._same += first_repeat != repeat and first_answer == answer
            self._settled = first_answer != answer or self._same == SUSPICIOUS
            if self._same == SUSPICIOUS:
                logging.getLogger("saddler_git").warning(
                    "All %d repeats so far gave the same output as the first time. Unless the "
                    "agent is deterministic it caches replies, which makes luck look like a gain: "
                    "switch the cache off, or put $SADDLER_REPEAT in its key.",
                    SUSPICIOUS,
                )
