"""Which steps of a line a tree holds already, judged by its files alone.

History cannot tell: a squash merge leaves no trace in it, and a revert leaves a false one. Nor
can a trial merge, which conflicts as soon as anyone has written beside a patch.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from saddler_git.evodag.git import fields
from saddler_git.evodag.repository import SUBMODULE, Repository
from saddler_git.model.candidates import Candidate

Lines = Counter[bytes]


class Step(NamedTuple):
    """The change between two trees, in some of its files, and the candidate that it is from."""

    candidate: Candidate
    before: str
    after: str
    files: tuple[str, ...]

    @classmethod
    def between(cls, repository: Repository, candidate: Candidate, old: str, new: str) -> "Step":
        return cls(candidate, old, new, tuple(repository.changed(old, new)))


def unshipped(repository: Repository, line: Sequence[Step], tree: str) -> list[Step]:
    """Each step with only the files in which `tree` lacks it."""
    versions: dict[str, list[bytes | None]] = {}
    places: dict[str, list[int]] = {}
    for place, step in enumerate(line):
        for change in repository.changes(step.before, step.after):
            versions.setdefault(change.path, [change.before]).append(change.after)
            places.setdefault(change.path, []).append(place)
    now = _contents(repository, line[-1].after, tree, versions) if line else {}
    lacking: dict[int, list[str]] = {}
    for path, states in versions.items():
        for edit in missing_edits(states, now[path]):
            lacking.setdefault(places[path][edit], []).append(path)
    return [line[place]._replace(files=tuple(lacking[place])) for place in sorted(lacking)]


def _contents(
    repository: Repository, end: str, tree: str, versions: dict[str, list[bytes | None]]
) -> dict[str, bytes | None]:
    """What `tree` has of each file, under the name that it has there."""
    rows = fields(
        repository.git.raw(
            "diff-tree", "-r", "-M", "-z", "--name-status", "--diff-filter=R", end, tree
        )
    )
    names = {path: path for path in versions} | {
        old: new
        for old, new in zip(rows[1::3], rows[2::3], strict=True)
        if old in versions and new not in versions
    }
    entries = {p: entry for p, entry in repository.entries(tree).items() if entry.mode != SUBMODULE}
    ids = {path: entries[name].id for path, name in names.items() if name in entries}
    blobs = repository.blobs(list(ids.values()))
    return dict.fromkeys(versions) | dict(zip(ids, blobs, strict=True))


def missing_edits(versions: Sequence[bytes | None], now: bytes | None) -> list[int]:
    """Of the edits from each version of a file to the next, those that `now` lacks.

    It has the edits up to the version that it is most like, and no later one, unless its lines say
    otherwise. An edit of the mode alone always counts as missing: to repeat it does no harm.
    """
    states, held, order = [_lines(version) for version in versions], _lines(now), _order(now)

    def distance(place: int) -> tuple[int, int, int]:
        return _apart(states[place], held), _apart(_order(versions[place]), order), -place

    nearest = min(range(len(versions)), key=distance)
    missing = []
    for edit in reversed(range(len(versions) - 1)):
        before, after, is_later = states[edit], states[edit + 1], edit >= nearest
        # Only a line that no edit in between has changed can tell of this one.
        facing = before if is_later else after
        telling = [x for x in _changed(before, after) if facing[x] == states[nearest][x]]
        is_there = _shows(held, before, after, telling) if telling else not is_later
        is_undeleted = now is not None and set(versions[edit + 1 :]) == {None}
        if not is_there or is_undeleted or versions[edit] == versions[edit + 1]:
            missing.append(edit)
        elif is_later:  # undone, as it may have rewritten one before it
            held.update(before)
            held.subtract(after)
    return missing[::-1]


def _shows(held: Lines, before: Lines, after: Lines, telling: list[bytes]) -> bool:
    """Most lines are enough, since a reviewer may have changed some.

    The added ones count on their own too: any rewrite makes the removed ones go.
    """

    def mostly(lines: list[bytes]) -> bool:
        found = sum(abs(held[x] - after[x]) < abs(held[x] - before[x]) for x in lines)
        return 2 * found > len(lines)

    return mostly(telling) and mostly([x for x in telling if after[x] > before[x]] or telling)


def _changed(before: Lines, after: Lines) -> list[bytes]:
    """By preference the lines that come or go altogether, unlike one more `}`."""
    changed = [line for line in before | after if before[line] != after[line]]
    return [line for line in changed if not (before[line] and after[line])] or changed


def _lines(content: bytes | None) -> Lines:
    return Counter(line.rstrip() for line in (content or b"").splitlines() if line.strip())


def _order(content: bytes | None) -> Lines:
    """Each line with the next, which tells apart files that have the same lines."""
    lines = [] if content is None else [b"", *content.splitlines(keepends=True), b""]
    return Counter(map(b"".join, pairwise(lines)))


def _apart(one: Lines, other: Lines) -> int:
    return (one - other).total() + (other - one).total()
