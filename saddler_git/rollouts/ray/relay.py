"""The only code that imports Ray: a separate process that serves a socket on its standard input.

Ray takes over its process's signals, limits and output, and ends that process when the cluster's
head is lost. None of that may happen to the process that writes the journal.
"""

import logging
import os
import pickle
import socket
import sys
import threading
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from saddler_git.model.errors import Unfinished
from saddler_git.rollouts.ray.actor import Reply, RunnerActor
from saddler_git.rollouts.ray.client import REMEDY, NodeInfo, NodeLost


class Relay:
    def __init__(self) -> None:
        self._actors: dict[str, Any] = {}

    def list_nodes(self) -> Reply:
        nodes = (node for node in ray.nodes() if node["Alive"])  # type: ignore[no-untyped-call]
        found = (
            NodeInfo(node["NodeID"], node["NodeManagerAddress"], node["Resources"].get("CPU", 0))
            for node in nodes
        )
        return Reply([info for info in found if info.cpus])

    def start(self, actor_id: str, node: str, threads: int) -> Reply:
        """Start an actor. Restarts and retries are off, so Ray never runs a rollout twice."""
        self._actors[actor_id] = (
            ray.remote(RunnerActor)
            .options(
                num_cpus=0,
                max_restarts=0,
                max_task_retries=0,
                max_concurrency=threads,
                scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=False),
            )
            .remote()
        )
        return Reply()

    def call(self, actor_id: str, timeout: float | None, *arguments: object) -> Reply:
        actor = self._actors[actor_id]
        try:
            reply: Reply = ray.get(actor.serve.remote(*arguments), timeout=timeout)
        except RayTaskError as error:
            return Reply(error=Unfinished(_last_line(error), "Ray's logs on that node say more."))
        except RayError as error:
            ray.kill(actor)  # It may only be unreachable, and must not go on spending.
            return Reply(error=NodeLost(_last_line(error), REMEDY))
        return reply

    def answer(self, connection: socket.socket) -> None:
        with connection, connection.makefile("rwb") as stream:
            method, *arguments = pickle.load(stream)
            pickle.dump(getattr(self, method)(*arguments), stream)


def _last_line(error: RayError) -> str:
    return str(error).strip().rpartition("\n")[2].strip() or type(error).__name__


def main() -> None:
    ray.init(os.environ["RAY_ADDRESS"], log_to_driver=False, logging_level=logging.ERROR)
    relay, listener = Relay(), socket.socket(fileno=sys.stdin.fileno())
    while True:
        threading.Thread(target=relay.answer, args=(listener.accept()[0],), daemon=True).start()


if __name__ == "__main__":
    main()
