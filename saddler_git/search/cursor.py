"""A reader's position in one of the history's lists, so that a round reads only what is new."""

from collections.abc import Sequence
from typing import TypeVar

Item = TypeVar("Item")


class Cursor:
    def __init__(self) -> None:
        self._place = 0

    def new(self, items: Sequence[Item]) -> Sequence[Item]:
        """What was appended since the last call."""
        start, self._place = self._place, len(items)
        return items[start:]
