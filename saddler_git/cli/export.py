"""`git saddler export`."""

from pathlib import Path

import click

from saddler_git.cli.options import json_option, run_option, with_store
from saddler_git.cli.render.output import print_json, say
from saddler_git.commands.export import export
from saddler_git.engine.store import RunStore


@click.command("export")
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@run_option
@json_option
@with_store
def export_command(store: RunStore, folder: Path, run: str | None, as_json: bool) -> None:
    """Write a run as JSON, CSV and diff files, in a new or empty folder."""
    manifest = export(store.journal(run), folder)
    if as_json:
        return print_json(manifest)
    say(f"Wrote {manifest.run} to {folder}. manifest.json lists the files.")
