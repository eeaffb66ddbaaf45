"""`status`, `log`, `show`, `patterns` and `lessons`. All work while the run is running."""

import click
from msgspec.structs import asdict
from rich.text import Text

from saddler_git.cli.candidate import print_candidate
from saddler_git.cli.graph import describe, lanes
from saddler_git.cli.inputs import glimpses
from saddler_git.cli.options import json_option, run_option, with_site
from saddler_git.cli.output import print_json, print_table, say, say_row
from saddler_git.cli.status import print_outcome, print_spend
from saddler_git.engine import views
from saddler_git.engine.store import RunStore, fold
from saddler_git.engine.summary import summarize
from saddler_git.evodag.runs import runs_of
from saddler_git.model.text import counted, listed, one_line


@click.command()
@run_option
@json_option
@with_site
def status(store: RunStore, run: str | None, as_json: bool) -> None:
    """Show where a run stands, and its spend by stage, kind of session and model."""
    journal = store.journal(run)
    history = fold(journal.read(), journal.name)
    summary = summarize(history, journal.is_locked)
    if as_json:
        return print_json(summary)
    print_outcome(history, summary)
    print_spend(summary)
    if others := [name for name in runs_of(store.repository, store.config) if name != history.name]:
        say(f"\nOther runs, for `--run`: {listed(others[::-1])}.")


@click.command()
@run_option
@json_option
@with_site
def log(store: RunStore, run: str | None, as_json: bool) -> None:
    """Draw the graph of candidates, oldest first.

    Each row has the mean score before and after on the cases that judged it. The search chose by
    these scores, so they are optimistic: `test` measures the gain.
    """
    history = store.history(run)
    shown = views.candidates(history)
    if as_json:
        return print_json(shown)
    rows = list(lanes(history.candidates))
    width, digits = max(map(len, rows)), len(str(len(rows) - 1))
    for row, view, candidate in zip(rows, shown, history.candidates, strict=True):
        dev = history.dev.get(view.number)
        roles = [role for role in view.roles if role != "head" or "best" not in view.roles]
        if "front" in roles and dev and dev.usd is not None:
            roles[roles.index("front")] = f"front, ${dev.usd:.3g} a rollout"
        start = Text.assemble(
            f"{row:{width}} {view.number:{digits}} ", (f"{view.commit[:7]} ", "yellow")
        )
        say_row(start + describe(candidate, dev), f" ({', '.join(roles)})" if roles else "")


@click.command()
@click.argument("name", metavar="[CANDIDATE]", default="best")
@run_option
@json_option
@with_site
def show(store: RunStore, name: str, run: str | None, as_json: bool) -> None:
    """Show a candidate: its diagnosis, each case before and after, lessons, cost and diff.

    Name it by number, `best` (the default), `seed` or any git revision.
    """
    history = store.history(run)
    candidate = store.candidate(history, name)
    parent = history.candidates[candidate.parents[0]] if candidate.parents else candidate
    diff = store.repository.diff(parent.tree, candidate.tree, lambda path: True)
    if as_json:
        return print_json(asdict(views.candidates(history)[candidate.number]) | {"diff": diff})
    print_candidate(store, history, candidate, diff)


@click.command()
@run_option
@json_option
@with_site
def patterns(store: RunStore, run: str | None, as_json: bool) -> None:
    """List each failure pattern with its cases, attempts, state and priority."""
    history = store.history(run)
    found = views.patterns(history)
    if as_json:
        return print_json(found)
    if not found:
        return say(f"{history.name} has no patterns. `default` and `activesaddler` keep them.")
    inputs = glimpses(store, (case for view in found for case in view.cases))
    for view in found:
        say(one_line(view.name), "bold")
        attempts, cases = counted(view.attempts, "attempt"), counted(len(view.cases), "case")
        say(f"  {view.state}, priority {view.priority:.3f}, {attempts}, {cases}")
        say(f"  {one_line(listed(view.cases, 4))}", "dim")
        if example := next(filter(None, map(inputs.get, view.cases)), None):
            say(f"  such as: {example}", "dim")


@click.command()
@run_option
@json_option
@with_site
def lessons(store: RunStore, run: str | None, as_json: bool) -> None:
    """List what the run has learnt, and what it inherited from earlier runs."""
    history = store.history(run)
    found = views.lessons(history)
    if as_json:
        return print_json(found)
    if not found:
        return say(f"{history.name} has no lessons yet.")
    print_table(
        (">candidate", "lesson"), ((each.candidate or "earlier", each.text) for each in found)
    )
