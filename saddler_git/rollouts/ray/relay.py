"""The only code that imports Ray. It runs as a program, and answers calls on standard input.

Ray takes over its process's signals, limits and output, and ends that process when the cluster's
head is lost. None of that may happen to the process that holds the journal.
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
from saddler_git.rollouts.ray.connection import AGAIN, Lost, Member
from saddler_git.rollouts.ray.host import Host, Reply


class Relay:
    def __init__(self) -> None:
        self._actors: dict[str, Any] = {}

    def members(self) -> Reply:
        nodes = (node for node in ray.nodes() if node["Alive"])  # type: ignore[no-untyped-call]
        found = (
            Member(node["NodeID"], node["NodeManagerAddress"], node["Resources"].get("CPU", 0))
            for node in nodes
        )
        return Reply([member for member in found if member.cpus])

    def start(self, host: str, node: str, threads: int) -> Reply:
        """With no restart and no retry, Ray runs nothing twice."""
        self._actors[host] = (
            ray.remote(Host)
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

    def call(self, host: str, timeout: float | None, *arguments: object) -> Reply:
        actor = self._actors[host]
        try:
            reply: Reply = ray.get(actor.serve.remote(*arguments), timeout=timeout)
        except RayTaskError as error:
            return Reply(error=Unfinished(_gist(error), "Ray's logs on that node say more."))
        except RayError as error:
            ray.kill(actor)  # One that is only out of reach must not go on spending.
            return Reply(error=Lost(_gist(error), AGAIN))
        return reply

    def answer(self, connection: socket.socket) -> None:
        with connection, connection.makefile("rwb") as stream:
            method, *arguments = pickle.load(stream)
            pickle.dump(getattr(self, method)(*arguments), stream)


def _gist(error: RayError) -> str:
    return str(error).strip().rpartition("\n")[2].strip() or type(error).__name__


def main() -> None:
    ray.init(os.environ["RAY_ADDRESS"], log_to_driver=False, logging_level=logging.ERROR)
    relay, listener = Relay(), socket.socket(fileno=sys.stdin.fileno())
    while True:
        threading.Thread(target=relay.answer, args=(listener.accept()[0],), daemon=True).start()


if __name__ == "__main__":
    main()
