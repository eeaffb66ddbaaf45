"""One node, as the driver sees it, and the files that it may be sent."""

import logging
import threading
from functools import lru_cache
from pathlib import Path
from typing import Any
from uuid import uuid4

from saddler_git.config.project import Project
from saddler_git.config.settings import CustomJudge
from saddler_git.model.ports import Trees
from saddler_git.process.scratch import Scratch
from saddler_git.rollouts.ray.connection import Line, Member
from saddler_git.rollouts.ray.file_transfer import Store, digests
from saddler_git.rollouts.ray.host import Parcel


class Packer:
    """A parcel is named by a tree's id or by a path."""

    def __init__(self, project: Project, trees: Trees, scratch: Scratch) -> None:
        self._project, self._trees, self._scratch = project, trees, scratch
        self.store = Store(scratch.make())
        self._lock = threading.Lock()
        self._recent = lru_cache(maxsize=8)(self._pack)

    def parcel(self, name: str | Path) -> Parcel:
        with self._lock:
            return self._recent(name)

    def _pack(self, name: str | Path) -> Parcel:
        if isinstance(name, Path):
            return Parcel(self.store.pack(name.resolve(strict=True)))
        with self._scratch.folder() as folder:
            self._trees.extract(name, folder, self._travels)
            return Parcel(self.store.pack(folder), tuple(self._trees.paths(name)))

    def _travels(self, path: str) -> bool:
        """Only a judge's command may read the case files."""
        judge = self._project.settings.run.judge
        by_command = isinstance(judge, CustomJudge) and bool(judge.command)
        return by_command or not self._project.scope.is_case_file(path)


class Node:
    def __init__(self, member: Member, line: Line, packer: Packer) -> None:
        self.member, self._line, self._packer = member, line, packer
        self.name = f"the node at {member.address}"
        self.sandboxed = self.witnessed = False
        self._host = uuid4().hex  # A node that comes back gets another, with no files.
        self._sending = threading.Lock()
        self._parcels: set[str | Path] = set()
        self._contents: set[str] = set()

    def start(self, threads: int) -> None:
        if error := self._line.ask("start", self._host, self.member.id, threads).error:
            raise error

    def call(self, method: str, *arguments: object, timeout: float | None = None) -> Any:
        """A method of its `Host`."""
        reply = self._line.ask("call", self._host, timeout, method, *arguments)
        for warning in reply.warnings:
            logging.getLogger("saddler_git").warning(f"On {self.name}: {warning}")
        if error := reply.error:
            raise type(error)(f"On {self.name}: {error.cause}", error.remedy)
        return reply.value

    def supply(self, name: str | Path) -> None:
        """Send what it lacks of a parcel."""
        if name in self._parcels:
            return
        with self._sending:
            if name not in self._parcels:
                parcel = self._packer.parcel(name)
                new = digests(parcel.manifest) - self._contents
                for load in self._packer.store.loads(new):
                    self.call("receive", load)
                self.call("unpack", name, parcel)
                self._contents |= new
                self._parcels.add(name)
