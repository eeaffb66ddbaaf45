"""`push`, `fetch` and `export`."""

from pathlib import Path

import click

from saddler_git.cli.graph import named
from saddler_git.cli.options import json_option, run_option, with_site
from saddler_git.cli.output import print_json, say
from saddler_git.commands.export import export
from saddler_git.commands.fetch import fetch
from saddler_git.commands.push import push
from saddler_git.commands.transfer import Transfer
from saddler_git.engine.store import RunStore
from saddler_git.evodag.remotes import Remote
from saddler_git.model.text import counted


@click.command("push")
@click.argument("remote", required=False)
@run_option
@click.option("--as", "alias", metavar="NAME", help="The run's name on the remote.")
@click.option("--traces", is_flag=True, help="Send traces too, with secrets masked.")
@click.option("--allow-secrets", is_flag=True, help="Send what looks like a secret.")
@json_option
@with_site
def push_command(
    store: RunStore,
    remote: str | None,
    run: str | None,
    alias: str | None,
    traces: bool,
    allow_secrets: bool,
    as_json: bool,
) -> None:
    """Send a run's journal, candidates and branches to REMOTE (origin), all or none.

    Another run under the same name is refused, and so is a journal that has diverged.
    """
    journal, to = store.journal(run), Remote.named(store.repository, remote)
    sent = push(journal, to, alias or journal.name, traces, allow_secrets)
    if as_json:
        return print_json(sent)
    renamed = f" as {sent.remote_run}" if sent.remote_run != sent.run else ""
    say(f"{sent.run} to {sent.remote}{renamed}: {_news(sent)}")


@click.command("fetch")
@click.argument("remote", required=False)
@click.option("--run", metavar="NAME", help="One run, in place of all.")
@click.option("--as", "alias", metavar="NAME", help="The name that the run gets here.")
@click.option("--traces", is_flag=True, help="Get traces too, if they were pushed.")
@json_option
@with_site
def fetch_command(
    store: RunStore,
    remote: str | None,
    run: str | None,
    alias: str | None,
    traces: bool,
    as_json: bool,
) -> None:
    """Get the runs of REMOTE (origin), to read or continue them here.

    If one clashes with a run here, nothing is changed. `--as` then keeps both.
    """
    source, before = Remote.named(store.repository, remote), store.latest_run()
    received = fetch(source, run, alias, traces)
    if as_json:
        return print_json(received)
    if not received:
        say(f"{source.name} has no run. `git saddler push` sends one.")
    for each in received:
        renamed = f" as {each.run}" if each.remote_run != each.run else ""
        say(f"{each.remote_run} from {each.remote}{renamed}: {_news(each)}")
    if before and (latest := store.latest_run()) != before:
        say(f"Commands now mean {latest}. For the other, add `--run {before}`.")


@click.command("export")
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@run_option
@json_option
@with_site
def export_command(store: RunStore, folder: Path, run: str | None, as_json: bool) -> None:
    """Write a run as JSON, CSV and diff files, in a new or empty folder."""
    manifest = export(store.journal(run), folder)
    if as_json:
        return print_json(manifest)
    say(f"Wrote {manifest.run} to {folder}. manifest.json lists the files.")


def _news(transfer: Transfer) -> str:
    counts = (transfer.events, "new event"), (transfer.traces, "trace")
    news = " and ".join(counted(*count) for count in counts if count[0]) or "nothing new"
    best = named(transfer.best_candidate)
    return f"{news}; {counted(transfer.candidates, 'candidate')}, best is {best}."
