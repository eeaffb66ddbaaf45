"""`git saddler report`."""

from pathlib import Path

import click

from saddler_git.cli.options import json_option, run_option, with_store
from saddler_git.cli.render.output import print_json
from saddler_git.engine.store import RunStore
from saddler_git.review.report.write import write_report


@click.command()
@click.argument("file", required=False, type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--cases",
    "with_cases",
    is_flag=True,
    help="Add train cases' text and transcripts. Without it the page holds none.",
)
@run_option
@json_option
@with_store
def report(
    store: RunStore, file: Path | None, with_cases: bool, run: str | None, as_json: bool
) -> None:
    """Write the run as one HTML page that works offline, and print its path.

    Without FILE it goes into the git folder, so your checkout stays clean. The page is a
    snapshot: repeat the command to refresh it.
    """
    written = write_report(store, run, file, with_cases)
    if as_json:
        return print_json(written)
    click.echo(written.path)
