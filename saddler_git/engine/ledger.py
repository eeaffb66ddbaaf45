"""Writes events to the journal, and finds paid rollouts and sessions again by their keys."""

import threading
from collections.abc import Callable, Iterable
from pathlib import Path

from saddler_git.evodag.journal import Journal
from saddler_git.evodag.traces import TraceStore
from saddler_git.model.events import Discarded, Event
from saddler_git.model.history import discard
from saddler_git.model.steps import Rollout, Session


class Ledger:
    def __init__(self, journal: Journal, events: Iterable[Event]) -> None:
        self.journal, self.traces = journal, TraceStore(journal)
        self.rollouts: dict[str, Rollout] = {}
        self.sessions: dict[str, Session] = {}
        self.listeners: list[Callable[[Event], None]] = []
        self._writing = threading.Lock()
        for event in events:
            self._index(event)

    def write(self, *events: Event) -> None:
        with self._writing:
            self.journal.append(*events)
            for event in events:
                self._index(event)
                for listener in self.listeners:
                    listener(event)

    def pay(self, step: Rollout | Session, trace: Path) -> None:
        """Store a paid step. Its trace goes first, so that every step in the journal has one."""
        self.traces.keep(trace, step.key)
        self.write(step)

    def _index(self, event: Event) -> None:
        match event:
            case Rollout():
                self.rollouts[event.key] = event
            case Session():
                self.sessions[event.key] = event
            case Discarded():
                for key in event.keys:
                    if key in self.rollouts:
                        self._index(discard(self.rollouts[key], event))
                    elif key in self.sessions:
                        self._index(discard(self.sessions[key], event))
