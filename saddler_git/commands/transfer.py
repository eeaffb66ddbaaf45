"""What `push` and `fetch` share: a copy of a run, and how two copies compare."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from saddler_git.engine.store import fold
from saddler_git.evodag import codec
from saddler_git.model.history import History
from saddler_git.model.value import Report

Relation = Literal["same", "ahead", "behind", "diverged", "another run"]


class Transfer(Report, frozen=True, kw_only=True):
    run: str
    remote: str
    remote_run: str
    """The run's name there."""
    events: int
    """Lines of the journal that the receiving side lacked."""
    traces: int
    candidates: int
    best_candidate: int


@dataclass(frozen=True)
class JournalCopy:
    """A run's journal, here or on a remote. It is empty if the run is not there."""

    name: str
    content: bytes

    @cached_property
    def history(self) -> History:
        return fold(codec.decode(self.content, self.name), self.name)

    def against(self, other: "JournalCopy") -> Relation:
        """A journal only grows, so of two copies of one run, one starts with the other."""
        if self.content.startswith(other.content):
            return "same" if self.content == other.content else "ahead"
        if other.content.startswith(self.content):
            return "behind"
        same_run = self.history.started.id == other.history.started.id
        return "diverged" if same_run else "another run"

    def agrees_with(self, other: "JournalCopy") -> bool:
        return self.against(other) in ("same", "ahead", "behind")

    def events_beyond(self, other: "JournalCopy") -> int:
        return self.content.count(b"\n", len(other.content))


def clash(relation: Relation, name: str, remote: str) -> str:
    if relation == "diverged":
        return f"{name} was continued both here and on {remote}, and the journals have diverged."
    return f"{name} on {remote} is another run than the one here."
