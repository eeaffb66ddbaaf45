"""Markdown in which text from cases, traces and models stays text, on GitHub and GitLab."""

import html
import re
from collections.abc import Iterable, Sequence

from saddler_git.model.text import one_line

_JOINER = "\N{WORD JOINER}"
# What makes a forge close an issue, notify someone or skip CI when it reads a commit or a title.
_ACTIVE = re.compile(
    r"#(?=\d)|\bGH(?=-\d)|/(?=(?:issues|work_items)/\d)|(?<!\w)@(?=\w)"
    r"|\[(?=(?:skip|no|ci|actions)[ _-](?:ci|skip|actions)])",
    re.IGNORECASE,
)


def inert(text: str) -> str:
    """Adds invisible characters to a title or commit message, so a forge acts on nothing in it."""
    return _ACTIVE.sub(rf"\g<0>{_JOINER}", text)


def escape(text: str, limit: int = 2000) -> str:
    """As one line with no markup, mention, link or reference, fit for a table's cell too.

    Plain words in backticks stay code, which a forge leaves alone.
    """
    parts = re.split(r"((?<![`\w])`[\w ./=:+-]+`(?!`))", one_line(text, limit))
    line = "".join(part if index % 2 else _escaped(part) for index, part in enumerate(parts))
    # At the start of a line these would open a list, a rule or a GitLab quick action.
    return re.sub(r"^(?=[-+=/])|^\d+(?=[.)](?: |$))", r"\g<0>\\", line)


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Every cell is escaped, and keeps its line breaks."""
    cells = (["<br>".join(map(escape, cell.split("\n"))) for cell in row] for row in rows)
    lines = [headings, ["---"] * len(headings), *cells]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _escaped(text: str) -> str:
    # A forge finds mentions and links after it has removed backslashes and entities.
    apart = re.sub(r"(@|#(?=\d)|:(?=//)|\bwww(?=\.)|\bGH(?=-\d))", rf"\1{_JOINER}", text)
    plain = re.sub(r'[\\`*_\[\]|~#!$]|%(?=[\w"])', r"\\\g<0>", apart)
    # People read this in a terminal too, and with no `<` an arrow closes nothing.
    return html.escape(plain, quote=False).replace("-&gt;", "->")
