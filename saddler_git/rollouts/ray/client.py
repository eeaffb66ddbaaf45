"""Talk to a Ray cluster through the relay process. If that exits, Ray ends all our actors."""

import os
import pickle
import socket
import subprocess
import sys
from importlib.util import find_spec
from typing import NamedTuple

from saddler_git.model.errors import Unfinished, UsageError
from saddler_git.model.text import one_line
from saddler_git.process.children import Children
from saddler_git.rollouts.ray.actor import Reply

_RELAY = (sys.executable, "-m", "saddler_git.rollouts.ray.relay")
_QUIET = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0"}
REMEDY = "Check `ray status`, then repeat the command."


class NodeLost(Unfinished):
    """A node, or the whole cluster, stopped answering. What it was doing may have been paid for."""


class NodeInfo(NamedTuple):
    id: str
    address: str
    cpus: float


def require_cluster() -> None:
    """Refuse a RAY_ADDRESS with which Ray would start its own cluster, or hang for minutes."""
    if find_spec("ray") is None:
        raise UsageError(
            "`run.executor: ray` needs Ray, which is not installed.",
            "Install it with `pip install 'saddler-git[ray]'`.",
        )
    address = os.environ.get("RAY_ADDRESS", "")
    host, _, port = address.rpartition(":")
    if address == "auto":
        return
    if not (host and port.isdecimal() and int(port) < 2**16) or "/" in host:
        raise UsageError(
            f"`run.executor: ray` needs a running cluster, and RAY_ADDRESS is "
            f"{f'`{address}`' if address else 'not set'}.",
            "On one of its machines, set it to `auto` or to the head's HOST:PORT.",
        )
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
    except (OSError, UnicodeError) as error:
        raise Unfinished(
            f"No Ray cluster answers at {address}: {error}.",
            "Check RAY_ADDRESS and `ray status`, then repeat the command.",
        ) from error


class RelayClient:
    """Starts the relay, which ends with this process, and sends it requests. Thread-safe."""

    def __init__(self, children: Children) -> None:
        folder = children.scratch.make()
        self._socket, self._log = str(folder / "sock"), folder / "log"
        with socket.socket(socket.AF_UNIX) as listener, self._log.open("wb") as log:
            listener.bind(self._socket)
            listener.listen(socket.SOMAXCONN)
            self._process = subprocess.Popen(
                children.wrap(_RELAY),
                cwd=folder,
                env=os.environ | _QUIET,
                stdin=listener.fileno(),
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def ask(self, method: str, *arguments: object) -> Reply:
        try:
            with socket.socket(socket.AF_UNIX) as connection:
                connection.connect(self._socket)
                connection.sendall(pickle.dumps((method, *arguments)))
                with connection.makefile("rb") as stream:
                    reply: Reply = pickle.load(stream)
        except (OSError, EOFError, pickle.UnpicklingError):
            return Reply(error=NodeLost(f"Ray ended the connection. {self._log_tail()}", REMEDY))
        return reply

    def close(self) -> None:
        self._process.terminate()
        self._process.wait()

    def _log_tail(self) -> str:
        try:
            return one_line(self._log.read_text(errors="replace").strip().rpartition("\n")[2])
        except OSError:
            return ""
