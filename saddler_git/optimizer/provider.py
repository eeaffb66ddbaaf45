"""What a provider is given, and what it must do. It must stay light to import."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Protocol

from saddler_git.model.money import Usage


@dataclass(frozen=True)
class Tool:
    """`call` takes the model's arguments as they came, and answers a mistake in words."""

    name: str
    description: str
    schema: dict[str, Any]
    call: Callable[[Mapping[str, Any]], Awaitable[str]]


class Conversation(Protocol):
    """One session, as its provider sees it."""

    @property
    def prompt(self) -> str:
        """The first message. It asks for the reply, and holds its schema."""

    @property
    def model(self) -> str | None: ...

    @property
    def tools(self) -> Sequence[Tool]:
        """The model should get these and no others: they are what confines it."""

    @property
    def folder(self) -> Path:
        """Empty, and removed afterwards: a working folder with nothing in it to obey."""

    def program(self, argv: Sequence[str]) -> Path:
        """An executable that runs `argv` and any further arguments, and ends with the session."""

    def report(self, usage: Usage, model: str = "") -> None:
        """State all that was used so far. Call it early and often: a session can be cut short."""

    def submit(self, text: str) -> str | None:
        """Hand in the model's last message. Returns the next one to send it, if there is one."""


class Provider(Protocol):
    """Built once, as `Provider(project)`. Sessions overlap, each in its own thread and loop."""

    api_version: ClassVar[int]
    reports_usd: ClassVar[bool]

    def check(self) -> None:
        """Raise `UsageError` if no session could work. Spend nothing."""

    async def hold(self, conversation: Conversation) -> None:
        """Talk until `submit` returns None. To return without submitting is to decline.

        `UsageError` ends the run, and any other error the session. A time-out cancels the task.
        """
