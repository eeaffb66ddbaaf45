"""Track which nodes of the cluster can run rollouts, as they join and leave."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import cast

from saddler_git.model.errors import SaddlerError, Unfinished, UsageError
from saddler_git.process.children import Cancelled
from saddler_git.rollouts.ray.client import NodeInfo, NodeLost, RelayClient
from saddler_git.rollouts.ray.node import RemoteNode

POLL_SECONDS = 2.0
ANSWER_SECONDS = 90.0
"""How long to wait for the cluster to list its nodes, or for a node to start a process."""
EMPTY_SECONDS = 5.0
"""How long to wait for a node when the cluster has none."""
CLOSE_SECONDS = 8.0

log = logging.getLogger("saddler_git")


class NodePool:
    """The usable nodes. `prepare` is called on each new one, and raises if it cannot be used."""

    def __init__(self, relay: RelayClient, prepare: Callable[[NodeInfo], RemoteNode]) -> None:
        self._relay, self._prepare = relay, prepare
        self._changed = threading.Condition()
        self._ready: dict[str, RemoteNode] = {}
        self._joining: set[str] = set()
        self._failed: dict[str, SaddlerError] = {}
        self._load: Counter[RemoteNode] = Counter()
        self._polled = self._started = self._closed = False
        self._last_problem = "It has no node with a CPU."
        threading.Thread(target=self._watch, daemon=True).start()

    def wait_until_ready(self) -> list[RemoteNode]:
        """Wait until the current nodes are prepared. Raise if the settings fail on any."""
        with self._changed:
            if not self._changed.wait_for(lambda: self._polled, ANSWER_SECONDS):
                self._last_problem = "Ray did not connect to it."
            self._changed.wait_for(lambda: not self._joining)
            for error in self._failed.values():
                if isinstance(error, UsageError):
                    raise error
            self._started = True
            return self._await_nodes()

    @contextmanager
    def acquire(self, prefer: Callable[[RemoteNode], bool] = bool) -> Iterator[RemoteNode]:
        """Yield the node with the least work per CPU, and drop it if it is lost while in use."""
        with self._changed:
            nodes = self._await_nodes()
            node = min(nodes, key=lambda n: (not prefer(n), self._load[n] / n.info.cpus))
            self._load[node] += 1
            # Move it to the end, so that nodes with equal work take turns.
            self._ready[node.info.id] = self._ready.pop(node.info.id)
        try:
            yield node
        except SaddlerError as error:
            if self._closed:
                raise Cancelled from error
            if isinstance(error, NodeLost):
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

    def _await_nodes(self) -> list[RemoteNode]:
        self._changed.wait_for(lambda: self._ready or self._closed, EMPTY_SECONDS)
        self._changed.wait_for(lambda: self._ready or self._closed or not self._joining)
        if self._closed:
            raise Cancelled
        if not self._ready:
            raise Unfinished(
                f"The Ray cluster has no node left to run on. {self._last_problem}",
                "Check `ray status`, and that each node has `saddler-git[ray]`. Then repeat the "
                "command: finished rollouts are kept.",
            )
        return list(self._ready.values())

    def _drop(self, node: RemoteNode, error: NodeLost) -> None:
        with self._changed:
            if self._ready.get(node.info.id) is node:
                del self._ready[node.info.id]
                self._last_problem = error.cause
                log.warning(f"Lost {node.name}. Its rollouts count as outages.")

    def _watch(self) -> None:
        while not self._closed:
            reply = self._relay.ask("list_nodes")
            with self._changed:
                if reply.error:
                    self._last_problem = reply.error.cause
                else:
                    self._update(cast(list[NodeInfo], reply.value))
                self._polled = True
                self._changed.notify_all()
                self._changed.wait_for(lambda: self._closed, POLL_SECONDS)

    def _update(self, infos: list[NodeInfo]) -> None:
        for gone in self._ready.keys() - {info.id for info in infos}:
            self._drop(self._ready[gone], NodeLost("The last one has left it."))
        known = {*self._ready, *self._joining, *self._failed}
        for info in infos:
            if info.id not in known:
                self._joining.add(info.id)
                threading.Thread(target=self._join, args=(info,), daemon=True).start()

    def _join(self, info: NodeInfo) -> None:
        result: RemoteNode | SaddlerError = Unfinished("A node could not be prepared.")
        try:
            result = self._prepare(info)
        except SaddlerError as error:
            result = error
        finally:
            with self._changed:
                self._joining.remove(info.id)
                self._changed.notify_all()
                if isinstance(result, RemoteNode):
                    self._ready[info.id] = result
                else:
                    self._failed[info.id], self._last_problem = result, result.cause
                    refuses = isinstance(result, UsageError) and not self._started
                    if not (refuses or self._closed):
                        log.warning(f"A node is left out. {result.cause}")


def _close(node: RemoteNode) -> None:
    with suppress(SaddlerError):
        node.call("close")
