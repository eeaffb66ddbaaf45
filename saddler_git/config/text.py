"""Read a user's text file, and make errors that name a line in it."""

import gzip
import io
import unicodedata
import zlib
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

    def too_large(self, limit: int) -> UsageError:
        return self.error(f"larger than {limit // MEGABYTE} MB", "Use a smaller file.")

    def unreadable(self, kind: str, error: Exception) -> UsageError:
        cause = f"cannot be read as {kind}: {one_line(str(error), 200)}"
        return self.error(cause, "Check that it is whole and rightly named, or save it again.")

    def too_deep(self) -> UsageError:
        return self.error(f"nested more than {MAX_DEPTH} levels deep", "Flatten the value.")


def read_text(path: Path, name: str, limit: int) -> str:
    """UTF-8 of at most `limit` bytes, with every kind of line ending as a line feed.

    A file named `.gz` is decompressed, and the limit holds for the result.
    """
    try:
        if not path.is_file():
            raise Place(name).error("no such file", "Check the path.")
        if path.stat().st_size > limit:
            raise Place(name).too_large(limit)
        if path.suffix.lower() != ".gz":
            return path.read_text(encoding="utf-8-sig")
        with gzip.open(path) as file:
            if len(data := file.read(limit + 1)) > limit:
                raise Place(name).too_large(limit)
        return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read()
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise Place(name).unreadable("gzip", error) from None
    except UnicodeDecodeError as error:
        raise Place(name, error.object.count(b"\n", 0, error.start) + 1).error(
            "not UTF-8 text", 'Save the file as UTF-8 (in Excel, as "CSV UTF-8").'
        ) from None
    except OSError as error:
        raise Place(name).error(f"cannot be read: {error.strerror}") from None


def quote(text: str) -> str:
    """Put the user's text in backticks for a message, shortened and made printable."""
    return f"`{one_line(text, 80)}`"


def character_name(character: str) -> str:
    """Such as "a no-break space (U+00A0)", for a character that looks like another or like none."""
    name = unicodedata.name(character, "control character").lower()
    return f"{'an' if name[0] in 'aeiou' else 'a'} {name} (U+{ord(character):04X})"


def listing(names: Iterable[str], most: int = 20) -> str:
    return listed(list(map(quote, names)), most)


def suggest(wrong: str, valid: Iterable[str]) -> str:
    valid = list(valid)
    if nearest := get_close_matches(wrong[:60].lower(), valid, n=1):
        return f"Did you mean {quote(nearest[0])}?"
    return f"Use one of {listing(valid)}." if valid else "Remove it."
