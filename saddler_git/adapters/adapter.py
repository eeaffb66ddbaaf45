"""The interface of an adapter. Keep this module quick to import."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Protocol

from saddler_git.model.cases import Case


@dataclass(frozen=True, kw_only=True)
class Suite:
    """Cases, and a command that runs one of them by the runner protocol."""

    cases: Sequence[Case]
    command: Sequence[str]
    judge: str | Sequence[str] | None = None
    """The name of a built-in judge, or a judge's command. With none, `command` writes the score."""
    protected: Sequence[str] = ()
    """Globs to protect, in addition to the `protected` setting."""
    env: Mapping[str, str] = field(default_factory=dict)
    """Defaults for `run.env`."""
    guidance: str = ""
    """What the optimizer should know about this kind of case and its traces."""
    version: int = 1
    """Increase it when scores are no longer comparable with earlier ones."""
    batch: bool = False
    """`command` is started once for many cases, which it reads from the pipe `SADDLER_BATCH`."""


class Adapter(Protocol):
    """Built as `Adapter(project)` by each command that needs cases."""

    api_version: ClassVar[int]

    def suite(self) -> Suite:
        """Spend nothing and change no file. Raise `UsageError` if the suite cannot be read."""
