"""One session from start to end: all that providers have in common."""

import asyncio
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal

from saddler_git.model.errors import SaddlerError, UsageError
from saddler_git.model.money import FREE, Price, TokenPrice, Tokens, Usage
from saddler_git.model.value import Value
from saddler_git.optimizer.provider import Provider, Tool
from saddler_git.optimizer.replies import parse
from saddler_git.optimizer.tools import Action
from saddler_git.process.children import Children

TRIES = 2
GRACE_SECONDS = 10.0
"""For a cancelled provider to learn what it spent."""
PROBLEM_LENGTH = 2000


class Answer(Value, frozen=True):
    status: Literal["answered", "declined", "failed"]
    reply: dict[str, object] | None = None
    usage: Usage = FREE
    model: str = ""
    problem: str = ""
    attempted: bool = False
    """It failed by running to a limit or with an unusable reply, not by a crash or an outage."""
    fatal: bool = False
    """No later session can work either. `problem` holds the remedy."""


INTERRUPTED = Answer("failed", problem="The session was interrupted.")


@dataclass(frozen=True)
class Agenda:
    kind: str
    prompt: str
    reply: type[Value]
    request: Mapping[str, object]
    """What `request.json` holds for this kind alone."""
    actions: Sequence[Action] = ()
    iteration: int = 0
    max_usd: float | None = None


@dataclass(frozen=True)
class Terms:
    """The settings for one kind of session."""

    model: str | None
    timeout: float
    price: Price | None


@dataclass(frozen=True)
class Room:
    """Where a session is held. Tools keep a model inside it, and the sandbox a command."""

    children: Children
    hidden: Sequence[Path]
    workspace: Path
    """Laid out like the repository."""
    evidence: Path
    history: Path | None = None
    furnish: Callable[[], None] | None = None
    """Fills a workspace that was left empty because the task edits nothing."""

    @property
    def readable(self) -> list[Path]:
        return [self.evidence, self.history] if self.history else [self.evidence]


class Meeting:
    """The `Conversation` that a provider is given. Setting `interrupted` ends it."""

    def __init__(
        self, agenda: Agenda, terms: Terms, room: Room, interrupted: threading.Event
    ) -> None:
        self.agenda, self.terms, self.room = agenda, terms, room
        self.prompt, self.model = agenda.prompt, terms.model
        self.folder = room.children.scratch.make()
        self.transcript = [("prompt", agenda.prompt)]
        self._usage, self._model = Usage(), terms.model or ""
        self._reply: dict[str, object] | None = None
        self._faults: list[str] = []
        self._interrupted = interrupted
        self._timed_out = False
        self._worker = ThreadPoolExecutor(1)  # Edits and `verify` happen in the order asked.

    @cached_property
    def tools(self) -> list[Tool]:
        return [
            Tool(action.name, action.description, action.schema, partial(self._call, action))
            for action in self.agenda.actions
        ]

    def program(self, argv: Sequence[str]) -> Path:
        return self.room.children.script(argv)

    def report(self, usage: Usage, model: str = "") -> None:
        self._usage, self._model = usage, model or self._model

    def submit(self, text: str) -> str | None:
        self.transcript.append(("reply", text))
        try:
            self._reply = parse(text, self.agenda.reply)
        except ValueError as error:
            self._faults.append(f"The reply cannot be used: {error}.")
            if len(self._faults) < TRIES and self._affordable():
                again = f"{self._faults[-1]} Send only the JSON object, as the schema has it."
                self.transcript.append(("prompt", again))
                return again
        return None

    def run(self, provider: Provider) -> Answer:
        try:
            return asyncio.run(self._run(provider))
        finally:
            self._worker.shutdown(wait=False, cancel_futures=True)

    async def _run(self, provider: Provider) -> Answer:
        clock = asyncio.get_running_loop().time
        deadline = clock() + self.terms.timeout
        talk = asyncio.create_task(provider.hold(self))
        while not (talk.done() or self._interrupted.is_set() or clock() > deadline):
            await asyncio.wait([talk], timeout=0.05)
            if not self._affordable():  # A moment more: the last request may have held the reply.
                deadline = min(deadline, clock() + 1)
        cut_short = talk.cancel()
        self._timed_out = cut_short and clock() > deadline
        await asyncio.wait([talk], timeout=GRACE_SECONDS)
        self.room.children.stop()
        error = talk.exception() if talk.done() and not talk.cancelled() else None
        return self._answer(error, cut_short)

    async def _call(self, action: Action, arguments: Mapping[str, Any]) -> str:
        if not self._affordable():
            await asyncio.Future()  # An answer would buy another request, so none comes.
        self.transcript.append((action.name, repr(dict(arguments))))
        loop = asyncio.get_running_loop()
        result = await loop.run_in_executor(self._worker, action, arguments)
        self.transcript.append(("result", result))
        return result

    def _affordable(self) -> bool:
        """A flat price is owed whatever happens, so stopping would save nothing."""
        price, most = self.terms.price, self.agenda.max_usd
        spent = self._usage.priced(price if isinstance(price, TokenPrice) else None).usd
        return spent is None or most is None or spent <= most

    def _spent(self) -> Usage:
        usage = self._usage
        if usage == Usage(tokens=Tokens()):
            # No tokens are free if the model never spoke. If it did, its server does not count.
            usage = FREE if len(self.transcript) == 1 else Usage()
        return usage.priced(self.terms.price)

    def _answer(self, error: BaseException | None, cut_short: bool) -> Answer:
        usage, model = self._spent(), self._model
        if self._reply is not None:
            return Answer("answered", self._reply, usage, model)
        failed = partial(Answer, "failed", None, usage, model)
        if not self._affordable():
            return failed("The session spent all that the budget had left for it.", attempted=True)
        if self._timed_out:
            limit = f"The session reached its time-out of {self.terms.timeout:g} s."
            return failed(limit, attempted=True)
        if cut_short:
            return failed(INTERRUPTED.problem)
        if error is not None:
            return failed(_explain(error), fatal=isinstance(error, UsageError))
        if self._faults:
            return failed(self._faults[-1], attempted=True)
        return Answer("declined", usage=FREE if self._usage == Usage() else usage, model=model)


def _explain(error: BaseException) -> str:
    if isinstance(error, BaseExceptionGroup):
        return _explain(error.exceptions[0])
    if isinstance(error, SaddlerError):
        return str(error)
    return f"{type(error).__name__}: {str(error)[-PROBLEM_LENGTH:]}"
