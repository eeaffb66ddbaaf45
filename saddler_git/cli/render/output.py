"""Results go to standard output and progress to standard error. Nothing is read as markup."""

import json
import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Literal

import click
import msgspec
from rich.console import Console
from rich.table import Table
from rich.text import Text

from saddler_git.model.errors import Refused, Unfinished
from saddler_git.model.money import Spend
from saddler_git.model.text import counted, printable

VERDICT_STYLES = {"accepted": "green", "rejected": "red", "inconclusive": "yellow"}
EXIT_CODES = {"accepted": 0, "rejected": Refused.exit_code, "inconclusive": Unfinished.exit_code}

Stream = Literal["out", "err"]


@cache
def console(stream: Stream = "out") -> Console:
    return Console(stderr=stream == "err", markup=False, emoji=False, highlight=False)


def text(value: object, style: str = "") -> Text:
    return Text(printable(str(value)), style=style)


def say(line: str | Text = "", style: str = "", stream: Stream = "out") -> None:
    """Print a line. A terminal wraps a string, but not `Text`: use that for what users copy."""
    shown = text(_wrapped(line, stream), style) if isinstance(line, str) else line
    console(stream).print(shown, soft_wrap=True)


def say_row(row: Text, label: str = "", stream: Stream = "out") -> None:
    """Print a row and then a label. In a terminal the row is cut so that both fit one line."""
    if (to := console(stream)).is_terminal:
        row.truncate(to.width - len(label), overflow="ellipsis")
    say(row + Text(label, "bold"), stream=stream)


def print_problem(label: str, style: str, message: str) -> None:
    line = text(_wrapped(f"{label}: {message}", "err"))
    line.stylize(f"bold {style}", 0, len(label) + 1)
    say(line, stream="err")


def _wrapped(lines: str, stream: Stream) -> str:
    """Wrap to the terminal's width, keeping indents, and never inside a path or backticks."""
    if not (to := console(stream)).is_terminal:
        return lines
    protected = re.sub(r"`[^`\n]*`", lambda code: code[0].replace(" ", "\0"), printable(lines))
    wrapped = (
        textwrap.fill(
            line,
            to.width,
            subsequent_indent=line[: -len(line.lstrip())],
            break_long_words=False,
            break_on_hyphens=False,
        )
        for line in protected.split("\n")
    )
    return "\n".join(wrapped).replace("\0", " ")


def print_json(value: object) -> None:
    """Escaped to ASCII, which is safe for control codes and for file names that are not UTF-8."""
    click.echo(json.dumps(msgspec.to_builtins(value), indent=2))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A heading that starts with `>` aligns its column right. An empty column is left out."""
    cells = [[cell if isinstance(cell, Text) else text(cell) for cell in row] for row in rows]
    filled = [place for place in range(len(columns)) if any(row[place] for row in cells)]
    table = Table(box=None, pad_edge=False, show_header=any(columns), header_style="dim")
    for heading in (columns[place] for place in filled):
        right = heading.startswith(">")
        table.add_column(
            heading.lstrip(">"),
            justify="right" if right else "left",
            no_wrap=right,
            overflow="fold",
        )
    for row in cells:
        table.add_row(*(row[place] for place in filled))
    for line in console().render_lines(table, pad=False):
        row_text = Text.assemble(*((part.text, part.style or "") for part in line))
        row_text.rstrip()
        say(row_text)


def dollars(spend: Spend) -> str:
    if spend.unpriced:
        return f"at least ${spend.usd:,.2f}" if spend.usd else "cost unknown"
    return f"${spend.usd:,.2f}"


def describe_spend(spend: Spend) -> str:
    return f"{counted(spend.rollouts, 'rollout')}, {dollars(spend)}"


def print_commands(reasons: Mapping[str, str]) -> None:
    """Print commands to run next, each with its reason as a shell comment."""
    width = max(map(len, reasons))
    for command, why in reasons.items():
        say(text(f"  {command:{width}}") + text(f"  # {why}", "dim"))
