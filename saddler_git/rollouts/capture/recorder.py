"""Give each worker an address of its own, so that parallel rollouts never mix."""

import secrets
import threading
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from saddler_git.rollouts.capture.recording import Capture, RecorderSlot, Request, Response, refusal
from saddler_git.rollouts.capture.server import LoopbackServer


class Recorder:
    """`env` is the agent's environment."""

    def __init__(self, capture: Capture, env: Mapping[str, str]) -> None:
        self._capture, self._lock = capture, threading.Lock()
        self._no_proxy = _no_proxy(env)
        self._slots: dict[str, RecorderSlot] = {}
        self._free: deque[RecorderSlot] = deque()
        self._server = LoopbackServer(self._respond)

    @contextmanager
    def slot(self) -> Iterator[RecorderSlot]:
        """Hold it until every process that was given its variables has ended."""
        with self._lock:
            slot = self._free.popleft() if self._free else self._new_slot()
        try:
            yield slot
        finally:
            self._free.append(slot)

    def close(self) -> None:
        self._server.close()
        self._capture.close()

    def _new_slot(self) -> RecorderSlot:
        name = secrets.token_hex(12)  # Other users of this machine can reach the port.
        variables = self._capture.variables(f"{self._server.url}/{name}") | self._no_proxy
        self._slots[name] = RecorderSlot(self._capture, variables)
        return self._slots[name]

    def _respond(self, request: Request) -> Response:
        name, _, rest = request.path.removeprefix("/").partition("/")
        if slot := self._slots.get(name):
            return slot.recording.handle(request._replace(path=f"/{rest}"))
        return refusal(404, "no rollout has this address")


def _no_proxy(env: Mapping[str, str]) -> dict[str, str]:
    """A company's HTTP proxy cannot reach our loopback, so the agent must not go through it."""
    if not any(env.get(name) or env.get(name.upper()) for name in ("http_proxy", "all_proxy")):
        return {}
    before = env.get("no_proxy") or env.get("NO_PROXY")
    hosts = before if before == "*" else ",".join(filter(None, (before, "127.0.0.1")))
    return {"no_proxy": hosts, "NO_PROXY": hosts}
