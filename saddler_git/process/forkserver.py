"""The process that forks supervisors, since starting a new interpreter for each is slow."""

import contextlib
import socket
import subprocess
import sys
import threading
from pathlib import Path

SUPERVISOR = (sys.executable, "-I", "-S", str(Path(__file__).with_name("supervisor.py")))


class Forkserver:
    """Starts when it is first needed, and ends when we do. Safe to share between threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._server: tuple[subprocess.Popen[bytes], socket.socket] | None = None

    def hand_over(self, connection: socket.socket) -> None:
        """Pass `connection` to a new supervisor. If that fails, its other end reads as closed."""
        with self._lock:
            if self._server is None or self._server[0].poll() is not None:
                self._server = _start()
            control = self._server[1]
            with contextlib.suppress(OSError):
                socket.send_fds(control, [b"."], [connection.fileno()])
                control.recv(1)  # macOS may lose a socket that is closed in transit.

    def close(self) -> None:
        with self._lock:
            if self._server:
                self._server[1].close()
                self._server[0].wait()


def _start() -> tuple[subprocess.Popen[bytes], socket.socket]:
    control, theirs = socket.socketpair()
    with theirs:
        server = subprocess.Popen(
            [*SUPERVISOR, "serve"],
            stdin=theirs.fileno(),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
    return server, control
