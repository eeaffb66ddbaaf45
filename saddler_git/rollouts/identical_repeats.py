"""Notice an agent whose repeats are all the same: no cache that we do not know of goes unsaid."""

import logging
import threading
from hashlib import blake2b
from pathlib import Path

from saddler_git.rollouts.trace import RECORD, STDERR, STDOUT

SUSPICIOUS = 20
"""How many repeats must be the same, with none that differs."""


def fingerprint(trace: Path) -> str:
    """Of the agent's answer: its standard output or, if it printed none, the files that it left."""
    files = [trace / STDOUT]
    if not files[0].stat().st_size:
        files = sorted(
            p for p in trace.rglob("*") if p.is_file() and p.name not in (STDERR, RECORD)
        )
    return blake2b(b"\0".join(map(Path.read_bytes, files)), digest_size=8).hexdigest()


class IdenticalRepeats:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._first: dict[tuple[str, str], tuple[int, str]] = {}
        self._same = 0
        self._settled = False

    def hear(self, tree: str, case: str, repeat: int, trace: Path) -> None:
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
