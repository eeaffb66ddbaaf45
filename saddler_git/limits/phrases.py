"""Finding one text in another, whatever its case, quoting and line breaks."""

import re
import sys
from collections.abc import Iterator

Words = tuple[str, ...]

RUN = 8
"""So many words in a row are a copy, not a coincidence."""


def words_of(text: str) -> Words:
    """Numbers lose their separators, and each Chinese or Japanese character is a word."""
    plain = re.sub(r"\\[nrt]", " ", re.sub(r"(?<=\d),(?=\d{3}\b)", "", text.casefold()))
    words = re.findall(r"\d+(?:\.\d+)?|[+*/^]|[\u3040-\u9fff]|[^\W\d_\u3040-\u9fff]+", plain)
    return tuple(map(sys.intern, words))


def leaves(value: object) -> Iterator[str]:
    """The values in a case's field, without the keys that all cases share."""
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    elif value is not None:
        yield str(value)


def runs(words: Words, length: int) -> Iterator[Words]:
    return zip(*(words[start:] for start in range(length)), strict=False)


class Text:
    """Answers each search in time that depends on the phrase, not on the text."""

    def __init__(self, text: str) -> None:
        self.words = words_of(text)
        self._vocabulary = set(self.words)
        self._places: dict[int, dict[Words, list[int]]] = {}

    def places(self, length: int) -> dict[Words, list[int]]:
        """Where each run of so many words starts."""
        if length not in self._places:
            places = self._places[length] = {}
            for start, run in enumerate(runs(self.words, length)):
                places.setdefault(run, []).append(start)
        return self._places[length]

    def find(self, phrase: Words) -> Iterator[int]:
        if phrase and self._vocabulary.issuperset(phrase):
            for start in self.places(min(len(phrase), RUN)).get(phrase[:RUN], ()):
                if self.words[start : start + len(phrase)] == phrase:
                    yield start

    def __contains__(self, phrase: Words) -> bool:
        return next(self.find(phrase), None) is not None
