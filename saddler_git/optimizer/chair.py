"""Opens, runs and ends sessions with the configured provider, whatever they are about."""

import json
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from saddler_git.config.plugins import load_plugin
from saddler_git.config.project import Project
from saddler_git.model.value import Value
from saddler_git.optimizer.prompts import OVERRIDES, Prompts
from saddler_git.optimizer.provider import Provider
from saddler_git.optimizer.replies import schema_of
from saddler_git.optimizer.session import Agenda, Answer, Meeting, Room, Terms
from saddler_git.process.children import Children
from saddler_git.process.forkserver import Forkserver
from saddler_git.process.secrets import Secrets

T = TypeVar("T")
DEFAULT_TIMEOUT = 1800.0


class Chair:
    """Safe to share between threads."""

    def __init__(self, project: Project, private: Sequence[Path]) -> None:
        """`private` is what a sandbox must hide beside the work tree, such as the git folder."""
        self._project, self._hidden = project, (project.root, project.source, *private)
        self._prompts = Prompts(project.locate(OVERRIDES))
        self._forkserver = Forkserver()
        self._changed = threading.Condition()
        self._open_rooms = 0
        self._closed = threading.Event()

    @cached_property
    def provider(self) -> Provider:
        name = self._project.settings.optimizer.provider
        provider: Provider = load_plugin("providers", name)(self._project)
        return provider

    def check(self) -> None:
        """Raise `UsageError` for what can be seen to be wrong without paying."""
        self._prompts.check()
        self.provider.check()

    def prompt(self, name: str, reply: type[Value], variables: Mapping[str, object]) -> str:
        return self._prompts.render(name, {**variables, "schema": json.dumps(schema_of(reply))})

    @contextmanager
    def room(self, workspace: Path | None = None) -> Iterator[Room | None]:
        """With its own processes and folders, so that none outlasts it. None once we are closed."""
        with self._changed:
            self._open_rooms += 1
        try:
            if self._closed.is_set():
                yield None
                return
            children = Children(self._forkserver)
            try:
                make = children.scratch.make
                yield Room(children, self._hidden, workspace or make(), make())
            finally:
                children.stop()
                children.scratch.close(patience=0)
        finally:
            with self._changed:
                self._open_rooms -= 1
                self._changed.notify_all()

    def hold(self, agenda: Agenda, room: Room, trace: Path | None = None) -> Answer:
        """`trace` is the transcript's folder."""
        meeting = Meeting(agenda, terms(self._project, agenda.kind), room, self._closed)
        answer = meeting.run(self.provider)
        if trace:
            entries = [*meeting.transcript, (answer.status, answer.problem)]
            text = "".join(f"===== {label} =====\n{entry}\n\n" for label, entry in entries)
            trace.mkdir(parents=True, exist_ok=True)
            (trace / "transcript.txt").write_bytes(self._secrets.mask(text).encode())
        return replace(answer, problem=self._secrets.mask(answer.problem))

    def close(self) -> None:
        """Make running sessions return as failed, with their cost, and wait until they have."""
        with self._changed:
            self._closed.set()
            self._changed.wait_for(lambda: not self._open_rooms)
        self._forkserver.close()

    @cached_property
    def _secrets(self) -> Secrets:
        return Secrets(os.environ, (self._project.root / p for p in self._project.scope.links))


def terms(project: Project, kind: str) -> Terms:
    settings = project.settings.optimizer
    timeout = _per_kind(settings.timeout, kind) or DEFAULT_TIMEOUT
    return Terms(_per_kind(settings.model, kind), timeout, settings.price)


def _per_kind(setting: T | dict[str, T] | None, kind: str) -> T | None:
    return setting.get(kind, setting.get("default")) if isinstance(setting, dict) else setting
