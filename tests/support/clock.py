"""A clock for the pauses of an outage, which pass at once. An agent can read it from a file."""

import threading

from saddler_git.engine import outage_retries


class Clock:
    def __init__(self, file, monkeypatch):
        self.file, self.now, self._lock = file, 0.0, threading.Lock()
        file.write_text("0")
        monkeypatch.setattr(outage_retries, "monotonic", lambda: self.now)
        monkeypatch.setattr(outage_retries, "_sleep", self._sleep)

    def _sleep(self, seconds, closing):
        with self._lock:
            self.now += seconds
            (draft := self.file.with_suffix(".new")).write_text(str(int(self.now)))
            draft.replace(self.file)
        return closing.is_set()
