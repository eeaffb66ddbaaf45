"""What the two ways to capture have in common."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple, Protocol

import msgspec

from saddler_git.model.money import Price, Usage
from saddler_git.process.secrets import Secrets
from saddler_git.rollouts.outages import Outage
from saddler_git.transcripts.transcript import Transcript

Headers = list[tuple[str, str]]


class Request(NamedTuple):
    method: str
    path: str
    """What follows the slot's address, with the query."""
    headers: Headers
    body: bytes

    def header(self, name: str) -> str:
        return next((value for key, value in self.headers if key.lower() == name), "")


class Response(NamedTuple):
    status: int
    headers: Headers
    body: Iterable[bytes]
    """Each piece is sent at once. Raise `ConnectionError` to break the connection."""


class Captured(NamedTuple):
    transcript: Transcript | None = None
    """None without `run.capture`."""
    outage: Outage | None = None

    def usage(self, reported: Usage, price: Price | None) -> Usage:
        """What the agent reports wins, then the user's `price`, and last the list prices."""
        seen = self.transcript.usage if self.transcript else Usage()
        usage = Usage(reported.usd, reported.tokens or seen.tokens).priced(price)
        return Usage(seen.usd, usage.tokens) if usage.usd is None else usage

    def masked(self, secrets: Secrets) -> "Captured":
        outage = self.outage and replace(self.outage, cause=secrets.mask(self.outage.cause))
        return Captured(self.transcript and self.transcript.masked(secrets.mask), outage)


class Recording(Protocol):
    """The calls of one rollout."""

    def handle(self, request: Request) -> Response:
        """Called from many threads."""

    def await_reports(self) -> None:
        """Wait for what a process that stays up has yet to report of this rollout."""

    def captured(self) -> Captured: ...


class Capture(Protocol):
    def variables(self, address: str) -> dict[str, str]:
        """The environment variables that send an agent's calls to `address`."""

    def recording(self) -> Recording: ...

    def close(self) -> None: ...


class NoCapture:
    """The `Capture`, and its `Recording`, of `capture: none`."""

    def variables(self, address: str) -> dict[str, str]:
        return {}

    def recording(self) -> Recording:
        return self

    def handle(self, request: Request) -> Response:
        return refusal(404, "nothing is recorded")

    def await_reports(self) -> None:
        pass

    def captured(self) -> Captured:
        return Captured()

    def close(self) -> None:
        pass


class RecorderSlot:
    """An address that serves one rollout at a time.

    It outlasts a rollout, so a process that stays up between rollouts can keep its SDK client.
    """

    def __init__(self, capture: Capture, variables: dict[str, str]) -> None:
        self._capture = capture
        self.variables = variables
        """To add to the environment of the agent."""
        self.recording: Recording = capture.recording()

    @contextmanager
    def record(self) -> Iterator[Recording]:
        """Calls that begin outside this block are served too, but belong to no rollout."""
        self.recording = self._capture.recording()
        try:
            yield self.recording
        finally:
            self.recording = self._capture.recording()


def refusal(status: int, cause: str) -> Response:
    """An error of our own, in the form that both vendors' SDKs show to the user."""
    error = {"type": "error", "error": {"type": "api_error", "message": f"git saddler: {cause}"}}
    return Response(status, [("Content-Type", "application/json")], [msgspec.json.encode(error)])
