"""The nodes that can take work, as they come and go."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import cast

from saddler_git.model.errors import SaddlerError, Unfinished, UsageError
from saddler_git.process.children import Cancelled
from saddler_git.rollouts.ray.connection import Line, Lost, Member
from saddler_git.rollouts.ray.node import Node

LOOK_SECONDS = 2.0
ANSWER_SECONDS = 90.0
"""For the cluster to list its nodes, and for a node to start a process."""
EMPTY_SECONDS = 5.0
"""For a node to appear where there is none."""
CLOSE_SECONDS = 8.0

log = logging.getLogger("saddler_git")


class Fleet:
    """`prepare` makes a member ready for work, or raises."""

    def __init__(self, line: Line, prepare: Callable[[Member], Node]) -> None:
        self._line, self._prepare = line, prepare
        self._changed = threading.Condition()
        self._ready: dict[str, Node] = {}
        self._joining: set[str] = set()
        self._unfit: dict[str, SaddlerError] = {}
        self._load: Counter[Node] = Counter()
        self._looked = self._mustered = self._closed = False
        self._trouble = "It has no node with a CPU."
        threading.Thread(target=self._watch, daemon=True).start()

    def muster(self) -> list[Node]:
        """Wait for the nodes that the cluster has now. Settings that fail on any are refused."""
        with self._changed:
            if not self._changed.wait_for(lambda: self._looked, ANSWER_SECONDS):
                self._trouble = "Ray did not connect to it."
            self._changed.wait_for(lambda: not self._joining)
            for error in self._unfit.values():
                if isinstance(error, UsageError):
                    raise error
            self._mustered = True
            return self._await_nodes()

    @contextmanager
    def lend(self, prefer: Callable[[Node], bool] = bool) -> Iterator[Node]:
        """The node with the least work for its size. One that is lost meanwhile is dropped."""
        with self._changed:
            nodes = self._await_nodes()
            node = min(nodes, key=lambda n: (not prefer(n), self._load[n] / n.member.cpus))
            self._load[node] += 1
            # Last in line, so that nodes with equal work take turns.
            self._ready[node.member.id] = self._ready.pop(node.member.id)
        try:
            yield node
        except SaddlerError as error:
            if self._closed:
                raise Cancelled from error
            if isinstance(error, Lost):
                self._drop(node, error)
            raise
        finally:
            with self._changed:
                self._load[node] -= 1

    def close(self) -> None:
        with self._changed:
            nodes, self._ready, self._closed = list(self._ready.values()), {}, True
            self._changed.notify_all()
        closing = [threading.Thread(target=_close, args=(node,), daemon=True) for node in nodes]
        for thread in closing:
            thread.start()
        deadline = time.monotonic() + CLOSE_SECONDS
        for thread in closing:
            thread.join(deadline - time.monotonic())

    def _await_nodes(self) -> list[Node]:
        self._changed.wait_for(lambda: self._ready or self._closed, EMPTY_SECONDS)
        self._changed.wait_for(lambda: self._ready or self._closed or not self._joining)
        if self._closed:
            raise Cancelled
        if not self._ready:
            raise Unfinished(
                f"The Ray cluster has no node left to run on. {self._trouble}",
                "Check `ray status`, and that each node has `saddler-git[ray]`. Then repeat the "
                "command: finished rollouts are kept.",
            )
        return list(self._ready.values())

    def _drop(self, node: Node, error: Lost) -> None:
        with self._changed:
            if self._ready.get(node.member.id) is node:
                del self._ready[node.member.id]
                self._trouble = error.cause
                log.warning(f"Lost {node.name}. Its rollouts count as outages.")

    def _watch(self) -> None:
        while not self._closed:
            reply = self._line.ask("members")
            with self._changed:
                if reply.error:
                    self._trouble = reply.error.cause
                else:
                    self._see(cast(list[Member], reply.value))
                self._looked = True
                self._changed.notify_all()
                self._changed.wait_for(lambda: self._closed, LOOK_SECONDS)

    def _see(self, members: list[Member]) -> None:
        for gone in self._ready.keys() - {member.id for member in members}:
            self._drop(self._ready[gone], Lost("The last one has left it."))
        known = {*self._ready, *self._joining, *self._unfit}
        for member in members:
            if member.id not in known:
                self._joining.add(member.id)
                threading.Thread(target=self._join, args=(member,), daemon=True).start()

    def _join(self, member: Member) -> None:
        result: Node | SaddlerError = Unfinished("A node could not be prepared.")
        try:
            result = self._prepare(member)
        except SaddlerError as error:
            result = error
        finally:
            with self._changed:
                self._joining.remove(member.id)
                self._changed.notify_all()
                if isinstance(result, Node):
                    self._ready[member.id] = result
                else:
                    self._unfit[member.id], self._trouble = result, result.cause
                    refuses = isinstance(result, UsageError) and not self._mustered
                    if not (refuses or self._closed):
                        log.warning(f"A node is left out. {result.cause}")


def _close(node: Node) -> None:
    with suppress(SaddlerError):
        node.call("close")
