"""Divide cases into train, dev and test, so that no case is in two splits."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from saddler_git.config.cases.identity import canonical
from saddler_git.config.text import Place, quote
from saddler_git.model.cases import SPLITS, Case, Cases, Split
from saddler_git.model.errors import UsageError
from saddler_git.model.text import counted
from saddler_git.model.value import digest

_QUARTERS: tuple[Split, ...] = ("train", "train", "dev", "test")


class LocatedCase(NamedTuple):
    case: Case
    place: Place | None = None

    def __str__(self) -> str:
        return str(self.place or f"case {quote(self.case.id)}")


def split_cases(cases: Iterable[Case], notes: Sequence[str] = ()) -> Cases:
    """Split 50/25/25 by a hash of the group, else of the id."""
    return split_entries(map(LocatedCase, cases), notes)


def join_splits(splits: Mapping[Split, Iterable[Case]], notes: Sequence[str] = ()) -> Cases:
    """Keep the given splits, and refuse them if they share a case."""
    return join_entries({split: map(LocatedCase, cases) for split, cases in splits.items()}, notes)


def split_entries(entries: Iterable[LocatedCase], notes: Sequence[str]) -> Cases:
    notes = list(notes)
    splits: dict[Split, list[LocatedCase]] = {split: [] for split in SPLITS}
    firsts: dict[str, LocatedCase] = {}
    followers = []
    for entry in _distinct(entries, notes):
        # Cases with the same input stay together, or a train case could leak into dev or test.
        question = _whole_question(entry.case)
        first = firsts.setdefault(question, entry) if question else entry
        if first is not entry:
            followers.append(f"{entry} repeats {first}")
        key = entry.case.group or first.case.group or first.case.id
        splits[_QUARTERS[int(digest("split", key), 16) % 4]].append(entry)
    if followers:
        repeated = counted(len(followers), "repeated input")
        notes.append(f"Kept {repeated} in the split of the first: {_first_of(followers)}.")
    return _disjoint(splits, notes)


def join_entries(splits: Mapping[Split, Iterable[LocatedCase]], notes: Sequence[str]) -> Cases:
    notes = list(notes)
    return _disjoint({split: _distinct(splits.get(split, ()), notes) for split in SPLITS}, notes)


def _distinct(entries: Iterable[LocatedCase], notes: list[str]) -> list[LocatedCase]:
    kept: dict[str, LocatedCase] = {}
    repeats = []
    for entry in entries:
        first = kept.setdefault(entry.case.id, entry)
        if first is not entry:
            _check_identical(first, entry)
            repeats.append(f"{entry} repeats {first}")
    if repeats:
        notes.append(f"Left out {counted(len(repeats), 'identical row')}: {_first_of(repeats)}.")
    return list(kept.values())


def _check_identical(first: LocatedCase, second: LocatedCase) -> None:
    a, b = first.case, second.case
    if _question(a) != _question(b) or a.files != b.files:
        cause = f"{second}: the id {quote(b.id)} is also that of {first}"
        raise UsageError(cause, "Give each case its own id.")
    if (a.columns, a.group, a.must_pass) != (b.columns, b.group, b.must_pass):
        raise UsageError(
            f"{second}: the same case as {first}, but other columns differ",
            "Remove one, give each its own `id`, or add those columns to `cases.fields.input`.",
        )
    if digest(canonical(a.expected)) != digest(canonical(b.expected)):
        cause = f"{second}: the same input as {first}, with a different answer"
        raise UsageError(cause, "Correct or remove one of them.")


def _question(case: Case) -> str | None:
    """Hash the input and the fixture's path. None if the case has no input."""
    return None if case.input is None else digest(canonical(case.input), case.files)


def _whole_question(case: Case) -> str | None:
    """Hash the input, the fixture and the other columns. None if the case has no input."""
    return None if case.input is None else digest(canonical(case.input), case.files, case.columns)


def _disjoint(splits: Mapping[Split, list[LocatedCase]], notes: list[str]) -> Cases:
    marks: dict[str, Callable[[Case], str | None]] = {
        "input": _whole_question,
        "id": lambda case: case.id,
        "group": lambda case: case.group,
    }
    for what, mark_of in marks.items():
        if overlap := _overlap(splits, what, mark_of):
            remedy = f"Keep each {what} to one split, or a held-out score means nothing."
            raise UsageError(overlap, remedy)
    if overlap := _overlap(splits, "input", _question):
        notes.append(f"{overlap}. Other columns differ; remove one if they do not matter.")
    cases = {split: [entry.case for entry in entries] for split, entries in splits.items()}
    return Cases(cases, tuple(dict.fromkeys(notes)))


def _overlap(
    splits: Mapping[Split, list[LocatedCase]], what: str, mark_of: Callable[[Case], str | None]
) -> str | None:
    seen: dict[str, tuple[Split, LocatedCase]] = {}
    for split, entries in splits.items():
        for entry in entries:
            if (mark := mark_of(entry.case)) is None:
                continue
            other, first = seen.setdefault(mark, (split, entry))
            if other != split:
                return f"{entry}: this {split} case shares its {what} with {first} in {other}"
    return None


def _first_of(findings: list[str]) -> str:
    return findings[0] + (", and so on" if len(findings) > 1 else "")
