"""`fsck` and `gc`."""

import sys

import click

from saddler_git.cli.options import WHOLE, json_option, with_site
from saddler_git.cli.output import print_json, say
from saddler_git.commands.fsck import check
from saddler_git.commands.gc import drop_traces
from saddler_git.engine.store import RunStore
from saddler_git.evodag.runs import journals
from saddler_git.model.text import listed


@click.command()
@click.option("--run", metavar="NAME", help="Check this run alone.")
@json_option
@with_site
def fsck(store: RunStore, run: str | None, as_json: bool) -> None:
    """Check every run's store, and rebuild its refs and notes from the journal.

    Exits with 1 if damage remains.
    """
    chosen = [store.journal(run)] if run else journals(store.repository)
    checkups = [check(journal) for journal in chosen]
    if as_json:
        print_json(checkups)
    elif not checkups:
        say("There is no run to check.")
    for checkup in () if as_json else checkups:
        state = "not mended" if checkup.problems else "mended" if checkup.repaired else "sound"
        say(f"{checkup.run}: {state}", "bold")
        for line in (*checkup.repaired, *checkup.problems):
            say(f"  {line}")
    sys.exit(1 if any(checkup.problems for checkup in checkups) else 0)


@click.command()
@click.option("--run", metavar="NAME", help="Drop this run's traces, however new.")
@click.option("--days", type=WHOLE, default=14, help="By default 14.")
@json_option
@with_site
def gc(store: RunStore, run: str | None, days: int, as_json: bool) -> None:
    """Drop the traces of finished runs, and of measurements, last used over N days ago.

    Candidates, scores and lessons stay.
    """
    dropped = drop_traces(store, run, days)
    if as_json:
        return print_json({"dropped": dropped})
    if not dropped:
        return say("No traces are old enough to drop.")
    say(f"Dropped the traces of {listed(dropped)}. The next `git gc` frees the space.")
