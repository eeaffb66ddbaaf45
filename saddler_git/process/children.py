"""Run commands so that no process they start outlives the command or git saddler."""

import contextlib
import json
import os
import shlex
import socket
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from saddler_git.model.errors import Unfinished
from saddler_git.process.disk import disk_failure
from saddler_git.process.forkserver import SUPERVISOR, Forkserver
from saddler_git.process.sandbox import Sandbox, SandboxFailed
from saddler_git.process.scratch import Scratch


class Cancelled(Unfinished):
    """The command was ended, or never started, because its `Children` was stopped."""

    def __init__(self, cause: str = "A running command was stopped.", remedy: str = "") -> None:
        super().__init__(cause, remedy)


@dataclass(frozen=True)
class Exit:
    code: int
    """As a shell reports it: 127 for a program that cannot start, 128 + N after signal N."""
    timed_out: bool
    seconds: float
    slept: bool = False
    """Whether the machine slept, or the command was suspended, while it ran."""


class _Reply(msgspec.Struct):
    end: Literal["exit", "timeout", "cancelled"] = "cancelled"
    code: int = 0
    seconds: float = 0.0
    slept: bool = False
    error: str = ""


class Stopper:
    """Lets another thread end one command, whose `Children.run` then raises `Unfinished`."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._connection: socket.socket | None = None
        self._stopped = False

    def attach(self, connection: socket.socket) -> None:
        with self._lock:
            if self._stopped:
                raise Cancelled
            self._connection = connection

    def stop(self) -> None:
        with self._lock, contextlib.suppress(OSError):
            self._stopped = True
            if self._connection:
                self._connection.shutdown(socket.SHUT_WR)


class Children:
    """Runs commands, from any thread. Callers may use `scratch` too, which `close` deletes."""

    def __init__(self, forkserver: Forkserver | None = None, *, adopt: bool = True) -> None:
        """`adopt=False` finds stray processes as on macOS, which has no subreapers."""
        self.scratch = Scratch()
        self._adopt = adopt
        self._changed = threading.Condition()
        self._connections: set[socket.socket] = set()
        self._disk_users = 0
        self._forkserver, self._owns_forkserver = forkserver or Forkserver(), forkserver is None
        self._fifo = self.scratch.path / "fifo"
        os.mkfifo(self._fifo)
        self._fifo_end = os.open(self._fifo, os.O_RDWR)
        self.stopped = False

    def run(
        self,
        command: str | Sequence[str],
        *,
        cwd: Path,
        env: Mapping[str, str],
        stdout: Path,
        stderr: Path,
        stdin: Path | None = None,
        timeout: float | None = None,
        sandbox: Sandbox | None = None,
        stopper: Stopper | None = None,
    ) -> Exit:
        """Run to the end, with exactly `env`. `cwd` is as the command sees it.

        Each output keeps its first and last 4 MiB. Both may be the same file.
        """
        argv = ["/bin/sh", "-c", command] if isinstance(command, str) else list(command)
        outputs = [stdout, stderr]
        with self._connect() as connection, self.scratch.file() as status:
            if stopper:
                stopper.attach(connection)
            if sandbox:
                argv = [*sandbox.arguments(cwd), "--json-status-fd", "3", "--", *argv]
                outputs.append(status)
            request = {
                "argv": argv,
                "env": dict(env),
                "cwd": "/" if sandbox else str(cwd.absolute()),
                "stdin": str(stdin.absolute() if stdin else os.devnull),
                "outputs": [str(path.absolute()) for path in outputs],
                "timeout": timeout,
                "adopt": self._adopt,
            }
            reply = self._ask(connection, json.dumps(request).encode())
            code = reply.code
            # bubblewrap exits 1 like any crash, but reports a code only if the command started.
            if sandbox and code == 1 and b"exit-code" not in status.read_bytes():
                code = _not_started(stderr.read_text(errors="replace").strip())
            return Exit(code, reply.end == "timeout", reply.seconds, reply.slept)

    def wrap(self, argv: Sequence[str]) -> list[str]:
        """Arguments for a library to start in place of `argv`; more may be appended.

        The streams, folder and environment pass through. The command and its descendants end when
        the wrapper is killed, on `close`, and when we die.
        """
        return [*SUPERVISOR, "wrap", str(self._fifo), *argv]

    def script(self, argv: Sequence[str]) -> Path:
        """`wrap` as an executable file, for a library that takes only a path."""
        path = self.scratch.make() / Path(argv[0]).name
        command = shlex.join(self.wrap(argv))
        path.write_bytes(os.fsencode(f'#!/bin/sh\nexec {command} "$@"\n'))
        path.chmod(0o700)
        return path

    @contextlib.contextmanager
    def on_disk(self, failure: str) -> Iterator[None]:
        """Guard work on scratch files. `close` waits for it, as they may hold a paid result."""
        with self._changed:
            if self.stopped:
                raise Cancelled
            self._disk_users += 1
        try:
            yield
        except OSError as error:
            raise disk_failure(failure, error, "TMPDIR") from error
        finally:
            with self._changed:
                self._disk_users -= 1
                self._changed.notify_all()

    def pause(self, seconds: float) -> None:
        """Sleep, unless stopped first."""
        with self._changed:
            if self._changed.wait_for(lambda: self.stopped, seconds):
                raise Cancelled

    def stop(self) -> None:
        """End every command, and start no more. Calls to `run` raise `Cancelled`."""
        with self._changed:
            if not self.stopped:
                os.close(self._fifo_end)
            self.stopped = True
            self._changed.notify_all()
            for connection in self._connections:
                with contextlib.suppress(OSError):
                    connection.shutdown(socket.SHUT_WR)
            self._changed.wait_for(lambda: not self._connections)
        if self._owns_forkserver:
            self._forkserver.close()

    def close(self) -> None:
        """`stop`, and remove `scratch`."""
        self.stop()
        with self._changed:
            self._changed.wait_for(lambda: not self._disk_users)
        self.scratch.close()

    @contextlib.contextmanager
    def _connect(self) -> Iterator[socket.socket]:
        """Connect to a new supervisor, which ends its command when the connection closes."""
        ours, theirs = socket.socketpair()
        try:
            with self._changed, theirs:
                if self.stopped:
                    raise Cancelled
                self._forkserver.hand_over(theirs)
                self._connections.add(ours)
            yield ours
        finally:
            with contextlib.suppress(OSError):
                ours.shutdown(socket.SHUT_WR)
                ours.recv(4096)  # After Ctrl-C in this thread, wait until the processes are gone.
            with self._changed, ours:
                self._connections.discard(ours)
                self._changed.notify_all()

    def _ask(self, connection: socket.socket, request: bytes) -> _Reply:
        try:
            connection.sendall(request + b"\n")
            with connection.makefile("rb") as answer:
                reply = msgspec.json.decode(answer.read(), type=_Reply)
        except (OSError, msgspec.DecodeError):
            reply = _Reply(error="the process that watched it was killed")
        if reply.error and not self.stopped:
            raise Unfinished(
                f"A command could not be run to its end: {reply.error}.",
                "Check free disk space and memory, then repeat the command.",
            )
        if reply.end == "cancelled":
            raise Cancelled
        return reply


def _not_started(message: str) -> int:
    if message.startswith("bwrap: execvp"):
        return 127
    raise SandboxFailed(
        f"The sandbox could not start: {message}", "Fix that, or set `sandbox: none`."
    )
