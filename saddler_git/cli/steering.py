"""`merge`, `revert`, `rollback` and `fork`."""

import sys

import click

from saddler_git.cli.candidate import print_candidate
from saddler_git.cli.display import displayed
from saddler_git.cli.graph import named
from saddler_git.cli.options import (
    WHOLE,
    json_option,
    run_option,
    suggested,
    with_budget,
    with_site,
)
from saddler_git.cli.output import EXIT_CODES, print_commands, print_json, say
from saddler_git.commands.fork import fork
from saddler_git.commands.merge import steering
from saddler_git.commands.rollback import rollback
from saddler_git.engine import views
from saddler_git.engine.store import RunStore
from saddler_git.engine.summary import summarize
from saddler_git.model.candidates import Candidate
from saddler_git.model.history import History
from saddler_git.model.money import Budget
from saddler_git.model.text import counted


@click.command()
@click.argument("first", metavar="A")
@click.argument("second", metavar="B")
@run_option
@with_budget
@json_option
@with_site
def merge(
    store: RunStore, first: str, second: str, run: str | None, budget: Budget, as_json: bool
) -> None:
    """Merge B into the candidate A, and measure the result against A.

    B may be a commit of your own. Unless it scores lower, the merge is the next parent. It becomes
    best if A was, and it scores clearly higher.
    """
    with displayed() as display, steering(store, run, budget, display) as steer:
        candidate = steer.merge(first, second)
    _report(store, steer.lab.history, candidate, as_json)


@click.command()
@click.argument("name", metavar="CANDIDATE")
@run_option
@with_budget
@json_option
@with_site
def revert(store: RunStore, name: str, run: str | None, budget: Budget, as_json: bool) -> None:
    """Undo one patch of best (else of the working parent), and measure the result.

    Unless it scores lower, the revert takes its parent's place. `rollback` to it overrules that.
    """
    with displayed() as display, steering(store, run, budget, display) as steer:
        candidate = steer.revert(name)
    _report(store, steer.lab.history, candidate, as_json)


@click.command("rollback")
@click.argument("name", metavar="[CANDIDATE]", required=False)
@run_option
@json_option
@with_site
def rollback_command(store: RunStore, name: str | None, run: str | None, as_json: bool) -> None:
    """Check out a candidate, and record it as best and as the next parent.

    By default that is best's first parent. HEAD is detached, and none of your branches moves.
    """
    history, was = rollback(store, run, name)
    best = history.best
    if as_json:
        return print_json(views.candidates(history)[best.number])
    say(f"HEAD is detached at candidate {best.number} ({best.commit[:7]}), which is now best.")
    say("No branch of yours has moved: take back a shipped patch with `git revert`.\n")
    undo = suggested(f"rollback {was.number}")
    print_commands({"git checkout -": "go back to where you were", undo: "undo this"})


@click.command("fork")
@click.argument("iteration", type=WHOLE)
@run_option
@click.option("--as", "name", metavar="NAME", help="The new run's name.")
@json_option
@with_site
def fork_command(
    store: RunStore, iteration: int, run: str | None, name: str | None, as_json: bool
) -> None:
    """Start a run from an earlier iteration of another, paying for nothing up to there.

    The new run counts what came before towards its budget, and draws afresh from there on.
    """
    history = fork(store, run, iteration, name)
    if as_json:
        return print_json(summarize(history))
    iterations = counted(history.spend.iterations, "iteration")
    say(f"{history.name} has {iterations} and {counted(len(history.candidates) - 1, 'candidate')}.")
    command = suggested("iterate", history.name)
    say(f"Go on with `{command}`, perhaps under another `goal` or optimizer.")


def _report(store: RunStore, history: History, candidate: Candidate, as_json: bool) -> None:
    if as_json:
        print_json(views.candidates(history)[candidate.number])
    else:
        print_candidate(store, history, candidate, "")
        best, head = named(history.best.number), named(history.head.number)
        say(f"\nBest is {best}; the next parent is {head}.")
        _print_next(history, candidate)
    sys.exit(EXIT_CODES[candidate.verdict])


def _print_next(history: History, candidate: Candidate) -> None:
    steps = {}
    if candidate != history.best:
        steps[f"rollback {candidate.number}"] = "check it out, and make it best"
    if candidate.operation == "revert":
        steps[f"pr {candidate.number} --rule no-regression"] = "if the patch was shipped"
    if steps:
        say()
        print_commands({suggested(command): why for command, why in steps.items()})
