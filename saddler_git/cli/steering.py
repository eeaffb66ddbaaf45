"""`merge`, `revert` and `rollback`."""

import sys

import click

from saddler_git.cli.candidate import print_candidate
from saddler_git.cli.display import displayed
from saddler_git.cli.options import json_option, run_option, with_budget, with_site
from saddler_git.cli.output import print_json, say
from saddler_git.model.candidates import Candidate
from saddler_git.model.history import History
from saddler_git.model.money import Budget
from saddler_git.runs import views
from saddler_git.runs.rollback import rollback
from saddler_git.runs.site import Site
from saddler_git.runs.steering import steering

_EXIT_CODES = {"accepted": 0, "rejected": 1, "inconclusive": 3}


@click.command()
@click.argument("first", metavar="A")
@click.argument("second", metavar="B")
@run_option
@with_budget()
@json_option
@with_site
def merge(
    site: Site, first: str, second: str, run: str | None, budget: Budget, as_json: bool
) -> None:
    """Merge B into the candidate A, and measure the result against A.

    B may be a commit of your own. Unless a drop is shown, the merge is the next parent. It becomes
    best if A was, and a gain is shown.
    """
    with displayed() as display, steering(site, run, budget, display) as steer:
        candidate = steer.merge(first, second)
    _report(steer.lab.history, candidate, as_json)


@click.command()
@click.argument("name", metavar="CANDIDATE")
@run_option
@with_budget()
@json_option
@with_site
def revert(site: Site, name: str, run: str | None, budget: Budget, as_json: bool) -> None:
    """Undo one patch of best (else of the working parent), and measure the result.

    Unless a drop is shown, the revert takes its parent's place. `rollback` to it overrules a drop.
    """
    with displayed() as display, steering(site, run, budget, display) as steer:
        candidate = steer.revert(name)
    _report(steer.lab.history, candidate, as_json)


@click.command("rollback")
@click.argument("name", metavar="[CANDIDATE]", required=False)
@run_option
@json_option
@with_site
def rollback_command(site: Site, name: str | None, run: str | None, as_json: bool) -> None:
    """Check out a candidate, and record it as best and as the next parent.

    By default that is best's first parent. HEAD is detached, and none of your branches moves.
    """
    history, was = rollback(site, run, name)
    best = history.best
    if as_json:
        return print_json(views.candidates(history)[best.number])
    say(f"HEAD is detached at candidate {best.number} ({best.commit[:7]}), which is now best.")
    say(f"To undo this: git saddler rollback {was.number}. To leave it: git switch -")


def _report(history: History, candidate: Candidate, as_json: bool) -> None:
    if as_json:
        print_json(views.candidates(history)[candidate.number])
    else:
        print_candidate(history, candidate, "")
        say()
        say(f"Best is candidate {history.best.number}; the next parent is {history.head.number}.")
    sys.exit(_EXIT_CODES[candidate.verdict])
