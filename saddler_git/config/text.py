"""Read a user's text file, and make errors that name a line in it."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from saddler_git.model.errors import UsageError
from saddler_git.model.text import listed, one_line, printable

MEGABYTE = 2**20
MAX_DEPTH = 100


class Place(NamedTuple):
    """A file as the user names it, and a line from 1. Line 0 is the file as a whole."""

    file: str
    line: int = 0
    item: int = 0
    """The item's position in its list, from 1. Set only if several items share the line."""

    def __str__(self) -> str:
        line = f":{self.line}" if self.line else ""
        return printable(self.file) + line + (f" (item {self.item})" if self.item else "")

    def error(self, cause: str, remedy: str = "") -> UsageError:
        return UsageError(f"{self}: {cause}", remedy)

    def too_deep(self) -> UsageError:
        return self.error(f"nested more than {MAX_DEPTH} levels deep", "Flatten the value.")


def read_text(path: Path, name: str, limit: int) -> str:
    """UTF-8 of at most `limit` bytes, with every kind of line ending as a line feed."""
    try:
        if not path.is_file():
            raise Place(name).error("no such file", "Check the path.")
        if path.stat().st_size > limit:
            raise Place(name).error(f"larger than {limit // MEGABYTE} MB", "Use a smaller file.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise Place(name, error.object.count(b"\n", 0, error.start) + 1).error(
            "not UTF-8 text", 'Save the file as UTF-8 (in Excel, as "CSV UTF-8").'
        ) from None
    except OSError as error:
        raise Place(name).error(f"cannot be read: {error.strerror}") from None


def quote(text: str) -> str:
    """Put the user's text in backticks for a message, shortened and made printable."""
    return f"`{one_line(text, 80)}`"


def listing(names: Iterable[str], most: int = 20) -> str:
    return listed(list(map(quote, names)), most)


def suggest(wrong: str, valid: Iterable[str]) -> str:
    valid = list(valid)
    if nearest := get_close_matches(wrong[:60].lower(), valid, n=1):
        return f"Did you mean {quote(nearest[0])}?"
    return f"Use one of {listing(valid)}." if valid else "Remove it."
