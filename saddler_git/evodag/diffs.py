"""Compute many diffs with a single `git` process."""

import re
from collections.abc import Iterable

from saddler_git.evodag.repository import Repository

# Git prints each pair of ids before its diff. No line of a diff can match this.
_PAIR = re.compile(r"^([0-9a-f]{40}) ([0-9a-f]{40})\n", re.MULTILINE)


def diffs(repository: Repository, pairs: Iterable[tuple[str, str]]) -> dict[tuple[str, str], str]:
    """The unified diff of each pair of trees, old and new."""
    asked = "".join(f"{old} {new}\n" for old, new in pairs).encode()
    output = repository.git.raw("diff-tree", "--stdin", "-r", "-p", "-M", stdin=asked)
    parts = _PAIR.split(output.decode(errors="replace"))
    return dict(zip(zip(parts[1::3], parts[2::3], strict=True), parts[3::3], strict=True))
