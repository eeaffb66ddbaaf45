"""What a session may read: train cases, nothing of dev or test, and no protected file."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from saddler_git.config.scope import Scope
from saddler_git.model.candidates import Lesson
from saddler_git.model.cases import Cases, Split
from saddler_git.model.comparison import CaseChange, Comparison
from saddler_git.model.ports import Trees
from saddler_git.process.quotes import pieces, without_quotes


class ReadAccess:
    def __init__(self, cases: Cases, scope: Scope, trees: Trees) -> None:
        self._cases, self._scope, self._trees = cases, scope, trees
        self._train = frozenset(cases.ids["train"])
        # Numbers and very short ids are not masked: they occur in any text, and reveal nothing.
        self._unseen = [
            case
            for case in cases.ids["dev"] + cases.ids["test"]
            if len(case) > 3 and not case.isdigit()
        ]

    def shows(self, case: str) -> bool:
        return case in self._train

    def shows_file(self, path: str) -> bool:
        return not (self._scope.is_protected(path) or self._scope.is_linked(path))

    def diff(self, old: str, new: str) -> bytes:
        """Without protected files, which a merge of the user's own commit can change."""
        return self._trees.diff(old, new, self.shows_file).encode(errors="replace")

    def changes(self, comparison: Comparison | None) -> list[CaseChange]:
        return [c for c in (comparison or Comparison()).cases if self.shows(c.case)]

    def lessons(self, lessons: Iterable[Lesson]) -> list[Lesson]:
        return [
            Lesson(self.scrub(lesson.text), lesson.cases)
            for lesson in lessons
            if all(map(self.shows, lesson.cases))
        ]

    def scrub(self, text: str) -> str:
        """Mask the ids of dev and test cases in a text from the search or from a check."""
        for case in sorted((c for c in self._unseen if c in text), key=len, reverse=True):
            text = re.sub(rf"(?<![\w-]){re.escape(case)}(?![\w-])", "[an unseen case]", text)
        return text

    def refusal(self, text: str) -> str:
        """Mask why a patch was refused, since `verify` may have printed a dev or test case."""
        return text and self.scrub(without_quotes(text, self._unseen_text, "[an unseen case]"))

    @cached_property
    def _unseen_text(self) -> set[str]:
        """The text of dev and test cases, except what train cases have too, such as a label."""
        return self._text_of("dev", "test") - self._text_of("train")

    def _text_of(self, *splits: Split) -> set[str]:
        return set(pieces(_lines([(c.input, c.expected) for c in self._cases.of(*splits)])))


def _lines(value: object) -> Iterator[str]:
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _lines(item)
    else:
        yield from str(value).splitlines()
