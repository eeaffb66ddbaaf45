"""`git saddler show`."""

import click
from msgspec.structs import asdict

from saddler_git.cli.options import json_option, run_option, with_store
from saddler_git.cli.render.candidate import print_candidate
from saddler_git.cli.render.output import print_json
from saddler_git.engine import views
from saddler_git.engine.store import RunStore


@click.command()
@click.argument("name", metavar="[CANDIDATE]", default="best")
@run_option
@json_option
@with_store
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
