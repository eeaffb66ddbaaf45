"""What a provider is given, and what it must do. It must stay light to import."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Protocol

from saddler_git.model.money import Usage

PROBLEM_LENGTH = 2000
"""How many characters from the end of an error or an output are shown to the user."""


@dataclass(frozen=True)
class Tool:
    """`call` takes the model's arguments unchecked, and returns a mistake in them as text."""

    name: str
    description: str
    schema: dict[str, Any]
    call: Callable[[Mapping[str, Any]], Awaitable[str]]


class Conversation(Protocol):
    """One session, as its provider sees it."""

    @property
    def prompt(self) -> str:
        """The first message. It asks for the reply, and includes its schema."""

    @property
    def model(self) -> str | None: ...

    @property
    def tools(self) -> Sequence[Tool]:
        """The model should get these and no others: they keep it within its folders."""

    @property
    def folder(self) -> Path:
        """An empty folder, removed afterwards. A program started here finds no instructions."""

    def program(self, argv: Sequence[str]) -> Path:
        """An executable that runs `argv` and any further arguments, and ends with the session."""

    def report(self, usage: Usage, model: str = "") -> None:
        """State all that was used so far. Call it early and often: a session can be cut short."""

    def submit(self, text: str) -> str | None:
        """Hand in the model's last message. Returns the next one to send it, if there is one."""

    @property
    def max_usd(self) -> float | None:
        """The dollars left, for an SDK with a limit of its own. None if it should set none."""

    @property
    def request(self) -> Mapping[str, object]:
        """The task as data: what the `command` provider writes to `request.json`."""

    async def run(
        self, command: str | Sequence[str], env: Mapping[str, str], link: Sequence[str] = ()
    ) -> tuple[int, str]:
        """Run a command in the workspace and the sandbox. Returns its exit code and output.

        `env` adds to the environment. `link` is what it needs of the user's working tree.
        """

    def note(self, label: str, text: str) -> None:
        """Add an entry to the session's transcript."""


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
