"""A file's change as lines, which is what the checks read."""

from collections import Counter
from dataclasses import dataclass

from saddler_git.model.patches import Component, FileChange


@dataclass(frozen=True)
class Edit:
    path: str
    component: Component | None
    before: str
    after: str
    added: tuple[str, ...]
    removed: tuple[str, ...]

    @classmethod
    def of(cls, change: FileChange, component: Component | None) -> "Edit":
        before, after = text_of(change.before), text_of(change.after)
        added, removed = _extra_lines(after, before), _extra_lines(before, after)
        return cls(change.path, component, before, after, added, removed)


def text_of(content: bytes | None) -> str:
    return (content or b"").decode(errors="replace")


def _extra_lines(text: str, other: str) -> tuple[str, ...]:
    """The lines that `other` lacks. Unlike a diff, it takes linear time and ignores moves."""
    spare = Counter(line.strip() for line in other.splitlines())
    lines = []
    for line in map(str.strip, text.splitlines()):
        spare[line] -= 1
        if line and spare[line] < 0:
            lines.append(line)
    return tuple(lines)
