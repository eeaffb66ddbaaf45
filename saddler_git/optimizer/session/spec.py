"""What goes into a session, and what comes out of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from saddler_git.model.money import FREE, Usage
from saddler_git.model.value import Value
from saddler_git.optimizer.tools import Action


@dataclass(frozen=True, kw_only=True)
class SessionSpec:
    kind: str
    prompt: str
    reply: type[Value]
    request: Mapping[str, object]
    """The fields of `request.json` that only this kind of session has."""
    workspace: Path
    """Laid out like the repository."""
    readable: Sequence[Path] = ()
    """The other folders that the session may read: its evidence and the history."""
    fill_workspace: Callable[[], None] | None = None
    """Checks files out into an empty workspace. It is called only if the provider runs a command
    there, since a model gets no workspace for a task that edits nothing."""
    actions: Sequence[Action] = ()
    iteration: int = 0
    max_usd: float | None = None
    max_read: int | None = None
    """The most characters that the tools which read may return, in all."""


class SessionResult(Value, frozen=True):
    status: Literal["answered", "declined", "failed"]
    reply: dict[str, object] | None = None
    usage: Usage = FREE
    model: str = ""
    problem: str = ""
    attempted: bool = False
    """It failed at a limit, by a refusal or with an unusable reply, not by a crash or an outage."""
    fatal: bool = False
    """No later session can work either. `problem` includes the remedy."""
    model_refused: bool = False
    overflowed_after: int | None = None
    """The characters that it had read when it outgrew the model's context."""


INTERRUPTED = SessionResult("failed", problem="The session was interrupted.")
