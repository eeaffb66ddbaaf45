"""The driver's handle on one node, and the packing of the files to send there."""

import logging
import threading
from functools import lru_cache
from pathlib import Path
from typing import Any
from uuid import uuid4

from saddler_git.config.project import Project
from saddler_git.model.ports import Trees
from saddler_git.process.scratch import Scratch
from saddler_git.rollouts.ray.actor import FileSet
from saddler_git.rollouts.ray.client import NodeInfo, RelayClient
from saddler_git.rollouts.ray.file_transfer import BlobStore, digests


class Packer:
    """Packs a tree (given its id) or a path into a `FileSet`, and caches the latest ones."""

    def __init__(self, project: Project, trees: Trees, scratch: Scratch) -> None:
        self._project, self._trees, self._scratch = project, trees, scratch
        self.store = BlobStore(scratch.make())
        self._lock = threading.Lock()
        self._recent = lru_cache(maxsize=8)(self._pack)

    def file_set(self, name: str | Path) -> FileSet:
        with self._lock:
            return self._recent(name)

    def _pack(self, name: str | Path) -> FileSet:
        if isinstance(name, Path):
            return FileSet(self.store.pack(name.resolve(strict=True)))
        with self._scratch.folder() as folder:
            self._trees.extract(name, folder, self._should_send)
            return FileSet(self.store.pack(folder), tuple(self._trees.paths(name)))

    def _should_send(self, path: str) -> bool:
        """Whether to send this file. Case files are sent only if a judge's command needs them."""
        by_command = any(j.command for j in self._project.settings.run.custom_judges.values())
        return by_command or not self._project.scope.is_case_file(path)


class RemoteNode:
    def __init__(self, info: NodeInfo, relay: RelayClient, packer: Packer) -> None:
        self.info, self._relay, self._packer = info, relay, packer
        self.name = f"the node at {info.address}"
        self.sandboxed = self.witnessed = False
        self._actor_id = uuid4().hex  # A node that rejoins gets a new actor, with no files.
        self._sending = threading.Lock()
        self._sent: set[str | Path] = set()
        self._contents: set[str] = set()

    def start(self, threads: int) -> None:
        if error := self._relay.ask("start", self._actor_id, self.info.id, threads).error:
            raise error

    def call(self, method: str, *arguments: object, timeout: float | None = None) -> Any:
        """Call a method of the node's `RunnerActor`."""
        reply = self._relay.ask("call", self._actor_id, timeout, method, *arguments)
        for warning in reply.warnings:
            logging.getLogger("saddler_git").warning(f"On {self.name}: {warning}")
        if error := reply.error:
            raise type(error)(f"On {self.name}: {error.cause}", error.remedy)
        return reply.value

    def send(self, name: str | Path) -> None:
        """Send a tree or a path, leaving out the contents that the node already has."""
        if name in self._sent:
            return
        with self._sending:
            if name not in self._sent:
                file_set = self._packer.file_set(name)
                new = digests(file_set.manifest) - self._contents
                for batch in self._packer.store.batches(new):
                    self.call("receive", batch)
                self.call("unpack", name, file_set)
                self._contents |= new
                self._sent.add(name)
