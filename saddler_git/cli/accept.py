"""`accept`."""

import os
import sys
from pathlib import Path
from typing import get_args

import click

from saddler_git.cli.display import displayed
from saddler_git.cli.inputs import glimpses
from saddler_git.cli.options import jobs_option, json_option, with_budget, with_site
from saddler_git.cli.output import (
    EXIT_CODES,
    VERDICT_STYLES,
    paid,
    print_json,
    print_table,
    say,
    text,
)
from saddler_git.engine.store import RunStore
from saddler_git.model.money import Budget
from saddler_git.model.text import one_line
from saddler_git.review.gates import Request, review
from saddler_git.review.renderings import ROWS, as_junit, as_markdown, headline, remarks
from saddler_git.review.result import Review
from saddler_git.stats.rules import Rule

_STYLES = {"passed": "green", "failed": "red", "undecided": "yellow"}
_FILE = click.Path(dir_okay=False, writable=True, path_type=Path)

rule_option = click.option(
    "--rule",
    type=click.Choice(get_args(Rule)),
    default="improves",
    metavar="NAME",
    help="What must be shown: improves (the default), no-regression, strict or matched.",
)


@click.command("accept")
@click.argument("base")
@click.argument("head", default="HEAD")
@rule_option
@click.option(
    "--allow-cases", is_flag=True, help="Let case files change, if no harness file changes too."
)
@jobs_option
@with_budget
@json_option
@click.option("--markdown", type=_FILE, help="Write the result as Markdown.")
@click.option("--junit", type=_FILE, help="Write the result as JUnit XML.")
@with_site
def accept_command(
    store: RunStore,
    base: str,
    head: str,
    rule: Rule,
    allow_cases: bool,
    jobs: int | None,
    budget: Budget,
    as_json: bool,
    markdown: Path | None,
    junit: Path | None,
) -> None:
    """Judge HEAD, merged into BASE, on train and dev. It needs no run and no optimizer.

    Settings, cases and the judge are BASE's. After one pass, only the cases that differed are
    run again, until the answer is clear. Exits 0 if accepted, 1 if rejected, 3 if inconclusive.
    """
    with displayed() as display:
        result = review(store, Request(base, head, rule, budget, jobs, allow_cases), display)
    if as_json:
        print_json(result)
    else:
        print_review(store, result)
    for path, render in ((markdown, as_markdown), (junit, as_junit)):
        if path:
            _write(path, "w", render(result))
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        _write(Path(summary), "a", as_markdown(result))
    sys.exit(EXIT_CODES[result.verdict])


def print_review(store: RunStore, result: Review) -> None:
    say(headline(result), f"bold {VERDICT_STYLES[result.verdict]}")
    say()
    print_table(
        ("", "", ""),
        ((g.name, text(g.status, _STYLES.get(g.status, "dim")), g.reason) for g in result.gates),
    )
    if flips := result.flips():
        say()
        inputs = glimpses(store, (*result.regressed, *result.fixed))
        rows = (
            (word, one_line(case, 200), inputs.get(case, ""), old, new)
            for word, case, old, new in flips[:ROWS]
        )
        print_table(("", "case", "input", ">before", ">after"), rows)
        if flips[ROWS:]:
            say(f"… and {len(flips) - ROWS:,} more; `--json` lists all.")
    say()
    for remark in remarks(result):
        say(remark)
    say(f"Spent: {paid(result.spend)}.")


def _write(path: Path, mode: str, content: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open(mode, encoding="utf-8") as file:
        file.write(content)
