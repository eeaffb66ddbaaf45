"""Remove from a command's output the lines that quote text which its reader may not see."""

from collections.abc import Iterable, Iterator

SHORTEST = 8
"""Shorter lines, such as `else:` or `42`, are too common to count as quotes."""
PIECE = 40
"""A long line is looked for in pieces, since output often shows only a part of one."""


def pieces(lines: Iterable[str]) -> Iterator[str]:
    for line in map(str.strip, lines):
        if len(line) >= SHORTEST and any(map(str.isalnum, line)):
            yield from (line[end - PIECE : end] for end in range(PIECE, len(line), PIECE))
            yield line[-PIECE:]


def without_quotes(output: str, secret_pieces: Iterable[str], note: str) -> str:
    """Replace each line that contains one of the pieces with `note`."""
    quoted = {piece for piece in secret_pieces if piece in output}
    return "\n".join(
        note if any(piece in line for piece in quoted) else line for line in output.split("\n")
    )
