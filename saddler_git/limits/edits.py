"""A file's change as lines, which is what the checks read."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from saddler_git.model.patches import Component, FileChange

_REACH = 1000
"""No check looks this many characters away from its clue."""


@dataclass(frozen=True)
class Edit:
    path: str
    component: Component | None
    before: str
    after: str

    @classmethod
    def of(cls, change: FileChange, component: Component | None) -> "Edit":
        return cls(change.path, component, text_of(change.before), text_of(change.after))

    @cached_property
    def added(self) -> "Lines":
        return Lines(_extra_lines(self.after, self.before))

    def line_number(self, added: int) -> int:
        """Of one of the added lines, in the new file."""
        lines = enumerate(self.after.split("\n"), 1)
        return next(
            n for n, line in lines if self.added.all[added] in map(str.strip, line.splitlines())
        )

    @cached_property
    def removed(self) -> "Lines":
        return Lines(_extra_lines(self.before, self.after))


class Lines:
    """Lines, of which a check reads only those that hold one of its clues.

    A clue is a lower-case pattern that starts with a literal, which `re` finds many times faster
    than it tries a whole check. That keeps a large data file quick.
    """

    def __init__(self, lines: Sequence[str]) -> None:
        self.all, self.text = lines, "\n".join(lines)
        self._lower = self.text.lower()

    def with_clue(self, clues: Iterable[str]) -> list[str]:
        present = [clue for clue in clues if re.search(clue, self._lower)]
        if not present:
            return []
        clue, lines = (
            re.compile("|".join(present)),
            zip(self.all, self._lower.split("\n"), strict=True),
        )
        return [_shortened(line, clue) for line, lower in lines if clue.search(lower)]


def _shortened(line: str, clue: re.Pattern[str]) -> str:
    """A long line's beginning and what surrounds its clues, as for JSON that is all on one line."""
    if len(line) <= 2 * _REACH or len(lower := line.lower()) != len(line):
        return line
    parts, start, end = [], 0, _REACH
    for found in clue.finditer(lower):
        if found.start() - _REACH > end:
            parts.append(line[start:end])
            start = found.start() - _REACH
        end = found.end() + _REACH
    return " ; ".join([*parts, line[start:end]])


def text_of(content: bytes | None) -> str:
    return (content or b"").decode(errors="replace")


def _extra_lines(text: str, other: str) -> list[str]:
    """The lines that `other` lacks. Unlike a diff, it takes linear time and ignores moves."""
    spare = Counter(map(str.strip, other.splitlines() if text else ()))
    lines = []
    for line in filter(None, map(str.strip, text.splitlines())):
        if spare.get(line):
            spare[line] -= 1
        else:
            lines.append(line)
    return lines
