"""Renders the page. Text from cases and models is escaped, and only our own script may run."""

import re
from base64 import b64encode
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from hashlib import sha256
from importlib.resources import files
from statistics import fmean

import msgspec
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from saddler_git.engine import views
from saddler_git.engine.summary import summarize, why_stopped
from saddler_git.evodag import trailers
from saddler_git.model.events import Event
from saddler_git.model.history import History
from saddler_git.model.text import counted, one_line, printable
from saddler_git.review.report.graph import draw
from saddler_git.review.report.grid import grid
from saddler_git.review.report.timeline import Point, Timeline
from saddler_git.review.result import format_scores
from saddler_git.review.sealed_results import SealedResult

DIFF_CHARACTERS = 2_000_000
"""The most characters of diff in the page, for all candidates together."""

_HEADER = re.compile(r"(index|---|\+\+\+) ")
_LINE_KINDS = {"+": "added", "-": "removed", "@": "hunk"}


def render(
    history: History,
    events: Sequence[Event],
    diffs: Mapping[int, str],
    tests: Sequence[SealedResult] = (),
    *,
    running: bool = False,
) -> str:
    """`diffs` holds each candidate's change to its first parent."""
    style, script = (_asset(name) for name in ("page.css", "page.js"))
    best, patterns = history.best, history.patterns.values()
    template = _environment().get_template("page.html")
    return template.render(
        policy=f"default-src 'none'; style-src {_hashed(style)}; script-src {_hashed(script)}; "
        "base-uri 'none'; form-action 'none'",
        style=Markup(style),
        script=Markup(script),
        now=datetime.now(UTC),
        history=history,
        summary=summarize(history, running),
        total=history.total,
        tests=tests,
        views=views.candidates(history),
        shipped={candidate.number for candidate in history.ancestry(best)},
        graph=draw(history.candidates),
        timeline=Timeline(history, events),
        patterns=sorted(patterns, key=lambda pattern: -len(pattern.sightings)),
        grid=msgspec.to_builtins(grid(history)),
        diffs=diffs,
        room=min(100_000, DIFF_CHARACTERS // len(history.candidates)),
    )


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__, "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.globals |= {"trailers": trailers, "why_stopped": why_stopped}
    environment.filters |= {
        "counted": counted,
        "one_line": one_line,
        "mean": fmean,
        "scores": format_scores,
        "steps": _steps,
        "diff_lines": _diff_lines,
    }
    return environment


def _asset(name: str) -> str:
    return files(__package__).joinpath("assets", name).read_text("utf-8")


def _hashed(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"


def _steps(points: Sequence[Point]) -> str:
    """An SVG step line in a 100 by 100 box: each score is kept until the next point."""
    first, *rest = (Point(at, round(100 - 100 * score, 1)) for at, score in points)
    return f"M{first.at} {first.score}" + "".join(f"H{at}V{y}" for at, y in rest) + "H100"


def _diff_lines(diff: str) -> list[tuple[str, str]]:
    """Each line's kind, and the line."""
    lines, in_header = [], False
    for line in diff.removesuffix("\n").split("\n"):
        if line.startswith("diff --git "):
            in_header = True
            lines.append(("file", line.removeprefix("diff --git ")))
        elif not (in_header and _HEADER.match(line)):
            in_header = in_header and not line.startswith("@@")
            lines.append((_LINE_KINDS.get(line[:1], ""), line.removesuffix("\r")))
    return lines
