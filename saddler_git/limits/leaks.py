"""Cases copied into the harness, which raise a score and help no other case."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from saddler_git.limits.edits import Edit
from saddler_git.limits.phrases import RUN, Text, Words, leaves, runs, words_of
from saddler_git.model.cases import SPLITS, Cases

SHARED = 3
"""What so many cases have in common is a label or a template, and belongs to none of them."""
TABLE = 8
"""So many plain answers, if they are a quarter of all in a split, are a table."""


class Entry(NamedTuple):
    id: str
    split: str
    name: Words
    input: Words
    answer: Words


class Leak(NamedTuple):
    at: int
    what: str
    case: Entry | None = None


class Leaks:
    def __init__(self, cases: Cases, allow_examples: bool) -> None:
        self._cases, self._allow_examples = cases, allow_examples

    def added(self, edits: Sequence[Edit], known: str) -> Iterator[str]:
        """One sentence for each file and kind of leak. Only a train case is named."""
        texts = ["\n".join(edit.added) for edit in edits]
        if not any(texts):
            return
        verbatim = "\n".join(texts)
        new, old = Text(verbatim), Text(known)
        ends = list(accumulate(len(words_of(text)) for text in texts))
        found: dict[tuple[str, str], Entry | None] = {}
        leaks = (*self._ids(new, old, verbatim), *self._answers(new, old), *self._pairs(new, old))
        for leak in leaks:
            found.setdefault((edits[bisect_right(ends, leak.at)].path, leak.what), leak.case)
        for (path, what), case in found.items():
            named = f" ({case.id})" if case and case.split == "train" else ""
            yield f"{path} copies {what}{named}."

    @cached_property
    def _entries(self) -> list[Entry]:
        return [
            Entry(case.id, split, words_of(case.id), _words(case.input), _words(case.expected))
            for split in SPLITS
            for case in self._cases.of(split)
        ]

    @cached_property
    def _private(self) -> list[Entry]:
        """The cases whose answer is their own, and not a permitted example's."""
        count = Counter(entry.answer for entry in self._entries)
        shown = {entry.answer for entry in self._entries if self._is_example(entry)}
        return [e for e in self._entries if count[e.answer] < SHARED and e.answer not in shown]

    def _is_example(self, entry: Entry) -> bool:
        return self._allow_examples and entry.split == "train"

    def _ids(self, new: Text, old: Text, verbatim: str) -> Iterator[Leak]:
        for entry in self._entries:
            copied = entry.name in new and entry.name not in old
            # Without its punctuation, `fix-git-merge` is ordinary prose.
            if copied and _is_distinctive_id(entry.id) and entry.id in verbatim:
                yield Leak(next(new.find(entry.name)), "the id of a case", entry)

    def _answers(self, new: Text, old: Text) -> Iterator[Leak]:
        # Among 100,000 numeric answers, any constant of five digits is one of them.
        digits = max(5, len(str(len(self._private))) + 2)
        plain = [entry for entry in self._private if len("".join(entry.answer)) >= 3]
        copied = [entry for entry in plain if entry.answer in new and entry.answer not in old]
        for entry in copied:
            if _is_distinctive_answer(entry.answer, digits):
                yield Leak(next(new.find(entry.answer)), "the answer of a case", entry)
        sizes = Counter(entry.split for entry in plain)
        for split, count in Counter(entry.split for entry in copied).items():
            if count >= max(TABLE, sizes[split] / 4):
                first = next(entry for entry in copied if entry.split == split)
                yield Leak(next(new.find(first.answer)), "the answers of many cases")

    def _pairs(self, new: Text, old: Text) -> Iterator[Leak]:
        quotes = [(entry, quoted) for entry in self._entries if (quoted := _quoted(entry, new))]
        count = Counter(run for _, quoted in quotes for run in quoted)
        examples = {run for entry, quoted in quotes if self._is_example(entry) for run in quoted}
        for entry, quoted in quotes:
            own = [run for run in quoted if count[run] < SHARED and run not in examples]
            starts = [next(new.find(run)) for run in own if run not in old]
            if starts and _is_answered(entry, new, min(starts)):
                yield Leak(min(starts), "a case's input with its answer", entry)


def _words(field: object) -> Words:
    return words_of(" ".join(leaves(field)))


def _is_distinctive_id(name: str) -> bool:
    """`invoice-12` and `fix-git-merge` are; `7`, `2024`, `refund` and `tool_use` are not."""
    if name.isdigit():
        return len(name) >= 8
    return len(name) >= 6 and bool(re.search(r"\d|[\W_].+[\W_]", name))


def _is_distinctive_answer(answer: Words, digits: int) -> bool:
    """A long number, a code or a sentence."""
    figures = sum(len(word.replace(".", "").strip("0")) for word in answer if word[0].isdigit())
    return figures >= digits or (len(answer) >= 5 and len("".join(answer)) >= 20)


def _quoted(entry: Entry, text: Text) -> set[Words]:
    """The runs of a long input that the text holds, or the whole of a short one."""
    if len(entry.input) >= RUN:
        return text.places(RUN).keys() & runs(entry.input, RUN)
    telling = len(entry.input) >= 3 or len("".join(entry.input)) >= 8
    return {entry.input} if telling and entry.input in text else set()


def _is_answered(entry: Entry, text: Text, start: int) -> bool:
    """Whether the answer stands near the quote. The longer that is, the less can be chance."""
    size = len(entry.input)
    reach = min(4 * size, size + 200) + len(entry.answer)
    around = text.words[max(0, start - reach) : start + size + reach]
    head = entry.answer[:RUN]
    if not head:
        return False
    # An input that offers its answer among choices does not give it away.
    offered = sum(run == head for run in runs(entry.input, len(head)))
    return sum(run == head for run in runs(around, len(head))) > offered
