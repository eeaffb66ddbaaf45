"""`run.serve`: start a service in a checkout, and run `run.command` against it."""

import http.client
import socket
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace

from saddler_git.config.settings import Service
from saddler_git.process.supervisor import KEPT_BYTES
from saddler_git.rollouts.checkout import Checkout, CommandResult
from saddler_git.rollouts.turns import Ask
from saddler_git.rollouts.warm.process import START_SECONDS, WarmProcess

POLL_SECONDS = 0.02
LOG_SECONDS = 0.1
"""How long a service gets to log the error that it has just answered with."""

_ports_lock = threading.Lock()
_ports: set[int] = set()
"""The ports of our services. The system takes one for free until its service has bound it."""


class WarmService:
    """It serves one rollout at a time, so that its calls and its log belong to that one."""

    def __init__(
        self,
        service: Service,
        timeout: float,
        checkout: Checkout,
        variables: Mapping[str, str],
        stack: ExitStack,
    ) -> None:
        self._is_busy = False
        self._port = stack.enter_context(_free_port())
        self._variables = {"SADDLER_PORT": str(self._port)}
        self.process = process = WarmProcess(checkout, stack)
        process.start(service.command, {**variables, **self._variables})
        deadline = time.monotonic() + max(timeout, START_SECONDS)
        while not self._is_ready(service.ready, deadline) or process.ended.is_set():
            if process.ended.wait(POLL_SECONDS) or time.monotonic() > deadline:
                awaited = f"answered {service.ready} with 200" if service.ready else "listened"
                raise process.start_failure(f"`run.serve` never {awaited} on $SADDLER_PORT, and")

    def call(
        self, client: Ask, input: object, timeout: float, variables: Mapping[str, str]
    ) -> CommandResult:
        """What the service writes to standard error meanwhile is added to the command's.

        Its standard output is not: that is often buffered, and would show an earlier case.
        """
        with self.process.stderr.open("rb") as log:
            log.seek(0, 2)
            result = client(input, timeout, {**variables, **self._variables})
            if result.failed:
                self.process.ended.wait(LOG_SECONDS)
            logged = log.read()
        self._is_busy |= result.exit.timed_out
        return replace(result, stderr=result.stderr + logged)

    def finish_rollout(self) -> bool:
        """Whether it is fit for another rollout: it is not still at work, nor its log full."""
        return not self._is_busy and self.process.stderr.stat().st_size < KEPT_BYTES

    def _is_ready(self, path: str | None, deadline: float) -> bool:
        patience = max(POLL_SECONDS, min(deadline - time.monotonic(), 5))
        for host in ("127.0.0.1", "::1"):  # To Node, `localhost` may be either.
            try:
                with closing(http.client.HTTPConnection(host, self._port, patience)) as connection:
                    connection.connect()
                    if path is None:
                        return True
                    connection.request("GET", path)
                    return connection.getresponse().status == 200
            except (OSError, http.client.HTTPException):
                continue
        return False


@contextmanager
def _free_port() -> Iterator[int]:
    with _ports_lock:
        while True:
            with socket.create_server(("127.0.0.1", 0)) as probe:
                if (port := probe.getsockname()[1]) not in _ports:
                    break
        _ports.add(port)
    try:
        yield port
    finally:
        _ports.discard(port)
